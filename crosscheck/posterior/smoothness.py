"""Whether the model's density is the integral of its gradient, which the score identity needs."""

from collections.abc import Sequence

import numpy as np
import scipy  # its parts load on use

from crosscheck.draws import Arrays
from crosscheck.subject.quantities import length_of
from crosscheck.subject.subject import Subject

LINES, STEPS = 4, 2_048
MARGIN = 0.25  # of the draws' range, by which a line runs on: a wall lies just beyond them
LEAST_JUMP, NEGLIGIBLE = 0.003, 12  # in log density; the second below a line's highest point


def is_smooth(subject: Subject, points: Arrays, columns: Sequence[int]) -> bool:
    """Along lines through some draws, in each of these unconstrained parameters.

    A jump, a wall or a wrong gradient of the user's own shows as a gap between the two.
    """
    target = subject.target
    free = target.unconstrain(points)
    names = [name for name in target.differentiable if name in subject.scored]
    elements = [(name, index) for name in names for index in np.ndindex(free[name].shape[1:])]
    for name, index in (elements[column] for column in columns):
        at = (slice(None), *index)
        margin = MARGIN * np.ptp(free[name][at])
        line = np.linspace(free[name][at].min() - margin, free[name][at].max() + margin, STEPS)
        for row in np.linspace(0, length_of(free) - 1, LINES).astype(int):
            moved = {
                n: np.repeat(values[row : row + 1], STEPS, axis=0) for n, values in free.items()
            }
            moved[name][at] = line
            _, density, gradients = target.densities(target.constrain(moved), moved, None, True)
            if not np.isfinite(density).all():
                return False
            matters = density > density.max() - NEGLIGIBLE
            rises = scipy.integrate.cumulative_trapezoid(gradients[name][at], line, initial=0)
            gaps = np.diff(density - rises) * (matters[1:] | matters[:-1])
            if not np.ptp(np.r_[0, gaps.cumsum()]) < LEAST_JUMP:
                return False
    return True
