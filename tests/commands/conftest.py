import sys
import textwrap
from pathlib import Path

import pytest

from crosscheck import Report
from crosscheck.cli import main


@pytest.fixture
def write(pytester):
    """Writes a file in the working folder. pytester undoes what importing it does."""

    def write(name, *parts):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("\n".join(map(textwrap.dedent, parts)))

    return write


@pytest.fixture
def command(pytester, capsys, monkeypatch):
    """Returns the exit status and all that was printed."""
    save = Report.save
    monkeypatch.setattr(Report, "save", lambda report, folder: save(report, folder, plots=False))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def command(*words):
        status = main(words)
        return status, "".join(capsys.readouterr())

    return command


@pytest.fixture
def refused(command):
    """Returns the one line that bad input gets."""

    def refused(*words):
        before = set(Path().rglob("*"))
        status, printed = command(*words)
        assert (status, printed.count("\n")) == (2, 1), printed
        assert printed.startswith("crosscheck: ")
        assert set(Path().rglob("*")) == before
        return printed

    return refused
