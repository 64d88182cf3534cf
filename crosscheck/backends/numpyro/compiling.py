"""Runs our JAX code in double precision on one CPU thread, whatever the user has configured."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from crosscheck.draws import Arrays

MOST_ROWS, VALUES_A_CALL = 512, 2**14  # enough to outweigh the cost of a call
NARROW = 32  # values a point


@contextlib.contextmanager
def own_settings() -> Iterator[None]:
    """For this thread alone. Tracing, compiling and calling all need them."""
    with (
        jax.enable_x64(True),
        jax.default_device("cpu"),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
    ):
        yield


def on_one_thread(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compiled so that its results do not depend on the cores. Call it under `own_settings`."""
    return jax.jit(function, compiler_options={"xla_cpu_multi_thread_eigen": False} | options)


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """To be called from anywhere, with NumPy results."""
    jitted = on_one_thread(function, **options)

    def call(*args: Any) -> Any:
        with own_settings():
            return jax.tree.map(np.asarray, jitted(*args))

    return call


def batched(
    function: Callable[[Arrays], Arrays], width: int, random: bool = False
) -> Callable[[Arrays], Arrays]:
    """A function of one point, which works on about `width` values, as a function of a batch.

    JAX compiles anew for each shape, so every batch is cut or padded to one number of rows.
    """
    rows = int(np.clip(VALUES_A_CALL // width, 1, MOST_ROWS))
    # JAX's generators are long. Optimising them fully takes several times as long, and repays
    # that only after millions of draws.
    options = {"xla_backend_optimization_level": int(width > NARROW)} if random else {}
    on_rows = compiled(jax.vmap(function), **options)

    def padded(values: np.ndarray) -> np.ndarray:
        if not len(values):
            return np.zeros((rows, *values.shape[1:]), values.dtype)
        return values if len(values) == rows else values[np.arange(rows).clip(max=len(values) - 1)]

    def call(batch: Arrays) -> Arrays:
        count = len(next(iter(batch.values())))
        parts = [
            on_rows({name: padded(values[first : first + rows]) for name, values in batch.items()})
            for first in range(0, max(1, count), rows)
        ]
        return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}

    return call
