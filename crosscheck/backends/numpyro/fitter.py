"""One reference chain for a NumPyro model.

The transition is NumPyro's own NUTS. Its warm-up is run from here, a window at a time, so that one
compiled function serves chains of any length and tuning.
"""

import itertools
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crosscheck.backends.density.slice_sampler import SliceSampler, effort_for
from crosscheck.backends.numpyro.compiling import compiled, on_one_thread, own_settings
from crosscheck.backends.numpyro.transitions import (
    Elements,
    Noise,
    Record,
    State,
    first_averaging,
    transitions,
)
from crosscheck.draws import Arrays
from crosscheck.target import ReferenceChain, Tuning

if TYPE_CHECKING:
    from crosscheck.backends.numpyro.target import NumPyroTarget

ROWS = 128  # transitions a call, at most
WINDOW_ENDS = (0.025, 0.05, 0.1, 0.2, 0.4, 0.85)  # shares of the warm-up; then the mass is fixed
MOST_DENSE = 400  # elements for a full mass matrix
SHRINKAGE = 1e-5
STARTS_TRIED = 20


class NumPyroFitter:
    """Keeps what it compiles, for the next chain."""

    label = "NumPyro"
    only_nuts = False

    def __init__(self, target: NumPyroTarget) -> None:
        self._target = target

    def sample(
        self,
        tuning: Tuning,
        draws: int,
        rng: np.random.Generator,
        starts: Callable[[], Arrays],
        observed: Arrays | None,
    ) -> ReferenceChain:
        target = self._target
        if target.joint_counts:
            raise NotImplementedError(f"no step moves the counts {target.joint_counts[0]!r}")
        observed = {n: np.asarray(y, target.observed[n].dtype) for n, y in (observed or {}).items()}
        start = self._flat(self._usable_start(starts, observed))
        smooth = len(target.differentiable) + len(target.values) == len(target.free)
        if tuning.method == "slice" or not smooth:
            return self._by_slices(tuning, draws, rng, start)

        dense = tuning.low_rank and len(start[0]) <= MOST_DENSE
        inverse_mass = np.eye(len(start[0])) if dense else np.ones(len(start[0]))
        state = State(*start, first_averaging(0.1))
        run = partial(self._run, rng, observed, tuning.target_accept)
        run(state, 0, inverse_mass, True)  # compiling is not timed
        began = time.process_time()
        ends = [0, *(int(share * tuning.warmup) for share in WINDOW_ENDS)]
        for first, last in itertools.pairwise(ends):
            state, window = run(state, last - first, inverse_mass, True)
            inverse_mass = _inverse_mass(window, inverse_mass)
            state = state._replace(averaging=first_averaging(np.exp(state.averaging[1])))
        state, _ = run(state, tuning.warmup - ends[-1], inverse_mass, True)
        _, chain = run(state, draws, inverse_mass, False)
        return ReferenceChain(
            self._named(chain.continuous, chain.discrete),
            int(chain.diverged.sum()),
            float(chain.leapfrogs.mean()),
            time.process_time() - began,
        )

    def _run(
        self,
        rng: np.random.Generator,
        observed: Arrays,
        target_accept: float,
        state: State,
        count: int,
        inverse_mass: np.ndarray,
        adapting: bool,
    ) -> tuple[State, Record]:
        dense, parts = inverse_mass.ndim == 2, []
        root = np.linalg.inv(np.linalg.cholesky(inverse_mass)) if dense else inverse_mass**-0.5
        for first in range(0, max(1, count), ROWS):
            normals = rng.standard_normal((ROWS, len(inverse_mass)))
            noise = Noise(
                rng.integers(2**32, size=(ROWS, 2), dtype="u4"),
                normals @ root if dense else normals * root,
                rng.random((ROWS, len(state.discrete), 3)),
            )
            state, record = self._transitions(
                observed,
                state,
                noise,
                min(ROWS, count - first),
                inverse_mass,
                target_accept,
                adapting,
            )
            parts.append(record)
        return state, Record(*(np.concatenate(rows)[:count] for rows in zip(*parts, strict=True)))

    @cached_property
    def _transitions(self) -> Callable[..., tuple[State, Record]]:
        target = self._target
        variables = [Elements(self._places[name], values) for name, values in target.values.items()]

        def run(observed: Arrays, *args: Any) -> tuple[State, Record]:
            return transitions(partial(self._density, observed), variables, *args)

        return compiled(run)

    @own_settings()  # once, since they cost more than a small density does
    def _by_slices(
        self, tuning: Tuning, draws: int, rng: np.random.Generator, start: tuple[Any, Any]
    ) -> ReferenceChain:
        first, cut = np.concatenate(start), len(start[0])

        def named(points: np.ndarray) -> Arrays:
            return self._named(points[:, :cut], points[:, cut:].astype(int))

        def density(points: np.ndarray) -> Any:
            if points.ndim > 1:
                return self._target.log_density(named(points))
            return np.asarray(self._density_of_floats(points)).item()

        sampler = SliceSampler(density, np.arange(len(first)) >= cut, first, rng)
        began = time.process_time()  # its first call has compiled
        sampler.warm_up(tuning.warmup)
        points, divergences = sampler.draw(draws, effort_for(tuning))
        return ReferenceChain(named(points), divergences, 0, time.process_time() - began)

    @cached_property
    def _density_of_floats(self) -> Callable[[np.ndarray], Any]:
        cut = len(self._flat(self._target.start)[0])
        return on_one_thread(lambda point: self._density({}, point[:cut], point[cut:].astype(int)))

    def _density(self, observed: Arrays, continuous: Any, discrete: Any) -> Any:
        return self._target.point_density(self._named(continuous, discrete) | observed)

    def _usable_start(self, starts: Callable[[], Arrays], observed: Arrays) -> Arrays:
        data = {name: y[None] for name, y in observed.items()}
        for _ in range(STARTS_TRIED):
            point = {name: np.asarray(value)[None] for name, value in starts().items()}
            values = [self._target.log_density(point, data)]
            values += self._target.gradient(point, data).values()
            if all(np.isfinite(value).all() for value in values):
                return {name: value[0] for name, value in point.items()}
        raise ValueError("the density or its gradient is not finite at any start")

    @cached_property
    def _places(self) -> dict[str, range]:
        """Of each variable among the continuous elements, or among the discrete ones."""
        places, used = {}, {False: 0, True: 0}
        for name, start in self._target.start.items():
            discrete = name in self._target.values
            places[name] = range(used[discrete], used[discrete] + start.size)
            used[discrete] += start.size
        return places

    def _flat(self, point: Arrays) -> tuple[np.ndarray, np.ndarray]:
        discrete = self._target.values
        continuous = [point[name].ravel() for name in self._places if name not in discrete]
        counts = np.concatenate([[], *(point[name].ravel() for name in discrete)])
        return np.concatenate([[], *continuous]), counts.astype(np.int64)

    def _named(self, continuous: Any, discrete: Any) -> dict[str, Any]:
        """The inverse of `_flat`, with any leading axes."""
        named = {}
        for name, places in self._places.items():
            flat = discrete if name in self._target.values else continuous
            shape = flat.shape[:-1] + self._target.start[name].shape
            named[name] = flat[..., places.start : places.stop].reshape(shape)
        return named


@np.errstate(all="ignore")
def _inverse_mass(window: Record, before: np.ndarray) -> np.ndarray:
    """As nutpie's: the geometric mean of the draws' covariance and the gradients' inverse one.

    That is exact for a normal posterior after a few draws, whatever its scale.
    """
    draws, gradients = window.continuous, window.gradient
    variances = draws.std(axis=0) / gradients.std(axis=0)
    moved = (np.ptp(draws, axis=0) > 0) & np.isfinite(variances) & (variances > 0)
    variances = np.where(moved, variances, before.diagonal() if before.ndim == 2 else before)
    if before.ndim == 1:
        return variances
    if not moved.all():
        return before
    sds, ridge = np.sqrt(variances), SHRINKAGE * np.eye(len(variances))
    spread, curvature = (np.cov(x, rowvar=False) + ridge for x in (draws / sds, gradients * sds))
    root, inverse_root = _power(curvature, 0.5), _power(curvature, -0.5)
    mean = inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
    return (mean + mean.T) / 2 * np.outer(sds, sds)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(min=1e-15 * values.max()) ** exponent @ vectors.T
