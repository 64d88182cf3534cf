"""Salm (BUGS examples, volume 1; Breslow 1984): overdispersed counts on 3 plates at 6 doses.

`beta` multiplies 1, log(dose + 10) and the dose. It is drawn with each plate's log mean held
fixed, which is hierarchical centring (Gelfand, Sahu & Carlin 1995).
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept, gaussian_vector, squares

DATA = {"y": np.array([15, 21, 29, 16, 18, 21, 16, 26, 33, 27, 41, 60, 33, 38, 41, 20, 27, 42])}
DOSE = np.repeat([0.0, 10, 33, 100, 333, 1000], 3)
PLATES = len(DOSE)
X = np.column_stack([np.ones(PLATES), np.log(DOSE + 10), DOSE])
GRAM = X.T @ X
FAULT = "`tau`'s prior is gamma(0.02, 0.02) (scaled)"


def model() -> pm.Model:
    with pm.Model() as made:
        beta, tau = pm.Normal("beta", 0, 1000, shape=3), pm.Gamma("tau", 0.001, 0.001)
        effect = pm.Normal("effect", 0, tau=tau, shape=PLATES)
        pm.Poisson("y", pm.math.exp(X @ beta + effect), observed=DATA["y"])
    return made


@jitable
def effect(state: State, data: Arrays, rng: Generator) -> None:
    fixed, tau = X @ state["beta"], state["tau"]
    for i in range(PLATES):
        old = state["effect"][i]
        mean = np.exp(fixed[i] + old)
        there = (tau + mean) / 2.4**2  # the proposal's precision
        new = rng.normal(old, 1 / np.sqrt(there))
        new_mean = np.exp(fixed[i] + new)
        back = (tau + new_mean) / 2.4**2
        log_ratio = data["y"][i] * (new - old) - new_mean + mean + tau * (old**2 - new**2) / 2
        log_ratio += (np.log(back / there) - (back - there) * (new - old) ** 2) / 2
        if accept(log_ratio, rng):
            state["effect"][i] = new


@jitable
def beta(state: State, data: Arrays, rng: Generator) -> None:
    log_means, tau = X @ state["beta"] + state["effect"], state["tau"]
    state["beta"][:] = gaussian_vector(tau * GRAM + 1e-6 * np.eye(3), tau * (log_means @ X), rng)
    state["effect"][:] = log_means - X @ state["beta"]


@jitable
def tau(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    prior = 0.02 if faulty else 0.001
    state["tau"] = rng.gamma(prior + PLATES / 2, 1 / (prior + squares(state["effect"]) / 2))


def start(data: Arrays, rng: Generator) -> State:
    return {"beta": np.zeros(3), "effect": np.log(data["y"] + 0.5), "tau": 1.0}


SCHEME = Scheme((effect, beta, tau), start, warmup=2_000)
