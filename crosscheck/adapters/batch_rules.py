"""NumPy forms of common PyTensor ops, for values that carry the batch as their last axis."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import scipy.special
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.random.op import RandomVariable

Rule = Callable[[Any, list[Any], int, Any], list[Any]]


def is_batched(var: Any, value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > getattr(var.type, "ndim", 0)


def rule_for(node: Any) -> Rule | None:
    op = node.op
    if isinstance(op, RandomVariable):
        # A user's own `random` function may not expect batched parameters.
        return None if is_users(op) else _random
    if isinstance(op, Elemwise):
        return _elemwise(node)
    if isinstance(op, CAReduce):
        return _reduce
    if isinstance(op, CheckAndRaise):
        return _check
    # By name, as these classes move between modules from one PyTensor to the next.
    name = type(op.core_op if isinstance(op, Blockwise) else op).__name__
    if name in _LINEAR_ALGEBRA:
        return _linear_algebra
    return None if isinstance(op, Blockwise) and name != "Dot" else _BY_NAME.get(name)


def own_name(op: Any) -> str:
    """Of one of PyTensor's own ops, or the scalar op in it. A user's may be called anything."""
    kind = type(op.scalar_op if isinstance(op, Elemwise) else op)
    return kind.__name__ if kind.__module__.startswith("pytensor.") else ""


def is_users(op: Any) -> bool:
    module = type(op).__module__
    wraps_function = hasattr(op, "_random_fn") or type(op).__name__ == "FromFunctionOp"
    return wraps_function or not module.startswith(("pytensor.", "pymc."))


def _lifted(node: Any, arguments: list[Any]) -> list[np.ndarray]:
    """The arguments with a batch axis, of length 1 where they do not vary."""
    pairs = zip(node.inputs, arguments, strict=True)
    return [x if is_batched(var, x) else np.asarray(x)[..., None] for var, x in pairs]


def _spread(value: np.ndarray, points: int) -> np.ndarray:
    if value.shape[-1] == points:
        return value
    return np.broadcast_to(value, (*value.shape[:-1], points))


def _require_fixed(node: Any, arguments: list[Any], positions: slice) -> None:
    if any(map(is_batched, node.inputs[positions], arguments[positions])):
        raise NotImplementedError


def _switch(condition: np.ndarray, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
    """Most switches in a density guard against values that no point has."""
    chosen = no if not condition.any() else yes if condition.all() else None
    if chosen is None:
        return np.where(condition, yes, no)
    shape = np.broadcast(condition, yes, no).shape
    return chosen if chosen.shape == shape else np.broadcast_to(chosen, shape)


_LOG_GAMMAS = scipy.special.gammaln(np.arange(4_096.0))


def _log_gamma(x: np.ndarray) -> np.ndarray:
    """The factorials of simulated counts would cost more than the rest of their likelihood."""
    if x.dtype.kind != "i" or x.min() < 0:
        return scipy.special.gammaln(x.astype(float, copy=False))
    values = _LOG_GAMMAS.take(x, mode="clip")
    if (large := x >= len(_LOG_GAMMAS)).any():
        values[large] = scipy.special.gammaln(x[large].astype(float))
    return values


_SCALAR_FORMS: dict[str, Callable[..., Any]] = {
    "Switch": _switch,
    "GammaLn": _log_gamma,
    "Cast": lambda x: x,
    "Identity": lambda x: x,
    "Second": lambda like, x: np.broadcast_arrays(like, x)[1],
    "Softplus": lambda x: np.logaddexp(0, x),
    "Clip": np.clip,
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def _elemwise(node: Any) -> Rule:
    op, ndim = node.op.scalar_op, node.outputs[0].ndim
    dtypes = [np.dtype(var.dtype) for var in node.outputs]
    function, casts, folds = _SCALAR_FORMS.get(type(op).__name__), False, False
    if function is None and getattr(op, "nfunc_spec", None):
        module, _, name = op.nfunc_spec[0].rpartition(".")
        function = getattr(importlib.import_module(module or "numpy"), name)
        casts, folds = dtypes[0].kind != "b", len(node.inputs) != op.nfunc_spec[1]
    function = function or np.vectorize(op.impl, otypes=dtypes)

    def rule(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
        values = [x if x.ndim > ndim else x[..., None] for x in map(np.asarray, arguments)]
        if casts:
            values = [value.astype(dtypes[0], copy=False) for value in values]
        result = functools.reduce(function, values) if folds else function(*values)
        return list(result) if len(dtypes) > 1 else [result.astype(dtypes[0], copy=False)]

    return rule


def _reduce(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    axes = range(node.inputs[0].ndim) if node.op.axis is None else node.op.axis
    return [node.op.ufunc.reduce(arguments[0], axis=tuple(axes), dtype=node.outputs[0].dtype)]


def _check(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    value, *conditions = _lifted(node, arguments)
    holds = functools.reduce(np.logical_and, conditions)
    if holds.all():
        return [_spread(value, points)]
    if type(node.op).__name__ != "CheckParameterValue":
        raise NotImplementedError
    return [np.where(holds, value, -np.inf)]  # as PyMC does when it compiles a density


def _dim_shuffle(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    op, (value,) = node.op, arguments
    shape = [1 if axis == "x" else value.shape[axis] for axis in op.new_order]
    kept = [axis for axis in op.new_order if axis != "x"]
    dropped = [axis for axis in range(value.ndim - 1) if axis not in kept]
    return [value.transpose(*kept, *dropped, -1).reshape(*shape, points)]


def _perform(node: Any, arguments: list[Any]) -> list[Any]:
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, arguments, cells)
    return [cell[0] for cell in cells]


def _on_leading_axes(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    """Ops that name the axes they act on, and so leave a trailing batch alone."""
    _require_fixed(node, arguments, slice(1, None))
    axis = getattr(node.op, "axis", 0)
    if axis is None or np.min(axis) < 0:
        raise NotImplementedError
    return _perform(node, arguments)


def _select(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    """Indexing, where the index may be a latent class and so vary too."""
    if len(arguments) != 2 or not is_batched(node.inputs[1], arguments[1]):
        return _on_leading_axes(node, arguments, points, rng)
    source, index = _lifted(node, arguments)
    if source.ndim != 2 or index.dtype.kind not in "iu" or node.outputs[0].ndim != index.ndim - 1:
        raise NotImplementedError
    return [_spread(source, points)[index, np.arange(points)]]


def _diagonal(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    op = node.op
    return [arguments[0].diagonal(op.offset, op.axis1, op.axis2).swapaxes(-1, -2)]


@functools.lru_cache(32)
def _adding_rows(packed: bytes, length: int) -> Any:
    """A product with this matrix is ten times faster than np.add.at."""
    rows = np.frombuffer(packed, int)
    ones = np.ones(len(rows)), (rows, np.arange(len(rows)))
    return scipy.sparse.csr_array(ones, shape=(length, len(rows)))


def _increment(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    _require_fixed(node, arguments, slice(2, None))
    target, amount = (_spread(value, points) for value in _lifted(node, arguments)[:2])
    index = arguments[2] if len(arguments) == 3 else 0
    adds_rows = not (node.op.set_instead_of_inc or getattr(node.op, "ignore_duplicates", False))
    if adds_rows and np.ndim(index) == 1 and target.ndim == 2 and amount.ndim == 2:
        rows = np.arange(len(target))[index]
        return [target + _adding_rows(rows.tobytes(), len(target)) @ amount]
    return _perform(node, [target.copy(), amount, *arguments[2:]])


def _join(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    parts = _lifted(node, arguments)
    axis = node.op.axis if hasattr(node.op, "axis") else parts.pop(0).item()
    return [np.concatenate([_spread(x, points) for x in parts], axis % node.outputs[0].ndim)]


def _split(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    _require_fixed(node, arguments, slice(1, None))
    axis = node.op.axis if hasattr(node.op, "axis") else int(arguments[1])
    return np.split(arguments[0], np.cumsum(arguments[-1])[:-1], axis % node.inputs[0].ndim)


def _make_vector(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    parts = [_spread(value, points) for value in _lifted(node, arguments)]
    return [np.stack(parts).astype(node.outputs[0].dtype)]


def _alloc(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    _require_fixed(node, arguments, slice(1, None))
    return [np.broadcast_to(arguments[0], (*map(int, arguments[1:]), points))]


def _reshape(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    _require_fixed(node, arguments, slice(1, None))
    return [arguments[0].reshape(*arguments[1], points)]


def _unchanged(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    return [_spread(_lifted(node, arguments)[0], points)]


def _dot(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    left, right = (np.moveaxis(value, -1, 0) for value in _lifted(node, arguments))
    left = left[:, None] if node.inputs[0].ndim == 1 else left
    right = right[..., None] if node.inputs[1].ndim == 1 else right
    if len(left) == 1 and left.ndim == right.ndim == 3:  # one large product beats many small ones
        product = np.tensordot(left[0], right, (1, 1)).transpose(0, 2, 1)
    elif len(right) == 1 and left.ndim == right.ndim == 3:
        product = np.tensordot(left, right[0], 1).transpose(1, 2, 0)
    else:
        product = np.moveaxis(left @ right, 0, -1)
    vector_axes = [axis for axis, var in enumerate(node.inputs) if var.ndim == 1]
    return [np.ascontiguousarray(product.squeeze(tuple(vector_axes)))]


def _solve(op: Any, matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    if type(op).__name__ != "Solve":
        matrix = np.tril(matrix) if op.lower else np.triu(matrix)
    if type(op).__name__ == "CholeskySolve":
        matrix = matrix @ matrix.mT if op.lower else matrix.mT @ matrix
    columns = right[..., None] if op.b_ndim == 1 else right
    shared = matrix.shape[:-2] != columns.shape[:-2]  # then factorise once, not for each column
    solution = np.linalg.inv(matrix) @ columns if shared else np.linalg.solve(matrix, columns)
    return solution[..., 0] if op.b_ndim == 1 else solution


_LINEAR_ALGEBRA: dict[str, Callable[..., np.ndarray]] = {
    "Cholesky": lambda op, x: np.linalg.cholesky(x, upper=not op.lower),
    "CholeskySolve": _solve,
    "Det": lambda op, x: np.linalg.det(x),
    "MatrixInverse": lambda op, x: np.linalg.inv(x),
    "Solve": _solve,
    "SolveTriangular": _solve,
}


def _linear_algebra(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    op = getattr(node.op, "core_op", node.op)
    values = (np.moveaxis(value, -1, 0) for value in _lifted(node, arguments))
    return [np.moveaxis(_LINEAR_ALGEBRA[type(op).__name__](op, *values), 0, -1)]


def _random(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    _require_fixed(node, arguments, slice(1, 2))
    op, size = node.op, arguments[1]
    params = [np.moveaxis(value, -1, 0) for value in _lifted(node, arguments)[2:]]
    if size is None:
        shapes = [x.shape[1 : x.ndim - n] for x, n in zip(params, op.ndims_params, strict=True)]
        size = np.broadcast_shapes(*shapes)
    params = [np.broadcast_to(x, (points, *x.shape[1:])) for x in params]
    draws = op.rng_fn(rng, *params, (points, *map(int, size)))
    return [None, np.moveaxis(np.asarray(draws, dtype=node.outputs[1].dtype), 0, -1)]


_BY_NAME: dict[str, Rule] = {
    "AdvancedIncSubtensor": _increment,
    "AdvancedIncSubtensor1": _increment,
    "AdvancedSubtensor": _select,
    "AdvancedSubtensor1": _select,
    "Alloc": _alloc,
    "CumOp": _on_leading_axes,
    "DimShuffle": _dim_shuffle,
    "Dot": _dot,
    "ExtractDiag": _diagonal,
    "IncSubtensor": _increment,
    "Join": _join,
    "LogSoftmax": _on_leading_axes,
    "MakeVector": _make_vector,
    "Reshape": _reshape,
    "ScalarFromTensor": _unchanged,
    "Softmax": _on_leading_axes,
    "SpecifyShape": _unchanged,
    "Split": _split,
    "Subtensor": _select,
    "TensorFromScalar": _unchanged,
}
