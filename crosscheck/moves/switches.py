"""Standardises each continuous element given the discrete one that it most depends on.

An indicator then changes together with its coefficient, as in a reversible jump (Green 2003).
"""

from dataclasses import dataclass

import numpy as np

from crosscheck.moves.geometry import Pullback, Warp
from crosscheck.moves.surface import Points

LEAST_GAIN = 0.1  # in log-likelihood, a draw
WIDEST = 0.25  # share of the variance, at the best value; above it a plain move does as well
PRIOR_DRAWS = 3  # that pull a rare value's mean and sd to the overall ones
MOST_VALUES = 200


@dataclass(frozen=True)
class Switches(Warp):
    """Tables are (child, value), with values counted from `lowest`."""

    children: np.ndarray  # rows of the continuous elements
    parents: np.ndarray  # for each child, a row of the discrete ones
    lowest: np.ndarray  # (child, 1)
    means: np.ndarray
    sds: np.ndarray

    def forward(self, x: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        w, (mean, sd) = x.copy(), self._given(discrete)
        w[self.children] = (x[self.children] - mean) / sd
        return w, np.log(sd).sum(axis=0)

    def back(self, w: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, Pullback]:
        x, (mean, sd) = w.copy(), self._given(discrete)
        x[self.children] = mean + sd * w[self.children]

        def pull(gradient: np.ndarray) -> np.ndarray:
            gradient = gradient.copy()
            gradient[self.children] *= sd
            return gradient

        return x, np.log(sd).sum(axis=0), pull

    def _given(self, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = np.clip(discrete[self.parents] - self.lowest, 0, self.means.shape[1] - 1)
        return np.take_along_axis(self.means, places, 1), np.take_along_axis(self.sds, places, 1)


def find_switches(draws: Points) -> Switches | None:
    """None if no continuous element depends much on any one discrete element."""
    x, lowest = draws.continuous, draws.discrete.min(axis=1, keepdims=True)
    if not (len(x) and len(lowest)):
        return None
    places = np.minimum(draws.discrete - lowest, MOST_VALUES - 1)
    centre, spread = x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True) + 1e-300
    z, values = (x - centre) / spread, places.max() + 1
    gains, parents = np.full(len(x), LEAST_GAIN), np.full(len(x), -1)
    means, variances = np.zeros((2, len(x), values))
    for row, taken in enumerate(places):
        among = (taken[:, None] == np.arange(values)).astype(float)
        counts = among.sum(axis=0)
        mean = z @ among / (counts + 0.1)
        squares = (z - mean[:, taken]) ** 2 @ among
        # Pooled on the log scale, so that a spike a thousandth of the slab's width stays as narrow.
        own = np.maximum(counts - 1, 0)
        variance = (squares / np.maximum(own, 1) + 1e-300) ** (own / (own + PRIOR_DRAWS))
        gain = -np.log(variance) @ counts / (2 * len(draws))
        better = (gain > gains) & (x.std(axis=1) > 0) & (variance.min(axis=1) < WIDEST)
        gains[better], parents[better] = gain[better], row
        means[better], variances[better] = mean[better], variance[better]
    if not len(children := np.flatnonzero(parents >= 0)):
        return None
    tables = (centre + spread * means)[children], (spread * np.sqrt(variances))[children]
    return Switches(children, parents[children], lowest[parents[children]], *tables)
