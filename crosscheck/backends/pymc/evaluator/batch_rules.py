"""NumPy forms of common PyTensor ops, for values that carry the batch as their last axis."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import scipy.special
from pymc.logprob.utils import CheckParameterValue
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise

from crosscheck.backends.pymc.evaluator import random_rules
from crosscheck.backends.pymc.evaluator.batches import (
    is_batched,
    is_users,
    lifted,
    own_name,
    require_fixed,
    spread,
)
from crosscheck.backends.pymc.evaluator.linear_rules import dot, linear_algebra

Rule = Callable[[Any, list[Any], int, Any], list[Any]]


def rule_for(node: Any) -> Rule | None:
    """None for an op that the rules were not written for: a subclass, or one with a new flag."""
    op = node.op
    if any("complex" in getattr(var.type, "dtype", "") for var in [*node.inputs, *node.outputs]):
        return None
    if random_rules.takes_batches(op):
        return random_rules.random
    if random_rules.truncates_by_rejection(op):
        return random_rules.truncated
    if isinstance(op, CheckAndRaise):
        return None if is_users(op) else _check
    core = op.core_op if type(op) is Blockwise else op
    # By name, as these classes move between modules from one PyTensor to the next.
    name = own_name(core)
    rule, flags = _BY_NAME.get(name, (None, ""))
    if isinstance(op, Elemwise):
        rule, flags = _elemwise(node) if name else None, "scalar_op inplace_pattern"
    elif isinstance(op, CAReduce) and name:
        rule, flags = _reduce, _REDUCTION_FLAGS
    elif core is not op and rule not in (linear_algebra, dot):
        return None
    known = {*flags.split(), *_MEMORY_FLAGS.split()}
    return rule if known.issuperset(getattr(core, "__props__", ())) else None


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
    "Clip": lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def _elemwise(node: Any) -> Rule:
    op, ndim = node.op.scalar_op, node.outputs[0].ndim
    dtypes = [np.dtype(var.dtype) for var in node.outputs]
    name = type(op).__name__
    function, casts, folds = _SCALAR_FORMS.get(name), name in ("Softplus", "Log1mexp"), False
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
    dtype = node.outputs[0].dtype
    result = node.op.ufunc.reduce(arguments[0], axis=tuple(axes), dtype=node.op.acc_dtype or dtype)
    return [result.astype(dtype, copy=False)]


def gives_no_density(op: Any) -> bool:
    """Whether a failed check means -inf, as PyMC has it when it compiles, and not an error."""
    return type(op) is CheckParameterValue and op.can_be_replaced_by_ninf


def _check(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    value, *conditions = lifted(node, arguments)
    holds = functools.reduce(np.logical_and, conditions)
    if holds.all():
        return [spread(value, points)]
    if not gives_no_density(node.op):
        raise NotImplementedError
    return [np.where(holds, value, -np.inf)]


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
    require_fixed(node, arguments, slice(1, None))
    axis = getattr(node.op, "axis", 0)
    if axis is None or np.min(axis) < 0:
        raise NotImplementedError
    return _perform(node, arguments)


def _select(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    """Indexing, where an index may be a latent class and so vary too."""
    if not any(map(is_batched, node.inputs[1:], arguments[1:], strict=True)):
        return _on_leading_axes(node, arguments, points, rng)
    source, *indices = lifted(node, arguments)
    place, rank = _at_each_point(node, indices, points)
    return [np.moveaxis(spread(source, points)[place], rank, -1)]


def _at_each_point(node: Any, indices: list[np.ndarray], points: int) -> tuple[Any, int]:
    """The subscript for indices of the leading axes, and the axis where it leaves the batch."""
    has_slices = any(isinstance(entry, slice) for entry in getattr(node.op, "idx_list", ()))
    if has_slices or any(index.dtype.kind not in "iu" for index in indices):
        raise NotImplementedError
    return (*indices, ..., np.arange(points)), max(index.ndim for index in indices) - 1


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
    target, amount = (spread(value, points) for value in lifted(node, arguments)[:2])
    adds_rows = not (node.op.set_instead_of_inc or getattr(node.op, "ignore_duplicates", False))
    if adds_rows and any(map(is_batched, node.inputs[2:], arguments[2:], strict=True)):
        place, rank = _at_each_point(node, lifted(node, arguments)[2:], points)
        cells = np.moveaxis(np.arange(target.size).reshape(target.shape)[place], rank, -1)
        sums = np.bincount(cells.ravel(), np.broadcast_to(amount, cells.shape).ravel(), target.size)
        return [(target + sums.reshape(target.shape)).astype(target.dtype, copy=False)]
    require_fixed(node, arguments, slice(2, None))
    index = arguments[2] if len(arguments) == 3 else 0
    if adds_rows and np.ndim(index) == 1 and target.ndim == 2 and amount.ndim == 2:
        rows = np.arange(len(target))[index]
        sums = target + _adding_rows(rows.tobytes(), len(target)) @ amount
        return [sums.astype(target.dtype, copy=False)]
    return _perform(node, [target.copy(), amount, *arguments[2:]])


def _join(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    parts = lifted(node, arguments)
    axis = node.op.axis if hasattr(node.op, "axis") else parts.pop(0).item()
    return [np.concatenate([spread(x, points) for x in parts], axis % node.outputs[0].ndim)]


def _split(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    require_fixed(node, arguments, slice(1, None))
    axis = node.op.axis if hasattr(node.op, "axis") else int(arguments[1])
    return np.split(arguments[0], np.cumsum(arguments[-1])[:-1], axis % node.inputs[0].ndim)


def _make_vector(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    parts = [spread(value, points) for value in lifted(node, arguments)]
    return [np.stack(parts).astype(node.outputs[0].dtype)]


def _alloc(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    require_fixed(node, arguments, slice(1, None))
    return [np.broadcast_to(arguments[0], (*map(int, arguments[1:]), points))]


def _reshape(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    require_fixed(node, arguments, slice(1, None))
    return [arguments[0].reshape(*arguments[1], points)]


def _unchanged(node: Any, arguments: list[Any], points: int, rng: Any) -> list[Any]:
    return [spread(lifted(node, arguments)[0], points)]


# These let an op write over its input, and change no result.
_MEMORY_FLAGS = "inplace view overwrite_a overwrite_b destroyhandler_tolerate_aliased"
_INCREMENT_FLAGS = "idx_list set_instead_of_inc ignore_duplicates"
# `initial` matters only along an empty axis, which the rule refuses.
_REDUCTION_FLAGS = "scalar_op axis dtype acc_dtype upcast_discrete_output no_zeros_in_input initial"

_BY_NAME: dict[str, tuple[Rule, str]] = {  # each with the flags that it takes account of
    "AdvancedIncSubtensor": (_increment, _INCREMENT_FLAGS),
    "AdvancedIncSubtensor1": (_increment, _INCREMENT_FLAGS),
    "AdvancedSubtensor": (_select, "idx_list"),
    "AdvancedSubtensor1": (_select, ""),
    "Alloc": (_alloc, ""),
    "Cholesky": (linear_algebra, "lower"),
    "CholeskySolve": (linear_algebra, "lower b_ndim"),
    "CumOp": (_on_leading_axes, "axis mode"),
    "Det": (linear_algebra, ""),
    "DimShuffle": (_dim_shuffle, "input_ndim new_order"),
    "Dot": (dot, ""),
    "ExtractDiag": (_diagonal, "offset axis1 axis2"),
    "IncSubtensor": (_increment, _INCREMENT_FLAGS),
    "Join": (_join, "axis"),
    "LogSoftmax": (_on_leading_axes, "axis"),
    "MakeVector": (_make_vector, "dtype"),
    "MatrixInverse": (linear_algebra, ""),
    "Reshape": (_reshape, "ndim"),
    "ScalarFromTensor": (_unchanged, ""),
    "Softmax": (_on_leading_axes, "axis"),
    "Solve": (linear_algebra, "assume_a lower b_ndim"),
    "SolveTriangular": (linear_algebra, "unit_diagonal lower b_ndim"),
    "SpecifyShape": (_unchanged, ""),
    "Split": (_split, "len_splits axis"),
    "Subtensor": (_select, "idx_list"),
    "TensorFromScalar": (_unchanged, ""),
    "ViewOp": (_unchanged, ""),  # around each Deterministic
}
