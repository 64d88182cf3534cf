"""A two-state hidden Markov model, by forward filtering and backward sampling (Chib 1996).

The states are in the model, and the priors of the two means fix their labels. Simulated data.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import bernoulli, gaussian, squares

T = 40
CENTRES = np.array([-1.0, 1.0])
FAULT = "the filter has the noise's sd for its variance"


def _path(stay: np.ndarray, rng: Generator, size: tuple[int, ...] | None = None) -> np.ndarray:
    """The model's own draw of the states."""
    path = np.empty((*(size or ()), T), np.int64)
    path[..., 0] = rng.integers(2, size=size or None)
    stay = np.asarray(stay)
    for t in range(1, T):
        last = path[..., t - 1]
        stays = rng.random(last.shape) < np.where(last, stay[..., 1], stay[..., 0])
        path[..., t] = np.where(stays, last, 1 - last)
    return path


def _log_probability(path: pt.TensorVariable, stay: pt.TensorVariable) -> pt.TensorVariable:
    chance = pt.switch(path[:-1], stay[1], stay[0])
    total = pt.log(pt.switch(pt.eq(path[1:], path[:-1]), chance, 1 - chance)).sum() + np.log(0.5)
    return pt.switch(((path >= 0) & (path <= 1)).all(), total, -np.inf)


_rng = np.random.default_rng(15)
DATA = {"y": _rng.normal(CENTRES[_path(np.array([0.85, 0.85]), _rng)], 0.9)}


def model() -> pm.Model:
    with pm.Model() as made:
        stay, mu = pm.Beta("stay", 8, 2, shape=2), pm.Normal("mu", CENTRES, 0.35)
        z = pm.CustomDist(
            "z",
            stay,
            logp=_log_probability,
            random=_path,
            support_point=lambda path, size, stay: pt.zeros_like(path),
            signature=f"(2)->({T})",
            dtype="int64",
        )
        sigma = pm.math.sqrt(pm.InverseGamma("sigma2", 3, 2))
        pm.Normal("y", pt.switch(z, mu[1], mu[0]), sigma, observed=DATA["y"])
    return made


@jitable
def z(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    z, stay, mu = state["z"], state["stay"], state["mu"]
    log_odds, chance = np.empty(T), 0.5  # of state 1: filtered, and predicted
    sigma2 = np.sqrt(state["sigma2"]) if faulty else state["sigma2"]
    for t in range(T):
        evidence = (mu[1] - mu[0]) * (data["y"][t] - (mu[0] + mu[1]) / 2) / sigma2
        log_odds[t] = np.log(chance / (1 - chance)) + evidence
        filtered = 1 / (1 + np.exp(-log_odds[t]))
        chance = filtered * stay[1] + (1 - filtered) * (1 - stay[0])
    onward = np.log((1 - stay[1]) / stay[0]), np.log(stay[1] / (1 - stay[0]))
    z[T - 1] = bernoulli(log_odds[T - 1], rng)
    for t in range(T - 2, -1, -1):
        z[t] = bernoulli(log_odds[t] + onward[z[t + 1]], rng)


@jitable
def stay(state: State, data: Arrays, rng: Generator) -> None:
    z, moves = state["z"], np.zeros((2, 2))
    for t in range(1, T):
        moves[z[t - 1], z[t]] += 1
    for k in range(2):
        state["stay"][k] = rng.beta(8 + moves[k, k], 2 + moves[k, 1 - k])


@jitable
def mu(state: State, data: Arrays, rng: Generator) -> None:
    sigma2 = state["sigma2"]
    for k in range(2):
        y = data["y"][state["z"] == k]
        shift = CENTRES[k] / 0.35**2 + y.sum() / sigma2
        state["mu"][k] = gaussian(1 / 0.35**2 + len(y) / sigma2, shift, rng)


@jitable
def sigma2(state: State, data: Arrays, rng: Generator) -> None:
    total = squares(data["y"] - state["mu"][state["z"]])
    state["sigma2"] = (2 + total / 2) / rng.standard_gamma(3 + T / 2)


def start(data: Arrays, rng: Generator) -> State:
    return {"z": np.zeros(T, int), "stay": np.full(2, 0.8), "mu": CENTRES, "sigma2": 1.0}


SCHEME = Scheme((z, stay, mu, sigma2), start, warmup=300)
