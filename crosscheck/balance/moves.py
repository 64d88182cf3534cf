"""Green's (1995) condition on a move from x to y and its way back:

    log a(x, y) - log a(y, x) = log p(y) - log p(x) + log q(y, x) - log q(x, y)

Each a is the level at which the gate shuts. Each q is the density of the noise, over the volume
that the outcome sweeps, times the chance of each choice. A move with fewer noises than dimensions
also stretches the directions across its path. Sites that are not solved for are held fixed.
"""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from crosscheck.balance.anatomy import Part
from crosscheck.balance.bench import ENTANGLED, Bench
from crosscheck.balance.calculus import (
    Edges,
    Function,
    Probe,
    Slope,
    alone,
    jacobian,
    solve,
)
from crosscheck.balance.cells import Cell, Outcome, cell_of, grid, value_for
from crosscheck.balance.draws import THOROUGH, LogDensity
from crosscheck.balance.errors import Unauditable
from crosscheck.balance.gates import Level, find_level
from crosscheck.balance.readings import STEPS, Reading, read
from crosscheck.balance.roles import OPEN, at_level
from crosscheck.balance.space import Indices, Vector

NEGLIGIBLE = -12.0  # the log chance of a proposal that is as good as refused
MOST_CHOICES = 6
DEPENDENT = 1e8  # the condition number of a slope whose noises do the same work


class NoWayBack(Unauditable):
    def __init__(self, reason: str = "no way back was found for some of its moves") -> None:
        super().__init__(reason)


class SpareNoise(Unauditable):
    def __init__(self, reason: str = "it has more random numbers than dimensions") -> None:
        super().__init__(reason)


@dataclass(frozen=True)
class Way:
    """One direction of a transition. Its vectors hold only the part's coordinates and sites."""

    start: Vector
    tape: Vector
    end: Vector
    noise: Indices
    slope: Slope | None
    cells: dict[int, Cell] = field(default_factory=dict)
    log_proposal: float = 0.0
    log_accept: float = 0.0


@dataclass(frozen=True)
class Transition:
    x: Vector
    y: Vector
    there: Way
    back: Way
    log_target: float  # of y over x
    log_hastings: float

    @property
    def required(self) -> float:
        return self.log_target + self.log_hastings

    @property
    def error(self) -> float:
        """The log of the flow from x to y, over the flow back."""
        return self.there.log_accept - self.back.log_accept - self.required


def _is_same_way(way: Way, weighed: Way) -> bool:
    alike = all(way.tape[choice] in cell for choice, cell in weighed.cells.items())
    return alike and np.allclose(way.tape[weighed.noise], weighed.tape[weighed.noise], atol=1e-2)


