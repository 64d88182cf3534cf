"""How a check declares itself. The runner knows no more of one than this."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

from crosscheck.context import Context
from crosscheck.errors import NotApplicable
from crosscheck.needs import Need
from crosscheck.posterior.judge import Judge, Schedule
from crosscheck.results import CheckResult

Excuse = Callable[[CheckResult, Context], str]  # why a right sampler might fail so too; or ""


@dataclass(frozen=True)
class Check:
    """What all checks declare. Each is one of the two kinds below."""

    name: str
    alpha_share: float  # fixed whatever is selected; 0 if it raises no random alarms
    needs: tuple[Need, ...]
    _: KW_ONLY
    default: bool = True
    default_with: str = ""  # a field of a Problem that, where it is given, makes it a default

    def prepared(self, context: Context) -> Context:
        """With this check's alpha. Raises NotApplicable for the first need that is lacking."""
        for need in self.needs:
            if reason := need(context):
                raise NotApplicable(reason)
        return replace(context, alpha=context.settings.alpha * self.alpha_share)


@dataclass(frozen=True)
class StandaloneCheck(Check):
    """One that makes its own calls of the subject."""

    run: Callable[[Context], CheckResult]
    _: KW_ONLY
    excuses: tuple[Excuse, ...] = ()  # each makes a failure inconclusive; asked in its turn
    locates: bool = False  # whether it does more once a fault is `suspected`


@dataclass(frozen=True)
class ChainCheck(Check):
    """One that reads the rounds of chains on the observed data, which all such checks share."""

    judge: Callable[[Context, Schedule], Judge]
    _: KW_ONLY
    uses_reference: bool = True
    moves_draws: bool = False  # whether the rounds must move the subject's draws with our kernel
    resolves: bool = False  # whether it states a resolution, and so can lead to a pass
