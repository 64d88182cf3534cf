"""x ~ Poisson(theta t), theta ~ Gamma(alpha, beta): George, Makov & Smith (1993)."""

import math
import sys
from typing import NamedTuple

import numpy as np

from reference_samplers import elementary
from reference_samplers.arrays import of_replicate, total
from reference_samplers.compiling import jitable, vectorised
from reference_samplers.driver import Model, Sampler, Shapes
from reference_samplers.inputs import Fields, checked_priors, choose, same_rows
from reference_samplers.moves import accept, slice_move

ALPHA, BETA, THETA = 0, 1, 2
"""The flat state: alpha, beta, then every theta."""

TINY = sys.float_info.min
"""A small alpha gives rates that underflow. This value stands for all below it."""

_LOG_TINY = math.log(TINY)
_SMALL_COUNT = 32


class Priors(NamedTuple):
    alpha_shape: float = 1.0
    alpha_rate: float = 1.0
    beta_shape: float = 0.1
    beta_rate: float = 1.0


class Data(NamedTuple):
    x: np.ndarray
    t: np.ndarray
    tally: np.ndarray
    """How many pumps failed 0, 1, 2, ... times, up to the largest small count."""


def _read(fields: Fields) -> tuple[tuple, Shapes]:
    x, t = fields.counts("x"), fields.reals("t")
    same_rows(x=x, t=t)
    if t.min() <= 0:
        raise ValueError("t must be positive")
    return (x, t), {"alpha": (), "beta": (), "theta": (x.shape[1],)}


def _prepare(raw: tuple, replicate: int, priors: Priors) -> Data:
    x = of_replicate(raw[0], replicate)
    tally, largest = np.zeros(_SMALL_COUNT + 1), 0
    for count in x:
        if count <= _SMALL_COUNT:
            tally[int(count)] += 1.0
            largest = max(largest, int(count))
    return Data(x, of_replicate(raw[1], replicate), tally[: largest + 1])


@jitable
def _log_rising_factorials(alpha: float, data: Data) -> float:
    """The sum of lgamma(alpha + x) - lgamma(alpha). For small counts a product is quicker."""
    result, log_rising, product = 0.0, 0.0, 1.0
    for count in range(1, len(data.tally)):
        product *= alpha + (count - 1)
        if data.tally[count] > 0.0 or product > 1e150:
            log_rising += math.log(product)
            product = 1.0
            result += data.tally[count] * log_rising
    large = 0
    for count in data.x:
        if count > _SMALL_COUNT:
            result += math.lgamma(alpha + count)
            large += 1
    return result - large * math.lgamma(alpha) if large else result


@vectorised
def _log_denominators(alpha: float, beta: float, x: np.ndarray, t: np.ndarray) -> float:
    result = 0.0
    for i in range(len(x)):
        result += (alpha + x[i]) * elementary.log(beta + t[i])
    return result


@jitable
def _log_beta_density(log_beta: float, given: tuple[float, Data, Priors]) -> float:
    """The terms of the collapsed log posterior that hold log(beta)."""
    alpha, data, priors = given
    if not abs(log_beta) < -_LOG_TINY:
        return -math.inf
    beta = math.exp(log_beta)
    height = (len(data.x) * alpha + priors.beta_shape) * log_beta - priors.beta_rate * beta
    return height - _log_denominators(alpha, beta, data.x, data.t)


@jitable
def _log_alpha_density(log_alpha: float, given: tuple[float, float, Data, Priors]) -> float:
    """The collapsed log posterior on the line log(beta) = intercept + slope log(alpha)."""
    intercept, slope, data, priors = given
    if not _LOG_TINY < log_alpha < 300.0:
        return -math.inf
    alpha = math.exp(log_alpha)
    return (
        priors.alpha_shape * log_alpha
        - priors.alpha_rate * alpha
        + _log_rising_factorials(alpha, data)
        + _log_beta_density(intercept + slope * log_alpha, (alpha, data, priors))
    )


_slice_log_alpha = slice_move(_log_alpha_density)
_slice_log_beta = slice_move(_log_beta_density)


