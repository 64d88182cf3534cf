"""A subject's quantities, most discrepant first, for the page's table and plots."""

from dataclasses import dataclass

from crosscheck.reporting import wording
from crosscheck.results import CheckResult, Finding, Side, SubjectResult

SIDES = ("subject", "reference", "exact")


@dataclass
class Row:
    quantity: str
    check: CheckResult | None = None
    finding: Finding | None = None  # the quantity's most discrepant


def sides(subject: SubjectResult) -> dict[str, Side]:
    return {key: subject.sides[key] for key in SIDES if key in subject.sides}


def ranked_rows(subject: SubjectResult) -> list[Row]:
    rows: dict[str, Row] = {}
    for check, finding in wording.differences(subject):
        rows.setdefault(finding.quantity, Row(finding.quantity, check, finding))
    for side in sides(subject).values():
        for quantity in side.estimates:
            rows.setdefault(quantity, Row(quantity))
    return list(rows.values())
