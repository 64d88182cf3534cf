"""Points that start far apart and climb, to find regions where the kernel alone would not go."""

import contextlib

import numpy as np

from crosscheck.moves.continuous import Hamiltonian, Walk
from crosscheck.moves.geometry import Geometry, Warp
from crosscheck.moves.kernel import Kernel
from crosscheck.moves.surface import Points, Surface

EACH_KIND = 24  # starts
CLIMBING_STEPS, MOST_CLIMBING_STEPS = 50, 400
STEP_GROWTH = 1.6  # after an acceptance; a refusal undoes as much


def from_prior(surface: Surface, count: int, rng: np.random.Generator) -> list[Points]:
    """Those that have a density, if the prior can be simulated at all."""
    target = surface.target
    with contextlib.suppress(NotImplementedError, ValueError, OverflowError, AssertionError):
        if not target.obstacle_to_simulation:
            drawn = target.simulate_prior(count, rng)
            return [surface.possible({name: drawn[name] for name in target.free})]
    return []


@np.errstate(all="ignore")
def far_starts(surface: Surface, typical: Points, rng: np.random.Generator) -> Points:
    """From the prior, near the model's own start, far out, across zero, and in known modes."""
    target, few = surface.target, typical[rng.choice(len(typical), EACH_KIND)]
    x, shape = few.continuous, few.continuous.shape
    around = x.std(axis=1, keepdims=True) * np.geomspace(3, 300, EACH_KIND)
    across = 2 * np.maximum(np.abs(x), 1)
    starts = [
        *from_prior(surface, EACH_KIND, rng),
        surface.points(target.near_start(EACH_KIND // 2, rng)),
        surface.at(x + around * rng.standard_normal(shape), few.discrete),
        surface.at(across * rng.standard_normal(shape), few.discrete),
    ]
    if modes := target.other_modes(surface.natural(typical), rng):
        starts.append(surface.possible(modes))
    points = Points.joined(starts)
    return points[points.density > -np.inf]


@np.errstate(all="ignore")
def climbed(
    surface: Surface, kernel: Kernel, typical: Points, starts: Points, rng: np.random.Generator
) -> tuple[Points, np.ndarray]:
    """Where local steps of their own size lead; and the log of how much roomier it is there."""
    if kernel.geometry is None:
        return starts, np.zeros(len(starts))
    size, geometry = len(typical.continuous), Geometry.fitted(Warp(), typical)
    move = Hamiltonian(geometry, 1.0) if surface.has_gradient else Walk(geometry)
    count = min(CLIMBING_STEPS * (1 if surface.has_gradient else size), MOST_CLIMBING_STEPS)
    points = Points.joined([starts, typical[rng.choice(len(typical), EACH_KIND)]])
    steps, settled = np.ones(len(points)), np.zeros(len(points))
    for turn in range(count):
        moved = points.accepting(*move.propose(surface, points, steps, rng), rng)
        steps *= np.where(moved.density == points.density, 1 / STEP_GROWTH, STEP_GROWTH)
        settled += np.log(steps) * (turn >= count // 2) / (count - count // 2)
        points = moved
    wider = settled[: len(starts)] - np.quantile(settled[len(starts) :], 0.75)
    return points[: len(starts)], size * np.maximum(wider, 0)
