"""The Bayesian lasso (Park & Casella 2008), with their prior on `lambda2`. Simulated data.

The model has Laplace priors; the sampler has normal ones with a private `precision` each.
The vague gamma prior stands in for their improper one on `sigma2`.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian_vector, squares, vague_precision

N, P = 25, 8
_rng = np.random.default_rng(12)
X = _rng.standard_normal((N, P))
DATA = {"y": X @ [3.0, 1.5, 0, 0, 2, 0, 0, 0] + 2 * _rng.standard_normal(N)}
GRAM = X.T @ X
FAULT = "the shape of `sigma2` has the paper's n - 1, though there is no intercept"


def model() -> pm.Model:
    with pm.Model() as made:
        lambda2, sigma2 = pm.Gamma("lambda2", 1, 1.78), pm.InverseGamma("sigma2", 0.001, 0.001)
        beta = pm.Laplace("beta", 0, pm.math.sqrt(sigma2 / lambda2), shape=P)
        pm.Normal("y", X @ beta, pm.math.sqrt(sigma2), observed=DATA["y"])
    return made


@jitable
def precision(state: State, data: Arrays, rng: Generator) -> None:
    scale = np.sqrt(state["lambda2"] * state["sigma2"])
    for j in range(P):
        state["precision"][j] = rng.wald(scale / abs(state["beta"][j]), state["lambda2"])


@jitable
def beta(state: State, data: Arrays, rng: Generator) -> None:
    matrix = (GRAM + np.diag(state["precision"])) / state["sigma2"]
    state["beta"][:] = gaussian_vector(matrix, data["y"] @ X / state["sigma2"], rng)


@jitable
def sigma2(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    total = squares(data["y"] - X @ state["beta"]) + state["precision"] @ state["beta"] ** 2
    state["sigma2"] = 1 / vague_precision((N - 1 if faulty else N) + P, total, rng)


@jitable
def lambda2(state: State, data: Arrays, rng: Generator) -> None:
    state["lambda2"] = rng.gamma(1.0 + P, 1 / (1.78 + (1 / state["precision"]).sum() / 2))


def start(data: Arrays, rng: Generator) -> State:
    return {"beta": rng.normal(size=P), "sigma2": data["y"].var(), "lambda2": 1.0}


def init(params: State, data: Arrays, rng: Generator) -> State:
    return params | {"precision": np.ones(P)}


SCHEME = Scheme((precision, beta, sigma2, lambda2), start, init, warmup=500)
