"""A plot of each team's attack and defence."""

import re
import struct
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from crosscheck.files.writing import replacing
from crosscheck.reporting.wording import printable

_TITLES = {"att": "Attack (higher scores more)", "deff": "Defence (higher concedes less)"}
_MOST_TEAMS = 200
_WIDTH, _MARGINS, _ROW, _DPI = 9, 1.5, 0.28, 150  # inches, and dots in one


def is_team_plot(path: Path) -> bool:
    """An SVG keeps its text. The other formats are known by their maker and exact size."""
    content = path.read_bytes()
    if b"Matplotlib" not in content:
        return False
    if content.startswith(b"\x89PNG"):
        width, height = (dots / _DPI for dots in struct.unpack(">II", content[16:24]))
    elif page := re.search(rb"/MediaBox \[ 0 0 ([0-9.]+) ([0-9.]+) \]", content):
        width, height = (float(points) / 72 for points in page.groups())
    else:
        return all(title.encode() in content for title in _TITLES.values())
    heights = _MARGINS + _ROW * np.arange(2, _MOST_TEAMS + 1)
    return width == _WIDTH and bool(np.abs(heights - height).min() < 1.5 / _DPI)


def save_team_plot(
    draws: Mapping[str, np.ndarray], teams: Sequence[str], order: np.ndarray, path: Path
) -> None:
    """A row a team, in `order` from the top."""
    shown = order[:_MOST_TEAMS]
    rows = np.arange(len(shown))
    with (
        matplotlib.style.context(["default", {"text.parse_math": False}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        figure = Figure(figsize=(_WIDTH, _MARGINS + _ROW * len(rows)), layout="constrained")
        for axes, name in zip(
            figure.subplots(1, 2, sharex=True, sharey=True), _TITLES, strict=True
        ):
            ends = np.quantile(draws[name][..., shown], [0.025, 0.25, 0.5, 0.75, 0.975], (0, 1))
            axes.axvline(0, color="0.75", linewidth=1)
            axes.hlines(rows, ends[0], ends[4], linewidth=1.2)
            axes.hlines(rows, ends[1], ends[3], linewidth=4)
            axes.plot(ends[2], rows, "o", markerfacecolor="white")
            axes.set(title=_TITLES[name], ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(rows, [printable(teams[team])[:30] for team in shown])
            axes.spines[["top", "right"]].set_visible(False)
        caption = "Effect on the log scoring rate: median, 50% and 95% intervals"
        if len(shown) < len(order):
            caption += f" (the best {len(shown)} teams of {len(order)})"
        figure.supxlabel(caption, fontsize="medium")
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=_DPI)
