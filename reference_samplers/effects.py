"""Updates for normal effects in a Poisson log rate, and for their sd."""

import math

import numpy as np

from reference_samplers.arrays import dot
from reference_samplers.compiling import jitable
from reference_samplers.moves import slice_move

# Vague priors put mass on sds that no float can square. The posterior is cut here.
LARGEST_LOG_SD = 250.0
_TRIES = 1000


@jitable
def draw_log_gamma(shape: float, rng: np.random.Generator) -> float:
    """The log of a Gamma(shape, 1) draw, without underflow (Marsaglia & Tsang 2000, section 6)."""
    if shape > 1.0:
        return math.log(rng.standard_gamma(shape))
    return math.log(rng.standard_gamma(shape + 1.0)) - rng.standard_exponential() / shape


@jitable
def _near_mode(count: float, mean: float, precision: float) -> tuple[float, float]:
    """Newton's method for the mode of a log rate. Returns it, and roughly its exponential."""
    rate = count if count > 0.0 else precision
    point = math.log(rate)
    for _ in range(100):
        slope = count - rate - precision * (point - mean)
        step = slope / (rate + precision)
        point += min(step, math.log1p(slope / rate)) if step > 1.0 else step
        if abs(step) < 0.3 and precision * step**4 < 0.02:
            return point, rate * (1.0 + step)
        rate = math.exp(point)
    return point, rate


@jitable
def draw_effect(
    current: float,
    count: float,
    log_exposure: float,
    mean: float,
    precision: float,
    rng: np.random.Generator,
) -> float:
    """An exact draw of x ~ N(mean, 1 / precision) given count ~ Poisson(exp(log_exposure + x)).

    Both terms of the log density are concave, so replacing either by a tangent gives an envelope
    for rejection sampling: a log-gamma or a normal. The narrower one is efficient for any count
    and prior. Should every try fail, keeping `current` is still invariant.
    """
    if log_exposure == -math.inf:
        return mean + rng.standard_normal() / math.sqrt(precision)
    mean += log_exposure
    touch, rate = _near_mode(count, mean, precision)
    shape = count - precision * (touch - mean)
    if rate * rate > precision * (1.0 + rate) and shape > 0.0:
        for _ in range(_TRIES):
            point = draw_log_gamma(shape, rng)
            if 0.5 * precision * (point - touch) ** 2 <= rng.standard_exponential():
                return point - log_exposure
    else:
        rate, sd = math.exp(touch), 1.0 / math.sqrt(precision)
        for _ in range(_TRIES):
            point = mean + (count - rate) / precision + sd * rng.standard_normal()
            if math.exp(point) - rate * (1.0 + point - touch) <= rng.standard_exponential():
                return point - log_exposure
    return current


@jitable
def draw_sd(
    current: float,
    effects: np.ndarray,
    freedom: int,
    shape: float,
    rate: float,
    rng: np.random.Generator,
) -> float:
    """The conjugate draw of the effects' sd, when its inverse square is Gamma(shape, rate)."""
    spread = rate + 0.5 * dot(effects, effects)
    sd = math.sqrt(spread / rng.standard_gamma(shape + 0.5 * freedom))
    return sd if math.exp(-LARGEST_LOG_SD) < sd < math.exp(LARGEST_LOG_SD) else current


@jitable
def _effect_at(residual: float, weight: float, estimate: float, precision: float) -> float:
    variance = 1.0 / (weight + precision)
    return weight * estimate * variance + residual * math.sqrt(variance)


@jitable
def _log_sd_density(log_sd: float, given: tuple) -> float:
    residuals, weights, estimates, counts, log_exposures, shape, rate = given
    if not abs(log_sd) < LARGEST_LOG_SD:
        return -math.inf
    precision = math.exp(-2.0 * log_sd)
    height = -2.0 * shape * log_sd - rate * precision
    for i in range(len(residuals)):
        effect = _effect_at(residuals[i], weights[i], estimates[i], precision)
        height += counts[i] * effect - math.exp(log_exposures[i] + effect)
        height -= 0.5 * precision * effect**2
        if weights[i] > 0.0:  # The prior's constant times the Jacobian.
            height -= 0.5 * math.log1p(weights[i] / precision)
    return height


_slice_log_sd = slice_move(_log_sd_density)


@jitable
def rescale(
    sd: float,
    effects: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    log_exposures: np.ndarray,
    shape: float,
    rate: float,
    rng: np.random.Generator,
) -> float:
    """Moves the sd and the effects together, and returns the sd.

    Each effect keeps its place in a normal approximation to its conditional, to which the data
    give precision `weights` (partial non-centring: Papaspiliopoulos, Roberts & Skold 2007).
    Zero weights scale all effects alike, and so also suit effects that sum to zero.
    """
    residuals, estimates = np.empty(len(effects)), np.empty(len(effects))
    precision = 1.0 / sd**2
    for i in range(len(effects)):
        estimates[i] = math.log(counts[i]) - log_exposures[i] if weights[i] > 0.0 else 0.0
        middle = _effect_at(0.0, weights[i], estimates[i], precision)
        residuals[i] = (effects[i] - middle) * math.sqrt(weights[i] + precision)
    given = (residuals, weights, estimates, counts, log_exposures, shape, rate)
    sd = math.exp(_slice_log_sd(math.log(sd), 1.5, given, rng))
    for i in range(len(effects)):
        effects[i] = _effect_at(residuals[i], weights[i], estimates[i], 1.0 / sd**2)
    return sd
