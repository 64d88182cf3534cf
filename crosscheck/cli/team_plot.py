"""A plot of each team's attack and defence."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from crosscheck.reporting.wording import printable

_TITLES = {"att": "Attack (higher scores more)", "deff": "Defence (higher concedes less)"}
_MOST_TEAMS = 200
_WIDTH, _MARGINS, _ROW, _DPI = 9, 1.5, 0.28, 150  # inches, and dots in one
# With no date and no random ids, the same draws give the same file.
_STYLE = {"text.parse_math": False, "svg.hashsalt": "crosscheck"}
_UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def save_team_plot(
    draws: Mapping[str, np.ndarray], teams: Sequence[str], order: np.ndarray, path: Path
) -> None:
    """A row a team, in `order` from the top."""
    shown = order[:_MOST_TEAMS]
    rows = np.arange(len(shown))
    with (
        matplotlib.style.context(["default", _STYLE]),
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
        figure.savefig(path, dpi=_DPI, metadata=_UNDATED.get(path.suffix.lower()))
