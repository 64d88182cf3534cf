"""The work of simulation-based calibration: fit simulated data sets, and rank the truths."""

from dataclasses import dataclass, field

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError, SubjectFault
from crosscheck.labels import LOG_DENSITY, LOG_LIKELIHOOD, Kind, Label
from crosscheck.simulation.lost_fits import SuspectFit, frozen_label, is_astray
from crosscheck.simulation.prior import simulate
from crosscheck.stats.ranks import histogram, rank_among, serial_correlations
from crosscheck.stats.tally import is_rounding
from crosscheck.subject import quantities
from crosscheck.subject.code import Case, entropy_of, own_copy
from crosscheck.subject.kernel import row, with_deterministics
from crosscheck.subject.quantities import (
    as_matrix,
    joined,
    length_of,
    side_by_side,
)
from crosscheck.subject.subject import Subject

DRAWS, BINS = 63, 16  # 64 possible ranks, four to a bin
# For each kind of serial correlation between thinned draws: four or five standard errors above none
UNMIXED_CORRELATIONS = np.array([0.5, 0.6, 0.6, 0.6])[:, None, None]
RETRIES = (1, 4, 16)  # multiples of the thinning, for a fit that has not mixed
MOST_POINTWISE = 24


@dataclass(frozen=True)
class Design:
    """How the data sets of one stage of a calibration are fitted."""

    check: str
    stage: str
    thinning: int
    most_thinning: int
    chains: int = 1
    retry: bool = True
    keep: bool = False


@dataclass
class Fits:
    """Kept fits, for `check_fits`. Arrays have a row a replicate."""

    truths: Arrays
    data: Arrays
    draws: Arrays  # (replicate, thinned draw, ...)
    mixed: np.ndarray

    @classmethod
    def joined(cls, parts: list[Fits]) -> Fits:
        return cls(
            joined([part.truths for part in parts]),
            joined([part.data for part in parts]),
            joined([part.draws for part in parts]),
            np.concatenate([part.mixed for part in parts]),
        )


@dataclass
class Ranks:
    """Of some replicates. Sums are over those that mixed."""

    labels: list[Label]
    counts: np.ndarray  # (quantity, bin)
    unmixed: int
    sweeps: int
    correlation: np.ndarray  # (kind, quantity): summed serial correlations
    truths: np.ndarray  # (replicate, quantity), of the first replicates only, as are the next two
    means: np.ndarray
    variances: np.ndarray
    fits: list[Fits] = field(default_factory=list)
    suspect: list[SuspectFit] = field(default_factory=list)

    @property
    def replicates(self) -> int:
        return int(self.counts[0].sum()) + self.unmixed

    def absorb(self, other: Ranks, most_rows: int) -> Ranks:
        self.counts = self.counts + other.counts
        self.correlation = self.correlation + other.correlation
        self.unmixed, self.sweeps = self.unmixed + other.unmixed, self.sweeps + other.sweeps
        self.fits += other.fits
        self.suspect += other.suspect
        if len(self.truths) < most_rows:
            self.truths = np.vstack([self.truths, other.truths])
            self.means = np.vstack([self.means, other.means])
            self.variances = np.vstack([self.variances, other.variances])
        return self


