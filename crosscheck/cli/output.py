"""Where a command's report goes."""

from pathlib import Path

from crosscheck.cli import EXIT_STATUS
from crosscheck.reporting import storage
from crosscheck.reporting.report import Report
from crosscheck.reporting.terminal import print_run

ROOT = "reports"


def check_output(out: str | None) -> None:
    storage.ensure_writable(out or Path(ROOT, "new"))


def output_folder(out: str | None) -> Path:
    return Path(out) if out else storage.new_run_folder(ROOT)


def deliver(report: Report, folder: Path) -> int:
    """Prints first, so that a full disk does not lose the verdict. Returns the exit status."""
    try:
        print_run(report.run)
    finally:  # nor a closed pipe the report
        saved = report.save(folder)
    print(f"Report: {saved / 'report.html'}")
    return EXIT_STATUS[report.verdict]
