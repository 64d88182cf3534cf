"""The ``crosscheck`` fixture; see docs/pytest.md.

Every pytest run imports this package, so the library loads only when a test uses the fixture.
"""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from crosscheck.pytest_plugin.gathering import Gatherer
from crosscheck.pytest_plugin.options import Options, add_options, read_options

if TYPE_CHECKING:
    from crosscheck.pytest_plugin.fixture import Crosscheck

_OPTIONS = pytest.StashKey[Options]()
_UNSENT = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    config.stash[_OPTIONS] = options = read_options(config)
    if not hasattr(config, "workerinput"):  # an xdist worker leaves the report to its controller
        config.pluginmanager.register(Gatherer(config, options), "crosscheck-gatherer")


@pytest.fixture
def crosscheck(request: pytest.FixtureRequest) -> Crosscheck:
    """The crosscheck library, with checks that fail the test on anything but a pass."""
    from crosscheck.pytest_plugin.fixture import Crosscheck

    unsent = request.node.stash.setdefault(_UNSENT, [])
    return Crosscheck(request.node, request.config.stash[_OPTIONS], unsent.append)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Results travel on test reports, which xdist forwards at once, so a later crash loses none."""
    report = yield
    if _UNSENT in item.stash or "crosscheck" in getattr(item, "fixturenames", ()):
        unsent = item.stash.get(_UNSENT, [])
        report.crosscheck_results = unsent.copy()  # type: ignore[attr-defined]
        unsent.clear()
    return report
