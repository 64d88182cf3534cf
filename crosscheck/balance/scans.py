"""A long scan of normal or binary draws, each given the last. One call checks every element.

The state that each draw saw can be read from the scan's two ends. There the model's conditional
takes a few evaluations, and says just what the draw's normal must give.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from crosscheck.balance.calculus import EXTREME
from crosscheck.balance.draws import Draw
from crosscheck.balance.readings import TOLERANCE, Reading
from crosscheck.balance.space import Vector

MARGIN = 1e-6  # inside the edge of a binary draw's cell, in the log odds


@dataclass(eq=False)
class Scan(Draw):
    """Of parts that each have one site and one coordinate."""

    _rising: np.ndarray | None = None  # whether each element rises with its normal

    def reading(self, x: Vector, tapes: tuple[Vector, Vector], quickly: bool = False) -> Reading:
        """The largest error of any element."""
        part, discrete = self.part, self.bench.space.discrete[self.part.coordinates]
        error = math.inf
        if len(part.sites) == len(part.coordinates) == len(part.ranks):
            if discrete.all():
                error = self._binary_error(x, tapes[0])
            elif not discrete.any():
                error = max(self._normal_error(x, tape) for tape in tapes)
        return Reading(error, error <= TOLERANCE, self.step)

    def require_whole_support(self, x: Vector, tapes: tuple[Vector, Vector]) -> None:
        """The reading has shown that, since it compares normalised laws."""

    def _heights(self, x: Vector, y: Vector, values: np.ndarray) -> np.ndarray:
        """Each element's log conditional at its row of `values`, when its turn came."""
        seen, heights = y.copy(), np.empty(values.shape)
        seen[self.part.coordinates] = x[self.part.coordinates]
        for row, coordinate in enumerate(self.part.coordinates):
            for column, value in enumerate(values[row]):
                seen[coordinate] = value
                heights[row, column] = self.log_target(seen)
            seen[coordinate] = y[coordinate]
        return heights

    def _normal_error(self, x: Vector, tape: Vector) -> float:
        y, z = self.state_after(x, tape), tape[self.part.sites]
        width = self.bench.space.spread[self.part.coordinates, None]
        offsets = np.array([-1, 0, 1, 3 * np.sign(z[0])])
        low, middle, high, far = self._heights(
            x, y, y[self.part.coordinates, None] + width * offsets
        ).T
        slope, precision = (high - low) / 2, 2 * middle - low - high
        bend = far - middle - offsets[3] * slope + offsets[3] ** 2 * precision / 2
        score = -slope / np.sqrt(precision)  # of the outcome, in the conditional
        if self._rising is None:
            self._rising = score * z > 0
        error = np.abs(np.r_[score - np.where(self._rising, z, -z), bend]).max()
        return float(error) if np.isfinite(error) else math.inf

    def _binary_error(self, x: Vector, tape: Vector) -> float:
        """Picks each outcome, and a normal that only just gives it."""
        sites, coordinates, tape = self.part.sites, self.part.coordinates, tape.copy()
        tape[sites] = EXTREME
        y = self.state_after(x, tape)
        rising = y[coordinates] > 0
        for _ in range(2):
            y[coordinates] = self.bench.rng.integers(2, size=len(sites))
            heights = self._heights(x, y, np.tile([0, 1, -1, 2], (len(sites), 1)))
            if np.isfinite(heights[:, 2:]).any() or not np.isfinite(heights[:, :2]).all():
                return math.inf
            odds = heights[:, 1] - heights[:, 0] + np.where(y[coordinates], -MARGIN, MARGIN)
            edges = -np.sign(odds) * special.ndtri_exp(special.log_expit(-np.abs(odds)))
            tape[sites] = np.where(rising, -edges, edges)
            if (self.state_after(x, tape) != y)[coordinates].any():
                return math.inf
        return MARGIN
