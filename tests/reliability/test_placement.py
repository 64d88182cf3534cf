"""Where a task runs changes nothing, and no worker keeps old code."""

import dataclasses
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numba
import numpy as np
import psutil
import pytest
from numba.extending import register_jitable
from numpy_model import NormalMean
from pandas.testing import assert_frame_equal
from reliability.processes import Process, run, start_run, targets, until

import crosscheck as cc

if TYPE_CHECKING:
    from numpy.typing import NDArray

CENTRE, SPREAD = 2.3 / 4, 0.5
OPTIONS = {
    "reference": {"mu": np.random.default_rng(1).normal(CENTRE, SPREAD, (4, 2_000))},
    "resolution": 0.3,
    "replicates": 20,
    "name": "subject",
}


@pytest.fixture
def problems(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("problems")
    for name in ("problems", "constants", "late"):
        sys.modules.pop(name, None)


def closure():
    spread = SPREAD
    return lambda data, draws, rng: {"mu": rng.normal(data["y"].sum() / 4, spread, draws)}


def global_generator():
    return lambda data, draws, rng: {"mu": np.random.normal(data["y"].sum() / 4, SPREAD, draws)}


def compiled(decorator=numba.njit):
    centre = decorator(lambda y: y.sum() / 4)
    draw = numba.njit(lambda y, draws, rng: rng.normal(centre(y), SPREAD, draws))
    return lambda data, draws, rng: {"mu": draw(data["y"], draws, rng)}


def registered_with_numba():
    return compiled(register_jitable)


def annotated_for_type_checkers():
    @dataclasses.dataclass
    class Posterior:
        centre: NDArray

    def sampler(data: dict[str, NDArray], draws: int, rng, *, spread=SPREAD) -> dict[str, NDArray]:
        return {"mu": rng.normal(Posterior(data["y"].sum() / 4).centre, spread, draws)}

    return sampler


def unpicklable():
    lock, draw = threading.Lock(), closure()

    def sampler(data, draws, rng):
        with lock:
            return draw(data, draws, rng)

    return sampler


@pytest.mark.parametrize(
    "make",
    [
        closure,
        global_generator,
        compiled,
        annotated_for_type_checkers,
        registered_with_numba,
        unpicklable,
    ],
)
def test_any_sampler_has_the_same_findings_for_any_jobs(make, problems, capsys):
    sampler = make()
    spread = cc.check_sampler(sampler, problems.model, jobs=2, **OPTIONS)
    stayed = "runs in this process" in capsys.readouterr().err
    assert spread.verdict == "pass", spread
    assert stayed == (make in (registered_with_numba, unpicklable))
    alone = cc.check_sampler(sampler, problems.model, jobs=1, **OPTIONS)
    assert_frame_equal(spread.findings, alone.findings, check_exact=True)


@pytest.mark.parametrize(
    ("observed", "simulated", "verdicts"),
    [
        (1, 0, {"agreement": "fail", "sbc": "pass", "invariance": "pass"}),
        (0, 1, {"agreement": "pass", "sbc": "fail", "invariance": "pass"}),
        (0, np.nan, {"agreement": "pass", "sbc": "fail", "invariance": "pass"}),
        (np.nan, 0, {"sanity": "fail", "sbc": "skipped", "invariance": "skipped"}),
    ],
)
def test_checks_that_run_ahead_find_what_they_would_in_turn(
    observed, simulated, verdicts, problems
):
    """An earlier failure lengthens `invariance`, or voids it, after it has begun."""

    def sampler(data, draws, rng):
        shift = simulated if data["y"][0] != 0.3 else observed if draws > 1_000 else 0
        return {"mu": shift + rng.normal(data["y"].sum() / 4, SPREAD, draws)}

    def step(state, data, rng):
        return {"mu": rng.normal(data["y"].sum() / 4, SPREAD)}

    problem = cc.Problem(problems.model, sampler, kernel={"first": step, "second": step})
    alone, spread = (
        cc.check(problem, jobs=jobs, **OPTIONS | {"replicates": 100}) for jobs in (1, 2)
    )
    found = {check.name: check.verdict for check in spread.run.subjects[0].checks}
    assert found.items() >= verdicts.items()
    assert_frame_equal(spread.findings, alone.findings, check_exact=True)


def test_a_target_whose_module_no_worker_can_import_reaches_them(capsys):
    model = type("Own", (NormalMean,), {"__module__": "a_notebook"})([0.3, 1.2, 0.8])
    assert cc.check_sampler(closure(), model, jobs=2, **OPTIONS).verdict == "pass"
    assert "runs in this process" not in capsys.readouterr().err


def test_a_sampler_that_raises_everywhere_still_fails(problems):
    report = cc.check_sampler(lambda data, draws, rng: 1 / 0, problems.model, jobs=2, **OPTIONS)
    assert report.verdict == "fail" and "ZeroDivisionError" in report.findings.reason[0]


def test_a_slow_stage_is_foretold_once_where_there_is_no_terminal(problems, capsys, monkeypatch):
    cc.check(problems.sound, jobs=1, checks="sbc", replicates=200)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("crosscheck.runner.work.LONG_WAIT", 0)
    cc.check(problems.sound, jobs=1, checks="sbc", replicates=200)
    assert capsys.readouterr().err.count("sound: sbc: 200 data sets, about") == 1


def test_standard_executors(problems, monkeypatch):
    alone = cc.check(problems.sound, jobs=1, **OPTIONS).findings
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with ThreadPoolExecutor(2) as threads, processes:
        for executor in (threads, processes):
            found = cc.check(problems.sound, executor=executor, **OPTIONS).findings
            assert_frame_equal(found, alone, check_exact=True)
        with monkeypatch.context() as patch, pytest.raises(cc.InputError, match="other code"):
            patch.setattr("crosscheck.runner.work.own_source_digest", lambda: "another release")
            cc.check(problems.sound, executor=processes, **OPTIONS)
        for reason in ("crashed or was killed", "take no more tasks"):
            report = cc.check(problems.exiting, executor=processes, **OPTIONS)
            assert report.verdict == "inconclusive" and reason in str(report.findings.reason.values)


@pytest.mark.parametrize(
    ("module", "edit"),
    [
        ("problems", "def sampler(data, draws, rng): return {'mu': rng.normal(size=draws)}"),
        ("constants", "PRIOR_PRECISION = 30"),
        ("late", "SHIFT = 1"),
    ],
)
def test_reused_workers_see_an_edit(module, edit, problems, folder):
    options = OPTIONS | {"jobs": 2, "checks": ["agreement"]}
    assert cc.check(problems.sound, **options).verdict == "pass"
    with (folder / f"{module}.py").open("a") as file:
        file.write(edit)
    importlib.reload(sys.modules["constants"])
    importlib.reload(problems)
    assert cc.check(problems.sound, **options).verdict == "fail"


def test_workers_follow_the_environment_and_survive_an_idle_death(problems, monkeypatch):
    def sampler(data, draws, rng):
        (problems.HERE / f"worker-{os.getpid()}").touch()
        return {"mu": rng.normal(CENTRE + float(os.environ.get("SAMPLER_SHIFT", 0)), SPREAD, draws)}

    def verdict():
        return cc.check_sampler(
            sampler, problems.model, jobs=2, checks="agreement", **OPTIONS
        ).verdict

    assert verdict() == "pass"
    monkeypatch.setenv("SAMPLER_SHIFT", "1")
    assert verdict() == "fail"
    monkeypatch.delenv("SAMPLER_SHIFT")
    callers = {int(mark.name.partition("-")[2]) for mark in problems.HERE.glob("worker-*")}
    worker = min(filter(psutil.pid_exists, callers - {os.getpid()}))
    os.kill(worker, signal.SIGKILL)
    until(lambda: not psutil.pid_exists(worker))
    assert verdict() == "pass"


def test_the_command_sees_an_edit_to_a_helper(folder):
    arguments = [*targets("sound"), "--checks", "sbc", "--replicates", 100, "--jobs", 1]
    assert run(folder, *arguments)[0] == 3  # no check of the posterior was asked for
    (folder / "constants.py").write_text("PRIOR_PRECISION = 9\n")
    assert run(folder, *arguments)[0] == 1


def test_the_command_tells_of_a_failure_while_later_checks_run(folder):
    (folder / "late.py").write_text("SHIFT = 1\n")
    (folder / "stall").touch()
    with start_run(
        folder, *targets("stalling"), "--checks", "agreement,sbc", "--jobs", 2
    ) as process:
        process.wait_for(lambda: "stalling fails (agreement)" in process.output)
        process.signal_group(signal.SIGINT)
        assert process.finish() == 1


SCRIPT = """
import crosscheck as cc
from crosscheck.runner.dispatch import Demand, Stage
from crosscheck.runner.workers import shared_workers
from problems import HERE, hang, model, sampler

print("started")
print(cc.check_sampler(sampler, model, jobs=1, timeout=200, checks=["sanity"]).findings.verdict[0])
shared_workers(1).submit(hang, 10_000, Stage(Demand()))  # as a decided check may leave behind
while not any(HERE.glob("hung-*")):
    pass
"""


def test_a_script_needs_no_guard_and_its_exit_waits_for_no_task(folder):
    (folder / "script.py").write_text(SCRIPT)
    with Process(folder, "-W", "ignore", "script.py") as process:
        assert process.finish() == 0
    assert process.output.split() == ["started", "pass"]
