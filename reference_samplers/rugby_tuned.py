"""The rugby model's fast blocks: exact conditional draws, and joint moves for hard schedules."""

import math

import numpy as np

from reference_samplers.arrays import cholesky, total
from reference_samplers.compiling import jitable
from reference_samplers.effects import draw_effect, rescale
from reference_samplers.moves import cautious_steps, hamiltonian_move
from reference_samplers.rugby_model import (
    ATTACK,
    DEFENCE,
    HOME,
    MU,
    SD,
    Data,
    Priors,
    effects_of,
    log_exposures,
    recentre,
    sign_of,
    venue_log_exposures,
)

_TEAMS_MOVED_EVERY_TIME = 50


@jitable
def fixed(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Draws the home level, mu + home, and the away level, mu. They share no data."""
    at_home, away = venue_log_exposures(state, data)
    mu, home = state[MU], state[HOME]
    from_mu, from_home = 1.0 / priors.mu_sd**2, 1.0 / priors.home_sd**2
    level = mu + home
    level = draw_effect(level, data.home_points, at_home, mu + priors.home_mean, from_home, rng)
    precision = from_mu + from_home
    mean = (from_mu * priors.mu_mean + from_home * (level - priors.home_mean)) / precision
    mu = draw_effect(mu, data.away_points, away, mean, precision, rng)
    home = level - mu
    if from_home > 0.05 * data.away_points:  # The prior ties the levels, so move them together too.
        both = np.logaddexp(at_home + home, away)
        points = data.home_points + data.away_points
        mu = draw_effect(mu, points, both, priors.mu_mean, from_mu, rng)
    state[MU], state[HOME] = mu, home
    return 1.0


@jitable
def _draw_side(
    side: int, state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator
) -> float:
    """Draws each team's level, mu plus its signed effect, given the other teams' levels.

    mu is the mean of the levels, so a level has a normal conditional prior, and it alone among
    them enters its team's points.
    """
    effects, offsets = effects_of(side, state), log_exposures(side, state, data)
    teams, sign, base = data.teams, sign_of(side), state[MU]
    from_spread = (1.0 - 1.0 / teams) / state[SD + side] ** 2
    from_mu = 1.0 / (teams * priors.mu_sd) ** 2
    precision = from_spread + from_mu
    # Measured from `base`, a level's prior mean is linear in the sum of the others.
    slope = (from_spread / (teams - 1) - from_mu) / precision
    intercept = from_mu * teams * (priors.mu_mean - base) / precision
    levels = sign * total(effects)
    for team in range(teams):
        level = sign * effects[team]
        others = levels - level
        points, mean = data.points[side, team], intercept + slope * others
        level = draw_effect(level, points, base + offsets[team], mean, precision, rng)
        effects[team], levels = sign * level, others + level
    recentre(side, state)
    return 1.0


@jitable
def attack(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    return _draw_side(ATTACK, state, data, priors, rng)


@jitable
def defence(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    return _draw_side(DEFENCE, state, data, priors, rng)


@jitable
def _joint_density(point: np.ndarray, gradient: np.ndarray, given: tuple) -> float:
    """The log posterior and its gradient in the coordinates of `joint`."""
    state, data, priors = given
    teams, home = data.teams, point[-1]
    means = total(point[:teams]) / teams, total(point[teams:-1]) / teams
    mu_pull = (priors.mu_mean - means[ATTACK] - means[DEFENCE]) / priors.mu_sd**2
    home_pull = (priors.home_mean - home) / priors.home_sd**2
    height = data.home_points * home - 0.5 * (
        (mu_pull * priors.mu_sd) ** 2 + (home_pull * priors.home_sd) ** 2 + means[DEFENCE] ** 2
    )
    gradient[-1] = home_pull + data.home_points
    for side in range(2):
        precision, pull = 1.0 / state[SD + side] ** 2, (mu_pull - side * means[DEFENCE]) / teams
        for team in range(teams):
            level, points = point[side * teams + team], data.points[side, team]
            height += points * level - 0.5 * precision * (level - means[side]) ** 2
            gradient[side * teams + team] = points + pull - precision * (level - means[side])
            data.scratch[side, team] = math.exp(level)
    advantage = math.exp(home)
    for row in range(len(data.fixtures)):
        for venue in range(2):
            scorer, opponent = data.fixtures[row, venue], data.fixtures[row, 1 - venue]
            rate = data.results[row, 0] * data.scratch[0, scorer] * data.scratch[1, opponent]
            if venue == 0:
                rate *= advantage
                gradient[-1] -= rate
            height -= rate
            gradient[scorer] -= rate
            gradient[teams + opponent] -= rate
    return height


@jitable
def _joint_precision(state: np.ndarray, data: Data, priors: Priors) -> np.ndarray:
    """The lower triangle of `_joint_density`'s curvature, were every rate its observed score."""
    teams = data.teams
    matrix = np.zeros((2 * teams + 1, 2 * teams + 1))
    for i in range(2 * teams):
        side = i // teams
        precision = 1.0 / state[SD + side] ** 2
        for j in range(i + 1):
            matrix[i, j] = 1.0 / (teams * priors.mu_sd) ** 2
            if j >= side * teams:
                matrix[i, j] += side / teams**2 - precision / teams
        matrix[i, i] += precision
    matrix[-1, -1] = 1.0 / priors.home_sd**2
    for row in range(len(data.fixtures)):
        for venue in range(2):
            scorer, opponent = data.fixtures[row, venue], teams + data.fixtures[row, 1 - venue]
            # Scores of zero still count a little; pairings never played do not.
            weight = max(data.results[row, 1 + venue], 0.2 * min(data.results[row, 0], 1.0))
            matrix[scorer, scorer] += weight
            matrix[opponent, opponent] += weight
            matrix[opponent, scorer] += weight
            if venue == 0:
                matrix[-1, scorer] += weight
                matrix[-1, opponent] += weight
                matrix[-1, -1] += weight
    return matrix


_hamiltonian = hamiltonian_move(_joint_density)


@jitable
def joint(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Moves mu, home and all effects at once, along ridges that one-at-a-time draws crawl on.

    Two teams, or groups that never meet, make such ridges. The coordinates are
    (mu + att - c, c - deff, home), where an auxiliary c ~ N(0, 1) frees them from constraints.
    """
    teams = data.teams
    # The move costs teams**3, so large leagues make it less often.
    if rng.random() > (_TEAMS_MOVED_EVERY_TIME / teams) ** 2:
        return 0.0
    att, deff = effects_of(ATTACK, state), effects_of(DEFENCE, state)
    point, auxiliary = np.empty(2 * teams + 1), rng.standard_normal()
    for team in range(teams):
        point[team], point[teams + team] = state[MU] + att[team] - auxiliary, auxiliary - deff[team]
    point[-1] = state[HOME]
    factor = _joint_precision(state, data, priors)
    cholesky(factor)
    if not _hamiltonian(point, factor, cautious_steps(len(point)), (state, data, priors), rng):
        return 0.0
    for team in range(teams):
        att[team], deff[team] = point[team], -point[teams + team]
    state[MU], state[HOME] = 0.0, point[-1]
    for side in range(2):
        recentre(side, state)
    return 1.0


@jitable
def scales(state: np.ndarray, data: Data, priors: Priors, rng: np.random.Generator) -> float:
    """Stretches each side's effects with their sd, for when the data say little about them."""
    signed, weights = np.empty(data.teams), np.zeros(data.teams)
    shape, scale = priors.var_shape, priors.var_scale
    for side in range(2):
        effects, offsets = effects_of(side, state), log_exposures(side, state, data)
        for team in range(data.teams):
            signed[team] = sign_of(side) * effects[team]
            offsets[team] += state[MU]
        points = data.points[side]
        sd = rescale(state[SD + side], signed, weights, points, offsets, shape, scale, rng)
        state[SD + side] = sd
        for team in range(data.teams):
            effects[team] = sign_of(side) * signed[team]
        recentre(side, state)  # Stretching also stretches the rounding error in their sum.
    return 1.0
