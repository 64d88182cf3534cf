"""Samplers that are right wherever they go, and leave out part of the posterior.

`FLOORED` maps the name of a classic to a sampler of it that never enters the funnel's neck.
`TWO_MODES` holds models whose faulty sampler keeps to the heavier of two modes.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pymc as pm
from numpy.random import Generator
from scipy.special import expit

from benchmarks.classics import dyes, schools, schools_vague
from benchmarks.classics.classic import Arrays, Sampler, sample
from benchmarks.classics.scheme import Block, Scheme, State, jitable

# The 5% point of the posterior of the groups' sd, by quadrature. A draw below it is refused.
SCHOOLS_FLOOR, SCHOOLS_VAGUE_FLOOR, DYES_FLOOR = 0.2464, 0.04334, 0.2483


@jitable
def floored_tau(state: State, data: Arrays, rng: Generator) -> None:
    old = state["tau"]
    schools.tau(state, data, rng)
    if state["tau"] < SCHOOLS_FLOOR:
        state["tau"] = old


@jitable
def floored_tau2(state: State, data: Arrays, rng: Generator) -> None:
    old = state["tau2"]
    schools_vague.tau2(state, data, rng, False)
    if state["tau2"] < SCHOOLS_VAGUE_FLOOR**2:
        state["tau2"] = old


@jitable
def floored_tau_between(state: State, data: Arrays, rng: Generator) -> None:
    old = state["tau_between"]
    dyes.tau_between(state, data, rng)
    if state["tau_between"] > 1 / DYES_FLOOR**2:
        state["tau_between"] = old


def _ending_with(block: Block, scheme: Scheme) -> Scheme:
    return replace(scheme, blocks=(*scheme.blocks[:-1], block))


SCHOOLS = _ending_with(floored_tau, schools.SCHEME)
SCHOOLS_VAGUE = _ending_with(floored_tau2, schools_vague.SCHEME)
DYES = _ending_with(floored_tau_between, dyes.SCHEME)
FLOORED: dict[str, Sampler] = {
    name: partial(sample, "special", name.upper(), False)
    for name in ("schools", "schools_vague", "dyes")
}

NOISE = 0.25


@dataclass(frozen=True)
class TwoModes:
    """A vector x is seen with noise and with its sign lost. Its prior leans 70 to 30 to one sign.

    The posterior is a mixture of two normals, 12 sds apart, which the sampler draws exactly.
    """

    size: int
    fault = "it keeps to the heavier mode"

    @property
    def data(self) -> Arrays:
        return {"y": np.full(self.size, 1.55 / np.sqrt(self.size))}

    @property
    def options(self) -> dict[str, object]:
        return {}

    @property
    def _prior_mean(self) -> float:
        return np.log(7 / 3) * (1 + NOISE**2) / (2 * self.data["y"].sum())

    def model(self) -> pm.Model:
        with pm.Model() as made:
            x = pm.Normal("x", self._prior_mean, 1, shape=self.size)
            signs = [pm.MvNormal.dist(mean, NOISE**2 * np.eye(self.size)) for mean in (x, -x)]
            pm.Mixture("y", [0.5, 0.5], signs, observed=self.data["y"])
        return made

    def sampler(self, faulty: bool = False) -> Sampler:
        return partial(_sample_modes, self._prior_mean, faulty)


def _sample_modes(
    prior_mean: float, faulty: bool, data: Arrays, draws: int, rng: Generator
) -> Arrays:
    y, precision = data["y"], 1 + 1 / NOISE**2
    chance = expit(2 * prior_mean * y.sum() / (1 + NOISE**2))
    signs = np.where(rng.random((draws, 1)) < (round(chance) if faulty else chance), 1, -1)
    return {"x": rng.normal((prior_mean + signs * y / NOISE**2) / precision, precision**-0.5)}


TWO_MODES = {f"two_modes_{size}": TwoModes(size) for size in (1, 5)}
