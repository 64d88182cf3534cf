"""A run for other programs: a DataFrame, CSV and JUnit XML."""

import csv
import dataclasses
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from crosscheck.reporting import wording
from crosscheck.results import CheckResult, Finding, RunResult, SubjectResult

if TYPE_CHECKING:
    import pandas as pd

TEXT_COLUMNS = ("subject", "check", "quantity", "statistic", "verdict", "reason")
NUMBER_COLUMNS = ("estimate", "reference", "difference", "error", "p_value")
# An inconclusive check is an error, not a skip, so that CI does not show it green.
_JUNIT_TAGS = {"fail": "failure", "inconclusive": "error", "skipped": "skipped"}
_JUNIT_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _rows(run: RunResult) -> Iterator[dict[str, Any]]:
    for subject in run.subjects:
        for check in subject.checks:
            for finding in [Finding("", check.verdict, check.reason), *check.findings]:
                yield {"subject": subject.name, "check": check.name, **dataclasses.asdict(finding)}


def findings_frame(run: RunResult) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(list(_rows(run)), columns=[*TEXT_COLUMNS, *NUMBER_COLUMNS])
    return frame.astype(dict.fromkeys(NUMBER_COLUMNS, float))


def findings_csv(run: RunResult) -> str:
    """With any text that a spreadsheet would run as a formula made plain."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, [*TEXT_COLUMNS, *NUMBER_COLUMNS])
    writer.writeheader()
    for row in _rows(run):
        writer.writerow(row | {column: _spreadsheet_text(row[column]) for column in TEXT_COLUMNS})
    return buffer.getvalue()


def _spreadsheet_text(text: str) -> str:
    """An apostrophe stops a spreadsheet from reading the cell as a formula."""
    text = wording.printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def junit_xml(run: RunResult) -> str:
    """A suite a subject and a case a check."""
    root = ElementTree.Element("testsuites", name="crosscheck", time=f"{run.seconds:.3f}")
    for subject in run.subjects or [SubjectResult("crosscheck", [])]:
        suite = _add(root, "testsuite", name=subject.name, time=f"{subject.seconds:.3f}")
        properties = _add(suite, "properties")
        _add(properties, "property", name="seed", value=run.seed)
        _add(properties, "property", name="repeat", value=wording.repeat(run, subject))
        untested = [check for check in wording.problems(subject) if check not in subject.checks]
        if left_out := wording.left_out(subject):  # in a case's name, which every viewer shows
            untested.append(CheckResult(left_out, "skipped", f"pass{wording.caveat(subject)}"))
        for check in [*subject.checks, *untested]:
            case = _add(suite, "testcase", classname=subject.name, name=check.name)
            if check.verdict != "pass":
                outcome = _add(case, _JUNIT_TAGS[check.verdict], message=check.reason)
                outcome.text = wording.printable(_evidence(run, subject, check))
            elif check.precision:
                _add(case, "system-out").text = wording.printable(check.precision)
    for element in [root, *root]:
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _JUNIT_COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    texts = {name: wording.printable(value) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, texts)


def _evidence(run: RunResult, subject: SubjectResult, check: CheckResult) -> str:
    lines = [check.reason]
    failed = wording.worst_first(f for f in check.findings if f.verdict == "fail")
    for finding in failed[:10]:
        if check.name in wording.COMPARISONS:
            lines.append(wording.comparison(subject, check, finding))
        else:
            lines.append(f"{wording.title(finding)}: {finding.reason or finding.verdict}")
    if check.verdict != "skipped" and wording.repeat(run, subject):
        lines.append(f"Repeat: {wording.repeat(run, subject)}")
    return "\n".join(lines)
