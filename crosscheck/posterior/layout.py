"""The columns that both sides' draws are reduced to, fixed by a pilot sample."""

from dataclasses import dataclass

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.labels import Kind, Label
from crosscheck.stats.estimates import MEDIAN, OUTLIERS, Estimates
from crosscheck.stats.tally import VALUES_AT_ONCE, Grid
from crosscheck.stats.witnesses import NARROWEST
from crosscheck.subject import quantities
from crosscheck.subject.quantities import as_matrix, judged_quantities, length_of, side_by_side
from crosscheck.subject.subject import Subject

ALL_PAIRS_UP_TO = 24  # quantities; beyond that, each with its neighbour and its closest partner
PRODUCT_LIMIT = 2.0  # pilot sds at which the factors of a product are clipped
FEWEST_DRAWS_AT_ONCE = 256
SHORTEST_VECTOR = 3
MOST_OFF_CENTRE, MOST_OUTSIDE = 0.15, 0.02  # shares of a sample
COARSEST_BLUR = 0.55  # a last digit of 2.6 sds; beyond it, a shift may not move the rounded mean


@dataclass(frozen=True)
class Aggregate:
    """A fault too small to see in any element, such as a recentring, can be gross in these."""

    of: str  # in words
    names: tuple[str, ...]
    spread: bool = False  # or else a sum

    @property
    def label(self) -> Label:
        return Label(f"the {'spread' if self.spread else 'sum'} of {self.of}", Kind.AGGREGATE)

    def __call__(self, own: Arrays) -> np.ndarray:
        parts = [own[name].reshape(length_of(own), -1) for name in self.names]
        with np.errstate(all="ignore"):
            if self.spread:
                return parts[0].std(axis=1)
            return np.sum([part.sum(axis=1) for part in parts], axis=0)


