"""Derivatives, roots and edges of a function that is costly to call.

Each routine is a coroutine, which yields its questions and is sent the answers. `together` can
then put the questions of many independent moves to a block in one call.
"""

import bisect
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from crosscheck.balance.errors import Unauditable
from crosscheck.balance.script import FARTHEST
from crosscheck.balance.space import Vector

type Probe[T] = Generator[Any, Any, T]
type Function = Callable[[Vector], Probe[Vector | None]]

EXTREME = 7.0  # a normal that leaves a chance of 1e-12 beyond it
LONGEST_STEP, ITERATIONS = 4.0, 40
ROUGH = "its move is not a smooth function of its random numbers"


def alone[T](probe: Probe[T], answer: Callable[[Any], Any]) -> T:
    """Runs one coroutine."""
    try:
        question = next(probe)
        while True:
            question = probe.send(answer(question))
    except StopIteration as end:
        return end.value


def together[T](
    probes: Sequence[Probe[T]], answer: Callable[[dict[int, Any]], dict[int, Any]]
) -> list[T | Unauditable]:
    """Runs several in step. `answer` takes and gives a dict by their places."""
    results: dict[int, T | Unauditable] = {}
    answers = dict.fromkeys(range(len(probes)))
    while answers:
        questions = {}
        for place, value in answers.items():
            try:
                questions[place] = probes[place].send(value)
            except StopIteration as end:
                results[place] = end.value
            except Unauditable as obstacle:
                results[place] = obstacle
        answers = answer(questions) if questions else {}
    return [results[place] for place in range(len(probes))]


@dataclass(frozen=True)
class Slope:
    """A Jacobian with no more columns than rows. A diagonal one is held as a vector."""

    entries: np.ndarray

    @property
    def diagonal(self) -> bool:
        return self.entries.ndim == 1

    @property
    def matrix(self) -> np.ndarray:
        return np.diag(self.entries) if self.diagonal else self.entries

    def __matmul__(self, change: Vector) -> Vector:
        return self.entries * change if self.diagonal else self.entries @ change

    @cached_property
    def row_norms(self) -> Vector:
        return np.abs(self.entries) if self.diagonal else np.linalg.norm(self.entries, axis=1)

    @cached_property
    def column_norms(self) -> Vector:
        return np.abs(self.entries) if self.diagonal else np.linalg.norm(self.entries, axis=0)

    @cached_property
    def log_volume(self) -> float:
        sides = self.entries if self.diagonal else np.diag(np.linalg.qr(self.entries, mode="r"))
        return float(np.log(np.abs(sides)).sum())

    @cached_property
    def condition(self) -> float:
        """With its rows scaled alike. Infinite if its columns are dependent."""
        if self.diagonal:
            return 1.0 if self.entries.all() else math.inf
        rows, columns = self.entries.shape
        scaled = self.entries / np.maximum(self.row_norms, 1e-300)[:, None]
        return float(np.linalg.cond(scaled)) if rows >= columns else math.inf

    @cached_property
    def inverse(self) -> np.ndarray:
        if self.diagonal:
            return 1 / self.entries
        norms = np.maximum(self.row_norms, 1e-300)
        return np.linalg.pinv(self.entries / norms[:, None]) / norms


def _difference(f: Function, at: Vector, change: Vector) -> Probe[Vector]:
    ahead, behind = (yield from f(at + change)), (yield from f(at - change))
    if ahead is None or behind is None:
        raise Unauditable(ROUGH)
    return (ahead - behind) / 2


