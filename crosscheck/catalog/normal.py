"""The normal model, on the wing lengths of nine moths."""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from crosscheck.catalog.columns import Roles, only_measurement
from crosscheck.catalog.datasets import (
    Columns,
    Dataset,
    Source,
    read_seasonless,
    reading_notes,
)
from crosscheck.catalog.definition import Definition
from crosscheck.catalog.quadrature import NEGLIGIBLE, grid, marginal, mixture
from crosscheck.draws import Arrays

if TYPE_CHECKING:
    import pymc as pm

# Each role, and the other column names that are taken for it.
_ROLES = {"y": ["wing_length"]}


def load_normal(
    path: Source = None, *, columns: Columns = None, season: str | None = None
) -> Dataset:
    """``y``: the column of that name, or the only one that holds measurements."""
    table = read_seasonless(path, "moths.csv", season)
    roles = Roles(table, _ROLES, columns)
    column = roles.find("y")
    if column is None:
        column = only_measurement(table)
    column = roles["y"] if column is None else column
    y = table.numbers(column)
    return Dataset(
        {"y": y}, notes=reading_notes(table, f"y is the column {table.header[column]!r}")
    )


def pymc_model(dataset: Dataset, priors: Any) -> pm.Model:
    """The model in PyMC, written from its definition and not from the samplers."""
    import pymc as pm

    data = dataset.data
    with pm.Model() as model:
        mu = pm.Normal("mu", priors.mu_mean, priors.mu_sd, initval=data["y"].mean())
        sigma = pm.TruncatedNormal(
            "sigma",
            priors.sigma_loc,
            priors.sigma_scale,
            lower=0,
            initval=data["y"].std() or priors.sigma_scale,
        )
        pm.Normal("y", mu, sigma, observed=data["y"])
    return model


def mu_given_sigma(y: np.ndarray, sigma: Any, priors: Any) -> tuple[Any, Any]:
    """The mean and sd of mu's conditional."""
    precision = priors.mu_sd**-2 + y.size / sigma**2
    return y.mean() + (priors.mu_mean - y.mean()) / priors.mu_sd**2 / precision, precision**-0.5


def exact(data: Arrays, priors: Any) -> dict[str, Any]:
    """mu is integrated out in closed form, which leaves sigma for quadrature."""
    y = data["y"]
    squares = np.square(y - y.mean()).sum()

    def log_density(log_sigma: np.ndarray) -> np.ndarray:
        sigma = np.exp(log_sigma)
        of_mean = scipy.stats.norm.logpdf(
            y.mean(), priors.mu_mean, np.hypot(priors.mu_sd, sigma / y.size**0.5)
        )
        of_rest = -(y.size - 1) * log_sigma - squares / (2 * sigma**2)
        return (
            of_mean
            + of_rest
            + scipy.stats.norm.logpdf(sigma, priors.sigma_loc, priors.sigma_scale)
            + log_sigma
        )

    (log_sigma,), weights = grid(log_density, [np.log(y.std() or priors.sigma_scale)])
    used = weights > NEGLIGIBLE
    conditional = scipy.stats.norm(*mu_given_sigma(y, np.exp(log_sigma[used]), priors))
    return {"mu": mixture(conditional, weights[used]), "sigma": marginal(log_sigma, weights)}


def _near_the_prior(dataset: Dataset, priors: Any) -> Dataset:
    """Only their number matters to calibration, and the user's values may lie far from its prior.

    Off centre, or the prior's mean would seem to have been computed from them.
    """
    return Dataset({"y": priors.mu_mean + np.linspace(-1, 1, dataset.data["y"].size) + np.pi / 10})


DEFINITION = Definition(
    sampler="reference_samplers.normal:sampler",
    load=load_normal,
    pymc_model=pymc_model,
    calibration_priors={"mu_mean": 19.5, "mu_sd": 1.0, "sigma_loc": 1.5, "sigma_scale": 0.5},
    calibration_data=_near_the_prior,
    exact=exact,
    predicts_observation=True,
)
