"""Reduces a chain, where it was drawn, to what the checks of a posterior need."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.posterior.layout import PRODUCT_LIMIT, Layout, draws_at_once
from crosscheck.stats.convergence import Diagnostics, diagnose
from crosscheck.stats.estimates import Estimates, estimate
from crosscheck.stats.tally import (
    Grid,
    Tally,
    batch_means,
    batch_sizes,
    equal_runs,
    merged,
    product_means,
)
from crosscheck.subject.quantities import as_matrix, joined, judged_quantities, length_of
from crosscheck.subject.subject import Subject

OPENING_DRAWS, POINTS = 1_000, 64
STARTS = 1_024  # of a side's draws, for our kernel to move
DIAGNOSED_VALUES, LEAST_DIAGNOSED = 200_000, 4_000  # of a sampler's draws, for ArviZ's cost


@dataclass(frozen=True)
class Summary:
    """One or more chains of one side."""

    tallies: dict[str, Tally]  # "values", and where there are any, "products" and "scores"
    extremes: np.ndarray  # (batch, least and greatest, column), with the chains end to end
    grid: Grid
    draws: int
    seconds: float
    opening: np.ndarray  # (draw, own column): the start of the first chain, not thinned
    points: Arrays  # some whole draws
    outliers: Arrays  # a few that lie far outside the pilot
    starts: Arrays  # evenly spaced whole draws, if they were asked for
    acceptance: dict[str, float] = field(default_factory=dict)
    divergences: int = 0
    given: bool = False  # whether these are all the draws that there will be

    @classmethod
    def joined(cls, chains: Sequence[Summary]) -> Summary:
        first = chains[0]
        return cls(
            {name: Tally.joined([c.tallies[name] for c in chains]) for name in first.tallies},
            np.concatenate([chain.extremes for chain in chains]),
            first.grid,
            sum(chain.draws for chain in chains),
            sum(chain.seconds for chain in chains),
            first.opening,
            joined([chain.points for chain in chains]),
            joined([chain.outliers for chain in chains]),
            joined([chain.starts for chain in chains]),
            {
                k: float(np.mean([c.acceptance.get(k, np.nan) for c in chains]))
                for k in first.acceptance
            },
            sum(chain.divergences for chain in chains),
        )

    def continued(self, more: Summary) -> Summary:
        """Of many short chains, a few to a batch, that have all gone on."""
        extremes = np.stack([self.extremes, more.extremes])
        return dataclasses.replace(
            more,
            tallies={name: t.continued(more.tallies[name]) for name, t in self.tallies.items()},
            extremes=np.stack([extremes[:, :, 0].min(0), extremes[:, :, 1].max(0)], axis=1),
            draws=self.draws + more.draws,
            seconds=self.seconds + more.seconds,
        )

    @cached_property
    def estimates(self) -> dict[str, Estimates]:
        return {
            name: estimate(tally, self.grid if name == "values" else None, self.given)
            for name, tally in self.tallies.items()
        }

    @property
    def values(self) -> Estimates:
        return self.estimates["values"]

    @property
    def kept(self) -> np.ndarray:
        return self.tallies["values"].kept

    @property
    def diagnosed(self) -> np.ndarray:
        """The draws behind `diagnostics`."""
        own = self.opening.shape[1]
        most = max(DIAGNOSED_VALUES // own, LEAST_DIAGNOSED)
        return self.kept[:, :: 1 if self.given else max(1, self.kept[..., 0].size // most), :own]

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.diagnosed)

    def keeping(self, most: int) -> Summary:
        """With no more than about so many kept draws in a chain."""
        rows = slice(None, None if most else 0, -(-self.kept.shape[1] // max(most, 1)))
        tallies = {
            name: dataclasses.replace(tally, kept=tally.kept[:, rows].copy())
            for name, tally in self.tallies.items()
        }
        return dataclasses.replace(self, tallies=tallies)

    def only(self, layout: Layout, chosen: np.ndarray) -> Summary:
        """Of the kept draws that are `chosen`, a mask (chain, draw)."""
        rows, batches = np.flatnonzero(chosen), self.tallies["values"].sizes.shape[1]
        chains = rows[: len(rows) - len(rows) % len(chosen)].reshape(len(chosen), -1)
        kept = {
            n: t.kept.reshape(-1, t.kept.shape[-1]) for n, t in self.tallies.items() if t.kept.size
        }
        how = Reduction(batches, chains.shape[1], False, False)

        def tallied(chain: np.ndarray) -> dict[str, Tally]:
            def columns(part: slice) -> Arrays:
                return {name: values[chain[part]] for name, values in kept.items()}

            return _tallied(layout, columns, len(chain), how)[0]

        parts = list(map(tallied, chains))
        tallies = {name: Tally.joined([part[name] for part in parts]) for name in parts[0]}
        return dataclasses.replace(self, tallies=tallies)


@dataclass(frozen=True)
class Reduction:
    """How one chain is summarised."""

    batches: int
    keep: int  # about this many draws
    first: bool  # whether it is its side's first, whose opening is shown
    keep_scores: bool
    stride: int = 1  # between the draws that are used
    starts: int = 0  # whole draws to keep, for our kernel to move


def summarise(subject: Subject, layout: Layout, chain: Arrays, how: Reduction) -> Summary:
    """Of one chain of the shared variables."""
    draws = length_of(chain)
    opening = {name: values[: OPENING_DRAWS if how.first else 1] for name, values in chain.items()}
    used = {name: values[(draws - 1) % how.stride :: how.stride] for name, values in chain.items()}

    def columns(rows: slice) -> Arrays:
        return layout.columns(subject, {name: values[rows] for name, values in used.items()})

    tallies, extremes, outliers = _tallied(layout, columns, length_of(used), how)
    outliers = outliers[-1:] if len(outliers) > length_of(used) / 500 else []
    points = slice(None, None if how.keep else 0, -(-draws // POINTS))
    starts = np.linspace(draws - 1, -1, how.starts, endpoint=False).astype(int)[::-1]
    return Summary(
        tallies,
        extremes,
        layout.grid,
        draws,
        0.0,
        as_matrix(judged_quantities(subject, opening), length_of(opening)),
        {name: values[points].copy() for name, values in chain.items()},
        {name: values[outliers] for name, values in used.items()},
        {name: values[starts] for name, values in chain.items()},
    )


def _tallied(
    layout: Layout, columns: Callable[[slice], Arrays], draws: int, how: Reduction
) -> tuple[dict[str, Tally], np.ndarray, list[int]]:
    """The tallies and extremes of one chain, and its rows that lie far outside the pilot."""
    batches = max(1, min(how.batches, draws // 4))
    at_once = draws_at_once(len(layout.labels) + 2 * len(layout.score_labels))
    parts = -(-draws // (batches * at_once))  # in which a long batch is tallied
    runs, thinning = equal_runs(draws, batches * parts, at_once), -(-draws // max(how.keep, 1))

    means: dict[str, list[np.ndarray]] = {}
    kept: dict[str, list[np.ndarray]] = {}
    least, greatest, outliers = [], [], []
    for rows, count in runs:
        groups = columns(rows)
        wanted = slice(-rows.start % thinning, None if how.keep else 0, thinning)
        for name, found in _batch_means(layout, groups, count).items():
            means.setdefault(name, []).append(found)
            keeps = name == "values" or (name == "scores" and how.keep_scores)
            values = groups[name][wanted] if keeps else np.empty((0, found.shape[-1]))
            kept.setdefault(name, []).append(values.copy())
        in_parts = groups["values"].T.reshape(len(layout.labels), count, -1)
        least.append(in_parts.min(axis=2).T)
        greatest.append(in_parts.max(axis=2).T)
        if means["values"][-1][:, -1, : layout.own].any():
            z, (low, high) = layout.grid.standardise(groups["values"]), layout.grid.cuts[-2:]
            outside = ((z <= low) | (z > high))[:, : layout.own].any(axis=1)
            outliers += (rows.start + np.flatnonzero(outside)).tolist()
    sizes = batch_sizes(runs).reshape(batches, parts)
    tallies = {
        name: Tally(
            merged(np.concatenate(means[name]), sizes)[None],
            sizes.sum(axis=1)[None],
            np.concatenate(kept[name])[None],
        )
        for name in means
    }
    low, high = (np.concatenate(x).reshape(batches, parts, -1) for x in (least, greatest))
    return tallies, np.stack([low.min(axis=1), high.max(axis=1)], axis=1), outliers


def _batch_means(layout: Layout, groups: Arrays, batches: int) -> Arrays:
    means = {
        name: batch_means(values, batches, layout.grid if name == "values" else None)
        for name, values in groups.items()
    }
    if layout.pairs.size:
        factors = layout.grid.bounded(groups["values"], PRODUCT_LIMIT)
        means["products"] = product_means(factors, layout.pairs, batches)
    return means
