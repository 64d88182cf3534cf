"""Paired invariance: from (theta, y) drawn from the model, steps must leave the law unchanged.

For bounded g, g(end) - g(start) then has mean exactly zero, whether or not the kernel is
reversible. Pairing removes the prior's variance, which swamps a two-sample test, and betting on
the differences gives evidence that is valid at every sample size. Redrawing y between steps
(Geweke 2004) stays valid and lets a wrong prior show. Where the model cannot be simulated, theta
comes from the posterior of the observed y, and fresh starts must confirm what the bets found.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from crosscheck import needs
from crosscheck.context import Context
from crosscheck.declaration import StandaloneCheck
from crosscheck.diagnosis import usual_causes
from crosscheck.errors import NotApplicable
from crosscheck.labels import Kind, Label, as_label
from crosscheck.results import CheckResult, Finding, Verdict
from crosscheck.simulation.confirmation import Suspect, confirm, confirmable_drift
from crosscheck.simulation.excuses import doubtful_simulation, wrong_simulator
from crosscheck.simulation.latents import lead_ins_for
from crosscheck.simulation.routes import REDRAWN, SWEEP, WHOLE, Route, differences, find_routes
from crosscheck.simulation.starts import Starts, find_starts
from crosscheck.simulation.test_functions import (
    TestFunctions,
    functions_for,
    kernel_subject,
    largest_batch,
)
from crosscheck.stats.betting import PairedSums
from crosscheck.subject.kernel import Constants
from crosscheck.subject.kernel_pilot import forgotten_beside_sampler
from crosscheck.subject.subject import Subject

# One sweep gives the most evidence for its cost, so it goes first and gets half of alpha. The
# other routes follow on a share of its budget: they are for what one sweep cannot show.
SIDE_SHARE = 8
FIRST_BATCH, TASKS_A_ROUND = 32, 4
# To locate a fault, blocks run on for this multiple of the replicates that first showed one.
LOCATING, MOST_LOCATING = 5, 4
LOCATING_LEVEL = 0.01  # at which fresh starts confirm the drift of a block that cannot decide


@dataclass
class EvidencePath:
    """A route's evidence so far."""

    route: Route
    log_threshold: float
    sums: PairedSums | None = None
    replicates: list[int] = field(default_factory=list)
    log_evidence: list[float] = field(default_factory=list)
    crossed: bool = False
    suspect: Suspect | None = None  # its second test, where the starts are not exact

    @property
    def count(self) -> int:
        return self.sums.count if self.sums else 0

    @property
    def leader(self) -> tuple[int, float]:
        """The function with the most evidence, and its drift."""
        assert self.sums is not None
        column = int(self.sums.log_evidence_by_quantity.argmax())
        return column, float(self.sums.drift[column])

    def add(self, sums: PairedSums) -> None:
        self.sums = self.sums + sums if self.sums else sums
        evidence = self.sums.log_evidence
        self.crossed = evidence >= self.log_threshold
        if len(self.replicates) > 1 and self.replicates[-1] < 1.05 * self.replicates[-2]:
            del self.replicates[-1], self.log_evidence[-1]  # enough points for a plot
        self.replicates.append(self.sums.count)
        self.log_evidence.append(evidence)


def _run(context: Context) -> CheckResult:
    """To stand still is invariant, and beside a sampler the kernel makes no chain to show it."""
    result, code = _test(context), context.subject.code
    if result.verdict != "fail" and code.sampler and not code.is_ours:
        task = partial(forgotten_beside_sampler, context.subject, context.settings.variables)
        if clauses := context.one(CHECK.name, task):
            result.verdict = "inconclusive"
            result.reason = (
                f"the kernel {' and '.join(clauses[:3])}: add the missing update, "
                "or name what to judge in `variables=`"
            )
    return result


