"""A first, short call of the subject, to name mistakes before any long work."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crosscheck.adapters.code import Case, entropy_of, fault_from, own_copy, seed_global_generators
from crosscheck.adapters.kernel import cold_start, first_state, take_steps
from crosscheck.adapters.quantities import user_quantities
from crosscheck.adapters.trial import Trial
from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.files.names import listing, near_miss

PROBE_DRAWS = 257  # a prime, unlikely to be the length of another axis
PROBE_SWEEPS = 200
MOST_IMPLIED = 200  # elements


def preflight(
    trial: Trial, wanted: Sequence[str] | None
) -> tuple[tuple[tuple[str, ...], ...], list[str], bytes]:
    """The shared, judged and implied variables, hints about slips, and the probe's draws."""
    data, rng = trial.target.data, np.random.default_rng(0)
    given = own_copy(data)
    if trial.code.sampler is None:
        returned = _probe_kernel(trial, given, rng)
    else:
        returned = trial.call(data, PROBE_DRAWS, rng, given)
        if not hasattr(returned, "keys"):
            raise InputError(
                "the sampler must return a dict {name: array (draws, ...)}, "
                f"not {type(returned).__name__}"
            )
    _require_unchanged(data, given)
    names = [str(name) for name in returned.keys()]  # noqa: SIM118
    shared = tuple(name for name in trial.variables if name in names)
    unused = [name for name in names if name not in trial.variables]
    guesses = {name: near_miss(name, unused) for name in trial.variables if name not in shared}
    hints = [f"Is {guess!r} meant to be {name!r}?" for name, guess in guesses.items() if guess]
    if not shared:
        cause = (
            f"no variable in common: the subject gives {listing(names) or 'nothing'} "
            f"and the model has {listing(trial.variables)}."
        )
        raise InputError(" ".join([cause, *hints[:3]]))
    for name, guess in guesses.items():
        if guess and wanted is None and trial.variables[name].free and _is_misspelling(guess, name):
            raise InputError(
                f"the subject gives {guess!r} but not {name!r}: is that a misspelling?"
            )
    count = 1 if trial.code.sampler is None else PROBE_DRAWS
    draws = {name: _shaped(name, returned[name], count, trial) for name in shared}
    trial = choose_variables(trial, shared, wanted)
    if all(np.isfinite(values).all() for values in draws.values()):
        user_quantities(trial, {name: values[:1] for name, values in draws.items()})
    return (
        (trial.shared, trial.judged, trial.implied),
        hints,
        b"".join(values.tobytes() for values in draws.values()),
    )


def choose_variables(trial: Trial, shared: Sequence[str], wanted: Sequence[str] | None) -> Trial:
    for name in wanted or ():
        if name not in trial.variables and name not in trial.code.quantities:
            guess = near_miss(name, trial.variables)
            hint = f"did you mean {guess!r}?" if guess else f"there are {listing(trial.variables)}"
            raise InputError(f"variables names {name!r}, which is unknown: {hint}")
        follows = trial.model is not None and name in trial.variables
        if follows and not trial.target.graphs.is_determined(name, shared):
            raise InputError(f"variables names {name!r}, which the subject does not give")
    judged = tuple(shared if wanted is None else (n for n in trial.variables if n in wanted))
    if not judged and not trial.code.quantities:
        raise InputError(
            "there is nothing to judge: variables is empty and there are no quantities"
        )
    implied, room = [], MOST_IMPLIED if wanted is None and trial.model is not None else 0
    for name in sorted(set(trial.variables) - set(shared), key=lambda n: (_size(trial, n), n)):
        if 0 < _size(trial, name) <= room and trial.target.graphs.is_determined(name, shared):
            implied.append(name)
            room -= _size(trial, name)
    return trial.sharing(tuple(shared), judged, tuple(implied))


def _size(trial: Trial, name: str) -> int:
    return int(np.prod(trial.variables[name].shape))


def _is_misspelling(given: str, name: str) -> bool:
    """Not of `sigma2` by `sigma`, which may well be another quantity."""
    ours, theirs = ("".join(filter(str.isalnum, each.casefold())) for each in (given, name))
    return sorted(ours) == sorted(theirs)


def _probe_kernel(trial: Trial, given: Arrays, rng: np.random.Generator) -> dict[str, Any]:
    """The entries that the kernel keeps up to date, as one draw."""
    model, code = trial.target, trial.code
    start = cold_start(model, given, np.random.default_rng(1))
    returned: set[str] = set()
    silent = set(code.blocks)
    steps = list(code.blocks) * PROBE_SWEEPS
    seed_global_generators(rng)
    try:
        state = first_state(code, own_copy(start), given, rng)
        for block in steps:
            names = take_steps(code, [block], state, given, rng)
            returned.update(names)
            silent -= {block} if len(names) else set()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        case = Case(model.data, entropy_of(rng), 0, start, steps)
        raise fault_from(error, "the kernel", case) from error

    if silent:  # it forgot its draw, so what no other block gives is frozen, not integrated out
        returned.update(model.free)
    ends = {n: _shaped(n, [state[n]], 1, trial) for n in start if n in returned}
    moved = {n for n, end in ends.items() if not np.array_equal(end[0], start[n])}
    free = {n: ends.get(n, start[n][None]) for n in model.free}
    # A kernel may work on a Deterministic, an sd say, and leave the variance behind it stale.
    leading = [
        name
        for name in moved.difference(model.free)
        if not np.allclose(model.graphs.derive([name], free)[name], ends[name])
    ]
    stale = [
        name
        for name in set(model.free) - moved
        if not all(model.graphs.is_determined(n, set(model.free) - {name}) for n in leading)
    ]
    kept = {n: x for n, x in ends.items() if n in leading or (n in model.free and n not in stale)}
    return kept | dict.fromkeys(returned.difference(start))


def _shaped(name: str, returned: Any, draws: int, trial: Trial) -> np.ndarray:
    try:
        values = np.asarray(returned, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name!r} must be an array of numbers") from None
    wanted = (draws, *trial.variables[name].shape)
    if values.shape == wanted or {values.shape, wanted} == {(draws,), (draws, 1)}:
        return values.reshape(wanted)
    if trial.code.sampler is None:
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
