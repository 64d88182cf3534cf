"""Holds every backend to the contract of `Target`, against closed forms.

To add a backend, write the models of closed_forms.py in a file beside it and add it to BACKENDS.
"""

import importlib
import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pytest
from backends import closed_forms
from backends.closed_forms import DATA, Y
from scipy import stats

import crosscheck as cc
from crosscheck.backends import as_target
from crosscheck.target import Tuning

MODELS, POINTS, STEP = list(DATA), 12, 1e-5


@dataclass(frozen=True, eq=False)
class Backend:
    models: str  # the module that has them
    options: dict = field(default_factory=dict)  # for each of its functions
    gradient: bool = True
    factorises: bool = True  # and so has a likelihood, and can draw data given parameters

    def model(self, name, **changes):
        module = importlib.import_module(f"backends.{self.models}")
        return getattr(module, name)(**self.options, **changes)


BACKENDS = [
    pytest.param(Backend("models_pymc"), id="pymc", marks=pytest.mark.pymc),
    pytest.param(Backend("models_density", gradient=False, factorises=False), id="density"),
    pytest.param(
        Backend("models_density", {"gradient": True}, factorises=False),
        id="density-gradient",
        marks=pytest.mark.pymc,  # for nutpie, whose oldest version is tried with PyMC's
    ),
    pytest.param(Backend("models_numpyro"), id="numpyro"),
]
pytestmark = pytest.mark.parametrize("backend", BACKENDS)
each_model = pytest.mark.parametrize("model", MODELS)


@cache
def target_for(backend, model):
    return as_target(backend.model(model))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def slopes_of(function, points, name):
    """Central differences in each element of one variable."""
    slopes = np.empty(points[name].shape)
    for index in np.ndindex(slopes.shape[1:]):
        step = np.zeros(slopes.shape[1:])
        step[index] = STEP
        low, high = (function(points | {name: points[name] + x}) for x in (-step, step))
        rise = (high - low) if high.ndim == 1 else (high - low)[:, *index]
        slopes[:, *index] = rise / (2 * STEP)
    return slopes


def log_jacobian(target, unconstrained):
    """Whatever transforms the backend chose, which here act on one element at a time."""
    total = 0
    for name in (name for name in target.free if not target.variables[name].discrete):
        slopes = slopes_of(lambda x, name=name: target.constrain(x)[name], unconstrained, name)
        total += np.log(np.abs(slopes)).reshape(len(slopes), -1).sum(axis=1)
    return total


def assert_same_law(draws, exact, batches=32):
    """Means and mean squares agree, within 5 of their Monte Carlo errors."""
    for name, reference in exact.items():
        for power in (1, 2):
            ours, theirs = (
                (x.astype(float) ** power).reshape(batches, -1, *x.shape[1:]).mean(axis=1)
                for x in (draws[name], reference)
            )
            error = np.hypot(stats.sem(ours), stats.sem(theirs))
            assert (error < 0.1 * (reference**power).std(axis=0)).all(), name
            assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 5 * error).all(), name


@each_model
def test_describes_its_variables_and_data(backend, model, rng):
    target, (params, _) = target_for(backend, model), closed_forms.draw_prior(model, 1, rng)
    assert set(target.free) == set(target.variables) == set(params)
    for name, values in params.items():
        variable, discrete = target.variables[name], name == "k"
        assert (variable.shape, variable.free, variable.discrete) == (
            values.shape[1:],
            True,
            discrete,
        )
        assert target.start[name].shape == variable.shape
        assert (target.start[name].dtype.kind == "i") == discrete
    np.testing.assert_equal(target.data, DATA[model])
    np.testing.assert_equal(target.observed, DATA[model])
    assert np.isfinite(target.log_density({n: x[None] for n, x in target.start.items()})).all()


@each_model
def test_density_is_the_posterior_with_its_jacobian(backend, model, rng):
    target, (params, _) = target_for(backend, model), closed_forms.draw_prior(model, POINTS, rng)
    points = target.unconstrain(params)
    expected = closed_forms.log_joint(model, params, DATA[model]) + log_jacobian(target, points)
    assert np.ptp(expected) > 1
    assert np.ptp(target.log_density(points) - expected) < 1e-6


@each_model
def test_density_takes_other_data_for_each_point(backend, model, rng):
    """Its constant may depend on the data, so two points are compared on each data set."""
    target, (first, data) = target_for(backend, model), closed_forms.draw_prior(model, POINTS, rng)
    name = next(iter(data))
    for observed in (data, {name: data[name]}):  # its own data stand in for those left out
        constants = []
        for params in (first, closed_forms.draw_prior(model, POINTS, rng)[0]):
            points = target.unconstrain(params, observed)
            joint = closed_forms.log_joint(model, params, DATA[model] | observed)
            constants.append(
                target.log_density(points, observed) - joint - log_jacobian(target, points)
            )
        np.testing.assert_allclose(*constants, atol=1e-6)


@each_model
def test_scales_are_inverses(backend, model, rng):
    target, (params, _) = target_for(backend, model), closed_forms.draw_prior(model, POINTS, rng)
    back = target.constrain(target.unconstrain(params))
    assert back.keys() == params.keys()
    for name, values in params.items():
        np.testing.assert_allclose(back[name], values, rtol=1e-10)


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [("counts", "rate", -0.5), ("counts", "p", 1.5), ("counts", "p", -0.5), ("switch", "k", 3)],
)
def test_a_value_outside_the_support_is_seen(backend, model, name, value, rng):
    """It does not come back through the transform, or it has no density; its neighbour has one."""
    target, (params, _) = target_for(backend, model), closed_forms.draw_prior(model, 2, rng)
    params[name][0] = value
    points = target.unconstrain(params)
    returned = np.isclose(target.constrain(points)[name], params[name]).reshape(2, -1).all(axis=1)
    assert (returned & np.isfinite(target.log_density(points))).tolist() == [False, True]


