"""A reference by our own kernel from dispersed starts, for where the model's fitter has none."""

import math
from functools import cached_property, partial

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import Unsound
from crosscheck.moves.surface import Surface
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.settling import RECORDS, WALKERS, Settled, by_walker
from crosscheck.posterior.sources import Request, several_modes
from crosscheck.posterior.summaries import STARTS, Summary
from crosscheck.posterior.walkers import Walkers
from crosscheck.subject.quantities import length_of
from crosscheck.subject.subject import Subject

THINNING = 4  # records, for nearly independent draws
MOST_WALKERS = 1_024


class Population(Walkers):
    """Unlike moved draws, it is sound only if its walkers forget their starts and miss no mode."""

    label, remembers = "the population sampler", False

    def pilot(self) -> Arrays:
        self._require_sound()
        return super().pilot()

    def independent_draws(self, count: int, role: str) -> Arrays:
        """Of the free variables."""
        self._require_sound()
        task = partial(_onward, self.subject, self.settled, count, self._rng(role))
        return self._task("draws", task)

    def _first_draws(self) -> None:
        return None

    def _starts(self, request: Request) -> Arrays:
        return self.independent_draws(STARTS, f"starts {self._walks}")

    def _walked(self, layout: Layout, request: Request) -> Summary:
        if request.starts is not None:  # the subject may have found a mode that we have not
            count = length_of(request.starts)
            leads = self.independent_draws(count, "leads")
            self._require_no_region(leads | {n: x for n, x in request.starts.items() if n in leads})
        summary = super()._walked(layout, request)
        self._require_forgotten(self.slowest)
        return summary

    def _require_sound(self) -> None:
        self._require_forgotten(self.settled.slowest)
        if self._first_search is not None:
            raise self._first_search

    @cached_property
    def _first_search(self) -> Unsound | None:
        try:
            self._require_no_region(None)
        except Unsound as trouble:
            return trouble
        return None

    def _require_forgotten(self, slowest: str) -> None:
        if slowest:
            raise several_modes(f"the chains of {self.label} disagree on {slowest}")

    def _require_no_region(self, leads: Arrays | None) -> None:
        if region := self.unvisited(leads):
            raise several_modes(f"some chains of {self.label} stay near {region}")


def _onward(subject: Subject, settled: Settled, count: int, rng: np.random.Generator) -> Arrays:
    """Copies of the walkers part for as long as those took to forget their starts."""
    surface, walkers = Surface(subject.target), min(count, MOST_WALKERS)
    points = settled.points[-WALKERS:][np.arange(walkers) % WALKERS]
    unkept = RECORDS // THINNING - 1
    length = unkept + math.ceil(count / walkers)
    path = settled.kernel.path(surface, points, length, THINNING * settled.sweeps, rng)
    return {name: x[:count] for name, x in by_walker(surface, path[unkept:]).items()}
