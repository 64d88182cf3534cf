"""Eight schools (Rubin 1981), with a half-Cauchy prior on tau (Gelman 2006).

The sampler writes that prior as a mixture over `xi` (Wand et al. 2011).
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian, squares

DATA = {"y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12])}
SE = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
FAULT = "the mixing variable's rate has 1 / 2A² for 1 / A²"


def model() -> pm.Model:
    with pm.Model() as made:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal("y", pm.Normal("theta", mu, tau, shape=8), SE, observed=DATA["y"])
    return made


@jitable
def draw_means(
    y: np.ndarray, tau2: float, mu_sd: float, theta: np.ndarray, rng: Generator
) -> float:
    """Draws mu with theta integrated out, and then fills `theta`. Returns mu."""
    precision, shift = 1 / mu_sd**2, 0.0
    for j in range(8):
        precision += 1 / (SE[j] ** 2 + tau2)
        shift += y[j] / (SE[j] ** 2 + tau2)
    mu = gaussian(precision, shift, rng)
    for j in range(8):
        theta[j] = gaussian(1 / SE[j] ** 2 + 1 / tau2, y[j] / SE[j] ** 2 + mu / tau2, rng)
    return mu


@jitable
def means(state: State, data: Arrays, rng: Generator) -> None:
    state["mu"] = draw_means(data["y"], state["tau"] ** 2, 5.0, state["theta"], rng)


@jitable
def xi(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    rate = 1 / (50 if faulty else 25) + 1 / state["tau"] ** 2
    state["xi"] = rate / rng.standard_exponential()


@jitable
def tau(state: State, data: Arrays, rng: Generator) -> None:
    rate = 1 / state["xi"] + squares(state["theta"], state["mu"]) / 2
    state["tau"] = np.sqrt(rate / rng.standard_gamma(4.5))


def start(data: Arrays, rng: Generator) -> State:
    return {"mu": 0.0, "tau": rng.uniform(1, 10), "theta": data["y"]}


def init(params: State, data: Arrays, rng: Generator) -> State:
    return params | {"xi": 1.0}


SCHEME = Scheme((means, xi, tau), start, init)
