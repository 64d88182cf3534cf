"""A PyMC model's densities, transforms and simulators, as functions of batches of points."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.exceptions import TruncationError
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import Constant, clone_replace, rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise

from crosscheck.backends.pymc.constants import is_constant, sources, value_of
from crosscheck.backends.pymc.evaluator.program import Program, without_compiler
from crosscheck.backends.pymc.restrictions import Restrictions
from crosscheck.draws import Arrays
from crosscheck.target import Target


class ModelGraphs(Target):
    """The methods of a PyMC model's `Target`. Each graph is built on first use."""

    factorises = True

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self._programs: dict[Any, Any] = {}
        self._likelihoods: dict[Any, tuple[dict[str, Any], dict[str, Any]]] = {}
        values = {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
        self.observed = {
            name: value[0].astype(model[name].dtype)
            for name, value in Program({}, values, 1)(1, {}).items()
        }
        self.start = self._initial_point()
        data_sizes = [value.size for value in self.observed.values()]
        self._width = max(1, *data_sizes, *(value.size for value in self.start.values()))

    def _initial_point(self) -> Arrays:
        names = [rv.name for rv in self.model.free_RVs]
        with without_compiler():
            points = make_initial_point_expression(
                free_rvs=self.model.free_RVs,
                rvs_to_transforms=self.model.rvs_to_transforms,
                initval_strategies=self.model.rvs_to_initial_values,
                return_transformed=True,
            )
        program = Program({}, dict(zip(names, points, strict=True)), 1)
        return {name: x[0] for name, x in program(1, {}, rng=np.random.default_rng(0)).items()}

    @cached_property
    def copies(self) -> dict[Any, str]:
        """Constants and pm.Data that hold the values of an observed variable, and its name."""
        model = self.model
        others = set(sources(model.deterministics)) - set(sources(model.basic_RVs))
        copies = {}
        for name, y in self.observed.items():
            own = set(ancestors([model.rvs_to_values[model[name]]]))
            # Elsewhere, a zero or a row of ones equals the data only by chance.
            telling = len(np.unique(y)) > 1 or (y != y.round()).any()
            for var in filter(is_constant, own | others if telling else own):
                if np.array_equal(value_of(var), y) and (var in own or var not in copies):
                    copies[var] = name
        return copies

    def is_determined(self, name: str, given: Collection[str]) -> bool:
        return name in given or self._are_determined([self.model[name]], given)

    def has_likelihood(self, given: Collection[str]) -> bool:
        parents = [var for rv in self.model.observed_RVs for var in rv.owner.inputs]
        return bool(self.observed) and self._are_determined(parents, given)

    def derive(
        self, names: Iterable[str], params: Arrays, observed: Arrays | None = None
    ) -> Arrays:
        outputs = {name: self.model[name] for name in names}
        given = [name for name in self._known(params) if name not in outputs]

        def build() -> tuple[dict[str, Any], dict[str, Any]]:
            inputs = {name: self.model[name].type() for name in given}
            swaps = {self.model[name]: var for name, var in inputs.items()}
            for var, name in self.copies.items():
                if name in inputs:
                    # An array of whole numbers may stand for observations that are not.
                    whole = inputs[name].dtype.startswith("int")
                    swaps[var] = inputs[name].astype(var.dtype) if whole else inputs[name]
            derived = clone_replace(list(outputs.values()), swaps, rebuild_strict=False)
            return inputs, dict(zip(outputs, derived, strict=True))

        return self._run(("derive", *outputs, None, *given), build, params, observed)

    def simulate_prior(self, points: int, rng: np.random.Generator) -> Arrays:
        """Free and observed variables, drawn jointly, within the model's restrictions."""
        restrictions = self._restrictions
        if restrictions.share_kept < 1:
            return self._by_rejection(points, rng)
        outputs = {rv.name: rv for rv in self.model.basic_RVs}
        drawn = self._program("prior", lambda: ({}, outputs))(points, {}, rng=rng)
        if (broken := ~restrictions.obeyed(drawn)).any():  # too rarely for the pilot to have seen
            for name, values in self._by_rejection(int(broken.sum()), rng).items():
                drawn[name][broken] = values
        return drawn

    @cached_property
    def _restrictions(self) -> Restrictions:
        return Restrictions(self.model, {name: x.size for name, x in self.start.items()})

    def _by_rejection(self, points: int, rng: np.random.Generator) -> Arrays:
        kept = self._restrictions.draw(points, rng)
        rest = {rv.name: rv for rv in self.model.basic_RVs if rv.name not in kept}
        return kept | self._program("rest", lambda: (self._named(kept), rest))(points, kept, rng)

    def simulate_data(self, params: Arrays, rng: np.random.Generator) -> Arrays:
        def build() -> tuple[dict[str, Any], dict[str, Any]]:
            return self._named(self.free), self._named(self.observed)

        try:
            return self._program("data", build)(_length(params), params, rng=rng)
        except TruncationError as error:  # like any other parameters that are too wild
            raise ValueError(str(error)) from error

    def log_likelihood(self, params: Arrays, observed: Arrays | None = None) -> Arrays:
        given = tuple(self._known(params))
        return self._run(("likelihood", *given), lambda: self._terms(given), params, observed)

    def unconstrain(self, params: Arrays, observed: Arrays | None = None) -> Arrays:
        def build() -> tuple[dict[str, Any], dict[str, Any]]:
            outputs = self._named(self.free)
            for name, rv in outputs.items():
                if (transform := self.model.rvs_to_transforms[rv]) is not None:
                    outputs[name] = transform.forward(rv, *rv.owner.inputs)
            return self._named([*self.free, *self.observed]), outputs

        return self._run("unconstrain", build, params, observed)

    def constrain(self, unconstrained: Arrays) -> Arrays:
        def build() -> tuple[dict[str, Any], dict[str, Any]]:
            inputs, mappings = self._value_variables()
            outputs = replace_rvs_by_values(self.model.free_RVs, **mappings)
            return inputs, dict(zip(self.free, outputs, strict=True))

        return self._run("constrain", build, unconstrained, None)

    def log_density(self, unconstrained: Arrays, observed: Arrays | None = None) -> np.ndarray:
        inputs, density = self._density
        return self._run("density", lambda: (inputs, {"": density}), unconstrained, observed)[""]

    def density_terms(self, unconstrained: Arrays) -> Arrays:
        def build() -> tuple[dict[str, Any], dict[str, Any]]:
            inputs, density = self._written_density
            return inputs, {str(i): x for i, x in enumerate(_stabilised(_addends(density)))}

        return self._run("terms", build, unconstrained, None)

    @cached_property
    def differentiable(self) -> list[str]:
        return list(self._gradients)

    def gradient(self, unconstrained: Arrays, observed: Arrays | None = None) -> Arrays:
        inputs, _ = self._density
        return self._run("gradient", lambda: (inputs, self._gradients), unconstrained, observed)

    def densities(
        self, params: Arrays, unconstrained: Arrays, observed: Arrays | None, scores: bool
    ) -> tuple[np.ndarray, np.ndarray, Arrays]:
        transforms = self.model.rvs_to_transforms
        natural = {f"{n}/natural": n for n in self.free if transforms[self.model[n]] is not None}

        def build() -> tuple[dict[str, Any], dict[str, Any]]:
            inputs, density = self._density
            given, terms = self._terms((*self.free, *self.observed))
            shared = {var: inputs[n] for n, var in given.items() if n not in natural.values()}
            sums = [term.sum(dtype="float64") for term in terms.values()]
            outputs = {
                "/likelihood": clone_replace(pt.add(0.0, *sums), shared),
                "/density": density,
            }
            inputs = inputs | {key: given[name] for key, name in natural.items()}
            return inputs, outputs | (self._gradients if scores else {})

        points = unconstrained | {key: params[name] for key, name in natural.items()}
        results = self._run(("densities", scores), build, points, observed)
        return results.pop("/likelihood"), results.pop("/density"), results

    @property
    def density_graph(self) -> Any:
        return self._written_density[1]

    def written_density(self, unconstrained: Arrays) -> np.ndarray:
        """As `log_density` without its rewrites, which are slow and guard against rounding."""
        inputs, density = self._written_density
        return self._run("written", lambda: (inputs, {"": density}), unconstrained, None)[""]

    @cached_property
    def _written_density(self) -> tuple[dict[str, Any], Any]:
        inputs, mappings = self._value_variables()
        with without_compiler():
            terms = transformed_conditional_logp(self.model.basic_RVs, **mappings)
            terms += replace_rvs_by_values(self.model.potentials, **mappings)
            return inputs, pt.add(0.0, *(term.sum() for term in terms))

    @cached_property
    def _density(self) -> tuple[dict[str, Any], Any]:
        inputs, density = self._written_density
        with without_compiler():
            return inputs, _stabilised([density])[0]

    @cached_property
    def _gradients(self) -> dict[str, Any]:
        inputs, density = self._density
        names = [name for name in self.free if inputs[name].dtype.startswith("float")]
        try:
            with without_compiler():
                wrt = [inputs[name] for name in names]
                gradients = pytensor.grad(density, wrt, disconnected_inputs="ignore")
        except NotImplementedError, pytensor.gradient.NullTypeGradError:
            return {}
        return dict(zip(names, gradients, strict=True))

    def _terms(self, given: tuple[str, ...]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Stand-ins for the given variables, and the likelihood's terms as functions of them."""
        if given not in self._likelihoods:
            inputs = {name: self.model[name].type() for name in given}
            terms = []
            for name in self.observed:
                others = {self.model[other]: inputs[other] for other in given if other != name}
                terms.append(pm.logp(clone_replace(self.model[name], others), inputs[name]))
            stable = _stabilised(terms) if terms else []
            self._likelihoods[given] = inputs, dict(zip(self.observed, stable, strict=True))
        return self._likelihoods[given]

    def _value_variables(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Stand-ins for the unconstrained variables and the data, and how PyMC asks for them."""
        values = {rv: self.model.rvs_to_values[rv].type() for rv in self.model.free_RVs}
        values |= {rv: rv.type() for rv in self.model.observed_RVs}
        mappings = {"rvs_to_values": values, "rvs_to_transforms": self.model.rvs_to_transforms}
        return {rv.name: value for rv, value in values.items()}, mappings

    def _named(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.model[name] for name in names}

    def _known(self, params: Collection[str]) -> list[str]:
        return [*self.inputs_among(params), *self.observed]

    def _are_determined(self, variables: list[Any], given: Collection[str]) -> bool:
        known = set(self._named([*given, *self.observed]).values())
        return (set(ancestors(variables, blockers=known)) - known).isdisjoint(self.model.free_RVs)

    def _program(self, key: Any, build: Callable[[], tuple[Any, Any]]) -> Program:
        if key not in self._programs:
            with without_compiler():
                self._programs[key] = Program(*build(), self._width, self.observed)
        return self._programs[key]

    def _run(
        self,
        key: Any,
        build: Callable[[], tuple[Any, Any]],
        params: Arrays,
        observed: Arrays | None,
    ) -> Arrays:
        varying = {**params, **(observed or {})}
        return self._program(key, build)(_length(params), varying)


def _length(batch: Mapping[str, np.ndarray]) -> int:
    return len(next(iter(batch.values())))


def _addends(total: Any) -> list[Any]:
    """Arrays whose elements have the same sum as those of `total`."""
    op = total.owner and total.owner.op
    if isinstance(op, pt.math.Sum) or (op == pt.add and total.ndim == 0):
        return [term for part in total.owner.inputs for term in _addends(part)]
    if isinstance(op, CheckAndRaise):
        return _addends(total.owner.inputs[0])
    if op == pt.switch and total.ndim == 0:  # as written for the support
        inside, value, otherwise = total.owner.inputs
        if isinstance(otherwise, Constant) and otherwise.data == -np.inf:
            return [*_addends(value), pt.switch(inside, 0.0, otherwise)]
    return [total]


def _stabilised(outputs: list[Any]) -> list[Any]:
    """Rewritten as PyMC does before it compiles: log(sigmoid(x)) must not round to -inf."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        copies = clone_replace(outputs)
        return list(rewrite_graph(copies, include=["canonicalize", "stabilize"]))
