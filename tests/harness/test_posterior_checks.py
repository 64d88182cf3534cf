import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from toys import (
    POSTERIOR,
    Y,
    autoregressive,
    check_normal,
    draws_of,
    normal_model,
    normal_model_in_pymc,
    normal_sampler,
    posterior,
    result,
)

import crosscheck as cc
from crosscheck.posterior import summaries

MEAN, SD = posterior({"y": Y})


@pytest.mark.pymc
def test_a_right_sampler_passes_against_pymc_on_default_settings():
    report = cc.check_sampler(normal_sampler(), normal_model_in_pymc(), jobs=1)
    assert report.verdict == "pass"
    ran = {c.name for c in report.run.subjects[0].checks if c.verdict == "pass"}
    assert ran == {"sanity", "convergence", "agreement", "drift", "score", "sbc"}
    assert result(report, "agreement").resolution <= 0.1
    row = report.findings.query("check == 'agreement' and quantity == 'mu' and statistic == 'mean'")
    assert row.reference.item() == pytest.approx(MEAN, abs=0.02 * SD)
    assert row.difference.item() == pytest.approx(
        (row.estimate - row.reference).item() / SD, rel=0.02
    )


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"shift": 0.1}, "mu is shifted by +0."),
        ({"shift": -0.1}, "mu is shifted by -0."),
        ({"scale": 1.07}, "mu is too wide"),
        ({"scale": 0.93}, "mu is too narrow"),
    ],
)
def test_the_smallest_promised_faults_fail_each_check_with_a_diagnosis(fault, words):
    exact = {"mu": stats.norm(MEAN, SD)}
    for check in ("agreement", "exact", "score"):
        report = check_normal(normal_sampler(**fault), checks=[check], exact=exact)
        assert report.verdict == "fail"
        assert words in result(report, check).reason
        assert "Usual causes" in result(report, check).reason


def test_the_size_of_a_fault_is_reported():
    report = check_normal(normal_sampler(shift=0.5, scale=1.2), checks=["agreement"])
    rows = report.findings.query("quantity == 'mu'").set_index("statistic")
    assert rows.difference["mean"] == pytest.approx(0.5, abs=4 * rows.error["mean"])
    assert rows.difference["sd"] == pytest.approx(np.log(1.2), abs=4 * rows.error["sd"])
    assert rows.difference["97.5%"] == pytest.approx(0.5 + 0.2 * 1.96, abs=0.15)


def test_a_wrong_shape_with_the_right_mean_and_sd_fails():
    def laplace(data, draws, rng):
        return {"mu": rng.laplace(MEAN, SD / 2**0.5, draws)}

    report = check_normal(laplace, checks=["agreement"])
    assert report.verdict == "fail"
    assert "mu has the wrong shape" in result(report, "agreement").reason


def test_rare_wild_draws_fail():
    def wild(data, draws, rng):
        return {"mu": rng.normal(MEAN, SD, draws) + 30 * (rng.random(draws) < 5e-4)}

    assert check_normal(wild, checks=["agreement"]).verdict == "fail"


@pytest.mark.pymc
def test_lost_dependence_fails_although_each_marginal_is_right():
    covariance = np.array([[1, 0.3], [0.3, 1]])
    with pm.Model() as model:
        pm.MvNormal("x", np.zeros(2), covariance)
    reference = draws_of(
        lambda d, n, rng: {"x": rng.multivariate_normal([0, 0], covariance, n)}, model
    )
    report = cc.check_sampler(
        lambda d, n, rng: {"x": rng.normal(size=(n, 2))}, model, reference=reference, jobs=1
    )
    assert "x[0] and x[1] have the wrong dependence" in result(report, "agreement").reason


def test_findings_do_not_depend_on_how_many_draws_are_tallied_at_once(monkeypatch):
    model = normal_model()
    ours, theirs = (draws_of(normal_sampler(), model, 16_384, seed=seed) for seed in (1, 2))
    whole = cc.check_draws(ours, model, reference=theirs, jobs=1).findings
    monkeypatch.setattr(summaries, "draws_at_once", lambda width: 64)
    in_parts = cc.check_draws(ours, model, reference=theirs, jobs=1).findings
    pd.testing.assert_frame_equal(in_parts, whole)


def test_a_slow_right_sampler_is_run_longer_and_passes():
    report = check_normal(autoregressive(0.98), checks=POSTERIOR)
    assert report.verdict == "pass"
    assert report.run.subjects[0].sides["subject"].draws > 400_000


@pytest.mark.parametrize("correlation", [-0.7, -0.95, 0.9j])
def test_an_overrelaxed_sampler_passes_unless_it_is_wrong(correlation):
    right = autoregressive(correlation)
    assert check_normal(right, checks=POSTERIOR).verdict == "pass"

    def shifted(data, draws, rng):
        return {"mu": right(data, draws, rng)["mu"] + 0.1 * posterior(data)[1]}

    assert result(check_normal(shifted, checks=POSTERIOR), "agreement").verdict == "fail"


def test_bad_mixing_is_inconclusive_and_says_what_to_change():
    report = check_normal(autoregressive(0.9999), max_draws=40_000)
    assert report.verdict == "inconclusive"
    assert result(report, "convergence").verdict == "inconclusive"
    assert "max_draws" in result(report, "agreement").reason


