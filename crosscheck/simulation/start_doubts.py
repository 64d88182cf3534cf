"""Signs that starts are far from the posterior, so that a right kernel would move their law."""

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.names import listing
from crosscheck.simulation.consistency import drifting
from crosscheck.simulation.starts import Starts, diagnosed
from crosscheck.simulation.test_functions import moved
from crosscheck.subject.code import seed_global_generators
from crosscheck.subject.subject import Subject

DRIFT_LEVEL = 1e-4
STRETCHES, MOST_R_HAT = 4, 1.05
SCOUTS, SWEEPS, LEAST_SHARE = 512, 8, 0.005


def doubt_about_starts(subject: Subject, starts: Starts) -> str:
    """A clause, or "" if there is no such sign."""
    target, pool = subject.target, starts.pool
    assert pool is not None
    points = target.unconstrain(pool)
    density = target.log_density(points)
    if names := drifting(target, points, {}, density, DRIFT_LEVEL):
        return f"the starts of {listing(names)} do not follow the model's density"
    by_chance = 16 * STRETCHES / starts.count
    if (diagnosed(pool, STRETCHES).r_hat > MOST_R_HAT + by_chance).any():
        return "the chains that gave the starts disagree, as they would among several modes"
    if names := _discovered(subject, starts, points, density):
        return f"the kernel finds likely values of {listing(names)} that the starts lack"
    return ""


def _discovered(subject: Subject, starts: Starts, points: Arrays, density: np.ndarray) -> list[str]:
    """The variables that the kernel takes far beyond all the starts, at no cost in density."""
    target, rng = subject.target, subject.rng("starts", starts.first)
    seed_global_generators(rng)
    params, data = starts.resized(SCOUTS).draw(subject, rng)
    ends = moved(subject, tuple(subject.code.blocks) * SWEEPS, params, data, rng)
    ends = target.unconstrain({name: ends[name] for name in target.free})
    likely, found = target.log_density(ends) >= density.min(), []
    for name, values in points.items():
        low, high = values.min(axis=0), values.max(axis=0)
        beyond = np.abs(ends[name] - (low + high) / 2) > high - low
        if (likely & beyond.reshape(SCOUTS, -1).any(axis=1)).mean() > LEAST_SHARE:
            found.append(name)
    return found
