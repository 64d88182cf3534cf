"""What the tests of a kernel share: starts drawn from the model, and bounded quantities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crosscheck.adapters import quantities
from crosscheck.adapters.kernel import NO_CONSTANTS, Constants, advance, with_deterministics
from crosscheck.adapters.kernel_probe import collapsed_beside_sampler
from crosscheck.adapters.parcel import Parcel
from crosscheck.adapters.quantities import length_of, side_by_side
from crosscheck.adapters.simulation import simulate
from crosscheck.adapters.trial import Trial
from crosscheck.checks.context import Context
from crosscheck.draws import Arrays
from crosscheck.stats.tally import LARGEST, Grid

PILOT_POINTS = 2_000
MOST_VALUES_A_TASK = 1_000_000
BOUND_SCALE = 1.5  # pilot sds at which tanh starts to flatten


@dataclass(frozen=True)
class Probe:
    """Functions of (parameters, data) into [-1, 1], scaled on a pilot that is not used again."""

    labels: list[str]
    grid: Grid

    @classmethod
    def from_pilot(cls, trial: Trial, check: str) -> "Probe":
        points = min(PILOT_POINTS, max(200, largest_batch(trial)))
        params, data = simulate(trial, points, trial.rng(check, "pilot"))
        labels, values = _raw(trial, params, data)
        return cls(labels + [f"the square of {label}" for label in labels], Grid.from_pilot(values))

    def __call__(self, trial: Trial, params: Arrays, data: Arrays) -> np.ndarray:
        # NaN becomes 0, which is still a function of the state alone.
        z = self.grid.bounded(_raw(trial, params, data, False)[1], LARGEST)
        z *= ~self.grid.constant / BOUND_SCALE
        both = np.empty((len(z), 2 * z.shape[1]), order="F")
        bounded, squares = np.hsplit(both, 2)
        np.square(np.tanh(z, out=bounded), out=squares)
        squares *= 2
        squares -= 1
        return both


def kernel_trial(context: Context, check: str) -> Trial:
    """The trial, less the sampler's variables that its kernel collapses.

    These stay at their start, so a right kernel would change their joint law with the rest.
    """
    trial = context.trial
    if trial.code.sampler is None or trial.code.is_ours:
        return trial
    collapsed = context.one(check, partial(collapsed_beside_sampler, trial))
    shared, judged, implied = (
        tuple(name for name in names if name not in collapsed)
        for names in (trial.shared, trial.judged, trial.implied)
    )
    if not (collapsed and judged):
        return trial
    if trial.code.quantities:  # they may need what is left out
        trial = replace(trial, parcel=Parcel.of(replace(trial.code, quantities={})))
    return trial.sharing(shared, judged, implied)


def largest_batch(trial: Trial) -> int:
    size = 4 * trial.width + sum(trial.target.data[name].size for name in trial.target.observed)
    return int(np.clip(MOST_VALUES_A_TASK // size, 16, 2_048))


def moved(
    trial: Trial,
    blocks: Sequence[str],
    params: Arrays,
    data: Arrays,
    rng: np.random.Generator,
    constants: Constants = NO_CONSTANTS,
) -> Arrays:
    """The replicates after `blocks`, with their Deterministics brought up to date."""
    ends = advance(trial.code, blocks, params, data, rng, trial.shared, constants)
    ends = quantities.typed(trial, ends)
    return params | with_deterministics(trial.target, ends, quantities.observed_part(trial, data))


def _raw(
    trial: Trial, params: Arrays, data: Arrays, named: bool = True
) -> tuple[list[str], np.ndarray]:
    rows = length_of(params)
    params = {name: np.asfortranarray(params[name]) for name in trial.shared}
    own = quantities.parameters(trial, params, data) | quantities.user_quantities(
        trial, params, data
    )
    joint, _, gradients = quantities.joint_quantities(trial, params, data, scores=True)
    columns = [*own.values(), *joint.values(), *gradients.values()]
    labels = []
    if named:
        labels = [
            *trial.labels(own),
            *trial.labels(joint),
            *(f"the score of {x}" for x in trial.labels(gradients)),
        ]
    return labels, side_by_side(columns, rows)
