"""Blocker (BUGS examples, volume 1; Carlin 1992): a meta-analysis of 22 trials of beta blockers.

Metropolis within centred Gibbs, with a move that shifts `d` and the trials' effects together.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept, binomial_logit, gaussian, squares, vague_precision

# fmt: off
DATA = {
    "rt": np.array([
        3, 7, 5, 102, 28, 4, 98, 60, 25, 138, 64, 45, 9, 57, 25, 33, 28, 8, 6, 32, 27, 22,
    ]),
    "rc": np.array([
        3, 14, 11, 127, 27, 6, 152, 48, 37, 188, 52, 47, 16, 45, 31, 38, 12, 6, 3, 40, 43, 39,
    ]),
}
TREATED = np.array([
    38, 114, 69, 1533, 355, 59, 945, 632, 278, 1916, 873,
    263, 291, 858, 154, 207, 251, 151, 174, 209, 391, 680,
])
CONTROLS = np.array([
    39, 116, 93, 1520, 365, 52, 939, 471, 282, 1921, 583,
    266, 293, 883, 147, 213, 122, 154, 134, 218, 364, 674,
])
# fmt: on
TRIALS = len(TREATED)
FAULT = "`mu`'s ratio keeps a continuity correction of 1/2 in the control arm"


def model() -> pm.Model:
    with pm.Model() as made:
        d, tau = pm.Normal("d", 0, 1000), pm.Gamma("tau", 0.001, 0.001)
        mu = pm.Normal("mu", 0, tau=1e-5, shape=TRIALS)
        delta = pm.Normal("delta", d, tau=tau, shape=TRIALS)
        pm.Binomial("rc", CONTROLS, logit_p=mu, observed=DATA["rc"])
        pm.Binomial("rt", TREATED, logit_p=mu + delta, observed=DATA["rt"])
    return made


@jitable
def gain(deaths: float, patients: float, logit: float, step: float) -> float:
    return binomial_logit(deaths, patients, logit + step) - binomial_logit(deaths, patients, logit)


@jitable
def mu(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    extra = 0.5 if faulty else 0.0
    for i in range(TRIALS):
        old, rc, rt = state["mu"][i], data["rc"][i], data["rt"][i]
        step = rng.normal(0.0, 2.4 / np.sqrt(1 + rc + rt))
        log_ratio = 1e-5 * (old**2 - (old + step) ** 2) / 2
        log_ratio += gain(rc + extra, CONTROLS[i] + 2 * extra, old, step)
        log_ratio += gain(rt, TREATED[i], old + state["delta"][i], step)
        if accept(log_ratio, rng):
            state["mu"][i] = old + step


@jitable
def delta(state: State, data: Arrays, rng: Generator) -> None:
    tau, d = state["tau"], state["d"]
    for i in range(TRIALS):
        old, rt = state["delta"][i], data["rt"][i]
        step = rng.normal(0.0, 2.4 / np.sqrt(tau + rt))
        log_ratio = tau * ((old - d) ** 2 - (old + step - d) ** 2) / 2
        if accept(log_ratio + gain(rt, TREATED[i], state["mu"][i] + old, step), rng):
            state["delta"][i] = old + step


@jitable
def shift(state: State, data: Arrays, rng: Generator) -> None:
    old, step = state["d"], rng.normal(0.0, 2.4 / np.sqrt(1 + data["rt"].sum()))
    log_ratio = 1e-6 * (old**2 - (old + step) ** 2) / 2
    for i in range(TRIALS):
        log_ratio += gain(data["rt"][i], TREATED[i], state["mu"][i] + state["delta"][i], step)
    if accept(log_ratio, rng):
        state["d"] = old + step
        state["delta"][:] = state["delta"] + step


@jitable
def d(state: State, data: Arrays, rng: Generator) -> None:
    tau = state["tau"]
    state["d"] = gaussian(1e-6 + TRIALS * tau, tau * state["delta"].sum(), rng)


@jitable
def tau(state: State, data: Arrays, rng: Generator) -> None:
    state["tau"] = vague_precision(TRIALS, squares(state["delta"], state["d"]), rng)


def start(data: Arrays, rng: Generator) -> State:
    logits = np.log((data["rc"] + 0.5) / (CONTROLS - data["rc"] + 0.5))
    return {"d": 0.0, "tau": 25.0, "mu": logits, "delta": rng.normal(0, 0.2, TRIALS)}


SCHEME = Scheme((mu, delta, shift, d, tau), start, warmup=2_000)
