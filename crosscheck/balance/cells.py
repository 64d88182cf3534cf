"""The values of one site that lead to the same outcome, and so the chance of a discrete choice."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from crosscheck.balance.calculus import EXTREME, Edges, Probe, log_mass
from crosscheck.balance.space import Vector

type Outcome = Callable[[float], Probe[Vector | None]]

WIDTH = 1e-9  # to which an edge is found


def grid(points: int) -> list[float]:
    """Equally likely values and the two extremes. Not round, so that none lies on an edge."""
    return [-EXTREME, *special.ndtri((np.arange(points) + 0.4871) / points).tolist(), EXTREME]


@dataclass(frozen=True)
class Cell:
    """A union of intervals."""

    intervals: Sequence[tuple[float, float]]

    @property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce([log_mass(*interval) for interval in self.intervals]))

    def __contains__(self, z: float) -> bool:
        return any(low <= z <= high for low, high in self.intervals)

    def near_an_edge(self, rng: np.random.Generator) -> float:
        low, high = np.clip(self.intervals[int(rng.integers(len(self.intervals)))], -4.5, 4.5)
        if low == high:
            return float(np.mean(np.clip(self.intervals[0], -EXTREME, EXTREME)))
        return float(low + (high - low) * (0.02 if rng.random() < 0.5 else 0.98))


def cell_of(
    outcome: Outcome, same: Callable[[Vector | None], bool], z: float, points: int, edges: Edges
) -> Probe[Cell]:
    """That of `z`, as far as a grid of so many points shows other parts of it."""

    def holds(value: float) -> Probe[bool]:
        return same((yield from outcome(value)))

    inside = {z: True}
    for value in [*grid(points), *[-z] * bool(points)]:
        inside[value] = bool(value == z) or (yield from holds(value))
    values = sorted(inside)
    ends = [-math.inf] * inside[values[0]]
    for pair in itertools.pairwise(values):
        if inside[pair[0]] != inside[pair[1]]:
            within, without = pair if inside[pair[0]] else pair[::-1]
            ends.append((yield from edges.between(holds, within, without, WIDTH)))
    ends += [math.inf] * inside[values[-1]]
    return Cell(list(zip(ends[::2], ends[1::2], strict=True)))


def value_for(
    outcome: Outcome, goal: Vector, same: Callable[[Vector | None], bool], points: int
) -> Probe[float | None]:
    """A value that gives `goal`. It looks closer wherever two outcomes lie on either side."""
    seen = []
    for value in grid(points):
        seen.append((value, (yield from outcome(value))))
        if same(seen[-1][1]):
            return value
    gaps = list(itertools.pairwise(seen))
    for _ in range(60):
        gaps = [gap for gap in gaps if _may_hide(goal, *gap)]
        if not gaps:
            break
        left, right = gaps.pop(0)
        value = (left[0] + right[0]) / 2
        middle = value, (yield from outcome(value))
        if same(middle[1]):
            return value
        gaps += [(left, middle), (middle, right)]
    return None


def _may_hide(
    goal: Vector, left: tuple[float, Vector | None], right: tuple[float, Vector | None]
) -> bool:
    (low, first), (high, second) = left, right
    if first is None or second is None or high - low < 1e-5:
        return False
    # In the order of a dictionary, which is that of an index written out in digits.
    ends = sorted([first.tolist(), second.tolist()])
    return bool(ends[0] < goal.tolist() < ends[1])
