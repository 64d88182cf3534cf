"""One chain of PyMC's own fit: nutpie's NUTS where it can, PyMC's step methods elsewhere."""

import copy
import dataclasses
import inspect
import pickle
import time
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers

from crosscheck.adapters.cache import cached
from crosscheck.adapters.fingerprint import library_versions, own_source_digest
from crosscheck.adapters.graphs import ModelGraphs
from crosscheck.adapters.model import Model
from crosscheck.adapters.model_pickle import pack_model
from crosscheck.adapters.program import without_compiler
from crosscheck.draws import Arrays

_compiled: weakref.WeakKeyDictionary[ModelGraphs, dict[Any, Any]] = weakref.WeakKeyDictionary()
_STATISTICS = ("/divergences", "/gradients", "/seconds")  # PyMC allows no "/" in a name


@dataclass(frozen=True)
class Tuning:
    method: Literal["nuts", "steps", "slice"] = "nuts"
    low_rank: bool = False
    target_accept: float = 0.8
    warmup: int = 600


@dataclass(frozen=True)
class Fit:
    draws: Arrays  # the free variables, on their natural scale
    divergences: int
    gradients: float  # evaluations a draw
    seconds: float  # of CPU, compiling apart


def fit(
    model: Model,
    tuning: Tuning,
    draws: int,
    seed: int,
    start: Arrays | None = None,
    cache: Path | None = None,
    observed: Arrays | None = None,
) -> Fit:
    """`start` is on the natural scale. `observed` replaces the model's data, for NUTS only."""
    place = {name: value.tobytes() for name, value in (start or {}).items()}
    key = (model.key, tuning, draws, seed, place, library_versions(), own_source_digest("adapters"))

    def compute() -> Arrays:
        graphs, rng = model.graphs, np.random.default_rng(seed)
        starts = _starting_points(graphs, start, observed, rng)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if tuning.method == "nuts":
                trace, statistics = _nuts(graphs, tuning, draws, rng, starts, observed)
            else:
                trace, statistics = _steps(graphs, tuning, draws, rng, starts)
        return graphs.constrain(trace) | dict(zip(_STATISTICS, np.array(statistics), strict=True))

    arrays = cached(cache if model.portable and not observed else None, key, compute)
    divergences, gradients, seconds = (float(arrays.pop(name)) for name in _STATISTICS)
    return Fit(arrays, int(divergences), gradients, seconds)


def suits_nuts(model: Model) -> bool:
    return len(model.graphs.differentiable) == len(model.free)


def _starting_points(
    graphs: ModelGraphs, start: Arrays | None, observed: Arrays | None, rng: np.random.Generator
) -> Callable[[], Arrays]:
    """Gives `start` first, then dispersed points, for as long as the sampler refuses them."""
    given = [] if start is None else [graphs.unconstrain({k: x[None] for k, x in start.items()})]

    def next_point() -> Arrays:
        if given and np.isfinite(graphs.log_density(point := given.pop())).all():
            return {name: value[0] for name, value in point.items()}
        return graphs.dispersed_start(rng, observed, best=False)

    return next_point


def _once(graphs: ModelGraphs, key: Any, build: Callable[[], Any]) -> Any:
    ready = _compiled.setdefault(graphs, {})
    if key not in ready:
        ready[key] = build()
    return ready[key]


def _compile_nuts(graphs: ModelGraphs, swappable: bool) -> Any:
    import nutpie

    model = pickle.loads(pack_model(graphs.model)[0]) if swappable else graphs.model
    for rv in model.observed_RVs if swappable else []:
        data = graphs.observed[rv.name]
        holder = pytensor.shared(data, name=f"{rv.name}__observed", shape=data.shape)
        model.rvs_to_values[rv], model.values_to_rvs[holder] = holder, rv
    with without_compiler():  # for the starting point; nutpie asks for numba by name
        return nutpie.compile_pymc_model(model, var_names=[])


