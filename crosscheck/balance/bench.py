"""Runs a part of a block alone: other gates are shut, and earlier draws repeat the old values."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from crosscheck.balance.anatomy import Part, joined, smallest_parts
from crosscheck.balance.calculus import EXTREME, Probe, Slope, alone, jacobian, solve, together
from crosscheck.balance.cells import value_for
from crosscheck.balance.errors import Unauditable
from crosscheck.balance.program import Program
from crosscheck.balance.readings import STEPS
from crosscheck.balance.roles import find_roles
from crosscheck.balance.space import Indices, Vector

ENTANGLED = "its steps cannot be run one at a time"


def ask[T](question: T) -> Probe[Vector | None]:
    return (yield question)


class Bench:
    """A block, taken apart."""

    def __init__(self, program: Program, points: Sequence[Vector], rng: np.random.Generator):
        self.program, self.space, self.rng = program, program.space, rng
        self.roles = find_roles(program, points, rng)
        self.size = program.size
        self.atoms = smallest_parts(program, self.roles)
        self._drawn_at = np.full(len(self.space.names), -1)
        self.spare = np.ones(self.size, bool)  # the sites that belong to no part
        for atom in self.atoms:
            self.spare[atom.sites] = False
            if not atom.gated:
                self._drawn_at[atom.coordinates] = atom.ranks.start
        self._held: dict[tuple[bytes, int], Vector] = {}
        self._slopes: dict[bytes, Slope] = {}

    def tape(self, scale: float = 1.0) -> Vector:
        """A random one, whose noise is `scale` times as wide."""
        return self.rng.standard_normal(self.size) * np.where(self.roles.smooth, scale, 1)

    def run(self, x: Vector, tape: Vector, until: int | None = None) -> Vector | None:
        """The state before the atom of rank `until`, if the later gates are shut."""
        y = self.program(x, tape)
        if self.program.size > self.size:
            raise Unauditable("it has a rare branch with random numbers of its own")
        return y if y is None or until is None else np.where(self._drawn_at >= until, x, y)

    def chunks(self, atoms: Sequence[Part]) -> list[Part]:
        """Draws, with those from one place in the code joined."""
        runs = itertools.groupby(atoms, lambda a: -1 if a.gated else self.roles.origins[a.sites[0]])
        return [joined(list(run)) for origin, run in runs if origin >= 0]

    def within(self, part: Part) -> list[Part]:
        return self.atoms[part.ranks.start : part.ranks.stop]

    def isolating(self, x: Vector, tape: Vector, parts: Sequence[Part]) -> Vector:
        """The tape with which only these parts act."""
        rest, first = self.roles.at_rest(tape), parts[0].ranks.start
        if (self._drawn_at[self._drawn_at < first] >= 0).any():
            if (key := (x.tobytes(), first)) not in self._held:
                held = rest
                for chunk in self.chunks(self.atoms[:first]):
                    if (reached := self.reach(x, held, chunk, x[chunk.coordinates])) is None:
                        raise Unauditable(ENTANGLED)
                    held = reached
                self._held = dict(list(self._held.items())[-8:]) | {key: held}
            for draw in (atom for atom in self.atoms[:first] if not atom.gated):
                rest[draw.sites] = self._held[key][draw.sites]
        for part in parts:
            rest[part.sites] = tape[part.sites]
        return rest

    def alone(self, x: Vector, tape: Vector, parts: Sequence[Part]) -> Vector | None:
        """The state after these parts and no others."""
        until, first = parts[-1].ranks.stop, parts[0].ranks.start
        if len(parts[0].sites) == self.size or not self.atoms:
            return self.run(x, tape)
        y = self.run(x, self.isolating(x, tape, parts), until)
        kept = (self._drawn_at >= 0) & (self._drawn_at < first)
        for part in parts:
            kept[part.coordinates] = False
        return y if y is None else np.where(kept, x, y)

    def varying(
        self, x: Vector, tape: Vector, sites: Indices, coordinates: Indices
    ) -> Callable[[Vector], Vector | None]:
        """Some coordinates of the next state, as a function of some sites."""

        def outcome(values: Vector) -> Vector | None:
            changed = tape.copy()
            changed[sites] = values
            y = self.run(x, changed)
            return None if y is None else y[coordinates]

        return outcome

    def each_choice[T](
        self, x: Vector, tape: Vector, atoms: Sequence[Part], probes: Sequence[Probe[T]]
    ) -> list[T]:
        """Runs a coroutine for each of some discrete draws, which asks about that draw's site."""

        def answer(questions: dict[int, float]) -> dict[int, Vector | None]:
            changed = tape.copy()
            changed[[atoms[place].sites[0] for place in questions]] = list(questions.values())
            y = self.run(x, changed)
            return {i: None if y is None else y[atoms[i].coordinates] for i in questions}

        return together(probes, answer)  # type: ignore[return-value]

    def choices_in(self, draw: Part) -> list[Part]:
        return [atom for atom in self.within(draw) if not self.roles.smooth[atom.sites[0]]]

    def noise_in(self, draw: Part) -> tuple[Indices, Indices]:
        """The noise that the last run took, and the continuous coordinates that it sets."""
        sites = draw.sites[(self.roles.smooth & self.program.used())[draw.sites]]
        coordinates = draw.coordinates[~self.space.discrete[draw.coordinates]]
        if len(sites) != len(coordinates):
            raise Unauditable(
                f"it draws {self.space.label(draw.coordinates)} with more random numbers than "
                "dimensions"
            )
        return sites, coordinates

    def slope(
        self, x: Vector, tape: Vector, sites: Indices, coordinates: Indices, step: float
    ) -> Slope:
        guess = self._slopes.get(sites.tobytes())
        probe = jacobian(ask, tape[sites], step, self.rng, guess)
        slope = alone(probe, self.varying(x, tape, sites, coordinates))
        if slope.condition < 1e14:
            self._slopes[sites.tobytes()] = slope
        return slope

    def reach(self, x: Vector, tape: Vector, draw: Part, goal: Vector) -> Vector | None:
        """A tape like this one, on which a draw gives `goal`."""
        tape, wanted = tape.copy(), x.copy()
        wanted[draw.coordinates] = goal
        choices = self.choices_in(draw)
        for _ in range(min(len(choices), 40) + 1):
            if (y := self.run(x, tape)) is None:
                return None
            missed = [a for a in choices if (y != wanted)[a.coordinates].any()]
            if not missed:
                return self._solved(x, tape, draw, wanted)
            goals = [wanted[atom.coordinates] for atom in missed]
            probes = [value_for(ask, each, partial(np.array_equal, each), 0) for each in goals]
            values = self.each_choice(x, tape, missed, probes)
            if values[0] is None:
                return None
            for atom, value in zip(missed, values, strict=True):
                tape[atom.sites] = tape[atom.sites] if value is None else value
        return None

    def _solved(self, x: Vector, tape: Vector, draw: Part, wanted: Vector) -> Vector | None:
        sites, coordinates = self.noise_in(draw)
        if not len(sites):
            return tape
        step = STEPS[self.space.is_coarse]
        tape[sites] = 0.0
        slope = self._slopes.get(sites.tobytes()) or self.slope(x, tape, sites, coordinates, step)
        if slope.condition == np.inf:
            return None
        goal = wanted[coordinates]
        probe = solve(
            ask,
            goal,
            tape[sites],
            self.space.grain(goal, coordinates),
            slope,
            lambda z: jacobian(ask, z, step, self.rng, slope),
        )
        if (z := alone(probe, self.varying(x, tape, sites, coordinates))) is None:
            return None
        tape[sites] = z
        return tape

    def close(self, first: Vector | None, second: Vector | None) -> bool:
        """Whether two states agree, but for the errors of solving for a tape."""
        if first is None or second is None:
            return False
        allowed = 100 * self.space.grain(first) + 1e-7 * self.space.spread
        return bool((np.abs(first - second) <= allowed).all())

    def ignores_spare_sites(self, x: Vector, tape: Vector) -> bool:
        """Whether they leave the outcome as it is."""
        if not self.spare.any():
            return True
        y = self.run(x, tape)
        others = (self.run(x, np.where(self.spare, z, tape)) for z in (-EXTREME, EXTREME))
        return all(self.close(y, other) for other in others)
