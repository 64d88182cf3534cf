"""ArviZ leaves lazy placeholders for JAX and NumPyro in ``sys.modules``. Any look loads them."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any


def is_placeholder(module: object) -> bool:
    return type(module).__name__ == "_LazyModule"  # importlib's, until its first use


def loaded(name: str) -> ModuleType | None:
    """The module, if something has really imported it."""
    module = sys.modules.get(name)
    return None if is_placeholder(module) else module


@contextlib.contextmanager
def none_left() -> Iterator[None]:
    """For our own import of ArviZ, after which matplotlib would load JAX to draw a plot."""
    absent = {"jax", "numpyro"} - sys.modules.keys()
    yield
    holder = sys.modules.get("arviz_base.io_numpyro")
    for name in absent:
        module = sys.modules.get(name)
        if is_placeholder(module) and getattr(holder, name, None) is module:
            setattr(holder, name, _ImportedOnUse(name))
            del sys.modules[name]


class _ImportedOnUse:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self._name), attribute)
