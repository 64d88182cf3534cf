"""Time the drawing of a report and weigh its page, against limits of 10 s and 5 MB.

python benchmarks/report.py reports/RUN
"""

import argparse
import sys
import tempfile
import time

from crosscheck.reporting.report import Report

MAX_SECONDS, MAX_MEGABYTES = 10, 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="the folder of a finished run, or its report.json")
    report = Report.load(parser.parse_args().run)
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        page = report.save(folder) / "report.html"
        seconds = time.process_time() - start
        megabytes = page.stat().st_size / 1e6
        panels = page.read_text(encoding="utf-8").count("<svg")
    print(
        f"{len(report.run.subjects)} subjects, {panels} panels: {megabytes:.2f} MB "
        f"in {seconds:.1f} CPU seconds, imports included"
    )
    return int(seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
