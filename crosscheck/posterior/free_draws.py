"""What any of our own chains must do with its draws of the model's free variables."""

import contextlib
from collections.abc import Iterator

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError, SubjectFault, Unsound, WorkLost
from crosscheck.subject.subject import Subject

UNDERFLOW_STRIDE, MOST_UNDERFLOW = 4, 0.001


@contextlib.contextmanager
def own_errors(label: str) -> Iterator[None]:
    """Whatever goes wrong in our own chains is no fault of the subject's, so it raises Unsound."""
    try:
        yield
    except WorkLost as lost:
        raise WorkLost(f"in {label}'s fit, {lost.reason}") from None
    except InputError, Unsound:
        raise
    except Exception as error:
        cause = error.reason if isinstance(error, SubjectFault) else repr(error)[:300]
        raise Unsound(f"{label} could not fit the model ({cause})", "pass `reference=`") from error


def shared_part(subject: Subject, draws: Arrays) -> Arrays:
    """The variables that the subject gives."""
    derived = [name for name in subject.shared if name not in draws]
    draws = draws | subject.target.derive(derived, draws) if derived else draws
    return {name: draws[name].astype(float, copy=False) for name in subject.shared}


@np.errstate(invalid="ignore")
def nearby(subject: Subject, draws: Arrays, rng: np.random.Generator) -> Arrays:
    """Unconstrained points about half an sd from the draws."""
    return {
        name: x + (x.dtype.kind == "f") * x.std(axis=0) * rng.standard_normal(x.shape) / 2
        for name, x in subject.target.unconstrain(draws).items()
    }


def require_no_underflow(subject: Subject, draws: Arrays, whose: str) -> None:
    """Raises Unsound if the density ends only because a transform rounds onto a bound."""
    target, few = subject.target, {name: x[::UNDERFLOW_STRIDE] for name, x in draws.items()}
    points = nearby(subject, few, np.random.default_rng(0))
    ends = ~np.isfinite(target.log_density(points))
    for name, back in target.unconstrain(target.constrain(points)).items() if ends.any() else ():
        lost = (np.isfinite(points[name]) & ~np.isfinite(back)).reshape(len(ends), -1).any(axis=1)
        if (lost & ends).mean() > MOST_UNDERFLOW:
            raise Unsound(
                f"the posterior of {name} runs past the range of floating point, where "
                f"{whose}'s density ends",
                "give `exact=` values, or sound draws as `reference=`",
            )
