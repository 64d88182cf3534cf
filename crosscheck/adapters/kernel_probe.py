"""A short run of a kernel, to learn what it moves, what it has collapsed and what it forgot."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crosscheck.adapters.code import Case, entropy_of, fault_from, own_copy, seed_global_generators
from crosscheck.adapters.kernel import cold_start, first_state, row, take_steps, with_deterministics
from crosscheck.adapters.quantities import typed
from crosscheck.adapters.states import copy_state, differing, same
from crosscheck.adapters.trial import Trial
from crosscheck.draws import Arrays
from crosscheck.errors import InputError, SubjectFault

SWEEPS, SNAPSHOTS = 200, 10
PATIENT_SWEEPS = 2_000  # where no later check would clear a kernel that is only slow to move


@dataclass
class KernelRun:
    """Sweeps from `start` under one fixed seed."""

    trial: Trial
    start: Arrays
    sweeps: int = SWEEPS
    state: dict[str, Any] = field(default_factory=dict)  # at the end
    returned: set[str] = field(default_factory=set)
    moved: set[str] = field(default_factory=set)
    idle: set[str] = field(default_factory=set)  # the blocks that never changed anything
    private: dict[str, list[Any]] = field(default_factory=dict)  # a few values of each

    def run(self, data: Arrays, without: Collection[str] = ()) -> "KernelRun":
        code, rng = self.trial.code, np.random.default_rng(0)
        self.idle = set(code.blocks)
        seed_global_generators(rng)
        try:
            self.state = state = first_state(code, own_copy(self.start), data, rng)
            for name in without:
                state.pop(name, None)
            for sweep in range(self.sweeps):
                for block in code.blocks:
                    self._step(block, data, rng)
                if sweep % (self.sweeps // SNAPSHOTS) == 0:
                    own = {name: x for name, x in state.items() if name not in self.start}
                    for name, value in copy_state(own).items():
                        self.private.setdefault(name, []).append(value)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            steps = list(code.blocks) * self.sweeps
            case = Case(self.trial.target.data, entropy_of(rng), 0, self.start, steps)
            raise fault_from(error, "the kernel", case) from error
        return self

    def _step(self, block: str, data: Arrays, rng: np.random.Generator) -> None:
        state = self.state
        watched = state.keys() if block in self.idle else state.keys() - self.moved
        before, present = copy_state({name: state[name] for name in watched}), set(state)
        self.returned.update(take_steps(self.trial.code, [block], state, data, rng))
        changed = {name for name, x in before.items() if not same(x, state.get(name), 0)}
        if changed := changed | (state.keys() - present):
            self.moved |= changed
            self.idle.discard(block)

    @property
    def still(self) -> list[str]:
        return [name for name in self.trial.target.free if name not in self.moved]

    def reads(self, name: str) -> bool:
        """Whether the kernel cannot do without a variable that it never moves.

        Taking it away shows that, however the state is copied and however slight the effect.
        """
        without = self._fixed_by(name)
        again = KernelRun(self.trial, self.start, self.sweeps)
        try:
            again.run(own_copy(self.trial.target.data), without)
        except (SubjectFault, InputError):
            return True
        moved = self.moved.intersection(self.start)
        return not all(same(self.state.get(n), again.state.get(n), 1e-6) for n in moved)

    def _fixed_by(self, name: str) -> set[str]:
        """It, and the unmoved entries that hold its value: Deterministics, and `init`'s own."""
        model = self.trial.target
        rest = {*model.free, *self.moved.intersection(self.start)} - {name}
        found = {n for n in self.start if not model.graphs.is_determined(n, rest)}
        if self.trial.code.init is not None and self.private.keys() - self.moved:
            free = {n: self.start[n] for n in model.free} | {name: self._elsewhere()[name]}
            other = row(with_deterministics(model, {n: x[None] for n, x in free.items()}), 0)
            with contextlib.suppress(Exception):  # the other point is our own invention
                one, two = self._first_state(self.start), self._first_state(other)
                found |= differing(one, two, self.private)
        return found - self.moved

    def _first_state(self, params: Arrays) -> Arrays:
        seed_global_generators(rng := np.random.default_rng(0))
        return first_state(self.trial.code, own_copy(params), own_copy(self.trial.target.data), rng)

    def _elsewhere(self) -> Arrays:
        """Another value of each free variable."""
        model = self.trial.target
        other = cold_start(model, model.data, np.random.default_rng(2))
        return {
            name: np.where(x > 0, x - 1, x + 1) if model.variables[name].discrete else other[name]
            for name, x in self.start.items()
            if name in model.free
        }

    def stands_apart(self, name: str) -> bool:
        """Whether it is independent of the rest, so that there was nothing to collapse."""
        graphs, there = self.trial.target.graphs, self._elsewhere()
        corners = {
            n: np.array([self.start[n], x])[[0, 0, 1, 1] if n == name else [0, 1, 0, 1]]
            for n, x in there.items()
        }
        with contextlib.suppress(IndexError), np.errstate(invalid="ignore"):
            density = graphs.log_density(graphs.unconstrain(corners))
            return bool(abs(density @ [1, -1, -1, 1]) < 1e-10 * np.abs(density).max())
        return False


def frozen_variables(
    run: KernelRun, replaced: Collection[str], wanted: Sequence[str] | None
) -> list[str]:
    """The unmoved variables that were not collapsed. The kernel may have `replaced` some by
    Deterministics, and `wanted` may excuse some."""
    still = [name for name in run.still if not _is_excused(run, name, wanted)]
    frozen = [name for name in still if run.reads(name)]
    unread = [name for name in still if name not in frozen and name not in replaced]
    if run.idle and not frozen:  # a block forgot to store its draw
        return unread
    return frozen + [name for name in unread if name in run.returned and run.stands_apart(name)]


def _is_excused(run: KernelRun, name: str, wanted: Sequence[str] | None) -> bool:
    model = run.trial.target
    if not wanted or (run.trial.code.quantities and name in run.returned):
        return False
    rest = {*model.free, *run.moved.intersection(run.start)} - {name}
    return all(model.graphs.is_determined(n, rest) for n in wanted if n in model.variables)


def forgotten_beside_sampler(trial: Trial, wanted: Sequence[str] | None) -> list[str]:
    """What the sampler moves, and its kernel reads but never moves."""
    model = trial.target
    chain, _ = trial.sample(model.data, SWEEPS, np.random.default_rng(0))
    cold = cold_start(model, model.data, np.random.default_rng(1))
    last = typed(trial, {name: values[-1:] for name, values in chain.items()})
    start = row(with_deterministics(model, {n: cold[n][None] for n in model.free} | last), 0)
    for sweeps in (SNAPSHOTS, PATIENT_SWEEPS):
        run = KernelRun(trial, start, sweeps).run(own_copy(model.data))
        still = [name for name in run.still if _often_moves(chain, name)]
        if not (still := [name for name in still if not _is_excused(run, name, wanted)]):
            break
    return [name for name in still if run.reads(name)]


def _often_moves(chain: Mapping[str, np.ndarray], name: str) -> bool:
    return name in chain and int(np.count_nonzero(np.diff(chain[name], axis=0))) >= SNAPSHOTS
