"""Follows the tests' reports, from this process or xdist's workers, and saves one run."""

import json
import time
from typing import Any

import pytest

from crosscheck.pytest_plugin.options import Options


class Gatherer:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._began = time.time()
        self._results: list[str] = []  # a run, as JSON, for each call
        self._gaps: dict[str, str] = {}  # test -> why verdicts of it may be missing
        self._uses_fixture: dict[str, bool] = {}  # of each test that has been set up
        self._ended = 0
        self._summary = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ended += report.when == "teardown"
        results = getattr(report, "crosscheck_results", None)
        if report.when in ("setup", "call"):  # xdist's report of a crash is of neither
            self._uses_fixture[report.nodeid] = results is not None
        if results is None:
            return
        self._results += results
        if report.failed and not (results and _explains_failure(results[-1])):
            crash = getattr(report.longrepr, "reprcrash", None)
            cause = str(crash.message if crash else report.longrepr).strip().partition("\n")[0]
            self._gaps.setdefault(report.nodeid, f"the test failed in {report.when}: {cause}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        """A test that crashes in its set-up has not yet said whether it uses the fixture."""
        self._ended += 1
        if self._uses_fixture.get(crashitem, True):
            self._gaps[crashitem] = "the pytest worker crashed during this test"

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not (self._results or any(map(self._uses_fixture.get, self._gaps))):
            return
        from crosscheck.pytest_plugin.merging import merge, save

        if (unrun := session.testscollected - self._ended) > 0:
            self._gaps["pytest"] = f"it stopped with {unrun} of its tests unfinished"
        run = merge(self._results, self._gaps, self._options, self._began)
        run.command = self._options.command(*_selection(self._config))
        self._summary = save(run, self._options)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("crosscheck")
            terminalreporter.line(self._summary)


def _explains_failure(result: str) -> bool:
    return json.loads(result)["verdict"] != "pass"


def _selection(config: pytest.Config) -> list[str]:
    filters = {"-k": config.getoption("keyword"), "-m": config.getoption("markexpr")}
    return [*config.args, *(word for pair in filters.items() if pair[1] for word in pair)]