@each_model
def test_gradient_is_that_of_the_density(backend, model, rng):
    target, (params, data) = target_for(backend, model), closed_forms.draw_prior(model, POINTS, rng)
    smooth = set(params) - {"k"} if backend.gradient else set()
    assert set(target.differentiable) == smooth
    for observed in (None, data):
        points = target.unconstrain(params, observed)
        gradients = target.gradient(points, observed)
        assert set(gradients) == smooth
        for name, found in gradients.items():
            expected = slopes_of(lambda x, data=observed: target.log_density(x, data), points, name)
            np.testing.assert_allclose(found, expected, atol=1e-5)
        _, density, together = target.densities(params, points, observed, True)
        np.testing.assert_allclose(density, target.log_density(points, observed))
        for name in smooth:
            np.testing.assert_allclose(together[name], gradients[name])


@each_model
def test_likelihood_is_pointwise_or_absent(backend, model, rng):
    target, (params, data) = target_for(backend, model), closed_forms.draw_prior(model, POINTS, rng)
    assert target.factorises == target.has_likelihood(params) == backend.factorises
    expected = closed_forms.log_likelihood(model, params, data) if backend.factorises else {}
    found = target.log_likelihood(params, data)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-6)


@each_model
def test_simulates_the_joint_law(backend, model, rng):
    target, points = target_for(backend, model), 4_096
    assert not target.obstacle_to_simulation
    params, data = closed_forms.draw_prior(model, points, rng)
    drawn = target.simulate_prior(points, np.random.default_rng(1))
    np.testing.assert_equal(drawn, target.simulate_prior(points, np.random.default_rng(1)))

    def with_joint(values):
        return values | {"joint": closed_forms.log_joint(model, values, values)}

    assert_same_law(with_joint(drawn), with_joint(params | data))
    assert bool(target.obstacle_to_new_data) != backend.factorises
    if backend.factorises:
        again = params | target.simulate_data(params, rng)
        assert_same_law(with_joint(again), with_joint(params | data))


@each_model
def test_fitter_draws_from_the_posterior(backend, model, rng):
    target, draws = target_for(backend, model), 4_096
    nuts = len(target.differentiable) == len(target.free)
    if target.fitter.only_nuts and not nuts:
        pytest.skip("it is left to our own kernel")
    observed = {"n": np.array([6, 0]), "hits": np.array(2)} if nuts and model == "counts" else None
    tuning, start = (
        Tuning("nuts" if nuts else "steps"),
        partial(target.dispersed_start, rng, observed),
    )
    chain = target.fitter.sample(tuning, draws, rng, start, observed)
    exact = closed_forms.draw_posterior(model, observed or DATA[model], draws, rng)
    assert chain.divergences == 0
    assert_same_law(target.constrain(chain.draws), exact)


def test_key_follows_the_data_and_the_prior(backend):
    changes = [{}, {"y": Y + 1e-6}, {"prior_sd": 1.001}]
    keys = [as_target(backend.model("normal", **each)).key for each in changes]
    assert len(set(keys)) == 3
    assert keys[0] == target_for(backend, "normal").key


def test_is_a_snapshot(backend):
    y = Y.copy()
    target, points = as_target(backend.model("normal", y=y)), {"mu": np.array([0.0, 1.0])}
    y += 1
    np.testing.assert_equal(target.data["y"], Y)
    assert np.diff(target.log_density(points)) == pytest.approx(Y.sum() - 2.5)


def test_another_process_loads_it_and_gives_it_the_same_key(backend, rng):
    target = target_for(backend, "normal")
    points = target.unconstrain(closed_forms.draw_prior("normal", POINTS, rng)[0])
    script = """
import importlib, pickle, sys
sys.path[:], pickled, points, module, options = pickle.load(sys.stdin.buffer)
from crosscheck.backends import as_target
pickled = pickle.loads(pickled)
made = as_target(importlib.import_module("backends." + module).normal(**options))
pickle.dump((pickled.load().log_density(points), pickled.load().key, made.key), sys.stdout.buffer)
"""
    pickled = pickle.dumps(target.pickled())
    given = pickle.dumps((sys.path, pickled, points, backend.models, backend.options))
    run = subprocess.run([sys.executable, "-c", script], input=given, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    density, *keys = pickle.loads(run.stdout)
    np.testing.assert_allclose(density, target.log_density(points))
    assert keys == [target.key] * 2


@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (0.5, "fail")])
def test_a_sampler_gets_its_verdict(backend, shift, verdict):
    def sampler(data, draws, rng):
        return {
            "mu": closed_forms.draw_posterior("normal", data, draws, rng)["mu"] + shift / 5**0.5
        }

    report = cc.check_sampler(sampler, backend.model("normal"), resolution=0.3, jobs=1)
    verdicts = {check.name: check.verdict for check in report.run.subjects[0].checks}
    assert report.verdict == verdicts["agreement"] == verdict, report
    if verdict == "pass":
        assert verdicts["sbc"] == "pass"
        assert verdicts["score"] == ("pass" if backend.gradient else "skipped")
