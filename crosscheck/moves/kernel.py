"""A sweep of the moves that work best on a posterior, chosen by trying them on its draws."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from crosscheck.moves.chromatic import Together, grouped
from crosscheck.moves.collapsed import Collapsed
from crosscheck.moves.continuous import Autoregressive, ContinuousMove, Hamiltonian, Walk
from crosscheck.moves.discrete import Relabel
from crosscheck.moves.funnels import find_funnels
from crosscheck.moves.geometry import Geometry, Warp
from crosscheck.moves.marginal import Redraw
from crosscheck.moves.shifts import shifts
from crosscheck.moves.surface import Points, Surface
from crosscheck.moves.switches import Switches, find_switches

TRIED = 448  # points
MOST_REPEATS = 4  # of a cheap move in a sweep


class Move(Protocol):
    @property
    def cost(self) -> float:
        """In evaluations of the density."""

    def __call__(self, surface: Surface, points: Points, rng: np.random.Generator) -> Points: ...


@dataclass(frozen=True)
class Kernel:
    """It is fixed once fitted, so it keeps the posterior for points that it was not fitted to."""

    moves: tuple[Move, ...]
    geometry: Geometry | None  # the best; None if nothing is continuous

    @classmethod
    @np.errstate(all="ignore")
    def fitted(cls, surface: Surface, draws: Points, rng: np.random.Generator) -> Kernel:
        """The draws need only be roughly from the posterior."""
        switches = find_switches(draws)
        discrete, chosen = list(_discrete(surface, draws, switches, rng)), []
        if len(draws.continuous):
            funnels = [Geometry.fitted(warp, draws) for warp in find_funnels(surface, draws, rng)]
            others = [Geometry.fitted(warp, draws) for warp in filter(None, [Warp(), switches])]
            tried = draws[rng.choice(len(draws), TRIED)]
            chosen = _best(surface, others, funnels, tried, rng)
            discrete += [
                Collapsed((funnels or others[:1])[-1], elements=move).tuned(surface, tried, rng)
                for move in discrete
                if isinstance(move, Together) and Collapsed.suits(surface, move)
            ]
        moves: list[Move] = [*chosen, *discrete]
        repeats = _repeats(np.array([move.cost for move in moves]))
        sweep = [moves[i] for turn in range(MOST_REPEATS) for i in np.flatnonzero(repeats > turn)]
        return cls(tuple(sweep), chosen[0].geometry if chosen else None)

    @property
    def cost(self) -> float:
        """Of a sweep of one point, in evaluations of the density."""
        return sum(move.cost for move in self.moves)

    @np.errstate(all="ignore")
    def path(
        self, surface: Surface, points: Points, length: int, sweeps: int, rng: np.random.Generator
    ) -> list[Points]:
        """Where the points are after each of `length` runs of so many `sweeps`."""
        path = []
        for _ in range(length):
            for move in self.moves * sweeps:
                points = move(surface, points, rng)
            path.append(points)
        return path


def _discrete(
    surface: Surface, draws: Points, switches: Switches | None, rng: np.random.Generator
) -> Iterator[Move]:
    for name, rows in surface.discrete.items():
        if rows.stop > rows.start:
            yield from grouped(surface, Relabel.fitted(surface, name, draws, switches), draws, rng)
    yield from shifts(surface, draws, rng)


def _best(
    surface: Surface,
    geometries: list[Geometry],
    funnels: list[Geometry],
    points: Points,
    rng: np.random.Generator,
) -> list[ContinuousMove | Redraw]:
    """The set that moves the slowest element farthest for its cost, with its best move first.

    It holds a local move, since one that leaps across the bulk can still stick in a tail; and
    one that fits any funnel, since the draws may not yet have been down its neck.
    """
    local = Hamiltonian if surface.has_gradient else Walk
    moves: list[ContinuousMove | Redraw] = []
    for geometry in geometries + funnels:
        moves += [kind(geometry).tuned(surface, points, rng) for kind in (local, Autoregressive)]
        moves += filter(None, [Redraw.fitted(geometry, points)])
    ordered = np.sort(points.continuous, axis=1)

    def scores(of: Points) -> np.ndarray:
        ranks = [a.searchsorted(x) for a, x in zip(ordered, of.continuous, strict=True)]
        z = ndtri((np.array(ranks) + 1) / (TRIED + 2))
        return np.r_[z, z**2 / np.sqrt(2)]

    before = scores(points)
    jumps = [((scores(move(surface, points, rng)) - before) ** 2).mean(axis=1) for move in moves]
    speeds = np.array([jump / move.cost for jump, move in zip(jumps, moves, strict=True)])
    order = np.argsort(-speeds.min(axis=1), kind="stable").tolist()
    needed = funnels or geometries
    sets = [
        list(each)
        for size in (1, 2, 3)
        for each in itertools.combinations(order, size)
        if any(isinstance(moves[i], local) and moves[i].geometry in needed for i in each)
    ]

    def slowest_speed(chosen: list[int]) -> float:
        costs = np.array([moves[i].cost for i in chosen])
        return np.average(speeds[chosen], axis=0, weights=costs * _repeats(costs)).min()

    return [moves[i] for i in max(sets, key=slowest_speed)]


def _repeats(costs: np.ndarray) -> np.ndarray:
    return np.minimum(np.round(costs.max() / costs), MOST_REPEATS)
