"""Eight schools (Rubin 1981) under the BUGS manual's vague priors.

The posterior of log(tau2) is nearly flat over ten units, which the sampler crosses by small steps.
"""

import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.schools import DATA, SE, draw_means
from benchmarks.classics.variates import VAGUE, squares

FAULT = "the prior's rate is 0.003 for 0.001 (scaled)"


def model() -> pm.Model:
    with pm.Model() as made:
        mu, tau2 = pm.Normal("mu", 0, 1000), pm.InverseGamma("tau2", 0.001, 0.001)
        theta = pm.Normal("theta", mu, pm.math.sqrt(tau2), shape=8)
        pm.Normal("y", theta, SE, observed=DATA["y"])
    return made


@jitable
def means(state: State, data: Arrays, rng: Generator) -> None:
    state["mu"] = draw_means(data["y"], state["tau2"], 1000.0, state["theta"], rng)


@jitable
def tau2(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    rate = (0.003 if faulty else VAGUE) + squares(state["theta"], state["mu"]) / 2
    state["tau2"] = rate / rng.standard_gamma(VAGUE + 4)


def start(data: Arrays, rng: Generator) -> State:
    return {"mu": 0.0, "tau2": rng.uniform(1, 100), "theta": data["y"]}


SCHEME = Scheme((means, tau2), start, warmup=2_000)
