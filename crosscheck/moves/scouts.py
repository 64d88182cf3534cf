"""Points that start far apart and climb, to find regions where the kernel alone would not go."""

import contextlib

import numpy as np

from crosscheck.moves.continuous import Hamiltonian, Walk
from crosscheck.moves.discrete import Relabel
from crosscheck.moves.geometry import Geometry, Warp, spread_of
from crosscheck.moves.kernel import Kernel
from crosscheck.moves.surface import Points, Surface

EACH_KIND = 24  # starts
CLIMBING_STEPS, MOST_CLIMBING_STEPS = 50, 400
STEP_GROWTH = 1.6  # after an acceptance; a refusal undoes as much
MOST_AXES = {True: 100, False: 12}  # of a curvature, by whether there is a gradient
CURVATURE_STEP, LEAST_CURVATURE = 0.02, 1e-8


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
    if len(few.discrete):
        starts.append(surface.at(x, _other_values(surface, typical, few.discrete, rng)))
    if modes := target.other_modes(surface.natural(typical), rng):
        starts.append(surface.possible(modes))
    points = Points.joined(starts)
    return points[points.density > -np.inf]


def _other_values(
    surface: Surface, typical: Points, discrete: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each discrete variable all at its lowest, all at its highest, mirrored or at random."""
    changed, count = discrete.copy(), discrete.shape[1]
    for name, rows in surface.discrete.items():
        if (now := discrete[rows]).size:
            values = Relabel.fitted(surface, name, typical, None).values
            low, high = values[0], values[-1]
            kinds = np.broadcast_arrays(low, high, low + high - now, rng.choice(values, now.shape))
            changed[rows] = np.choose(rng.permutation(count) % len(kinds), kinds)
    return changed


@np.errstate(all="ignore")
def climbed(
    surface: Surface, kernel: Kernel, typical: Points, starts: Points, rng: np.random.Generator
) -> Points:
    """Where local steps of their own size lead."""
    if kernel.geometry is None:
        return starts
    size, geometry = len(typical.continuous), Geometry.fitted(Warp(), typical)
    move = Hamiltonian(geometry, 1.0) if surface.has_gradient else Walk(geometry)
    count = min(CLIMBING_STEPS * (1 if surface.has_gradient else size), MOST_CLIMBING_STEPS)
    points, steps = starts, np.ones(len(starts))
    for _ in range(count):
        moved = points.accepting(*move.propose(surface, points, steps, rng), rng)
        steps *= np.where(moved.density == points.density, 1 / STEP_GROWTH, STEP_GROWTH)
        points = moved
    return points


@np.errstate(all="ignore")
def log_volumes(
    surface: Surface, kernel: Kernel, typical: Points, points: Points, rng: np.random.Generator
) -> np.ndarray:
    """Around each point, over that around a typical one: Laplace's, on some axes if many."""
    if (geometry := kernel.geometry) is None:
        return np.zeros(len(points))
    points = Points.joined([typical[rng.choice(len(typical), EACH_KIND)], points])
    u, spread = geometry.whiten(points)[0], spread_of(typical.continuous)
    axes = rng.permutation(len(u))[: MOST_AXES[surface.has_gradient]]

    def gradient(at: np.ndarray) -> np.ndarray:
        x, _, pull = geometry.colour(at, points.discrete)
        return pull(surface.any_gradient(x, points.discrete, spread))[axes]

    steps = CURVATURE_STEP * np.eye(len(u))[axes, :, None]
    curvature = (np.array([gradient(u + step) for step in steps]) - gradient(u)).T / CURVATURE_STEP
    sizes = np.abs(
        np.linalg.eigvalsh(np.nan_to_num(curvature + curvature.mT).clip(-1e99, 1e99) / 2)
    )
    volumes = -np.log(sizes.clip(LEAST_CURVATURE)).mean(axis=1) * len(u) / 2
    return volumes[EACH_KIND:] - np.median(volumes[:EACH_KIND])
