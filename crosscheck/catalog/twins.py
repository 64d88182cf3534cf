"""The built-in models in PyMC, written from their definitions and not from the samplers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from crosscheck.draws import Arrays

Coords = Mapping[str, list[str]]


def normal_known(data: Arrays, priors: Any, coords: Coords) -> pm.Model:
    with pm.Model() as model:
        mu = pm.Normal("mu", priors.mu_mean, priors.mu_sd, initval=data["y"].mean())
        pm.Normal("y", mu, priors.sigma, observed=data["y"])
    return model


def normal(data: Arrays, priors: Any, coords: Coords) -> pm.Model:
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


def pumps(data: Arrays, priors: Any, coords: Coords) -> pm.Model:
    """George, Makov & Smith (1993)."""
    with pm.Model() as model:
        hours = pm.Data("t", data["t"])
        alpha = pm.Gamma("alpha", priors.alpha_shape, priors.alpha_rate)
        beta = pm.Gamma("beta", priors.beta_shape, priors.beta_rate)
        theta = pm.Gamma("theta", alpha, beta, shape=data["x"].size)
        pm.Poisson("x", theta * hours, observed=data["x"])
    return model


def epil(data: Arrays, priors: Any, coords: Coords) -> pm.Model:
    """Breslow & Clayton (1993), model II."""
    with pm.Model() as model:
        design, group = pm.Data("X", data["X"]), pm.Data("group", data["group"])
        beta = pm.Normal("beta", 0, priors.beta_sd, shape=data["X"].shape[1])
        sigma_b = _sd_with_gamma_precision("sigma_b", priors.tau_shape, priors.tau_rate)
        b = pm.Normal("b", 0, sigma_b, shape=int(data["group"].max()) + 1)
        pm.Poisson("y", pt.exp(design @ beta + b[group]), observed=data["y"])
    return model


def rugby(data: Arrays, priors: Any, coords: Coords) -> pm.Model:
    """Baio & Blangiardo (2010), with effects that sum to zero."""
    with pm.Model(coords={"team": coords["team"]}) as model:
        hosts = pm.Data("home_team", data["home_team"])
        guests = pm.Data("away_team", data["away_team"])
        pm.Data("n_teams", np.array(len(coords["team"])))
        mu = pm.Normal("mu", priors.mu_mean, priors.mu_sd)
        home = pm.Normal("home", priors.home_mean, priors.home_sd)
        sd_att = _sd_with_gamma_precision("sd_att", priors.var_shape, priors.var_scale)
        sd_def = _sd_with_gamma_precision("sd_def", priors.var_shape, priors.var_scale)
        att = pm.ZeroSumNormal("att", sd_att, dims="team")
        deff = pm.ZeroSumNormal("deff", sd_def, dims="team")
        home_rate = pt.exp(mu + home + att[hosts] - deff[guests])
        pm.Poisson("home_score", home_rate, observed=data["home_score"])
        pm.Poisson(
            "away_score", pt.exp(mu + att[guests] - deff[hosts]), observed=data["away_score"]
        )
    return model


def _sd_with_gamma_precision(name: str, shape: float, rate: float) -> Any:
    """An sd whose square is InverseGamma(shape, rate).

    The sd itself is the free variable, as in the samplers, so that every check applies.
    """
    return pm.CustomDist(
        name,
        shape,
        rate,
        dist=lambda shape, rate, size: pm.Gamma.dist(shape, rate, size=size) ** -0.5,
        logp=lambda sd, shape, rate: (
            pm.logp(pm.Gamma.dist(shape, rate), sd**-2) + pt.log(2 * sd**-3)
        ),
        support_point=lambda rv, size, shape, rate: pt.sqrt(rate / shape),
        default_transform=pm.distributions.transforms.log,
    )
