"""Parameters and data drawn from the model, and the test of whether its prior allows that."""

from weakref import WeakSet

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError, NotApplicable
from crosscheck.pickling import remembered
from crosscheck.simulation.consistency import drifting
from crosscheck.subject.code import seed_global_generators
from crosscheck.subject.kernel import with_deterministics
from crosscheck.subject.quantities import as_matrix, length_of, off_support, total
from crosscheck.subject.subject import Subject
from crosscheck.target import Target, TooRestricted

LARGEST_COUNT = 2**31 - 1
FAR = 1_000  # times the size of the observed data
MOST_VALUES, DRIFT_LEVEL = 10_000_000, 0.002  # of a closer look at a simulator
ADVICE = "give `calibration=` the same sampler under a tighter prior"
_usable: WeakSet[Target] = WeakSet()  # several checks ask, and the answer takes a second


def simulate(subject: Subject, points: int, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
    """Parameters with their Deterministics, and whole data sets, a row a replicate.

    A rare data set that overflows is drawn again. That selects on the data alone, which leaves
    every posterior as it was.
    """
    target = subject.target
    if subject.code.simulator is not None:
        params, changed = _users_simulation(subject, points, rng)
    else:
        drawn = _from_prior(subject, points, rng)
        while (bad := _overflows({name: drawn[name] for name in target.observed})).any():
            for name, values in _from_prior(subject, int(bad.sum()), rng).items():
                drawn[name][bad] = values
        params = {name: drawn[name] for name in target.free}
        changed = {name: drawn[name] for name in target.observed}
    data = target.data_with(changed, points)
    return with_deterministics(target, params, {name: data[name] for name in target.observed}), data


def require_usable_prior(subject: Subject) -> None:
    """Raises NotApplicable if data simulated from the prior would be no fair test."""
    target = subject.target
    if subject.code.simulator is None and target not in _usable:
        _examine_prior(subject)
        _usable.add(target)
    elif subject.code.simulator is not None and not target.factorises:
        # Such a model has no prior of its own for a Problem's simulator to depart from on purpose.
        token = f"{subject.pickled_code.token} simulates {target.key}"
        remembered(token, lambda: _examine_simulator(subject))


def simulator_drift(subject: Subject, points: int) -> list[str]:
    """The variables in which a closer look finds that the user's simulator departs from the
    density. A test of a kernel's steps can see slips that the first look is too small for."""
    target = subject.target
    own = target.has_own_simulator if subject.code.simulator is None else not target.factorises
    if not own:
        return []
    params, data = simulate(
        subject, min(points, MOST_VALUES // _size(target)), subject.rng("simulator")
    )
    if not set(target.free) <= set(params):
        return []
    observed = {name: data[name] for name in target.observed}
    start = target.unconstrain({name: params[name] for name in target.free}, observed)
    return drifting(target, start, observed, target.log_density(start, observed), DRIFT_LEVEL)


def _examine_simulator(subject: Subject) -> None:
    target = subject.target
    params, changed = _users_simulation(subject, _points(target, True), np.random.default_rng(0))
    if set(target.free) <= set(params):
        target.require_described(params)
        _require_consistent(subject, {name: params[name] for name in target.free}, changed)


def _size(target: Target) -> int:
    return sum(x.size for x in [*target.observed.values(), *target.start.values()])


def _points(target: Target, users_simulator: bool) -> int:
    """Nothing holds a simulator of the user's to its density, so that gets a closer look."""
    return int(np.clip(2_000_000 // _size(target), 200, 20_000 if users_simulator else 2_000))


def _examine_prior(subject: Subject) -> None:
    target = subject.target
    if target.obstacle_to_simulation:
        raise NotApplicable(f"no data can be simulated: {target.obstacle_to_simulation}")
    observations = sum(target.data[name].size for name in target.observed)
    points = _points(target, target.has_own_simulator)
    # The same draws for every seed, so that a model is always, or never, found usable.
    drawn = _from_prior(subject, points, np.random.default_rng(0))
    observed = {name: drawn[name] for name in target.observed}
    for name, values in observed.items():
        if values.shape[1:] != target.data[name].shape:
            raise NotApplicable(f"no data can be simulated: {name!r} is drawn in another shape")
    if (share := _overflows(observed).mean()) > 0.001:
        raise NotApplicable(_vague(f"{share:.1%} of simulated data sets overflow"))
    for name, values in observed.items():
        magnitude = np.abs(target.data[name]).max(initial=0)
        far = (np.abs(values.reshape(points, -1)) > FAR * magnitude).any(axis=1).mean()
        if magnitude > 0 and far > 0.02:
            raise NotApplicable(
                _vague(f"{far:.0%} of simulated {name!r} are {FAR:,} times too large")
            )
    params = {name: drawn[name] for name in target.free}
    # Bounded data cannot grow too large. They saturate, as in a separated logistic regression.
    counts = all(x.dtype.kind in "iub" for x in observed.values())
    if counts and observations >= 10 and target.has_likelihood(params):
        certain = (total(target.log_likelihood(params, observed)) > -0.5).mean()
        if certain > 0.4:
            raise NotApplicable(_vague(f"{certain:.0%} of simulated data sets are all but certain"))
    _require_consistent(subject, params, observed)


def _require_consistent(subject: Subject, params: Arrays, observed: Arrays) -> None:
    """Raises NotApplicable unless the simulated draws follow the density."""
    target = subject.target
    unconstrained = target.unconstrain(params, observed)
    density = target.log_density(unconstrained, observed)
    impossible = ~np.isfinite(density)
    impossible |= np.any(list(off_support(subject, params, unconstrained).values()), axis=0)
    if impossible.mean() > 0.005:
        raise NotApplicable(
            f"{impossible.mean():.1%} of draws from the prior have no density: it is vague enough "
            f"to underflow, or its simulator goes where its density does not; {ADVICE}"
        )
    if names := drifting(target, unconstrained, observed, density):
        raise NotApplicable(
            "no data can be simulated: the model's draws do not follow its density in "
            f"{', '.join(map(repr, names))}, as when a CustomDist's `random` and `logp` differ, or "
            "`simulator` and `log_density`"
        )


def _vague(symptom: str) -> str:
    return f"the prior is too vague to simulate from ({symptom}); {ADVICE}"


def _from_prior(subject: Subject, points: int, rng: np.random.Generator) -> Arrays:
    for _ in range(3):
        try:
            return subject.target.simulate_prior(points, rng)
        except NotImplementedError as error:
            cause = " ".join(str(error).split())[:200]
            raise NotApplicable(f"a distribution has no simulator ({cause})") from error
        except TooRestricted as error:
            raise NotApplicable(f"no data can be simulated: {error}") from error
        except Exception as error:  # from PyMC's simulators, or the user's own
            symptom = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
    raise NotApplicable(f"simulation raised '{symptom}'. If the prior is too vague, {ADVICE}")


def _overflows(observed: Arrays) -> np.ndarray:
    if not observed:
        return np.zeros(1, bool)
    rows = length_of(observed)
    limits = {n: LARGEST_COUNT if x.dtype.kind in "iu" else 1e150 for n, x in observed.items()}
    within = {n: (x >= -limits[n]) & (x <= limits[n]) for n, x in observed.items()}
    return np.count_nonzero(as_matrix(within, rows) == 0, axis=1) > 0


def _users_simulation(
    subject: Subject, points: int, rng: np.random.Generator
) -> tuple[Arrays, Arrays]:
    target, simulator = subject.target, subject.code.simulator
    assert simulator is not None
    seed_global_generators(rng)
    try:
        pairs = [(dict(params), dict(data)) for params, data in map(simulator, [rng] * points)]
    except Exception as error:
        raise InputError(f"simulator(rng) must return (params, data), but: {error!r}") from error
    params = {n: np.array([p[n] for p, _ in pairs]) for n in pairs[0][0] if n in target.variables}
    data = {n: np.array([d[n] for _, d in pairs]) for n in pairs[0][1] if n in target.data}
    for name, values in (params | data).items():
        shape = target.variables[name].shape if name in params else target.data[name].shape
        if values.shape[1:] != shape:
            raise InputError(f"the simulator gave {name!r} shape {values.shape[1:]}, not {shape}")
    for name in subject.shared:
        if not target.is_determined(name, params):
            raise InputError(f"the simulator's params lack {name!r}")
    if target.data and not data:
        raise InputError(f"the simulator's data must hold some of {', '.join(target.data)}")
    return params, data
