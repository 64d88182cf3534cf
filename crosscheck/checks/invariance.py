"""Paired invariance: from (theta, y) drawn from the model, steps must leave the law unchanged.

For bounded g, g(end) - g(start) then has mean exactly zero, whether or not the kernel is
reversible. Pairing removes the prior's variance, which swamps a two-sample test, and betting on
the differences gives evidence that is valid at every sample size. Redrawing y between steps
(Geweke 2004) stays valid and lets a wrong prior show.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from crosscheck import needs
from crosscheck.context import Context
from crosscheck.declaration import StandaloneCheck
from crosscheck.diagnosis import usual_causes
from crosscheck.draws import Arrays
from crosscheck.errors import NotApplicable
from crosscheck.labels import Kind, Label, as_label
from crosscheck.results import CheckResult, Finding
from crosscheck.simulation.excuses import doubtful_simulation, wrong_simulator
from crosscheck.simulation.latents import LeadIn, LeadIns, find_lead_ins
from crosscheck.simulation.prior import simulate
from crosscheck.simulation.test_functions import TestFunctions, kernel_subject, largest_batch, moved
from crosscheck.stats.betting import PairedSums
from crosscheck.subject.code import seed_global_generators
from crosscheck.subject.kernel import Constants
from crosscheck.subject.kernel_pilot import forgotten_beside_sampler
from crosscheck.subject.quantities import length_of
from crosscheck.subject.subject import Subject

SWEEP, CARRIED, REDRAWN = "the whole sweep", "several sweeps", "sweeps with the data redrawn"
WHOLE = (SWEEP, CARRIED, REDRAWN)
# One sweep gives the most evidence for its cost, so it goes first and gets half of alpha. The
# other routes follow on a share of its budget: they are for what one sweep cannot show.
SIDE_SHARE, CARRIED_STEPS, SIDE_STEPS = 8, 4, 2
FIRST_BATCH, TASKS_A_ROUND = 32, 4
# To locate a fault, blocks run on for this multiple of the replicates that first showed one.
LOCATING, MOST_LOCATING = 5, 4


@dataclass(frozen=True)
class Route:
    """One way of moving the replicates."""

    label: str
    blocks: tuple[str, ...]  # of one step
    steps: int
    lead_in: LeadIn  # draws the latent entries, at the start and after each change of data
    decides: bool = True
    whole_budget: bool = False

    @property
    def calls(self) -> int:
        starts = self.steps if self.label == REDRAWN else 1
        return starts * len(self.lead_in.steps) + self.steps * len(self.blocks)

    @property
    def involved(self) -> set[str]:
        return {*self.lead_in.steps, *self.blocks}


@dataclass
class EvidencePath:
    """A route's evidence so far."""

    route: Route
    log_threshold: float
    sums: PairedSums | None = None
    replicates: list[int] = field(default_factory=list)
    log_evidence: list[float] = field(default_factory=list)
    crossed: bool = False

    @property
    def count(self) -> int:
        return self.sums.count if self.sums else 0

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
    alpha, suspected = context.alpha, context.suspected
    subject, settings = kernel_subject(context, "invariance"), context.settings
    lead_ins = context.one("invariance: private entries", partial(find_lead_ins, subject))
    routes = _routes(subject, lead_ins, context.given.standalone, settings.steps or 1)
    if not any(route.decides or suspected for route in routes):
        raise NotApplicable(lead_ins.obstacle)
    budget = lead_ins.affordable(settings.kernel_replicates, routes[0].lead_in)
    sides = max(1, sum(route.decides for route in routes if route.label != SWEEP))
    paths = [
        EvidencePath(r, math.log(2 * (1 if r.label == SWEEP else sides) / alpha)) for r in routes
    ]
    functions = context.one("invariance", partial(TestFunctions.from_pilot, subject, "invariance"))
    done, sweeps, sweeps_to_fail = 0, lead_ins.pilot_sweeps, None
    while wanting := _wanting(paths, budget, suspected):
        routes, wanted = [path.route for path, _ in wanting], max(more for _, more in wanting)
        size = int(np.clip(done // (2 * TASKS_A_ROUND), FIRST_BATCH, largest_batch(subject)))
        limit = done + min(wanted, size * max(TASKS_A_ROUND, done // (4 * size)))
        tasks = [
            partial(
                _paired,
                subject,
                functions,
                routes,
                lead_ins.constants,
                first,
                min(size, limit - first),
            )
            for first in range(done, limit, size)
        ]
        for sums in context.work.run(f"invariance: {limit:,} replicates", tasks):
            for path in (path for path in paths if path.route.label in sums):
                route, more = path.route, sums[path.route.label]
                sweeps += more.count * route.calls / lead_ins.sweep_length
                if not path.crossed:
                    path.add(more)
            if sweeps_to_fail is None and any(p.crossed and p.route.decides for p in paths):
                sweeps_to_fail = round(sweeps)
        done = limit
    result = _judge(
        [path for path in paths if path.sums],
        functions,
        list(subject.code.blocks),
        lead_ins.obstacle,
    )
    if collapsed := [name for name in subject.missing if name in context.subject.shared]:
        why = "the kernel neither reads nor moves it, so it is taken to be integrated out"
        result.findings += [Finding(name, "skipped", why) for name in collapsed]
    result.sweeps, result.details["sweeps_to_fail"] = round(sweeps), sweeps_to_fail
    return result


def _routes(
    subject: Subject, lead_ins: LeadIns, standalone: Collection[str], steps: int
) -> list[Route]:
    blocks, side_steps, routes = tuple(subject.code.blocks), max(steps, SIDE_STEPS), []
    if lead_in := lead_ins.sweep:
        routes.append(Route(SWEEP, blocks, steps, lead_in, whole_budget=True))
    if lead_in and not lead_ins.burn_in:  # a burn-in shows all that these would
        # Only a later sweep can be misled by what an earlier one left in the state.
        private = subject.code.init is not None
        routes.append(
            Route(CARRIED, blocks, steps + CARRIED_STEPS - 1, lead_in, whole_budget=private)
        )
        if not (subject.missing or subject.code.simulator or subject.target.obstacle_to_new_data):
            routes.append(Route(REDRAWN, blocks, side_steps, lead_in))
    for block, lead_in in lead_ins.blocks.items() if len(blocks) > 1 else ():
        decides = lead_in.conditional and {block, *lead_in.moves} <= set(standalone)
        routes.append(Route(block, (block,), side_steps, lead_in, decides))
    return routes


def _wanting(
    paths: list[EvidencePath], budget: int, suspected: bool
) -> list[tuple[EvidencePath, int]]:
    """The paths to go on with, and how many more replicates each may have."""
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
    first: int,
    count: int,
) -> dict[str, PairedSums]:
    params, data = simulate(subject, count, subject.rng("invariance", "simulate", first))
    start, sums = functions(subject, params, data), {}
    for route in routes:
        rng = subject.rng("invariance", route.label, first)
        seed_global_generators(rng)
        if route.label == REDRAWN:
            end = functions(subject, *_with_redraws(subject, route, params, data, rng, constants))
        else:
            blocks = route.lead_in.steps + route.blocks * route.steps
            end = functions(subject, moved(subject, blocks, params, data, rng, constants), data)
        sums[route.label] = PairedSums.of(end - start)
    return sums


def _with_redraws(
    subject: Subject,
    route: Route,
    params: Arrays,
    data: Arrays,
    rng: np.random.Generator,
    constants: Constants,
) -> tuple[Arrays, Arrays]:
    target, blocks = subject.target, route.lead_in.steps + route.blocks
    params = moved(subject, blocks, params, data, rng, constants)
    for _ in range(route.steps - 1):
        try:
            observed = target.simulate_data({n: params[n] for n in target.free}, rng)
        except ValueError, AssertionError:
            break  # the kernel left the support, which the differences so far will show
        data = target.data_with(observed, length_of(params))
        params = moved(subject, blocks, params, data, rng, constants)
    return params, data


def _judge(
    paths: list[EvidencePath], functions: TestFunctions, blocks: list[str], obstacle: str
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
    drift = sweep.detectable_drift(paths[0].log_threshold)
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
    return CheckResult(
        CHECK.name,
        "fail" if failed else "skipped" if obstacle else "pass",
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
    assert path.sums is not None
    sums, label = path.sums, path.route.label
    p_value = math.exp(-max(0.0, *path.log_evidence))
    if not path.crossed:
        return Finding(
            label, "pass", f"no drift in {sums.count:,} replicates", "drift", p_value=p_value
        )
    column = int(sums.log_evidence_by_quantity.argmax())
    drift = float(sums.drift[column])
    reason = (
        f"under {label}, {functions.labels[column]} {'rises' if drift > 0 else 'falls'} by "
        f"{abs(drift):.2g} of a move's size ({_meaning(functions.labels[column], drift)}"
        f"seen after {sums.count:,} replicates)"
    )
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
    (needs.sampler, needs.kernel, needs.prior_draws),
    _run,
    excuses=(doubtful_simulation, wrong_simulator),
    locates=True,
)
