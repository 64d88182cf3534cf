"""Local worker processes, each in a pool of its own, so that a death has exactly one cause."""

import atexit
import contextlib
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import loky
from loky.process_executor import BrokenProcessPool, ShutdownExecutorError

from crosscheck.errors import WorkLost

T = TypeVar("T")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_KILLED_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP")


class LocalWorkers:
    def __init__(self, jobs: int) -> None:
        self.jobs, self.closed = jobs, False
        self._slots = [_Slot() for _ in range(jobs)]
        self._idle: queue.LifoQueue[_Slot] = queue.LifoQueue()
        for slot in self._slots:
            slot.start()
            self._idle.put(slot)
        self._threads = ThreadPoolExecutor(jobs, "crosscheck-worker")

    def submit(self, task: Callable[[], T], timeout: float | None) -> Future[T]:
        return self._threads.submit(self._run, task, timeout)

    def close(self) -> None:
        self.closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for slot in self._slots:
            slot.kill()

    def _run(self, task: Callable[[], T], timeout: float | None) -> T:
        slot = self._idle.get()
        try:
            if self.closed:
                raise WorkLost("interrupted")
            return slot.start().submit(_as_in_parent, task, os.getcwd(), sys.path).result(timeout)
        except TimeoutError:
            if timeout is None:
                raise
            slot.kill()
            raise WorkLost(f"a task ran past the time-out of {timeout:g} s: it may hang") from None
        except (BrokenProcessPool, ShutdownExecutorError) as error:
            slot.kill()
            if self.closed:
                raise WorkLost("interrupted") from None
            how = str(error).rpartition("workers are {")[2].partition("}")[0]
            if any(name in how for name in _KILLED_FROM_OUTSIDE):
                raise WorkLost(f"a worker was killed ({how}), perhaps for want of memory") from None
            raise WorkLost(f"the interpreter crashed ({how[:40]})", crashed=True) from None
        finally:
            self._idle.put(slot)


class _Slot:
    def __init__(self) -> None:
        self._pool: Any = None
        self._lock = threading.Lock()

    def start(self) -> Any:
        with self._lock:
            if self._pool is None:
                self._pool = loky.ProcessPoolExecutor(
                    1, initializer=_prepare, initargs=(os.getpid(),), env=ONE_THREAD
                )
                self._pool.submit(_import_checks)  # while the parent is busy with its own imports
            return self._pool

    def kill(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool is not None:
            pool.shutdown(wait=True, kill_workers=True)


_shared: LocalWorkers | None = None


def shared_workers(jobs: int) -> LocalWorkers:
    """They outlive a check, so that the next finds its model compiled."""
    global _shared
    if _shared is None or _shared.closed or _shared.jobs != jobs:
        close_shared_workers()
        _shared = LocalWorkers(jobs)
    return _shared


@atexit.register
def close_shared_workers() -> None:
    if _shared is not None:
        _shared.close()


def _prepare(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means

    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()


def _import_checks() -> None:
    import crosscheck.runner.subject  # noqa: F401


def _as_in_parent(task: Callable[[], T], folder: str, path: list[str]) -> T:
    with contextlib.suppress(OSError):
        os.chdir(folder)
    sys.path[:] = path
    return task()