def _nuts(
    graphs: ModelGraphs,
    tuning: Tuning,
    draws: int,
    rng: np.random.Generator,
    starts: Callable[[], Arrays],
    observed: Arrays | None,
) -> tuple[Arrays, list[float]]:
    import nutpie
    import pyarrow

    compiled = _once(graphs, bool(observed), lambda: _compile_nuts(graphs, bool(observed)))
    if observed:
        compiled = compiled.with_data(**{f"{name}__observed": x for name, x in observed.items()})

    def flat_start(*_: Any) -> np.ndarray:
        point = starts()
        return np.concatenate([point[name].ravel() for name in graphs.free], dtype=float)

    options: dict[str, Any] = {}
    if tuning.low_rank:
        renamed = "adaptation" in inspect.signature(nutpie.sample).parameters
        options = {"adaptation": "low_rank"} if renamed else {"low_rank_modified_mass_matrix": True}
    began = time.process_time()
    raw = nutpie.sample(
        dataclasses.replace(compiled, initial_point_func=flat_start),
        draws=draws,
        tune=tuning.warmup,
        chains=1,
        cores=1,
        seed=int(rng.integers(2**63)),
        target_accept=tuning.target_accept,
        progress_bar=False,
        return_raw_trace=True,
        **options,
    )
    seconds = time.process_time() - began
    values, statistics = (
        pyarrow.record_batch(batches[0]).slice(tuning.warmup) for batches in raw.get_arrow_trace()
    )
    if values.num_rows != draws:
        raise KeyboardInterrupt  # nutpie swallows it and returns what it has
    trace = {}
    for name, start in graphs.start.items():
        column = values[graphs.model.rvs_to_values[graphs.model[name]].name]
        trace[name] = np.asarray(column.flatten() if start.ndim else column)
        trace[name] = trace[name].reshape(draws, *start.shape)
    divergences = np.asarray(statistics["diverging"]).sum()
    return trace, [divergences, np.asarray(statistics["n_steps"]).mean(), seconds]


def _build_steps(graphs: ModelGraphs, tuning: Tuning) -> tuple[Any, Any]:
    with graphs.model as model:
        smooth = [model[name] for name in graphs.differentiable]
        chosen = None
        if tuning.method == "slice":
            chosen = pm.Slice(model.continuous_value_vars)
        elif smooth:
            chosen = pm.NUTS(smooth, target_accept=tuning.target_accept)
        step = instantiate_steppers(model, *assign_step_methods(model, chosen))
    step = pm.CompoundStep(step) if isinstance(step, list) else step
    return step, copy.deepcopy(step.sampling_state)


def _steps(
    graphs: ModelGraphs,
    tuning: Tuning,
    draws: int,
    rng: np.random.Generator,
    starts: Callable[[], Arrays],
) -> tuple[Arrays, list[float]]:
    """The loop of ``pm.sample``, which would compile again at every call."""
    key = (tuning.method, tuning.target_accept)
    step, untuned = _once(graphs, key, lambda: _build_steps(graphs, tuning))
    step.sampling_state = copy.deepcopy(untuned)
    if hasattr(step, "setup_chain"):  # its name from PyMC 6
        step.setup_chain(rng.spawn(1)[0], tuning.warmup, draws)
    else:
        step.set_rng(rng.spawn(1)[0])
    names = {name: graphs.model.rvs_to_values[graphs.model[name]].name for name in graphs.free}
    point = {names[name]: np.asarray(value) for name, value in starts().items()}
    trace = {name: np.empty((draws, *x.shape), x.dtype) for name, x in graphs.start.items()}
    began, divergences = time.process_time(), 0
    for _ in range(tuning.warmup):
        point, _ = step.step(point)
    step.stop_tuning()
    for row in range(draws):
        point, statistics = step.step(point)
        divergences += any(each.get("diverging") for each in statistics)
        for name, values in trace.items():
            values[row] = point[names[name]]
    return trace, [divergences, 0, time.process_time() - began]
