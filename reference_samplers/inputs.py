"""Checks on data, priors and options. Compiled code checks no bounds, so it relies on these."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

LARGEST_COUNT = 2.0**53
# Squares, and sums of squares, of anything within these limits are ordinary floats.
LARGEST_VALUE = 1e100
SMALLEST_SCALE = 1e-100


class Fields:
    """Reads named arrays as float64 copies of one layout, so that nothing compiles twice.

    Every result has a leading axis: of length `replicates`, or 1 where all replicates share it.
    """

    def __init__(self, arrays: Mapping[str, Any], replicates: int | None = None) -> None:
        self._arrays = arrays
        self._replicates = replicates

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def numbers(self, name: str, ndim: int = 1) -> np.ndarray:
        """A non-empty array, with `ndim` axes besides the leading one."""
        if name not in self._arrays:
            raise ValueError(f"{name} is missing")
        values = np.asarray(self._arrays[name])
        if values.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
        if self._replicates is None:
            values = values[np.newaxis]
        elif values.shape[:1] != (self._replicates,):
            raise ValueError(f"{name} must have a leading axis of {self._replicates} replicates")
        if values.ndim != ndim + 1:
            raise ValueError(f"{name} must have {ndim} dimension(s), not {values.ndim - 1}")
        if values.size == 0:
            raise ValueError(f"{name} is empty")
        return np.array(values[:1] if values.strides[0] == 0 else values, np.float64, order="C")

    def reals(self, name: str, ndim: int = 1) -> np.ndarray:
        """`numbers` that are finite and can be squared."""
        values = self.numbers(name, ndim)
        if not np.abs(values).max() <= LARGEST_VALUE:
            raise ValueError(f"{name} must be finite, and at most {LARGEST_VALUE:g} in size")
        return values

    def counts(self, name: str, ndim: int = 1) -> np.ndarray:
        """`numbers` that are whole and not negative."""
        values = self.numbers(name, ndim)
        if not (np.minimum(np.abs(np.rint(values)), LARGEST_COUNT) == values).all():
            raise ValueError(f"{name} must hold whole numbers from 0 to 2**53")
        return values


def same_rows(**arrays: np.ndarray) -> None:
    """Refuses arrays of different lengths."""
    lengths = {name: values.shape[1] for name, values in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the data must have equal numbers of rows, not {lengths}")


def checked_priors[T](priors: Any, kind: type[T], signed: tuple[str, ...] = ()) -> T:
    """`priors` with every entry a float. All but the `signed` ones must be positive."""
    if type(priors) is not kind:
        raise ValueError(
            f"priors must be a {kind.__module__.removesuffix('.model')}.{kind.__name__}"
        )
    for name, value in priors._asdict().items():  # type: ignore[attr-defined]
        lowest = -LARGEST_VALUE if name in signed else SMALLEST_SCALE
        if not (isinstance(value, Real) and lowest <= float(value) <= LARGEST_VALUE):
            raise ValueError(
                f"prior {name} must be a number from {lowest:g} to {LARGEST_VALUE:g}, not {value!r}"
            )
    return kind(*map(float, priors))  # type: ignore[call-overload]


def choose[T](what: str, name: str, options: Mapping[str, T]) -> T:
    """`options[name]`, or an error that lists the names."""
    if name not in options:
        raise ValueError(f"unknown {what} {name!r}: choose from {', '.join(options)}")
    return options[name]


def whole_number(name: str, value: Any, least: int) -> int:
    """`value` as an int of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)
