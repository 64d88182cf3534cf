"""What is particular to NumPyro models. The conformance suite holds what all backends share."""

import dataclasses
import importlib.util
import os
import subprocess
import sys
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crosscheck as cc
from crosscheck.backends import as_target
from crosscheck.runner.forking import without_trace
from crosscheck.target import Tuning

numpyro = pytest.importorskip("numpyro")

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpyro.distributions as dist  # noqa: E402
from numpyro import deterministic, factor, handlers, plate, sample  # noqa: E402
from numpyro.contrib.control_flow import scan  # noqa: E402
from numpyro.infer.reparam import LocScaleReparam  # noqa: E402

Y = np.array([0.31, -1.24, 0.83, 2.17, 0.42, -0.66, 1.58, 0.09, 1.12, -0.37, 0.74, 1.91])


def target_of(function, *args, **kwargs):
    return as_target(cc.from_numpyro(function, *args, **kwargs))


def batch(**values):
    return {name: np.asarray(value)[None] for name, value in values.items()}


def fitted(target, tuning=Tuning(), draws=4_000):  # noqa: B008
    rng = np.random.default_rng(0)
    chain = target.fitter.sample(tuning, draws, rng, partial(target.dispersed_start, rng), None)
    return dataclasses.replace(chain, draws=target.constrain(chain.draws))


def assert_mean(draws, expected):
    batches = draws.reshape(40, -1, *draws.shape[1:]).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / 40**0.5
    assert (abs(batches.mean(axis=0) - expected) < 4.5 * error).all()


def mean_of(y, scale=2.0):
    return sample("y", dist.Normal(sample("mu", dist.Normal(0, scale)), 1), obs=y)


def exact_mean(data, draws, rng, slip=1.0):
    precision = len(data["y"]) + 1 / 4
    return {"mu": rng.normal(data["y"].sum() / precision, slip * precision**-0.5, draws)}


# The call


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(cc.InputError, match=r"needs the extra `numpyro`: pip install"):
        cc.from_numpyro(mean_of, Y)


def outside_its_support():
    sample("y", dist.Poisson(sample("rate", dist.Exponential()), validate_args=False), obs=-1)


def tempered_scale():
    with handlers.scale(scale=0.5):
        sample("sd", dist.HalfNormal())


def backwards():
    scan(lambda x, _: (sample("x", dist.Normal(x)),) * 2, 0.0, None, length=3, reverse=True)


@pytest.mark.filterwarnings("ignore:scan.reverse=True")
def test_the_sites_of_a_reverse_scan_are_in_the_order_of_its_steps():
    density = target_of(backwards).log_density({"x": np.array([[1.0, 3.0, 2.0]])})
    assert density == pytest.approx([-(1 + 4 + 1) / 2 - 1.5 * np.log(2 * np.pi)])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: sample("y", dist.Normal(), obs=1.0), "no free variable"),
        (lambda y: None, "missing 1 required positional argument"),
        (lambda: sample("x", dist.Delta(1.0)), "make it a deterministic"),
        (lambda: sample("x", dist.ProjectedNormal(jnp.ones(3))), "give it a reparam"),
        (lambda: numpyro.param("p", jax.random.normal), "needs a fixed value"),
        (outside_its_support, "the density of 'y' is zero"),
        (tempered_scale, "two posteriors"),
    ],
)
def test_a_model_with_no_one_posterior_is_refused(function, message):
    with pytest.raises(cc.InputError, match=message):
        target_of(function)


def test_numpyro_does_scale_the_jacobian():
    """The ground for refusing `tempered_scale`."""
    energy = numpyro.infer.util.potential_energy(tempered_scale, (), {}, {"sd": 1.0})
    assert -energy == pytest.approx(0.5 * (stats.halfnorm.logpdf(np.e) + 1), rel=1e-5)


# Densities


def test_precision_is_double_and_the_users_is_left_alone():
    mu = 1 + 1e-12
    likelihood = target_of(mean_of, Y).log_likelihood(batch(mu=mu))["y"][0]
    np.testing.assert_allclose(likelihood, stats.norm.logpdf(Y, mu), rtol=1e-14)
    assert jnp.ones(1).dtype == np.float32


