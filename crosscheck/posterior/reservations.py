"""What the chains show, beside any difference, that bears on the worth of a comparison."""

from collections.abc import Iterator

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.moves.shifts import PROBES, locked
from crosscheck.moves.surface import Surface
from crosscheck.names import some
from crosscheck.posterior.comparison import Round
from crosscheck.posterior.layout import COARSEST_BLUR
from crosscheck.posterior.summaries import Summary
from crosscheck.stats.digits import read_digits
from crosscheck.stats.repeats import STRETCH, share_draws
from crosscheck.subject.subject import Subject

FARTHER = 1.25  # than any later draw
MOST_COMPARED = 3  # quantities


def why_agreement_is_void(subject: Subject, round: Round, against: str) -> str:
    """Why agreement would prove nothing; or ""."""
    layout, sample, reference = round.layout, round.subject, round.reference
    variables = [name for name in subject.judged if subject.variables[name].free]
    if not variables and layout.grid.constant[: layout.own].all():
        return f"nothing is judged but {some(layout.labels[: layout.own])}, which never varies"
    if coarse := [layout.labels[i] for i in np.flatnonzero(layout.blur > COARSEST_BLUR)]:
        return f"the last digit of {some(coarse)} is over 2.5 posterior sds: save more digits"
    if reference is not None and sample.given and reference.given:
        for column in np.flatnonzero(~layout.grid.constant[: layout.own])[:MOST_COMPARED]:
            ours, theirs = sample.kept[..., column], reference.kept[..., column]
            recurs = bool(layout.grid.tied[column] or read_digits({"": ours[0]}, [""]))
            same = np.array_equal(ours, theirs) and np.count_nonzero(np.diff(ours)) > STRETCH
            if same or share_draws(ours, theirs, recurs):
                return (
                    f"{against} holds the same draws of {layout.labels[column]}, so their "
                    "agreement shows nothing: use another run, with another seed"
                )
    return ""


def constant_variables(subject: Subject, round: Round) -> list[str]:
    """The judged, discrete, free variables of which no element ever changes in the subject."""
    draws = round.subject.starts
    return [
        name
        for name in subject.judged
        if subject.variables[name].free and subject.variables[name].discrete
        if draws[name].size and not np.ptp(draws[name], axis=0).any()
    ]


@np.errstate(all="ignore")
def locked_variable(subject: Subject, names: list[str], draws: Arrays) -> str:
    """Why one of these may stand still on both sides, and yet be wrong; or ""."""
    surface = Surface(subject.target)
    held = locked(surface, surface.possible(draws)[:PROBES])
    for name in (name for name in names if held[surface.discrete[name]].all()):
        return (
            f"{name} never changes, and no element of it can change alone, so nothing shows that "
            "it is right: give `exact=` values or a `reference=`, or leave it out of `variables=`"
        )
    return ""


def warm_up_left_in(round: Round, against: str) -> Iterator[str]:
    """A sentence for each side whose first draws lie far from the rest."""
    for side, whose in ((round.subject, ""), (round.reference, f" of {against}")):
        if side is not None and (found := _opening_outliers(side)):
            rows, column = found
            yield (
                f"The first {rows:,} draw{'s' * (rows > 1)}{whose} lie{'s' * (rows == 1)} far from "
                f"the rest in {round.layout.labels[column]}: drop the warm-up."
            )


def _opening_outliers(side: Summary) -> tuple[int, int] | None:
    own = side.opening.shape[1]
    later = side.kept[:, side.kept.shape[1] // 2 :, :own].reshape(-1, own)
    with np.errstate(invalid="ignore"):
        centre = np.median(later, axis=0)
        limit = FARTHER * np.abs(later - centre).max(axis=0)
        outside = (np.abs(side.opening - centre) > limit) & (limit > 0)
    rows = np.cumprod(outside, axis=0).sum(axis=0)
    return (int(rows.max()), int(rows.argmax())) if rows.any() else None
