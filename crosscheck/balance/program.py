"""A block as a plain function of a state and a tape of standard normals.

Each normal that the block can take has a fixed place on the tape, its *site*. A call of the
generator is known by where in the code it is made, its *origin*, and by how often the code has
looped. So a draw that is skipped does not shift the later ones.
"""

import inspect
import math
from collections import Counter
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from crosscheck.balance.errors import TooCostly, Unauditable
from crosscheck.balance.script import Script
from crosscheck.balance.space import Indices, Space, Vector
from crosscheck.problem import Step
from crosscheck.subject.kernel import run_blocks

MOST_SITES = 30_000
LOOPS = "it draws a random number of times, as slice and rejection samplers do"


@dataclass
class Meter:
    """Counts a block's calls, over all data sets."""

    calls: int = 0
    limit: float = math.inf

    def count(self) -> None:
        if self.calls >= self.limit:
            raise TooCostly(f"its audit would take over {self.calls:,} calls")
        self.calls += 1


@dataclass(eq=False)
class Call:
    """One call of the generator, in all the runs that make it."""

    origin: int
    example: tuple[Vector, Vector]  # a state and a tape that lead to it
    sites: Indices = field(default_factory=lambda: np.empty(0, int))


class Program:
    """Sites that a tape is too short for take fixed normals."""

    def __init__(self, step: Step, space: Space, meter: Meter, rng: np.random.Generator) -> None:
        self.space, self.meter, self._steps = space, meter, {"": step}
        self.calls: list[Call] = []  # in the order in which the block makes them
        self.size, self.most_laps = 0, MOST_SITES
        self.shuffles: set[int] = set()  # origins
        self._script = Script(self._take, self._order)
        self._untouched = self._script.bit_generator.state
        self._spare = rng.standard_normal(MOST_SITES)
        self._origins: dict[tuple[int, ...], int] = {}
        self._known: dict[tuple[int, int], Call] = {}
        self._frame: FrameType | None = None
        self._made: list[tuple[Call, int]] = []
        self._lap, self._in_lap = 0, set[int]()
        self._x = self._tape = np.empty(0)

    def __call__(self, x: Vector, tape: Vector) -> Vector | None:
        """The next state, or None if the block raised or left the support."""
        self.meter.count()
        self._x, self._tape, self._made = x, tape, []
        self._lap, self._in_lap, self._frame = 0, set(), inspect.currentframe()
        try:
            state = self.space.state(x)
            data = {name: np.array(values) for name, values in self.space.data.items()}
            run_blocks(self._steps, [""], state, data, self._script)
        except Unauditable:
            raise
        except Exception, SystemExit:  # at a state or a draw of our own making
            return None
        finally:
            self._frame = None
        if self._script.bit_generator.state != self._untouched:
            raise Unauditable(
                "it draws in compiled code, or by a method of the generator that we cannot script"
            )
        return self.space.vector(state)

    def used(self) -> np.ndarray:
        """A mask of the sites that the last run took."""
        mask = np.zeros(self.size, bool)
        for call, count in self._made:
            mask[call.sites[:count]] = True
        return mask

    def longest_loop(self) -> int:
        """The most calls that the last run made from one origin."""
        return max(Counter(call.origin for call, _ in self._made).values(), default=0)

    def padded(self, tape: Vector) -> Vector:
        """A copy with a value for every site."""
        return np.concatenate([tape, self._spare[len(tape) : self.size]])

    def sites_in_order(self) -> Indices:
        return np.concatenate([np.empty(0, int), *(call.sites for call in self.calls)])

    def origins(self) -> Indices:
        """Of each site."""
        origins = np.empty(self.size, int)
        for call in self.calls:
            origins[call.sites] = call.origin
        return origins

    def _order(self, shape: tuple[int, ...]) -> Any:
        values = self._take(shape)
        self.shuffles.add(self._made[-1][0].origin)
        return values

    def _take(self, shape: tuple[int, ...]) -> Any:
        stack: list[int] = []
        frame = inspect.currentframe()
        while frame is not None and frame is not self._frame:
            stack += id(frame.f_code), frame.f_lasti
            frame = frame.f_back
        origin = self._origins.setdefault(tuple(stack), len(self._origins))
        if origin in self._in_lap:
            self._lap, self._in_lap = self._lap + 1, set()
            if self._lap > self.most_laps:
                raise Unauditable(LOOPS)
        self._in_lap.add(origin)
        call, count = self._known.get((origin, self._lap)), math.prod(shape)
        if call is None or len(call.sites) < count:
            call = self._allot(call, origin, count)
        self._made.append((call, count))
        if count and call.sites[count - 1] >= len(self._tape):
            self._tape = self.padded(self._tape)
        if not shape:
            return float(self._tape[call.sites[0]])
        return self._tape[call.sites[:count]].reshape(shape)

    def _allot(self, call: Call | None, origin: int, count: int) -> Call:
        if call is None:
            call = self._known[origin, self._lap] = Call(origin, (self._x, self._tape))
            before = self._made[-1][0] if self._made else None
            at_end = before is not None and before is self.calls[-1]
            place = len(self.calls) if at_end else self.calls.index(before) + 1 if before else 0
            self.calls.insert(place, call)
        end = self.size + count - len(call.sites)
        if end > MOST_SITES:
            raise Unauditable(f"it takes over {MOST_SITES:,} random numbers")
        call.sites, self.size = np.r_[call.sites, self.size : end], end
        return call
