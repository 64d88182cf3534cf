"""Observed variables that only add a term to the density, as a Potential would.

A right sampler ignores such "data". They are one round value throughout, which real data can be
too, so simulation is ruled out only where the graph has the form of a known device.
"""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import walk

from crosscheck.backends.data_dependence.pseudo_data import is_one_round_value, may_hold_no_data
from crosscheck.backends.pymc.constants import is_constant, sources, value_of
from crosscheck.draws import Arrays

TIGHT = 0.1  # a scale this small makes a constraint of a single zero
_ERRORS = {"normal", "multivariate_normal", "t", "studentt", "laplace", "cauchy", "logistic"}
_MOVES = {"DimShuffle", "Cast", "Identity", "ViewOp", "TensorCopyOp", "Reshape", "SpecifyShape"}
_INDEXING = {"Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"}
_SUMS = {"Add", "Sub", "Neg"}
_PRODUCTS = {"Mul", "TrueDiv"}
_LINKS = {"Exp", "Sigmoid", "Mul", "Sqrt"}


def pseudo_observation(model: pm.Model, observed: Arrays) -> str:
    """What shows that an observed variable holds no data, if anything."""
    for term in _terms(model, observed):
        if device := term.device():
            return f"{term.rv.name!r} is {device}, not data"
    return ""


def possible_pseudo_observation(model: pm.Model, observed: Arrays) -> str:
    """Names one that might hold none."""
    return next((term.rv.name for term in _terms(model, observed) if term.is_doubtful()), "")


def _terms(model: pm.Model, observed: Arrays) -> Iterator[_Term]:
    for name, y in observed.items():
        if is_one_round_value(y):
            others = [x for other, x in observed.items() if other != name]
            yield _Term(model, model[name], y, others)


class _Term:
    """An observed variable with one round value, and the graph of its parameters."""

    def __init__(self, model: pm.Model, rv: Any, y: np.ndarray, others: list[np.ndarray]) -> None:
        self.rv, self._model, self._variables = rv, model, set(model.basic_RVs)
        self._value, self._repeated, self._others = y.flat[0], y.size > 1, others
        self._y = y
        self._family = str(getattr(rv.owner.op, "name", "")).lower()
        self._parameters = list(filter(self._is_random, rv.owner.inputs))

    def device(self) -> str:
        if self._value == 0 and self._family in _ERRORS:
            if any(map(self._is_residual, self._reached(self._parameters, {*_SUMS, "TrueDiv"}))):
                return "a residual held at zero"
            if self._is_constraint():
                return "a soft constraint"
        if self._value == 0 and self._family == "poisson" and self._is_log(self._parameters):
            return "the zeros trick"
        if self._value == 1 and self._family == "bernoulli" and self._is_density():
            return "the ones trick"
        return ""

    def is_doubtful(self) -> bool:
        return bool(self._parameters) and may_hold_no_data(
            self._y, self._family, not self._others, self._is_plain
        )

    def _is_plain(self) -> bool:
        """Each parameter is a variable of the model, perhaps through a link."""
        found = self._reached(self._parameters, _LINKS | _INDEXING)
        ends = [var for var in found if _op(var) not in _MOVES | _LINKS | _INDEXING]
        return self._variables.issuperset(ends) and not self._has_data(self._parameters)

    def _is_constraint(self) -> bool:
        """Beside real data, it holds a combination of parameters near zero."""
        if all(map(is_one_round_value, self._others)) or self._is_plain():
            return False
        if any(_op(var) == "Sum" for var in self._reached(self._parameters, _SUMS | _PRODUCTS)):
            return True
        scales = [value_of(x) for x in sources(self.rv.owner.inputs[-1:]) if is_constant(x)]
        fixed = not self._is_random(self.rv.owner.inputs[-1])
        tight = fixed and len(scales) == 1 and bool((scales[0] <= TIGHT).all())
        return tight or (self._repeated and not self._has_data(self._parameters))

    def _is_log(self, outputs: list[Any]) -> bool:
        """Whether these are written like the log of a density."""
        found = self._reached(outputs, {*_SUMS, *_PRODUCTS, "Sum", "Switch"})
        ops = set(map(_op, found))
        if "CheckParameterValue" in ops:  # from pm.logp
            return True
        if ops & {"Log", "Log1p", "GammaLn"} and ops & _SUMS:  # alone, a log may be a link
            return True
        sizes = [var.owner.inputs[0] for var in found if _op(var) in ("Pow", "Sqr", "Abs")]
        return any(map(self._is_residual, self._reached(sizes, {*_SUMS, *_PRODUCTS})))

    def _is_density(self) -> bool:
        factors = self._reached(self._parameters, {*_PRODUCTS, "Prod"})
        if self._is_log([var.owner.inputs[0] for var in factors if _op(var) == "Exp"]):
            return True
        # Or a function of other data, divided by a constant to keep it below 1.
        return (
            any(_op(var) in ("Exp", "Pow") for var in factors)
            and self._has_data(self._parameters)
            and any(
                _op(var) == "TrueDiv" and not self._is_random(var.owner.inputs[1])
                for var in self._reached(self._parameters, ())
            )
        )

    def _is_residual(self, var: Any) -> bool:
        """The difference between data and something random."""
        return _op(var) == "Sub" and any(
            not self._is_random(side) and self._has_data([side]) for side in var.owner.inputs
        )

    def _is_random(self, var: Any) -> bool:
        return not self._variables.isdisjoint(sources([var], self._variables))

    def _has_data(self, outputs: list[Any]) -> bool:
        """Constants that vary, or a pm.Data, used as numbers and not as an index."""

        def parents(var: Any) -> list[Any]:
            if var.owner is None or var in self._variables or _op(var) in ("Shape", "Shape_i"):
                return []
            return var.owner.inputs[:1] if _op(var) in _INDEXING else var.owner.inputs

        return any(
            var in self._model.data_vars or len(np.unique(value_of(var))) > 1
            for var in filter(is_constant, walk(outputs, parents))
        )

    def _reached(self, outputs: list[Any], through: Collection[str]) -> list[Any]:
        """The random values that the outputs are made of by these operations alone."""

        def parents(var: Any) -> list[Any]:
            passes = _op(var) in through or _op(var) in _MOVES
            return list(filter(self._is_random, var.owner.inputs)) if passes else []

        return list(walk(filter(self._is_random, outputs), parents))


def _op(var: Any) -> str:
    if var.owner is None:
        return ""
    op = var.owner.op
    elementwise = type(op).__name__ == "Elemwise"
    return type(op.scalar_op if elementwise else op).__name__
