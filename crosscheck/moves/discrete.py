"""Moves of the elements of one discrete variable."""

from dataclasses import dataclass, replace

import numpy as np

from crosscheck.moves.surface import Points, Surface
from crosscheck.moves.switches import Switches

MOST_TABULATED, PROBES = 256, 32
UNSEEN_SHARE = 0.2  # of proposals, spread evenly, so that a value which the draws lack is tried


@dataclass(frozen=True)
class Relabel:
    """Each element in turn, to another value: by their frequencies (Liu 1996), or by a walk."""

    rows: np.ndarray
    limits: tuple[float, float]  # of the support, infinite where none was found
    lowest: int
    weights: np.ndarray  # (element, value from `lowest`)
    strides: np.ndarray  # (element,): a walk's mean step
    switches: Switches | None

    @classmethod
    def fitted(
        cls, surface: Surface, name: str, draws: Points, switches: Switches | None
    ) -> Relabel:
        rows = np.arange(len(draws.discrete))[surface.discrete[name]]
        seen = draws.discrete[surface.discrete[name]]
        probes = draws[:: -(-len(draws) // PROBES)]
        low, high = int(seen.min()), int(seen.max())
        limits = _limit(surface, probes, rows, low, -1), _limit(surface, probes, rows, high, 1)
        if limits[1] - limits[0] < MOST_TABULATED:
            low, high = map(int, limits)
        values = min(high - low + 1, MOST_TABULATED)
        places = np.minimum(seen - low, values)
        counts = np.array([np.bincount(x, minlength=values)[:values] for x in places])
        weights = (1 - UNSEEN_SHARE) * counts / len(draws) + UNSEEN_SHARE / values
        weights /= weights.sum(axis=1, keepdims=True)
        return cls(rows, limits, low, weights, 1 + 1.5 * seen.std(axis=1), switches)

    @property
    def values(self) -> range:
        """Those that have `weights`."""
        return range(self.lowest, self.lowest + self.weights.shape[1])

    @property
    def cost(self) -> float:
        return len(self.rows)

    def only(self, chosen: np.ndarray) -> Relabel:
        """For some of its elements."""
        return replace(
            self, rows=self.rows[chosen], weights=self.weights[chosen], strides=self.strides[chosen]
        )

    def __call__(self, surface: Surface, points: Points, rng: np.random.Generator) -> Points:
        proposed, log_ratios = self.propose(points.discrete[self.rows], rng)
        for row, values, log_ratio in zip(self.rows, proposed, log_ratios, strict=True):
            x, discrete = points.continuous, points.discrete.copy()
            discrete[row] = values
            if self.switches is not None and row in self.switches.parents:
                w, before = self.switches.forward(x, points.discrete)
                carried, after, _ = self.switches.back(w, discrete)
                together = rng.random(len(points)) < 0.75
                x = np.where(together, carried, x)
                log_ratio = log_ratio + together * (after - before)
            points = points.accepting(surface.at(x, discrete), log_ratio, rng)
        return points

    def propose(self, now: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For (element, point): new values, and their log Hastings ratios."""
        count = self.weights.shape[1]
        walked = now + rng.geometric(1 / self.strides[:, None], now.shape) * (
            2 * rng.integers(2, size=now.shape) - 1
        )
        low, high = np.minimum(now, walked), np.maximum(now, walked)
        walked = np.where((low < self.limits[0]) | (high > self.limits[1]), now, walked)
        if count < 2:
            return walked, np.zeros(now.shape)
        place = np.clip(now - self.lowest, 0, count - 1)
        ends = self.weights.cumsum(axis=1)
        own, own_end = (np.take_along_axis(x, place, 1) for x in (self.weights, ends))
        level = rng.random(now.shape) * (1 - own)
        level += own * (level >= own_end - own)  # passes over the present value
        drawn = np.array(
            [e[:-1].searchsorted(x, "right") for e, x in zip(ends, level, strict=True)]
        )
        other = np.take_along_axis(self.weights, drawn, 1)
        log_ratio = np.log(own * (1 - own) / (other * (1 - other)))
        drawn = np.where(place + self.lowest == now, drawn + self.lowest, now)
        covered = self.limits == (self.lowest, self.lowest + count - 1)
        walks = rng.random(now.shape) < (0 if count < 4 and covered else 0.3)
        return np.where(walks, walked, drawn), np.where(walks, 0, log_ratio)


def _limit(surface: Surface, probes: Points, rows: np.ndarray, seen: int, way: int) -> float:
    """The last value before the density is zero at every probe, looking a few values on."""
    elements = np.resize(rows, max(len(probes), min(len(rows), 8 * PROBES)))
    probes = probes[np.resize(np.arange(len(probes)), len(elements))]
    for value in range(seen, seen + 16 * way, way):
        discrete = probes.discrete.copy()
        discrete[elements, np.arange(len(probes))] = value + way
        if np.isneginf(surface.at(probes.continuous, discrete).density).all():
            return value
    return way * np.inf
