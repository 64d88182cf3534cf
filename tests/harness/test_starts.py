"""The tests of a kernel where the model cannot be simulated, or has no data."""

import math

import numpy as np
import pytest
from numpy_model import ExactFitter, NormalMean
from scipy.signal import lfilter
from toys import Y, draws_of, normal_sampler, posterior, result

import crosscheck as cc
from crosscheck.errors import Unsound
from crosscheck.posterior.population import Population
from crosscheck.simulation.confirmation import ALLOWANCE, Suspect
from crosscheck.target import ReferenceChain

VAGUE = 1e6
CHECKS = ["invariance", "two_sample", "rank"]


class FlawedFitter(ExactFitter):
    """Its draws are shifted by `bias` sds, and have this correlation."""

    def __init__(self, model, bias=0.0, correlation=0.0):
        self.model, self.bias, self.correlation = model, bias, correlation

    def sample(self, tuning, draws, rng, starts, observed):
        mean, sd = posterior(self.model.data, VAGUE)
        noise = rng.normal(size=draws)
        noise[1:] *= (1 - self.correlation**2) ** 0.5
        z = self.bias + lfilter([1], [1, -self.correlation], noise)
        return ReferenceChain({"mu": mean + sd * z}, divergences=0, gradients=0, seconds=0)


class BrokenFitter(ExactFitter):
    def sample(self, *_):
        raise RuntimeError("no fit")


def vague_model(fitter=ExactFitter, y=Y, **flaws):
    model = NormalMean(y, prior_sd=VAGUE)
    model.fitter = fitter(model, **flaws)
    model.key += repr((fitter.__name__, flaws))
    return model


def gibbs(shift=0.0):
    def step(state, data, rng):
        mean, sd = posterior(data, VAGUE)
        return {"mu": rng.normal(mean + shift * sd, sd)}

    return cc.Batched(step)


def check(kernel, model, name="invariance", **options):
    report = cc.check_kernel(kernel, model, checks=[name], **{"jobs": 1} | options)
    return result(report, name)


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (0.15, "fail")])
def test_a_vague_prior_gives_way_to_the_posterior(name, shift, verdict):
    found = check(gibbs(shift), vague_model(), name, reversible=True)
    assert (found.verdict, found.details["starts"]) == (verdict, "posterior")
    assert "from the posterior of the observed data" in found.reason
    assert ("on other data would not show (the prior is too vague" in found.reason) == (not shift)


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (0.15, "fail")])
def test_a_target_with_no_data_starts_from_its_prior(name, shift, verdict):
    kernel = cc.Batched(lambda state, data, rng: {"mu": rng.normal(shift, 1, state["mu"].shape)})
    found = check(kernel, NormalMean(), name, reversible=True)
    assert (found.verdict, found.details["starts"]) == (verdict, "prior")


@pytest.mark.pymc
@pytest.mark.parametrize("soft", [False, True])
def test_a_potential_is_not_ignored_in_a_target_with_no_data(soft):
    import pymc as pm

    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Potential("term", 2 * x if soft else pm.math.switch(x > 0, 0, -np.inf))

    def draw(rng, shape):
        return {"x": rng.normal(2, 1, shape) if soft else np.abs(rng.normal(size=shape))}

    kernel = cc.Batched(lambda state, data, rng: draw(rng, state["x"].shape))
    found = check(kernel, model, reference=draw(np.random.default_rng(0), (4, 2_000)))
    assert (found.verdict, found.details["starts"]) == ("pass", "posterior" if soft else "prior")


def test_the_faulty_block_is_named_and_workers_change_nothing():
    blocks = {"idle": cc.Batched(lambda state, data, rng: state), "draw": gibbs(0.3)}
    options = {"checks": ["exact", "invariance"], "replicates": 10_000, "resolution": 0.3}
    mean, sd = posterior({"y": Y}, VAGUE)
    options["exact"] = {"mu": {"mean": mean, "sd": sd}}
    alone, shared = (
        result(cc.check_kernel(blocks, vague_model(), jobs=jobs, **options), "invariance")
        for jobs in (1, 2)
    )
    assert (alone.verdict, alone.details["blamed"]) == ("fail", ["draw"])
    assert shared == alone


