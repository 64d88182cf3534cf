"""Blocks that draw in numba's code are audited through the Python behind it."""

import numba
import numpy as np
from balance import targets
from balance.auditing import audited
from numba.extending import overload


@numba.njit
def standard(shape, rng):
    return rng.standard_gamma(shape)


@numba.njit
def compiled_gamma(shape, rng):
    return standard(shape, rng) / 2


def audit_of(draw, shape):
    return audited(targets.gamma(), lambda s, d, rng: {"x": draw(shape, rng)}).results["step"]


def test_a_compiled_draw_is_balanced_or_wrong_and_stays_compiled():
    assert audit_of(compiled_gamma, 3.0).verdict == "balanced"
    assert "the model's conditional has shape 3" in audit_of(compiled_gamma, 3.001).reason
    assert hasattr(standard, "py_func")


def halved(value):
    return value / 2.1


@overload(halved)
def _halved_when_compiled(value):
    return lambda value: value / 2


def test_python_that_differs_from_the_compiled_code_convicts_no_one():
    result = audit_of(numba.njit(lambda shape, rng: halved(rng.standard_gamma(shape))), 3.0)
    assert result.verdict == "not auditable"
    assert "same step as its compiled code" in result.reason


def test_compiled_code_that_cannot_be_reached_is_named():
    hidden = {"draw": compiled_gamma}
    result = audit_of(lambda shape, rng: hidden["draw"](shape, rng), 3.0)
    assert result.verdict == "not auditable"
    assert "compiled code" in result.reason


def test_numbas_own_generator_is_named():
    result = audit_of(numba.njit(lambda shape, rng: np.random.gamma(shape, 0.5)), 3.0)
    assert result.verdict == "not auditable"
    assert "do not come from `rng`" in result.reason
