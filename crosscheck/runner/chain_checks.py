"""Runs together all the checks that read chains on the observed data."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from crosscheck import needs
from crosscheck.checks import convergence, drift
from crosscheck.context import Context
from crosscheck.declaration import ChainCheck
from crosscheck.draws import Draws
from crosscheck.errors import NotApplicable
from crosscheck.posterior.references import References
from crosscheck.posterior.rounds import Rounds, WrongPilot
from crosscheck.posterior.sides import describe_sides, posterior_predictive
from crosscheck.posterior.sources import GivenSource, SamplerSource, Source
from crosscheck.posterior.walkers import MovedDraws
from crosscheck.results import CheckResult, SubjectResult
from crosscheck.runner.balanced import is_balanced, pass_by_balance


def run_chain_checks(
    checks: Sequence[ChainCheck],
    context: Context,
    fitted: Callable[[], Source],
    given_label: str,
    shown: SubjectResult,
    audit: CheckResult | None,
) -> Iterator[CheckResult]:
    """A result for each check. `shown` then gets the chains' summaries, for the plots.

    `audit` is the result of `balance`, which the chains may make a pass.
    """
    balanced = convergence.CHECK in checks and is_balanced(audit, context)
    if only_looking := balanced and not any(check.resolves for check in checks):
        checks = [*checks, drift.CHECK]
    contexts, judges = {}, {}
    for check in checks:
        try:
            contexts[check] = check.prepared(context)
        except NotApplicable as obstacle:
            yield CheckResult(check.name, "skipped", str(obstacle))
    if not contexts:
        return

    given, reference = context.given, None
    source: SamplerSource | GivenSource = SamplerSource(context, given.reference is not None)
    if given.draws is not None:
        source = _given(context, given.draws, "draws", is_reference=False)
    if given.reference is not None:
        reference = _given(context, given.reference, given_label, is_reference=True)
    wanted = any(check.uses_reference for check in contexts)
    moves = any(check.moves_draws for check in contexts)
    references = References(
        reference or (fitted() if wanted else None),
        MovedDraws(context, source.pilot) if moves else None,
    )
    rounds = Rounds(context, source, references)
    results = None
    while results is None:
        schedule = rounds.schedule(scores=any(needs.gradient in check.needs for check in contexts))
        for check, its_context in contexts.items():
            try:
                judges[check.name] = check.judge(its_context, schedule)
            except NotApplicable as obstacle:
                yield CheckResult(check.name, "skipped", str(obstacle))
        with contextlib.suppress(WrongPilot):
            results = rounds.run(schedule, judges)
    if audit and balanced:
        pass_by_balance(audit, results, judges, context.settings.resolution, only_looking)
    yield from results

    resolving = {check.name for check in checks if check.resolves}
    truth = next(filter(None, (judge.truth for judge in judges.values())), None)
    compared = [result for result in results if result.name in resolving]
    shown.sides = describe_sides(
        rounds.last.leading, (source.label, rounds.against), truth, compared
    )
    shown.acceptance = rounds.last.subject.acceptance
    if context.subject.has_model:
        task = partial(posterior_predictive, context.subject, rounds.last.subject.points)
        shown.predictive = context.one("posterior predictive", task)


def _given(context: Context, draws: Draws, label: str, is_reference: bool) -> GivenSource:
    shared = {name: draws[name] for name in context.subject.shared}
    return GivenSource(context, dataclasses.replace(draws, arrays=shared), label, is_reference)
