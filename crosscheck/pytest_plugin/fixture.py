"""The object that a test receives."""

import json
from collections.abc import Callable
from typing import Any

import pytest

import crosscheck
from crosscheck.pytest_plugin.options import Options
from crosscheck.reporting.report import Report
from crosscheck.reporting.storage import run_to_json


class Crosscheck:
    """The library's calls. Each check returns its report if it passes, and else fails the test."""

    def __init__(self, test: pytest.Item, options: Options, send: Callable[[str], None]) -> None:
        self._test, self._options, self._send = test, options, send
        self._calls = 0

    def check(self, problem: Any, **options: Any) -> Report:
        own = getattr(problem, "options", {})
        options = {name: own.get(name) for name in self._options.defaults} | options
        return self._judge(crosscheck.check, problem, **options)

    def check_sampler(self, sampler: Any, model: Any, **options: Any) -> Report:
        return self._judge(crosscheck.check_sampler, sampler, model, **options)

    def check_kernel(self, step: Any, model: Any, **options: Any) -> Report:
        return self._judge(crosscheck.check_kernel, step, model, **options)

    def check_draws(self, draws: Any, model: Any, **options: Any) -> Report:
        return self._judge(crosscheck.check_draws, draws, model, **options)

    def compare(self, a: Any, b: Any, **options: Any) -> Report:
        return self._judge(crosscheck.compare, a, b, **options)

    def check_fits(self, fits: Any, quantities: Any, **options: Any) -> Report:
        def call(name: str, profile: str = "", **rest: Any) -> Report:  # the fits have had both
            return crosscheck.check_fits(fits, quantities, **rest)

        return self._judge(call, **options)

    def __getattr__(self, name: str) -> Any:
        """The rest of the library, since in a test the fixture's name hides the module's."""
        return getattr(crosscheck, name)

    def _judge(self, call: Callable[..., Report], *args: Any, **given: Any) -> Report:
        self._calls += 1
        label = given.pop("name", None)
        test, number = self._test, f" #{self._calls}" * (self._calls > 1)
        # A subject's name enters its random streams. A node id will not do: its folders depend on
        # where pytest was started, and xdist may add a group to it.
        within_file = _within_file(test)
        name = f"{test.path.name}::{within_file}{number}"
        report = call(*args, name=name, **self._options.for_call(given))

        (subject,) = report.run.subjects
        subject.name = f"{test.nodeid.partition('::')[0]}::{within_file}{number}"
        subject.name += f" ({label})" if label else ""
        start = test.config.invocation_params.dir
        path = test.path.relative_to(start) if test.path.is_relative_to(start) else test.path
        subject.repeat = self._options.command(f"{path}::{within_file}")
        self._send(json.dumps(run_to_json(report.run)))
        if report.verdict != "pass":
            pytest.fail(str(report), pytrace=False)
        return report


def _within_file(test: pytest.Item) -> str:
    """Such as ``TestGibbs::test_sweep[2014]``."""
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    return "::".join([*classes, test.name])
