"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), from ArviZ."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DRAWS = 100_000


@dataclass(frozen=True)
class Diagnostics:
    """One value a quantity; NaN for a quantity that never changes."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    @property
    def converged(self) -> np.ndarray:
        return (self.r_hat <= MAX_R_HAT) & (np.minimum(self.ess_bulk, self.ess_tail) >= MIN_ESS)


def _arviz() -> Any:
    from arviz_stats.base import array_stats  # slow to import, and no worker needs it

    return array_stats


def diagnose(draws: np.ndarray) -> Diagnostics:
    """`draws` is (chain, draw, quantity). Long chains are thinned to MAX_DRAWS in all."""
    stride = -(-draws.shape[0] * draws.shape[1] // MAX_DRAWS)
    values = np.ascontiguousarray(np.moveaxis(draws[:, ::stride], -1, 0), dtype=float)
    moves = np.ptp(values, axis=(1, 2)) > 0
    result = np.full((3, len(values)), np.nan)
    if moves.any() and values.shape[-1] >= 8:
        values = values[moves]
        values /= np.ptp(values, axis=(1, 2), keepdims=True)  # ArviZ takes tiny for constant
        half = values.shape[-1] // 2
        lone = len(draws) == 1  # ArviZ has no R-hat for one chain: give it the two halves
        chains = values[..., : 2 * half].reshape(-1, 2, half) if lone else values
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            result[0, moves] = _arviz().rhat(chains)
            result[1, moves] = _arviz().ess(values, method="bulk")
            result[2, moves] = _arviz().ess(values, method="tail", prob=(0.05, 0.95))
    return Diagnostics(*result)


def autocorrelation(draws: np.ndarray, lags: int) -> np.ndarray:
    """Of one quantity's (chain, draw), averaged over the chains, from lag 0."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nan_to_num(_arviz().autocorr(draws, axis=-1).mean(axis=0)[:lags])
