"""Reduces chains of any length to batch means of a few functions of each quantity.

A pilot sample fixes the functions. Quantiles are compared as probabilities of lying below a
pilot's quantile, which is a mean like any other, exists for any tail and is exact under ties.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PROBABILITIES = np.array([0.001, 0.025, 0.25, 0.5, 0.75, 0.975, 0.999])
SLOPE_HALF_WIDTHS = np.array([0.0008, 0.01, 0.05, 0.05, 0.05, 0.01, 0.0008])
NORMAL_IQR = 1.349
MOMENTS = 4  # the first functions: the value, and its powers 2 to 4 about the batch's mean
LARGEST = 1e60  # keeps fourth powers finite


def is_rounding(span: np.ndarray, centre: np.ndarray) -> np.ndarray:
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

    @classmethod
    def from_pilot(cls, pilot: np.ndarray) -> "Grid":
        """`pilot` is (draw, quantity)."""
        ordered = np.sort(np.clip(np.nan_to_num(pilot), -LARGEST, LARGEST), axis=0)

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
        return cls(centre, scale, (cuts - centre) / scale, slopes, tied, two_valued, constant)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.clip((values - self.centre) / self.scale, -LARGEST, LARGEST)


@dataclass(frozen=True)
class Tally:
    means: np.ndarray  # (chain, batch, function, quantity)
    draws: int  # behind `means`
    kept: np.ndarray  # (chain, thinned draw, quantity), for some or all of the chains

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        return cls(
            np.concatenate([tally.means for tally in tallies]),
            sum(tally.draws for tally in tallies),
            np.concatenate([t.kept for t in tallies if t.kept.shape == tallies[0].kept.shape]),
        )


def batch_means(values: np.ndarray, batches: int, grid: Grid | None) -> np.ndarray:
    """(draw, quantity) as (batch, function, quantity). With no grid, only the moments."""
    with np.errstate(all="ignore"):
        z = np.ascontiguousarray((values if grid is None else grid.standardise(values)).T)
        length = len(values) // batches
        z = z.reshape(len(z), batches, length)
        mean = z.mean(axis=2)
        centred = z - mean[..., None]
        squares = np.square(centred)
        sums = [squares.sum(axis=2), np.vecdot(squares, centred), np.vecdot(squares, squares)]
        if grid is not None:
            below = [(z <= cut[:, None, None]).sum(axis=2, dtype=np.int32) for cut in grid.cuts]
            sums += [*below[:-2], below[-2] + (length - below[-1])]
    return np.stack([mean, *(total / length for total in sums)]).transpose(2, 0, 1)
