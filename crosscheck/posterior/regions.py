"""Looks for a region of the posterior that a sample never visits, from starts far apart."""

from dataclasses import dataclass

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.moves.geometry import moments
from crosscheck.moves.scouts import climbed, far_starts
from crosscheck.moves.surface import Points, Surface
from crosscheck.posterior.settling import RECORDS, WALKERS, Settled, by_walker, judged_columns
from crosscheck.stats.memory import normal_scores
from crosscheck.stats.tally import Grid
from crosscheck.subject.subject import Subject

MOST_LEADS = 64
LEAST_SHARE = 1e-3  # of the known mass
LEAST_DISTANCE = 2  # in normal scores, of a scout's average
MARGIN = 1.4  # times the distance of the farthest walker's average
LOOKS, MOST_LOOKS = 4, 32  # in each of which a scout must still be away


@dataclass(frozen=True)
class Region:
    quantity: str
    there: float
    here: float

    def __str__(self) -> str:
        return f"{self.quantity} = {self.there:.3g}, not {self.here:.3g}"


@np.errstate(all="ignore")
def unvisited_region(
    subject: Subject, settled: Settled, leads: Arrays | None, records: int, rng: np.random.Generator
) -> Region | None:
    """Where scouts stay, if that may hold real mass and differs in a judged quantity.

    `leads` are more starts: draws of the free variables by other chains, sound or not. A region
    that scouts leave within the walkers' number of `records` is one that those would have filled.
    """
    surface, kernel, typical = Surface(subject.target), settled.kernel, settled.points
    starts = far_starts(surface, typical, rng)
    if leads:
        more = surface.possible(leads)
        starts = Points.joined([starts, more[:: -(-len(more) // MOST_LEADS) or 1]])
    scouts, room = climbed(surface, kernel, typical, starts, rng)

    known = [typical[first : first + WALKERS] for first in range(0, len(typical), WALKERS)]
    values, labels = judged_columns(subject, by_walker(surface, known))
    place = _Placing(values)
    limits = np.maximum(MARGIN * np.abs(place(values)).max(axis=0), LEAST_DISTANCE)
    least = _heights(settled, typical).mean() + np.log(LEAST_SHARE)
    for look in range(np.clip(records // RECORDS, LOOKS, MOST_LOOKS)):
        path = kernel.path(surface, scouts, RECORDS, settled.sweeps, rng)
        found = judged_columns(subject, by_walker(surface, path))[0]
        masses = np.mean([_heights(settled, each) for each in path], axis=0) + room
        # The first looks leave them time to climb.
        away = (np.abs(place(found)) > limits).any(axis=1) & ((masses > least) | (look < LOOKS - 1))
        if not away.any():
            return None
        scouts, room = path[-1][away], room[away]
    heaviest = np.flatnonzero(away)[masses[away].argmax()]
    column = np.abs(place(found)[heaviest, : len(labels)]).argmax()
    there = found.reshape(-1, RECORDS, len(labels))[heaviest, :, column]
    return Region(labels[column], float(np.median(there)), float(np.median(values[:, column])))


class _Placing:
    """Each walker's average normal score in each quantity, and in its distance from the centre."""

    def __init__(self, values: np.ndarray) -> None:
        self._grid = Grid.from_pilot(values)
        self._centre, covariance = moments(self._scores(values).T)
        self._precision = np.linalg.inv(
            np.diagflat(covariance) if covariance.shape[1] == 1 else covariance
        )
        self._far = Grid.from_pilot(self._distances(values))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        far = normal_scores(self._distances(values), self._far, np.arange(1)).clip(0)
        scores = np.c_[self._scores(values) - self._centre.T, far]
        return scores.reshape(-1, RECORDS, scores.shape[1]).mean(axis=1)

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return normal_scores(values, self._grid, np.arange(values.shape[1]))

    def _distances(self, values: np.ndarray) -> np.ndarray:
        centred = self._scores(values) - self._centre.T
        return np.vecdot(centred @ self._precision, centred)[:, None]


def _heights(settled: Settled, points: Points) -> np.ndarray:
    """The log density once funnels are straightened, since a neck is high and holds little."""
    geometry = settled.kernel.geometry
    return points.density + (geometry.whiten(points)[1] if geometry else 0)
