"""Reversible jump (Green 1995) over the order of a polynomial. Made-up data.

The sampler has no values for absent terms, so it returns the order and the masked coefficients.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept, squares

_t = np.linspace(-1, 1, 12)
X = np.column_stack([_t, 2 * (_t**2 - 0.4), 4 * (_t**3 - 0.6 * _t)])
DATA = {"y": np.array([-0.9, 0.1, -1.3, -0.2, -0.6, 0.3, -0.8, 0.5, 0.2, 1.1, 0.1, 1.6])}
BIRTH = np.array([1.0, 0.5, 0.5, 0.0])  # its chance, at each order
FAULT = "the ratio takes a birth's chance as 1/2 at order 0 too"


def model() -> pm.Model:
    with pm.Model() as made:
        k = pm.Categorical("k", np.full(4, 0.25))
        coef = pm.Deterministic("coef", pm.Normal("slab", shape=3) * (k > np.arange(3)))
        pm.Normal("y", X @ coef, 1, observed=DATA["y"])
    return made


@jitable
def gain(y: np.ndarray, coef: np.ndarray, j: int, new: float) -> float:
    """In the log likelihood, if coef[j] becomes `new`."""
    residuals = y - X @ coef
    return (squares(residuals) - squares(residuals - X[:, j] * (new - coef[j]))) / 2


@jitable
def walk(state: State, data: Arrays, rng: Generator) -> None:
    coef = state["coef"]
    for j in range(state["k"]):
        new = rng.normal(coef[j], 1.0)
        if accept(gain(data["y"], coef, j, new) + (coef[j] ** 2 - new**2) / 2, rng):
            coef[j] = new


@jitable
def jump(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    k = state["k"]
    step = 1 if rng.random() < BIRTH[k] else -1
    term, new = (k, rng.normal(0.0, 1.0)) if step == 1 else (k - 1, 0.0)
    birth, death = 0.5 if faulty else BIRTH[term], 1 - BIRTH[term + 1]
    if accept(gain(data["y"], state["coef"], term, new) + step * np.log(death / birth), rng):
        state["k"], state["coef"][term] = k + step, new


def start(data: Arrays, rng: Generator) -> State:
    k = rng.integers(4)
    return {"k": k, "coef": rng.normal(size=3) * (k > np.arange(3))}


SCHEME = Scheme((walk, jump), start, warmup=300)
