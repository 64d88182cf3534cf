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

from crosscheck.adapters.code import seed_global_generators
from crosscheck.adapters.quantities import length_of
from crosscheck.adapters.simulation import simulate
from crosscheck.adapters.trial import Trial
from crosscheck.checks.context import Context
from crosscheck.checks.diagnosis import usual_causes
from crosscheck.checks.probes import Probe, largest_batch, moved
from crosscheck.draws import Arrays
from crosscheck.results import CheckResult, Finding
from crosscheck.stats.betting import PairedSums

SWEEP, REDRAWN = "the whole sweep", "the whole sweep, redrawing the data"
FIRST_BATCH, TASKS_A_ROUND = 32, 4
# To locate a fault, blocks run on for this multiple of the replicates that first showed one.
LOCATING, MOST_LOCATING = 6, 8


@dataclass(frozen=True)
class Route:
    """One way of moving the replicates."""

    label: str
    blocks: tuple[str, ...]  # of one step
    decides: bool
    redraw: bool = False


@dataclass
class Path:
    """A route's evidence so far."""

    route: Route
    sums: PairedSums | None = None
    replicates: list[int] = field(default_factory=list)
    log_evidence: list[float] = field(default_factory=list)
    crossed: bool = False

    @property
    def count(self) -> int:
        return self.sums.count if self.sums else 0

    def add(self, sums: PairedSums, log_threshold: float) -> None:
        self.sums = self.sums + sums if self.sums else sums
        evidence = self.sums.log_evidence
        self.crossed = evidence >= log_threshold
        if len(self.replicates) > 1 and self.replicates[-1] < 1.05 * self.replicates[-2]:
            del self.replicates[-1], self.log_evidence[-1]  # enough points for a plot
        self.replicates.append(self.sums.count)
        self.log_evidence.append(evidence)


