"""What a subject's verdict leaves out, and why."""

import dataclasses
from collections.abc import Iterable, Sequence

from crosscheck.errors import InputError
from crosscheck.names import some
from crosscheck.results import CheckResult, Finding
from crosscheck.runner.plan import Plan
from crosscheck.subject.misspelling import refuse_misspelt
from crosscheck.subject.subject import Subject


@dataclasses.dataclass
class Coverage:
    """Gathers the unjudged variables, and notes on how the subject was read."""

    plan: Plan
    unjudged: dict[str, str] = dataclasses.field(default_factory=dict)  # variable -> why
    notes: list[str] = dataclasses.field(default_factory=list)

    def begin(self, subject: Subject, notes: Iterable[str]) -> None:
        """`subject` knows what the subject gives."""
        self.notes = list(notes)
        for name in (
            subject.target.free if subject.has_model else [*subject.variables, *self.plan.unshared]
        ):
            if name not in subject.shared and name not in subject.judged:
                self.unjudged[name] = "only one side gives it"
            elif name not in subject.covered and self.plan.settings.variables is None:
                self.unjudged[name] = "it depends on the components' labels"
            elif name not in subject.covered:
                self.unjudged[name] = "`variables` leaves it out"

    def without_recovery(self, subject: Subject) -> Subject:
        """The subject as it is, for when its draws turn out not to pin down the rest."""
        why = "only one side gives it, and it could not be worked out from the rest"
        self.unjudged |= dict.fromkeys(subject.recovered, why)
        return subject.recovering(None)

    def within_reference(self, subject: Subject) -> Subject:
        """The subject, less the variables that the user's reference lacks."""
        if (reference := self.plan.given.reference) is None:
            return subject
        if not all(name in reference for name in subject.shared):
            subject = self.without_recovery(subject)
        shared = tuple(name for name in subject.shared if name in reference)
        judged = tuple(name for name in subject.judged if name in reference)
        lacking = [name for name in subject.judged if name not in judged]
        named = subject.components.axes if subject.components else {}
        asked_for = self.plan.settings.variables is not None or named.keys() & lacking
        if not shared or (lacking and asked_for):
            raise InputError(
                f"the reference has no draws of {some(lacking or list(subject.shared))}"
            )
        slips = self.plan.reference_slips
        refuse_misspelt({name: slips[name] for name in lacking if name in slips}, "the reference")
        self.unjudged |= dict.fromkeys(lacking, "the reference does not give it")
        return subject.sharing(shared, judged, subject.implied)

    def annotate(self, results: Sequence[CheckResult]) -> None:
        """Adds them to the first of these that ran."""
        if check := next((each for each in results if each.verdict != "skipped"), None):
            check.findings += [Finding("", "skipped", note) for note in self.notes]
            for name, why in self.unjudged.items():
                check.findings.append(Finding(name, "skipped", f"{why}, so it is not judged"))
            if components := self.plan.subject.components:
                check.precision += f"; components in the order of {components.names[0]}"
            if self.unjudged:
                check.precision += f"; not judged: {some(list(self.unjudged))}"
            if self.notes:
                check.reason = " ".join([f"{check.reason.rstrip('.')}.", *self.notes[:5]])
