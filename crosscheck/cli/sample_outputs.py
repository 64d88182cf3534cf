"""The files that ``crosscheck sample`` writes: whether it can, and whether it may."""

import csv
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from crosscheck.catalog import CATALOG, configure
from crosscheck.errors import InputError
from crosscheck.files.writing import check_draws_suffix, check_writable
from crosscheck.reporting.ownership import refuse_foreign

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_FULL_PRECISION = re.compile(r"[0-9.]{16}")


def check_outputs(out: Path | None, plot: Path | None, data: str | None, force: bool) -> None:
    if out:
        check_draws_suffix(out)
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"{plot}: the name must end in one of {', '.join(PLOT_SUFFIXES)}")
    for path, is_ours in ((out, _is_our_draws), (plot, _is_our_plot)):
        if path is None:
            continue
        real = os.path.realpath(path)
        if data and os.path.exists(real) and os.path.samefile(real, data):
            raise InputError(f"{path} is the data file; write elsewhere")
        if not (force or path.is_dir()):
            refuse_foreign(path.parent, {path.name: is_ours})
        check_writable(path)


def _is_our_plot(path: Path) -> bool:
    from crosscheck.cli.team_plot import is_team_plot

    return is_team_plot(path)


def _is_our_draws(path: Path) -> bool:
    return _is_our_csv(path) if path.suffix.lower() == ".csv" else _is_our_netcdf(path)


def _are_built_in(variables: Iterable[str]) -> bool:
    names = set(variables)
    problems = {entry.model: name for name, entry in CATALOG.items()}
    return any(names == set(configure(name).variables) for name in problems.values())


def _is_our_csv(path: Path) -> bool:
    """A built-in model's variables and nothing else, with every digit and every row."""
    with path.open(encoding="utf-8", newline="") as file:
        header = next(csv.reader([file.readline()]))
        if header[:2] != ["chain", "draw"]:
            return False
        head = list(itertools.islice(file, 10))
        chain, draw = -1, -1
        for line in itertools.chain(head, file):
            chain, draw = (
                (chain + 1, 0) if line.startswith(f"{chain + 1},0,") else (chain, draw + 1)
            )
            if not line.startswith(f"{chain},{draw},"):
                return False
    precise = any(map(_FULL_PRECISION.search, head))
    return precise and _are_built_in(column.partition("[")[0] for column in header[2:])


def _is_our_netcdf(path: Path) -> bool:
    """ArviZ and the samplers add attributes and groups of their own."""
    import xarray

    with xarray.open_datatree(path, engine="h5netcdf") as tree:
        posterior = tree["posterior"].to_dataset()
        bare = list(tree.children) == ["posterior"] and list(posterior.attrs) == ["divergences"]
        return bare and _are_built_in(map(str, posterior.data_vars))
