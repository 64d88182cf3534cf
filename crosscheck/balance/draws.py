"""A Gibbs draw must have the density of the model's conditional (Grosse & Duvenaud 2014).

Two outcomes of the draw are compared, so that the conditional's constant cancels. The draw's own
density comes from the slope of the outcome in its noise, and from the cells of its choices.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from crosscheck.balance.anatomy import Part
from crosscheck.balance.bench import Bench, ask
from crosscheck.balance.calculus import EXTREME, ROUGH, Edges, Slope
from crosscheck.balance.cells import Cell, cell_of, value_for
from crosscheck.balance.errors import Unauditable
from crosscheck.balance.readings import STEPS, TOLERANCE, Reading, read
from crosscheck.balance.space import Indices, Vector

type LogDensity = Callable[[Vector], float]

TAIL = 4.2  # a normal that leaves a chance of 1e-5 beyond it
LARGE = 30  # a log ratio beyond which errors are relative
GROSS = 0.1
THOROUGH = 64  # points of the grid on which a cell's other parts are sought


class OutOfRange(Unauditable):
    """An outcome lies outside the support, or beyond what floats can hold."""


@dataclass(frozen=True)
class Outcome:
    """The state just after a draw."""

    y: Vector
    log_density: float
    slope: Slope | None = None
    coordinates: Indices | None = None  # of the slope's rows
    cells: Sequence[Cell] = ()


@dataclass(eq=False)
class Draw:
    """Every tape given to it must have its gates shut."""

    bench: Bench
    part: Part
    log_target: LogDensity
    step: float = STEPS[0]
    thorough: bool = False
    _stride: int = 0  # at which its choices can be probed together; 0 until that is known
    _edges: dict[int, Edges] = field(default_factory=dict)

    def state_after(self, x: Vector, tape: Vector) -> Vector:
        y = self.bench.run(x, tape, self.part.ranks.stop)
        if y is None:
            raise OutOfRange("it raises or leaves the support for some random numbers")
        return y

    def outcome(self, x: Vector, tape: Vector, step: float = 0, sloped: bool = True) -> Outcome:
        """Unless `sloped`, the density lacks the Jacobian."""
        y = self.state_after(x, tape)
        sites, coordinates = self.bench.noise_in(self.part)
        cells, slope = self._cells(x, tape, y), None
        density = sum(cell.log_mass for cell in cells) - tape[sites] @ tape[sites] / 2
        if len(sites) and sloped:
            slope = self.bench.slope(x, tape, sites, coordinates, step or self.step)
            if slope.condition == math.inf:
                sizes = np.abs(np.concatenate([*self.bench.space.natural(y[None]).values()], None))
                at_limit = ((sizes > 0) & (sizes < 1e-100) | (sizes > 1e100)).any()
                raise (OutOfRange if at_limit else Unauditable)(ROUGH)
            density -= slope.log_volume
        return Outcome(y, density, slope, coordinates, cells)

    def two_tapes(self, tape: Vector, tail: float = 0) -> tuple[Vector, Vector]:
        """Like `tape`, but for this draw: at random, or with each site in each of its tails."""
        tapes, sites = (tape.copy(), tape.copy()), self.part.sites
        values = 1.3 * self.bench.rng.standard_normal((2, len(sites)))
        if tail:  # unequal, or a wrong width would cancel
            values = np.outer([tail, 0.4 - tail], np.sign(values[0]))
        tapes[0][sites], tapes[1][sites] = values
        return tapes

    def error(
        self, x: Vector, tapes: tuple[Vector, Vector], step: float = 0, jitter: float = 0
    ) -> float:
        """In the log of the ratio of the two outcomes' densities."""
        bench = self.bench
        start = bench.space.shaken(x, jitter, bench.rng)
        shake = jitter * bench.roles.smooth * bench.rng.standard_normal(bench.size)
        pair = [tape + shake for tape in tapes]
        sloped = bool(jitter) or not self._is_affine(start, *pair)
        first, second = (self.outcome(start, tape, step, sloped) for tape in pair)
        wanted = self.log_target(second.y) - self.log_target(first.y)
        if not math.isfinite(wanted):
            raise OutOfRange("it draws values to which the model gives no density")
        # Over many elements, the last digit of a constant can add up.
        return (second.log_density - first.log_density - wanted) / max(1, abs(wanted) / LARGE)

    def reading(self, x: Vector, tapes: tuple[Vector, Vector], quickly: bool = False) -> Reading:
        """`quickly` takes a gross error at its word."""
        if quickly:
            with contextlib.suppress(Unauditable):
                error = abs(self.error(x, tapes, STEPS[2 if self.bench.space.is_coarse else 0]))
                if not TOLERANCE < error < GROSS:
                    return Reading(error, error <= TOLERANCE, self.step)
        reading = read(partial(self.error, x, tapes), self.step)
        self.step = reading.step
        return reading

    def _is_affine(self, x: Vector, first: Vector, second: Vector) -> bool:
        """If so its Jacobian cancels, which saves two calls for each dimension."""
        sites = self.part.sites
        if len(sites) < 4 or not self.bench.roles.smooth[sites].all():
            return False
        shift = np.zeros(len(first))
        shift[sites] = self.bench.rng.standard_normal(len(sites))
        a, b, c, d = (
            self.state_after(x, t) for t in (first, first + shift, second, second + shift)
        )
        return not self.bench.space.differ(a + d - c, b).any()

    def _cells(self, x: Vector, tape: Vector, y: Vector) -> list[Cell]:
        bench, atoms = self.bench, self.bench.choices_in(self.part)

        def cells(some: Sequence[Part], base: Vector) -> list[Cell]:
            probes = [
                cell_of(
                    ask,
                    partial(np.array_equal, y[atom.coordinates]),
                    tape[atom.sites[0]],
                    THOROUGH * self.thorough,
                    self._edges.setdefault(atom.ranks.start, Edges()),
                )
                for atom in some
            ]
            return bench.each_choice(x, base, some, probes)

        if len(atoms) < 2:
            return cells(atoms, tape)
        pinned = self._pinned(x, tape, y, atoms)
        for stride in [self._stride] if self._stride else [1, 2, len(atoms)]:
            found = [Cell(())] * len(atoms)
            for offset in range(stride):
                found[offset::stride] = cells(atoms[offset::stride], pinned)
            if stride == len(atoms) or (self._stride and not self.thorough):
                break
            places = bench.rng.permutation(len(atoms))[: 100 if self.thorough else 6]
            singly = (cells([atoms[i]], tape)[0].log_mass - found[i].log_mass for i in places)
            if all(abs(gap) < 1e-6 for gap in singly):
                break
            if self._stride:
                self._stride = len(atoms)
                return self._cells(x, tape, y)
        self._stride = stride
        return found

    def _pinned(self, x: Vector, tape: Vector, y: Vector, atoms: Sequence[Part]) -> Vector:
        """With each choice at an extreme that keeps its outcome, whatever the others do."""
        pinned, sites = tape.copy(), [atom.sites[0] for atom in atoms]
        for extreme in (-EXTREME, EXTREME):
            trial = tape.copy()
            trial[sites] = extreme
            if (other := self.bench.run(x, trial)) is not None:
                pinned[[a.sites[0] for a in atoms if (other == y)[a.coordinates].all()]] = extreme
        return pinned if self.bench.close(y, self.state_after(x, pinned)) else tape

    def require_whole_support(self, x: Vector, tapes: tuple[Vector, Vector]) -> None:
        """A truncated draw has the right ratios too. These tapes must lie in the tails."""
        middle = tapes[0].copy()
        middle[self.part.sites] *= ~self.bench.roles.smooth[self.part.sites]
        affine = self._is_affine(x, *tapes)
        centre = self.outcome(x, middle, sloped=not affine)
        for tape in tapes:
            edge = self.outcome(x, tape, sloped=not affine)
            if self._stops_short(centre, edge) or self._skips_a_value(x, tape, edge):
                label = self.bench.space.label(self.part.coordinates)
                raise Unauditable(f"its draw of {label} seems to leave out some possible values")

    def _stops_short(self, centre: Outcome, edge: Outcome) -> bool:
        """Whether an outcome nears a limit, beyond which the model's density goes on."""
        if not (edge.slope and centre.slope):
            return False
        ratios = edge.slope.column_norms / centre.slope.column_norms
        for column in np.flatnonzero(ratios < 0.02):
            along = edge.slope @ np.eye(1, len(ratios), column)[0]
            for sign in (1, -1):
                beyond = edge.y.copy()
                beyond[edge.coordinates] += 3 * sign * along
                if self.log_target(beyond) < self.log_target(edge.y) - 1:
                    break
            else:
                return True
        return False

    def _skips_a_value(self, x: Vector, tape: Vector, edge: Outcome) -> bool:
        bench, height = self.bench, self.log_target(edge.y)
        for change in (-1, 1):
            likely = []
            for atom, cell in zip(bench.choices_in(self.part), edge.cells, strict=True):
                next_door = edge.y.copy()
                next_door[atom.coordinates] += change
                if cell.log_mass + self.log_target(next_door) - height > math.log(1e-6):
                    likely.append(atom)
            stride = max(1, self._stride)
            for atoms in (likely[offset::stride] for offset in range(stride)):
                goals = [edge.y[atom.coordinates] + change for atom in atoms]
                probes = [value_for(ask, g, partial(np.array_equal, g), 0) for g in goals]
                if None in bench.each_choice(x, tape, atoms, probes):
                    return True
        return False

    def is_one_to_one(self, x: Vector, tape: Vector) -> bool:
        """Whether some coordinate is monotone in each noise, so that no other tape adds density."""
        bench, scan = self.bench, np.linspace(-TAIL, TAIL, 15)
        y = self.state_after(x, tape)
        sites, coordinates = bench.noise_in(self.part)
        usual, self.thorough = self._cells(x, tape, y), True
        try:
            cells = zip(usual, self._cells(x, tape, y), strict=True)
        finally:
            self.thorough = False
        if any(len(b.intervals) > 1 or abs(a.log_mass - b.log_mass) > 1e-6 for a, b in cells):
            return False
        _, one_of_each = np.unique(bench.roles.origins[sites], return_index=True)
        chosen = {*one_of_each, *bench.rng.permutation(len(sites))[:4]}
        for site in sites[list(chosen)]:
            outcome = bench.varying(x, tape, np.array([site]), coordinates)
            path = [end for z in scan if (end := outcome(np.array([z]))) is not None]
            signs = np.sign(np.diff(path, axis=0))
            if not (np.abs(signs.sum(axis=0)) == len(signs)).any():
                return False
        return True

    def depends_on(self, x: Vector, other: Vector, tape: Vector) -> bool:
        """Whether the draw, run alone, differs between two states."""
        bench, coordinates = self.bench, self.part.coordinates
        discrete = bool(bench.choices_in(self.part))
        outcomes = []
        for start in (x, other):
            alone = bench.isolating(start, tape, [self.part])
            try:
                outcomes.append(self.outcome(start, alone, sloped=False))
            except OutOfRange:
                return True
        first, second = outcomes
        moved = first.y.copy()
        moved[coordinates] = second.y[coordinates]
        gap = abs(first.log_density - second.log_density)
        return not bench.close(first.y, moved) or (discrete and gap > 1e-7)
