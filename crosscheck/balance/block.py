"""Measures every part of one block, at the states that it is given."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from crosscheck.balance.anatomy import Part, joined, whole
from crosscheck.balance.bench import ENTANGLED, Bench
from crosscheck.balance.calculus import together
from crosscheck.balance.companions import CarryingMove
from crosscheck.balance.composition import accepts_alike, composed
from crosscheck.balance.draws import TAIL, Draw, LogDensity, OutOfRange
from crosscheck.balance.errors import TooCostly, Unauditable, numerically
from crosscheck.balance.flux import exact_inflow
from crosscheck.balance.moves import Move, SpareNoise, Transition
from crosscheck.balance.pieces import Mismatch, Piece
from crosscheck.balance.readings import TOLERANCE
from crosscheck.balance.scans import Scan
from crosscheck.balance.space import Vector

TRIES = 5  # for a proposal that is not refused outright
PATIENCE = 30  # such tries in a row, before a choice is taken to lead nowhere
FEW = 6  # moves, below which each has the block to itself
STRIDES = (1, 2, 3, 7)  # between the moves that share a call
LONG, LONGEST = 30, 300  # scans: that are tried as a whole, and that are tried draw by draw
MOST_GATES = 16  # that are compared within the block and alone


@contextlib.contextmanager
def noting(piece: Piece) -> Iterator[None]:
    """An obstacle stops only this piece."""
    try:
        with numerically():
            yield
    except TooCostly:
        raise
    except Unauditable as obstacle:
        piece.obstacle = str(obstacle)


class BlockAudit:
    """`covered` marks the coordinates that have moved in a measurement that balanced."""

    def __init__(self, bench: Bench, log_target: LogDensity, points: Sequence[Vector]) -> None:
        self.bench, self.log_target, self.points = bench, log_target, points
        self.covered = np.zeros(len(bench.space.names), bool)
        self._stride, self._visits, self.finished = 0, 0, False
        self.pieces = [Piece(step) for step in self._plan(points[-1])]

    @property
    def steps(self) -> list[Draw | Move]:
        return [piece.step for piece in self.pieces]

    @property
    def measured(self) -> int:
        """How often the model's density has been compared for one element or one whole draw."""
        singly = (len(p.step.part.ranks) if isinstance(p.step, Scan) else 1 for p in self.pieces)
        return self._visits * sum(singly)

    def forgets(self, draw: Draw, x: Vector) -> bool:
        """Whether a draw ignores the values that it replaces."""
        bench, coordinates = self.bench, draw.part.coordinates
        for index, tape in enumerate(draw.two_tapes(bench.roles.at_rest(bench.tape()), 2.0)):
            other = x.copy()
            for values in (draw.state_after(x, tape), *self.points):
                unchanged = coordinates[~bench.space.differ(x, other)[coordinates]]
                other[unchanged] = values[unchanged]
                if index and bench.space.differ(x, other).any():
                    break  # such a mixture of states may lie outside the support
            if any(draw.depends_on(x, other, bench.tape()) for _ in range(2 - index)):
                return False
        return True

    def _plan(self, x: Vector) -> list[Draw | Move]:
        bench, steps = self.bench, list[Draw | Move]()
        entire = Move(bench, whole(bench.program, bench.roles), self.log_target)
        for gated, atoms in itertools.groupby(bench.atoms, lambda atom: atom.gated):
            if gated:
                steps += [Move(bench, atom, self.log_target) for atom in atoms]
            else:
                steps += self._as_draws(x, list(atoms))
        ungated = [step for step in steps if isinstance(step, Move) and not step.part.gated]
        if not steps or (
            ungated and not bench.roles.side.any() and self._is_one_move(entire, steps)
        ):
            return [entire]
        return steps

    def _is_one_move(self, entire: Move, steps: list[Draw | Move]) -> bool:
        x = self.points[-1]
        with contextlib.suppress(Unauditable):
            if len(steps) > 1 and not entire.reading(x, self.bench.tape()).matches:
                return not composed(self.bench, steps, x, 1.0)
        return True

    def _as_draws(self, x: Vector, atoms: list[Part]) -> list[Draw | Move]:
        """Joins as many as make one draw from a conditional. The last must be one by itself."""
        bench = self.bench

        def draw(*parts: Part) -> Draw:
            return Draw(bench, joined(parts), self.log_target)

        def matches(candidate: Draw) -> bool:
            with contextlib.suppress(Unauditable):
                tapes = candidate.two_tapes(bench.roles.at_rest(bench.tape()), 2.5)
                if candidate.reading(x, tapes, quickly=True).matches:
                    if bench.choices_in(candidate.part):
                        candidate.require_whole_support(x, tapes)
                    return True
            return False

        def forgets(candidate: Draw) -> bool:
            with contextlib.suppress(Unauditable):
                return self.forgets(candidate, x)
            return False

        first = draw(*atoms)
        if forgets(first) or (len(atoms) <= LONG and matches(first)):
            return [first]
        steps: list[Draw | Move] = []
        waiting = bench.chunks(atoms)
        while waiting:
            alone = draw(part := waiting.pop())
            options = [draw(part, step.part) for step in steps[:1] if type(step) is Draw]
            chosen = next(filter(matches, [alone, *options] * (len(part.ranks) <= LONG)), None)
            if chosen := chosen or next(filter(forgets, [*options, alone]), None):
                steps[: chosen is not alone] = [chosen]
            elif len(part.ranks) > LONG and matches(scan := Scan(bench, part, self.log_target)):
                steps.insert(0, scan)
            elif len(part.ranks) > LONGEST:
                raise Unauditable(
                    f"it makes {len(part.ranks):,} draws that depend on each other, and not all "
                    "are the model's normal or binary conditionals"
                )
            elif len(part.ranks) > 1:
                waiting += bench.within(part)
            else:
                steps.insert(0, Move(bench, part, self.log_target))
        return steps

    def examine(self, x: Vector) -> None:
        """Measures each piece once more."""
        self._visits += 1
        for gated, pieces in itertools.groupby(self.pieces, lambda piece: piece.step.part.gated):
            run = list(pieces)
            for _ in range(TRIES):
                run = self._try_each(x, run) if gated else self._try_singly(x, run)

    def finish(self, moved: np.ndarray) -> None:
        """Tries what is left, and then whether the pieces make up the block."""
        bench, idle = self.bench, 0
        rare = [trial.x for trial in bench.roles.trials[::-1]]
        for x in itertools.cycle(rare):
            lacking = (moved & ~self.covered).any()
            left = [p for p in self.pieces if p.unfinished or (lacking and p.open)]
            if not left or idle == PATIENCE or not all(piece.open for piece in self.pieces):
                break
            before = self._progress()
            self._try_each(x, left)
            idle = idle + 1 if self._progress() == before else 0
        if not all(piece.open for piece in self.pieces):
            return
        if not all(piece.states for piece in self.pieces) or (moved & ~self.covered).any():
            raise Unauditable(
                "some of its moves were never seen" if moved.any() else "it never moves"
            )
        if any(isinstance(step, Move) for step in self.steps) and len(self.pieces) > 1:
            self._require_composition()
        self.finished = True

    def _progress(self) -> tuple[object, ...]:
        untried = [repr(piece.untried) for piece in self.pieces]
        return self.covered.sum(), sum(bool(piece.states) for piece in self.pieces), untried

    def paths(self) -> Iterator[tuple[Vector, float]]:
        """States from which to run the whole block, each with the share of its gates to open."""
        shares = (1.0, 0.6, 0.6) if len(self.pieces) <= LONGEST else (0.5,)
        return zip(self.points[::-1], shares, strict=False)

    def _require_composition(self) -> None:
        bench = self.bench
        tolerance = max(TOLERANCE, 10 * max(piece.worst for piece in self.pieces))
        for x, share in self.paths():
            if (path := composed(bench, self.steps, x, share)) is None:
                raise Unauditable("its steps balance alone, but it is not just one after another")
            moves = list(path.met)
            _, each_kind = np.unique(
                [bench.roles.origins[move.part.sites[-1]] for move in moves[::-1]],
                return_index=True,
            )
            chosen = {
                *(len(moves) - 1 - each_kind),
                *bench.rng.permutation(len(moves))[:MOST_GATES],
            }
            for move in (moves[index] for index in sorted(chosen)):
                if not accepts_alike(move, path, tolerance):
                    raise Unauditable(
                        f"its steps balance alone, but the accept step of "
                        f"{bench.space.label(move.part.coordinates)} remembers an earlier step, "
                        "as it would if it used a stale density"
                    )

    def _kind(self, piece: Piece) -> tuple[int, ...]:
        """The same for the elements of one loop."""
        return tuple(self.bench.roles.origins[piece.step.part.sites[-1:]])

    def _try_singly(self, x: Vector, pieces: Sequence[Piece]) -> list[Piece]:
        """Returns those that did not move. One trouble in a loop is enough."""
        stopped, still = {self._kind(piece) for piece in self.pieces if not piece.open}, []
        for piece in (piece for piece in pieces if piece.open and self._kind(piece) not in stopped):
            with noting(piece):
                if isinstance(piece.step, Draw):
                    self._try_draw(piece, piece.step, x)
                elif not self._try_move(piece, x):
                    still.append(piece)
            stopped |= set() if piece.open else {self._kind(piece)}
        return still

    def _try_each(self, x: Vector, pieces: Sequence[Piece]) -> list[Piece]:
        """Moves of separate coordinates share their calls. One that then fails is tried alone."""
        stopped = {self._kind(piece) for piece in self.pieces if not piece.open}
        pieces = [piece for piece in pieces if piece.open and self._kind(piece) not in stopped]
        parts = [piece.step.part for piece in pieces]
        if len(pieces) < FEW or not _are_separate(parts, self.bench.atoms):
            return self._try_singly(x, pieces)
        still: list[Piece] = []
        while self._stride < len(STRIDES):
            stride = STRIDES[self._stride]
            failed = [
                p for i in range(stride) for p in self._try_together(x, pieces[i::stride], still)
            ]
            many, pieces = len(failed) > 2 + len(pieces) // 50, failed
            if not many:
                break
            still += self._try_singly(x, pieces[:1])
            if not pieces.pop(0).open:
                return []
            self._stride += 1
        return still + self._try_singly(x, pieces)

    def _try_together(self, x: Vector, pieces: Sequence[Piece], still: list[Piece]) -> list[Piece]:
        bench, tape = self.bench, self.bench.tape(1.3)
        moves = [piece.step for piece in pieces if isinstance(piece.step, Move)]
        for piece in pieces:
            piece.aim(tape, bench.rng)

        def answer(questions: dict[int, tuple[Vector, Vector]]) -> dict[int, Vector | None]:
            start, changed, parts = x.copy(), tape.copy(), [moves[i].part for i in questions]
            for part, question in zip(parts, questions.values(), strict=True):
                start[part.coordinates], changed[part.sites] = question
            y = bench.alone(start, changed, parts)
            return {i: None if y is None else y[moves[i].part.coordinates] for i in questions}

        failed, probes = [], [move.probe(x, tape, move.step, 0.5) for move in moves]
        for piece, found in zip(pieces, together(probes, answer), strict=True):
            if found is None:
                still.append(piece)
            elif isinstance(found, Transition) and abs(found.error) <= TOLERANCE:
                self._matched(piece, found.error, found)
            else:
                failed.append(piece)
        return failed

    def _matched(self, piece: Piece, error: float, found: Transition | None) -> None:
        piece.matched(error, found)
        if found:
            self.covered |= self.bench.space.differ(found.x, found.y)

    def _try_draw(self, piece: Piece, draw: Draw, x: Vector) -> None:
        bench, worst = self.bench, 0.0
        rest = bench.roles.at_rest(bench.tape())
        if not bench.ignores_spare_sites(x, rest):
            raise Unauditable(ENTANGLED)
        for tails in [(0.0,), (TAIL, 3.0, 2.0)][: 1 + (piece.states % 3 == 0)]:
            for tail in tails:
                try:
                    tapes = draw.two_tapes(rest, tail)
                    if not (reading := draw.reading(x, tapes)).matches:
                        piece.mismatch = Mismatch(x, tapes, reading.error)
                        return
                    if tail:
                        draw.require_whole_support(x, tapes)
                    worst = max(worst, abs(reading.error))
                    break
                except OutOfRange:
                    if tail == tails[-1]:
                        raise
        piece.matched(worst)
        self.covered[draw.part.coordinates] = True

    def _try_move(self, piece: Piece, x: Vector) -> bool:
        """Whether it moved."""
        move, tape = piece.step, self.bench.tape((1.0, 1.7)[self._visits % 2])
        assert isinstance(move, Move)
        piece.aim(tape, self.bench.rng)
        found = None
        try:
            if (found := move.transition(x, tape)) is None:
                return False
            if abs(found.error) <= TOLERANCE:
                self._matched(piece, found.error, found)
                return True
        except SpareNoise:
            self._hold_some_noise(move, x, tape)
        except TooCostly:
            raise
        except Unauditable:
            pass  # perhaps from too short a step, or the wrong way back
        if found and piece.reversible:
            piece.reversible = bool(piece.states) or not self._keeps_exactly(piece, move, found)
            if not piece.reversible:
                return True
        elif found and self._keeps_exactly(piece, move, found):
            return True
        if (reading := move.reading(x, tape)).matches:
            self._matched(piece, reading.error, found or move.last)
        elif not self._carries_companion(piece, move, x, tape):
            piece.mismatch = Mismatch(x, (tape,), reading.error)
        return True

    def _keeps_exactly(self, piece: Piece, move: Move, found: Transition) -> bool:
        inflow = exact_inflow(move, found.x)
        if inflow is None or abs(inflow) > TOLERANCE:
            return False
        self._matched(piece, inflow, found)
        return True

    def _hold_some_noise(self, move: Move, x: Vector, tape: Vector) -> None:
        """Settles on the first way that balances, or else on the first that can be measured."""
        usable = []
        for noise in move.ways_to_hold_noise():
            move.noise = noise
            with contextlib.suppress(Unauditable):
                if move.reading(x, tape).matches:
                    return
                usable.append(noise)
        if not usable:
            raise SpareNoise
        move.noise = usable[0]

    def _carries_companion(self, piece: Piece, move: Move, x: Vector, tape: Vector) -> bool:
        """If the block has one draw to spare, its accept steps are measured again with that."""
        spare = np.flatnonzero(self.bench.spare)
        if len(spare) != 1 or not move.part.gated or isinstance(move, CarryingMove):
            return False
        for each in self.pieces:
            if isinstance(each.step, Move) and each.step.part.gated:
                each.step = CarryingMove(each.step, spare[0])
        return self._try_move(piece, x) or True


def _are_separate(parts: Sequence[Part], atoms: Sequence[Part]) -> bool:
    between = atoms[parts[0].ranks.start : parts[-1].ranks.stop]
    sites = np.concatenate([part.sites for part in parts])
    coordinates = np.concatenate([part.coordinates for part in parts])
    distinct = all(len(np.unique(each)) == len(each) for each in (sites, coordinates))
    return distinct and all(atom.gated for atom in between)
