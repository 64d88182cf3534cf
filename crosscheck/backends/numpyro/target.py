"""A snapshot of a user's NumPyro model: its variables and data, and what stops its simulation."""

import dataclasses
import hashlib
import pickle
from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from crosscheck.backends.numpyro.compiling import compiled, own_settings
from crosscheck.backends.numpyro.fitter import NumPyroFitter
from crosscheck.backends.numpyro.functions import PROBES, ModelFunctions
from crosscheck.backends.numpyro.graph import Graph
from crosscheck.backends.numpyro.inputs import ties
from crosscheck.backends.numpyro.model import NumPyroModel
from crosscheck.backends.numpyro.obstacles import Obstacles
from crosscheck.backends.numpyro.runs import Runner
from crosscheck.backends.numpyro.survey import Survey
from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.pickling import pack, remembered
from crosscheck.target import Variable

PRIOR_STARTS = 2_000  # draws among which to look, where no usual start has any density


class NumPyroTarget(ModelFunctions):
    """Works on its own copy of the model, in double precision."""

    values: dict[str, range | None]  # of each discrete variable's elements, where they are few
    joint_counts: list[str]  # discrete variables whose elements cannot change alone

    def __init__(self, runner: Runner, packed: bytes | None) -> None:
        """`packed` is the runner's model, if it can be pickled."""
        super().__init__(runner)
        self._packed, self.fitter = packed, NumPyroFitter(self)

    def __getstate__(self) -> dict[str, Any]:
        if self._packed is None:
            raise pickle.PicklingError("the model function or its arguments cannot be pickled")
        state = {k: x for k, x in vars(self).items() if k not in ("fitter", "_compiled")}
        return state | {"runner": (self.runner.kept, self.runner.copies)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        runner = Runner(_unpacked(state["_packed"]), *state.pop("runner"))
        NumPyroTarget.__init__(self, runner, state["_packed"])
        vars(self).update(state)

    def data_with(self, observed: Mapping[str, np.ndarray], points: int) -> Arrays:
        batch = super().data_with(observed, points)
        for site, kept in self.runner.kept.items():
            if site in observed and (name := site.removesuffix("_observed")) not in observed:
                batch[name] = batch[name].copy()
                batch[name][:, kept] = batch[site]
        return batch


@own_settings()
def target_of(model: NumPyroModel) -> NumPyroTarget:
    """A model that this process has seen before keeps what was compiled for it."""
    try:
        packed = _packed(model)
        model = _unpacked(packed)
    except Exception:  # each object refuses in its own way; it will stay in this process
        return _surveyed(Survey(model), None)
    survey = Survey(model)
    token = _digest(packed, survey.as_written.part().digest)
    return remembered(token, partial(_surveyed, survey, packed))


def _packed(value: Any) -> bytes:
    """With arrays widened to 64 bits, since a `scan` must carry one type throughout."""

    def widened(array: Any) -> tuple[Any, ...]:
        wider = {"float32": np.float64, "int32": np.int64}.get(array.dtype.name)
        return jax.device_put, (np.asarray(array, wider),)

    def widened_numpy(array: np.ndarray) -> Any:
        return array.astype(float).__reduce__() if array.dtype == np.float32 else NotImplemented

    return pack(value, {type(jax.device_put(0)): widened, np.ndarray: widened_numpy})[0]


@own_settings()
def _unpacked(packed: bytes) -> Any:
    return pickle.loads(packed)


def _surveyed(survey: Survey, packed: bytes | None) -> NumPyroTarget:
    graph = survey.graph(survey.runner)
    tied = ties(survey, graph)
    target = NumPyroTarget(dataclasses.replace(survey.runner, copies=tied.copies), packed)
    graph = survey.graph(target.runner) if tied.copies else graph
    _name_variables(target, survey, graph)

    obstacles = Obstacles(survey, graph, target.parents)
    target.constraints = obstacles.constraints
    to_new_data = tied.obstacle or obstacles.to_new_data()
    in_prior = obstacles.in_prior()
    to_new_data, data_digest = _traced_simulator(target, survey, "observed", to_new_data)
    in_prior, prior_digest = _traced_simulator(target, survey, "free", in_prior)
    target.obstacle_to_new_data = to_new_data
    target.obstacle_to_simulation = in_prior or to_new_data
    target.doubt_about_simulation = obstacles.doubt()
    kinds = (kind for site in survey.sites.values() for kind in site.kinds)
    target.has_own_simulator = any(not kind.__module__.startswith("numpyro.") for kind in kinds)

    target.start = _start(target, survey)
    target.key, target.portable = _key(target, survey, graph, [data_digest, prior_digest])
    return target


def _key(
    target: NumPyroTarget, survey: Survey, graph: Graph, simulators: list[str]
) -> tuple[str, bool]:
    """And whether it is sure. Where the graph cannot tell, some values of the density stand in.

    A callback hides its code. The order of a distribution's parameters, which is no part of
    the model, shows in the wiring of a `scan`.
    """
    whole = graph.part(lambda key: key[0] != "parameter")
    sure = not any("callback" in name for name in whole.primitives) and not any(
        site.in_control_flow for site in survey.sites.values()
    )
    rng = np.random.default_rng(0)
    probes = None if sure else target.log_density(target.near_start(PROBES, rng)).tobytes()
    key = _digest(
        whole.digest if sure else (whole.inventory, probes),
        simulators,
        (target.obstacle_to_simulation, target.obstacle_to_new_data, target.doubt_about_simulation),
        target.variables,
        *(part for name, y in target.data.items() for part in (name, y.shape, y.tobytes())),
    )
    return key, sure


def _name_variables(target: NumPyroTarget, survey: Survey, graph: Graph) -> None:
    sites, free = survey.sites, survey.names("free")
    likes = {name: survey.like(name) for name in free + survey.names("deterministic")}
    target.variables = {
        name: Variable(
            like.shape,
            free=name in free,
            discrete=like.dtype.kind in "iub",
            dims=() if name in survey.runner.kept else sites[name].dims,
        )
        for name, like in likes.items()
    }
    target.start = {name: starts[0, ...] for name, starts in survey.starts.items()}
    target.observed, target.data = survey.observed, dict(survey.observed)
    for name in survey.imputed:  # as PyMC's are given, with NaN in the gaps
        target.data[name] = np.full(likes[name].shape, np.nan)
        target.data[name][survey.runner.kept[f"{name}_observed"]] = target.data[f"{name}_observed"]
    target.parents = {
        name: graph["value" if site.role == "deterministic" else "term", name].inputs
        for name, site in sites.items()
        if site.role != "param"
    }
    target.values = {name: sites[name].values for name in free if sites[name].discrete}
    target.joint_counts = [name for name in free if not sites[name].elementwise]
    target._types = {name: x.dtype for name, x in (likes | target.observed).items()}
    target._width = max(graph.part().width, *(like.size for like in likes.values()))


def _traced_simulator(
    target: NumPyroTarget, survey: Survey, role: str, obstacle: str
) -> tuple[str, str]:
    """The obstacle, or one that shows in tracing the draws of these sites; and their digest."""
    if obstacle or not (names := survey.names(role)):
        return obstacle, ""
    inputs = {name: survey.like(name) for name in target.free if name not in names}
    inputs |= {f"{name}/key": jax.ShapeDtypeStruct((2,), jnp.uint32) for name in names}
    try:
        return "", Graph(partial(target.point_draw, names), inputs).part().inventory
    except Exception as error:  # from NumPyro's simulators, or the user's own
        return f"a distribution has no simulator ({repr(error)[:200]})", ""


def _start(target: NumPyroTarget, survey: Survey) -> Arrays:
    """The better of the usual two, or else any point of positive density that can be found."""

    def best(points: Arrays) -> Arrays | None:
        density = target.log_density(points)
        row = np.where(np.isfinite(density), density, -np.inf).argmax()
        return {n: points[n][row, ...] for n in target.free} if np.isfinite(density[row]) else None

    rng = np.random.default_rng(0)
    start = best(survey.starts)
    start = start or best({n: x[None] for n, x in target.dispersed_start(rng).items()})
    if start is None and not target.obstacle_to_simulation:
        start = best(target.unconstrain(target.simulate_prior(PRIOR_STARTS, rng)))
    if start is None:
        raise InputError(
            f"the density of {_impossible(target)} is zero or NaN at every start that was tried: "
            "is a value outside its support?"
        )
    return start


def _impossible(target: NumPyroTarget) -> str:
    @compiled
    def terms() -> dict[str, Any]:
        sites = target.runner.run(unconstrained=jax.tree.map(jnp.asarray, target.start))
        return {n: target.runner.log_prob(s) for n, s in sites.items() if s["type"] == "sample"}

    names = [repr(name) for name, term in terms().items() if not np.isfinite(term).all()]
    return ", ".join(names) or "the model"


def _digest(*parts: Any) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()
