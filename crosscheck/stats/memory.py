"""How much many short chains remember of their starts.

For a reversible chain, the share of a function's variance that lies between the chains' averages is
at least the correlation of such an average with its start. It is the nested R-hat of Margossian et
al. (2024), taken here along the slowest direction too (Molgedey & Schuster 1994).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from crosscheck.stats.tally import PROBABILITIES, Grid

FARTHEST_SCORE = 3.6
CHAINS_A_FEATURE = 16  # among which a direction is sought
STUCK_Z, STUCK_SHARE = 5, 0.005  # a correlation's z, and its share of the variance, that count
COINCIDENCES = 2  # chains that may meet a rare value at both ends by chance
MOST_SHARE = 0.25  # then the chains are some eight relaxation times long


def normal_scores(values: np.ndarray, grid: Grid, columns: np.ndarray) -> np.ndarray:
    """Of these columns of (..., column), roughly. They show a funnel's neck as its mouth."""
    levels = np.r_[-FARTHEST_SCORE, ndtri(PROBABILITIES), FARTHEST_SCORE]
    z = np.nan_to_num(grid.standardise(values)[..., columns])
    for place, column in enumerate(columns):
        if not grid.tied[column]:
            cuts = grid.cuts[[-2, *range(len(PROBABILITIES)), -1], column]
            z[..., place] = np.interp(z[..., place], cuts, levels)
    return z.clip(-FARTHEST_SCORE, FARTHEST_SCORE)


@dataclass(frozen=True)
class Paths:
    """Arrays are (chain, feature). The features are some columns' scores, then their squares."""

    early: np.ndarray  # the mean of the first third
    late: np.ndarray
    whole: np.ndarray
    last: np.ndarray
    variance: np.ndarray  # within the chain

    @classmethod
    def of(cls, scores: np.ndarray) -> Paths:
        """From (chain, step, column)."""
        features, third = np.concatenate([scores, scores**2], axis=2), scores.shape[1] // 3
        early, late = features[:, :third].mean(axis=1), features[:, -third:].mean(axis=1)
        return cls(early, late, features.mean(axis=1), features[:, -1].copy(), features.var(axis=1))

    @classmethod
    def joined(cls, parts: Sequence[Paths]) -> Paths:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def continued(self, more: Paths, share: float) -> Paths:
        """With the chains' further steps, which are this `share` of them all."""
        apart = (more.whole - self.whole) ** 2 * share * (1 - share)
        return Paths(
            self.whole if share > 2 / 3 else self.early,
            more.late,
            (1 - share) * self.whole + share * more.whole,
            more.last,
            (1 - share) * self.variance + share * more.variance + apart,
        )

    def __getitem__(self, chains: slice) -> Paths:
        return Paths(*(x[chains] for x in vars(self).values()))

    @property
    def trend(self) -> float:
        """The largest t statistic of a change from the first third to the last."""
        change = self.late - self.early
        t = change.mean(axis=0) / (change.std(axis=0) + 1e-12) * np.sqrt(len(change))
        return float(np.abs(t).max(initial=0))

    @property
    def shares(self) -> np.ndarray:
        between = self.whole.var(axis=0)
        return between / (between + self.variance.mean(axis=0) + 1e-12)


@dataclass(frozen=True)
class Memory:
    """Of the slowest feature, or combination of them."""

    share: float  # of its variance, between the chains' averages
    stuck: bool  # whether the chains end where they began, in however small a part of any feature
    column: int  # the slowest, among those scored

    @classmethod
    def of(cls, paths: Paths) -> Memory:
        shares, variances = paths.shares, paths.whole.var(axis=0) + paths.variance.mean(axis=0)
        if not shares.size:
            return cls(0, False, 0)
        stuck = _stuck(paths.early, paths.late, variances)
        # Each half of the chains finds the direction along which the other is measured.
        halves = paths[::2], paths[1::2]
        directions = [_slowest_direction(half) for half in halves[::-1]]
        early, late, whole, last = (
            np.concatenate([getattr(h, part) @ d for h, d in zip(halves, directions, strict=True)])
            for part in ("early", "late", "whole", "last")
        )
        early, late, whole, last = (
            _centred_by_half(x, len(halves[0].whole)) for x in (early, late, whole, last)
        )
        variance = last.var() + 1e-12
        lasting = stuck.any() or _stuck(early[:, None], late[:, None], variance).any()
        share = min(1, max(shares.max(), whole.var() / variance))
        slowest = np.argmax(shares + stuck)
        return cls(float(share), bool(lasting), int(slowest % (len(shares) // 2)))

    @property
    def forgets(self) -> bool:
        return self.share <= MOST_SHARE and not self.stuck


def _centred_by_half(values: np.ndarray, first: int) -> np.ndarray:
    return np.concatenate([half - half.mean() for half in np.split(values, [first])])


def _stuck(early: np.ndarray, late: np.ndarray, variances: np.ndarray | float) -> np.ndarray:
    products = np.sort((early - early.mean(axis=0)) * (late - late.mean(axis=0)), axis=0)
    covariance = products[:-COINCIDENCES].sum(axis=0) / len(products)
    error = early.std(axis=0) * late.std(axis=0) / np.sqrt(len(products))
    return (covariance > STUCK_Z * error) & (covariance > STUCK_SHARE * variances + 1e-12)


def _slowest_direction(paths: Paths) -> np.ndarray:
    """Along which the first third best foretells the last. It has unit variance, or is zero."""
    direction = np.zeros(paths.whole.shape[1])
    chosen = np.argsort(-paths.shares)[: max(1, len(paths.whole) // CHAINS_A_FEATURE)]
    early, late = (x[:, chosen] - x[:, chosen].mean(axis=0) for x in (paths.early, paths.late))
    sizes, axes = np.linalg.eigh(early.T @ early + late.T @ late)
    if (varies := sizes > 1e-6 * sizes[-1] + 1e-12).any():
        whitening = axes[:, varies] / np.sqrt(sizes[varies])
        lagged = (early @ whitening).T @ (late @ whitening)
        direction[chosen] = whitening @ np.linalg.eigh(lagged + lagged.T)[1][:, -1]
    return direction / ((paths.last @ direction).std() + 1e-12)
