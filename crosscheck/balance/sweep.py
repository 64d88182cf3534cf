"""The audit of a whole sweep on one data set: each block, against the density that it must keep."""

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from crosscheck.balance.anatomy import joined
from crosscheck.balance.bench import Bench
from crosscheck.balance.block import BlockAudit, noting
from crosscheck.balance.draws import Draw, LogDensity
from crosscheck.balance.errors import TooCostly, Unauditable, numerically
from crosscheck.balance.moves import Move
from crosscheck.balance.pieces import Piece
from crosscheck.balance.program import Program
from crosscheck.balance.readings import TOLERANCE
from crosscheck.balance.scene import Scene
from crosscheck.balance.space import Indices, Vector


class Sweep:
    """A latent that a block draws from q(w | x) makes the target p(x) q(w | x) wherever it is in
    use. `latents` holds those draws by block, and `partners` those that each block uses."""

    def __init__(self, scene: Scene, blocks: Collection[str], standalone: Collection[str]) -> None:
        self.standalone = standalone
        self.scene, self.space, self.obstacles = scene, scene.space, scene.obstacles
        self.audits: dict[str, BlockAudit] = {}
        self.latents: dict[str, Draw] = {}
        self.partners: dict[str, list[str]] = {}
        self._log_latent: dict[str, LogDensity] = {}
        drawers = list(dict.fromkeys(scene.drawers.values()))
        self.readers = {
            drawer: [
                b for b in scene.steps if b != drawer and scene.reads(b, self._drawn_by(drawer))
            ]
            for drawer in drawers
        }
        for name in drawers:
            with self.guarded(name):
                self._add_latent(name)
        for name in (name for name in blocks if name not in (*drawers, *self.obstacles)):
            with self.guarded(name):
                self.audits[name] = BlockAudit(self._bench(name), self._target(name), scene.points)

    @contextlib.contextmanager
    def guarded(self, block: str) -> Iterator[None]:
        try:
            with numerically():
                yield
        except Unauditable as obstacle:
            self.obstacles.setdefault(block, str(obstacle))

    def _bench(self, block: str) -> Bench:
        scene = self.scene
        program = Program(scene.steps[block], self.space, scene.meters[block], scene.rng)
        return Bench(program, scene.points[::-1], scene.rng)

    def _drawn_by(self, block: str) -> list[str]:
        return [name for name, drawer in self.scene.drawers.items() if drawer == block]

    def _add_latent(self, block: str) -> None:
        if block in self.obstacles:
            return
        bench, space = self._bench(block), self.space
        refusal = Unauditable("it moves a latent entry otherwise than by a fresh draw")
        if not bench.atoms or any(atom.gated for atom in bench.atoms):
            raise refusal
        draw = Draw(bench, joined(bench.atoms), space.log_density)
        x, other = self.scene.points[-1], self.scene.points[-1].copy()
        for point in self.scene.points[:3]:
            other[space.private] = point[space.private]
            if draw.depends_on(x, other, tape := bench.tape()):
                raise refusal
            if not bench.ignores_spare_sites(x, tape):
                raise refusal
        read = [name for name in space.target.free if self.scene.reads(block, [name])]
        relevant = np.isin(space.names, read + self._drawn_by(block))

        @lru_cache(maxsize=16)
        def log_density(key: bytes) -> float:
            point = x.copy()
            point[relevant] = np.frombuffer(key)
            tape = bench.reach(point, np.zeros(bench.size), draw.part, point[draw.part.coordinates])
            if tape is None:
                return -math.inf
            outcome = draw.outcome(point, tape)
            if not (bench.close(point, outcome.y) and bench.ignores_spare_sites(point, tape)):
                raise Unauditable(f"the density of block {block}'s draws could not be worked out")
            return outcome.log_density

        bench.program.meter.limit *= 1 + len(self.readers[block])
        self.latents[block] = draw
        self._log_latent[block] = lambda point: log_density(point[relevant].tobytes())

    def _target(self, block: str) -> LogDensity:
        order = list(self.scene.steps)
        onward = order[order.index(block) :] + order[: order.index(block)]
        self.partners[block] = partners = [
            drawer
            for drawer, readers in self.readers.items()
            if set(readers) & set(onward[: onward.index(drawer)])
        ]
        if lacking := [drawer for drawer in partners if drawer not in self.latents]:
            raise Unauditable(f"it rests on block {lacking[0]}, which cannot be audited")
        terms = [self.space.log_density, *(self._log_latent[drawer] for drawer in partners)]
        return lambda x: sum(term(x) for term in terms)

    def pieces(self) -> list[tuple[str, Piece | None]]:
        """In order. A block that has none stands as None."""
        return [
            (name, piece)
            for name in self.scene.steps
            for piece in (self.audits[name].pieces if name in self.audits else [None])
        ]

    def around(self, block: str) -> list[tuple[str, Piece | None]]:
        """The pieces that a block may be meant to work with: only its own, if it stands alone."""
        return [each for each in self.pieces() if each[0] == block or block not in self.standalone]

    def examine(self, points: Sequence[Vector], allowance: float) -> None:
        """A block takes no further state once it has been called so often."""
        for name, audit in self.audits.items():
            with self.guarded(name):
                for x in points if name not in self.obstacles else ():
                    started = all(piece.states for piece in audit.pieces if piece.open)
                    if (
                        started
                        and max(self.scene.meters[name].calls, audit.measured / 2) > allowance
                    ):
                        break
                    audit.examine(x)
                    for piece in (piece for piece in audit.pieces if piece.mismatch):
                        self._try_collapsed(name, piece)

    def finish(self) -> None:
        for name, audit in self.audits.items():
            if name not in self.obstacles:
                with self.guarded(name):
                    audit.finish(self.scene.moved[name])

    def nudged(self, x: Vector, coordinates: Indices) -> Vector:
        """With other plausible values there."""
        space, other = self.space, x.copy()
        spread = np.where(np.ptp(self.scene.points, axis=0) > 0, space.spread, 0.1)
        shifted = x + 0.3 * spread * np.where(self.scene.rng.random(len(x)) < 0.5, -1, 1)
        lower = x > np.maximum(np.min(self.scene.points, axis=0), 0)
        lower |= (x > 0) & (np.max(self.scene.points, axis=0) <= x)
        stepped = np.where(lower, x - 1, x + 1)
        other[coordinates] = np.where(
            space.discrete, stepped, np.where(space.private, 1.2 * x, shifted)
        )[coordinates]
        return other

    def reads(self, piece: Piece, coordinates: Indices) -> bool:
        """Whether what it draws, proposes or accepts at its mismatch depends on these."""
        assert piece.mismatch is not None
        step, x, tape = piece.step, piece.mismatch.x, piece.mismatch.tapes[0]
        if isinstance(step, Draw):
            x = step.state_after(x, tape)
            return step.depends_on(x, self.nudged(x, coordinates), tape)
        seen = []
        for start in (x, self.nudged(x, coordinates)):
            try:
                found = step.transition(start, tape, precision=0)
            except TooCostly:
                raise
            except Unauditable:
                return True
            if found is None:
                return True
            found.y[coordinates] = x[coordinates]
            seen.append((found.y, [found.there.log_accept, found.back.log_accept]))
        (first, levels), (second, other_levels) = seen
        alike = np.allclose(levels, other_levels, rtol=0, atol=TOLERANCE / 10)
        return not (alike and step.bench.close(first, second))

    def _try_collapsed(self, block: str, piece: Piece) -> None:
        """A step may ignore the variables that are drawn next, if it keeps their marginal.

        That is the joint density over the density of their draw, at any outcome (Chib 1995).
        """
        if piece.integrated is not None or (mismatch := piece.mismatch) is None:
            return
        piece.integrated, step = np.empty(0, int), piece.step
        everything = [each for _, each in self.around(block)]
        joint, draws = step.log_target, list[Draw]()
        with noting(piece):
            for later in everything[everything.index(piece) + 1 :]:
                if later is None or not isinstance(later.step, Draw):
                    break
                if self.reads(piece, later.step.part.coordinates):
                    break
                draws.append(later.step)
                marginal = _marginal(joint, list(draws))
                if not _is_exact(marginal, mismatch.x, self.nudged(mismatch.x, _drawn(draws))):
                    continue
                step.log_target, piece.integrated = marginal, _drawn(draws)
                if isinstance(step, Move):
                    reading = step.reading(mismatch.x, mismatch.tapes[0])
                else:
                    reading = step.reading(mismatch.x, (mismatch.tapes[0], mismatch.tapes[1]))
                if reading.matches:
                    piece.mismatch = None
                    return


def _drawn(draws: Sequence[Draw]) -> Indices:
    return np.concatenate([draw.part.coordinates for draw in draws])


def _marginal(joint: LogDensity, draws: Sequence[Draw]) -> LogDensity:
    def log_density(x: Vector) -> float:
        total = 0.0
        for draw in draws:
            outcome = draw.outcome(x, draw.bench.isolating(x, draw.bench.tape(0.5), [draw.part]))
            x, total = x.copy(), total - outcome.log_density
            x[draw.part.coordinates] = outcome.y[draw.part.coordinates]
        return total + joint(x)

    return log_density


def _is_exact(marginal: LogDensity, x: Vector, other: Vector) -> bool:
    """It is the marginal only if neither the draws' outcomes nor their old values matter."""
    try:
        return bool(np.ptp([marginal(point) for point in (x, x, other)]) < TOLERANCE / 10)
    except TooCostly:
        raise
    except Unauditable:
        return False
