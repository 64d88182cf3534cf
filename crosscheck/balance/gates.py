"""The level at which a gate shuts, which is the log of the chance of accepting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from crosscheck.balance.calculus import Probe
from crosscheck.balance.roles import OPEN

GROWTH = 8
CEILING = 50.0  # the highest log ratio that is read


@dataclass(frozen=True)
class Level:
    """The gate is open at `low`, and shut at `high` unless that is the ceiling."""

    FINEST: ClassVar[float] = 2e-8
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def halved(self, opens_at_middle: bool) -> Level:
        return Level(self.middle, self.high) if opens_at_middle else Level(self.low, self.middle)


def find_level(
    opens: Callable[[float], Probe[bool]],
    expected: float,
    ceiling: float = 0.0,
    reach: float = Level.FINEST,
) -> Probe[Level]:
    """Brackets it from the `expected` level outwards, so a right gate costs two calls."""
    expected = max(min(expected, ceiling), OPEN + 1)
    if (yield from opens(low := expected - (reach if expected < ceiling else Level.FINEST))):
        while (high := expected + reach) < ceiling and (yield from opens(high)):
            low, reach = high, reach * GROWTH
        top = ceiling - Level.FINEST
        if high >= ceiling and low < top and (yield from opens(top)):
            low = top
        return Level(low, min(high, ceiling))
    high = low
    while (low := expected - (reach := reach * GROWTH)) > OPEN and not (yield from opens(low)):
        high = low
    return Level(max(low, OPEN), high)


def exact_level(
    opens: Callable[[float], Probe[bool]], expected: float, width: float, ceiling: float = 0.0
) -> Probe[Level]:
    """To within `width`. A ceiling above 0 shows the whole log ratio, unless the code caps it."""
    level = yield from find_level(opens, expected, ceiling)
    while level.width > width:
        level = level.halved((yield from opens(level.middle)))
    return level
