"""Posterior draws by variable, and the labels of their elements."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

Arrays = dict[str, np.ndarray]
Axes = Sequence[Sequence[str] | None]  # each axis's labels, or None to count from 0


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

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)
