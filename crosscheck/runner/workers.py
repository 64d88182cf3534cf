"""Local worker processes, each in a pool of its own, so that a death has exactly one cause."""

import contextlib
import ctypes
import gc
import importlib
import math
import multiprocessing.resource_tracker
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import loky
import loky.backend.resource_tracker
from loky.process_executor import BrokenProcessPool, ShutdownExecutorError, TerminatedWorkerError

from crosscheck.errors import WorkLost
from crosscheck.runner.dispatch import Dispatcher, Job, Stage

WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "PJRT_NPROC": "1",  # the threads of JAX's compiler and of its programs
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would take compiled models for a leak, and restart
}
POLL_SECONDS = 0.1
GRACE_SECONDS = 5  # for a task that is no longer wanted: about what a new worker would cost
JUST_NOW = 0.02  # seconds since a worker's last result, within which it is taken to be alive
_KILLED_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP")
_PR_SET_PDEATHSIG = 1


class CopyDiffers(Exception):
    """A worker refuses a task, since the user's code does there what it does not do here."""

    used = False  # whether that worker served an earlier run, which may have left something in it


def timed_out(timeout: float) -> WorkLost:
    return WorkLost(f"a task ran past the time-out of {timeout:g} s: it may hang")


class LocalWorkers:
    def __init__(self, jobs: int) -> None:
        self.jobs, self.closed = jobs, False
        self._modules = ["crosscheck.runner.work", "crosscheck.checks", "numba"]
        self._slots = [_Slot(self._modules) for _ in range(jobs)]
        self._dispatcher, self._lock = Dispatcher(jobs), threading.Lock()
        # Only these threads start workers: Linux ends a worker with the thread that started it.
        self._threads = ThreadPoolExecutor(jobs, "crosscheck-worker", _block_interrupts)
        list(self._threads.map(_Slot.start, self._slots))
        # Hooks of `atexit` come too late, after those of the pools have waited for every task.
        threading._register_atexit(self.close)  # type: ignore[attr-defined]

    def preload(self, module: str) -> None:
        """Each worker imports it now, and so will any that replaces one."""
        with self._lock:
            if module not in self._modules and not self.closed:
                self._modules.append(module)
                for slot in self._slots:
                    self._threads.submit(slot.start)

    def submit[T](self, task: Callable[[], T], timeout: float, stage: Stage) -> Future[T]:
        job = Job(task, timeout, stage)
        with self._lock:
            if self.closed:
                raise RuntimeError("they were shut down")
            self._dispatcher.waiting.append(job)
        self._dispatch()
        return job.future

    def close(self) -> None:
        with self._lock:
            self.closed = True
            while self._dispatcher.waiting:
                self._dispatcher.waiting.pop().future.cancel()
        self._threads.shutdown(wait=False)
        for slot in self._slots:
            slot.kill(for_good=True)

    def _dispatch(self) -> None:
        with self._lock:
            while assigned := self._dispatcher.assign(time.monotonic()):
                self._threads.submit(self._serve, *assigned)

    def _serve(self, worker: int, job: Job) -> None:
        slot, settle = self._slots[worker], None
        if job.future.set_running_or_notify_cancel():
            try:
                settle = partial(job.future.set_result, self._run_afresh_if_stale(worker, job))
            except BaseException as error:
                settle = partial(job.future.set_exception, error)
        # The worker is free before the result is known, so that it gets the task that follows.
        with self._lock:
            self._dispatcher.finish(worker, time.monotonic())
            if not slot.alive:
                self._dispatcher.forget(worker)
        if settle is not None:
            settle()
        self._dispatch()

    def _run_afresh_if_stale(self, worker: int, job: Job) -> Any:
        slot = self._slots[worker]
        try:
            return self._run(slot, job)
        except CopyDiffers as refusal:
            if not refusal.used:
                raise
        slot.kill()
        with self._lock:
            self._dispatcher.forget(worker)
        return self._run(slot, job)

    def _run(self, slot: _Slot, job: Job) -> Any:
        timeout, demand = job.timeout, job.stage.demand
        try:
            pool = slot.ready()
            if demand.withdrawn:
                raise WorkLost("interrupted")
            future = pool.submit(_as_in_parent, job.task, os.getcwd(), sys.path, dict(os.environ))
            deadline = time.monotonic() + timeout
            while not wait([future], POLL_SECONDS).done:
                self._dispatch()  # time alone can make a waiting task worth starting
                grace = GRACE_SECONDS if demand.withdrawn else math.inf
                deadline = min(deadline, time.monotonic() + grace)
                if time.monotonic() > deadline or self.closed:
                    slot.kill()
                    raise WorkLost("interrupted") if self.closed else timed_out(timeout)
            result, slot.heard = future.result(), time.monotonic()
            return result
        except (BrokenProcessPool, ShutdownExecutorError) as error:
            slot.kill()
            if self.closed:
                raise WorkLost("interrupted") from None
            if not isinstance(error, TerminatedWorkerError):
                raise  # a message could not be unpickled, which is no crash
            how = _cause_of_death(error)
            if any(name in how for name in _KILLED_FROM_OUTSIDE):
                raise WorkLost(f"a worker was killed ({how}), perhaps for want of memory") from None
            raise WorkLost(f"the interpreter crashed ({how})", crashed=True) from None