@cache
def constrained():
    def model():
        top = sample("top", dist.Exponential())
        sample("below", dist.Uniform(0, top))
        sample("shares", dist.Dirichlet(jnp.array([1.0, 2, 3])))
        normal = dist.Normal().expand([2]).to_event()
        sample("cuts", dist.TransformedDistribution(normal, dist.transforms.OrderedTransform()))
        sample("root", dist.LKJCholesky(2, 2.0))
        sample("count", dist.DiscreteUniform(1, 3, validate_args=False))
        sample("y", dist.Uniform(0, 2 * top, validate_args=False), obs=1.5)

    point = {"top": 2.0, "below": 1.5, "shares": [0.2, 0.3, 0.5], "cuts": [-1.0, 1], "count": 2}
    return target_of(model), point | {"root": [[1, 0], [0.6, 0.8]]}


def test_the_density_has_each_transforms_jacobian():
    target, point = constrained()
    natural = stats.expon.logpdf(2) + np.log(1 / 2 * 1 / 3 * 1 / 4)
    natural += stats.dirichlet.logpdf(point["shares"], [1, 2, 3]) + np.log(3 / 4 * 0.8**2)
    natural += stats.norm.logpdf([-1, np.log(2)]).sum() - np.log(2)
    jacobian = np.log([2, 1.5 * 0.5 / 2, 0.2 * 0.3 * 0.5, 2, 0.8**2]).sum()
    free = target.unconstrain(batch(**point))
    assert target.log_density(free) == pytest.approx(natural + jacobian)
    for name, back in target.constrain(free).items():
        np.testing.assert_allclose(back[0], point[name], atol=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        {"below": 2.5},
        {"top": 0.7, "below": 0.1},  # which leaves y outside
        {"shares": [0.2, 0.3, 0.4]},
        {"cuts": [1.0, -1]},
        {"root": [[1, 0], [0.6, 0.7]]},
        {"count": 4},
        {"count": 1.5},
    ],
)
def test_a_value_outside_the_support_never_looks_fine(change):
    target, point = constrained()
    free = target.unconstrain(batch(**point | change))
    back = target.constrain(free)
    returned = all(np.allclose(back[name][0], value) for name, value in change.items())
    assert not returned or target.log_density(free) == -np.inf


def test_a_deterministic_can_stand_for_its_parents():
    @handlers.reparam(config={"theta": LocScaleReparam(0)})
    def model(y):
        mu, tau = sample("mu", dist.Normal()), sample("tau", dist.HalfNormal())
        deterministic("variance", tau**2)
        with plate("school", len(y)):
            theta = sample("theta", dist.Normal(mu, tau))
            sample("y", dist.Normal(theta, 1), obs=y)
        deterministic("best", theta.max())
        deterministic("residuals", y - theta)

    target = target_of(model, Y)
    assert target.free == ["mu", "tau", "theta_decentered"]
    assert (
        target.variables["theta_decentered"].dims == target.variables["theta"].dims == ("school",)
    )
    assert target.is_determined("variance", ["tau"])
    assert not target.is_determined("best", ["mu", "tau"])
    assert not target.has_likelihood(["mu", "tau"])
    assert target.has_likelihood(["theta"])
    given, new = batch(theta=Y / 2), batch(y=Y + 1)
    np.testing.assert_allclose(target.log_likelihood(given)["y"][0], stats.norm.logpdf(Y / 2))
    # The residuals read the argument, which must follow the data.
    derived = target.derive(["best", "residuals"], given, new)
    np.testing.assert_allclose(derived["residuals"][0], Y / 2 + 1)
    assert derived["best"] == Y.max() / 2
    assert not target.obstacle_to_simulation


