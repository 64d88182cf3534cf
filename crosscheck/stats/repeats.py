"""Stretches of a chain that stand elsewhere too, at any offset."""

from collections.abc import Sequence

import numpy as np

STRETCH = 64  # moves; the chance that two agree in every direction is about 1e-12
MOST_DRAWS = 100_000  # of a chain, that are looked at
FEWEST = 2 * STRETCH  # different stretches, or values, for a chain to show anything
REPEATED = 0.2  # the share of a chain's stretches
MARGIN = 5  # times the share that chance explains
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def share_a_stream(chains: Sequence[np.ndarray]) -> bool:
    """Whether chains of one quantity rise and fall together, as they do under one seed."""
    return _shared([_stretches(np.diff(_moves(chain)) > 0) for chain in chains], None)


def share_draws(first: np.ndarray, second: np.ndarray, rounded: bool) -> bool:
    """Whether two (chain, draw) hold the same values. Unless rounded, no value recurs by chance."""
    values = [_moves(chain).view(np.uint64) for chain in (*first, *second)]
    return _shared(list(map(_stretches, values)) if rounded else values, len(first))


def repeats_itself(chain: np.ndarray) -> bool:
    """Whether a chain that takes many values runs through the same ones again."""
    moves = _moves(chain)
    if len(_distinct(moves)) < FEWEST:
        return False
    stretches = _stretches(moves.view(np.uint64))
    return len(_distinct(stretches)) < (1 - REPEATED) * len(stretches)


def _distinct(values: np.ndarray) -> np.ndarray:
    """Many times faster than np.unique, which hashes."""
    ordered = np.sort(values)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)]]


def _moves(chain: np.ndarray) -> np.ndarray:
    chain = np.asarray(chain[:MOST_DRAWS], dtype=float)
    return chain[np.r_[True, chain[1:] != chain[:-1]]]


def _stretches(symbols: np.ndarray) -> np.ndarray:
    """A hash of each STRETCH symbols in a row."""
    hashes, length = symbols.astype(np.uint64) + np.uint64(1), 1
    while length < STRETCH:
        mixed = hashes[:-length] * _MIXER
        hashes, length = (mixed ^ (mixed >> np.uint64(29))) * _MIXER + hashes[length:], 2 * length
    return hashes


def _shared(chains: list[np.ndarray], split: int | None) -> bool:
    """Stretches that recur within chains, as in smooth or swinging ones, recur between them too."""
    distinct, total = [_distinct(stretches) for stretches in chains], sum(map(len, chains))
    within = 1 - sum(map(len, distinct)) / max(total, 1)
    by_chance = 2 * len(chains) * within
    if split is not None:
        distinct = [_distinct(np.concatenate(x)) for x in (distinct[:split], distinct[split:])]
    everything = np.sort(np.concatenate(distinct))
    twice = everything[1:][everything[1:] == everything[:-1]]
    shares = (np.isin(own, twice).mean() for own in distinct if len(twice) and len(own) >= FEWEST)
    return any(share > REPEATED + MARGIN * by_chance for share in shares)
