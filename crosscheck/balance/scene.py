"""Watches a kernel's own chain on one data set, to find the states at which to audit it.

The audit rebuilds a state from its coordinates. So each watched call is made again from such a
state, and a block that then does something else depends on more than we can see.
"""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crosscheck.balance.errors import Unauditable, Unsettled
from crosscheck.balance.program import Meter
from crosscheck.balance.space import Space, Vector
from crosscheck.balance.uncompiled import PlainGenerator, uncompiled
from crosscheck.draws import Arrays
from crosscheck.names import listing
from crosscheck.problem import Step
from crosscheck.subject.code import own_copy, seed_global_generators
from crosscheck.subject.kernel import row, run_blocks, state_at, with_deterministics
from crosscheck.subject.states import State, copy_state, differing, same
from crosscheck.subject.subject import Subject

WATCHED, LONGEST_WARMUP = 16, 256  # sweeps
BELOW_CHAIN = 10  # by how much a plausible state's log density may lie below the chain's
FAILURES = (Exception, SystemExit)


@dataclass(frozen=True)
class Watched:
    """One call of a block."""

    block: str
    before: State
    after: State
    seed: int


class Scene:
    """`obstacles` says why a block cannot be audited. `drawers` has each latent's own block."""

    def __init__(
        self,
        subject: Subject,
        data: Arrays,
        start: Arrays,
        meters: Mapping[str, Meter],
        rng: np.random.Generator,
        cold: bool,
    ) -> None:
        self.subject, self.data, self.meters, self.rng = subject, data, meters, rng
        self.steps = {name: uncompiled(step) for name, step in subject.code.blocks.items()}
        self.obstacles: dict[str, str] = {}
        self.remembering: set[str] = set()  # the blocks that write entries which we cannot follow
        seed_global_generators(rng)
        try:
            state = state_at(subject.code, own_copy(start), own_copy(data), rng)
            self.space = Space(subject.target, data, state)
            self._settle(state, cold)
            self._calls = self._watch(state, WATCHED)
        except Unsettled:
            raise
        except FAILURES as error:
            raise Unauditable(f"its chain raised {type(error).__name__}") from error
        self._sort_entries()
        self.moved = {block: np.zeros(len(self.space.names), bool) for block in self.steps}
        self.points = self._ends(self._calls)
        if len(self.points) < WATCHED:
            raise Unauditable("its chain leaves the model's support")
        self.space.measure(np.array(self.points), self._epsilon())
        self.floor = min(map(self.space.log_density, self.points[::2])) - BELOW_CHAIN
        self._replay(self._calls)

    def run(self, blocks: Iterable[str], state: State, seed: int) -> State | None:
        """By the user's own code. Changes `state`."""
        rng = np.random.default_rng(seed)
        try:
            for block in blocks:
                self.meters[block].calls += 1
                run_blocks(self.subject.code.blocks, [block], state, own_copy(self.data), rng)
        except FAILURES:
            return None
        return state

    def further_points(self, count: int, gap: int) -> list[Vector]:
        """From the chain's next sweeps. Every other one is pushed out into the tails."""
        try:
            calls = self._watch(copy_state(self._calls[-1].after), count * gap)
        except FAILURES as error:
            raise Unauditable(f"its chain raised {type(error).__name__}") from error
        self._replay(calls if self._frozen else self._calls[: 4 * len(self.steps)])
        self.points += (ends := self._ends(calls))
        points = ends[gap - 1 :: gap]
        points[::2] = map(self.stretched, points[::2])
        return points

    def stretched(self, x: Vector) -> Vector:
        """Farther from the chain's centre, as far as the state stays plausible."""
        space = self.space
        outward = (x - np.mean(self.points, axis=0)) * (~space.discrete & ~space.private)
        for factor in (2, 1, 0.5, 0.25, 0.1):
            if space.log_density(far := x + factor * outward) > self.floor:
                state = self.run(
                    dict.fromkeys(self.drawers.values()), space.state(far), self.seed()
                )
                return far if state is None or (y := space.vector(state)) is None else y
        return x

    def seed(self) -> int:
        return int(self.rng.integers(2**63))

    def reads(self, block: str, names: Collection[str]) -> bool:
        """Whether it cannot do without these entries."""
        for call in [call for call in self._calls if call.block == block][:4]:
            state = copy_state({name: x for name, x in call.before.items() if name not in names})
            after = self._rerun(self.subject.code.blocks[block], block, state, call.seed)
            if after is None or differing(after, call.after, after):
                return True
        return False

    def _watch(self, state: State, sweeps: int) -> list[Watched]:
        calls, before, data = [], copy_state(state), own_copy(self.data)
        for block in list(self.steps) * sweeps:
            self.meters[block].calls += 1
            seed = self.seed()
            run_blocks(self.subject.code.blocks, [block], state, data, np.random.default_rng(seed))
            calls.append(Watched(block, before, before := copy_state(state), seed))
        return calls

    def _settle(self, state: State, cold: bool) -> None:
        """Sweeps until the density stops rising. Balance holds anywhere, but far from the
        posterior a right kernel may clip or overflow."""
        sweeps, heights, stride = 8, [], len(self.steps)
        while sweeps <= LONGEST_WARMUP:
            calls = self._watch(state, sweeps if cold else 1)
            ends = self._ends(calls[stride - 1 :: stride * sweeps // 8], every=True)
            heights.append([self.space.log_density(x) for x in ends] or [-np.inf])
            if not cold or (len(heights) > 1 and np.median(heights[-1]) <= max(heights[-2]) + 1):
                return
            sweeps *= 2 if len(heights) > 1 else 1
        raise Unsettled("its chain does not reach the posterior from our start")

    def _ends(self, calls: Sequence[Watched], every: bool = False) -> list[Vector]:
        last = list(self.steps)[-1]
        ends = (self.space.vector(call.after) for call in calls if every or call.block == last)
        return [x for x in ends if x is not None]

    def _epsilon(self) -> float:
        """Of single precision, if some continuous variable always fits in that."""
        for name in self.subject.target.free:
            values = np.array([np.ravel(call.after[name]) for call in self._calls], float)
            varied = len(np.unique(values)) > 3 and (values % 2**-8).any()
            if varied and (values.astype(np.float32) == values).all():
                return float(np.finfo(np.float32).eps)
        return float(np.finfo(float).eps)

    def _sort_entries(self) -> None:
        """An entry that changes is a free variable, a cache, a latent, or else is held still."""
        target, calls = self.subject.target, self._calls
        writers: dict[str, set[str]] = {}
        for call in calls:
            for name in differing(call.before, call.after):
                writers.setdefault(name, set()).add(call.block)
        own = writers.keys() - set(target.free)
        caches = set(own)
        for call in calls:
            built = self._built(call.after, caches) if caches else {}
            caches = {n for n in caches if n in built and same(built[n], call.after.get(n), 1e-6)}
        movers = set().union(*(writers.get(name, ()) for name in target.free))
        self.drawers, latents = dict[str, str](), {}
        for name in sorted(own - caches - target.variables.keys()):
            with contextlib.suppress(TypeError, ValueError, KeyError):
                values = np.array([call.after[name] for call in calls])
                if values.dtype.kind in "fiub" and len(writers[name] | movers) == len(movers) + 1:
                    (self.drawers[name],) = writers[name]
                    latents[name] = values[-1]
        self._frozen = own - caches - latents.keys()
        self._writers = writers
        rebuild = (lambda state: state | self._built(state, caches)) if caches else None
        self.space = Space(target, self.data, copy_state(calls[0].before), latents, rebuild)

    def _built(self, state: State, names: Collection[str]) -> State:
        """These entries, as the model and `init` give them for the free variables of `state`."""
        target = self.subject.target
        try:
            free = {n: np.asarray(state[n], x.dtype)[None] for n, x in target.start.items()}
            params = row(with_deterministics(target, free, self.space.observed(1)), 0)
            built = state_at(self.subject.code, params, self.data, np.random.default_rng(0))
        except FAILURES:
            return {}
        return {name: built[name] for name in names if name in built}

    def _rerun(
        self, step: Step, block: str, state: State, seed: int, plain: bool = False
    ) -> State | None:
        self.meters[block].calls += 1
        rng = (PlainGenerator if plain else np.random.Generator)(np.random.PCG64(seed))
        try:
            run_blocks({block: step}, [block], state, own_copy(self.data), rng)
        except FAILURES:
            return None
        return state

    def _repeats(self, call: Watched, step: Step, state: State, plain: bool = True) -> bool:
        space = self.space
        after = self._rerun(step, call.block, state, call.seed, plain)
        wanted = space.vector(call.after)
        if after is None or wanted is None or (found := space.vector(after)) is None:
            return False
        return bool(
            (np.abs(found - wanted) <= 100 * space.grain(wanted) + 1e-6 * space.spread).all()
        )

    def _replay(self, calls: Sequence[Watched]) -> None:
        space, target = self.space, self.subject.target
        for call in (call for call in calls if call.block not in self.obstacles):
            x, y = space.vector(call.before), space.vector(call.after)
            if x is None or y is None:
                self.obstacles[call.block] = "it starts or ends outside the model's support"
                continue
            self.moved[call.block] |= space.differ(x, y)
            if not self._repeats(call, self.steps[call.block], space.state(x)):
                self.obstacles[call.block] = self._why_it_differs(call)
            elif any(
                not np.allclose(value[0], call.after[name], 1e-4, 1e-6 * np.abs(value).max())
                for name, value in space.natural(y[None]).items()
                if value.size > y[space.places[name]].size
            ):
                self.obstacles[call.block] = "it breaks a constraint of the model"
        for name in self._frozen & target.variables.keys():
            for block in self._writers[name] - self.obstacles.keys():
                if not self.moved[block].any():
                    self.obstacles[block] = f"it moves {name!r}, which is not a free variable"

    def _why_it_differs(self, call: Watched) -> str:
        original = self.subject.code.blocks[call.block]
        if not self._repeats(call, original, copy_state(call.before), plain=False):
            return "it has a memory, or random numbers that do not come from `rng`"
        if not self._repeats(call, self.steps[call.block], copy_state(call.before)):
            return "its Python code does not take the same step as its compiled code"
        self.remembering |= set().union(*(self._writers[name] for name in self._frozen))
        if self._frozen:
            return (
                f"it depends on {listing(sorted(self._frozen))}, which is neither a cache that "
                "`init` builds nor a latent with a block of its own"
            )
        return "it starts from a state that the model's variables do not describe"
