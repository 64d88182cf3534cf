"""Adaptive Metropolis (Haario, Saksman & Tamminen 2001) on a censored Weibull regression.

The model is a NumPy log density with no gradient and no simulator. The data are simulated.
"""

import numpy as np
from numpy.random import Generator

import crosscheck as cc
from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept

_rng = np.random.default_rng(8)
X = _rng.standard_normal(40)
_times = np.exp(0.5 + 0.4 * X) * _rng.weibull(1.5, 40)
DATA = {"time": np.minimum(_times, 2.5), "seen": (_times < 2.5).astype(float)}
FAULT = "the walk on log(`k`) has no Jacobian"


def _log_density(params: Arrays, data: Arrays) -> float:
    a, b, k = params["a"], params["b"], params["k"]
    u = k * (np.log(data["time"]) - a - b * X)
    return np.sum(data["seen"] * (np.log(k) + u) - np.exp(u)) - (a * a + b * b) / 8 + np.log(k) - k


def model() -> cc.Density:
    return cc.Density(_log_density, {"a": 0.0, "b": 0.0, "k": 1.0}, DATA, bounds={"k": (0, None)})


@jitable
def target(a: float, b: float, k: float, time: np.ndarray, seen: np.ndarray) -> float:
    total = (1 + seen.sum()) * np.log(k) - k - (a**2 + b**2) / 8
    for i in range(len(time)):
        log_hazard = k * (np.log(time[i]) - a - b * X[i])
        total += seen[i] * log_hazard - np.exp(log_hazard)
    return total


@jitable
def walk(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    a, b, k, step = state["a"], state["b"], state["k"], state["factor"] @ rng.standard_normal(3)
    new = a + step[0], b + step[1], k * np.exp(step[2])
    log_ratio = target(new[0], new[1], new[2], data["time"], data["seen"])
    log_ratio -= target(a, b, k, data["time"], data["seen"])
    if accept(log_ratio + (0.0 if faulty else step[2]), rng):
        state["a"], state["b"], state["k"] = new


@jitable
def adapt(state: State, data: Arrays, rng: Generator) -> None:
    """Refits the proposal each time that the chain's length doubles."""
    point, sums, products = (
        (state["a"], state["b"], np.log(state["k"])),
        state["sums"],
        state["products"],
    )
    state["sweeps"] = n = state["sweeps"] + 1
    for i in range(3):
        sums[i] += point[i]
        for j in range(3):
            products[i, j] += point[i] * point[j]
    if n >= 256 and n & (n - 1) == 0:
        covariance = products / n - np.outer(sums, sums) / n**2
        state["factor"][:] = np.linalg.cholesky(2.38**2 / 3 * covariance + 1e-8 * np.eye(3))


def start(data: Arrays, rng: Generator) -> State:
    return {"a": 0.0, "b": 0.0, "k": 1.0}


def init(params: State, data: Arrays, rng: Generator) -> State:
    history = {"sweeps": 0, "sums": np.zeros(3), "products": np.zeros((3, 3))}
    return params | history | {"factor": 0.17 * np.eye(3)}


SCHEME = Scheme((walk,), start, init, tuning=(adapt,))
