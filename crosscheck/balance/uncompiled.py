"""The Python behind a block's numba functions. Compiled code would bypass a scripted generator."""

import contextlib
import copy
import dataclasses
import functools
import operator
import sys
import sysconfig
import types
from typing import Any

import numpy as np

from crosscheck.problem import Batched, Step

_INSTALLED = tuple({sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")})


class PlainGenerator(np.random.Generator):
    """NumPy's own, but a subclass: code that treats subclasses apart then takes that path."""


def uncompiled(step: Step) -> Step:
    """A copy that calls Python wherever a generator may go. Nothing of the user's is changed."""
    return _Copier().copy_of(step) if "numba" in sys.modules else step


class _Copier:
    """Whatever leads to no numba function is kept, so that it still shares its globals."""

    def __init__(self) -> None:
        self._copies: dict[int, Any] = {}

    def copy_of(self, thing: Any) -> Any:
        if id(thing) not in self._copies:
            self._copies[id(thing)] = thing  # for recursive calls
            self._copies[id(thing)] = self._made(thing)
        return self._copies[id(thing)]

    def _made(self, thing: Any) -> Any:
        if type(thing).__module__.startswith("numba") and hasattr(thing, "py_func"):
            known = str(getattr(thing, "signatures", []))
            return self._function(thing.py_func) if known == "[]" or "Generator" in known else thing
        match thing:
            case types.FunctionType() if not thing.__code__.co_filename.startswith(_INSTALLED):
                return self._function(thing)
            case Batched():
                return dataclasses.replace(thing, step=self.copy_of(thing.step))
            case functools.partial():
                arguments = map(self.copy_of, thing.args)
                keywords = {name: self.copy_of(x) for name, x in thing.keywords.items()}
                return functools.partial(self.copy_of(thing.func), *arguments, **keywords)
            case types.MethodType():
                function = self.copy_of(thing.__func__)
                return types.MethodType(function, thing.__self__)
        return thing

    def _function(self, function: types.FunctionType) -> Any:
        names = _names_in(function.__code__)
        found = {n: function.__globals__[n] for n in names if n in function.__globals__}
        changed = {n: new for n, x in found.items() if (new := self._seen_as(x, names)) is not x}
        cells = list(function.__closure__ or ())
        for place, cell in enumerate(cells):
            with contextlib.suppress(ValueError):  # an empty cell
                if (new := self._seen_as(cell.cell_contents, names)) is not cell.cell_contents:
                    cells[place] = types.CellType(new)
        if not changed and all(map(operator.is_, cells, function.__closure__ or (), strict=True)):
            return function
        return types.FunctionType(
            function.__code__,
            function.__globals__ | changed,
            function.__name__,
            function.__defaults__,
            tuple(cells),
            copy.copy(function.__kwdefaults__),
        )

    def _seen_as(self, thing: Any, names: set[str]) -> Any:
        """A module of the user's is seen through the attributes that are named."""
        if not isinstance(thing, types.ModuleType):
            return self.copy_of(thing)
        if (getattr(thing, "__file__", None) or _INSTALLED[0]).startswith(_INSTALLED):
            return thing
        own = {name: x for name, x in vars(thing).items() if name in names}
        changed = {name: new for name, x in own.items() if (new := self.copy_of(x)) is not x}
        return types.SimpleNamespace(**vars(thing) | changed) if changed else thing


def _names_in(code: types.CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*map(_names_in, inner))
