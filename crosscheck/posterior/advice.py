"""What a user can do about a comparison that has no verdict, as far as the model shows it."""

from crosscheck.draws import Arrays
from crosscheck.errors import Unsound
from crosscheck.subject.subject import Subject
from crosscheck.subject.symmetry import label_free_line


def on_labels(subject: Subject, draws: Arrays) -> str:
    """The line to paste, if the judged variables carry a mixture's labels; or else ""."""
    line = label_free_line(subject, draws)
    return line and f"the components' labels can switch. To judge them in order, add {line}"


def fitting_reason(subject: Subject, trouble: Unsound, labels: str) -> str:
    """`labels` is what `on_labels` gave."""
    target = subject.target
    if not trouble.multimodal:
        return trouble.reason
    if labels:
        return f"{trouble.symptom}: {labels}"
    continuous = {name for name, start in target.start.items() if start.dtype.kind == "f"}
    if continuous <= set(target.differentiable):
        return trouble.reason
    return f"{trouble.reason}. If it has one mode, our chains need a gradient, and bounds for walls"
