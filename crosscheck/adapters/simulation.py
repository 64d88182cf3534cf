"""Parameters and data drawn from the model, and the test of whether its prior allows that."""

from weakref import WeakSet

import numpy as np

from crosscheck.adapters.code import seed_global_generators
from crosscheck.adapters.consistency import drifting
from crosscheck.adapters.graphs import ModelGraphs
from crosscheck.adapters.kernel import with_deterministics
from crosscheck.adapters.obstacles import obstacle_to_new_data
from crosscheck.adapters.quantities import as_matrix, length_of, off_support, total
from crosscheck.adapters.restrictions import TooRestricted
from crosscheck.adapters.trial import Trial
from crosscheck.draws import Arrays
from crosscheck.errors import InputError, NotApplicable

LARGEST_COUNT = 2**31 - 1
FAR = 1_000  # times the size of the observed data
ADVICE = "give `calibration=` the same sampler under a tighter prior"
_usable: WeakSet[ModelGraphs] = WeakSet()  # several checks ask, and the answer takes a second


def simulate(trial: Trial, points: int, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
    """Parameters with their Deterministics, and whole data sets, a row a replicate.

    A rare data set that overflows is drawn again. That selects on the data alone, which leaves
    every posterior as it was.
    """
    model = trial.target
    if trial.code.simulator is not None:
        params, changed = _users_simulation(trial, points, rng)
    else:
        drawn = _from_prior(trial, points, rng)
        while (bad := _overflows({name: drawn[name] for name in model.observed})).any():
            for name, values in _from_prior(trial, int(bad.sum()), rng).items():
                drawn[name][bad] = values
        params = {name: drawn[name] for name in model.free}
        changed = {name: drawn[name] for name in model.observed}
    data = model.data_with(changed, points)
    return with_deterministics(model, params, {name: data[name] for name in model.observed}), data


def require_usable_prior(trial: Trial) -> None:
    """Raises NotApplicable if data simulated from the prior would be no fair test."""
    if trial.code.simulator is None and trial.target.graphs not in _usable:
        _examine_prior(trial)
        _usable.add(trial.target.graphs)


def require_new_data(trial: Trial) -> None:
    """Raises NotApplicable if data simulated from the posterior would be no fair test."""
    if not trial.target.observed:
        raise NotApplicable("the model has no observed variable")
    if obstacle := trial.target.unsimulable and obstacle_to_new_data(trial.target.graphs):
        raise NotApplicable(f"no data can be simulated: {obstacle}")


def _examine_prior(trial: Trial) -> None:
    model = trial.target
    if model.unsimulable:
        raise NotApplicable(f"no data can be simulated: {model.unsimulable}")
    observations = sum(model.data[name].size for name in model.observed)
    size = observations + sum(start.size for start in model.graphs.start.values())
    # Nothing holds a simulator of the user's to its density, so that gets a closer look.
    most = 20_000 if model.graphs.has_own_distribution else 2_000
    points = int(np.clip(2_000_000 // size, 200, most))
    # The same draws for every seed, so that a model is always, or never, found usable.
    drawn = _from_prior(trial, points, np.random.default_rng(0))
    observed = {name: drawn[name] for name in model.observed}
    for name, values in observed.items():
        if values.shape[1:] != model.data[name].shape:
            raise NotApplicable(f"no data can be simulated: {name!r} is drawn in another shape")
    if (share := _overflows(observed).mean()) > 0.001:
        raise NotApplicable(_vague(f"{share:.1%} of simulated data sets overflow"))
    for name, values in observed.items():
        magnitude = np.abs(model.data[name]).max(initial=0)
        far = (np.abs(values.reshape(points, -1)) > FAR * magnitude).any(axis=1).mean()
        if magnitude > 0 and far > 0.02:
            raise NotApplicable(
                _vague(f"{far:.0%} of simulated {name!r} are {FAR:,} times too large")
            )
    params = {name: drawn[name] for name in model.free}
    unconstrained = model.graphs.unconstrain(params, observed)
    density = model.graphs.log_density(unconstrained, observed)
    impossible = ~np.isfinite(density)
    impossible |= np.any(list(off_support(trial, params, unconstrained).values()), axis=0)
    if impossible.mean() > 0.005:
        raise NotApplicable(
            f"{impossible.mean():.1%} of draws from the prior have no density: it is vague enough "
            f"to underflow, or its simulator goes where its density does not; {ADVICE}"
        )
    # Bounded data cannot grow too large. They saturate, as in a separated logistic regression.
    if all(x.dtype.kind in "iub" for x in observed.values()) and observations >= 10:
        certain = (total(model.graphs.log_likelihood(params, observed)) > -0.5).mean()
        if certain > 0.4:
            raise NotApplicable(_vague(f"{certain:.0%} of simulated data sets are all but certain"))
    if names := drifting(model.graphs, unconstrained, observed, density):
        raise NotApplicable(
            "no data can be simulated: the model's draws do not follow its density in "
            f"{', '.join(map(repr, names))}, as when a CustomDist's `random` and `logp` differ"
        )


def _vague(symptom: str) -> str:
    return f"the prior is too vague to simulate from ({symptom}); {ADVICE}"


def _from_prior(trial: Trial, points: int, rng: np.random.Generator) -> Arrays:
    for _ in range(3):
        try:
            return trial.target.graphs.simulate_prior(points, rng)
        except NotImplementedError as error:
            cause = " ".join(str(error).split())[:200]
            raise NotApplicable(f"a distribution has no simulator ({cause})") from error
        except TooRestricted as error:
            raise NotApplicable(f"no data can be simulated: {error}") from error
        except Exception as error:  # from PyMC's simulators, or the user's own
            symptom = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
    raise NotApplicable(f"simulation raised '{symptom}'. If the prior is too vague, {ADVICE}")


def _overflows(observed: Arrays) -> np.ndarray:
    rows = length_of(observed)
    limits = {n: LARGEST_COUNT if x.dtype.kind in "iu" else 1e150 for n, x in observed.items()}
    within = {n: (x >= -limits[n]) & (x <= limits[n]) for n, x in observed.items()}
    return np.count_nonzero(as_matrix(within, rows) == 0, axis=1) > 0


def _users_simulation(trial: Trial, points: int, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
    model, simulator = trial.target, trial.code.simulator
    assert simulator is not None
    seed_global_generators(rng)
    try:
        pairs = [(dict(params), dict(data)) for params, data in map(simulator, [rng] * points)]
    except Exception as error:
        raise InputError(f"simulator(rng) must return (params, data), but: {error!r}") from error
    params = {n: np.array([p[n] for p, _ in pairs]) for n in pairs[0][0] if n in model.variables}
    data = {n: np.array([d[n] for _, d in pairs]) for n in pairs[0][1] if n in model.data}
    for name, values in (params | data).items():
        shape = model.variables[name].shape if name in params else model.data[name].shape
        if values.shape[1:] != shape:
            raise InputError(f"the simulator gave {name!r} shape {values.shape[1:]}, not {shape}")
    for name in trial.shared:
        if not model.graphs.is_determined(name, params):
            raise InputError(f"the simulator's params lack {name!r}")
    if not data:
        raise InputError(f"the simulator's data must hold some of {', '.join(model.data)}")
    return params, data