def _cause_of_death(error: Exception) -> str:
    """Such as "SIGSEGV" or "exit status 3". loky gives it only in its message."""
    name, _, code = str(error).rpartition("workers are {")[2].partition(")}")[0].partition("(")
    return f"exit status {code}" if name == "EXIT" else name[:20]


class _Slot:
    def __init__(self, modules: list[str]) -> None:
        self._modules = modules
        self._pool: Any = None
        self._retired = False
        self.heard = -math.inf
        self._lock = threading.Lock()

    @property
    def alive(self) -> bool:
        return self._pool is not None

    def start(self) -> tuple[Any, Future[None]]:
        with self._lock:
            if self._retired:
                raise WorkLost("interrupted")
            self._pool = self._pool or loky.ProcessPoolExecutor(
                1, initializer=end_with_parent, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
            )
            # At first, while the parent is busy with its own imports.
            return self._pool, self._pool.submit(import_for_good, *self._modules)

    def ready(self) -> Any:
        """A pool whose worker answers, so that no task is blamed for a start or an idle death."""
        if (pool := self._pool) is not None and time.monotonic() < self.heard + JUST_NOW:
            return pool
        for _ in range(2):
            try:
                pool, imported = self.start()
                imported.result()
                return pool
            except TerminatedWorkerError as error:
                how = _cause_of_death(error)
                self.kill()
        raise WorkLost(f"a worker could not start ({how})")

    def kill(self, for_good: bool = False) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
            self._retired |= for_good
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


def close_shared_workers() -> None:
    """Ends them; the next check starts new ones."""
    if _shared is not None:
        _shared.close()


def _block_interrupts() -> None:
    """A worker inherits this, so that Ctrl-C cannot reach it while Python starts."""
    if os.name == "posix":
        multiprocessing.resource_tracker.ensure_running()  # later, its start would unblock them
        loky.backend.resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def end_with_parent(parent: int) -> None:
    """For a child process, which must not outlive the one that started it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if sys.platform == "linux":  # the thread below cannot run while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()


def import_for_good(*modules: str) -> None:
    """For a process of our own. The collector need never search the many objects made here."""
    for module in (module for module in modules if module not in sys.modules):
        gc.disable()
        try:
            importlib.import_module(module)
        finally:
            gc.freeze()
            gc.enable()


_inherited: dict[str, str] = {}


def _as_in_parent[T](
    task: Callable[[], T], folder: str, path: list[str], environment: dict[str, str]
) -> T:
    with contextlib.suppress(OSError):
        os.chdir(folder)
    sys.path[:] = path
    if environment != _inherited:
        for name in _inherited.keys() - environment.keys():
            os.environ.pop(name, None)
        os.environ.update(environment | WORKER_ENVIRONMENT)
        _inherited.clear()
        _inherited.update(environment)
    return task()