@dataclass(frozen=True)
class Layout:
    """The columns are the judged ones, then the aggregates, `joint_quantities` and the logs."""

    labels: list[Label]
    own: int  # the judged columns: parameters and user quantities
    aggregates: list[Aggregate]
    logged: np.ndarray  # the judged columns that are positive and heavy-tailed, as a variance is
    grid: Grid
    pairs: np.ndarray  # (2, pair) of columns whose product is tallied
    score_labels: list[Label]
    score_grid: Grid | None
    blur: np.ndarray  # the variance that rounding to the draws' digits adds, over the true one
    last_digit: float  # the coarsest of any variable, in its sds

    @classmethod
    def from_pilot(cls, subject: Subject, draws: Arrays, scores: bool, partners: bool) -> Layout:
        """`partners` picks pairs by their correlation, which needs a pilot not used again."""
        stride = -(-length_of(draws) // FEWEST_DRAWS_AT_ONCE)
        few = {name: values[::stride] for name, values in draws.items()}
        exact = judged_quantities(subject, few)
        own, joint, unconstrained, _ = _quantities(subject, few, scores)
        aggregates = _aggregates(subject, own, exact)
        labels = subject.labels(own) + [each.label for each in aggregates] + subject.labels(joint)
        count, rows, score_labels = (
            len(subject.labels(own)),
            length_of(draws),
            subject.labels(unconstrained),
        )
        blur = np.zeros(len(labels))
        if subject.digits:
            before, after = (as_matrix(each, length_of(few)) for each in (exact, own))
            with np.errstate(all="ignore"):
                blur[:count] = np.nan_to_num(np.mean((after - before) ** 2, axis=0) / before.var(0))
            blur[:count] *= np.ptp(before, axis=0) > 1e-12 * np.abs(before[0])
        matrix = np.empty((rows, len(labels) + len(score_labels)), order="F")
        for start in range(0, rows, step := draws_at_once(matrix.shape[1])):
            part = {name: values[start : start + step] for name, values in draws.items()}
            own, joint, free, _ = _quantities(subject, part, scores)
            columns = [*_in_order(own, aggregates, joint), *free.values()]
            matrix[start : start + step] = side_by_side(columns, length_of(part))
        values, rest = np.hsplit(matrix, [len(labels)])
        if (undefined := np.isnan(values[:, :count]).mean(axis=0) > 0.5).any():
            raise InputError(f"{labels[undefined.argmax()]} is NaN in most draws")
        grid, score_grid = Grid.from_pilot(values), Grid.from_pilot(rest) if unconstrained else None
        if len(logged := np.flatnonzero(grid.logged[:count])):
            values = _with_logs(values, logged)
            labels += [Label(f"the log of {labels[each]}", Kind.AGGREGATE) for each in logged]
            grid, blur = Grid.from_pilot(values), np.r_[blur, blur[logged]]
        moving = np.flatnonzero(~grid.constant[:count])
        pairs = moving[_pairs(grid.bounded(values, PRODUCT_LIMIT)[:, moving], partners)]
        return cls(
            labels,
            count,
            aggregates,
            logged,
            grid,
            pairs,
            score_labels,
            score_grid,
            blur,
            _coarsest_digit(subject, few),
        )

    @property
    def searched(self) -> np.ndarray:
        """The columns among which witnesses are sought."""
        return np.flatnonzero(~self.grid.constant[: self.own + len(self.aggregates)])

    def suits(self, values: Estimates) -> bool:
        """Whether a sample lies where the pilot did, as its quantiles need to mean anything."""
        smooth = ~self.grid.tied[: self.own]
        off_centre = np.abs(values.value[MEDIAN, : self.own][smooth] - 0.5) > MOST_OFF_CENTRE
        return not (off_centre.any() or (values.value[OUTLIERS, : self.own] > MOST_OUTSIDE).any())

    def columns(self, subject: Subject, draws: Arrays) -> Arrays:
        """The matrix "values" and, where there are any, "scores"."""
        rows, grid = length_of(draws), self.score_grid
        own, joint, unconstrained, gradients = _quantities(subject, draws, grid is not None)
        values = side_by_side(_in_order(own, self.aggregates, joint), rows)
        groups = {"values": _with_logs(values, self.logged)}
        if grid is not None:
            # Stein's identity E[f score + f'] = 0, for f = 1 and f = tanh.
            with np.errstate(all="ignore"):
                score = as_matrix(gradients, rows) * grid.scale
                z = grid.standardise(as_matrix(unconstrained, rows))
                bounded = np.tanh(z.astype("float32")).astype(float)  # far finer than any error
                groups["scores"] = side_by_side([score, bounded * (score - bounded) + 1], rows)
        return groups


def _in_order(own: Arrays, aggregates: list[Aggregate], joint: Arrays) -> list[np.ndarray]:
    return [*own.values(), *(aggregate(own) for aggregate in aggregates), *joint.values()]


def _with_logs(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    if not len(logged):
        return values
    with np.errstate(all="ignore"):
        return side_by_side([values, np.log(values[:, logged])], len(values))


def draws_at_once(width: int) -> int:
    """So many rows of this width stay in the CPU's cache."""
    return max(FEWEST_DRAWS_AT_ONCE, VALUES_AT_ONCE // width)


def _quantities(subject: Subject, draws: Arrays, scores: bool) -> tuple[Arrays, ...]:
    """The judged ones, then what `joint_quantities` gives.

    Both sides are rounded as either was, so that digits cannot tell them apart.
    """
    draws = {name: np.asfortranarray(values) for name, values in draws.items()}
    for name, digits in subject.digits:
        if name in draws:
            draws[name] = digits.rounded(draws[name])
    joint, *rest = quantities.joint_quantities(subject, draws, scores=scores)
    if subject.digits:  # a draw that is rounded onto a bound has no density to compare
        joint = {name: np.where(np.isinf(x), np.nan, x) for name, x in joint.items()}
    return judged_quantities(subject, draws), joint, *rest


def _coarsest_digit(subject: Subject, draws: Arrays) -> float:
    coarsest = 0.0
    for name in {name for name, _ in subject.digits}.intersection(draws):
        step, sd = (
            quantities.last_digit(subject, name, draws[name]).mean(axis=0),
            draws[name].std(0),
        )
        coarsest = max(coarsest, float(np.max(step / np.where(sd > 0, sd, np.inf))))
    return coarsest


def _aggregates(subject: Subject, rounded: Arrays, exact: Arrays) -> list[Aggregate]:
    """Not those that a constraint fixes: only rounding would vary in them."""
    vectors = [name for name, values in exact.items() if values[0].size >= SHORTEST_VECTOR]
    found = [Aggregate(name, (name,)) for name in vectors]
    # The spread of indicators only restates their sum.
    found += [Aggregate(n, (n,), True) for n in vectors if not np.isin(exact[n], (0, 1)).all()]
    discrete = [n for n in exact if n in subject.variables and subject.variables[n].discrete]
    if len(discrete) > 1:  # moves that change two at once may keep its parity
        found.append(Aggregate("the discrete variables", tuple(discrete)))
    with np.errstate(all="ignore"):
        return [
            each
            for each in found
            if each(exact).std() > NARROWEST * np.median(rounded[each.names[0]].std(axis=0))
        ]


def _pairs(factors: np.ndarray, partners: bool) -> np.ndarray:
    """Writes over `factors`."""
    count = factors.shape[1]
    if count <= ALL_PAIRS_UP_TO:
        return np.array(np.triu_indices(count, 1))
    pairs = [(column, column + 1) for column in range(count - 1)]
    if partners:
        factors -= factors.mean(axis=0)
        factors /= np.maximum(np.sqrt(np.vecdot(factors.T, factors.T)), 1e-12)
        for columns in np.array_split(np.arange(count), -(-count // 500)):
            closeness = np.abs(factors[:, columns].T @ factors)
            closeness[np.arange(len(columns)), columns] = 0
            pairs += zip(columns, closeness.argmax(axis=1), strict=True)
    return np.unique(np.sort(pairs, axis=1), axis=0).T
