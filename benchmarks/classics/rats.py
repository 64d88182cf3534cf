"""Rats (BUGS examples, volume 1; Gelfand et al. 1990): a line for each rat's five weights."""

import numpy as np
import pymc as pm
from numpy.random import Generator

from benchmarks.classics.classic import Arrays
from benchmarks.classics.scheme import Scheme, State, jitable
from benchmarks.classics.variates import gaussian, squares, vague_precision

# fmt: off
DATA = {"y": np.array([
    151.0, 199, 246, 283, 320,  145, 199, 249, 293, 354,  147, 214, 263, 312, 328,
    155, 200, 237, 272, 297,  135, 188, 230, 280, 323,  159, 210, 252, 298, 331,
    141, 189, 231, 275, 305,  159, 201, 248, 297, 338,  177, 236, 285, 350, 376,
    134, 182, 220, 260, 296,  160, 208, 261, 313, 352,  143, 188, 220, 273, 314,
    154, 200, 244, 289, 325,  171, 221, 270, 326, 358,  163, 216, 242, 281, 312,
    160, 207, 248, 288, 324,  142, 187, 234, 280, 316,  156, 203, 243, 283, 317,
    157, 212, 259, 307, 336,  152, 203, 246, 286, 321,  154, 205, 253, 298, 334,
    139, 190, 225, 267, 302,  146, 191, 229, 272, 302,  157, 211, 250, 285, 323,
    132, 185, 237, 286, 331,  160, 207, 257, 303, 345,  169, 216, 261, 295, 333,
    157, 205, 248, 289, 316,  137, 180, 219, 258, 291,  153, 200, 244, 286, 324,
]).reshape(30, 5)}
# fmt: on
RATS, WEEKS = DATA["y"].shape
AGE = np.array([8.0, 15, 22, 29, 36]) - 22  # centred, so a rat's alpha and beta are independent
FAULT = "the shape of `tau_beta` counts n - 1 rats"


def model() -> pm.Model:
    with pm.Model() as made:
        alpha_c, beta_c = pm.Normal("alpha_c", 0, 1000), pm.Normal("beta_c", 0, 1000)
        tau = {name: pm.Gamma(f"tau_{name}", 0.001, 0.001) for name in ("c", "alpha", "beta")}
        alpha = pm.Normal("alpha", alpha_c, tau=tau["alpha"], shape=RATS)
        beta = pm.Normal("beta", beta_c, tau=tau["beta"], shape=RATS)
        pm.Normal("y", alpha[:, None] + beta[:, None] * AGE, tau=tau["c"], observed=DATA["y"])
    return made


@jitable
def alpha(state: State, data: Arrays, rng: Generator) -> None:
    tau, prior = state["tau_c"], state["tau_alpha"]
    for i in range(RATS):
        shift = tau * data["y"][i].sum() + prior * state["alpha_c"]
        state["alpha"][i] = gaussian(WEEKS * tau + prior, shift, rng)


@jitable
def beta(state: State, data: Arrays, rng: Generator) -> None:
    tau, prior = state["tau_c"], state["tau_beta"]
    for i in range(RATS):
        shift = prior * state["beta_c"]
        for j in range(WEEKS):
            shift += tau * AGE[j] * data["y"][i, j]
        state["beta"][i] = gaussian(squares(AGE) * tau + prior, shift, rng)


@jitable
def centres(state: State, data: Arrays, rng: Generator) -> None:
    tau = state["tau_alpha"]
    state["alpha_c"] = gaussian(1e-6 + RATS * tau, tau * state["alpha"].sum(), rng)
    tau = state["tau_beta"]
    state["beta_c"] = gaussian(1e-6 + RATS * tau, tau * state["beta"].sum(), rng)


@jitable
def tau_c(state: State, data: Arrays, rng: Generator) -> None:
    total = 0.0
    for i in range(RATS):
        for j in range(WEEKS):
            total += (data["y"][i, j] - state["alpha"][i] - state["beta"][i] * AGE[j]) ** 2
    state["tau_c"] = vague_precision(RATS * WEEKS, total, rng)


@jitable
def tau_alpha(state: State, data: Arrays, rng: Generator) -> None:
    state["tau_alpha"] = vague_precision(RATS, squares(state["alpha"], state["alpha_c"]), rng)


@jitable
def tau_beta(state: State, data: Arrays, rng: Generator, faulty: bool) -> None:
    count = RATS - 1 if faulty else RATS
    state["tau_beta"] = vague_precision(count, squares(state["beta"], state["beta_c"]), rng)


def start(data: Arrays, rng: Generator) -> State:
    lines = {"alpha": np.zeros(RATS), "beta": np.zeros(RATS), "alpha_c": 0.0, "beta_c": 0.0}
    return lines | {"tau_c": 1.0, "tau_alpha": 1e-4, "tau_beta": 1e-2}


SCHEME = Scheme((alpha, beta, centres, tau_c, tau_alpha, tau_beta), start, warmup=500)
