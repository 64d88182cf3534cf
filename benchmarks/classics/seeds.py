"""Seeds (BUGS examples, volume 1; Crowder 1978): a logistic regression with a plate effect.

Metropolis within centred Gibbs, which is slow in the neck. `alpha` holds the intercept and the
effects of the seed, of the extract and of both.
"""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import accept, binomial_logit, squares, vague_precision

# fmt: off
DATA = {"r": np.array([
    10, 23, 23, 26, 17, 5, 53, 55, 32, 46, 10, 8, 10, 8, 23, 0, 3, 22, 15, 32, 3,
])}
SOWN = np.array([39, 62, 81, 51, 39, 6, 74, 72, 51, 79, 13, 16, 30, 28, 45, 4, 12, 41, 30, 51, 7])
# fmt: on
X = np.repeat([[1.0, 0, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0], [1, 1, 1, 1]], [5, 6, 5, 5], axis=0)
PLATES = len(X)
WALK = 1.2 * np.linalg.cholesky(np.linalg.inv(X.T * SOWN / 4 @ X))
FAULT = "a count of zero is replaced by 1/2, as for an empirical logit"


def model() -> pm.Model:
    with pm.Model() as made:
        alpha, tau = pm.Normal("alpha", 0, 1000, shape=4), pm.Gamma("tau", 0.001, 0.001)
        b = pm.Normal("b", 0, tau=tau, shape=PLATES)
        pm.Binomial("r", SOWN, logit_p=X @ alpha + b, observed=DATA["r"])
    return made


@jitable
def germinated(r: np.ndarray, faulty: bool) -> np.ndarray:
    return np.maximum(r, 0.5 if faulty else 0.0)


@jitable
def alpha(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    old, r = state["alpha"], germinated(data["r"], faulty)
    new = old + WALK @ rng.standard_normal(4)
    before, after, log_ratio = X @ old, X @ new, (squares(old) - squares(new)) / 2e6
    for i in range(PLATES):
        log_ratio += binomial_logit(r[i], SOWN[i], after[i] + state["b"][i])
        log_ratio -= binomial_logit(r[i], SOWN[i], before[i] + state["b"][i])
    if accept(log_ratio, rng):
        state["alpha"][:] = new


@jitable
def b(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    fixed, tau, r = X @ state["alpha"], state["tau"], germinated(data["r"], faulty)
    for i in range(PLATES):
        old = state["b"][i]
        new = rng.normal(old, 2.4 / np.sqrt(tau + SOWN[i] / 4))
        log_ratio = tau * (old**2 - new**2) / 2
        log_ratio += binomial_logit(r[i], SOWN[i], fixed[i] + new)
        log_ratio -= binomial_logit(r[i], SOWN[i], fixed[i] + old)
        if accept(log_ratio, rng):
            state["b"][i] = new


@jitable
def tau(state: State, data: Arrays, rng: Generator) -> None:
    state["tau"] = vague_precision(PLATES, squares(state["b"]), rng)


def start(data: Arrays, rng: Generator) -> State:
    return {"alpha": np.zeros(4), "b": rng.normal(0, 0.3, PLATES), "tau": 10.0}


SCHEME = Scheme((alpha, b, tau), start, warmup=3_000)
