"""A snapshot of a user's PyMC model: its variables and data, and a way to its graphs."""

import pickle
import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from crosscheck.adapters.code import own_copy
from crosscheck.adapters.constants import value_of
from crosscheck.adapters.fingerprint import fingerprint
from crosscheck.adapters.graphs import ModelGraphs
from crosscheck.adapters.model_pickle import pack_model
from crosscheck.adapters.obstacles import doubt_about_simulation, obstacle_to_simulation
from crosscheck.adapters.parcel import Parcel
from crosscheck.draws import Arrays, Axes, Dims
from crosscheck.errors import InputError

_PACKAGE = Path(__file__).parents[1]
MOST_MODELS = 32  # kept ready in each process
_ready: OrderedDict[str, ModelGraphs] = OrderedDict()
PYTENSOR_LOCK = threading.RLock()  # its settings and compiled functions belong to the process


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    axes: Axes | None = None
    free: bool = False
    discrete: bool = False
    dims: Dims = ()


@dataclass(frozen=True, eq=False)
class Model:
    key: str
    portable: bool  # whether `key` may name files that outlive the process
    variables: dict[str, Variable]  # free ones and Deterministics
    data: Arrays
    observed: tuple[str, ...]
    holders: dict[str, str]  # a pm.Data -> the observed variable whose values it holds
    imputed: dict[str, str]  # data with gaps -> the observed variable that holds the rest
    unsimulable: str  # why data cannot be drawn from the model, if its graph shows a reason
    parcel: Parcel[pm.Model]
    unexplained: str = ""  # a condition under which a right sampler would fail on simulated data

    @property
    def free(self) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.free]

    @property
    def graphs(self) -> ModelGraphs:
        return _ready_graphs(self.key, None, self.parcel)

    def data_with(self, observed: Mapping[str, np.ndarray], points: int) -> Arrays:
        """A batch of whole data sets around a batch of new observations."""
        batch = {name: np.broadcast_to(x, (points, *x.shape)) for name, x in self.data.items()}
        batch |= observed
        for name, source in self.holders.items():
            batch[name] = batch[source] if source in observed else batch[name]
        for name, source in self.imputed.items():
            if name not in observed:
                batch[name] = batch[name].copy()
                batch[name][:, ~np.isnan(self.data[name])] = batch[source]
        return batch


def describe(user_model: Any) -> Model:
    """Works on a copy, so the user's model is never changed and later changes to it do no harm."""
    if not isinstance(user_model, pm.Model):
        raise InputError(f"the model must be a pymc.Model, not {type(user_model).__name__}")
    if not user_model.free_RVs:
        raise InputError("the model has no free variable")
    if not all(isinstance(rv, TensorVariable) for rv in user_model.basic_RVs):
        raise InputError("models written with the experimental pymc.dims are not supported")
    try:
        with PYTENSOR_LOCK:
            return _remembered(*pack_model(user_model))
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"cannot evaluate the model: {type(error).__name__}: {cause}") from error


def _remembered(packed: bytes, source_files: frozenset[str]) -> Model:
    """One pickle is one model, unless it holds code of the user's, which might read anything."""
    if not all(Path(file).is_relative_to(_PACKAGE) for file in source_files):
        return _snapshot(packed)
    model = _last_snapshots(packed)
    return replace(model, data=own_copy(model.data))


def _snapshot(packed: bytes) -> Model:
    model = pickle.loads(packed)
    graphs = ModelGraphs(model)
    point = graphs.constrain({name: value[None] for name, value in graphs.start.items()})
    names = [var.name for var in model.deterministics]
    point |= graphs.derive(names, point) if names else {}
    variables = {
        name: Variable(
            shape=value.shape[1:],
            axes=_axes(model, name, value.shape[1:]),
            free=name in graphs.free,
            discrete=value.dtype.kind in "iub",
            dims=tuple(model.named_vars_to_dims.get(name, ())),
        )
        for name, value in point.items()
    }
    imputed = {
        name: f"{name}_observed"
        for name in names
        if f"{name}_observed" in graphs.observed and f"{name}_unobserved" in graphs.free
    }
    data = {var.name: value_of(var) for var in model.data_vars} | graphs.observed
    data |= {name: _with_gaps(graphs, name, point) for name in imputed}
    key, portable = fingerprint(graphs, data, variables)
    parcel: Parcel[pm.Model] = Parcel(key, model, packed)
    _ready_graphs(key, graphs, parcel)
    holders = {var.name: name for var, name in graphs.copies.items() if var in model.data_vars}
    obstacle = obstacle_to_simulation(graphs)
    unexplained = doubt_about_simulation(graphs)
    observed = tuple(graphs.observed)
    return Model(
        key, portable, variables, data, observed, holders, imputed, obstacle, parcel, unexplained
    )


_last_snapshots = lru_cache(8)(_snapshot)


def _ready_graphs(key: str, built: ModelGraphs | None, parcel: Parcel[pm.Model]) -> ModelGraphs:
    if key not in _ready:
        _ready[key] = built or ModelGraphs(parcel.open())
        while len(_ready) > MOST_MODELS:
            _ready.popitem(last=False)
    _ready.move_to_end(key)
    return _ready[key]


def _axes(model: pm.Model, name: str, shape: tuple[int, ...]) -> Axes | None:
    coords = [model.coords.get(dim) for dim in model.named_vars_to_dims.get(name, ())]
    if len(coords) != len(shape) or all(labels is None for labels in coords):
        return None
    return [
        [str(label) for label in labels] if labels is not None and len(labels) == length else None
        for labels, length in zip(coords, shape, strict=True)
    ]


def _with_gaps(graphs: ModelGraphs, name: str, point: Arrays) -> np.ndarray:
    """The data with NaN where PyMC imputes: wherever they follow the imputed values."""
    free = {other: point[other] for other in graphs.free}
    free[f"{name}_unobserved"] = free[f"{name}_unobserved"] + 1
    return np.where(graphs.derive([name], free)[name] == point[name], point[name], np.nan)[0]
