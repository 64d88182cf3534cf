"""The record of one draw or move: how often it has balanced, and what is still to be tried."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from crosscheck.balance.draws import Draw
from crosscheck.balance.moves import Move, Transition
from crosscheck.balance.space import Indices, Vector

RAREST = 6.0  # a normal that leaves a chance of 1e-9 beyond it
RESOLUTION = 1e-7  # of gates and cells


@dataclass(frozen=True)
class Mismatch:
    """A real error of balance, which may yet have an innocent explanation."""

    x: Vector
    tapes: tuple[Vector, ...]  # one for a move, two for a draw
    error: float


@dataclass(eq=False)
class Piece:
    step: Draw | Move
    states: int = 0
    worst: float = 0.0  # of the errors that matched
    obstacle: str = ""
    mismatch: Mismatch | None = None
    reversible: bool = True
    integrated: Indices | None = (
        None  # out of its target; None until a mismatch raises the question
    )
    # For each choice, the intervals of its normal that no measured move has taken
    untried: dict[int, list[tuple[float, float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.step, Move):
            sites = self.step.part.sites[self.step.choices]
            self.untried = {site: [(-RAREST, RAREST)] for site in sites}

    @property
    def open(self) -> bool:
        return not (self.obstacle or self.mismatch)

    @property
    def unfinished(self) -> bool:
        return self.open and (not self.states or any(self.untried.values()))

    def matched(self, error: float, found: Transition | None = None) -> None:
        self.states += 1
        self.worst = max(self.worst, abs(error), RESOLUTION)
        for choice, cell in found.there.cells.items() if found else ():
            site = self.step.part.sites[choice]
            for low, high in cell.intervals:
                halves = ((a, min(b, low), max(a, high), b) for a, b in self.untried[site])
                gaps = (gap for ends in halves for gap in (ends[:2], ends[2:]))
                self.untried[site] = [(a, b) for a, b in gaps if b - a > 1e-6]

    def aim(self, tape: Vector, rng: np.random.Generator) -> None:
        """Often sets the tape's choices to values that are untried. Those may lead nowhere."""
        for site, gaps in self.untried.items():
            if gaps and rng.random() < 0.7:
                low, high = gaps[rng.integers(len(gaps))]
                tape[site] = special.ndtri(rng.uniform(special.ndtr(low), special.ndtr(high)))