def check_invariance(context: Context, standalone: Collection[str], suspected: bool) -> CheckResult:
    """`suspected` says that another check has failed, so that a fault is there to be located."""
    trial, settings = context.trial, context.settings
    paths = [Path(route) for route in _routes(trial, standalone)]
    deciding = sum(path.route.decides for path in paths)
    log_threshold = math.log(deciding / settings.alpha_for("invariance"))
    probe = context.one("invariance", partial(Probe.from_pilot, trial, "invariance"))
    done = 0
    while routes := _open_routes(paths, done, settings.kernel_replicates, suspected):
        size = int(np.clip(done // (2 * TASKS_A_ROUND), FIRST_BATCH, largest_batch(trial)))
        wanted = max(TASKS_A_ROUND, done // (2 * size))
        limit = done + wanted * size
        limit = (
            min(limit, settings.kernel_replicates) if done < settings.kernel_replicates else limit
        )
        tasks = [
            partial(_paired, trial, probe, routes, settings.steps, first, min(size, limit - first))
            for first in range(done, limit, size)
        ]
        for sums in context.work.run(f"invariance: {limit:,} replicates", tasks):
            for path in paths:
                if path.route.label in sums and not path.crossed:
                    path.add(sums[path.route.label], log_threshold)
        done = limit
    return _judge(paths, probe, log_threshold, settings.steps)


def _routes(trial: Trial, standalone: Collection[str]) -> list[Route]:
    blocks = tuple(trial.code.blocks)
    routes = [Route(SWEEP, blocks, True)]
    if not trial.missing and trial.code.simulator is None:
        routes.append(Route(REDRAWN, blocks, True, redraw=True))
    if len(blocks) > 1:
        routes += [Route(block, (block,), block in standalone) for block in blocks]
    return routes


def _open_routes(paths: list[Path], done: int, budget: int, suspected: bool) -> list[Route]:
    blocks = [path for path in paths if path.route.label not in (SWEEP, REDRAWN)]
    failures = [path.count for path in paths if path.crossed and path.route.decides]
    if not failures and done < budget:
        return [path.route for path in paths if not path.crossed]
    if not (failures or suspected):
        return []
    located = [path.count for path in blocks if path.crossed]
    first = min(located) if located else 4 * min(failures, default=budget)
    if done >= min(LOCATING * first, MOST_LOCATING * budget):
        return []
    return [p.route for p in (blocks if failures or not blocks else paths) if not p.crossed]


def _paired(
    trial: Trial, probe: Probe, routes: list[Route], steps: int, first: int, count: int
) -> dict[str, PairedSums]:
    params, data = simulate(trial, count, trial.rng("invariance", "simulate", first))
    start, sums = probe(trial, params, data), {}
    for route in routes:
        rng = trial.rng("invariance", route.label, first)
        seed_global_generators(rng)
        if route.redraw:
            end = probe(trial, *_with_redraws(trial, route, max(steps, 2), params, data, rng))
        else:
            end = probe(trial, moved(trial, route.blocks * steps, params, data, rng), data)
        sums[route.label] = PairedSums.of(end - start)
    return sums


def _with_redraws(
    trial: Trial, route: Route, steps: int, params: Arrays, data: Arrays, rng: np.random.Generator
) -> tuple[Arrays, Arrays]:
    model = trial.target
    params = moved(trial, route.blocks, params, data, rng)
    for _ in range(steps - 1):
        try:
            observed = model.graphs.simulate_data({n: params[n] for n in model.free}, rng)
        except (ValueError, AssertionError):
            break  # the kernel left the support, which the differences so far will show
        data = model.data_with(observed, length_of(params))
        params = moved(trial, route.blocks, params, data, rng)
    return params, data


def _judge(paths: list[Path], probe: Probe, log_threshold: float, steps: int) -> CheckResult:
    failed = any(path.crossed and path.route.decides for path in paths)
    findings = [_finding(path, probe, failed) for path in paths]
    blamed = [p.route.label for p in paths if p.crossed and p.route.label not in (SWEEP, REDRAWN)]
    crossed = [f for f, path in zip(findings, paths, strict=True) if path.crossed]
    named = " and ".join(filter(None, [", ".join(blamed[:-1]), *blamed[-1:]]))
    named = f"block{'s' * (len(blamed) > 1)} {named}"
    if failed:
        only_redrawn = [finding.quantity for finding in crossed] == [REDRAWN]
        culprits = [finding for finding in crossed if finding.quantity in blamed] or crossed[:1]
        reason = f"the fault is in {named}: " if blamed else ""
        reason += "; ".join(finding.reason for finding in culprits[:3])
        reason += f". {usual_causes(['prior', 'kernel'] if only_redrawn else ['kernel'])}"
    else:
        reason = "the whole sweep leaves the model's distribution unchanged"
        if blamed:
            reason += f"; {named} alone did not, which is a fault unless meant to work with another"
    sweep = paths[0].sums
    assert sweep is not None
    drift = sweep.detectable_drift(log_threshold)
    seen = f"a drift of {drift:.2g} of a move's size" if drift < 1 else "gross faults only"
    details = {
        "blamed": blamed,
        "paths": [
            {
                "label": path.route.label,
                "replicates": path.replicates,
                "log_evidence": path.log_evidence,
                "log_threshold": log_threshold,
                "decides": path.route.decides,
            }
            for path in paths
        ],
    }
    share = sum(p.count * len(p.route.blocks) for p in paths) / len(paths[0].route.blocks)
    return CheckResult(
        "invariance",
        "fail" if failed else "pass",
        reason,
        f"{seen}, from {sweep.count:,} replicates of {steps} steps",
        sweeps=round(share * steps),
        findings=findings,
        details=details,
    )


def _finding(path: Path, probe: Probe, failed: bool) -> Finding:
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
        f"{label} {'raises' if drift > 0 else 'lowers'} {probe.labels[column]} by "
        f"{abs(drift):.2g} of a move's size ({_meaning(probe.labels[column], drift)}"
        f"seen after {sums.count:,} replicates)"
    )
    return Finding(label, "fail" if failed else "skipped", reason, "drift", p_value=p_value)


def _meaning(quantity: str, drift: float) -> str:
    name = quantity.removeprefix("the square of ").removeprefix("the score of ")
    if name.startswith("log-"):
        return "" if name != quantity else f"too {'narrow' if drift > 0 else 'wide'}; "
    if quantity.startswith("the square of "):
        return f"{name} is too {'wide' if drift > 0 else 'narrow'}; "
    upward = (drift > 0) != quantity.startswith("the score of ")
    return f"{name} is shifted {'up' if upward else 'down'}; "
