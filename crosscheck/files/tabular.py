"""Draws from a table: plain CSV or .xlsx, R's draws_df, and CmdStan's CSV."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crosscheck.draws import Draws
from crosscheck.errors import InputError
from crosscheck.files import limits
from crosscheck.files.elements import is_element
from crosscheck.files.frames import CHAIN, from_rows, is_ignored, plain_name
from crosscheck.files.names import fold, listing
from crosscheck.files.rows import NOT_NUMBERS, Line, is_number
from crosscheck.files.table import Table, read_blocks

_FLAGS = {"false": 0.0, "true": 1.0}


class SummaryTableError(InputError):
    """The file holds a summary of draws, not the draws."""


def looks_cut(cells: Sequence[str]) -> bool:
    """Whether a last number, with no line break after it, is less complete than those above."""
    *others, last = (cell.strip().lower() for cell in cells)
    if any("e" in cell for cell in others) and not re.search(r"e[-+]?\d\d", last):
        return True  # 1.5e-07 cut to 1.5 would be far off
    return len(last) < min(map(len, others), default=0)


def _sort_columns(table: Table, names: list[str]) -> tuple[list[int], ...]:
    """The columns of numbers, of true and false, of chain names, and of other text."""
    kinds: tuple[list[int], ...] = ([], [], [], [])
    numbers, flags, chains, text = kinds
    for column, (name, cells) in enumerate(zip(names, table.cells.to_numpy().T, strict=True)):
        if is_ignored(name):
            continue
        if any(map(is_number, cells)):
            numbers.append(column)
            continue
        words = {cell.strip().casefold() for cell in cells}
        if words & NOT_NUMBERS - {"", "-"} or (words == {""} and is_element(name)):
            numbers.append(column)  # to be refused, with its place
        elif words <= _FLAGS.keys():
            flags.append(column)
        else:
            (chains if name.casefold() in CHAIN else text).append(column)
    return kinds


def _flags(table: Table, column: int) -> np.ndarray:
    values = np.array([_FLAGS.get(cell.strip().casefold(), -1) for cell in table.cells[column]])
    table.refuse(values < 0, column, "{value} is neither true nor false")
    return values


def _settings(comments: list[Line]) -> dict[str, str]:
    pairs = (re.match(r"(\w+) ?= ?(\w{1,18})", text) for _, text in comments)
    return {pair[1]: pair[2] for pair in reversed(list(pairs)) if pair}


def _stan_warm_up(path: Path, comments: list[Line], row_numbers: np.ndarray) -> int:
    """How many rows of a Stan file are warm-up. Its comments also say how long it should be."""
    settings = _settings(comments)
    if "stan_version_major" in settings and settings.get("method", "sample") != "sample":
        raise InputError(f"{path}: Stan's method here is {settings['method']}, not sample")
    sizes = [settings.get(key, "") for key in ("num_samples", "num_warmup", "thin")]
    if not all(size.isdecimal() for size in sizes):  # RStan words its settings differently
        ends = [number for number, text in comments if text.startswith("Adaptation terminated")]
        return int(np.searchsorted(row_numbers, ends[0])) if ends else 0
    kept, warm_up = (math.ceil(int(size) / max(int(sizes[2]), 1)) for size in sizes[:2])
    saved = settings.get("save_warmup") in ("1", "true")
    if not saved or settings.get("algorithm") == "fixed_param":
        warm_up = 0
    if len(row_numbers) != warm_up + kept:
        raise InputError(
            f"{path}: {len(row_numbers):,} rows where its settings promise {warm_up + kept:,}; "
            "the file is cut short or was edited"
        )
    return warm_up


def read_tabular(path: Path) -> Draws:
    blocks: list[np.ndarray] = []
    row_numbers = []
    chain_codes: dict[str, int] = {}
    size = 0
    for table in read_blocks(path):
        if not blocks:
            names = [plain_name(name) for name in table.header]
            numbers, flags, chains, text = _sort_columns(table, names)
            keys = set(map(fold, names))
            if "mean" in keys and keys & {"sd", "stddev"} and not table.holds_numbers(0):
                raise SummaryTableError(f"{path}: this is a summary, not the draws themselves")
        coded = [
            [chain_codes.setdefault(fold(name), len(chain_codes)) for name in table.labels(column)]
            for column in chains
        ]
        parts = [
            table.matrix(numbers),
            *(_flags(table, column) for column in flags),
            *map(np.array, coded),
        ]
        blocks.append(np.column_stack(parts))
        row_numbers.append(table.cells.index.to_numpy())
        size += blocks[-1].size
        limits.check_limit(path, size, limits.MAX_VALUES, "values")

    last = len(names) - 1
    if table.ends_mid_line and last in numbers and looks_cut(table.cells[last].tolist()):
        cause = "the file seems cut short at {value}; if it is whole, end it with a line break"
        raise table.error(len(table) - 1, last, cause)
    warm_up = _stan_warm_up(path, table.comments, np.concatenate(row_numbers))
    values = np.concatenate(blocks)[warm_up:]
    blocks.clear()
    draws = from_rows(path, [names[i] for i in numbers + flags + chains], values)

    stated = _settings(table.comments).get("divergences", "")
    if draws.diverging is None and stated.isdecimal():
        draws.divergences = int(stated)
    draws.notes += [f"{path}: {note[0].lower()}{note[1:]}" for note in table.notes]
    if warm_up:
        draws.notes.append(f"{path}: dropped {warm_up:,} warm-up rows.")
    if text:
        draws.notes.append(f"{path}: left out {listing(names[i] for i in text)}, with no numbers.")
    return draws
