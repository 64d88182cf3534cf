"""Holds each worker's copy of the user's code to the original, in the main process."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from crosscheck.pickling import MOST_LOADED
from crosscheck.runner.behaviour import Behaviour, SeededCalls
from crosscheck.runner.workers import CopyDiffers

# In a worker, by the token of the calls:
_found: OrderedDict[str, Behaviour] = OrderedDict()
_differing: dict[str, list[str]] = {}


def behaviour_of_copy(calls: SeededCalls) -> Behaviour:
    """Worked out once in each worker."""
    if calls.token not in _found:
        _found[calls.token] = calls()
        while len(_found) > MOST_LOADED:
            _differing.pop(_found.popitem(last=False)[0], None)
    return _found[calls.token]


@dataclass(frozen=True)
class Original:
    """What the user's code does in the main process."""

    calls: SeededCalls
    behaviour: Behaviour

    def guard[T](self, task: Callable[[], T]) -> T:
        """Runs a task in a worker, unless the copy there behaves otherwise."""
        token = self.calls.token
        if token not in _differing:
            found = behaviour_of_copy(self.calls)
            _differing[token] = self.calls.differences_from(self.behaviour, found)
        if parts := _differing[token]:
            raise CopyDiffers(f"under one seed, {parts[0]} behaves otherwise in a worker")
        return task()
