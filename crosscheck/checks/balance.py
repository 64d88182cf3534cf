"""Detailed balance of each block, to rounding error. Assumes that its randomness comes from `rng`.

The block is run under a scripted generator, which gives the density of each of its moves. Nothing
is simulated or fitted, and nothing has to mix. See docs/balance.md.
"""

from dataclasses import replace
from functools import partial

from crosscheck import needs
from crosscheck.balance.audit import Audit, BlockResult
from crosscheck.context import Context
from crosscheck.declaration import StandaloneCheck
from crosscheck.names import counted, some
from crosscheck.results import CheckResult, Finding, Verdict
from crosscheck.simulation.excuses import doubtful_simulation
from crosscheck.simulation.prior import simulate
from crosscheck.simulation.starts import warm_starts
from crosscheck.subject.kernel import row

DATA_SETS = 2  # simulated ones
_VERDICTS: dict[str, Verdict] = {"balanced": "pass", "wrong": "fail", "not auditable": "skipped"}


def _run(context: Context) -> CheckResult:
    audit = Audit(context.subject, context.given.standalone, context.alpha)
    audit = context.one(CHECK.name, partial(_on_observed_data, audit))
    if audit.unsettled:
        audit.subject = replace(audit.subject, starts=warm_starts(context))
        audit = context.one(CHECK.name, partial(_on_observed_data, audit))
    observed_failed = audit.failed
    if not audit.failed and audit.affordable and not needs.prior_draws(context):
        audit = context.one(CHECK.name, partial(_on_simulated_data, audit))
    result = _summary(audit)
    if audit.failed and not observed_failed:
        result.reason += ". The observed data do not show it"
    result.details["starts"] = "posterior" if observed_failed else "prior"
    return result


def _on_observed_data(audit: Audit) -> Audit:
    audit.on_observed_data(audit.subject.rng(CHECK.name))
    return audit


def _on_simulated_data(audit: Audit) -> Audit:
    rng = audit.subject.rng(CHECK.name, "simulated")
    truths, data = simulate(audit.subject, DATA_SETS, rng)
    target = audit.subject.target
    # The target's density follows only the observed entries, and a simulator may change others.
    fixed = all(
        (data[n] == target.data[n]).all() for n in target.data.keys() - target.observed.keys()
    )
    for index in range(DATA_SETS):
        if fixed and not audit.failed and truths.keys() >= set(target.free):
            audit.on_simulated_data(row(data, index), row(truths, index), rng)
    return audit


def _described(name: str, result: BlockResult) -> str:
    if result.verdict == "balanced":
        return f"block {name} balances to {result.error:.0e} at {counted(result.states, 'state')}"
    if result.verdict == "not auditable":
        return f"block {name} is not auditable: {result.reason}"
    if not result.partners:
        return f"block {name} {result.reason}"
    drawers = some(result.partners)
    return (
        f"block {name} {result.reason} (or the fault is in block {drawers}, which draws a latent)"
    )


def _summary(audit: Audit) -> CheckResult:
    results = audit.results
    findings = [
        Finding(name, _VERDICTS[r.verdict], _described(name, r), "error", r.error or None)
        for name, r in results.items()
    ]
    wrong, skipped = ([f.reason for f in findings if f.verdict == v] for v in ("fail", "skipped"))
    balanced = [result for result in results.values() if result.verdict == "balanced"]
    verdict: Verdict = "fail" if wrong else "pass" if balanced else "skipped"
    if wrong or not balanced:
        reason = "; ".join((wrong or skipped)[:3])
    elif skipped:
        reason = f"{len(balanced)} of {len(results)} blocks balance; {'; '.join(skipped[:3])}"
    else:
        reason = "every block balances"
    precision = ""
    if verdict == "pass":
        precision = (
            f"an error of {max(result.error for result in balanced):.0e} in a log density, at "
            f"{counted(min(result.states for result in balanced), 'state')} on "
            f"{counted(audit.data_sets, 'data set')}"
        )
    blamed = {b for name, r in results.items() if r.verdict == "wrong" for b in (name, *r.partners)}
    calls = {name: meter.calls for name, meter in audit.meters.items()}
    details = {
        "blocks": {
            name: {"verdict": r.verdict, "error": r.error, "states": r.states, "calls": calls[name]}
            for name, r in results.items()
        },
        "blamed": [name for name in results if name in blamed],
        "plots": {name: result.plot for name, result in results.items() if result.plot},
    }
    sweeps = -(-sum(calls.values()) // len(calls))
    return CheckResult(
        CHECK.name, verdict, reason, precision, sweeps=sweeps, findings=findings, details=details
    )


CHECK = StandaloneCheck(
    "balance",
    0.02,
    (needs.sampler, needs.blocks),
    _run,
    default=False,
    excuses=(doubtful_simulation,),
)
