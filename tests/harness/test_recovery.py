"""Free variables that follow from the Deterministics that a subject gives."""

import inspect

import numpy as np
import pymc as pm
import pytest
from scipy.special import expit

import crosscheck as cc
from crosscheck.backends import as_target
from crosscheck.errors import Unrecoverable
from crosscheck.stats.digits import read_digits
from crosscheck.subject.recovery import find_recovery
from crosscheck.target import ReferenceChain, Target, Variable


class Formulas(Target):
    """Standard normals and, for `tau`, a log-normal; with Deterministics of them. No data."""

    label = "the exact fit"

    def __init__(self, formulas, log_tau_sd=1.0, **shapes):
        self.formulas, self.calls, self.fitter = formulas, 0, self
        self.key, self.data, self.observed = repr((id(formulas), log_tau_sd)), {}, {}
        self.start = {name: np.zeros(shape) for name, shape in shapes.items()}
        self.sds = {name: log_tau_sd if name == "tau" else 1.0 for name in shapes}
        self.differentiable = list(shapes)
        point = self.draw(1, np.random.default_rng(0))
        self.variables = {n: Variable(x.shape[1:], free=n in shapes) for n, x in point.items()}

    def draw(self, count, rng):
        free = self.constrain(self.sample(None, count, rng, None, None).draws)
        return free | self.derive(self.formulas, free)

    def sample(self, tuning, draws, rng, starts, observed):
        chain = {n: rng.normal(0, self.sds[n], (draws, *x.shape)) for n, x in self.start.items()}
        return ReferenceChain(chain, 0, 0, 0)

    def constrain(self, unconstrained):
        return {n: np.exp(x) if n == "tau" else x for n, x in unconstrained.items()}

    def unconstrain(self, params, observed=None):
        with np.errstate(all="ignore"):
            return {n: np.log(params[n]) if n == "tau" else params[n] for n in self.free}

    def log_density(self, unconstrained, observed=None):
        terms = (unconstrained[n] ** 2 / sd**2 for n, sd in self.sds.items())
        return -sum(x.reshape(len(x), -1).sum(axis=1) for x in terms) / 2

    def gradient(self, unconstrained, observed=None):
        return {n: -unconstrained[n] / sd**2 for n, sd in self.sds.items()}

    def parents(self, name):
        return inspect.signature(self.formulas[name]).parameters

    def is_determined(self, name, given):
        return name in given or (name in self.formulas and set(self.parents(name)) <= set(given))

    def derive(self, names, params, observed=None):
        self.calls += 1
        return {n: self.formulas[n](*(params[p] for p in self.parents(n))) for n in names}


def model(log_tau_sd=1.0, size=4, **formulas):
    return Formulas(formulas, log_tau_sd, mu=(1,), tau=(1,), z=(size,))


def centred(mu, tau, z):
    return mu + tau * z


def without(draws, *names):
    return {name: values for name, values in draws.items() if name not in names}


def recovered(target, given):
    pilot = {name: values[:257] for name, values in given.items()}
    recovery = find_recovery(target, pilot, read_digits(given, target.free))
    return recovery and recovery.complete(target, given)


def autoregression(mu, z):
    path = z.copy()
    for t in range(1, z.shape[1]):
        path[:, t] += np.tanh(mu[:, 0]) * path[:, t - 1]
    return path


def correlated_pairs(mu, tau, z):
    return np.hstack([tau * z[:, ::2], mu * z[:, ::2] + z[:, 1::2]])