def test_a_spent_budget_is_no_pass():
    report = check_normal(normal_sampler(), max_draws=1_000, checks=POSTERIOR)
    assert report.verdict == "inconclusive"
    assert result(report, "agreement").resolution > 0.1


def test_a_chain_that_never_rejects_runs_away_and_fails():
    def runaway(data, draws, rng):
        return {"mu": rng.normal(size=draws).cumsum()}

    assert check_normal(runaway, checks=["agreement"]).verdict == "fail"


def test_checks_that_resolve_nothing_give_no_pass():
    assert check_normal(normal_sampler(), checks=["sanity", "sbc"]).verdict == "inconclusive"


@pytest.mark.pymc
@pytest.mark.parametrize("scale", [1.0, 1.07])
def test_quantiles_stand_in_where_moments_do_not_exist(scale):
    with pm.Model() as model:
        pm.Cauchy("x", 0, 1)
    reference = draws_of(lambda d, n, rng: {"x": rng.standard_cauchy(n)}, model, draws=50_000)
    report = cc.check_sampler(
        lambda d, n, rng: {"x": scale * rng.standard_cauchy(n)},
        model,
        reference=reference,
        checks=["agreement"],
        jobs=1,
    )
    assert report.verdict == ("pass" if scale == 1 else "fail")
    statistics = set(report.findings.query("quantity == 'x'").statistic)
    assert {"50%", "IQR"} <= statistics
    assert not {"mean", "sd"} & statistics


@pytest.mark.parametrize("form", [(MEAN, SD), {"mean": MEAN, "sd": SD}, cc.Exact(MEAN, SD)])
def test_exact_values_alone_can_give_a_pass(form):
    assert check_normal(normal_sampler(), checks=["exact"], exact={"mu": form}).verdict == "pass"


def test_wrong_exact_values_do_not_fail_a_right_sampler():
    report = check_normal(
        normal_sampler(), exact={"mu": (MEAN + SD, SD)}, checks=["agreement", "exact"]
    )
    assert report.verdict == "inconclusive"
    assert "one of them is wrong" in result(report, "exact").reason


def test_a_reference_that_contradicts_the_exact_values_does_not_fail_a_right_sampler():
    wrong = draws_of(normal_sampler(shift=0.5), normal_model())
    report = check_normal(
        normal_sampler(), reference=wrong, exact={"mu": (MEAN, SD)}, checks=[*POSTERIOR, "exact"]
    )
    assert report.verdict == "inconclusive"


def test_published_means_fail_the_sampler_only_if_the_reference_agrees_with_them():
    def verdict(sampler, mean):
        table = pd.DataFrame({"mean": [mean], "mc_error": [0.005]}, index=["mu"])
        return result(check_normal(sampler, checks=["published"], published=table), "published")

    assert verdict(normal_sampler(), MEAN + 0.004).verdict == "pass"
    assert verdict(normal_sampler(), 0.4).verdict == "pass"  # 0.38, rounded
    assert verdict(normal_sampler(shift=0.4), MEAN).verdict == "fail"
    misprint = verdict(normal_sampler(), 0.912)
    assert misprint.verdict == "skipped"
    assert "the model or the table" in misprint.reason


@pytest.mark.pymc
def test_score_is_skipped_where_the_density_jumps():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Potential("step", pm.math.switch(x > 0, np.log(3), 0))

    def sampler(data, draws, rng):
        return {"x": np.abs(rng.normal(size=draws)) * np.where(rng.random(draws) < 0.75, 1, -1)}

    report = cc.check_sampler(sampler, model, reference=draws_of(sampler, model), jobs=1)
    assert report.verdict == "pass"
    assert "jumps" in result(report, "score").reason
    assert "Potential" in result(report, "sbc").reason


def test_findings_depend_on_the_seed_and_on_nothing_else():
    first, again, other = (check_normal(normal_sampler(), seed=seed).findings for seed in (3, 3, 4))
    pd.testing.assert_frame_equal(first, again)
    assert not first.estimate.dropna().equals(other.estimate.dropna())


@pytest.mark.parametrize(("scale", "verdict"), [(1.0, "pass"), (1.07, "fail")])
def test_the_sd_of_a_spike_and_slab_is_resolved(scale, verdict):
    def draws(scale, seed):
        rng, shape = np.random.default_rng(seed), (4, 200_000)
        return {"effect": (rng.random(shape) < 0.03) * rng.normal(0, scale, shape)}

    assert cc.compare(draws(scale, 1), draws(1, 2)).verdict == verdict
    few = {"effect": draws(scale, 1)["effect"][:, :5_000]}
    assert cc.compare(few, draws(1, 2)).verdict == "inconclusive"


@pytest.mark.pymc
def test_a_deterministic_that_the_sampler_does_not_return_is_tested():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Normal("a", shape=60).sum())

    def sampler(data, draws, rng, common=0.0):
        return {"a": rng.normal(size=(draws, 60)) + common * rng.normal(size=(draws, 1))}

    reference = draws_of(sampler, model, 8_000)
    report = cc.check_sampler(lambda *a: sampler(*a, 0.07), model, reference=reference, jobs=1)
    assert "total is too wide" in result(report, "agreement").reason


def test_a_quantity_that_is_never_a_number_is_refused():
    with pytest.raises(cc.InputError, match="q is NaN"):
        check_normal(normal_sampler(), variables=[], quantities={"q": lambda params, data: np.nan})
