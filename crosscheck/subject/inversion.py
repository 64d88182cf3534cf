"""Solves f(x) = y for many rows at once, where each row has its own one-to-one f.

An evaluation of f covers all the rows, so the cost lies in how many are needed. The unknowns are
split into blocks that share no equation, and one evaluation gives a column of every block's
Jacobian. An affine f with blocks of one thus takes three: a value, a slope and a check.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on use

from crosscheck.errors import Unrecoverable

Map = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (row numbers, x of each) -> y of each

EPSILON = float(np.finfo(float).eps)
LARGEST_BLOCK = 50  # a row costs its cube
MOST_PROBED = 4_000_000  # entries of a whole Jacobian
TRIAL_ROWS = 64
DIFFERENCE, SETTLED, STALLED, MOST_STEPS = 1e-5, 1e-11, 1e-8, 100  # of Newton's method
SLACK = 20  # times its rounding, by which a value may be missed


@dataclass(frozen=True)
class Inverse:
    """How to solve one family of maps."""

    start: np.ndarray
    affine: bool
    # Gives an equation for each unknown: the numbers of some of y, or a matrix to multiply y by.
    equations: np.ndarray
    blocks: tuple[np.ndarray, ...]  # (block, its unknowns), for each size of block

    @property
    def largest_block(self) -> int:
        return max(each.shape[1] for each in self.blocks)

    @np.errstate(all="ignore")
    def solve(
        self, f: Map, y: np.ndarray, noise: Callable[[np.ndarray], np.ndarray | float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """x and a bound on its error, which is infinite where y says nothing of it.

        `noise(x)` is how far from f(x) rounded inputs could have put y.
        """
        rows = np.arange(len(y))
        x = np.asfortranarray(np.broadcast_to(self.start, (len(y), len(self.start))))
        first, rounding = f(rows, x), EPSILON * np.abs(y)
        if self.affine:
            inverses = self._inverses(f, rows, x, first, 1.0)
            x = x + np.nan_to_num(self._times(inverses, self._square(y - first)), False, 0, 0, 0)
            found, sides = f(rows, x), [inverses]
            rounding += EPSILON * np.abs(first)
        else:
            x, found = self._newton(f, y, x.copy(), first.copy())
            # Both ways, since the edge of a flat stretch is no solution.
            sides = [self._inverses(f, rows, x, found, h) for h in (DIFFERENCE, -DIFFERENCE)]
        missed, rounding = np.abs(found - y), rounding + noise(x)
        if not (missed <= SLACK * rounding + 1e-6 * np.abs(y) + 1e-9 * np.abs(y).mean(0)).all():
            raise Unrecoverable
        doubt = self._square(rounding + missed, absolute=True)
        error = np.max([self._times(list(map(np.abs, side)), doubt) for side in sides], axis=0)
        return x, np.nan_to_num(error, False, np.inf, np.inf)

    def _newton(
        self, f: Map, y: np.ndarray, x: np.ndarray, found: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each block cuts its own step until its residuals fall. Writes over `x` and `found`."""
        scale = self._square(np.abs(y) + np.abs(found), absolute=True) + 1e-300

        def survey(rows: np.ndarray, at: np.ndarray, values: np.ndarray) -> np.ndarray:
            residual = self._square(y[rows] - values)
            step = self._times(self._inverses(f, rows, at, values, DIFFERENCE), residual)
            # A point with no slope is a dead end, however near its value.
            misfit = np.where(np.isfinite(step), np.abs(residual) / scale[rows], np.inf)
            return np.array([step, self._over_blocks(np.hypot, misfit)])

        rows, share = np.arange(len(y)), np.ones(x.shape)
        step, misfit = np.nan_to_num(survey(rows, x, found), False, 0, 0, 0)
        for _ in range(MOST_STEPS):
            unsettled = (np.abs(step) > SETTLED * (1 + np.abs(x[rows]))) & (share > STALLED)
            going = unsettled.any(axis=1)
            rows, step, misfit, share = rows[going], step[going], misfit[going], share[going]
            if not len(rows):
                break
            reach = 2 + np.abs(x[rows] - self.start)
            excess = self._over_blocks(np.maximum, np.maximum(np.abs(step) / reach, 1))
            trial = x[rows] + share * step / excess
            next_step, next_misfit = survey(rows, trial, f(rows, trial))
            better = next_misfit < misfit
            x[rows] = np.where(better, trial, x[rows])
            step, misfit = np.where(better, next_step, step), np.where(better, next_misfit, misfit)
            share = np.where(better, np.minimum(2 * share, 1), share / 4)
        return x, f(np.arange(len(y)), x)

    def _square(self, y: np.ndarray, absolute: bool = False) -> np.ndarray:
        if self.equations.ndim == 1:
            return y[:, self.equations]
        return np.asarray(y @ (np.abs(self.equations) if absolute else self.equations))

    def _jacobians(
        self, f: Map, rows: np.ndarray, x: np.ndarray, y: np.ndarray, relative_step: float
    ) -> list[np.ndarray]:
        """(row, block, equation, unknown), for each size of block."""
        step = relative_step * (1 + np.abs(x))
        jacobians = [np.empty((len(x), *each.shape, each.shape[1])) for each in self.blocks]
        for place in range(self.largest_block):
            reached = [
                (each, jacobian)
                for each, jacobian in zip(self.blocks, jacobians, strict=True)
                if place < each.shape[1]
            ]
            moved = np.isin(np.arange(x.shape[1]), np.hstack([b[:, place] for b, _ in reached]))
            change = self._square(f(rows, x + step * moved) - y)
            for each, jacobian in reached:
                jacobian[..., place] = change[:, each] / step[:, each[:, place], None]
        return jacobians

    def _inverses(
        self, f: Map, rows: np.ndarray, x: np.ndarray, y: np.ndarray, relative_step: float
    ) -> list[np.ndarray]:
        return list(map(_inverted, self._jacobians(f, rows, x, y, relative_step)))

    def _times(self, matrices: list[np.ndarray], vectors: np.ndarray) -> np.ndarray:
        product = np.empty(vectors.shape, order="F")
        for each, matrix in zip(self.blocks, matrices, strict=True):
            product[:, each] = np.einsum("rbij,rbj->rbi", matrix, vectors[:, each])
        return product

    def _over_blocks(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        for each in (each for each in self.blocks if each.shape[1] > 1):
            values[:, each] = reduction.reduce(values[:, each], axis=2, keepdims=True)
        return values

    def undoes(self, f: Map, rows: np.ndarray, rng: np.random.Generator) -> bool:
        """Whether random points come back, and the map folds nowhere, however far out."""
        shape = (len(rows), len(self.start))
        decades = np.geomspace(0.1, 1e6, len(rows))[:, None]
        far = self.start + decades * rng.normal(size=shape)
        x = far if self.affine else self.start + rng.normal(size=shape)
        found, error = self.solve(f, f(rows, x), lambda _: 0.0)
        close = np.abs(found - x) <= SLACK * error + 1e-6 * np.abs(x).max(axis=1, keepdims=True)
        if not (close.all() and (error < 1).any(axis=0).all()):
            return False
        if self.affine:
            return True
        near = self._orientation(f, rows, x)
        mirrored = 2 * self.start - far
        return not any((near * self._orientation(f, rows, z) < 0).any() for z in (far, mirrored))

    def _orientation(self, f: Map, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The sign of each block's determinant; 0 where rounding hides it."""
        y = f(rows, x)
        signs = [
            np.hstack(list(map(_signs, self._jacobians(f, rows, x, y, step))))
            for step in (1e-3, -1e-3)
        ]
        return np.asarray(signs[0] * (signs[0] == signs[1]))


@np.errstate(all="ignore")
def find_inverse(f: Map, rows: int, start: np.ndarray, affine: bool) -> Inverse | None:
    """The cheapest way to solve these `rows` of f, if f is one-to-one."""
    rng, some = np.random.default_rng(0), np.linspace(0, rows - 1, TRIAL_ROWS).astype(int)

    def trial(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        return f(some[rows], x)

    with contextlib.suppress(Unrecoverable):
        for inverse in _candidates(f, some, start, affine, rng):
            with contextlib.suppress(Unrecoverable):
                if inverse.undoes(trial, np.arange(TRIAL_ROWS), rng):
                    return inverse
    return None


def _candidates(
    f: Map, rows: np.ndarray, start: np.ndarray, affine: bool, rng: np.random.Generator
) -> Iterator[Inverse]:
    unknowns, points = len(start), start + rng.normal(size=(len(rows), len(start)))
    values = f(rows, points)
    elementwise = Inverse(start, affine, np.arange(unknowns), (np.arange(unknowns)[:, None],))
    if values.shape[1] == unknowns:
        yield elementwise
    if values.shape[1] < unknowns or values.shape[1] * unknowns > MOST_PROBED:
        return
    # At the row where a step shows most clearly: another may lie deep in a funnel.
    changes = np.abs(f(rows, points + 1) / values - 1)
    best = np.nan_to_num(np.minimum(changes, 1)).sum(axis=1).argmax()
    probes = points[best] + np.vstack([np.zeros(unknowns), np.eye(unknowns)])
    probed = f(np.full(unknowns + 1, rows[best]), probes)
    jacobian = (probed[1:] - probed[0]).T
    if not np.isfinite(jacobian).all():
        return
    jacobian[np.abs(jacobian) < 1e-13 * np.abs(probed[0])[:, None]] = 0
    if (blocked := _in_blocks(elementwise, jacobian)) is None:
        return
    if affine and blocked.largest_block > 1:
        # A fixed matrix times scaled unknowns, such as a random walk, is elementwise once undone.
        yield replace(elementwise, equations=np.linalg.pinv(jacobian).T)
    if blocked.largest_block <= LARGEST_BLOCK:
        yield blocked


def _in_blocks(inverse: Inverse, jacobian: np.ndarray) -> Inverse | None:
    """With the most telling equations of each block; None if a block has too few."""
    touches = scipy.sparse.csr_array(jacobian != 0, dtype=float)
    count, block_of = scipy.sparse.csgraph.connected_components(touches.T @ touches)
    equations, by_size = np.empty(len(block_of), int), dict[int, list[np.ndarray]]()
    for block in range(count):
        own = np.flatnonzero(block_of == block)
        involved = np.flatnonzero(jacobian[:, own].any(axis=1))
        if len(involved) < len(own):
            return None
        order = scipy.linalg.qr(jacobian[np.ix_(involved, own)].T, mode="r", pivoting=True)[1]
        equations[own] = involved[order[: len(own)]]
        by_size.setdefault(len(own), []).append(own)
    return replace(inverse, equations=equations, blocks=tuple(map(np.array, by_size.values())))


def _signs(matrices: np.ndarray) -> np.ndarray:
    sign, size = np.linalg.slogdet(matrices)
    return np.asarray(sign * np.isfinite(size))


def _inverted(matrices: np.ndarray) -> np.ndarray:
    """Not finite for a singular one."""
    if matrices.shape[-1] == 1:
        return np.asarray(1 / matrices)
    with contextlib.suppress(np.linalg.LinAlgError):
        return np.linalg.inv(matrices)
    regular, inverses = np.isfinite(np.linalg.slogdet(matrices).logabsdet), matrices * np.nan
    inverses[regular] = np.linalg.inv(matrices[regular])
    return inverses
