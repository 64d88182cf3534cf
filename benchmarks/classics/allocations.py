"""Two normal components with one variance, and the allocations in the model. Simulated data.

The form of the Eyes example (BUGS examples, volume 2), with exchangeable proper priors.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

import crosscheck as cc
from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import bernoulli, gaussian, squares

N = 40
_rng = np.random.default_rng(16)
DATA = {"y": np.r_[_rng.normal(-1.5, 0.8, 16), _rng.normal(1.5, 0.8, N - 16)]}
FAULT = "the allocations' odds leave out the weights"
OPTIONS = cc.label_free("mu", "w")


def model() -> pm.Model:
    with pm.Model() as made:
        w, mu = pm.Dirichlet("w", np.ones(2)), pm.Normal("mu", 0, 3, shape=2)
        z, sigma2 = pm.Categorical("z", w, shape=N), pm.InverseGamma("sigma2", 3, 2)
        pm.Normal("y", mu[z], pm.math.sqrt(sigma2), observed=DATA["y"])
    return made


@jitable
def z(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    mu, base = state["mu"], 0.0 if faulty else np.log(state["w"][1] / state["w"][0])
    for i in range(N):
        evidence = (mu[1] - mu[0]) * (data["y"][i] - (mu[0] + mu[1]) / 2) / state["sigma2"]
        state["z"][i] = bernoulli(base + evidence, rng)


@jitable
def mu(state: State, data: Arrays, rng: Generator) -> None:
    for k in range(2):
        y, sigma2 = data["y"][state["z"] == k], state["sigma2"]
        state["mu"][k] = gaussian(1 / 9 + len(y) / sigma2, y.sum() / sigma2, rng)


@jitable
def sigma2(state: State, data: Arrays, rng: Generator) -> None:
    total = squares(data["y"] - state["mu"][state["z"]])
    state["sigma2"] = (2 + total / 2) / rng.standard_gamma(3 + N / 2)


@jitable
def w(state: State, data: Arrays, rng: Generator) -> None:
    count = state["z"].sum()
    state["w"][1] = rng.beta(1.0 + count, 1.0 + N - count)
    state["w"][0] = 1 - state["w"][1]


def start(data: Arrays, rng: Generator) -> State:
    means = rng.permutation(np.quantile(data["y"], [0.2, 0.8]))
    return {"z": np.zeros(N, int), "w": np.full(2, 0.5), "mu": means, "sigma2": 1.0}


SCHEME = Scheme((z, mu, sigma2, w), start, warmup=500)
