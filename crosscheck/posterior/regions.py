"""Looks for a region of the posterior that a sample never visits, from starts far apart."""

from dataclasses import dataclass

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.moves.geometry import moments
from crosscheck.moves.scouts import climbed, far_starts, log_volumes
from crosscheck.moves.surface import Points, Surface
from crosscheck.posterior.settling import RECORDS, WALKERS, Settled, by_walker, judged_columns
from crosscheck.stats.memory import Paths, normal_scores
from crosscheck.stats.tally import Grid
from crosscheck.subject.quantities import as_matrix, length_of
from crosscheck.subject.subject import Subject

MOST_LEADS = 64
LEAST_SHARE = 1e-3  # of the known mass
LEAST_DISTANCE = 2  # in normal scores, of a scout's average
MARGIN = 1.4  # times the distance of the farthest walker's average
LOOKS, MOST_LOOKS = 4, 32  # in each of which a scout must still be away
LEAST_STAYING, FEW = 0.8, 0.02  # shares of the copies: that stay, and that stray by chance
LEAST_SHIFT, LEAST_T = 0.12, 5  # in a judged quantity, where the region is of unjudged ones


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
    scouts = climbed(surface, kernel, typical, starts, rng)

    known = by_walker(surface, [typical[i : i + WALKERS] for i in range(0, len(typical), WALKERS)])
    values, labels = judged_columns(subject, known)
    anywhere, room = _Placing(_watched(subject, known)), np.zeros(len(scouts))
    least = _heights(settled, typical).mean() + np.log(LEAST_SHARE)
    for look in range(1, 1 + np.clip(records // RECORDS, LOOKS, MOST_LOOKS)):
        path = kernel.path(surface, scouts, RECORDS, settled.sweeps, rng)
        away = anywhere.is_away(_watched(subject, by_walker(surface, path)))
        if look == LOOKS and away.any():  # the first looks leave them time to climb
            room[away] = log_volumes(surface, kernel, typical, path[-1][away], rng)
        masses = np.mean([_heights(settled, each) for each in path], axis=0) + room.clip(0)
        away &= (masses > least) | (look < LOOKS)
        if not away.any():
            return None
        scouts, room = path[-1][away], room[away]

    # One scout of many may linger by chance. Its copies then come back.
    parents = np.arange(max(WALKERS, len(scouts))) % len(scouts)
    path = kernel.path(surface, scouts[parents], 2 * RECORDS, settled.sweeps, rng)[RECORDS:]
    away = anywhere.is_away(_watched(subject, by_walker(surface, path)))
    stay = np.bincount(parents, away) >= LEAST_STAYING * np.bincount(parents)
    if not stay.any():
        return None
    staying = by_walker(surface, [each[stay[parents]] for each in path])
    return _difference(judged_columns(subject, staying)[0], values, labels)


def _difference(there: np.ndarray, here: np.ndarray, labels: list[str]) -> Region | None:
    """Between the judged columns of two sets of walkers."""
    place = _Placing(here)
    if len(apart := np.flatnonzero(place.is_away(there))) > FEW * len(there) / RECORDS:
        column = int(np.abs(place(there)[apart[0], : len(labels)]).argmax())
        own = there.reshape(-1, RECORDS, len(labels))[apart[0], :, column]
        return Region(labels[column], float(np.median(own)), float(np.median(here[:, column])))
    if (shifted := place.shifted(there)) is None:
        return None
    return Region(labels[shifted], float(there[:, shifted].mean()), float(here[:, shifted].mean()))


def _watched(subject: Subject, draws: Arrays) -> np.ndarray:
    """The judged columns and the other free variables, unless those only carry labels."""
    others = {name: x for name, x in draws.items() if name not in subject.judged}
    judged = judged_columns(subject, draws)[0]
    if subject.components or not others:
        return judged
    return np.c_[judged, as_matrix(others, length_of(draws))]


class _Placing:
    """Each walker's average normal score in each quantity, and in its distance from the centre."""

    def __init__(self, values: np.ndarray) -> None:
        self._values, self._grid = values, Grid.from_pilot(values)
        self._centre, covariance = moments(self._scores(values).T)
        self._precision = np.linalg.inv(
            np.diagflat(covariance) if covariance.shape[1] == 1 else covariance
        )
        self._far = Grid.from_pilot(self._distances(values))
        self._limits = np.maximum(MARGIN * np.abs(self(values)).max(axis=0), LEAST_DISTANCE)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        far = normal_scores(self._distances(values), self._far, np.arange(1)).clip(0)
        scores = np.c_[self._scores(values) - self._centre.T, far]
        return scores.reshape(-1, RECORDS, scores.shape[1]).mean(axis=1)

    def is_away(self, values: np.ndarray) -> np.ndarray:
        """For each walker."""
        return (np.abs(self(values)) > self._limits).any(axis=1)

    def shifted(self, values: np.ndarray) -> int | None:
        """The column in which many walkers together differ in place or width, if there is one."""
        here, there = (
            Paths.of(self._scores(x).reshape(-1, RECORDS, x.shape[1])).whole
            for x in (self._values, values)
        )
        gaps = np.abs(there.mean(axis=0) - here.mean(axis=0))
        errors = np.sqrt(there.var(axis=0) / len(there) + here.var(axis=0) / len(here))
        gaps *= gaps > np.maximum(LEAST_SHIFT, LEAST_T * errors)
        return int(gaps.argmax() % values.shape[1]) if gaps.any() else None

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return normal_scores(values, self._grid, np.arange(values.shape[1]))

    def _distances(self, values: np.ndarray) -> np.ndarray:
        centred = self._scores(values) - self._centre.T
        return np.vecdot(centred @ self._precision, centred)[:, None]


def _heights(settled: Settled, points: Points) -> np.ndarray:
    """The log density once funnels are straightened, since a neck is high and holds little."""
    geometry = settled.kernel.geometry
    return points.density + (geometry.whiten(points)[1] if geometry else 0)
