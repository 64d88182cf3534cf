"""Beetles (BUGS examples, volume 2; Bliss 1935): a logistic dose response, sampled by JAGS."""

import numpy as np
import pymc as pm

from benchmarks.classics.jags import Jags

DATA = {"r": np.array([6, 13, 18, 28, 52, 53, 61, 60])}
DOSE = np.array([1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839])
EXPOSED = np.array([59, 60, 62, 56, 63, 59, 62, 60])
FAULT = "the mean dose is typed in as 1.794, for 1.7934"


def model() -> pm.Model:
    with pm.Model() as made:
        alpha, beta = pm.Normal("alpha", 0, tau=0.001), pm.Normal("beta", 0, tau=0.001)
        pm.Binomial("r", EXPOSED, logit_p=alpha + beta * (DOSE - DOSE.mean()), observed=DATA["r"])
    return made


TEXT = """
model {
  for (i in 1:length(x)) {
    r[i] ~ dbin(ilogit(alpha + beta * (x[i] - mean(x))), n[i])
  }
  alpha ~ dnorm(0, 0.001)
  beta ~ dnorm(0, 0.001)
}
"""
SCHEME = Jags(
    TEXT,
    ("mean(x)", "1.794"),
    ("alpha", "beta"),
    {"x": DOSE, "n": EXPOSED},
)
