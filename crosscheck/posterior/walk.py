"""One group of walkers, which keeps only a summary of where it has been and can go on."""

import dataclasses
import time
from dataclasses import dataclass

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.moves.kernel import Kernel
from crosscheck.moves.surface import Points, Surface
from crosscheck.posterior.free_draws import shared_part
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.settling import RECORDS, by_walker
from crosscheck.posterior.summaries import Reduction, Summary, summarise
from crosscheck.stats.memory import Paths, normal_scores
from crosscheck.subject.quantities import length_of
from crosscheck.subject.subject import Subject

MOST_VALUES_A_LEG = 4_000_000


@dataclass(frozen=True)
class Group:
    """Before its first leg it has only its `ends`."""

    ends: Arrays  # of the free variables, a row a walker
    how: Reduction
    summary: Summary | None = None
    paths: Paths | None = None


def walked_on(
    subject: Subject,
    layout: Layout,
    kernel: Kernel,
    sweeps: int,
    group: Group,
    records: int,
    rng: np.random.Generator,
) -> Group:
    """After so many more records of each walker, with `sweeps` between them."""
    surface, walkers = Surface(subject.target), length_of(group.ends)
    points = surface.possible(group.ends)
    # A draw that was rounded onto a bound has no density, and gives way to its neighbour.
    points = points[np.linspace(0, len(points), walkers, endpoint=False).astype(int)]
    longest = MOST_VALUES_A_LEG // (walkers * max(len(layout.labels), subject.width))
    for leg in np.array_split(range(records), max(1, records // max(longest, RECORDS))):
        began = time.process_time()
        path = kernel.path(surface, points, len(leg), sweeps, rng)
        summary, paths = _reduced(subject, layout, path, group.how, time.process_time() - began)
        if group.summary is not None and group.paths is not None:
            share = summary.draws / (summary.draws + group.summary.draws)
            summary, paths = group.summary.continued(summary), group.paths.continued(paths, share)
        points = path[-1]
        group = Group(surface.natural(points), group.how, summary, paths)
    return group


def _reduced(
    subject: Subject, layout: Layout, path: list[Points], how: Reduction, seconds: float
) -> tuple[Summary, Paths]:
    chain = shared_part(subject, by_walker(Surface(subject.target), path))
    summary = summarise(subject, layout, chain, dataclasses.replace(how, keep=length_of(chain)))
    scores = normal_scores(summary.kept[0], layout.grid, layout.searched)
    paths = Paths.of(scores.reshape(len(path[0]), len(path), len(layout.searched)))
    return dataclasses.replace(summary.keeping(how.keep), seconds=seconds), paths
