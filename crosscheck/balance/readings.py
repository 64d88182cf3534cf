"""Tells an error in a balance condition from the error of measuring it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crosscheck.balance.errors import TooCostly, Unauditable

TOLERANCE = 1e-5  # in the log: constants typed to seven digits can cause less than this
COARSEST = 1e-2  # of a match
MARGIN = 50  # times the numerical error, for a mismatch
STEPS = (1e-4, 2e-3, 2e-2, 4e-6)  # of finite differences
JITTER = 1e-4


@dataclass(frozen=True)
class Reading:
    """`step` is the one that gave the least numerical error."""

    error: float
    matches: bool
    step: float


def read(measure: Callable[[float, float], float], step: float) -> Reading:
    """`measure(step, jitter)` gives the error, at inputs shaken by `jitter`.

    A real error survives a change of step and a slight shake. Rounding and truncation do not.
    """
    obstacle = Unauditable("rounding errors hide its balance")
    try:
        first = measure(step, 0.0)
        if abs(first) <= TOLERANCE:
            return Reading(abs(first), True, step)
    except TooCostly:
        raise
    except Unauditable as trouble:
        obstacle = trouble
    best, least = None, math.inf
    for size in dict.fromkeys([step, *STEPS]):
        errors: list[float] = []
        try:
            for factor in (1, 2, 1.4, 0.7, 1.7):
                errors.append(measure(size * factor, JITTER))
                if len(errors) >= 3 and MARGIN * np.ptp(errors) > abs(np.mean(errors)):
                    break
            else:
                mean = float(np.mean(errors))
                return Reading(mean, abs(mean) <= TOLERANCE, size)
        except TooCostly:
            raise
        except Unauditable:
            continue
        largest = float(np.abs(errors).max())
        if largest <= TOLERANCE:
            return Reading(largest, True, size)
        if largest < least and largest <= 10 * np.ptp(errors):
            best, least = Reading(largest, True, size), largest
    if best is None or least > COARSEST:
        raise obstacle
    return best
