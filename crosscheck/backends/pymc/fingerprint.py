"""A name for a model that changes whenever its posterior or its simulator might."""

import hashlib
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.random.type import RandomType

from crosscheck.backends.pymc.evaluator.batches import is_users
from crosscheck.backends.pymc.graphs import ModelGraphs
from crosscheck.draws import Arrays

# An op written by the user can change with no trace in the graph, so such a model is known only
# for as long as the op itself lives.
_OPAQUE_MARK = "_crosscheck_token"


def fingerprint(graphs: ModelGraphs, data: Arrays, labels: object) -> tuple[str, bool]:
    """The name, and whether it means the same model in another process."""
    model, digest = graphs.model, _Digest()
    named = [*model.basic_RVs, *model.deterministics]
    digest.add([var.name for var in named], labels)
    digest.add_graph([*named, graphs.density_graph])
    for name, value in [*data.items(), *graphs.start.items()]:
        digest.add(name, value)
    # Values too, in case two graphs differ only in something that an op keeps to itself.
    rng = np.random.default_rng(0)
    points = {
        name: start + (rng.uniform(-1, 1, (3, *start.shape)) * (start.dtype.kind == "f"))
        for name, start in graphs.start.items()
    }
    with np.errstate(over="ignore"):
        digest.add(graphs.written_density(points).astype("float32"))
    return digest.hash.hexdigest(), digest.portable


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.blake2b(digest_size=16)
        self.portable = True

    def add(self, *values: object) -> None:
        for value in values:
            if isinstance(value, np.ndarray) and value.dtype != object:
                self.hash.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
            else:
                self.hash.update(repr(value).encode() + b"\0")

    def add_graph(self, outputs: Sequence[Any]) -> None:
        places: dict[Any, int] = {}

        def refer(var: Any) -> None:
            if var not in places:
                places[var] = len(places)
                self.add(str(var.type))
                if isinstance(var, Constant):
                    self.add(_dense(var.data))
                elif isinstance(var, SharedVariable) and not isinstance(var.type, RandomType):
                    self.add(_dense(var.get_value(borrow=True)))
            self.add(places[var])

        for node in toposort(outputs):
            self._add_op(node.op)
            for var in [*node.inputs, *node.outputs]:
                refer(var)
        for var in outputs:
            refer(var)

    def _add_op(self, op: Any) -> None:
        core = getattr(op, "core_op", None) or getattr(op, "scalar_op", None) or op
        self.add(type(op).__name__, type(core).__name__)
        if hasattr(core, "inner_outputs"):
            self.add_graph(core.inner_outputs)
        elif is_users(core):
            self.portable = False
            self.add(vars(core).setdefault(_OPAQUE_MARK, uuid.uuid4().hex))
        else:
            self.add(str(op))


def _dense(value: Any) -> Any:
    return value.toarray() if hasattr(value, "toarray") else value
