"""The one driver that runs every model's blocks."""

import contextlib
import dataclasses
import functools
import math
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable

from reference_samplers.chain import Chain
from reference_samplers.compiling import address_of, bare_copy, call_at, compiled
from reference_samplers.inputs import Fields, choose, whole_number
from reference_samplers.warmup import warm_up

Block = Callable[[Any, Any, Any, np.random.Generator], Any]
"""`block(state, data, priors, rng)`: a function that numba can compile, of one of two kinds.

If `state` is annotated with the model's `State`, it returns a new one and the share of its
proposals that it accepted. Otherwise it changes a flat vector in place, and returns that share.
"""

Shapes = dict[str, tuple[int, ...]]

_STATE = numba.float64[::1]
_GENERATOR = numba.typeof(np.random.default_rng(0))
_NUMBERS_PER_CALL = 4_000_000  # Ctrl-C is heard only between calls of compiled code.


class Layout(NamedTuple):
    """How a scheme's data and state are laid out for its blocks."""

    read: Callable[[Fields], tuple[tuple, Shapes]]
    """Checks the data. Returns raw arrays, and the variables in the order of the flat state."""
    prepare: Callable[[Any, int, Any], Any]
    """Compiled: `prepare(raw, replicate, priors)` gives the `data` that blocks receive."""
    start: Callable[[Any, Any, np.random.Generator], np.ndarray]
    """`start(data, priors, rng)` gives a dispersed flat state."""


@register_jitable
def of_replicate(values: np.ndarray, replicate: int) -> np.ndarray:
    """One replicate's part of a raw array, which has a single part if all share it."""
    return values[replicate if len(values) > 1 else 0]


