"""The normal model: its priors, state, data and starting point.

y[i] ~ N(mu, sigma),   mu ~ N(mu_mean, mu_sd),   sigma ~ N(sigma_loc, sigma_scale) cut at 0
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from reference_samplers.driver import Layout, Shapes, of_replicate
from reference_samplers.inputs import Fields
from reference_samplers.machinery.arrays import total


class Priors(NamedTuple):
    mu_mean: float = 19.5
    mu_sd: float = 10.0
    sigma_loc: float = 1.33092
    sigma_scale: float = 2.0


class KnownPriors(NamedTuple):
    """For a fixed sigma."""

    mu_mean: float = 19.5
    mu_sd: float = 10.0
    sigma: float = 1.33092


class Data(NamedTuple):
    """The sufficient statistics."""

    size: float
    mean: float
    squares: float
    """The sum of squared deviations from the mean."""


class State(NamedTuple):
    mu: float
    sigma: float

    @staticmethod
    @register_jitable
    def from_flat(flat: np.ndarray, data: Data) -> State:
        """From the driver's vector, which holds the fields in order."""
        return State(flat[0], flat[1])

    @register_jitable
    def to_flat(self, flat: np.ndarray) -> None:
        """Overwrites the driver's vector."""
        flat[0], flat[1] = self


@register_jitable
def mu_conditional(sigma: float, data: Data, priors: Any) -> tuple[float, float]:
    """The mean and sd of mu given sigma."""
    from_prior, from_data = 1.0 / priors.mu_sd**2, data.size / sigma**2
    variance = 1.0 / (from_prior + from_data)
    mean = from_prior * variance * priors.mu_mean + from_data * variance * data.mean
    return mean, math.sqrt(variance)


@register_jitable
def log_sigma_density(log_sigma: Any, given: tuple[Data, Priors]) -> Any:
    """The log posterior of log(sigma), with mu integrated out."""
    data, priors = given
    sigma = np.exp(log_sigma)
    variance = priors.mu_sd**2 + sigma**2 / data.size
    return (2.0 - data.size) * log_sigma - 0.5 * (
        data.squares / sigma**2
        + np.log(variance)
        + (data.mean - priors.mu_mean) ** 2 / variance
        + ((sigma - priors.sigma_loc) / priors.sigma_scale) ** 2
    )


def _read(fields: Fields) -> tuple[tuple, Shapes]:
    y = fields.reals("y")
    if y.shape[1] > 1 and (y == y[:, :1]).all(axis=1).any():
        raise ValueError("all values of y are equal, so the posterior of sigma is improper")
    return (y,), {"mu": (), "sigma": ()}


@register_jitable
def summarise(raw: tuple, replicate: int, priors: Any) -> Data:
    """One replicate's sufficient statistics."""
    y = of_replicate(raw[0], replicate)
    mean, squares = total(y) / len(y), 0.0
    for value in y:
        squares += (value - mean) ** 2
    return Data(float(len(y)), mean, squares)


_LOG_SIGMAS = np.linspace(-240.0, 240.0, 961)


def _start(data: Data, priors: Priors, rng: np.random.Generator) -> np.ndarray:
    # Prior and data may disagree on the scale by many orders, so search them all.
    with np.errstate(all="ignore"):
        best = _LOG_SIGMAS[np.argmax(log_sigma_density(_LOG_SIGMAS, (data, priors)))]
    sigma = math.exp(best + 0.5 * rng.standard_normal())
    mean, sd = mu_conditional(sigma, data, priors)
    return np.array([mean + 2.0 * sd * rng.standard_normal(), sigma])


LAYOUT = Layout(_read, summarise, _start)
