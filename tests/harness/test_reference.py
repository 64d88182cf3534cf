"""A reference that is itself wrong gives no pass, and fails no right sampler."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from toys import POSTERIOR, check_normal, draws_of, normal_model, normal_sampler, result

import crosscheck as cc


@pytest.mark.parametrize("fault", [{"shift": 9}, {"shift": 0.3}, {"scale": 0.8}])
def test_a_reference_that_breaks_the_score_identity_vouches_for_no_one(fault):
    wrong = normal_sampler(**fault)
    options = {"reference": draws_of(wrong, normal_model(), seed=7), "checks": POSTERIOR}
    assert check_normal(wrong, **options).verdict == "fail"
    right = check_normal(normal_sampler(), **options)
    assert right.verdict == "inconclusive"
    assert "not from this model's posterior" in result(right, "agreement").reason


@pytest.mark.pymc
def test_a_wall_in_the_density_is_no_fault_of_the_reference():
    with pm.Model() as model:
        pm.Potential("wall", pm.math.switch(pm.Normal("x") > 0, 0, -np.inf))

    def sampler(data, draws, rng):
        return {"x": np.abs(rng.normal(size=draws))}

    report = cc.check_sampler(sampler, model, reference=draws_of(sampler, model), jobs=1)
    assert report.verdict == "pass"


@pytest.mark.pymc
def test_a_mode_that_pymc_misses_does_not_fail_an_exact_sampler():
    with pm.Model() as model:  # a Mixture of MvNormals takes several times as long to compile
        x = pm.Flat("x", shape=30, initval=np.full(30, 0.2))
        modes = [np.log(share) - ((x - k) ** 2).sum() / 2 for share, k in ((0.9, 0), (0.1, 2))]
        pm.Potential("mixture", pm.math.logaddexp(*modes))

    def sampler(data, draws, rng):
        return {"x": rng.normal(size=(draws, 30)) + 2 * (rng.random((draws, 1)) < 0.1)}

    report = cc.check_sampler(sampler, model, checks=["agreement"], jobs=1)
    assert report.verdict == "inconclusive"
    assert "several modes" in result(report, "agreement").reason


@pytest.mark.pymc
def test_a_density_that_underflows_in_pymc_does_not_fail_an_exact_sampler():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001), observed=0)

    def sampler(data, draws, rng):
        return {"rate": rng.gamma(0.001 + data["y"], 1 / 1.001, draws)}

    report = cc.check_sampler(sampler, model, checks=["agreement"], jobs=1)
    # Where PyMC's density outlasts the underflow of the rate, our own chains can follow it.
    ends = not np.isfinite(model.compile_logp()({"rate_log__": -800.0}))
    assert report.verdict == ("inconclusive" if ends else "pass")
    assert ("floating point" if ends else "population") in result(report, "agreement").reason
    exact = {"rate": stats.gamma(0.001, scale=1 / 1.001)}
    assert cc.check_sampler(sampler, model, checks=["exact"], exact=exact, jobs=1).verdict != "fail"


def test_a_constant_alone_gives_no_pass():
    report = check_normal(normal_sampler(), variables=[], quantities={"one": lambda p, data: 1.0})
    assert report.verdict == "inconclusive"
    assert "nothing is judged but one" in str(report)
