"""Ranks of a value among draws, and an exact test that they are uniform."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import scipy  # its parts load on use, so never in a worker


def rank_among(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of (replicate, quantity) among (replicate, draw, quantity), with ties broken at random."""
    truth = truth[:, None]
    with np.errstate(invalid="ignore"):
        margin = np.where(np.isfinite(truth), 1e-13 * np.abs(truth), 0)
        below = (draws < truth - margin).sum(axis=1)
        tied = (draws <= truth + margin).sum(axis=1) - below
    if np.isnan(truth).any():
        tied += (np.isnan(truth) & np.isnan(draws)).sum(axis=1)
    return below + rng.integers(tied + 1)


def histogram(bins: np.ndarray, count: int) -> np.ndarray:
    """(replicate, quantity) bin numbers as (quantity, bin) counts."""
    cells = bins + count * np.arange(bins.shape[1])
    return np.bincount(cells.ravel(), minlength=count * bins.shape[1]).reshape(-1, count)


def serial_correlations(draws: np.ndarray) -> np.ndarray:
    """Of (replicate, draw, quantity) along the draws, as (kind, replicate, quantity).

    The kinds are lags one and two of the ranks, then of their distances from the middle: draws
    that swing from side to side are no sample of the spread. They are 0 where nothing changes.
    """
    centred = _centred_ranks(np.ascontiguousarray(draws.transpose(2, 0, 1), dtype=float))
    folded = np.abs(centred)
    folded -= folded.mean(axis=-1, keepdims=True)
    return np.array(
        [
            (np.vecdot(x[..., lag:], x[..., :-lag]) / np.maximum(np.vecdot(x, x), 1e-9)).T
            for x in (centred, folded)
            for lag in (1, 2)
        ]
    )


@numba.njit(cache=True)
def _centred_ranks(rows: np.ndarray) -> np.ndarray:
    """Along the last of three axes. In short rows, comparing all pairs is faster than sorting."""
    ranks = np.empty(rows.shape)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            row, rank = rows[i, j], ranks[i, j]
            for k in range(len(row)):
                rank[k] = 0
            for other in row:
                for k in range(len(row)):
                    rank[k] += (0.5 if row[k] > other else 0.0) - (0.5 if row[k] < other else 0.0)
    return ranks


@dataclass(frozen=True)
class Uniformity:
    """Binomial tests of the ECDF at each bin edge and of each central interval's coverage.

    Exact for discrete ranks. Replicates with no rank are not dropped: each test counts them
    wherever suits the sampler best, so it stays valid however they came to be missing.
    """

    counts: np.ndarray  # (quantity, bin), with an even number of bins
    unranked: int = 0

    @property
    def replicates(self) -> int:
        return int(self.counts[0].sum()) + self.unranked

    @property
    def edges(self) -> np.ndarray:
        return np.arange(1, self.counts.shape[1]) / self.counts.shape[1]

    @property
    def coverage_levels(self) -> np.ndarray:
        return self.edges[1::2]

    @property
    def cumulative(self) -> np.ndarray:
        return self.counts.cumsum(axis=1)[:, :-1]

    @property
    def covered(self) -> np.ndarray:
        half = self.counts.shape[1] // 2
        return (self.counts[:, half:] + self.counts[:, half - 1 :: -1]).cumsum(axis=1)[:, :-1]

    @property
    def tests(self) -> int:
        """One-sided ones, over all quantities."""
        return 2 * len(self.counts) * (len(self.edges) + len(self.coverage_levels))

    @cached_property
    def smallest_p(self) -> np.ndarray:
        """For each quantity, of its one-sided tests."""
        seen = np.hstack([self.cumulative, self.covered])
        law = scipy.stats.binom(self.replicates, np.r_[self.edges, self.coverage_levels])
        return np.minimum(law.cdf(seen + self.unranked), law.sf(seen - 1)).min(axis=1)

    def rejected(self, alpha: float) -> np.ndarray:
        return self.smallest_p < alpha / self.tests

    def band(self, levels: np.ndarray, alpha: float) -> list[list[int]]:
        """The lowest and highest counts at which no quantity is rejected."""
        law, tail = scipy.stats.binom(self.replicates, levels), alpha / self.tests
        low = np.maximum(law.ppf(tail) - self.unranked, 0)
        return [low.astype(int).tolist(), law.isf(tail).astype(int).tolist()]

    def detectable_shift(self, alpha: float) -> float:
        """In posterior sds, the same in every fit, that the median's test finds 95% of the time."""
        z = scipy.stats.norm.isf(alpha / self.tests) + scipy.stats.norm.ppf(0.95)
        ranked = max(self.replicates - self.unranked, 1)
        excess = (z * np.sqrt(self.replicates) + self.unranked) / (2 * ranked)
        return float(scipy.stats.norm.ppf(min(0.5 + excess, 1)))
