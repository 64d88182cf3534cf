"""Which columns of a table of draws keep the books, and which rows make each chain.

A model's variable may be called ``tune`` or ``iter`` too, so a name only makes a column a
candidate. Its values must also behave as that kind of bookkeeping does.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from crosscheck.errors import InputError

CHAIN = (".chain", "chain", "chain__", "chain_id")
ORDER = (".iteration", "iteration", "iter", "iter__", ".draw", "draw", "draw__")
DIVERGING = ("divergent__", "divergent", "diverging")
WARM_UP = ("warmup", "warmup__", "tune", "tuning")
_ROW_NUMBER = re.compile(r"index|row|id|x|#|\.\.\.1")


class Books(NamedTuple):
    rows: np.ndarray  # (chain, draw): each draw's row
    columns: set[int]  # those that hold no variable
    diverging: int | None  # the column that flags divergences


def check_equal_lengths(source: object, lengths: Sequence[int]) -> None:
    if not lengths:
        raise InputError(f"{source}: no draws")
    if min(lengths) < max(lengths):
        raise InputError(
            f"{source}: the chains have from {min(lengths):,} to {max(lengths):,} draws; "
            "one is cut short, or they need trimming to one length"
        )


def _distinct(*columns: np.ndarray) -> int:
    """How many different rows the columns have."""
    ordered = np.stack(columns)[:, np.lexsort(columns)]
    return int(np.diff(ordered).any(axis=0).sum()) + 1


def _comes_first(flag: np.ndarray, chain: np.ndarray, order: np.ndarray) -> bool:
    """Whether, within each chain, no flagged row follows one that is not."""
    rows = np.lexsort((order, chain))
    return not ((np.diff(flag[rows]) > 0) & (np.diff(chain[rows]) == 0)).any()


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


def read_books(
    source: object, names: Sequence[str], values: np.ndarray, variables: Collection[str]
) -> Books:
    """`values` is (row, column). `variables` are names, in lower case, known to be the model's."""
    keys, count = [name.casefold() for name in names], np.arange(len(values))
    if not count.size:
        raise InputError(f"{source}: no draws")

    def named(usual: Sequence[str]) -> list[int]:
        """Best first."""
        found = [i for i, key in enumerate(keys) if key in usual and (values[:, i] % 1 == 0).all()]
        return sorted(found, key=lambda i: usual.index(keys[i]))

    def flags(usual: Sequence[str]) -> list[int]:
        found = [i for i in named(usual) if keys[i] not in variables]
        return [i for i in found if np.isin(values[:, i], (0, 1)).all()]

    def rises(column: np.ndarray) -> bool:
        return bool((np.diff(column) >= 0).all() and column[0] < column[-1])

    chains = [i for i in named(CHAIN) if keys[i] not in variables or rises(values[:, i])]
    chain = values[:, chains[0]] if chains else np.zeros(len(values))
    chains = [i for i in chains if _distinct(chain, values[:, i]) == _distinct(chain)]

    warm_ups = flags(WARM_UP)
    stages = [chain, *(values[:, i] for i in warm_ups)]  # counting may start again after warm-up
    orders = [i for i in named(ORDER) if _distinct(*stages, values[:, i]) == len(values)]
    orders = orders or [i for i in named(ORDER) if keys[i] not in variables]  # refused, below
    order = values[:, orders[0]] if orders else count

    restarts = bool(warm_ups) and _distinct(chain, order) < len(values)
    warm_ups = [
        i
        for i in warm_ups
        if restarts or any(_comes_first(values[:, i], chain, by) for by in (order, count))
    ]
    kept = count[~values[:, warm_ups].any(axis=1)]
    if not kept.size:
        raise InputError(f"{source}: no draws, since every row is flagged as warm-up")

    diverging = flags(DIVERGING)
    row_numbers = [
        i
        for i, key in enumerate(keys)
        if _ROW_NUMBER.fullmatch(key)
        and len(values) > 2
        and any(np.array_equal(values[:, i], count + start) for start in (0, 1))
    ]
    # Beside Stan's own flag, a column called divergent is the model's.
    columns = {*chains, *orders, *warm_ups, *diverging[:1], *row_numbers}
    return Books(_rows_by_chain(source, kept, chain, order), columns, next(iter(diverging), None))
