"""Reduces a chain, where it was drawn, to what the checks of a posterior need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from crosscheck.adapters import quantities
from crosscheck.adapters.quantities import as_matrix, joined, length_of, side_by_side
from crosscheck.adapters.trial import Trial
from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.stats.convergence import Diagnostics, diagnose
from crosscheck.stats.estimates import Estimates, estimate
from crosscheck.stats.tally import VALUES_AT_ONCE, Grid, Tally, batch_means, merged, product_means

ALL_PAIRS_UP_TO = 24  # quantities; beyond that, each with its neighbour and its closest partner
PRODUCT_LIMIT = 2.0  # pilot sds at which the factors of a product are clipped
FEWEST_DRAWS_AT_ONCE = 256
OPENING_DRAWS, POINTS = 1_000, 16


@dataclass(frozen=True)
class Layout:
    """The columns that both sides are reduced to, fixed by a pilot sample."""

    labels: list[str]
    own: int  # the first columns, parameters and user quantities; the rest are joint quantities
    grid: Grid
    pairs: np.ndarray  # (2, pair) of columns whose product is tallied
    score_labels: list[str]
    score_grid: Grid | None

    @classmethod
    def from_pilot(cls, trial: Trial, draws: Arrays, scores: bool, partners: bool) -> "Layout":
        """`partners` picks pairs by their correlation, which needs a pilot not used again."""
        first = {name: values[:1] for name, values in draws.items()}
        own, joint, unconstrained, _ = _quantities(trial, first, scores)
        labels, score_labels = trial.labels(own) + trial.labels(joint), trial.labels(unconstrained)
        count, rows = len(trial.labels(own)), length_of(draws)
        matrix = np.empty((rows, len(labels) + len(score_labels)), order="F")
        for start in range(0, rows, step := _draws_at_once(matrix.shape[1])):
            part = {name: values[start : start + step] for name, values in draws.items()}
            columns = (x for group in _quantities(trial, part, scores)[:3] for x in group.values())
            matrix[start : start + step] = side_by_side(columns, length_of(part))
        values, free = np.hsplit(matrix, [len(labels)])
        if (undefined := np.isnan(values[:, :count]).mean(axis=0) > 0.5).any():
            raise InputError(f"{labels[undefined.argmax()]} is NaN in most draws")
        grid, score_grid = Grid.from_pilot(values), Grid.from_pilot(free) if unconstrained else None
        moving = np.flatnonzero(~grid.constant[:count])
        pairs = moving[_pairs(grid.bounded(values, PRODUCT_LIMIT)[:, moving], partners)]
        return cls(labels, count, grid, pairs, score_labels, score_grid)


@dataclass(frozen=True)
class Summary:
    """One or more chains of one side."""

    tallies: dict[str, Tally]  # "values", and where there are any, "products" and "scores"
    grid: Grid
    draws: int
    seconds: float
    opening: np.ndarray  # (draw, own column): the start of the first chain, not thinned
    points: Arrays  # a few whole draws
    strays: Arrays  # a few that lie far outside the pilot
    acceptance: dict[str, float] = field(default_factory=dict)
    divergences: int = 0

    @classmethod
    def joined(cls, chains: Sequence["Summary"]) -> "Summary":
        first = chains[0]
        return cls(
            {name: Tally.joined([c.tallies[name] for c in chains]) for name in first.tallies},
            first.grid,
            sum(chain.draws for chain in chains),
            sum(chain.seconds for chain in chains),
            first.opening,
            first.points,
            joined([chain.strays for chain in chains]),
            {
                k: float(np.mean([c.acceptance.get(k, np.nan) for c in chains]))
                for k in first.acceptance
            },
            sum(chain.divergences for chain in chains),
        )

    @cached_property
    def estimates(self) -> dict[str, Estimates]:
        return {
            name: estimate(tally, self.grid if name == "values" else None)
            for name, tally in self.tallies.items()
        }

    @property
    def values(self) -> Estimates:
        return self.estimates["values"]

    @property
    def kept(self) -> np.ndarray:
        return self.tallies["values"].kept

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.kept[..., : self.opening.shape[1]])


@dataclass(frozen=True)
class Reduction:
    """How one chain is summarised."""

    batches: int
    keep: int  # about this many draws
    first: bool  # whether it is its side's first, whose opening is shown
    reference: bool  # whether it is the reference's, whose scores' tails are judged
    stride: int = 1  # between the draws that are used


def summarise(trial: Trial, layout: Layout, chain: Arrays, how: Reduction) -> Summary:
    draws, stride, keep = length_of(chain), how.stride, how.keep
    opening = {name: values[: OPENING_DRAWS if how.first else 1] for name, values in chain.items()}
    own = quantities.parameters(trial, opening) | quantities.user_quantities(trial, opening)
    batches = max(1, min(how.batches, draws // stride // 4))
    at_once = _draws_at_once(len(layout.labels) + 2 * len(layout.score_labels))
    parts = -(-(draws // stride // batches) // at_once)  # in which a long batch is tallied
    length = draws // stride // batches // parts
    used = range(draws)[::-stride][: batches * parts * length][::-1]
    step, thinning = at_once // length * length, -(-len(used) // max(keep, 1))

    means: dict[str, list[np.ndarray]] = {}
    kept: dict[str, list[np.ndarray]] = {}
    strays = []
    for start in range(0, len(used), step):
        rows = used[start : start + step]
        part = slice(rows.start, rows.stop, stride)
        groups = _columns(trial, layout, {name: values[part] for name, values in chain.items()})
        wanted = slice(-start % thinning, None if keep else 0, thinning)
        for name, found in _batch_means(layout, groups, len(rows) // length).items():
            means.setdefault(name, []).append(found)
            keeps = name == "values" or (name == "scores" and how.reference)
            values = groups[name][wanted] if keeps else np.empty((0, found.shape[-1]))
            kept.setdefault(name, []).append(values.copy())
        if means["values"][-1][:, -1, : layout.own].any():
            z, (low, high) = layout.grid.standardise(groups["values"]), layout.grid.cuts[-2:]
            outside = ((z <= low) | (z > high))[:, : layout.own].any(axis=1)
            strays += [rows[index] for index in np.flatnonzero(outside)]
    tallies = {
        name: Tally(
            merged(np.concatenate(means[name]), parts)[None],
            len(used),
            np.concatenate(kept[name])[None],
        )
        for name in means
    }
    strays = strays[-1:] if len(strays) > len(used) / 500 else []
    return Summary(
        tallies,
        layout.grid,
        draws,
        0.0,
        as_matrix(own, length_of(opening)),
        {name: values[:: -(-draws // POINTS)].copy() for name, values in chain.items()},
        {name: values[strays] for name, values in chain.items()},
    )


def _draws_at_once(width: int) -> int:
    return max(FEWEST_DRAWS_AT_ONCE, VALUES_AT_ONCE // width)


def _quantities(trial: Trial, draws: Arrays, scores: bool) -> tuple[Arrays, ...]:
    """The judged ones, then what `joint_quantities` gives."""
    draws = {name: np.asfortranarray(values) for name, values in draws.items()}
    own = quantities.parameters(trial, draws) | quantities.user_quantities(trial, draws)
    return own, *quantities.joint_quantities(trial, draws, scores=scores)


def _columns(trial: Trial, layout: Layout, draws: Arrays) -> Arrays:
    rows, scores = length_of(draws), layout.score_grid is not None
    own, joint, unconstrained, gradients = _quantities(trial, draws, scores)
    groups = {"values": side_by_side([*own.values(), *joint.values()], rows)}
    if layout.score_grid is not None:
        # Stein's identity E[f score + f'] = 0, for f = 1 and f = tanh.
        with np.errstate(all="ignore"):
            score = as_matrix(gradients, rows) * layout.score_grid.scale
            z = layout.score_grid.standardise(as_matrix(unconstrained, rows))
            bounded = np.tanh(z.astype("float32")).astype(float)  # far finer than any chain's error
            groups["scores"] = side_by_side([score, bounded * (score - bounded) + 1], rows)
    return groups


def _batch_means(layout: Layout, groups: Arrays, batches: int) -> Arrays:
    means = {
        name: batch_means(values, batches, layout.grid if name == "values" else None)
        for name, values in groups.items()
    }
    if layout.pairs.size:
        factors = layout.grid.bounded(groups["values"], PRODUCT_LIMIT)
        means["products"] = product_means(factors, layout.pairs, batches)
    return means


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
