"""Compiling blocks one at a time, calling them by address, and keeping them on disk.

A driver holds only the addresses of its blocks. So one compiled driver serves every scheme of a
model, and replacing a block compiles that block alone. docs/samplers.md gives what each use of
numba's private parts gains.
"""

import contextlib
import hashlib
import pickle
import sys
import types
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.typing.templates import infer_global
from numba.extending import intrinsic, register_jitable

_PACKAGE = Path(__file__).parent
_DIGEST_SIZE = hashlib.sha256().digest_size

_DEFAULTS = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False, "_nrt": True}
_MARKED: dict[Callable, Any] = {}


def marker(**options: Any) -> Callable[[Callable], Callable]:
    """A decorator that lets compiled code call a function, which stays plain for Python.

    numba's `register_jitable` would compile it again for each kind of caller, whose options it
    would also inherit.
    """

    def mark(function: Callable) -> Callable:
        chosen = _DEFAULTS | {"forceinline": False, "no_cpython_wrapper": True} | options
        _MARKED[function] = numba.njit(**chosen)(function)
        infer_global(function, numba.types.Dispatcher(_MARKED[function]))
        return function

    return mark


jitable = marker()
"""For any function that numba can compile. Dividing by zero gives inf or NaN."""

lean = marker(_nrt=False)
"""For one that neither makes nor returns an array. Counting references can take half its time."""

inlined = marker(_nrt=False, forceinline=True)
"""As `lean`, for the innermost functions, whose calls cost more than their bodies."""

vectorised = marker(_nrt=False, fastmath={"reassoc", "contract"})
"""As `lean`, with leave to reorder sums, so that a loop can add several terms at once."""


def viewer(function: Callable) -> Callable:
    """For one that returns a view. It is pasted in, as a `lean` caller would never release it."""
    return register_jitable(inline="always", _nrt=True)(function)


def _source_digest() -> bytes:
    sources = [(path.name, path.read_bytes()) for path in sorted(_PACKAGE.rglob("*.py"))]
    return hashlib.sha256(repr(sources).encode()).digest()


_IMPORTED_SOURCE = _source_digest()


class _SourceCache(NullCache):
    """A disk cache that any edit to this package empties; numba's own watches a single file.

    An entry is one file, written atomically, that opens with a digest of the source and of the
    entry itself. A stale or damaged entry is compiled again and overwritten.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: Any, codegen: Any) -> Path:
        arguments, _ = sigutils.normalize_signature(signature)
        # The names of two models' tuples can agree, so their modules are part of the key.
        owners = [getattr(kind, "instance_class", type).__module__ for kind in arguments]
        settings = (numba.config.OPT, numba.config.BOUNDSCHECK)
        versions = (sys.version, numba.__version__, np.__version__, codegen.magic_tuple())
        key = repr((str(_PACKAGE), str(arguments), owners, settings, versions))
        folder = Path(numba.config.CACHE_DIR or _PACKAGE / "__pycache__")
        return folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.compiled"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            entry = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        digest, payload = entry[:_DIGEST_SIZE], entry[_DIGEST_SIZE:]
        if digest != _seal(payload) or _edited_since_import():
            return None
        target_context.refresh()
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals or _edited_since_import():
            return
        payload = serialize.dumps(cres._reduce())
        path = self._path(sig, cres.codegen)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_seal(payload) + payload)
            partial.replace(path)
        except OSError:  # An unwritable cache costs time only.
            with contextlib.suppress(OSError):
                partial.unlink()


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(_IMPORTED_SOURCE + payload).digest()


def _edited_since_import() -> bool:
    """If so, the modules in memory may be of either version, and match no digest."""
    return _source_digest() != _IMPORTED_SOURCE


def compiled(function: Callable, source: Callable | None = None, **options: bool) -> Any:
    """A lazy numba function. It is kept on disk only if all its source is in this package.

    `source` is the function that `function` wraps, if any.
    """
    source = source or function
    if function in _MARKED:
        options["_nrt"] = _MARKED[function].targetoptions["_nrt"]
    ours, name = _is_ours(source), f"{source.__module__}.{source.__qualname__}"
    copy = bare_copy(function)
    # Under a name of its own, its machine code cannot be mistaken for a cached function's.
    copy.__qualname__ = f"{name}.{'ours' if ours else 'outside'}"
    dispatcher = numba.njit(**_DEFAULTS | options)(copy)
    if ours:
        dispatcher._cache = _SourceCache(name)
    return dispatcher


def bare_copy(function: Callable) -> types.FunctionType:
    """Without its annotations, which numba would evaluate."""
    return types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )


def _is_ours(function: Callable) -> bool:
    """Names alone prove nothing: a wrapper or a copy of one of our functions can carry them."""
    module = str(function.__module__)
    return (
        module.startswith(f"{__package__}.")
        and function.__closure__ is None
        and function.__globals__ is vars(sys.modules[module])
    )


def address_of(function: Any) -> int:
    """The address of a numba function that has been compiled for just one signature."""
    (result,) = function.overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def call_at(typing_context: Any, address: Any, like: Any, arguments: Any) -> Any:
    """Calls the function at `address`, which must take these types and return that of `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        pointer = convention.get_function_type(like, kinds).as_pointer()
        status, result = convention.call_function(
            builder,
            builder.inttoptr(values[0], pointer),
            like,
            kinds,
            cgutils.unpack_tuple(builder, values[2]),
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return like(address, like, arguments), generate
