"""A short run of a kernel, to learn what it moves, what it has collapsed and what it forgot."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError, SubjectFault
from crosscheck.names import listing
from crosscheck.subject.code import Case, entropy_of, fault_from, own_copy, seed_global_generators
from crosscheck.subject.kernel import cold_start, first_state, row, take_steps, with_deterministics
from crosscheck.subject.misspelling import misspellings
from crosscheck.subject.quantities import typed
from crosscheck.subject.states import ROUNDING, copy_state, differing, numbers_in, same
from crosscheck.subject.subject import Subject

SWEEPS, SNAPSHOTS = 200, 10
# Sweeps, where no later check would clear a kernel that is only slow to move. A random scan of a
# long vector needs the later ones, which are run only while more elements keep moving.
PATIENCE = (SNAPSHOTS, 2_000, 8_000, 32_000, 128_000)


@dataclass
class KernelRun:
    """Sweeps from `start` under one fixed seed."""

    subject: Subject
    start: Arrays
    sweeps: int = SWEEPS
    state: dict[str, Any] = field(default_factory=dict)  # at the end
    returned: set[str] = field(default_factory=set)
    moved: set[str] = field(default_factory=set)
    unmoved: Arrays = field(default_factory=dict)  # of each variable, a flat mask of its elements
    idle: set[str] = field(default_factory=set)  # the blocks that never changed anything
    private: dict[str, list[Any]] = field(default_factory=dict)  # a few values of each

    def run(self, data: Arrays, without: Collection[str] = ()) -> KernelRun:
        code, rng = self.subject.code, np.random.default_rng(0)
        self.idle = set(code.blocks)
        self.unmoved = {name: np.ones(np.size(x), bool) for name, x in self.start.items()}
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
            case = Case(self.subject.target.data, entropy_of(rng), 0, self.start, steps)
            raise fault_from(error, "the kernel", case) from error
        return self

    def _step(self, block: str, data: Arrays, rng: np.random.Generator) -> None:
        state = self.state
        watched = state.keys() if block in self.idle else state.keys() - self.moved
        watched = {*watched, *(n for n, left in self.unmoved.items() if n in state and left.any())}
        before, present = copy_state({name: state[name] for name in watched}), set(state)
        self.returned.update(take_steps(self.subject.code, [block], state, data, rng))
        changed = {name for name, x in before.items() if not same(x, state.get(name), 0)}
        for name in changed.intersection(self.unmoved):
            old, new = numbers_in(before[name]), numbers_in(state.get(name))
            self.unmoved[name] &= old.shape == new.shape == self.unmoved[name].shape and old == new
        if changed := changed | (state.keys() - present):
            self.moved |= changed
            self.idle.discard(block)

    @property
    def still(self) -> list[str]:
        return [name for name in self.subject.target.free if name not in self.moved]

    def reads(self, name: str) -> bool:
        """Whether the kernel cannot do without a variable that it never moves.

        Taking it away shows that, however the state is copied and however slight the effect.
        """
        without = self._fixed_by(name)
        again = KernelRun(self.subject, self.start, self.sweeps)
        try:
            again.run(own_copy(self.subject.target.data), without)
        except SubjectFault, InputError:
            return True
        moved = self.moved.intersection(self.start)
        return not all(same(self.state.get(n), again.state.get(n), 1e-6) for n in moved)

    def _fixed_by(self, name: str) -> set[str]:
        """It, and the unmoved entries that hold its value: Deterministics, and `init`'s own."""
        target = self.subject.target
        rest = {*target.free, *self.moved.intersection(self.start)} - {name}
        found = {n for n in self.start if not target.is_determined(n, rest)}
        if self.subject.code.init is not None and self.private.keys() - self.moved:
            free = {n: self.start[n] for n in target.free} | {name: self._elsewhere()[name]}
            other = row(with_deterministics(target, {n: x[None] for n, x in free.items()}), 0)
            with contextlib.suppress(Exception):  # the other point is our own invention
                one, two = self._first_state(self.start), self._first_state(other)
                found |= differing(one, two, self.private)
        return found - self.moved

    def _first_state(self, params: Arrays) -> Arrays:
        seed_global_generators(rng := np.random.default_rng(0))
        return first_state(
            self.subject.code, own_copy(params), own_copy(self.subject.target.data), rng
        )

    def _elsewhere(self) -> Arrays:
        """Another value of each free variable."""
        target = self.subject.target
        other = cold_start(target, target.data, np.random.default_rng(2))
        return {
            name: np.where(x > 0, x - 1, x + 1) if target.variables[name].discrete else other[name]
            for name, x in self.start.items()
            if name in target.free
        }

    def stands_apart(self, name: str) -> bool:
        """Whether it is independent of the rest, so that there was nothing to collapse."""
        target, there = self.subject.target, self._elsewhere()
        corners = {
            n: np.array([self.start[n], x])[[0, 0, 1, 1] if n == name else [0, 1, 0, 1]]
            for n, x in there.items()
        }
        with contextlib.suppress(IndexError), np.errstate(invalid="ignore"):
            density = target.log_density(target.unconstrain(corners))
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
    target = run.subject.target
    if not wanted or (run.subject.code.quantities and name in run.returned):
        return False
    rest = {*target.free, *run.moved.intersection(run.start)} - {name}
    return all(target.is_determined(n, rest) for n in wanted if n in target.variables)


