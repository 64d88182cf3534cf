"""What a user hands over: a model, a subject and what else is known about the answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from crosscheck.backends import as_target
from crosscheck.draws import Arrays
from crosscheck.errors import InputError

Sampler = Callable[[Arrays, int, np.random.Generator], Mapping[str, Any]]
Step = Callable[[dict[str, Any], Arrays, np.random.Generator], Mapping[str, Any]]
Quantity = Callable[[dict[str, Any], Arrays], Any]


@dataclass(frozen=True)
class Exact:
    """The exact posterior of one variable or element. `cdf` lets intervals be checked too."""

    mean: Any
    sd: Any
    cdf: Callable[[np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True)
class Batched:
    """A kernel step that moves many independent replicates in one call.

    Every entry of its `state` and `data` has a leading axis, a row a replicate.
    """

    step: Step

    def __call__(self, state: dict[str, Any], data: Arrays, rng: np.random.Generator) -> Arrays:
        def as_batch(values: Mapping[str, Any]) -> Arrays:
            return {name: np.asarray(value)[None] for name, value in values.items()}

        moved = self.step(as_batch(state), as_batch(data), rng)
        return {**state, **{name: value[0] for name, value in moved.items()}}


@dataclass(frozen=True)
class Components:
    """The variables whose first axis runs over a mixture's components. See `label_free`."""

    names: tuple[str, ...]
    transitions: tuple[str, ...] = ()  # whose second axis does too

    @property
    def axes(self) -> dict[str, int]:
        """For each variable, how many of its leading axes do."""
        return dict.fromkeys(self.names, 1) | dict.fromkeys(self.transitions, 2)


def label_free(*names: str, transitions: str | Sequence[str] = ()) -> dict[str, Any]:
    """Options that judge these variables with their components in the order of the first.

    As in ``check_sampler(sampler, model, **label_free("mu", "w"))``. `transitions` names matrices
    with a row and a column for each component.
    """
    squares = (transitions,) if isinstance(transitions, str) else tuple(transitions)
    every = (*names, *squares)
    if not names or not all(isinstance(n, str) for n in every) or len(set(every)) < len(every):
        raise InputError('label_free takes names, each once, as in label_free("mu", "w")')
    return {"components": Components(names, squares)}


@dataclass(eq=False)
class Problem:
    """A subject bundled for `check` and ``crosscheck run``. See docs/library.md."""

    model: Any  # a pm.Model, a Density, or what `from_numpyro` gives
    sampler: Sampler | None = None
    _: KW_ONLY
    kernel: Step | Mapping[str, Step] | None = None
    init: Step | None = None
    reversible: Sequence[str] | bool = ()
    standalone: Sequence[str] | bool = ()
    calibration: Problem | None = None
    exact: Mapping[str, Any] | Callable[[Arrays], Mapping[str, Any]] | None = None
    published: Any = None
    quantities: Mapping[str, Quantity] | Sequence[Quantity] | None = None
    components: Components | None = None  # from `label_free`
    simulator: Callable[[np.random.Generator], tuple[Mapping[str, Any], Arrays]] | None = None
    augment: Callable[[Arrays, Arrays], Arrays] | None = None
    name: str = ""
    description: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    profiles: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def data(self) -> Arrays:
        """What the sampler is given: a copy of the model's data."""
        return {name: value.copy() for name, value in as_target(self.model).data.items()}
