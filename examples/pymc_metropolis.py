"""PyMC's Metropolis step, as a kernel: crosscheck run examples/pymc_metropolis.py

The step gets its density from PyMC, as the reference does, so this tests the step alone.
"""

import numpy as np
import pymc as pm

import crosscheck as cc


def build():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 4, 1)
        pm.Poisson("y", rate, observed=pm.Data("counts", [3, 6, 2, 5]))
    return model


# The step has a model of its own, because its data change with each simulated data set.
with build() as stepped:
    metropolis = pm.Metropolis(scaling=0.6)
metropolis.stop_tuning()  # a kernel does not adapt


def step(state, data, rng):
    stepped["counts"].set_value(data["y"].astype(stepped["counts"].dtype))
    metropolis.rng = rng
    point, _ = metropolis.step({"rate_log__": np.asarray(np.log(state["rate"]))})
    return {"rate": np.exp(point["rate_log__"])}


problem = cc.Problem(
    build(), kernel=step, options={"sbc_replicates": 50, "kernel_replicates": 5000}
)
