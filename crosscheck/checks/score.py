"""Stein's identity on the subject's own draws: E[f score + f'] = 0 for bounded f.

It holds where the unconstrained density is continuous (Gorham & Mackey 2015). Where it jumps the
identity is false, so the reference's draws must satisfy it, and the subject must differ from them.
"""

import numpy as np

from crosscheck.checks.comparison import Round, some
from crosscheck.checks.context import finite
from crosscheck.checks.diagnosis import diagnose
from crosscheck.results import CheckResult, Finding, Verdict
from crosscheck.stats.contrast import Contrast, Evidence
from crosscheck.stats.estimates import MEAN, Estimates
from crosscheck.stats.tails import has_moments

GUARD_LEVEL = 1e-4  # chance of skipping the check although the identity holds


class Score:
    def __init__(self, alpha: float, rounds: int, independent: bool) -> None:
        self._evidence = Evidence(alpha, rounds, independent)
        self.obstacle = ""

    @property
    def failed(self) -> bool:
        return self._evidence.failed and not self.obstacle

    @property
    def suspicious(self) -> bool:
        return self._evidence.suspicious and not self.obstacle

    def update(self, round: Round) -> None:
        assert round.reference is not None
        ours, theirs = (side.estimates["scores"] for side in (round.subject, round.reference))
        usable = has_moments(theirs, round.reference.tallies["scores"].kept)[0][None]
        zero = _zero(theirs)
        guard = Contrast.between(theirs, zero, usable)
        labels = round.layout.score_labels
        if broken := np.flatnonzero(guard.p_value[MEAN] < GUARD_LEVEL / guard.count).tolist():
            names = some(list(dict.fromkeys(labels[column % len(labels)] for column in broken)))
            self.obstacle = (
                f"the reference's draws break the identity: the density jumps in {names}"
            )
        self.round, self.contrast = round, Contrast.between(ours, zero, usable)
        if not self.contrast.tested.any():
            self.obstacle = "every score is too heavy-tailed, or not finite"
        apart = Contrast.between(ours, theirs, usable)
        self._evidence.update(self.contrast, apart, trusted=round.trusted)

    def result(self, against: str, unresolved: str) -> CheckResult:
        if self.obstacle:
            return CheckResult("score", "skipped", self.obstacle)
        round, contrast, labels = self.round, self.contrast, self.round.layout.score_labels
        assert round.reference is not None
        clean = round.trusted and not self.suspicious
        verdict: Verdict = "fail" if self.failed else "pass" if clean else "inconclusive"
        # For a normal conditional, a shift of d sds gives a mean score of -d of the score's sd.
        # A width of 1 + w gives the second statistic -2 w E[f'], where E[f'] is about 0.6.
        spread = np.sqrt(round.reference.estimates["scores"].spread[MEAN])
        with np.errstate(all="ignore"):
            to_size = np.r_[-1 / spread[: len(labels)], np.full(len(labels), -1 / 1.2)]
            reach = self._evidence.detectable(contrast)[MEAN] * np.abs(to_size)
        size, error = contrast.difference[MEAN] * to_size, contrast.error[MEAN] * np.abs(to_size)
        size[len(labels) :] = np.log1p(np.maximum(2 * size[len(labels) :], -0.999)) / 2
        findings = []
        for column in np.flatnonzero(contrast.tested[MEAN]):
            cleared = round.trusted and not self._evidence.suspects[MEAN, column]
            unblamed: Verdict = "pass" if cleared else "inconclusive"
            findings.append(
                Finding(
                    labels[column % len(labels)],
                    "fail" if self._evidence.convicted[MEAN, column] else unblamed,
                    statistic="shift" if column < len(labels) else "width",
                    difference=finite(size[column]),
                    error=finite(error[column]),
                    p_value=finite(contrast.p_value[MEAN, column]),
                )
            )
        reasons = {
            "pass": "the draws satisfy the model's score identities",
            "inconclusive": unresolved,
        }
        shifts = reach[: len(labels)][contrast.tested[MEAN, : len(labels)]]
        untested = int((~contrast.tested).sum())
        precision = f"{shifts.max(initial=0):.2g} conditional sd in any unconstrained parameter"
        precision += f"; {untested} heavy-tailed scores left out" if untested else ""
        reason = (
            reasons.get(verdict) or f"given the other parameters, {diagnose(findings, against)}"
        )
        return CheckResult("score", verdict, reason, precision * round.trusted, findings=findings)


def _zero(like: Estimates) -> Estimates:
    none = np.zeros_like(like.value)
    return Estimates(none, like.spread, none, none + np.inf, 1, like.kurtosis, like.r_hat)
