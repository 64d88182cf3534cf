"""Runs a model function at one point, in a way that JAX can trace."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import IdentityTransform, biject_to

from crosscheck.backends.numpyro.arguments import with_arguments
from crosscheck.backends.numpyro.model import NumPyroModel
from crosscheck.errors import InputError

Site = dict[str, Any]  # NumPyro's record of one statement
Values = Mapping[str, Any]
NONE: Values = MappingProxyType({})


@dataclass(frozen=True)
class Runner:
    """The values that it takes and gives hold only the `kept` elements of a site."""

    model: NumPyroModel
    kept: dict[str, np.ndarray] = field(default_factory=dict)  # masks, for sites of an `obs_mask`
    copies: dict[int, str] = field(default_factory=dict)  # arguments that follow an observed site

    def run(
        self,
        natural: Values = NONE,
        unconstrained: Values = NONE,
        keys: Values = NONE,
        at_means: Any = None,
    ) -> dict[str, Site]:
        """The sample and deterministic sites, in order. Those that have `keys` are drawn.

        Other latent sites are at the origin of the unconstrained scale, or else `at_means`.
        """
        computed = {}

        def value_for(site: Site) -> Any:
            name = site["name"]
            if site["type"] == "plate":  # a subsample stands for all the data
                return jnp.arange(site["args"][0])
            if site["type"] == "param" and not site["args"]:
                raise InputError(f"numpyro.param {name!r} needs a fixed value, not a random one")
            if site["type"] == "deterministic":
                computed[name] = site["value"]
            if site["type"] == "sample":
                site["infer"] = site["infer"] | {"masked": numpyro.get_mask() is not None}
            if name in natural:
                return _like(site, _at_step(site, self.whole(name, natural[name])))
            if name in unconstrained:
                return bijection(site)(_at_step(site, self.whole(name, unconstrained[name])))
            if name in keys:
                return _like(site, _draw(site, keys[name]))
            return _placeholder(site, at_means) if is_latent(site) else None

        swaps = {place: natural[name] for place, name in self.copies.items() if name in natural}
        model = with_arguments(self.model, swaps)
        # Validation gives -inf outside the support of a component or of a base distribution.
        with numpyro.validation_enabled(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            traced = handlers.trace(handlers.substitute(model.function, substitute_fn=value_for))
            sites = traced.get_trace(*model.args, **model.kwargs)
        return {
            name: site | {"value": computed.get(name, site["value"])}
            for name, site in sites.items()
            if site["type"] != "plate"
        }

    def whole(self, name: str, values: Any) -> Any:
        """With zeros for the elements that are not kept."""
        if (mask := self.kept.get(name)) is None:
            return values
        return jnp.zeros(mask.shape + values.shape[1:], values.dtype).at[mask].set(values)

    def part(self, name: str, values: Any) -> Any:
        """The inverse of `whole`."""
        return jnp.asarray(values)[self.kept[name]] if name in self.kept else jnp.asarray(values)

    def value(self, site: Site) -> Any:
        """On the natural scale."""
        return self.part(site["name"], site["value"])

    def unconstrained(self, site: Site) -> Any:
        """A discrete site has only one scale."""
        return self.part(site["name"], bijection(site).inv(jnp.asarray(site["value"])))

    def log_prob(self, site: Site) -> Any:
        """Pointwise. It is -inf outside the support, whether or not the distribution checks."""
        fn, value = site["fn"], jnp.asarray(site["value"])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            terms = fn.log_prob(value) * (1.0 if site["scale"] is None else site["scale"])
        if site["is_observed"]:  # what a mask hides may be anything
            checked = site["name"] in self.kept or not has_part(fn, dist.MaskedDistribution)
        else:  # a bijection reaches only the support
            checked = fn.support.is_discrete
        if checked and not dist.constraints.is_dependent(fn.support) and value.size:
            terms = jnp.where(fn.support(value), terms, -jnp.inf)
        return self.part(site["name"], terms)

    def log_density(self, unconstrained: Values, observed: Values) -> Any:
        """With the Jacobians; -inf in place of NaN."""
        total = jnp.zeros(())
        for name, site in self.run(observed, unconstrained).items():
            if site["type"] == "sample":
                total += self.log_prob(site).sum()
            if name in unconstrained and not site["fn"].support.is_discrete:
                given = self.whole(name, unconstrained[name])
                jacobian = bijection(site).log_abs_det_jacobian(given, site["value"])
                total += self.part(name, jacobian).sum()
        return jnp.where(jnp.isnan(total), -jnp.inf, total)


def is_latent(site: Site) -> bool:
    """Whether the site is a free variable."""
    return site["type"] == "sample" and not site["is_observed"]


def bijection(site: Site) -> Any:
    """From the unconstrained scale to the site's support, as NumPyro's NUTS has it."""
    support = site["fn"].support
    try:
        return IdentityTransform() if support.is_discrete else biject_to(support)
    except NotImplementedError:
        raise InputError(
            f"NumPyro has no transform to the support of {site['name']!r}: give it a reparam"
        ) from None


def parts(fn: Any) -> list[Any]:
    """A distribution, and those that it is made of."""

    def is_inner(node: Any) -> bool:
        return isinstance(node, dist.Distribution) and node is not fn

    inner = filter(is_inner, jax.tree.leaves(fn, is_inner))
    return [fn, *(part for each in inner for part in parts(each))]


def has_part(fn: Any, kind: Any) -> bool:
    """Whether the distribution is of this class, or is made of one that is."""
    return any(isinstance(part, kind) for part in parts(fn))


def _step(site: Site) -> Any:
    """Within a `scan`, NumPyro notes the step here, as its own NUTS reads it."""
    return site.get("infer", {}).get("_scan_current_index")


def _at_step(site: Site, values: Any) -> Any:
    return values if _step(site) is None else values[_step(site)]


def _like(site: Site, value: Any) -> Any:
    """Counts that the model observes as floats stay floats: a `scan` may carry them."""
    own = site["value"]
    return value if own is None else value.astype(jnp.result_type(own, value))


def _draw(site: Site, key: Any) -> Any:
    fn, key = site["fn"], jax.random.wrap_key_data(key, impl="threefry2x32")
    key = key if _step(site) is None else jax.random.fold_in(key, _step(site))
    if not site["is_observed"]:
        return fn.sample(key, site["kwargs"]["sample_shape"])
    shape = jnp.shape(site["value"])  # without a plate, the observations alone give it
    return fn.expand(
        np.broadcast_shapes(shape[: len(shape) - fn.event_dim], fn.batch_shape)
    ).sample(key)


def _placeholder(site: Site, at_means: Any) -> Any:
    fn, transform = site["fn"], bijection(site)
    shape = fn.shape(site["kwargs"]["sample_shape"])
    if fn.support.is_discrete:
        value = jnp.asarray(fn.support.feasible_like(jnp.zeros(shape, int))).astype(int)
    else:
        value = transform(jnp.zeros(transform.inverse_shape(shape)))
    if at_means is None:
        return value
    try:
        mean = jnp.broadcast_to(fn.mean, shape)
    except NotImplementedError, ValueError:
        return value
    usable = jnp.isfinite(transform.inv(mean)).all()
    mean = (mean.round() if fn.support.is_discrete else mean).astype(value.dtype)
    return jnp.where(at_means & usable & fn.support(mean).all(), mean, value)
