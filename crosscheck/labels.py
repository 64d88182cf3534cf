"""The names under which quantities are reported, each with what it is the name of."""

from enum import Enum, auto


class Kind(Enum):
    """What a quantity is, which decides how a diagnosis ranks and words it."""

    ELEMENT = auto()  # of a variable, or of a quantity of the user's
    AGGREGATE = auto()  # of several elements, or anything that involves one
    DENSITY = auto()  # a log density, or a term of one
    SCORE = auto()
    SQUARE = auto()


class Label(str):
    """Prints, compares and is stored as its text. `of` is an element's variable, or the quantity
    that a score or a square is of."""

    kind: Kind
    of: str

    def __new__(cls, text: str, kind: Kind = Kind.ELEMENT, of: str = "") -> Label:
        label = super().__new__(cls, text)
        label.kind, label.of = kind, of
        return label


LOG_LIKELIHOOD = Label("log-likelihood", Kind.DENSITY)
LOG_PRIOR = Label("log-prior", Kind.DENSITY)
LOG_DENSITY = Label("log density", Kind.DENSITY)  # where it is not known as the sum of those two


def as_label(name: str) -> Label:
    """A plain name is that of an element."""
    return name if isinstance(name, Label) else Label(name)


def score_of(label: Label) -> Label:
    return Label(f"the score of {label}", Kind.SCORE, label)


def square_of(label: Label) -> Label:
    return Label(f"the square of {label}", Kind.SQUARE, label)
