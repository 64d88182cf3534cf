"""Gandy & Scott's (2020) two-sample test: end states against an independent sample of the model.

Kolmogorov-Smirnov statistics are taken on a fine grid, which keeps memory flat and can only make
the test conservative. Starts from the posterior are their own second sample, and fresh ones must
confirm the largest difference.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy  # its parts load on use

from crosscheck import needs
from crosscheck.context import Context
from crosscheck.declaration import StandaloneCheck
from crosscheck.diagnosis import MOST_NAMED, usual_causes
from crosscheck.errors import NotApplicable
from crosscheck.results import CheckResult, Finding, worst
from crosscheck.simulation.confirmation import Suspect, confirm, confirmable_drift
from crosscheck.simulation.excuses import doubtful_simulation, wrong_simulator
from crosscheck.simulation.latents import Blocks, lead_ins_for
from crosscheck.simulation.starts import Starts, find_starts
from crosscheck.simulation.test_functions import (
    TestFunctions,
    functions_for,
    kernel_subject,
    largest_batch,
    moved,
)
from crosscheck.stats.ranks import histogram
from crosscheck.subject.code import seed_global_generators
from crosscheck.subject.kernel import Constants
from crosscheck.subject.subject import Subject

CELLS, STEPS = 256, 5


def _run(context: Context) -> CheckResult:
    starts = find_starts(context)
    subject, steps = kernel_subject(context, "two_sample"), context.settings.steps or STEPS
    lead_ins = lead_ins_for(context, subject, starts, "two_sample")
    if (lead_in := lead_ins.sweep) is None:
        raise NotApplicable(lead_ins.obstacle)
    starts = starts.resized(replicates := lead_ins.affordable(starts.count, lead_in))
    size, blocks = largest_batch(subject), lead_in.steps + tuple(subject.code.blocks) * steps
    functions = functions_for(context, subject, starts, "two_sample")
    cells = partial(_cells, subject, functions, blocks, lead_ins.constants)
    tasks = [partial(_cell_excess, cells, part) for part in starts.parts(size)]
    excess = np.asarray(sum(context.work.run(f"two_sample: {replicates:,} replicates", tasks)))
    distance, p_values = ks_test(excess, replicates)
    level = starts.level(context.alpha) / len(p_values)
    findings = [
        Finding(
            label,
            "fail" if p < level else "pass",
            f"the distribution of {label} differs by {d:.2g} after {steps} steps",
            "KS distance",
            float(d),
            p_value=float(p),
        )
        for label, d, p in zip(functions.labels, distance, p_values, strict=False)
    ]
    again = 0
    if not starts.exact and p_values.min() < level:
        column = int(distance.argmax())
        gaps = excess[column].cumsum()
        cell = int(np.abs(gaps).argmax())
        suspect = Suspect(partial(_gap, cells, column, cell, np.sign(gaps[cell])), context.alpha)
        confirm(context, starts, size, [suspect])
        for finding in findings:
            finding.verdict = "pass"  # the others were not tested again
        suspect.amend(findings[column])
        again = suspect.count
    verdict = worst(finding.verdict for finding in findings)
    reason = "end states and draws from the model cannot be told apart"
    if verdict != "pass":
        named = sorted(
            (f for f in findings if f.verdict == verdict), key=lambda f: -(f.estimate or 0)
        )
        reason = "; ".join(f.reason for f in named[:MOST_NAMED])
        reason += f". {usual_causes(['kernel'])}" * (verdict == "fail")
    reach = (scipy.stats.kstwobign.isf(level) + 1.645 / 2) * np.sqrt(2 / replicates)
    reach = max(reach, confirmable_drift(starts, context.alpha) / np.sqrt(2))
    sweeps = (replicates + again) * (steps + lead_ins.sweeps(lead_in)) + lead_ins.pilot_sweeps
    precision = f"a difference of {reach:.2g} in any CDF, from {replicates:,} replicates"
    return starts.described(
        CheckResult(CHECK.name, verdict, reason, precision, sweeps=round(sweeps), findings=findings)
    )


def ks_test(excess: np.ndarray, replicates: int) -> tuple[np.ndarray, np.ndarray]:
    """Each quantity's distance and p-value, from the two samples' difference in each cell."""
    distance = np.abs(excess.cumsum(axis=1)).max(axis=1) / replicates
    return distance, scipy.stats.kstwobign.sf(distance * np.sqrt(replicates / 2))


def _cells(
    subject: Subject, functions: TestFunctions, blocks: Blocks, constants: Constants, starts: Starts
) -> np.ndarray:
    """(sample, start, quantity): the cells of the end states, and of a second draw of starts."""
    rng = subject.rng("two_sample", starts.first)
    seed_global_generators(rng)
    params, data = starts.draw(subject, rng)
    ends = functions(subject, moved(subject, blocks, params, data, rng, constants), data)
    values = np.array([ends, functions(subject, *starts.draw(subject, rng))])
    values = values[..., : ends.shape[1] // 2]  # a CDF already speaks for the squares
    return np.minimum((values + 1) * CELLS / 2, CELLS - 1).astype(int)


def _cell_excess(cells: Callable[[Starts], np.ndarray], starts: Starts) -> np.ndarray:
    """(quantity, cell): the end states' counts less the second sample's."""
    ends, others = cells(starts)
    return histogram(ends, CELLS) - histogram(others, CELLS)


def _gap(
    cells: Callable[[Starts], np.ndarray], column: int, cell: int, sign: float, starts: Starts
) -> np.ndarray:
    """Each start's part in the difference of two CDFs at one cell."""
    ends, others = (cells(starts)[..., column] <= cell).astype(float)
    return sign * (ends - others)


CHECK = StandaloneCheck(
    "two_sample",
    0.05,
    (needs.sampler, needs.kernel),
    _run,
    default=False,
    excuses=(doubtful_simulation, wrong_simulator),
)
