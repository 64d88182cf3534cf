"""What JAX keeps for a whole process, which workers and forks must allow for.

A sampler may use JAX whatever its model is written in. Nothing here loads JAX just to ask.
"""

from collections.abc import Callable

from crosscheck.placeholders import loaded


def double_precision() -> bool | None:
    """As ``numpyro.enable_x64()`` sets it; None if JAX is not loaded."""
    jax = loaded("jax")
    return None if jax is None else bool(jax.config.jax_enable_x64)


def set_double_precision(wanted: bool | None) -> None:
    """For a worker, since the setting does not travel with the user's code."""
    if wanted is not None and wanted != bool(double_precision()):
        import jax

        jax.config.update("jax_enable_x64", wanted)


def at_next_use(call: Callable[[], object]) -> None:
    """For a fork, where JAX would wait for ever on threads that were left behind."""
    if (jax := loaded("jax")) is not None:
        jax.clear_caches()  # so that any computation must be traced, which JAX announces
        jax.monitoring.register_scalar_listener(lambda *_, **__: call())
