"""Means, sds, quantiles and dependence, against a reference with Monte Carlo error of its own.

Assumes that the reference is sound and that both sides' batch means are close to normal.
"""

import numpy as np

from crosscheck.context import Context
from crosscheck.declaration import ChainCheck
from crosscheck.diagnosis import diagnose
from crosscheck.posterior.comparison import Comparison, Round, natural_values
from crosscheck.posterior.joint import FarTails, Products, Search
from crosscheck.posterior.judge import Ending, Schedule, SequentialJudge
from crosscheck.results import CheckResult, finite
from crosscheck.stats.contrast import SCREENING_LEVEL, Evidence
from crosscheck.stats.estimates import MEAN, OUTLIERS


class Agreement(SequentialJudge):
    """The marginals get most of the check's alpha, and the joint parts the rest."""

    rests_on_reference = True
    comparison: Comparison

    def __init__(self, context: Context, schedule: Schedule) -> None:
        alpha, resolution = context.alpha, context.settings.resolution
        rounds, independent = schedule.rounds, schedule.independent

        def evidence(share: float) -> Evidence:
            # The screening is shared too, or each part would add to a right sampler's rounds.
            return Evidence(alpha * share, rounds, independent, 2 * share * SCREENING_LEVEL)

        self.comparison = Comparison(Evidence(alpha * 0.8, rounds, independent), resolution)
        self._parts = [Products(evidence(0.1)), Search(evidence(0.05)), FarTails(evidence(0.05))]
        self._evidence = [self.comparison.evidence, *(part.evidence for part in self._parts)]
        self._previous: Round | None = None

    @property
    def failed(self) -> bool:
        return any(evidence.failed for evidence in self._evidence)

    @property
    def suspicious(self) -> bool:
        return any(evidence.suspicious for evidence in self._evidence)

    def update(self, round: Round) -> None:
        assert round.reference is not None
        self.comparison.update(round, round.subject.values, round.reference.values)
        for part in self._parts:
            part.update(round)
        if not round.trusted and self._previous is not None:
            self.comparison.evidence.convicted[OUTLIERS] = _runs_away(self._previous, round)
        self._previous = round

    def result(self, ending: Ending) -> CheckResult:
        settled = self.comparison.resolved and self.comparison.complete
        return self._result(CHECK.name, ending, settled)

    def _result(self, name: str, ending: Ending, settled: bool) -> CheckResult:
        comparison, round = self.comparison, self.comparison.round
        assert round.reference is not None
        verdict = self.verdict(settled)
        values = natural_values(round.subject), natural_values(round.reference)
        findings = comparison.findings(*values, verdict)
        findings += [finding for part in self._parts for finding in part.failures()]
        reasons = {"pass": f"agrees with {ending.against}", "inconclusive": ending.unresolved}
        return CheckResult(
            name,
            verdict,
            reasons.get(verdict) or diagnose(findings, f"{ending.against}'s"),
            comparison.precision(),
            finite(comparison.reach.max()) if round.trusted else None,
            findings=findings,
        )


def _runs_away(earlier: Round, later: Round) -> np.ndarray:
    """A chain with no stationary law never mixes. Unlike a slow one, it gets farther with time."""
    before, after = earlier.subject.values, later.subject.values
    outside = np.minimum(before.value[OUTLIERS], after.value[OUTLIERS]) > 0.5
    distances = [side.value[MEAN] ** 2 + side.spread[MEAN] for side in (before, after)]
    longer = later.subject.draws >= max(4 * earlier.subject.draws, 50_000)
    away = outside & (distances[1] > 3 * distances[0]) & longer
    away[later.layout.own :] = False
    return away


CHECK = ChainCheck("agreement", 0.2, (), Agreement, resolves=True)
