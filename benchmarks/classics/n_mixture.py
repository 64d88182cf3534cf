"""An N-mixture (Royle 2004): repeated counts of an unknown number of animals at each site.

The data are simulated, and the priors are our own.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept

SITES, VISITS = 12, 4
_rng = np.random.default_rng(17)
DATA = {"y": _rng.binomial(_rng.poisson(4, (SITES, 1)), 0.6, (SITES, VISITS))}
FAULT = "the shape of `rate` is the density's exponent, which is 1 less"


def model() -> pm.Model:
    with pm.Model() as made:
        rate, p = pm.Gamma("rate", 4, 1), pm.Beta("p", 4, 4)
        count = pm.Poisson("count", rate, shape=SITES, initval=DATA["y"].max(axis=1) + 1)
        pm.Binomial("y", count[:, None], p, observed=DATA["y"])
    return made


@jitable
def count(state: State, data: Arrays, rng: Generator) -> None:
    missed = state["rate"] * (1 - state["p"]) ** VISITS
    for i in range(SITES):
        step = 1 if rng.random() < 0.5 else -1
        larger = state["count"][i] + max(step, 0)
        if larger > data["y"][i].max():
            ratio = missed / larger  # of the larger count to the smaller
            for seen in data["y"][i]:
                ratio *= larger / (larger - seen)
            if accept(step * np.log(ratio), rng):
                state["count"][i] += step


@jitable
def rate(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    state["rate"] = rng.gamma((3.0 if faulty else 4.0) + state["count"].sum(), 1 / (1 + SITES))


@jitable
def p(state: State, data: Arrays, rng: Generator) -> None:
    seen = data["y"].sum()
    state["p"] = rng.beta(4 + seen, 4 + VISITS * state["count"].sum() - seen)


def start(data: Arrays, rng: Generator) -> State:
    return {"count": data["y"].max(axis=1).astype(int) + 1, "rate": 4.0, "p": 0.5}


SCHEME = Scheme((count, rate, p), start, warmup=3_000)
