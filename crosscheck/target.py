"""What the checks need of a model, and of the fitter that gives its reference posterior.

A backend subclasses `Target`. CONTRIBUTING.md says how to add one.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from crosscheck.draws import Arrays, Axes, Dims
from crosscheck.pickling import Pickled

# Held while a target is evaluated: a library's settings and compiled code belong to the process.
TASK_LOCK = threading.RLock()


@dataclass(frozen=True)
class Variable:
    """One draw of a free variable, or of a deterministic function of such."""

    shape: tuple[int, ...]
    axes: Axes | None = None
    free: bool = False
    discrete: bool = False
    dims: Dims = ()


@dataclass(frozen=True)
class Tuning:
    """How a reference chain is run. "steps" is NUTS where there is a gradient, and another method
    for the other variables; "slice" uses no gradient at all."""

    method: Literal["nuts", "steps", "slice"] = "nuts"
    low_rank: bool = False  # of the mass matrix, where the fitter has that choice
    target_accept: float = 0.8
    warmup: int = 600


@dataclass(frozen=True)
class ReferenceChain:
    """One chain of the free variables, after its warm-up."""

    draws: Arrays
    divergences: int
    gradients: float  # evaluations a draw
    seconds: float  # of CPU, compiling apart


class Fitter(Protocol):
    """Samples one target's posterior, by code that the subject has no part in."""

    label: str  # what reports call it, such as "PyMC"
    only_nuts: bool  # whether it lacks the other methods of `Tuning`; our own kernel then stands in

    def sample(
        self,
        tuning: Tuning,
        draws: int,
        rng: np.random.Generator,
        starts: Callable[[], Arrays],
        observed: Arrays | None,
    ) -> ReferenceChain:
        """Unconstrained draws. Each call of `starts` gives another unconstrained point to try.

        `observed`, which has no batch axis, replaces the target's own. It is given for NUTS only.
        """


class TooRestricted(ValueError):
    """So little of the prior obeys the model's constraints that rejection would take too long."""


