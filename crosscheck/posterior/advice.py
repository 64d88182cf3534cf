"""What a user can do about a comparison that gave no pass, as far as the model shows it."""

from crosscheck.draws import Arrays
from crosscheck.errors import Unsound
from crosscheck.subject.subject import Subject
from crosscheck.subject.symmetry import label_free_line
from crosscheck.target import Target


def advised(subject: Subject, reason: str, trouble: Unsound | None, draws: Arrays | None) -> str:
    """The reason, with advice. `draws` are of every free variable, and need not be sound."""
    if draws and (line := label_free_line(subject, draws)):
        return (
            f"{reason.rstrip('.')}. The components' labels can switch. To judge them in order, "
            f"add {line}"
        )
    if trouble is None:
        return reason
    if trouble.multimodal and subject.has_model and _lacks_gradient(subject.target):
        return f"{trouble.reason}. If it has one mode, give it a gradient, and bounds for any walls"
    return trouble.reason


def _lacks_gradient(target: Target) -> bool:
    continuous = {name for name, start in target.start.items() if start.dtype.kind == "f"}
    return not continuous <= set(target.differentiable)
