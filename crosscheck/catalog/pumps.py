"""Failures of ten pumps: George, Makov & Smith (1993)."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from crosscheck.catalog.columns import Roles
from crosscheck.catalog.datasets import (
    Columns,
    Dataset,
    Source,
    read_published,
    read_seasonless,
    reading_notes,
)
from crosscheck.catalog.definition import Definition
from crosscheck.catalog.quadrature import NEGLIGIBLE, grid, marginal, mixture
from crosscheck.draws import Arrays

if TYPE_CHECKING:
    import pymc as pm

# Each role, and the other column names that are taken for it.
_ROLES = {"x": ["failures", "count", "events"], "t": ["time", "exposure"]}
_MOST_EXACT_PUMPS = 200  # the quadrature's cost grows with their number
_COARSE = 4  # smooth mixtures need only every fourth node


def load_pumps(
    path: Source = None, *, columns: Columns = None, season: str | None = None
) -> Dataset:
    """Counts ``x`` over exposures ``t``."""
    table = read_seasonless(path, "pumps.csv", season)
    roles = Roles(table, _ROLES, columns)
    x, t = roles["x"], roles["t"]
    data = {"x": table.counts(x), "t": table.positive(t)}
    notes = reading_notes(table, f"counts {table.header[x]!r} over exposures {table.header[t]!r}")
    return Dataset(data, notes=notes)


def pymc_model(dataset: Dataset, priors: Any) -> pm.Model:
    """The model in PyMC, written from its definition and not from the samplers."""
    import pymc as pm

    data = dataset.data
    with pm.Model() as model:
        hours = pm.Data("t", data["t"])
        alpha = pm.Gamma("alpha", priors.alpha_shape, priors.alpha_rate)
        beta = pm.Gamma("beta", priors.beta_shape, priors.beta_rate)
        theta = pm.Gamma("theta", alpha, beta, shape=data["x"].size)
        pm.Poisson("x", theta * hours, observed=data["x"])
    return model


def exact(data: Arrays, priors: Any) -> dict[str, Any]:
    """Each theta is integrated out, which makes its count negative binomial."""
    counts, hours = data["x"], data["t"]

    def log_density(log_alpha: np.ndarray, log_beta: np.ndarray) -> np.ndarray:
        alpha, beta = np.exp(log_alpha), np.exp(log_beta)
        total = priors.alpha_shape * log_alpha - priors.alpha_rate * alpha
        total = total + priors.beta_shape * log_beta - priors.beta_rate * beta
        for count, time in zip(counts, hours, strict=True):
            log_rate = np.logaddexp(log_beta, np.log(time))
            total += scipy.special.gammaln(alpha + count) - scipy.special.gammaln(alpha)
            total += alpha * (log_beta - log_rate) - count * log_rate
        return total

    (log_alpha, log_beta), weights = grid(log_density, [0.0, 0.0])
    answers = {
        "alpha": marginal(log_alpha, weights.sum(axis=1)),
        "beta": marginal(log_beta, weights.sum(axis=0)),
    }
    coarse = weights[::_COARSE, ::_COARSE]
    rows, columns = np.nonzero(coarse > NEGLIGIBLE)
    alpha, beta = np.exp(log_alpha[::_COARSE][rows]), np.exp(log_beta[::_COARSE][columns])
    for pump, (count, time) in enumerate(zip(counts, hours, strict=True)):
        conditional = scipy.stats.gamma(alpha + count, scale=1 / (beta + time))
        answers[f"theta[{pump}]"] = mixture(conditional, coarse[rows, columns])
    return answers


def published() -> pd.DataFrame:
    """JAGS's results, with pumps numbered from 0."""
    labels = {f"theta[{i + 1}]": f"theta[{i}]" for i in range(10)}
    return read_published("pumps_published.csv", labels)


def _exposed_twice(data: Arrays, new: Arrays) -> Arrays:
    """Two counts from one pump say what their sum does over the summed time."""
    return {name: values + new[name] for name, values in data.items()}


DEFINITION = Definition(
    sampler="reference_samplers.pumps:sampler",
    load=load_pumps,
    pymc_model=pymc_model,
    calibration_priors={"alpha_shape": 8.0, "alpha_rate": 6.0, "beta_shape": 8.0, "beta_rate": 6.0},
    exact=exact,
    exact_is_affordable=lambda data: len(data["x"]) <= _MOST_EXACT_PUMPS,
    published=published,
    augment=_exposed_twice,
)
