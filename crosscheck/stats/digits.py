"""The digits that draws were written with, read from the draws themselves."""

from dataclasses import dataclass

import numpy as np

MOST_DIGITS, MOST_DECIMALS = 9, 12  # finer rounding is far below any Monte Carlo error
# Whole numbers, and values that seldom change, look short by nature. No program prints fewer.
USUAL_DIGITS, LEAST_CHANGES = 4, 30
ROWS = 512  # that are looked at


@dataclass(frozen=True)
class Digits:
    """Of each element of a variable: a number of significant digits or of decimals, or NaN."""

    significant: np.ndarray
    decimals: np.ndarray

    @classmethod
    def of(cls, draws: np.ndarray, continuous: bool) -> "Digits | None":
        """None if no element of (draw, ...) is rounded."""
        x = np.nan_to_num(draws[:: -(-len(draws) // ROWS)].astype(float), posinf=0, neginf=0)
        with np.errstate(all="ignore"):
            single = (x.astype("float32") == x).all(axis=0)
        tolerance = np.where(single, 2.0**-24, 2.0**-50) * np.abs(x)
        magnitude = _magnitude(x)

        def fewest(most: int, offset: np.ndarray | int) -> np.ndarray:
            found = np.full(x.shape[1:], np.nan)
            for count in range(most, -1, -1):
                fits = (np.abs(_rounded(x, count - offset) - x) <= tolerance).all(axis=0)
                if not fits.any():
                    break
                found = np.where(fits, count, found)
            return found

        significant, decimals = fewest(MOST_DIGITS, magnitude + 1), fewest(MOST_DECIMALS, 0)
        whole = decimals == 0
        short = whole | (np.count_nonzero(np.diff(x, axis=0), axis=0) < LEAST_CHANGES)
        significant = np.where(short, np.maximum(significant, USUAL_DIGITS), significant)
        # Each form fits the draws. The one that they were written in is the coarser.
        counted = np.count_nonzero(x, axis=0)
        typical = (magnitude * (x != 0)).sum(axis=0) / np.maximum(counted, 1)
        fixed = ~short & (decimals + typical < 11) & ~(significant - 1 - typical <= decimals)
        counts = whole & (significant > magnitude.max(axis=0)) & (not continuous)
        significant = np.where(fixed | counts | (counted == 0), np.nan, significant)
        if np.isnan(significant).all() and not fixed.any():
            return None
        return cls(significant, np.where(fixed, decimals, np.nan))

    def step(self, values: np.ndarray) -> np.ndarray:
        """The unit of the last digit; 0 where there is no rounding."""
        return np.nan_to_num(10.0 ** -self._places(values))

    def rounded(self, values: np.ndarray) -> np.ndarray:
        return _rounded(values, self._places(values))

    def _places(self, values: np.ndarray) -> np.ndarray:
        return np.fmin(self.significant - 1 - _magnitude(values), self.decimals)


def _magnitude(values: np.ndarray) -> np.ndarray:
    return np.floor(np.log10(np.maximum(np.abs(values), 1e-290)))


def _rounded(values: np.ndarray, places: np.ndarray | int) -> np.ndarray:
    """Only by whole powers of ten, which are exact, so that the result is the number as read."""
    with np.errstate(all="ignore"):
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        rounded = np.round(values * up / down) * down / up
    return np.where(np.isfinite(rounded) & (np.abs(values) > 1e-290), rounded, values)
