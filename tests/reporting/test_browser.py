"""The page in headless Chromium, at phone width, inside a frame as a notebook shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from reporting import made_up_runs as made_up

from crosscheck.reporting.page import report_page

BROWSER = next(filter(None, map(shutil.which, ["google-chrome", "chromium"])), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="Chromium is not on PATH")

VISITOR = """<script>
const table = document.getElementById("s0-table");
const shown = () => [...table.tBodies[0].rows].filter(row => !row.hidden);
const names = () => shown().map(row => row.cells[0].textContent);
const seen = {first: names()[0], wasOpen: document.getElementById("s1").open};
table.tHead.rows[0].cells[4].querySelector("button").click();
seen.ascending = names();
table.tHead.rows[0].cells[4].querySelector("button").click();
seen.descending = names();
const filter = document.querySelector("input");
filter.value = "B[1";
filter.dispatchEvent(new Event("input"));
seen.filtered = names();
document.querySelector('.grid a[href="#s1"]').click();
seen.isOpen = document.getElementById("s1").open;
seen.overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth;
seen.width = innerWidth;
seen.page = getComputedStyle(document.body).backgroundColor;
const line = document.querySelector('svg [style*="stroke: var(--subject)"]');
seen.line = getComputedStyle(line).stroke;
parent.document.title = JSON.stringify(seen);
</script>"""


def visit(folder, *flags):
    run = made_up.run(made_up.subject("good"), made_up.subject("bad", size=12, shift=0.2))
    page = html.escape(report_page(run) + VISITOR)
    path = folder / "frame.html"
    frame = f'<meta charset="utf-8"><iframe width="360" height="700" srcdoc="{page}"></iframe>'
    path.write_text(frame, encoding="utf-8")
    command = [BROWSER, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
    command += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root without it
    command += [f"--user-data-dir={folder / 'profile'}", *flags, "--dump-dom", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=180).stdout.decode()
    return json.loads(re.search("<title>({.*?})</title>", dom)[1])


def test_the_table_sorts_and_filters_and_the_page_fits_a_phone(tmp_path):
    seen = visit(tmp_path, "--blink-settings=preferredColorScheme=1")
    by_mean = ["mu", *(f"b[{i}]" for i in range(1, 12))]
    assert seen["first"] == "mu"
    assert seen["ascending"] == by_mean
    assert seen["descending"] == by_mean[::-1]
    assert seen["filtered"] == ["b[11]", "b[10]", "b[1]"]
    assert (seen["wasOpen"], seen["isOpen"]) == (False, True)
    assert (seen["width"], seen["overflow"]) == (360, 0)
    assert (seen["page"], seen["line"]) == ("rgb(255, 255, 255)", "rgb(0, 104, 176)")


def test_page_and_plots_follow_a_dark_theme(tmp_path):
    seen = visit(tmp_path, "--blink-settings=preferredColorScheme=0")
    assert (seen["page"], seen["line"]) == ("rgb(20, 23, 28)", "rgb(98, 181, 245)")
