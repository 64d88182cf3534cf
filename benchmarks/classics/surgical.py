"""Surgical (BUGS examples, volume 1): deaths at 12 hospitals, sampled by JAGS."""

import numpy as np
import pymc as pm

from benchmarks.classics.jags import Jags

DATA = {"r": np.array([0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24])}
OPERATIONS = np.array([47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360])
FAULT = "`mu`'s prior has the precision 0.4 for 1.0E-6 (scaled)"


def model() -> pm.Model:
    with pm.Model() as made:
        mu, tau = pm.Normal("mu", 0, 1000), pm.Gamma("tau", 0.001, 0.001)
        b = pm.Normal("b", mu, tau=tau, shape=len(OPERATIONS))
        pm.Binomial("r", OPERATIONS, logit_p=b, observed=DATA["r"])
    return made


TEXT = """
model {
  for (i in 1:length(n)) {
    b[i] ~ dnorm(mu, tau)
    r[i] ~ dbin(ilogit(b[i]), n[i])
  }
  mu ~ dnorm(0, 1.0E-6)
  tau ~ dgamma(0.001, 0.001)
}
"""
SCHEME = Jags(TEXT, ("1.0E-6", "0.4"), ("mu", "tau", "b"), {"n": OPERATIONS})
