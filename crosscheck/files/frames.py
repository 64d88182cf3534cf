"""Draws laid out a row a draw: which columns are bookkeeping, and which rows make each chain."""

import ast
import contextlib
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crosscheck.draws import Draws
from crosscheck.errors import InputError
from crosscheck.files.elements import assemble
from crosscheck.files.names import listing

CHAIN = (".chain", "chain", "chain__", "chain_id")
ORDER = (".iteration", "iteration", "iter", "iter__", ".draw", "draw", "draw__")
DIVERGING = ("divergent__", "divergent", "diverging")
WARM_UP = ("warmup", "warmup__", "tune", "tuning")
_ROW_NUMBER = re.compile(r"index|row|id|x|#|\.\.\.1")


def plain_name(column: object) -> str:
    """A column's name as text. ArviZ's ``to_dataframe`` uses tuples, which a CSV spells out."""
    if isinstance(column, str) and re.fullmatch(r"\('.{1,500}\)", column):
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            column = ast.literal_eval(column)
    if not isinstance(column, tuple):
        return re.sub(r"^'(?=[=+\-@#'])", "", str(column).strip())  # a guard against formulas
    parts = [str(part) for part in column]
    if len(parts) > 1 and "[" not in parts[0]:
        group = parts.pop(0)
        if group != "posterior" and (group, parts[0]) != ("sample_stats", "diverging"):
            return ""
    return f"{parts[0].partition('[')[0]}[{','.join(parts[1:])}]" if parts[1:] else parts[0]


def is_ignored(name: str) -> bool:
    """A saved index, or a sampler's diagnostic such as ``lp__``."""
    key = name.casefold()
    if key in CHAIN + ORDER + DIVERGING + WARM_UP:
        return False
    return not key or key.startswith("unnamed: ") or key.partition("[")[0].endswith("__")


def _bookkeeping(names: Sequence[str], values: np.ndarray, usual: Sequence[str]) -> list[int]:
    """Columns with one of these names, best first. Fractions make one a variable after all."""
    found = [i for i, name in enumerate(names) if name.casefold() in usual]
    whole = [i for i in found if (values[:, i] % 1 == 0).all()]
    return sorted(whole, key=lambda i: usual.index(names[i].casefold()))


def _rows_by_chain(
    source: object, rows: np.ndarray, chain: np.ndarray, order: np.ndarray
) -> np.ndarray:
    rows = rows[np.lexsort((order[rows], chain[rows]))]
    repeats = (np.diff(chain[rows]) == 0) & (np.diff(order[rows]) == 0)
    if repeats.any():
        raise InputError(
            f"{source}: draw {order[rows[repeats.argmax()]]:.0f} occurs twice in one chain; "
            "each row must be one draw, and several chains need a column 'chain'"
        )
    lengths = np.unique(chain[rows], return_counts=True)[1]
    check_equal_lengths(source, lengths.tolist())
    return rows.reshape(len(lengths), -1)


def check_equal_lengths(source: object, lengths: Sequence[int]) -> None:
    if not lengths:
        raise InputError(f"{source}: no draws")
    if min(lengths) < max(lengths):
        raise InputError(
            f"{source}: the chains have from {min(lengths):,} to {max(lengths):,} draws; "
            "one is cut short, or they need trimming to one length"
        )


def from_rows(source: object, names: Sequence[str], values: np.ndarray) -> Draws:
    """Draws from finite ``values`` (row, column), the rows in any order if they are numbered."""
    if ".log_weight" in names:
        raise InputError(f"{source}: these draws are weighted; resample them first")
    chain, order, diverging, warm_up = (
        _bookkeeping(names, values, usual) for usual in (CHAIN, ORDER, DIVERGING, WARM_UP)
    )
    warm_up = [i for i in warm_up if np.isin(values[:, i], (0, 1)).all()]
    count = np.arange(len(values))
    row_numbers = [
        i
        for i, name in enumerate(names)
        if _ROW_NUMBER.fullmatch(name.casefold())
        and len(values) > 2
        and any(np.array_equal(values[:, i], count + start) for start in (0, 1))
    ]
    rows = _rows_by_chain(
        source,
        count[values[:, warm_up[0]] == 0] if warm_up else count,
        values[:, chain[0]] if chain else np.zeros(len(values)),
        values[:, order[0]] if order else count,
    )
    bookkeeping = {*chain, *order, *diverging, *warm_up, *row_numbers}
    kept = [i for i in range(len(names)) if i not in bookkeeping]
    draws = assemble(source, [names[i] for i in kept], values[rows[:, :, None], kept])
    if diverging:
        draws.diverging = values[rows, diverging[0]] != 0
        draws.divergences = int(draws.diverging.sum())
    if rows.size < len(values):
        draws.notes.append(f"{source}: dropped {len(values) - rows.size:,} warm-up rows.")
    return draws


def from_frame(frame: pd.DataFrame) -> Draws:
    source = "the DataFrame"
    if any(str(level).casefold() in CHAIN + ORDER for level in frame.index.names):
        frame = frame.reset_index(drop=all(level in frame for level in frame.index.names))
    names, columns, text = [], [], []
    for label, column in frame.items():
        name = plain_name(label)
        if is_ignored(name):
            continue
        numbers = pd.to_numeric(column, errors="coerce")
        if numbers.isna().all() and column.notna().any():
            if name.casefold() not in CHAIN:
                text.append(name)
                continue
            numbers = pd.Series(pd.factorize(column)[0]).where(column.notna().to_numpy())
        values = numbers.to_numpy(float, na_value=np.nan)
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            raise InputError(
                f"{source}, row {frame.index[row]}, column {name!r}: "
                f"{listing([column.iloc[row]])} is not a finite number"
            )
        names.append(name)
        columns.append(values)
    draws = from_rows(source, names, np.reshape(columns, (len(names), len(frame))).T)
    if text:
        draws.notes.append(f"{source}: left out the text in {listing(text)}.")
    return draws
