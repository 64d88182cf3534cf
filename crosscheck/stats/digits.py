"""The digits that draws were written with, read from the draws themselves."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

MOST_DIGITS, MOST_DECIMALS = 9, 12  # finer rounding is far below any Monte Carlo error
# Whole numbers, and values that seldom change, look short by nature. No program prints fewer.
USUAL_DIGITS, LEAST_CHANGES = 4, 30
SINGLE_DIGITS = 7  # that any float32 seems to have been rounded to
ROWS = 512  # that are looked at


@dataclass(frozen=True)
class Digits:
    """Of each element of a variable: a number of significant digits or of decimals, or NaN."""

    significant: np.ndarray
    decimals: np.ndarray
    single: np.ndarray  # whether it was held as a float32

    def step(self, values: np.ndarray) -> np.ndarray:
        """The unit of the last digit; 0 where there is no rounding."""
        return np.fmax(10.0 ** -self._places(values), self.single * 2.0**-23 * np.abs(values))

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if self.single.any():
            with np.errstate(over="ignore"):
                short = values.astype("float32")
            values = np.where(self.single & np.isfinite(short), short, values)
        return _rounded(values, self._places(values))

    def _places(self, values: np.ndarray) -> np.ndarray:
        return np.fmin(self.significant - 1 - _magnitude(values), self.decimals)


def read_digits(draws: Mapping[str, np.ndarray], continuous: Collection[str]) -> dict[str, Digits]:
    """For each (draw, ...) of one source that has a rounded element."""
    few = {name: x[:: -(-len(x) // ROWS)] for name, x in draws.items() if x.size}
    if not few:
        return {}
    columns = [x.reshape(len(x), -1) for x in few.values()]
    widths = [x.shape[1] for x in columns]
    forms = _forms(
        np.hstack(columns, dtype=float), np.repeat([n in continuous for n in few], widths)
    )
    parts = zip(*(np.split(form, np.cumsum(widths)[:-1]) for form in forms), strict=True)
    found = {
        name: Digits(*(form.reshape(x.shape[1:]) for form in part))
        for (name, x), part in zip(few.items(), parts, strict=True)
    }
    return {name: d for name, d in found.items() if d.step(np.ones(d.single.shape)).any()}


def _forms(x: np.ndarray, continuous: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Digits` for each column."""
    x = np.nan_to_num(x, posinf=0, neginf=0)
    with np.errstate(over="ignore"):
        single = (x.astype("float32") == x).all(axis=0)
    tolerance, magnitude = np.where(single, 2.0**-24, 2.0**-50) * np.abs(x), _magnitude(x)

    def fewest(most: int, offset: np.ndarray | int) -> np.ndarray:
        found = np.full(x.shape[1], np.nan)
        for count in range(most, -1, -1):
            fits = (np.abs(_rounded(x, count - offset) - x) <= tolerance).all(axis=0)
            if not fits.any():
                break
            found[fits] = count
        return found

    significant, decimals = fewest(MOST_DIGITS, magnitude + 1), fewest(MOST_DECIMALS, 0)
    whole, counted = decimals == 0, np.count_nonzero(x, axis=0)
    still = np.count_nonzero(np.diff(x, axis=0), axis=0) < LEAST_CHANGES
    # Each form fits the draws. The one that they were written in is the coarser.
    typical = (magnitude * (x != 0)).sum(axis=0) / np.maximum(counted, 1)
    telling = ~whole & ~still & (~single | (significant < SINGLE_DIGITS))
    fixed = telling & (decimals + typical < 11) & ~(significant - 1 - typical <= decimals)
    floating = telling & ~fixed & (significant > 0)
    # Values that cannot show their form take that of the others.
    usual = min(USUAL_DIGITS, significant[floating].max()) if floating.any() else USUAL_DIGITS
    if fixed.any() and not floating.any():
        common = decimals[fixed].max()
        fixed |= (follows := still & (decimals <= common))
        decimals[follows] = common
    significant = np.where(whole | still, np.maximum(significant, usual), significant)
    counts = whole & (significant > magnitude.max(axis=0)) & ~continuous
    unrounded = fixed | counts | (counted == 0) | (single & (significant >= SINGLE_DIGITS))
    return (
        np.where(unrounded, np.nan, significant),
        np.where(fixed, decimals, np.nan),
        single & ~counts & (counted > 0),
    )


def _magnitude(values: np.ndarray) -> np.ndarray:
    return np.floor(np.log10(np.maximum(np.abs(values), 1e-290)))


def _rounded(values: np.ndarray, places: np.ndarray | int) -> np.ndarray:
    """Only by whole powers of ten, which are exact, so that the result is the number as read."""
    with np.errstate(all="ignore"):
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        rounded = np.round(values * up / down) * down / up
    return np.where(np.isfinite(rounded) & (np.abs(values) > 1e-290), rounded, values)
