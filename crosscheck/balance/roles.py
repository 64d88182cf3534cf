"""What each of a block's random numbers does.

*Noise* moves the state smoothly. A *gate* is an accept step, which can be opened or shut. Any other
site is a *choice* among discrete outcomes, or has no effect. Sites of one origin share a role.
A mistaken role costs only the audit, since each measurement checks what it relies on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from crosscheck.balance.calculus import EXTREME
from crosscheck.balance.errors import Unauditable
from crosscheck.balance.program import LOOPS, Program
from crosscheck.balance.script import BEYOND
from crosscheck.balance.space import Vector

TRIALS, ROUNDS = 16, 3
MOST_ORIGINS = 150
NUDGE = 1e-3
OPEN, SHUT = -600.0, 600.0  # levels of a gate: the logs of its uniform


def at_level(level: float) -> float:
    """The normal for a gate that shuts at high values."""
    return BEYOND + level if level > 0 else float(special.ndtri_exp(level))


@dataclass(frozen=True)
class Trial:
    """One run, and the sites that it took."""

    x: Vector
    tape: Vector
    y: Vector
    used: np.ndarray


@dataclass
class Roles:
    """Each array has an entry for each site."""

    trials: list[Trial]
    origins: np.ndarray
    smooth: np.ndarray
    side: np.ndarray  # +1 for a gate that high values shut, -1 for low values, 0 if not a gate
    quiet: np.ndarray  # noise that must be zero too, since `ratio > 0 or ...` skips its gate

    def gates_at(self, tape: Vector, level: float) -> Vector:
        return np.where(self.side, self.side * at_level(level), tape)

    def at_rest(self, tape: Vector) -> Vector:
        """With every proposal refused."""
        return np.where(self.quiet, 0.0, self.gates_at(tape, SHUT))

    def using(self, sites: np.ndarray, most: int) -> list[Trial]:
        return [trial for trial in self.trials if trial.used[sites].any()][:most]


def find_roles(program: Program, points: Sequence[Vector], rng: np.random.Generator) -> Roles:
    """Starts again whenever its probes reach a new branch of the code."""
    _require_fixed_loops(program, points, rng)
    for _ in range(ROUNDS):
        size, origins = program.size, program.origins()
        if len(set(origins)) > MOST_ORIGINS:
            raise Unauditable(f"it calls the generator from over {MOST_ORIGINS} places")
        trials = list(_trials(program, points, rng))
        if not trials:
            raise Unauditable("it raises or leaves the support under our generator")
        nothing = np.zeros(size, bool)
        roles = Roles(trials, origins, nothing.copy(), np.zeros(size), nothing.copy())
        _find_gates(program, roles, _find_noise(program, roles))
        if program.size == size:
            return roles
    raise Unauditable(LOOPS)


def _require_fixed_loops(
    program: Program, points: Sequence[Vector], rng: np.random.Generator
) -> None:
    """Before any extreme number is tried, at which a slice sampler might step out for ever."""
    longest = 0
    for x in points[:4]:
        lengths = set()
        for _ in range(10):
            if program(x, rng.standard_normal(program.size)) is not None:
                lengths.add(program.longest_loop())
        if len(lengths - {0}) > 1:
            raise Unauditable(LOOPS)
        longest = max([longest, *lengths])
    if program.size > 500 + 20 * len(program.space.names):
        raise Unauditable(
            "it takes far more random numbers than dimensions, as a pseudo-marginal step does"
        )
    program.most_laps = 100 + 10 * longest * len({call.origin for call in program.calls})


def _trials(
    program: Program, points: Sequence[Vector], rng: np.random.Generator
) -> Iterator[Trial]:
    """Random runs, and then one for each call that none of them made."""
    size, seen = program.size, np.zeros(program.size, bool)
    fresh = [(points[i % len(points)], rng.standard_normal(size), None) for i in range(TRIALS)]
    for x, tape, call in fresh + [(*call.example, call) for call in program.calls]:
        if call is None or not seen[call.sites[call.sites < size]].all():
            tape = program.padded(tape)[:size]
            if (y := program(x, tape)) is not None:
                seen |= (used := program.used()[:size])
                yield Trial(x, tape, y, used)


def _find_noise(program: Program, roles: Roles) -> list[np.ndarray]:
    """Returns the sites of each other origin, in the order of the code."""
    space, others = program.space, list[np.ndarray]()

    def is_smooth(sites: np.ndarray, x: Vector, tape: Vector, y: Vector | None) -> bool:
        changing = ~space.discrete
        for step in (NUDGE, 2 * NUDGE):
            nearby = program(x, tape + step * sites * np.cos(np.arange(len(tape))))
            if y is None or nearby is None or not (changing & space.differ(y, nearby)).any():
                return False
            changing, y = changing & space.differ(y, nearby), nearby
        return True

    ordered = dict.fromkeys(call.origin for call in program.calls)
    for origin in reversed([origin for origin in ordered if origin not in program.shuffles]):
        sites = roles.origins == origin
        trials = sorted(roles.using(sites, TRIALS), key=lambda t: -space.differ(t.x, t.y).sum())
        found = any(is_smooth(sites, t.x, t.tape, t.y) for t in trials[:4])
        # A proposal shows only if it is accepted, so try the next origins as its gate.
        for later in others[:2]:
            for t, value in zip(trials[:2] * 2, (-30, -30, EXTREME, EXTREME), strict=False):
                tape = np.where(later, value, t.tape)
                found = found or is_smooth(sites, t.x, tape, program(t.x, tape))
        if found:
            roles.smooth |= sites
        elif sites.any():
            others.insert(0, sites)
    return others


def _find_gates(program: Program, roles: Roles, origins: list[np.ndarray]) -> None:
    """From the last to the first, so that of two gates in a row the first counts as a choice."""
    suspected = np.zeros(len(roles.side))
    for sites in origins:
        suspected[sites] = _stiller_side(program, roles, sites)
    quietly = False
    for sites in reversed([sites for sites in origins if suspected[sites].any()]):
        side, suspected = suspected * sites, suspected * ~sites
        skipped = not all(trial.used[sites].all() for trial in roles.trials)
        if _is_gate(program, roles, side, suspected, zeroed=skipped):
            roles.side += side
            quietly |= skipped
    if quietly:
        _find_quiet(program, roles)


def _stiller_side(program: Program, roles: Roles, sites: np.ndarray) -> int:
    """The extreme at which fewer coordinates change, or else at which they change less."""
    space, margins, gaps = program.space, list[int](), 0.0
    for trial in roles.using(sites, 10):
        low, high = (program(trial.x, np.where(sites, z, trial.tape)) for z in (-EXTREME, EXTREME))
        if low is not None and high is not None:
            changed = [int(space.differ(trial.x, y).sum()) for y in (low, high)]
            distances = [np.abs((y - trial.x) / space.spread).sum() for y in (low, high)]
            gaps += np.sign(distances[0] - distances[1]) * space.differ(low, high).any()
            margins += [changed[0] - changed[1]] * (changed[0] != changed[1])
        if len(margins) == 3:
            break
    return int(np.sign(sum(margins) or gaps))


def _is_gate(program: Program, roles: Roles, side: Vector, earlier: Vector, zeroed: bool) -> bool:
    """Whether what moves when it is open stays put when it is shut, at both ends of the move."""
    space, votes = program.space, list[bool]()
    for others in (earlier, 0 * earlier):
        for trial in roles.using(side != 0, 12):
            tape = np.where(others, others * EXTREME, roles.gates_at(trial.tape, SHUT))
            opened = np.where(side, side * at_level(OPEN), tape)
            shut = np.where(side, side * at_level(SHUT), tape)
            still = np.where(roles.smooth & zeroed, 0.0, shut)
            y, within = (
                program(trial.x, opened),
                program(trial.x, np.where(side, side * EXTREME, tape)),
            )
            if y is not None and within is not None and not space.differ(y, within).any():
                continue  # and a number out of its range could be the length of a loop
            rest = program(trial.x, shut)
            if y is None or rest is None:
                votes.append(False)
            elif (space.differ(trial.x, rest) & ~space.differ(trial.x, y) & ~space.discrete).any():
                votes.append(False)  # it chooses what to move
            elif (moved := space.differ(rest, y) & ~space.differ(trial.x, rest)).any():
                again = program(y, still)
                votes.append(again is not None and not space.differ(y, again)[moved].any())
            if len(votes) == 4:
                break
        if votes:
            break
    return 2 * sum(votes) > len(votes)


def _find_quiet(program: Program, roles: Roles) -> None:
    space = program.space
    for origin in set(roles.origins[roles.smooth]):
        sites = roles.origins == origin
        for trial in roles.using(sites, 4):
            zero = np.where(roles.smooth, 0.0, roles.gates_at(trial.tape, OPEN))
            rest, y = program(trial.x, zero), program(trial.x, np.where(sites, trial.tape, zero))
            if y is not None and rest is not None:
                moved = space.differ(trial.x, y) & ~space.differ(trial.x, rest) & ~space.discrete
                roles.quiet |= sites & moved.any()
