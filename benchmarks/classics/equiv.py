"""Equiv (BUGS examples, volume 1; Gelfand et al. 1990): a crossover trial, sampled by JAGS."""

import numpy as np
import pymc as pm

from benchmarks.classics.jags import Jags

DATA = {
    "y": np.array(
        [
            [1.40, 1.64, 1.44, 1.36, 1.65, 1.08, 1.09, 1.25, 1.25, 1.30],
            [1.65, 1.57, 1.58, 1.68, 1.69, 1.31, 1.43, 1.44, 1.39, 1.52],
        ]
    )
}
GROUP, SIGN = np.array([1, 1, -1, -1, -1, 1, 1, 1, -1, -1]), np.array([1, -1])
FAULT = "`tau2`'s prior has the rate 0.003 for 0.001 (scaled)"


def model() -> pm.Model:
    with pm.Model() as made:
        mu, phi, pi = (pm.Normal(name, 0, 1000) for name in ("mu", "phi", "pi"))
        tau1, tau2 = (pm.Gamma(name, 0.001, 0.001) for name in ("tau1", "tau2"))
        delta = pm.Normal("delta", 0, tau=tau2, shape=len(GROUP))
        mean = mu + SIGN[:, None] * (GROUP * phi + pi) / 2 + delta
        pm.Normal("y", mean, tau=tau1, observed=DATA["y"])
    return made


TEXT = """
model {
  for (i in 1:length(group)) {
    for (k in 1:2) {
      y[k, i] ~ dnorm(mu + sign[k] * (group[i] * phi + pi) / 2 + delta[i], tau1)
    }
    delta[i] ~ dnorm(0, tau2)
  }
  mu ~ dnorm(0, 1.0E-6)
  phi ~ dnorm(0, 1.0E-6)
  pi ~ dnorm(0, 1.0E-6)
  tau1 ~ dgamma(0.001, 0.001)
  tau2 ~ dgamma(0.001, 0.001)
}
"""
SCHEME = Jags(
    TEXT,
    ("tau2 ~ dgamma(0.001, 0.001)", "tau2 ~ dgamma(0.001, 0.003)"),
    ("mu", "phi", "pi", "tau1", "tau2", "delta"),
    {"group": GROUP, "sign": SIGN},
)
