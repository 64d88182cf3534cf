"""What the tests of a kernel would need, predicted from one large sample of paired replicates.

Running the two-sample test with millions of replicates, many times over, costs too much. So we
measure each quantity's distribution before and after L steps once, and then simulate the test on
multinomial samples from those. Noise in the measured gaps, and treating the quantities as
independent, both flatter the two-sample test.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy import special

from crosscheck.checks.two_sample import CELLS, ks_test
from crosscheck.faults.catalogue import planted
from crosscheck.faults.study import Row
from crosscheck.labels import Kind
from crosscheck.runner.plan import plan_problem
from crosscheck.simulation.prior import simulate
from crosscheck.simulation.starts import Starts
from crosscheck.simulation.test_functions import PILOT_POINTS, TestFunctions, largest_batch, moved
from crosscheck.stats.betting import PairedSums
from crosscheck.subject.preflight import preflight
from crosscheck.subject.subject import Subject

STEPS = (1, 2, 5, 10, 20)
POWER, TRIALS, MOST_REPLICATES = 0.9, 100, 1e10
WIDEST = 8  # quantities with the largest gaps; the others only share alpha
CLEAR = 6  # standard errors, for the largest of some thousands of gaps


def predict(fault: str, sample: int, alpha: float) -> Row:
    """By L, the replicates that each test needs.

    As published, the two-sample test looks at the parameters and the log densities. Our own
    `two_sample` check looks at the scores too.
    """
    subject = plan_problem(planted(fault), {}).subjects[-1]
    subject = dataclasses.replace(subject, **preflight(subject, None)[0])
    functions = TestFunctions.from_pilot(subject, Starts(PILOT_POINTS), "gaps")
    rng = subject.rng("gaps")
    halves = [_measure(subject, functions, sample // 2, rng) for _ in range(2)]
    labels = functions.labels[: len(functions.labels) // 2]
    published = np.array([label.kind is not Kind.SCORE for label in labels])
    by_steps = {}
    for steps in STEPS:
        (first, *counts), (second, *more) = (half[steps] for half in halves)
        cells, (paired, column) = np.add(counts, more), _paired(first, second, alpha)
        by_steps[str(steps)] = {
            "published": _two_sample(*cells[:, published], alpha, rng),
            "with scores": _two_sample(*cells, alpha, rng),
            "paired": paired,
            "paired_quantity": functions.labels[column],
        }
    return {"steps": by_steps}


def _measure(
    subject: Subject, functions: TestFunctions, sample: int, rng: np.random.Generator
) -> dict[int, list]:
    """By L: paired sums, cell counts before and after, and the ends of the moves between cells."""
    totals: dict[int, list] = {}
    for first in range(0, sample, size := largest_batch(subject)):
        params, data = simulate(subject, min(size, sample - first), rng)
        start = functions(subject, params, data)
        for done, steps in zip((0, *STEPS), STEPS, strict=False):
            params = moved(subject, list(subject.code.blocks) * (steps - done), params, data, rng)
            end = functions(subject, params, data)
            spans = _counts(np.minimum(start, end)) - _counts(np.maximum(start, end))
            parts = [PairedSums.of(end - start), _counts(start), _counts(end), spans]
            old = totals.get(steps)
            totals[steps] = [a + b for a, b in zip(old, parts, strict=True)] if old else parts
    return totals


def _counts(probed: np.ndarray) -> np.ndarray:
    values = probed[:, : probed.shape[1] // 2]
    cells = np.digitize(values, np.linspace(-1, 1, CELLS + 1)[1:-1]).T
    return np.array([np.bincount(column, minlength=CELLS) for column in cells])


def _least(enough: Callable[[int], bool]) -> float:
    """The fewest replicates for which `enough(replicates)`, to within 2%."""
    low, high = 1.0, MOST_REPLICATES
    while high > 1.02 * low:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if enough(round(middle)) else (middle, high)
    return round(high)


def _two_sample(
    before: np.ndarray, after: np.ndarray, spans: np.ndarray, alpha: float, rng: np.random.Generator
) -> Row:
    gap = np.abs((after - before).cumsum(axis=1))
    widest = np.argsort(-gap.max(axis=1))[:WIDEST]
    laws = [counts[widest] / counts[0].sum() for counts in (before, after)]

    def enough(replicates: int) -> bool:
        fresh, ends = (rng.multinomial(replicates, law, (TRIALS, len(widest))) for law in laws)
        _, p_values = ks_test((ends - fresh).reshape(-1, CELLS), replicates)
        return (p_values.reshape(TRIALS, -1).min(axis=1) < alpha / len(before)).mean() >= POWER

    # A gap's variance is the number of replicates that crossed that cut.
    clear = bool((gap > CLEAR * np.sqrt(spans.cumsum(axis=1))).any())
    return {"replicates": _least(enough), "clear": clear}


def _paired(chooser: PairedSums, sums: PairedSums, alpha: float) -> tuple[float, int]:
    """For the whole sweep alone, by the normal approximation. One half of the sample picks the
    quantity and the other measures it, so that noise does not flatter this test."""
    column = int(np.abs(chooser.drift).argmax())
    mean = np.sign(chooser.total[column]) * sums.total[column] / sums.count
    square = sums.squares[column] / sums.count

    def enough(replicates: int) -> bool:
        total = replicates * mean - special.ndtri(POWER) * np.sqrt(replicates * (square - mean**2))
        unlucky = PairedSums(replicates, np.array([max(total, 0)]), np.array([replicates * square]))
        return unlucky.log_evidence >= np.log(len(sums.total) / alpha)

    return _least(enough), column
