"""Runs one node of a graph on a batch of points.

A node with no rule in ``batch_rules`` runs PyTensor's own implementation point by point, and each
rule is checked against that on first use.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
from pytensor.tensor.random.type import RandomType

from crosscheck.adapters.batch_rules import is_batched, rule_for

_REFUSALS = (ValueError, IndexError, TypeError, NotImplementedError)


def without_compiler() -> AbstractContextManager[Any]:
    return pytensor.config.change_flags(cxx="", mode="FAST_COMPILE", traceback__limit=0)


class Step:
    """The same arguments must vary in every call."""

    def __init__(self, node: Any) -> None:
        self.node = node
        self.random = any(isinstance(var.type, RandomType) for var in node.inputs)
        self._rule, self._confirmed = rule_for(node), self.random
        self._shapes: list[Any] | None = None

    def run(self, arguments: list[Any], points: int, rng: Any) -> list[Any]:
        if self._rule is not None:
            try:
                results = self._rule(self.node, arguments, points, rng)
            except _REFUSALS:  # the loop below gives the value, or PyTensor's own error
                if self.random and self._draws_at_first_point(arguments, points):
                    raise  # then some point's parameters are at fault, and the rule is not
            else:
                if self._confirmed or self._confirms(arguments, results):
                    self._confirmed = True
                    return results
                self._rule = None
        return self._point_by_point(arguments, points, rng)

    def _draws_at_first_point(self, arguments: list[Any], points: int) -> bool:
        assert self._rule is not None
        repeated = [
            np.broadcast_to(value[..., :1], value.shape) if is_batched(var, value) else value
            for var, value in zip(self.node.inputs, arguments, strict=True)
        ]
        try:
            self._rule(self.node, repeated, points, np.random.default_rng(0))
        except _REFUSALS:
            return False
        return True

    def _confirms(self, arguments: list[Any], results: list[Any]) -> bool:
        try:
            expected = self.at_one_point(self._point(arguments, 0, None))
        except ValueError:
            return True  # an invalid point, which rules turn into NaN or -inf
        return all(
            ours.shape[:-1] == np.shape(theirs)
            and (
                np.array_equal(ours[..., 0], theirs)
                or np.allclose(ours[..., 0], theirs, rtol=1e-6, atol=1e-10, equal_nan=True)
            )
            for ours, theirs in zip(results, expected, strict=True)
        )

    def _point(self, arguments: list[Any], point: int, rng: Any) -> list[Any]:
        def at(var: Any, value: Any) -> Any:
            if isinstance(var.type, RandomType):
                return np.random.default_rng(rng.integers(2**63))  # ops copy their generator
            return value[..., point] if is_batched(var, value) else value

        return list(map(at, self.node.inputs, arguments))

    def _point_by_point(self, arguments: list[Any], points: int, rng: Any) -> list[Any]:
        rows = [self.at_one_point(self._point(arguments, point, rng)) for point in range(points)]
        results = [
            None if isinstance(var.type, RandomType) else np.stack(column, axis=-1)
            for var, column in zip(self.node.outputs, zip(*rows, strict=True), strict=True)
        ]
        shapes = [result.shape[:-1] for result in results if result is not None]
        self._shapes = self._shapes or shapes
        if shapes != self._shapes:  # a tape takes every shape for a constant
            raise ValueError(f"the shape of {self.node.op} changes from point to point")
        return results

    @cached_property
    def at_one_point(self) -> Callable[[Sequence[Any]], list[Any]]:
        """PyTensor's own implementation."""
        node = self.node
        cells: dict[Any, list[Any]] = {var: [None] for var in [*node.inputs, *node.outputs]}
        computed = {var: [True] for var in cells}
        with without_compiler():
            thunk = node.op.make_thunk(node, cells, computed, [], impl="py")

        def call(arguments: Sequence[Any]) -> list[Any]:
            for var, value in zip(node.inputs, arguments, strict=True):
                cells[var][0] = value
            for var in node.outputs:
                computed[var][0] = False
            try:
                thunk()
                return [cells[var][0] for var in node.outputs]
            finally:
                for cell in cells.values():
                    cell[0] = None  # or each would keep a whole batch alive

        return call