def jacobian(
    f: Function, at: Vector, step: float, rng: np.random.Generator, guess: Slope | None = None
) -> Probe[Slope]:
    """By central differences. A random direction first shows if it is `guess`, or diagonal."""
    size = len(at)
    if size > 2:
        directions = step * rng.uniform(0.5, 1, (2, size)) * rng.choice([-1, 1], (2, size))
        first = yield from _difference(f, at, directions[0])
        tolerance = step * max(1e-7, 10 * step**2)
        if guess and (len(guess.entries), guess.entries.shape[-1]) == (len(first), size):
            gaps = np.abs(guess @ directions[0] - first)
            if (gaps <= tolerance / 30 * guess.row_norms).all():
                return guess
        if len(first) == size and (guess is None or guess.diagonal):
            second = yield from _difference(f, at, directions[1])
            entries = first / directions[0]
            if (np.abs(entries * directions[1] - second) <= tolerance * np.abs(entries)).all():
                return Slope(entries)
    columns = []
    for column in range(size):
        change = np.zeros(size)
        change[column] = step
        columns.append((yield from _difference(f, at, change)) / step)
    matrix = np.array(columns).T
    return Slope(matrix[0] if matrix.shape == (1, 1) else matrix)


def solve(
    f: Function,
    goal: Vector,
    start: Vector,
    grain: Vector,
    slope: Slope,
    refresh: Callable[[Vector], Probe[Slope]],
) -> Probe[Vector | None]:
    """Normals at which `f` is `goal`, to within `grain` if it can be. Broyden's (1965) method."""
    z, value = start, (yield from f(start))
    if value is None:
        return None
    units, inverse, refreshes = np.maximum(slope.row_norms, grain), slope.inverse, 0
    distance, shrink, fresh = np.linalg.norm((goal - value) / units), 1.0, False
    for _ in range(ITERATIONS):
        miss = goal - value
        if (np.abs(miss) <= grain).all():
            return z
        step = inverse * miss if inverse.ndim == 1 else inverse @ miss
        if inverse.ndim == 1:
            step = np.clip(step, -LONGEST_STEP, LONGEST_STEP)
        step *= shrink / max(1, np.abs(step).max() / LONGEST_STEP)
        there = np.clip(z + step, -FARTHEST, FARTHEST)
        new = yield from f(there)
        nearer = math.inf if new is None else np.linalg.norm((goal - new) / units)
        if new is not None and nearer < distance * (1 - 1e-4):
            inverse = _updated(inverse, there - z, new - value, 100 * grain)
            z, value, distance, shrink, fresh = there, new, nearer, 1.0, False
        elif distance < 1e-8 or (fresh and shrink < 0.01) or refreshes > 3:
            break
        elif fresh:
            shrink /= 4
        else:
            try:
                slope = yield from refresh(z)
            except Unauditable:
                break
            if slope.condition == math.inf:
                break
            inverse, fresh, refreshes = slope.inverse, True, refreshes + 1
    return z if (np.abs(goal - value) <= 4 * grain + 1e-6 * slope.row_norms).all() else None


def _updated(inverse: np.ndarray, step: Vector, change: Vector, noise: Vector) -> np.ndarray:
    telling = np.abs(change) > noise
    if inverse.ndim == 1:
        return np.where(telling & (step != 0), step / np.where(telling, change, 1), inverse)
    predicted = inverse @ change
    if not telling.any() or abs(step @ predicted) < 1e-3 * (step @ step):
        return inverse
    return inverse + np.outer(step - predicted, step @ inverse) / (step @ predicted)


def log_mass(low: float, high: float) -> float:
    """Of a standard normal."""
    low, high = (-high, -low) if low > 0 else (low, high)
    upper = special.log_ndtr(high)
    return float(upper + np.log(-np.expm1(special.log_ndtr(low) - upper)))


@dataclass
class Edges:
    """Finds where an outcome ends. An edge that was found before is tried first."""

    known: list[float] = field(default_factory=list)

    def between(
        self, holds: Callable[[float], Probe[bool]], inside: float, outside: float, width: float
    ) -> Probe[float]:
        while abs(inside - outside) > width:
            low, high = sorted((inside, outside))
            first, last = bisect.bisect(self.known, low), bisect.bisect_left(self.known, high)
            middle = self.known[(first + last) // 2] if last - first > 0 else (low + high) / 2
            inside, outside = (middle, outside) if (yield from holds(middle)) else (inside, middle)
        self.known = sorted({*self.known, inside, outside})
        return (inside + outside) / 2
