"""``crosscheck history`` and ``crosscheck diff``."""

import argparse
import json
import math

import pytest
from reporting import made_up_runs as made_up

from crosscheck.cli import diff, history
from crosscheck.errors import InputError
from crosscheck.reporting import storage
from crosscheck.reporting.changes import compare_runs
from crosscheck.results import CheckResult, Estimate, Finding, Side, SubjectResult


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    parser = argparse.ArgumentParser()
    subparsers = parser.add_subparsers()
    history.add_parser(subparsers)
    diff.add_parser(subparsers)

    def call(*words):
        args = parser.parse_args(map(str, words))
        return args.handler(args), " ".join(capsys.readouterr().out.split())

    return call


def store(folder, subject, day=1, **fields):
    run = made_up.run(subject, seed=subject.seed, day=day, **fields)
    files = {"report.json": json.dumps(storage.run_to_json(run))}
    return storage.write_files(folder, files, keep_earlier=False)


def test_history_names_the_first_failing_run_and_its_commit(tmp_path, command):
    for day, (name, errors) in enumerate(zip("zyxwv", [20, 0, 0, 20, 20], strict=True), 1):
        store(tmp_path / name, made_up.night(day, errors, fingerprint=name), day)
    status, text = command("history", tmp_path)
    expected = "first failed in w (commit 0000004abc), after passing in x (commit 0000003abc)."
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert status == 0
    assert expected in text
    assert expected in page
    assert 'href="w/report.html"' in page
    assert "least ESS per CPU second" in page


def test_damaged_and_unfinished_runs_are_listed_and_hide_no_other(tmp_path, command):
    store(tmp_path / "good #1", made_up.night(0))
    (store(tmp_path / "cut", made_up.night(1)) / "report.json").write_text('{"format')
    (tmp_path / "stopped" / "progress").mkdir(parents=True)
    (tmp_path / "unrelated").mkdir()
    status, text = command("history", tmp_path)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert status == 0
    for words in ("cut is damaged", "stopped is unfinished", "good #1 0000001abc pass"):
        assert words in text
    assert "unrelated" not in text
    assert "good%20%231/report.html" in page
    assert str(tmp_path) not in page


def test_history_of_only_damaged_runs(tmp_path, command):
    (store(tmp_path / "cut", made_up.night(1)) / "report.json").write_text("")
    assert "0 finished runs" in command("history", tmp_path)[1]


def test_history_fails_on_a_pooled_bias_until_the_sampler_changes(tmp_path, command):
    for day in range(1, 26):
        store(tmp_path / str(day), made_up.night(day, 2), day)
    status, text = command("history", tmp_path)
    assert status == 1
    assert "BIAS in model: the mean of mu is off by +0.0" in text
    store(tmp_path / "mended", made_up.night(26, fingerprint="new"), 26)
    status, text = command("history", tmp_path)
    assert status == 0
    assert "a version not in the latest run" in text


def test_missing_runs_are_input_errors(tmp_path, command):
    for words in (["history", tmp_path], ["history", tmp_path / "no"], ["diff", tmp_path, "no"]):
        with pytest.raises(InputError):
            command(*words)
    assert not list(tmp_path.iterdir())


def test_diff_shows_verdicts_estimates_and_versions(tmp_path, command):
    before = store(tmp_path / "a", made_up.night(0))
    after = store(tmp_path / "b", made_up.night(1, 20), versions={"pymc": "6.5.1"}, settings={})
    status, text = command("diff", before, after / "report.json")
    assert status == 0
    for words in ["model: exact pass fail", "version of pymc 5.28.5 6.5.1", "model mean of mu"]:
        assert words in text
    assert "setting alpha 0.001 (absent)" in text
    assert "1 of 4 estimates moved" in text


def test_diff_knows_a_repeat_from_a_change_under_one_seed(tmp_path, command):
    before = store(tmp_path / "a", made_up.night(0))
    assert "identical estimates" in command("diff", before, before)[1]
    text = command("diff", before, store(tmp_path / "b", made_up.night(0, 1)))[1]
    assert "0 of 4 estimates moved" in text
    assert "Same seed, but different draws: model" in text


def means(values, seed):
    estimates = {f"x{i}": Estimate(value, 9.0, mcse=1.0) for i, value in enumerate(values)}
    return made_up.run(SubjectResult("s", [], seed=seed, sides={"subject": Side("s", estimates)}))


def test_diff_allows_for_the_number_of_estimates_and_for_equal_seeds():
    assert compare_runs(means([0], 0), means([6], 1)).moved[0].score == pytest.approx(6 / 2**0.5)
    assert not compare_runs(means([0] * 500, 0), means([6] + [0] * 499, 1)).moved
    assert not compare_runs(means([0], 0), means([6], 0)).moved


def test_diff_puts_errors_on_the_scale_of_each_statistic():
    def with_sd(sd, seed):
        findings = [
            Finding("x", "pass", "", "sd", sd, 50.0, math.log(sd / 50), 0.01),
            Finding("x", "pass", "", "mean", sd, 40.0, (sd - 40) / 50, 0.01),
        ]
        check = CheckResult("exact", "pass", "", findings=findings)
        return made_up.run(SubjectResult("s", [check], seed=seed))

    scores = [move.score for move in compare_runs(with_sd(50.0, 0), with_sd(55.0, 1)).compared]
    assert scores == pytest.approx([math.log(1.1) / 0.01 / 2**0.5, 5 / 0.5 / 2**0.5])


def test_diff_does_not_compare_a_mean_that_does_not_exist():
    runs = means([0], 0), means([900], 1)
    for run in runs:
        median = Finding("x0", "pass", "", "50%", 0.1, 0.0, 0.1, 0.1)
        run.subjects[0].checks.append(CheckResult("exact", "pass", "", findings=[median]))
    changes = compare_runs(*runs)
    assert (changes.compared, changes.left_out) == ([], ["s: x0"])
