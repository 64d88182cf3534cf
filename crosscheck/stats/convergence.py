"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), from ArviZ."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy  # its parts load on use

from crosscheck import placeholders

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
    with placeholders.none_left():
        from arviz_stats.base import array_stats  # slow to import, and no worker needs it

    return array_stats


def diagnose(draws: np.ndarray) -> Diagnostics:
    """`draws` is (chain, draw, quantity). Long chains are thinned to MAX_DRAWS in all."""
    stride = -(-draws.shape[0] * draws.shape[1] // MAX_DRAWS)
    draws = draws[:, ::stride]
    result = np.full((3, draws.shape[2]), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        for column in range(draws.shape[2] if draws.shape[1] >= 8 else 0):
            values = np.ascontiguousarray(draws[..., column], dtype=float)
            if 0 < np.ptp(values) < np.inf:
                result[:, column] = _diagnose(values)
    return Diagnostics(*result)


def _diagnose(chains: np.ndarray) -> tuple[float, float, float]:
    """ArviZ's own ranking would take several times as long as the rest."""
    halves = _split(chains)
    scores = _normal_scores(halves)
    # ArviZ has no R-hat for one chain: it gets the two halves.
    ranked, values = (_split(scores), _split(halves)) if len(chains) == 1 else (scores, halves)
    both = np.array([ranked, _normal_scores(np.abs(values - np.median(values)))])
    tails = [halves <= cut for cut in np.quantile(chains, (0.05, 0.95))]
    bulk, *tail = _arviz().ess(np.array([scores, *tails]), method="identity")
    return max(_arviz().rhat(both, method="identity")), bulk, min(tail)


def _split(chains: np.ndarray) -> np.ndarray:
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def _normal_scores(values: np.ndarray) -> np.ndarray:
    order = values.argsort(axis=None)
    ends = np.r_[0, np.flatnonzero(np.diff(values.take(order))) + 1, values.size]  # of ties
    scores = np.empty(values.size)
    scores[order] = _scores_by_half_rank(values.size)[ends[:-1] + ends[1:] - 1].repeat(
        np.diff(ends)
    )
    return scores.reshape(values.shape)


@lru_cache(2)
def _scores_by_half_rank(count: int) -> np.ndarray:
    return scipy.special.ndtri(
        (np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)
    )  # Blom (1958)


def autocorrelation(draws: np.ndarray, lags: int) -> np.ndarray:
    """Of one quantity's (chain, draw), averaged over the chains, from lag 0."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nan_to_num(_arviz().autocorr(draws, axis=-1).mean(axis=0)[:lags])
