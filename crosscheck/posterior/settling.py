"""Fits our kernel to a posterior, on points that it moves until they forget where they began."""

from dataclasses import dataclass

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import Unsound
from crosscheck.moves.kernel import Kernel
from crosscheck.moves.scouts import from_prior
from crosscheck.moves.surface import Points, Surface
from crosscheck.posterior.free_draws import require_no_underflow, shared_part
from crosscheck.stats.memory import Memory, Paths, normal_scores
from crosscheck.stats.tally import Grid
from crosscheck.subject.quantities import as_matrix, judged_quantities, length_of, plausible
from crosscheck.subject.subject import Subject

WALKERS, RECORDS = 256, 12  # of each stage
STAGES_TO_A_DOUBLING, MOST_SWEEPS = 2, 32  # between records
MOST_EVALUATIONS = {True: 6_000_000, False: 300_000}  # by whether the target is batched
STEADY_T = 4.5
RUNAWAY = 1e6  # times the farthest start


@dataclass(frozen=True)
class Settled:
    """A kernel, and how it did."""

    kernel: Kernel
    sweeps: int  # between records, for those to be only weakly correlated
    points: Points  # all the records of the last stage, in order of time
    slowest: str  # the quantity in which they had not forgotten their starts; or ""

    @property
    def cost(self) -> float:
        """Of one record, in evaluations of the density."""
        return self.kernel.cost * self.sweeps


@np.errstate(all="ignore")
def settle(
    subject: Subject, draws: Arrays | None, least_sweeps: int, rng: np.random.Generator
) -> Settled:
    """From these draws of the free variables, or else from dispersed starts."""
    surface = Surface(subject.target)
    recent = surface.possible(draws) if draws else _dispersed(surface, rng)
    if not len(recent):
        raise Unsound("the model's density is zero or NaN wherever our own chains were to start")
    points = recent[rng.choice(len(recent), WALKERS)]
    first = np.abs(recent.continuous).max(initial=1)
    left = MOST_EVALUATIONS[subject.target.batched]
    for stage in range(STAGES_TO_A_DOUBLING * max(1, MOST_SWEEPS // least_sweeps).bit_length()):
        kernel = Kernel.fitted(surface, recent, rng)
        sweeps = least_sweeps * 2 ** (stage // STAGES_TO_A_DOUBLING)
        path = kernel.path(surface, points, RECORDS, sweeps, rng)
        recent, points = Points.joined(path), path[-1]
        slowest = _unsettled(subject, by_walker(surface, path))
        # A start that is stuck far below the rest is ours to drop.
        lost = ~plausible(points.density, np.median(points.density), len(points.continuous))
        left -= kernel.cost * sweeps * len(recent)
        if (not slowest and not lost.any() and stage) or left < kernel.cost * sweeps * len(recent):
            break
        recent = Points.joined([each[~lost] for each in path[RECORDS // 3 :]])
        points = points[np.where(lost, rng.choice(np.flatnonzero(~lost), WALKERS), range(WALKERS))]
    if slowest and np.median(np.abs(points.continuous).max(axis=0, initial=0)) > RUNAWAY * first:
        raise Unsound(f"our own chains run off in {slowest}", "the posterior may be improper")
    require_no_underflow(subject, surface.natural(recent), "the model")
    return Settled(kernel, sweeps, Points.joined(path), slowest)


def by_walker(surface: Surface, path: list[Points]) -> Arrays:
    """The free variables, with each walker's records together."""
    order = np.arange(len(path) * len(path[0])).reshape(len(path), -1).T.ravel()
    return surface.natural(Points.joined(path)[order])


def judged_columns(subject: Subject, draws: Arrays) -> tuple[np.ndarray, list[str]]:
    """(draw, judged quantity) from draws of the free variables, and the labels."""
    judged = judged_quantities(subject, shared_part(subject, draws))
    return as_matrix(judged, length_of(draws)), list(subject.labels(judged))


def _unsettled(subject: Subject, draws: Arrays) -> str:
    values, labels = judged_columns(subject, draws)
    scores = normal_scores(values, Grid.from_pilot(values), np.arange(len(labels)))
    paths = Paths.of(scores.reshape(WALKERS, RECORDS, -1))
    memory = Memory.of(paths)
    return "" if memory.forgets and paths.trend < STEADY_T else labels[memory.column]


def _dispersed(surface: Surface, rng: np.random.Generator) -> Points:
    """Near the model's start, but with discrete elements from the prior where that is possible."""
    near = surface.points(surface.target.near_start(WALKERS // 8, rng))
    starts = [near]
    for drawn in from_prior(surface, WALKERS // 2, rng) if surface.discrete else ():
        rows = rng.choice(len(near), len(drawn))
        starts.append(surface.at(near.continuous[:, rows], drawn.discrete))
    points = Points.joined(starts)
    return points[points.density > -np.inf]
