"""Independent proposals for the elements whose marginals are far from normal, such as a scale with
a narrow bulk and a long, flat neck."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from crosscheck.moves.geometry import Geometry, spread_of
from crosscheck.moves.surface import Points, Surface

LEVELS = ndtr(np.linspace(-2.8, 2.8, 17))  # of the histogram's edges
LEAST_MISFIT = 0.12  # sds, between the edges and a normal's
MOST_ELEMENTS = 32
WIDE_SHARE = 0.15  # of proposals, from a Cauchy that also covers where the draws have not been


@dataclass(frozen=True)
class Redraw:
    """Each such element in turn, with the others fixed in the geometry's warp (Tierney 1994)."""

    geometry: Geometry
    rows: np.ndarray
    edges: np.ndarray  # (row, edge)

    @classmethod
    def fitted(cls, geometry: Geometry, draws: Points) -> Redraw | None:
        """None if every marginal is close to normal."""
        warped = geometry.warp.forward(draws.continuous, draws.discrete)[0]
        edges = np.quantile(warped, LEVELS, axis=1).T
        z = (edges - edges.mean(axis=1, keepdims=True)) / edges.std(axis=1, keepdims=True)
        misfit = np.nan_to_num((z - ndtri(LEVELS) / ndtri(LEVELS).std()).std(axis=1))
        rows = np.argsort(-misfit)[: min(MOST_ELEMENTS, np.count_nonzero(misfit > LEAST_MISFIT))]
        apart = 1e-6 * spread_of(warped)[:, None] * np.arange(len(LEVELS))  # even if draws repeat
        return cls(geometry, rows, (edges + apart)[rows]) if len(rows) else None

    @property
    def cost(self) -> float:
        return len(self.rows)

    def __call__(self, surface: Surface, points: Points, rng: np.random.Generator) -> Points:
        warp, count = self.geometry.warp, len(points)
        for row, edges in zip(self.rows, self.edges, strict=True):
            w, before = warp.forward(points.continuous, points.discrete)
            wide = (edges[0] + edges[-1] + np.ptp(edges) * rng.standard_cauchy(count)) / 2
            near = np.interp(rng.uniform(LEVELS[0], LEVELS[-1], count), LEVELS, edges)
            old, w = w[row], w.copy()
            w[row] = np.where(rng.random(count) < WIDE_SHARE, wide, near)
            x, after, _ = warp.back(w, points.discrete)
            log_ratio = after - before + np.log(_density(edges, old) / _density(edges, w[row]))
            points = points.accepting(surface.at(x, points.discrete), log_ratio, rng)
        return points


def _density(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    heights = np.r_[0, np.diff(LEVELS) / np.diff(edges) / np.ptp(LEVELS), 0]
    scale = np.ptp(edges) / 2
    wide = 1 / (np.pi * scale * (1 + ((values - edges[0]) / scale - 1) ** 2))
    return (1 - WIDE_SHARE) * heights[edges.searchsorted(values)] + WIDE_SHARE * wide
