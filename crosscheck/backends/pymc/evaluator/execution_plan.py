"""A graph reduced to the steps that each batch of points needs, by watching one evaluation.

Shapes, and whatever else does not vary, are worked out once. Equal steps are merged, and those
that change nothing or that nothing needs are dropped. PyTensor's rewrites do the like, in seconds.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.random.type import RandomType

from crosscheck.backends.pymc.evaluator.batches import is_users, own_name
from crosscheck.backends.pymc.evaluator.random_rules import truncates_by_rejection
from crosscheck.backends.pymc.evaluator.steps import Step

MOST_COMPARED = 10_000  # elements of a constant that is merged with its equals
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "TrueDiv": 1, "Pow": 1, "OR": 0}
_COMMUTATIVE = ("Add", "Mul", "OR")

Slots = Sequence[int]  # places in a list of values


@dataclass(frozen=True)
class ExecutionPlan:
    constants: list[Any]  # for each slot, or None; the arguments come first
    steps: list[tuple[Step, Slots, Slots, Slots]]  # what each reads, writes and is last to need
    outputs: Slots

    @classmethod
    def record(
        cls,
        varying: Mapping[Any, np.ndarray],
        fixed: Mapping[Any, np.ndarray],
        outputs: Sequence[Any],
        points: int,
        rng: Any,
    ) -> ExecutionPlan:
        """`varying` and `fixed` give the values of the graph's inputs."""
        recorder = _Recorder(points, rng)
        slots = {var: recorder.varying(value) for var, value in varying.items()}
        slots |= {var: recorder.constant(value) for var, value in fixed.items()}
        results = recorder.walk(slots, outputs)
        needed = set(results)
        steps: list[tuple[Step, Slots, Slots, Slots]] = []
        for step, reads, writes in reversed(recorder.steps):
            if measured := not recorder.measured.isdisjoint(writes):
                recorder.measured.update(reads)
            # A step with no rule stays to see that the shapes taken from it still hold.
            if needed.intersection(writes) or (measured and step.pointwise):
                steps.append((step, reads, writes, list({*reads, *writes} - needed)))
                needed.update(reads)
        kept = needed - recorder.varies
        constants = [x if slot in kept else None for slot, x in enumerate(recorder.values)]
        return cls(constants, steps[::-1], results)

    def run(self, arguments: list[np.ndarray], points: int, rng: Any) -> list[Any]:
        values = arguments + self.constants[len(arguments) :]
        for step, reads, writes, spent in self.steps:
            results = step.run([values[slot] for slot in reads], points, rng)
            for slot, result in zip(writes, results, strict=True):
                values[slot] = result
            for slot in spent:
                values[slot] = None
        return [values[slot] for slot in self.outputs]


class _Recorder:
    def __init__(self, points: int, rng: Any) -> None:
        self.points, self.rng = points, rng
        self.values: list[Any] = []
        self.varies: set[int] = set()
        self.measured: set[int] = set()  # slots whose shapes were taken for constants
        self.steps: list[tuple[Step, Slots, Slots]] = []
        self._constants: dict[Hashable, int] = {}
        self._results: dict[Hashable, Slots] = {}

    def varying(self, value: Any) -> int:
        self.varies.add(len(self.values))
        self.values.append(value)
        return len(self.values) - 1

    def constant(self, value: Any) -> int:
        key: Any = id(value)
        if isinstance(value, np.ndarray | np.generic) and value.size <= MOST_COMPARED:
            key = type(value), value.dtype, value.shape, value.tobytes()
        if key not in self._constants:
            self._constants[key] = len(self.values)
            self.values.append(value)
        return self._constants[key]

    def walk(self, slots: dict[Any, int], outputs: Sequence[Any]) -> Slots:
        def slot_of(var: Any) -> int:
            if isinstance(var.type, RandomType):
                return self.constant(None)
            if var not in slots:
                value = var.data if isinstance(var, Constant) else var.get_value(borrow=True)
                slots[var] = self.constant(value)
            return slots[var]

        for node in list(toposort(outputs, blockers=list(slots))):
            reads = [slot_of(var) for var in node.inputs]
            if _is_its_graph(node.op) and not truncates_by_rejection(node.op):
                inner = dict(zip(node.op.inner_inputs, reads, strict=True))
                writes = self.walk(inner, node.op.inner_outputs)
            else:
                writes = self._apply(Step(node), reads)
            for var, slot in zip(node.outputs, writes, strict=True):
                slots.setdefault(var, slot)
        return [slot_of(var) for var in outputs]

    def _apply(self, step: Step, reads: list[int]) -> Slots:
        if step.random:
            return self._evaluate(step, reads)
        for place in self._only_for_shape(step.node, reads):
            if reads[place] in self.varies:
                self.measured.add(reads[place])
                reads[place] = self.constant(np.zeros(*self._form(reads[place])))
        key = step.node.op, *reads
        try:
            hash(key)
        except TypeError:
            key = step.node, *reads
        if key not in self._results:
            self._results[key] = self._evaluate(step, reads)
        return self._results[key]

    def _evaluate(self, step: Step, reads: Slots) -> Slots:
        arguments = [self.values[slot] for slot in reads]
        if not step.random and self.varies.isdisjoint(reads):
            return [self.constant(result) for result in step.at_one_point(arguments)]
        writes = [self.varying(x) for x in step.run(arguments, self.points, self.rng)]
        same = self._passed_on(step.node, reads)
        if same in self.varies and self._form(same) == self._form(writes[0]):
            return [same]
        self.steps.append((step, reads, writes))
        return writes

    def _form(self, slot: int) -> tuple[tuple[int, ...], np.dtype]:
        value = self.values[slot]
        return (value.shape[:-1] if slot in self.varies else value.shape), value.dtype

    def _always(self, slot: int, value: int) -> bool:
        return slot not in self.varies and bool(np.all(self.values[slot] == value))

    def _only_for_shape(self, node: Any, reads: Slots) -> list[int]:
        """The places of the arguments whose values do not matter."""
        name = own_name(node.op)
        if name == "Switch":
            return [1] * self._always(reads[0], 0) + [2] * self._always(reads[0], 1)
        return [0] if name in ("Shape", "Shape_i", "Second") and reads[0] in self.varies else []

    def _passed_on(self, node: Any, reads: Slots) -> int:
        """The slot that the node returns, but for broadcasting and casting; or -1."""
        name = own_name(node.op)
        if name == "Switch" and (unused := self._only_for_shape(node, reads)):
            return reads[3 - unused[0]]
        if name in ("Cast", "Identity", "Second"):
            return reads[-1]
        checks = isinstance(node.op, CheckAndRaise) and not is_users(node.op)
        if checks and all(self._always(x, 1) for x in reads[1:]):
            return reads[0]
        if name in _NEUTRAL:
            active = [slot for slot in reads if not self._always(slot, _NEUTRAL[name])]
            if len(active) == 1 and (name in _COMMUTATIVE or active[0] == reads[0]):
                return active[0]
        return -1


def _is_its_graph(op: Any) -> bool:
    """A user's subclass may compute something else."""
    wraps = isinstance(op, OpFromGraph)
    return wraps and (type(op).perform is OpFromGraph.perform or not is_users(op))
