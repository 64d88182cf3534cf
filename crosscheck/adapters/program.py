"""Evaluates a PyTensor graph on many points at once, with no compiler.

Compiling a model's graphs takes longer than most checks, and ``vectorize_graph`` rejects common
ones (ZeroSumNormal's, for one). So a Program walks the graph with NumPy. Inside it, a value that
varies over the batch has one extra axis, the last. A node with no rule in ``batch_rules`` runs
PyTensor's own implementation point by point, and each rule is checked against that on first use.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pytensor
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import clone_replace
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.random.type import RandomType

from crosscheck.adapters.batch_rules import is_batched, rule_for
from crosscheck.draws import Arrays

VALUES_PER_PASS = 200_000  # in the widest intermediate; more would fall out of the CPU's cache
FIRST_PASS = 8


def without_compiler() -> AbstractContextManager[Any]:
    return pytensor.config.change_flags(cxx="", mode="FAST_COMPILE")


class Program:
    """Named outputs as a function of named inputs. Inputs may lie anywhere in the graph."""

    def __init__(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any], width: int) -> None:
        """`width` is the size of the largest array in the model, which sets the batch's."""
        # A copy, because compiling the model for NUTS rewrites parts of its graph in place.
        self._inputs = {name: var.type() for name, var in inputs.items()}
        stand_ins = dict(zip(inputs.values(), self._inputs.values(), strict=True))
        copies = clone_replace(list(outputs.values()), stand_ins) if outputs else []
        self._outputs = dict(zip(outputs, copies, strict=True))
        self._graph = _Graph(list(self._inputs.values()), copies)
        self._points_per_pass = max(FIRST_PASS, min(4096, VALUES_PER_PASS // width))

    def __call__(
        self,
        points: int,
        varying: Mapping[str, np.ndarray],
        fixed: Mapping[str, np.ndarray] | None = None,
        rng: np.random.Generator | None = None,
    ) -> Arrays:
        """`varying` and the result have a leading axis of length `points`; `fixed` has none."""
        results: Arrays = {}
        for start in range(0, points, self._points_per_pass):
            part = slice(start, min(points, start + self._points_per_pass))
            arguments = [
                np.ascontiguousarray(np.moveaxis(varying[name][part], 0, -1), dtype=var.dtype)
                if name in varying
                else np.asarray((fixed or {})[name], dtype=var.dtype)
                for name, var in self._inputs.items()
            ]
            with np.errstate(all="ignore"):
                values = self._graph.run(arguments, part.stop - start, rng)
            for (name, var), value in zip(self._outputs.items(), values, strict=True):
                value = np.moveaxis(value, -1, 0) if is_batched(var, value) else value[None]
                if name not in results:
                    results[name] = np.empty((points, *value.shape[1:]), value.dtype)
                results[name][part] = value
        return results


class _Graph:
    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self.inputs, self.outputs = inputs, outputs
        nodes = list(toposort(outputs, blockers=inputs))
        self.steps = [_Step(node) for node in nodes]
        last_use = {var: index for index, node in enumerate(nodes) for var in node.inputs}
        self.released: list[list[Any]] = [[] for _ in nodes]
        for var in last_use.keys() - set(outputs):
            self.released[last_use[var]].append(var)

    def run(self, arguments: Sequence[Any], points: int, rng: Any) -> list[Any]:
        values = dict(zip(self.inputs, arguments, strict=True))

        def value_of(var: Any) -> Any:
            if var in values:
                return values[var]
            if isinstance(var.type, RandomType):
                return None
            return var.data if isinstance(var, Constant) else var.get_value(borrow=True)

        for step, released in zip(self.steps, self.released, strict=True):
            results = step.run([value_of(var) for var in step.node.inputs], points, rng)
            for var, result in zip(step.node.outputs, results, strict=True):
                values.setdefault(var, result)
            for var in released:
                values.pop(var, None)
        return [value_of(var) for var in self.outputs]


class _Step:
    """One node of a graph."""

    def __init__(self, node: Any) -> None:
        self.node = node
        self.random = any(isinstance(var.type, RandomType) for var in node.inputs)
        self.rule = rule_for(node)
        self.rule_holds: dict[tuple[bool, ...], bool] = {}
        self.inner = None
        if isinstance(node.op, OpFromGraph):
            self.inner = _Graph(node.op.inner_inputs, node.op.inner_outputs)
        self._own: Callable[[Sequence[Any]], list[Any]] | None = None

    def run(self, arguments: list[Any], points: int, rng: Any) -> list[Any]:
        if self.inner is not None:
            return self.inner.run(arguments, points, rng)
        batched = tuple(map(is_batched, self.node.inputs, arguments))
        if not (self.random or any(batched)):
            return self._once(arguments)
        if self.rule is not None and self.rule_holds.get(batched, True):
            try:
                results = self.rule(self.node, arguments, points, rng)
            except (ValueError, IndexError, TypeError, NotImplementedError):
                pass  # the loop below gives the value, or PyTensor's own error
            else:
                if batched not in self.rule_holds:
                    self.rule_holds[batched] = self.random or self._confirms(arguments, results)
                if self.rule_holds[batched]:
                    return results
        return self._point_by_point(arguments, points, rng)

    def _confirms(self, arguments: list[Any], results: list[Any]) -> bool:
        try:
            expected = self._point_by_point(arguments, 1, None)
        except ValueError:
            return True  # an invalid point, which rules turn into NaN or -inf
        for var, ours, theirs in zip(self.node.outputs, results, expected, strict=True):
            first = ours[..., 0] if is_batched(var, ours) else ours
            if first.shape != theirs.shape[:-1]:
                return False
            if not np.allclose(first, theirs[..., 0], rtol=1e-6, atol=1e-10, equal_nan=True):
                return False
        return True

    def _point_by_point(self, arguments: list[Any], points: int, rng: Any) -> list[Any]:
        def at(point: int, var: Any, value: Any) -> Any:
            if isinstance(var.type, RandomType):
                return np.random.default_rng(rng.integers(2**63))  # ops copy their generator
            return value[..., point] if is_batched(var, value) else value

        pairs = list(zip(self.node.inputs, arguments, strict=True))
        rows = [self._once([at(point, *pair) for pair in pairs]) for point in range(points)]
        return [
            None if isinstance(var.type, RandomType) else np.stack(column, axis=-1)
            for var, column in zip(self.node.outputs, zip(*rows, strict=True), strict=True)
        ]

    def _once(self, arguments: Sequence[Any]) -> list[Any]:
        if self._own is None:
            self._own = _own_implementation(self.node)
        return self._own(arguments)


def _own_implementation(node: Any) -> Callable[[Sequence[Any]], list[Any]]:
    cells: dict[Any, list[Any]] = {var: [None] for var in [*node.inputs, *node.outputs]}
    computed = {var: [True] for var in cells}
    with without_compiler():
        thunk = node.op.make_thunk(node, cells, computed, [], impl="py")

    def call(arguments: Sequence[Any]) -> list[Any]:
        for var, value in zip(node.inputs, arguments, strict=True):
            cells[var][0] = value
        for var in node.outputs:
            cells[var][0], computed[var][0] = None, False
        thunk()
        return [cells[var][0] for var in node.outputs]

    return call
