"""Draws and sums that several samplers need. No model uses them."""

import math
from collections.abc import Callable

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address, overload
from numpy.random import Generator
from scipy.special import ndtri

from benchmarks.classics.scheme import jitable

VAGUE = 0.001  # the shape and the rate of BUGS's usual prior on a precision

binding.add_symbol(
    "classics_ndtri", get_cython_function_address("scipy.special.cython_special", "ndtri")
)
_ndtri = types.ExternalFunction("classics_ndtri", types.float64(types.float64, types.intc))


def normal_quantile(p: float) -> float:
    return ndtri(p)


@overload(normal_quantile, strict=False)
def _compiled_normal_quantile(p: float) -> Callable[[float], float]:
    return lambda p: _ndtri(p, np.intc(0))


@jitable
def accept(log_ratio: float, rng: Generator) -> bool:
    return -rng.standard_exponential() < log_ratio


@jitable
def gaussian(precision: float, shift: float, rng: Generator) -> float:
    """Normal, with mean shift / precision."""
    return rng.normal(shift / precision, 1 / np.sqrt(precision))


@jitable
def gaussian_vector(precision: np.ndarray, shift: np.ndarray, rng: Generator) -> np.ndarray:
    """Normal, with mean solve(precision, shift), by one Cholesky factor (Rue 2001)."""
    lower, x = np.linalg.cholesky(precision), shift.copy()
    for i in range(len(x)):
        for j in range(i):
            x[i] -= lower[i, j] * x[j]
        x[i] /= lower[i, i]
    noise = rng.standard_normal(len(x))
    for i in range(len(x) - 1, -1, -1):
        x[i] += noise[i]
        for j in range(i + 1, len(x)):
            x[i] -= lower[j, i] * x[j]
        x[i] /= lower[i, i]
    return x


@jitable
def positive_normal(mean: float, rng: Generator) -> float:
    """Normal(mean, 1) above zero, by inversion. Where that underflows, the tail is exponential."""
    if mean < -35:
        return rng.standard_exponential() / -mean
    return mean - normal_quantile((1 - rng.random()) * math.erfc(-mean / np.sqrt(2)) / 2)


@jitable
def vague_precision(count: int, squares: float, rng: Generator) -> float:
    """The precision of `count` normal terms, under the vague gamma prior."""
    return rng.gamma(VAGUE + count / 2, 1 / (VAGUE + squares / 2))


@jitable
def bernoulli(log_odds: float, rng: Generator) -> int:
    return 1 if rng.random() < 1 / (1 + np.exp(min(-log_odds, 700.0))) else 0


@jitable
def categorical(log_weights: np.ndarray, rng: Generator) -> int:
    """Overwrites `log_weights`."""
    top, total, sums = log_weights.max(), 0.0, log_weights
    for index in range(len(sums)):
        total += np.exp(log_weights[index] - top)
        sums[index] = total
    point, index = rng.random() * total, 0
    while sums[index] < point:
        index += 1
    return index


@jitable
def binomial_logit(successes: float, trials: float, logit: float) -> float:
    """The log likelihood, up to a constant."""
    return successes * logit - trials * (max(logit, 0.0) + np.log1p(np.exp(-abs(logit))))


@jitable
def squares(values: np.ndarray, centre: float = 0.0) -> float:
    total = 0.0
    for value in values:
        total += (value - centre) ** 2
    return total
