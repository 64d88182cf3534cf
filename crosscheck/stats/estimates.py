"""Statistics of each quantity and their Monte Carlo errors, from batch means."""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on use, so never in a worker

from crosscheck.stats.slow_parts import SlowParts
from crosscheck.stats.tally import MOMENTS, PROBABILITIES, Grid, Tally, moments_about

STATISTICS = ("mean", "sd", "IQR", *(f"{100 * p:g}%" for p in PROBABILITIES), "outliers")
MEAN, SD, IQR = 0, 1, 2
QUANTILES = slice(3, 10)
LOWER_QUARTILE, MEDIAN, UPPER_QUARTILE, OUTLIERS = 5, 6, 7, 10
QUARTILES = slice(LOWER_QUARTILE, UPPER_QUARTILE + 1)
FAR_TAILS = [3, 9, OUTLIERS]
# A nearly two-valued quantity has an sd whose error is of second order, and not normal.
LEAST_SD_SPREAD = 0.05
DECISIVE = 0.95  # the weight of the models with a slow part, from which they give the error


@dataclass(frozen=True)
class Estimates:
    """Arrays are (statistic, quantity). The variance of `value` is `tau * spread / draws`.

    Values are on the grid's scale: the mean, the log sd, the IQR's relative excess over the
    pilot's, then probabilities. A tally with no grid has the mean alone.
    """

    value: np.ndarray
    spread: np.ndarray  # the variance that one independent draw would give
    tau: np.ndarray  # draws for each independent one
    dof: np.ndarray
    draws: int
    kurtosis: np.ndarray  # (quantity,)
    r_hat: np.ndarray  # (quantity,), from the chains' quartiles
    # For draws that no fresh round can confirm: the weight and the `tau` of each slow part that
    # they may have, as (model, statistic, quantity). A conviction must stand under each mixture.
    mixtures: tuple[tuple[np.ndarray, np.ndarray], ...] = ()

    @property
    def ess(self) -> np.ndarray:
        """For each quantity, the smallest over its mean and quartiles."""
        return self.draws / np.maximum(self.tau[MEAN], self.tau[QUARTILES].max(axis=0, initial=0))


def estimate(tally: Tally, grid: Grid | None, given: bool = False) -> Estimates:
    """Each statistic with its Monte Carlo error. `given` draws cannot be extended."""
    with np.errstate(all="ignore"):
        means = tally.means
        z = means[:, :, 0]
        squares, _, fourth = moments_about(means, tally.average(z))
        variance = tally.average(squares)
        kurtosis = tally.average(fourth) / variance**2
        series, spread = z[:, :, None], variance[None]
        if grid is not None:
            below = means[:, :, MOMENTS:]
            p = tally.average(below)
            log_sd = np.log(np.maximum(variance, 1e-24)) / 2
            sd_series = log_sd + np.nan_to_num(squares / variance - 1) / 2  # the delta method
            iqr_series = _iqr(below[:, :, 2], below[:, :, 4], grid)
            series = np.concatenate([np.stack([z, sd_series, iqr_series], axis=2), below], axis=2)
            spread = np.vstack([variance, (kurtosis - 1) / 4, _iqr_spread(p, grid), p * (1 - p)])
        slow = SlowParts.of(series)
        error_variance, dof = variance_of_mean(series, slow)
        to_tau = np.where(spread > 1e-20, tally.draws / spread, np.nan)
        tau = error_variance * to_tau
        between = series.mean(axis=1).var(axis=0, ddof=min(1, len(series) - 1)) / spread
        r_hat = np.sqrt(1 + np.nan_to_num(between[QUARTILES]).max(axis=0, initial=0))

    slowest = np.fmax.reduce(tau, axis=0)
    slowest = np.where(np.isnan(slowest), np.fmax.reduce(slowest, initial=1), slowest)
    if grid is not None:
        # A chain that has seldom been somewhere cannot tell how long it would stay there.
        tau[FAR_TAILS] = slowest
        tau[SD] = np.where(spread[SD] > LEAST_SD_SPREAD, tau[SD], np.fmax(tau[SD], tau[MEAN]))
        spread[SD] = np.fmax(spread[SD], LEAST_SD_SPREAD)
    tau = np.where(np.isnan(tau), slowest, tau)
    mixtures = []
    if given:
        taus = slow.variances * to_tau
        # A slow part shows best in the mean or the sd, and moves every statistic.
        rows = [slice(None), *(slice(row, row + 1) for row in (MEAN, SD) if grid is not None)]
        mixtures = [(slow.weights[:, row], taus[:, row]) for row in rows]
    with np.errstate(invalid="ignore"):
        value = tally.average(series)
    return Estimates(value, spread, tau, dof, tally.draws, kurtosis, r_hat, tuple(mixtures))


