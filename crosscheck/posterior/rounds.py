"""Draws fresh, longer chains until the checks of the posterior are decided or out of budget."""

import dataclasses
from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from crosscheck.context import Context
from crosscheck.draws import Arrays
from crosscheck.errors import InputError, NotApplicable, SubjectFault, Unsound
from crosscheck.posterior.advice import advised
from crosscheck.posterior.comparison import Comparison, Round
from crosscheck.posterior.judge import Ending, Judge, Schedule, SequentialJudge
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.planning import Shares, draws_needed, next_requests
from crosscheck.posterior.references import References
from crosscheck.posterior.reservations import (
    constant_variables,
    locked_variable,
    warm_up_left_in,
    why_agreement_is_void,
)
from crosscheck.posterior.sources import GivenSource, Request, SamplerSource
from crosscheck.posterior.summaries import Summary
from crosscheck.results import CheckResult
from crosscheck.stats.tails import choose_measures
from crosscheck.subject.quantities import joined

FIRST_CHAIN = 1_024
ROUNDS = {2: 8, 1: 5, 0: 1}  # by the number of sides that can draw more
ROUNDS_AFTER_FAILURE = 2  # for the other checks to confirm what they suspect
ERRORS_IN_A_SHIFT = 10
LEAST_DRAWS_AT_ONE_SD = 300  # before a pass, so that a rare wild draw has its chance to show
LEAST_ESS, MOST_R_HAT = 60, 1.1  # for a round's errors to be trusted


class WrongPilot(Exception):
    """The layout came from a reference that proved far wrong, so the rounds must begin again."""


