"""The route to a pass by `balance`: every block balances, and the chains mix and go everywhere.

A balanced kernel keeps the posterior, but may leave part of it unvisited. So its chains must also
have been set beside a reference or our own kernel, though not to the resolution that a pass by
those would need.
"""

from collections.abc import Mapping, Sequence

from crosscheck.checks import convergence
from crosscheck.context import Context
from crosscheck.posterior.judge import Judge, SequentialJudge
from crosscheck.results import CheckResult

MARGIN = 10  # an error of e in a log density shifts a mean by about e sds


def is_balanced(audit: CheckResult | None, context: Context) -> bool:
    """Whether the code that makes the chains is the code that was audited, and all of it passed."""
    subject = context.subject
    if audit is None or subject.code.sampler is not None or subject.missing:
        return False
    coarsest = context.settings.resolution / MARGIN
    return audit.verdict == "pass" and all(
        block.verdict == "pass" and (block.estimate or 0) <= coarsest for block in audit.findings
    )


def pass_by_balance(
    audit: CheckResult,
    results: Sequence[CheckResult],
    judges: Mapping[str, Judge],
    resolution: float,
    only_looked: bool,
) -> None:
    """Gives `audit` a resolution if `results` allow, and sets aside those that merely lack one.

    With `only_looked`, the comparison was made for this route and is not one of its own.
    """

    def saw_nothing(result: CheckResult) -> bool:
        judge = judges.get(result.name)
        calm = isinstance(judge, SequentialJudge) and not judge.suspicious
        return calm and result.verdict != "fail" and result.resolution is not None

    compared = list(filter(saw_nothing, results))
    mixes = any(r.name == convergence.CHECK.name and r.verdict == "pass" for r in results)
    doubts = [r for r in results if r.verdict in ("fail", "inconclusive") and r not in compared]
    passed = any(result.verdict == "pass" for result in compared)
    if doubts or not (mixes and compared) or (passed and not only_looked):
        return
    for result in compared:
        if result.verdict == "inconclusive":
            result.verdict = "skipped"
            result.reason = (
                f"it sees no difference of {result.resolution:.2g} posterior sd, and every block "
                "balances"
            )
            result.findings = []
        result.resolution = None
    audit.resolution = resolution
    audit.reason += ", and the chains mix and leave no region unvisited"
