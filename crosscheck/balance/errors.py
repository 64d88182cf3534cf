"""What stops an audit."""

import contextlib
from collections.abc import Iterator


class Unauditable(Exception):
    """A block or a move can be called neither balanced nor wrong. The message says why."""


class Unsettled(Unauditable):
    """The kernel's chain is still on its way to the posterior."""


class TooCostly(Unauditable):
    """The block has been called as often as its audit may."""


@contextlib.contextmanager
def numerically() -> Iterator[None]:
    """A block may do anything, and a singular or empty matrix of ours must not end the run."""
    try:
        yield
    except (ArithmeticError, IndexError, ValueError) as error:
        raise Unauditable(f"its audit broke down with {type(error).__name__}: {error}") from error
