"""Six Nations scores: Baio & Blangiardo (2010), with effects that sum to zero."""

from typing import TYPE_CHECKING, Any

import numpy as np

from crosscheck.catalog.datasets import (
    Dataset,
)
from crosscheck.catalog.definition import Definition
from crosscheck.catalog.matches import load_rugby

if TYPE_CHECKING:
    import pymc as pm


def pymc_model(dataset: Dataset, priors: Any) -> pm.Model:
    """The model in PyMC, written from its definition and not from the samplers."""
    import pymc as pm
    import pytensor.tensor as pt

    from crosscheck.catalog.pymc_parts import sd_with_gamma_precision

    data, coords = dataset.data, dataset.coords
    with pm.Model(coords={"team": coords["team"]}) as model:
        hosts = pm.Data("home_team", data["home_team"])
        guests = pm.Data("away_team", data["away_team"])
        pm.Data("n_teams", np.array(len(coords["team"])))
        mu = pm.Normal("mu", priors.mu_mean, priors.mu_sd)
        home = pm.Normal("home", priors.home_mean, priors.home_sd)
        sd_att = sd_with_gamma_precision("sd_att", priors.var_shape, priors.var_scale)
        sd_def = sd_with_gamma_precision("sd_def", priors.var_shape, priors.var_scale)
        att = pm.ZeroSumNormal("att", sd_att, dims="team")
        deff = pm.ZeroSumNormal("deff", sd_def, dims="team")
        home_rate = pt.exp(mu + home + att[hosts] - deff[guests])
        pm.Poisson("home_score", home_rate, observed=data["home_score"])
        pm.Poisson(
            "away_score", pt.exp(mu + att[guests] - deff[hosts]), observed=data["away_score"]
        )
    return model


DEFINITION = Definition(
    sampler="reference_samplers.rugby:sampler",
    load=load_rugby,
    pymc_model=pymc_model,
    calibration_priors={
        "mu_mean": 3.0,
        "mu_sd": 0.3,
        "home_mean": 0.0,
        "home_sd": 0.2,
        "var_shape": 6.0,
        "var_scale": 0.5,
    },
)
