"""The Nile's flow in 1871-1910 as a random walk with noise (Durbin & Koopman 2001).

Forward filtering and backward sampling (Carter & Kohn 1994). The priors are our own.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian, squares

# fmt: off
DATA = {"y": np.array([
    1120.0, 1160, 963, 1210, 1160, 1160, 813, 1230, 1370, 1140, 995, 935, 1110, 994, 1020, 960,
    1180, 799, 958, 1140, 1100, 1210, 1150, 1250, 1260, 1220, 1030, 1100, 774, 840, 874, 694, 940,
    833, 701, 916, 692, 1020, 1050, 969,
])}
# fmt: on
T = len(DATA["y"])
FAULT = "the shape of `noise` counts the T - 1 steps, not the T years"


def model() -> pm.Model:
    with pm.Model() as made:
        noise, step = pm.InverseGamma("noise", 2, 15_000), pm.InverseGamma("step", 2, 1_500)
        first = pm.Normal.dist(1000, 300)
        level = pm.GaussianRandomWalk("level", sigma=pm.math.sqrt(step), init_dist=first, shape=T)
        pm.Normal("y", level, pm.math.sqrt(noise), observed=DATA["y"])
    return made


@jitable
def level(state: State, data: Arrays, rng: Generator) -> None:
    means, variances, level, step = np.empty(T), np.empty(T), state["level"], state["step"]
    mean, variance = 1000.0, 300.0**2
    for t in range(T):
        gain = variance / (variance + state["noise"])
        means[t], variances[t] = mean + gain * (data["y"][t] - mean), gain * state["noise"]
        mean, variance = means[t], variances[t] + step
    level[T - 1] = rng.normal(means[T - 1], np.sqrt(variances[T - 1]))
    for t in range(T - 2, -1, -1):
        shift = means[t] / variances[t] + level[t + 1] / step
        level[t] = gaussian(1 / variances[t] + 1 / step, shift, rng)


@jitable
def noise(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    rate = 15_000 + squares(data["y"] - state["level"]) / 2
    state["noise"] = rate / rng.standard_gamma(2 + (T - 1 if faulty else T) / 2)


@jitable
def step(state: State, data: Arrays, rng: Generator) -> None:
    rate = 1_500 + squares(state["level"][1:] - state["level"][:-1]) / 2
    state["step"] = rate / rng.standard_gamma(2 + (T - 1) / 2)


def start(data: Arrays, rng: Generator) -> State:
    return {"level": data["y"], "noise": rng.uniform(5e3, 3e4), "step": rng.uniform(5e2, 5e3)}


SCHEME = Scheme((level, noise, step), start, warmup=500)
