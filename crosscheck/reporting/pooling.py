"""Adds up the evidence of independent runs, to find a bias too small for any one of them.

Each mean and sd gives one z-score a run. Their sum is tested with the one-sided normal-mixture
e-process (Robbins 1970; Howard, Ramdas, McAuliffe & Sekhon 2021) in both directions. By Ville's
inequality the false-alarm bound holds however often the history is looked at.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import special

from crosscheck.reporting.wording import merely_adds_power
from crosscheck.results import Finding, RunResult, SubjectResult

ALPHA = 0.001  # for each version of a sampler, over all its quantities and all looks
POOLED_STATISTICS = ("mean", "sd")
# Errors are estimated, with about 100 degrees of freedom. Assuming fewer leaves a margin.
DEGREES_OF_FREEDOM = 50
# A right sampler's z-score is not centred exactly: on a skewed quantity the estimate and its
# error move together. Summed over enough runs that would be flagged, so this much is forgiven.
ALLOWED_DRIFT = 0.15
# The normal approximation is poor far in the tail, so no single run may count for more.
LARGEST_SCORE = 3.0
# Precision of the mixture over the size of the bias; it suits a drift of about 0.7 errors a run.
MIXTURE_PRECISION = 2.0

Array = NDArray[np.float64]


def log_evidence(ratios: Array) -> Array:
    """The log e-value after each run, from differences over their errors (last axis: runs)."""
    scores = np.sign(ratios) * -special.ndtri(special.stdtr(DEGREES_OF_FREEDOM, -abs(ratios)))
    total = np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE).cumsum(axis=-1)
    runs = np.arange(1, ratios.shape[-1] + 1)
    variance = runs + MIXTURE_PRECISION
    up, down = ((sign * total - ALLOWED_DRIFT * runs) / np.sqrt(variance) for sign in (1, -1))
    # Each direction has weight 1/2, which cancels the 2 in the half-normal density.
    both = np.logaddexp(up**2 / 2 + special.log_ndtr(up), down**2 / 2 + special.log_ndtr(down))
    return both + np.log(MIXTURE_PRECISION / variance) / 2


def log_threshold(streams: int, alpha: float = ALPHA) -> float:
    return float(np.log(streams / alpha))


@dataclass
class Stream:
    """One statistic of one quantity, run after run."""

    check: str
    quantity: str
    statistic: str
    runs: list[int] = field(default_factory=list)  # positions in the history
    differences: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)

    @property
    def evidence(self) -> Array:
        return log_evidence(np.divide(self.differences, self.errors))

    @property
    def pooled(self) -> Finding:
        """The precision-weighted mean difference. It describes the bias; `evidence` tests it."""
        weights = (min(self.errors) / np.array(self.errors)) ** 2
        return Finding(
            self.quantity,
            "pass",
            statistic=self.statistic,
            difference=float(np.average(self.differences, weights=weights)),
            error=float(min(self.errors) / np.sqrt(weights.sum())),
        )


@dataclass
class Pool:
    """The independent runs of one version of one sampler."""

    name: str
    fingerprint: str
    seeds: set[int] = field(default_factory=set)
    streams: dict[tuple[str, str, str], Stream] = field(default_factory=dict)
    _seen: set[tuple[float | None, ...]] = field(default_factory=set)

    def add(self, position: int, subject: SubjectResult) -> None:
        """Only the first run with a given seed counts, and only the first with given draws."""
        findings = poolable(subject)
        estimates = tuple(finding.estimate for finding in findings.values())
        if not findings or subject.seed in self.seeds or estimates in self._seen:
            return
        self.seeds.add(subject.seed)
        self._seen.add(estimates)
        for key, finding in findings.items():
            stream = self.streams.setdefault(key, Stream(*key))
            stream.runs.append(position)
            stream.differences.append(finding.difference or 0.0)
            stream.errors.append(finding.error or 0.0)

    @property
    def threshold(self) -> float:
        return log_threshold(len(self.streams))

    @property
    def strongest(self) -> Stream:
        """Of the streams that have reached the threshold, or else of all, the most suspect now."""
        evidence = {key: stream.evidence for key, stream in self.streams.items()}
        ranks = {key: (path.max() >= self.threshold, path[-1]) for key, path in evidence.items()}
        return self.streams[max(ranks, key=ranks.__getitem__)]

    @property
    def flagged(self) -> bool:
        """Whether the evidence has ever reached the threshold."""
        return bool(self.strongest.evidence.max() >= self.threshold)


def poolable(subject: SubjectResult) -> dict[tuple[str, str, str], Finding]:
    """The comparisons whose error is new in each run.

    A published table, or a reference that is reused, has the same error every time. An
    inconclusive check may have an unsound reference, or errors that cannot be trusted.
    """
    checks = ("exact", "drift", *(["agreement"] * subject.reference_fresh))
    return {
        (check.name, finding.quantity, finding.statistic): finding
        for check in subject.checks
        if check.name in checks and check.verdict in ("pass", "fail")
        if not merely_adds_power(subject, check)
        for finding in check.findings
        if finding.statistic in POOLED_STATISTICS and finding.verdict in ("pass", "fail")
        if finding.difference is not None and (finding.error or 0) > 0
    }


def pool_runs(runs: Iterable[RunResult]) -> list[Pool]:
    """`runs` must be in order of time."""
    pools: dict[tuple[str, str], Pool] = {}
    for position, run in enumerate(runs):
        for subject in run.subjects:
            if subject.fingerprint:
                key = (subject.name, subject.fingerprint)
                pools.setdefault(key, Pool(*key)).add(position, subject)
    return [pool for pool in pools.values() if pool.streams]
