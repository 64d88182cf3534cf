"""Posterior draws by variable, and the labels of their elements."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    import xarray

Arrays = dict[str, np.ndarray]
Axes = Sequence[Sequence[str] | None]  # each axis's labels, or None to count from 0
Dims = Sequence[str | None]  # each axis's name, where it has one


class Layout(Protocol):
    """What one draw of a variable looks like."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def axes(self) -> Axes | None: ...


def default_dims(name: str, rank: int) -> list[str]:
    """The names that ArviZ gives to axes that have none."""
    return [f"{name}_dim_{i}" for i in range(rank)]


def element_labels(name: str, shape: Sequence[int], axes: Axes | None = None) -> list[str]:
    """Labels such as ``mu``, ``theta[0,1]`` or ``att[England]``, in C order."""
    if not shape:
        return [name]
    named = axes or [None] * len(shape)
    levels = [axis or [str(i) for i in range(n)] for n, axis in zip(shape, named, strict=True)]
    return [f"{name}[{','.join(index)}]" for index in itertools.product(*levels)]


@dataclass(eq=False)
class Draws(Mapping[str, np.ndarray]):
    """A mapping ``{name: array (chain, draw, ...)}``, with what its source said about it."""

    arrays: Arrays
    axes: dict[str, Axes] = field(default_factory=dict)
    divergences: int = 0
    diverging: np.ndarray | None = None  # (chain, draw), where the source says which they were
    notes: list[str] = field(default_factory=list)  # what the reading passed over or assumed
    numbered: frozenset[str] = frozenset()  # variables put in order by numbers in column names
    dims: dict[str, Dims] = field(default_factory=dict)  # where the source names the axes

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def to_datatree(self) -> xarray.DataTree:
        """The groups ``posterior`` and, if divergences are known, ``sample_stats``."""
        import xarray

        variables = {}
        for name, values in self.items():
            named, dims = self.dims.get(name, ()), default_dims(name, values.ndim - 2)
            if len(named) == len(dims):
                dims = [given or default for given, default in zip(named, dims, strict=True)]
            axes = [None, None, *(self.axes.get(name) or [None] * (values.ndim - 2))]
            dims = ["chain", "draw", *dims]
            coords = {
                dim: np.arange(length) if axis is None else list(axis)
                for dim, axis, length in zip(dims, axes, values.shape, strict=True)
                # Numbers on a named axis would read back as its labels.
                if axis is not None or dim not in named or dim.startswith(f"{name}_dim_")
            }
            variables[name] = xarray.DataArray(values, coords, dims)
        groups = {"posterior": xarray.Dataset(variables, attrs={"divergences": self.divergences})}
        if self.diverging is not None:
            stats = {"diverging": (("chain", "draw"), self.diverging)}
            coords_of_draws = {dim: groups["posterior"][dim] for dim in ("chain", "draw")}
            groups["sample_stats"] = xarray.Dataset(stats, coords_of_draws)
        return xarray.DataTree.from_dict(groups)

    def to_arviz(self) -> Any:
        """What the installed ArviZ works on: ``InferenceData`` before 1.0, then ``DataTree``."""
        import arviz

        tree = self.to_datatree()
        return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree
