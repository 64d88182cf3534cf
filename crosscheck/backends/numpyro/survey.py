"""What a first look at a NumPyro model shows: its sites, its data and who depends on whom."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from crosscheck.backends.numpyro.compiling import compiled
from crosscheck.backends.numpyro.graph import Graph
from crosscheck.backends.numpyro.model import NumPyroModel
from crosscheck.backends.numpyro.runs import Runner, Site, Values, bijection, is_latent, parts
from crosscheck.draws import Arrays, Dims
from crosscheck.errors import InputError

WRAPPERS = (dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution)


@dataclass(frozen=True)
class Description:
    """What is fixed about a site."""

    role: str  # "free", "observed", "factor", "deterministic" or "param"
    dims: Dims = ()
    kinds: tuple[type, ...] = ()  # of its distribution's parts, the outermost first
    discrete: bool = False
    values: range | None = None  # of each discrete element, if they are fixed and finite
    elementwise: bool = True  # whether an element can change alone, unlike a multinomial's
    scaled: bool = False
    in_mask: bool = False  # under `handlers.mask`
    transformed: bool = False
    repeated: bool = False  # whether its value is broadcast, and so counted several times
    in_control_flow: bool = False

    @property
    def family(self) -> type:
        """The class of its distribution, without what plates and masks put around it."""
        return next(kind for kind in self.kinds if not issubclass(kind, WRAPPERS))

    def has(self, kind: Any) -> bool:
        """Whether some part of its distribution is of this class."""
        return any(issubclass(each, kind) for each in self.kinds)


class Survey:
    """For use under `own_settings`. Nothing is compiled before `observed` or `starts` is read."""

    def __init__(self, model: NumPyroModel) -> None:
        self.sites: dict[str, Description] = {}
        shapes = jax.eval_shape(lambda: self._describe(Runner(model)))
        self._whole = {name: jax.ShapeDtypeStruct(x.shape, x.dtype) for name, x in shapes.items()}
        if not self.names("free"):
            raise InputError("the model has no free variable")
        self.model, self.as_written = model, self.graph_as_written(model)
        for name in self.names("observed"):
            # Such as a residual, or a covariate with imputed elements: no data set holds it.
            if self.as_written["value", name].inputs:
                self.sites[name] = dataclasses.replace(self.sites[name], role="factor")
        self._require_one_meaning()

    def names(self, *roles: str) -> list[str]:
        """Of the sites in these roles, in the model's order."""
        return [name for name, site in self.sites.items() if site.role in roles]

    def graph_as_written(self, model: NumPyroModel) -> Graph:
        """Of the free variables alone, with the model's own observations."""
        return _graph(Runner(model), {name: self._whole[name] for name in self.names("free")})

    def graph(self, runner: Runner) -> Graph:
        """With every variable as an input, so that an output's inputs are its direct parents."""
        names = self.names("free", "observed", "deterministic")
        return _graph(runner, {name: self.like(name) for name in names})

    def like(self, name: str) -> jax.ShapeDtypeStruct:
        """The shape and type of a site's value."""
        shape, site = self._whole[name].shape, self.sites[name]
        if (mask := self.runner.kept.get(name)) is not None:
            shape = (int(mask.sum()), *shape[mask.ndim :])
        if site.role == "deterministic":
            return jax.ShapeDtypeStruct(shape, self._whole[name].dtype)
        return jax.ShapeDtypeStruct(shape, np.int64 if site.discrete else np.float64)

    @cached_property
    def imputed(self) -> list[str]:
        """The sites that were given an `obs_mask`, which NumPyro splits in three."""
        return [
            name
            for name in self.names("deterministic")
            if f"{name}_observed" in self.names("observed")
            and f"{name}_unobserved" in self.names("free")
            and self.sites[f"{name}_unobserved"].in_mask
        ]

    @cached_property
    def runner(self) -> Runner:
        """It keeps only the missing elements as free. NumPyro leaves the rest with no density."""
        kept: Arrays = {}
        for name in self.imputed:
            gaps = compiled(lambda name=name: _gaps(Runner(self.model), name, self._whole))()
            kept |= {f"{name}_observed": ~gaps, f"{name}_unobserved": gaps}
        return Runner(self.model, kept)

    @property
    def as_observed(self) -> Arrays:
        """The observed sites' values, just as the model gives them."""
        return self._first_values[0][0]

    @cached_property
    def observed(self) -> Arrays:
        """The kept elements, in the type of their distribution."""
        observed = {}
        for name in self.names("observed"):
            y = self.as_observed[name]
            y = y[self.runner.kept[name]] if name in self.runner.kept else y
            whole = self.sites[name].discrete and (y == y.round()).all()
            observed[name] = y.astype(np.int64 if whole else np.float64)
        return observed

    @property
    def starts(self) -> Arrays:
        """Two unconstrained points: the priors' means, and the origin."""
        points = [start for _, start in self._first_values]
        return {name: np.array([point[name] for point in points]) for name in self.names("free")}

    @cached_property
    def _first_values(self) -> list[tuple[Arrays, Arrays]]:
        runner = self.runner

        @compiled
        def values(at_means: Any) -> tuple[Values, Values]:
            sites = runner.run(at_means=at_means)
            return (
                {name: jnp.asarray(sites[name]["value"]) for name in self.names("observed")},
                {name: runner.unconstrained(sites[name]) for name in self.names("free")},
            )

        return [values(True), values(False)]

    def _describe(self, runner: Runner) -> Values:
        sites = runner.run()
        self.sites = {name: _description(site) for name, site in sites.items()}
        return {name: jnp.asarray(sites[name]["value"]) for name in self._valued(sites)}

    def _valued(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.sites[name].role != "param"]

    def _require_one_meaning(self) -> None:
        for name in self.names("free"):
            site = self.sites[name]
            if site.family is dist.Delta:
                raise InputError(f"the Delta site {name!r} has no density: make it a deterministic")
            masked = site.in_mask and name.removesuffix("_unobserved") not in self.imputed
            if site.transformed and (site.scaled or masked):
                raise InputError(
                    f"the model has two posteriors: NumPyro's NUTS applies the "
                    f"`{'mask' if masked else 'scale'}` to the Jacobian of {name!r} too, and its "
                    "`log_density` does not. Take that site out of the handler"
                )


