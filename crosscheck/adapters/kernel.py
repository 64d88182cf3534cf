"""Runs a user's kernel: as one chain, or a few steps from each of many starts."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from crosscheck.adapters.code import Case, Code, entropy_of, fault_from, own_copy
from crosscheck.adapters.model import Model
from crosscheck.draws import Arrays
from crosscheck.errors import InputError, SubjectFault

LEAST_WARMUP = 500


def with_deterministics(model: Model, params: Arrays, observed: Arrays | None = None) -> Arrays:
    """A batch of points, with each Deterministic that follows from them."""
    graphs = model.graphs
    missing = [n for n in model.variables if n not in params and graphs.is_determined(n, params)]
    return params | graphs.derive(missing, params, observed) if missing else params


def cold_start(model: Model, data: Arrays, rng: np.random.Generator) -> Arrays:
    """A point that knows nothing of the posterior."""
    observed = {n: data[n] for n in model.observed if data[n].shape == model.data[n].shape}
    point = model.graphs.dispersed_start(rng, observed)
    batch = model.graphs.constrain({name: value[None] for name, value in point.items()})
    return row(with_deterministics(model, batch), 0)


def row(batch: Mapping[str, np.ndarray], index: int) -> Arrays:
    return {name: values[index].copy() for name, values in batch.items()}


def first_state(code: Code, params: Arrays, data: Arrays, rng: np.random.Generator) -> Arrays:
    state = dict(params)
    if code.init is not None:
        state.update(_as_state(code.init(dict(params), data, rng), "init"))
    return state


def take_steps(
    code: Code, blocks: Sequence[str], state: Arrays, data: Arrays, rng: np.random.Generator
) -> Collection[str]:
    """Changes `state`. Returns the names that the last block gave back."""
    moved: Mapping[str, Any] = {}
    for block in blocks:
        moved = code.blocks[block](state, data, rng)
        if moved is not state:
            state.update(moved if type(moved) is dict else _as_state(moved, f"block {block!r}"))
    return moved


def run_chain(
    code: Code, start: Arrays, data: Arrays, names: Sequence[str], draws: int, rng: Any
) -> Arrays:
    state, blocks = first_state(code, start, data, rng), list(code.blocks)
    for _ in range(max(LEAST_WARMUP, draws // 5)):
        take_steps(code, blocks, state, data, rng)
    trace = {name: np.empty((draws, *np.shape(state[name]))) for name in names}
    for index in range(draws):
        take_steps(code, blocks, state, data, rng)
        for name, values in trace.items():
            values[index] = state[name]
    return trace


def advance(
    code: Code,
    blocks: Sequence[str],
    starts: Arrays,
    data: Arrays,
    rng: np.random.Generator,
    names: Sequence[str],
) -> Arrays:
    """Where `names` are after `blocks`, for a batch of starts that each have their own data."""
    count = len(next(iter(starts.values())))
    ends = {name: np.empty(starts[name].shape) for name in names}
    for index in [slice(None)] if code.batched else range(count):
        generator = rng.bit_generator.state
        try:
            if isinstance(index, slice):
                state = step_batch(code, blocks, starts, data, rng)
            else:
                own_data = {name: np.array(values[index]) for name, values in data.items()}
                state = first_state(code, row(starts, index), own_data, rng)
                take_steps(code, blocks, state, own_data, rng)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            start, given = (own_copy({n: x[index] for n, x in d.items()}) for d in (starts, data))
            case = Case(given, entropy_of(rng), 0, start, list(blocks), generator, code.batched)
            raise fault_from(error, "the kernel", case) from error
        for name, values in ends.items():
            values[index] = np.asarray(state[name]).reshape(values[index].shape)
    for name, values in ends.items():
        if not np.isfinite(values[np.isfinite(starts[name])]).all():
            raise SubjectFault(f"the kernel made {name} NaN or infinite on simulated data", name)
    return ends


def step_batch(code: Code, blocks: Sequence[str], starts: Arrays, data: Arrays, rng: Any) -> Arrays:
    state = own_copy(starts)
    for block in blocks:
        state.update(code.blocks[block].step(state, data, rng))  # type: ignore[attr-defined]
    return state


def _as_state(returned: Any, role: str) -> Mapping[str, Any]:
    if not isinstance(returned, dict | Mapping):
        raise InputError(f"{role} must return the state, a dict, not {type(returned).__name__}")
    return returned
