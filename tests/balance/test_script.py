"""The scripted generator must have the laws, shapes and types of NumPy's own."""

import numpy as np
import pytest
from scipy import stats

from crosscheck.balance.script import Script

DRAWS = 1_000
COVARIANCE = [[2.0, -0.9], [-0.9, 1.0]]
CALLS = {
    "random": (),
    "uniform": (-1, 3),
    "standard_normal": (),
    "normal": (1, 2),
    "lognormal": (0.3, 0.5),
    "standard_exponential": (),
    "exponential": (2.5,),
    "standard_gamma": (0.7,),
    "gamma": (3, 2),
    "chisquare": (3,),
    "beta": (2, 5),
    "standard_t": (3,),
    "standard_cauchy": (),
    "laplace": (1, 2),
    "logistic": (1, 2),
    "gumbel": (1, 2),
    "weibull": (1.7,),
    "pareto": (2.5,),
    "power": (2.5,),
    "rayleigh": (2,),
    "triangular": (1, 2, 5),
    "wald": (2, 3),
    "vonmises": (2.5, 1.5),
    "f": (3, 7),
    "noncentral_chisquare": (3, 2),
    "noncentral_f": (3, 7, 2),
    "multivariate_normal": ([1, -1], COVARIANCE),
    "dirichlet": ([0.8, 3, 2],),
    "integers": (2, 7),
    "binomial": (7, 0.3),
    "poisson": (3.3,),
    "negative_binomial": (3, 0.4),
    "geometric": (0.3,),
    "hypergeometric": (5, 9, 6),
    "multinomial": (6, [0.2, 0.5, 0.3]),
    "choice": ([3.0, 1.0, 7.0],),
}


def scripted():
    normals = np.random.default_rng(1)

    def take(shape):
        return normals.standard_normal(shape) if shape else normals.standard_normal()

    return Script(take, take)


def assert_same_law(ours, theirs):
    ours, theirs = (np.reshape(each, (len(each), -1)).astype(float) for each in (ours, theirs))
    weights = np.c_[np.eye(ours.shape[1]), np.arange(1, ours.shape[1] + 1) ** 2]
    for first, second in zip((ours @ weights).T, (theirs @ weights).T, strict=True):
        assert stats.ks_2samp(first, second, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize("method", CALLS)
def test_each_method_is_numpys(method):
    ours, theirs = (getattr(rng, method) for rng in (scripted(), np.random.default_rng(2)))
    many, wanted = (draw(*CALLS[method], size=DRAWS) for draw in (ours, theirs))
    assert (many.shape, many.dtype) == (wanted.shape, wanted.dtype)
    assert_same_law(many, wanted)
    assert_same_law([ours(*CALLS[method]) for _ in range(60)], wanted)
    assert np.shape(ours(*CALLS[method])) == np.shape(theirs(*CALLS[method]))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.binomial(1, [0.1, 0.7]),
        lambda rng: rng.gamma([1.0, 4.0], [[1.0], [3.0]]),
        lambda rng: rng.normal([0, 5], [1, 2]),
        lambda rng: rng.integers(3, endpoint=True),
        lambda rng: rng.choice(3, p=[0.1, 0.6, 0.3]),
        lambda rng: rng.choice(4, 2, replace=False, p=[0.1, 0.5, 0.3, 0.1]),
        lambda rng: rng.permutation(3),
        lambda rng: rng.multivariate_normal([0, 0], [[1, 1], [1, 1]]).round(6),
    ],
)
def test_other_forms_of_call(draw):
    ours, theirs = scripted(), np.random.default_rng(2)
    assert_same_law(*([draw(rng) for _ in range(1_000)] for rng in (ours, theirs)))