def _description(site: Site) -> Description:
    if site["type"] == "deterministic":
        return Description("deterministic", _dims(site, 0))
    if site["type"] != "sample":
        return Description("param")
    fn, shape = site["fn"], jnp.shape(site["value"])
    kinds = tuple(map(type, parts(fn)))
    if dist.Unit in kinds:
        return Description("factor", kinds=kinds)
    support = fn.support
    while isinstance(support, dist.constraints.independent):
        support = support.base_constraint
    discrete = not dist.constraints.is_dependent(support) and support.is_discrete
    return Description(
        "free" if is_latent(site) else "observed",
        _dims(site, fn.event_dim),
        kinds,
        discrete,
        _values(support) if discrete else None,
        elementwise=not discrete or support.event_dim == 0,
        scaled=site["scale"] is not None and not _is_one(site["scale"]),
        in_mask=site["infer"]["masked"],
        transformed=is_latent(site) and not discrete and support is not dist.constraints.real,
        repeated=np.broadcast_shapes(shape, fn.shape()) != shape,
        in_control_flow=site.get("_control_flow_done", False),
    )


def _dims(site: Site, event_dim: int) -> Dims:
    """The names of its plates, if it has an axis for each."""
    shape, frames = jnp.shape(site["value"]), site["cond_indep_stack"]
    batch = dict(enumerate(shape[: len(shape) - event_dim], event_dim - len(shape)))
    if not frames or any(batch.get(frame.dim) != frame.size for frame in frames):
        return ()
    plates = {frame.dim: frame.name for frame in frames}
    return (*map(plates.get, batch), *[None] * event_dim)


def _is_one(scale: Any) -> bool:
    return isinstance(scale, int | float | np.ndarray) and bool(np.all(scale == 1))


def _values(support: Any) -> range | None:
    if support is dist.constraints.boolean:
        return range(2)
    low, high = (getattr(support, bound, None) for bound in ("lower_bound", "upper_bound"))
    return range(low, high + 1) if isinstance(low, int) and isinstance(high, int) else None


def _gaps(runner: Runner, name: str, like: Values) -> Any:
    """Where the completed data follow the imputed values."""
    imputed = f"{name}_unobserved"
    zeros = jnp.zeros_like(like[imputed])
    lower, higher = (runner.run({imputed: zeros + step}) for step in (0, 1))
    follows = (lower[name]["value"] == 0) & (higher[name]["value"] == 1)
    return follows.all(axis=range(follows.ndim - lower[imputed]["fn"].event_dim, follows.ndim))


def _graph(runner: Runner, inputs: Values) -> Graph:
    """Its keys are ("value", site), ("term", site), ("parameter", site, number) and so on."""

    def outputs(values: Values) -> dict[tuple[Any, ...], Any]:
        found: dict[tuple[Any, ...], Any] = {}
        for name, site in runner.run(values).items():
            if site["type"] in ("sample", "deterministic"):
                found["value", name] = jnp.asarray(site["value"])
            if site["type"] == "sample":
                found["term", name] = runner.log_prob(site)
                for number, leaf in enumerate(filter(_is_number, jax.tree.leaves(site["fn"]))):
                    found["parameter", name, number] = leaf
            if is_latent(site):
                found["transform", name] = bijection(site).inv(site["value"])
        return found

    return Graph(outputs, inputs)


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, int | float | np.number | np.ndarray | jax.Array)
