"""Puts a mixture's components in order, so that what is judged does not depend on their labels."""

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.problem import Components


def in_order(components: Components, draws: Arrays) -> Arrays:
    """Those of the components' variables that `draws` holds, which must include the first."""
    first = draws[components.names[0]]
    keys = first.reshape(*first.shape[:2], -1)[..., 0]
    order = np.argsort(keys, axis=1)
    # The labels must not settle ties, which rounded or discrete values have.
    tied = (np.diff(np.take_along_axis(keys, order, axis=1), axis=1) == 0).any(axis=1)
    if tied.any():
        rest = [draws[name][tied] for name in components.names if name in draws]
        columns = np.concatenate([x.reshape(*x.shape[:2], -1) for x in rest], axis=2)
        order[tied] = np.lexsort(np.moveaxis(columns, 2, 0)[::-1])
    return {
        name: reordered(draws[name], order, axes)
        for name, axes in components.axes.items()
        if name in draws
    }


def reordered(values: np.ndarray, order: np.ndarray, axes: int) -> np.ndarray:
    """Along so many axes after the batch's. `order` is (draw, component), or one row for all."""
    for axis in range(1, axes + 1):
        shape = [len(order), *(-1 if each == axis else 1 for each in range(1, values.ndim))]
        values = np.take_along_axis(values, order.reshape(shape), axis)
    return values
