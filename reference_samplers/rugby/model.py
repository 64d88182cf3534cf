"""The rugby model (Baio & Blangiardo 2010): its priors, state, data and starting point.

host's points  ~ Poisson(exp(mu + home + att[host] - deff[guest]))
guest's points ~ Poisson(exp(mu + att[guest] - deff[host]))
att[team] ~ N(0, sd_att) and deff[team] ~ N(0, sd_def), each given that they sum to zero
mu ~ N(mu_mean, mu_sd),   home ~ N(home_mean, home_sd)
1 / sd_att² and 1 / sd_def² ~ Gamma(var_shape, var_scale)
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from reference_samplers.driver import Layout, Shapes, of_replicate
from reference_samplers.inputs import Fields, same_rows


class Priors(NamedTuple):
    mu_mean: float = 0.0
    mu_sd: float = 10.0
    home_mean: float = 0.0
    home_sd: float = 10.0
    var_shape: float = 2.0
    var_scale: float = 1.0


class Data(NamedTuple):
    teams: int
    matches: int
    home_points: float
    away_points: float
    hosts: np.ndarray
    guests: np.ndarray
    scored: np.ndarray
    """Each team's points over all its matches."""
    conceded: np.ndarray


class State(NamedTuple):
    mu: float
    home: float
    sd_att: float
    sd_def: float
    att: np.ndarray
    deff: np.ndarray

    @staticmethod
    @register_jitable
    def from_flat(flat: np.ndarray, data: Data) -> State:
        """From the driver's vector, which holds the fields in order."""
        return State(flat[0], flat[1], flat[2], flat[3], flat[4 : -data.teams], flat[-data.teams :])

    @register_jitable
    def to_flat(self, flat: np.ndarray) -> None:
        """Overwrites the driver's vector."""
        flat[0], flat[1], flat[2], flat[3], att, deff = self
        for team in range(len(att)):
            flat[4 + team], flat[4 + len(att) + team] = att[team], deff[team]


def _read(fields: Fields) -> tuple[tuple, Shapes]:
    names = ("home_team", "away_team", "home_score", "away_score")
    arrays = {name: fields.counts(name) for name in names}
    same_rows(**arrays)
    hosts, guests = arrays["home_team"], arrays["away_team"]
    if (hosts == guests).any():
        raise ValueError("a team cannot play itself")
    teams = int(max(hosts.max(), guests.max())) + 1
    if "n_teams" in fields:
        stated = fields.counts("n_teams", 0)
        if stated.min() < max(teams, stated.max()):
            raise ValueError(f"n_teams must be one number, and at least {teams} for these matches")
        teams = int(stated[0])
    scalars: Shapes = dict.fromkeys(("mu", "home", "sd_att", "sd_def"), ())
    return (*arrays.values(), teams), {**scalars, "att": (teams,), "deff": (teams,)}


def _prepare(raw: tuple, replicate: int, priors: Priors) -> Data:
    home_score, away_score = of_replicate(raw[2], replicate), of_replicate(raw[3], replicate)
    teams, matches = raw[4], len(home_score)
    hosts, guests = np.empty(matches, np.uint32), np.empty(matches, np.uint32)
    scored, conceded = np.zeros(teams), np.zeros(teams)
    for i in range(matches):
        hosts[i], guests[i] = of_replicate(raw[0], replicate)[i], of_replicate(raw[1], replicate)[i]
        scored[hosts[i]] += home_score[i]
        conceded[guests[i]] += home_score[i]
        scored[guests[i]] += away_score[i]
        conceded[hosts[i]] += away_score[i]
    return Data(teams, matches, home_score.sum(), away_score.sum(), hosts, guests, scored, conceded)


def _start(data: Data, priors: Priors, rng: np.random.Generator) -> np.ndarray:
    mu, home, *log_sds = rng.normal(0.0, 0.3, 4)
    effects = rng.normal(0.0, 0.3, (2, data.teams))
    mu += math.log((data.home_points + data.away_points + 1) / data.matches / 2)
    sds = 0.5 * np.exp(2 * np.array(log_sds))
    return np.concatenate(([mu, home], sds, *(effects - effects.mean(axis=1, keepdims=True))))


LAYOUT = Layout(_read, _prepare, _start)
