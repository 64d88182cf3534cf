"""Posterior predictive simulation."""

from collections.abc import Mapping

import numpy as np

from crosscheck.draws import Arrays

SIMULATIONS = 20_000  # a probability's standard error is then at most 0.4 percentage points


def spread_over(draws: Mapping[str, np.ndarray], count: int) -> Arrays:
    """`count` joint draws, evenly spaced over all chains, and repeated if there are fewer."""
    pooled = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}
    return {name: v[np.arange(count) * len(v) // count] for name, v in pooled.items()}


def new_observations(
    draws: Mapping[str, np.ndarray], known_sigma: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Draws of one further observation under the normal model."""
    posterior = spread_over(draws, 10 * SIMULATIONS)
    return rng.normal(posterior["mu"], posterior["sigma"] if known_sigma is None else known_sigma)
