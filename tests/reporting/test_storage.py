import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from reporting import made_up_runs as made_up

from crosscheck.errors import InputError
from crosscheck.reporting import storage
from crosscheck.reporting.report import Report
from crosscheck.results import CheckResult, Finding, SubjectResult

FILES = {"report.json", "report.html", "report.md", "junit.xml", "findings.csv"}


def small_report(verdict="pass"):
    check = CheckResult("exact", verdict, "why", resolution=0.1)
    return Report(made_up.run(SubjectResult("model", [check])))


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def test_a_saved_run_loads_unchanged_and_draws_the_same_page(tmp_path):
    report = Report(made_up.run(made_up.subject(shift=0.2)))
    folder = report.save(str(tmp_path / "new" / "run"))
    assert set(contents(folder)) == FILES
    document = json.loads((folder / "report.json").read_text())
    assert (document["format_version"], document["verdict"]) == (1, "fail")
    assert Report.load(folder / "report.json").run == report.run
    assert contents(Report.load(folder).save(tmp_path / "again")) == contents(folder)


def test_numpy_values_become_strict_json():
    finding = Finding("x", "pass", estimate=np.float32(0.5), error=float("inf"))
    details = {"counts": np.array([1, 2]), "band": (np.nan, np.bool_(True))}
    check = CheckResult("sbc", "pass", "", sweeps=np.int64(3), findings=[finding], details=details)
    subject = SubjectResult("s", [check], acceptance={"block": np.nan})
    text = json.dumps(storage.subject_to_json(subject), allow_nan=False)
    subject = storage.subject_from_json(json.loads(text))
    [loaded] = subject.checks
    assert subject.acceptance == {"block": None}
    assert loaded.findings == [Finding("x", "pass", estimate=0.5, error=None)]
    assert loaded.details == {"counts": [1, 2], "band": [None, True]}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:50], "damaged: not JSON"),
        (lambda text: "[]", "not a crosscheck report"),
        (lambda text: text.replace('version": 1', 'version": 2'), "version 2.*upgrade"),
        (lambda text: text.replace('"subjects"', '"other"'), "lacks a field.*subjects"),
        (lambda text: text.replace('"pass"', '"ok"'), r"checks\[0\].verdict cannot be 'ok'"),
        (lambda text: text.replace("0.1,", '"0.1",'), "resolution cannot be '0.1'"),
        (lambda text: text.replace('"alpha": 0.0,', '"alpha": null,'), "alpha cannot be None"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, damage, message):
    path = small_report().save(tmp_path) / "report.json"
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        Report.load(tmp_path)


def test_missing_and_unfinished_runs_are_told_apart(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        Report.load(tmp_path)
    (tmp_path / "progress").mkdir()
    with pytest.raises(InputError, match="unfinished"):
        Report.load(tmp_path)


def test_saving_again_keeps_the_earlier_report_and_other_files(tmp_path):
    first = contents(small_report("fail").save(tmp_path))
    (tmp_path / "cases").mkdir()
    small_report().save(tmp_path)
    assert Report.load(tmp_path).verdict == "pass"
    [earlier] = (tmp_path / "earlier").iterdir()
    assert contents(earlier) == first
    assert (tmp_path / "cases").is_dir()


@pytest.mark.parametrize("files_that_fit", range(5))
def test_a_full_disk_damages_nothing(tmp_path, monkeypatch, files_that_fit):
    small_report("fail").save(tmp_path / "old")
    before = contents(tmp_path)

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    for name in ("old", "new"):
        room = iter(range(files_that_fit))
        with pytest.raises(InputError, match="No space left"):
            small_report().save(tmp_path / name)
    assert contents(tmp_path) == before


def test_report_json_is_only_ever_beside_its_own_files(tmp_path, monkeypatch):
    small_report("fail").save(tmp_path)
    seen = []

    def replace(source, target, real=os.replace):
        real(source, target)
        seen.append((tmp_path / "report.json").exists())

    monkeypatch.setattr(os, "replace", replace)
    small_report().save(tmp_path)
    assert seen == [False] * 9 + [True]


def test_run_folders_sort_by_time_and_do_not_collide(tmp_path, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(storage.new_run_folder, [tmp_path / "many"] * 40))) == 40
    times = iter(datetime(2026, month, 1, tzinfo=UTC) for month in (9, 9, 9, 10))
    monkeypatch.setattr(storage, "datetime", SimpleNamespace(now=lambda zone: next(times)))
    first, second = (storage.new_run_folder(tmp_path) for _ in range(2))
    assert first.name < second.name


def test_ensure_writable_leaves_nothing_and_allows_an_unfinished_run(tmp_path):
    (tmp_path / "progress").mkdir()
    storage.ensure_writable(tmp_path)
    storage.ensure_writable(tmp_path / "a" / "b")
    assert list(contents(tmp_path)) == ["progress"]


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        (".", "already holds a report"),
        ("report.md", "cannot write"),
        ("report.md/run", "cannot write"),
        ("x" * 300 + "/run", "cannot write"),
    ],
    ids=["finished", "file", "under a file", "long name"],
)
def test_ensure_writable_refuses(tmp_path, folder, message):
    small_report().save(tmp_path)
    with pytest.raises(InputError, match=message):
        storage.ensure_writable(Path(tmp_path, folder))


def test_a_file_of_format_version_1_loads_and_draws(tmp_path):
    report = Report.load(Path(__file__).with_name("format-1.json"))
    [subject] = report.run.subjects
    assert (subject.name, report.verdict) == ("normal-known", "pass")
    assert subject.sides["exact"].estimates["mu"].mean == pytest.approx(18.14711, abs=1e-5)
    page = (report.save(tmp_path) / "report.html").read_text(encoding="utf-8")
    assert "ECDF of ranks" in page
    assert "Could not be drawn" not in page
