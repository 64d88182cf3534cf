"""Searches two samples for the functions that best tell them apart, to be tested on other draws.

Choosing on one part and testing on another (Cox 1975) costs a few tests, however many pairs,
directions and sets of values were searched. A wrong choice loses power and never validity.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on use, so never in a worker

from crosscheck.stats.tally import Grid

EACH_KIND, MOST_SEARCHED = 3, 8_000  # witnesses; draws of a side that are worth searching
LIMIT = 6.0  # pilot sds at which values are clipped
# A direction narrower than this, in pilot sds, is a constraint: what varies in it is rounding.
NARROWEST = 1e-4
SINGLE_PRECISION = 3e-7
MOST_AT_ONCE, ROWS_A_COLUMN = 400, 4  # of the columns among which a direction is sought
MOST_INTERACTING = 40  # columns, among which all triples are searched
CELLS, CELLS_OF_COUNTS = 64, 512
HOLE = 3  # standard errors
MODULUS = 60  # shows steps that are all multiples of 2, 3, 4, 5 or 6


@dataclass(frozen=True)
class Projection:
    """The width of a combination of columns, each taken by its value or by its size."""

    columns: np.ndarray
    by_size: np.ndarray
    weights: np.ndarray  # which make its sd about 1
    centre: float

    def combination(self, z: np.ndarray) -> np.ndarray:
        chosen = z[..., self.columns]
        return np.where(self.by_size, _size(chosen), chosen) @ self.weights - self.centre

    def __call__(self, values: np.ndarray, z: np.ndarray) -> np.ndarray:
        square = self.combination(z) ** 2
        return square / (1 + square / 4)


@dataclass(frozen=True)
class Gaps:
    """Whether one column lies in the cells that the first sample entered less often."""

    column: int
    edges: np.ndarray
    modulus: int  # 0 for none
    rarer: np.ndarray  # for each cell
    examples: np.ndarray  # values of the second sample, from the cells that the first lacks most

    def cells(self, values: np.ndarray) -> np.ndarray:
        return _cells(values[..., self.column], self.edges, self.modulus)

    def __call__(self, values: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self.rarer[self.cells(values)]


@dataclass(frozen=True)
class Interaction:
    """The product of three columns, which no pair of them shows."""

    columns: np.ndarray

    def combination(self, z: np.ndarray) -> np.ndarray:
        return np.tanh(z[..., self.columns]).prod(axis=-1)

    def __call__(self, values: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self.combination(z)


Witness = Projection | Gaps | Interaction


def find_witnesses(
    first: np.ndarray, second: np.ndarray, grid: Grid, columns: np.ndarray, own: int
) -> list[Witness]:
    """Among `columns` of two (draw, quantity). Those from `own` on may follow from the others."""
    if not len(columns):
        return []
    sides = [grid.bounded(side, LIMIT)[:, columns] for side in (first, second)]
    floors = (NARROWEST + SINGLE_PRECISION * np.abs(grid.centre) / grid.scale)[columns]
    count, floors = len(columns), np.tile(floors, 2)
    sides = [np.hstack([side, _size(side)]) for side in sides]

    def widths(places: np.ndarray) -> list[tuple[float, Witness]]:
        found = _widest_and_narrowest([side[:, places] for side in sides], floors[places])
        chosen, by_size = columns[places % count], places >= count
        return [(gain, Projection(chosen, by_size, w, centre)) for gain, w, centre in found]

    witnesses = [best for pair in _unlike_pairs(sides, count) for best in _best(widths(pair), 1)]
    places = np.flatnonzero(columns < own)
    at_once = np.clip(min(map(len, sides)) // ROWS_A_COLUMN, 2, MOST_AT_ONCE)
    if len(places) > 1:
        groups = np.array_split(places, -(-len(places) // at_once))
        witnesses += _best([each for group in groups for each in widths(group)], EACH_KIND + 1)
    if 3 <= len(places) <= MOST_INTERACTING:
        witnesses.append(Interaction(columns[_unlike_triple([side[:, places] for side in sides])]))
    gaps = (
        each
        for j in columns.tolist()
        for each in _gaps(j, first[:, j], second[:, j], grid.scale[j])
    )
    return witnesses + _best(list(gaps), EACH_KIND + 1)


def evaluate(witnesses: list[Witness], values: np.ndarray, grid: Grid) -> np.ndarray:
    """(..., quantity) as (..., witness)."""
    z = grid.bounded(values, LIMIT)
    return np.stack([witness(values, z) for witness in witnesses], axis=-1, dtype=float)


def _size(z: np.ndarray) -> np.ndarray:
    return np.log(np.abs(z) + 0.3)


def _best(scored: list[tuple[float, Witness]], count: int) -> list[Witness]:
    return [witness for _, witness in sorted(scored, key=lambda each: -each[0])[:count]]


def _widest_and_narrowest(
    sides: list[np.ndarray], floors: np.ndarray
) -> Iterator[tuple[float, np.ndarray, float]]:
    """The directions in which the first side's variance is the most and the least of the second's.

    For each, the size of its log ratio, then its weights and centre.
    """
    first, second = (
        np.atleast_2d(np.cov(side, rowvar=False)) + np.diag(floors**2) for side in sides
    )
    ratios, vectors = scipy.linalg.eigh(first, second)
    for ratio, weights in ((ratios[0], vectors[:, 0]), (ratios[-1], vectors[:, -1])):
        if max(ratio, 1) > 2 * np.sum((weights * floors) ** 2):
            weights = weights / ratio**0.25
            yield abs(np.log(ratio)), weights, sum(x.mean(axis=0) @ weights for x in sides) / 2


def _unlike_pairs(sides: list[np.ndarray], count: int) -> np.ndarray:
    """The pairs whose correlations differ most on Fisher's scale: of values, then with a size."""
    units = []
    for side in sides:
        centred = (side - side.mean(axis=0)).astype("float32")
        units.append(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9))
    partners, gains = np.zeros(2 * count, int), np.zeros(2 * count)
    for rows in np.array_split(np.arange(2 * count), 2 * -(-count // MOST_AT_ONCE)):
        if not (width := rows[-1]):
            continue
        first, second = (
            np.arctanh(0.99999 * (x[:, rows].T @ x[:, :width]).clip(-1, 1)) for x in units
        )
        earlier = np.arange(width)
        gain = np.abs(first - second) * (
            (earlier < rows[:, None]) & (earlier != rows[:, None] - count)
        )
        partners[rows], gains[rows] = gain.argmax(axis=1), gain.max(axis=1)
    chosen = [start + np.argsort(-gains[start : start + count])[:EACH_KIND] for start in (0, count)]
    rows = np.concatenate(chosen)
    return np.c_[partners[rows], rows][gains[rows] > 0]


def _unlike_triple(sides: list[np.ndarray]) -> np.ndarray:
    triples = np.array(list(itertools.combinations(range(sides[0].shape[1]), 3)))
    first, second = (
        np.array([(x * factor[:, None]).T @ x for factor in x.T]) / len(x)
        for x in map(np.tanh, sides)
    )
    return triples[np.abs(first - second)[tuple(triples.T)].argmax()]


def _cells(values: np.ndarray, edges: np.ndarray, modulus: int) -> np.ndarray:
    return edges.searchsorted(np.nan_to_num(values) % modulus if modulus else values)


def _gaps(
    column: int, first: np.ndarray, second: np.ndarray, scale: float
) -> Iterator[tuple[float, Gaps]]:
    """With Pearson's statistic, or the deepest hole's, in standard deviations."""
    pooled = np.sort(np.r_[first, second])
    whole = bool((pooled == pooled.round()).all())
    step = -(-len(pooled) // (CELLS_OF_COUNTS if whole else CELLS))
    # Just above a value, so that rounding moves no atom across an edge.
    partitions = [(np.unique(pooled[step::step]) + 1e-9 * scale, 0)]
    if whole and pooled[-1] - pooled[0] > MODULUS:
        partitions.append((np.arange(MODULUS - 1) + 0.5, MODULUS))
    for edges, modulus in partitions:
        cells = [_cells(side, edges, modulus) for side in (first, second)]
        ours, theirs = (np.bincount(x, minlength=len(edges) + 1) for x in cells)
        share = np.maximum(ours + theirs, 1) / len(pooled)
        share *= 1 / len(first) + 1 / len(second)
        excess = (ours / len(first) - theirs / len(second)) / np.sqrt(share)  # in standard errors
        if dof := np.count_nonzero(ours + theirs) - 1:
            lacking = np.isin(
                cells[1], np.argsort(excess)[: max(1, min(3, (excess < -HOLE).sum()))]
            )
            examples = np.unique(second[lacking][:3])
            gain = (excess @ excess - dof) / np.sqrt(2 * dof)
            yield gain, Gaps(column, edges, modulus, excess < 0, examples)
            if excess.min() < -HOLE:  # among all the cells that lack a little, one hole is lost
                yield -excess.min(), Gaps(column, edges, modulus, excess < -HOLE, examples)