def known(grid: Grid, mean: np.ndarray, sd: np.ndarray, below: np.ndarray) -> Estimates:
    """Exact values as estimates with no error. `below` is the CDF at the grid's cuts.

    NaN marks what is not known, or does not exist.
    """
    p = np.vstack([below[:-2], below[-2] + (1 - below[-1])])
    with np.errstate(all="ignore"):
        sd = np.where(np.isfinite(sd), sd / grid.scale, np.nan)
        value = np.vstack([grid.standardise(mean), np.log(sd), _iqr(p[2], p[4], grid), p])
    spread = np.vstack([sd**2, np.zeros_like(sd), _iqr_spread(p, grid), p * (1 - p)])
    none, ones = np.zeros_like(value), np.ones_like(sd)
    return Estimates(value, spread, none, none + np.inf, 1, ones * np.nan, ones)


def variance_of_mean(series: np.ndarray, slow: SlowParts) -> tuple[np.ndarray, np.ndarray]:
    """Of the mean of (chain, batch, ...) batch means, and its degrees of freedom.

    Batch means (Flegal & Jones 2010) understate the error when batches are short for the chain's
    memory, so the correlation between neighbours is allowed for, and so is a slow part that plainly
    shows. Where the chains differ by clearly more than that explains, their scatter is the error.
    """
    chains, batches = series.shape[:2]
    count = chains * batches
    centred = series - series.mean(axis=(0, 1))
    variance = np.einsum("cb...,cb...->...", centred, centred) / max(count - 1, 1)
    lagged = np.einsum("cb...,cb...->...", centred[:, 1:], centred[:, :-1]) / max(count - chains, 1)
    correlation = np.clip(np.nan_to_num(lagged / variance), 0, 1 - 1 / count)
    effective = count * (1 - correlation) / (1 + correlation)
    variance, dof = variance / effective, np.maximum(effective / 2, 1)
    slow_variance, slow_dof = slow.as_one()
    slower = (slow.weights[0] < 1 - DECISIVE) & (slow_variance > variance)
    variance, dof = np.where(slower, slow_variance, variance), np.where(slower, slow_dof, dof)
    if chains > 1:
        between = centred.mean(axis=1).var(axis=0, ddof=1) / chains
        apart = between > variance * scipy.stats.f.isf(0.01 / between.size, chains - 1, count)
        variance, dof = np.where(apart, between, variance), np.where(apart, chains - 1, dof)
    return variance, dof


def _iqr_weights(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    width = grid.cuts[4] - grid.cuts[2]
    width = np.where(grid.tied | (width == 0), np.nan, width)
    return grid.slopes[2] / width, grid.slopes[4] / width


def _iqr(below_lower: np.ndarray, below_upper: np.ndarray, grid: Grid) -> np.ndarray:
    lower, upper = _iqr_weights(grid)
    return upper * (0.75 - below_upper) - lower * (0.25 - below_lower)


def _iqr_spread(p: np.ndarray, grid: Grid) -> np.ndarray:
    (lower, upper), a, b = _iqr_weights(grid), p[2], p[4]
    return lower**2 * a * (1 - a) + upper**2 * b * (1 - b) - 2 * lower * upper * a * (1 - b)
