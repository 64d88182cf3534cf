"""Moves of several discrete elements at once: along a ridge, or within a constraint."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crosscheck.moves.surface import Points, Surface

PROBES, DIFFERENCES = 16, 512
TRIALS = {True: 12_000, False: 1_500}  # by whether the target is batched
MOST_AT_ONCE = 4  # elements, as a table with fixed margins needs
WIDE = 1.5  # the sd from which a discrete element can lie along a ridge


@dataclass(frozen=True)
class Shift:
    """Adds a multiple of one of some directions, either way. Those are (element, direction)."""

    continuous: np.ndarray
    discrete: np.ndarray
    multiples: np.ndarray
    cost: int  # steps

    def __call__(self, surface: Surface, points: Points, rng: np.random.Generator) -> Points:
        for _ in range(self.cost):
            chosen = rng.integers(self.discrete.shape[1], size=len(points))
            multiples = rng.choice(np.r_[self.multiples, -self.multiples], len(points))
            new = surface.at(
                points.continuous + multiples * self.continuous[:, chosen],
                points.discrete + np.rint(multiples * self.discrete[:, chosen]).astype(int),
            )
            points = points.accepting(new, np.zeros(1), rng)
        return points


def shifts(surface: Surface, draws: Points, rng: np.random.Generator) -> Iterator[Shift]:
    """By differences of draws (ter Braak 2006), and by a Markov basis that is found by trial."""
    spread = draws.discrete.std(axis=1)
    if not len(spread):
        return
    held = np.flatnonzero(locked(surface, draws[rng.choice(len(draws), PROBES)]))
    if (basis := _basis(surface, draws, held, rng)).size:
        multiples = np.geomspace(1, 1 + 2 * spread[held].max(), 6).round()
        still = np.zeros((len(draws.continuous), basis.shape[1]))
        yield Shift(still, basis, multiples, int(basis.any(axis=1).sum()))
    wide = spread > WIDE
    for rows, _ in surface.index_ranges:  # labels have no order
        wide[rows] = False
    if wide.any() or spread[held].any():
        one, other = (draws[rng.choice(len(draws), DIFFERENCES)] for _ in range(2))
        best = 1.7 / np.sqrt(len(draws.continuous) + len(spread))
        differences = one.continuous - other.continuous, one.discrete - other.discrete
        yield Shift(*differences, np.array([1, best, best, best / 3]), 3)


def locked(surface: Surface, probes: Points) -> np.ndarray:
    """For each discrete element, whether a step of one has no density, at each probe."""
    found = np.zeros(len(probes.discrete), bool)
    twice = Points.joined([probes, probes])
    for row in range(len(found)):
        discrete = twice.discrete.copy()
        discrete[row] += np.repeat([-1, 1], len(probes))
        found[row] = np.isneginf(surface.at(twice.continuous, discrete).density).all()
    return found


def _basis(
    surface: Surface, draws: Points, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Steps of one in a few of these elements, which have a density (Diaconis & Sturmfels 1998)."""
    count = min(TRIALS[surface.target.batched], 4 * 3 ** len(rows)) * (len(rows) > 1)
    steps = np.zeros((len(draws.discrete), count), int)
    if not count:
        return steps
    sizes = rng.integers(2, MOST_AT_ONCE + 1, count)
    for place in range(MOST_AT_ONCE):
        among = np.flatnonzero(sizes > place)
        steps[rng.choice(rows, len(among)), among] = rng.choice([-1, 1], len(among))
    tried = draws[rng.choice(len(draws), count)]
    possible = surface.at(tried.continuous, tried.discrete + steps).density > -np.inf
    return np.unique(steps[:, possible], axis=1)
