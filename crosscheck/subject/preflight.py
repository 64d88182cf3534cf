"""A first, short call of the subject, to name mistakes before any long work."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import Breakdown, InputError, SubjectFault
from crosscheck.names import did_you_mean, listing, suggestions
from crosscheck.subject.code import own_copy
from crosscheck.subject.kernel import run_chain
from crosscheck.subject.kernel_pilot import KernelRun, frozen_variables
from crosscheck.subject.misspelling import misspellings, refuse_misspelt
from crosscheck.subject.quantities import user_quantities
from crosscheck.subject.recovery import Recovery, find_recovery, may_recover
from crosscheck.subject.subject import Subject
from crosscheck.subject.symmetry import without_labels

FIRST_CALL_DRAWS = 257  # a prime, unlikely to be the length of another axis
MOST_IMPLIED = 200  # elements


def preflight(
    subject: Subject, wanted: Sequence[str] | None
) -> tuple[dict[str, Any], list[str], bytes]:
    """The fields of the subject that the call settles, hints about slips, and its draws."""
    data, rng = subject.target.data, np.random.default_rng(0)
    given = own_copy(data)
    if subject.code.sampler is None:
        returned = _pilot_kernel(subject, given, wanted)
    else:
        returned = subject.call(data, FIRST_CALL_DRAWS, rng, given)
        if not hasattr(returned, "keys"):
            raise InputError(
                "the sampler must return a dict {name: array (draws, ...)}, "
                f"not {type(returned).__name__}"
            )
    _require_unchanged(data, given)
    names = [str(name) for name in returned.keys()]  # noqa: SIM118
    shared = tuple(name for name in subject.variables if name in names)
    unused = [name for name in names if name not in subject.variables]
    hints = suggestions((name for name in subject.variables if name not in shared), unused)
    if not shared:
        cause = (
            f"no variable in common: the subject gives {listing(names) or 'nothing'} "
            f"and the model has {listing(subject.variables)}."
        )
        raise InputError(" ".join([cause, *hints[:3]]))
    if wanted is None:
        missing = [name for name in subject.target.free if name not in shared]
        unknown = {str(key): returned[key] for key in returned.keys() if str(key) in unused}  # noqa: SIM118
        refuse_misspelt(misspellings(missing, subject.variables, unknown), "the subject")
    count = 1 if subject.code.sampler is None else FIRST_CALL_DRAWS
    draws = {name: _shaped(name, returned[name], count, subject) for name in shared}
    subject = without_labels(choose_variables(subject, shared, wanted), draws, wanted is not None)
    if all(np.isfinite(values).all() for values in draws.values()):
        user_quantities(subject, {name: values[:1] for name, values in draws.items()})
    if subject.code.sampler is not None:  # it may read what another program printed
        subject = subject.with_digits_of(draws)
    subject = subject.recovering(_recovery(subject, draws))
    settled = ("shared", "judged", "implied", "digits", "recovery")
    return (
        {name: getattr(subject, name) for name in settled},
        hints,
        b"".join(values.tobytes() for values in draws.values()),
    )


def _recovery(subject: Subject, draws: Arrays) -> Recovery | None:
    target = subject.target
    if not may_recover(target, draws):
        return None
    if subject.code.sampler is None:  # its first call gave one draw
        try:
            draws = subject.sample(target.data, FIRST_CALL_DRAWS, np.random.default_rng(0))[0]
        except SubjectFault:
            return None  # `sanity` reports it
    return find_recovery(target, draws, subject.digits_of(draws))


def choose_variables(
    subject: Subject, shared: Sequence[str], wanted: Sequence[str] | None
) -> Subject:
    """The subject, knowing what it gives, what is judged and what follows from that."""
    for name in wanted or ():
        if name not in subject.variables and name not in subject.code.quantities:
            hint = did_you_mean(name, subject.variables)
            raise InputError(f"variables names {name!r}, which is unknown: {hint}")
        follows = subject.has_model and name in subject.variables
        if follows and not subject.target.is_determined(name, shared):
            raise InputError(f"variables names {name!r}, which the subject does not give")
    judged = tuple(shared if wanted is None else (n for n in subject.variables if n in wanted))
    if not (judged or subject.code.quantities or subject.components):
        raise InputError(
            "there is nothing to judge: variables is empty and there are no quantities"
        )
    implied, room = [], MOST_IMPLIED if wanted is None and subject.has_model else 0
    for name in sorted(set(subject.variables) - set(shared), key=lambda n: (_size(subject, n), n)):
        if 0 < _size(subject, name) <= room and subject.target.is_determined(name, shared):
            implied.append(name)
            room -= _size(subject, name)
    return subject.sharing(tuple(shared), judged, tuple(implied))


def _size(subject: Subject, name: str) -> int:
    return int(np.prod(subject.variables[name].shape))


def _require_whole_steps(subject: Subject, start: Arrays) -> None:
    """An array of integers would silently drop the fractions that a kernel writes into it."""
    target, rng = subject.target, np.random.default_rng(1)
    if not (names := [name for name in target.perhaps_continuous if start[name].ndim]):
        return
    state = {name: x.astype(float) if name in names else x.copy() for name, x in start.items()}
    try:
        chain = run_chain(subject.code, state, own_copy(target.data), names, 1, rng)
    except Exception:  # it needs integers, as for an index
        return
    target.require_described(chain)


def _pilot_kernel(subject: Subject, given: Arrays, wanted: Sequence[str] | None) -> dict[str, Any]:
    """The variables that the kernel moves, or should, as one draw; and its private entries."""
    target = subject.target
    start = subject.start(target.data, np.random.default_rng(1))
    _require_whole_steps(subject, start)
    run = KernelRun(subject, start).run(given)
    ends = {n: _shaped(n, [run.state.get(n, x)], 1, subject) for n, x in start.items()}
    for name in (name for name in ends if name in run.moved and not np.isfinite(ends[name]).all()):
        raise Breakdown(f"{name} is NaN or infinite after {run.sweeps} sweeps", name)
    free = {name: ends[name] for name in target.free}
    # A kernel may work on a Deterministic, an sd say, and leave the variance behind it stale.
    leading = [
        name
        for name in run.moved.intersection(start).difference(target.free)
        if not np.allclose(target.derive([name], free)[name], ends[name])
    ]
    replaced = [
        name
        for name in run.still
        if not all(target.is_determined(n, set(target.free) - {name}) for n in leading)
    ]
    private = {name: values for name, values in run.private.items() if name in run.moved}
    kept = {*leading, *run.moved.intersection(target.free)}
    if private and not kept and not run.returned.intersection(start):
        return private
    frozen = frozen_variables(run, replaced, wanted)
    return {name: end for name, end in ends.items() if name in kept or name in frozen} | private


def _shaped(name: str, returned: Any, draws: int, subject: Subject) -> np.ndarray:
    try:
        values = np.asarray(returned, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name!r} must be an array of numbers") from None
    wanted = (draws, *subject.variables[name].shape)
    if values.shape == wanted or {values.shape, wanted} == {(draws,), (draws, 1)}:
        return values.reshape(wanted)
    if subject.code.sampler is None:
        raise InputError(f"the kernel gave {name!r} the shape {values.shape[1:]}, not {wanted[1:]}")
    cause = f"{name!r} has shape {values.shape}, but {draws} draws should have shape {wanted}"
    if sorted(values.shape) == sorted(wanted):
        cause += ": it looks transposed"
    elif values.ndim and values.shape[1:] == wanted[1:]:
        cause += ": return exactly `draws` rows, after the warm-up and rejections included"
    raise InputError(cause)


def _require_unchanged(data: Arrays, given: Mapping[str, Any]) -> None:
    for name, original in data.items():
        with contextlib.suppress(KeyError, TypeError, ValueError):
            if np.array_equal(given[name], original, equal_nan=True):
                continue
        raise InputError(f"the subject wrote into data[{name!r}]: work on a copy of it")
