"""The Pumps model (George, Makov & Smith 1993): its priors, state, data and starting point.

x[i] ~ Poisson(theta[i] t[i]),   theta[i] ~ Gamma(alpha, beta)
alpha ~ Gamma(alpha_shape, alpha_rate),   beta ~ Gamma(beta_shape, beta_rate)
"""

import sys
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from reference_samplers.driver import Layout, Shapes, of_replicate
from reference_samplers.inputs import Fields, same_rows

ALPHA, BETA, THETA = 0, 1, 2
"""Places in the flat state: alpha, beta, then every theta."""

TINY = sys.float_info.min
"""A small alpha gives rates that underflow. This value stands for all below it."""


class Priors(NamedTuple):
    alpha_shape: float = 1.0
    alpha_rate: float = 1.0
    beta_shape: float = 0.1
    beta_rate: float = 1.0


class Data(NamedTuple):
    x: np.ndarray
    t: np.ndarray


class State(NamedTuple):
    alpha: float
    beta: float
    theta: np.ndarray

    @staticmethod
    @register_jitable
    def from_flat(flat: np.ndarray, data: Data) -> State:
        """From the driver's vector, which holds the fields in order."""
        return State(flat[ALPHA], flat[BETA], flat[THETA:])

    @register_jitable
    def to_flat(self, flat: np.ndarray) -> None:
        """Overwrites the driver's vector."""
        flat[ALPHA], flat[BETA] = self.alpha, self.beta
        for i in range(len(self.theta)):
            flat[THETA + i] = self.theta[i]


def _read(fields: Fields) -> tuple[tuple, Shapes]:
    x, t = fields.counts("x"), fields.reals("t")
    same_rows(x=x, t=t)
    if t.min() <= 0:
        raise ValueError("t must be positive")
    return (x, t), {"alpha": (), "beta": (), "theta": (x.shape[1],)}


def _prepare(raw: tuple, replicate: int, priors: Priors) -> Data:
    return Data(of_replicate(raw[0], replicate), of_replicate(raw[1], replicate))


@register_jitable
def typical(data: Data, priors: Priors) -> tuple[float, float]:
    """Rough values of alpha and beta."""
    alpha, rates = (priors.alpha_shape + 1.0) / (priors.alpha_rate + 1.0), 0.0
    for i in range(len(data.x)):
        rates += (data.x[i] + 0.5) / data.t[i]
    return alpha, (priors.beta_shape + alpha * len(data.x)) / (priors.beta_rate + rates)


def _start(data: Data, priors: Priors, rng: np.random.Generator) -> np.ndarray:
    theta = (data.x + 0.5) / data.t
    state = np.concatenate((typical(data, priors), theta))
    return state * rng.lognormal(0.0, 0.7, state.size)


LAYOUT = Layout(_read, _prepare, _start)
