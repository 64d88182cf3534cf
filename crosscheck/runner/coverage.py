"""What a subject's verdict leaves out, and why."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import partial

from crosscheck.adapters.kernel_probe import forgotten_beside_sampler
from crosscheck.adapters.misspelling import refuse_misspelt
from crosscheck.adapters.trial import Trial
from crosscheck.checks.comparison import some
from crosscheck.checks.context import Context
from crosscheck.errors import InputError
from crosscheck.results import CheckResult, Finding
from crosscheck.runner.plan import Plan


@dataclasses.dataclass
class Coverage:
    plan: Plan
    unjudged: dict[str, str] = dataclasses.field(default_factory=dict)  # variable -> why
    notes: list[str] = dataclasses.field(default_factory=list)

    def begin(self, trial: Trial, notes: Iterable[str]) -> None:
        """`trial` knows what the subject gives."""
        self.notes = list(notes)
        for name in trial.model.free if trial.model else [*trial.variables, *self.plan.unshared]:
            if name not in trial.shared and name not in trial.judged:
                self.unjudged[name] = "only one side gives it"
            elif name not in trial.judged:
                self.unjudged[name] = "`variables` leaves it out"

    def within_reference(self, trial: Trial) -> Trial:
        """The trial, less the variables that the user's reference lacks."""
        if (reference := self.plan.reference) is None:
            return trial
        shared = tuple(name for name in trial.shared if name in reference)
        judged = tuple(name for name in trial.judged if name in reference)
        lacking = [name for name in trial.judged if name not in judged]
        if not shared or (lacking and self.plan.settings.variables is not None):
            raise InputError(f"the reference has no draws of {some(lacking or list(trial.shared))}")
        slips = self.plan.reference_slips
        refuse_misspelt({name: slips[name] for name in lacking if name in slips}, "the reference")
        self.unjudged |= dict.fromkeys(lacking, "the reference does not give it")
        return trial.sharing(shared, judged, trial.implied)

    def annotate(self, checks: Mapping[str, CheckResult]) -> None:
        """The first check that compared anything."""
        ran = [checks[name] for name in ("agreement", "exact", "sanity") if name in checks]
        if check := next((each for each in ran if each.verdict != "skipped"), None):
            check.findings += [Finding("", "skipped", note) for note in self.notes]
            for name, why in self.unjudged.items():
                check.findings.append(Finding(name, "skipped", f"{why}, so it is not judged"))
            if self.unjudged:
                check.precision += f"; not judged: {some(list(self.unjudged))}"
            if self.notes:
                check.reason = " ".join([f"{check.reason.rstrip('.')}.", *self.notes[:5]])


def unless_forgotten(invariance: CheckResult, context: Context) -> CheckResult:
    """To stand still is invariant, and beside a sampler the kernel makes no chain to show it."""
    trial = context.trial
    if (
        invariance.verdict not in ("pass", "skipped")
        or not trial.code.sampler
        or trial.code.is_ours
    ):
        return invariance
    task = partial(forgotten_beside_sampler, trial, context.settings.variables)
    if not (clauses := context.one("invariance", task)):
        return invariance
    reason = (
        f"the kernel {' and '.join(clauses[:3])}: add the missing update, "
        "or name what to judge in `variables=`"
    )
    return dataclasses.replace(invariance, verdict="inconclusive", reason=reason)
