"""Hands the checks' tasks to this process, local workers or any executor, and shows progress."""

import collections
import contextlib
import importlib
import itertools
import os
import platform
import queue
import statistics
import threading
import time
import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import cloudpickle
import threadpoolctl
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from crosscheck.backends.numpyro import jax_process
from crosscheck.errors import InputError, WorkLost
from crosscheck.pickling import forget_edited_modules
from crosscheck.reporting.wording import printable
from crosscheck.runner.behaviour import ERRATIC, Behaviour, SeededCalls
from crosscheck.runner.cluster import run_pickled
from crosscheck.runner.copies import Original, behaviour_of_copy
from crosscheck.runner.dispatch import Demand, Stage
from crosscheck.runner.forking import without_trace
from crosscheck.runner.scheduling import Placement
from crosscheck.runner.workers import POLL_SECONDS, CopyDiffers, timed_out
from crosscheck.subject.code import global_generators_kept
from crosscheck.target import TASK_LOCK
from crosscheck.versions import own_source_digest

TASKS_AHEAD = 4  # for each worker; more would only hold results in memory
LEAST_PATIENCE = 10  # seconds, with a fork of this process
LONG_WAIT = 20  # seconds, from which a forecast is printed even where there is no terminal


@dataclass(frozen=True)
class _Origin:
    """What a worker that outlives a run needs to know of the next."""

    process: tuple[str, int]
    run: str
    sources: str | None  # the digest of this package, for workers that it did not start
    jax_double_precision: bool | None


class Scheduler:
    """With neither `workers` nor `executor`, each task runs here when its result is asked for."""

    def __init__(self, placement: Placement) -> None:
        self.jobs, self.timeout = placement.jobs, placement.timeout
        self.workers, self.executor = placement.workers, placement.executor
        self.contained = placement.contained
        self.stopped = threading.Event()
        self.interrupted = False  # set by the signal handler, where taking a lock is unsafe
        self._staying: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]]
        self._staying = queue.SimpleQueue()
        sources = None if self.executor is None else own_source_digest()
        self._origin = _Origin(
            _this_process(), uuid.uuid4().hex, sources, jax_process.double_precision()
        )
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

    def say(self, text: str) -> None:
        """Prints a line on stderr, above the progress bars."""
        self.progress.console.print(printable(text), markup=False, highlight=False, soft_wrap=True)

    def preload(self, module: str) -> None:
        """Has the local workers import a backend now, and not during their first task."""
        if self.workers is not None:
            self.workers.preload(module)

    def stop(self) -> None:
        self.stopped.set()
        if self.workers is not None:
            self.workers.close()

    def run_here[T](self, task: Callable[[], T]) -> T:
        """In this process, on the calling thread."""
        try:
            return run_task(task)
        finally:
            # Tested code may swallow Ctrl-C and return early; numba makes a SystemError of it.
            if self.interrupted:
                raise KeyboardInterrupt from None

    def submit[T](self, task: Callable[[], T], stays: bool, stage: Stage) -> Future[T]:
        """A task that `stays` waits for `serve`, whose thread is the one that hears Ctrl-C."""
        if self.stopped.is_set() or stage.demand.withdrawn:
            raise WorkLost("interrupted")
        if stays:
            future: Future[T] = Future()
            self._staying.put((future, task))
            return future
        sent = partial(_run_sent, task, self._origin)
        try:
            if self.workers is not None:
                return self.workers.submit(sent, self.timeout, stage)
            return self.executor.submit(run_pickled, cloudpickle.dumps(sent))
        except Exception as error:
            closed = f"the workers take no more tasks ({error})"
            raise WorkLost("interrupted" if self.stopped.is_set() else closed) from None

    def serve(self, until: Future[Any]) -> None:
        """Runs the tasks that cannot leave this process."""
        until.add_done_callback(lambda _: self._staying.put((Future(), lambda: None)))
        while not until.done():
            with contextlib.suppress(queue.Empty):
                future, task = self._staying.get(timeout=POLL_SECONDS)
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(self.run_here(task))
                    except Exception as error:
                        future.set_exception(error)
            if self.interrupted:
                raise KeyboardInterrupt

    def wait[T](self, future: Future[T], stays: bool) -> T:
        """In short waits, since an executor of the user's cannot be killed to wake us."""
        began = time.monotonic()
        while not future.done() and not self.stopped.is_set():
            if self.executor is not None and not stays and time.monotonic() > began + self.timeout:
                raise timed_out(self.timeout)
            with contextlib.suppress(TimeoutError, CancelledError):
                future.exception(POLL_SECONDS)
        if self.stopped.is_set() or self.interrupted:
            raise WorkLost("interrupted")
        if future.cancelled():
            raise WorkLost("the workers were shut down, or the connection to them was lost")
        error = future.exception()
        if type(error).__name__ == "KilledWorker":  # Dask's, which need not be installed
            raise WorkLost("a task lost its worker each time that it was tried: it may crash")
        if isinstance(error, BrokenExecutor) and self.executor is not None:
            raise WorkLost("a process of the executor crashed or was killed")
        result: Any = future.result()
        return result if stays or self.executor is None else cloudpickle.loads(result)


