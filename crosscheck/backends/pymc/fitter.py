"""One chain of PyMC's own fit, by nutpie's NUTS."""

import dataclasses
import pickle
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor

from crosscheck.backends.nuts import run_nutpie
from crosscheck.backends.pymc.evaluator.program import without_compiler
from crosscheck.backends.pymc.graphs import ModelGraphs
from crosscheck.backends.pymc.pickling import pack_model
from crosscheck.draws import Arrays
from crosscheck.target import ReferenceChain, Tuning


class PyMCFitter:
    """Keeps what it compiles, for the next chain."""

    label = "PyMC"
    only_nuts = True  # its other step methods take minutes, and one is wrong in 5.28

    def __init__(self, graphs: ModelGraphs) -> None:
        self._graphs = graphs
        self._compiled: dict[bool, Any] = {}

    def sample(
        self,
        tuning: Tuning,
        draws: int,
        rng: np.random.Generator,
        starts: Callable[[], Arrays],
        observed: Arrays | None,
    ) -> ReferenceChain:
        graphs, swaps = self._graphs, bool(observed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if swaps not in self._compiled:
                self._compiled[swaps] = _compile_nuts(graphs, swaps)
            compiled = self._compiled[swaps]
            if observed:
                data = {f"{name}__observed": np.asarray(x) for name, x in observed.items()}
                compiled = compiled.with_data(**data)
            return _nuts(graphs, compiled, tuning, draws, rng, starts)


def _compile_nuts(graphs: ModelGraphs, swappable: bool) -> Any:
    import nutpie

    model = pickle.loads(pack_model(graphs.model)[0]) if swappable else graphs.model
    for rv in model.observed_RVs if swappable else []:
        data = np.asarray(graphs.observed[rv.name])  # a lone observation is a scalar
        container = pytensor.shared(data, name=f"{rv.name}__observed", shape=data.shape)
        model.rvs_to_values[rv], model.values_to_rvs[container] = container, rv
    with without_compiler():  # for the starting point; nutpie asks for numba by name
        return nutpie.compile_pymc_model(model, var_names=[])


def _nuts(
    graphs: ModelGraphs,
    compiled: Any,
    tuning: Tuning,
    draws: int,
    rng: np.random.Generator,
    starts: Callable[[], Arrays],
) -> ReferenceChain:
    def flat_start(*_: Any) -> np.ndarray:
        point = starts()
        return np.concatenate([point[name].ravel() for name in graphs.free], dtype=float)

    started = dataclasses.replace(compiled, initial_point_func=flat_start)
    began = time.process_time()
    values, divergences, gradients = run_nutpie(started, tuning, draws, rng)
    seconds = time.process_time() - began
    trace = {}
    for name, start in graphs.start.items():
        column = values[graphs.model.rvs_to_values[graphs.model[name]].name]
        trace[name] = np.asarray(column.flatten() if start.ndim else column)
        trace[name] = trace[name].reshape(draws, *start.shape)
    return ReferenceChain(trace, divergences, gradients, seconds)
