"""Bundles a built-in sampler with its PyMC model, as any user's Problem would be."""

from functools import partial
from typing import Any

import numpy as np

from crosscheck.catalog import DEFAULT_SET
from crosscheck.catalog.setups import Setup
from crosscheck.checks import DEFAULT_CHECKS
from crosscheck.draws import Arrays
from crosscheck.problem import Batched, Problem
from crosscheck.settings import DEFAULT_ALPHA
from reference_samplers.driver import Sampler


def problem_for(setup: Setup) -> Problem:
    """With its PyMC model, all that is known of the answer, and the built-in budgets."""
    definition, problem = setup.definition, _bare(setup)
    problem.name, problem.description = setup.name, setup.entry.description
    problem.calibration = _bare(setup.for_calibration())
    problem.augment = definition.augment
    if definition.exact and definition.exact_is_affordable(setup.dataset.data):
        problem.exact = partial(definition.exact, priors=setup.priors)
    if definition.published and setup.as_shipped:
        problem.published = definition.published()
    problem.options = {"alpha": DEFAULT_ALPHA / len(DEFAULT_SET)}
    nightly: dict[str, Any] = {"sbc_replicates": 10_000}
    nightly |= {"resolution": 0.01, "exact_resolution": 0.005}
    if setup.entry.scheme == "tuned":  # the other schemes share its PyMC model
        nightly["checks"] = [*DEFAULT_CHECKS, "posterior_sbc", "reference_sbc"]
    problem.profiles = {"quick": {"sbc_replicates": 1_000}, "nightly": nightly}
    return problem


def _bare(setup: Setup) -> Problem:
    sampler = setup.sampler
    return Problem(
        setup.definition.pymc_model(setup.dataset, setup.priors),
        partial(_draws, sampler),
        kernel={name: Batched(partial(sampler.step_many, name)) for name in sampler.blocks},
        reversible=sampler.reversible,
        standalone=sampler.standalone,
    )


def _draws(sampler: Sampler, data: Arrays, draws: int, rng: np.random.Generator) -> dict[str, Any]:
    chain = sampler.sample(data, draws, rng)
    return {**chain.draws, "acceptance": chain.acceptance}
