"""Finds the steps that must lead in to a test, so that it does not judge `init`.

A test starts from (theta, y) that follow the model. A latent entry that the model lacks must then
follow its conditional law, which only the kernel knows. So the test first runs blocks that draw it.
They suffice once the result has forgotten `init`: runs from two private starts coalesce under
common random numbers (Propp & Wilson 1996) or, where moves can be rejected, independent runs cross
in every element (a coupling time, as in Johnson 1996).
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from crosscheck.context import Context
from crosscheck.names import listing
from crosscheck.simulation.private import FAILURES, PAIRS, Pair, Survey
from crosscheck.simulation.starts import Starts
from crosscheck.subject.kernel import NO_CONSTANTS, Constants
from crosscheck.subject.states import State, copy_state, numbers_in
from crosscheck.subject.subject import Subject

Blocks = tuple[str, ...]
HORIZONS = (16, 64, 256)  # rounds in which the runs must cross
MARGIN = 2  # on the slowest pair, which leaves about one start in the square of their number
COSTLY, LEAST_REPLICATES = 10, 4_000  # a lead-in of more sweeps than this takes fewer starts


@dataclass(frozen=True)
class LeadIn:
    """The steps that draw a start's latent entries."""

    steps: Blocks = ()
    moves: Blocks = ()  # those of its blocks that also change the model's variables
    conditional: bool = True  # False if it may have integrated out a variable that then stays put


@dataclass(frozen=True)
class LeadIns:
    """For the whole sweep, and for each block that can be tested apart from it."""

    sweep: LeadIn | None
    blocks: dict[str, LeadIn]
    constants: Constants = NO_CONSTANTS
    drawing: Blocks = ()  # blocks that change latent entries and none of the model's variables
    obstacle: str = ""  # why the sweep has none
    burn_in: bool = False  # whether the sweep's is many sweeps
    pilot_sweeps: float = 0
    sweep_length: int = 1

    def sweeps(self, lead_in: LeadIn) -> float:
        return len(lead_in.steps) / self.sweep_length

    def affordable(self, replicates: int, lead_in: LeadIn) -> int:
        """Fewer replicates, where each needs a long lead-in."""
        share = COSTLY / max(COSTLY, self.sweeps(lead_in))
        return min(replicates, max(LEAST_REPLICATES, round(share * replicates)))


def lead_ins_for(context: Context, subject: Subject, starts: Starts, check: str) -> LeadIns:
    """From short pilot chains of the kernel, from starts like these."""
    task = partial(_find_lead_ins, subject, starts.resized(PAIRS))
    return context.one(f"{check}: private entries", task)


def _find_lead_ins(subject: Subject, starts: Starts) -> LeadIns:
    survey, blocks = Survey.of(subject, starts), tuple(subject.code.blocks)
    search = _Search(survey, blocks)
    sweep, burn_in, drawing = LeadIn(), False, survey.drawing
    alone: dict[str, LeadIn | None] = dict.fromkeys(blocks, sweep)
    obstacle = ""
    if survey.latents:
        alone = {block: search.for_block(block) for block in blocks if block not in drawing}
        if (steps := search.for_sweep()) is None:
            steps, burn_in = search.repeated(blocks, survey.latents), True
        if steps is None:
            obstacle = (
                f"the kernel reads {listing(sorted(survey.live))}, which the model lacks, before "
                "drawing it, and is slow to forget the first value, so a right kernel could fail "
                "too. Draw each auxiliary variable from its conditional in a block of its own, or "
                "put it in the model"
            )
        sweep = search.lead_in(steps or ())
    return LeadIns(
        None if obstacle else sweep,
        {block: lead_in for block, lead_in in alone.items() if lead_in is not None},
        survey.constants,
        drawing,
        obstacle,
        burn_in,
        survey.calls / len(blocks),
        len(blocks),
    )


