"""Whether a move that breaks detailed balance also fails to keep the posterior.

A move keeps p if, at every state, as much flows in as flows out. Propose from a state y, and let
a be the chance of accepting and e the error of balance. The net inflow, relative to p(y), is the
mean of f = a (exp(-e) - 1). That mean is zero for any right move, even one that is not reversible
or whose auxiliary noise we held fixed. A way in that we miss can only lower it.

So bets on f being positive are an e-process (Ville 1939), given a floor for f. The floor of -1 is
exact. Where every error is small, or nothing is held fixed, twice the sizes seen stand in for it.
The error itself then sets the scale, so a small fault takes no more calls than a large one. Where
f depends on one normal alone, its mean is first sought by quadrature.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from crosscheck.balance.companions import CarryingMove
from crosscheck.balance.draws import Draw
from crosscheck.balance.errors import TooCostly, Unauditable
from crosscheck.balance.moves import Move, Transition
from crosscheck.balance.readings import TOLERANCE
from crosscheck.balance.space import Vector

ATTEMPTS, CLIMB, MOST_BETS = 5, 10, 250
NODES, SPACING = 16, 0.55  # of a grid on one normal
NET = 0.08  # the least share of all the flow that must be net
SHAKE = 1e-2  # sds: so that the rounding of the density at one state is not taken for a flow
SMALL = 0.05  # errors below which a net outflow counts too
MOST_DIMENSIONS = 10  # of a move whose inflow is integrated exactly


class SeveralWays(Unauditable):
    def __init__(self, reason: str = "several sets of random numbers give the same move") -> None:
        super().__init__(reason)


@dataclass
class Flux:
    """`draws` renew the variables that the sweep will draw again before it reads them."""

    move: Move
    draws: Sequence[Draw]
    plausible: Callable[[Vector], bool]
    largest: float = 0.0  # of the errors seen
    _mirrored: bool = False  # whether a bet is on a proposal and its mirror image together
    _witness: Transition | None = None
    _known: dict[bytes, tuple[float, Transition | None]] = field(default_factory=dict)

    def shows_fault(self, starts: list[Vector], error: float, alpha: float) -> bool:
        """From some states at which balance is broken, by about `error`."""
        move, log_threshold = self.move, math.log(ATTEMPTS / alpha)
        move.thorough, move.reach = not len(move.noise), min(error / 2, 0.1)
        if self._is_one_dimensional and any(map(self._integral_shows, starts)):
            return True
        summit = self._summit(starts[0])
        if self._is_one_dimensional and self._integral_shows(summit):
            return True
        if self._bet(summit, *self._pilot(summit), log_threshold):
            return True
        for attempt, y in zip(range(ATTEMPTS - 1), itertools.cycle(starts), strict=False):
            sign = -1 if self._either_sign and attempt % 2 else 1
            self._mirrored = len(move.noise) > 0
            if self._bet(*self._climb(y, sign), sign, log_threshold):
                return True
        return False

    @property
    def _either_sign(self) -> bool:
        """Only a smooth move that all but balances has no way in that is not a way out."""
        return self.largest < SMALL and not len(self.move.choices)

    @property
    def _is_plain(self) -> bool:
        """Whether the flow depends on nothing that is held fixed or drawn again."""
        move = self.move
        solved = len(move.noise) + len(move.choices) + move.part.gated
        spare = len(move.bench.atoms) and move.bench.spare.any()
        idle = move.last is not None and len(move.last.there.noise) < len(move.noise)
        return solved == len(move.part.sites) and not (spare or idle or self.draws)

    @property
    def _is_one_dimensional(self) -> bool:
        """A companion does not count, since each grid takes another value of it."""
        move = self.move
        carries = isinstance(move, CarryingMove) and len(move.part.sites) == 3 and not self.draws
        return (self._is_plain or carries) and len(move.noise) == 1 and not len(move.choices)

    def _integral_shows(self, y: Vector) -> bool:
        """By the trapezoid rule. Three grids that interleave must agree on a net flow."""
        move, sums, sizes = self.move, list[float](), list[float]()
        for offset, companion in ((0.13, 0.0), (0.46, -1.7), (0.79, 1.7)):
            terms, central = [], 0.0
            for z in SPACING * (np.arange(-NODES // 2, NODES // 2) + offset):
                tape = move.bench.tape()
                tape[move.part.sites[0]] = companion
                tape[move.part.sites[move.noise]] = z
                start = move.bench.space.shaken(y, SHAKE, move.bench.rng)
                inflow, found = self._measured(start, tape, NET / 3)
                self._witness = found or self._witness
                central = max(central, abs(found.error) if found and abs(z) < 1 else 0)
                terms.append(inflow * math.exp(-(z**2) / 2))
            sums, sizes = [*sums, sum(terms)], [*sizes, np.abs(terms).sum()]
            # Unless the usual proposals nearly balance, most ways in may lie beyond the grid.
            either = central < 1 and self.largest < math.inf
            net = abs(np.mean(sums)) if either else np.mean(sums)
            if net <= NET * np.mean(sizes) or np.ptp(sums) > net / 2:
                return False
        return self._is_only_way(self._witness)

    def _summit(self, y: Vector) -> Vector:
        """Where every proposal leads downhill, a wrong width makes all the flow go one way."""
        move, height = self.move, self.move.log_target(y)
        for tries in range(30 * min(len(move.noise) + 1, 20)):
            there = y.copy()
            if (end := move.proposal(y, move.bench.tape(0.5 ** (tries % 3)))) is not None:
                there[move.part.coordinates] = end
                if (new := move.log_target(there)) > height:
                    y, height = there, new
        return y

    def _pilot(self, y: Vector) -> tuple[list[float], int]:
        """The sizes of a few inflows, and their sign if they have but one."""
        inflows: list[float] = []
        for _ in range(4 * CLIMB):
            inflows += filter(None, [self._inflow(y, 1.0)[0]])
            if len(inflows) == CLIMB // 2 or abs(sum(inflows)) < 0.9 * np.abs(inflows).sum():
                break
        sign = int(np.sign(sum(inflows))) if len(inflows) == CLIMB // 2 else 0
        return np.abs(inflows).tolist(), sign

    def _climb(self, y: Vector, sign: int) -> tuple[Vector, list[float]]:
        """Follows the net flow to where it gathers. Also gives the sizes of a few inflows there."""
        steps = 0
        for _ in range(4 * CLIMB):
            inflow, found = self._inflow(y, 1.3)
            if found and found.there.log_accept > -5:
                steps += 1
                if sign * inflow < 0 and self.plausible(found.y):
                    y = found.y
            if steps == CLIMB:
                break
        return y, [abs(self._inflow(y, 1.0, self._mirrored)[0]) for _ in range(CLIMB // 2)]

    def _bet(self, y: Vector, sizes: list[float], sign: int, log_threshold: float) -> bool:
        log_wealth, worst, bets = 0.0, 0.0, 0
        for _ in range(3 * MOST_BETS * abs(sign)):
            if sign < 0 and not self._either_sign:
                break
            floor = max(float(np.mean(sizes)), 1.2 * worst) if sizes else 1.0
            if self.largest > SMALL and not self._is_plain:  # such weights can have heavy tails
                floor = max(floor, min(self.largest / 2, 0.6))
            floor = min(floor, 1.0)
            inflow, found = self._inflow(y, 1.0, self._mirrored)
            gain = sign * inflow
            sizes, worst = [*sizes, abs(gain)], max(worst, -gain)
            if not gain or not floor:
                continue
            stake = gain / (2 * floor)
            if stake <= -1:
                return False
            log_wealth, bets = (
                log_wealth + math.log1p(min(stake, 2 if floor < 0.5 else 1e3)),
                bets + 1,
            )
            if log_wealth > log_threshold:
                return self._is_only_way(found)
            if bets == MOST_BETS or log_wealth < 0.04 * bets - 1.5:
                break
        return False

    def _is_only_way(self, found: Transition | None) -> bool:
        self.move.thorough = True
        if found and not self._pairs_off(found, self.move.bench.tape()):
            raise SeveralWays
        return True

    def _pairs_off(self, found: Transition, tape: Vector) -> bool:
        return self.move.run(self.move.pairs_off(found), found.x, tape)

    def _inflow(
        self, y: Vector, scale: float, mirrored: bool = False
    ) -> tuple[float, Transition | None]:
        move, bench = self.move, self.move.bench
        tape = bench.tape(scale)
        for draw in self.draws:
            after = draw.bench.alone(y, draw.bench.tape(), [draw.part])
            y = y if after is None else after
        if len(move.noise) or len(move.part.sites) < bench.size:
            y = bench.space.shaken(y, SHAKE, bench.rng)
            inflows, found = zip(
                *(self._measured(y, t) for t in (tape, -tape)[: 1 + mirrored]), strict=True
            )
            return float(np.mean(inflows)), found[0] or found[-1]
        end = move.proposal(y, tape)
        if (key := y.tobytes() + (b"" if end is None else end.tobytes())) not in self._known:
            self._known[key] = self._measured(y, tape)
        return self._known[key]

    def _measured(
        self, y: Vector, tape: Vector, precision: float = 0.25
    ) -> tuple[float, Transition | None]:
        try:
            found = self.move.transition(y, tape, precision)
        except TooCostly:
            raise
        except Unauditable:  # the least that it could be, which must not pass for an outflow
            self.largest = math.inf
            return -1.0, None
        if found is None:
            return 0.0, None
        if abs(found.error) < TOLERANCE / 100:
            return 0.0, found
        if self.move.several_ways or not self._pairs_off(found, tape):
            raise SeveralWays
        self.largest = max(self.largest, abs(found.error))
        return math.exp(found.there.log_accept) * math.expm1(min(-found.error, 50)), found


def exact_inflow(move: Move, x: Vector) -> float | None:
    """The log of the flow into x over the flow out, if the error is quadratic in the noise.

    It is, for normal draws along lines that are not conjugate: those keep p but are not reversible.
    """
    size, bench = len(move.noise), move.bench
    if move.part.gated or len(move.choices) or not 0 < size <= MOST_DIMENSIONS:
        return None
    rows, columns = np.triu_indices(size)
    features, errors = [], []
    for _ in range(1 + size + len(rows) + 5):
        tape = bench.tape(1.3)
        found = move.transition(x, tape)
        if found is None or len(found.there.noise) < size or move.several_ways:
            return None
        z = found.there.tape[move.noise]
        features.append(np.r_[1, z, z[rows] * z[columns]])
        errors.append(found.error)
    fit = np.linalg.lstsq(np.array(features), -np.array(errors))[0]
    if np.abs(features @ fit + errors).max() > TOLERANCE / 10:
        return None
    curvature = np.zeros((size, size))
    curvature[rows, columns] = fit[1 + size :]
    precision, slope = np.eye(size) - curvature - curvature.T, fit[1 : 1 + size]
    if np.linalg.eigvalsh(precision)[0] <= 0:
        return None
    return (
        fit[0] + (slope @ np.linalg.solve(precision, slope) - np.linalg.slogdet(precision)[1]) / 2
    )
