"""A file a check, each exporting `CHECK`. They run, and are reported, in the order below."""

from importlib import import_module

from crosscheck.declaration import Check

_MODULES = (
    "sanity",
    "balance",
    "convergence",
    "agreement",
    "drift",
    "exact",
    "published",
    "score",
    "sbc",
    "posterior_sbc",
    "reference_sbc",
    "invariance",
    "two_sample",
    "rank",
)
_DECLARED: list[Check] = [import_module(f"{__name__}.{module}").CHECK for module in _MODULES]
CHECKS = {check.name: check for check in _DECLARED}
DEFAULT_CHECKS = tuple(name for name, check in CHECKS.items() if check.default)
