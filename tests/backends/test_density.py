"""What people hand to `Density`, and the ways in which they use it."""

import dataclasses
import json
import math
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from backends import closed_forms, models_density

import crosscheck as cc
from crosscheck.backends import as_target
from crosscheck.cli import main

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
QUICK = {"resolution": 0.5, "jobs": 1}


def normal(params, data):
    return -0.5 * np.sum(params["x"] ** 2)


def gamma(params, data):
    """Of shape 3. Below zero it is NaN."""
    return 2 * np.log(params["x"]) - params["x"]


def exact(shift=0.0):
    def sampler(data, draws, rng):
        return {"mu": closed_forms.draw_posterior("normal", data, draws, rng)["mu"] + shift}

    return sampler


def density_at(model, **params):
    target = as_target(model)
    return target.log_density(target.unconstrain({n: np.array(x) for n, x in params.items()}))


def results(report):
    return {check.name: check for check in report.run.subjects[0].checks}


def simplex(params, data):
    return 0.0 if params["x"].sum() == 1 else -np.inf


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"log_density": lambda params, data: np.nan}, "NaN at the start"),
        ({"log_density": lambda params, data: np.inf}, r"\+inf at the start"),
        ({"log_density": lambda params, data: -np.inf}, "-inf at the start"),
        (
            {"log_density": lambda params, data: np.zeros(3)},
            r"scalar, not an array of shape \(3,\)",
        ),
        ({"log_density": lambda params, data: None}, "scalar, not NoneType"),
        ({"log_density": lambda params, data: np.random.random()}, "on its arguments alone"),
        (
            {"log_density": lambda params, data: data["y"]},
            r"KeyError.*'y' \(in <lambda>, line \d+\)",
        ),
        ({"log_density": lambda params: 0.0}, r"log_density\(params, data\) raised TypeError"),
        ({"log_density": lambda p, _: p["x"] ** -2, "start": {"x": 1}}, "make 'x' discrete"),
        ({"log_density": simplex, "start": {"x": [0.5, 0.5]}}, r"start's x\[0\]. A simplex"),
        ({"start": {}}, "a value for each free variable"),
        ({"start": [1.0]}, "start must be a dict"),
        ({"start": {"x": np.nan}}, "the start has x = nan"),
        ({"start": {"x": [1.0, -1.0]}, "bounds": {"x": (0, None)}}, r"x\[1\] = -1, outside its"),
        ({"start": {"x": 4}, "bounds": {"x": (0, 3)}}, r"outside its bounds \(0, 3\)"),
        ({"bounds": {"x": (1, 2)}}, "on its bound"),
        ({"bounds": {"x": (2, 0)}}, "lower bound below"),
        ({"bounds": {"x": 0}}, r"must be \(lower, upper\)"),
        ({"bounds": {"x": ([0, 0], None)}}, r"must be \(lower, upper\)"),
        ({"bounds": {"X": (0, 2)}}, "bounds names 'X'"),
        ({"data": {"x": 1}}, "both start and data"),
        ({"data": {"team": ["Wales"]}}, "must be a number or an array of numbers"),
        ({"gradient": lambda params, data: {"x": params["x"]}}, "gradient is wrong in x"),
        ({"gradient": lambda params, data: {"x": -1.01 * params["x"]}}, "gradient is wrong"),
        ({"gradient": lambda params, data: {"x": np.nan}}, "gradient is wrong"),
        ({"gradient": lambda params, data: {"x": [0, 0]}}, r"has shape \(2,\), not \(\)"),
        ({"gradient": lambda params, data: {"y": 0}}, "gradient names 'y'"),
        ({"gradient": lambda params, data: -params["x"]}, "gradient must be a dict"),
        ({"simulator": lambda rng: {"x": 0.0}}, r"must return \(params, data\)"),
        ({"simulator": lambda rng: ({}, {})}, "params lack 'x'"),
        ({"simulator": lambda rng: ({"x": [0.0, 1.0]}, {})}, r"shape \(2,\), not \(\)"),
        ({"simulator": lambda rng: ({"x": 0.0}, {"y": 1})}, "'y', which `data` lacks"),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(cc.InputError, match=message):
        as_target(cc.Density(**{"log_density": normal, "start": {"x": 1.0}} | fields))


