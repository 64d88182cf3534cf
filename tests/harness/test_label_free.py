"""Mixtures, whose components are judged in order."""

import numpy as np
import pymc as pm
import pytest

import crosscheck as cc
from crosscheck.cli import main
from crosscheck.runner.plan import plan_problem
from crosscheck.subject.components import in_order
from crosscheck.subject.preflight import preflight
from crosscheck.subject.symmetry import label_free_line

FREE = cc.label_free("mu", "a")
OPTIONS = {"resolution": 0.3, "jobs": 1, "checks": ["sanity", "agreement"]}


def log_density(params, data):
    """One component has (mu, a) near (-5, 0) and the other near (5, 1). `z` points at the lower."""
    mu, a = params["mu"][[params["z"][0], 1 - params["z"][0]]], params["a"]
    a = a[[params["z"][0], 1 - params["z"][0]]]
    return -(np.sum((mu - [-5, 5]) ** 2 + (a - [0, 1]) ** 2) + params["common"] ** 2) / 2


START = {"a": [0.0, 1.0], "mu": [-5.0, 5.0], "common": 0.0, "z": [0], "coin": [0]}
MODEL = cc.Density(log_density, START, bounds={"z": (0, 1), "coin": (0, 1)})


def sampler_of(switches=0.0, a=(0, 1), common=0.0):
    def sampler(data, draws, rng):
        z = (rng.random((draws, 1)) < switches).astype(int)
        order = np.c_[z, 1 - z]
        return {
            "mu": rng.normal(np.array([-5, 5])[order]),
            "a": rng.normal(np.array(a)[order]),
            "common": rng.normal(common, 1, draws),
            "z": z,
            "coin": rng.integers(2, size=(draws, 1)),
        }

    return sampler


def stored(sampler, seed):
    draws = sampler({}, 8_000, np.random.default_rng(seed))
    return {name: x.reshape(4, 2_000, *x.shape[1:]) for name, x in draws.items()}


REFERENCE = stored(sampler_of(switches=0.5), 0)


def failures(report):
    found = report.findings.query("verdict == 'fail' and statistic == 'mean'")
    return dict(zip(found.quantity, found.difference, strict=True))


def test_a_sampler_that_keeps_to_one_labelling_passes_only_without_labels():
    options = OPTIONS | {"reference": REFERENCE, "max_draws": 20_000}
    assert cc.check_sampler(sampler_of(), MODEL, **options).verdict == "fail"
    report = cc.check_sampler(sampler_of(), MODEL, **options, **FREE)
    assert report.verdict == "pass"
    assert report.run.subjects[0].unjudged == ["z"]
    assert "components in the order of mu" in str(report)
    assert {"a[1]", "common", "coin[0]"} <= set(report.findings.quantity)


@pytest.mark.parametrize(
    ("fault", "shifts"),
    [({"a": (0.5, 0.5)}, {"a[0]": 0.5, "a[1]": -0.5}), ({"common": 0.5}, {"common": 0.5})],
)
def test_faults_in_and_beside_the_components_fail(fault, shifts):
    draws = stored(sampler_of(0.2, **fault), 1)
    found = failures(cc.check_draws(draws, MODEL, reference=REFERENCE, **OPTIONS, **FREE))
    assert {name: found[name] for name in shifts} == pytest.approx(shifts, abs=0.06)


def test_a_kernel_in_a_problem():
    def step(state, data, rng):
        return {name: x[0] for name, x in sampler_of(0.1)(data, 1, rng).items()}

    problem = cc.Problem(MODEL, kernel=step, **FREE)
    assert cc.check(problem, reference=REFERENCE, **OPTIONS).verdict == "pass"


