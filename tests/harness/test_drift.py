"""Verdicts where no reference converges. benchmarks/hard_models.py makes the long studies."""

import shutil

import numpy as np
import pymc as pm
import pytest
from numpy_model import ExactFitter
from toys import draws_of, normal_model, normal_sampler, result

import crosscheck as cc
from benchmarks.classics import CLASSICS
from benchmarks.classics.special import FLOORED, TWO_MODES
from benchmarks.classics.tilts import slowest_tilt

pytestmark = pytest.mark.pymc
DRIFT = {"checks": ["sanity", "convergence", "drift"], "jobs": 1}


def check_classic(name, faulty, **options):
    classic = (CLASSICS | TWO_MODES)[name]
    return cc.check_sampler(classic.sampler(faulty), classic.model(), **classic.options, **options)


@pytest.mark.parametrize(
    ("name", "route"), [("schools_vague", "drift"), ("coal", "drift"), ("rj_edge", "agreement")]
)
def test_a_classic_gets_its_verdict_on_default_settings(name, route):
    right = check_classic(name, False, jobs=1)
    assert right.verdict == "pass"
    assert f"passed by {route}" in str(right) and "reparameterise" not in str(right)
    assert result(check_classic(name, True, jobs=1), route).verdict == "fail"


@pytest.mark.skipif(not shutil.which("jags"), reason="needs JAGS")
def test_jags_under_the_bugs_priors():
    assert check_classic("hearts", False, **DRIFT).verdict == "pass"
    assert check_classic("hearts", True, **DRIFT).verdict == "fail"


def test_a_sampler_that_never_enters_the_neck_fails():
    report = cc.check_sampler(FLOORED["schools"], CLASSICS["schools"].model(), **DRIFT)
    assert result(report, "drift").verdict == "fail"


def test_a_sampler_that_keeps_to_one_mode_does_not_pass():
    assert check_classic("two_modes_5", False, **DRIFT).verdict == "pass"
    assert check_classic("two_modes_5", True, **DRIFT).verdict != "pass"


def test_an_error_of_the_stated_size_along_the_slowest_direction_fails():
    stated = result(check_classic("coal", False, **DRIFT), "drift").resolution
    tilted = slowest_tilt("coal").of_size(stated)
    assert stated <= 0.1
    assert cc.check_sampler(tilted, CLASSICS["coal"].model(), **DRIFT).verdict == "fail"


def funnel(narrowing=1.0):
    def sampler(data, draws, rng):
        v = rng.normal(0, 3 * narrowing, draws)
        return {"v": v, "x": rng.normal(size=(draws, 2)) * np.exp(v / 2)[:, None]}

    return sampler


def funnel_model():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3) / 2), shape=2)
    return model


def test_stored_draws_of_a_funnel():
    model = funnel_model()
    short = cc.check_draws(draws_of(funnel(), model, 5_000), model, **DRIFT)
    assert "cannot resolve one in x[" in str(short) and "label" not in str(short)
    files = (draws_of(funnel(x), model, 65_000) for x in (1, 0.9))  # as many as that asks for
    right, wrong = (cc.check_draws(draws, model, jobs=1) for draws in files)
    assert (right.verdict, result(right, "agreement").verdict) == ("pass", "skipped")
    assert "v is too narrow" in result(wrong, "drift").reason


def test_workers_find_what_one_process_does():
    options = DRIFT | {"resolution": 0.3, "name": "funnel"}
    one, two = (cc.check_sampler(funnel(), funnel_model(), **options | {"jobs": n}) for n in (1, 2))
    assert result(one, "drift") == result(two, "drift")


@pytest.mark.parametrize(("power", "verdict"), [(2, "pass"), (2.6, "fail")])
def test_walls_and_no_gradient(power, verdict):
    def triangle(params, data):
        return 0.0 if 0 < params["low"] < params["high"] < 1 else -np.inf

    def sampler(data, draws, rng):
        high = rng.power(power, draws)
        return {"low": high * rng.random(draws), "high": high}

    model = cc.Density(triangle, {"low": 0.2, "high": 0.6})
    assert cc.check_sampler(sampler, model, resolution=0.2, **DRIFT).verdict == verdict


class NarrowFitter(ExactFitter):
    def sample(self, *arguments):
        chain = super().sample(*arguments)
        values = chain.draws["mu"]
        values += 0.2 * (values.mean() - values)
        return chain


@pytest.mark.parametrize(("scale", "verdict"), [(1, "pass"), (0.8, "fail"), (1.2, "fail")])
def test_a_fit_that_is_wrong_and_shows_no_sign_of_it_decides_nothing(scale, verdict):
    model = normal_model(y=[0.1, 0.7])
    model.fitter, model.key = NarrowFitter(model), "narrow"
    report = cc.check_sampler(
        normal_sampler(scale=scale), model, checks=["agreement", "drift"], jobs=1
    )
    assert report.verdict == result(report, "drift").verdict == verdict
    if scale == 1:
        assert "own draws of mu drift" in result(report, "agreement").reason


class TrappedFitter(ExactFitter):
    def sample(self, *arguments):
        chain = super().sample(*arguments)
        chain.draws["mu"] -= 20
        return chain


@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (0.15, "fail")])
def test_a_pilot_far_from_the_posterior_does_not_set_the_scale(shift, verdict):
    model = normal_model(y=[0.1, 0.9])
    model.fitter, model.key = TrappedFitter(model), "trapped"
    report = cc.check_sampler(normal_sampler(shift), model, checks=["agreement", "drift"], jobs=1)
    assert report.verdict == result(report, "drift").verdict == verdict


def test_a_count_on_a_ridge_with_its_rate():
    with pm.Model() as model:
        pm.Poisson("count", pm.Gamma("rate", 20, 0.01))

    def sampler(data, draws, rng):
        rate = rng.gamma(20, 100, draws)
        return {"rate": rate, "count": rng.poisson(rate)}

    assert cc.check_sampler(sampler, model, resolution=0.3, **DRIFT).verdict == "pass"


def test_a_mixture_is_told_the_line_that_gives_it_a_verdict():
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 10, shape=2)
        pm.NormalMixture("y", [0.5, 0.5], mu, 1, observed=np.repeat([-9.0, 9.0], 20))

    def sampler(data, draws, rng):
        return {"mu": rng.normal(np.array([-180, 180]) / 20.01, 20.01**-0.5, (draws, 2))}

    report = cc.check_sampler(sampler, model, **DRIFT)
    assert report.verdict == "inconclusive"
    assert 'add **cc.label_free("mu")' in result(report, "drift").reason
    assert "passed so far: sanity, convergence" in str(report)
    assert cc.check_sampler(sampler, model, **DRIFT, **cc.label_free("mu")).verdict == "pass"


@pytest.mark.parametrize(("faulty", "verdict"), [(False, "pass"), (True, "fail")])
def test_a_kernel_under_vague_priors_starts_from_our_own_chains(faulty, verdict):
    dyes = CLASSICS["dyes"]
    report = cc.check_kernel(
        model=dyes.model(), **dyes.kernel(faulty), checks=["invariance"], jobs=1
    )
    assert result(report, "invariance").verdict == verdict
    assert "starts are from the posterior" in result(report, "invariance").reason
