"""Stacks (BUGS examples, volume 1; Brownlee 1965), with t errors on 4 degrees of freedom.

The model has the t as a scale mixture, so each day's `weight` is a variable (Geweke 1993).
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian_vector, vague_precision

# fmt: off
DATA = {"y": np.array([
    42.0, 37, 37, 28, 18, 18, 19, 20, 15, 14, 14, 13, 11, 12, 8, 7, 8, 8, 9, 15, 15,
])}
PLANT = np.array([  # air flow, water temperature and acid concentration
    [80, 80, 75, 62, 62, 62, 62, 62, 58, 58, 58, 58, 58, 58, 50, 50, 50, 50, 50, 56, 70],
    [27, 27, 25, 24, 22, 23, 24, 24, 23, 18, 18, 17, 18, 19, 18, 18, 19, 19, 20, 20, 20],
    [89, 88, 90, 87, 87, 87, 93, 93, 87, 80, 89, 88, 82, 93, 89, 86, 72, 79, 80, 82, 91],
]).T
# fmt: on
DAYS = len(PLANT)
X, X_BY_N = (
    np.column_stack([np.ones(DAYS), (PLANT - PLANT.mean(0)) / PLANT.std(0, ddof=ddof)]).copy()
    for ddof in (1, 0)
)
FAULT = "the covariates are standardised by NumPy's sd, which divides by n"


def model() -> pm.Model:
    with pm.Model() as made:
        beta, tau = pm.Normal("beta", 0, tau=1e-5, shape=4), pm.Gamma("tau", 0.001, 0.001)
        weight = pm.Gamma("weight", 2, 2, shape=DAYS)
        pm.Normal("y", X @ beta, tau=tau * weight, observed=DATA["y"])
    return made


@jitable
def beta(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    x, precision, shift = X_BY_N if faulty else X, 1e-5 * np.eye(4), np.zeros(4)
    for i in range(DAYS):
        for j in range(4):
            term = state["tau"] * state["weight"][i] * x[i, j]
            shift[j] += term * data["y"][i]
            for k in range(4):
                precision[j, k] += term * x[i, k]
    state["beta"][:] = gaussian_vector(precision, shift, rng)


@jitable
def weight(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    residuals = data["y"] - (X_BY_N if faulty else X) @ state["beta"]
    for i in range(DAYS):
        state["weight"][i] = rng.gamma(2.5, 1 / (2 + state["tau"] * residuals[i] ** 2 / 2))


@jitable
def tau(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    residuals = data["y"] - (X_BY_N if faulty else X) @ state["beta"]
    state["tau"] = vague_precision(DAYS, (state["weight"] * residuals**2).sum(), rng)


def start(data: Arrays, rng: Generator) -> State:
    return {"beta": np.zeros(4), "weight": np.ones(DAYS), "tau": rng.uniform(0.01, 1)}


SCHEME = Scheme((beta, weight, tau), start, warmup=300)