def test_files_are_compared_without_a_model(tmp_path, capsys):
    files = [str(tmp_path / name) for name in ("a.csv", "b.csv")]
    cc.write_draws(stored(sampler_of(), 1), files[0])
    cc.write_draws(REFERENCE, files[1])
    options = ["--resolution", "0.3", "--out", str(tmp_path / "out"), "--label-free", "mu,a"]
    assert main(["compare", *files, *options]) == 0
    assert "not judged: z" in capsys.readouterr().out


def test_vectors_transitions_and_ties_are_put_in_order():
    (components,) = cc.label_free("mu", "w", transitions="P").values()
    mu, w, P = np.array([[2, 0], [1, 5], [1, 4]]), np.array([7, 8, 9]), np.arange(9).reshape(3, 3)
    found = in_order(components, {"mu": mu[None], "w": w[None], "P": P[None]})
    assert found["mu"].tolist() == [[[1, 4], [1, 5], [2, 0]]]
    assert found["w"].tolist() == [[9, 8, 7]]
    assert found["P"].tolist() == [[[8, 7, 6], [5, 4, 3], [2, 1, 0]]]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ((), "takes names"),
        ((["mu", "a"],), "takes names"),
        (("mu", "aa"), "'aa', which is unknown"),
        (("common",), "needs an axis of components"),
        (("mu", "z"), r"'z' has shape \(1,\)"),
    ],
)
def test_mistakes_are_named(names, cause):
    with pytest.raises(cc.InputError, match=cause):
        cc.check_sampler(sampler_of(), MODEL, **OPTIONS, **cc.label_free(*names))


def settled(model, sampler, variables=None, **options):
    subject = plan_problem(cc.Problem(model, sampler, **options), {}).subject
    return type(subject)(**vars(subject) | preflight(subject, variables)[0])


def test_a_variable_of_the_components_that_is_not_named_is_not_judged_by_label():
    subject = settled(MODEL, sampler_of(), **cc.label_free("mu"))
    assert subject.judged == ("mu", "common", "coin")


def test_the_line_to_paste_puts_the_best_separated_variable_first():
    draws = sampler_of(0.5)({}, 64, np.random.default_rng(0))
    assert label_free_line(settled(MODEL, sampler_of()), draws) == '**cc.label_free("mu", "a")'
    assert label_free_line(settled(MODEL, sampler_of(), **FREE), draws) == ""
    assert label_free_line(settled(MODEL, sampler_of(), ["common"]), draws) == ""
    tilted = cc.Density(lambda p, d: log_density(p, d) + 1e-3 * p["mu"][0], START)
    assert label_free_line(settled(tilted, sampler_of()), draws) == ""


@pytest.mark.pymc
def test_a_hidden_markov_model_whose_sampler_gives_sds():
    with pm.Model() as model:
        P, mu = pm.Dirichlet("P", np.ones((3, 3))), pm.Normal("mu", 0, 3, shape=3)
        sd = pm.Deterministic("sd", pm.InverseGamma("s2", 3, 2, shape=3) ** 0.5)
        z = pm.Categorical("z", np.ones(3) / 3, shape=5)
        pm.Potential("steps", pm.math.log(P[z[:-1], z[1:]]).sum())
        pm.Deterministic("gap", mu[1] - mu[0])
        pm.Normal("y", pm.Deterministic("level", mu[z]), sd[z], observed=np.arange(5.0))

    def sampler(data, draws, rng):
        return {
            "P": rng.dirichlet(np.ones(3), (draws, 3)),
            "mu": rng.normal([0, 4, 8], 0.3, (draws, 3)),
            "sd": rng.gamma(9, 0.1, (draws, 3)),
            "z": rng.integers(3, size=(draws, 5)),
        }

    subject = settled(model, sampler)
    draws = subject.sample(subject.target.data, 64, np.random.default_rng(0))[0]
    line = label_free_line(subject, draws)
    assert line == '**cc.label_free("mu", "sd", transitions=["P"])'
    subject = settled(model, sampler, **eval(line[2:]))
    assert (subject.judged, subject.implied) == (("P", "mu", "sd"), ("level",))
