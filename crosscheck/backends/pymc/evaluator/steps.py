"""Runs one node of a graph on a batch of points.

A rule from ``batch_rules`` is used once it has given the same results as PyTensor's own
implementation at several points. Otherwise that implementation runs point by point.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
from pytensor.scalar import ScalarType
from pytensor.tensor import TensorType
from pytensor.tensor.random.type import RandomType

from crosscheck.backends.pymc.evaluator.batch_rules import gives_no_density, rule_for
from crosscheck.backends.pymc.evaluator.batches import is_batched
from crosscheck.backends.pymc.evaluator.random_rules import loops_until

REFUSALS = (ValueError, IndexError, TypeError, NotImplementedError)
_NUDGES = np.random.default_rng(0).uniform(0.001, 0.02, 251)
FULL_BATCH = 8  # points; a rule that was confirmed on fewer, a start perhaps, is tried again


class Unbatchable(Exception):
    """The values at different points do not form one array."""


def without_compiler() -> AbstractContextManager[Any]:
    """Within it, PyTensor runs its Python implementations and calls no C compiler."""
    return pytensor.config.change_flags(cxx="", mode="FAST_COMPILE", traceback__limit=0)


class Step:
    """The same arguments must vary in every call."""

    def __init__(self, node: Any) -> None:
        self.node = node
        self.random = any(isinstance(var.type, RandomType) for var in node.inputs)
        self._rule = rule_for(node)
        self._confirmations = 0  # 1 on a small batch, 2 on a full one
        self._shapes: list[Any] | None = None

    @property
    def pointwise(self) -> bool:
        """Whether it has run with no rule, in which case its shapes may follow its values."""
        return self._shapes is not None

    def run(self, arguments: list[Any], points: int, rng: Any) -> list[Any]:
        wanted = 1 + (points >= FULL_BATCH)
        if self.random and self._rule is not None:
            if self._confirmations >= wanted or self._draws_alike(arguments, points):
                self._confirmations = max(wanted, self._confirmations)
                return self._rule(self.node, arguments, points, rng)
        elif (results := self._by_rule(arguments, points)) is not None:
            if self._confirmations >= wanted:
                return results
            if compared := self._compare(arguments, results, points):
                # Any rule turns NaN into NaN, so that confirms nothing.
                if not all(np.isnan(value).all() and value.size for value in compared):
                    self._confirmations = wanted
                return results
        return self._point_by_point(arguments, points, rng)

    def _by_rule(self, arguments: list[Any], points: int, rng: Any = None) -> list[Any] | None:
        try:
            return None if self._rule is None else self._rule(self.node, arguments, points, rng)
        except REFUSALS:  # PyTensor will give the value, or its own error
            return None

    def _compare(self, arguments: list[Any], results: list[Any], points: int) -> list[Any]:
        """The values on which rule and PyTensor agree; none, and no more rule, if any differ."""
        generic = self._varied(self._among(arguments, [0, -1]), _generic)
        cases = [(arguments, results, point) for point in {0, points - 1}]
        if (moved := self._by_rule(generic, 2)) is not None:
            cases += [(generic, moved, point) for point in range(2)]
        compared = []
        for given, found, point in cases:
            try:
                expected = self.at_one_point(self._point(given, point))
            except REFUSALS:
                continue
            if not all(map(_same, (values[..., point] for values in found), expected, strict=True)):
                self._rule = None
                return []
            compared += expected
        return compared

    def _draws_alike(self, arguments: list[Any], points: int) -> bool:
        """Whether the rule gives PyTensor's own draws from the same stream.

        Some scalar distributions take the stream in another order when they fill an array. There
        the batch is plain broadcasting, so one point at a time will do.
        """
        op, chosen = self.node.op, [0, points // 2, points - 1]
        scalar = op.ndim_supp == 0 and not any(getattr(op, "base_rv_op", op).ndims_params)
        value = op.default_output  # the other output is the stream
        for group in [[point] for point in set(chosen)] if scalar else [chosen]:
            given = self._among(arguments, group)
            found = self._by_rule(given, len(group), np.random.default_rng(0))
            stream = np.random.default_rng(0)
            for point in range(len(group)):
                # An error here is the parameters' fault, and would be PyMC's too.
                expected = self.at_one_point([stream, *self._point(given, point)[1:]])
                stream = expected[1 - value]
                if found is None or not _same(found[value][..., point], expected[value]):
                    self._rule = None
                    return False
        return True

    def _varied(self, arguments: list[Any], change: Callable[[np.ndarray], Any]) -> list[Any]:
        pairs = zip(self.node.inputs, arguments, strict=True)
        return [change(value) if is_batched(var, value) else value for var, value in pairs]

    def _among(self, arguments: list[Any], points: list[int]) -> list[Any]:
        return self._varied(arguments, lambda value: value[..., points])

    def _point(self, arguments: list[Any], point: int) -> list[Any]:
        return self._varied(arguments, lambda value: value[..., point])

    def _point_by_point(self, arguments: list[Any], points: int, rng: Any) -> list[Any]:
        node = self.node
        arrays = all(isinstance(x.type, TensorType | ScalarType | RandomType) for x in node.outputs)
        # A loop that stops on a condition could take as many steps at a few points by chance.
        if not arrays or loops_until(node.op):
            raise Unbatchable
        streams = [i for i, var in enumerate(node.inputs) if isinstance(var.type, RandomType)]
        rows = []
        for point in range(points):
            given = self._point(arguments, point)
            for place in streams:  # ops copy their generator
                given[place] = np.random.default_rng(rng.integers(2**63))
            rows.append(self.at_one_point(given))
            shapes = list(map(np.shape, rows[-1]))
            self._shapes = self._shapes or shapes
            if shapes != self._shapes:  # a plan takes every shape for a constant
                raise Unbatchable
        return [
            None if isinstance(var.type, RandomType) else np.stack(column, axis=-1)
            for var, column in zip(node.outputs, zip(*rows, strict=True), strict=True)
        ]

    @cached_property
    def at_one_point(self) -> Callable[[Sequence[Any]], list[Any]]:
        """PyTensor's own implementation."""
        node = self.node
        cells: dict[Any, list[Any]] = {var: [None] for var in [*node.inputs, *node.outputs]}
        computed = {var: [True] for var in cells}
        overwritten = [node.inputs[i] for places in node.op.destroy_map.values() for i in places]
        # These compile their inner graph when they first run.
        compiling = without_compiler if hasattr(node.op, "inner_outputs") else nullcontext
        with without_compiler():
            thunk = node.op.make_thunk(node, cells, computed, [], impl="py")

        def call(arguments: Sequence[Any]) -> list[Any]:
            if gives_no_density(node.op) and not all(map(np.all, arguments[1:])):
                return [np.full(np.shape(arguments[0]), -np.inf)]
            for var, value in zip(node.inputs, arguments, strict=True):
                cells[var][0] = value
            for var in overwritten:
                cells[var][0] = copy.deepcopy(cells[var][0])
            for var in node.outputs:
                computed[var][0] = False
            try:
                with compiling():
                    thunk()
                return [cells[var][0] for var in node.outputs]
            finally:
                for cell in cells.values():
                    cell[0] = None  # or each would keep a whole batch alive

        return call


def _generic(values: np.ndarray) -> np.ndarray:
    """Nearby values, so mostly valid ones, with no zeros, ties or symmetry to hide a fault."""
    if values.dtype.kind != "f":
        return values
    nudges = np.resize(_NUDGES, values.shape)
    moved = np.where(np.isfinite(values) & (values != 0), values * (1 - nudges), nudges)
    return moved.astype(values.dtype)


def _same(ours: np.ndarray, theirs: Any) -> bool:
    if ours.shape != np.shape(theirs):
        return False
    if (ours == theirs).all():
        return True
    tolerance = 1e-4 if ours.dtype == np.float32 else 1e-8
    largest = np.abs(ours[np.isfinite(ours)].astype(float)).max(initial=0)
    # A sum that cancels is rounding error alone, hence the floor.
    return np.allclose(ours, theirs, tolerance, tolerance * largest + 1e-10, equal_nan=True)