ONE_TO_ONE = {
    "non-centred": (model(theta=centred), ["z"]),
    "reordered, with one to spare": (
        model(theta=lambda tau, z: tau * np.c_[z[:, ::-1], z.sum(axis=1)]),
        ["z"],
    ),
    "a long random walk": (model(size=300, x=lambda mu, tau, z: mu + tau * z.cumsum(1)), ["z"]),
    "an autoregression": (model(size=12, x=autoregression), ["z"]),
    "Cholesky factors": (model(size=120, x=correlated_pairs), ["z"]),
    "an sd for a precision": (model(sigma=lambda tau: tau**-0.5), ["tau"]),
    "an sd for its log": (model(sigma=lambda mu: np.exp(5 * mu)), ["mu"]),
    "probabilities": (model(0.3, p=lambda mu, tau, z: expit(mu + tau * z)), ["z"]),
    "a chain": (
        model(sigma=lambda tau: tau**-0.5, theta=lambda mu, tau, z: mu + z * tau**-0.5),
        ["tau", "z"],
    ),
    "two together": (
        model(a=lambda mu, tau: expit(mu) * tau, b=lambda mu, tau: expit(-mu) * tau),
        ["mu", "tau"],
    ),
}
MANY_TO_ONE = {
    "a square": (model(x=lambda z: z**2), ["z"]),
    "a square that folds far away": (model(x=lambda z: (z + 30) ** 2), ["z"]),
    "a size that folds far away": (model(x=lambda z: np.abs(z - 30)), ["z"]),
    "a floor": (model(x=lambda z: np.maximum(z, -1.5)), ["z"]),
    "a mask": (model(x=lambda mu, z: z * (mu > -1)), ["z"]),
    "differences": (model(x=lambda z: z - z.mean(axis=1, keepdims=True)), ["z"]),
    "a sum": (model(x=lambda z: z.sum(axis=1)), ["z"]),
    "an order": (model(x=lambda z: np.sort(z, axis=1)), ["z"]),
    "too many unknowns": (model(theta=centred), ["tau", "z"]),
    "one that nothing depends on": (model(x=lambda z: 2 * z), ["mu", "z"]),
}


