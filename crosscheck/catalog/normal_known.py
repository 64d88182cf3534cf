"""The normal model with sigma known."""

import dataclasses
from typing import TYPE_CHECKING, Any

import scipy

from crosscheck.catalog import normal
from crosscheck.catalog.datasets import (
    Dataset,
)
from crosscheck.draws import Arrays

if TYPE_CHECKING:
    import pymc as pm


def pymc_model(dataset: Dataset, priors: Any) -> pm.Model:
    """The model in PyMC, written from its definition and not from the samplers."""
    import pymc as pm

    data = dataset.data
    with pm.Model() as model:
        mu = pm.Normal("mu", priors.mu_mean, priors.mu_sd, initval=data["y"].mean())
        pm.Normal("y", mu, priors.sigma, observed=data["y"])
    return model


def exact(data: Arrays, priors: Any) -> dict[str, Any]:
    """The conjugate posterior."""
    return {"mu": scipy.stats.norm(*normal.mu_given_sigma(data["y"], priors.sigma, priors))}


DEFINITION = dataclasses.replace(
    normal.DEFINITION,
    sampler="reference_samplers.normal:known_sampler",
    pymc_model=pymc_model,
    calibration_priors={"mu_mean": 19.5, "mu_sd": 1.0, "sigma": 1.33092},
    exact=exact,
)
