"""Decides which statistics a quantity's tails allow, and which of them a pass must resolve."""

from dataclasses import dataclass

import numpy as np

from crosscheck.stats.estimates import (
    IQR,
    MEAN,
    MEDIAN,
    OUTLIERS,
    QUANTILES,
    SD,
    Estimates,
)
from crosscheck.stats.tally import LIGHT_KURTOSIS, Grid

# A tail of Pareto shape k has moments below order 1/k: a mean's error needs k < 1/2, an sd's
# k < 1/4. The limits are lower, since the estimate of k is noisy and a power tail arrives late.
MEAN_SHAPE_LIMIT, SD_SHAPE_LIMIT = 0.4, 0.18
WILD_KURTOSIS = 30  # above this an sd rests on a few draws: it is tested, but the IQR is resolved
# Under ties no IQR can stand in, so the sd is resolved for as long as that can be afforded. With
# two values it only restates the mean.
TIED_KURTOSIS, TWO_VALUED_KURTOSIS = 150, 25


@dataclass(frozen=True)
class Measures:
    """Arrays are (statistic, quantity)."""

    usable: np.ndarray
    required: np.ndarray  # one of location and one of spread, for each quantity
    to_sds: np.ndarray  # turns a difference of values into posterior sds, or a log ratio


def pareto_shape(draws: np.ndarray) -> np.ndarray:
    """Of each column's heavier tail, by probability-weighted moments (Hosking & Wallis 1987)."""
    distances = np.sort(np.abs(draws - np.median(draws, axis=0)), axis=0)
    count = max(2, min(len(draws) // 5, int(3 * np.sqrt(len(draws)))))
    excess = distances[-count:] - distances[max(-count - 1, -len(draws))]
    weights = 1 - (np.arange(1, count + 1) - 0.35) / count
    first, second = excess.mean(axis=0), weights @ excess / count
    return np.nan_to_num(2 - first / (first - 2 * second))


def has_moments(estimates: Estimates, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each quantity's mean, and its sd, can be estimated with a normal error."""
    light, finite = estimates.kurtosis < LIGHT_KURTOSIS, np.isfinite(estimates.kurtosis)
    shape = np.zeros(len(light))
    with np.errstate(all="ignore"):
        shape[~light] = pareto_shape(kept.reshape(-1, len(light))[:, ~light])
    return light | (finite & (shape < MEAN_SHAPE_LIMIT)), light | (
        finite & (shape < SD_SHAPE_LIMIT)
    )


def choose_measures(grid: Grid, estimates: Estimates, kept: np.ndarray) -> Measures:
    """For each quantity, the statistics that its tails allow and those that a pass must resolve."""
    has_mean, has_sd = has_moments(estimates, kept)
    mostly_one_value = grid.tied & (grid.cuts[2] == grid.cuts[4])  # its median says nothing
    has_mean |= mostly_one_value & (estimates.spread[MEAN] > 0)
    tied_limit = np.where(grid.two_valued, TWO_VALUED_KURTOSIS, TIED_KURTOSIS)
    has_sd = (has_sd | mostly_one_value) & (~grid.tied | (estimates.kurtosis < tied_limit))

    usable = np.ones(estimates.value.shape, bool)
    usable[MEAN], usable[SD], usable[IQR] = has_mean, has_sd, ~grid.tied
    usable[:OUTLIERS] &= ~grid.constant
    required = np.zeros_like(usable)
    required[MEAN], required[MEDIAN] = has_mean, ~has_mean
    required[SD] = has_sd & (grid.tied | (estimates.kurtosis < WILD_KURTOSIS))
    required[IQR] = ~required[SD]

    unit = np.where(has_mean & ~grid.constant, np.sqrt(estimates.spread[MEAN]), 1)
    to_sds = np.ones(usable.shape)
    to_sds[MEAN] = 1 / unit
    to_sds[QUANTILES] = -grid.slopes / np.where(grid.tied, 1, unit)
    return Measures(usable, required & usable, to_sds)