def test_a_scan_carries_single_precision_data_and_simulated_values():
    def model(first, y):
        def step(before, value):
            noise = sample("noise", dist.Uniform(0, 1 + abs(before)))
            return sample("y", dist.Normal(before / 2 + noise, 1), obs=value), None

        scan(step, first, y)

    y = Y[:3].astype(np.float32)
    target = target_of(model, jnp.array(0.5), jnp.array(y))
    before, noise = np.r_[0.5, y[:2]], np.array([1.4, 1.2, 2.1])
    expected = stats.norm.logpdf(y, before / 2 + noise) + stats.logistic.logpdf(
        stats.logistic.ppf(noise / (1 + abs(before)))
    )
    free = target.unconstrain(batch(noise=noise))
    assert target.log_density(free) == pytest.approx(expected.sum())
    assert "the prior of 'noise' depends on observed data" in target.obstacle_to_simulation
    params = {"noise": np.full((4_000, 3), 0.5)}
    drawn = target.simulate_data(params, np.random.default_rng(0))["y"]
    errors = drawn - np.c_[np.full(4_000, 0.5), drawn[:, :2]] / 2 - 0.5
    assert_mean(errors[:, :, None] * errors[:, None, :], np.eye(3))


def test_a_subsample_stands_for_all_the_data():
    def model(y):
        mu = sample("mu", dist.Normal(0, 2))
        with plate("rows", len(y), subsample_size=3):
            sample("y", dist.Normal(mu, 1), obs=numpyro.subsample(y, event_dim=0))

    target = target_of(model, jnp.array(Y))
    expected = stats.norm.logpdf(Y, 0.3).sum() + stats.norm.logpdf(0.3, 0, 2)
    assert target.log_density(batch(mu=0.3)) == pytest.approx(expected)
    assert not target.obstacle_to_simulation


def test_an_obs_mask_frees_only_the_gaps():
    def model(y):
        rate = sample("rate", dist.Exponential())
        with plate("rows", len(y)):
            sample("y", dist.Exponential(rate), obs=y, obs_mask=~np.isnan(y))

    y = np.array([0.7, np.nan, 2.3, np.nan, 0.2])
    target = target_of(model, y)
    np.testing.assert_array_equal(target.data["y"], y)
    free = target.unconstrain(batch(rate=2.0, y_unobserved=[1.0, 3.0]))
    expected = stats.expon.logpdf([0.7, 1, 2.3, 3, 0.2], scale=0.5).sum() - 2 + np.log(2 * 3)
    assert target.log_density(free) == pytest.approx(expected)
    drawn = target.simulate_prior(1, np.random.default_rng(0))
    data = target.data_with({"y_observed": drawn["y_observed"]}, 1)["y"][0]
    np.testing.assert_array_equal(data, np.insert(drawn["y_observed"][0], [1, 2], np.nan))


def test_the_key_follows_the_model_and_its_data():
    models = [(Y,), (Y.copy(),), (Y + 1e-9,), (Y, 2.000000001)]
    first, same, *others = (target_of(mean_of, *args).key for args in models)
    assert first == same
    assert len({first, *others}) == 3


