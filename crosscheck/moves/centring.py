"""Finds the effects that a model multiplies by a scale, and puts that product in their place.

A non-centred model has a funnel wherever the data are strong. In the centred form that funnel is
one that `find_funnels` can see. If the likelihood has only z exp(a s), the gradient in s is a z
times that in z, plus terms of the prior. So a regression of one gradient on the others gives a.
"""

from dataclasses import dataclass

import numpy as np

from crosscheck.moves.geometry import Pullback, Warp, least_squares, spread_of
from crosscheck.moves.surface import Points, Surface

MOST_ELEMENTS = 200  # the regressions cost their fourth power
DRAWS_AN_ELEMENT, KNOTS = 10, 10
MOST_UNEXPLAINED = 0.01  # of the variance that the scale's own prior leaves
MOST_OFF_HALVES = 0.05  # an exponent is that of an sd, a variance or a precision


@dataclass(frozen=True, eq=False)
class Centring(Warp):
    """Multiplies each element by exp(exponents @ x). No scale is itself multiplied."""

    exponents: np.ndarray  # (element, element)

    def forward(self, x: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = self.exponents @ x
        return x * np.exp(logs), -logs.sum(axis=0)

    def back(self, w: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, Pullback]:
        logs = self.exponents @ w
        factors = np.exp(-logs)
        x = w * factors

        def pull(gradient: np.ndarray) -> np.ndarray:
            return gradient * factors - self.exponents.T @ (gradient * x + 1)

        return x, -logs.sum(axis=0), pull


class WarpedSurface(Surface):
    """The density and its gradient in a warp's coordinates."""

    def __init__(self, surface: Surface, warp: Warp) -> None:
        super().__init__(surface.target)
        self._plain, self._warp = surface, warp

    def at(self, continuous: np.ndarray, discrete: np.ndarray) -> Points:
        x, log_jacobian, _ = self._warp.back(continuous, discrete)
        return Points(continuous, discrete, self._plain.at(x, discrete).density + log_jacobian)

    def gradient(self, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        x, _, pull = self._warp.back(continuous, discrete)
        return pull(self._plain.gradient(x, discrete))


def find_centring(surface: Surface, draws: Points, rng: np.random.Generator) -> Centring | None:
    """None if no element is seen to multiply others."""
    size = len(draws.continuous)
    count = DRAWS_AN_ELEMENT * (size + KNOTS)
    if not 1 < size <= MOST_ELEMENTS or len(draws) < count:
        return None
    probes = draws[rng.choice(len(draws), count, replace=False)]
    x = probes.continuous
    gradient = surface.any_gradient(x, probes.discrete, spread_of(x))
    weights = 1 / (1 + np.abs(x * gradient).max(axis=0))  # or a few draws would decide
    shared = np.r_[x * gradient, x**2] * weights
    if not np.isfinite(shared).all():
        return None
    exponents = np.zeros((size, size))
    for scale in range(size):
        others = np.arange(size) != scale
        prior = _hats(x[scale]) * weights
        response = gradient[scale] * weights
        found, left = least_squares(np.r_[shared[np.tile(others, 2)], prior], response)
        halves = np.round(2 * found[: size - 1]) / 2
        whole = np.abs(found[: size - 1] - halves).max() < MOST_OFF_HALVES
        if whole and left < MOST_UNEXPLAINED * least_squares(prior, response)[1]:
            exponents[others, scale] = halves
    exponents[exponents.any(axis=0)] = 0
    return Centring(exponents) if exponents.any() else None


def _hats(values: np.ndarray) -> np.ndarray:
    """A basis of the piecewise linear functions."""
    knots = np.quantile(values, np.linspace(0, 1, KNOTS))
    return np.array([np.interp(values, knots, unit) for unit in np.eye(KNOTS)])
