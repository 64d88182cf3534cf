"""Stochastic volatility, with the priors of Kim, Shephard & Chib (1998). Simulated data.

The persistence is 2 `u` - 1. Each log variance is proposed from its prior given its neighbours, and
two more moves shift and stretch them all, as a single-site sampler needs.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept, gaussian

T = 40
_rng = np.random.default_rng(41)
_h = np.zeros(T)
for _t in range(1, T):
    _h[_t] = 0.9 * _h[_t - 1] + 0.25 * _rng.standard_normal()
DATA = {"y": np.exp(_h / 2) * _rng.standard_normal(T)}
FAULT = "the shift's loop starts from 1, and so skips a day"


def model() -> pm.Model:
    with pm.Model() as made:
        mu, phi = pm.Normal("mu", 0, 10**0.5), 2 * pm.Beta("u", 20, 1.5) - 1
        sigma = pm.math.sqrt(pm.InverseGamma("sigma2", 2.5, 0.025))
        first = pm.Normal.dist(mu, sigma / pm.math.sqrt(1 - phi**2))
        rho = pt.stack([mu * (1 - phi), phi])
        h = pm.AR("h", rho, sigma=sigma, constant=True, init_dist=first, ar_order=1, shape=T)
        pm.Normal("y", 0, pm.math.exp(h / 2), observed=DATA["y"])
    return made


@jitable
def gain(y: float, old: float, new: float) -> float:
    """In one day's log likelihood."""
    return (old - new + y**2 * (np.exp(-old) - np.exp(-new))) / 2


@jitable
def innovations(h: np.ndarray, mu: float, phi: float) -> float:
    """Their sum of squares."""
    total = (1 - phi**2) * (h[0] - mu) ** 2
    for t in range(1, T):
        total += (h[t] - mu - phi * (h[t - 1] - mu)) ** 2
    return total


@jitable
def h(state: State, data: Arrays, rng: Generator) -> None:
    h, mu, phi = state["h"], state["mu"], 2 * state["u"] - 1
    for t in range(T):
        near = (h[t - 1] - mu if t > 0 else 0.0) + (h[t + 1] - mu if t < T - 1 else 0.0)
        weight = 1 + phi**2 if 0 < t < T - 1 else 1.0
        new = rng.normal(mu + phi * near / weight, np.sqrt(state["sigma2"] / weight))
        if accept(gain(data["y"][t], h[t], new), rng):
            h[t] = new


@jitable
def shift(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    old, step = state["mu"], rng.normal(0.0, 0.5)
    log_ratio = (old**2 - (old + step) ** 2) / 20
    for t in range(1 if faulty else 0, T):
        log_ratio += gain(data["y"][t], state["h"][t], state["h"][t] + step)
    if accept(log_ratio, rng):
        state["mu"] = old + step
        state["h"][:] = state["h"] + step


@jitable
def stretch(state: State, data: Arrays, rng: Generator) -> None:
    old, step = state["sigma2"], rng.normal(0.0, 1.2)
    new, h = old * np.exp(step), state["mu"] + np.exp(step / 2) * (state["h"] - state["mu"])
    log_ratio = 0.025 * (1 / old - 1 / new) - 2.5 * step
    for t in range(T):
        log_ratio += gain(data["y"][t], state["h"][t], h[t])
    if accept(log_ratio, rng):
        state["sigma2"] = new
        state["h"][:] = h


@jitable
def mu(state: State, data: Arrays, rng: Generator) -> None:
    h, phi, sigma2 = state["h"], 2 * state["u"] - 1, state["sigma2"]
    precision = (1 - phi**2 + (T - 1) * (1 - phi) ** 2) / sigma2
    total = (1 - phi**2) * h[0] + (1 - phi) * (h[1:].sum() - phi * h[:-1].sum())
    state["mu"] = gaussian(0.1 + precision, total / sigma2, rng)


@jitable
def u(state: State, data: Arrays, rng: Generator) -> None:
    proposal = rng.beta(20.0, 1.5)
    old, new, h, mu = 2 * state["u"] - 1, 2 * proposal - 1, state["h"], state["mu"]
    log_ratio = (innovations(h, mu, old) - innovations(h, mu, new)) / state["sigma2"]
    log_ratio += np.log((1 - new**2) / (1 - old**2))
    if accept(log_ratio / 2, rng):
        state["u"] = proposal


@jitable
def sigma2(state: State, data: Arrays, rng: Generator) -> None:
    rate = 0.025 + innovations(state["h"], state["mu"], 2 * state["u"] - 1) / 2
    state["sigma2"] = rate / rng.standard_gamma(2.5 + T / 2)


def start(data: Arrays, rng: Generator) -> State:
    level = np.log(np.mean(data["y"] ** 2))
    return {"mu": level, "u": 0.9, "sigma2": 0.02, "h": rng.normal(level, 0.1, T)}


SCHEME = Scheme((h, shift, stretch, mu, u, sigma2), start)
