"""Moves at once the discrete elements that share no term of the density (Gonzalez et al. 2011).

A mixture's allocations then cost a few evaluations a sweep, and not one each. Which terms an
element touches is found by trial, so every step checks itself against the whole density.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from crosscheck.moves.discrete import Relabel
from crosscheck.moves.surface import Points, Surface

PROBES = 12  # for each element
STEP_COST = 4  # evaluations of the density
TOLERANCE = 1e-6  # in the log density, for each unit of its size


@dataclass(frozen=True)
class Together:
    """Each element's proposal is taken or refused by its own terms."""

    one_by_one: Relabel
    touches: csr_array  # (element, term)
    cost = STEP_COST

    def __call__(self, surface: Surface, points: Points, rng: np.random.Generator) -> Points:
        rows, each = self.one_by_one.rows, np.arange(len(points))
        proposed, log_ratios = self.one_by_one.propose(points.discrete[rows], rng)
        discrete = points.discrete.copy()
        discrete[rows] = proposed
        before, after = surface.terms(points), surface.terms(replace(points, discrete=discrete))
        if not (len(before) and len(after)):
            return self.one_by_one(surface, points, rng)
        gains = np.nan_to_num(self.touches @ (after - before), nan=-np.inf, neginf=-np.inf)
        taken = gains + log_ratios > -rng.standard_exponential(gains.shape)
        discrete[rows] = np.where(taken, proposed, points.discrete[rows])
        moved = surface.at(points.continuous, discrete)

        one, alone = rng.integers(len(rows), size=len(points)), points.discrete.copy()
        alone[rows[one], each] = proposed[one, each]
        found = np.r_[moved.density, surface.at(points.continuous, alone).density]
        expected = points.density + np.array([gains.sum(axis=0, where=taken), gains[one, each]])
        agrees = np.allclose(found, expected.ravel(), rtol=TOLERANCE, atol=TOLERANCE)
        return moved if agrees else self.one_by_one(surface, points, rng)


def grouped(
    surface: Surface, move: Relabel, draws: Points, rng: np.random.Generator
) -> list[Relabel | Together]:
    """The same proposals as `move` makes, in fewer evaluations if that is possible."""
    if move.cost <= STEP_COST or not len(surface.terms(draws[:2])):
        return [move]
    touches = _touched_terms(surface, move, draws, rng)
    colours, used = np.zeros(len(touches), int), np.zeros_like(touches)
    for element, own in enumerate(touches):
        colours[element] = used[: element + 1, own].any(axis=1).argmin()
        used[colours[element]] |= own
    sizes = np.bincount(colours)
    moves: list[Relabel | Together] = [
        Together(move.only(colours == colour), csr_array(touches[colours == colour], dtype=float))
        for colour in np.flatnonzero(sizes > STEP_COST)
    ]
    # An element that carries a continuous one along needs the whole density.
    carries = np.isin(move.rows, move.switches.parents if move.switches else [])
    if (single := (sizes[colours] <= STEP_COST) | carries).any():
        moves.append(move.only(single))
    return moves


def _touched_terms(
    surface: Surface, move: Relabel, draws: Points, rng: np.random.Generator
) -> np.ndarray:
    probes = draws[rng.choice(len(draws), PROBES)]
    before, (proposed, _) = surface.terms(probes), move.propose(probes.discrete[move.rows], rng)
    touches = np.ones((len(move.rows), len(before)), bool)
    for element, row in enumerate(move.rows):
        discrete = probes.discrete.copy()
        discrete[row] = proposed[element]
        if len(after := surface.terms(replace(probes, discrete=discrete))):
            touches[element] = (after != before).any(axis=1)
    return touches