def test_takes_the_forms_that_people_write():
    def log_density(params, data):
        total = (
            data["y"][params["chosen"]].sum() + len(range(data["n"])) + data["weights"][params["k"]]
        )
        return np.array([total + params["matrix"][1, 0]])

    frame = pd.DataFrame({"y": pd.array([1, 20], dtype="Int64")})
    start = {"chosen": [True, False], "k": 0, "matrix": np.zeros((2, 3), np.float32)}
    data = {"y": frame["y"], "n": 300, "weights": [0.25, 0.5]}
    model = cc.Density(log_density, start, data, {"k": (0, 1)})
    matrix = 1000.0 * np.arange(6).reshape(1, 2, 3)
    assert density_at(model, chosen=[[0, 1]], k=[1], matrix=matrix) == [3320.5]
    assert density_at(model, chosen=[[0, 2]], k=[1], matrix=matrix) == [-np.inf]


def test_each_kind_of_bound_has_its_jacobian_and_is_never_crossed():
    lower, upper = np.array([-np.inf, 1, -np.inf, -2]), np.array([np.inf, np.inf, -1, 6])

    def flat(params, data):
        if not ((lower < params["x"]) & (params["x"] < upper)).all() or params["k"] not in (1, 2):
            raise SystemExit("called outside the bounds")
        return 0.0

    bounds = {"x": ([None, 1, None, -2], upper), "k": (1, 2)}
    start, slopes = {"x": [0.0, 2, -2, 0], "k": 1}, lambda params, data: {"x": np.zeros(4)}
    target = as_target(cc.Density(flat, start, bounds=bounds, gradient=slopes))
    points = {"x": np.random.default_rng(0).normal(size=(5, 4)), "k": np.ones(5, int)}
    x = target.constrain(points)["x"]
    jacobian = (x[:, 1] - 1) * (-1 - x[:, 2]) * (x[:, 3] + 2) * (6 - x[:, 3])
    assert np.ptp(target.log_density(points) - np.log(jacobian)) < 1e-10
    expected = np.c_[np.zeros(5), np.ones((5, 2)), (4 - 2 * x[:, 3]) / 8]
    np.testing.assert_allclose(target.gradient(points)["x"], expected)
    far = {"x": np.array([[0, -800.0, 0, 0], [0, 0, 800, 0], [0, 0, 0, 50], [0] * 4, [0] * 4])}
    far["k"] = np.array([1, 1, 1, 0, 3])
    assert np.isneginf(target.log_density(far)).all()
    assert np.isnan(target.gradient(far)["x"]).all()


def test_a_function_may_write_into_its_arguments():
    def log_density(params, data):
        data["y"] -= params["x"]
        params["x"] *= 0
        return -data.pop("y").sum()

    model = cc.Density(log_density, {"x": [0.0]}, {"y": [1.0, 2.0]})
    assert density_at(model, x=[[1.0], [2.0], [1.0]]).tolist() == [-1, 1, -1]


def test_a_closure_is_copied_and_enters_the_key():
    centre = np.zeros(1)
    model = cc.Density(lambda params, data: -((params["x"] - centre) ** 2), {"x": 0.0})
    before = as_target(model)
    centre += 1
    assert before.log_density({"x": np.array([3.0])}) == [-9]
    assert as_target(model).key != before.key
    assert not before.portable


@pytest.mark.parametrize(
    ("log_density", "slope", "start"),
    [
        (lambda x: -abs(x), lambda x: -np.sign(x), 0.0),
        (lambda x: -np.log1p((x / 1e-6) ** 2), lambda x: -2 * x / (1e-12 + x**2), 0.0),
        (lambda x: 1e9 - (x / 1e6) ** 2, lambda x: -2 * x / 1e12, 1.0),
        (lambda x: np.float32(-500) - np.float32(x) ** 4, lambda x: -4 * x**3, 0.0),
        (lambda x: -np.exp(30 * x) + x, lambda x: 1 - 30 * np.exp(30 * x), 0.0),
    ],
    ids=["kink", "narrow", "wide", "single precision", "steep"],
)
def test_a_right_gradient_is_accepted_where_differences_are_poor(log_density, slope, start):
    model = cc.Density(
        lambda params, _: log_density(params["x"]) - params["other"] ** 2,
        {"x": start, "other": 0.0},
        gradient=lambda params, _: {"x": slope(params["x"])},
    )
    assert as_target(model).differentiable == ["x"]


