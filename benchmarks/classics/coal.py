"""A change in the rate of British coal-mining disasters, 1851-1961 (Jarrett 1979).

The sampler of Carlin, Gelfand & Smith (1992), under the exponential priors of PyMC's tutorial.
`change` is the number of years at the early rate.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import categorical

# fmt: off
DATA = {"y": np.array([
    4, 5, 4, 0, 1, 4, 3, 4, 0, 6, 3, 3, 4, 0, 2, 6, 3, 3, 5, 4, 5, 3, 1, 4, 4, 1, 5, 5, 3, 4, 2, 5,
    2, 2, 3, 4, 2, 1, 3, 2, 2, 1, 1, 1, 1, 3, 0, 0, 1, 0, 1, 1, 0, 0, 3, 1, 0, 3, 2, 2, 0, 1, 1, 1,
    0, 1, 0, 1, 0, 0, 0, 2, 1, 0, 0, 0, 1, 1, 0, 2, 3, 3, 1, 1, 2, 1, 1, 1, 1, 2, 4, 2, 0, 0, 1, 4,
    0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1,
])}
# fmt: on
YEARS = len(DATA["y"])
FAULT = "the sum of the late years starts one year too late"


def model() -> pm.Model:
    with pm.Model() as made:
        change = pm.DiscreteUniform("change", 0, YEARS - 1)
        early, late = pm.Exponential("early", 1), pm.Exponential("late", 1)
        pm.Poisson("y", pm.math.switch(np.arange(YEARS) < change, early, late), observed=DATA["y"])
    return made


@jitable
def early(state: State, data: Arrays, rng: Generator) -> None:
    years = state["change"]
    state["early"] = rng.gamma(1 + data["y"][:years].sum(), 1 / (1 + years))


@jitable
def late(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    first = state["change"] + (1 if faulty else 0)
    state["late"] = rng.gamma(1 + data["y"][first:].sum(), 1 / (1 + YEARS - state["change"]))


@jitable
def change(state: State, data: Arrays, rng: Generator) -> None:
    log_ratio, gap = np.log(state["early"] / state["late"]), state["early"] - state["late"]
    log_weights = np.zeros(YEARS)
    for year in range(1, YEARS):
        log_weights[year] = log_weights[year - 1] + data["y"][year - 1] * log_ratio - gap
    state["change"] = categorical(log_weights, rng)


def start(data: Arrays, rng: Generator) -> State:
    return {"change": rng.integers(YEARS), "early": 1.0, "late": 1.0}


SCHEME = Scheme((early, late, change), start, warmup=500)
