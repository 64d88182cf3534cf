"""An e-process for the hypothesis that bounded differences have mean zero.

For d in [-2, 2] and |bet| < 1/2, 1 + bet * d >= exp(bet * d - psi(bet) * d**2) (Fan, Grama & Liu
2015). The product of the right side over replicates is thus a supermartingale that needs only the
sums of d and d**2, and so is its average over bets and quantities. By Ville's inequality it ever
passes 1/alpha with probability at most alpha, whenever one looks or stops.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on use

_SIZES = np.r_[0.45, 0.35 / 1.8 ** np.arange(9)]
BETS = np.r_[_SIZES, -_SIZES]
_PSI = (-np.log1p(-2 * np.abs(BETS)) - 2 * np.abs(BETS)) / 4


def _log_mean_exp(logs: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(logs, axis=-1) - np.log(logs.shape[-1])


@dataclass(frozen=True)
class PairedSums:
    """Of each quantity's differences."""

    count: int
    total: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, differences: np.ndarray) -> PairedSums:
        """`differences` is (replicate, quantity)."""
        squares = np.einsum("rq,rq->q", differences, differences)
        return cls(len(differences), differences.sum(axis=0), squares)

    def __add__(self, other: PairedSums) -> PairedSums:
        return PairedSums(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def log_evidence_by_quantity(self) -> np.ndarray:
        wealth = np.outer(self.total, BETS) - np.outer(self.squares, _PSI)
        return _log_mean_exp(wealth)

    @property
    def log_evidence(self) -> float:
        return float(_log_mean_exp(self.log_evidence_by_quantity))

    @property
    def drift(self) -> np.ndarray:
        """Each quantity's mean difference, in root mean square differences."""
        return self.total / np.sqrt(np.maximum(self.squares * self.count, 1e-300))

    def detectable_drift(self, log_threshold: float) -> float:
        """The drift of the median quantity that passes the threshold 95% of the time."""
        moving = self.squares[self.squares > 0]
        squares = float(np.median(moving)) if len(moving) else 0.0

        def margin(drift: float) -> float:
            total = np.sqrt(squares) * (drift * np.sqrt(self.count) - 1.645)
            one = PairedSums(self.count, np.array([max(total, 0)]), np.array([squares]))
            return one.log_evidence - np.log(len(self.total)) - log_threshold

        return float(scipy.optimize.brentq(margin, 0, 1)) if margin(1) > 0 else np.inf
