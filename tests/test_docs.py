"""Runs each page's Python blocks in order, in an empty folder; through pytest if it shows tests."""

import re
import runpy
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]


def python_in(page):
    """Each line keeps its number, so that a traceback points into the page."""
    source = ""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence" and token.info.split()[:1] in (["python"], ["py"]):
            source += "\n" * (token.map[0] + 1 - source.count("\n")) + token.content
    return source


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if python_in(page)]


@pytest.mark.pymc
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, pytester):
    source = python_in(page)
    script = pytester.path / f"page_{page.stem.replace('-', '_')}.py"
    script.write_text(source, encoding="utf-8")
    if tests := re.findall(r"^def (test_\w+)", source, re.MULTILINE):
        assert len(set(tests)) == len(tests), "one test hides another of the same name"
        result = pytester.runpytest_inprocess(script)
        assert result.ret == pytest.ExitCode.OK
        assert result.parseoutcomes()["passed"] >= len(tests)
    else:
        runpy.run_path(str(script), run_name="__main__")


def test_blocks_keep_their_line_numbers(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Text\n```python\na\n```\n```text\nb\n```\n- item\n  ```python\n  c\n  ```\n")
    assert python_in(page).split("\n") == ["", "", "a", *[""] * 6, "c", ""]
