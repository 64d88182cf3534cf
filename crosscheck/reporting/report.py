"""The object that every check returns."""

import html
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosscheck.reporting import exports, storage, wording
from crosscheck.results import RunResult, Verdict

if TYPE_CHECKING:
    import pandas as pd


class Report:
    """The results of a run. Print it, show it in a notebook, or `save` it."""

    def __init__(self, run: RunResult) -> None:
        self.run = run
        self.fits: Any = None  # the draws behind the results, where they were kept; never saved

    @property
    def verdict(self) -> Verdict:
        """``"pass"``, ``"fail"`` or ``"inconclusive"``."""
        return self.run.verdict

    @property
    def findings(self) -> pd.DataFrame:
        """A row a comparison, led for each check by its own verdict, with quantity ``""``."""
        return exports.findings_frame(self.run)

    def __repr__(self) -> str:
        return wording.summary(self.run)

    def __bool__(self) -> bool:
        """True for a pass only, so that ``assert report`` cannot pass a faulty sampler."""
        return self.verdict == "pass"

    def _repr_html_(self) -> str:
        from crosscheck.reporting.page import report_page

        # A frame keeps the page's styles and the notebook's apart.
        return (
            '<iframe title="crosscheck report" sandbox="allow-scripts" '
            'style="width: 100%; height: 640px; border: 0; resize: vertical" '
            f'srcdoc="{html.escape(report_page(self.run))}"></iframe>'
        )

    def save(self, folder: storage.StrPath, plots: bool = True) -> Path:
        """Write report.json, report.html, report.md, junit.xml and findings.csv; return `folder`.

        Files of those names that are already there move to ``folder/earlier/<time>/``.
        """
        from crosscheck.reporting.page import report_page
        from crosscheck.reporting.templating import render

        document = storage.run_to_json(self.run)
        files = {
            "report.html": report_page(self.run, plots),
            "report.md": render("report.md", run=self.run),
            "junit.xml": exports.junit_xml(self.run),
            "findings.csv": exports.findings_csv(self.run),
            # Last, because its presence marks the run as finished.
            storage.REPORT_FILE: json.dumps(document, allow_nan=False) + "\n",
        }
        return storage.write_files(folder, files, keep_earlier=True)

    @classmethod
    def load(cls, folder_or_json: storage.StrPath) -> Report:
        """Read what `save` wrote."""
        return cls(storage.load_run(folder_or_json))