class Rounds:
    """Shows the same chains to each judge."""

    def __init__(
        self, context: Context, source: SamplerSource | GivenSource, references: References
    ) -> None:
        self.context, self.source, self.references = context, source, references
        self.settings = context.settings
        self.judges: dict[str, Judge] = {}

    def schedule(self, scores: bool) -> Schedule:
        """Runs the pilot. `scores` says whether any judge will need gradients."""
        pilot = self.references.pilot() or self.source.pilot()
        self._piloted = source = self.references.leading or self.source
        scores &= source is not self.source
        task = partial(Layout.from_pilot, self.context.subject, pilot, scores, source.extendable)
        try:
            layout = self.context.one("pilot", task)
        except SubjectFault as fault:
            if source is self.source or source is self.references.moved:
                raise
            raise InputError(f"in the reference draws, {fault.reason}") from None
        fresh = self.source.extendable, source.extendable
        return Schedule(layout, ROUNDS[sum(fresh)], *fresh)

    @property
    def against(self) -> str:
        """The name of the leading reference, or of the one that was given up."""
        leading = self.references.leading
        return leading.label if leading else self.references.label

    def run(self, schedule: Schedule, judges: Mapping[str, Judge]) -> list[CheckResult]:
        """A result for each judge, under its name."""
        self.judges = dict(judges)
        first = min(self.source.budget, FIRST_CHAIN * self.settings.chains)
        requests: tuple[Request, Request] | None = Request(first), Request(0)
        after_failure = 0
        for _ in range(schedule.rounds):
            if requests is None or after_failure > ROUNDS_AFTER_FAILURE:
                break
            self.last = self._draw(schedule.layout, *requests)
            self._require_fitting_layout()
            for judge in self._undecided:
                judge.update(self.last)
            after_failure += self._failed
            requests = self._next(requests[0].round + 1)
        return self._results(judges)

    def _require_fitting_layout(self) -> None:
        leading, sample = self.references.leading, self.last.leading.reference
        if leading is self._piloted or sample is None or self._failed:
            return
        if not self.last.layout.suits(sample.values):
            self.references.forget()
            raise WrongPilot

    @property
    def _sequential(self) -> list[SequentialJudge]:
        return [judge for judge in self.judges.values() if isinstance(judge, SequentialJudge)]

    @property
    def _undecided(self) -> list[SequentialJudge]:
        return [judge for judge in self._sequential if not judge.failed]

    @property
    def _failed(self) -> bool:
        return any(judge.failed for judge in self._sequential)

    @property
    def _comparisons(self) -> list[Comparison]:
        """Those that are still open."""
        return [judge.to_resolve for judge in self._undecided if judge.to_resolve]

    def _draw(self, layout: Layout, ours: Request, theirs: Request) -> Round:
        wait_for_subject = cache(self.source.begin(layout, ours))
        theirs = dataclasses.replace(theirs, subject=wait_for_subject)
        reference = self.references.draw(layout, self._sized(layout, theirs, moved=False))
        round = self._with_moved(_round(layout, wait_for_subject(), reference), theirs)
        if self.references.discredit(round):
            round = self._with_moved(_round(layout, round.subject, None), theirs)
        self.judges = {name: j for name, j in self.judges.items() if not self._lacks(j)}
        return round

    def _with_moved(self, round: Round, request: Request) -> Round:
        walkers, layout = self.references.moved, round.layout
        moved = self.references.move(round, self._sized(layout, request, moved=True))
        if moved is None or walkers is None:
            return round
        memory = 1 if walkers.slowest else walkers.memory.share
        beside = dataclasses.replace(_round(layout, round.subject, moved), memory=memory)
        return dataclasses.replace(round, moved=beside)

    def _sized(self, layout: Layout, request: Request, moved: bool) -> Request:
        """Lets walkers see what a trial of theirs would resolve, beside this round's subject."""
        readers = (j for j in self._undecided if (j.reads_moved if moved else j.rests_on_reference))
        comparison = next((judge.comparison for judge in readers if judge.comparison), None)

        def shares(trial: Summary) -> Shares:
            assert comparison is not None and request.subject is not None
            return comparison.foreseen_shares(_round(layout, request.subject(), trial))

        return dataclasses.replace(request, shares=shares if comparison else None)

    def _lacks(self, judge: Judge) -> Unsound | None:
        """Why the judge has nothing to set the subject beside, if it has not."""
        references = self.references
        independent = judge.rests_on_reference and references.independent
        if independent or (judge.reads_moved and references.moved):
            return None
        if judge.rests_on_reference:
            return references.trouble
        return references.moved_trouble if judge.reads_moved else None

    def _shares(self) -> list[Shares]:
        if self._comparisons or not self._sequential:
            return [comparison.variance_shares() for comparison in self._comparisons]
        # With nothing to resolve, a judge still gets the draws that it would have had.
        ess = self.last.subject.values.ess[: self.last.layout.own].min(keepdims=True)
        return [((ERRORS_IN_A_SHIFT / self.settings.resolution) ** 2 / ess, np.zeros(1))]

    def _next(self, index: int) -> tuple[Request, Request] | None:
        suspicious = any(judge.suspicious for judge in self._undecided)
        if self._failed and not suspicious:
            return None
        shares = self._shares()
        resolved = self.last.trusted and all((ours + theirs <= 1).all() for ours, theirs in shares)
        resolved &= all(comparison.resolved for comparison in self._comparisons)
        if resolved and not suspicious:
            if self.last.subject.draws < 0.9 * self._least_draws:
                return Request(self._least_draws, index), Request(0)
            if not any(judge.wants_more(self.last) for judge in self.judges.values()):
                return None
        suspicion = self._largest_t if suspicious else 0
        requests = next_requests(
            self.last.leading, shares, self.source, self.references.leading, suspicion, resolved
        )
        if requests is None:
            return None
        ours, theirs = requests
        if theirs.fresh:
            starts = joined([self.last.subject.points, self.last.subject.outliers])
            theirs = dataclasses.replace(theirs, starts=starts)
        return dataclasses.replace(ours, round=index), theirs

    @property
    def _least_draws(self) -> int:
        if not (self._sequential and self.source.extendable):
            return 0
        return int(min(LEAST_DRAWS_AT_ONE_SD / self.settings.resolution**2, self.source.budget))

    @property
    def _largest_t(self) -> float:
        contrasts = [judge.contrast for judge in self._sequential]
        return max((np.abs(each.t).max() for each in contrasts if each is not None), default=0)

    def _results(self, appointed: Mapping[str, Judge]) -> list[CheckResult]:
        advice, results, troubles = self._advice(), {}, {}
        # The tests first, since the first that has no pass carries the hints.
        for name in sorted(appointed, key=lambda n: not isinstance(appointed[n], SequentialJudge)):
            try:
                results[name] = self._result(name, appointed[name], advice)
            except Unsound as trouble:
                results[name] = CheckResult(name, "skipped", trouble.symptom)
                troubles[name] = trouble
        resting = [results[n] for n, judge in self.judges.items() if judge.rests_on_reference]
        for name, judge in self.judges.items():
            judge.overrule(results[name], resting)
        compared = [
            results[name]
            for name, judge in appointed.items()
            if isinstance(judge, SequentialJudge) and judge.comparison
        ]
        subject = self.context.subject
        if reason := why_agreement_is_void(subject, self.last, self.against) or self._frozen():
            for result in (each for each in compared if each.verdict in ("pass", "inconclusive")):
                result.withhold(reason)
        if all(result.resolution is None for result in compared):
            # What kept the last of them from a verdict is what stands in the way.
            for result in [each for each in compared if each.verdict == "skipped"][-1:]:
                if all(each.verdict in ("skipped", "pass") for each in compared):
                    result.verdict = "inconclusive"
        if doubted := [r for r in results.values() if r.verdict in ("fail", "inconclusive")]:
            self._advise(doubted[0], troubles.get(doubted[0].name))
        for result in results.values():
            result.sweeps = self.source.drawn * (result.verdict != "skipped")
        return list(results.values())

    def _result(self, name: str, judge: Judge, advice: str) -> CheckResult:
        """Raises Unsound if the judge had nothing sound to set the subject beside."""
        if trouble := self._lacks(judge):
            raise trouble
        suspicious = isinstance(judge, SequentialJudge) and judge.suspicious
        unresolved = self._why_unresolved(suspicious, advice)
        try:
            ending = Ending(self.last, self.references, self.against, advice, unresolved)
            return judge.result(ending)
        except NotApplicable as obstacle:
            return CheckResult(name, "skipped", str(obstacle))

    def _frozen(self) -> str:
        subject, draws = self.context.subject, self._whole_draws
        given, names = self.context.given, constant_variables(subject, self.last)
        if not (subject.has_model and names and draws) or given.reference or given.exact:
            return ""
        return self.context.one("constants", partial(locked_variable, subject, names, draws))

    @property
    def _whole_draws(self) -> Arrays | None:
        if self.context.subject.missing:
            return self.references.whole_draws()
        return self.last.subject.points

    def _advise(self, result: CheckResult, trouble: Unsound | None) -> None:
        subject, draws = self.context.subject, self._whole_draws
        # Exchangeable effects are symmetric too, but have one mode.
        modes = any(each and each.multimodal for each in (trouble, self.references.trouble))
        task = partial(advised, subject, result.reason, trouble, draws if modes else None)
        result.reason = self.context.one("advice", task)
        for hint in warm_up_left_in(self.last, self.against):
            result.reason = f"{result.reason.rstrip('.')}. {hint}"

    def _why_unresolved(self, suspicious: bool, advice: str) -> str:
        if self._failed:
            return "stopped early, once another check had failed"
        draws = self.last.subject.draws
        if not self.last.trusted:
            values, own = self.last.subject.values, self.last.layout.own
            if self.last.reference is not None and self.last.reference.values.ess.min() < LEAST_ESS:
                return f"{self.against} has too few effective draws for its errors to be known"
            slowest = values.ess[:own].argmin()
            return (
                f"the chains mix too badly to be judged ({self.last.layout.labels[slowest]} has "
                f"about {values.ess[slowest]:,.0f} effective draws in {draws:,}): {advice}"
            )
        if suspicious and (common := self.last.leading.common) is not None:
            return (
                f"one side seldom has {common.region}, as a right chain might if it is "
                f"slow to go there and to leave: {advice}"
            )
        if suspicious:
            return f"a difference is suspected, but not confirmed: {advice}"
        coarsest = [each.coarsest for each in self._comparisons if not each.resolved]
        where = f" in {coarsest[0]}" if coarsest else ""
        return f"no difference seen, but {draws:,} draws cannot resolve one{where}: {advice}"

    def _advice(self) -> str:
        round, reference = self.last.leading, self.references.leading
        ours, theirs = draws_needed(round, self._shares())
        if round.reference is not None and reference is not None:
            limited = theirs > reference.budget
            if limited and ours <= self.source.budget and self.last.trusted:
                return f"{self.against} needs about {theirs:,} draws; or set a coarser `resolution`"
            if limited and not reference.extendable and self.last.trusted:
                return f"about {ours:,} draws are needed, and {theirs:,} of {self.against}"
        least = "about" if self.last.trusted else "at least"
        if self.source.extendable:
            return f"{least} {ours:,} are needed; raise `max_draws` or improve the mixing"
        return f"{least} {ours:,} draws are needed, in all chains together"


def _round(layout: Layout, subject: Summary, reference: Summary | None) -> Round:
    sides = [subject, *([reference] if reference else [])]
    measures = choose_measures(layout.grid, sides[-1].values, sides[-1].kept)
    judged = np.flatnonzero(~layout.grid.constant[: layout.own])
    trusted = all(
        (side.values.ess[judged] >= LEAST_ESS).all()
        and (side.values.r_hat[judged] <= MOST_R_HAT).all()
        for side in sides
    )
    return Round(layout, subject, reference, measures, trusted)
