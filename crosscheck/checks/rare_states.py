"""Regions that given draws seldom enter.

A right chain may enter a rare state once in thousands of draws, and then stay. Until it has been
there several times nothing shows how long a stay is, and it looks like a chain that lacks the
state. So a difference convicts given draws only if it remains without such regions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crosscheck.adapters.quantities import LOG_LIKELIHOOD, LOG_PRIOR, plausible
from crosscheck.checks.layout import Layout
from crosscheck.checks.summaries import Summary
from crosscheck.stats.estimates import MEDIAN

VISITS, STRETCHES = 8, 32  # so many of these parts of the draws must reach a region to know it
OVERLAP = 3
LACKING = 4  # times less often than the other side
LEAST_SEEN = 10  # of the other side's kept draws
# More than this is no rare state: as a share of the posterior, and as draws that should lie there
MOST_SHARE, MOST_DRAWS = 0.15, 10_000


@dataclass(frozen=True)
class CommonGround:
    """Both sides without the regions that one of them seldom enters."""

    subject: Summary
    reference: Summary
    region: str  # the largest of those, in words


def common_ground(layout: Layout, subject: Summary, reference: Summary) -> CommonGround | None:
    """None if there is no such region."""
    sides = subject, reference
    outside = [np.zeros(side.kept.shape[:2], bool) for side in sides]
    largest, region = 0.0, ""
    for place, (side, other) in enumerate((sides, sides[::-1])):
        if not side.given or len(side.extremes) < STRETCHES:
            continue
        excusable = _plausible(layout, other, side) if other is subject else True
        lacked = np.zeros_like(outside[1 - place])
        removed = [np.zeros_like(mask) for mask in outside]
        for sign, column, cut, share in _seldom_entered(layout, side, other):
            values = [sign * each.kept[..., column] for each in sides]
            lacked |= values[1 - place] > cut
            # A state may overlap the rest, so the tail is cut farther in than it is seen to lack.
            inner = min(cut, np.quantile(values[1 - place], 1 - min(OVERLAP * share, MOST_SHARE)))
            removed = [mask | (x > inner) for mask, x in zip(removed, values, strict=True)]
            if share > largest:
                word = "above" if sign > 0 else "below"
                largest, region = share, f"{layout.labels[column]} {word} {sign * cut:.4g}"
        removed[1 - place] &= excusable
        if (lacked & excusable).mean() <= min(MOST_SHARE, MOST_DRAWS / side.draws):
            outside = [mask | more for mask, more in zip(outside, removed, strict=True)]
    if not 0 < max(mask.mean() for mask in outside) < 0.5:
        return None
    ours_only, theirs_only = (s.only(layout, ~mask) for s, mask in zip(sides, outside, strict=True))
    return CommonGround(ours_only, theirs_only, region)


def _seldom_entered(
    layout: Layout, side: Summary, other: Summary
) -> Iterator[tuple[int, int, float, float]]:
    """Tails, as a sign, a column, where sign x value begins them, and the other side's share."""
    starts = np.arange(STRETCHES) * len(side.extremes) // STRETCHES
    bulk_tau = np.maximum(side.values.tau[MEDIAN], 1)
    for end, sign in enumerate((-1, 1)):
        values = sign * side.kept, sign * other.kept
        farthest = np.maximum.reduceat(sign * side.extremes[:, end], starts)
        found: dict[int, tuple[int, int, float, float]] = {}
        for cuts in np.sort(farthest, axis=0)[: -VISITS - 1 : -1] + 1e-9 * layout.grid.scale:
            ours, theirs = ((x > cuts).mean(axis=(0, 1)) for x in values)
            # Too few draws there, or too few visits for how well the bulk mixes
            expected = np.clip(ours, VISITS / side.draws, VISITS * bulk_tau / side.draws)
            seldom = (theirs > LACKING * expected) & (theirs * values[1][..., 0].size >= LEAST_SEEN)
            found |= {j: (sign, j, cuts[j], theirs[j]) for j in np.flatnonzero(seldom).tolist()}
        yield from found.values()


def _plausible(layout: Layout, subject: Summary, reference: Summary) -> np.ndarray | bool:
    """The model, where there is one, knows a wild draw from a state that the reference missed."""
    if LOG_PRIOR not in layout.labels:
        return True
    terms = [i for i, label in enumerate(layout.labels) if label in (LOG_LIKELIHOOD, LOG_PRIOR)]
    with np.errstate(invalid="ignore"):
        ours, theirs = (side.kept[..., terms].sum(axis=-1) for side in (subject, reference))
    return plausible(ours, theirs, layout.own)
