"""The right samplers that faults are planted in, each with its PyMC model.

No other module of this package imports PyMC.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from crosscheck import catalog
from crosscheck.faults import small_blocks as small
from crosscheck.problem import Batched, Problem, Sampler
from reference_samplers import driver

Change = Callable[[driver.Sampler], driver.Sampler]
Wrapper = Callable[[Sampler], Sampler]


@dataclass(frozen=True)
class Base:
    """A right sampler and what judges it."""

    model: pm.Model
    sampler: driver.Sampler
    exact: Any = None
    calibration: Base | None = None

    def problem(
        self, name: str, change: Change | None = None, wrap: Wrapper | None = None
    ) -> Problem:
        """On the library's default settings, and not the larger budgets of the built-in set."""
        sampler = change(self.sampler) if change else self.sampler

        def chain(data: Any, draws: int, rng: np.random.Generator) -> Any:
            return sampler.sample(data, draws, rng).draws

        return Problem(
            self.model,
            wrap(chain) if wrap else chain,
            kernel={block: Batched(partial(sampler.step_many, block)) for block in sampler.blocks},
            reversible=sampler.reversible,
            standalone=sampler.standalone,
            calibration=self.calibration.problem(name, change, wrap) if self.calibration else None,
            exact=self.exact,
            name=name,
        )


def _built_in(name: str) -> Base:
    setup, problem = catalog.configure(name), catalog.builtin(name)
    assert problem.calibration is not None
    tighter = Base(problem.calibration.model, setup.for_calibration().sampler)
    exact = problem.exact(setup.dataset.data) if callable(problem.exact) else None
    return Base(problem.model, setup.sampler, exact, tighter)


def _gandy_scott() -> Base:
    """Only the sum is observed, so Gibbs needs about a thousand sweeps for each effective draw."""
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, 10, shape=2)
        pm.Normal("y", theta.sum(), 0.1**0.5, observed=[3.0])
    blocks = {"theta1": small.summand(0), "theta2": small.summand(1)}
    exact = stats.norm(np.full(2, 300 / 200.1), (100 - 100**2 / 200.1) ** 0.5)
    sampler = small.small_sampler({"theta": (2,)}, blocks, (-10, 10), warmup=5_000)
    return Base(model, sampler, {"theta": exact})


def _modrak() -> Base:
    y, covariance = np.array([[0.3, 0.1], [1.4, 0.6], [-0.5, -0.4]]), [[1, 0.8], [0.8, 1]]
    with pm.Model() as model:
        mu = pm.MvNormal("mu", np.zeros(2), np.array(covariance))
        pm.MvNormal("y", mu, np.array(covariance), observed=y)
    blocks = {"mu1": small.component(0), "mu2": small.component(1)}
    sampler = small.small_sampler({"mu": (2,)}, blocks, y_axes=2)
    return Base(model, sampler, {"mu": stats.norm(y.sum(axis=0) / 4, 0.5)})


def _choice(block: driver.Block) -> Base:
    """Which of four coins was tossed 5,000 times."""
    heads, states = 2_530, np.arange(4)
    with pm.Model() as model:
        k = pm.Categorical("k", np.full(4, 0.25))
        pm.Binomial("y", 5_000, 0.5 + 0.006 * k, observed=[heads])
    weights = stats.binom.pmf(heads, 5_000, 0.5 + 0.006 * states)
    exact = stats.rv_discrete(values=(states, weights / weights.sum()))
    return Base(model, small.small_sampler({"k": ()}, {"k": block}, (0, 4)), {"k": exact})


def _flat() -> Base:
    """The data say nothing of `share`."""
    with pm.Model() as model:
        pm.Uniform("share", 0, 1)
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[0.6])
    blocks = {"share": small.flat_walk(), "mu": small.draw_mean}
    sampler = small.small_sampler({"share": (), "mu": ()}, blocks, (0, 1))
    return Base(model, sampler, {"share": stats.uniform(), "mu": stats.norm(0.3, 0.5**0.5)})


BASES: dict[str, Callable[[], Base]] = {
    **{name: partial(_built_in, name) for name in ("normal-walk", "pumps-gibbs", "rugby-walk")},
    "gandy-scott": _gandy_scott,
    "modrak": _modrak,
    "choice-gibbs": partial(_choice, small.draw_state()),
    "choice-jump": partial(_choice, small.jump()),
    "flat": _flat,
}


@cache
def base_named(name: str) -> Base:
    """Built once, since its faults share its model."""
    return BASES[name]()
