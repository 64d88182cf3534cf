"""Samplers that others wrote must pass, at the default resolution."""

import runpy
import shutil
from pathlib import Path

import pytest

from crosscheck import Report, check
from crosscheck.cli import main
from crosscheck.cli.targets import load_problems

EXAMPLES = Path(__file__).parents[1] / "examples"
OF_DRAWS = {"sanity", "convergence", "agreement", "drift", "score"}
pytestmark = [pytest.mark.pymc, pytest.mark.usefixtures("pytester")]  # for a folder and sys.path
needs_jags = pytest.mark.skipif(shutil.which("jags") is None, reason="JAGS is not on PATH")


def passed(report):
    assert report.verdict == "pass", report
    assert report.run.settings["resolution"] == 0.1
    return {check.name for check in report.run.subjects[0].checks if check.verdict == "pass"}


@pytest.mark.parametrize(
    ("example", "checks"),
    [("emcee_line", {"sbc"}), ("pymc_slice", {"sbc"}), ("pymc_metropolis", {"sbc", "invariance"})],
)
def test_python_sampler_passes(example, checks):
    (problem,) = load_problems(str(EXAMPLES / f"{example}.py"))
    assert passed(check(problem, jobs=1)) == OF_DRAWS | checks


def check_jags(example):
    runpy.run_path(str(example))["run_jags"]("coda")
    main(["draws", "coda", "--model", f"{EXAMPLES}/jags_bioassay.py", "--jobs=1", "--out=out"])
    return Report.load("out")


@needs_jags
def test_jags_passes():
    assert passed(check_jags(EXAMPLES / "jags_bioassay.py")) == OF_DRAWS


@needs_jags
def test_jags_fails_with_an_sd_in_place_of_a_precision():
    source = (EXAMPLES / "jags_bioassay.py").read_text()
    Path("slip.py").write_text(source.replace("dnorm(0, 1 / 2^2)", "dnorm(0, 2)"))
    assert check_jags("slip.py").verdict == "fail"
