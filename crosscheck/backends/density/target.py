"""A snapshot of a user's `Density`."""

import contextlib
import hashlib
import pickle
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crosscheck.backends.density import inputs
from crosscheck.backends.density.calls import Calls, quietly
from crosscheck.backends.density.differences import require_right_gradient
from crosscheck.backends.density.fitter import DensityFitter
from crosscheck.backends.density.model import Density
from crosscheck.backends.density.modes import other_modes
from crosscheck.backends.density.space import LARGEST_INTEGER, Space
from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.names import listing
from crosscheck.pickling import pack
from crosscheck.target import Target, Variable
from crosscheck.versions import source_digest

PROBES = 6  # points near the start, for the gradient's test and for the key


class DensityTarget(Target):
    """Its density is NaN wherever the user's function raises, or gives NaN or +inf."""

    batched = False

    def __init__(self, model: Density) -> None:
        start = inputs.read_arrays("start", model.start)
        self.data = inputs.read_arrays("data", {} if model.data is None else model.data)
        if not any(value.size for value in start.values()):
            raise InputError("start must give a value for each free variable")
        if both := [name for name in start if name in self.data]:
            raise InputError(f"{listing(both)} cannot be in both start and data")
        self._space = space = Space(start, model.bounds or {})
        natural = space.join({name: value[None] for name, value in start.items()})
        inputs.require_within_bounds(space, natural[0])
        functions, files = _copied((model.log_density, model.gradient, model.simulator))
        self._calls, self._simulator = Calls(space, *functions[:2]), functions[2]
        inputs.require_usable_start(self._calls, natural[0], self.data)

        self.start = {
            name: x[0, ...] for name, x in space.split(space.unconstrain(natural)).items()
        }
        self.variables = {
            name: Variable(value.shape, free=True, discrete=value.dtype.kind != "f")
            for name, value in start.items()
        }
        open_ended = (space.upper - space.lower) > LARGEST_INTEGER / 2
        self.perhaps_continuous = tuple(
            name
            for name, variable in self.variables.items()
            if variable.discrete and open_ended[space.slices[name]].any()
        )
        self.differentiable = inputs.differentiable_names(self._calls, natural[0], self.data)
        self.fitter = DensityFitter(self._calls, self.data, self.differentiable)
        rng = np.random.default_rng(0)
        near = self.near_start(PROBES, rng)
        if self.differentiable:
            require_right_gradient(self._calls, self.differentiable, space.join(near), self.data)

        # A Problem's simulator may replace any of the data.
        self.observed, simulated = self.data, {}
        if self._simulator is not None:
            simulated = self._first_simulation(rng)
            self.observed = {name: x for name, x in self.data.items() if name in simulated}
            forgotten = bool(self.data) and not self.observed
            self.obstacle_to_simulation = "the simulator gives no data" * forgotten
            self.has_own_simulator = True
        # What a function reads beside its arguments shows only in its results.
        results = {"density": self.log_density(near), "lower": space.lower, "upper": space.upper}
        self.key = _digest(files, start, self.data, results, self.gradient(near), simulated)

    @quietly()
    def log_density(self, unconstrained: Arrays, observed: Arrays | None = None) -> np.ndarray:
        points = self._space.join(unconstrained)
        if observed:
            data = (self._data(observed, row) for row in range(len(points)))
            return self._calls.log_densities(points, data)
        moved = np.ones(len(points), bool)  # a Metropolis chain repeats most of its points
        moved[1:] = (points[1:] != points[:-1]).any(axis=1)
        return self._calls.log_density(points[moved], self.data)[np.cumsum(moved) - 1]

    @quietly()
    def constrain(self, unconstrained: Arrays) -> Arrays:
        return self._space.split(self._space.constrain(self._space.join(unconstrained))[0])

    @quietly()
    def unconstrain(self, params: Arrays, observed: Arrays | None = None) -> Arrays:
        return self._space.split(self._space.unconstrain(self._space.join(params)))

    @quietly()
    def gradient(self, unconstrained: Arrays, observed: Arrays | None = None) -> Arrays:
        if not self.differentiable:
            return {}
        points = self._space.join(unconstrained)
        naturals, gradients = self._space.constrain(points)[0], np.full(points.shape, np.nan)
        for row in np.flatnonzero(self._space.within(naturals).all(axis=1)).tolist():
            gradients[row] = self._calls.natural_gradient(naturals[row], self._data(observed, row))
        split = self._space.split(self._space.pull_back(points, gradients))
        return {name: split[name] for name in self.differentiable}

    @quietly()
    def simulate_prior(self, points: int, rng: np.random.Generator) -> Arrays:
        if self._simulator is None:
            return super().simulate_prior(points, rng)
        with _global_generators_from(rng):
            rows = [_as_one(*self._simulator(rng)) for _ in range(points)]
        drawn = {
            name: np.array([row[name] for row in rows]) for name in [*self.free, *self.observed]
        }
        return drawn | {
            name: drawn[name].astype(np.result_type(start, drawn[name]))
            for name, start in self.start.items()
        }

    @quietly()
    def require_described(self, draws: Arrays) -> None:
        for name, values in draws.items():
            inputs.require_described(name, values, self.variables[name].discrete)
        if set(self.free) <= set(draws):
            naturals = self._space.join(draws)
            most_zeros = naturals[(naturals[:, ~self._space.discrete] == 0).sum(axis=1).argmax()]
            inputs.require_room(self._calls, most_zeros, self.data, "a draw's")

    @quietly()
    def require_density(self, params: Arrays) -> None:
        naturals = self._space.join(params)
        if self._space.within(naturals).all():
            inputs.require_some_answer(self._calls, naturals, self.data)

    @quietly()
    def other_modes(self, draws: Arrays, rng: np.random.Generator) -> Arrays | None:
        space, density = self._space, partial(self._calls.log_density, data=self.data)
        modes = other_modes(density, space.unconstrain(space.join(draws)), space, rng)
        return self.constrain(space.split(np.array(modes))) if modes else None

    def _data(self, observed: Arrays | None, row: int) -> Arrays:
        if not observed:
            return self.data
        return self.data | {name: values[row, ...] for name, values in observed.items()}

    def _first_simulation(self, rng: np.random.Generator) -> Arrays:
        with _global_generators_from(rng):
            pair = inputs.called("simulator(rng)", "at its first call", self._simulator, rng)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError("simulator(rng) must return (params, data), two dicts")
        params = inputs.read_arrays("the simulator's params", pair[0])
        data = inputs.read_arrays("the simulator's data", pair[1])
        if absent := [name for name in self.free if name not in params]:
            raise InputError(f"the simulator's params lack {listing(absent)}")
        if unknown := [name for name in data if name not in self.data]:
            raise InputError(f"the simulator's data have {listing(unknown)}, which `data` lacks")
        drawn = {name: params[name] for name in self.free} | data
        for name, values in drawn.items():
            if values.shape != (shape := (self.start | self.data)[name].shape):
                raise InputError(f"the simulator gave {name!r} shape {values.shape}, not {shape}")
        self.require_described({name: params[name][None] for name in self.free})
        return drawn


