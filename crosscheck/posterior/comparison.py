"""One comparison of the subject's marginals with another side's, followed from round to round."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crosscheck.names import some
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.rare_states import CommonGround, common_ground
from crosscheck.posterior.summaries import Summary
from crosscheck.results import Finding, Verdict, finite
from crosscheck.settings import MOST_ALPHA, SD_RESOLUTION
from crosscheck.stats.contrast import Contrast, Evidence
from crosscheck.stats.estimates import (
    IQR,
    MEAN,
    MEDIAN,
    OUTLIERS,
    QUANTILES,
    SD,
    STATISTICS,
    Estimates,
)
from crosscheck.stats.tails import Measures
from crosscheck.stats.tally import PROBABILITIES, Grid

MOST_PLANNED_SPREAD = 2  # times the other side's
INTERVAL_ENDS = [STATISTICS.index(name) for name in ("2.5%", "25%", "75%", "97.5%")]


@dataclass(frozen=True)
class Round:
    """Both sides' summaries of one round of chains."""

    layout: Layout
    subject: Summary
    reference: Summary | None  # None if there is no sound one
    measures: Measures
    trusted: bool  # whether the chains mix well enough for their errors to mean anything
    moved: Round | None = None  # the same, with the subject's moved draws as the reference
    memory: float = 0  # the most that such a reference keeps of a fault in the subject

    @property
    def leading(self) -> Round:
        """With the independent reference, or failing that with the moved draws."""
        return self.moved if self.reference is None and self.moved else self

    @cached_property
    def common(self) -> CommonGround | None:
        if self.reference is None or not self.trusted:
            return None
        return common_ground(self.layout, self.subject, self.reference)

    def on_common_ground(
        self, whole: Contrast, estimates: Callable[[Summary], Estimates]
    ) -> list[Contrast]:
        """The contrast that must bear out a conviction, if a side seldom enters some region."""
        if whole.p_value.min() * whole.count > MOST_ALPHA or self.common is None:
            return []
        ours, theirs = estimates(self.common.subject), estimates(self.common.reference)
        return [Contrast.between(ours, theirs, whole.tested)]


