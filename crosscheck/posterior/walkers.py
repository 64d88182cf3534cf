"""Many short chains of our own kernel, as the other side of a comparison."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from crosscheck.context import Context
from crosscheck.draws import Arrays
from crosscheck.errors import Unsound
from crosscheck.moves.surface import Points, Surface
from crosscheck.posterior.free_draws import own_errors, shared_part
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.planning import walk_growth
from crosscheck.posterior.regions import Region, unvisited_region
from crosscheck.posterior.settling import RECORDS, WALKERS, Settled, settle
from crosscheck.posterior.sources import BATCHES, KEPT_CHAINS, Request, kept_draws
from crosscheck.posterior.summaries import STARTS, Reduction, Summary
from crosscheck.posterior.walk import Group, walked_on
from crosscheck.seeds import stream
from crosscheck.stats.memory import MOST_SHARE, Memory, Paths
from crosscheck.subject.quantities import joined, length_of
from crosscheck.subject.subject import Subject

FEWEST_GROUPS, MOST_GROUPS = 2, 64  # of walkers; each is a task, and counts as a chain
FORGOTTEN = 0.03  # the memory below which a walk can serve the next round too
MOST_RETUNED_SWEEPS = 8  # between records; each retuning at least doubles them
MOST_LEGS = 8  # in a round
MOST_VALUES_A_RECORD = 100_000  # of a group
# In a round at the default resolution, by whether the target is batched
MOST_EVALUATIONS = {True: 40_000_000, False: 2_000_000}


class Walkers(ABC):
    """Each round moves new starts. Its errors come from the differences between the walkers."""

    label: str
    extendable = True
    remembers: bool  # whether they start from draws that may be wrong

    def __init__(self, context: Context) -> None:
        self.context, self.subject = context, context.subject
        self.memory = Memory(0, False, 0)  # of the last round
        self.slowest = ""  # the quantity in which that round did not forget its starts, if any
        self.persistent = True  # whether a round is worth making again, for them to forget
        self._tuning: Settled | Unsound | None = None
        self._groups: list[Group] = []
        self._last: Summary | None = None  # of those
        self._walks = 0

    @abstractmethod
    def _first_draws(self) -> Arrays | None:
        """Of the free variables, to fit the kernel from; or None for dispersed starts."""

    @abstractmethod
    def _starts(self, request: Request) -> Arrays:
        """Of the free variables, in an order that keeps dependent ones together."""

    @property
    def settled(self) -> Settled:
        """Tunes the kernel at first, and raises Unsound if that cannot be done."""
        if self._tuning is None:
            self._tuning = self._settle(self._first_draws())
        if isinstance(self._tuning, Unsound):
            raise self._tuning
        return self._tuning

    @property
    def visited(self) -> Arrays | None:
        """The free variables where the tuning left the walkers, if there has been one."""
        if not isinstance(self._tuning, Settled):
            return None
        return Surface(self.subject.target).natural(self._tuning.points[-WALKERS:])

    def forget(self) -> None:
        """Its last walk, for the next to be of another layout."""
        self._last = None

    def mixes(self) -> bool:
        """Whether the kernel was seen to forget its starts, in its tuning."""
        try:
            return not self.settled.slowest
        except Unsound:
            return False

    @property
    def budget(self) -> int:
        finer = max(1, (0.1 / self.context.settings.resolution) ** 2)
        evaluations = MOST_EVALUATIONS[self.subject.target.batched] * finer
        return max(STARTS * RECORDS, int(evaluations / self.settled.cost))

    def pilot(self) -> Arrays:
        return self._task("pilot", partial(_shared, self.subject, self.settled.points))

    def begin(self, layout: Layout, request: Request) -> Callable[[], Summary]:
        return partial(self._walked, layout, request)

    def unvisited(self, leads: Arrays | None) -> Region | None:
        """A region with real mass that the walkers do not reach."""
        rng = self._rng("scouts", self._walks)
        records = self._last.draws // STARTS if self._last else 0
        return self._task(
            "scouts", partial(unvisited_region, self.subject, self.settled, leads, records, rng)
        )

    def _settle(self, draws: Arrays | None, sweeps: int = 1) -> Settled | Unsound:
        task = partial(settle, self.subject, draws, sweeps, self._rng("tuning", self._walks))
        try:
            return self._task("tuning", task)
        except Unsound as trouble:
            return trouble

    def _walked(self, layout: Layout, request: Request) -> Summary:
        """It goes on until it resolves what the subject's chains allow."""
        stale = self.remembers and self.memory.share >= FORGOTTEN
        if self._last is None or request.fresh or stale:
            records = self._records(request) if self._last else RECORDS
            self._groups = self._grouped(layout, self._starts(request))
            self._go_on(layout, records)
        for _ in range(MOST_LEGS):
            assert self._last is not None
            if self._is_stalled and self._can_retune:  # on a slow part that the tuning did not meet
                ends = joined([group.ends for group in self._groups])
                self._tuning = self._settle(ends, 2 * self.settled.sweeps)
                self._groups = self._grouped(layout, self._starts(request))
                self._go_on(layout, RECORDS)
            elif (more := self._records(request) - self._last.draws // STARTS) > 0:
                self._go_on(layout, max(more, RECORDS))
            else:
                break
        assert self._last is not None
        return self._last

    @property
    def _is_stalled(self) -> bool:
        return self.memory.stuck or self.memory.share > 2 * MOST_SHARE

    @property
    def _can_retune(self) -> bool:
        return self.persistent and self.mixes() and self.settled.sweeps <= MOST_RETUNED_SWEEPS

    def _records(self, request: Request) -> int:
        """For each walker, going by the last walk."""
        assert self._last is not None
        if not (self.persistent and self.mixes()) or self._is_stalled:
            return RECORDS
        if request.shares is None:
            return self._allowed(request.draws)
        memory = self.memory.share if self.remembers else 0
        growth = walk_growth(request.shares(self._last), memory, request.fresh)
        growth = max(growth, 0 if self.memory.forgets else 1.5 * self.memory.share / MOST_SHARE)
        return self._allowed(growth * self._last.draws)

    def _allowed(self, draws: float) -> int:
        """The records of each walker."""
        return int(max(min(draws, self.budget) // STARTS, RECORDS))

    def _go_on(self, layout: Layout, records: int) -> None:
        self._groups = self._further(layout, self._groups, records)
        self._last = _summary(self._groups)
        self.memory = Memory.of(Paths.joined([g.paths for g in self._groups if g.paths]))
        self.slowest = ""
        if not self.memory.forgets:
            self.slowest = layout.labels[layout.searched[self.memory.column]]

    def _grouped(self, layout: Layout, starts: Arrays) -> list[Group]:
        width = max(len(layout.labels), self.subject.width)
        count = 2 ** math.ceil(math.log2(STARTS * width / MOST_VALUES_A_RECORD))
        count = int(np.clip(count, FEWEST_GROUPS, MOST_GROUPS))
        rows = np.linspace(0, length_of(starts), STARTS, endpoint=False).astype(int)
        batches, keep = max(4, BATCHES // count), kept_draws(layout.own, count)
        return [
            Group(
                {name: x[own] for name, x in starts.items()},
                Reduction(batches, keep * (group < KEPT_CHAINS), group == 0, True),
            )
            for group, own in enumerate(np.split(rows, count))
        ]

    def _further(self, layout: Layout, groups: list[Group], records: int) -> list[Group]:
        self._walks += 1
        sweeps = self.settled.sweeps if self.mixes() else 1  # more would be wasted on stuck walkers
        walk = partial(walked_on, self.subject, layout, self.settled.kernel, sweeps)
        tasks = [partial(walk, g, records, self._rng(self._walks, i)) for i, g in enumerate(groups)]
        with own_errors(self.label):
            label = f"{STARTS * records:,} draws by {self.label}"
            return list(self.context.work.run(label, tasks))

    def _task[T](self, role: str, task: Callable[[], T]) -> T:
        with own_errors(self.label):
            return self.context.one(f"{self.label}'s {role}", task)

    def _rng(self, *path: object) -> np.random.Generator:
        return stream(self.subject.seed, self.label, *path)


class MovedDraws(Walkers):
    """Start at the subject's own draws. If those are right so are these, converged or not."""

    label, remembers = "the moved sample", True

    def __init__(self, context: Context, pilot: Callable[[], Arrays]) -> None:
        super().__init__(context)
        self._pilot = pilot

    def moved(self, layout: Layout, draws: Arrays, count: int) -> Summary:
        """About so many draws, from other starts than the subject's."""
        groups = self._grouped(layout, self._free(draws))
        return _summary(self._further(layout, groups, self._allowed(count)))

    def _first_draws(self) -> Arrays:
        return self._free(self._pilot())

    def _starts(self, request: Request) -> Arrays:
        assert request.subject is not None
        return self._free(request.subject().starts)

    def _free(self, draws: Arrays) -> Arrays:
        return {name: draws[name] for name in self.subject.target.free}


def _summary(groups: list[Group]) -> Summary:
    return Summary.joined([group.summary for group in groups if group.summary])


def _shared(subject: Subject, points: Points) -> Arrays:
    return shared_part(subject, Surface(subject.target).natural(points))
