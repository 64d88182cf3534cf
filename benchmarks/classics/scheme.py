"""Runs one set of blocks either as a compiled sampler or as a kernel in plain Python.

A block is ``block(state, data, rng)`` and changes `state` in place. One that holds the fault takes
`faulty` too. In a kernel `state` and `data` are dicts. In a sampler they are NumPy records, which
numba indexes by the same names at no cost, so a block must write an array as ``state["x"][:] =``.
"""

import hashlib
import inspect
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from benchmarks.classics.classic import Arrays

type State = dict[str, Any]
type Block = Callable[..., None]

jitable = register_jitable(error_model="numpy")
"""Lets compiled code call a block or a helper, which stays a plain function."""


@dataclass(frozen=True)
class Scheme:
    blocks: tuple[Block, ...]
    start: Callable[[Arrays, Generator], State]  # of the variables that the sampler returns
    init: Callable[[State, Arrays, Generator], State] | None = None  # adds the private entries
    tuning: tuple[Block, ...] = ()  # blocks that adapt, which a kernel leaves out
    warmup: int = 1_000

    def kernel(self, faulty: bool) -> dict[str, Any]:
        steps = {
            block.__name__: partial(
                _step, partial(block, faulty=faulty) if _has_fault(block) else block
            )
            for block in self.blocks
        }
        return {"step": steps} | ({"init": self.init} if self.init else {})

    def sample(self, data: Arrays, draws: int, rng: Generator, faulty: bool) -> Arrays:
        data = {name: np.asarray(values, float) for name, values in data.items()}
        start = self.start(data, rng)
        state = _record(start | self.init(start, data, rng) if self.init else start)
        trace = np.empty(draws, _record(start).dtype)
        words = trace.view(np.int64).reshape(draws, trace.itemsize // 8)
        observed = _record(dict(sorted(data.items())))
        self._compiled(state[0], observed[0], rng, faulty, self.warmup, state.view(np.int64), words)
        return {name: trace[name].copy() for name in start}

    @cached_property
    def _compiled(self) -> Callable[..., None]:
        # numba's cache would not notice an edit to a block, so the name holds the source's digest.
        blocks = self.blocks + self.tuning
        files = _sources({block.__module__ for block in blocks})
        source = b"".join(file.read_bytes() for file in sorted(files))
        names = " ".join(f"{block.__module__}.{block.__name__}" for block in blocks)
        name = "chain_" + hashlib.sha256(source + names.encode()).hexdigest()[:16]
        sweep = _nothing
        for index, block in enumerate(blocks):
            link = _then_faulty if _has_fault(block) else _then
            sweep = jitable(_bound(link, f"{name}_{index}", _sweep=sweep, _block=block))
        return numba.njit(cache=True, error_model="numpy")(_bound(_chain, name, _sweep=sweep))


def _sources(modules: set[str]) -> set[Path]:
    """The files of these modules, and of those here from which they import."""
    for module in list(modules):
        for value in vars(sys.modules[module]).values():
            origin = value if inspect.ismodule(value) else inspect.getmodule(value)
            if origin and origin.__package__ == __package__:
                modules = modules | {origin.__name__}
    return {Path(inspect.getfile(sys.modules[module])) for module in modules}


def _has_fault(block: Block) -> bool:
    return "faulty" in inspect.signature(block).parameters


def _step(block: Block, state: State, data: Arrays, rng: Generator) -> State:
    block(state, data, rng)
    return state


def _record(values: Mapping[str, Any]) -> np.ndarray:
    """An array of one record, whose fields are made of 8-byte words."""
    arrays = {name: np.asarray(value) for name, value in values.items()}
    fields = [(n, "f8" if x.dtype.kind == "f" else "i8", x.shape) for n, x in arrays.items()]
    return np.array([tuple(arrays.values())], np.dtype(fields, align=True))


def _bound(template: Callable, name: str, **functions: Block) -> Callable:
    """A copy of a template below that calls `functions`. numba cannot cache a closure over them."""
    copy = types.FunctionType(template.__code__, globals() | functions, name)
    copy.__qualname__ = name
    return copy


@jitable
def _nothing(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    pass


_sweep: Block = _nothing
_block: Block = _nothing


def _then(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    _sweep(state, data, rng, faulty)
    _block(state, data, rng)


def _then_faulty(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    _sweep(state, data, rng, faulty)
    _block(state, data, rng, faulty)


def _chain(
    state: State,
    data: Arrays,
    rng: Generator,
    faulty: bool,
    warmup: int,
    words: np.ndarray,
    trace: np.ndarray,
) -> None:
    """`words` is the memory of `state`, which begins with the variables to keep."""
    for draw in range(-warmup, len(trace)):
        _sweep(state, data, rng, faulty)
        if draw >= 0:
            for word in range(trace.shape[1]):
                trace[draw, word] = words[word]
