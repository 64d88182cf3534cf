"""Reasons, visible in a model's graph, why data simulated from it would be no fair test."""

from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors

from crosscheck.draws import Arrays

LEAST_CHANGES = 7  # a stretch with fewer could equal the data by chance
MOST_LAGS, MOST_COLUMNS = 12, 24


def value_of(var: Any) -> np.ndarray:
    return np.array(var.data if isinstance(var, Constant) else var.get_value())


def obstacle_to_simulation(model: pm.Model, observed: Arrays, holders: dict[str, str]) -> str:
    if model.potentials:
        return f"simulation would ignore the Potential {model.potentials[0].name!r}"
    if not observed:
        return "the model has no observed variable"
    for rv in model.free_RVs:
        if rv.owner.op.name in ("flat", "half_flat"):
            return f"the prior of {rv.name!r} is improper"
        if set(ancestors([rv])).union(rv.owner.outputs).intersection(model.observed_RVs):
            return f"the prior of {rv.name!r} depends on observed data"
    numeric = (var for var in ancestors(model.basic_RVs) if hasattr(var.type, "dtype"))
    inputs = [value_of(var) for var in numeric if isinstance(var, Constant | SharedVariable)]
    for rv in model.observed_RVs:
        for var in set(ancestors([model.rvs_to_values[rv]])).intersection(model.data_vars):
            if var.name not in holders:
                return f"{rv.name!r} observes a function of {var.name!r}, which cannot be redrawn"
        if any(_summarises(value, observed[rv.name]) for value in inputs):
            return f"a constant in the model, in a prior perhaps, is computed from {rv.name!r}"
        columns = [column for value in inputs for column in _columns(value)]
        if any(_repeats(c, series) for series in _columns(observed[rv.name]) for c in columns):
            return f"the values of {rv.name!r} are also an input of the model, as a lag would be"
    return ""


def _summarises(value: np.ndarray, observed: np.ndarray) -> bool:
    """Whether a number, too long to be a coincidence, is the data's mean, sd or variance."""
    if value.size != 1 or value.dtype.kind != "f" or observed.size < 2 or value == value.round(3):
        return False
    variances = np.array([observed.var(), observed.var(ddof=1)])
    summaries = np.r_[observed.mean(), variances, variances**0.5]
    return bool(np.isclose(value.item(), summaries, rtol=1e-10, atol=0).any())


def _columns(value: np.ndarray) -> list[np.ndarray]:
    if value.size <= LEAST_CHANGES:
        return []
    longest_last = np.moveaxis(value, int(np.argmax(value.shape)), -1)
    return list(longest_last.reshape(-1, max(value.shape))[:MOST_COLUMNS])


def _repeats(values: np.ndarray, series: np.ndarray) -> bool:
    """Whether the values are the data, or the data a few places earlier or later."""
    if abs(len(values) - len(series)) > MOST_LAGS:
        return False
    for lag in range(MOST_LAGS + 1):
        for early, late in ((values, series[lag:]), (series, values[lag:])):
            shared = early[: len(late)]
            same = np.array_equal(shared, late[: len(early)])
            if same and np.count_nonzero(shared[1:] != shared[:-1]) >= LEAST_CHANGES:
                return True
    return False
