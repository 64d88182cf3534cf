"""Draws that already are arrays: mappings, .npz, ArviZ objects and netCDF."""

import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from crosscheck.draws import Draws
from crosscheck.errors import InputError
from crosscheck.files import limits
from crosscheck.files.bookkeeping import DIVERGING, WARM_UP
from crosscheck.files.frames import is_ignored
from crosscheck.files.provenance import is_weight, refuse_other_output, refuse_weights
from crosscheck.names import is_default_dim, listing

NETCDF_SUFFIXES = (".nc", ".nc4", ".netcdf")
_USUAL_CHAINS = 16  # more chains than this, and than draws, is taken for swapped axes


def _numeric(source: object, arrays: Mapping[Any, Any]) -> Draws:
    draws = Draws({})
    other = []
    for key, given in arrays.items():
        name = str(key)
        try:
            values = np.ma.filled(given, np.nan) if np.ma.is_masked(given) else np.asarray(given)
            if values.dtype == object:
                values = values.astype(float)
        except TypeError, ValueError:
            raise InputError(
                f"{source}: {name!r} is not an array of numbers with chains of one length"
            ) from None
        if values.dtype.kind in "biuf" and values.ndim and values.size:
            kind = np.float64 if values.dtype.kind == "f" else np.int64
            draws.arrays[name] = values.astype(kind, copy=False)
        else:
            other.append(name)
    if other:
        draws.notes.append(f"{source}: left out {listing(other)}, not arrays of real numbers.")
    return draws


def _checked(source: object, draws: Draws, variables: Collection[str]) -> Draws:
    refuse_other_output(source, list(draws))
    if len({values.shape[:2] for values in draws.values()}) > 1:
        shapes = listing(f"{name} {values.shape}" for name, values in draws.items())
        raise InputError(f"{source}: arrays must share their axes (chain, draw), but are {shapes}")
    flags = [
        name
        for name in DIVERGING
        if name in draws and name not in variables
        if draws[name].ndim == 2 and np.isin(draws[name], (0, 1)).all()
    ]
    for name in list(draws):
        if name in flags[:1]:
            draws.diverging = draws.arrays.pop(name) != 0
            draws.divergences = int(draws.diverging.sum())
        elif is_ignored(name):
            del draws.arrays[name]
        elif not (finite := np.isfinite(draws[name])).all():
            chain, draw, *_ = np.unravel_index(finite.argmin(), finite.shape)
            raise InputError(f"{source}: {name!r} is not finite at chain {chain}, draw {draw}")
    if not draws:
        raise InputError(f"{source}: no draws")
    return draws


def from_arrays(
    source: object, arrays: Mapping[Any, Any], variables: Collection[str] = ()
) -> Draws:
    """Draws from ``{name: (chain, draw, ...)}``; a 1-d array shows that it is a single chain."""
    draws = _numeric(source, arrays)
    if any(values.ndim == 1 for values in draws.values()):
        if len(set(map(len, draws.values()))) > 1:
            return _checked(source, draws, variables)  # which says what the shapes are
        draws.arrays = {name: values[None] for name, values in draws.items()}
    chains, length = next(iter(_checked(source, draws, variables).values())).shape[:2]
    if chains > max(length, _USUAL_CHAINS):
        raise InputError(
            f"{source}: {chains:,} chains of {length} draws? Axes must be (chain, draw, ...); "
            "for a single chain use array[None]"
        )
    return draws


def _by_draw(group: Any) -> dict[str, Any]:
    return {
        str(name): variable.transpose("chain", "draw", ...)
        for name, variable in getattr(group, "data_vars", {}).items()
        if {"chain", "draw"} <= set(variable.dims)
    }


def _flagged(flags: Any, variable: Any) -> Any:
    """(chain, draw). Selecting from the posterior alone leaves sample_stats longer than it."""
    for dim in ("draw", "chain"):
        flags = flags.reindex_like(variable[dim], fill_value=False)
    return flags.any(flags.dims[2:])


def from_xarray(source: object, subject: Any, variables: Collection[str] = ()) -> Draws:
    """Draws from ArviZ's ``InferenceData`` or ``DataTree``, or from a posterior ``Dataset``."""
    posterior = getattr(subject, "posterior", subject)
    if not (found := _by_draw(posterior)):
        raise InputError(f"{source}: no posterior variables with the dimensions chain and draw")
    limits.check_limit(source, sum(v.size for v in found.values()), limits.MAX_VALUES, "values")
    stats = _by_draw(getattr(subject, "sample_stats", None))
    refuse_other_output(source, [f"{name}__" for name in stats])  # ArviZ strips the underscores
    refuse_weights(source, {n: v.values for n, v in stats.items() if is_weight(n)}, ())
    first = next(iter(found.values()))
    if any(_flagged(stats[name], first).any() for name in WARM_UP if name in stats):
        raise InputError(f"{source}: sample_stats flags some draws as warm-up; select the others")
    if "diverging" in stats:
        found["divergent__"] = _flagged(stats["diverging"], first)

    draws = _numeric(source, {name: variable.values for name, variable in found.items()})
    draws = _checked(source, draws, variables)
    if draws.diverging is None:
        draws.divergences = int(posterior.attrs.get("divergences", 0))
    for name in draws:
        draws.dims[name] = [str(dim) for dim in found[name].dims[2:]]
        axes = [_labels(found[name], dim) for dim in found[name].dims[2:]]
        if any(axes):
            draws.axes[name] = axes
    return draws


def _labels(variable: Any, dim: Any) -> list[str] | None:
    """0, 1, 2 are labels like any others, unless ArviZ made up both them and the axis's name."""
    coordinate = variable[dim].values
    counts = coordinate.dtype.kind in "iu" and (coordinate == np.arange(len(coordinate))).all()
    if counts and (dim not in variable.coords or is_default_dim(str(dim))):
        return None
    if coordinate.dtype.kind == "M":  # as pandas, and so a PyMC model's coords, print dates
        coordinate = coordinate.astype("datetime64[us]").astype(object)
    return [label.decode() if isinstance(label, bytes) else str(label) for label in coordinate]


def read_npz(path: Path, variables: Collection[str] = ()) -> Draws:
    """Arrays (chain, draw, ...) from a NumPy archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path, unpacked, limits.MAX_BYTES, "unpacked bytes")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
    except InputError:
        raise
    except Exception as error:  # damage shows in zip, zlib or NumPy's header parser
        raise InputError(f"{path}: not a readable .npz of plain arrays ({error!r:.90})") from None
    limits.check_limit(path, sum(map(np.size, arrays.values())), limits.MAX_VALUES, "values")
    return from_arrays(path, arrays, variables)


def read_netcdf(path: Path, variables: Collection[str] = ()) -> Draws:
    """Draws from a file that ArviZ or xarray wrote."""
    import xarray

    try:
        with xarray.open_datatree(path, engine="h5netcdf", decode_timedelta=False) as tree:
            return from_xarray(path, tree, variables)
    except InputError:
        raise
    except Exception as error:  # damage shows in HDF5, h5netcdf or xarray
        raise InputError(f"{path}: not a readable netCDF-4 file ({error!r:.90})") from None
