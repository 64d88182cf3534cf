"""The real data sets, in the form the samplers take."""

from importlib.resources import files

import numpy as np
import pandas as pd


def _table(name):
    return pd.read_csv(files("crosscheck_data") / f"{name}.csv")


def moths():
    return {"y": _table("moths").wing_length.to_numpy()}


def pump_failures():
    table = _table("pumps")
    return {"x": table.x.to_numpy(), "t": table.t.to_numpy()}


def seizures():
    table = _table("epil")
    base = np.log(table.Base / 4)
    columns = [np.ones(len(table)), base, table.Trt, table.Trt * base, np.log(table.Age), table.V4]
    group = table.patient.to_numpy() - 1
    return {"y": table.y.to_numpy(), "X": np.column_stack(columns), "group": group}


def season_2014():
    """Teams in alphabetical order: England is 0 and Ireland 2."""
    table = _table("rugby").query("year == 2014")
    teams = sorted(set(table.home_team))
    scores = {name: table[name].to_numpy() for name in ("home_score", "away_score")}
    return scores | {n: table[n].map(teams.index).to_numpy() for n in ("home_team", "away_team")}


def published(name):
    return _table(f"{name}_published").set_index("node")
