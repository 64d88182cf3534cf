"""The connection to a Dask cluster."""

import pickle
import sys
from typing import Any

import cloudpickle

from crosscheck.errors import InputError

CONNECT_SECONDS, WORKER_SECONDS = 5, 600  # a batch queue may take a while to start a worker


def connect(address: str) -> Any:
    """A client, to be used as a context manager."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install mcmc-crosscheck's extra `cluster`"
        ) from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    if not client.nthreads():
        print(f"Waiting up to {WORKER_SECONDS} s for a Dask worker", file=sys.stderr)
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        client.close()
        raise InputError(f"the Dask scheduler at {address} has no workers") from None
    return client


def run_pickled(task: bytes) -> bytes:
    """Bytes spare a Dask scheduler, which unpickles what it is sent, from importing PyMC. And an
    executor's own pickling may reorder an array in memory, which moves the last digits of its sums.
    """
    return cloudpickle.dumps(pickle.loads(task)())
