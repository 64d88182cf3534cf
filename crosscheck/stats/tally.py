"""Reduces chains of any length to batch means of a few functions of each quantity.

A pilot sample fixes the functions. Quantiles are compared as probabilities of lying below a
pilot's quantile, which is a mean like any other, exists for any tail and is exact under ties.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

PROBABILITIES = np.array([0.001, 0.025, 0.25, 0.5, 0.75, 0.975, 0.999])
SLOPE_HALF_WIDTHS = np.array([0.0008, 0.01, 0.05, 0.05, 0.05, 0.01, 0.0008])
NORMAL_IQR = 1.349
LIGHT_KURTOSIS = 12  # below this no tail matters, whatever its shape
MOMENTS = 4  # the first functions: the value, and its powers 2 to 4 about the batch's mean
LARGEST = 1e60  # keeps fourth powers finite
VALUES_AT_ONCE = 200_000  # more would fall out of the CPU's cache


def is_rounding(span: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Whether values that span this much differ by rounding error alone."""
    return span <= 1e-12 * np.maximum(np.abs(centre), 1)


@dataclass(frozen=True)
class Grid:
    """Where each quantity lies. `cuts` and `slopes` are in units of `scale` from `centre`."""

    centre: np.ndarray
    scale: np.ndarray
    cuts: np.ndarray  # a row a probability, then the two limits beyond which a draw is an outlier
    slopes: np.ndarray  # of the quantile function, at each probability
    tied: np.ndarray  # has atoms, as a discrete quantity does
    two_valued: np.ndarray
    constant: np.ndarray
    logged: np.ndarray  # positive and heavy-tailed, as a variance is

    @classmethod
    def from_pilot(cls, pilot: np.ndarray) -> Grid:
        """`pilot` is (draw, quantity)."""
        step = max(1, VALUES_AT_ONCE // len(pilot))
        parts = [cls._of(pilot[:, i : i + step]) for i in range(0, pilot.shape[1] or 1, step)]
        return cls(*map(np.hstack, zip(*(vars(part).values() for part in parts), strict=True)))

    @classmethod
    def _of(cls, pilot: np.ndarray) -> Grid:
        ordered = np.nan_to_num(np.asfortranarray(pilot)).clip(-LARGEST, LARGEST)
        ordered.sort(axis=0)

        def quantiles(probabilities: np.ndarray) -> np.ndarray:
            return ordered[(probabilities * (len(ordered) - 1)).round().astype(int)]

        levels = quantiles(PROBABILITIES)
        centre, span = levels[3], ordered[-1] - ordered[0]
        distinct = (np.diff(ordered, axis=0) > 0).mean(axis=0)
        # Rounding noise, such as the sum of zero-sum effects, takes few values.
        constant = (distinct < 0.2) & is_rounding(span, centre)
        two_valued = distinct * (len(ordered) - 1) < 1.5
        tied = (quantiles(PROBABILITIES[2:5] + 0.01) == levels[2:5]).any(axis=0) | constant
        scale = np.where(tied, ordered.std(axis=0), (levels[4] - levels[2]) / NORMAL_IQR)
        scale = np.where(constant, 1e-5 * np.maximum(np.abs(centre), 1), scale)
        scale = np.maximum(scale, span * 1e10 / LARGEST)  # or clipping would carry draws over a cut

        # Halfway to the next value seen, so that rounding moves no atom across a cut.
        above = [np.where(ordered > x + 1e-9 * scale, ordered, np.inf).min(axis=0) for x in levels]
        below_top = np.where(ordered < ordered[-1] - 1e-9 * scale, ordered, -np.inf).max(axis=0)
        cuts = np.where(np.isfinite(above), (levels + above) / 2, (ordered[-1] + below_top) / 2)
        low = ordered[0] - np.maximum((centre - ordered[0]) / 2, scale / 2)
        high = ordered[-1] + np.maximum((ordered[-1] - centre) / 2, scale / 2)
        cuts = np.vstack([np.where(constant, high, cuts), low, high])

        widths = SLOPE_HALF_WIDTHS
        rise = quantiles(PROBABILITIES + widths) - quantiles(PROBABILITIES - widths)
        slopes = np.where(tied, np.sqrt(2 * np.pi), rise / (2 * widths[:, None]) / scale)
        with np.errstate(all="ignore"):
            squares = ((ordered - ordered.mean(axis=0)) / scale) ** 2
            heavy = (
                np.vecdot(squares.T, squares.T) / len(squares)
                > LIGHT_KURTOSIS * squares.mean(0) ** 2
            )
            logged = heavy & (ordered[0] > 0) & ~tied
        cuts = (cuts - centre) / scale
        return cls(centre, scale, cuts, slopes, tied, two_valued, constant, logged)

    def standardise(self, values: np.ndarray, limit: float = LARGEST) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            z = values - self.centre
            z /= self.scale
        return z.clip(-limit, limit, out=z)

    def bounded(self, values: np.ndarray, limit: float) -> np.ndarray:
        """Standardised and clipped, with 0 for NaN."""
        z = self.standardise(values, limit)
        np.copyto(z, 0, where=np.isnan(z))
        return z


@dataclass(frozen=True)
class Tally:
    means: np.ndarray  # (chain, batch, function, quantity)
    sizes: np.ndarray  # (chain, batch): the draws behind each mean, equal to within a few
    kept: np.ndarray  # (chain, thinned draw, quantity), for some or all of the chains

    @classmethod
    def of(cls, values: np.ndarray, batches: int, grid: Grid | None) -> Tally:
        """Of (chain, draw, quantity) that are all at hand."""
        runs = equal_runs(values.shape[1], batches)
        means = [
            np.concatenate([batch_means(chain[rows], count, grid) for rows, count in runs])
            for chain in values
        ]
        return cls(np.array(means), np.tile(batch_sizes(runs), (len(values), 1)), values)

    @property
    def draws(self) -> int:
        return int(self.sizes.sum())

    def average(self, series: np.ndarray) -> np.ndarray:
        """Of (chain, batch, ...) over all the draws."""
        return np.tensordot(self.sizes.astype(float), series, 2) / self.draws

    def continued(self, more: Tally) -> Tally:
        """Each batch with its like in `more`, whose kept draws replace its own."""
        parts = np.stack([self.means, more.means], 2).reshape(-1, *self.means.shape[2:])
        means = merged(parts, np.c_[self.sizes.ravel(), more.sizes.ravel()])
        return Tally(means.reshape(self.means.shape), self.sizes + more.sizes, more.kept)

    @classmethod
    def joined(cls, tallies: Sequence[Tally]) -> Tally:
        """The fewest batches that a chain has must divide the others'."""
        fewest = min(tally.means.shape[1] for tally in tallies)
        chains = (chain for t in tallies for chain in zip(t.means, t.sizes, strict=True))
        return cls(
            np.array([merged(means, sizes.reshape(fewest, -1)) for means, sizes in chains]),
            np.concatenate([t.sizes.reshape(len(t.sizes), fewest, -1).sum(2) for t in tallies]),
            np.concatenate([t.kept for t in tallies if t.kept.shape == tallies[0].kept.shape]),
        )


def equal_runs(draws: int, batches: int, at_once: int | None = None) -> list[tuple[slice, int]]:
    """Every draw in a batch: runs of rows, each with its number of batches of one length."""
    length, longer = divmod(draws, batches)
    runs, start = [], 0
    for size, left in ((length + 1, longer), (length, batches - longer)):
        while left:
            count = min(left, max(1, (at_once or draws) // size))
            runs.append((slice(start, start + count * size), count))
            start, left = start + count * size, left - count
    return runs


def batch_sizes(runs: Sequence[tuple[slice, int]]) -> np.ndarray:
    return np.concatenate([np.full(n, (rows.stop - rows.start) // n) for rows, n in runs])


def batch_means(values: np.ndarray, batches: int, grid: Grid | None) -> np.ndarray:
    """(draw, quantity) as (batch, function, quantity). With no grid, only the moments."""
    z = _in_batches(values if grid is None else grid.standardise(values), batches)
    means = _moments(z)
    if grid is not None:
        below = _shares_below(z, np.ascontiguousarray(grid.cuts.T))
        below[..., -2] += 1 - below[..., -1]
        means = np.concatenate([means, below[..., :-1]], axis=-1)
    return means.transpose(1, 2, 0)


def product_means(factors: np.ndarray, pairs: np.ndarray, batches: int) -> np.ndarray:
    """As `batch_means` with no grid, for the products of (2, pair) of columns."""
    means = _product_moments(_in_batches(factors, batches), np.ascontiguousarray(pairs))
    return means.transpose(1, 2, 0)


def merged(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The means of batches from those of their parts, whose `sizes` are (batch, part)."""
    if sizes.shape[1] == 1:
        return np.ascontiguousarray(means)
    means, shares = means.reshape(*sizes.shape, *means.shape[1:]), sizes / sizes.sum(1)[:, None]
    with np.errstate(all="ignore"):
        whole = np.einsum("bp,bp...->b...", shares, means)
        for power, moment in enumerate(moments_about(means, whole[:, None, 0]), start=1):
            whole[:, power] = np.einsum("bp,bp...->b...", shares, moment)
    return whole


def moments_about(means: np.ndarray, centre: np.ndarray) -> list[np.ndarray]:
    """Powers 2 to 4 about `centre`, for each batch of (..., function, quantity)."""
    mean, second, third, fourth = np.moveaxis(means[..., :MOMENTS, :], -2, 0)
    offset = mean - centre
    return [
        second + offset**2,
        third + offset * (3 * second + offset**2),
        fourth + offset * (4 * third + offset * (6 * second + offset**2)),
    ]


def _in_batches(values: np.ndarray, batches: int) -> np.ndarray:
    """(quantity, batch, draw)."""
    return np.ascontiguousarray(values.T, dtype=float).reshape(values.shape[1], batches, -1)


@numba.njit(cache=True, fastmath={"reassoc"})  # so that a loop may add several terms at once
def _moments(z: np.ndarray) -> np.ndarray:
    means, length = np.empty((z.shape[0], z.shape[1], MOMENTS)), z.shape[2]
    for column in range(z.shape[0]):
        for batch in range(z.shape[1]):
            mean = second = third = fourth = 0.0
            for i in range(length):
                mean += z[column, batch, i]
            mean /= length
            for i in range(length):
                centred = z[column, batch, i] - mean
                square = centred * centred
                second += square
                third += square * centred
                fourth += square * square
            means[column, batch, 0], means[column, batch, 1] = mean, second / length
            means[column, batch, 2], means[column, batch, 3] = third / length, fourth / length
    return means


@numba.njit(cache=True)
def _product_moments(z: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    means = np.empty((pairs.shape[1], z.shape[1], MOMENTS))
    product = np.empty((1, 1, z.shape[2]))
    for batch in range(z.shape[1]):
        for pair in range(pairs.shape[1]):
            first, second = z[pairs[0, pair], batch], z[pairs[1, pair], batch]
            for i in range(z.shape[2]):
                product[0, 0, i] = first[i] * second[i]
            moments = _moments(product)
            for power in range(MOMENTS):
                means[pair, batch, power] = moments[0, 0, power]
    return means


@numba.njit(cache=True)
def _shares_below(z: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    shares = np.empty((z.shape[0], z.shape[1], cuts.shape[1]))
    for column in range(z.shape[0]):
        for batch in range(z.shape[1]):
            for place in range(cuts.shape[1]):
                cut, count = cuts[column, place], 0
                for i in range(z.shape[2]):
                    count += z[column, batch, i] <= cut
                shares[column, batch, place] = count / z.shape[2]
    return shares
