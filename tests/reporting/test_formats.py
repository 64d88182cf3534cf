import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from reporting import made_up_runs as made_up
from rich.console import Console

from crosscheck.reporting import exports
from crosscheck.reporting.report import Report
from crosscheck.reporting.templating import render
from crosscheck.reporting.terminal import print_run
from crosscheck.results import CheckResult, Finding, SubjectResult


def biased():
    finding = Finding("mu", "fail", "too high", "mean", 2.663, 2.6556, 0.103, 0.011, 1e-20)
    mild = Finding("home", "pass", "", "sd", 0.09, 0.091, -0.011, 0.01, 0.3)
    checks = [
        CheckResult("convergence", "inconclusive", "Draw more."),
        CheckResult("exact", "fail", "mu is too high.", findings=[mild, finding]),
        CheckResult("sbc", "skipped", "The prior is improper."),
    ]
    return SubjectResult("rugby", checks, alpha=0.001, repeat="crosscheck run rugby --seed 7")


def printed(run, width=200):
    console = Console(file=io.StringIO(), width=width)
    print_run(run, console)
    return console.file.getvalue()


def test_findings_lead_each_check_with_its_own_verdict():
    frame = Report(made_up.run(biased())).findings
    assert frame[["check", "quantity", "verdict"]].to_numpy().tolist() == [
        ["convergence", "", "inconclusive"],
        ["exact", "", "fail"],
        ["exact", "home", "pass"],
        ["exact", "mu", "fail"],
        ["sbc", "", "skipped"],
    ]
    assert frame.iloc[3, 6:].tolist() == [2.663, 2.6556, 0.103, 0.011, 1e-20]
    assert frame.estimate.dtype == float


@pytest.mark.parametrize(
    "show", [printed, lambda run: str(Report(run)), lambda run: render("report.md", run=run)]
)
def test_a_failure_shows_its_diagnosis_size_skips_and_command(show):
    text = show(made_up.run(biased(), seed=7))
    for words in ["mu is too high.", "2.663", "2.6556", "+0.103 +/- 0.011 sd", "Draw more."]:
        assert words in text
    for words in ["The prior is improper.", "crosscheck run rugby --seed 7", "Seed 7", "0.001"]:
        assert words in text


def test_a_pass_states_its_precision_and_only_a_pass_is_true():
    report = Report(made_up.run(made_up.subject()))
    assert "sees a shift of 0.09 sd" in repr(report)
    assert report
    assert not Report(made_up.run(biased()))


def test_a_narrow_terminal_cuts_no_word():
    text = printed(made_up.run(made_up.subject("rugby-uncorrected", shift=0.2)), width=60)
    headers = [line.split()[1:] for line in text.splitlines() if line.startswith("sampler")]
    expected = ["verdict", "sanity", "agreement", "exact", "published", "sbc", "invariance"]
    assert headers[0] + headers[1] == expected


def test_junit_counts_an_inconclusive_check_as_an_error():
    root = ElementTree.fromstring(exports.junit_xml(made_up.run(biased(), made_up.subject())))
    counts = [root.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["9", "1", "1", "2"]
    assert "2.663 against 2.6556" in root.find(".//failure").text


@pytest.mark.parametrize(
    "subjects", [[], [SubjectResult("s", [CheckResult("sanity", "pass", "")])]]
)
def test_a_run_that_tested_nothing_is_green_nowhere(tmp_path, subjects):
    folder = Report(made_up.run(*subjects)).save(tmp_path)
    assert ElementTree.parse(folder / "junit.xml").getroot().get("errors") == "1"
    assert "INCONCLUSIVE" in (folder / "report.md").read_text()
    assert "INCONCLUSIVE" in printed(made_up.run(*subjects))


def test_users_text_stays_text_in_xml_and_the_terminal():
    run = made_up.awkward_run()
    suite = ElementTree.fromstring(exports.junit_xml(run)).find("testsuite")
    assert suite.get("name") == made_up.AWKWARD_AS_SHOWN
    for text in (printed(run, 600), str(Report(run))):
        assert made_up.AWKWARD_AS_SHOWN in text
        assert "\x1b" not in text


def test_users_text_stays_text_in_markdown():
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(render("report.md", run=made_up.awkward_run()))
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    assert made_up.AWKWARD_AS_SHOWN in [child.content for child in inline]
    assert [t.content for t in tokens if t.type == "code_block"][-1] == (
        made_up.AWKWARD_AS_SHOWN + "\n```\n# more\n"
    )


def test_csv_defuses_formulas_but_not_negative_numbers():
    rows = list(csv.DictReader(io.StringIO(exports.findings_csv(made_up.awkward_run()))))
    assert {row["subject"] for row in rows} == {"'" + made_up.AWKWARD_AS_SHOWN}
    assert min(float(row["difference"] or 0) for row in rows) < 0


def test_printing_a_report_loads_no_heavy_library():
    script = """
import sys
from crosscheck.cli import diff, history
from crosscheck.reporting.report import Report
from crosscheck.reporting.terminal import print_run
from crosscheck.results import RunResult
str(Report(RunResult([]))), print_run(RunResult([]))
assert not {"matplotlib", "pandas", "scipy", "pymc"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
