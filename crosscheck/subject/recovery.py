"""Works out the free variables that a subject leaves out from the Deterministics that it gives.

A centred sampler gives `theta`, and a non-centred model's density needs `z`. Either every missing
variable is recovered or none is: nothing can use a part of them.
"""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import Unrecoverable
from crosscheck.stats.digits import Digits
from crosscheck.subject.inversion import Inverse, find_inverse
from crosscheck.target import Target

MOST_TOGETHER = 3  # variables in one system of equations, short of all that are missing
VALUES_AT_ONCE = 100_000
NEGLIGIBLE = 1e-6  # an error, in its element's spreads
BLURRED = 0.3  # in log density: what rounding must do to a draw for it to count as lost
# Each lost draw may move a sum over n draws by one sd, and the sum's own error is sqrt(n) sds.
MOST_BIAS = 0.1


@dataclass(frozen=True)
class Stage:
    """Some unknown variables, and the Deterministics that pin them down given those before."""

    unknown: tuple[str, ...]
    given: tuple[str, ...]
    inverse: Inverse  # on the natural scale if it is affine, and otherwise on the unconstrained


@dataclass(frozen=True)
class Recovery:
    """For draws from one source, on the model's own data."""

    stages: tuple[Stage, ...]
    digits: dict[str, Digits]  # of the variables that the source rounds

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for stage in self.stages for name in stage.unknown)

    @np.errstate(all="ignore")
    def complete(self, target: Target, draws: Arrays) -> Arrays:
        """With the recovered variables. Unrecoverable if rounding could bias a test of them."""
        width = sum(len(stage.inverse.start) * stage.inverse.largest_block for stage in self.stages)
        parts = [
            self._solved(target, _rows(draws, rows))
            for rows in _slices(_length(draws), max(256, VALUES_AT_ONCE // width))
        ]
        found, errors = (
            {name: np.concatenate([part[name] for part in side]) for name in self.names}
            for side in zip(*parts, strict=True)
        )
        _mend(target, draws | found, errors)
        return draws | found

    def _solved(self, target: Target, draws: Arrays) -> tuple[Arrays, Arrays]:
        """The recovered variables, and bounds on their errors."""
        known = {name: draws[name] for name in target.free if name in draws}
        blur = {n: each.step(draws[n]) / 2 for n, each in self.digits.items() if n in draws}
        found: Arrays = {}
        errors: Arrays = {}
        for stage in self.stages:
            system = _System(
                target, known | found, stage.unknown, stage.given, stage.inverse.affine
            )
            noise = partial(system.noise, blur | errors if blur else {})
            x, error = stage.inverse.solve(system, _matrix(draws, stage.given), noise)
            values = system.natural(slice(None), x)
            if system.is_natural:
                errors |= system.split(error)
            else:
                for name, moved in system.natural(slice(None), x + error).items():
                    gap = np.nan_to_num(np.abs(moved - values[name]), nan=np.inf, posinf=np.inf)
                    errors[name] = gap
            found |= values
        return found, errors


def find_recovery(target: Target, pilot: Arrays, digits: dict[str, Digits]) -> Recovery | None:
    """None unless draws like these pin down each free variable that they lack."""
    if not may_recover(target, pilot):
        return None
    stages: list[Stage] = []
    known = {name: pilot[name] for name in target.free if name in pilot}
    with contextlib.suppress(Unrecoverable), np.errstate(all="ignore"):
        while len(known) < len(target.free):
            stages.append(_next_stage(target, known, pilot))
            known |= Recovery(tuple(stages), digits)._solved(target, pilot)[0]
        recovery = Recovery(tuple(stages), digits)
        recovery.complete(target, pilot)
        return recovery
    return None


def may_recover(target: Target, given: Collection[str]) -> bool:
    """Whether something is missing, and the model's graph leaves hope for all of it."""
    missing = [name for name in target.free if name not in given]
    sources = _continuous_deterministics(target, given)
    return bool(missing) and all(
        not target.variables[name].discrete
        and not all(target.is_determined(each, set(target.free) - {name}) for each in sources)
        for name in missing
    )


def _continuous_deterministics(target: Target, given: Collection[str]) -> list[str]:
    return [n for n, v in target.variables.items() if n in given and not (v.free or v.discrete)]


def _next_stage(target: Target, known: Arrays, pilot: Arrays) -> Stage:
    missing = [name for name in target.free if name not in known]
    sources = _continuous_deterministics(target, pilot)
    unused = [name for name in sources if not target.is_determined(name, known)]
    sizes = sorted({*range(1, min(MOST_TOGETHER, len(missing)) + 1), len(missing)})
    tried = set()
    for unknown in (each for size in sizes for each in itertools.combinations(missing, size)):
        given = tuple(n for n in unused if target.is_determined(n, [*known, *unknown]))
        if not given or given in tried:  # more unknowns cannot help the same equations
            continue
        tried.add(given)
        # One Deterministic may be affine in them, and another, such as its exponential, not.
        choices = dict.fromkeys([*((name,) for name in given), given])
        for affine, used in itertools.product((True, False), choices):
            system = _System(target, known, unknown, used, affine)
            if inverse := find_inverse(system, _length(pilot), system.start, affine):
                return Stage(unknown, used, inverse)
    raise Unrecoverable


@dataclass(frozen=True)
class _System:
    """The `given` Deterministics as a map of the `unknown` variables, for each row of `known`."""

    target: Target
    known: Arrays
    unknown: tuple[str, ...]
    given: tuple[str, ...]
    is_natural: bool  # the scale of the map's argument

    def __call__(self, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self._derived(_rows(self.known, rows) | self.natural(rows, x))

    @property
    def start(self) -> np.ndarray:
        origin = {name: value[None] for name, value in self.target.start.items()}
        return _matrix(self._natural_start if self.is_natural else origin, self.unknown)[0]

    def split(self, x: np.ndarray) -> Arrays:
        shapes = [
            self.target.variables[name].shape if self.is_natural else self.target.start[name].shape
            for name in self.unknown
        ]
        parts = np.hsplit(x, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1])
        return {
            name: part.reshape(len(x), *shape)
            for name, part, shape in zip(self.unknown, parts, shapes, strict=True)
        }

    def natural(self, rows: np.ndarray | slice, x: np.ndarray) -> Arrays:
        if self.is_natural:
            return self.split(x)
        # A transform's bounds may be other variables.
        point = _rows(self._unconstrained, rows) if self.known else self._filled(len(x), True)
        constrained = self.target.constrain(point | self.split(x))
        return {name: constrained[name] for name in self.unknown}

    def noise(self, blur: Arrays, x: np.ndarray) -> np.ndarray | float:
        """What errors of these sizes, on either side of the equations, do to them."""
        if not blur:
            return 0.0
        point, rng = self.known | self.natural(slice(None), x), np.random.default_rng(0)
        exact = self._derived(point)
        zeros = {
            name: np.zeros((len(x), *self.target.variables[name].shape)) for name in self.given
        }
        noise = _matrix(zeros | blur, self.given)
        for name in (name for name in self.known if name in blur):
            moved = point | {name: _shaken(point[name], blur[name], rng)}
            noise += np.nan_to_num(np.abs(self._derived(moved) - exact), nan=np.inf, posinf=np.inf)
        return noise

    def _derived(self, point: Arrays) -> np.ndarray:
        try:
            return _matrix(self.target.derive(self.given, _typed(self.target, point)), self.given)
        except (ValueError, ArithmeticError) as error:  # such as a matrix with no Cholesky factor
            raise Unrecoverable from error

    @cached_property
    def _natural_start(self) -> Arrays:
        return self.target.constrain({name: x[None] for name, x in self.target.start.items()})

    @cached_property
    def _unconstrained(self) -> Arrays:
        return self.target.unconstrain(self._filled(_length(self.known), False) | self.known)

    def _filled(self, rows: int, unconstrained: bool) -> Arrays:
        start = self.target.start if unconstrained else _rows(self._natural_start, 0)
        return {name: np.broadcast_to(x, (rows, *x.shape)) for name, x in start.items()}


def _mend(target: Target, draws: Arrays, errors: Arrays) -> None:
    """Makes the few draws that rounding has ruined typical again, in place; or gives up.

    Deep in a funnel, (theta - mu) / tau can be anything. Such a value is moved towards that of a
    sound draw, but by no more than its error, so that a wrong draw stays wrong.
    """
    count, rng = _length(draws), np.random.default_rng(0)
    doubtful = np.zeros(count, bool)
    for name, error in errors.items():
        low, high = np.quantile(draws[name][:: -(-count // 256)], [0.25, 0.75], axis=0)
        doubtful |= ~(error <= NEGLIGIBLE * (high - low)).reshape(count, -1).all(axis=1)
    harm, rows = np.zeros(count), np.flatnonzero(doubtful)
    for part in (rows[each] for each in _slices(len(rows), VALUES_AT_ONCE)):
        point = {name: draws[name][part] for name in target.free}
        shaken = {name: _shaken(point[name], error[part], rng) for name, error in errors.items()}
        before, after = (target.log_density(target.unconstrain(x)) for x in (point, point | shaken))
        harm[part] = np.fmin(np.abs(after - before), 1)
    if harm @ harm > MOST_BIAS * np.sqrt(count):
        raise Unrecoverable
    if len(lost := np.flatnonzero(harm > BLURRED)):
        sound = rng.choice(np.flatnonzero(harm <= BLURRED), len(lost))
        for name, error in errors.items():
            values = draws[name]
            values[lost] = np.clip(
                values[sound], values[lost] - error[lost], values[lost] + error[lost]
            )


def _shaken(values: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.asarray(values + size * rng.choice([-1.0, 1.0], values.shape))


def _typed(target: Target, point: Arrays) -> Arrays:
    return {n: x.astype(int) if target.variables[n].discrete else x for n, x in point.items()}


def _matrix(batch: Arrays, names: Sequence[str]) -> np.ndarray:
    return np.hstack([batch[name].reshape(len(batch[name]), -1) for name in names], dtype=float)


def _rows(batch: Arrays, rows: np.ndarray | slice | int) -> Arrays:
    return {name: values[rows] for name, values in batch.items()}


def _length(batch: Arrays) -> int:
    return len(next(iter(batch.values())))


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(first, first + step) for first in range(0, count, step))
