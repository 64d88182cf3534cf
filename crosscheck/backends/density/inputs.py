"""Reads the parts of a `Density`, and says what is wrong with them before any long work."""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from crosscheck.backends.density.calls import Calls, as_number
from crosscheck.backends.density.space import Space
from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.names import listing

LEAST_ROOM = 1e-8  # relative: a support thinner than this is a surface, with a tolerance
SURFACE_SLACK = 1e-2  # sds, which allows for a file's rounding
MOST_SHOWN, MOST_COMPARED = 6, 64  # elements in a message; draws
ON_A_SURFACE = (
    "A simplex, a sum-to-zero vector or a symmetric matrix has no density in all its elements: "
    "write the density and the draws in terms of the free ones"
)


def read_arrays(role: str, given: Any) -> Arrays:
    """Copies, as arrays of bools, 64-bit integers or doubles."""
    if not hasattr(given, "keys") or not all(isinstance(name, str) for name in given.keys()):  # noqa: SIM118
        raise InputError(f"{role} must be a dict from names to numbers or arrays")
    arrays = {}
    for name in given.keys():  # noqa: SIM118
        try:
            values = np.asarray(given[name])
            dtype = {"b": bool, "i": np.int64, "u": np.int64, "f": float, "O": float}[
                values.dtype.kind
            ]
            arrays[name] = np.array(values, dtype=dtype, order="C")
        except KeyError, TypeError, ValueError:
            raise InputError(f"{role}[{name!r}] must be a number or an array of numbers") from None
    return arrays


def require_within_bounds(space: Space, start: np.ndarray) -> None:
    """InputError for the first element of the start that is not."""
    for index in np.flatnonzero(~space.within(start)):
        value, ends = start[index], (space.lower[index], space.upper[index])
        cause = f"the start has {space.labels[index]} = {value:g}"
        if not np.isfinite(value):
            raise InputError(f"{cause}: give a point of the support")
        if value in ends:
            raise InputError(f"{cause}, on its bound: give a point strictly inside the bounds")
        raise InputError(f"{cause}, outside its bounds ({ends[0]:g}, {ends[1]:g})")


def _density(calls: Calls, natural: np.ndarray, data: Arrays, where: str) -> float:
    """The density at a point; InputError unless it is a number below +inf."""
    result = called(
        "log_density(params, data)", where, calls.users_density, *calls.arguments(natural, data)
    )
    try:
        value = as_number(result)
    except TypeError, ValueError:
        shape = getattr(result, "shape", ())
        what = f"an array of shape {shape}: sum its terms" if shape else type(result).__name__
        raise InputError(f"log_density must return a scalar, not {what}") from None
    if not value < np.inf:
        raise InputError(f"log_density is {'NaN' if np.isnan(value) else '+inf'} {where}")
    return value


def require_usable_start(calls: Calls, start: np.ndarray, data: Arrays) -> None:
    """The density must be finite there, repeat, and leave each element room to move."""
    space = calls.space
    integers = [name for name, dtype in space.types.items() if dtype.kind == "i"]
    where = "at the start" + (
        f", whose integers make {listing(integers)} discrete" * bool(integers)
    )
    first, second = (_density(calls, start, data, where) for _ in range(2))
    if first == -np.inf:
        raise InputError("log_density is -inf at the start: give a point of the support")
    if not np.isclose(first, second, rtol=1e-6, atol=1e-9):  # a threaded sum may vary
        raise InputError(
            f"log_density gave {first:.10g} and then {second:.10g} at the start: "
            "it must depend on its arguments alone"
        )
    require_room(calls, start, data, "the start's")


def require_room(calls: Calls, natural: np.ndarray, data: Arrays, whose: str) -> None:
    """InputError if a continuous element cannot move at all: the reference could not get there."""
    space = calls.space
    if not (space.within(natural).all() and calls.natural_density(natural, data) > -np.inf):
        return
    for index in np.flatnonzero(~space.discrete):
        step = np.zeros(len(natural))
        size = abs(natural[index]) or LEAST_ROOM
        # A large value, such as a date, may have little room for its size.
        step[index] = min(LEAST_ROOM * size, max(1e-6, 1e-13 * size))
        beside = [x for x in (natural - step, natural + step) if space.within(x).all()]
        if beside and not any(calls.natural_density(x, data) > -np.inf for x in beside):
            raise InputError(
                f"there is no density on either side of {whose} {space.labels[index]}. "
                f"{ON_A_SURFACE}. Write a spike at zero as an indicator times a slab"
            )


def require_some_answer(calls: Calls, naturals: np.ndarray, data: Arrays) -> None:
    """For draws that seem to have no density. Only -inf says that the sampler is to blame."""
    if not any(calls.natural_density(natural, data) == -np.inf for natural in naturals):
        values = zip(calls.space.labels[:MOST_SHOWN], naturals[0], strict=False)
        where = f"at a draw with {', '.join(f'{label} = {x:.4g}' for label, x in values)}"
        try:
            _density(calls, naturals[0], data, where)
        except InputError as error:
            advice = "If that is outside the support, say so in `bounds` or by returning -inf"
            raise InputError(f"{error}. {advice}") from error.__cause__


def require_described(name: str, draws: np.ndarray, discrete: bool) -> None:
    """InputError for draws of a kind that the `Density` cannot have been meant to rule out."""
    if discrete:
        if (draws % 1 > 0).any():
            raise InputError(
                f"{name!r} is discrete, since its start is an integer, but some of its draws are "
                "fractions. If it is continuous, write its start as a float: 0.0, not 0"
            )
        return
    if len(np.unique(draws[:: -(-len(draws) // MOST_COMPARED)], axis=0)) < 3:
        return
    slack = SURFACE_SLACK * draws.std(axis=0)
    tied = [
        (np.abs(draws.sum(axis) - total) < slack.max(axis - 1)).all()
        for axis in range(1, draws.ndim)
        for total in (0, 1)
    ]
    if draws.ndim > 2 and draws.shape[-1] == draws.shape[-2] > 1:
        tied.append((np.abs(draws - draws.swapaxes(-1, -2)) <= slack).all())
    if any(tied):
        raise InputError(f"the draws of {name!r} lie on a surface. {ON_A_SURFACE}")


def differentiable_names(calls: Calls, start: np.ndarray, data: Arrays) -> list[str]:
    """The continuous variables that the user's gradient covers."""
    if calls.users_gradient is None:
        return []
    space, arguments = calls.space, calls.arguments(start, data)
    result = called("gradient(params, data)", "at the start", calls.users_gradient, *arguments)
    gradients = read_arrays("the gradient", result)
    for name, values in gradients.items():
        if name not in space.shapes:
            raise InputError(f"the gradient names {name!r}, but start has {listing(space.shapes)}")
        if values.squeeze().shape != arguments[0][name].squeeze().shape:
            raise InputError(
                f"the gradient of {name!r} has shape {values.shape}, not {space.shapes[name]}"
            )
    return [name for name, dtype in space.types.items() if name in gradients and dtype.kind == "f"]


def called(role: str, where: str, function: Callable, *arguments: Any) -> Any:
    """What the user's function returns; InputError with the line at which it raised."""
    try:
        return function(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        theirs = [frame for frame in frames if "-packages" not in frame.filename]
        line = f" (in {theirs[-1].name}, line {theirs[-1].lineno})" if theirs else ""
        message = " ".join(str(error).split())[:300]
        raise InputError(
            f"{role} raised {type(error).__name__} {where}: {message}{line}"
        ) from error