def test_the_key_of_a_scan_is_the_same_in_every_process():
    script = """
import os, numpyro, numpyro.distributions as dist, crosscheck as cc
from numpyro.contrib.control_flow import scan
from crosscheck.backends import as_target

order = ("loc", "scale") if os.environ["PYTHONHASHSEED"] == "0" else ("scale", "loc")
dist.Normal.gather_pytree_data_fields = classmethod(lambda cls: order)

def model():
    scan(lambda x, _: (numpyro.sample("x", dist.Normal(x, 1 + x**2)),) * 2, 0.0, None, length=3)

print(as_target(cc.from_numpyro(model)).key, dist.Normal.gather_pytree_data_fields())
"""
    keys, orders = zip(
        *(
            subprocess.check_output(
                [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
            ).split(maxsplit=1)
            for seed in ("0", "1")
        ),
        strict=True,
    )
    assert orders[0] != orders[1]
    assert keys[0] == keys[1]


# When simulation is no fair test


class NoSampler(dist.Distribution):
    support = dist.constraints.real

    def log_prob(self, value):
        return -(value**4)


def with_prior(prior):
    return lambda y: sample("y", dist.Normal(sample("mu", prior()), 1), obs=y)


def with_term(term):
    def model(y):
        mu = sample("mu", dist.Normal().expand([2]))
        sample("y", dist.Normal(mu[0], 1), obs=y)
        term(mu, y)

    return model


def autoregression(y):
    sample("y", dist.Normal(sample("rho", dist.Normal()) * y[:-1], 1), obs=y[1:])


def with_likelihood(likelihood):
    return lambda y: sample("y", likelihood(sample("mu", dist.Normal())), obs=y)


def tempered(y):
    handlers.scale(mean_of, 0.5)(y)


OBSTACLES = {
    "ignore the factor 'f'": with_term(lambda mu, y: factor("f", -(mu[1] ** 4))),
    "is improper": with_prior(lambda: dist.ImproperUniform(dist.constraints.real, (), ())),
    "'mu' is improper": with_prior(lambda: dist.Normal().mask(False)),
    "has no simulator": with_prior(NoSampler),
    "to a power": tempered,
    "a mask leaves": with_likelihood(lambda mu: dist.Normal(mu).mask(np.arange(12) > 1)),
    "without its censoring": with_likelihood(
        lambda mu: dist.RightCensoredDistribution(dist.Normal(mu), np.arange(12) > 9)
    ),
    "in another shape": with_likelihood(lambda mu: dist.Normal(mu).expand([2, 1])),
    "as large as those": lambda _: sample(
        "y", dist.Poisson(sample("rate", dist.Exponential(1e-7))), obs=12_345_678
    ),
    "is also an input": lambda y: mean_of(y, float(np.abs(y).max().round())),
    "a function of an argument": autoregression,
    "observe the same argument": with_term(lambda mu, y: sample("z", dist.Normal(mu[1]), obs=y)),
    "as a lag would be": lambda _: autoregression(Y),
    "is computed from 'y'": lambda y: mean_of(y, 10 * Y.std()),
    "as a soft constraint": with_term(
        lambda mu, y: sample("s", dist.Normal(mu.sum(), 0.01), obs=0)
    ),
    "depends on the parameters": with_term(lambda mu, y: sample("s", dist.Normal(), obs=mu.sum())),
}


@pytest.mark.parametrize("reason", OBSTACLES)
def test_an_unfair_simulation_is_skipped_with_its_reason(reason):
    assert reason in target_of(OBSTACLES[reason], Y).obstacle_to_simulation


@pytest.mark.parametrize(
    ("function", "doubt"),
    [
        (lambda y: mean_of(y, numpyro.param("scale", 2.0)), "fits the param 'scale'"),
        (partial(mean_of, scale=Y.astype(np.float32).std()), "computes the constant"),
        (lambda _: mean_of(Y - Y.mean()), "centres or scales 'y'"),
    ],
)
def test_a_failure_on_simulated_data_may_be_doubted(function, doubt):
    assert doubt in target_of(function, Y).doubt_about_simulation


def test_typed_numbers_and_other_columns_raise_no_doubt():
    def model(frame, scale):
        slope = sample("slope", dist.StudentT(3, 0, scale))
        sample("y", dist.Normal(slope * frame["x"].to_numpy(), 0.3), obs=frame["y"].to_numpy())

    frame = pd.DataFrame({"x": np.cos(np.arange(12) ** 2), "y": Y}, dtype=np.float32)
    target = target_of(model, frame, scale=jnp.array(0.1))
    assert (target.obstacle_to_simulation, target.doubt_about_simulation) == ("", "")


def test_a_constraint_is_simulated_by_rejection():
    ordered = with_term(lambda mu, y: factor("order", jnp.where(mu[0] < mu[1], 0, -jnp.inf)))
    drawn = target_of(ordered, Y).simulate_prior(4_000, np.random.default_rng(0))
    assert_mean(drawn["mu"], np.array([-1, 1]) / np.pi**0.5)
    assert_mean(drawn["y"].var(axis=1, ddof=1), 1)  # drawn one by one, though there is no plate


def test_a_users_distribution_gets_a_closer_look():
    class Own(dist.Normal):
        pass

    assert target_of(with_prior(lambda: Own().expand([1])), Y).has_own_simulator
    assert not target_of(mean_of, Y).has_own_simulator


# The reference


def test_discrete_sites_are_drawn_from_their_conditionals():
    def model():
        flags = sample("flags", dist.Bernoulli(np.array([0.3, 0.6])))
        count = sample("count", dist.Poisson(400))
        level = sample("level", dist.Normal(flags.sum(), 1))
        sample("seen", dist.Binomial(count, 0.25), obs=93)
        sample("y", dist.Normal(level, 1), obs=2.3)

    draws = fitted(target_of(model), Tuning("steps"), 8_000).draws
    flags = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    weights = stats.bernoulli.pmf(flags, [0.3, 0.6]).prod(axis=1)
    weights *= stats.norm.pdf(2.3, flags.sum(axis=1), 2**0.5)
    means = np.average(flags, axis=0, weights=weights)
    assert_mean(draws["flags"], means)
    assert_mean(draws["level"], (means.sum() + 2.3) / 2)
    assert_mean(draws["count"], 93 + 300)
    assert_mean((draws["count"] - 393) ** 2, 300)


def test_a_full_mass_matrix_undoes_correlation_at_any_scale():
    sds = np.array([1e-5, 1e3])
    covariance = np.outer(sds, sds) * [[1, 0.999], [0.999, 1]]
    root = np.linalg.cholesky(covariance)
    target = target_of(lambda: sample("x", dist.MultivariateNormal(0.0, scale_tril=root)))
    chain = fitted(target, Tuning(low_rank=True))
    white = np.linalg.solve(root, chain.draws["x"].T).T
    assert_mean(white[:, :, None] * white[:, None, :], np.eye(2))
    assert chain.gradients < 8


def test_a_density_with_no_gradient_is_sampled_without_one():
    def model():
        x = sample("x", dist.Normal())
        shifted = jax.lax.while_loop(lambda s: s[0] < 1, lambda s: (1, s[1] - 1), (0, x))[1]
        factor("f", -(shifted**2) / 2)

    target = target_of(model)
    assert target.differentiable == []
    assert_mean(fitted(target, Tuning("steps")).draws["x"], 0.5)


# Whole runs


def test_every_check_runs_and_passes_a_right_sampler():
    def step(state, data, rng):
        return {"mu": exact_mean(data, 1, rng)["mu"][0]}

    checks = {"sanity", "convergence", "agreement", "score", "sbc", "posterior_sbc"}
    checks |= {"reference_sbc", "invariance", "two_sample", "rank"}
    problem = cc.Problem(
        cc.from_numpyro(mean_of, Y),
        lambda data, draws, rng: {"mu": exact_mean(data, draws, rng)["mu"].astype(np.float32)},
        kernel=step,
        reversible=True,
        augment=lambda data, new: {"y": np.r_[data["y"], new["y"]]},
    )
    options = {"sbc_replicates": 50, "reference_replicates": 50, "kernel_replicates": 2_000}
    report = cc.check(problem, checks=sorted(checks), jobs=1, **options)
    assert report.verdict == "pass", report
    assert {c.name for c in report.run.subjects[0].checks if c.verdict == "pass"} == checks


@pytest.mark.parametrize("check", ["agreement", "score", "sbc"])
def test_a_wrong_sampler_fails(check):
    sampler = partial(exact_mean, slip=1.5)
    report = cc.check_sampler(sampler, cc.from_numpyro(mean_of, Y), checks=[check], jobs=1)
    assert report.verdict == "fail", report


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_fork_gives_way_as_soon_as_it_meets_jax():
    total = jax.jit(jnp.sum)
    total(Y)
    assert without_trace(os.getpid, patience=3_600) != os.getpid()
    assert without_trace(lambda: (total(Y).item(), os.getpid()), patience=3_600)[1] == os.getpid()


def test_workers_give_the_same_findings_in_the_users_precision_and_without_pymc():
    script = """
import sys, jax, numpyro, numpyro.distributions as dist, crosscheck as cc
numpyro.enable_x64()

def model(y):
    numpyro.sample("y", dist.Normal(numpyro.sample("mu", dist.Normal(1e9, 1)), 1), obs=y)

def sampler(data, draws, rng):  # which single precision would ruin
    assert "pymc" not in sys.modules
    return {"mu": jax.device_put((1e9 + data["y"]) / 2 + rng.normal(0, 0.5**0.5, draws))}

target = cc.from_numpyro(model, jax.numpy.array(1e9 + 0.75))
options = {"checks": ["sanity", "agreement"], "resolution": 0.3}
there, here = (cc.check_sampler(sampler, target, jobs=jobs, **options) for jobs in (2, 1))
assert there.verdict == "pass", there
assert there.findings.equals(here.findings)
assert {"jax", "numpyro"} <= set(there.run.versions)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
