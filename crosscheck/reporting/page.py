"""report.html."""

from crosscheck.reporting.templating import render
from crosscheck.results import RunResult


def report_page(run: RunResult) -> str:
    return render("report.html", run=run)