@pytest.mark.parametrize(("noise", "verdict"), [(1.0, "pass"), (1.6, "fail")])
def test_a_latent_entry_is_drawn_before_the_test(noise, verdict):
    mean, sd = posterior({"y": Y}, VAGUE)
    blocks = {
        "mu": lambda state, data, rng: {"mu": rng.normal((mean + state["z"]) / 2, sd / 2**0.5)},
        "z": lambda state, data, rng: {"z": rng.normal(state["mu"], noise * sd)},
    }
    found = check(blocks, vague_model(), init=lambda *_: {"z": 50.0}, replicates=10_000)
    assert found.verdict == verdict, found.reason


@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (0.3, "fail")])
def test_a_given_reference_serves_where_there_is_no_fit(shift, verdict):
    model = vague_model(BrokenFitter)
    reference = draws_of(normal_sampler(prior_sd=VAGUE), model, 2_000)
    assert check(gibbs(shift), model, reference=reference).verdict == verdict


@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (0.3, "fail")])
def test_our_own_chains_serve_where_there_is_neither(shift, verdict):
    assert check(gibbs(shift), vague_model(BrokenFitter)).verdict == verdict


def unsound(*_):
    raise Unsound("no fit")


def test_without_a_fit_or_enough_given_draws_both_causes_are_named(monkeypatch):
    monkeypatch.setattr(Population, "independent_draws", unsound)
    model = vague_model(BrokenFitter)
    found = check(gibbs(), model, reference=draws_of(normal_sampler(prior_sd=VAGUE), model, 200))
    assert found.verdict == "skipped"
    assert "too vague" in found.reason
    assert "no fit" in found.reason


@pytest.mark.parametrize("name", CHECKS)
def test_a_wrong_reference_convicts_no_kernel(name):
    reference = draws_of(normal_sampler(shift=0.3, prior_sd=VAGUE), model := vague_model(), 4_000)
    assert check(gibbs(), model, name, reference=reference, reversible=True).verdict == "pass"


def test_starts_that_do_not_follow_the_density_convict_no_kernel():
    found = check(gibbs(), vague_model(FlawedFitter, bias=0.3))
    assert found.verdict == "inconclusive"
    assert "do not follow the model's density" in found.reason


def test_a_kernel_that_finds_a_mode_which_the_starts_lack_is_not_failed():
    model = cc.Density(lambda params, data: -((abs(params["x"]) - 500) ** 2) / 2, {"x": 500.0})
    reference = {"x": np.random.default_rng(0).normal(500, 1, (4, 1_000))}

    def step(state, data, rng):
        return {"x": rng.normal(500 if rng.random() < 0.5 else -500)}

    target = cc.backends.as_target(model)
    target.fitter = BrokenFitter(target)
    found = check(step, target, reference=reference, replicates=2_000)
    assert found.verdict == "inconclusive"
    assert "that the starts lack" in found.reason


def test_the_second_test_holds_its_level_on_correlated_and_biased_starts():
    rng, level = np.random.default_rng(0), 0.1
    noise = lfilter([1], [1, -0.6], rng.normal(0, 0.8, (400, 4_000)))
    alarms = 0
    for values in (noise + ALLOWANCE) / 3:
        suspect = Suspect(np.asarray, level)
        if not suspect.judge([values[:1_000]], last=False):
            suspect.judge(np.split(values, [1_000]), last=True)
        alarms += suspect.confirmed
    assert alarms <= level * len(noise)


def overflowing(state, data, rng):
    """A right Metropolis step, whose exponential overflows far from the posterior."""
    mean, sd = posterior(data, VAGUE)
    old, new = state["mu"], state["mu"] + 2.4 * sd * rng.normal()
    ratio = math.exp(((old - mean) ** 2 - (new - mean) ** 2) / (2 * sd**2))
    return {"mu": new if rng.random() < ratio else old}


@pytest.mark.parametrize(
    ("fitter", "verdict"),
    [(ExactFitter, "pass"), (BrokenFitter, "pass"), (BrokenFitter, "inconclusive")],
)
def test_a_right_kernel_is_not_blamed_for_overflow_at_our_start(fitter, verdict, monkeypatch):
    if verdict == "inconclusive":
        monkeypatch.setattr(Population, "independent_draws", unsound)
    found = check(overflowing, vague_model(fitter, Y + 1_500), "sanity")
    assert found.verdict == verdict
    assert "from our own start" in found.reason
    assert "OverflowError" in found.reason


def test_a_kernel_that_also_breaks_down_in_the_posterior_fails():
    assert check(lambda *_: {"mu": math.exp(1e3)}, vague_model(), "sanity").verdict == "fail"
