"""Carries users' objects to worker processes, where each is unpacked once."""

import io
import pickle
import sys
import sysconfig
import threading
import types
import uuid
from collections import OrderedDict
from typing import Any, Generic, TypeVar

import cloudpickle

T = TypeVar("T")
OUR_PACKAGES = ("crosscheck", "crosscheck_data", "reference_samplers")
MOST_OPEN = 64
_opened: OrderedDict[str, Any] = OrderedDict()
_registry_lock = threading.Lock()


class Parcel(Generic[T]):
    def __init__(self, token: str, value: T | None, packed: bytes | None) -> None:
        self.token, self._value, self._packed = token, value, packed
        self.source_files: frozenset[str] = frozenset()

    @classmethod
    def of(cls, value: T) -> "Parcel[T]":
        """A value that cannot be pickled gives a parcel that opens in this process only."""
        try:
            packed, files = pack(value)
        except (TypeError, ValueError, AttributeError, pickle.PicklingError):
            return cls(uuid.uuid4().hex, value, None)
        parcel = cls(uuid.uuid4().hex, value, packed)
        parcel.source_files = files
        return parcel

    @property
    def travels(self) -> bool:
        return self._packed is not None

    def open(self) -> T:
        if self._value is not None:
            return self._value
        if self.token not in _opened:
            _opened[self.token] = pickle.loads(self._packed or b"")
            while len(_opened) > MOST_OPEN:
                _opened.popitem(last=False)
        _opened.move_to_end(self.token)
        return _opened[self.token]

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.token, None, self._packed)


def pack(value: Any) -> tuple[bytes, frozenset[str]]:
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
            elif isinstance(obj, types.ModuleType) and obj in modules:
                files.add(str(obj.__file__))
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


def _users_modules() -> list[types.ModuleType]:
    return [
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, types.ModuleType)
        and name.partition(".")[0] not in OUR_PACKAGES
        and vars(module).get("__name__") == name
        and (file := str(vars(module).get("__file__"))).endswith(".py")
        and not _is_installed(file)
    ]


_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def _is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file


def copied(value: T) -> T:
    return pickle.loads(pack(value)[0])
