"""A kernel's states as vectors: the model's unconstrained variables, then any latent entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from crosscheck.draws import Arrays, element_labels
from crosscheck.subject.states import State, copy_state
from crosscheck.target import Target

type Vector = np.ndarray
type Indices = np.ndarray

RECENT = 16
REFUSALS = (ArithmeticError, IndexError, ValueError, TypeError, KeyError)


@dataclass
class Space:
    """For one data set. `rebuild` adds to a state what follows from it, such as caches."""

    target: Target
    data: Arrays
    template: State  # every entry; those that are not coordinates stay as they are here
    latents: Arrays = field(default_factory=dict)  # an example of each
    rebuild: Callable[[State], State] | None = None
    spread: Vector = field(init=False)  # of each coordinate
    _grain: tuple[float, Vector] = field(init=False)
    _coarse: bool = False
    _recent: dict[bytes, Vector] = field(default_factory=dict)  # most outcomes come up again
    _last: tuple[bytes, State] = (b"", {})

    @cached_property
    def _examples(self) -> Arrays:
        return self.target.start | self.latents

    @cached_property
    def places(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(example.size for example in self._examples.values())]).tolist()
        return dict(zip(self._examples, map(slice, ends[:-1], ends[1:], strict=True), strict=True))

    @cached_property
    def names(self) -> np.ndarray:
        """Of each coordinate's variable."""
        return np.repeat(list(self._examples), [x.size for x in self._examples.values()])

    @cached_property
    def discrete(self) -> np.ndarray:
        kinds = [example.dtype.kind != "f" for example in self._examples.values()]
        return np.repeat(kinds, [example.size for example in self._examples.values()])

    @cached_property
    def private(self) -> np.ndarray:
        return np.isin(self.names, list(self.latents))

    @cached_property
    def _observed(self) -> Arrays | None:
        if self.data is self.target.data:
            return None
        return {name: self.data[name][None] for name in self.target.observed}

    def measure(self, points: np.ndarray, epsilon: float) -> None:
        """Learns the scales from a chain's points. `epsilon` is that of the kernel's floats."""
        spread = points.std(axis=0)
        self.spread = np.where(spread > 0, spread, 1e-3 * (np.abs(points[0]) + 1e-3))
        floor = 4 * epsilon * np.minimum(1, 1e3 * self.spread) + 1e-10 * self.spread
        self._grain = 4 * epsilon, floor
        self._coarse = bool((self.grain(points[0]) > 1e-9 * self.spread).any())

    @property
    def epsilon(self) -> float:
        return self._grain[0] / 4

    @property
    def is_coarse(self) -> bool:
        """Whether rounding is a noticeable share of some coordinate's spread."""
        return self._coarse

    def grain(self, x: Vector, coordinates: Indices | slice = slice(None)) -> Vector:
        """The change that rounding can explain."""
        return self._grain[0] * np.abs(x) + self._grain[1][coordinates]

    def differ(self, x: Vector, y: Vector, coordinates: Indices | slice = slice(None)) -> Vector:
        """Which coordinates do, by more than rounding."""
        return np.abs(x - y) > self.grain(x, coordinates)

    def shaken(self, x: Vector, size: float, rng: np.random.Generator) -> Vector:
        """With the model's continuous variables moved by about so many of their sds."""
        movable = ~self.discrete & ~self.private
        return x + size * self.spread * movable * rng.standard_normal(len(x)) if size else x

    def vector(self, state: State) -> Vector | None:
        """None outside the support."""
        target = self.target
        try:
            params = {
                name: np.asarray(state[name], start.dtype).reshape(1, *target.variables[name].shape)
                for name, start in target.start.items()
            }
            if (key := b"".join(map(np.ndarray.tobytes, params.values()))) not in self._recent:
                free = target.unconstrain(params, self._observed)
                self._recent = self._recent if len(self._recent) < RECENT else {}
                self._recent[key] = np.concatenate([free[name] for name in target.free], None)
            parts = [self._recent[key], *(state[name] for name in self.latents)]
            x = np.concatenate(parts, None, dtype=float)
        except REFUSALS:
            return None
        return x if x.shape == self.names.shape and np.isfinite(x).all() else None

    def _named(self, points: np.ndarray, names: Sequence[str]) -> Arrays:
        return {
            name: points[:, self.places[name]]
            .reshape(len(points), *self._examples[name].shape)
            .astype(self._examples[name].dtype)
            for name in names
        }

    def natural(self, points: np.ndarray) -> Arrays:
        """A batch of the model's variables and the latents, as the kernel sees them."""
        params = self.target.constrain(self._named(points, self.target.free))
        return dict(params) | self._named(points, list(self.latents))

    def state(self, x: Vector) -> State:
        """A copy, for the kernel to write on."""
        if x.tobytes() != self._last[0]:
            state = self.template | {name: v[0] for name, v in self.natural(x[None]).items()}
            self._last = x.tobytes(), self.rebuild(state) if self.rebuild else state
        state = self._last[1]
        plain = {name: v.copy() for name, v in state.items() if isinstance(v, np.ndarray)}
        return state | plain | copy_state({n: v for n, v in state.items() if n not in plain})

    def observed(self, count: int) -> Arrays | None:
        """As the target takes them, for a batch."""
        return self._observed and {
            name: np.broadcast_to(values, (count, *values.shape[1:]))
            for name, values in self._observed.items()
        }

    def log_density(self, x: Vector) -> float:
        """The model's, which knows nothing of the latents."""
        try:
            value = self.target.log_density(self._named(x[None], self.target.free), self._observed)
        except REFUSALS:
            return -np.inf
        return float(value[0]) if np.isfinite(value[0]) else -np.inf

    def variables(self, coordinates: Indices) -> list[str]:
        return list(dict.fromkeys(self.names[coordinates].tolist()))

    def label(self, coordinates: Indices) -> str:
        """Of the one element, or else of the variables."""
        names = self.variables(coordinates)
        variable = self.target.variables.get(names[0])
        if len(coordinates) == 1 and variable and variable.shape == self._examples[names[0]].shape:
            labels = element_labels(names[0], variable.shape, variable.axes)
            return str(labels[coordinates[0] - self.places[names[0]].start])
        return ", ".join(names)
