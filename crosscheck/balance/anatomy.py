"""Splits a block, at its calls of the generator, into draws and moves that have a gate."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crosscheck.balance.calculus import EXTREME
from crosscheck.balance.errors import Unauditable
from crosscheck.balance.program import Program
from crosscheck.balance.roles import OPEN, Roles, Trial, at_level
from crosscheck.balance.space import Indices, Space, Vector


@dataclass(frozen=True, eq=False)
class Part:
    """Some sites of a block, and the coordinates that they may move. A gate is the last site."""

    sites: Indices
    coordinates: Indices
    ranks: range = range(1)  # of its smallest parts, among all of the block's
    gated: bool = False


def joined(parts: Sequence[Part]) -> Part:
    """Consecutive draws as one."""
    return Part(
        np.concatenate([part.sites for part in parts]),
        np.concatenate([part.coordinates for part in parts]),
        range(parts[0].ranks.start, parts[-1].ranks.stop),
    )


def whole(program: Program, roles: Roles) -> Part:
    """The block as one move with no gate."""
    shuffles = np.isin(roles.origins, list(program.shuffles))
    return Part(np.flatnonzero(~shuffles), np.arange(len(program.space.names)))


def smallest_parts(program: Program, roles: Roles) -> list[Part]:
    """In the order of the code. Empty if the block does not come apart."""
    order = program.sites_in_order()
    order = order[order < len(roles.side)]
    place = np.argsort(order)
    draws = _draws(program, roles, order)
    if draws is None:
        return []
    parts = draws + list(_gated_moves(program, roles, order, draws))
    parts.sort(key=lambda part: place[part.sites[-1]])
    return [Part(p.sites, p.coordinates, range(i, i + 1), p.gated) for i, p in enumerate(parts)]


class _AtRest:
    """Runs with every gate shut, each made once."""

    def __init__(self, program: Program, roles: Roles) -> None:
        self._program, self._roles, self._made = program, roles, dict[int, Trial | None]()

    def __iter__(self) -> Iterator[Trial]:
        for index, trial in enumerate(self._roles.trials):
            if index not in self._made:
                tape = self._roles.at_rest(trial.tape)
                y, used = self._program(trial.x, tape), self._program.used()
                self._made[index] = None if y is None else Trial(trial.x, tape, y, used)
            if made := self._made[index]:
                yield made


def _draws(program: Program, roles: Roles, order: Indices) -> list[Part] | None:
    """Going backwards, each coordinate belongs to the last site that changes it."""
    space, rests = program.space, _AtRest(program, roles)

    def changed_by(sites: Indices) -> np.ndarray:
        smooth = roles.smooth[sites[0]]
        trials = (trial for trial in rests if trial.used[sites].any())
        for trial in itertools.islice(trials, 2 if smooth else 4 if len(sites) > 1 else None):
            for values in [trial.tape[sites] + 0.5] if smooth else [-EXTREME, EXTREME]:
                tape = trial.tape.copy()
                tape[sites] = values
                y = program(trial.x, tape)
                if y is not None and (changed := space.differ(trial.y, y)).any():
                    return changed
        return np.zeros(len(space.names), bool)

    idle = (roles.side != 0) | roles.quiet
    for origin in set(roles.origins[~idle]):
        sites = np.flatnonzero(roles.origins == origin)
        idle[sites] = not changed_by(sites).any()
    claimed, groups = np.zeros(len(space.names), bool), list[tuple[list[int], list[int]]]()
    for site in order[~idle[order]][::-1]:
        changed = changed_by(np.array([site]))
        if not changed.any() and groups and _is_next_in_loop(site, *groups[-1], roles, space):
            changed[groups[-1][1][0] - 1] = True  # a choice that is all but certain in every trial
        if changed.any():
            new = np.flatnonzero(changed & ~claimed)
            sites_so_far, coordinates = groups[-1] if groups else ([], [])
            lacking = (~space.discrete[coordinates]).sum() > len(sites_so_far)
            if len(new) and not lacking:
                groups.append(([], []))
            groups[-1][0].insert(0, site)
            groups[-1][1].extend(new)
            claimed |= changed
            if not roles.smooth[site] and (len(groups[-1][0]) > 1 or not space.discrete[new].all()):
                return None
    for own, coordinates in groups:
        if roles.smooth[own[0]] and (
            len(own) < len(coordinates) or space.discrete[coordinates].any()
        ):
            return None
    if any((space.differ(t.x, t.y) & ~claimed).any() for t in itertools.islice(rests, 6)):
        return None
    return [Part(np.array(own), np.sort(coordinates)) for own, coordinates in reversed(groups)]


def _is_next_in_loop(
    site: int, sites: list[int], coordinates: list[int], roles: Roles, space: Space
) -> bool:
    """Going backwards, from a choice that sets one element of a variable."""
    if roles.smooth[site] or len(coordinates) != 1 or not coordinates[0]:
        return False
    same_variable = space.names[coordinates[0] - 1] == space.names[coordinates[0]]
    return bool(same_variable and roles.origins[site] == roles.origins[sites[0]])


def _gated_moves(
    program: Program, roles: Roles, order: Indices, draws: list[Part]
) -> Iterator[Part]:
    """Opens one gate at a time, and finds the sites that its proposal depends on."""
    space, place, rests = program.space, np.argsort(order), _AtRest(program, roles)
    spare = (roles.side == 0) & ~np.isin(roles.origins, list(program.shuffles))
    drawn_at = np.full(len(space.names), -1)
    for draw in draws:
        spare[draw.sites], drawn_at[draw.coordinates] = False, place[draw.sites[-1]]
    gates, has_choices = order[roles.side[order] != 0], (spare & ~roles.smooth).any()
    if len(gates) == 1 and not draws:
        yield Part(np.r_[order[spare[order]], gates], np.arange(len(space.names)), gated=True)
        return
    sites = np.empty(0, int)
    for previous, gate in zip(np.r_[-1, place[gates]], gates, strict=False):
        visible = drawn_at < place[gate]
        own_quiet = _quiet_noise_of(gate, roles, order, (previous < place) & (place < place[gate]))
        candidates = order[(spare & ~roles.quiet | own_quiet)[order]]
        guess, found, patterns = _following(sites, roles, order), set[int](), list[np.ndarray]()
        moves = _moves_by(program, roles, rests, gate, own_quiet, visible)
        for trial, rest in itertools.islice(moves, 4 if has_choices else 1):
            patterns.append(space.differ(rest, trial.y) & visible)
            matter = _matters(program, roles, trial, rest, visible, patterns)
            known = np.isin(candidates, [*found, *guess])
            if (known.any() or found) and not matter(candidates[~known]):
                found |= set(candidates[known])
            else:
                found |= set(_those_that_matter(matter, candidates))
        if not patterns:
            raise Unauditable("one of its accept steps never opens")
        sites = order[np.isin(order, list(found))]
        varies = program.shuffles or any((each != patterns[0]).any() for each in patterns)
        yield Part(
            np.r_[sites, gate], np.flatnonzero(visible if varies else patterns[0]), gated=True
        )


def _quiet_noise_of(gate: int, roles: Roles, order: Indices, just_before: np.ndarray) -> np.ndarray:
    """What was drawn since the last gate; or its share, if all was drawn ahead of a loop."""
    if not roles.quiet.any():
        return roles.quiet
    own, origins = roles.quiet & just_before, roles.origins[order]
    gates = order[origins == roles.origins[gate]]
    start = np.flatnonzero(order == gates[0])[0]
    for origin in set(origins[:start][roles.quiet[order[:start]]]) - set(origins[start:]):
        row = order[origins == origin]
        if len(row) % len(gates) == 0:
            own[row] = False
            own[row.reshape(len(gates), -1)[gates == gate]] = True
    return own


def _moves_by(
    program: Program,
    roles: Roles,
    rests: _AtRest,
    gate: int,
    noise: np.ndarray,
    visible: np.ndarray,
) -> Iterator[tuple[Trial, Vector]]:
    """Runs in which this gate alone is open, each with its outcome had it been shut."""
    for rest, trial in zip(rests, roles.trials, strict=False):
        tape = np.where(noise, trial.tape, rest.tape)
        tape[gate] = roles.side[gate] * at_level(OPEN)
        y = program(rest.x, tape)
        if y is not None and (program.space.differ(rest.y, y) & visible).any():
            yield Trial(rest.x, tape, y, rest.used), rest.y


def _matters(
    program: Program,
    roles: Roles,
    trial: Trial,
    rest: Vector,
    visible: np.ndarray,
    patterns: list[np.ndarray],
) -> Callable[[Indices], bool]:
    """A test of whether any of some sites changes the proposal. It adds to `patterns`."""
    differ = program.space.differ

    def matter(sites: Indices) -> bool:
        if not len(sites):
            return False
        choices = ~roles.smooth[sites]
        for extreme in (-EXTREME, EXTREME) if choices.any() else (0,):
            tape: Vector = trial.tape.copy()
            tape[sites] = np.where(choices, extreme, 0.9 * tape[sites] + 0.01 * np.cos(sites))
            y = program(trial.x, tape)
            if y is None or (differ(trial.y, y) & visible).any():
                if y is not None and (moved := differ(rest, y) & visible).any():
                    patterns.append(moved)
                return True
        return False

    return matter


def _those_that_matter(matter: Callable[[Indices], bool], sites: Indices) -> list[int]:
    if not matter(sites):
        return []
    if len(sites) == 1:
        return [sites[0]]
    return [s for half in np.array_split(sites, 2) for s in _those_that_matter(matter, half)]


def _following(sites: Indices, roles: Roles, order: Indices) -> list[int]:
    """The next as many of each origin: in a loop, those of the next element."""
    following = []
    for origin in set(roles.origins[sites]):
        row = order[roles.origins[order] == origin]
        places = np.flatnonzero(np.isin(row, sites))
        following += row[places + len(places) * (places[-1] + len(places) < len(row))].tolist()
    return following
