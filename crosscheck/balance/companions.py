"""A move whose accept step also depends on one auxiliary draw, which the move carries along.

Such is the mean that frees effects from summing to zero. On the way back the draw must have the
value at which the log ratio changes sign. That is one-to-one where the ratio is linear in it.
"""

import dataclasses
import math

import numpy as np

from crosscheck.balance.calculus import Probe
from crosscheck.balance.errors import Unauditable
from crosscheck.balance.gates import CEILING, exact_level
from crosscheck.balance.moves import Move, NoWayBack, Transition, Way
from crosscheck.balance.script import FARTHEST

SPAN, WIDTH = 3.0, 1e-10


class CarryingMove(Move):
    """The companion is the first of its part's sites."""

    def __init__(self, move: Move, site: int) -> None:
        part = dataclasses.replace(move.part, sites=np.r_[site, move.part.sites])
        super().__init__(move.bench, part, move.log_target, held=1)

    def _accepted(self, found: Transition, precision: float) -> Probe[Transition]:
        value = found.there.tape[0]
        there, rise = yield from self._line(found.there, found.required)
        back, back_rise = yield from self._line(found.back, -found.required)
        if min(abs(rise), abs(back_rise)) > 1e4 * WIDTH:
            carried = -(there + rise * value + back) / back_rise
            if abs(carried) > FARTHEST:
                raise NoWayBack
            term = (value**2 - carried**2) / 2 + math.log(abs(rise / back_rise))
            found = dataclasses.replace(
                found, back=_with(found.back, carried), log_hastings=found.log_hastings + term
            )
        return (yield from super()._accepted(found, precision))

    def _line(self, way: Way, expected: float) -> Probe[tuple[float, float]]:
        """The log ratio where the companion is 0, and its slope."""
        width = max(WIDTH, 1e-5 * self.reach)

        def ratio(value: float, guess: float) -> Probe[float]:
            at = _with(way, value)
            level = yield from exact_level(lambda u: self.opens(at, u), guess, width, CEILING)
            return level.middle

        low, high = (
            (yield from ratio(-SPAN, expected)),
            (yield from ratio(SPAN, expected)),
        )
        middle = (low + high) / 2
        if abs((yield from ratio(0.0, middle)) - middle) > max(1e-6, 10 * width):
            raise Unauditable("its accept step depends on further random numbers")
        return middle, (high - low) / (2 * SPAN)


def _with(way: Way, companion: float) -> Way:
    return dataclasses.replace(way, tape=np.r_[companion, way.tape[1:]])
