"""The words, numbers and orderings that every form of a report shares."""

import math
import re
from collections.abc import Iterable, Iterator

from crosscheck.names import some
from crosscheck.results import CheckResult, Estimate, Finding, RunResult, SubjectResult

SEVERITY = {"fail": 0, "inconclusive": 1, "pass": 2, "skipped": 3}
# The checks that set the subject's estimates beside another's, and the side that they use.
COMPARISONS = {
    "exact": "exact",
    "agreement": "reference",
    "drift": "reference",
    "published": "published",
}
MOST_BLOCKS = 12
UNTESTED = "No check tested the distribution to a stated resolution."
MISSING = "-"
MOST_NAMED = 30  # variables on a verdict's line
SPREADS = ("sd", "IQR")

# Terminal escapes, overrides of text direction, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """Control characters, other than tab and newline, written as their escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return MISSING
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def difference(finding: Finding) -> str:
    """Such as ``+0.102 +/- 0.011 sd``."""
    if finding.difference is None:
        return MISSING
    size = f"{finding.difference:+.3g}"
    if finding.error and 1e-6 < finding.error < 10 and abs(finding.difference) < 1e6:
        places = 1 - math.floor(math.log10(finding.error))  # two digits of the error
        size = f"{finding.difference:+.{places}f} +/- {finding.error:.{places}f}"
    elif finding.error is not None:
        size += f" +/- {finding.error:.2g}"
    return f"{size} {unit(finding.statistic)}".rstrip()


def unit(statistic: str) -> str:
    if statistic in SPREADS:
        return "log ratio"
    return (
        "" if statistic in ("dependence", "direction", "interaction", "gaps", "outliers") else "sd"
    )


def moment(started: str) -> str:
    """An ISO 8601 time in UTC, to the minute."""
    return f"{started[:16].replace('T', ' ')} UTC" if started else "undated"


def short_commit(commit: str) -> str:
    return re.sub(r"^([0-9a-f]{10})[0-9a-f]+", r"\1", commit)


def title(finding: Finding) -> str:
    statistic = finding.statistic + " quantile" * finding.statistic.endswith("%")
    return f"{statistic} of {finding.quantity}" if statistic else finding.quantity


def check_names(run: RunResult) -> list[str]:
    """Of all the subjects' checks, each after those that come before it in its own subject."""
    names: list[str] = []
    for subject in run.subjects:
        place = len(names)
        for check in reversed(subject.checks):
            if check.name not in names:
                names.insert(place, check.name)
            place = names.index(check.name)
    return names


def by_name(subject: SubjectResult) -> dict[str, CheckResult]:
    return {check.name: check for check in subject.checks}


def failures_first(run: RunResult) -> list[SubjectResult]:
    return sorted(run.subjects, key=lambda subject: SEVERITY[subject.verdict])


def discrepancy(finding: Finding) -> tuple[int, bool, float, float]:
    """A sort key, worst first. The size of the difference ranks p-values that underflow to 0."""
    p_value = 1.0 if finding.p_value is None else finding.p_value
    # A wrong mean or spread explains wrong quantiles, so it is named first.
    secondary = finding.verdict == "fail" and finding.statistic.endswith("%")
    return SEVERITY[finding.verdict], secondary, p_value, -abs(finding.difference or 0.0)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=discrepancy)


def own_estimates(subject: SubjectResult) -> dict[str, Estimate]:
    """Of the judged quantities, by the subject; none if it made no chains."""
    return subject.sides["subject"].estimates if "subject" in subject.sides else {}


def differences(subject: SubjectResult) -> list[tuple[CheckResult, Finding]]:
    """Every comparison of an estimate, most discrepant first.

    Failures lead. Within a verdict, the model's own variables come before derived quantities, and
    a published table, whose own error shows in every run, comes last.
    """
    own = own_estimates(subject)

    def rank(pair: tuple[CheckResult, Finding]) -> tuple[object, ...]:
        check, finding = pair
        severity, *size = discrepancy(finding)
        return severity, check.name == "published", finding.quantity not in own, *size

    pairs = [
        (check, finding)
        for check in subject.checks
        if check.name in COMPARISONS and not merely_adds_power(subject, check)
        for finding in check.findings
        if finding.difference is not None
    ]
    return sorted(pairs, key=rank)


def merely_adds_power(subject: SubjectResult, check: CheckResult) -> bool:
    """Beside `agreement`, the side that is shown is its reference, and not the moved draws."""
    beside = by_name(subject).get("agreement")
    return check.name == "drift" and beside is not None and beside.verdict != "skipped"


def largest_difference(subject: SubjectResult) -> tuple[CheckResult, Finding] | None:
    return next(iter(differences(subject)), None)


def other_side(subject: SubjectResult, check: CheckResult) -> str:
    """The name of what `check` compares the subject with."""
    if merely_adds_power(subject, check):
        return "the moved sample"
    key = COMPARISONS.get(check.name, "reference")
    return subject.sides[key].label if key in subject.sides else key


