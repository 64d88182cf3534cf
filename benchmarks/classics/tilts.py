"""An error of a chosen size, along the direction that crosscheck's own kernel forgets last."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import linalg, optimize

from benchmarks.classics import CLASSICS
from benchmarks.classics.classic import Arrays
from benchmarks.classics.sizes import normal_scores
from crosscheck.backends import as_target
from crosscheck.moves.kernel import Kernel
from crosscheck.moves.surface import Surface

DRAWS, STRIDE, MOVED = 50_000, 10, 5_000
FARTHEST = 2.5  # sds along the direction, beyond which the tilt is level
LIGHT_KURTOSIS = 12


@dataclass(frozen=True)
class Tilted:
    """A right sampler whose draws are kept with a chance that is log-linear along a direction."""

    name: str
    typical: np.ndarray  # (draw, element)
    direction: np.ndarray  # among the elements' normal scores
    slope: float = 0

    def position(self, values: np.ndarray) -> np.ndarray:
        return (_scores(values, self.typical) @ self.direction).clip(-FARTHEST, FARTHEST)

    def __call__(self, data: Arrays, draws: int, rng: Generator) -> Arrays:
        length = int(1.2 * draws * np.exp(self.slope * FARTHEST)) + 2_000
        chain = CLASSICS[self.name].sampler()(data, length, rng)
        chances = np.exp(self.slope * (self.position(_matrix(chain)) - FARTHEST))
        kept = np.flatnonzero(rng.random(length) < chances)[:draws]
        return {name: values[kept] for name, values in chain.items()}

    def of_size(self, size: float) -> Tilted:
        """Its largest shift in a mean is `size` sds. A heavy tail is measured by normal scores."""
        x, position = self.typical, self.position(self.typical)
        heavy = np.mean((x - x.mean(0)) ** 4, axis=0) > LIGHT_KURTOSIS * x.var(0) ** 2
        x = np.where(heavy & (x != x.round()).any(0), _scores(x, x), x)[:, x.std(0) > 0]

        def excess(slope: float) -> float:
            shifts = np.average(x, axis=0, weights=np.exp(slope * position)) - x.mean(0)
            return np.abs(shifts / x.std(0)).max() - size

        return replace(self, slope=optimize.brentq(excess, 0, 2))


@cache
def slowest_tilt(name: str) -> Tilted:
    """The direction has the most correlation over one sweep (Molgedey & Schuster 1994)."""
    classic, rng = CLASSICS[name], np.random.default_rng(0)
    chain = classic.sampler()(classic.data, DRAWS * STRIDE, rng)
    chain = {name: values[::STRIDE] for name, values in chain.items()}
    typical, surface = _matrix(chain), Surface(as_target(classic.model()))
    points = surface.possible(chain)[:: DRAWS // MOVED]
    (moved,) = Kernel.fitted(surface, points, rng).path(surface, points, 1, 1, rng)
    before, after = (_scores(_matrix(surface.natural(x)), typical) for x in (points, moved))
    size = typical.shape[1]
    both = np.cov(before, after, rowvar=False)
    lagged = both[:size, size:] + both[size:, :size]
    direction = linalg.eigh(lagged, both[:size, :size] + 1e-3 * np.eye(size))[1][:, -1]
    return Tilted(name, typical, direction)


def _matrix(chain: Arrays) -> np.ndarray:
    return np.column_stack([chain[name].reshape(len(chain[name]), -1) for name in sorted(chain)])


def _scores(values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    return np.transpose([normal_scores(*pair) for pair in zip(values.T, typical.T, strict=True)])
