"""What the rounds of chains ask of a check that reads them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from crosscheck.posterior.comparison import Comparison, Round
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.references import References
from crosscheck.results import CheckResult, Verdict
from crosscheck.stats.contrast import Contrast
from crosscheck.stats.estimates import Estimates


@dataclass(frozen=True)
class Schedule:
    """What is fixed before the first round."""

    layout: Layout
    rounds: int  # at most
    fresh_subject: bool  # whether each round has new draws of the subject
    fresh_reference: bool

    @property
    def independent(self) -> bool:
        """Whether no two rounds share draws."""
        return self.fresh_subject and self.fresh_reference


@dataclass(frozen=True)
class Ending:
    """How the rounds ended, in the words that a result may need."""

    round: Round  # the last
    references: References
    against: str  # the reference's name
    advice: str  # how many draws would have been enough
    unresolved: str  # why this judge has no verdict, if it has none


class Judge(ABC):
    """Reads the last round."""

    rests_on_reference = False  # then it is dismissed, or overruled, along with a bad reference
    reads_moved = False  # whether the subject's moved draws can serve it as a reference
    truth: Estimates | None = None  # known values, to be shown beside the two sides

    def wants_more(self, round: Round) -> bool:
        """Whether to draw again, though every comparison is resolved."""
        return False

    @abstractmethod
    def result(self, ending: Ending) -> CheckResult:
        """May raise NotApplicable."""

    def overrule(self, own: CheckResult, resting: list[CheckResult]) -> None:  # noqa: B027
        """Withholds results that rest on the reference, if it has found that in doubt."""


class SequentialJudge(Judge):
    """Tests each round, and has the next confirm what it suspects."""

    comparison: Comparison | None = None

    @property
    def to_resolve(self) -> Comparison | None:
        """The comparison that the rounds must bring to its resolution."""
        return self.comparison

    @property
    @abstractmethod
    def failed(self) -> bool: ...

    @property
    @abstractmethod
    def suspicious(self) -> bool: ...

    def verdict(self, settled: bool) -> Verdict:
        """`settled` says that it has seen enough for a pass."""
        if self.failed:
            return "fail"
        return "pass" if settled and not self.suspicious else "inconclusive"

    @property
    def contrast(self) -> Contrast | None:
        """The last one tested, whose size decides that of a confirming round."""
        return self.comparison.contrast if self.comparison else None

    @abstractmethod
    def update(self, round: Round) -> None: ...
