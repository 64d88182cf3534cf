"""Horseshoe regression (Carvalho, Polson & Scott 2010), by the sampler of Makalic & Schmidt (2016).

`nu` and `xi` are the mixing variables of the half-Cauchy priors. The data are simulated.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian_vector, squares

N, P = 60, 10
_rng = np.random.default_rng(1)
X = _rng.standard_normal((N, P))
DATA = {"y": X[:, :3] @ [2.0, -1.0, 0.5] + _rng.standard_normal(N)}
GRAM = X.T @ X
FAULT = "the rate of `tau` leaves out `sigma2`"


def model() -> pm.Model:
    with pm.Model() as made:
        sigma = pm.math.sqrt(pm.InverseGamma("sigma2", 3, 2))
        tau, lam = pm.HalfCauchy("tau", 1), pm.HalfCauchy("lam", 1, shape=P)
        beta = pm.Normal("beta", 0, lam * tau * sigma)
        pm.Normal("y", X @ beta, sigma, observed=DATA["y"])
    return made


@jitable
def beta(state: State, data: Arrays, rng: Generator) -> None:
    precision = GRAM / state["sigma2"]
    for j in range(P):
        precision[j, j] += 1 / (state["sigma2"] * (state["tau"] * state["lam"][j]) ** 2)
    state["beta"][:] = gaussian_vector(precision, data["y"] @ X / state["sigma2"], rng)


@jitable
def sigma2(state: State, data: Arrays, rng: Generator) -> None:
    total = squares(data["y"] - X @ state["beta"])
    total += squares(state["beta"] / state["lam"]) / state["tau"] ** 2
    state["sigma2"] = (2 + total / 2) / rng.standard_gamma(3 + (N + P) / 2)


@jitable
def nu(state: State, data: Arrays, rng: Generator) -> None:
    for j in range(P):
        state["nu"][j] = (1 + 1 / state["lam"][j] ** 2) / rng.standard_exponential()


@jitable
def lam(state: State, data: Arrays, rng: Generator) -> None:
    variance = state["tau"] ** 2 * state["sigma2"]
    for j in range(P):
        rate = 1 / state["nu"][j] + state["beta"][j] ** 2 / (2 * variance)
        state["lam"][j] = np.sqrt(rate / rng.standard_exponential())


@jitable
def xi(state: State, data: Arrays, rng: Generator) -> None:
    state["xi"] = (1 + 1 / state["tau"] ** 2) / rng.standard_exponential()


@jitable
def tau(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    total = squares(state["beta"] / state["lam"]) / (1.0 if faulty else state["sigma2"])
    state["tau"] = np.sqrt((1 / state["xi"] + total / 2) / rng.standard_gamma((P + 1) / 2))


def start(data: Arrays, rng: Generator) -> State:
    return {"beta": np.zeros(P), "lam": np.ones(P), "tau": rng.uniform(0.2, 2), "sigma2": 1.0}


def init(params: State, data: Arrays, rng: Generator) -> State:
    return params | {"nu": np.ones(P), "xi": 1.0}


SCHEME = Scheme((beta, sigma2, nu, lam, xi, tau), start, init)
