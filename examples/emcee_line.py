"""emcee's ensemble sampler on a straight line: crosscheck run examples/emcee_line.py"""

import emcee
import numpy as np
import pymc as pm

import crosscheck as cc

WALKERS, WARMUP = 32, 300

with pm.Model() as model:
    x = pm.Data("x", np.linspace(-1, 1, 8))
    intercept, slope = pm.Normal("intercept", 0, 2), pm.Normal("slope", 0, 2)
    pm.Normal("y", intercept + slope * x, 0.5, observed=[-0.9, 0.1, 0.2, 0.3, 1.4, 1.1, 2.3, 2.2])


def log_density(points, x, y):
    residuals = y - points[:, :1] - points[:, 1:] * x
    return -0.5 * (((residuals / 0.5) ** 2).sum(axis=1) + ((points / 2) ** 2).sum(axis=1))


def sampler(data, draws, rng):
    ensemble = emcee.EnsembleSampler(
        WALKERS, 2, log_density, args=(data["x"], data["y"]), vectorize=True
    )
    seeded = np.random.RandomState(rng.integers(2**32)).get_state()
    start = emcee.State(rng.normal(size=(WALKERS, 2)), random_state=seeded)
    ensemble.run_mcmc(start, WARMUP + -(-draws // WALKERS))
    # One walker's path after another's, so that the autocorrelation shows at short lags.
    paths = ensemble.get_chain(discard=WARMUP).swapaxes(0, 1).reshape(-1, 2)[:draws]
    return {"intercept": paths[:, 0], "slope": paths[:, 1]}


problem = cc.Problem(model, sampler, options={"replicates": 50})
