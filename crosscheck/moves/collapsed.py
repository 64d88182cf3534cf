"""Moves the continuous elements with a vector of discrete ones summed out (Liu 1994).

Given its allocations, a mixture's parameters can hardly move.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import log_softmax

from crosscheck.moves.chromatic import Together
from crosscheck.moves.continuous import Autoregressive
from crosscheck.moves.surface import Points, Surface

MOST_VALUES = 40


@dataclass(frozen=True)
class Collapsed(Autoregressive):
    """The discrete elements are proposed afresh, from their conditionals at the new point."""

    elements: Together = field(kw_only=True)

    @staticmethod
    def suits(surface: Surface, move: Together) -> bool:
        """Whether the elements are most of the discrete ones, and have few values."""
        count, values = move.one_by_one.weights.shape
        total = sum(rows.stop - rows.start for rows in surface.discrete.values())
        return 3 * count > 2 * total and values <= MOST_VALUES

    @property
    def values(self) -> range:
        return self.elements.one_by_one.values

    @property
    def cost(self) -> float:
        return 2 + 2 * len(self.values)

    def propose(
        self, surface: Surface, points: Points, steps: np.ndarray, rng: np.random.Generator
    ) -> tuple[Points, np.ndarray]:
        new, log_ratio = super().propose(surface, points, steps, rng)
        back, forth = self._conditionals(surface, points), self._conditionals(surface, new)
        rows, values = self.elements.one_by_one.rows, np.array(self.values)[:, None, None]
        discrete = points.discrete.copy()
        discrete[rows] = self.values.start + (forth + rng.gumbel(size=forth.shape)).argmax(axis=0)
        was, now = values == points.discrete[rows], values == discrete[rows]
        log_ratio = log_ratio + back.sum((0, 1), where=was) - forth.sum((0, 1), where=now)
        tabulated = was.any(axis=0).all(axis=0)  # or else there is no way back
        return surface.at(new.continuous, discrete), np.where(tabulated, log_ratio, -np.inf)

    def _conditionals(self, surface: Surface, points: Points) -> np.ndarray:
        """Log probabilities, as (value, element, point)."""
        rows, discrete = self.elements.one_by_one.rows, points.discrete.copy()
        table = np.full((len(self.values), len(rows), len(points)), np.nan)
        for place, value in enumerate(self.values):
            discrete[rows] = value
            if len(terms := surface.terms(replace(points, discrete=discrete))):
                table[place] = self.elements.touches @ terms
        return log_softmax(np.where(np.isfinite(table), table, -1e300), axis=0)
