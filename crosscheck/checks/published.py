"""The subject's means against a published table, allowing for its own error and rounding."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from crosscheck.adapters.trial import Trial
from crosscheck.checks.comparison import Round, natural_values, some
from crosscheck.checks.diagnosis import diagnose
from crosscheck.checks.exact import require_known_label
from crosscheck.errors import InputError, NotApplicable
from crosscheck.results import CheckResult, Finding, Verdict, worst
from crosscheck.stats.contrast import Contrast
from crosscheck.stats.estimates import MEAN


class Printed(NamedTuple):
    mean: float
    error: float

    @property
    def rounding(self) -> float:
        """Half a unit of the last digit."""
        exponent = Decimal(repr(self.mean)).normalize().as_tuple().exponent
        return 0.5 * 10.0 ** min(int(exponent), 0)


def read_published(table: Any, trial: Trial) -> dict[str, Printed]:
    if hasattr(table, "columns"):
        table = (table.set_index("node") if "node" in table.columns else table).to_dict("index")
    try:
        rows = {
            str(label): Printed(
                *map(float, (row["mean"], row["mc_error"]) if isinstance(row, Mapping) else row)
            )
            for label, row in table.items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            "published must be a DataFrame with the columns mean and mc_error, "
            "or {element: (mean, mc_error)}"
        ) from None
    for label, row in rows.items():
        require_known_label("published", label, trial)
        if not (np.isfinite(row).all() and row.error >= 0):
            raise InputError(f"published has no usable mean and error for {label!r}")
    return rows


def judge_published(table: Mapping[str, Printed], round: Round, alpha: float) -> CheckResult:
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
        excess = np.maximum(
            np.abs([ours[column], theirs[column]] - np.array(row.mean)) - row.rounding, 0
        )
        p_ours, p_theirs = 2 * stats.t.sf(excess / errors, apart.dof[at])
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
            f"PyMC differs from the table too on {some(disputed)}: check the model or the table"
        )
        verdict = "fail" if verdict == "fail" else "skipped"
    reach = max(finding.error or 0 for finding in findings) * (stats.norm.isf(level / 2) + 1.645)
    return CheckResult(
        "published",
        verdict,
        diagnose(findings, "the published") if verdict == "fail" else reason,
        f"{reach:.2g} posterior sd in any mean, as the table's own error allows",
        findings=findings,
    )
