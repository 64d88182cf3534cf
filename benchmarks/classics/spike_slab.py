"""A point-mass spike and a normal slab, in the form of Kuo & Mallick (1998). Simulated data.

Each indicator is drawn with its coefficient integrated out (Geweke 1996).
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import bernoulli, gaussian, squares

N, P, SLAB, PRIOR = 50, 8, 1.5, 0.3
_rng = np.random.default_rng(2)
X = _rng.standard_normal((N, P))
DATA = {"y": X[:, :3] @ [1.5, -0.5, 0.3] + _rng.standard_normal(N)}
GRAM = X.T @ X
FAULT = "the odds of inclusion have the slab's variance for its sd"


def model() -> pm.Model:
    with pm.Model() as made:
        gamma, beta = pm.Bernoulli("gamma", PRIOR, shape=P), pm.Normal("beta", 0, SLAB, shape=P)
        sigma = pm.math.sqrt(pm.InverseGamma("sigma2", 3, 2))
        pm.Normal("y", X @ (gamma * beta), sigma, observed=DATA["y"])
    return made


@jitable
def terms(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    gamma, beta, products = state["gamma"], state["beta"], data["y"] @ X
    for j in range(P):
        for other in range(P):
            if other != j:
                products[j] -= GRAM[j, other] * gamma[other] * beta[other]
        precision = GRAM[j, j] / state["sigma2"] + 1 / SLAB**2
        shift = products[j] / state["sigma2"]
        odds = PRIOR / (1 - PRIOR) / np.sqrt(precision) / (SLAB**2 if faulty else SLAB)
        gamma[j] = bernoulli(np.log(odds) + shift**2 / (2 * precision), rng)
        beta[j] = gaussian(precision, shift, rng) if gamma[j] else rng.normal(0.0, SLAB)


@jitable
def sigma2(state: State, data: Arrays, rng: Generator) -> None:
    total = squares(data["y"] - X @ (state["gamma"] * state["beta"]))
    state["sigma2"] = (2 + total / 2) / rng.standard_gamma(3 + N / 2)


def start(data: Arrays, rng: Generator) -> State:
    return {"gamma": rng.integers(2, size=P), "beta": np.zeros(P), "sigma2": 1.0}


SCHEME = Scheme((terms, sigma2), start, warmup=200)
