"""The subject's draws against the same draws after many steps of a kernel of ours.

That kernel keeps the model's posterior, so right draws do not drift however badly it mixes, and no
reference has to converge. Wrong ones drift as far as it forgets them, which is measured along the
slowest direction and gives the power. Related: Wang, Kasprzak & Huggins (2023).
"""

import dataclasses

from crosscheck import needs
from crosscheck.checks.agreement import Agreement
from crosscheck.context import Context
from crosscheck.declaration import ChainCheck
from crosscheck.errors import NotApplicable
from crosscheck.posterior.comparison import Comparison, Round
from crosscheck.posterior.judge import Ending, Schedule
from crosscheck.posterior.sources import several_modes
from crosscheck.results import CheckResult


class Drift(Agreement):
    """Beside a sound reference it only adds power. Without one, it sizes the rounds."""

    rests_on_reference = False
    reads_moved = True

    def __init__(self, context: Context, schedule: Schedule) -> None:
        super().__init__(context, dataclasses.replace(schedule, fresh_reference=True))
        self._round: Round | None = None
        self._leads = False

    @property
    def to_resolve(self) -> Comparison | None:
        forgets = self._round is not None and (self._round.memory < 1 or not self._round.trusted)
        return self.comparison if self._leads and forgets else None

    def update(self, round: Round) -> None:
        self._leads = round.reference is None
        if round.moved is not None:
            self._round = round.moved
            super().update(round.moved)

    def result(self, ending: Ending) -> CheckResult:
        moved = ending.references.moved
        if self._round is None or moved is None:
            raise NotApplicable(
                f"it adds little to `agreement` with {ending.against}; `checks=['drift']` runs it"
            )
        ending = dataclasses.replace(ending, against=moved.label)
        if self.failed or self.suspicious or not self._round.trusted:
            return self._result(CHECK.name, ending, settled=False)
        if moved.slowest:
            symptom = f"no drift was seen, but our kernel hardly moves {moved.slowest}"
            raise several_modes(symptom, "a narrow ridge or ")
        if self._leads and (region := moved.unvisited(ending.references.leads)):
            raise several_modes(f"the draws never go near {region}, where other chains stay")
        resolved = self.comparison.resolved and self.comparison.complete
        result = self._result(CHECK.name, ending, resolved or not self._leads)
        if result.verdict == "pass":
            result.reason = "the draws stay as they are under a kernel that keeps the posterior"
        if not self._leads:  # it has not looked for other modes
            result.resolution = None
        return result


CHECK = ChainCheck(
    "drift",
    0.1,
    (needs.model, needs.every_free_variable),
    Drift,
    uses_reference=False,
    moves_draws=True,
    resolves=True,
)