def forgotten_beside_sampler(subject: Subject, wanted: Sequence[str] | None) -> list[str]:
    """What the sampler moves and its kernel neither moves nor collapses, each as a clause."""
    run, behind = _run_beside_sampler(subject, wanted)
    if behind and not run.moved.intersection(run.start):
        own = sorted(run.moved)
        return ["moves none of the model's variables" + f", only {listing(own)}" * bool(own)]
    still = [name for name in run.still if name in behind]
    private = {name: values for name, values in run.private.items() if name in run.moved}
    slips = misspellings(still, subject.variables, private)
    clauses = [f"gives {given!r} but never moves {name!r}" for name, given in slips.items()]
    for name in (name for name in behind if name not in slips):
        if name in run.moved:
            labels = subject.labels({name: np.asarray(run.start[name])[None]})
            clauses.append(f"never moves {listing(labels[index] for index in behind[name])}")
        elif name in still and run.reads(name):
            clauses.append(f"reads {name} but never moves it")
        elif name in still and not _may_be_collapsed(run, name, wanted):
            clauses.append(f"never moves {name!r}")
    return clauses


def _may_be_collapsed(run: KernelRun, name: str, wanted: Sequence[str] | None) -> bool:
    slip = run.idle or name in (wanted or ()) or run.stands_apart(name)
    return not slip or _is_replaced(run, name)


def collapsed_beside_sampler(subject: Subject) -> list[str]:
    """What the sampler gives and its kernel has integrated out, with all that rests on it."""
    try:
        run, behind = _run_beside_sampler(subject, None)
    except SubjectFault, InputError:
        return []  # the test itself reports it
    collapsed = [n for n in run.still if n in behind and not (_is_replaced(run, n) or run.reads(n))]
    target, rest = subject.target, set(subject.target.free).difference(collapsed)
    return [n for n in run.start if not target.is_determined(n, rest)] if collapsed else []


def _is_replaced(run: KernelRun, name: str) -> bool:
    """Whether the kernel moves a Deterministic in its place."""
    target, moved = run.subject.target, run.moved.intersection(run.start)
    return not all(target.is_determined(n, set(target.free) - {name}) for n in moved)


def _run_beside_sampler(
    subject: Subject, wanted: Sequence[str] | None
) -> tuple[KernelRun, dict[str, list[int]]]:
    """From the sampler's last draw. With the elements that only the sampler moves."""
    target = subject.target
    chain, _ = subject.sample(target.data, SWEEPS, np.random.default_rng(0))
    cold = cold_start(target, target.data, np.random.default_rng(1))
    last = typed(subject, {name: values[-1:] for name, values in chain.items()})
    start = row(with_deterministics(target, {n: cold[n][None] for n in target.free} | last), 0)
    moving = {n: _moving(chain[n], subject.variables[n].discrete) for n in chain if n in start}
    behind: dict[str, list[int]] = {}
    for sweeps in PATIENCE:
        run, earlier = KernelRun(subject, start, sweeps).run(own_copy(target.data)), behind
        behind = _left_behind(run, moving, wanted)
        if not behind or behind == earlier:
            break
    return run, behind


def _left_behind(
    run: KernelRun, moving: Mapping[str, np.ndarray], wanted: Sequence[str] | None
) -> dict[str, list[int]]:
    """Of the `moving` elements, those that the run did not move."""
    target, stirred = run.subject.target, run.moved.intersection(run.start)
    return {
        name: np.flatnonzero(left).tolist()
        for name, elements in moving.items()
        if (left := elements & run.unmoved[name]).any()
        and (name in target.free or name in stirred or not stirred)  # or else it is just derived
        and not (stirred and _is_excused(run, name, wanted))
    }


def _moving(draws: np.ndarray, discrete: bool) -> np.ndarray:
    """The elements that a kernel must move too: not structural constants, nor rare switches."""
    flat = np.asarray(draws, float).reshape(len(draws), -1)
    if discrete:
        switches = np.count_nonzero(np.diff(flat, axis=0), axis=0)
        return np.asarray(switches >= SNAPSHOTS)
    spans = np.ptp(flat, axis=0)
    rounding = 1e-6 * np.abs(flat[0]) + ROUNDING * spans.max(initial=0)  # allows float32
    return np.asarray(spans > rounding)
