"""Reasons why data simulated from a NumPyro model would be no fair test."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import numpyro.distributions as dist

from crosscheck.backends.data_dependence.constants import (
    Use,
    computed_from_data,
    unexplained_constant,
)
from crosscheck.backends.data_dependence.pseudo_data import is_one_round_value, may_hold_no_data
from crosscheck.backends.data_dependence.standardised import doubt_about_standardising
from crosscheck.backends.numpyro.graph import Graph, Part
from crosscheck.backends.numpyro.survey import Survey

LARGEST_COUNT = 100_000  # JAX's Poisson draws are in single precision: 1% too wide at a million
TYPED_DIGITS = 5  # at most, in a single-precision number that was not computed
_CENSORED = (
    dist.LeftCensoredDistribution,
    dist.RightCensoredDistribution,
    dist.IntervalCensoredDistribution,
)
_MOVES = {"broadcast_in_dim", "convert_element_type", "copy", "jit", "reshape", "squeeze"}
_INDEXING = {"dynamic_slice", "gather", "slice"}
_LINKS = {"exp", "logistic", "mul", "sqrt"}


class Obstacles:
    """`graph` is the survey's, and `parents` are the variables that each site reads."""

    def __init__(self, survey: Survey, graph: Graph, parents: dict[str, set[str]]) -> None:
        self._survey, self._graph, self._parents = survey, graph, parents
        self._sites, self._observed = survey.sites, survey.observed

    def in_prior(self) -> str:
        """Those that do not arise where the parameters come from the posterior."""
        for name in self._survey.names("factor"):
            if not self._sites[name].has(dist.Unit):
                return f"the value that {name!r} observes depends on the parameters"
            if name not in self.constraints:
                return f"simulation would ignore the factor {name!r}"
        for name in self._survey.names("free"):
            site = self._sites[name]
            if site.has(dist.ImproperUniform) or self._is_masked(name):
                return f"the prior of {name!r} is improper"
            if site.scaled:
                return f"`scale` raises the prior of {name!r} to a power"
            if self._reads_data(name) and name not in self._survey.runner.kept:
                return f"the prior of {name!r} depends on observed data"
            if self._reads_data(name):
                return f"the missing values {name!r} depend on observed ones"
        return ""

    def to_new_data(self) -> str:
        """Those that arise wherever the parameters come from."""
        for name in filter(self._reads_data, self._survey.names("factor")):
            return f"simulation would ignore the factor {name!r}"
        for name, y in self._observed.items():
            site = self._sites[name]
            if self._is_masked(name):
                return f"a mask leaves part of {name!r} out of the likelihood"
            if site.scaled:
                return f"`scale` raises the likelihood of {name!r} to a power"
            if site.repeated:
                return f"{name!r} is drawn in another shape"
            if site.has(_CENSORED):
                return f"NumPyro draws {name!r} without its censoring"
            if site.discrete and y.max(initial=0) > LARGEST_COUNT:
                return f"JAX does not draw counts as large as those of {name!r} exactly"
            if self._may_hold_no_data(name):
                return f"{name!r} may only add a term to the density, as a soft constraint does"
        return computed_from_data(self._in_density, self._as_typed)

    def doubt(self) -> str:
        """What might be so, though the model cannot tell, and would make simulation unfair."""
        for name in self._survey.names("param"):
            return (
                f"the sampler fits the param {name!r} to the data, which the model holds fixed; "
                "if it does not, make that a constant for a verdict"
            )
        deterministics = (
            [Use(x, f"the deterministic {name!r}") for x in _constants(self._graph["value", name])]
            for name in self._survey.names("deterministic")
        )
        if constant := unexplained_constant(self._in_density, deterministics, self._as_typed):
            return (
                f"the sampler computes {constant} from the data; if it does not, give a "
                "`simulator` for a verdict"
            )
        return doubt_about_standardising(self._as_typed)

    @cached_property
    def constraints(self) -> list[str]:
        """Factors that look like a 0 or -inf by a relation among the parameters alone."""
        found = []
        for name in self._survey.names("factor"):
            part = self._graph["parameter", name, 0]
            numbers = np.concatenate([[], *map(np.ravel, _constants(part))])
            if (
                self._sites[name].has(dist.Unit)
                and not self._reads_data(name)
                and np.isin(numbers, (0, 1, -1, -np.inf)).all()
                and (-np.inf in numbers or {"log", "convert_element_type"} <= part.primitives)
                and part.primitives & {"lt", "le", "gt", "ge"}
            ):
                found.append(name)
        return found

    def _is_masked(self, name: str) -> bool:
        masks = self._sites[name].kinds.count(dist.MaskedDistribution)
        return masks > (name in self._survey.runner.kept)

    def _reads_data(self, name: str) -> bool:
        return any(
            parent in self._observed
            or (self._sites[parent].role == "deterministic" and self._reads_data(parent))
            for parent in self._parents[name] - {name}
        )

    def _may_hold_no_data(self, name: str) -> bool:
        def is_plain() -> bool:
            waiting = [self._graph.part(lambda key: key[:2] == ("parameter", name))]
            for part in waiting:
                varying = any(x.dtype.kind == "f" and np.ptp(x) for x in _constants(part))
                if varying or part.primitives - _MOVES - _INDEXING - _LINKS:
                    return False
                derived = part.inputs.intersection(self._survey.names("deterministic"))
                waiting += [self._graph["value", other] for other in derived]
            return True

        y, family = self._observed[name], self._sites[name].family.__name__.lower()
        return (
            is_one_round_value(self._as_typed[name])
            and bool(self._parents[name] - {name})
            and may_hold_no_data(y, family, len(self._observed) == 1, is_plain)
        )

    @cached_property
    def _as_typed(self) -> dict[str, np.ndarray]:
        return {name: _as_typed(y) for name, y in self._observed.items()}

    @cached_property
    def _in_density(self) -> list[Use]:
        uses: list[Use] = []
        for key in self._graph.outputs:
            if key[0] == "parameter" and self._sites[name := key[1]].role != "factor":
                prior = self._sites[name].role == "free"
                place = f"the {'prior' if prior else 'likelihood'} of {name!r}"
                uses += self._uses(self._graph[key], place, prior)
        # NumPyro's order of parameters differs between processes, and a reason must not.
        return sorted(uses, key=lambda use: (use.place, use.value.tobytes()))

    def _uses(self, part: Part, place: str, prior: bool) -> Iterator[Use]:
        for value in _constants(part):
            yield Use(value, place, prior, alone=not part.inputs)
        for name in part.inputs.intersection(self._survey.names("deterministic")):
            for use in self._uses(self._graph["value", name], place, prior):
                yield Use(use.value, place, prior, alone=use.alone and len(part.inputs) == 1)


def _constants(part: Part) -> list[np.ndarray]:
    return [_as_typed(x) for x in part.constants if x.dtype.kind in "iuf" and x.size]


def _as_typed(values: np.ndarray) -> np.ndarray:
    """JAX's default precision turns 0.1 into 0.10000000149, which would look computed."""
    if values.dtype.kind != "f":
        return values
    with np.errstate(all="ignore"):
        exact = values.astype(float)
        unit = 10 ** (TYPED_DIGITS - 1 - np.floor(np.log10(np.abs(exact))))
        short = np.nan_to_num((exact * unit).round() / unit)
        return np.where(short.astype(np.float32) == exact, short, exact)
