"""Many short chains of our own kernel, as the other side of a comparison."""

import dataclasses
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from crosscheck.context import Context
from crosscheck.draws import Arrays
from crosscheck.errors import Unsound
from crosscheck.moves.surface import Points, Surface
from crosscheck.posterior.free_draws import own_errors, shared_part
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.regions import Region, unvisited_region
from crosscheck.posterior.settling import MOST_SWEEPS, RECORDS, Settled, by_walker, settle
from crosscheck.posterior.sources import BATCHES, KEPT_CHAINS, Request, kept_draws
from crosscheck.posterior.summaries import STARTS, Reduction, Summary, summarise
from crosscheck.seeds import stream
from crosscheck.stats.memory import Memory, Paths, normal_scores
from crosscheck.subject.subject import Subject

GROUPS = 2  # of walkers, at least; each is a task, and counts as a chain
MOST_VALUES_A_GROUP = 4_000_000
# In a round at the default resolution, by whether the target is batched
MOST_EVALUATIONS = {True: 40_000_000, False: 2_000_000}


class Walkers(ABC):
    """Each round moves new starts. Its errors come from the differences between the walkers."""

    label: str
    extendable = True

    def __init__(self, context: Context) -> None:
        self.context, self.subject = context, context.subject
        self.memory = Memory(0, False, 0)  # of the last round
        self.slowest = ""  # the quantity in which that round did not forget its starts, if any
        self.persistent = True  # whether a round is worth making again, for them to forget
        self._sweeps, self._walks = 0, 0

    @abstractmethod
    def _first_draws(self) -> Arrays | None:
        """Of the free variables, to fit the kernel from; or None for dispersed starts."""

    @abstractmethod
    def _starts(self, request: Request) -> Arrays:
        """Of the free variables, in an order that keeps dependent ones together."""

    @cached_property
    def settled(self) -> Settled:
        """May raise Unsound."""
        if isinstance(outcome := self._settling, Unsound):
            raise outcome
        return outcome

    @cached_property
    def _settling(self) -> Settled | Unsound:
        draws = self._first_draws()
        try:
            return self._task("tuning", partial(settle, self.subject, draws, self._rng("tuning")))
        except Unsound as trouble:
            return trouble

    def mixes(self) -> bool:
        """Whether the kernel was seen to forget its starts, in its tuning."""
        return not isinstance(self._settling, Unsound) and not self._settling.slowest

    @property
    def budget(self) -> int:
        return max(STARTS * RECORDS, int(self._evaluations / self._cost))

    def pilot(self) -> Arrays:
        return self._task("pilot", partial(_shared, self.subject, self.settled.points))

    def begin(self, layout: Layout, request: Request) -> Callable[[], Summary]:
        return partial(self._walked, layout, request)

    def unvisited(self, leads: Arrays | None) -> Region | None:
        """A region with real mass that the walkers do not reach."""
        rng = self._rng("scouts", self._walks)
        return self._task(
            "scouts", partial(unvisited_region, self.subject, self.settled, leads, rng)
        )

    @property
    def _evaluations(self) -> float:
        finer = max(1, (0.1 / self.context.settings.resolution) ** 2)
        return MOST_EVALUATIONS[self.subject.target.batched] * finer

    @property
    def _cost(self) -> float:
        return self.settled.kernel.cost * (self._sweeps or self.settled.sweeps)

    def _walked(self, layout: Layout, request: Request) -> Summary:
        """Again and for longer, while the walkers remember their starts and may yet forget."""
        starts, records = self._starts(request), max(RECORDS, math.ceil(request.draws / STARTS))
        self._sweeps = self._sweeps or (self.settled.sweeps if self.mixes() else 1)
        while True:
            summary, self.memory = self._walk(layout, starts, records)
            self.slowest = (
                "" if self.memory.forgets else layout.labels[layout.searched[self.memory.column]]
            )
            affordable = 2 * STARTS * records <= self.budget and self._sweeps < MOST_SWEEPS
            if self.memory.forgets or not (self.persistent and self.mixes() and affordable):
                return summary
            self._sweeps *= 2

    def _walk(self, layout: Layout, starts: Arrays, records: int) -> tuple[Summary, Memory]:
        self._walks += 1
        longest = max(RECORDS, MOST_VALUES_A_GROUP * GROUPS // (STARTS * len(layout.labels)))
        repeats = math.ceil(records / longest)
        groups, records = GROUPS * repeats, math.ceil(records / repeats)
        rows = np.linspace(0, len(next(iter(starts.values()))), STARTS, endpoint=False).astype(int)
        settled = dataclasses.replace(
            self.settled, sweeps=self._sweeps, points=self.settled.points[:0]
        )
        tasks = [
            partial(
                _walk,
                self.subject,
                layout,
                settled,
                {name: x[np.split(rows, GROUPS)[group % GROUPS]] for name, x in starts.items()},
                records,
                Reduction(
                    max(4, BATCHES // groups),
                    kept_draws(layout.own, groups) * (group < KEPT_CHAINS),
                    group == 0,
                    True,
                ),
                self._rng(self._walks, group),
            )
            for group in range(groups)
        ]
        with own_errors(self.label):
            label = f"{STARTS * records * repeats:,} draws by {self.label}"
            summaries, paths = zip(*self.context.work.run(label, tasks), strict=True)
        return Summary.joined(summaries), Memory.of(Paths.joined(paths[:GROUPS]))

    def _task[T](self, role: str, task: Callable[[], T]) -> T:
        with own_errors(self.label):
            return self.context.one(f"{self.label}'s {role}", task)

    def _rng(self, *path: object) -> np.random.Generator:
        return stream(self.subject.seed, self.label, *path)


class MovedDraws(Walkers):
    """Start at the subject's own draws. If those are right so are these, converged or not."""

    label = "the moved sample"

    def __init__(self, context: Context, pilot: Callable[[], Arrays]) -> None:
        super().__init__(context)
        self._pilot = pilot

    def _first_draws(self) -> Arrays:
        return self._free(self._pilot())

    def _starts(self, request: Request) -> Arrays:
        assert request.subject is not None
        return self._free(request.subject().starts)

    def _free(self, draws: Arrays) -> Arrays:
        return {name: draws[name] for name in self.subject.target.free}


def _shared(subject: Subject, points: Points) -> Arrays:
    return shared_part(subject, Surface(subject.target).natural(points))


def _walk(
    subject: Subject,
    layout: Layout,
    settled: Settled,
    starts: Arrays,
    records: int,
    how: Reduction,
    rng: np.random.Generator,
) -> tuple[Summary, Paths]:
    began, surface = time.process_time(), Surface(subject.target)
    points, wanted = surface.possible(starts), len(next(iter(starts.values())))
    # A draw that was rounded onto a bound has no density, and gives way to its neighbour.
    points = points[np.linspace(0, len(points), wanted, endpoint=False).astype(int)]
    path = settled.kernel.path(surface, points, records, settled.sweeps, rng)
    chain, seconds = shared_part(subject, by_walker(surface, path)), time.process_time() - began
    summary = summarise(subject, layout, chain, dataclasses.replace(how, keep=wanted * records))
    scores = normal_scores(summary.kept[0], layout.grid, layout.searched)
    paths = Paths.of(scores.reshape(wanted, records, len(layout.searched)))
    return dataclasses.replace(summary.keeping(how.keep), seconds=seconds), paths
