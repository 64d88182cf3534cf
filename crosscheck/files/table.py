"""One reader for every table, of data or of draws, as people save them."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from crosscheck.errors import InputError
from crosscheck.files import limits
from crosscheck.files.quantities import split_unit
from crosscheck.files.rows import (
    HEAD_ROWS,
    MISSING,
    Line,
    Row,
    TextRows,
    find_header,
    is_number,
    workbook_rows,
)
from crosscheck.files.summary_rows import find_summaries
from crosscheck.names import counted, listing, tidy

BLOCK_CELLS = 500_000  # held as text at one time
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_EXPONENT = re.compile(r"[0-9](\.[0-9]+)?[eE][-+][0-9]{2}")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as the file spells them. Columns are addressed by position, since names can repeat."""

    path: Path
    header: list[str]
    cells: pd.DataFrame  # text, indexed by the file's row numbers
    decimal: str  # how 1.234 and 1,234 are to be read: "." or ","
    notes: list[str]  # what was passed over
    comments: list[Line]
    ends_mid_line: bool = False

    def __len__(self) -> int:
        return len(self.cells)

    def where(self, keep: np.ndarray) -> Table:
        return replace(self, cells=self.cells[keep])

    def error(self, row: int, column: int, cause: str) -> InputError:
        name = listing([self.header[column] or column + 1])
        value = listing([self.cells.iat[row, column].strip()])
        cause = cause.replace("{value}", value)
        return InputError(f"{self.path}, row {self.cells.index[row]}, column {name}: {cause}")

    def refuse(self, wrong: np.ndarray, column: int, cause: str) -> None:
        """Raise for the first wrong row, if any. ``{value}`` in the cause stands for its cell."""
        if wrong.any():
            raise self.error(int(wrong.argmax()), column, cause)

    def missing(self, column: int) -> np.ndarray:
        return np.array([cell.strip().casefold() in MISSING for cell in self.cells[column]], bool)

    def holds_numbers(self, column: int) -> bool:
        return any(map(is_number, self.cells[column]))

    def labels(self, column: int) -> np.ndarray:
        labels = np.array([tidy(cell) for cell in self.cells[column]], dtype=object)
        self.refuse(labels == "", column, "the cell is empty")
        if all(map(is_number, labels)):  # 7, 7.0 and 7E+00 are one patient
            plain = [re.sub(r"^(\d+)[.,]0+$", r"\1", label) for label in labels]
            labels[:] = [f"{float(x):.15g}" if _EXPONENT.fullmatch(x) else x for x in plain]
        return labels

    def matrix(self, columns: Sequence[int]) -> np.ndarray:
        """Finite numbers, (row, column)."""
        text = self.cells.to_numpy().take(columns, axis=1)
        if self.decimal == ".":
            try:
                values = _floats(text)
                if np.isfinite(values).all():
                    return values
            except ValueError:
                pass  # cell by cell, below, finds the place and the cause
        values = np.empty(text.shape)
        for row, cells in enumerate(text):
            for position, cell in enumerate(cells):
                try:
                    values[row, position] = _parse_number(cell, self.decimal)
                except ValueError as cause:
                    raise self.error(row, columns[position], str(cause)) from None
        return values

    def numbers(self, column: int) -> np.ndarray:
        """A unit may follow each, as long as all have the same one."""
        parts = [split_unit(cell) for cell in self.cells[column]]
        if 2 * sum(bool(part and part[1]) for part in parts) <= len(parts):
            return self.matrix([column])[:, 0]
        self.refuse(np.array([not part for part in parts]), column, "{value} is not a number")
        numbers, units = np.array(parts).T
        bounds = np.array([bool(set(unit) & set("<>≤≥")) for unit in units])
        self.refuse(bounds, column, "{value} is a bound, not a measurement")
        self.refuse(units != units[0], column, "{value} is not in the unit of the first row")
        self.notes.append(f"Read {listing([self.header[column]])} in {listing(units[:1])}.")
        cells = self.cells.copy()
        cells[column] = pd.Series(numbers, cells.index, object)
        return replace(self, cells=cells).matrix([column])[:, 0]

    def positive(self, column: int) -> np.ndarray:
        values = self.numbers(column)
        self.refuse(values <= 0, column, "{value} is not above 0")
        return values

    def counts(self, column: int) -> np.ndarray:
        values = self.matrix([column])[:, 0]
        grouped = [_MAYBE_THOUSANDS.fullmatch(cell.strip()) for cell in self.cells[column]]
        self.refuse(values < 0, column, "{value} is negative, and a count cannot be")
        self.refuse(np.array(grouped, bool), column, "{value} is ambiguous; write digits only")
        self.refuse(values % 1 != 0, column, "{value} is not a whole number")
        self.refuse(values >= 2**53, column, "{value} is too large for a count")
        return values.astype(np.int64)


