"""Particle marginal Metropolis-Hastings (Andrieu, Doucet & Holenstein 2010). Simulated data.

An AR(1) state lies behind Poisson counts. The sampler returns the parameters and not the states.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept

T, PARTICLES, PHI = 15, 24, 0.7
_rng = np.random.default_rng(7)
_x = np.zeros(T)
for _t in range(1, T):
    _x[_t] = PHI * _x[_t - 1] + 0.4 * _rng.standard_normal()
DATA = {"y": _rng.poisson(np.exp(1 + _x))}
FAULT = "the current estimate of the likelihood is made afresh in each sweep"


def model() -> pm.Model:
    with pm.Model() as made:
        mu, sigma = pm.Normal("mu", 1, 0.5), pm.math.exp(pm.Normal("log_sigma", -1, 0.3))
        first = pm.Normal.dist(0, sigma / np.sqrt(1 - PHI**2))
        x = pm.AR("x", rho=[PHI], sigma=sigma, init_dist=first, shape=T)
        pm.Poisson("y", pm.math.exp(mu + x), observed=DATA["y"])
    return made


@jitable
def estimate(mu: float, log_sigma: float, y: np.ndarray, rng: Generator) -> float:
    """Of the log posterior, by a bootstrap filter with systematic resampling."""
    sigma, total = np.exp(log_sigma), -(((mu - 1) / 0.5) ** 2 + ((log_sigma + 1) / 0.3) ** 2) / 2
    x, moved = rng.normal(0.0, sigma / np.sqrt(1 - PHI**2), PARTICLES), np.empty(PARTICLES)
    sums = np.empty(PARTICLES)
    for t in range(T):
        best, mass = y[t] * (np.log(max(y[t], 1.0)) - 1), 0.0  # no log weight is greater
        for i in range(PARTICLES):
            mass += np.exp(y[t] * (mu + x[i]) - np.exp(mu + x[i]) - best)
            sums[i] = mass
        total += np.log(mass)
        offset, parent = rng.random(), 0
        for i in range(PARTICLES):
            while sums[parent] < (offset + i) / PARTICLES * mass:
                parent += 1
            moved[i] = rng.normal(PHI * x[parent], sigma)
        x, moved = moved, x
    return total


@jitable
def walk(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    if faulty:
        state["estimate"] = estimate(state["mu"], state["log_sigma"], data["y"], rng)
    mu, log_sigma = state["mu"] + rng.normal(0.0, 0.4), state["log_sigma"] + rng.normal(0.0, 0.4)
    new = estimate(mu, log_sigma, data["y"], rng)
    if accept(new - state["estimate"], rng):
        state["mu"], state["log_sigma"], state["estimate"] = mu, log_sigma, new


def start(data: Arrays, rng: Generator) -> State:
    return {"mu": rng.normal(1, 0.5), "log_sigma": -1.0}


def init(params: State, data: Arrays, rng: Generator) -> State:
    return params | {"estimate": estimate(params["mu"], params["log_sigma"], data["y"], rng)}


SCHEME = Scheme((walk,), start, init, warmup=300)