@quietly()
def target_of(model: Density) -> DensityTarget:
    """InputError unless the density can be evaluated at its start."""
    return DensityTarget(model)


def _copied(functions: tuple[Any, ...]) -> tuple[tuple[Any, ...], list[Path]]:
    """With the globals and closures as they are now, if they can be pickled; and their files."""
    try:
        packed, files = pack(functions)
        return pickle.loads(packed), [file for file in map(Path, files) if file.is_file()]
    except Exception:  # each object refuses in its own way
        return functions, []


def _digest(files: list[Path], *groups: Arrays) -> str:
    digest = hashlib.blake2b(source_digest(files).encode(), digest_size=16)
    for group in groups:
        digest.update(repr([(name, x.shape, x.dtype.str) for name, x in group.items()]).encode())
        digest.update(b"".join(x.tobytes() for x in group.values()))
    return digest.hexdigest()


def _as_one(params: Any, data: Any) -> Arrays:
    return {name: np.array(value) for name, value in (dict(params) | dict(data)).items()}


@contextlib.contextmanager
def _global_generators_from(rng: np.random.Generator) -> Iterator[None]:
    """For a simulator that ignores `rng`, as SciPy's ``rvs`` does unless it is told."""
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    np.random.seed(rng.integers(2**32, size=4))
    random.seed(rng.bytes(16))
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
