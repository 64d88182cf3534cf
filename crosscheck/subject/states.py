"""Copies and compares a kernel's states, whose private entries may be anything."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

State = dict[str, Any]
ROUNDING = 1e-9  # relative; a cache that is updated by increments gathers some


def copy_state(state: Mapping[str, Any]) -> State:
    """A deep copy, but for entries that cannot be copied."""
    return {name: _copy(value) for name, value in state.items()}


def _copy(value: Any) -> Any:
    if isinstance(value, int | float | np.generic):
        return value
    try:
        return copy.deepcopy(value)
    except TypeError, ValueError, copy.Error:
        return value  # a handle, such as a sparse factor


def numbers_in(value: Any, depth: int = 3) -> np.ndarray:
    """Those of an array, or of the arrays in a container or an object, as one vector."""
    try:
        return np.asarray(value, dtype=float).ravel()
    except TypeError, ValueError, OverflowError:
        if isinstance(value, str):
            return np.array([ord(letter) for letter in value], float)
    if not isinstance(value, list | tuple | set | np.ndarray):
        value = (value if isinstance(value, Mapping) else getattr(value, "__dict__", {})).values()
    return np.concatenate([[], *(numbers_in(part, depth - 1) for part in value if depth)])


def same(first: Any, second: Any, tolerance: float = ROUNDING) -> bool:
    """Whether two entries hold the same numbers, to a relative tolerance."""
    a, b = numbers_in(first), numbers_in(second)
    if a.shape != b.shape:
        return False
    if a.tobytes() == b.tobytes():
        return True
    floor = 1e-3 * tolerance * np.abs(a[np.isfinite(a)]).max(initial=0)
    return bool(np.isclose(a, b, tolerance, floor, equal_nan=True).all())


def differing(first: State, second: State, names: Collection[str] | None = None) -> set[str]:
    """The entries that are not the same in both, or that only one has."""
    return {
        name
        for name in (first.keys() | second.keys() if names is None else names)
        if (name in first) != (name in second) or not same(first.get(name), second.get(name))
    }
