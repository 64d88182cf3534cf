"""Whether a block is no more than its parts, one after another.

Parts are measured alone. That says nothing of the block if a later one remembers an earlier one,
as in delayed rejection, or through a density that has gone stale.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crosscheck.balance.anatomy import Part, joined
from crosscheck.balance.bench import Bench
from crosscheck.balance.calculus import alone
from crosscheck.balance.companions import CarryingMove
from crosscheck.balance.draws import Draw
from crosscheck.balance.gates import CEILING, exact_level
from crosscheck.balance.moves import Move, Way
from crosscheck.balance.roles import OPEN, SHUT, at_level
from crosscheck.balance.space import Vector


@dataclass(frozen=True)
class Path:
    """A run of the whole block, with the state and the tape that each gated move would meet."""

    x: Vector
    tape: Vector
    met: dict[Move, tuple[Vector, Vector]]


def composed(
    bench: Bench,
    steps: Sequence[Draw | Move],
    x: Vector,
    share_open: float,
    apart: Draw | Move | None = None,
) -> Path | None:
    """None if the block ends elsewhere than its parts do. Draws in a row count as one, but for
    the one that is to stand `apart`."""
    roles, tape = bench.roles, bench.tape(0.7)
    shut = bench.rng.random(bench.size) > share_open
    levels = np.where(shut, at_level(-1e-9 if roles.quiet.any() else SHUT), at_level(OPEN))
    tape = np.where(roles.side, roles.side * levels, tape)
    state, carried, met = x, tape.copy(), {}
    for step, part in _stages(steps, apart):
        if isinstance(step, Move) and part.gated:
            met[step] = state, carried.copy()
            if shut[part.sites[-1]] and not roles.quiet.any():
                continue
        if (after := bench.alone(state, carried, [part])) is None:
            return None
        if isinstance(step, CarryingMove) and not bench.close(state, after):
            if (found := step.transition(state, carried)) is None:
                return composed(bench, steps, x, share_open, apart)  # too unlikely to measure
            carried[part.sites[0]] = found.back.tape[0]
        state = after
    return Path(x, tape, met) if bench.close(state, bench.run(x, tape)) else None


def _stages(
    steps: Sequence[Draw | Move], apart: Draw | Move | None
) -> list[tuple[Draw | Move, Part]]:
    stages: list[tuple[Draw | Move, Part]] = []
    for joins, group in itertools.groupby(steps, lambda s: isinstance(s, Draw) and s is not apart):
        run = list(group)
        stages += [(run[0], joined([s.part for s in run]))] if joins else [(s, s.part) for s in run]
    return stages


def accepts_alike(move: Move, path: Path, tolerance: float) -> bool:
    """Whether its gate shuts at the same level within the block as it does alone."""
    bench, part = move.bench, move.part
    state, tape = path.met[move]
    start, own = state[part.coordinates], move.at_level(tape[part.sites], OPEN)
    end = move.proposal(state, tape)
    if end is None or not bench.space.differ(start, end, part.coordinates).any():
        return True
    way, after = Way(start, own, end, own[:0], None), state.copy()
    after[part.coordinates] = end
    expected = bench.space.log_density(after) - bench.space.log_density(state)
    probe = exact_level(lambda level: move.opens(way, level), expected, tolerance, CEILING)
    level = alone(probe, lambda question: move.answer(state, tape, question))
    within = bench.roles.at_rest(path.tape)
    for atom in bench.atoms[: part.ranks.stop]:
        within[atom.sites] = path.tape[atom.sites]

    def ends_at(height: float, wanted: Vector) -> bool:
        within[part.sites[-1]] = move.at_level(own, height)[-1]
        return bench.close(wanted, bench.run(path.x, within, part.ranks.stop))

    capped = level.high >= CEILING or level.low <= OPEN
    return capped or (
        ends_at(level.low - tolerance, after) and ends_at(level.high + tolerance, state)
    )
