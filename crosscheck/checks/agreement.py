"""Means, sds, quantiles and dependence, against a reference with Monte Carlo error of its own.

Assumes that the reference is sound and that both sides' batch means are close to normal.
"""

import numpy as np

from crosscheck.checks.comparison import Comparison, Round, natural_values
from crosscheck.checks.context import finite
from crosscheck.checks.diagnosis import diagnose
from crosscheck.results import CheckResult, Finding, Verdict
from crosscheck.stats.contrast import Contrast, Evidence
from crosscheck.stats.estimates import MEAN, OUTLIERS

DEPENDENCE_SHARE = 0.2  # of this check's alpha


class Agreement:
    def __init__(self, alpha: float, rounds: int, independent: bool, resolution: float) -> None:
        marginal = Evidence(alpha * (1 - DEPENDENCE_SHARE), rounds, independent)
        self.comparison = Comparison(marginal, resolution)
        self._dependence = Evidence(alpha * DEPENDENCE_SHARE, rounds, independent)
        self._products: Contrast | None = None
        self._previous: Round | None = None

    @property
    def failed(self) -> bool:
        return self.comparison.evidence.failed or self._dependence.failed

    @property
    def suspicious(self) -> bool:
        return self.comparison.evidence.suspicious or self._dependence.suspicious

    def update(self, round: Round) -> None:
        assert round.reference is not None
        self.comparison.update(round, round.subject.values, round.reference.values)
        if "products" in round.subject.estimates:
            ours, theirs = (side.estimates["products"] for side in (round.subject, round.reference))
            self._products = Contrast.between(ours, theirs, np.ones(ours.value.shape, bool))
            self._dependence.update(self._products, trusted=round.trusted)
        if not round.trusted and self._previous is not None:
            self.comparison.evidence.convicted[OUTLIERS] = _runs_away(self._previous, round)
        self._previous = round

    def result(self, against: str, unresolved: str) -> CheckResult:
        comparison, round = self.comparison, self.comparison.round
        assert round.reference is not None
        passed = comparison.resolved and comparison.complete and not self.suspicious
        verdict: Verdict = "fail" if self.failed else "pass" if passed else "inconclusive"
        values = natural_values(round.subject), natural_values(round.reference)
        findings = comparison.findings(*values, verdict) + self._failed_pairs(round)
        reasons = {"pass": f"agrees with {against}", "inconclusive": unresolved}
        return CheckResult(
            "agreement",
            verdict,
            reasons.get(verdict) or diagnose(findings, f"{against}'s"),
            comparison.precision(),
            finite(comparison.reach.max()) if round.trusted else None,
            findings=findings,
        )

    def _failed_pairs(self, round: Round) -> list[Finding]:
        if self._products is None or round.reference is None or not self._dependence.failed:
            return []
        contrast, labels = self._products, round.layout.labels
        ours, theirs = (
            side.estimates["products"].value for side in (round.subject, round.reference)
        )
        return [
            Finding(
                " and ".join(labels[column] for column in round.layout.pairs[:, pair]),
                "fail",
                statistic="dependence",
                estimate=finite(ours[MEAN, pair]),
                reference=finite(theirs[MEAN, pair]),
                difference=finite(contrast.difference[MEAN, pair]),
                error=finite(contrast.error[MEAN, pair]),
                p_value=finite(contrast.p_value[MEAN, pair]),
            )
            for pair in np.flatnonzero(self._dependence.convicted[MEAN])
        ]


def _runs_away(earlier: Round, later: Round) -> np.ndarray:
    """A chain with no stationary law never mixes. Unlike a slow one, it gets farther with time."""
    before, after = earlier.subject.values, later.subject.values
    outside = np.minimum(before.value[OUTLIERS], after.value[OUTLIERS]) > 0.5
    distances = [side.value[MEAN] ** 2 + side.spread[MEAN] for side in (before, after)]
    longer = later.subject.draws >= max(4 * earlier.subject.draws, 50_000)
    away = outside & (distances[1] > 3 * distances[0]) & longer
    away[later.layout.own :] = False
    return away
