"""Carries users' objects to worker processes, where each is unpickled once."""

import ast
import contextlib
import importlib
import io
import os
import pickle
import sys
import sysconfig
import threading
import time
import types
import uuid
from annotationlib import Format, ForwardRef, get_annotations
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from crosscheck.placeholders import is_placeholder

OUR_PACKAGES = ("crosscheck", "crosscheck_data", "reference_samplers")
MOST_LOADED = 64
_loaded: OrderedDict[str, Any] = OrderedDict()
_registry_lock = threading.Lock()
_modules_fresh_at, _path_then = time.time(), list(sys.path)


class Pickled[T]:
    """A value with its pickle, which a process loads only on first use and then keeps."""

    def __init__(self, token: str, value: T | None, packed: bytes | None) -> None:
        self.token, self._value, self._packed = token, value, packed
        self.source_files: frozenset[str] = frozenset()

    @classmethod
    def of(cls, value: T, token: str | None = None) -> Pickled[T]:
        """Equal tokens name one value. One that cannot be pickled loads in this process only."""
        token = token or uuid.uuid4().hex
        try:
            packed, files = pack(value)
        except Exception:  # each object refuses in its own way
            return cls(token, value, None)
        pickled = cls(token, value, packed)
        pickled.source_files = files
        return pickled

    @property
    def picklable(self) -> bool:
        return self._packed is not None

    def load(self) -> T:
        """The original, in the process that made it."""
        if self._value is not None:
            return self._value
        return remembered(self.token, lambda: pickle.loads(self._packed or b""))

    def __reduce__(self) -> tuple[Any, ...]:
        return Pickled, (self.token, None, self._packed)


def remembered[T](token: str, make: Callable[[], T]) -> T:
    """The value that this process last had under the token, with whatever it has compiled."""
    if token not in _loaded:
        _loaded[token] = make()
        while len(_loaded) > MOST_LOADED:
            _loaded.popitem(last=False)
    _loaded.move_to_end(token)
    return _loaded[token]


def pack(
    value: Any, reducers: Mapping[type, Callable[[Any], Any]] | None = None
) -> tuple[bytes, frozenset[str]]:
    """The pickle, and the files of the user's code in it.

    That code goes by value. A worker that imported it instead could be holding a copy from before
    an edit, would miss a patched global, or might not find it at all.
    """
    files: set[str] = set()

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, types.FunctionType):
                ours = str(obj.__module__).startswith("reference_samplers.")
                if ours or not _is_installed(obj.__code__.co_filename):
                    files.add(obj.__code__.co_filename)
                try:
                    return super().reducer_override(obj)
                except NameError, AttributeError:  # cloudpickle evaluates the annotations
                    return super().reducer_override(_annotated_in_text(obj))
            elif isinstance(obj, ForwardRef):  # it holds all the globals of its module
                return ForwardRef, (obj.__forward_arg__,)
            elif isinstance(obj, types.ModuleType) and obj in modules:
                files.add(str(obj.__file__))
            elif reducers and type(obj) in reducers:
                return reducers[type(obj)](obj)
            return super().reducer_override(obj)

    with _registry_lock:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in _users_modules() if module.__name__ not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            Pickler(buffer := io.BytesIO()).dump(value)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue(), frozenset(files)


def _annotated_in_text(function: types.FunctionType) -> types.FunctionType:
    """A copy, for annotations that name what is imported only under ``TYPE_CHECKING``."""
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for part in ("name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict"):
        setattr(copy, f"__{part}__", getattr(function, f"__{part}__"))
    copy.__annotations__ = get_annotations(function, format=Format.STRING)
    return copy


def _users_modules() -> list[types.ModuleType]:
    return [
        module
        for name, module in list(sys.modules.items())
        if not is_placeholder(module)
        and isinstance(module, types.ModuleType)
        and name.partition(".")[0] not in OUR_PACKAGES
        and vars(module).get("__name__") == name
        and (file := str(vars(module).get("__file__"))).endswith(".py")
        and not _is_installed(file)
    ]


def forget_edited_modules() -> None:
    """For a worker. What a function imports in its body does not travel with it, but stays here."""
    global _modules_fresh_at, _path_then
    files = {module.__name__: Path(str(module.__file__)) for module in _users_modules()}
    since, _modules_fresh_at = _modules_fresh_at, time.time()
    path, _path_then = _path_then, [os.path.abspath(folder) for folder in sys.path]
    edited = any(not file.exists() or file.stat().st_ctime >= since for file in files.values())
    if edited or path != _path_then:  # another path may lead to another file of the same name
        for name in files.keys() - {"__main__", "__mp_main__"}:
            del sys.modules[name]
    importlib.invalidate_caches()


@contextlib.contextmanager
def imports_undone() -> Iterator[None]:
    """Of the user's modules, so that the next import reads their files again."""
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in {module.__name__ for module in _users_modules()} - before:
            del sys.modules[name]


def users_files() -> set[Path]:
    """Of the user's loaded modules, and of those that their functions would import when called."""
    waiting = [Path(str(m.__file__)) for m in _users_modules() if m.__name__ != "__main__"]
    roots, found = [Path(root) for root in sys.path if not _is_installed(root)], set()
    while waiting:
        if (file := waiting.pop().absolute()) not in found and file.is_file():
            found.add(file)
            for level, parts in _imports_of(file):
                for root in file.parents[level - 1 : level] if level else roots:
                    for depth in range(1, len(parts) + 1):
                        stem = root.joinpath(*parts[:depth])
                        waiting += [stem.with_suffix(".py"), stem / "__init__.py"]
    return found


def _imports_of(file: Path) -> list[tuple[int, list[str]]]:
    """For each import, its number of leading dots and the parts of its name."""
    names = []
    with contextlib.suppress(SyntaxError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [(0, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names += [(node.level, f"{node.module or ''}.{each.name}") for each in node.names]
    split = [(level, name.strip(".").split(".")) for level, name in names]
    return [(level, parts) for level, parts in split if parts[0] not in OUR_PACKAGES]


_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def _is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file
