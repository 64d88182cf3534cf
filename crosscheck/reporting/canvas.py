"""Small SVG panels for inline use, which take their colours from the page's theme.

Building axes and ticks is most of matplotlib's cost, so one pair of axes draws every panel.
"""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from crosscheck.reporting import wording

# Placeholders, each replaced by the CSS variable of the same name.
COLOURS = {
    name: f"#0000{index:02x}"
    for index, name in enumerate(["muted", "line", "subject", "reference", "exact", "fail"], 1)
}
MUTED, LINE, SUBJECT, REFERENCE, EXACT, FAIL = COLOURS.values()
FAILED_MARK: dict[str, Any] = {"color": FAIL, "marker": "X", "markersize": 7, "linestyle": "none"}

_VARIABLES = {colour: f"var(--{name})" for name, colour in COLOURS.items()}
_WIDTH, _HEIGHT, _ROW_HEIGHT = 230, 140, 22  # points
_LONGEST_LABEL = 20
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "font.size": 9,
    "font.family": "DejaVu Sans",
    "axes.edgecolor": LINE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 6),
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.bottom": False,
    "ytick.left": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0,
    "path.simplify_threshold": 0.3,
}


@dataclass
class Panel:
    title: str
    axes: str  # what the axes measure, in words
    svg: Markup
    starts_row: bool = False


@dataclass
class Gallery:
    """Panels with one heading, one explanation and one legend."""

    heading: str
    caption: str
    panels: list[Panel]
    legend: Sequence[tuple[str, str]] = ()  # (CSS class of the key, label)


class Canvas:
    def __init__(self) -> None:
        self._figure = Figure(frameon=False)
        self._output = FigureCanvasSVG(self._figure)
        self._axes = self._figure.add_axes((0, 0, 1, 1), facecolor="none")
        # Fixed positions for the (unused) labels spare matplotlib from measuring every tick.
        self._axes.set_title("", y=1)
        for axis in (self._axes.xaxis, self._axes.yaxis):
            axis.set_label_coords(0, 0)
        self._drawn = 0

    def start(self, rows: Sequence[str] = (), *, whole_x: bool = False) -> Axes:
        """Empty axes. With `rows`, row i is labelled and lies at y = i, counting downwards."""
        axes = self._axes
        for artist in [*axes.lines, *axes.collections, *axes.patches]:
            artist.remove()
        axes.relim()
        axes.set(xlim=(0, 1), ylim=(0, 1), autoscale_on=True)
        for axis, whole in ((axes.xaxis, whole_x), (axes.yaxis, False)):
            axis.set_major_locator(
                MaxNLocator(4, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2 - whole)
            )
            axis.set_major_formatter(ScalarFormatter())
        left, height = 42.0, _HEIGHT
        if rows:
            labels = [_shortened(row) for row in rows]
            axes.set_yticks(range(len(rows)), labels)
            axes.set_ylim(len(rows) - 0.5, -0.5)
            left, height = 14 + 4.8 * max(map(len, labels)), 44 + _ROW_HEIGHT * len(rows)
        self._figure.set_size_inches(_WIDTH / 72, height / 72)
        axes.set_position((left / _WIDTH, 28 / height, 1 - (left + 12) / _WIDTH, 1 - 40 / height))
        return axes

    def finish(self, title: str, axes: str) -> Panel:
        self._drawn += 1
        matplotlib.rcParams["svg.hashsalt"] = str(self._drawn)  # ids unique within the page
        buffer = io.StringIO()
        self._output.print_svg(buffer)
        return Panel(title, axes, _inline(buffer.getvalue(), f"{title}: {axes}"))


@contextlib.contextmanager
def open_canvas() -> Iterator[Canvas]:
    """The user's matplotlib settings neither reach the panels nor are changed by them."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        yield Canvas()


def _shortened(label: str) -> str:
    label = " ".join(wording.printable(label).split())
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _inline(document: str, description: str) -> Markup:
    source = ElementTree.fromstring(document)
    svg = ElementTree.Element("svg", viewBox=source.attrib["viewBox"], role="img")
    svg.set("aria-label", wording.printable(description))
    _copy_drawing(source, svg)
    return Markup(ElementTree.tostring(svg, encoding="unicode"))


def _copy_drawing(source: ElementTree.Element, target: ElementTree.Element) -> None:
    """Copy without namespaces, metadata, empty groups or digits that no screen could show."""
    for child in source:
        tag = child.tag.rpartition("}")[2]
        if tag in ("metadata", "style"):
            continue
        if tag == "g" and set(child.attrib) <= {"id"}:
            _copy_drawing(child, target)
            continue
        copy = ElementTree.SubElement(target, tag)
        copy.text = child.text if tag == "text" else None
        for name, value in child.items():
            if name == "style":
                value = re.sub(r"font[^;]*; ?", "", value)
                value = re.sub(r"#\w{6}", lambda m: _VARIABLES.get(m[0], m[0]), value)
            elif name in ("d", "x", "y", "transform"):
                value = " ".join(re.sub(r"(?<=\.\d)\d+", "", value).split())
            copy.set(name.rpartition("}")[2], value)
        _copy_drawing(child, copy)