@pytest.mark.parametrize(("target", "hidden"), ONE_TO_ONE.values(), ids=ONE_TO_ONE)
def test_hidden_variables_come_back(target, hidden):
    truth = target.draw(2_000, np.random.default_rng(1))
    found = recovered(target, without(truth, *hidden))
    for name in hidden:
        np.testing.assert_allclose(found[name], truth[name], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(("target", "hidden"), MANY_TO_ONE.values(), ids=MANY_TO_ONE)
def test_nothing_is_recovered_where_the_draws_leave_it_open(target, hidden):
    given = without(target.draw(257, np.random.default_rng(1)), *hidden)
    assert find_recovery(target, given, {}) is None


@pytest.mark.parametrize("name", ["non-centred", "a long random walk"])
def test_an_affine_map_takes_three_evaluations(name):
    target = ONE_TO_ONE[name][0]
    given = without(target.draw(257, np.random.default_rng(1)), "z")
    recovery = find_recovery(target, given, {})
    target.calls = 0
    recovery.complete(target, given)
    assert target.calls == 3


def test_a_few_draws_that_rounding_ruins_are_made_typical_but_a_wrong_one_is_kept():
    target = model(theta=centred)
    truth = target.draw(10_000, np.random.default_rng(1))
    truth["tau"][-6:], truth["mu"][-6:] = 1e-12, 1.2345649999999
    truth["z"][-1] = 1e9
    given = without(truth | target.derive(["theta"], truth), "z")
    given = {name: np.vectorize(lambda x: float(f"{x:.6g}"))(x) for name, x in given.items()}
    assert np.abs((given["theta"] - given["mu"]) / given["tau"])[-6:-1].max() > 1e6
    z = recovered(target, given)["z"]
    np.testing.assert_allclose(z[:-6], truth["z"][:-6], atol=2e-3)
    assert np.abs(z[-6:-1]).max() < 4
    np.testing.assert_allclose(z[-1], 1e9, rtol=0.03)


def test_many_ruined_draws_are_refused():
    target = model(theta=centred)
    truth = target.draw(10_000, np.random.default_rng(1))
    truth["tau"][-50:] = 1e-20
    with pytest.raises(Unrecoverable):
        recovered(target, without(truth | target.derive(["theta"], truth), "z"))


def sampler_of(target, width=1.0):
    def sampler(data, draws, rng):
        point = target.draw(draws, rng)
        return without(point, "z") | {
            "theta": centred(point["mu"], point["tau"], width * point["z"])
        }

    return sampler


def outcome(report):
    (subject,) = report.run.subjects
    return {check.name: check.verdict for check in subject.checks}, subject.unjudged


OPTIONS = {"checks": ["sanity", "agreement", "score"], "resolution": 0.3, "jobs": 1}
PASSED = dict.fromkeys(OPTIONS["checks"], "pass")
FUNNEL = model(0.5, theta=centred)


def test_score_judges_a_centred_sampler_by_a_non_centred_model():
    right = cc.check_sampler(sampler_of(FUNNEL), FUNNEL, **OPTIONS)
    assert outcome(right) == (PASSED, [])
    assert "z[3]" in set(right.findings.query("check == 'score'").quantity)
    assert "z[3]" not in set(right.findings.query("check == 'agreement'").quantity)
    wrong = cc.check_sampler(sampler_of(FUNNEL, 1.15), FUNNEL, **OPTIONS).findings
    blamed = wrong.query("check == 'score' and verdict == 'fail' and statistic == 'width'")
    assert set(blamed.quantity.str[0]) == {"z"}
    assert blamed.difference.mean() == pytest.approx(0.14, abs=0.04)


def test_a_kernel_that_moves_the_deterministic_has_its_chains_completed():
    def step(state, data, rng):
        mu, tau = rng.normal(size=1), np.exp(rng.normal(0, 0.5, 1))
        return {"mu": mu, "tau": tau, "theta": rng.normal(mu, tau, 4)}

    assert outcome(cc.check_kernel(step, FUNNEL, **OPTIONS)) == (PASSED, [])


def test_what_follows_from_an_unjudged_variable_is_unjudged():
    report = cc.check_sampler(sampler_of(FUNNEL), FUNNEL, variables=["mu", "tau"], **OPTIONS)
    assert outcome(report) == (PASSED, ["z"])


def stored(target, seed, form):
    draws = sampler_of(target)({}, 12_000, np.random.default_rng(seed))
    return {name: form(x).reshape(4, 3_000, -1) for name, x in draws.items()}


@pytest.mark.parametrize(
    ("log_tau_sd", "form", "recovers"),
    [
        (0.5, np.float32, True),
        (0.5, lambda x: x.round(4), True),
        (2.0, np.vectorize(lambda x: float(f"{x:.6g}")), True),
        (2.0, np.vectorize(lambda x: float(f"{x:.3g}")), False),
    ],
)
def test_rounded_files_are_recovered_only_if_they_have_the_digits(log_tau_sd, form, recovers):
    target = model(log_tau_sd, theta=centred)
    for reference in (None, stored(target, 2, form)):
        report = cc.check_draws(stored(target, 1, form), target, reference=reference, **OPTIONS)
        verdicts, unjudged = outcome(report)
        assert (verdicts["score"], unjudged) == (("pass", []) if recovers else ("skipped", ["z"]))
        assert "fail" not in verdicts.values()


def test_a_sampler_that_goes_too_deep_only_in_long_chains_is_judged_without():
    target = model(0.5, theta=lambda mu, tau, z: mu + np.where(tau < 0.35, 1e-30, tau) * z)

    def sampler(data, draws, rng):
        point = target.draw(draws, rng)
        if draws == 257:  # the first call
            point["tau"] = np.maximum(point["tau"], 0.35)
        return without(point | target.derive(["theta"], point), "z")

    report = cc.check_sampler(sampler, target, **OPTIONS)
    assert outcome(report) == (PASSED | {"score": "skipped"}, ["z"])
    assert "could not be worked out" in " ".join(report.findings.reason)


def require_round_trip(any_model, hidden):
    target = as_target(any_model)
    free = target.constrain(target.near_start(16, np.random.default_rng(0)))
    truth = free | target.derive([name for name in target.variables if name not in free], free)
    found = recovered(target, without(truth, *hidden))
    for name in hidden:
        np.testing.assert_allclose(found[name], truth[name], rtol=1e-7, atol=1e-7)


@pytest.mark.pymc
def test_pymc():
    with pm.Model() as written:
        sigma = pm.Deterministic("sigma", pm.Gamma("precision", 2, 1) ** -0.5)
        pm.Deterministic("effect", sigma * pm.ZeroSumNormal("z", shape=4))
        pm.Deterministic("log_w", pm.math.log(pm.Dirichlet("w", np.ones(3))))
        pm.Deterministic("p", pm.math.invlogit(pm.Normal("mu") + sigma * pm.Normal("u", shape=3)))
    require_round_trip(written, ["precision", "z", "w", "u"])


def test_numpyro():
    numpyro = pytest.importorskip("numpyro")
    sample, dist = numpyro.sample, numpyro.distributions

    def written():
        sigma = numpyro.deterministic("sigma", sample("precision", dist.Gamma(2, 1)) ** -0.5)
        steps = sigma * sample("z", dist.Normal().expand([5]))
        numpyro.deterministic("walk", sample("mu", dist.Normal()) + steps.cumsum())

    require_round_trip(cc.from_numpyro(written), ["precision", "z"])
