"""Hands the checks' tasks to this process, local workers or any executor, and shows progress."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from functools import cache, partial
from typing import Any, TypeVar

import threadpoolctl
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from crosscheck.adapters.code import global_generators_kept
from crosscheck.adapters.model import PYTENSOR_LOCK
from crosscheck.errors import WorkLost
from crosscheck.reporting.wording import printable
from crosscheck.runner.scheduling import Placement

T = TypeVar("T")
TASKS_AHEAD = 4  # for each worker; more would only hold results in memory
LONG_WAIT = 20  # seconds, from which a forecast is printed even where there is no terminal


class Scheduler:
    """With neither `workers` nor `executor`, each task runs here when its result is asked for."""

    def __init__(self, placement: Placement) -> None:
        self.jobs, self.timeout = placement.jobs, placement.timeout
        self.workers, self.executor = placement.workers, placement.executor
        self.stopped = threading.Event()
        console = Console(stderr=True, force_jupyter=False)
        self.progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            redirect_stdout=False,
        )

    @property
    def in_process(self) -> bool:
        return self.workers is None and self.executor is None

    def stop(self) -> None:
        self.stopped.set()
        if self.workers is not None:
            self.workers.close()

    def submit(self, task: Callable[[], T]) -> Future[T]:
        if self.stopped.is_set():
            raise WorkLost("interrupted")
        if self.workers is None:
            return self.executor.submit(run_task, task)
        try:
            return self.workers.submit(partial(run_task, task), self.timeout)
        except RuntimeError:
            raise WorkLost("interrupted") from None  # closed since the test above

    def wait(self, future: Future[T]) -> T:
        """In short waits, since an executor of the user's cannot be killed to wake us."""
        for polls in itertools.count():
            if self.stopped.is_set():
                break
            with contextlib.suppress(TimeoutError, CancelledError):
                future.exception(0.2)
            if future.cancelled():
                break
            if future.done():
                if type(future.exception()).__name__ in ("KilledWorker", "BrokenProcessPool"):
                    raise WorkLost("a task lost its worker each time that it was tried")
                return future.result()
            if self.workers is None and self.timeout and 0.2 * polls > self.timeout:
                raise WorkLost(f"a task ran past the time-out of {self.timeout:g} s: it may hang")
        raise WorkLost("interrupted")


class SubjectWork:
    """One subject's view of the scheduler."""

    def __init__(self, scheduler: Scheduler, name: str, in_process: bool) -> None:
        self.scheduler, self.name = scheduler, name
        self._in_process = in_process or scheduler.in_process
        self._started: list[collections.deque[Future[Any]]] = []

    def run(
        self, label: str, tasks: Sequence[Callable[[], T]], cpu_seconds: float = 0
    ) -> Iterator[T]:
        scheduler, text = self.scheduler, printable(f"{self.name}: {label}")
        seconds = cpu_seconds / (1 if self._in_process else min(scheduler.jobs, len(tasks) or 1))
        if seconds > LONG_WAIT:
            text += (
                f", about {seconds:,.0f} s" if seconds < 120 else f", about {seconds / 60:,.0f} min"
            )
            if scheduler.progress.disable:
                scheduler.progress.console.print(text, markup=False, highlight=False)
        if self._in_process:
            return self._shown(text, len(tasks), map(run_task, tasks))
        waiting = iter(tasks)
        running = collections.deque(
            map(scheduler.submit, itertools.islice(waiting, TASKS_AHEAD * scheduler.jobs))
        )
        self._started = [*filter(None, self._started), running]

        def results() -> Iterator[T]:
            while running:
                result = scheduler.wait(running[0])
                running.popleft()
                running.extend(map(scheduler.submit, itertools.islice(waiting, 1)))
                yield result

        return self._shown(text, len(tasks), results())

    def abandon(self) -> None:
        """Drops what was queued by a check that has since been decided."""
        for future in itertools.chain.from_iterable(self._started):
            future.cancel()
        self._started = []

    def _shown(self, text: str, total: int, results: Iterator[T]) -> Iterator[T]:
        progress = self.scheduler.progress
        bar = progress.add_task(text, total=total)
        try:
            for result in results:
                progress.advance(bar)
                yield result
        finally:
            progress.remove_task(bar)


def run_task(task: Callable[[], T]) -> T:
    """One at a time and on one thread, so that a result is the same wherever it is worked out."""
    with PYTENSOR_LOCK, _thread_pools().limit(limits=1), global_generators_kept():
        return task()


@cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()
