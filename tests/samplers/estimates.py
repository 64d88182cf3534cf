"""Monte Carlo errors for the samplers' tests."""

import numpy as np

LIMIT = 4.75
"""Standard errors. A right sampler passes 1,000 comparisons about 199 times in 200."""


def batch_error(values, batches=100):
    """The standard error of the mean of a chain."""
    means = values.reshape(batches, -1, *values.shape[1:]).mean(axis=1)
    return means.std(axis=0, ddof=1) / np.sqrt(batches)


def efficiency(values):
    """Effective draws for each draw."""
    return values.var(axis=0) / batch_error(values) ** 2 / len(values)


def assert_mean(values, expected, error=0.0):
    """`error` is the standard error of `expected`."""
    z = (values.mean(axis=0) - expected) / np.hypot(batch_error(values), error)
    assert np.abs(z).max() < LIMIT, z


def assert_moments(values, mean, sd):
    assert_mean(values, mean)
    assert_mean((values - mean) ** 2, sd**2)
