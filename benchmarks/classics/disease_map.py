"""Relative risks in 96 areas, with a gamma prior (Clayton & Kaldor 1987). Simulated data.

The shape is moved with the rate integrated out. The priors of both are our own.
"""

import math

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import (
    accept,
)

AREAS = 96
_rng = np.random.default_rng(11)
EXPECTED = _rng.uniform(2, 20, AREAS)
DATA = {"y": _rng.poisson(EXPECTED * _rng.gamma(2, 1 / 2, AREAS))}
FAULT = "the walk on log(`shape`) has no Jacobian"


def model() -> pm.Model:
    with pm.Model() as made:
        shape, rate = pm.Exponential("shape", 0.1), pm.Gamma("rate", 1, 0.1)
        pm.Poisson("y", EXPECTED * pm.Gamma("risk", shape, rate, shape=AREAS), observed=DATA["y"])
    return made


@jitable
def risk(state: State, data: Arrays, rng: Generator) -> None:
    for i in range(AREAS):
        draw = rng.gamma(state["shape"] + data["y"][i], 1 / (state["rate"] + EXPECTED[i]))
        state["risk"][i] = max(draw, 1e-300)  # a small shape can underflow


@jitable
def shape_and_rate(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    logs, total = np.log(state["risk"]).sum(), 0.1 + state["risk"].sum()
    old, step = state["shape"], rng.normal(0.0, 0.3)
    new = old * np.exp(step)
    log_ratio = (new - old) * (logs - 0.1 - AREAS * np.log(total)) + (0.0 if faulty else step)
    log_ratio += math.lgamma(1 + AREAS * new) - math.lgamma(1 + AREAS * old)
    if accept(log_ratio - AREAS * (math.lgamma(new) - math.lgamma(old)), rng):
        state["shape"] = new
    state["rate"] = rng.gamma(1 + AREAS * state["shape"], 1 / total)


def start(data: Arrays, rng: Generator) -> State:
    return {"shape": rng.uniform(0.5, 5), "rate": 1.0, "risk": np.ones(AREAS)}


SCHEME = Scheme((risk, shape_and_rate), start)
