"""What changed between two runs, beyond their Monte Carlo error."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from scipy import special

from crosscheck.reporting import wording
from crosscheck.reporting.pooling import ALPHA, DEGREES_OF_FREEDOM
from crosscheck.results import Finding, RunResult, SubjectResult

ABSENT = "(absent)"


@dataclass
class Change:
    what: str
    before: object
    after: object


@dataclass
class Move:
    """One estimate in both runs. In `finding`, the first run is the reference."""

    subject: str
    finding: Finding
    same_seed: bool

    @property
    def score(self) -> float:
        return abs(self.finding.difference or 0.0) / (self.finding.error or math.inf)


@dataclass
class Changes:
    verdicts: list[Change]
    setup: list[Change]
    compared: list[Move]
    left_out: list[str]  # quantities with no mean or sd to compare

    @property
    def limit(self) -> float:
        """In standard errors, with Bonferroni's allowance for the number of estimates."""
        tail = ALPHA / (2 * max(len(self.compared), 1))
        return float(-special.stdtrit(DEGREES_OF_FREEDOM, tail))

    @property
    def moved(self) -> list[Move]:
        limit = self.limit
        return sorted((m for m in self.compared if m.score > limit), key=lambda m: -m.score)

    @property
    def unrepeated(self) -> list[str]:
        """Subjects whose estimates differ at all, though the seed is the same."""
        differing = (m for m in self.compared if m.finding.estimate != m.finding.reference)
        return list(dict.fromkeys(move.subject for move in differing if move.same_seed))


def compare_runs(before: RunResult, after: RunResult) -> Changes:
    """What changed between two runs, for the subjects that they share."""
    earlier = {subject.name: subject for subject in before.subjects}
    pairs = [(earlier[new.name], new) for new in after.subjects if new.name in earlier]
    verdicts = _changed(_verdicts(before), _verdicts(after))
    setup = _changed(_setup(before), _setup(after))
    for old, new in pairs:
        checks = [{f"{s.name}: {c.name}": c.verdict for c in s.checks} for s in (old, new)]
        verdicts += _changed(*checks)
        setup += _changed(*({f"{s.name}: fingerprint": s.fingerprint[:12]} for s in (old, new)))
    compared = [move for pair in pairs for move in _moves(*pair)]
    covered = {(move.subject, move.finding.quantity) for move in compared}
    left_out = [
        f"{new.name}: {quantity}"
        for _, new in pairs
        for quantity in wording.own_estimates(new)
        if (new.name, quantity) not in covered
    ]
    return Changes(verdicts, setup, compared, left_out)


def _verdicts(run: RunResult) -> dict[str, str]:
    return {"whole run": run.verdict} | {subject.name: subject.verdict for subject in run.subjects}


def _setup(run: RunResult) -> dict[str, Any]:
    return (
        {"seed": run.seed, "profile": run.profile, "commit": wording.short_commit(run.commit)}
        | {f"version of {name}": version for name, version in run.versions.items()}
        | {f"setting {name}": value for name, value in run.settings.items()}
    )


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[Change]:
    changes = (Change(k, before.get(k, ABSENT), after.get(k, ABSENT)) for k in {**before, **after})
    return [change for change in changes if change.before != change.after]


def _estimates(subject: SubjectResult) -> dict[tuple[str, str], tuple[float, float]]:
    """{(quantity, statistic): (value, error)}; the error of an sd is that of its log.

    Quantiles are left out: their errors describe a test on the scale of probabilities, and would
    understate how far the printed value can jump.
    """
    found = {}
    checks = wording.by_name(subject)
    # Errors in the first two include the other side's, which is safe; sharper ones replace them.
    findings = [
        f
        for name in ("drift", "agreement", "exact")
        if name in checks
        for f in checks[name].findings
    ]
    for finding in findings:
        scale = {"sd": 1.0, "mean": _posterior_sd(finding)}.get(finding.statistic)
        if finding.estimate is not None and finding.error and scale:
            found[finding.quantity, finding.statistic] = finding.estimate, finding.error * scale
    # A quantity that was compared, but not by its mean, may have no mean to estimate.
    meanless = {f.quantity for f in findings} - {
        f.quantity for f in findings if f.statistic == "mean"
    }
    for quantity, estimate in wording.own_estimates(subject).items():
        if quantity not in meanless and estimate.mean is not None and estimate.mcse:
            found[quantity, "mean"] = estimate.mean, estimate.mcse
    return found


def _posterior_sd(finding: Finding) -> float | None:
    """The unit that a difference of means is measured in."""
    if finding.estimate is None or finding.reference is None or not finding.difference:
        return None
    return abs((finding.estimate - finding.reference) / finding.difference)


def _moves(old: SubjectResult, new: SubjectResult) -> Iterator[Move]:
    same_seed = old.seed == new.seed
    earlier = _estimates(old)
    for (quantity, statistic), (after, error_after) in _estimates(new).items():
        if (quantity, statistic) not in earlier:
            continue
        before, error_before = earlier[quantity, statistic]
        # Runs with one seed share random numbers. The sum bounds the error at any correlation.
        error = error_before + error_after if same_seed else math.hypot(error_before, error_after)
        if statistic == "mean":
            gap = after - before
        elif min(before, after) > 0:
            gap = math.log(after) - math.log(before)
        else:
            gap = 0.0 if before == after else math.inf
        finding = Finding(quantity, "pass", "", statistic, after, before, gap, error)
        yield Move(new.name, finding, same_seed)