def _test(context: Context) -> CheckResult:
    starts, suspected = find_starts(context), context.suspected
    subject, settings = kernel_subject(context, "invariance"), context.settings
    lead_ins = lead_ins_for(context, subject, starts, "invariance")
    routes = find_routes(subject, starts, lead_ins, context.given.standalone, settings.steps or 1)
    if not any(route.decides or suspected for route in routes):
        raise NotApplicable(lead_ins.obstacle)
    starts = starts.resized(lead_ins.affordable(starts.count, routes[0].lead_in))
    sides = max(1, sum(route.decides for route in routes if route.label != SWEEP))
    level = starts.level(context.alpha)
    paths = [
        EvidencePath(r, math.log(2 * (1 if r.label == SWEEP else sides) / level)) for r in routes
    ]
    functions = functions_for(context, subject, starts, "invariance")
    done, sweeps, sweeps_to_fail = 0, lead_ins.pilot_sweeps, None
    while wanting := _wanting(paths, starts, suspected):
        routes, wanted = [path.route for path, _ in wanting], max(more for _, more in wanting)
        size = int(np.clip(done // (2 * TASKS_A_ROUND), FIRST_BATCH, largest_batch(subject)))
        limit = done + min(wanted, size * max(TASKS_A_ROUND, done // (4 * size)))
        tasks = [
            partial(_paired, subject, functions, routes, lead_ins.constants, part)
            for part in starts.parts(size, done, limit)
        ]
        for sums in context.work.run(f"invariance: {limit:,} replicates", tasks):
            for path in (path for path in paths if path.route.label in sums):
                route, more = path.route, sums[path.route.label]
                sweeps += more.count * route.calls / lead_ins.sweep_length
                if not (path.crossed and starts.exact):
                    path.add(more)
            if sweeps_to_fail is None and any(p.crossed and p.route.decides for p in paths):
                sweeps_to_fail = round(sweeps)
        done = limit
    if not starts.exact:
        moves = partial(differences, subject, functions, constants=lead_ins.constants)
        confirm(context, starts, largest_batch(subject), _suspects(paths, moves, context.alpha))
        for path in paths:
            if path.suspect:
                path.crossed = path.suspect.confirmed
                sweeps += path.suspect.count * path.route.calls / lead_ins.sweep_length
        sweeps_to_fail = (
            round(sweeps) if any(p.crossed and p.route.decides for p in paths) else None
        )
    result = _judge(
        [path for path in paths if path.sums],
        functions,
        list(subject.code.blocks),
        lead_ins.obstacle,
        confirmable_drift(starts, context.alpha),
    )
    if collapsed := [name for name in subject.missing if name in context.subject.shared]:
        why = "the kernel neither reads nor moves it, so it is taken to be integrated out"
        result.findings += [Finding(name, "skipped", why) for name in collapsed]
    result.sweeps, result.details["sweeps_to_fail"] = round(sweeps), sweeps_to_fail
    return starts.described(result)


def _wanting(
    paths: list[EvidencePath], starts: Starts, suspected: bool
) -> list[tuple[EvidencePath, int]]:
    """The paths to go on with, and how many more replicates each may have."""
    budget = starts.count
    if not starts.exact:  # they are paid for, and a first suspicion may not be confirmed
        return [(path, budget - path.count) for path in paths if path.count < budget]
    failures = [path.count for path in paths if path.crossed and path.route.decides]
    stages = []
    if not failures:
        stages.append(([path for path in paths if path.route.whole_budget or suspected], budget))
        stages.append((paths, budget // SIDE_SHARE))
    if failures or suspected:
        blocks = [path for path in paths if path.route.label not in WHOLE]
        located = [path.count for path in blocks if path.crossed]
        first = min(located) if located else 4 * min(failures, default=budget)
        stages.append((blocks, min(LOCATING * first, MOST_LOCATING * budget)))
    for group, limit in stages:
        if wanting := [(p, limit - p.count) for p in group if p.count < limit and not p.crossed]:
            return wanting
    return []


def _paired(
    subject: Subject,
    functions: TestFunctions,
    routes: list[Route],
    constants: Constants,
    starts: Starts,
) -> dict[str, PairedSums]:
    changes = differences(subject, functions, routes, constants, starts)
    return {r.label: PairedSums.of(d) for r, d in zip(routes, changes, strict=True)}


def _suspects(
    paths: list[EvidencePath], moves: Callable[..., Iterator[np.ndarray]], alpha: float
) -> list[Suspect]:
    """Gives one to each path that crossed, for the function that drifted most."""
    chosen = [path for path in paths if path.crossed]
    deciding = sum(path.route.decides for path in chosen)
    blocks = [path for path in paths if path.route.label not in WHOLE]
    if deciding and blocks and not any(path.crossed for path in blocks):
        chosen.append(max(blocks, key=lambda path: path.log_evidence[-1]))  # to locate the fault
        deciding += chosen[-1].route.decides
    for path in chosen:
        column, drift = path.leader
        measure = partial(_along, moves, path.route, column, np.sign(drift))
        path.suspect = Suspect(measure, alpha / deciding if path.route.decides else LOCATING_LEVEL)
    return [path.suspect for path in chosen if path.suspect]


def _along(
    moves: Callable[..., Iterator[np.ndarray]],
    route: Route,
    column: int,
    sign: float,
    starts: Starts,
) -> np.ndarray:
    return sign * next(moves(routes=[route], starts=starts))[:, column]


def _judge(
    paths: list[EvidencePath],
    functions: TestFunctions,
    blocks: list[str],
    obstacle: str,
    least_drift: float,
) -> CheckResult:
    failed = any(path.crossed and path.route.decides for path in paths)
    findings = [_finding(path, functions, failed) for path in paths]
    located = _located(paths)
    blamed = [block for block in blocks if any(block in route.involved for route in located)]
    crossed = [f for f, path in zip(findings, paths, strict=True) if path.crossed]
    named = " and ".join(filter(None, [", ".join(blamed[:-1]), *blamed[-1:]]))
    named = f"block{'s' * (len(blamed) > 1)} {named}"
    if failed:
        only_redrawn = [finding.quantity for finding in crossed] == [REDRAWN]
        labels = [route.label for route in located]
        culprits = [finding for finding in crossed if finding.quantity in labels] or crossed[:1]
        reason = f"the fault is in {named}: " if blamed else ""
        if any(len(route.involved) > 1 for route in located):
            reason = (
                f"the fault is among {named}, since a wrong draw of a latent entry and a wrong "
                "use of it look alike: "
            )
        reason += "; ".join(finding.reason for finding in culprits[:3])
        reason += f". {usual_causes(['prior', 'kernel'] if only_redrawn else ['kernel'])}"
    else:
        reason = obstacle or "the whole sweep leaves the model's distribution unchanged"
        if blamed:
            effect = "changed the model's distribution" if obstacle else "did not"
            reason += (
                f"; {named} alone {effect}, which is a fault unless meant to work with another"
            )
    sweep = paths[0].sums
    assert sweep is not None
    drift = max(least_drift, sweep.detectable_drift(paths[0].log_threshold))
    seen = f"a drift of {drift:.2g} of a move's size" if drift < 1 else "gross faults only"
    details = {
        "blamed": blamed,
        "paths": [
            {
                "label": path.route.label,
                "replicates": path.replicates,
                "log_evidence": path.log_evidence,
                "log_threshold": path.log_threshold,
                "decides": path.route.decides,
            }
            for path in paths
        ],
    }
    verdict: Verdict = "fail" if failed else "skipped" if obstacle else "pass"
    if not failed and (doubts := [f for f in findings if f.verdict == "inconclusive"]):
        verdict, reason = "inconclusive", doubts[0].reason
    return CheckResult(
        CHECK.name,
        verdict,
        reason,
        f"{seen}, from {sweep.count:,} replicates",
        findings=findings,
        details=details,
    )


def _located(paths: list[EvidencePath]) -> list[Route]:
    """The blocks' routes that drift, less those that a drift in part of their lead-in explains."""
    routes = [path.route for path in paths if path.crossed and path.route.label not in WHOLE]
    return [r for r in routes if not any(other.involved < r.involved for other in routes)]


def _finding(path: EvidencePath, functions: TestFunctions, failed: bool) -> Finding:
    label, suspect, count = path.route.label, path.suspect, path.count
    (column, drift), p_value = path.leader, math.exp(-max(0.0, *path.log_evidence))
    doubt = suspect.doubt if suspect and path.route.decides else ""
    if suspect and suspect.count:
        count, p_value = count + suspect.count, suspect.p_value
        drift = math.copysign(suspect.drift, drift)  # the first figure was picked for its size
    if not (path.crossed or doubt):
        return Finding(label, "pass", f"no drift in {count:,} replicates", "drift", p_value=p_value)
    reason = (
        f"under {label}, {functions.labels[column]} {'rises' if drift > 0 else 'falls'} by "
        f"{abs(drift):.2g} of a move's size ({_meaning(functions.labels[column], drift)}"
        f"seen after {count:,} replicates)"
    )
    if doubt:
        return Finding(label, "inconclusive", f"{reason}, but {doubt}", "drift", p_value=p_value)
    return Finding(label, "fail" if failed else "skipped", reason, "drift", p_value=p_value)


def _meaning(label: Label, drift: float) -> str:
    squared = label.kind is Kind.SQUARE
    plain = as_label(label.of) if squared else label
    if plain.kind is Kind.DENSITY:
        return "" if squared else f"too {'narrow' if drift > 0 else 'wide'}; "
    name = plain.of if plain.kind is Kind.SCORE else plain
    if squared:
        return f"{name} is too {'wide' if drift > 0 else 'narrow'}; "
    upward = (drift > 0) != (plain.kind is Kind.SCORE)
    return f"{name} is shifted {'up' if upward else 'down'}; "


CHECK = StandaloneCheck(
    "invariance",
    0.15,
    (needs.sampler, needs.kernel),
    _run,
    excuses=(doubtful_simulation, wrong_simulator),
    locates=True,
)
