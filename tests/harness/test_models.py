"""Models as people write them, each against PyMC's own fit unless its test says otherwise."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import special, stats
from toys import Y, draws_of, normal_model_in_pymc, normal_sampler, result

import crosscheck as cc
from crosscheck.backends.pymc import fitter

pytestmark = pytest.mark.pymc


def verdicts(report):
    return {check.name: check.verdict for check in report.run.subjects[0].checks}


def test_dims_data_pandas_and_several_observed_variables():
    frame = pd.DataFrame({"y": [0.1, 0.9, -0.5, 2.0], "team": [0, 1, 0, 1]})
    with pm.Model(coords={"team": ["England", "Wales"]}) as model:
        att = pm.Normal("att", dims="team")
        pm.Deterministic("gap", att[0] - att[1])
        pm.Normal("y", att[pm.Data("who", frame.team)], 1, observed=frame.y)
        pm.Normal("z", att, 1, observed=pm.Data("z_data", [0.5, 0.0]))

    def sampler(data, draws, rng, shift=0.0):
        att = rng.normal(
            (np.bincount(data["who"], data["y"]) + data["z_data"]) / 4, 0.5, (draws, 2)
        )
        return {"att": att + np.array([shift, 0]), "gap": att[:, 0] - att[:, 1], "extra": "ignored"}

    right = cc.check_sampler(sampler, model, jobs=1)
    assert (right.verdict, verdicts(right)["sbc"]) == ("pass", "pass")
    assert {"att[England]", "att[Wales]", "gap"} <= set(right.findings.quantity)
    wrong = cc.check_sampler(lambda d, n, rng: sampler(d, n, rng, 0.05), model, jobs=1)
    assert "att[England] is shifted" in result(wrong, "agreement").reason


def test_bounded_simplex_zero_sum_and_matrix_variables():
    with pm.Model() as model:
        pm.Binomial("k", 10, pm.Beta("p", 2, 2), observed=3)
        pm.Multinomial("counts", 12, pm.Dirichlet("w", np.ones(3)), observed=[2, 4, 6])
        pm.Deterministic("total", pm.ZeroSumNormal("e", shape=3).sum())
        pm.Normal("m", np.arange(6).reshape(2, 3), 1)
        pm.Uniform("u", 0, pm.Gamma("top", 3, 1))

    def sampler(data, draws, rng):
        e, top = rng.normal(size=(draws, 3)), rng.gamma(3, size=draws)
        e -= e.mean(axis=1, keepdims=True)
        return {
            "p": rng.beta(2 + data["k"], 12 - data["k"], draws),
            "w": rng.dirichlet(1 + data["counts"], draws),
            "e": e,
            "total": np.zeros(draws),
            "m": rng.normal(np.arange(6).reshape(2, 3), 1, (draws, 2, 3)),
            "top": top,
            "u": rng.uniform(0, top),
        }

    report = cc.check_sampler(sampler, model, jobs=1)
    assert report.verdict == verdicts(report)["sbc"] == verdicts(report)["score"] == "pass"
    assert "m[1,2]" in set(report.findings.quantity)


def test_a_covariance_matrix():
    with pm.Model() as model:
        pm.LKJCholeskyCov("packed", n=2, eta=2, sd_dist=pm.Gamma.dist(5, 5))

    def sampler(data, draws, rng):
        sds, r = rng.gamma(5, 0.2, (draws, 2)), 2 * rng.beta(2, 2, draws) - 1
        return {
            "packed": np.c_[sds[:, 0], sds[:, 1] * r, sds[:, 1] * np.sqrt(1 - r**2)],
            "packed_corr": np.moveaxis([[r**0, r], [r, r**0]], -1, 0),
        }

    assert cc.check_sampler(sampler, model, resolution=0.2, jobs=1).verdict == "pass"


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_missing_observations():
    def sampler(data, draws, rng):
        missing = np.isnan(data["y"])
        mu = normal_sampler()({"y": data["y"][~missing]}, draws, rng)["mu"]
        return {"mu": mu, "y_unobserved": rng.normal(mu[:, None], 1, (draws, missing.sum()))}

    report = cc.check_sampler(
        sampler, normal_model_in_pymc(np.array([0.3, np.nan, 1.1, np.nan])), jobs=1
    )
    assert report.verdict == verdicts(report)["sbc"] == verdicts(report)["score"] == "pass"


@pytest.mark.parametrize(("bias", "verdict"), [(0, "pass"), (0.8, "fail")])
def test_discrete_and_continuous_variables_together(bias, verdict):
    with pm.Model() as model:
        mu = pm.Normal("mu", pm.Categorical("z", [0.2, 0.3, 0.5]), 1)
        pm.Normal("y", mu, 1, observed=0.7)

    def sampler(data, draws, rng):
        z = np.arange(3)
        weights = special.softmax(np.log([0.2, 0.3, 0.5]) - (data["y"] - z) ** 2 / 4 + bias * z)
        z = rng.choice(3, draws, p=weights)
        return {"z": z, "mu": rng.normal((z + data["y"]) / 2, 0.5**0.5)}

    assert cc.check_sampler(sampler, model, resolution=0.25, jobs=1).verdict == verdict


def test_a_bound_set_by_the_data():
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("top", 8, 1, initval=5), observed=[1.0, 2.0, 3.0])

    def sampler(data, draws, rng):
        return {"top": max(1, data["y"].max()) * (1 + rng.pareto(11, draws))}

    report = cc.check_sampler(sampler, model, resolution=0.25, jobs=1)
    assert (report.verdict, verdicts(report)["score"]) == ("pass", "skipped")


def test_a_sampler_that_gives_only_an_sd_is_judged_on_that():
    with pm.Model() as model:
        sd = pm.Deterministic("sd", pm.InverseGamma("variance", 5, 4) ** 0.5)
        pm.Normal("y", 0, sd, observed=Y)

    def sampler(data, draws, rng, shape=7):
        return {"sd": ((4 + data["y"] @ data["y"] / 2) / rng.gamma(shape, size=draws)) ** 0.5}

    report = cc.check_sampler(sampler, model, jobs=1)
    assert report.verdict == verdicts(report)["sbc"] == "pass"
    assert verdicts(report)["score"] == "pass"  # on the variance, which is recovered
    assert "not judged" not in result(report, "agreement").precision
    assert "log-likelihood" in {finding.quantity for finding in result(report, "sbc").findings}
    assert (
        cc.check_sampler(lambda d, n, rng: sampler(d, n, rng, 6.5), model, jobs=1).verdict == "fail"
    )


def improper():
    pm.Normal("y", pm.Flat("mu"), 1, observed=Y)


def without_simulator():
    pm.CustomDist("y", pm.Normal("mu"), logp=lambda y, mu: -((y - mu) ** 2) / 2, observed=Y)


def overflowing():
    pm.Poisson("y", pt.exp(pm.Normal("mu", 0, 15)), observed=[1, 2])


def underflowing():
    pm.Poisson("y", pm.Gamma("mu", 0.001, 0.1), observed=[1, 2])


def ordered():
    mu = pm.Normal("mu", [9, 0], transform=pm.distributions.transforms.ordered, initval=[0, 1])
    pm.Normal("y", mu, 1, observed=[0.0, 1.0])


def lagged():
    series = np.random.default_rng(0).normal(size=30)
    pm.Normal("y", pm.Normal("mu") * series[:-1], 1, observed=series[1:])


def lagged_twice():
    series = np.random.default_rng(0).normal(size=30)
    lags = np.column_stack([series[1:-1], series[:-2]])
    pm.Normal("y", pt.dot(lags, pm.Normal("mu", shape=2)), 1, observed=series[2:])


def prior_from_data():
    pm.Normal("y", pm.Normal("mu", Y.mean(), Y.std()), 1, observed=Y)


def separated():
    x = np.linspace(-1, 1, 20)
    pm.Bernoulli("y", logit_p=pm.Normal("mu", 0, 100) * x, observed=np.arange(20) % 3 == 0)


def projected():
    mu = pm.Normal("mu", shape=2, transform=pm.distributions.transforms.ZeroSumTransform([-1]))
    pm.Normal("y", mu, 1, observed=[0.0, 1.0])


def transformed_data():
    pm.Normal("y", pm.Normal("mu"), 1, observed=pt.log(pm.Data("raw", [1.0, 2.0])))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (improper, "improper"),
        (without_simulator, "no simulator"),
        (overflowing, "too vague"),
        (underflowing, "underflow"),
        (ordered, "ordered"),
        (lagged, "as a lag would be"),
        (lagged_twice, "as a lag would be"),
        (prior_from_data, "computed from 'y'"),
        (separated, "all but certain"),
        (projected, "restricts it"),
        (transformed_data, "a function of 'raw'"),
    ],
)
def test_what_cannot_be_simulated_is_skipped_with_the_reason(build, words):
    with pm.Model() as model:
        build()
    shape = (2,) if build in (ordered, lagged_twice, projected) else ()
    report = cc.check_sampler(
        lambda d, n, rng: {"mu": rng.random((n, *shape))}, model, checks=["sbc"], jobs=1
    )
    assert result(report, "sbc").verdict == "skipped"
    assert words in result(report, "sbc").reason


def test_an_improper_prior_is_still_judged_on_the_observed_data():
    with pm.Model() as model:
        improper()
    assert cc.check_sampler(normal_sampler(prior_sd=np.inf), model, jobs=1).verdict == "pass"
    assert cc.check_sampler(normal_sampler(prior_sd=1), model, jobs=1).verdict == "fail"


def test_a_multimodal_reference_is_inconclusive_until_the_judged_quantities_ignore_the_mode():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 3)
        pm.Deterministic("size", abs(x))
        pm.Normal("y", abs(x), 0.2, observed=3.0)

    def one_mode(data, draws, rng):
        precision = 1 / 9 + 25
        mean, sd = 25 * data["y"] / precision, precision**-0.5
        return {"x": stats.truncnorm.rvs(-mean / sd, np.inf, mean, sd, draws, random_state=rng)}

    report = cc.check_sampler(one_mode, model, jobs=1)
    assert report.verdict == "inconclusive"
    assert "several modes" in result(report, "drift").reason
    assert cc.check_sampler(one_mode, model, variables=["size"], jobs=1).verdict == "pass"
    quantities = {"square": lambda params, data: params["x"] ** 2}
    assert (
        cc.check_sampler(one_mode, model, variables=[], quantities=quantities, jobs=1).verdict
        == "pass"
    )


def test_a_reference_that_diverges_fails_no_one():
    with pm.Model() as model:
        pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, 3)), shape=3)

    def sampler(data, draws, rng):
        v = rng.normal(0, 3, draws)
        return {"v": v, "x": rng.normal(size=(draws, 3)) * np.exp(v)[:, None]}

    report = cc.check_sampler(sampler, model, resolution=0.3, jobs=1)
    assert report.verdict == result(report, "drift").verdict == "pass"
    assert "divergences" in result(report, "agreement").reason
    own = draws_of(sampler, model, draws=50_000)
    assert cc.check_sampler(sampler, model, resolution=0.3, reference=own, jobs=1).verdict == "pass"


def test_a_model_is_compiled_once_and_a_change_of_its_data_is_seen(monkeypatch, tmp_path):
    monkeypatch.setenv("CROSSCHECK_CACHE_DIR", str(tmp_path))
    compiled, compile_nuts = [], fitter._compile_nuts
    monkeypatch.setattr(fitter, "_compile_nuts", lambda *a: compiled.append(1) or compile_nuts(*a))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=pm.Data("values", Y + 0.125))
    before = model.str_repr(), list(model.named_vars)
    for seed in range(2):
        assert cc.check_sampler(normal_sampler(), model, seed=seed, jobs=1).verdict == "pass"
    assert (len(compiled), (model.str_repr(), list(model.named_vars))) == (1, before)

    pm.set_data({"values": Y + 2}, model=model)
    report = cc.check_sampler(normal_sampler(), model, jobs=1)
    assert report.verdict == "pass"
    mean = report.run.subjects[0].sides["reference"].estimates["mu"].mean
    assert mean == pytest.approx((Y + 2).sum() / 5, abs=0.02)


def test_a_custom_distribution_reaches_the_workers():
    with pm.Model() as model:
        without_simulator()
    reference = draws_of(normal_sampler(), model)
    report = cc.check_sampler(normal_sampler(), model, reference=reference, jobs=2)
    assert report.verdict == verdicts(report)["score"] == "pass"


def test_a_black_box_likelihood_with_no_gradient():
    @wrap_py([pt.dscalar], [pt.dscalar])
    def log_likelihood(mu):
        return np.array(-0.5 * np.square(Y - mu).sum())

    with pm.Model() as model:
        pm.Potential("black_box", log_likelihood(pm.Normal("mu")))

    def sampler(data, draws, rng):
        return normal_sampler()({"y": Y}, draws, rng)

    report = cc.check_sampler(sampler, model, resolution=0.3, jobs=1)
    assert (report.verdict, verdicts(report)["score"]) == ("pass", "skipped")


def test_an_autoregression_is_simulated_without_complaint(caplog):
    with pm.Model() as model:
        rho = pm.Normal("rho", 0, 0.3, shape=1)
        pm.AR("y", rho, sigma=1, init_dist=pm.Normal.dist(), observed=Y)

    def sampler(data, draws, rng):
        before, after = data["y"][:-1], data["y"][1:]
        precision = 0.3**-2 + before @ before
        return {"rho": rng.normal(before @ after / precision, precision**-0.5, (draws, 1))}

    report = cc.check_sampler(sampler, model, reference=draws_of(sampler, model), jobs=1)
    assert report.verdict == verdicts(report)["sbc"] == "pass"
    assert "Rewrite failure" not in caplog.text


def test_a_sampler_far_from_a_ridge_fails_and_does_not_unsettle_the_reference():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, 10, shape=2).sum(), 0.1**0.5, observed=1.0)

    def sampler(data, draws, rng):
        return {"x": rng.normal([3_000, -2_000], 7, (draws, 2))}

    report = cc.check_sampler(sampler, model, checks=["agreement"], resolution=0.3, jobs=1)
    assert report.verdict == "fail"


def test_a_mode_that_only_the_sampler_finds_is_no_failure():
    with pm.Model() as model:
        x = pm.Flat("x")
        pm.Potential("modes", pt.logaddexp(-(x**2) / 2, -((x - 60) ** 2) / 2))

    def sampler(weight):
        return lambda data, draws, rng: {"x": rng.normal(60 * (rng.random(draws) < weight))}

    right, wrong = (cc.check_sampler(sampler(x), model, resolution=0.3, jobs=1) for x in (0.5, 0.3))
    assert (right.verdict, wrong.verdict) == ("pass", "fail")
    assert result(right, "agreement").verdict == "skipped"
