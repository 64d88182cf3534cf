"""Stein's identity on the subject's own draws: E[f score + f'] = 0 for bounded f.

It holds where the unconstrained density is continuous (Gorham & Mackey 2015). Where it jumps the
identity is false, so the subject must also differ from the reference. If the reference breaks the
identity where the density is smooth, it is the reference that is wrong.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from crosscheck import needs
from crosscheck.context import Context
from crosscheck.declaration import ChainCheck
from crosscheck.diagnosis import diagnose
from crosscheck.draws import Arrays
from crosscheck.names import some
from crosscheck.posterior.comparison import Round
from crosscheck.posterior.judge import Ending, Schedule, SequentialJudge
from crosscheck.posterior.smoothness import is_smooth
from crosscheck.results import CheckResult, Finding, Verdict, finite
from crosscheck.stats.contrast import Contrast, Evidence
from crosscheck.stats.estimates import MEAN, Estimates
from crosscheck.stats.tails import has_moments

GUARD_LEVEL = 1e-4  # chance of doubting a right reference in one round
MOST_EXAMINED = 3  # parameters along which the density's smoothness is tested


class Score(SequentialJudge):
    """Tests the identity on the subject's draws and, as a guard, on the reference's."""

    rests_on_reference = reads_moved = True

    def __init__(self, context: Context, schedule: Schedule) -> None:
        self._context, rounds = context, schedule.rounds
        self._evidence = Evidence(context.alpha, rounds, schedule.independent)
        self._guard = Evidence(GUARD_LEVEL * rounds, rounds, False)
        self._contrast: Contrast | None = None
        self.obstacle = ""
        self.broken = ""  # the parameters in which the reference is suspected, or shown, wrong

    @property
    def failed(self) -> bool:
        return self._evidence.failed and not self.obstacle

    @property
    def suspicious(self) -> bool:
        undecided = self._guard.suspicious and not self._guard.failed
        return (self._evidence.suspicious or undecided) and not self.obstacle

    @property
    def contrast(self) -> Contrast | None:
        return self._contrast

    def update(self, round: Round) -> None:
        round = round.leading
        assert round.reference is not None
        ours, theirs = (side.estimates["scores"] for side in (round.subject, round.reference))
        usable = has_moments(theirs, round.reference.tallies["scores"].kept)[0][None]
        zero = _zero(theirs)
        contrast = Contrast.between(ours, zero, usable)
        self.round, self._contrast = round, contrast
        if not contrast.tested.any():
            self.obstacle = "every score is too heavy-tailed, or not finite"
        if self.obstacle:
            return
        smooth = self._judge_reference(round, Contrast.between(theirs, zero, usable))
        apart = Contrast.between(ours, theirs, usable)
        also = [
            apart,
            *round.on_common_ground(contrast, lambda side: side.estimates["scores"]),
        ]
        if smooth.any():  # the identity holds there, and needs no reference
            also = [Contrast.between(ours, zero, usable & smooth)]
        self._evidence.update(contrast, *also, trusted=round.trusted)

    def _judge_reference(self, round: Round, guard: Contrast) -> np.ndarray:
        """The columns in which it breaks the identity although the density is smooth."""
        assert round.reference is not None
        self._guard.update(guard, trusted=round.trusted)
        labels, smooth = round.layout.score_labels, np.zeros(guard.tested.shape, bool)
        worst = np.argsort(-np.abs(guard.t[MEAN]))
        columns = worst[self._guard.suspects[MEAN, worst] != 0] % len(labels)
        parameters = list(dict.fromkeys(columns.tolist()))
        self.broken = some([labels[each] for each in parameters])
        # Rounding moves a score by about the last digit over the conditional sd.
        spread = np.maximum(round.reference.estimates["scores"].spread[MEAN], 1)
        rounding = np.abs(guard.difference[MEAN]) < round.layout.last_digit * np.sqrt(spread) * 3
        if parameters and rounding[worst[0]]:
            self.obstacle = f"the draws have too few digits for the score of {self.broken}"
        elif parameters and not self._is_smooth(round.reference.points, parameters[:MOST_EXAMINED]):
            self.obstacle = (
                f"even right draws break the identity: the density jumps in {self.broken}"
            )
        if self.obstacle:
            self.broken = ""
        elif self._guard.failed:
            smooth[MEAN] = np.isin(np.arange(smooth.size) % len(labels), parameters[:MOST_EXAMINED])
        return smooth

    def _is_smooth(self, points: Arrays, columns: Sequence[int]) -> bool:
        task = partial(is_smooth, self._context.subject, points, columns)
        return self._context.one(CHECK.name, task)

    def overrule(self, own: CheckResult, resting: list[CheckResult]) -> None:
        """Others' failures too, since either side may be the cause. Its own needs no reference."""
        for result in resting if self.broken else ():
            if result is not own or own.verdict in ("pass", "inconclusive"):
                result.withhold(
                    f"the draws of {self._against} are not from this model's posterior: they break "
                    f"its score identity in {self.broken}"
                )

    def result(self, ending: Ending) -> CheckResult:
        against = self._against = ending.against
        if self.obstacle:
            return CheckResult(CHECK.name, "skipped", self.obstacle)
        round, contrast, labels = self.round, self.contrast, self.round.layout.score_labels
        assert round.reference is not None and contrast is not None
        verdict = self.verdict(round.trusted and not self.broken)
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
            "inconclusive": ending.unresolved,
        }
        shifts = reach[: len(labels)][contrast.tested[MEAN, : len(labels)]]
        untested = int((~contrast.tested).sum())
        precision = f"{shifts.max(initial=0):.2g} conditional sd in any unconstrained parameter"
        precision += f"; {untested} heavy-tailed scores left out" if untested else ""
        reason = (
            reasons.get(verdict) or f"given the other parameters, {diagnose(findings, against)}"
        )
        return CheckResult(
            CHECK.name, verdict, reason, precision * round.trusted, findings=findings
        )


def _zero(like: Estimates) -> Estimates:
    none = np.zeros_like(like.value)
    return Estimates(none, like.spread, none, none + np.inf, 1, like.kurtosis, like.r_hat)


CHECK = ChainCheck("score", 0.15, (needs.model, needs.every_free_variable, needs.gradient), Score)
