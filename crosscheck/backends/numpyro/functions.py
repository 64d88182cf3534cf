"""A NumPyro model's densities, transforms and simulators, as functions of batches of points."""

import dataclasses
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

import jax
import numpy as np

from crosscheck.backends.numpyro.compiling import batched
from crosscheck.backends.numpyro.runs import Runner, Values
from crosscheck.backends.rejection import LEAST_KEPT, MOST_PROPOSED, pilot_share
from crosscheck.draws import Arrays
from crosscheck.target import Target, TooRestricted

PROBES = 8  # points near the start, at one of which a gradient must be finite


class ModelFunctions(Target):
    """The methods of a NumPyro model's `Target`. Each function is compiled on first use."""

    factorises = True
    parents: dict[str, set[str]]  # the variables that each site reads directly
    constraints: list[str]  # the factors that can only be 0 or -inf
    _types: dict[str, Any]
    _width: int

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._compiled: dict[Any, Callable[[Arrays], Arrays]] = {}

    def point_density(self, values: Values) -> Any:
        """For JAX to trace: of one unconstrained point, with any observations that are new."""
        free = {name: values[name] for name in self.free}
        return self.runner.log_density(free, {n: values[n] for n in self.observed if n in values})

    def log_density(self, unconstrained: Arrays, observed: Arrays | None = None) -> np.ndarray:
        points = self._with(unconstrained, self.free, observed)
        return self._run("density", lambda values: {"": self.point_density(values)}, points)[""]

    def density_terms(self, unconstrained: Arrays) -> Arrays:
        def terms(values: Values) -> Values:
            sites = self.runner.run(unconstrained=values).items()
            return {n: self.runner.log_prob(site) for n, site in sites if site["type"] == "sample"}

        return self._run("terms", terms, self._with(unconstrained, self.free))

    def constrain(self, unconstrained: Arrays) -> Arrays:
        def constrain(values: Values) -> Values:
            sites = self.runner.run(unconstrained=values)
            return {name: self.runner.value(sites[name]) for name in self.free}

        return self._run("constrain", constrain, self._with(unconstrained, self.free), self.free)

    def unconstrain(self, params: Arrays, observed: Arrays | None = None) -> Arrays:
        def unconstrain(values: Values) -> Values:
            sites = self.runner.run(values)
            return {name: self.runner.unconstrained(sites[name]) for name in self.free}

        read = {name: x for name, x in (observed or {}).items() if name in self._above(self.free)}
        points = self._with(params, self.free, read)
        return self._run("unconstrain", unconstrain, points, self.free)

    @cached_property
    def differentiable(self) -> list[str]:
        try:
            gradients = self._gradient(self.near_start(PROBES, np.random.default_rng(0)))
        except NotImplementedError, TypeError, ValueError:  # as for a while loop or a callback
            return []
        finite = [np.isfinite(x).reshape(PROBES, -1).all(axis=1) for x in gradients.values()]
        return list(gradients) if np.all(finite, axis=0).any() else []

    def gradient(self, unconstrained: Arrays, observed: Arrays | None = None) -> Arrays:
        return self._gradient(unconstrained, observed) if self.differentiable else {}

    def _gradient(self, unconstrained: Arrays, observed: Arrays | None = None) -> Arrays:
        names = [name for name, start in self.start.items() if start.dtype.kind == "f"]

        def gradient(values: Values) -> Values:
            moving = {name: values[name] for name in names}
            return jax.grad(lambda moved: self.point_density({**values, **moved}))(moving)

        return self._run(
            "gradient", gradient, self._with(unconstrained, self.free, observed), names
        )

    def is_determined(self, name: str, given: Collection[str]) -> bool:
        if name in given or name in self.observed:
            return True
        return name not in self.free and all(
            self.is_determined(parent, given) for parent in self.parents[name]
        )

    def has_likelihood(self, given: Collection[str]) -> bool:
        parents = (parent for name in self.observed for parent in self.parents[name])
        return bool(self.observed) and all(self.is_determined(name, given) for name in parents)

    def log_likelihood(self, params: Arrays, observed: Arrays | None = None) -> Arrays:
        def terms(values: Values) -> Values:
            sites = self.runner.run(values)
            return {name: self.runner.log_prob(sites[name]) for name in self.observed}

        points = self._with(params, self.inputs_among(params), observed)
        return self._run("likelihood", terms, points, self.observed)

    def derive(
        self, names: Iterable[str], params: Arrays, observed: Arrays | None = None
    ) -> Arrays:
        names = tuple(names)

        def derive(values: Values) -> Values:
            sites = self.runner.run(values)
            return {name: self.runner.value(sites[name]) for name in names}

        given = [name for name in self.inputs_among(params) if name not in names]
        # The batch's length must come from somewhere, even where nothing of it is read.
        points = self._with(params, given or list(params)[:1], observed)
        return self._run(("derive", names), derive, points, names)

    def simulate_prior(self, points: int, rng: np.random.Generator) -> Arrays:
        if self.obstacle_to_simulation:
            raise NotImplementedError(self.obstacle_to_simulation)
        if self._share_kept < LEAST_KEPT:
            factors = " and ".join(map(repr, self.constraints))
            raise TooRestricted(f"under {LEAST_KEPT:.1%} of the prior obeys the factor {factors}")
        parts: list[Arrays] = []
        wanted = points
        while wanted or not parts:
            drawn, obeyed = self._proposals(int(wanted / self._share_kept), rng)
            rows = np.flatnonzero(obeyed)[:wanted]
            parts.append({name: drawn[name][rows] for name in self.free})
            wanted -= len(rows)
        params = {name: np.concatenate([part[name] for part in parts]) for name in self.free}
        return params | self._draw(list(self.observed), params, points, rng)

    def simulate_data(self, params: Arrays, rng: np.random.Generator) -> Arrays:
        params = self._with(params, self.free)
        drawn = self._draw(list(self.observed), params, len(params[self.free[0]]), rng)
        # JAX draws something whatever the parameters are.
        for name, terms in self.log_likelihood(params, drawn).items():
            if not np.isfinite(terms).all():
                raise ValueError(f"the parameters of {name!r} are out of range")
        return drawn

    def point_draw(self, names: list[str], values: Values) -> Values:
        """For JAX to trace: the named sites, given the others and a key for each."""
        keys = {name: values[f"{name}/key"] for name in names}
        # The arguments stay as they are, since no distribution reads those that hold data.
        runner = dataclasses.replace(self.runner, copies={})
        sites = runner.run({name: values[name] for name in self.free if name in values}, keys=keys)
        drawn = {name: runner.value(sites[name]).astype(self._types[name]) for name in names}
        if names == self.free:
            drawn |= {f"{n}/factor": runner.log_prob(sites[n]).sum() for n in self.constraints}
        return drawn

    def _draw(
        self, names: list[str], params: Arrays, points: int, rng: np.random.Generator
    ) -> Arrays:
        keys = {f"{name}/key": rng.integers(2**32, size=(points, 2), dtype="u4") for name in names}
        drawn = self._run("draw", lambda values: self.point_draw(names, values), params | keys)
        return {name: drawn[name] for name in names} | drawn

    def _proposals(self, points: int, rng: np.random.Generator) -> tuple[Arrays, np.ndarray]:
        """Draws of the free variables, and which of them obey the constraints."""
        points = min(points, 1 + MOST_PROPOSED // self._width)
        drawn, obeyed = self._draw(self.free, {}, points, rng), np.ones(points, bool)
        for name in self.constraints:
            if not np.isin(factor := drawn[f"{name}/factor"], (0, -np.inf)).all():
                raise TooRestricted(f"simulation would ignore the factor {name!r}")
            obeyed &= factor == 0
        return drawn, obeyed

    @cached_property
    def _share_kept(self) -> float:
        if not self.constraints:
            return 1.0
        return pilot_share(lambda points, rng: self._proposals(points, rng)[1])

    def _above(self, names: Iterable[str]) -> set[str]:
        """What these sites read, directly or not."""
        found: set[str] = set()
        waiting = list(names)
        while waiting:
            new = self.parents[waiting.pop()] - found
            found |= new
            waiting += new
        return found

    def _with(self, points: Arrays, names: Iterable[str], observed: Arrays | None = None) -> Arrays:
        """Always in the same types, since JAX would compile again for others."""
        batch = {name: points[name] for name in names} | (observed or {})
        with np.errstate(invalid="ignore"):
            return {
                name: np.asarray(x).astype(self._types[name], copy=False)
                for name, x in batch.items()
            }

    def _run(
        self,
        purpose: Any,
        function: Callable[[Any], Any],
        points: Arrays,
        order: Collection[str] | None = None,
    ) -> Arrays:
        """JAX sorts a dict, so `order` names the results."""
        if order is not None and not order:
            return {}
        if (key := (purpose, *sorted(points))) not in self._compiled:
            self._compiled[key] = batched(function, self._width, random=purpose == "draw")
        results = self._compiled[key](points)
        return results if order is None else {name: results[name] for name in order}
