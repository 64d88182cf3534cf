"""Makes a call as this process would, and leaves no trace of it here.

A call of ours that filled a cache or loaded a library here would hide the user's next edit to it.
"""

import contextlib
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable
from multiprocessing import Pipe

from crosscheck.backends.numpyro import jax_process
from crosscheck.pickling import imports_undone
from crosscheck.runner.workers import end_with_parent


def without_trace[T](call: Callable[[], T], patience: float) -> T:
    """In a fork. Code that needs its threads may crash or hang in one: then it is called here."""
    if hasattr(os, "fork"):
        with contextlib.suppress(OSError, EOFError):
            return _in_fork(call, patience)
    with imports_undone():
        return call()


def _in_fork[T](call: Callable[[], T], patience: float) -> T:
    reader, writer = Pipe(duplex=False)
    parent = os.getpid()
    with reader, writer:
        for stream in (sys.stdout, sys.stderr):  # or the child would write their buffers again
            with contextlib.suppress(AttributeError, ValueError):
                stream.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of threads, which `patience` allows for
            child = os.fork()
        if child == 0:
            try:
                end_with_parent(parent)
                jax_process.at_next_use(lambda: os._exit(0))  # sooner than hang
                writer.send_bytes(pickle.dumps(call()))
            finally:
                os._exit(0)
        try:
            writer.close()
            if not reader.poll(patience):
                raise TimeoutError
            return pickle.loads(reader.recv_bytes())
        finally:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
