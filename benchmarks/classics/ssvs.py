"""Stochastic search variable selection (George & McCulloch 1993): a narrow normal or a wide one.

The data are simulated, and the prior of `sigma2` is a proper one.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import bernoulli, gaussian_vector, squares

N, P, SPIKE, RATIO = 60, 5, 0.33, 10.0
_rng = np.random.default_rng(5)
X = _rng.standard_normal((N, P))
DATA = {"y": X[:, 3:] @ [1.0, 1.2] + 1.1 * _rng.standard_normal(N)}
GRAM = X.T @ X
FAULT = "the draw of `beta` does not square the ratio of the two sds"


def model() -> pm.Model:
    with pm.Model() as made:
        gamma = pm.Bernoulli("gamma", 0.5, shape=P)
        beta = pm.Normal("beta", 0, pm.math.switch(gamma, RATIO * SPIKE, SPIKE))
        sigma = pm.math.sqrt(pm.InverseGamma("sigma2", 2, 2))
        pm.Normal("y", X @ beta, sigma, observed=DATA["y"])
    return made


@jitable
def beta(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    precision, widening = GRAM / state["sigma2"], RATIO if faulty else RATIO**2
    for j in range(P):
        precision[j, j] += 1 / (SPIKE**2 * (widening if state["gamma"][j] else 1.0))
    state["beta"][:] = gaussian_vector(precision, data["y"] @ X / state["sigma2"], rng)


@jitable
def gamma(state: State, data: Arrays, rng: Generator) -> None:
    for j in range(P):
        log_odds = (state["beta"][j] / SPIKE) ** 2 * (1 - 1 / RATIO**2) / 2 - np.log(RATIO)
        state["gamma"][j] = bernoulli(log_odds, rng)


@jitable
def sigma2(state: State, data: Arrays, rng: Generator) -> None:
    total = squares(data["y"] - X @ state["beta"])
    state["sigma2"] = (2 + total / 2) / rng.standard_gamma(2 + N / 2)


def start(data: Arrays, rng: Generator) -> State:
    return {"gamma": rng.integers(2, size=P), "beta": np.zeros(P), "sigma2": 1.0}


SCHEME = Scheme((beta, gamma, sigma2), start, warmup=200)
