"""PyMC's slice sampler on heavy-tailed errors: crosscheck run examples/pymc_slice.py

The step gets its density from PyMC, as the reference does, so this tests the step alone.
"""

import numpy as np
import pymc as pm

import crosscheck as cc

WARMUP = 20


def build():
    with pm.Model() as model:
        centre = pm.Normal("centre", 0, 2)
        pm.StudentT("y", 4, mu=centre, observed=pm.Data("values", [0.4, 1.1, -0.3, 0.9, 5.2]))
    return model


# The step has a model of its own, because its data change with each simulated data set.
with build() as stepped:
    slicer = pm.Slice(w=2.0, tune=False)


def sampler(data, draws, rng):
    stepped["values"].set_value(data["y"])
    slicer.rng = rng
    point, chain = {"centre": np.array(0.0)}, []
    for _ in range(WARMUP + draws):
        point, _ = slicer.step(point)
        chain.append(point["centre"])
    return {"centre": np.array(chain[WARMUP:])}


problem = cc.Problem(build(), sampler, options={"replicates": 100})
