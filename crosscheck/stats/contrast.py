"""Tests of the difference between two sets of estimates, over a sequence of fresh rounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its parts load on use, so never in a worker

from crosscheck.stats.estimates import Estimates

SCREENING_LEVEL = 0.03  # chance that a right sampler is asked for a confirming round
ROUNDING = 1e-12  # in a standardised statistic, whose error may be exactly zero
POWER = 0.98  # of the screening; what is short of 95% is left for the confirming round


@dataclass(frozen=True)
class Contrast:
    """First minus second. Arrays are (statistic, quantity)."""

    difference: np.ndarray
    first_variance: np.ndarray
    second_variance: np.ndarray
    dof: np.ndarray
    tested: np.ndarray
    # For each side: its estimates, its variance for each unit of tau, and the other side's variance
    sides: tuple[tuple[Estimates, np.ndarray, np.ndarray], ...] = ()

    @classmethod
    def between(cls, first: Estimates, second: Estimates, usable: np.ndarray) -> Contrast:
        # Equal distributions have equal spreads. Taking the larger keeps a side that has not yet
        # seen the tail from claiming a small error, which is what skews a t statistic.
        spread = np.fmax(first.spread, second.spread)
        one, two = first.tau * spread / first.draws, second.tau * spread / second.draws
        with np.errstate(all="ignore"):
            dof = (one + two) ** 2 / (one**2 / first.dof + two**2 / second.dof)  # Welch (1947)
            difference = first.value - second.value
        tested = usable & np.isfinite(difference) & np.isfinite(one + two)
        sides = (first, spread / first.draws, two), (second, spread / second.draws, one)
        dof = np.nan_to_num(dof, nan=np.inf, posinf=np.inf)
        return cls(difference, one, two, dof, tested, sides)

    @classmethod
    def of_p_values(cls, p_values: np.ndarray, tested: np.ndarray) -> Contrast:
        """From a test of another form."""
        z = scipy.stats.norm.isf(np.clip(p_values, 1e-300, 1) / 2)
        return cls(z, np.ones_like(z), np.zeros_like(z), np.full_like(z, np.inf), tested)

    @cached_property
    def error(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.first_variance + self.second_variance, 0))

    @cached_property
    def t(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            differs = self.tested & (np.abs(self.difference) > ROUNDING)
            ratio = np.where(differs, self.difference / self.error, 0)
        return np.clip(ratio, -1e6, 1e6)

    @cached_property
    def p_value(self) -> np.ndarray:
        return 2 * scipy.stats.t.sf(np.abs(self.t), self.dof)

    @property
    def count(self) -> int:
        return max(1, int(self.tested.sum()))

    def p_in_direction(self, signs: np.ndarray) -> np.ndarray:
        return np.where(np.sign(self.t) == signs, self.p_value / 2, 1.0)

    def p_despite_slow_parts(self, where: np.ndarray) -> np.ndarray:
        """Two-sided, for the chosen statistics. It is 0 if both sides can draw afresh."""
        size, p_values = np.abs(self.difference[where]), np.zeros(np.count_nonzero(where))
        for side, unit, other in self.sides:
            for mixture in side.mixtures:
                weights, taus = (
                    np.broadcast_to(x, (len(x), *where.shape))[:, where] for x in mixture
                )
                variances = np.fmax(taus, side.tau[where]) * unit[where] + other[where]
                with np.errstate(all="ignore"):
                    tails = 2 * scipy.special.ndtr(-size / np.sqrt(variances))
                p_values = np.fmax(p_values, (weights * tails).sum(axis=0))
        return p_values


class Evidence:
    """Screens each round for suspects, and convicts those that the next round confirms.

    The confirming test alone holds the level, by Bonferroni's bound over rounds and suspects.
    Screening thus adds a factor of safety, for the normal approximation's error far in the tail.
    Given draws have no fresh round, so their difference must also exceed what a slow part explains.
    """

    def __init__(
        self, alpha: float, rounds: int, independent: bool, screening: float = SCREENING_LEVEL
    ) -> None:
        """With one round there is no confirmation. Rounds that share draws are not independent."""
        self._alpha = alpha
        self._level, self._rounds, self._independent = alpha / rounds, rounds, independent
        self._screening = max(screening, self._level) if independent else self._level
        self.suspects: np.ndarray = np.zeros((0, 0))  # the sign of each suspect difference
        self.convicted: np.ndarray = np.zeros((0, 0), bool)

    @property
    def suspicious(self) -> bool:
        return bool(self.suspects.any())

    @property
    def failed(self) -> bool:
        return bool(self.convicted.any())

    def update(self, contrast: Contrast, *also: Contrast, trusted: bool = True) -> None:
        """A conviction needs `also` to agree, and a round whose errors can be trusted."""
        earlier = self.suspects
        screened = contrast.p_value < self._screening / contrast.count
        self.suspects = np.where(screened & trusted, np.sign(contrast.t), 0)
        if self._rounds == 1:
            earlier = self.suspects
        self.convicted = np.zeros(screened.shape, bool)
        if trusted and earlier.any():
            tests = np.count_nonzero(earlier) if self._independent else 2 * contrast.count
            p_values = np.max([each.p_in_direction(earlier) for each in (contrast, *also)], axis=0)
            self.convicted = (earlier != 0) & (p_values < self._level / tests)
            for each in (contrast, *also):
                chance = each.p_despite_slow_parts(self.convicted)
                self.convicted[self.convicted.copy()] = chance < self._alpha / contrast.count

    def detectable(self, contrast: Contrast) -> np.ndarray:
        """The difference that screening finds with probability POWER."""
        critical = scipy.stats.t.isf(self._screening / contrast.count / 2, contrast.dof)
        return contrast.error * (critical + scipy.stats.norm.ppf(POWER))
