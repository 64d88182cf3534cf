"""Decides whether a mismatch shows the kernel to be wrong, by excluding each innocent cause.

In turn: the piece is not a step of its own; another step may undo it; the variables at fault are
drawn again before they are read; other random numbers give the same outcome; the piece keeps the
posterior without being reversible. Each raises Unauditable, with its reason.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crosscheck.balance.block import BlockAudit
from crosscheck.balance.calculus import Slope
from crosscheck.balance.composition import accepts_alike, composed
from crosscheck.balance.draws import Draw
from crosscheck.balance.errors import Unauditable
from crosscheck.balance.flux import Flux
from crosscheck.balance.moves import Move, SpareNoise
from crosscheck.balance.pieces import Mismatch, Piece
from crosscheck.balance.program import LOOPS
from crosscheck.balance.readings import JITTER, MARGIN, TOLERANCE
from crosscheck.balance.space import Indices, Vector
from crosscheck.balance.sweep import Sweep

NEARLY_SINGULAR = 3e4  # the condition number of the root of a covariance
MOST_SINGLY = 64  # elements of a variable that are tried one by one


@dataclass
class Inquiry:
    """Of one piece with a mismatch."""

    sweep: Sweep
    block: str
    piece: Piece
    mismatch: Mismatch

    @property
    def standalone(self) -> bool:
        return self.block in self.sweep.standalone

    @property
    def audit(self) -> BlockAudit:
        return self.sweep.audits[self.block]

    def convict(self, alpha: float) -> None:
        """Returns only if the kernel is wrong."""
        self._require_own_step()
        self._require_no_partner()
        self._require_known_joint()
        if isinstance(self.piece.step, Draw):
            self._convict_draw(self.piece.step)
        else:
            self._convict_move(self.piece.step, alpha)

    def _refusal(self, doubt: str) -> Unauditable:
        label = self.sweep.space.label(self._moved())
        return Unauditable(f"its step for {label} does not balance, but {doubt}")

    def _moved(self) -> Indices:
        coordinates = self.piece.step.part.coordinates
        return (
            coordinates[self.sweep.scene.moved[self.block][coordinates]]
            if (self.sweep.scene.moved[self.block][coordinates].any())
            else coordinates
        )

    def _require_own_step(self) -> None:
        audit, step = self.audit, self.piece.step
        for x, share in audit.paths() if len(audit.pieces) > 1 else ():
            path = composed(audit.bench, audit.steps, x, share, apart=step)
            if path is None or (
                isinstance(step, Move)
                and step in path.met
                and not accepts_alike(step, path, TOLERANCE)
            ):
                raise self._refusal("the block's steps act together and may be right as a whole")

    def _later(self) -> list[tuple[str, Piece | None]]:
        pieces = self.sweep.around(self.block)
        return pieces[pieces.index((self.block, self.piece)) + 1 :]

    def _require_no_partner(self) -> None:
        """A step that keeps the old values in another form, as a change of variables does, can be
        undone by a later one. A draw or an accept step can be wrong only between two such."""
        sweep, subject = self.sweep, self.sweep.scene.subject

        def unsettled(name: str, piece: Piece | None) -> bool:
            return name not in sweep.latents and (piece is None or not piece.open)

        def transforms(name: str, piece: Piece | None) -> bool:
            if piece is None:
                return unsettled(name, piece) and sweep.obstacles.get(name) != LOOPS
            return not piece.open and isinstance(piece.step, Move) and not piece.step.part.gated

        later = self._later()
        earlier = self.sweep.around(self.block)[: -len(later) - 1]
        if transforms(self.block, self.piece):
            doubtful = bool(subject.components) or any(
                itertools.starmap(unsettled, earlier + later)
            )
        else:
            doubtful = all(any(itertools.starmap(transforms, side)) for side in (earlier, later))
        if doubtful or (self.block in sweep.scene.remembering and not self.standalone):
            raise self._refusal("it may be meant to work with another step")

    def _require_known_joint(self) -> None:
        """The kernel may have another joint density in mind, with the same marginal of all that is
        judged: a latent drawn with its users' variables integrated out, or a working prior."""
        sweep, space, moved = self.sweep, self.sweep.space, self.sweep.scene.moved
        x = self.audit.points[-1]

        def informs(name: str, draw: Draw) -> bool:
            other = sweep.nudged(x, np.flatnonzero(space.names == name))
            return draw.depends_on(x, other, draw.bench.tape())

        for drawer in sweep.partners[self.block]:
            draw, readers = sweep.latents[drawer], sweep.readers[drawer]
            if self.block in readers:
                changed = np.flatnonzero(np.any([moved[reader] for reader in readers], axis=0))
                doubtful = not all(informs(name, draw) for name in space.variables(changed))
            else:
                doubtful = any(informs(name, draw) for name in space.variables(self._moved()))
            if doubtful:
                raise self._refusal(f"block {drawer} may draw its latent from another conditional")
        unjudged = ~np.isin(space.names, sweep.scene.subject.judged) & ~space.private
        for name, piece in sweep.around(self.block):
            if piece and piece is not self.piece and piece.mismatch and unjudged[moved[name]].any():
                raise self._refusal("a variable that is not judged may have a working prior")

    def _is_dead(self, x: Vector, coordinates: Indices) -> bool:
        """Whether the rest of the sweep ends the same whatever these hold."""
        sweep, scene, bench = self.sweep, self.sweep.scene, self.audit.bench
        later = self._later()
        parts = [piece.step.part for name, piece in later if piece and name == self.block]
        blocks = list(dict.fromkeys(name for name, _ in later if name != self.block))
        judged = np.isin(sweep.space.names, scene.subject.judged) | self.standalone
        for _ in range(2):
            tape, seed, ends = bench.tape(), scene.seed(), []
            for start in (x, sweep.nudged(x, coordinates)):
                y = bench.alone(start, tape, parts) if parts else start
                state = None if y is None else scene.run(blocks, sweep.space.state(y), seed)
                ends.append(None if state is None else sweep.space.vector(state))
            first, second = ends
            if first is not None and second is not None:
                if not bench.close(first, np.where(judged, second, first)):
                    return False
            elif first is not None:
                return False
        return True

    def _among(self, coordinates: Indices, test: Callable[[Indices], bool]) -> Indices:
        """Those that pass, tried a variable at a time and then singly."""
        found, names = [np.empty(0, int)], self.sweep.space.names
        for name in self.sweep.space.variables(coordinates):
            own = coordinates[names[coordinates] == name]
            if test(own):
                found.append(own)
            elif len(own) > 1:
                some = own[np.unique(np.linspace(0, len(own) - 1, MOST_SINGLY).astype(int))]
                found += [single for single in some[:, None] if test(single)]
        return np.concatenate(found)

    def _doubtful(self, x: Vector, y: Vector, ignored_only: bool) -> Indices:
        """The coordinates that bear on the step from x to y, and whose values do not last."""
        sweep, log_target = self.sweep, self.piece.step.log_target
        moved = np.flatnonzero(sweep.space.differ(x, y))
        others = np.setdiff1d(np.arange(len(x)), np.r_[moved, self.piece.integrated])
        ratio = log_target(y) - log_target(x)

        def is_apart(coordinates: Indices) -> bool:
            nudged = sweep.nudged(x, coordinates)
            change = log_target(nudged + y - x) - log_target(nudged) - ratio
            return bool(abs(change) < TOLERANCE / 100)

        if not self._later() and (self.standalone or not self._has_unjudged()):
            return moved[:0]
        if len(self._among(moved, lambda some: self._is_dead(y, some))):
            raise self._refusal("what it moves is drawn again before it is read, or is not judged")
        dead = self._among(others, lambda some: self._is_dead(y, some))
        apart = self._among(dead, is_apart)
        dead = np.setdiff1d(dead, apart)
        lent = apart if len(apart) and sweep.reads(self.piece, apart) else apart[:0]  # as noise
        if ignored_only:
            dead = self._among(dead, lambda some: not sweep.reads(self.piece, some))
        return np.r_[dead, lent]

    def _has_unjudged(self) -> bool:
        return not np.isin(self.sweep.space.names, self.sweep.scene.subject.judged).all()

    def _never_touched(self) -> Indices:
        """The variables that no block moves or reads, which may have been integrated out."""
        scene, space = self.sweep.scene, self.sweep.space
        still = ~np.any(list(scene.moved.values()), axis=0)
        names = [name for name in space.target.free if still[space.places[name]].all()]
        unread = [name for name in names if not scene.reads(self.block, [name])]
        return np.flatnonzero(np.isin(space.names, unread))

    def _require_none_collapsed(self, x: Vector, y: Vector) -> None:
        log_target, untouched = self.piece.step.log_target, self._never_touched()
        if len(untouched):
            nudged = self.sweep.nudged(x, untouched)
            change = log_target(nudged + y - x) - log_target(nudged) - log_target(y) + log_target(x)
            if not abs(change) < TOLERANCE / 100:
                label = self.sweep.space.label(untouched)
                raise self._refusal(f"the kernel may have integrated out {label}")

    def _require_above_rounding(self, error: float, slope: Slope | None) -> None:
        """Inverting a nearly singular covariance leaves an error that no jitter changes."""
        condition = slope.condition if slope else 1.0
        rounding = self.sweep.space.epsilon * condition**2
        if condition > NEARLY_SINGULAR or abs(error) <= MARGIN * rounding:
            raise self._refusal("rounding may explain that")

    def _require_smooth_model(self, x: Vector, y: Vector) -> None:
        """A density in single precision may be so coarse that it stands still under a jitter."""
        along = JITTER * (y - x) * ~self.sweep.space.discrete
        for end in (x, y) if along.any() else ():
            heights = [self.sweep.space.log_density(end + steps * along) for steps in range(3)]
            if len(set(heights)) < 3:
                raise self._refusal("rounding may explain that")

    def _require_smooth_ratio(self, move: Move, x: Vector, tape: Vector) -> None:
        """The same of the density in an accept step."""
        ratios, shift = [], 5 * JITTER * move.bench.roles.smooth
        for steps in range(3 * (move.part.gated and len(move.noise) > 0)):
            if found := move.transition(x, tape + steps * shift, precision=0):
                ratios.append(found.there.log_accept - found.back.log_accept)
        capped = np.abs(ratios).max(initial=0) < TOLERANCE
        if not capped and (np.abs(np.diff(ratios)) < TOLERANCE / 100).any():
            raise self._refusal("rounding may explain that")

    def _convict_draw(self, draw: Draw) -> None:
        """A draw that ignores the old values keeps the posterior only if it is the conditional."""
        bench, (x, tapes) = draw.bench, (self.mismatch.x, self.mismatch.tapes)
        x = draw.state_after(x, tapes[0])
        first, second = (bench.isolating(x, tape, [draw.part]) for tape in tapes)
        if not (self.audit.forgets(draw, x) and bench.ignores_spare_sites(x, first)):
            raise self._refusal("it is not a fresh draw")
        if not (draw.is_one_to_one(x, first) and draw.is_one_to_one(x, second)):
            raise self._refusal("several sets of random numbers may give the same draw")
        reading, slope = draw.reading(x, (first, second)), draw.outcome(x, first).slope
        self._require_above_rounding(0 if reading.matches else reading.error, slope)
        y = draw.state_after(x, second)
        self._require_smooth_model(x, y)
        self._require_none_collapsed(x, y)
        if len(ignored := self._doubtful(x, y, ignored_only=True)):
            raise self._refusal(f"it may have integrated out {bench.space.label(ignored)}")
        self.piece.mismatch = Mismatch(x, (first, second), reading.error)

    def _convict_move(self, move: Move, alpha: float) -> None:
        sweep, (x, (tape,)) = self.sweep, (self.mismatch.x, self.mismatch.tapes)
        if (found := move.transition(x, tape)) is None:
            raise self._refusal("rounding may explain that")
        self._require_above_rounding(found.error, found.there.slope)
        self._require_smooth_model(x, found.y)
        self._require_smooth_ratio(move, x, tape)
        self._require_none_collapsed(x, found.y)
        draws = self._draws_of(self._doubtful(x, found.y, ignored_only=False))
        flux = Flux(move, draws, lambda y: sweep.space.log_density(y) > sweep.scene.floor)
        along = [point @ ((found.y - x) / sweep.space.spread**2) for point in sweep.scene.points]
        ends = (sweep.scene.points[index] for index in (np.argmin(along), np.argmax(along)))
        starts = [*map(sweep.scene.stretched, ends), found.y if found.error > 0 else x]
        if not flux.shows_fault(starts, abs(found.error), alpha):
            if len(move.noise) < move.bench.roles.smooth[move.part.sites].sum():
                raise SpareNoise
            raise self._refusal("it may keep the posterior without being reversible")

    def _draws_of(self, dead: Indices) -> Sequence[Draw]:
        """Balanced draws that between them renew these coordinates."""
        later = (piece for _, piece in self._later() if piece and piece.open and piece.states)
        draws = [piece.step for piece in later if isinstance(piece.step, Draw)]
        draws += self.sweep.latents.values()
        draws = [draw for draw in draws if np.isin(draw.part.coordinates, dead).any()]
        if len(left := np.setdiff1d(dead, [c for draw in draws for c in draw.part.coordinates])):
            raise self._refusal(f"it may have integrated out {self.sweep.space.label(left)}")
        return draws
