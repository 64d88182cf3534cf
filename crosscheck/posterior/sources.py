"""Where a side's draws come from: a sampler that can run again, or draws that are given."""

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from crosscheck.context import Context
from crosscheck.draws import Arrays, Draws
from crosscheck.errors import InputError, SubjectFault, Unsound
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.summaries import STARTS, Reduction, Summary, summarise
from crosscheck.subject.subject import Subject

BATCHES = 256  # over all of a side's chains
MOST_VALUES_A_CHAIN = 30_000_000  # beyond this, more chains and not longer ones
MOST_DRAWS_A_CHAIN = 2_000_000
KEPT_CHAINS, KEPT_VALUES = 8, 2_000_000
PILOT_DRAWS = 8_192
MOST_DIVERGENCES = 1e-4
SEPARATE_R_HAT = 1.2  # chains this far apart are in different modes, not merely slow


@dataclass(frozen=True)
class Request:
    """What a round asks of one side."""

    draws: int
    round: int = 0
    stride: int = 1
    fresh: bool = False  # of a reference: whether earlier draws must be left out
    starts: Arrays | None = None  # of a reference: where some chains should start
    subject: Callable[[], Summary] | None = None  # of a reference: waits for the subject's chains
    # Of walkers: `Comparison.variance_shares` if this were their side, with no memory
    shares: Callable[[Summary], tuple[np.ndarray, np.ndarray]] | None = None


class Source(Protocol):
    """One side of a comparison."""

    label: str
    extendable: bool

    @property
    def budget(self) -> int:
        """The most draws in one round."""

    def pilot(self) -> Arrays:
        """Draws of the shared variables, with no chain axis."""

    def begin(self, layout: Layout, request: Request) -> Callable[[], Summary]:
        """Starts the work. The returned function waits for it."""


def kept_draws(width: int, chains: int) -> int:
    """For each chain."""
    return int(np.clip(KEPT_VALUES // width, 4_000, 16_000)) // min(chains, KEPT_CHAINS)


class SamplerSource:
    """The subject's sampler or kernel, which draws new chains for each round."""

    label, extendable = "sampler", True

    def __init__(self, context: Context, keep_scores: bool) -> None:
        """`keep_scores` is for `common_ground` with a reference that is given."""
        self.context, self.budget = context, context.settings.max_draws
        self._keep_scores = keep_scores
        self.drawn = 0
        self._seconds_a_draw = 0.0

    def pilot(self) -> Arrays:
        subject, draws = self.context.subject, min(PILOT_DRAWS, self.budget)
        self.drawn += draws
        task = partial(
            subject.sample, subject.target.data, draws, subject.rng("posterior", "pilot")
        )
        return self.context.one("pilot", task)[0]

    def begin(self, layout: Layout, request: Request) -> Callable[[], Summary]:
        subject, group = self.context.subject, self.context.settings.chains
        longest = min(MOST_DRAWS_A_CHAIN, max(1_000, MOST_VALUES_A_CHAIN // subject.width))
        chains = group * -(-request.draws // (group * longest))
        length, batches = request.draws // chains, max(4, BATCHES // chains)
        keep = kept_draws(layout.own, chains)
        tasks = [
            partial(
                _sampled,
                subject,
                layout,
                length,
                subject.rng("posterior", request.round, chain),
                Reduction(
                    batches,
                    keep * (chain < KEPT_CHAINS),
                    chain == 0,
                    self._keep_scores,
                    request.stride,
                    -(-STARTS // chains),
                ),
            )
            for chain in range(chains)
        ]
        self.drawn += length * chains
        forecast = self._seconds_a_draw * request.draws
        results = self.context.work.run(f"{length * chains:,} draws", tasks, forecast)

        def wait() -> Summary:
            finished = list(results)
            # The quickest, since a process's first chain may include compiling.
            self._seconds_a_draw = min(chain.seconds for chain in finished) / length
            return Summary.joined(finished)

        return wait


def _sampled(
    subject: Subject, layout: Layout, draws: int, rng: np.random.Generator, how: Reduction
) -> Summary:
    began = time.process_time()
    chain, acceptance = subject.sample(subject.target.data, draws, rng, borrow=True)
    seconds = time.process_time() - began
    summary = summarise(subject, layout, chain, how)
    return dataclasses.replace(summary, seconds=seconds, acceptance=acceptance)


class GivenSource:
    """Draws that were handed over, and are the same in each round."""

    extendable = False

    def __init__(self, context: Context, draws: Draws, label: str, is_reference: bool) -> None:
        self.context, self.draws, self.label = context, draws, label
        self.chains, self.length = next(iter(draws.values())).shape[:2]
        self.budget = self.drawn = self.chains * self.length
        self._is_reference = is_reference
        self._summary: Summary | None = None

    def chain(self, index: int) -> Arrays:
        return {name: values[index] for name, values in self.draws.items()}

    def pilot(self) -> Arrays:
        stride = -(-self.budget // (4 * PILOT_DRAWS))
        thinned = {name: values[:, ::stride] for name, values in self.draws.items()}
        return {name: x.reshape(-1, *x.shape[2:]).astype(float) for name, x in thinned.items()}

    def begin(self, layout: Layout, request: Request) -> Callable[[], Summary]:
        if self._summary is None:
            # Enough that, for the usual file, R-hat and ESS are those of all its draws.
            keep = int(np.clip(KEPT_VALUES // layout.own, 4_000, 100_000)) // self.chains + 1
            subject, batches = self.context.subject, max(4, BATCHES // self.chains)
            starts = -(-STARTS // self.chains)
            hows = [Reduction(batches, keep, i == 0, True, 1, starts) for i in range(self.chains)]
            tasks = [
                partial(summarise, subject, layout, self.chain(i), x) for i, x in enumerate(hows)
            ]
            try:
                joined = Summary.joined(list(self.context.work.run(self.label, tasks)))
            except SubjectFault as fault:
                if self._is_reference:
                    raise InputError(f"in the reference draws, {fault.reason}") from None
                raise
            self._summary = dataclasses.replace(
                joined, divergences=self.draws.divergences, given=True
            )
        return partial(self._checked, self._summary, layout)

    def _checked(self, summary: Summary, layout: Layout) -> Summary:
        if self._is_reference:
            require_sound(summary, layout, self.label, most_r_hat=1.05)
        return summary


def require_sound(summary: Summary, layout: Layout, label: str, most_r_hat: float) -> None:
    """Raises Unsound if a reference diverged, or if its chains disagree."""
    r_hat = summary.values.r_hat
    if summary.divergences > MOST_DIVERGENCES * summary.draws and r_hat.max() < SEPARATE_R_HAT:
        raise diverged(label, summary.divergences, summary.draws)
    if r_hat.max() > most_r_hat:
        worst = f"{layout.labels[r_hat.argmax()]} (R-hat {r_hat.max():.3g})"
        raise several_modes(f"the chains of {label} disagree on {worst}")


def several_modes(symptom: str, other_cause: str = "") -> Unsound:
    return Unsound(
        symptom,
        f"the posterior may have {other_cause}several modes. Give `exact=` values or sound draws "
        "as `reference=`, or judge what the modes share, through `variables=` and `quantities=`",
        multimodal=True,
    )


def diverged(label: str, divergences: int, draws: int) -> Unsound:
    return Unsound(
        f"{label} had {divergences:,} divergences in {draws:,} draws",
        "reparameterise the model or pass sound draws as `reference=`",
    )
