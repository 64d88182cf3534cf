"""Tests a suspicion again on fresh starts, where the starts are drawn by MCMC.

This second test holds the level alone, and allows for both flaws of such starts:

- They are correlated. The error comes from the means of batches along their chains.
- Their law q is not quite the posterior p. A value with mean zero under p has, by Cauchy-Schwarz,
  a mean under q of at most sd_p(q / p) times its root mean square; for a shift of b posterior sds
  that factor is b. So only a drift beyond `ALLOWANCE` convicts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy  # its parts load on use

from crosscheck.context import Context
from crosscheck.results import Finding
from crosscheck.simulation.start_doubts import doubt_about_starts
from crosscheck.simulation.starts import Starts, fresh_starts

ALLOWANCE = 0.02
LOOKS = (0.5, 1.5)  # fresh starts, for each that raised the suspicion
BATCHES = 32  # of each look
LARGEST = 2  # of a suspect's values


@dataclass
class Suspect:
    """`measure` gives a value for each start, whose mean is zero for a right kernel and was
    seen to be positive."""

    measure: Callable[[Starts], np.ndarray]
    level: float
    count: int = 0  # of the fresh starts that it took
    drift: float = 0  # their mean value, in root mean squares
    p_value: float = 1  # of a drift beyond the allowance
    confirmed: bool = False
    doubt: str = "there are too few fresh starts to test that again"  # "" once it is settled

    def judge(self, looks: Sequence[np.ndarray], last: bool) -> bool:
        """Whether the values so far settle it."""
        values = np.concatenate(looks)
        batches = [batch for look in looks for batch in np.array_split(look, BATCHES)]
        sums = np.array([batch.sum() - len(batch) * values.mean() for batch in batches])
        shared = max(0, sums[1:] @ sums[:-1])  # by neighbours, as when batches are short
        variance = max(len(sums) * sums.var(ddof=1) + 2 * shared, len(values) * values.var())
        size = np.sqrt(max(np.mean(values**2), 1e-300))
        # Many small moves one way may be balanced by a large one that is yet to be seen.
        error = np.sqrt(variance + LARGEST**2) / len(values) / size
        self.count, self.drift = len(values), float(values.mean() / size)
        # The last look has the longest batches, which carry most of the variance.
        law, level = scipy.stats.t(BATCHES - 1), self.level / len(LOOKS)
        self.p_value = float(law.sf((self.drift - ALLOWANCE) / error))
        self.confirmed = self.p_value < level
        if not (self.confirmed or last or self.drift + 2 * error < 2 * ALLOWANCE):
            return False
        slight = not self.confirmed and law.sf(self.drift / error) < level
        self.doubt = "it is so slight that inexact starts could cause it" * bool(slight)
        return True

    def amend(self, finding: Finding) -> None:
        """Gives the finding that raised it the verdict of the second test."""
        finding.verdict = "fail" if self.confirmed else "inconclusive" if self.doubt else "pass"
        finding.p_value = self.p_value
        if not self.confirmed:
            finding.reason += f", but {self.doubt or 'fresh starts did not show that again'}"


def confirm(context: Context, starts: Starts, size: int, suspects: Sequence[Suspect]) -> None:
    """Judges the `suspects` that `starts` raised, in tasks of `size` starts."""
    waiting: list[tuple[Suspect, list[np.ndarray]]] = [(suspect, []) for suspect in suspects]
    counts = [max(2 * BATCHES, round(share * starts.count)) for share in LOOKS]
    for look, fresh in enumerate(fresh_starts(context, counts, starts.count) if suspects else ()):
        unsettled = []
        for suspect, looks in waiting:
            tasks = [partial(suspect.measure, part) for part in fresh.parts(size)]
            looks.append(
                np.concatenate(list(context.work.run(f"{fresh.count:,} fresh starts", tasks)))
            )
            if not suspect.judge(looks, last=look == len(LOOKS) - 1):
                unsettled.append((suspect, looks))
        if confirmed := [suspect for suspect, _ in waiting if suspect.confirmed]:
            doubt = context.one("starts", partial(doubt_about_starts, context.subject, fresh))
            for suspect in confirmed:
                suspect.confirmed, suspect.doubt = not doubt, doubt
        if not (waiting := unsettled):
            return


def confirmable_drift(starts: Starts, alpha: float) -> float:
    """The drift that is confirmed 95% of the time, if the starts are close to independent."""
    if starts.exact:
        return 0
    margin = scipy.stats.t.isf(alpha / len(LOOKS), BATCHES - 1) + 1.645
    return float(ALLOWANCE + margin / np.sqrt(sum(LOOKS) * starts.count))