class Move:
    """Its coroutines ask for the outcome of a (start, tape) of the part's own."""

    def __init__(self, bench: Bench, part: Part, log_target: LogDensity, held: int = 0) -> None:
        """The first `held` sites are neither noise nor choices."""
        self.bench, self.part, self.log_target = bench, part, log_target
        places = np.arange(held, len(part.sites) - part.gated)
        smooth = bench.roles.smooth[part.sites[places]]
        self.noise, self.choices = places[smooth], places[~smooth]
        self.step = STEPS[0]
        self.several_ways = False  # whether two tapes were ever seen to give one outcome
        self.thorough = False  # whether to look hard for those
        self.last: Transition | None = None
        self.reach = Level.FINEST  # how far from its expected level a gate is first tried
        self._units = bench.space.spread[part.coordinates]
        self._continuous = ~bench.space.discrete[part.coordinates]
        self._edges = {int(choice): Edges() for choice in self.choices}
        self._slope: Slope | None = None
        self._carried: Slope | None = None

    def answer(self, x: Vector, tape: Vector, question: tuple[Vector, Vector]) -> Vector | None:
        """With the rest of the state and the tape as given."""
        x, tape, part = x.copy(), tape.copy(), self.part
        x[part.coordinates], tape[part.sites] = question
        if (y := self.bench.alone(x, tape, [part])) is None:
            return None
        x[part.coordinates] = y[part.coordinates]
        if not self.bench.close(x, y):
            raise Unauditable(ENTANGLED)
        return y[part.coordinates]

    def run[T](self, probe: Probe[T], x: Vector, tape: Vector) -> T:
        return alone(probe, lambda question: self.answer(x, tape, question))

    def proposal(self, x: Vector, tape: Vector) -> Vector | None:
        """In the part's coordinates."""
        own = self.at_level(tape[self.part.sites], OPEN)
        return self.answer(x, tape, (x[self.part.coordinates], own))

    def transition(self, x: Vector, tape: Vector, precision: float = 1e-3) -> Transition | None:
        """None if nothing moves."""
        return self.run(self.probe(x, tape, self.step, precision), x, tape)

    def reading(self, x: Vector, tape: Vector) -> Reading:
        """Of a tape on which it moves. A mismatch stands only if no other way back balances."""
        bench = self.bench

        def measure(step: float, jitter: float) -> float:
            self.thorough = not jitter or self.several_ways
            start = bench.space.shaken(x, jitter, bench.rng)
            shaken = tape + jitter * bench.roles.smooth * bench.rng.standard_normal(bench.size)
            if (found := self.run(self.probe(start, shaken, step, 1e-3), start, shaken)) is None:
                raise Unauditable("rounding errors hide its balance")
            return found.error

        try:
            reading = read(measure, self.step)
        finally:
            self.thorough = False
        self.step = reading.step
        return reading

    def ways_to_hold_noise(self) -> Iterator[Indices]:
        """Subsets of the noise to solve for, where the rest may only tune the move."""
        noise = np.flatnonzero(self.bench.roles.smooth[self.part.sites])
        origins = self.bench.roles.origins[self.part.sites[noise]]
        kinds = list(dict.fromkeys(origins[::-1]))
        subsets = [noise[origins == kind] for kind in kinds]
        subsets += [noise[origins != kind] for kind in kinds[::-1] if len(kinds) > 2]
        yield from subsets if len(kinds) > 1 else []
        yield from (noise[:count] for count in range(len(noise) - 1, 0, -1)[:3])

    def probe(
        self, x: Vector, tape: Vector, step: float, precision: float
    ) -> Probe[Transition | None]:
        """`precision` is relative to the error."""
        if len(self.choices) > MOST_CHOICES:
            raise Unauditable("one of its moves makes too many discrete choices")
        start, own = x[self.part.coordinates], self.at_level(tape[self.part.sites], OPEN)
        if (end := (yield start, own)) is None:
            raise Unauditable("it raises or leaves the support for some random numbers")
        if self._same(start, end):
            return None
        if self.part.gated and self._same(start, (yield start, self.at_level(own, NEGLIGIBLE))):
            return None
        y = x.copy()
        y[self.part.coordinates] = end
        if not math.isfinite(log_target := self.log_target(y) - self.log_target(x)):
            raise Unauditable("it moves to values to which the model gives no density")
        moved = self._differ(start, end) & self._continuous
        there = yield from self._sloped(start, own, end, moved, step)
        there = yield from self._weighed(there)
        best, count = None, 0
        for guess in self._guesses(there):
            if (back := (yield from self._way_back(there, guess, moved, step))) is None:
                continue
            if best and _is_same_way(back, best.back):
                continue
            back = yield from self._weighed(back)
            stretch = yield from self._stretch(there, back, moved, step)
            hastings = back.log_proposal - there.log_proposal + stretch
            found = Transition(x, y, there, back, log_target, hastings)
            found = yield from self._accepted(found, precision)
            best, count = min(best or found, found, key=lambda t: abs(t.error)), count + 1
            if not self.thorough or abs(best.error) < 1e-5 or not len(there.noise):
                break
        if best is None:
            raise NoWayBack
        self.several_ways |= count > 1
        self.last = best
        return best

    def pairs_off(self, found: Transition) -> Probe[bool]:
        """Whether the way back of the way back is the way there, as Green's condition needs."""
        there, back = found.there, found.back
        if not len(there.noise):
            return True
        moved, seen = self._differ(there.start, there.end) & self._continuous, False
        for guess in self._guesses(back):
            if again := (yield from self._way_back(back, guess, moved, self.step, False)):
                if not _is_same_way(again, there):
                    return False
                seen = True
                if not self.thorough:
                    break
        return seen

    def at_level(self, tape: Vector, level: float) -> Vector:
        if not self.part.gated:
            return tape
        tape = tape.copy()
        tape[-1] = self.bench.roles.side[self.part.sites[-1]] * at_level(level)
        return tape

    def opens(self, way: Way, level: float) -> Probe[bool]:
        end = yield way.start, self.at_level(way.tape, level)
        if self._same(way.end, end):
            return True
        if not self._same(way.start, end):
            raise Unauditable("one of its accept steps has more than two outcomes")
        return False

    def _differ(self, first: Vector, second: Vector) -> np.ndarray:
        return self.bench.space.differ(first, second, self.part.coordinates)

    def _same(self, first: Vector, second: Vector | None) -> bool:
        return second is not None and not self._differ(first, second).any()

    def _in_noise(self, start: Vector, tape: Vector, noise: Indices, moved: np.ndarray) -> Function:
        def outcome(values: Vector) -> Probe[Vector | None]:
            changed = tape.copy()
            changed[noise] = values
            end = yield start, changed
            return None if end is None or self._same(start, end) else (end / self._units)[moved]

        return outcome

    def _in_choice(self, start: Vector, tape: Vector, choice: int) -> Outcome:
        def outcome(value: float) -> Probe[Vector | None]:
            changed = tape.copy()
            changed[choice] = value
            return (yield start, changed)

        return outcome

    def _sloped(
        self, start: Vector, tape: Vector, end: Vector, moved: np.ndarray, step: float
    ) -> Probe[Way]:
        """With the slope in those noises that have any effect."""
        if not (moved.any() and len(self.noise)):
            return Way(start, tape, end, self.noise[:0], None)
        outcome = self._in_noise(start, tape, self.noise, moved)
        slope = yield from jacobian(outcome, tape[self.noise], step, self.bench.rng, self._slope)
        acting = slope.column_norms > 1e-7 * slope.column_norms.max()
        if not acting.any():
            return Way(start, tape, end, self.noise[:0], None)
        self._slope = slope
        slope = slope if acting.all() else Slope(slope.matrix[:, acting])
        if slope.condition > DEPENDENT:
            raise SpareNoise
        return Way(start, tape, end, self.noise[acting], slope)

    def _weighed(self, way: Way) -> Probe[Way]:
        """With the density of its proposal."""
        density, cells = 0.0, {}
        if way.slope is not None:
            z, mirrored = way.tape[way.noise], way.tape.copy()
            mirrored[way.noise] = -z
            twice = self._same(way.end, (yield way.start, mirrored))
            self.several_ways |= twice
            density = twice * math.log(2) - z @ z / 2 - way.slope.log_volume
        for choice, edges in self._edges.items():
            cells[choice] = cell = yield from cell_of(
                self._in_choice(way.start, way.tape, choice),
                lambda end: self._same(way.end, end),
                way.tape[choice],
                THOROUGH if self.thorough else 8,
                edges,
            )
            density += cell.log_mass
            # So narrow a cell may have more parts, between the points of the grid.
            self.several_ways |= len(cell.intervals) > 1 and cell.log_mass < math.log(4 / THOROUGH)
        return dataclasses.replace(way, cells=cells, log_proposal=density)

    def _guesses(self, there: Way) -> Iterator[Vector]:
        """Tapes from which to seek the way back, the likeliest first."""
        noise, tape = there.noise, there.tape
        variants = [tape]
        if len(self.choices):
            variants += [np.where(np.isin(range(len(tape)), self.choices), -tape, tape)]
            values = grid(8 * (self.thorough and len(noise) > 0 and len(self.choices) == 1))
            places = np.arange(len(tape))
            variants += [np.where(places == c, z, tape) for c in self.choices for z in values]
        starts = [-tape[noise], tape[noise]][: 1 + bool(len(noise))]
        if len(noise):
            starts += [np.full(len(noise), z) for z in (0.3, -2.0, 2.0, -4.0, 4.0)]
        for index, start in enumerate(starts):
            for variant in variants if index < 2 else variants[:1]:
                guess = variant.copy()
                guess[noise] = start
                yield guess

    def _way_back(
        self, there: Way, tape: Vector, moved: np.ndarray, step: float, sloped: bool = True
    ) -> Probe[Way | None]:
        start, goal, noise, slope = there.end, there.start, there.noise, there.slope
        if slope is None:
            return (yield from self._choose_back(there, tape))
        if any(tape[choice] not in cell for choice, cell in there.cells.items()):
            try:  # another branch may take other noise
                branch = yield from self._sloped(start, tape, goal, moved, step)
            except Unauditable:
                return None
            if branch.slope is None or len(branch.noise) != len(noise):
                return None
            noise, slope = branch.noise, branch.slope
        outcome, rng = self._in_noise(start, tape, noise, moved), self.bench.rng
        grain = self.bench.space.grain(goal, self.part.coordinates)
        z = yield from solve(
            outcome,
            (goal / self._units)[moved],
            tape[noise],
            (grain / self._units)[moved],
            slope,
            lambda z: jacobian(outcome, z, step, rng, slope),
        )
        if z is None:
            return None
        tape = tape.copy()
        tape[noise] = z
        if (end := (yield start, tape)) is None or self._differ(goal, end)[~moved].any():
            return None
        if sloped:
            slope = yield from jacobian(outcome, z, step, rng, slope)
        return Way(start, tape, end, noise, slope) if slope.condition < math.inf else None

    def _choose_back(self, there: Way, tape: Vector) -> Probe[Way | None]:
        """Of a move with no noise."""
        start, goal = there.end, there.start

        def arrives(end: Vector | None) -> bool:
            allowed = 100 * self.bench.space.grain(goal, self.part.coordinates)
            return end is not None and bool((np.abs(end - goal) <= allowed).all())

        if arrives(end := (yield start, tape)):
            return Way(start, tape, end, there.noise, None)
        for choice in self.choices if tape is there.tape or (tape == there.tape).all() else ():
            outcome = self._in_choice(start, tape, choice)
            if (value := (yield from value_for(outcome, goal, arrives, 16))) is not None:
                tape = tape.copy()
                tape[choice] = value
                return Way(start, tape, (yield start, tape), there.noise, None)
        return None

    def _stretch(self, there: Way, back: Way, moved: np.ndarray, step: float) -> Probe[float]:
        """The log Jacobian of the directions in which the noise cannot move the state."""
        count = len(there.noise)
        if moved.sum() == count:
            return 0.0

        def outcome(shift: Vector) -> Probe[Vector | None]:
            start = there.start.copy()
            start[moved] += shift * self._units[moved]
            end = yield start, there.tape
            return None if end is None or self._same(start, end) else (end / self._units)[moved]

        zero = np.zeros(moved.sum())
        carried = yield from jacobian(outcome, zero, step, self.bench.rng, self._carried)
        self._carried = carried
        if there.slope is None or back.slope is None:
            return carried.log_volume
        after, before = (
            np.linalg.qr(slope.matrix, mode="complete")[0][:, count:]
            for slope in (there.slope, back.slope)
        )
        return float(np.linalg.slogdet(after.T @ carried.matrix @ before)[1])

    def _accepted(self, found: Transition, precision: float) -> Probe[Transition]:
        """With the chance of each direction's accept step."""
        ways, levels = [found.there, found.back], [Level(0.0, 0.0), Level(0.0, 0.0)]
        if self.part.gated:
            for index, sign in enumerate((1, -1)):
                opens = lambda level, way=ways[index]: self.opens(way, level)  # noqa: E731
                levels[index] = yield from find_level(
                    opens, sign * found.required, reach=self.reach
                )
            while (width := levels[0].width + levels[1].width) > max(
                4 * Level.FINEST,
                precision * abs(levels[0].middle - levels[1].middle - found.required),
            ):
                wider = int(2 * levels[1].width > width)
                levels[wider] = levels[wider].halved(
                    (yield from self.opens(ways[wider], levels[wider].middle))
                )
        for way, level in zip(ways, levels, strict=True):
            yield from self._require_separate(way, level)
        there, back = (
            dataclasses.replace(way, log_accept=level.middle)
            for way, level in zip(ways, levels, strict=True)
        )
        return dataclasses.replace(found, there=there, back=back)

    def _require_separate(self, way: Way, level: Level) -> Probe[None]:
        """The chances multiply only if each choice's cell is the same throughout the others'."""
        if len(way.cells) + self.part.gated < 2:
            return
        for _ in range(8 if self.thorough else 2):
            tape = way.tape.copy()
            for choice, cell in way.cells.items():
                tape[choice] = cell.near_an_edge(self.bench.rng)
            corner = dataclasses.replace(way, tape=tape)
            alike = yield from self.opens(corner, level.low)
            if not alike or (level.high < 0 and (yield from self.opens(corner, level.high))):
                raise Unauditable("several random numbers make one of its discrete choices")
