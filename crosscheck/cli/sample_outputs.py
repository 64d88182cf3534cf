"""The files that ``crosscheck sample`` writes: whether it can, and whether it may."""

import filecmp
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from crosscheck.errors import InputError
from crosscheck.files.arrays import NETCDF_SUFFIXES
from crosscheck.files.writing import check_draws_suffix, check_writable, replacing
from crosscheck.reporting.ownership import begins_with, is_recorded, record, refuse_foreign

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
# A file that opens otherwise cannot equal the new one, and so is refused before the sampling.
_OPENINGS = {".csv": "chain,draw,", ".png": ".PNG", ".svg": r"<\?xml", ".pdf": "%PDF"}
_OPENINGS |= dict.fromkeys(NETCDF_SUFFIXES, ".HDF")


def check_outputs(out: Path | None, plot: Path | None, data: str | None, force: bool) -> None:
    if out:
        check_draws_suffix(out)
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"{plot}: the name must end in one of {', '.join(PLOT_SUFFIXES)}")
    for path in filter(None, (out, plot)):
        real = os.path.realpath(path)
        if data and os.path.exists(real) and os.path.samefile(real, data):
            raise InputError(f"{path} is the data file; write elsewhere")
        if not (force or path.is_dir()):
            refuse_foreign(path.parent, {path.name: begins_with(_OPENINGS[path.suffix.lower()])})
        check_writable(path)


def save_outputs(writers: Mapping[Path, Callable[[Path], None]], force: bool) -> None:
    """Each writer fills a scratch file. If one path may not be replaced, none is."""
    with ExitStack() as stack:
        written = []
        for path, write in writers.items():
            write(scratch := stack.enter_context(replacing(path)))
            if not force:
                refuse_foreign(path.parent, {path.name: partial(_loses_nothing, scratch)})
            written.append(scratch)
        for scratch in written:
            record(scratch)


def _loses_nothing(new: Path, old: Path) -> bool:
    return is_recorded(old) or filecmp.cmp(new, old, shallow=False)
