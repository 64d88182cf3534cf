"""What the subject's chains are set beside, and what takes over when that proves unsound."""

from collections.abc import Callable

from crosscheck.draws import Arrays
from crosscheck.errors import Unsound
from crosscheck.posterior.comparison import Round
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.reference import Reference
from crosscheck.posterior.sources import Request, Source
from crosscheck.posterior.summaries import Summary
from crosscheck.posterior.vetting import differences, drifting_reference
from crosscheck.posterior.walkers import MovedDraws

# Elements of the parameters and data. Beside a sound reference that agrees, moving a larger
# model's draws would double the cost of a verdict and seldom change it.
MOST_MOVED_BESIDE = 150


class References:
    """An independent reference, and the subject's moved draws. Either may be None."""

    def __init__(self, independent: Source | None, moved: MovedDraws | None) -> None:
        self.independent, self.moved = independent, moved
        self.label = independent.label if independent else ""
        self.trouble: Unsound | None = None  # of the independent one, once it is given up
        self.moved_trouble: Unsound | None = None
        self._fitted = independent if isinstance(independent, Reference) else None
        if self._fitted is not None:
            self._fitted.can_give_up = (moved or self._fitted.population).mixes

    @property
    def leading(self) -> Source | None:
        """The one that the rounds are planned for."""
        return self.independent or self.moved

    @property
    def leads(self) -> Arrays | None:
        """Where the model's own fitter went."""
        return self._fitted.visited if self._fitted else None

    def forget(self) -> None:
        """Whatever was summarised under a layout that is given up."""
        for walkers in filter(
            None, [self.moved, self._fitted.population if self._fitted else None]
        ):
            walkers.forget()

    def whole_draws(self) -> Arrays | None:
        """Some of every free variable, sound or not, for a subject that leaves some out."""
        return self.leads or (self._fitted.population.visited if self._fitted else None)

    def pilot(self) -> Arrays | None:
        """By the leading one."""
        return self._first_sound(lambda source: source.pilot()) or self._moving(
            lambda source: source.pilot()
        )

    def draw(self, layout: Layout, request: Request) -> Summary | None:
        """By the independent one."""
        return self._first_sound(lambda source: source.begin(layout, request)())

    def move(self, round: Round, request: Request) -> Summary | None:
        """The subject's draws. Beside a sound reference, it is done briefly or not at all."""
        if self.moved is None:
            return None
        target = self.moved.subject.target
        size = sum(x.size for x in (target.start | target.observed).values())
        cheap = round.trusted and target.batched and size <= MOST_MOVED_BESIDE
        doubted = request.fresh or differences(round) is not None
        if self.independent is not None and not (cheap or doubted):
            return None
        self.moved.persistent = round.trusted and self.independent is None
        return self._moving(lambda source: source.begin(round.layout, request)())

    def discredit(self, round: Round) -> bool:
        """Gives up a fit whose own draws drift towards the subject's, and says whether it has."""
        if self._fitted is None or self.independent is not self._fitted or self.moved is None:
            return False
        if not (quantity := drifting_reference(round, self.moved)):
            return False
        self.independent = None
        self.trouble = self._fitted.trouble = Unsound(
            f"{self.label}'s own draws of {quantity} drift under a kernel that keeps the posterior"
        )
        return True

    def _first_sound[T](self, call: Callable[[Source], T]) -> T | None:
        while self.independent is not None:
            try:
                return call(self.independent)
            except Unsound as trouble:
                fitted, last = self._fitted, self.independent
                self.independent = None
                if last is fitted and fitted and not (self.moved or trouble.multimodal):
                    self.independent = fitted.population
                    self.label = fitted.population.label
                else:
                    self.trouble = trouble
        return None

    def _moving[T](self, call: Callable[[Source], T]) -> T | None:
        try:
            return call(self.moved) if self.moved else None
        except Unsound as trouble:
            self.moved, self.moved_trouble = None, trouble
            return None
