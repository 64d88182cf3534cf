"""Quantities of a two-component mixture that do not depend on its labels."""

from functools import partial
from typing import Any

from benchmarks.classics.classic import Arrays


def label_free(*names: str) -> dict[str, Any]:
    """Options that judge these variables in the order of the first."""
    quantities = {
        f"{name}_{place}": partial(_ordered, names[0], name, rank)
        for name in names
        for rank, place in enumerate(("low", "high"))
    }
    return {"variables": [], "quantities": quantities}


def _ordered(by: str, name: str, rank: int, params: Arrays, data: Arrays) -> float:
    return params[name][params[by].argsort()[rank]]
