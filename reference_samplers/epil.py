"""y ~ Poisson(exp(X beta + b[group])), b ~ N(0, sigma_b): Breslow & Clayton (1993), model II.

The flat state is beta, then b, then sigma_b.
"""

import math
from typing import NamedTuple

import numpy as np

from reference_samplers import elementary
from reference_samplers.arrays import (
    add_multiple,
    assign,
    cholesky,
    dot,
    solve_transposed,
    total,
)
from reference_samplers.compiling import jitable
from reference_samplers.driver import Sampler
from reference_samplers.effects import draw_effects, draw_sd, rescale
from reference_samplers.epil_model import MODEL, Data, Priors
from reference_samplers.inputs import checked_priors, choose
from reference_samplers.moves import cautious_steps, hamiltonian_move, slice_move

SIGMA_B = -1


@jitable
def unpack(state: np.ndarray, data: Data) -> tuple[np.ndarray, np.ndarray]:
    """Views of beta and b."""
    return state[: len(data.columns)], state[len(data.columns) : SIGMA_B]


@jitable
def _combine(target: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> None:
    """Adds `factors @ rows` to `target`."""
    for j in range(len(factors)):
        factor = factors[j]
        for i in range(len(target)):
            target[i] += factor * rows[j, i]


@jitable
def _to_rates(log_rates: np.ndarray, repeats: np.ndarray) -> None:
    """In a loop of its own, since one that also looks up groups would not vectorise."""
    for i in range(len(log_rates)):
        log_rates[i] = repeats[i] * elementary.exp(log_rates[i])


@jitable
def log_exposures(beta: np.ndarray, data: Data) -> np.ndarray:
    """The log of each group's expected count were its effect zero."""
    linear, sums = np.zeros(len(data.y)), np.zeros(len(data.totals))
    _combine(linear, beta, data.columns)
    peaks = np.empty(len(sums))
    for g in range(len(sums)):
        peaks[g] = -math.inf
    for i in range(len(linear)):
        peaks[data.group[i]] = max(peaks[data.group[i]], linear[i])
    for i in range(len(linear)):
        linear[i] -= peaks[data.group[i]]
    _to_rates(linear, data.repeats)
    for i in range(len(linear)):
        sums[data.group[i]] += linear[i]
    for g in range(len(sums)):
        peaks[g] += elementary.log(sums[g])
    return peaks


@jitable
def effects(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Draws every b exactly."""
    beta, b = unpack(state, data)
    offsets, tau = log_exposures(beta, data), 1.0 / state[SIGMA_B] ** 2
    draw_effects(b, data.totals, offsets, tau, rng)
    return 1.0


class _Path(NamedTuple):
    """The states (beta + change, b + change @ follow), with room to evaluate them."""

    beta: np.ndarray
    b: np.ndarray
    tau: float
    follow: np.ndarray
    by_group: np.ndarray
    by_row: np.ndarray
    by_column: np.ndarray


@jitable
def _partial_centring(state: np.ndarray, data: Data, priors: Priors) -> tuple[_Path, np.ndarray]:
    """How b should follow beta, and the Cholesky factor of beta's precision when it does.

    Both come from a normal approximation that depends only on the data and sigma_b. An effect
    with many counts offsets its group's mean change (hierarchical centring: Gelfand, Sahu &
    Carlin 1995); one with none stays put.
    """
    beta, b = unpack(state, data)
    tau, width = 1.0 / state[SIGMA_B] ** 2, len(beta)
    follow, factor = np.zeros((width, len(b))), np.zeros((width, width))
    shares = np.empty(len(b))
    for g in range(len(b)):
        shares[g] = data.totals[g] / (data.totals[g] + tau)
    for j in range(width):
        for g in range(len(b)):
            follow[j, g] = -shares[g] * data.means[j, g]
        for k in range(j + 1):
            factor[j, k] = data.scatter[j, k] - tau * dot(follow[j], data.means[k])
        factor[j, j] += 1.0 / priors.beta_sd**2
    cholesky(factor)
    return _Path(beta, b, tau, follow, shares, np.empty(len(data.y)), np.empty(width)), factor


@jitable
def _path_density(change: np.ndarray, gradient: np.ndarray, given: tuple) -> float:
    path, data, priors = given
    beta, b, rows = path.by_column, path.by_group, path.by_row
    for j in range(len(beta)):
        beta[j] = path.beta[j] + change[j]
    assign(b, path.b)
    _combine(b, change, path.follow)
    for i in range(len(rows)):
        rows[i] = b[data.group[i]]
    _combine(rows, beta, data.columns)

    height = dot(data.y, rows) - 0.5 * (path.tau * dot(b, b) + dot(beta, beta) / priors.beta_sd**2)
    # From here `rows` and `b` hold the derivatives with respect to what they held.
    for g in range(len(b)):
        b[g] *= -path.tau
    _to_rates(rows, data.repeats)
    height -= total(rows)
    for i in range(len(rows)):
        rows[i] = data.y[i] - rows[i]
        b[data.group[i]] += rows[i]
    for j in range(len(beta)):
        gradient[j] = dot(data.columns[j], rows) + dot(path.follow[j], b)
        gradient[j] -= beta[j] / priors.beta_sd**2
    return height


@jitable
def _line_density(distance: float, given: tuple) -> float:
    direction, path_given = given
    change = np.zeros(len(direction))
    add_multiple(change, distance, direction)
    return _path_density(change, np.empty(len(direction)), path_given)


@jitable
def _travel(path: _Path, change: np.ndarray) -> None:
    add_multiple(path.beta, 1.0, change)
    _combine(path.b, change, path.follow)


_hamiltonian = hamiltonian_move(_path_density)
_slice_line = slice_move(_line_density)


@jitable
def _leapfrog_steps(data: Data) -> int:
    """One fewer if events are many and few groups lack them, since beta is then nearly normal.

    Never a single step, which sticks in the long tail of a column with few events.
    """
    width, eventless = len(data.columns), 0
    for count in data.totals:
        eventless += count == 0.0
    plenty = total(data.totals) >= 100.0 * width and eventless < 0.1 * len(data.totals)
    return max(cautious_steps(width) - plenty, 2)


@jitable
def coefficients(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Moves all of beta at once, with b following."""
    path, factor = _partial_centring(state, data, priors)
    change = np.zeros(len(factor))
    moved = _hamiltonian(change, factor, _leapfrog_steps(data), (path, data, priors), rng)
    _travel(path, change)
    return 1.0 if moved else 0.0


@jitable
def directions(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Slices beta along uncorrelated directions, for when few counts make it far from normal."""
    path, factor = _partial_centring(state, data, priors)
    for j in range(len(factor)):
        direction, change = np.zeros(len(factor)), np.zeros(len(factor))
        direction[j] = 1.0
        solve_transposed(factor, direction)
        distance = _slice_line(0.0, 6.0, (direction, (path, data, priors)), rng)
        add_multiple(change, distance, direction)
        _travel(path, change)
    return 1.0


@jitable
def precision(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Overrelaxes sigma_b by just enough to cancel the memory that b carries of it."""
    _, b = unpack(state, data)
    shape, rate = priors.tau_shape, priors.tau_rate
    information = shape + 0.5 * len(b)
    tau = information / (rate + 0.5 * dot(b, b))  # Not the current one, which must not steer.
    memory = 0.0
    for count in data.totals:
        memory += 0.5 * (1.0 - (count / (count + tau)) ** 2) / information
    pool = int(0.5 + 1.0 / max(1.0 - 2.0 * memory, 0.1))
    state[SIGMA_B] = draw_sd(state[SIGMA_B], b, len(b), shape, rate, rng, pool)
    return 1.0


@jitable
def scale(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Moves sigma_b with b following, for when the data say little about each effect."""
    beta, b = unpack(state, data)
    offsets, counts = log_exposures(beta, data), data.totals
    state[SIGMA_B] = rescale(
        state[SIGMA_B], b, counts, counts, offsets, priors.tau_shape, priors.tau_rate, rng
    )
    return 1.0


def sampler(priors: Priors = Priors(), scheme: str = "tuned") -> Sampler:  # noqa: B008
    """Samples `beta`, `b` and `sigma_b` given data {"y", "X", "group"}."""
    blocks = (effects, coefficients, precision, directions, scale)
    tuned = Sampler(
        MODEL,
        checked_priors(priors, Priors),
        {block.__name__: block for block in blocks},
        reversible=("effects", "coefficients", "precision", "scale"),
        warmup=80,
        occasional=("directions", "scale"),
    )
    return choose("scheme", scheme, {"tuned": tuned})
