"""A target's density on matrices of unconstrained points, a column a point."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.target import Target

DIFFERENCE_STEP = 1e-4  # of a coordinate's spread
LONGEST_INDEXED = 4_096
# What a model raises far from its posterior: an index out of range, a matrix with no factor.
_REFUSALS = (ArithmeticError, IndexError, np.linalg.LinAlgError)


@dataclass(frozen=True)
class Points:
    """Arrays are (element, point)."""

    continuous: np.ndarray
    discrete: np.ndarray
    density: np.ndarray  # (point,), logged

    def __len__(self) -> int:
        return len(self.density)

    def __getitem__(self, chosen: np.ndarray | slice) -> Points:
        return Points(self.continuous[:, chosen], self.discrete[:, chosen], self.density[chosen])

    @classmethod
    def joined(cls, parts: list[Points]) -> Points:
        columns = zip(*((p.continuous, p.discrete, p.density) for p in parts), strict=True)
        return cls(*(np.concatenate(each, axis=-1) for each in columns))

    def accepting(self, new: Points, log_ratio: np.ndarray, rng: np.random.Generator) -> Points:
        """The Metropolis-Hastings choice. `log_ratio` holds all but the target's densities."""
        taken = new.density - self.density + log_ratio > -rng.standard_exponential(len(self))
        return self.replacing(taken, new)

    def replacing(self, taken: np.ndarray, new: Points) -> Points:
        pairs = zip(vars(new).values(), vars(self).values(), strict=True)
        return Points(*(old if x is old else np.where(taken, x, old) for x, old in pairs))


class Surface:
    """Its density is -inf, and its gradient 0, wherever the target's is not a finite number."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.continuous, self.discrete = _rows(target, "f"), _rows(target, "iub")
        self.has_gradient = set(self.continuous) <= set(target.differentiable)

    def points(self, unconstrained: Arrays) -> Points:
        count = len(next(iter(unconstrained.values())))
        return self.at(
            _stacked(unconstrained, self.continuous, count, float),
            _stacked(unconstrained, self.discrete, count, int),
        )

    def possible(self, params: Arrays) -> Points:
        """Those of these draws, on the natural scale, that have a density."""
        start = self.target.start
        typed = {name: params[name].astype(start[name].dtype) for name in start}
        points = self.points(self.target.unconstrain(typed))
        return points[points.density > -np.inf]

    def at(self, continuous: np.ndarray, discrete: np.ndarray) -> Points:
        def density(batch: Arrays) -> np.ndarray:
            return np.asarray(self.target.log_density(batch), float)

        values = self._evaluated(density, continuous, discrete, ())
        return Points(continuous, discrete, np.where(np.isfinite(values), values, -np.inf))

    def terms(self, points: Points) -> np.ndarray:
        """(term, point) of the density; none, if the target does not give them or refuses."""
        try:
            terms = self.target.density_terms(self.named(points.continuous, points.discrete))
        except _REFUSALS:
            terms = {}
        rows = [np.moveaxis(x, 0, -1).reshape(-1, len(points)) for x in terms.values()]
        return np.concatenate([np.empty((0, len(points))), *rows])

    def gradient(self, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        def gradient(batch: Arrays) -> np.ndarray:
            count = len(next(iter(batch.values())))
            return _stacked(self.target.gradient(batch), self.continuous, count, float)

        values = self._evaluated(gradient, continuous, discrete, (len(continuous),))
        return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0)

    def any_gradient(
        self, continuous: np.ndarray, discrete: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        """By central differences, if the target has none."""
        if self.has_gradient:
            return self.gradient(continuous, discrete)
        slopes = []
        for step in np.diag(DIFFERENCE_STEP * spread)[..., None]:
            ahead, behind = (self.at(continuous + s * step, discrete).density for s in (1, -1))
            slopes.append((ahead - behind) / (2 * step.sum()))
        return np.nan_to_num(slopes, posinf=0, neginf=0)

    def named(self, continuous: np.ndarray, discrete: np.ndarray) -> Arrays:
        """As the target takes them."""
        batch = {}
        for name, start in self.target.start.items():
            rows = self.continuous if name in self.continuous else self.discrete
            values = (continuous if name in self.continuous else discrete)[rows[name]]
            batch[name] = np.moveaxis(values.reshape(*start.shape, values.shape[-1]), -1, 0)
        return batch

    def natural(self, points: Points) -> Arrays:
        return self.target.constrain(self.named(points.continuous, points.discrete))

    @cached_property
    def index_ranges(self) -> list[tuple[slice, tuple[int, int]]]:
        """Of the variables that index an array. A batch with a value beyond is slow to refuse."""
        ranges = []
        for name, rows in self.discrete.items() if self.target.batched else ():
            start = int(self.target.start[name].max(initial=0))
            refused = partial(self._refuses, name)
            if refused(start + LONGEST_INDEXED) and not refused(start):
                up, down = (
                    bisect_left(range(start, start + way * LONGEST_INDEXED, way), True, key=refused)
                    for way in (1, -1)
                )
                ranges.append((rows, (start - down + 1, start + up - 1)))
        return ranges

    def _refuses(self, name: str, value: int) -> bool:
        point = {other: x[None] for other, x in self.target.start.items()}
        point[name] = np.full(point[name].shape, value)
        try:
            self.target.log_density(point)
        except _REFUSALS as refusal:
            return isinstance(refusal, IndexError)
        return False

    def _evaluated(
        self,
        function: Callable[[Arrays], np.ndarray],
        continuous: np.ndarray,
        discrete: np.ndarray,
        shape: tuple[int, ...],
    ) -> np.ndarray:
        """NaN at each point that is not finite, or that the target refuses."""
        count = continuous.shape[1]
        usable = np.isfinite(continuous.sum(axis=0))
        for rows, (low, high) in self.index_ranges:
            usable &= ((low <= discrete[rows]) & (discrete[rows] <= high)).all(axis=0)
        parts = [np.flatnonzero(usable)]
        if usable.all():
            try:
                return function(self.named(continuous, discrete))
            except _REFUSALS:
                parts = np.array_split(parts[0], 2) if count > 1 else []
        values = np.full((*shape, count), np.nan)
        for part in filter(len, parts):
            values[..., part] = self._evaluated(
                function, continuous[:, part], discrete[:, part], shape
            )
        return values


def _rows(target: Target, kinds: str) -> dict[str, slice]:
    rows, end = {}, 0
    for name, start in target.start.items():
        if start.dtype.kind in kinds:
            rows[name] = slice(end, end := end + start.size)
    return rows


def _stacked(batch: Arrays, rows: dict[str, slice], count: int, dtype: type) -> np.ndarray:
    matrix: np.ndarray = np.empty((max((r.stop for r in rows.values()), default=0), count), dtype)
    for name, place in rows.items():
        matrix[place] = np.moveaxis(batch[name], 0, -1).reshape(place.stop - place.start, count)
    return matrix
