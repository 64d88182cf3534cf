"""What every check is given."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from crosscheck.draws import Arrays, Draws
from crosscheck.errors import Unsound
from crosscheck.problem import Exact
from crosscheck.settings import Settings
from crosscheck.subject.answers import Printed
from crosscheck.subject.code import Case
from crosscheck.subject.subject import Subject


class Work(Protocol):
    """Where a check sends whatever calls the subject or evaluates the target."""

    def run[T](
        self,
        label: str,
        tasks: Sequence[Callable[[], T]],
        cpu_seconds: float = 0,
        compiles: Hashable = None,
    ) -> Iterator[T]:
        """Starts the tasks and yields their results in order. `cpu_seconds` is a forecast.

        `compiles` names what the tasks compile, so that they can go to workers that have done so.
        """


class FittedPosterior(Protocol):
    """The posterior of the observed data, according to the target's own fitter."""

    trouble: Unsound | None  # why it cannot be trusted, if that has been found

    def independent_draws(self, count: int, role: str) -> Arrays:
        """Of the free variables, chain after chain, so that batch means show any correlation."""


@dataclass(frozen=True)
class Given:
    """What the user gave beside the model and the code."""

    draws: Draws | None = None  # in place of a sampler
    reference: Draws | None = None  # in place of the fitter's
    exact: Mapping[str, Exact] | None = None
    published: Mapping[str, Printed] | None = None
    standalone: Sequence[str] = ()  # blocks
    reversible: Sequence[str] = ()


@dataclass(frozen=True)
class Context:
    """One check's view of a subject's run."""

    subject: Subject
    given: Given
    settings: Settings
    work: Work
    fitted: Callable[[], FittedPosterior]
    save_case: Callable[[Case | None], str]  # and say where, in a sentence
    keep_fits: Callable[[Any], None]  # as `report.fits`
    cache: Path | None = None
    alpha: float = 0  # this check's share
    suspected: bool = False  # whether an earlier check has failed
    calibrating: bool = False  # whether `subject` has another model than `fitted` and `given` have

    def one[T](self, label: str, task: Callable[[], T]) -> T:
        """The result of a single task."""
        (result,) = self.work.run(label, [task])
        return result