class Comparison:
    """The evidence of a difference, and the resolution reached."""

    def __init__(self, evidence: Evidence, resolution: float) -> None:
        self.evidence, self.resolution = evidence, resolution
        self.contrast: Contrast | None = None

    def update(self, round: Round, first: Estimates, second: Estimates) -> None:
        """Takes in a round's estimates of the two sides."""
        if self.evidence.failed:
            return  # keep the round that decided it
        self.round = round
        with np.errstate(all="ignore"):
            # One far draw inflates a short chain's kurtosis; the plan must not chase that.
            self._tempering = np.fmin(1, MOST_PLANNED_SPREAD * second.spread / first.spread)
        self._tempering[SD] = np.where(second.spread[SD] > 0, self._tempering[SD], 1)
        self.contrast = Contrast.between(first, second, round.measures.usable)
        also = []
        if first is round.subject.values:
            also = round.on_common_ground(self.contrast, lambda side: side.values)
        self.evidence.update(self.contrast, *also, trusted=round.trusted)

    @property
    def required(self) -> np.ndarray:
        """What a pass must resolve: not the joint quantities, which only add power."""
        layout, wanted = self.round.layout, self.round.measures.required
        required = wanted.copy()
        required[:, layout.own :] = False
        # A quartile in a funnel's flat neck is far harder to place than the moments of the log.
        logs = np.arange(len(layout.labels) - len(layout.logged), len(layout.labels))
        assert self.contrast is not None
        for moment, stand_in in ((MEAN, MEDIAN), (SD, IQR)):
            has_moment = (wanted & self.contrast.tested)[moment, logs]
            required[moment, logs] = required[stand_in, layout.logged] & has_moment
            required[stand_in, layout.logged] &= ~has_moment
        return required

    @property
    def complete(self) -> bool:
        """Whether it covers every judged quantity."""
        return self.contrast is not None and bool(self.contrast.tested[self.required].all())

    @property
    def reach(self) -> np.ndarray:
        """The resolution reached by each required statistic, and 0 for the others."""
        assert self.contrast is not None
        with np.errstate(all="ignore"):
            reach = self.evidence.detectable(self.contrast) * np.abs(self.round.measures.to_sds)
            reach /= 1 - self.round.memory
            reach *= np.sqrt(1 + self.round.layout.blur)  # rounding widens the sd, and dulls it
            reach[[SD, IQR]] *= np.sqrt(1 + self.round.layout.blur)
            reach[[SD, IQR]] = np.expm1(reach[[SD, IQR]]) / SD_RESOLUTION
        return np.where(self.required & self.contrast.tested, np.nan_to_num(reach, nan=np.inf), 0)

    @property
    def resolved(self) -> bool:
        if self.contrast is None:
            return False
        return self.round.trusted and bool(self.reach.max() <= self.resolution)

    @property
    def coarsest(self) -> str:
        """The quantity that is farthest from being resolved."""
        return self.round.layout.labels[self.reach.max(axis=0).argmax()]

    def variance_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Each side's error variances, as shares of what the resolution allows the two together."""
        assert self.contrast is not None
        reach = np.minimum(self.reach, 1e6)
        reach[[SD, IQR]] = np.log1p(SD_RESOLUTION * reach[[SD, IQR]]) / SD_RESOLUTION
        allowed = np.full_like(reach, self.resolution)
        allowed[[SD, IQR]] = np.log1p(SD_RESOLUTION * self.resolution) / SD_RESOLUTION
        used, wanted = (reach / allowed) ** 2 * self._tempering, reach > 0
        first = self.contrast.first_variance[wanted] / self.contrast.error[wanted] ** 2
        return used[wanted] * first, used[wanted] * (1 - first)

    def foreseen_shares(self, round: Round) -> tuple[np.ndarray, np.ndarray]:
        """The `variance_shares` of a round, which leaves no evidence."""
        assert round.reference is not None
        trial = Comparison(copy.copy(self.evidence), self.resolution)
        trial.update(replace(round, trusted=False), round.subject.values, round.reference.values)
        return trial.variance_shares()

    def precision(self) -> str:
        """What it could have seen, in words."""
        reach, required = float(self.reach.max()), self.required
        if not (self.round.trusted and reach < 10):
            return "none: the chains are too short for their errors to be known"
        text = f"{reach:.2g} posterior sd in any mean, {SD_RESOLUTION * reach:.1%} in any sd"
        for statistic, stands_for in ((MEDIAN, "mean"), (IQR, "sd")):
            if heavy := np.flatnonzero(required[statistic]).tolist():
                names = some([self.round.layout.labels[column] for column in heavy])
                stand_in = "median" if statistic == MEDIAN else "IQR"
                text += f"; the {stand_in} stands in for the {stands_for} of heavy-tailed {names}"
        grid, own = self.round.layout.grid, self.round.layout.own
        wanted = self.round.measures.required[:, :own]
        if logged := np.flatnonzero((wanted & ~required[:, :own]).any(axis=0)).tolist():
            names = some([self.round.layout.labels[column] for column in logged])
            text += f"; the log stands in for heavy-tailed {names}"
        loose = ~(wanted[SD] | wanted[IQR] | grid.constant[:own])
        if names := some([self.round.layout.labels[column] for column in np.flatnonzero(loose)]):
            text += f"; the sd of {names} rests on rare events and is not resolved"
        return text

    def findings(self, first: np.ndarray, second: np.ndarray, otherwise: Verdict) -> list[Finding]:
        """`first` and `second` are each side's statistics on the natural scale."""
        assert self.contrast is not None
        contrast, measures, grid = self.contrast, self.round.measures, self.round.layout.grid
        shown = measures.required.copy()
        shown[INTERVAL_ENDS] = True
        shown[OUTLIERS] = grid.constant
        convicted = self.evidence.convicted if self.evidence.failed else np.zeros_like(shown)
        precise = (self.reach.max(axis=0) <= self.resolution) & self.round.trusted
        difference = contrast.difference * measures.to_sds
        error = contrast.error * np.abs(measures.to_sds)
        # Far apart, the slope at the pilot's quantile no longer converts one into the other.
        apart = np.abs(contrast.difference[QUANTILES]) > PROBABILITIES[:, None].clip(max=0.1) / 2
        apart |= np.abs(contrast.difference[QUANTILES]) > (1 - PROBABILITIES[:, None]) / 2
        direct = (first - second)[QUANTILES] / grid.scale * measures.to_sds[MEAN]
        difference[QUANTILES] = np.where(apart & ~grid.tied, direct, difference[QUANTILES])
        findings = []
        for column, statistic in np.argwhere((contrast.tested & shown | convicted).T):
            at = statistic, column
            cleared = precise[column] and not self.evidence.suspects[at]
            verdict = "pass" if cleared and otherwise == "fail" else otherwise
            verdict = "inconclusive" if verdict == "fail" else verdict
            findings.append(
                Finding(
                    self.round.layout.labels[column],
                    "fail" if convicted[at] and otherwise == "fail" else verdict,
                    statistic=STATISTICS[statistic],
                    estimate=finite(first[at]),
                    reference=finite(second[at]),
                    difference=finite(difference[at]),
                    error=finite(error[at]),
                    p_value=finite(contrast.p_value[at]),
                )
            )
        return findings


def natural_values(summary: Summary) -> np.ndarray:
    """(statistic, quantity). The kept draws' quantiles are corrected by the tally of all draws."""
    grid, values = summary.grid, summary.values.value
    kept = np.array(summary.kept.reshape(-1, summary.kept.shape[-1]), order="F")
    if not np.isfinite(kept).all():
        np.nan_to_num(kept, copy=False)
    kept.sort(axis=0)
    cuts = grid.centre + grid.scale * grid.cuts[:-2]
    kept_below = np.transpose(
        [x.searchsorted(at, "right") for x, at in zip(kept.T, cuts.T, strict=True)]
    ) / len(kept)
    levels = np.clip(PROBABILITIES[:, None] - (values[QUANTILES] - kept_below), 0, 1)
    quantiles = np.take_along_axis(kept, (levels * (len(kept) - 1)).round().astype(int), axis=0)
    return _natural(grid, values, quantiles)


def natural_known_values(grid: Grid, known: Estimates) -> np.ndarray:
    """Quantiles by one Newton step from the pilot's."""
    step = grid.slopes * (PROBABILITIES[:, None] - known.value[QUANTILES]) * ~grid.tied
    return _natural(grid, known.value, grid.centre + grid.scale * (grid.cuts[:-2] + step))


def _natural(grid: Grid, values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    mean, sd = grid.centre + grid.scale * values[MEAN], grid.scale * np.exp(values[SD])
    return np.vstack([mean, sd, quantiles[4] - quantiles[2], quantiles, values[OUTLIERS]])
