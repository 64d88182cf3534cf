"""The functions of a batch of draws that the checks compare."""

import functools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError, SubjectFault, Unrecoverable
from crosscheck.labels import LOG_DENSITY, LOG_LIKELIHOOD, LOG_PRIOR
from crosscheck.problem import Quantity
from crosscheck.subject.components import in_order
from crosscheck.subject.kernel import with_deterministics
from crosscheck.subject.subject import Subject

SUPPORT_TOLERANCE = 1e-4  # relative, beside any rounding to digits: no sum is exactly zero
NUDGES = (1e-12, 1e-6, 1e-3, 1.0)  # shares of the way to a point inside the support
WIDER_MODE = 5  # log density, for each parameter, by which a wide mode may lie below a narrow one


def as_matrix(values: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
    """(row, column), a column for each element."""
    return side_by_side(values.values(), rows)


def side_by_side(batches: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """(row, column), with each column in one piece: NumPy is slow along a short axis."""
    columns = [batch.reshape(rows, -1).T for batch in batches]
    matrix = np.empty((sum(map(len, columns)), rows))
    return (np.concatenate(columns, out=matrix) if columns else matrix).T


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Several batches as one."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def length_of(batch: Mapping[str, np.ndarray]) -> int:
    """The number of points in a batch."""
    return len(next(iter(batch.values())))


def observed_part(subject: Subject, data: Arrays | None) -> Arrays | None:
    """Of a batch of whole data sets, what the target's methods take."""
    return None if data is None else {name: data[name] for name in subject.target.observed}


def observed_like(subject: Subject, data: Arrays | None) -> Arrays | None:
    """As `observed_part`, but None for augmented data, whose shapes the model cannot take."""
    part = observed_part(subject, data) or {}
    return (
        part if all(x.shape[1:] == subject.target.data[n].shape for n, x in part.items()) else None
    )


def parameters(subject: Subject, draws: Arrays, data: Arrays | None = None) -> Arrays:
    """The judged variables, with any components in order.

    Here and below, `data` has a row a draw; None is the model's own.
    """
    if absent := [name for name in subject.judged if name not in draws]:
        draws = draws | subject.target.derive(absent, draws, observed_part(subject, data))
    judged = {name: draws[name] for name in subject.judged}
    if (components := subject.components) is None:
        return judged
    if components.names[0] not in judged:  # a kernel has collapsed it, so there is no order
        return {name: x for name, x in judged.items() if name not in components.axes}
    return judged | in_order(components, judged)


def user_quantities(subject: Subject, draws: Arrays, data: Arrays | None = None) -> Arrays:
    """The user's `quantities` at each draw, with the deterministic variables in reach."""
    if not subject.code.quantities:
        return {}
    count = length_of(draws)
    if subject.has_model:
        draws = with_deterministics(
            subject.target, typed(subject, draws), observed_like(subject, data)
        )
        data = data or subject.target.data_with({}, count)
    return apply_quantities(subject.code.quantities, draws, data or {})


def judged_quantities(subject: Subject, draws: Arrays, data: Arrays | None = None) -> Arrays:
    """The judged variables, then the user's quantities."""
    return parameters(subject, draws, data) | user_quantities(subject, draws, data)


def typed(subject: Subject, draws: Arrays) -> Arrays:
    """With discrete variables as integers, so that they can index."""
    return {n: x.astype(int) if subject.variables[n].discrete else x for n, x in draws.items()}


def apply_quantities(quantities: Mapping[str, Quantity], draws: Arrays, data: Arrays) -> Arrays:
    """Calls each function once a draw, with that draw's row of `data`."""
    draws, data = _read_only(draws), _read_only(data)
    results: dict[str, list[np.ndarray]] = {name: [] for name in quantities}
    for index in range(length_of(draws)):
        params = {name: values[index] for name, values in draws.items()}
        given = {name: values[index, ...] for name, values in data.items()}
        for name, function in quantities.items():
            try:
                results[name].append(function(params, given))
            except Exception as error:
                raise InputError(f"quantity {name!r} raised {error!r}") from error
    try:
        return {name: np.array(values, dtype=float) for name, values in results.items()}
    except TypeError, ValueError:
        raise InputError("a quantity must return a number, or an array of one shape") from None


def pointwise_likelihood(subject: Subject, draws: Arrays, data: Arrays | None = None) -> Arrays:
    """Empty where the subject does not give all that the likelihood depends on."""
    if not subject.has_model or not subject.target.has_likelihood(draws):
        return {}
    return subject.target.log_likelihood(draws, observed_part(subject, data))


def total(pointwise: Arrays) -> np.ndarray:
    """The sum of all the terms, for each draw."""
    with np.errstate(invalid="ignore"):
        return as_matrix(pointwise, length_of(pointwise)).sum(axis=1)


def joint_quantities(
    subject: Subject, draws: Arrays, data: Arrays | None = None, scores: bool = False
) -> tuple[Arrays, Arrays, Arrays]:
    """The log-likelihood, implied variables and log prior; the unconstrained draws; their scores.

    Each is left out where the subject gives too little to work it out. The prior is that of the
    unconstrained variables.
    """
    implied = [n for n in subject.implied if subject.target.is_determined(n, draws)]
    joint = subject.target.derive(implied, draws, observed_part(subject, data)) if implied else {}
    if not subject.has_model or subject.missing:
        pointwise = pointwise_likelihood(subject, draws, data)
        return ({LOG_LIKELIHOOD: total(pointwise)} if pointwise else {}) | joint, {}, {}
    target, observed = subject.target, observed_part(subject, data)
    unconstrained = target.unconstrain(draws, observed)
    likelihood, density, gradients = target.densities(draws, unconstrained, observed, scores)
    joint = {LOG_LIKELIHOOD: likelihood} | joint if target.has_likelihood(draws) else joint
    if data is None:
        require_support(subject, draws, unconstrained, density)
    if not (subject.recovery and subject.digits):  # or rounding would blur one side's far more
        with np.errstate(invalid="ignore"):
            prior = density - likelihood
            # Under a flat prior this difference is rounding error alone.
            joint[LOG_PRIOR if target.factorises else LOG_DENSITY] = prior.round(6)
    chosen = [name for name in gradients if name in subject.scored]
    return joint, {n: unconstrained[n] for n in chosen}, {n: gradients[n] for n in chosen}


def require_support(
    subject: Subject, draws: Arrays, unconstrained: Arrays, density: np.ndarray
) -> None:
    """Raises SubjectFault for a draw that the model rules out."""
    target = subject.target
    free = {name: draws[name] for name in target.free}
    doubtful = ~np.isfinite(density) | np.any(
        list(off_support(subject, free, unconstrained).values()), 0
    )
    if not doubtful.any():
        return
    target.require_described(draws)
    # A draw may round onto the boundary, as Gamma(0.01) does to 0, or past it by its last digit.
    inside = target.constrain({name: value[None] for name, value in target.start.items()})
    free = {name: values[doubtful] for name, values in free.items()}
    for nudge in NUDGES if subject.digits else NUDGES[:1]:
        nudged = {}
        for name, x in free.items():
            most = np.maximum(last_digit(subject, name, x), NUDGES[0] * np.abs(inside[name] - x))
            step = np.clip(nudge * (inside[name] - x), -most, most)
            nudged[name] = x if subject.variables[name].discrete else x + step
        unconstrained = target.unconstrain(nudged)
        off = off_support(subject, nudged, unconstrained)
        left = np.any(list(off.values()), 0) | ~(target.log_density(unconstrained) > -np.inf)
        if not left.any():
            return
        free = {name: values[left] for name, values in free.items()}
        off = {name: values[left] for name, values in off.items()}
    if subject.recovery is not None:  # it may be our rounding that put them there
        raise Unrecoverable
    for name, wrong in off.items():
        if wrong.any():
            value = np.array2string(free[name][wrong.argmax()], precision=4, threshold=8)
            raise SubjectFault(f"{name} = {' '.join(value.split())} is outside its support", name)
    target.require_density(free)
    point = [f"{name} = {x[0]:.4g}" for name, x in free.items() if x.ndim == 1]
    raise SubjectFault(
        "some draws lie outside the support, where the model's density is zero"
        + (f", such as {', '.join(point[:6])}" if point else "")
    )


def last_digit(subject: Subject, name: str, values: np.ndarray) -> np.ndarray:
    """The unit to which each value was rounded, or 0."""
    steps = (digits.step(values) for rounded, digits in subject.digits if rounded == name)
    return functools.reduce(np.maximum, steps, np.zeros(values.shape))


def plausible(densities: np.ndarray, typical: np.ndarray, parameters: int) -> np.ndarray:
    """Whether points of these log densities could lie in another mode than the typical ones."""
    return densities > np.nanmin(typical) - WIDER_MODE * (parameters + 2)


def off_support(subject: Subject, free: Arrays, unconstrained: Arrays) -> Arrays:
    """Transforms project silently, so a value is in their range only if it comes back."""
    returned, rows = subject.target.constrain(unconstrained), length_of(free)
    off, spoilt = {}, np.zeros(rows, bool)
    for name, values in free.items():
        rounding = last_digit(subject, name, values).reshape(rows, -1) if subject.digits else None
        values, back = values.reshape(rows, -1), returned[name].reshape(rows, -1)
        allowed = 0 if subject.variables[name].discrete else SUPPORT_TOLERANCE
        limit = allowed * np.abs(values).max(axis=1, initial=0, keepdims=True)
        if allowed and rounding is not None:
            limit = limit + rounding.sum(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            wrong = ~(np.abs(back - values) <= limit + (allowed and 1e-12)).all(axis=1)
        off[name], spoilt = wrong & ~spoilt, spoilt | wrong  # a child inherits its parent's NaN
    return off


def _read_only(arrays: Arrays) -> Arrays:
    return {name: np.broadcast_to(values, values.shape) for name, values in arrays.items()}
