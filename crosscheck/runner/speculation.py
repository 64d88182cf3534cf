"""A check that runs before its turn, on workers that would otherwise be idle."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from crosscheck.runner.work import SubjectWork


class Speculation[T]:
    """Its result, or its error, is seen only in its turn, so running early changes no finding."""

    def __init__(self, beside: SubjectWork, turn: int, check: Callable[[SubjectWork], T]) -> None:
        self._work = beside.later(turn)
        thread = ThreadPoolExecutor(1, "crosscheck-ahead")
        self._outcome = thread.submit(self._run, check)
        thread.shutdown(wait=False)

    def _run(self, check: Callable[[SubjectWork], T]) -> T:
        try:
            return check(self._work)
        finally:
            self._work.abandon()

    def result(self) -> T:
        """Waits for it, now that its turn has come."""
        self._work.demand.turn = 0
        return self._work.scheduler.wait(self._outcome, stays=True)

    def drop(self) -> None:
        demand = self._work.demand
        demand.turn, demand.withdrawn = 0, True  # so that its queued tasks are soon refused
