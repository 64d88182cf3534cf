"""What the tests of a kernel share: bounded quantities, and steps from a batch of starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crosscheck.context import Context
from crosscheck.draws import Arrays
from crosscheck.labels import Label, score_of, square_of
from crosscheck.pickling import Pickled
from crosscheck.simulation.starts import Starts
from crosscheck.stats.tally import LARGEST, Grid
from crosscheck.subject import quantities
from crosscheck.subject.kernel import NO_CONSTANTS, Constants, advance, with_deterministics
from crosscheck.subject.kernel_pilot import collapsed_beside_sampler
from crosscheck.subject.quantities import length_of, side_by_side
from crosscheck.subject.subject import Subject

PILOT_POINTS = 2_000
MOST_VALUES_A_TASK = 1_000_000
BOUND_SCALE = 1.5  # pilot sds at which tanh starts to flatten


@dataclass(frozen=True)
class TestFunctions:
    """Functions of (parameters, data) into [-1, 1], scaled on starts that decide nothing."""

    labels: list[Label]
    grid: Grid

    @classmethod
    def from_pilot(cls, subject: Subject, starts: Starts, check: str) -> TestFunctions:
        params, data = starts.draw(subject, subject.rng(check, "pilot"))
        labels, values = _raw(subject, params, data)
        return cls(labels + list(map(square_of, labels)), Grid.from_pilot(values))

    def __call__(self, subject: Subject, params: Arrays, data: Arrays) -> np.ndarray:
        # NaN becomes 0, which is still a function of the state alone.
        z = self.grid.bounded(_raw(subject, params, data, False)[1], LARGEST)
        z *= ~self.grid.constant / BOUND_SCALE
        both = np.empty((len(z), 2 * z.shape[1]), order="F")
        bounded, squares = np.hsplit(both, 2)
        np.square(np.tanh(z, out=bounded), out=squares)
        squares *= 2
        squares -= 1
        return both


def functions_for(context: Context, subject: Subject, starts: Starts, check: str) -> TestFunctions:
    """Scaled on starts like these."""
    pilot = starts.resized(min(PILOT_POINTS, max(200, largest_batch(subject))))
    return context.one(check, partial(TestFunctions.from_pilot, subject, pilot, check))


def kernel_subject(context: Context, check: str) -> Subject:
    """The subject, less the sampler's variables that its kernel collapses.

    These stay at their start, so a right kernel would change their joint law with the rest.
    """
    subject = context.subject
    if subject.code.sampler is None or subject.code.is_ours:
        return subject
    collapsed = context.one(check, partial(collapsed_beside_sampler, subject))
    shared, judged, implied = (
        tuple(name for name in names if name not in collapsed)
        for names in (subject.shared, subject.judged, subject.implied)
    )
    if not (collapsed and judged):
        return subject
    if subject.code.quantities:  # they may need what is left out
        subject = replace(subject, pickled_code=Pickled.of(replace(subject.code, quantities={})))
    return subject.sharing(shared, judged, implied)


def largest_batch(subject: Subject) -> int:
    """The replicates that one task may hold in memory."""
    size = 4 * subject.width + sum(
        subject.target.data[name].size for name in subject.target.observed
    )
    return int(np.clip(MOST_VALUES_A_TASK // size, 16, 2_048))


def moved(
    subject: Subject,
    blocks: Sequence[str],
    params: Arrays,
    data: Arrays,
    rng: np.random.Generator,
    constants: Constants = NO_CONSTANTS,
) -> Arrays:
    """The replicates after `blocks`, with their Deterministics brought up to date."""
    ends = advance(subject.code, blocks, params, data, rng, subject.shared, constants)
    ends = quantities.typed(subject, ends)
    return params | with_deterministics(
        subject.target, ends, quantities.observed_part(subject, data)
    )


def _raw(
    subject: Subject, params: Arrays, data: Arrays, named: bool = True
) -> tuple[list[Label], np.ndarray]:
    rows = length_of(params)
    params = {name: np.asfortranarray(params[name]) for name in subject.shared}
    own = quantities.judged_quantities(subject, params, data)
    joint, _, gradients = quantities.joint_quantities(subject, params, data, scores=True)
    columns = [*own.values(), *joint.values(), *gradients.values()]
    labels = []
    if named:
        labels = [
            *subject.labels(own),
            *subject.labels(joint),
            *map(score_of, subject.labels(gradients)),
        ]
    return labels, side_by_side(columns, rows)
