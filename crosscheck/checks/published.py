"""The subject's means against a published table, allowing for its own error and rounding."""

from collections.abc import Mapping

import numpy as np
import scipy  # its parts load on use

from crosscheck import needs
from crosscheck.context import Context
from crosscheck.declaration import ChainCheck
from crosscheck.diagnosis import diagnose
from crosscheck.errors import NotApplicable
from crosscheck.names import some
from crosscheck.posterior.comparison import Round, natural_values
from crosscheck.posterior.judge import Ending, Judge, Schedule
from crosscheck.results import CheckResult, Finding, Verdict, worst
from crosscheck.stats.contrast import Contrast
from crosscheck.stats.estimates import MEAN
from crosscheck.subject.answers import Printed


class AgainstPublished(Judge):
    """Fails a mean only where the reference sides with the table."""

    def __init__(self, context: Context, _: Schedule) -> None:
        self._table, self._alpha = context.given.published or {}, context.alpha

    def result(self, ending: Ending) -> CheckResult:
        return _judge(self._table, ending.round, ending.against, self._alpha)


def _judge(table: Mapping[str, Printed], round: Round, against: str, alpha: float) -> CheckResult:
    labels = round.layout.labels
    columns = [
        i for i, label in enumerate(labels) if label in table and round.measures.usable[MEAN, i]
    ]
    if not columns:
        raise NotApplicable("the table has no judged quantity whose mean exists")
    if round.reference is None or not round.trusted:
        raise NotApplicable(
            "it needs chains that mix, and a reference that can vouch for the table"
        )
    ours, theirs = natural_values(round.subject)[MEAN], natural_values(round.reference)[MEAN]
    apart = Contrast.between(round.subject.values, round.reference.values, round.measures.usable)
    level, scale = alpha / len(columns), round.layout.grid.scale
    findings = []
    for column in columns:
        row, at = table[labels[column]], (MEAN, column)
        sd = scale[column] / round.measures.to_sds[at]
        variances = np.array([apart.first_variance[at], apart.second_variance[at]])
        errors = np.sqrt(row.error**2 + variances * scale[column] ** 2)
        distances = np.abs([ours[column], theirs[column]] - np.array(row.mean))
        for rounding in (row.rounding, row.widest_rounding):  # the reference says which it was
            excess = np.maximum(distances - rounding, 0)
            p_ours, p_theirs = 2 * scipy.stats.t.sf(excess / errors, apart.dof[at])
            if p_theirs >= level:
                break
        verdict: Verdict = "pass"
        reason = ""
        if p_ours < level and p_theirs >= level and apart.p_value[at] < level:
            verdict = "fail"
        elif min(p_ours, p_theirs) < level:
            verdict, reason = (
                "skipped",
                "the reference is no closer to the table than the sampler is",
            )
        findings.append(
            Finding(
                labels[column],
                verdict,
                reason,
                "mean",
                float(ours[column]),
                row.mean,
                float((ours[column] - row.mean) / sd),
                float(errors[0] / sd),
                float(p_ours),
            )
        )
    verdict = worst(finding.verdict for finding in findings)
    reason = "agrees with the published means"
    if disputed := [finding.quantity for finding in findings if finding.verdict == "skipped"]:
        reason = (
            f"{against} differs from the table too on {some(disputed)}: "
            "check the model or the table"
        )
        verdict = "fail" if verdict == "fail" else "skipped"
    reach = max(finding.error or 0 for finding in findings) * (
        scipy.stats.norm.isf(level / 2) + 1.645
    )
    return CheckResult(
        CHECK.name,
        verdict,
        diagnose(findings, "the published") if verdict == "fail" else reason,
        f"{reach:.2g} posterior sd in any mean, as the table's own error allows",
        findings=findings,
    )


CHECK = ChainCheck("published", 0.03, (needs.published_table,), AgainstPublished)
