"""Coordinates in which a posterior is close to a standard normal, so that simple moves mix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crosscheck.moves.surface import Points

# From the gradient of the log density to that of the density in the new coordinates
Pullback = Callable[[np.ndarray], np.ndarray]

DRAWS_A_DIMENSION = 6  # with fewer, a covariance's noise does more harm than its correlations
FARTHEST = 5  # robust sds, beyond which a draw's weight falls


class Warp:
    """A bijection of the continuous elements, given the discrete ones. This one changes nothing.

    Both directions also give log |d original / d warped|.
    """

    def forward(self, x: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        return x, 0.0

    def back(
        self, w: np.ndarray, discrete: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | float, Pullback]:
        return w, 0.0, np.asarray


@dataclass(frozen=True, eq=False)
class Chained(Warp):
    first: Warp
    second: Warp

    def forward(self, x: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        between, one = self.first.forward(x, discrete)
        w, other = self.second.forward(between, discrete)
        return w, one + other

    def back(
        self, w: np.ndarray, discrete: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | float, Pullback]:
        between, other, outer = self.second.back(w, discrete)
        x, one, inner = self.first.back(between, discrete)
        return x, one + other, lambda gradient: outer(inner(gradient))


@dataclass(frozen=True, eq=False)
class Geometry:
    """A warp, and then whitening."""

    warp: Warp
    centre: np.ndarray  # (element, 1)
    root: np.ndarray  # of the covariance; a column of sds if that is diagonal
    inverse: np.ndarray

    @classmethod
    def fitted(cls, warp: Warp, draws: Points) -> Geometry:
        warped = warp.forward(draws.continuous, draws.discrete)[0]
        centre, covariance = moments(warped[:, np.isfinite(warped).all(axis=0)])
        if covariance.shape[1] == 1:
            return cls(warp, centre, np.sqrt(covariance), covariance**-0.5)
        root = np.linalg.cholesky(covariance)
        return cls(warp, centre, root, np.linalg.inv(root))

    def whiten(self, points: Points) -> tuple[np.ndarray, np.ndarray | float]:
        warped, log_jacobian = self.warp.forward(points.continuous, points.discrete)
        return _times(self.inverse, warped - self.centre), log_jacobian

    def colour(
        self, u: np.ndarray, discrete: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | float, Pullback]:
        x, log_jacobian, pull = self.warp.back(self.centre + _times(self.root, u), discrete)
        transposed = self.root if self.root.shape[1] == 1 else self.root.T
        return x, log_jacobian, lambda gradient: _times(transposed, pull(gradient))


def spread_of(x: np.ndarray) -> np.ndarray:
    """A robust sd for each row, which is never zero."""
    low, centre, high = np.quantile(x, [0.07, 0.5, 0.93], axis=1)
    return np.where(high > low, (high - low) / 3, 1e-3 * np.maximum(np.abs(centre), 1))


def moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the covariance or a column of variances, with far draws weighed down whole."""
    centre, spread = np.median(x, axis=1, keepdims=True), spread_of(x)[:, None]
    z = (x - centre) / spread
    weights = (FARTHEST / np.maximum(np.abs(z).max(axis=0), FARTHEST)) ** 2
    mean = np.average(z, axis=1, weights=weights, keepdims=True)
    z = (z - mean) * np.sqrt(weights / weights.sum())
    variances = np.vecdot(z, z)
    added = np.where(variances > 0, 1e-12, 1)  # an element that never moved gets its spread
    if x.shape[1] < DRAWS_A_DIMENSION * len(x):
        return centre + spread * mean, (variances + added)[:, None] * spread**2
    return centre + spread * mean, (z @ z.T + np.diag(added)) * spread * spread.T


def least_squares(design: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and residual variance of a (term, draw) regression, or of a stack of them."""
    gram = design @ design.mT
    ridge = np.eye(gram.shape[-1]) * (1e-9 * gram + 1e-300)
    weights = np.linalg.solve(gram + ridge, design @ response[..., None])
    return weights[..., 0], np.mean((response - (weights.mT @ design)[..., 0, :]) ** 2, axis=-1)


def _times(matrix: np.ndarray, x: np.ndarray) -> np.ndarray:
    return matrix * x if matrix.shape[1] == 1 else matrix @ x
