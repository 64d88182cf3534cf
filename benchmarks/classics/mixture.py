"""Two normal components, by Gibbs sampling with allocations (Diebolt & Robert 1994).

The model sums the allocations out. The data are simulated.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

import crosscheck as cc
from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import bernoulli, gaussian, squares

N = 60
_rng = np.random.default_rng(4)
DATA = {"y": np.r_[_rng.normal(-2, 0.7, 24), _rng.normal(2, 1.2, N - 24)]}
FAULT = "the shape of `s2` counts n - 1 members"
OPTIONS = cc.label_free("mu", "w", "s2")


def model() -> pm.Model:
    with pm.Model() as made:
        w, mu = pm.Dirichlet("w", np.full(2, 2.0)), pm.Normal("mu", 0, 3, shape=2)
        sigma = pm.math.sqrt(pm.InverseGamma("s2", 3, 2, shape=2))
        pm.NormalMixture("y", w=w, mu=mu, sigma=sigma, observed=DATA["y"])
    return made


@jitable
def z(state: State, data: Arrays, rng: Generator) -> None:
    w, mu, s2, y = state["w"], state["mu"], state["s2"], data["y"]
    base = np.log(w[1] / w[0]) - np.log(s2[1] / s2[0]) / 2
    for i in range(N):
        evidence = ((y[i] - mu[0]) ** 2 / s2[0] - (y[i] - mu[1]) ** 2 / s2[1]) / 2
        state["z"][i] = bernoulli(base + evidence, rng)


@jitable
def mu(state: State, data: Arrays, rng: Generator) -> None:
    for k in range(2):
        y, s2 = data["y"][state["z"] == k], state["s2"][k]
        state["mu"][k] = gaussian(1 / 9 + len(y) / s2, y.sum() / s2, rng)


@jitable
def s2(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    for k in range(2):
        y = data["y"][state["z"] == k]
        shape = 3 + (len(y) - 1 if faulty else len(y)) / 2
        state["s2"][k] = (2 + squares(y, state["mu"][k]) / 2) / rng.standard_gamma(shape)


@jitable
def w(state: State, data: Arrays, rng: Generator) -> None:
    count = state["z"].sum()
    state["w"][1] = rng.beta(2.0 + count, 2.0 + N - count)
    state["w"][0] = 1 - state["w"][1]


def start(data: Arrays, rng: Generator) -> State:
    means = rng.permutation(np.quantile(data["y"], [0.2, 0.8]))
    return {"w": np.full(2, 0.5), "mu": means, "s2": np.ones(2)}


def init(params: State, data: Arrays, rng: Generator) -> State:
    return params | {"z": np.zeros(N, int)}


SCHEME = Scheme((z, mu, s2, w), start, init, warmup=500)