def comparison(subject: SubjectResult, check: CheckResult, finding: Finding) -> str:
    return (
        f"{title(finding)}: {number(finding.estimate, 5)} against {number(finding.reference, 5)} "
        f"({other_side(subject, check)}), difference {difference(finding)}"
    )


def problems(subject: SubjectResult) -> list[CheckResult]:
    """Why the subject did not pass, failures first; empty if it did."""
    found = [check for check in subject.checks if check.verdict in ("fail", "inconclusive")]
    if subject.verdict != "pass" and not found:
        return [CheckResult("verdict", "inconclusive", UNTESTED)]
    return sorted(found, key=lambda check: SEVERITY[check.verdict])


def passed(subject: SubjectResult) -> list[str]:
    return [check.name for check in subject.checks if check.verdict == "pass"]


def sharpest(subject: SubjectResult) -> CheckResult | None:
    """The passed check with the finest resolution."""
    resolved = [c for c in subject.checks if c.verdict == "pass" and c.resolution is not None]
    return min(resolved, key=lambda check: check.resolution or 0.0, default=None)


def precision(check: CheckResult) -> str:
    if check.precision or check.resolution is None:
        return check.precision
    return f"95% power against a shift of {check.resolution:.2g} posterior sd"


def reach(run: RunResult) -> str:
    """What the least precise pass rules out; empty if nothing passed."""
    checks = [sharpest(subject) for subject in run.subjects if subject.verdict == "pass"]
    shifts = [check.resolution or 0.0 for check in checks if check]
    if not shifts:
        return ""
    return f"Each pass had 95% power against a shift of {max(shifts):.2g} posterior sd."


def skips(subjects: Iterable[SubjectResult]) -> Iterator[tuple[str, str, list[str]]]:
    """(check, reason, subjects), so that a reason which many share is given once."""
    groups: dict[tuple[str, str], list[str]] = {}
    for subject in subjects:
        for check in subject.checks:
            if check.verdict == "skipped":
                groups.setdefault((check.name, check.reason), []).append(subject.name)
    return ((name, reason, names) for (name, reason), names in groups.items())


def repeat(run: RunResult, subject: SubjectResult) -> str:
    return subject.repeat or run.command


def tally(run: RunResult) -> str:
    """Such as ``1 failed, 7 passed``."""
    verdicts: list[str] = [subject.verdict for subject in run.subjects]
    words = {"fail": "failed", "inconclusive": "inconclusive", "pass": "passed"}
    parts = [f"{verdicts.count(v)} {word}" for v, word in words.items() if v in verdicts]
    return ", ".join(parts) or "nothing was checked"


def left_out(subject: SubjectResult) -> str:
    """Such as ``not judged: tau``, for a pass that does not cover every variable."""
    names = subject.unjudged if subject.verdict == "pass" else []
    return f"not judged: {some(names, MOST_NAMED)}" if names else ""


def caveat(*subjects: SubjectResult) -> str:
    """What follows a verdict on its own line, with its leading space; mostly empty."""
    parts = [
        text + f" in {subject.name}" * (len(subjects) > 1)
        for subject in subjects
        if (text := left_out(subject))
    ]
    return f" ({'; '.join(parts)})" if parts else ""


def headline(run: RunResult) -> str:
    return f"{run.verdict.upper()}: {tally(run)}{caveat(*run.subjects)}"


def conditions(run: RunResult) -> str:
    """The seed, the profile and the bound on false alarms, in a sentence or two."""
    return (
        f"Seed {run.seed}, {run.profile} profile. "
        f"Chance of any false alarm: at most {run.false_alarm_bound:.2g}."
    )


def summary(run: RunResult) -> str:
    """The few lines that ``print(report)`` shows."""
    lines = [] if len(run.subjects) == 1 else [headline(run)]
    for subject in failures_first(run):
        lines.append(f"{subject.name}: {subject.verdict.upper()}{caveat(subject)}")
        lines += [f"  {c.verdict} {c.name}: {c.reason}" for c in problems(subject)]
        if subject.verdict == "pass" and (best := sharpest(subject)):
            lines.append(f"  passed by {best.name}, at a precision of {precision(best)}")
        elif largest := largest_difference(subject):
            lines.append(f"  most discrepant is the {comparison(subject, *largest)}")
        if subject.verdict == "inconclusive" and (names := passed(subject)):
            lines.append(f"  passed so far: {', '.join(names)}")
        if subject.verdict != "fail" and "balance" in passed(subject):
            lines += [
                f"  {block.reason}" for block in by_name(subject)["balance"].findings[:MOST_BLOCKS]
            ]
        lines += [f"  skipped {name}: {reason}" for name, reason, _ in skips([subject])]
        if subject.verdict != "pass" and repeat(run, subject):
            lines.append(f"  repeat: {repeat(run, subject)}")
    return printable("\n".join([*lines, conditions(run)]))
