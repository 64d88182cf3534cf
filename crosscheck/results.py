"""What a run found, as plain data that maps one to one onto report.json."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["pass", "fail", "inconclusive", "skipped"]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict of a whole, given those of its parts; ``skipped`` if no part ran."""
    present = set(verdicts)
    order: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
    return next((verdict for verdict in order if verdict in present), "skipped")


def finite(value: Any) -> float | None:
    """A number as results hold it."""
    return float(value) if math.isfinite(value) else None


@dataclass
class Finding:
    """One comparison. Numbers that do not apply, or are not finite, are ``None``."""

    quantity: str  # "att[England]", "log-likelihood"; a block's name for the kernel checks
    verdict: Verdict
    reason: str = ""
    statistic: str = ""  # "mean", "sd", "2.5%", ...
    estimate: float | None = None  # the subject's
    reference: float | None = None  # the reference's, the exact or the published value
    difference: float | None = None  # posterior sds; for "sd" and "IQR" the log of the ratio
    error: float | None = None  # standard error of `difference`
    p_value: float | None = None  # before any allowance for multiple tests


@dataclass
class CheckResult:
    """One check of one subject. A failure's `reason` is its diagnosis.

    `details` holds what the plots need:

    - ``sbc``, ``posterior_sbc``, ``reference_sbc``: ``replicates``; ``unmixed`` (fits with no
      rank); ``histograms`` {quantity: counts in equal bins}; ``ecdf_band`` [low, high], the limits
      on the cumulative count at each inner bin edge; ``coverage_levels`` and ``coverage_band``, the
      limits on the count in the central 2, 4, ... bins; ``contraction`` {quantity: 1 - posterior
      variance / prior variance}; ``recovery`` {quantity: [truths, posterior means]}. The bands
      allow for unmixed fits, and a quantity fails exactly when it leaves one.
    - ``balance``: ``blocks`` {block: {``verdict``, ``error``, ``states``, ``calls``}}; ``blamed``;
      ``plots`` {block: {``kind``: "density", "mass" or "ratio", ``label``, ``block``: [...],
      ``model``: [...], and for a draw its ``values``}}.
    - ``invariance``: ``paths``, a list of {``label``, ``replicates``: [...], ``log_evidence``:
      [...], ``log_threshold``, ``decides``: whether crossing fails the subject}; ``blamed``, the
      names of the blocks at fault; ``sweeps_to_fail``, those spent when it first failed.
    - ``balance``, ``invariance``, ``two_sample``, ``rank``: ``starts``, "prior" or "posterior".
    """

    name: str
    verdict: Verdict
    reason: str
    precision: str = ""  # what this check could have seen, in words
    resolution: float | None = None  # the shift in posterior sds that it had 95% power against
    sweeps: int = 0  # draws or kernel steps asked of the subject
    findings: list[Finding] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def withhold(self, reason: str) -> None:
        """Makes it inconclusive, since its evidence does not show what it seems to."""
        self.verdict, self.reason, self.resolution = "inconclusive", reason, None
        for finding in self.findings:
            if finding.verdict in ("pass", "fail"):
                finding.verdict = "inconclusive"


@dataclass
class Estimate:
    """One side's summary of one quantity."""

    mean: float | None
    sd: float | None
    quantiles: list[float] | None = None  # at 2.5, 25, 50, 75 and 97.5%
    mcse: float | None = None  # of the mean
    r_hat: float | None = None
    ess_bulk: float | None = None
    ess_tail: float | None = None


@dataclass
class Side:
    """The posterior according to the subject, the reference or the exact answer."""

    label: str  # "sampler", "PyMC", "exact", ...
    estimates: dict[str, Estimate] = field(default_factory=dict)
    draws: int = 0
    ess_per_second: float | None = None  # smallest over the quantities, per CPU second
    # For the few most discrepant quantities only:
    traces: dict[str, list[list[float]]] = field(default_factory=dict)  # (chain, thinned draw)
    autocorrelation: dict[str, list[float]] = field(default_factory=dict)  # lag 0, 1, ...


@dataclass
class SubjectResult:
    """Every check of one sampler."""

    name: str
    checks: list[CheckResult]
    description: str = ""
    seed: int = 0
    alpha: float = 0.0  # bound on the chance of any false alarm for this subject
    fingerprint: str = ""  # of the sampler's code, the model and the data; "" if unknown
    reference_fresh: bool = False  # whether another seed gives an independent reference
    repeat: str = ""  # the command that repeats this subject, where it differs from the run's
    seconds: float = 0.0
    sides: dict[str, Side] = field(default_factory=dict)  # "subject", "reference", "exact"
    acceptance: dict[str, float] = field(default_factory=dict)  # by block
    # Observed variable -> {"observed": values, "replicated": a few data sets of the same size}
    predictive: dict[str, dict[str, Any]] = field(default_factory=dict)
    unjudged: list[str] = field(default_factory=list)  # the variables that the verdict leaves out

    @property
    def verdict(self) -> Verdict:
        """A pass needs a check that tested the distribution to a stated resolution."""
        verdict = worst(check.verdict for check in self.checks)
        resolved = any(c.verdict == "pass" and c.resolution is not None for c in self.checks)
        return verdict if verdict == "fail" or (verdict == "pass" and resolved) else "inconclusive"


@dataclass
class RunResult:
    """One run of one or more subjects."""

    subjects: list[SubjectResult]
    seed: int = 0
    profile: str = "quick"
    command: str = ""  # repeats the run
    started: str = ""  # ISO 8601, UTC
    seconds: float = 0.0
    commit: str = ""  # of the working directory's git checkout, if there is one
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        verdict = worst(subject.verdict for subject in self.subjects)
        return "inconclusive" if verdict == "skipped" else verdict

    @property
    def false_alarm_bound(self) -> float:
        return min(1.0, sum(subject.alpha for subject in self.subjects))
