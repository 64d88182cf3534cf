"""Seizure counts: Breslow & Clayton (1993), model II."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosscheck.catalog.columns import Roles, categories
from crosscheck.catalog.datasets import (
    Columns,
    Dataset,
    Source,
    read_published,
    read_seasonless,
    reading_notes,
)
from crosscheck.catalog.definition import Definition
from crosscheck.files.rows import NOT_NUMBERS
from crosscheck.names import counted, fold

if TYPE_CHECKING:
    import pymc as pm

# Each role, and the other column names that are taken for it.
_ROLES = {
    "y": ["seizures", "count"],
    "group": ["patient", "subject"],
    "Trt": ["treatment"],
    "Base": ["baseline"],
    "Age": [],
    "V4": [],
    "covariates": [],
}


def load_epil(
    path: Source = None, *, columns: Columns = None, season: str | None = None
) -> Dataset:
    """Counts ``y``, a design ``X`` and 0-based ``group``.

    The design is that of Breslow & Clayton (1993), not centred, unless the role ``covariates``
    lists columns (``"dose,age"``): then it is an intercept and those columns as they stand.
    """
    table = read_seasonless(path, "epil.csv", season)
    roles = Roles(table, _ROLES, columns)
    y = table.counts(roles["y"])
    group, groups, spellings = categories(table.labels(roles["group"]))
    no_group = [fold(name) in NOT_NUMBERS or re.fullmatch(r"#\D.*", name) for name in groups]
    table.refuse(np.array(no_group, bool)[group], roles["group"], "{value} names no group")
    design = {"intercept": np.ones(len(table))}
    if "covariates" in roles.chosen:
        for name in filter(str.strip, roles.chosen["covariates"].split(",")):
            column = roles.named("covariates", name)
            design[table.header[column]] = table.numbers(column)
    else:
        base, treated = np.log(table.positive(roles["Base"]) / 4), table.numbers(roles["Trt"])
        design |= {
            "log(Base/4)": base,
            "Trt": treated,
            "Trt*log(Base/4)": treated * base,
            "log(Age)": np.log(table.positive(roles["Age"])),
            "V4": table.numbers(roles["V4"]),
        }
    return Dataset(
        {"y": y, "X": np.column_stack(list(design.values())), "group": group},
        {"group": groups, "coefficient": list(design)},
        reading_notes(table, f"{counted(len(groups), 'group')}; beta is {', '.join(design)}")
        + spellings,
    )


def pymc_model(dataset: Dataset, priors: Any) -> pm.Model:
    """The model in PyMC, written from its definition and not from the samplers."""
    import pymc as pm
    import pytensor.tensor as pt

    from crosscheck.catalog.pymc_parts import sd_with_gamma_precision

    data = dataset.data
    with pm.Model() as model:
        design, group = pm.Data("X", data["X"]), pm.Data("group", data["group"])
        beta = pm.Normal("beta", 0, priors.beta_sd, shape=data["X"].shape[1])
        sigma_b = sd_with_gamma_precision("sigma_b", priors.tau_shape, priors.tau_rate)
        b = pm.Normal("b", 0, sigma_b, shape=int(data["group"].max()) + 1)
        pm.Poisson("y", pt.exp(design @ beta + b[group]), observed=data["y"])
    return model


def published() -> pd.DataFrame:
    """JAGS's results, under our names."""
    nodes = ["alpha0", "alpha.Base", "alpha.Trt", "alpha.BT", "alpha.Age", "alpha.V4"]
    labels = {node: f"beta[{i}]" for i, node in enumerate(nodes)} | {"sigma.b1": "sigma_b"}
    return read_published("epil_published.csv", labels)


DEFINITION = Definition(
    sampler="reference_samplers.epil:sampler",
    load=load_epil,
    pymc_model=pymc_model,
    calibration_priors={"beta_sd": 0.25, "tau_shape": 8.0, "tau_rate": 2.0},
    published=published,
)