def test_a_missing_term_that_the_start_hides_is_found_in_the_posterior():
    def log_density(params, data):
        return -50 * (params["x"] - 1_000) ** 2 + np.sin(params["x"])

    model = cc.Density(log_density, {"x": 0.0}, gradient=lambda p, _: {"x": 1e5 - 100 * p["x"]})
    as_target(model)
    with pytest.raises(cc.InputError, match="gradient is wrong in x"):
        cc.check_sampler(lambda data, n, rng: {"x": rng.normal(1_000, 0.1, n)}, model, **QUICK)


@pytest.mark.parametrize("form", ["sampler", "kernel", "draws", "draws without sanity"])
def test_an_integer_start_by_accident_is_named(form):
    model, rng = cc.Density(normal, {"x": 0}), np.random.default_rng(0)
    with pytest.raises(cc.InputError, match=r"'x' is discrete.*0\.0, not 0"):
        if form == "sampler":
            cc.check_sampler(lambda data, n, rng: {"x": rng.normal(size=n)}, model, **QUICK)
        elif form == "kernel":
            cc.check_kernel(lambda state, data, rng: {"x": rng.normal()}, model, **QUICK)
        else:
            checks = {} if form == "draws" else {"checks": ["agreement"]}
            cc.check_draws({"x": rng.normal(size=(4, 500))}, model, **checks, **QUICK)


def test_a_kernel_is_not_blamed_for_fractions_that_an_array_of_integers_drops():
    def kernel(state, data, rng):
        state["x"][rng.integers(2)] = rng.normal()
        return state

    with pytest.raises(cc.InputError, match="'x' is discrete"):
        cc.check_kernel(kernel, cc.Density(normal, {"x": [0, 0]}), **QUICK)


def test_a_spike_that_the_reference_cannot_reach_is_named():
    def log_density(params, data):
        return normal(params, data) if params["on"] or params["x"] == 0 else -np.inf

    def sampler(data, draws, rng):
        on = rng.random(draws) < 1 / (1 + (2 * np.pi) ** -0.5)
        return {"on": on, "x": on * rng.normal(size=draws)}

    with pytest.raises(cc.InputError, match=r"either side of a draw's x.*a spike at zero"):
        cc.check_sampler(sampler, cc.Density(log_density, {"on": True, "x": 0.3}), **QUICK)


def test_an_improper_posterior_is_inconclusive():
    flat = cc.Density(lambda params, data: 0.0, {"x": 0.0})
    report = cc.check_sampler(lambda data, n, rng: {"x": rng.normal(size=n)}, flat, **QUICK)
    assert report.verdict == "inconclusive"
    assert "improper" in results(report)["drift"].reason


@pytest.mark.parametrize(
    ("start", "draw"),
    [
        (np.full(3, 1 / 3), lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)),
        (np.zeros(3), lambda z: (z - z.mean(axis=1, keepdims=True)).round(4)),
        (np.eye(2), lambda z: z @ z.swapaxes(1, 2)),
    ],
    ids=["simplex", "sum to zero", "symmetric"],
)
def test_draws_on_a_surface_are_no_fault_of_the_sampler(start, draw):
    def sampler(data, draws, rng):
        return {"x": draw(rng.normal(size=(draws, *start.shape)))}

    with pytest.raises(cc.InputError, match="the draws of 'x' lie on a surface"):
        cc.check_sampler(sampler, cc.Density(normal, {"x": start}), **QUICK)


@pytest.mark.parametrize(
    "log_density", [gamma, lambda p, _: 2 * math.log(p["x"]) - p["x"]], ids=["NaN", "raises"]
)
def test_no_answer_is_a_wall_for_the_reference_but_convicts_no_one(log_density):
    def stray(data, draws, rng):
        return {"x": rng.gamma(3, size=draws) - 1}

    model = cc.Density(log_density, {"x": 0.1})
    right = cc.check_sampler(lambda data, n, rng: {"x": rng.gamma(3, size=n)}, model, **QUICK)
    assert right.verdict == "pass", right
    with pytest.raises(cc.InputError, match=r"at a draw with x = -.*say so in `bounds`"):
        cc.check_sampler(stray, model, **QUICK)
    walled = cc.Density(lambda p, data: gamma(p, data) if p["x"] > 0 else -np.inf, {"x": 0.1})
    for told in (dataclasses.replace(model, bounds={"x": (0, None)}), walled):
        report = cc.check_sampler(stray, told, **QUICK)
        assert report.verdict == "fail"
        assert "support" in results(report)["sanity"].reason


