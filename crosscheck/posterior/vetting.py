"""Where a subject and a fitted reference differ, asks whether the reference is the wrong one.

NUTS can miss a funnel's neck with no divergence and a good R-hat. Its draws then drift under our
kernel, as right ones cannot.
"""

import numpy as np

from crosscheck.posterior.comparison import Round
from crosscheck.posterior.walkers import MovedDraws
from crosscheck.stats.contrast import SCREENING_LEVEL, Contrast

LEAST_SIDING = 0.4  # of the way from the reference to the subject, for the moved draws
LEVEL = 0.01  # of giving up a right reference, which only leaves the verdict to `drift`


def differences(round: Round) -> Contrast | None:
    """The statistics in which the subject may come under suspicion, if there are any."""
    if round.reference is None or not round.trusted:
        return None
    sides = round.subject.values, round.reference.values
    whole = Contrast.between(*sides, round.measures.usable)
    suspects = whole.p_value < SCREENING_LEVEL / whole.count
    return Contrast.between(*sides, suspects) if suspects.any() else None


def drifting_reference(round: Round, walkers: MovedDraws) -> str:
    """The quantity in which the reference's draws drift towards the subject's; or ""."""
    if round.moved is None or walkers.slowest or (gap := differences(round)) is None:
        return ""
    assert round.reference is not None and round.moved.reference is not None
    theirs = round.reference.values
    way = Contrast.between(round.moved.reference.values, theirs, gap.tested).difference
    siding = np.nan_to_num(way[gap.tested] / gap.difference[gap.tested]).clip(-1, 2)
    if np.average(siding, weights=gap.t[gap.tested] ** 2) < LEAST_SIDING:
        return ""
    count = 2 * int(min(round.subject.values.ess.min(), theirs.ess.min()))
    moved = walkers.moved(round.layout, round.reference.starts, count)
    drift = Contrast.between(moved.values, theirs, gap.tested)
    p_values = drift.p_in_direction(np.sign(gap.difference))
    if p_values.min() * drift.count > LEVEL:
        return ""
    return round.layout.labels[p_values.min(axis=0).argmin()]