def _floats(text: np.ndarray) -> np.ndarray:
    """Arrow is several times as fast as Python, which takes more spellings, such as padded ones."""
    try:
        values = pyarrow.array(text.ravel(), pyarrow.string()).cast(pyarrow.float64())
    except ValueError:
        return text.astype(float)
    return np.array(values).reshape(text.shape)


def _parse_number(cell: str, decimal: str) -> float:
    text = cell.strip().replace("\u2212", "-")
    if not text:
        raise ValueError("the cell is empty")
    grouped = _MAYBE_THOUSANDS.fullmatch(text)
    if grouped and grouped[1] != decimal:
        raise ValueError(
            "{value} could hold a decimal mark or a thousands separator; "
            "save with commas between columns, decimal points and no thousands separators"
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise ValueError("{value} is not a plain number") from None
    if not math.isfinite(value):
        raise ValueError("{value} is not a finite number")
    return value


def _decimal_mark(rows: list[Row], delimiter: str) -> str:
    """The mark of the first number that can be read only one way, else the delimiter's custom."""
    for row in rows:
        for cell in (parts[0] for parts in map(split_unit, row.cells) if parts):
            if (match := _DECIMAL.fullmatch(cell)) and not _MAYBE_THOUSANDS.fullmatch(cell):
                return match[1]
    return "," if delimiter == ";" else "."


def _column_names(cells: list[str], delimiter: str) -> list[str]:
    names: list[str] = []
    for cell in cells:
        if delimiter == "," and names and re.fullmatch(r"[^[\]]+\[[^[\]]{1,200}", names[-1]):
            names[-1] += "," + tidy(cell)  # theta[1,2], written without quotes
        else:
            names.append(tidy(cell))
    return names


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether a column runs 0, 1, 2, ... or 1, 2, 3, ..., as a saved index does."""
    return any(
        all(cell.strip() == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1)
    )


def _take_header(path: Path, head: list[Row], text: TextRows | None) -> tuple[list[str], int]:
    """The column names, and how many of the head's rows come before the data."""
    position = find_header(head)
    if position is not None:
        cells, start = head[position].cells, position + 1
    elif text and (above := [c for c in text.comments if c[0] == head[0].number - 1 and c[1]]):
        # numpy.savetxt writes its header as a comment.
        cells = [cell for row in text.split(above, text.delimiter) for cell in row.cells]
        start = 0
    else:
        raise InputError(f"{path}, row {head[0].number}: no header; add a row of column names")
    names = _column_names(cells, text.delimiter if text else "")
    limits.check_limit(path, len(names), limits.MAX_COLUMNS, "columns")

    body = head[start:]
    if not body:
        raise InputError(f"{path}: no rows below the header")
    if all(len(row.cells) == len(names) + 1 and row.cells[-1].strip() for row in body):
        if counts_rows([row.cells[0] for row in body]):
            names.insert(0, "")  # R's write.table gives its row names no heading
    elif len(names) == 1 and len(body) > 1:
        parts = [row.cells[0].partition(",") for row in body]
        if all(part[1] for part in parts) and counts_rows([part[0] for part in parts]):
            raise InputError(f"{path}: row numbers or decimal commas? Name every column")
    while (
        len(names) > 1
        and not names[-1]
        and not any("".join(row.cells[len(names) - 1 :]).strip() for row in body)
    ):
        names.pop()  # left by delimiters at the ends of lines
    return names, start


def _rectangle(path: Path, rows: list[Row], width: int) -> pd.DataFrame:
    for number, cells in rows:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise InputError(
                f"{path}, row {number}: {counted(len(cells), 'cell')} under a header of {width}; "
                "the file is ragged or cut short"
            )
    text = np.array([row.cells[:width] for row in rows], dtype=object)
    return pd.DataFrame(text, index=[row.number for row in rows], dtype=object, copy=False)


def read_blocks(path: Path) -> Iterator[Table]:
    """A table in consecutive blocks of rows, so that a large one is never all in memory as text."""
    limits.checked_size(path)
    notes: list[str] = []
    text = None
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        sheet, sheets = workbook_rows(path)
        rows = iter(sheet)
        if len(sheets) > 1:
            notes.append(f"Read the sheet {listing(sheets[:1])}, not {listing(sheets[1:])}.")
    else:
        text = TextRows(path)
        rows = iter(text)

    head = list(itertools.islice(rows, HEAD_ROWS))
    if not head:
        raise InputError(f"{path}: no rows")
    header, start = _take_header(path, head, text)
    if start > 1:
        notes.append(f"The header is row {head[start - 1].number}; what is above it was not read.")
    rows = itertools.chain(head[start:], rows)
    size = max(HEAD_ROWS, BLOCK_CELLS // len(header))
    block = list(itertools.islice(rows, size))
    decimal = _decimal_mark(block, text.delimiter if text else "")
    while block:
        following = list(itertools.islice(rows, size))
        if len(following) < HEAD_ROWS:  # so that the last row has others to be compared with
            block, following = block + following, []
        cells = _rectangle(path, block, len(header))
        cut = text is not None and text.ends_mid_line and not following
        yield Table(path, header, cells, decimal, notes, text.comments if text else [], cut)
        block = following


def read_table(path: str | Path, *, every_row: bool = False) -> Table:
    """A whole data file."""
    limits.checked_size(Path(path), limits.MAX_DATA_BYTES)
    blocks = list(read_blocks(Path(path)))
    table = replace(blocks[-1], cells=pd.concat([block.cells for block in blocks]))
    if inside := [number for number, _ in table.comments if number > table.cells.index[0]]:
        table.notes.append(f"Left out {counted(len(inside), 'comment')}, from row {inside[0]}.")
    gaps = table.cells.index[-1] - table.cells.index[0] + 1 - len(table) - len(inside)
    if gaps and len(table.header) == 1:  # here a blank row may be a missing value
        table.notes.append(f"Left out {counted(gaps, 'blank row')}.")
    return table if every_row else without_summaries(table)


def without_summaries(table: Table) -> Table:
    """The table less its rows of totals and means. A row that may be either is refused."""
    summaries, doubtful = find_summaries(table.cells, table.decimal)
    if doubtful is not None:
        cells = listing([", ".join(map(str.strip, table.cells.iloc[doubtful]))])
        raise InputError(
            f"{table.path}, row {table.cells.index[doubtful]}: {cells} looks like a summary row; "
            "delete it or, if it is an observation, give it another label or place"
        )
    if len(summaries) == len(table):
        raise InputError(f"{table.path}: no rows but summaries")
    if summaries:
        rows = ", ".join(map(str, table.cells.index[summaries[:12]]))
        table.notes.append(f"Left out {counted(len(summaries), 'summary row')}: row {rows}.")
    return table.where(~np.isin(np.arange(len(table)), summaries))
