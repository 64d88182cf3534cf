"""Cells that hold a number, perhaps with a unit: ``16.4``, ``16,4 mm``, ``$5``."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

_QUANTITY = re.compile(
    r"(?P<before>[$€£¥~≈<>≤≥]?) ?"
    r"(?P<number>[-+\u2212]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?)"
    r"\s?(?P<after>(?:[^\W\d_]|[%°$€£¥'\"])(?:[^\d]{0,12}[23]?))?"
)


def split_unit(cell: str) -> tuple[str, str] | None:
    """The number as it is written, and what stands around it."""
    match = _QUANTITY.fullmatch(cell.strip())
    return match and (match["number"], match["before"] + (match["after"] or ""))


def _plain(cell: str, decimal: str) -> str:
    if "." in cell and "," in cell:
        cell = cell.replace("," if decimal == "." else ".", "")  # 1,234.5
    parts = split_unit(cell)
    return parts[0].replace(",", ".").replace("\u2212", "-") if parts else "nan"


def magnitudes(cells: Iterable[str], decimal: str) -> np.ndarray:
    """NaN where there is no number. For telling what a cell is: data are read more strictly."""
    cells = list(cells)
    known = {cell: float(_plain(cell, decimal)) for cell in set(cells)}
    return np.array([known[cell] for cell in cells])


def digits_of(cell: str, decimal: str) -> tuple[float, float]:
    """The place of the last digit, and of the last that is not 0."""
    number = Decimal(_plain(cell, decimal))
    printed, grain = (float(f"1e{x.as_tuple().exponent}") for x in (number, number.normalize()))
    return max(printed, math.ulp(0)), grain if number else math.inf