@pytest.mark.parametrize("holder", ["Density", "Problem"])
def test_a_simulator_calibrates_unless_it_disagrees_with_the_density(holder):
    def calibration(sampler, simulator):
        given = {"simulator": simulator} if holder == "Problem" else {}
        model = dataclasses.replace(models_density.normal(), simulator=None if given else simulator)
        return results(cc.check_sampler(sampler, model, checks=["sbc"], jobs=1, **given))["sbc"]

    def blind(data, draws, rng):
        """It draws from the prior, which only a function of the data can show."""
        return {"mu": rng.normal(size=draws)}

    right, other = (models_density.normal(prior_sd=sd).simulator for sd in (1.0, 1.3))
    assert calibration(exact(), right).verdict == "pass"
    assert calibration(blind, right).verdict == "fail"
    refused = calibration(exact(), other)
    assert refused.verdict == "skipped"
    assert "`simulator` and `log_density`" in refused.reason


def test_a_simulator_that_ignores_its_rng_repeats():
    model = cc.Density(normal, {"x": 0.0}, simulator=lambda rng: ({"x": np.random.normal()}, {}))
    draws = [as_target(model).simulate_prior(3, np.random.default_rng(s))["x"] for s in (0, 0, 1)]
    assert draws[0].tolist() == draws[1].tolist() != draws[2].tolist()


@pytest.mark.parametrize(
    ("data", "obstacle"), [({}, ""), ({"y": 1.0}, "the simulator gives no data")]
)
def test_only_a_target_without_data_needs_none_from_its_simulator(data, obstacle):
    model = cc.Density(normal, {"x": 0.0}, data, simulator=lambda rng: ({"x": rng.normal()}, {}))
    assert as_target(model).obstacle_to_simulation == obstacle


@pytest.mark.parametrize(("weight", "verdict"), [(1, "pass"), (2, "fail")])
def test_a_kernel_is_tested_on_simulated_data(weight, verdict):
    model = models_density.normal()

    def metropolis(state, data, rng):
        proposal = {"mu": state["mu"] + rng.normal()}
        gain = weight * (model.log_density(proposal, data) - model.log_density(state, data))
        return proposal if gain > -rng.exponential() else state

    report = cc.check_kernel(metropolis, model, checks=["invariance"], replicates=10_000, jobs=1)
    assert results(report)["invariance"].verdict == verdict, report


def test_what_cannot_be_pickled_runs_in_this_process():
    lock = threading.Lock()

    def log_density(params, data):
        with lock:
            return -0.5 * params["x"] ** 2

    model = cc.Density(log_density, {"x": 0.0})
    assert not as_target(model).pickled().picklable
    report = cc.check_sampler(lambda data, n, rng: {"x": rng.normal(size=n)}, model, resolution=0.5)
    assert report.verdict == "pass", report


USERS_FILE = """
import sys

import crosscheck as cc


def log_density(params, data):
    if {"pymc", "pytensor"} & set(sys.modules):
        raise SystemExit("PyMC was imported")
    return -0.5 * (params["x"] - data["y"]) ** 2


def sampler(data, draws, rng):
    return {"x": rng.normal(data["y"], 1, draws)}


model = cc.Density(log_density, {"x": 0.0}, {"y": 2.0})
problem = cc.Problem(model, sampler, options={"resolution": 0.5})


def test_right(crosscheck):
    crosscheck.check(problem, jobs=1)
"""


def test_the_command_and_its_workers_load_no_pymc(tmp_path):
    (tmp_path / "mine.py").write_text(USERS_FILE)
    script = f"""
import json, sys
sys.path[:] = {sys.path!r}
from crosscheck.cli import main
status = main(["run", "mine.py", "--jobs=2", "--timeout=60", "--out=out"])
print(json.dumps([status, "pymc" in sys.modules, "pytensor" in sys.modules]))
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.splitlines()[-1]) == [0, False, False], run.stdout


def test_the_fixture_takes_it(pytester):
    pytester.makepyfile(test_mine=USERS_FILE.replace('{"pymc", "pytensor"}', "set()"))
    result = pytester.runpytest_inprocess()
    result.assert_outcomes(passed=1)


def test_the_draws_command_takes_it(pytester):
    Path("mine.py").write_text(USERS_FILE.replace('{"pymc", "pytensor"}', "set()"))
    cc.write_draws({"x": np.random.default_rng(0).normal(2, 1, (4, 1_000))}, "draws.csv")
    words = ["draws", "draws.csv", "--model=mine.py:model", "--resolution=0.5", "--jobs=1"]
    assert main([*words, "--out=out"]) == 0
