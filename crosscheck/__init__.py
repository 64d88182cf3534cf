"""Tells you whether a hand-written MCMC sampler is right.

Names load on first use, so that importing this package, as every pytest run does, costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crosscheck.api import (
        check,
        check_draws,
        check_fits,
        check_kernel,
        check_sampler,
        compare,
        replay,
    )
    from crosscheck.backends.density.model import Density
    from crosscheck.backends.numpyro.model import from_numpyro
    from crosscheck.catalog import builtin
    from crosscheck.draws import Draws
    from crosscheck.errors import InputError
    from crosscheck.files import read_draws, write_draws
    from crosscheck.problem import Batched, Exact, Problem, label_free
    from crosscheck.reporting.report import Report

__all__ = [
    "Batched",
    "Density",
    "Draws",
    "Exact",
    "InputError",
    "Problem",
    "Report",
    "builtin",
    "check",
    "check_draws",
    "check_fits",
    "check_kernel",
    "check_sampler",
    "compare",
    "from_numpyro",
    "label_free",
    "read_draws",
    "replay",
    "write_draws",
]
_MODULES = {
    "Batched": "problem",
    "Density": "backends.density.model",
    "Draws": "draws",
    "Exact": "problem",
    "InputError": "errors",
    "Problem": "problem",
    "Report": "reporting.report",
    "builtin": "catalog",
    "from_numpyro": "backends.numpyro.model",
    "label_free": "problem",
    "read_draws": "files",
    "write_draws": "files",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
