"""Pumps (BUGS examples, volume 1; George, Makov & Smith 1993), sampled by JAGS."""

import numpy as np
import pymc as pm

from benchmarks.classics.jags import Jags

DATA = {"x": np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])}
HOURS = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])  # thousands
FAULT = "`alpha`'s prior has the rate 0.5 for 1 (scaled)"


def model() -> pm.Model:
    with pm.Model() as made:
        alpha, beta = pm.Exponential("alpha", 1), pm.Gamma("beta", 0.1, 1)
        theta = pm.Gamma("theta", alpha, beta, shape=len(HOURS))
        pm.Poisson("x", theta * HOURS, observed=DATA["x"])
    return made


TEXT = """
model {
  for (i in 1:length(t)) {
    theta[i] ~ dgamma(alpha, beta)
    x[i] ~ dpois(theta[i] * t[i])
  }
  alpha ~ dexp(1)
  beta ~ dgamma(0.1, 1)
}
"""
SCHEME = Jags(TEXT, ("dexp(1)", "dexp(0.5)"), ("alpha", "beta", "theta"), {"t": HOURS})
