import re
import subprocess
import sys
from collections import Counter
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from reporting import made_up_runs as made_up

from crosscheck.reporting import plot_simulation
from crosscheck.reporting.canvas import open_canvas
from crosscheck.reporting.history import Entry, History
from crosscheck.reporting.history_page import history_page
from crosscheck.reporting.page import report_page
from crosscheck.reporting.report import Report
from crosscheck.results import CheckResult, Estimate, Finding, Side, SubjectResult


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [value for key, value in self.attributes if key == name]


def test_the_page_is_whole_in_itself_with_failures_first():
    run = made_up.run(made_up.subject("good"), made_up.subject("bad", shift=0.2))
    page = Parsed(report_page(run))
    assert page.text.index("bad") < page.text.index("good")
    assert "Could not be drawn" not in page.text
    for plot in ["Intervals", "Spreads", "ECDF", "coverage", "log evidence", "joint draws"]:
        assert page.text.count(plot) >= 2
    ids = page.values("id")
    assert len(set(ids)) == len(ids)
    assert set(page.values("href")) <= {f"#{name}" for name in ids}
    assert not page.values("src")


def test_users_text_stays_text(tmp_path):
    run = made_up.awkward_run()
    history = History([Entry(tmp_path / made_up.AWKWARD.replace("/", ""), "fail", run)], [])
    for text in (report_page(run), history_page(history)):
        page = Parsed(text.encode().decode())
        assert (page.tags["script"], page.tags["i"]) == (1, 0)
        assert made_up.AWKWARD_AS_SHOWN in page.text
        assert "Could not be drawn" not in page.text


def test_a_notebook_gets_the_page_in_a_frame():
    run = made_up.run(made_up.subject(size=1))
    assert Parsed(Report(run)._repr_html_()).values("srcdoc") == [report_page(run)]


def test_a_large_model_plots_its_worst_few_and_lists_all():
    text = report_page(made_up.run(made_up.subject(size=2000, shift=0.2)))
    assert len(text.encode()) < 2e6
    assert len(re.findall(r"<tr><th>b\[\d+\]", text)) == 1999
    plotted = set(re.findall(r">(mu|b\[\d+\])</text>", text))
    assert len(plotted) == 8
    assert "mu" in plotted


def test_missing_numbers_and_frozen_chains_are_drawn():
    findings = [Finding("x", "fail", statistic="mean", difference=1.0), Finding("y", "fail")]
    frozen = Side(
        "sampler",
        {"x": Estimate(1.0, 0.0, [1.0] * 5), "y": Estimate(None, None, [None] * 5)},
        traces={"x": [[1.0] * 9], "y": [[None] * 9]},
        autocorrelation={"x": [None] * 3},
    )
    checks = [CheckResult(name, "fail", "", findings=findings) for name in ("agreement", "sbc")]
    subjects = [SubjectResult("a", checks, sides={"subject": frozen}), SubjectResult("b", checks)]
    text = Parsed(report_page(made_up.run(*subjects))).text
    assert "trace of the sampler" in text
    assert "Could not be drawn" not in text
    assert "None" not in text


def test_a_plot_that_cannot_be_drawn_says_so_and_costs_no_other():
    subject = made_up.subject()
    del subject.checks[4].details["ecdf_band"]
    text = Parsed(report_page(made_up.run(subject))).text
    assert text.count("Could not be drawn") == 1
    assert "joint draws" in text


def test_central_counts_and_band_edges():
    details = {
        "histograms": {"x": [1, 2, 3, 4, 5, 6]},
        "ecdf_band": [[1, 4, 0, 0, 0], [9, 9, 6, 9, 99]],
        "coverage_levels": [1 / 3, 2 / 3],
        "coverage_band": [[7, 0], [7, 13]],
    }
    check = CheckResult("sbc", "fail", "", details=details)
    ecdf, coverage = plot_simulation.banded_counts(check, "x")
    assert ecdf.counts.tolist() == [1, 3, 6, 10, 15]
    assert ecdf.outside.tolist() == [False, True, False, True, False]
    assert coverage.counts.tolist() == [7, 14]
    assert coverage.outside.tolist() == [False, True]


@pytest.mark.parametrize(("skew", "verdict"), [(0, "pass"), (0.6, "fail")])
def test_calibration_shows_crosses_exactly_when_it_fails(skew, verdict):
    check = made_up.calibration(list("abcdefgh"), np.random.default_rng(0), skew)
    check.details["histograms"] = dict(reversed(check.details["histograms"].items()))
    with open_canvas() as canvas:
        panels = plot_simulation.calibration(canvas, check).panels
    crossed = {panel.title for panel in panels if "var(--fail)" in panel.svg}
    assert check.verdict == verdict
    assert crossed == {finding.quantity for finding in check.findings if finding.verdict == "fail"}


def test_a_panel_owes_nothing_to_the_one_before():
    def drawing(earlier_rows, earlier_values):
        with open_canvas() as canvas:
            canvas.start(earlier_rows).plot(earlier_values)
            canvas.finish("", "")
            canvas.start().plot([3, 4, 2], color="black")
            return canvas.finish("", "").svg

    assert drawing(["a", "b"], [1e9, -1e9]) == drawing([], [0, 1])


def test_the_users_matplotlib_settings_neither_matter_nor_change():
    run = made_up.run(made_up.subject(size=1))
    expected = report_page(run)
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True, "font.size": 30}):
        before = dict(matplotlib.rcParams.copy())
        assert report_page(run) == expected
        assert dict(matplotlib.rcParams.copy()) == before


def test_drawing_does_not_start_pyplot():
    script = """
import sys
from crosscheck.reporting.canvas import open_canvas
with open_canvas() as canvas:
    canvas.start().plot([1, 2])
    canvas.finish("", "")
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