@jitable
def draw_theta(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    for i in range(len(data.x)):
        theta = rng.standard_gamma(state[ALPHA] + data.x[i]) / (state[BETA] + data.t[i])
        state[THETA + i] = max(theta, TINY)
    return 1.0


@jitable
def collapsed(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Slices alpha and beta with theta integrated out, then redraws theta.

    The data mostly fix alpha / beta, so beta follows alpha as far as its own prior lets it.
    """
    information = 0.6 * len(data.x)
    slope = information / (information + priors.beta_shape)
    log_alpha = math.log(state[ALPHA])
    intercept = math.log(state[BETA]) - slope * log_alpha
    width = 7.0 / math.sqrt(information + priors.alpha_shape + slope * priors.beta_shape)
    log_alpha = _slice_log_alpha(log_alpha, width, (intercept, slope, data, priors), rng)
    alpha = state[ALPHA] = math.exp(log_alpha)

    width = 7.0 / math.sqrt(len(data.x) * alpha / (1.0 + 0.3 * alpha) + priors.beta_shape)
    log_beta = _slice_log_beta(intercept + slope * log_alpha, width, (alpha, data, priors), rng)
    state[BETA] = math.exp(log_beta)
    return draw_theta(state, data, priors, rng)


@jitable
def draw_beta(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    shape = priors.beta_shape + len(data.x) * state[ALPHA]
    beta = rng.standard_gamma(shape) / (priors.beta_rate + total(state[THETA:]))
    if beta > TINY:
        state[BETA] = beta
    return 1.0


@jitable
def alpha_log_ratio(proposal: float, state: np.ndarray, priors: Priors) -> float:
    """The log of alpha's conditional density at `proposal`, over that at its present value."""
    alpha, theta = state[ALPHA], state[THETA:]
    power, slope = priors.alpha_shape - 1.0, len(theta) * math.log(state[BETA]) - priors.alpha_rate
    for rate in theta:
        slope += math.log(max(rate, TINY))
        if rate <= TINY:  # Integrating the gamma density up to TINY divides it by alpha.
            power -= 1.0
    return (
        power * math.log(proposal / alpha)
        + slope * (proposal - alpha)
        - len(theta) * (math.lgamma(proposal) - math.lgamma(alpha))
    )


@jitable
def alpha_step(data: Data, priors: Priors) -> float:
    """2.4 times a guess at the conditional sd of log(alpha)."""
    return 2.4 / math.sqrt(1.5 * len(data.x) + priors.alpha_shape)


@jitable
def walk_alpha(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """A random walk on log(alpha), whose step is also the log of its Jacobian."""
    step = alpha_step(data, priors) * rng.standard_normal()
    proposal = state[ALPHA] * math.exp(step)
    if not (proposal > TINY and accept(alpha_log_ratio(proposal, state, priors) + step, rng)):
        return 0.0
    state[ALPHA] = proposal
    return 1.0


def _start(data: Data, priors: Priors, rng: np.random.Generator) -> np.ndarray:
    theta = (data.x + 0.5) / data.t
    alpha = (priors.alpha_shape + 1) / (priors.alpha_rate + 1)
    beta = (priors.beta_shape + alpha * theta.size) / (priors.beta_rate + theta.sum())
    return np.concatenate(([alpha, beta], theta)) * rng.lognormal(0.0, 0.7, THETA + theta.size)


_MODEL = Model(_read, _prepare, _start)


def sampler(priors: Priors = Priors(), scheme: str = "tuned") -> Sampler:  # noqa: B008
    """Samples `alpha`, `beta` and `theta` given data {"x", "t"}, by scheme "tuned" or "gibbs"."""
    priors = checked_priors(priors, Priors)
    gibbs = {"theta": draw_theta, "beta": draw_beta, "alpha": walk_alpha}
    schemes = {
        "tuned": Sampler(_MODEL, priors, {"collapsed": collapsed}, (), warmup=50),
        "gibbs": Sampler(_MODEL, priors, gibbs, tuple(gibbs), warmup=500),
    }
    return choose("scheme", scheme, schemes)