@dataclass
class _Search:
    survey: Survey
    blocks: Blocks
    _found: dict[tuple[Blocks, frozenset[str]], Blocks | None] = field(default_factory=dict)

    def lead_in(self, steps: Blocks, conditional: bool = True) -> LeadIn:
        return LeadIn(steps, tuple(b for b in dict.fromkeys(steps) if self._moves(b)), conditional)

    def for_sweep(self) -> Blocks | None:
        """Short of a burn-in."""
        latents = self.survey.latents
        # The end of a sweep is best: it keeps the order that a partly collapsed sampler needs.
        for tail in (self.blocks[place:] for place in range(len(self.blocks), 0, -1)):
            if self._in_order(tail + self.blocks) and self._coalesce(tail + self.blocks, latents):
                return tail
        if not self.survey.live:
            return ()
        group, needed = self._sources(self.survey.live, self.survey.drawing)
        if self._collapsed(group) or (steps := self.repeated(group, needed)) is None:
            return None
        first = self.blocks.index(group[0])
        return steps + self.blocks[first:] if first else steps

    def for_block(self, block: str) -> LeadIn | None:
        wanted = self._uses(block)
        earlier = self.blocks[: self.blocks.index(block)]
        # A block that fills an array in place looks it up, though its old values do not matter.
        its_own = wanted <= self._draws(block).difference(*map(self._draws, earlier))
        if not wanted or (its_own and self._coalesce((block,), wanted)):
            return LeadIn()
        for candidates in (self.survey.drawing, self.blocks):
            group, needed = self._sources(wanted, candidates)
            if (steps := self.repeated(group, needed)) is not None:
                collapsed = [other for other in self._collapsed(group) if other != block]
                # Only a draw that ignores its own last value can follow a collapsed one.
                redraws = [b for b in collapsed if not self.survey.reads[b] & self._moves(b)]
                return self.lead_in(steps + tuple(redraws), conditional=not collapsed)
        return None

    def repeated(self, group: Blocks, needed: Collection[str]) -> Blocks | None:
        """Enough rounds of `group` for the `needed` latents to forget `init`."""
        key = group, frozenset(needed)
        if key not in self._found:
            rounds = self._rounds(group, set(needed))
            self._found[key] = None if rounds is None else group * rounds
        return self._found[key]

    def _rounds(self, group: Blocks, needed: set[str]) -> int | None:
        if needed.difference(*map(self._draws, group)):
            return None
        for rounds in range(1, len(group) + 1):
            if self._coalesce(group * rounds, needed):
                # Otherwise a move that is nearly always accepted would pass for an exact draw.
                return rounds if self._in_order(group) else MARGIN * rounds
        names = sorted(needed.union(*map(self._moves, group)))
        for horizon in HORIZONS:
            slowest = 0
            for seed, pair in enumerate(self.survey.pairs):
                slowest = max(slowest, self._crossing(group, names, pair, horizon, seed))
                if slowest > horizon:
                    break
            else:
                return MARGIN * slowest
        return None

    def _coalesce(self, steps: Blocks, needed: set[str]) -> bool:
        survey, watched = self.survey, needed | self.survey.variables
        return not any(
            survey.gap(steps, pair.built, pair.reached, pair.data, seed) & watched
            for seed, pair in enumerate(survey.pairs)
        )

    def _crossing(
        self, group: Blocks, names: list[str], pair: Pair, horizon: int, seed: int
    ) -> int:
        """The rounds until a run from `init` has crossed one that is `horizon` rounds ahead."""
        survey, rng = self.survey, self.survey.seeded("crossing", horizon, seed)
        states = copy_state(pair.built), copy_state(pair.reached)
        sides, apart = None, np.True_
        try:
            survey.run(group * horizon, states[1], pair.data, rng)
            for rounds in range(2, horizon + 1, 2):  # in twos, or a change of sign would count
                for state in states:
                    survey.run(group * 2, state, pair.data, rng)
                now = np.sign(_elements(states[0], names) - _elements(states[1], names))
                sides = now if sides is None else sides
                if not (apart := apart & (now * sides > 0)).any():
                    return rounds
        except FAILURES:
            pass  # as where an entry changes its shape
        return horizon + 1

    def _sources(self, wanted: set[str], candidates: Blocks) -> tuple[Blocks, set[str]]:
        """The candidates that draw the `wanted` latents or what those rest on; and all of these."""
        group = tuple(block for block in candidates if self._draws(block) & wanted)
        needed = wanted.union(*map(self._uses, group))
        return (group, needed) if needed == wanted else self._sources(needed, candidates)

    def _in_order(self, steps: Sequence[str]) -> bool:
        """Whether each latent is drawn before it is read."""
        drawn: set[str] = set()
        for block in steps:
            if self._uses(block) - drawn:
                return False
            drawn |= self._draws(block)
        return True

    def _collapsed(self, group: Blocks) -> list[str]:
        """Full conditionals depend on each other both ways. These blocks' draws are ignored by a
        latent that they read, so it may be drawn with them integrated out (van Dyk & Park 2008)."""
        reads, writes = self.survey.reads, self.survey.writes
        sources = set(group) & set(self.survey.drawing)
        return [
            block
            for block in filter(self._moves, self.blocks)
            if any(
                self._uses(block) & self._draws(source)
                and not reads[source] & (writes[block] | self.survey.caches)
                for source in sources
            )
        ]

    def _uses(self, block: str) -> set[str]:
        return self.survey.reads.get(block, set()) & self.survey.latents

    def _draws(self, block: str) -> set[str]:
        return self.survey.writes.get(block, set()) & self.survey.latents

    def _moves(self, block: str) -> set[str]:
        return self.survey.writes.get(block, set()) & self.survey.variables


def _elements(state: State, names: list[str]) -> np.ndarray:
    """With each entry's sum, which is often its slowest direction."""
    vectors = [numbers_in(state[name]) for name in names]
    return np.concatenate([*vectors, [vector.sum() for vector in vectors]])
