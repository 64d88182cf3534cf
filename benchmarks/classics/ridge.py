"""Ridge regression on 96 covariates, with vague priors on both precisions (Lindley & Smith 1972).

`beta` is drawn along the eigenvectors of X'X. The data are simulated.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import VAGUE, gaussian, squares, vague_precision

N, P = 150, 96
_rng = np.random.default_rng(13)
X = _rng.standard_normal((N, P))
DATA = {"y": X @ _rng.normal(0, 0.3, P) + _rng.standard_normal(N)}
EIGENVALUES, AXES = np.linalg.eigh(X.T @ X)
ROTATED = X @ AXES
FAULT = "the shape of `tau_beta` is the density's exponent, which is 1 less"


def model() -> pm.Model:
    with pm.Model() as made:
        tau_y, tau_beta = (pm.Gamma(name, 0.001, 0.001) for name in ("tau_y", "tau_beta"))
        beta = pm.Normal("beta", 0, tau=tau_beta, shape=P)
        pm.Normal("y", X @ beta, tau=tau_y, observed=DATA["y"])
    return made


@jitable
def beta(state: State, data: Arrays, rng: Generator) -> None:
    tau, along = state["tau_y"], data["y"] @ ROTATED
    for j in range(P):
        along[j] = gaussian(tau * EIGENVALUES[j] + state["tau_beta"], tau * along[j], rng)
    state["beta"][:] = AXES @ along


@jitable
def tau_y(state: State, data: Arrays, rng: Generator) -> None:
    state["tau_y"] = vague_precision(N, squares(data["y"] - X @ state["beta"]), rng)


@jitable
def tau_beta(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    shape = VAGUE + P / 2 - (1 if faulty else 0)
    state["tau_beta"] = rng.gamma(shape, 1 / (VAGUE + squares(state["beta"]) / 2))


def start(data: Arrays, rng: Generator) -> State:
    return {"beta": np.zeros(P), "tau_y": 1 / data["y"].var(), "tau_beta": rng.uniform(0.1, 10)}


SCHEME = Scheme((beta, tau_y, tau_beta), start, warmup=300)
