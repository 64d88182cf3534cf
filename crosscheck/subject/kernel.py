"""Runs a user's kernel: as one chain, or a few steps from each of many starts."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError, SubjectFault
from crosscheck.names import listing
from crosscheck.problem import Step
from crosscheck.subject.code import Case, Code, entropy_of, fault_from, own_copy
from crosscheck.subject.states import State, copy_state, same
from crosscheck.target import Target

LEAST_WARMUP = 500


@dataclass(frozen=True)
class Constants:
    """Private entries that `init` derives from the start and that no block writes.

    A step size that knows the start breaks the balance of a right first move. So a test has `init`
    build these at one of `points`, which are independent of its own start.
    """

    names: tuple[str, ...] = ()
    points: Arrays = field(default_factory=dict)  # a batch, of the variables that the kernel moves

    def point(self, rng: np.random.Generator) -> Arrays:
        if not (self.names and self.points):
            return {}
        return row(self.points, int(rng.integers(len(next(iter(self.points.values()))))))


NO_CONSTANTS = Constants()


def with_deterministics(target: Target, params: Arrays, observed: Arrays | None = None) -> Arrays:
    """A batch of points, with each Deterministic that follows from them."""
    missing = [n for n in target.variables if n not in params and target.is_determined(n, params)]
    return params | target.derive(missing, params, observed) if missing else params


def cold_start(target: Target, data: Arrays, rng: np.random.Generator) -> Arrays:
    """A point that knows nothing of the posterior."""
    observed = {n: data[n] for n in target.observed if data[n].shape == target.data[n].shape}
    point = target.dispersed_start(rng, observed)
    batch = target.constrain({name: value[None] for name, value in point.items()})
    return row(with_deterministics(target, batch), 0)


def row(batch: Mapping[str, np.ndarray], index: int) -> Arrays:
    """A copy of one point of a batch."""
    return {name: values[index].copy() for name, values in batch.items()}


def first_state(code: Code, params: Arrays, data: Arrays, rng: np.random.Generator) -> Arrays:
    """`params`, with whatever `init` makes of them."""
    state = dict(params)
    if code.init is not None:
        state.update(_as_state(code.init(dict(params), data, rng), "init"))
    return state


def state_at(
    code: Code,
    params: Arrays,
    data: Arrays,
    rng: np.random.Generator,
    constants: Collection[str] = (),
    elsewhere: Arrays | None = None,
) -> State:
    """The first state of a test, which must be at `params` even if `init` would start elsewhere."""
    state = first_state(code, params, data, rng)
    if code.init is not None:
        for name, value in params.items():
            if state[name] is not value and not same(state[name], value, 1e-6):  # allows float32
                state[name] = value
    if constants and elsewhere:
        other = first_state(code, copy_state(params | elsewhere), data, rng)
        state |= {name: other[name] for name in constants if name in other}
    return state


def take_steps(
    code: Code, blocks: Sequence[str], state: Arrays, data: Arrays, rng: np.random.Generator
) -> Collection[str]:
    """`run_blocks` for a first call, where an entry that nothing gives is a mistake in the call."""
    moved: Collection[str] = ()
    for block in blocks:
        try:
            moved = run_blocks(code.blocks, [block], state, data, rng)
        except KeyError as error:
            name = _absent(error, state)
            if name is None or not _looks_up(code.blocks[block], name, state, data, rng):
                raise
            raise InputError(
                f"the kernel reads state[{name!r}], which the model lacks and no block can draw "
                f"first: give it a first value in `init`. The state has {listing(state)}"
            ) from error
    return moved


def run_blocks(
    steps: Mapping[str, Step],
    blocks: Sequence[str],
    state: State,
    data: Arrays,
    rng: np.random.Generator,
    supply: bool = True,
) -> Collection[str]:
    """Changes `state`. Returns the names that the last block gave back.

    With `supply`, a private entry that a block finds missing is first drawn by the other blocks.
    """
    moved: Mapping[str, Any] = {}
    for block in blocks:
        while True:
            try:
                moved = steps[block](state, data, rng)
                break
            except KeyError as error:
                name = _absent(error, state)
                others = [other for other in steps if other != block]
                if not (supply and name and _supply(steps, others, name, state, data, rng)):
                    raise
        if moved is not state:
            state.update(moved if type(moved) is dict else _as_state(moved, f"block {block!r}"))
    return moved


def _absent(error: KeyError, state: State) -> str | None:
    key = error.args[0] if error.args else None
    return key if isinstance(key, str) and key not in state else None


def _supply(
    steps: Mapping[str, Step], blocks: list[str], name: str, state: State, data: Arrays, rng: Any
) -> bool:
    """Adds the new entries of the blocks that can run, until `name` is one. Nothing else moves."""
    known = -1
    while len(state) > known:
        known = len(state)
        for block in blocks:
            scratch = copy_state(state)
            with contextlib.suppress(KeyError):
                run_blocks(steps, [block], scratch, data, rng, supply=False)
                state |= {key: value for key, value in scratch.items() if key not in state}
            if name in state:
                return True
    return False


def _looks_up(step: Step, name: str, state: State, data: Arrays, rng: Any) -> bool:
    """Whether it was the state that lacked `name`, and not `data` or a table of the user's."""
    try:
        step(copy_state(state) | {name: None}, data, rng)
    except Exception as error:
        return not (isinstance(error, KeyError) and error.args == (name,))
    return False  # the error belongs to a branch that was not taken again


