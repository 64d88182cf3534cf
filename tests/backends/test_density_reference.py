"""The reference of a `Density`: exact, sparing of calls, and aware of what it cannot sample."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import stats

import crosscheck as cc
from crosscheck.backends import as_target
from crosscheck.backends.density.moves import Walker
from crosscheck.backends.density.slice_sampler import stalls
from crosscheck.backends.density.student import Student
from crosscheck.posterior.reference import CHAINS, PILOT_CHAIN
from crosscheck.target import Tuning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def chain_of(model, draws=2_048, method="steps", seed=0):
    target, rng = as_target(model), np.random.default_rng(seed)
    start = partial(target.dispersed_start, rng, best=False)
    chain = target.fitter.sample(Tuning(method), draws, rng, start, None)
    return target.constrain(chain.draws), chain


def assert_follows(draws, law):
    """The shares of draws below its quantiles are right, within 5 errors of at most 0.03."""
    cuts = law.ppf([0.1, 0.5, 0.75])
    shares = (draws.reshape(32, -1, 1) <= cuts).mean(axis=1)
    assert (stats.sem(shares) < 0.03).all()
    assert (np.abs(shares.mean(axis=0) - law.cdf(cuts)) < 5 * stats.sem(shares)).all()


def funnel(params, data):
    v, x = params["v"], params["x"]
    return -((v / 3) ** 2 + len(x) * v + x @ x * math.exp(-v)) / 2


def two_modes(share):
    def log_density(params, data):
        near, far = params["x"], params["x"] - 10
        return np.logaddexp(-near @ near / 2, math.log(share) - far @ far / 2)

    return cc.Density(log_density, {"x": np.zeros(5)})


@pytest.mark.parametrize("move", ["axis", "ellipse"])
def test_a_move_keeps_the_density_however_badly_it_is_tuned(move):
    """One move from each of many exact draws, of a gamma with a wall, a normal and a bystander."""

    def log_density(x):
        return math.log(x[0]) - x[0] - (x[2] - x[0]) ** 2 / 2 if x[0] > 0 else math.nan

    rng, count = np.random.default_rng(0), 10_000
    first = rng.gamma(2, size=count)
    starts, ends = np.c_[first, np.ones(count), rng.normal(first)], []
    fit = Student(np.array([3.0, -1.0]), np.array([[0.6, 0.2], [-1.0, 2.0]]), degrees=3)
    walker = Walker(log_density, starts[0], rng)
    for start in starts:
        walker.point, walker.density = start, log_density(start)
        walker.along_axis(0, 1.5) if move == "axis" else walker.along_ellipse(np.array([0, 2]), fit)
        ends.append(walker.point)
    first, bystander, second = np.transpose(ends)
    assert (bystander == 1).all()
    assert np.abs(first - starts[:, 0]).mean() > 0.3
    for of in (np.log, np.square, lambda x: np.abs(x - 2)):
        assert stats.ttest_rel(of(first), of(starts[:, 0])).pvalue > 1e-4
    assert stats.ttest_rel((second - first) ** 2, (starts[:, 2] - starts[:, 0]) ** 2).pvalue > 1e-4


def test_a_far_thin_ridge_on_wild_scales_takes_few_calls():
    rng, size, draws = np.random.default_rng(1), 6, 2_048
    turn = np.linalg.qr(rng.normal(size=(size, size))).Q * np.geomspace(1, 1e-3, size)
    whiten = np.linalg.inv(np.geomspace(1e-6, 1e6, size)[:, None] * turn)
    calls = (count for count in range(10**9))  # a generator cannot be copied, so this one counts

    def log_density(params, data):
        next(calls)
        z = whiten @ (params["x"] - 100)
        return -z @ z / 2

    natural, chain = chain_of(cc.Density(log_density, {"x": np.zeros(size)}), draws)
    for z in whiten @ (natural["x"] - 100).T:
        assert_follows(z, stats.norm())
    assert chain.divergences == 0
    assert next(calls) < 12 * draws  # the warm-up included


def test_leaps_keep_the_density_between_other_moves():
    def log_density(x):
        return np.where(x > 0, np.log(np.abs(x)) - x, np.nan)[..., 0]

    walker, chain = Walker(log_density, np.ones(1), np.random.default_rng(0)), []
    for step, _ in enumerate(walker.leaps(Student(np.zeros(1), np.ones((1, 1)), 2), 16_384)):
        chain.append(walker.point[0])
        if step % 2:
            walker.along_axis(0, 3.0)
    assert_follows(np.array(chain), stats.gamma(2))


@pytest.mark.parametrize(
    ("log_density", "start", "bounds", "law"),
    [
        (lambda x: -math.log1p(x * x), 0.0, None, stats.cauchy()),
        (lambda x: 0.0 if 3 < x < 3.001 else -np.inf, 3.0005, None, stats.uniform(3, 0.001)),
        (lambda x: -0.5 * math.log(x * (1 - x)), 0.5, (0, 1), stats.beta(0.5, 0.5)),
        (lambda x: x * math.log(5_000) - math.lgamma(x + 1), 1, (0, None), stats.poisson(5_000)),
        (lambda x: [0.0, 0.0, 0.0, 0.0][x], 0, (0, 3), stats.randint(0, 4)),
    ],
    ids=["heavy tails", "walls", "poles", "count", "label"],
)
def test_draws_follow_the_density(log_density, start, bounds, law):
    model = cc.Density(
        lambda params, _: log_density(params["x"]), {"x": start}, None, {"x": bounds}
    )
    assert_follows(chain_of(model)[0]["x"], law)


@pytest.mark.pymc  # for nutpie, whose oldest version is tried with PyMC's
def test_many_elements_with_a_gradient_go_to_nuts():
    def log_density(params, data):
        return np.sum(2 * np.log(params["x"]) - params["x"])

    start, bounds = {"x": np.ones(20)}, {"x": (0, None)}
    model = cc.Density(log_density, start, None, bounds, lambda p, _: {"x": 2 / p["x"] - 1})
    natural, chain = chain_of(model, 512, "nuts")
    assert chain.gradients > 1
    assert_follows(natural["x"].ravel(), stats.gamma(3))


def test_a_stall_is_counted_where_one_element_keeps_to_a_narrow_range():
    chain = np.random.default_rng(0).normal(size=(1_024, 3))
    assert stalls(chain) == 0
    chain[128:256, 1] = 0.5 + chain[128:256, 1] / 100
    assert stalls(chain) == 2


def test_a_funnel_stalls_some_chain_of_a_pilot():
    """One short chain may never go deep into the neck."""
    model = cc.Density(funnel, {"v": 0.0, "x": np.ones(9)})
    assert any(chain_of(model, PILOT_CHAIN, seed=seed)[1].divergences for seed in range(CHAINS))


@pytest.mark.parametrize(
    ("model", "found"),
    [
        (two_modes(0.02), True),
        (two_modes(1e-6), False),
        (cc.Density(funnel, {"v": 0.0, "x": np.ones(5)}), False),
    ],
    ids=["a small mode", "a negligible one", "a funnel's neck"],
)
def test_only_a_mode_with_mass_is_found(model, found):
    target, rng = as_target(model), np.random.default_rng(0)
    seen = {name: rng.normal(size=(200, *x.shape)) for name, x in target.start.items()}
    modes = target.other_modes(seen, rng)
    assert (modes is not None) == found
    if found:  # one draw from that mode
        assert modes["x"].shape == (1, 5)
        assert 0.001 < stats.chi2(5).cdf(((modes["x"] - 10) ** 2).sum()) < 0.999


def test_a_sampler_that_keeps_to_the_mode_of_the_start_does_not_pass():
    def stuck(data, draws, rng):
        return {"x": rng.normal(size=(draws, 5))}

    report = cc.check_sampler(stuck, two_modes(0.5), resolution=0.5, jobs=1)
    assert report.verdict == "inconclusive"
    assert "several modes" in " ".join(str(report).split())
