"""No pass for a sampler that leaves out a part of the posterior which our kernel misses too."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import gammaln, softmax
from toys import result

import crosscheck as cc

pytestmark = pytest.mark.pymc
DRIFT = {"checks": ["drift"], "resolution": 0.3, "jobs": 1}


@pytest.mark.parametrize(("frozen", "verdict"), [(False, "pass"), (True, "fail")])
def test_a_table_with_fixed_margins(frozen, verdict):
    with pm.Model() as model:
        table = pm.Poisson("table", np.full((2, 2), 5), initval=10 * np.eye(2, dtype=int))
        kept = pm.math.eq(table.sum(0), 10).all() & pm.math.eq(table.sum(1), 10).all()
        pm.Potential("margins", pm.math.switch(kept, 0, -np.inf))

    def sampler(data, draws, rng):
        k = np.full(draws, 10) if frozen else rng.hypergeometric(10, 10, 10, draws)
        return {"table": np.transpose([[k, 10 - k], [10 - k, k]], (2, 0, 1))}

    assert cc.check_sampler(sampler, model, **DRIFT).verdict == verdict


def test_a_variable_that_neither_side_can_move():
    def log_density(params, data):
        return -(params["x"] ** 2) / 2 if params["a"] + params["b"] == 30 else -np.inf

    def sampler(data, draws, rng):
        return {"a": np.full(draws, 5), "b": np.full(draws, 25), "x": rng.normal(size=draws)}

    model = cc.Density(log_density, {"a": 5, "b": 25, "x": 0.0}, bounds={"a": (0, 30)})
    report = cc.check_sampler(sampler, model, **DRIFT | {"checks": ["agreement"]})
    assert report.verdict == "inconclusive"
    assert "a never changes" in result(report, "agreement").reason


def test_one_phase_of_coupled_spins():
    with pm.Model() as model:
        total = (2 * pm.Bernoulli("z", 0.5, shape=20) - 1).sum()
        pm.Potential("coupling", total**2 / 10)
    up = np.arange(11, 21)
    chances = softmax((2 * up - 20) ** 2 / 10 - gammaln(up + 1) - gammaln(21 - up))

    def sampler(data, draws, rng):
        spins = np.arange(20) < rng.choice(up, (draws, 1), p=chances)
        return {"z": rng.permuted(spins.astype(int), axis=1)}

    report = cc.check_sampler(sampler, model, **DRIFT)
    assert "never go near z[" in result(report, "drift").reason


def two_modes(widths):
    """The one at -10 holds 30%, and has unit sds."""
    centre = np.eye(len(widths))[0] * 10
    x = pm.Flat("x", shape=len(widths))
    first = np.log(0.3) - ((x + centre) ** 2).sum() / 2
    second = np.log(0.7 / np.prod(widths)) - (((x - centre) / widths) ** 2).sum() / 2
    pm.Potential("modes", pm.math.logaddexp(first, second))
    return x, lambda draws, rng: rng.normal(-centre, 1, (draws, len(widths)))


def test_a_mode_that_is_low_because_it_is_wide():
    with pm.Model() as model:
        _, first = two_modes(np.r_[1, np.full(9, 10.0)])
    report = cc.check_sampler(lambda data, *rest: {"x": first(*rest)}, model, **DRIFT)
    assert report.verdict != "pass"


@pytest.mark.parametrize(("slope", "passes"), [(0.05, False), (0, True)])
def test_a_mode_of_an_unjudged_variable_matters_if_it_moves_a_judged_one(slope, passes):
    with pm.Model() as model:
        x, first = two_modes(np.ones(4))
        pm.Normal("y", slope * x[0])

    def sampler(data, draws, rng):
        x = first(draws, rng)
        return {"x": x, "y": rng.normal(slope * x[:, 0])}

    assert bool(cc.check_sampler(sampler, model, variables=["y"], **DRIFT)) == passes
