"""Learns from short chains what a kernel's private entries are, and which blocks use them.

An entry is one of these:

- a cache: what is written to it is what `init` gives for the parameters at that moment;
- a constant: no block writes it;
- a clock: it takes the same values in every chain;
- a tally: it carries its past along, but the model's variables never depend on it;
- a latent: any other that a block reads. Only these have a law that a start must respect.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.simulation.starts import Starts
from crosscheck.subject.code import own_copy, seed_global_generators
from crosscheck.subject.kernel import (
    NO_CONSTANTS,
    Constants,
    row,
    run_blocks,
    state_at,
    take_steps,
    with_deterministics,
)
from crosscheck.subject.quantities import observed_part, typed
from crosscheck.subject.states import State, copy_state, differing, numbers_in
from crosscheck.subject.subject import Subject

GLANCED, WATCHED, PAIRS = 2, 24, 100  # chains
SWEEPS = 4
FAILURES = (Exception, SystemExit)


@dataclass(frozen=True)
class Call:
    """One call of a block in a watched chain."""

    block: str
    before: State
    after: State
    written: set[str]
    data: Arrays
    chain: int


@dataclass(frozen=True)
class Pair:
    """Two states with the same parameters and data."""

    built: State  # by `init`
    reached: State  # by a chain
    data: Arrays


@dataclass
class Survey:
    """Empty for a kernel with no private entries. Its runs raise nothing: the tests report that."""

    subject: Subject
    variables: set[str] = field(default_factory=set)  # the model's entries
    writes: dict[str, set[str]] = field(default_factory=dict)
    reads: dict[str, set[str]] = field(default_factory=dict)
    caches: set[str] = field(default_factory=set)
    latents: set[str] = field(default_factory=set)
    live: set[str] = field(default_factory=set)  # latents whose first value the sweep feels
    constants: Constants = NO_CONSTANTS
    pairs: list[Pair] = field(default_factory=list)
    calls: int = 0

    @classmethod
    def of(cls, subject: Subject, starts: Starts) -> Survey:
        """From `PAIRS` starts."""
        params, data = starts.draw(subject, subject.rng("private entries"))
        survey = cls(subject, set(params))
        glance = survey._watch(params, data, GLANCED)
        if glance and all(call.after.keys() <= survey.variables for call in glance):
            return cls(subject)
        calls = survey._watch(params, data, WATCHED)
        changing = survey._sort_entries(calls, params)
        if changing:
            survey._find_reads(calls)
            changing &= set().union(*survey.reads.values())
        if changing:
            survey._pair_up(params, data, changing)
            survey._find_latents(changing)
            survey._drop_idle_reads(calls)
        return survey

    @property
    def drawing(self) -> tuple[str, ...]:
        """The blocks that change latents and none of the model's variables."""
        return tuple(
            block
            for block, names in self.writes.items()
            if names & self.latents and not names & self.variables
        )

    def run(
        self, blocks: Sequence[str], state: State, data: Arrays, rng: np.random.Generator
    ) -> None:
        self.calls += len(blocks)
        run_blocks(self.subject.code.blocks, blocks, state, data, rng)

    def seeded(self, *path: object) -> np.random.Generator:
        rng = self.subject.rng("private entries", *path)
        seed_global_generators(rng)
        return rng

    def gap(self, blocks: Sequence[str], a: State, b: State, data: Arrays, seed: int) -> set[str]:
        """The entries that differ after `blocks`, with common random numbers; all, on an error."""
        ends = copy_state(a), copy_state(b)
        try:
            for state in ends:
                self.run(blocks, state, data, self.seeded("common", seed))
        except FAILURES:
            return a.keys() | b.keys()
        return differing(*ends)

    def _watch(self, params: Arrays, data: Arrays, chains: int) -> list[Call]:
        code, calls, mistakes = self.subject.code, [], []
        for chain in range(chains):
            given = own_copy(row(data, chain))
            try:
                state = state_at(code, row(params, chain), given, self.seeded("init", chain))
                before, rng = copy_state(state), self.seeded("watch", chain)
                for block in list(code.blocks) * SWEEPS:
                    self.calls += 1
                    held = dict(state)
                    take_steps(code, [block], state, given, rng)
                    after = copy_state(state)
                    written = differing(before, after)
                    written |= {n for n in _opaque(state) if state[n] is not held.get(n)}
                    calls.append(Call(block, before, after, written, given, chain))
                    before = after
            except InputError as error:
                mistakes.append(error)
            except FAILURES:
                continue
        if len(mistakes) == chains:
            raise mistakes[0]
        return calls

    def _built(self, state: State, data: Arrays, chain: int) -> State:
        """What `init` gives at the parameters of `state`. Empty if they are not fit for it."""
        subject = self.subject
        try:
            ends = {
                name: np.array(state[name], float).reshape(1, *subject.variables[name].shape)
                for name in subject.shared
            }
            if not all(np.isfinite(values).all() for values in ends.values()):
                return {}
            observed = observed_part(subject, {name: x[None] for name, x in data.items()})
            params = {name: np.array(state[name])[()] for name in self.variables}
            params |= row(with_deterministics(subject.target, typed(subject, ends), observed), 0)
            return copy_state(state_at(subject.code, params, data, self.seeded("init", chain)))
        except FAILURES:
            return {}

    def _sort_entries(self, calls: list[Call], params: Arrays) -> set[str]:
        """Finds the caches and constants. Returns what is neither of those, nor a clock."""
        self.writes = {block: set() for block in self.subject.code.blocks}
        private = {name for call in calls for name in call.after} - self.variables
        refreshed, spoilt, outdated = set[str](), set[str](), set[str]()
        stale: dict[int, set[str]] = {}
        for call in calls:
            written = call.written
            self.writes[call.block] |= written
            if self.subject.code.init and (built := self._built(call.after, call.data, call.chain)):
                was_stale = stale.get(call.chain, set())
                stale[call.chain] = now_stale = differing(built, call.after, private)
                refreshed |= written - now_stale
                # An increment to a cache that another block left stale says nothing of its kind.
                spoilt |= (written & now_stale) - was_stale
                outdated |= now_stale | _opaque(built)
        written = set().union(*self.writes.values())
        self.caches = (private & refreshed) - spoilt
        self.caches |= {n for call in calls for n in self._cached_midway(call, private & spoilt)}
        if names := tuple(sorted(private - written)) if outdated - written else ():
            moved = [n for n in params if n in written or not self.subject.variables[n].free]
            self.constants = Constants(names, {name: params[name] for name in moved})
        return (private & written) - self.caches - _clocks(calls, private)

    def _cached_midway(self, call: Call, names: set[str]) -> set[str]:
        """A block may refresh a cache and then move one more variable, which leaves it stale.

        A draw can equal `init`'s value by chance only if that value is discrete. And what `init`
        gave before the call was not refreshed but handed over, as in a swap with a tempered copy.
        """
        moved, found = sorted(call.written & self.variables), set[str]()
        if (names := names & call.written) and moved:
            names = differing(self._built(call.before, call.data, call.chain), call.after, names)
        for late in [[], *([name] for name in moved)] if names and moved else []:
            state = call.after | _part(call.before, late)
            built = self._built(state, call.data, call.chain)
            if matched := names - differing(built, call.after, names):
                for name in (n for n in moved if not self.subject.variables[n].discrete):
                    ends = np.add(call.before[name], call.after[name]) / 2
                    state[name] = state[name] + 1e-5 * (ends - state[name])
                if nearby := self._built(state, call.data, call.chain):
                    found |= differing(built, nearby, matched)
        return found

    def _find_reads(self, calls: list[Call]) -> None:
        """An entry is read if taking it away shows. A false value could hang a slice sampler."""
        self.reads = {block: set() for block in self.writes}
        written = set().union(*self.writes.values())
        for seed, call in enumerate(calls):
            moves = self.writes[call.block] & self.variables
            asked = (written - self.variables) | moves if moves else written
            unknown = asked - self.reads[call.block]
            if not unknown or (whole := self._without(None, call, seed)) is None:
                continue
            for name in unknown & call.before.keys():
                rest = self._without(name, call, seed)
                if rest is None or differing(whole, rest) - ({name} - rest.keys()):
                    self.reads[call.block].add(name)

    def _without(self, name: str | None, call: Call, seed: int) -> State | None:
        state = copy_state({key: value for key, value in call.before.items() if key != name})
        self.calls += 1
        try:
            rng = self.seeded("reads", seed)
            run_blocks(self.subject.code.blocks, [call.block], state, call.data, rng, supply=False)
        except FAILURES:
            return None
        return state

    def _pair_up(self, params: Arrays, data: Arrays, changing: set[str]) -> None:
        code = self.subject.code
        for chain in range(PAIRS):
            given, rng = own_copy(row(data, chain)), self.seeded("pair", chain)
            try:
                elsewhere = self.constants.point(rng)
                state = state_at(
                    code, row(params, chain), given, rng, self.constants.names, elsewhere
                )
                # Chains of several lengths, so that a clock is met in each of its phases.
                self.run(list(code.blocks) * (2 + chain % 8), state, given, rng)
            except FAILURES:
                continue
            reached = copy_state(state)
            if built := self._built(reached, given, chain):
                reached |= _part(built, self.caches)  # a stale cache is for the tests to find
                kept = _part(reached, reached.keys() - changing)
                self.pairs.append(Pair(kept | _part(built, changing), reached, given))

    def _find_latents(self, changing: set[str]) -> None:
        sweeps = list(self.writes) * (SWEEPS - 1)
        for name in sorted(changing):
            carried = False
            for seed, pair in enumerate(self.pairs):
                other = pair.built | _part(pair.reached, [name])
                gap = self.gap(sweeps, pair.built, other, pair.data, seed)
                carried |= name in gap
                if gap & self.variables:
                    self.live.add(name)
                    break
            if name in self.live or not carried:
                self.latents.add(name)

    def _drop_idle_reads(self, calls: list[Call]) -> None:
        """A block may unpack the whole state, yet ignore every new draw of a latent."""
        for source in self.drawing:
            drawn = self.writes[source] & self.latents
            for block, reads in self.reads.items():
                if reads & drawn and not self.writes[block] & drawn:
                    reads -= self._ignored(source, [call for call in calls if call.block == block])

    def _ignored(self, source: str, calls: list[Call]) -> set[str]:
        changes = Counter[str]()
        for seed, call in enumerate(calls):
            other = copy_state(call.before)
            try:
                self.run([source], other, call.data, self.seeded("again", seed))
            except FAILURES:
                return set()
            changed = differing(call.before, other)
            changes.update(changed & self.latents)
            if self.gap([call.block], call.before, other, call.data, seed) - changed:
                return set()
        return {name for name, count in changes.items() if 2 * count > len(calls)}


def _opaque(state: State) -> set[str]:
    """Entries with no numbers to compare, such as functions."""
    return {name for name, value in state.items() if not numbers_in(value).size}


def _part(state: State, names: Iterable[str]) -> State:
    return {name: state[name] for name in names if name in state}


def _clocks(calls: list[Call], private: set[str]) -> set[str]:
    paths: dict[int, list[State]] = {}
    for call in calls:
        paths.setdefault(call.chain, []).append(call.after)
    return {
        name
        for name in private
        if all(
            len({numbers_in(state.get(name)).tobytes() for state in states}) == 1
            for states in zip(*paths.values(), strict=False)
        )
    }
