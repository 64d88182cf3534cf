"""Each batch rule and shortcut of a plan against PyTensor, over ops, their flags and random points.

A rule that fails its confirmation is dropped and the result is right all the same. So these tests
also require that none is dropped.
"""

import itertools
import zlib
from functools import partial

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from pymc.distributions.dist_math import check_parameters
from pymc.logprob.utils import ParameterValueError
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.extra_ops import CumOp

from crosscheck.backends.pymc.evaluator import batch_rules, random_rules, steps
from crosscheck.backends.pymc.evaluator.program import Program, without_compiler

pytestmark = [pytest.mark.pymc, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
BOTH = (False, True)


def real(*shape, dtype="float64"):
    return lambda rng, points: rng.normal(0, 2, (points, *shape)).astype(dtype)


def unit(*shape):
    return lambda rng, points: rng.random((points, *shape))


def whole(*shape, low=-3, high=4, dtype="int64"):
    return lambda rng, points: rng.integers(low, high, (points, *shape)).astype(dtype)


def flags(*shape):
    return whole(*shape, low=0, high=2, dtype="bool")


def edges(*shape):
    values = [0, 1, -1, 0.5, 800, -800, 1e-300, np.inf, -np.inf, np.nan]
    return lambda rng, points: rng.choice(values, (points, *shape))


def matrix(*batch):
    """Not symmetric, so that it matters which half is read. Either half is positive definite."""
    return lambda rng, points: rng.uniform(-1, 1, (points, *batch, 3, 3)) + 4 * np.eye(3)


def elementwise():
    unary = "abs neg exp expm1 log log1p sqrt sqr reciprocal sign floor ceil round tanh arctanh"
    unary += " sigmoid softplus log1mexp gammaln gamma digamma tri_gamma erf erfc erfcx erfinv i0"
    for name in [*unary.split(), "isnan", "isinf", "round_half_away_from_zero"]:
        for x in (real(4), edges(4), whole(4), whole(4, dtype="int8"), real(4, dtype="float32")):
            if "round" not in name or x(np.random.default_rng(0), 1).dtype.kind == "f":
                yield getattr(pt, name), x
    for name in ["add", "sub", "mul", "true_div", "maximum", "minimum", "lt", "ge", "eq", "neq"]:
        for pair in [
            (real(3, 1), whole(4)),
            (edges(4), edges()),
            (flags(3), real(dtype="float32")),
        ]:
            yield getattr(pt, name), *pair
    for function in (pt.mod, pt.int_div, pt.pow, pt.arctan2, pt.logaddexp):
        yield function, real(3), whole(3, low=1)
        yield function, whole(3), whole(low=1)
    for function in (pt.and_, pt.or_, pt.xor):
        yield function, flags(3), flags(2, 1)
        yield function, whole(3), whole(2, 1)
    for function in (pt.add, pt.mul, pt.clip, pt.switch):
        yield function, whole(3), real(2, 1), real()
        yield function, edges(3), edges(3), edges()
    yield pt.betainc, unit(2), unit(), unit(2)
    yield pt.gammainc, unit(2), unit()
    yield pt.polygamma, whole(low=0), unit(2)
    yield pt.second, real(2, 3), whole(3)
    yield lambda n: pt.gammaln(3_000 * n), whole(5, low=0)
    for dtype in ("bool", "int32", "float32"):
        yield partial(pt.cast, dtype=dtype), real(3)


def reductions():
    for axis in (None, 0, -1, (0, 2), ()):
        for function in (pt.sum, pt.prod, pt.all, pt.any, pt.max, pt.min, pt.mean, pt.logsumexp):
            for x in (real(2, 3, 3), whole(3, 3, 2, dtype="int8"), flags(2, 2, 3)):
                if function is not pt.logsumexp or x(np.random.default_rng(0), 1).itemsize > 1:
                    yield partial(function, axis=axis), x
    yield partial(pt.sum, dtype="int64", acc_dtype="int64"), whole(5, dtype="int8")
    yield lambda x: pt.sum(pt.join(0, x + 1e7, -x - 1e7, x), dtype="float32"), real(3)
    yield pt.sum, real(0)
    for axis in (None, 0, 1, -1):
        for function in (pt.cumsum, pt.cumprod, pt.special.softmax, pt.special.log_softmax):
            yield partial(function, axis=axis), real(3, 3)


def indexing():
    rows, mask = np.array([2, 0, 2, -1]), np.array([True, False, True])
    places = [1, -1, slice(1, None), slice(None, None, -2), rows, rows.reshape(2, 2), mask]
    places += [(Ellipsis, 0), (None, rows), (slice(None), rows), (rows, rows), (mask, 1)]
    for place in [*places, (rows, slice(None), rows), (0, slice(None), rows)]:
        axes = len(place) if isinstance(place, tuple) else 1
        for shape in [(3,) * axes, (3,) * (axes + 1)]:
            yield lambda x, i=place: x[i], real(*shape)
            if isinstance(place, tuple) and place[0] is None:
                continue
            for replace, once in itertools.product(BOTH, BOTH):
                change = partial(
                    pt.inc_subtensor, set_instead_of_inc=replace, ignore_duplicates=once
                )
                part = np.empty(shape)[place].shape
                for amount in {part, ()}:
                    yield lambda x, y, i=place, f=change: f(x[i], y), real(*shape), real(*amount)
    yield lambda x, y: pt.inc_subtensor(x[rows], y), whole(3), whole(4)
    for index in (whole(high=3), whole(4, high=3), whole(2, 2, high=3)):
        yield lambda x, i: x[i], real(3), index
        yield lambda x, i: x[:, i], real(3, 3), index
        yield lambda x, i: pt.inc_subtensor(x[i], 1), real(3), index
    yield lambda x, i: x[i:].sum(), real(3), whole()
    yield lambda x, i: x[i:, rows].sum(), real(3, 3), whole()
    yield lambda x, chosen: x[chosen].sum(), real(3), flags(3)
    yield lambda n: pt.arange(n).size, whole(low=0)


def shapes():
    for order in [(2, 0, 1), ("x", 2, 0), (0, "x", 1, 2, "x")]:
        yield lambda x, order=order: x.dimshuffle(order), real(3, 1, 3)
    for offset, axes in itertools.product((0, 1, -1), [(0, 1), (2, 0), (-1, -2)]):
        yield lambda x, k=offset, axes=axes: pt.diagonal(x, k, *axes), real(3, 3, 3)
    for axis in (0, 1, -1):
        yield lambda x, y, axis=axis: pt.concatenate([x, y], axis), real(3, 3), whole(3, 3)
        yield lambda x, axis=axis: pt.split(x, [1, 2], n_splits=2, axis=axis)[1], real(3, 3)
    yield lambda x, y: pt.stack([x, y, 2]), real(), whole()
    yield lambda x: pt.alloc(x, 2, 3, 3), real(3, 1)
    yield lambda x: x.T.reshape((-1, 3)), real(3, 2)
    yield lambda x: pt.specify_shape(x[1:], (2,)), real(3)
    yield pt.diag, real(3)
    yield pytensor.compile.ops.view_op, real(3)
    yield pt.tril, real(3, 3)


def linear_algebra():
    linalg = pt.linalg
    sizes = [(3,), (3, 3), (2, 3, 3)]
    for left, right in itertools.product(sizes, sizes):
        yield pt.matmul, real(*left), real(*right)
        yield pt.dot, real(*left), whole(*right)
    for batch, lower in itertools.product([(), (2,)], BOTH):
        yield partial(linalg.cholesky, lower=lower), matrix(*batch)
        for right, ndim in [((3,), 1), ((3, 3), 1), ((3, 2), 2)][:: 1 + len(batch)]:
            given, options = (matrix(*batch), real(*right)), {"lower": lower, "b_ndim": ndim}
            for trans, ones in itertools.product((0, 1), BOTH):
                solve = partial(linalg.solve_triangular, trans=trans, unit_diagonal=ones)
                yield partial(solve, **options), *given
            for assumed in ("gen", "sym", "pos", "tridiagonal"):
                yield partial(linalg.solve, assume_a=assumed, **options), *given
            yield lambda a, b, k=lower, n=ndim: linalg.cho_solve((a, k), b, b_ndim=n), *given
    for function in (linalg.det, linalg.inv):
        yield function, matrix()
        yield function, matrix(2)
    yield linalg.cholesky, real(2, 2)  # mostly not positive definite


def shortcuts():
    """With one argument fixed, the plan drops steps that change nothing."""
    for value, size in itertools.product((0, 1), [(), (3,), (2, 1)]):
        for dtype in ("bool", "int64", "float64"):
            fixed = whole(*size, low=value, high=value + 1, dtype=dtype)
            for function in (pt.add, pt.mul, pt.true_div, pt.second):
                yield (
                    lambda x, y, f=function: pt.join(0, f(x, y).ravel(), f(y, x).ravel()),
                    whole(3),
                    fixed,
                )
            yield lambda x, y: (x - y) + 2 * (y - x) + x**y + y ** abs(x), edges(3), fixed
            yield pt.switch, fixed, whole(3), real()
        yield pt.or_, whole(3), whole(*size, low=value, high=value + 1)


@pytest.fixture
def rules_stay(monkeypatch):
    compare = steps.Step._compare

    def strictly(step, *arguments):
        compared = compare(step, *arguments)
        assert step._rule is not None, f"the rule for {step.node.op} differs from PyTensor"
        return compared

    monkeypatch.setattr(steps.Step, "_compare", strictly)


@pytest.mark.parametrize(
    "cases", [elementwise, reductions, indexing, shapes, linear_algebra, shortcuts]
)
def test_rules_equal_pytensor(cases, rules_stay):
    rng = np.random.default_rng(zlib.crc32(cases.__name__.encode()))
    for number, (function, *makers) in enumerate(cases()):
        # Three points, as many as most axes have, and then enough for the second confirmation.
        batches = [{str(i): make(rng, n) for i, make in enumerate(makers)} for n in (3, 9)]
        fixed = {name: x[0] for name, x in batches[0].items()}
        with without_compiler(), np.errstate(all="ignore"):
            inputs = {
                name: pt.tensor(dtype=x.dtype.name, shape=x.shape) for name, x in fixed.items()
            }
            output = function(*inputs.values())
            own = pytensor.function(list(inputs.values()), output, mode=pytensor.Mode("py", "None"))
            program = Program(inputs, {"": output}, 1, fixed)
            for varying in {tuple(inputs), *itertools.combinations(inputs, 1)}:
                for batch in batches:
                    given, points = {name: batch[name] for name in varying}, len(batch["0"])
                    rows = [fixed | {n: x[row] for n, x in given.items()} for row in range(points)]
                    expected = np.array([own(*map(np.array, row.values())) for row in rows])
                    found = program(points, given)[""]
                    close = {"rtol": 1e-9 if found.dtype == float else 1e-5, "atol": 1e-12}
                    label = f"case {number}: {output.owner}, with {varying} varying"
                    np.testing.assert_allclose(found, expected, **close, err_msg=label, strict=True)


def test_every_op_with_a_rule_gets_it():
    """Or a new flag in a new PyTensor would quietly make the evaluator slow."""
    rng = np.random.default_rng(0)
    for function, *makers in itertools.chain(reductions(), shapes(), linear_algebra(), indexing()):
        values = [make(rng, 1)[0] for make in makers]
        node = function(*(pt.tensor(dtype=x.dtype.name, shape=x.shape) for x in values)).owner
        if node and type(getattr(node.op, "core_op", node.op)).__name__ in batch_rules._BY_NAME:
            assert batch_rules.rule_for(node) is not None, node


def test_a_subclass_or_an_unknown_flag_gets_no_rule(monkeypatch):
    class Switch(ps.Switch):
        pass

    x, namesake = pt.vector(), type("CumOp", (CumOp,), {})
    assert batch_rules.rule_for(namesake(axis=0)(x).owner) is None
    assert batch_rules.rule_for(Elemwise(Switch())(x, x, x).owner) is None
    node = CumOp(axis=0)(x).owner
    assert batch_rules.rule_for(node) is not None
    monkeypatch.setattr(CumOp, "__props__", (*CumOp.__props__, "reverse"))
    assert batch_rules.rule_for(node) is None


def test_a_failed_check_gives_no_density_whichever_arguments_vary():
    x, y = pt.scalar(), pt.scalar()
    program = Program({"x": x, "y": y}, {"": check_parameters(x, y > 0)}, 1, {"x": 3, "y": -1})
    assert program(2, {"y": np.array([-1, 1])})[""].tolist() == [-np.inf, 3]
    assert program(2, {"x": np.ones(2)})[""].tolist() == [-np.inf] * 2
    assert program(1, {})[""] == -np.inf


def test_a_check_that_pymc_would_raise_is_raised():
    x = pt.scalar()
    program = Program({"x": x}, {"": check_parameters(x, x > 0, can_be_replaced_by_ninf=False)}, 1)
    with pytest.raises(ParameterValueError):
        program(2, {"x": np.array([1.0, -1])})


def test_a_random_rule_that_is_wrong_is_not_used(monkeypatch):
    right = random_rules.random
    monkeypatch.setattr(random_rules, "random", lambda *given: [None, 3 * right(*given)[1]])
    program = Program({}, {"x": pm.Normal.dist()}, 1)
    assert program(500, {}, np.random.default_rng(0))["x"].std() == pytest.approx(1, abs=0.15)
