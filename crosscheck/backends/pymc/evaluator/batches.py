"""Values with the batch as their last axis, and whose op made them."""

from typing import Any

import numpy as np
from pytensor.tensor.elemwise import Elemwise


def is_batched(var: Any, value: Any) -> bool:
    """Whether the value has one axis more than its variable."""
    return isinstance(value, np.ndarray) and value.ndim > getattr(var.type, "ndim", 0)


def own_name(op: Any) -> str:
    """Of one of PyTensor's own ops, or the scalar op in it. A user's may be called anything."""
    kind = type(op.scalar_op if type(op) is Elemwise else op)
    own = kind.__module__.startswith(("pytensor.tensor.", "pytensor.scalar.", "pytensor.compile."))
    return kind.__name__ if own else ""


def is_users(op: Any) -> bool:
    """Whether the op runs code that is neither PyTensor's nor PyMC's."""
    module = type(op).__module__
    wraps_function = hasattr(op, "_random_fn") or type(op).__name__ == "FromFunctionOp"
    return wraps_function or not module.startswith(("pytensor.", "pymc."))


def lifted(node: Any, arguments: list[Any]) -> list[np.ndarray]:
    """The arguments with a batch axis, of length 1 where they do not vary."""
    pairs = zip(node.inputs, arguments, strict=True)
    return [x if is_batched(var, x) else np.asarray(x)[..., None] for var, x in pairs]


def spread(value: np.ndarray, points: int) -> np.ndarray:
    """Broadcast along the batch axis to its full length."""
    if value.shape[-1] == points:
        return value
    return np.broadcast_to(value, (*value.shape[:-1], points))


def require_fixed(node: Any, arguments: list[Any], positions: slice) -> None:
    """Refuses the rule if any of these arguments varies over the batch."""
    if any(map(is_batched, node.inputs[positions], arguments[positions], strict=True)):
        raise NotImplementedError
