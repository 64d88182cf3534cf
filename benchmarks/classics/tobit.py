"""Regression on a response that is censored at zero, by the sampler of Chib (1992).

The model lacks the uncensored response `z`. The data are simulated.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian_vector, positive_normal, squares

N, P, SD = 40, 3, 2.0
_rng = np.random.default_rng(18)
X = np.column_stack([np.ones(N), _rng.standard_normal((N, P - 1))])
DATA = {"y": np.maximum(X @ [1.0, 1.0, -0.5] + _rng.standard_normal(N), 0)}
GRAM = X.T @ X
FAULT = "the censored responses are drawn with an sd of 1, as in a probit"


def model() -> pm.Model:
    with pm.Model() as made:
        beta, sigma2 = pm.Normal("beta", 0, SD, shape=P), pm.InverseGamma("sigma2", 3, 2)
        uncensored = pm.Normal.dist(X @ beta, pm.math.sqrt(sigma2))
        pm.Censored("y", uncensored, lower=0, upper=None, observed=DATA["y"])
    return made


@jitable
def z(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    means, y = X @ state["beta"], data["y"]
    sd = 1.0 if faulty else np.sqrt(state["sigma2"])
    for i in range(N):
        state["z"][i] = y[i] if y[i] > 0 else -sd * positive_normal(-means[i] / sd, rng)


@jitable
def beta(state: State, data: Arrays, rng: Generator) -> None:
    precision = GRAM / state["sigma2"] + np.eye(P) / SD**2
    state["beta"][:] = gaussian_vector(precision, state["z"] @ X / state["sigma2"], rng)


@jitable
def sigma2(state: State, data: Arrays, rng: Generator) -> None:
    total = squares(state["z"] - X @ state["beta"])
    state["sigma2"] = (2 + total / 2) / rng.standard_gamma(3 + N / 2)


def start(data: Arrays, rng: Generator) -> State:
    return {"beta": rng.normal(size=P), "sigma2": 1.0}


def init(params: State, data: Arrays, rng: Generator) -> State:
    return params | {"z": np.array(data["y"], float)}


SCHEME = Scheme((z, beta, sigma2), start, init)