class Target(ABC):
    """A posterior, as functions of batches of points.

    Arguments and results have a leading batch axis. `params` are on the natural scale. Where
    `observed` is optional, the target's own stand in for the entries that it lacks.

    The attributes are settled when the target is made. The methods are called under `TASK_LOCK`,
    perhaps on a pickled copy. Beyond the abstract ones, the defaults say that the model has no such
    thing, and a check that needs it is skipped.
    """

    key: str  # changes whenever the posterior or the simulator might
    portable: bool = False  # whether `key` is so sure that it may name files in the cache
    variables: dict[str, Variable]
    data: Arrays  # what the subject is given
    observed: Arrays  # the part of `data` that the model describes
    start: Arrays  # one unconstrained point, with no batch axis; a discrete variable has integers
    fitter: Fitter
    factorises: bool = False  # whether its density is known as a prior times a likelihood
    batched: bool = True  # or else each point costs a Python call, and is asked for sparingly
    perhaps_continuous: tuple[str, ...] = ()  # variables that a mere slip could have made discrete

    @abstractmethod
    def log_density(self, unconstrained: Arrays, observed: Arrays | None = None) -> np.ndarray:
        """Of the unconstrained variables and the data, Jacobians included, up to a constant."""

    @abstractmethod
    def constrain(self, unconstrained: Arrays) -> Arrays:
        """The free variables on their natural scale."""

    @abstractmethod
    def unconstrain(self, params: Arrays, observed: Arrays | None = None) -> Arrays:
        """The inverse of `constrain`. A value outside the support must not come back through it."""

    @cached_property
    def differentiable(self) -> list[str]:
        """The free variables that have a gradient."""
        return []

    def gradient(self, unconstrained: Arrays, observed: Arrays | None = None) -> Arrays:
        """Of `log_density`, for each differentiable variable."""
        return {}

    def density_terms(self, unconstrained: Arrays) -> Arrays:
        """Arrays whose elements add up to `log_density`, or to all that discrete variables sway."""
        return {}

    def has_likelihood(self, given: Collection[str]) -> bool:
        """Whether `log_likelihood` can be worked out from these variables."""
        return False

    def log_likelihood(self, params: Arrays, observed: Arrays | None = None) -> Arrays:
        """Pointwise, for each observed variable."""
        return {}

    def is_determined(self, name: str, given: Collection[str]) -> bool:
        """Whether the variable follows from the given ones and the data."""
        return name in given

    def inputs_among(self, given: Collection[str]) -> list[str]:
        """What to compute from. A deterministic counts only where its parents are missing."""
        free = [name for name in self.free if name in given]
        others = [name for name in given if name not in self.free]
        if len(free) < len(self.free):
            free += [name for name in others if not self.is_determined(name, free)]
        return free

    def derive(
        self, names: Iterable[str], params: Arrays, observed: Arrays | None = None
    ) -> Arrays:
        """The values of deterministic variables."""
        return {}

    def require_described(self, draws: Arrays) -> None:  # noqa: B027
        """InputError if these draws of some variables show a slip in the model's description."""

    def require_density(self, params: Arrays) -> None:  # noqa: B027
        """InputError if the model fails to say whether these points are in its support."""

    def other_modes(self, draws: Arrays, rng: np.random.Generator) -> Arrays | None:
        """A point in each mode that these draws seem to miss, where the prior gives no starts."""
        return None

    # Why data drawn from the prior, or given parameters from the posterior, are no fair test; or ""
    obstacle_to_simulation: str = "the model has no simulator"
    obstacle_to_new_data: str = "the model cannot draw data given parameters"
    doubt_about_simulation: str = ""  # a condition under which a right sampler would fail on them
    has_own_simulator: bool = False  # the user's, so that nothing holds it to the density

    def simulate_prior(self, points: int, rng: np.random.Generator) -> Arrays:
        """Free and observed variables, drawn jointly."""
        raise NotImplementedError(self.obstacle_to_simulation)

    def simulate_data(self, params: Arrays, rng: np.random.Generator) -> Arrays:
        """The observed variables, given the free ones. ValueError if those are too wild."""
        raise NotImplementedError(self.obstacle_to_new_data)

    @cached_property
    def free(self) -> list[str]:
        """The names of the variables that the density is of."""
        return list(self.start)

    def pickled(self) -> Pickled[Target]:
        """For workers, which keep a portable target from one run to the next."""
        return Pickled.of(self, self.key if self.portable else None)

    def densities(
        self, params: Arrays, unconstrained: Arrays, observed: Arrays | None, scores: bool
    ) -> tuple[np.ndarray, np.ndarray, Arrays]:
        """The total log-likelihood, `log_density` and, with `scores`, `gradient`.

        They are asked for together, of the same points on both scales, so that they can share work.
        """
        density = self.log_density(unconstrained, observed)
        terms = self.log_likelihood(params, observed).values()
        sums = (term.reshape(len(density), -1).sum(axis=1) for term in terms)
        gradients = self.gradient(unconstrained, observed) if scores else {}
        return sum(sums, np.zeros(len(density))), density, gradients

    def data_with(self, observed: Mapping[str, np.ndarray], points: int) -> Arrays:
        """A batch of whole data sets around a batch of new observations."""
        batch = {name: np.broadcast_to(x, (points, *x.shape)) for name, x in self.data.items()}
        return batch | dict(observed)

    def near_start(self, count: int, rng: np.random.Generator) -> Arrays:
        """A batch of dispersed starts, at which a backend can try its density."""
        points = [self.dispersed_start(rng, best=False) for _ in range(count)]
        return {name: np.array([point[name] for point in points]) for name in self.free}

    def dispersed_start(
        self, rng: np.random.Generator, observed: Arrays | None = None, best: bool = True
    ) -> Arrays:
        """A random point of positive density near `start`: the first found, or the best of a few.

        Unlike the other methods' values, `observed` and the result have no batch axis.
        """
        radii = np.r_[
            np.geomspace(1, 0.1, 16), np.geomspace(0.1, 1e-12, 16), np.geomspace(1, 30, 32)
        ]
        points = {}
        for name, start in self.start.items():
            jitter = (rng.uniform(-1, 1, (*start.shape, len(radii))) * radii).transpose(
                -1, *range(start.ndim)
            )
            points[name] = (start + jitter * (start.dtype.kind == "f")).astype(start.dtype)
        data = {k: np.broadcast_to(x, (len(radii), *x.shape)) for k, x in (observed or {}).items()}
        density = np.nan_to_num(self.log_density(points, data), nan=-np.inf, neginf=-np.inf)
        near = density[:16]
        chosen = near.argmax() if best and near.max() > -np.inf else (density > -np.inf).argmax()
        return {name: value[chosen] for name, value in points.items()}