@dataclass
class _Whereabouts:
    """Shared by all views of one subject's work."""

    stays: bool = False  # in this process
    original: Original | None = None


class SubjectWork:
    """One subject's view of the scheduler."""

    def __init__(self, scheduler: Scheduler, name: str, in_process: bool) -> None:
        self.scheduler, self.name = scheduler, name
        self._where = _Whereabouts()
        self._started: list[collections.deque[Future[Any]]] = []
        self.demand = Demand()
        if in_process and not scheduler.in_process:
            self._stay("it cannot be pickled")

    @property
    def _stays(self) -> bool:
        return self._where.stays

    @property
    def has_spare_workers(self) -> bool:
        """An executor cannot put one task before another, nor keep a crash to the task at fault."""
        return self.scheduler.workers is not None and self.scheduler.jobs > 1 and not self._stays

    def later(self, turn: int) -> SubjectWork:
        """Another view, after the first call, for a check whose turn has not come."""
        work = SubjectWork(self.scheduler, self.name, in_process=False)
        work._where, work.demand.turn = self._where, turn
        return work

    def run[T](
        self,
        label: str,
        tasks: Sequence[Callable[[], T]],
        cpu_seconds: float = 0,
        compiles: Hashable = None,
    ) -> Iterator[T]:
        scheduler, text = self.scheduler, printable(f"{self.name}: {label}")
        seconds = cpu_seconds / self._workers_for(len(tasks))
        if foretold := seconds > LONG_WAIT:
            text += f", {_about(seconds)}"
            if scheduler.progress.disable:
                scheduler.say(text)
        timed = [partial(_timed, task) for task in tasks]
        if scheduler.in_process:
            results: Iterator[tuple[T, float]] = map(scheduler.run_here, timed)
        else:
            results = self._results(timed, compiles)
        return self._shown(text, len(tasks), results, foretold)

    def abandon(self) -> None:
        """Drops what was queued by a check that has since been decided."""
        self.demand.withdrawn = True
        for future in itertools.chain.from_iterable(self._started):
            future.cancel()
        self._started, self.demand = [], Demand()

    def _results[T](
        self, tasks: Sequence[Callable[[], T]], compiles: Hashable = None
    ) -> Iterator[T]:
        scheduler, waiting = self.scheduler, iter(tasks)
        stage = Stage(self.demand, len(tasks), compiles)
        running: collections.deque[Future[T]] = collections.deque()
        sent: collections.deque[tuple[Callable[[], T], bool]] = collections.deque()

        def start(count: int) -> None:
            for task in itertools.islice(waiting, count):
                stays, original = self._stays, self._where.original
                guarded = task if stays or original is None else partial(original.guard, task)
                running.append(scheduler.submit(guarded, stays, stage))
                sent.append((task, stays))

        start(1 if self._stays else TASKS_AHEAD * scheduler.jobs)
        self._started = [*filter(None, self._started), running]

        def results() -> Iterator[T]:
            while running:
                task, stays = sent.popleft()
                try:
                    result = scheduler.wait(running[0], stays)
                except CopyDiffers as refusal:
                    self._stay(str(refusal))
                    result = self._here(task)
                running.popleft()
                start(1)
                yield result

        return results()

    def hold_to_original(self, calls: SeededCalls, fails_if_erratic: bool) -> Behaviour:
        """From now on a worker takes a task only if `calls` give there what they give here."""
        began = time.monotonic()
        there = None if self._stays else self.try_in_worker(calls)
        patience = LEAST_PATIENCE + 3 * (time.monotonic() - began)
        call = partial(calls.beside, there)
        here = self._here(call if self._stays else partial(without_trace, call, patience))
        self._where.original = Original(calls, here)
        erratic = [part for part, outcome in here.items() if outcome == ERRATIC]
        doomed = fails_if_erratic and not {"the sampler", "the kernel"}.isdisjoint(erratic)
        if erratic and not (doomed or self.scheduler.contained):
            self._stay(f"{erratic[0]} {ERRATIC}, so no copy of it can be confirmed")
        return here

    def try_in_worker(self, calls: SeededCalls) -> Behaviour | None:
        """Before any call here, so that a hang or a crash is met where it can be survived."""
        try:
            (there,) = self._results([partial(behaviour_of_copy, calls)])
        except WorkLost, InputError:
            raise
        except Exception as error:
            self._stay(f"its copy fails in a worker ({repr(error)[:120]})")
            return None
        return there

    def _here[T](self, task: Callable[[], T]) -> T:
        return self.scheduler.wait(self.scheduler.submit(task, True, Stage(self.demand)), True)

    def _stay(self, why: str) -> None:
        if not self._stays:
            self._where.stays = True
            self.scheduler.say(f"{self.name} runs in this process, with no time-out: {why}")

    def _workers_for(self, tasks: int) -> int:
        return 1 if self._stays else min(self.scheduler.jobs, tasks or 1)

    def _shown[T](
        self, text: str, total: int, results: Iterator[tuple[T, float]], foretold: bool
    ) -> Iterator[T]:
        """The forecast is from the tasks' own times, which leave out their wait behind others."""
        progress, workers = self.scheduler.progress, self._workers_for(total)
        bar = progress.add_task(text, total=total)
        # Enough that their median is not that of the first tasks, which may include compiling.
        recent: collections.deque[float] = collections.deque(maxlen=3 * workers)
        try:
            for done, (result, seconds) in enumerate(results, 1):
                progress.advance(bar)
                recent.append(seconds)
                if len(recent) == recent.maxlen and progress.disable and not foretold:
                    left = statistics.median(recent) * (total - done) / workers
                    if foretold := left > LONG_WAIT:
                        self.scheduler.say(f"{text}, {_about(left)} more")
                yield result
        finally:
            progress.remove_task(bar)


def _timed[T](task: Callable[[], T]) -> tuple[T, float]:
    began = time.monotonic()
    return task(), time.monotonic() - began


def _about(seconds: float) -> str:
    return f"about {seconds:,.0f} s" if seconds < 120 else f"about {seconds / 60:,.0f} min"


def run_task[T](task: Callable[[], T]) -> T:
    """One at a time and on one thread, so that a result is the same wherever it is worked out."""
    with TASK_LOCK, _thread_pools().limit(limits=1), global_generators_kept():
        return task()


def _run_sent[T](task: Callable[[], T], origin: _Origin) -> T:
    with TASK_LOCK:
        _meet(origin)
        try:
            return run_task(task)
        except CopyDiffers as refusal:
            refusal.used = _meet.cache_info().currsize > 1
            raise


@cache
def _meet(origin: _Origin) -> None:
    if origin.sources not in (None, own_source_digest()):
        raise InputError("a worker runs other code of crosscheck: update and restart the workers")
    if origin.process != _this_process():
        forget_edited_modules()
        jax_process.set_double_precision(origin.jax_double_precision)


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


@cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    importlib.import_module("scipy.linalg")  # with a BLAS of its own, seen only once it is loaded
    return threadpoolctl.ThreadpoolController()
