"""Probit regression by the sampler of Albert & Chib (1993), whose `z` the model lacks.

The data are simulated.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import positive_normal

N, P, SD = 80, 4, 2.0
_rng = np.random.default_rng(3)
_correlated = _rng.standard_normal((N, P - 1)) @ np.linalg.cholesky(0.5 * np.eye(P - 1) + 0.5).T
X = np.column_stack([np.ones(N), _correlated])
DATA = {"y": (X @ [0.3, 0.8, -0.5, 0.0] + _rng.standard_normal(N) > 0).astype(int)}
PRECISION = X.T @ X + np.eye(P) / SD**2
HAT, ROOT = np.linalg.solve(PRECISION, X.T), np.linalg.inv(np.linalg.cholesky(PRECISION))
FAULT = "the Cholesky factor is not transposed"


def model() -> pm.Model:
    with pm.Model() as made:
        beta = pm.Normal("beta", 0, SD, shape=P)
        pm.Bernoulli("y", p=pm.math.invprobit(X @ beta), observed=DATA["y"])
    return made


@jitable
def z(state: State, data: Arrays, rng: Generator) -> None:
    means = X @ state["beta"]
    for i in range(N):
        sign = 2 * data["y"][i] - 1
        state["z"][i] = sign * positive_normal(sign * means[i], rng)


@jitable
def beta(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    noise = rng.standard_normal(P)
    state["beta"][:] = HAT @ state["z"] + (ROOT @ noise if faulty else noise @ ROOT)


def start(data: Arrays, rng: Generator) -> State:
    return {"beta": rng.normal(size=P)}


def init(params: State, data: Arrays, rng: Generator) -> State:
    return params | {"z": 2.0 * data["y"] - 1}


SCHEME = Scheme((z, beta), start, init)