def rank_replicates(
    subject: Subject, design: Design, first: int, count: int, given: Arrays | None
) -> Ranks:
    """With `given` posterior draws as the truths, this is posterior SBC (Säilynoja et al. 2025)."""
    rng = subject.rng(design.check, design.stage, "simulate", first)
    truths, data = (
        simulate(subject, count, rng) if given is None else _new_data(subject, given, rng)
    )
    truths = {name: truths[name] for name in subject.shared}
    fitted = [_data_to_fit(subject, data, index, given is not None) for index in range(count)]
    draws = {name: np.empty((count, DRAWS, *x.shape[1:])) for name, x in truths.items()}
    pending, sweeps, calls = np.arange(count), 0, {}
    for multiple in RETRIES if design.retry else RETRIES[:1]:
        thinning = min(design.thinning * multiple, design.most_thinning)
        for index in pending.tolist():
            chain, calls[index] = _thinned(subject, design, fitted[index], thinning, first + index)
            sweeps += calls[index].draws * design.chains
            for name, values in chain.items():
                draws[name][index] = values
        labels, judged, values = _quantities(
            subject, truths, draws, data, fitted, given is not None
        )
        correlation = serial_correlations(values[:, 1:, :judged])
        unmixed = _stuck(subject, truths, draws)
        unmixed |= (correlation > UNMIXED_CORRELATIONS).any(axis=(0, 2))
        pending = np.flatnonzero(unmixed)
        if not len(pending) or thinning == design.most_thinning:
            break
    ranked = rank_values(labels, values[~unmixed], len(pending), rng)
    ranked.sweeps, ranked.correlation = sweeps, correlation[:, ~unmixed].sum(axis=1)
    has_likelihood = given is None and LOG_LIKELIHOOD in labels
    # The pilot's fits are short, until it reaches its limit.
    slow = unmixed & (design.retry or thinning == design.most_thinning)
    for index, case in calls.items():
        likelihoods, frozen, side = values[index, :, judged - 1], "", 0.0
        astray = has_likelihood and is_astray(subject, likelihoods, case.data)
        if slow[index]:
            frozen = frozen_label(subject, row(truths, index), row(draws, index), case.data)
            if has_likelihood and subject.code.sampler is not None:  # a kernel's start is ours
                side = np.sign(likelihoods[-1] - likelihoods[0])
        if astray or slow[index]:
            ranked.suspect.append(
                SuspectFit(first + index, subject.with_start(case), astray, frozen, side)
            )
    if design.keep:
        whole = {name: np.array([each[name] for each in fitted]) for name in fitted[0]}
        ranked.fits = [Fits(*_with_all(subject, truths, whole, draws), ~unmixed)]
    return ranked


