"""Right samplers whose draws of one parameter are moved or stretched by an exact amount."""

import dataclasses
from functools import cache
from typing import Any

import numpy as np
from right_samplers import right
from scipy import stats

from crosscheck.faults.study import Row, outcome
from crosscheck.problem import Problem
from crosscheck.settings import SD_RESOLUTION

ALTERED = {  # the variable whose first element is altered
    "slow-mixing": "x",
    "gumbel": "x",
    "student-3": "x",
    "modrak": "mu",
    "200-parameter": "x",
}
ERRORS = {"mean up": (1, 0), "mean down": (-1, 0), "sd up": (0, 1), "sd down": (0, -1)}


def with_error(shape: str, error: str, resolution: float, by_iqr: bool = False) -> Problem:
    """The error is `resolution` sds in a mean, or 0.7 of that in an sd.

    With `by_iqr`, the sd is that of a normal distribution with the same interquartile range.
    The checks get no exact values, and no kernel, which would be right.
    """
    base, name = right(shape), ALTERED[shape]
    exact, sampler = base.exact[name], base.problem(shape).sampler
    spread = (exact.ppf(0.75) - exact.ppf(0.25)) / (2 * stats.norm.ppf(0.75))
    mean, sd = (np.ravel(x)[0] for x in (exact.mean(), spread if by_iqr else exact.std()))
    shift, stretch = np.multiply(ERRORS[error], (resolution * sd, resolution * SD_RESOLUTION))

    def altered(data: Any, draws: int, rng: np.random.Generator) -> Any:
        chain = sampler(data, draws, rng)
        values = chain[name] if chain[name].ndim == 1 else chain[name][:, 0]
        values += shift + stretch * (values - mean)
        return chain

    return Problem(base.model, altered, name=f"{shape}, {error} by {resolution}")


@cache
def unaltered(shape: str, seed: int) -> Row:
    problem = dataclasses.replace(right(shape).problem(shape), kernel=None, exact=None)
    return outcome(problem, seed=seed, reversible=(), standalone=())
