"""Finds what a command line names: a built-in problem, ``file.py[:name]`` or ``module[:name]``."""

import dataclasses
import importlib
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from crosscheck.catalog import entry_for
from crosscheck.errors import InputError
from crosscheck.problem import Problem
from crosscheck.subject.code import signature_of

_folders: set[Path] = set()  # that targets have been loaded from


def is_builtin(target: str) -> bool:
    """Refuses a bare name that is neither a built-in problem nor an importable module."""
    if ":" in target or target.endswith(".py"):
        return False
    try:
        entry_for(target)
    except InputError:
        if "" not in sys.path:
            sys.path.append("")
        if not all(map(str.isidentifier, target.split("."))):
            raise
        if importlib.util.find_spec(target.partition(".")[0]) is None:
            raise
        return False
    return True


def load_object(target: str) -> Any:
    """The named object, or the module itself if the target names none."""
    place, name = _split(target)
    found: Any = _load_module(place)
    for part in filter(None, name.split(".")):
        if not hasattr(found, part):
            raise InputError(f"{place} has nothing called {name!r}")
        found = getattr(found, part)
    return found


def load_problems(target: str) -> list[Problem]:
    """A module's Problems; or a named Problem, a list or dict of them, or a function giving those.

    One with no name of its own is called ``module:variable``. A name enters the random streams, so
    it depends neither on the other targets nor on the folder that the command is run from.
    """
    found = load_object(target)
    place, variable = _split(target)
    module = Path(place).stem if place.endswith(".py") else place
    if isinstance(found, ModuleType):
        named = {name: each for name, each in vars(found).items() if not name.startswith("_")}
    else:
        named = {variable: called(found, target) if callable(found) else found}
    problems: dict[int, Problem] = {}
    for name, value in named.items():
        members = {name: value}
        if isinstance(value, Mapping):
            members = {str(key): each for key, each in value.items()}
        elif isinstance(value, list | tuple):
            members = {f"{name}[{index}]": each for index, each in enumerate(value)}
        for label, each in members.items():
            if isinstance(each, Problem):
                copy = dataclasses.replace(each, name=each.name or f"{module}:{label}")
                problems.setdefault(id(each), copy)
    for problem in list(problems.values()):  # it is checked as a part of the other
        problems.pop(id(problem.calibration), None)
    if not problems:
        raise InputError(f"{target} holds no crosscheck.Problem")
    return list(problems.values())


def called(function: Any, target: str) -> Any:
    """What a function of no arguments returns; its errors become the user's input errors."""
    try:
        signature_of(function).bind()
    except TypeError, ValueError:
        hint = "name a crosscheck.Problem, or a function of none that builds it"
        raise InputError(f"{target} takes arguments: {hint}") from None
    try:
        return function()
    except Exception as error:
        raise _failed(target, error) from None


def absolute(target: str) -> str:
    """The target as it would be named from any folder."""
    return str(Path(target).absolute()) if _split(target)[0].endswith(".py") else target


def _split(target: str) -> tuple[str, str]:
    if target.endswith(".py") or ":" not in target:
        return target, ""
    place, _, name = target.rpartition(":")
    return place, name


def _load_module(place: str) -> ModuleType:
    path = Path(place).absolute()
    if place.endswith(".py") and not path.is_file():
        raise InputError(f"no such file: {place}")
    _import_from(path.parent if place.endswith(".py") else Path.cwd())
    # Bytecode is trusted for a file of the same size and second, so a quick edit could go unseen.
    sys.dont_write_bytecode, wrote = True, sys.dont_write_bytecode
    try:
        return _run_file(path) if place.endswith(".py") else importlib.import_module(place)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise _failed(place, error) from None
    finally:
        sys.dont_write_bytecode = wrote


def _import_from(folder: Path) -> None:
    """Python would hand this folder's target another's ``sampler.py``, and that would be judged."""
    folder = folder.resolve()
    for _, name, _ in pkgutil.iter_modules([str(folder)]):
        if file := getattr(sys.modules.get(name), "__file__", None):
            home = Path(file).parents[Path(file).stem == "__init__"]
            if home in _folders - {folder}:
                raise InputError(
                    f"{home} and {folder} each have a module {name!r}: run their targets separately"
                )
    _folders.add(folder)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def _run_file(path: Path) -> ModuleType:
    name = f"crosscheck_target_{path.stem}_{len(sys.modules)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _failed(place: str, error: BaseException) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [
        f for f in frames if not any(x in f.filename for x in ("-packages", "<frozen", __file__))
    ]
    where = f" (at {Path(theirs[-1].filename).name}:{theirs[-1].lineno})" if theirs else ""
    return InputError(f"cannot load {place}: {type(error).__name__}: {error}{where}")
