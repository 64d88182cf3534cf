"""Hearts (BUGS examples, volume 2; Berry 1987): a zero-inflated binomial, sampled by JAGS.

JAGS draws whether each patient is cured, and the model sums that out.
"""

import numpy as np
import pymc as pm

from benchmarks.classics.jags import Jags

DATA = {"y": np.array([5, 2, 0, 0, 2, 1, 0, 0, 0, 0, 13, 0])}
TOTAL = np.array([11, 11, 17, 22, 9, 6, 5, 14, 9, 7, 22, 51])
FAULT = "`alpha`'s prior is dnorm(0, 1)"


def model() -> pm.Model:
    with pm.Model() as made:
        alpha, delta = pm.Normal("alpha", 0, 100), pm.Normal("delta", 0, 100)
        ill, p = pm.math.sigmoid(-delta), pm.math.sigmoid(alpha)
        pm.ZeroInflatedBinomial("y", ill, TOTAL, p, observed=DATA["y"])
    return made


TEXT = """
model {
  for (i in 1:length(t)) {
    cured[i] ~ dbern(ilogit(delta))
    y[i] ~ dbin((1 - cured[i]) * ilogit(alpha), t[i])
  }
  alpha ~ dnorm(0, 1.0E-4)
  delta ~ dnorm(0, 1.0E-4)
}
"""
SCHEME = Jags(
    TEXT,
    ("alpha ~ dnorm(0, 1.0E-4)", "alpha ~ dnorm(0, 1)"),
    ("alpha", "delta"),
    {"t": TOTAL},
)
