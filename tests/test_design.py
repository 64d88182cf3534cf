"""What CONTRIBUTING.md promises of the layout."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import crosscheck as cc
from crosscheck import checks
from crosscheck.backends.numpyro import jax_process
from crosscheck.pickling import pack
from crosscheck.reporting.wording import check_names
from crosscheck.results import CheckResult, RunResult, SubjectResult

ROOT = Path(__file__).parents[1]
NORMAL = cc.Density(lambda params, data: -(params["x"] ** 2) / 2, {"x": 0.0})


def right(data, draws, rng):
    return {"x": rng.normal(size=draws)}


def outcomes(report):
    return {check.name: (check.verdict, check.reason) for check in report.run.subjects[0].checks}


def test_each_file_in_checks_is_one_check_and_the_shares_sum_to_one():
    files = {file.stem for file in Path(checks.__file__).parent.glob("[!_]*.py")}
    assert files == set(checks.CHECKS)
    assert sum(check.alpha_share for check in checks.CHECKS.values()) == pytest.approx(1)


def test_the_check_in_contributing_needs_only_its_line(monkeypatch):
    page, module = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], module)
    monkeypatch.setitem(checks.CHECKS, "distinct", module["CHECK"])

    def coarse(data, draws, rng):
        return {"x": rng.integers(3, size=draws) + 0.5}

    options = {"checks": ["distinct"], "jobs": 1}
    assert outcomes(cc.check_sampler(right, NORMAL, **options))["distinct"][0] == "pass"
    assert cc.check_sampler(coarse, NORMAL, **options).verdict == "fail"
    draws = {"x": np.random.default_rng(0).normal(size=(2, 100))}
    assert outcomes(cc.check_draws(draws, NORMAL, **options)) == {
        "distinct": ("skipped", "it needs a sampler that can be run again, not draws")
    }


def test_a_check_is_skipped_for_the_first_need_that_it_lacks():
    names = ["exact", "published", "score", "sbc", "posterior_sbc", "invariance"]
    found = outcomes(cc.check_sampler(right, NORMAL, checks=names, jobs=1))
    assert {verdict for verdict, _ in found.values()} == {"skipped"}
    causes = ["exact values", "table", "gradient", "simulator", "`augment`", "kernel"]
    for name, cause in zip(names, causes, strict=True):
        assert cause in found[name][1]


@pytest.mark.parametrize("name", ["log-odds", "the sum of x", "the square of x", "x[1]"])
def test_a_variables_name_is_not_read_for_its_kind(name):
    def simulator(rng):
        return {name: (x := rng.normal())}, {"y": rng.normal(x)}

    def log_density(params, data):
        return -(params[name] ** 2 + (data["y"] - params[name]) ** 2) / 2

    def shifted(state, data, rng):
        return {name: rng.normal(data["y"] / 2 + 0.5, 0.5**0.5)}

    model = cc.Density(log_density, {name: 0.0}, {"y": 0.3}, simulator=simulator)
    exact = {name: (0.15, 0.5**0.5)}
    reference = {name: np.random.default_rng(0).normal(*exact[name], (4, 2_000))}
    options = {"checks": ["exact", "invariance"], "exact": exact, "reference": reference}
    found = outcomes(cc.check_kernel(shifted, model, jobs=1, **options))
    assert found["exact"][1].startswith(f"{name} is shifted by +0.7")
    assert f"({name} is shifted up; " in found["invariance"][1]


def test_comparing_draws_and_reading_a_report_load_no_modelling_library(tmp_path):
    script = """
import sys, numpy as np, crosscheck as cc
from crosscheck.cli import main
for seed, file in enumerate(["a.csv", "b.nc"]):
    cc.write_draws({"x": np.random.default_rng(seed).normal(size=(2, 200))}, file)
cc.compare("a.csv", "b.nc").save("out")
print(cc.Report.load("out"), main(["compare", "a.csv", "b.nc"]), main(["diff", "out", "out"]))
print(sorted({"pymc", "pytensor", "nutpie", "jax"} & sys.modules.keys()))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stdout.decode().splitlines()[-1] == "[]", run.stderr.decode()


def test_a_module_that_waits_for_its_first_use_is_left_unloaded(tmp_path, monkeypatch):
    """ArviZ leaves JAX so, and each worker would then load it too."""
    (file := tmp_path / "lazy.py").write_text("raise RuntimeError('loaded')")
    spec = importlib.util.spec_from_file_location("jax", file)
    module = importlib.util.module_from_spec(spec)
    importlib.util.LazyLoader(spec.loader).exec_module(module)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "jax", module)
        pack(right)
        assert jax_process.double_precision() is None


def test_a_case_that_the_first_release_saved_runs_its_own_copy_of_the_code():
    """Its sampler was ``partial(textwrap.indent)``, which any Python can unpickle."""
    with pytest.raises(AttributeError, match="'dict' object has no attribute 'splitlines'"):
        cc.replay(ROOT / "tests/commands/case-format-1.npz")


def test_a_case_that_another_python_saved_needs_the_code_as_it_is_now():
    """0.1.0 saved it under Python 3.11, with the bytecode of a sampler that divides by zero."""
    path = ROOT / "tests/commands/case-python-3.11.npz"
    with pytest.raises(cc.InputError, match=r"compiled by .* name the target or pass the sampler"):
        cc.replay(path)
    replayed = cc.replay(path, lambda data, draws, rng: {"mu": np.full(draws, data["y"].sum())})
    assert replayed["mu"] == pytest.approx([2.3] * 5)


def test_subjects_with_different_checks_are_listed_in_one_order():
    selections = [["sanity", "sbc", "run"], ["sanity", "exact", "sbc", "rank", "run"], ["exact"]]
    subjects = [SubjectResult("", [CheckResult(n, "pass", "") for n in x]) for x in selections]
    assert check_names(RunResult(subjects)) == selections[1]