def rank_values(
    labels: list[Label], values: np.ndarray, unmixed: int, rng: np.random.Generator
) -> Ranks:
    """`values` is (replicate, the truth then its draws, quantity)."""
    truths, draws = values[:, 0], values[:, 1:]
    counts = histogram(rank_among(truths, draws, rng) * BINS // (DRAWS + 1), BINS)
    with np.errstate(all="ignore"):
        means, variances = draws.mean(axis=1), draws.var(axis=1, ddof=1)
    return Ranks(labels, counts, unmixed, 0, np.zeros(0), truths.copy(), means, variances)


def with_truths(truths: Arrays, draws: Arrays, data: Arrays) -> tuple[Arrays, Arrays]:
    """As one batch of points, each replicate's truth before its draws, and their data."""
    points = {}
    for name, values in draws.items():
        both = np.concatenate([truths[name][:, None], values], axis=1)
        points[name] = np.asfortranarray(both.reshape(-1, *both.shape[2:]))
    return points, {name: _repeated(values, DRAWS + 1) for name, values in data.items()}


def _repeated(values: np.ndarray, times: int) -> np.ndarray:
    if values.strides[0] == 0:  # the same for every replicate
        return np.broadcast_to(values[0], (len(values) * times, *values.shape[1:]))
    return np.repeat(values.T, times, axis=-1).T


def _with_all(
    subject: Subject, truths: Arrays, data: Arrays, draws: Arrays
) -> tuple[Arrays, Arrays, Arrays]:
    points, observed = with_truths(truths, draws, quantities.observed_like(subject, data) or {})
    points = with_deterministics(subject.target, quantities.typed(subject, points), observed)
    split = {n: x.reshape(-1, DRAWS + 1, *x.shape[1:]) for n, x in points.items()}
    return {n: x[:, 0] for n, x in split.items()}, data, {n: x[:, 1:] for n, x in split.items()}


def _new_data(subject: Subject, given: Arrays, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
    target = subject.target
    observed = target.simulate_data(given, rng)
    return with_deterministics(target, given), target.data_with(observed, length_of(given))


def _data_to_fit(subject: Subject, data: Arrays, index: int, augmented: bool) -> Arrays:
    new = {name: values[index, ...] for name, values in data.items()}
    if not augmented or subject.code.augment is None:
        return new
    try:
        return dict(subject.code.augment(own_copy(subject.target.data), new))
    except Exception as error:
        raise InputError(f"augment(data, new_data) must return data, but: {error!r}") from error


def _thinned(
    subject: Subject, design: Design, data: Arrays, thinning: int, replicate: int
) -> tuple[Arrays, Case]:
    """And the last call. Several chains each drop a third too, in case warm-ups were too short."""
    each = DRAWS // design.chains
    draws = thinning * (each if design.chains == 1 else each * 3 // 2)
    rows, parts = slice(draws - 1 - (each - 1) * thinning, None, thinning), []
    for chain in range(design.chains):
        rng = subject.rng(design.check, design.stage, replicate, thinning, chain)
        try:
            sampled = subject.sample(data, draws, rng, borrow=True)[0]
        except SubjectFault as fault:
            reason = f"on simulated data set {replicate}, {fault.reason}"
            raise SubjectFault(reason, fault.quantity, fault.case) from None
        parts.append({name: values[rows].copy() for name, values in sampled.items()})
    return joined(parts), Case(data, entropy_of(rng), draws)


def _quantities(
    subject: Subject,
    truths: Arrays,
    draws: Arrays,
    data: Arrays,
    fitted: list[Arrays],
    augmented: bool,
) -> tuple[list[Label], int, np.ndarray]:
    """Labels, how many of them say whether a fit has mixed, and (replicate, point, quantity)."""
    points, batch = with_truths(truths, draws, data)
    values = quantities.parameters(subject, points, batch)
    if subject.code.quantities:
        whole = {name: np.array([each[name] for each in fitted]) for name in fitted[0]}
        values |= quantities.user_quantities(subject, points, with_truths({}, {}, whole)[1])
    rows, labels = length_of(points), subject.labels(values)
    for name, derived in values.items():
        if derived.dtype.kind == "f" and not (
            name in subject.variables and subject.variables[name].free
        ):
            # Such as the sum of zero-sum effects, whose rounding differs between the two sides.
            constant = is_rounding(np.ptp(derived, axis=0), derived[0])
            values[name] = np.where(constant, derived[0], derived)
    columns = list(values.values())
    # Without a function of the data too, a sampler that returns the prior passes (Modrák 2023).
    if pointwise := quantities.pointwise_likelihood(subject, points, batch):
        total = quantities.total(pointwise)
        if augmented:
            total += quantities.total(quantities.pointwise_likelihood(subject, points))
        labels.append(LOG_LIKELIHOOD)
        columns.append(total)
    elif not (subject.target.factorises or subject.missing or augmented):
        target, observed = subject.target, quantities.observed_part(subject, batch)
        labels.append(LOG_DENSITY)
        columns.append(target.log_density(target.unconstrain(points, observed), observed))
    judged = len(labels)
    if len(names := subject.labels(pointwise)) > 1:
        chosen = np.unique(np.linspace(0, len(names) - 1, MOST_POINTWISE).astype(int))
        labels += [Label(f"{LOG_LIKELIHOOD} of {names[column]}", Kind.DENSITY) for column in chosen]
        columns.append(as_matrix(pointwise, rows)[:, chosen])
    return labels, judged, side_by_side(columns, rows).reshape(len(fitted), DRAWS + 1, -1)


def _stuck(subject: Subject, truths: Arrays, draws: Arrays) -> np.ndarray:
    """Fits in which a continuous parameter hardly moved, which a correlation cannot show."""
    stuck = np.zeros(length_of(truths), bool)
    for name, values in draws.items():
        if subject.variables[name].free and not subject.variables[name].discrete:
            rarely = np.count_nonzero(np.diff(values, axis=1), axis=1) < DRAWS // 4
            stuck |= (rarely & (values[:, -1] != truths[name])).reshape(len(stuck), -1).any(axis=1)
    return stuck