@dataclasses.dataclass(frozen=True)
class Sampler:
    """A model, its priors, and the named blocks that make up a sweep."""

    layout: Layout
    priors: Any
    blocks: Mapping[str, Block]
    reversible: tuple[str, ...]
    warmup: int
    """The shortest default warm-up, in sweeps."""
    fallbacks: tuple[tuple[str, ...], ...] = ()
    """Groups of blocks for ever harder posteriors. Warm-up decides how many each sweep needs."""

    @property
    def standalone(self) -> tuple[str, ...]:
        """The blocks that leave the posterior invariant alone, as every block must."""
        return tuple(self.blocks)

    def replace(self, **blocks: Block) -> Sampler:
        """A copy with other blocks under these names. They inherit what was claimed of the old."""
        for name, block in blocks.items():
            choose("block", name, self.blocks)
            if not callable(block):
                raise ValueError(f"block {name} must be a function, not {block!r}")
        return dataclasses.replace(self, blocks={**self.blocks, **blocks})

    def sample(
        self,
        data: Mapping[str, Any],
        draws: int,
        rng: np.random.Generator,
        warmup: int | None = None,
    ) -> Chain:
        """One chain from a cold start."""
        draws = whole_number("draws", draws, 1)
        if warmup is None:
            warmup = max(self.warmup, min(draws // 50, 1000))
        warmup = whole_number("warmup", warmup, 0)
        _check_generator(rng)
        raw, shapes = self.layout.read(Fields(data))
        prepared = _preparer(self.layout.prepare, _type_of(self.priors))(raw, 0, self.priors)
        state = self.layout.start(prepared, self.priors, rng)
        addresses = np.array(self._addresses(self.blocks, prepared))
        batch = 1 + _NUMBERS_PER_CALL // (state.size + sum(map(np.size, raw)))

        def run(sweeps: int, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            trace, accepted = np.empty((sweeps, state.size)), np.zeros(len(periods))
            for first in range(0, sweeps, batch):
                rows = trace[first : first + batch]
                _sweep(addresses, periods, first, rows, accepted, state, prepared, self.priors, rng)
            return trace, accepted / np.maximum(np.ceil(sweeps / periods), 1)

        trace, rates = run(draws, warm_up(run, warmup, self.blocks, self.fallbacks))
        return Chain(_split(trace, shapes), dict(zip(self.blocks, rates.tolist(), strict=True)))

    def step_many(
        self,
        block_name: str,
        states: Mapping[str, Any],
        data: Mapping[str, Any],
        rng: np.random.Generator,
    ) -> dict[str, np.ndarray]:
        """Applies one block once to each replicate: the leading axis of every state and datum."""
        choose("block", block_name, self.blocks)
        _check_generator(rng)
        replicates = max((len(np.atleast_1d(values)) for values in states.values()), default=0)
        if replicates == 0:
            raise ValueError("there are no states")
        raw, shapes = self.layout.read(Fields(data, replicates))
        flat = _join(Fields(states, replicates), shapes, replicates)
        prepare = _preparer(self.layout.prepare, _type_of(self.priors))
        if type(rng) is not np.random.Generator:  # compiled code would bypass a subclass's methods
            block = _in_place(self.blocks[block_name], compiling=False)
            for replicate, state in enumerate(flat):
                block(state, prepare(raw, replicate, self.priors), self.priors, rng)
            return _split(flat, shapes)
        example = prepare(raw, 0, self.priors)
        (address,) = self._addresses([block_name], example)
        _step_each(address, address_of(prepare), flat, raw, example, self.priors, rng)
        return _split(flat, shapes)

    def _addresses(self, names: Iterable[str], prepared: Any) -> list[int]:
        kinds = _type_of(prepared), _type_of(self.priors)
        return [_compiled_block(self.blocks[name], *kinds)[0] for name in names]


@functools.cache
def _preparer(prepare: Callable, priors: Any) -> Any:
    """One for each kind of priors, so that each has a single address."""
    return compiled(prepare)


@functools.cache
def _compiled_block(block: Block, data: Any, priors: Any) -> tuple[int, Any]:
    """A block's address, and the compiled function that keeps the address valid."""
    # A numba function is compiled afresh, since a cache of its own could hold our old helpers.
    source = getattr(block, "py_func", block)
    function = compiled(_in_place(source), source, no_cpython_wrapper=True)
    function.compile(numba.float64(_STATE, data, priors, _GENERATOR))
    return address_of(function), function


@functools.cache
def _in_place(block: Block, compiling: bool = True) -> Block:
    """`block` as a change to the flat state."""
    block = getattr(block, "py_func", block)
    state: Any = get_annotations(block, format=Format.FORWARDREF).get(block.__code__.co_varnames[0])
    with contextlib.suppress(NameError):  # as for a name that only type checkers import
        state = eval(state, block.__globals__) if isinstance(state, str) else state
    if not hasattr(state, "from_flat"):
        return block
    from_flat, to_flat = state.from_flat, state.to_flat
    step = numba.njit(inline="always")(bare_copy(block)) if compiling else block

    def in_place(flat: np.ndarray, data: Any, priors: Any, rng: np.random.Generator) -> float:
        state, accepted = step(from_flat(flat, data), data, priors, rng)
        to_flat(state, flat)
        return accepted

    return in_place


_TYPES: dict[type, Any] = {}


def _type_of(fields: Any) -> Any:
    """numba's type for a model's named tuple: always the same, and slow to work out."""
    if type(fields) not in _TYPES:
        _TYPES[type(fields)] = numba.typeof(fields)
    return _TYPES[type(fields)]


def _check_generator(rng: Any) -> None:
    if not isinstance(rng, np.random.Generator):
        raise ValueError(f"rng must be a numpy.random.Generator, not {type(rng).__name__}")


@compiled
def _sweep(
    addresses: np.ndarray,
    periods: np.ndarray,
    first: int,
    trace: np.ndarray,
    accepted: np.ndarray,
    state: np.ndarray,
    data: Any,
    priors: Any,
    rng: np.random.Generator,
) -> None:
    arguments = (state, data, priors, rng)
    for row in range(len(trace)):
        for block in range(len(addresses)):
            if (first + row) & (periods[block] - 1) == 0:  # Periods are powers of two.
                accepted[block] += call_at(addresses[block], 0.0, arguments)
        for column in range(len(state)):
            trace[row, column] = state[column]


@compiled
def _step_each(
    block: int,
    prepare: int,
    states: np.ndarray,
    raw: tuple,
    example: Any,
    priors: Any,
    rng: np.random.Generator,
) -> None:
    for replicate in range(len(states)):
        data = call_at(prepare, example, (raw, replicate, priors))
        call_at(block, 0.0, (states[replicate], data, priors, rng))


def _split(flat: np.ndarray, shapes: Shapes) -> dict[str, np.ndarray]:
    variables, first = {}, 0
    for name, shape in shapes.items():
        variables[name] = flat[:, first : first + shape[0]] if shape else flat[:, first]
        first += math.prod(shape)
    return variables


def _join(states: Fields, shapes: Shapes, replicates: int) -> np.ndarray:
    flat = np.empty((replicates, sum(map(math.prod, shapes.values()))))
    for name, columns in _split(flat, shapes).items():
        values = states.numbers(name, len(shapes[name]))
        if values.shape[1:] != shapes[name]:
            raise ValueError(f"{name} must have shape {shapes[name]}, not {values.shape[1:]}")
        columns[...] = values
    return flat
