"""Draws that already are arrays: mappings, .npz, ArviZ objects and netCDF."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from crosscheck.draws import Draws
from crosscheck.errors import InputError
from crosscheck.files import limits
from crosscheck.files.frames import DIVERGING, is_ignored
from crosscheck.files.names import listing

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
        except (TypeError, ValueError):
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


def _checked(source: object, draws: Draws) -> Draws:
    if len({values.shape[:2] for values in draws.values()}) > 1:
        shapes = listing(f"{name} {values.shape}" for name, values in draws.items())
        raise InputError(f"{source}: arrays must share their axes (chain, draw), but are {shapes}")
    for name in list(draws):
        if name in DIVERGING and draws[name].ndim == 2:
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


def from_arrays(source: object, arrays: Mapping[Any, Any]) -> Draws:
    """Draws from ``{name: (chain, draw, ...)}``; a 1-d array shows that it is a single chain."""
    draws = _numeric(source, arrays)
    if any(values.ndim == 1 for values in draws.values()):
        if len(set(map(len, draws.values()))) > 1:
            return _checked(source, draws)  # which says what the shapes are
        draws.arrays = {name: values[None] for name, values in draws.items()}
    chains, length = next(iter(_checked(source, draws).values())).shape[:2]
    if chains > max(length, _USUAL_CHAINS):
        raise InputError(
            f"{source}: {chains:,} chains of {length} draws? Axes must be (chain, draw, ...); "
            "for a single chain use array[None]"
        )
    return draws


def from_xarray(source: object, subject: Any) -> Draws:
    """Draws from ArviZ's ``InferenceData`` or ``DataTree``, or from a posterior ``Dataset``."""
    posterior = getattr(subject, "posterior", subject)
    variables = {
        str(name): variable.transpose("chain", "draw", ...)
        for name, variable in getattr(posterior, "data_vars", {}).items()
        if {"chain", "draw"} <= set(variable.dims)
    }
    if not variables:
        raise InputError(f"{source}: no posterior variables with the dimensions chain and draw")
    limits.check_limit(source, sum(v.size for v in variables.values()), limits.MAX_VALUES, "values")
    stats = getattr(subject, "sample_stats", None)
    if stats is not None and "diverging" in stats:
        # Selecting from the posterior alone leaves sample_stats longer than it.
        flags = stats["diverging"].reindex_like(posterior["draw"], fill_value=False)
        flags = flags.reindex_like(posterior["chain"], fill_value=False)
        flags = flags.any([dim for dim in flags.dims if dim not in ("chain", "draw")])
        variables["diverging"] = flags.transpose("chain", "draw")

    draws = _checked(source, _numeric(source, {name: v.values for name, v in variables.items()}))
    if draws.diverging is None:
        draws.divergences = int(posterior.attrs.get("divergences", 0))
    for name in draws:
        axes = [_labels(variables[name][dim].values) for dim in variables[name].dims[2:]]
        if any(axes):
            draws.axes[name] = axes
    return draws


def _labels(coordinate: np.ndarray) -> list[str] | None:
    if coordinate.dtype.kind in "iu" and (coordinate == np.arange(len(coordinate))).all():
        return None
    if coordinate.dtype.kind == "M":  # as pandas, and so a PyMC model's coords, print dates
        coordinate = coordinate.astype("datetime64[us]").astype(object)
    return [label.decode() if isinstance(label, bytes) else str(label) for label in coordinate]


def read_npz(path: Path) -> Draws:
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
    return from_arrays(path, arrays)


def read_netcdf(path: Path) -> Draws:
    import xarray

    try:
        with xarray.open_datatree(path, engine="h5netcdf", decode_timedelta=False) as tree:
            return from_xarray(path, tree)
    except InputError:
        raise
    except Exception as error:  # damage shows in HDF5, h5netcdf or xarray
        raise InputError(f"{path}: not a readable netCDF-4 file ({error!r:.90})") from None
