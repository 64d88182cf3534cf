"""Gandy & Scott's (2020) exact rank test, after Besag & Clifford (1989).

The truth is put at a random place in a short chain, which is run out from it both ways. Its rank
in that chain is uniform if the block is reversible; a right sweep in fixed order is not.
A block that reads latents stays reversible in the model's variables if each step draws them anew.
Where the truths come from the posterior, fresh ones must show the same pattern of ranks.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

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
from crosscheck.stats.ranks import Uniformity, histogram, rank_among
from crosscheck.subject.code import seed_global_generators
from crosscheck.subject.kernel import Constants
from crosscheck.subject.subject import Subject

LENGTH = 6
DRIFT_A_SHIFT = 0.8  # of a rank's weight, for a shift of one sd


def _run(context: Context) -> CheckResult:
    reversible, starts = context.given.reversible, find_starts(context)
    subject = kernel_subject(context, "rank")
    lead_ins = lead_ins_for(context, subject, starts, "rank")
    usable = {
        block: lead_in
        for block in reversible
        if (lead_in := lead_ins.blocks.get(block)) and lead_in.conditional and not lead_in.moves
    }
    untested = {
        block: "it changes none of the model's variables"
        if block in lead_ins.drawing
        else "it reads a latent entry that no block of its own draws from its conditional"
        for block in reversible
        if block not in usable
    }
    left_out = [f"block {block} is not tested: {why}" for block, why in untested.items()]
    if not usable:
        raise NotApplicable("; ".join(left_out[:MOST_NAMED]))
    replicates = min(lead_ins.affordable(starts.count, lead_in) for lead_in in usable.values())
    starts, size = starts.resized(replicates), largest_batch(subject)
    level = starts.level(context.alpha) / len(usable)
    functions = functions_for(context, subject, starts, "rank")
    findings, suspects = {}, {}
    for block, lead_in in usable.items():
        ranks = partial(_ranks, subject, functions, (*lead_in.steps, block), lead_ins.constants)
        tasks = [partial(_rank_counts, ranks, part) for part in starts.parts(size)]
        test = Uniformity(np.asarray(sum(context.work.run(f"rank: {block}", tasks))))
        column, failed = int(test.smallest_p.argmin()), bool(test.rejected(level).any())
        reason = (
            f"in block {block} the ranks of {functions.labels[column]} are not uniform" * failed
        )
        p_value = min(1.0, float(test.smallest_p[column]) * test.tests)
        findings[block] = Finding(
            block, "fail" if failed else "pass", reason, "rank", p_value=p_value
        )
        if failed and not starts.exact:
            excess = test.counts[column] - replicates / LENGTH
            measure = partial(_weighed, ranks, column, excess / np.abs(excess).max())
            suspects[block] = Suspect(measure, context.alpha / len(usable))
    confirm(context, starts, size, list(suspects.values()))
    chains = dict.fromkeys(usable, replicates)
    for block, suspect in suspects.items():
        suspect.amend(findings[block])
        chains[block] += suspect.count
    verdict = worst(finding.verdict for finding in findings.values())
    reasons = [f.reason for f in findings.values() if f.verdict == verdict][:MOST_NAMED]
    if verdict == "pass":
        uniform = f"the ranks are uniform in every {'tested' if untested else 'reversible'} block"
        reasons = [uniform, *left_out[:MOST_NAMED]]
    elif verdict == "fail":
        reasons[-1] += f": it is wrong, or not reversible. {usual_causes(['kernel'])}"
    shift = max(
        test.detectable_shift(level),
        confirmable_drift(starts, context.alpha / len(usable)) / DRIFT_A_SHIFT,
    )
    calls = sum(chains[block] * (1 + len(lead_in.steps)) for block, lead_in in usable.items())
    skipped = [Finding(block, "skipped", why, "rank") for block, why in untested.items()]
    return starts.described(
        CheckResult(
            CHECK.name,
            verdict,
            "; ".join(reasons),
            f"a shift of about {shift:.2g} of a move's size, "
            f"from {replicates:,} chains of {LENGTH}",
            sweeps=(LENGTH - 1) * calls // len(subject.code.blocks) + round(lead_ins.pilot_sweeps),
            findings=[*findings.values(), *skipped],
        )
    )


def _rank_counts(ranks: Callable[[Starts], np.ndarray], starts: Starts) -> np.ndarray:
    return histogram(ranks(starts), LENGTH)


def _weighed(
    ranks: Callable[[Starts], np.ndarray], column: int, weights: np.ndarray, starts: Starts
) -> np.ndarray:
    """The weight of each start's rank. The weights sum to zero."""
    return weights[ranks(starts)[:, column]]


def _ranks(
    subject: Subject, functions: TestFunctions, steps: Blocks, constants: Constants, starts: Starts
) -> np.ndarray:
    """(start, quantity)."""
    rng = subject.rng("rank", steps[-1], starts.first)
    seed_global_generators(rng)
    truths, data = starts.draw(subject, rng)
    place, params, others = rng.integers(LENGTH, size=starts.count), truths, []
    for step in range(LENGTH - 1):
        turn = place == step  # that many steps one way are done: start the other way
        params = {
            name: np.where(turn.reshape(-1, *[1] * (values.ndim - 1)), truths[name], values)
            for name, values in params.items()
        }
        params = moved(subject, steps, params, data, rng, constants)
        others.append(functions(subject, params, data))
    half = len(functions.labels) // 2
    # Rounding, as in recentring, must not decide a tie.
    truth, draws = functions(subject, truths, data)[:, :half], np.stack(others, axis=1)[..., :half]
    return rank_among(truth.round(9), draws.round(9), rng)


CHECK = StandaloneCheck(
    "rank",
    0.05,
    (needs.sampler, needs.kernel, needs.reversible_blocks),
    _run,
    default=False,
    excuses=(doubtful_simulation, wrong_simulator),
)