def run_chain(
    code: Code,
    start: Arrays,
    data: Arrays,
    names: Sequence[str],
    draws: int,
    rng: Any,
    supply: bool = True,
) -> Arrays:
    """Draws of `names`, a sweep each, after a warm-up."""
    state, steps, blocks = first_state(code, start, data, rng), code.blocks, list(code.blocks)
    for _ in range(max(LEAST_WARMUP, draws // 5)):
        run_blocks(steps, blocks, state, data, rng, supply)
    trace = {name: np.empty((draws, *np.shape(state[name]))) for name in names}
    for index in range(draws):
        run_blocks(steps, blocks, state, data, rng, supply)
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
    constants: Constants = NO_CONSTANTS,
) -> Arrays:
    """Where `names` are after `blocks`, for a batch of starts that each have their own data."""
    count = len(next(iter(starts.values())))
    ends = {name: np.empty(starts[name].shape) for name in names}
    for index in [slice(None)] if code.batched else range(count):
        elsewhere = constants.point(rng)
        generator = rng.bit_generator.state
        try:
            if isinstance(index, slice):
                state = step_batch(code, blocks, starts, data, rng)
            else:
                own_data = {name: np.array(values[index]) for name, values in data.items()}
                state = state_at(
                    code, row(starts, index), own_data, rng, constants.names, elsewhere
                )
                run_blocks(code.blocks, blocks, state, own_data, rng)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            start, given = (own_copy({n: x[index] for n, x in d.items()}) for d in (starts, data))
            case = Case(given, entropy_of(rng), 0, start, list(blocks), generator)
            case.batched, case.elsewhere = code.batched, elsewhere
            case.constants = list(constants.names)
            raise fault_from(error, "the kernel", case) from error
        for name, values in ends.items():
            values[index] = np.asarray(state[name]).reshape(values[index].shape)
    for name, values in ends.items():
        if not np.isfinite(values[np.isfinite(starts[name])]).all():
            raise SubjectFault(
                f"the kernel made {name} NaN or infinite in a test of its steps", name
            )
    return ends


def step_batch(
    code: Code, blocks: Sequence[str], starts: Arrays, data: Arrays, rng: Any, supply: bool = True
) -> Arrays:
    """The states after `blocks`, for a kernel whose blocks are all `Batched`."""
    state = own_copy(starts)
    steps = {name: block.step for name, block in code.blocks.items()}  # type: ignore[attr-defined]
    run_blocks(steps, blocks, state, data, rng, supply)
    return state


def _as_state(returned: Any, role: str) -> Mapping[str, Any]:
    if not isinstance(returned, dict | Mapping):
        raise InputError(f"{role} must return the state, a dict, not {type(returned).__name__}")
    return returned
