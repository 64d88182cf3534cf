"""Dyes (BUGS examples, volume 1; Box & Tiao 1973): the yields of 5 samples from each of 6 batches.

Plain centred Gibbs, which is slow in the neck where the batches do not differ.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian, squares, vague_precision

DATA = {
    "y": np.array(
        [
            [1545.0, 1440, 1440, 1520, 1580],
            [1540, 1555, 1490, 1560, 1495],
            [1595, 1550, 1605, 1510, 1560],
            [1445, 1440, 1595, 1465, 1545],
            [1595, 1630, 1515, 1635, 1625],
            [1520, 1455, 1450, 1480, 1445],
        ]
    )
}
BATCHES, SAMPLES = DATA["y"].shape
FAULT = "the shape of `tau_within` counts n - 1 yields"


def model() -> pm.Model:
    with pm.Model() as made:
        theta = pm.Normal("theta", 0, 1e5)
        within, between = (pm.Gamma(f"tau_{x}", 0.001, 0.001) for x in ("within", "between"))
        mu = pm.Normal("mu", theta, tau=between, shape=BATCHES)
        pm.Normal("y", mu[:, None], tau=within, observed=DATA["y"])
    return made


@jitable
def mu(state: State, data: Arrays, rng: Generator) -> None:
    within, between = state["tau_within"], state["tau_between"]
    for i in range(BATCHES):
        shift = within * data["y"][i].sum() + between * state["theta"]
        state["mu"][i] = gaussian(SAMPLES * within + between, shift, rng)


@jitable
def theta(state: State, data: Arrays, rng: Generator) -> None:
    between = state["tau_between"]
    state["theta"] = gaussian(1e-10 + BATCHES * between, between * state["mu"].sum(), rng)


@jitable
def tau_within(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    total = 0.0
    for i in range(BATCHES):
        total += squares(data["y"][i], state["mu"][i])
    state["tau_within"] = vague_precision(BATCHES * SAMPLES - (1 if faulty else 0), total, rng)


@jitable
def tau_between(state: State, data: Arrays, rng: Generator) -> None:
    state["tau_between"] = vague_precision(BATCHES, squares(state["mu"], state["theta"]), rng)


def start(data: Arrays, rng: Generator) -> State:
    y = data["y"]
    spread = {name: rng.uniform(0.5, 2) / y.var() for name in ("tau_within", "tau_between")}
    return {"theta": y.mean(), "mu": y.mean(axis=1)} | spread


SCHEME = Scheme((mu, theta, tau_within, tau_between), start, warmup=5_000)
