"""A Dirichlet-process mixture of N(theta, 1), by algorithm 3 of Neal (2000). Made-up data.

The sampler's state is a partition, which it reads from the ties in `theta`. The model is the usual
truncated stick-breaking one (Ishwaran & James 2001), whose last stick has a mean of 2⁻¹¹.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import categorical, gaussian

DATA = {"y": np.array([-3.1, -2.2, -2.6, -0.2, 0.4, 2.4, 3.3, 2.0])}
N, STICKS, BASE_VARIANCE = len(DATA["y"]), 12, 4.0
FAULT = "a cluster predicts as if its mean were known"


def model() -> pm.Model:
    with pm.Model() as made:
        w = pm.StickBreakingWeights("w", alpha=1.0, K=STICKS - 1)
        atoms = pm.Normal("atoms", 0, BASE_VARIANCE**0.5, shape=STICKS)
        z = pm.Categorical("z", w, shape=N)
        theta = pm.Deterministic("theta", atoms[z])
        pm.Deterministic("clusters", pt.eq(z[:, None], np.arange(STICKS)).any(0).sum())
        pm.Normal("y", theta, 1, observed=DATA["y"])
    return made


@jitable
def partition(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    y, theta = data["y"], state["theta"]
    label, count, total, log_weights = np.zeros(N, np.int64), np.zeros(N), np.zeros(N), np.empty(N)
    for i in range(N):
        while theta[label[i]] != theta[i]:
            label[i] += 1
        count[label[i]] += 1
        total[label[i]] += y[i]
    for i in range(N):
        count[label[i]] -= 1
        total[label[i]] -= y[i]
        fresh = count.argmin()
        for k in range(N):
            log_weights[k] = -np.inf
            if count[k] or k == fresh:
                variance = 1 / (1 / BASE_VARIANCE + count[k])
                spread = 1.0 if faulty and k != fresh else 1 + variance
                log_weights[k] = np.log(max(count[k], 1.0) / np.sqrt(spread))
                log_weights[k] -= (y[i] - variance * total[k]) ** 2 / (2 * spread)
        label[i] = categorical(log_weights, rng)
        count[label[i]] += 1
        total[label[i]] += y[i]
    state["clusters"] = (count > 0).sum()
    for k in range(N):
        if count[k]:
            atom = gaussian(1 / BASE_VARIANCE + count[k], total[k], rng)
            for i in range(N):
                if label[i] == k:
                    theta[i] = atom


def start(data: Arrays, rng: Generator) -> State:
    return {"theta": np.zeros(N), "clusters": 1}


SCHEME = Scheme((partition,), start, warmup=100)
