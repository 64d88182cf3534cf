"""The Epil model (Breslow & Clayton 1993, model II): its priors, state, data and starting point.

y[i] ~ Poisson(exp(X[i] @ beta + b[group[i]])),   b[g] ~ N(0, sigma_b)
beta[j] ~ N(0, beta_sd),   tau = 1 / sigma_b² ~ Gamma(tau_shape, tau_rate)
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from reference_samplers.driver import Shapes, of_replicate
from reference_samplers.inputs import Fields, same_rows


class Priors(NamedTuple):
    beta_sd: float = 100.0
    tau_shape: float = 0.001
    tau_rate: float = 0.001


class Counts(NamedTuple):
    """The data, with neighbouring rows merged where they agree in group and covariates."""

    y: np.ndarray
    repeats: np.ndarray
    """How many rows each stands for, which multiplies its mean."""
    group: np.ndarray
    columns: np.ndarray
    """X transposed."""
    totals: np.ndarray
    """Each group's count."""


class State(NamedTuple):
    beta: np.ndarray
    b: np.ndarray
    sigma_b: float

    @staticmethod
    @register_jitable
    def from_flat(flat: np.ndarray, data: Counts) -> State:
        """From the driver's vector, which holds the fields in order."""
        return State(flat[: len(data.columns)], flat[len(data.columns) : -1], flat[-1])

    @register_jitable
    def to_flat(self, flat: np.ndarray) -> None:
        """Overwrites the driver's vector."""
        beta, b, flat[-1] = self
        for j in range(len(beta)):
            flat[j] = beta[j]
        for g in range(len(b)):
            flat[len(beta) + g] = b[g]


def read(fields: Fields) -> tuple[tuple, Shapes]:
    """The checked arrays, and the shape of each variable."""
    y, design, group = fields.counts("y"), fields.reals("X", 2), fields.counts("group")
    same_rows(y=y, X=design, group=group)
    groups = int(group.max()) + 1
    return (y, design, group, groups), {"beta": (design.shape[2],), "b": (groups,), "sigma_b": ()}


@register_jitable
def merge_rows(raw: tuple, replicate: int) -> Counts:
    """One replicate's data."""
    counts, design = of_replicate(raw[0], replicate), of_replicate(raw[1], replicate)
    labels = of_replicate(raw[2], replicate)
    rows, width = design.shape
    merged, last = np.empty(rows, np.uint32), -1
    for i in range(rows):
        same = i > 0 and labels[i] == labels[i - 1]
        for j in range(width):
            same = same and design[i, j] == design[i - 1, j]
        last += not same
        merged[i] = last
    size = last + 1
    y, repeats, group = np.zeros(size), np.zeros(size), np.empty(size, np.uint32)
    columns, totals = np.zeros((width, size)), np.zeros(raw[3])
    for i in range(rows):
        y[merged[i]] += counts[i]
        repeats[merged[i]] += 1.0
        group[merged[i]] = labels[i]
        totals[int(labels[i])] += counts[i]
        for j in range(width):
            columns[j, merged[i]] = design[i, j]
    return Counts(y, repeats, group, columns, totals)


def start(data: Counts, priors: Priors, rng: np.random.Generator) -> np.ndarray:
    """A flat state in which the effects explain the counts, and beta is small."""
    reach = np.abs(data.columns).max(axis=1) * len(data.columns) + 1.0 / priors.beta_sd
    rows = np.bincount(data.group, data.repeats)
    b = np.log((data.totals + 0.5) / (rows + 0.5))
    sigma_b = (math.sqrt(b @ b / b.size) + 0.1) * rng.lognormal(0.0, 0.5)
    return np.concatenate((rng.standard_normal(reach.size) / reach, b, [sigma_b]))
