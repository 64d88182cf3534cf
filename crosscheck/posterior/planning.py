"""How many draws each side needs next. Counts decide, never seconds, so any machine agrees."""

import math

import numpy as np

from crosscheck.posterior.comparison import Round
from crosscheck.posterior.sources import Request, Source

Shares = tuple[np.ndarray, np.ndarray]  # see Comparison.variance_shares

MARGIN = 1.3  # errors are estimated, and a round that falls just short is wasted
WALK_MARGIN, LESSER = 0.95, 2  # a walk that falls short can go on
LEAST_SHARE, LEAST_MEMORY = 0.08, 0.01  # below these a longer walk buys next to nothing
BLIND_GROWTH = 16  # while the chains are too short to say what they need
MOST_GROWTH = 400
GLARING_T = 10  # a difference that a short second round will confirm
HOPELESS = 16  # times the budget
REFERENCE_COST = 3  # a draw, relative to the subject's
DRAWS_PER_TAU = 6  # thinning to this many loses about 1% of the information


def draws_needed(round: Round, shares: list[Shares]) -> tuple[int, int]:
    """By the subject and the reference, if both could draw more."""
    ours, theirs = _growth(round, shares, math.inf, math.inf)
    reference_draws = round.reference.draws if round.reference else 0
    return _rounded(round.subject.draws * max(ours, 2)), _rounded(reference_draws * theirs)


def next_requests(
    round: Round,
    shares: list[Shares],
    subject: Source,
    reference: Source | None,
    suspicion: float,
    resolved: bool,
) -> tuple[Request, Request] | None:
    """`suspicion` is the largest t statistic if there is a suspect. None if more cannot help."""
    ours = round.subject.draws
    theirs = round.reference.draws if round.reference else 0
    our_room = subject.budget / ours if subject.extendable else 1
    their_room = reference.budget / theirs if reference and theirs and reference.extendable else 1
    our_growth, their_growth = _growth(round, shares, our_room, max(their_room, 1))
    if suspicion > GLARING_T:
        our_growth, their_growth = 2, 1
    elif suspicion:
        our_growth = min(max(1.5 * our_growth, 2), our_room)
        planned = our_growth * round.subject.values.ess.min()
        if round.reference and round.reference.values.ess.min() * their_growth < 3 * planned:
            their_growth *= 1.5  # beyond that its error no longer matters
    elif not round.trusted:
        our_growth, their_growth = BLIND_GROWTH, 1
    elif our_growth > HOPELESS * our_room and our_room <= HOPELESS and subject.extendable:
        return None
    elif our_growth <= 1 and their_growth <= 1:
        our_growth, their_growth = 3, 1 if resolved else 3  # short of R-hat, or of a far tail

    our_growth = min(max(our_growth, 1), our_room, MOST_GROWTH)
    their_growth = min(their_growth, max(their_room, 1))
    if not suspicion and our_growth < 1.02 and their_growth < 1.02:
        return None
    tau = ours / round.subject.values.ess[: round.layout.own].min()
    stride = max(1, int(tau / DRAWS_PER_TAU / (1 if round.trusted else 4)))
    draws = int(ours * our_growth)
    stride = min(stride, max(1, draws // 8_192)) | 1  # odd, so that a chain of period 2 shows
    return Request(draws, stride=stride), Request(int(theirs * their_growth), fresh=suspicion > 0)


def walk_growth(shares: Shares, memory: float, confirming: bool) -> float:
    """The least factor in a walk's length that resolves all that the subject's chains allow.

    `memory` falls as the walk gets longer, as its error variance does.
    """
    ours, theirs = shares
    if not ours.size:
        return 0
    theirs = theirs * (1 + confirming)
    longest = max(theirs.max() / LEAST_SHARE, memory / LEAST_MEMORY, 1e-3)
    factors = np.geomspace(longest / 1_000, longest, 200)
    used = (ours + theirs / factors[:, None]).max(axis=1)
    enough = used <= WALK_MARGIN * np.maximum(1 - memory / factors, 0) ** 2
    if enough.any():
        return float(factors[enough.argmax()])
    return float(LESSER * theirs.max() / max(ours.max(), WALK_MARGIN))  # the subject must draw more


def _growth(
    round: Round, shares: list[Shares], our_room: float, their_room: float
) -> tuple[float, float]:
    """Factors that bring every comparison within its resolution at the least cost."""
    our_growth = their_growth = 1.0
    for ours, theirs in shares:
        if not ours.size:
            continue
        if round.reference is not None and theirs.max() > 0:
            our_cost = math.sqrt(ours.max() * round.subject.draws)
            their_cost = math.sqrt(REFERENCE_COST * theirs.max() * round.reference.draws)
            share = float(np.clip(their_cost / (our_cost + their_cost), 0.25, 0.7))
            least_ours = ours.max() / our_room
            # A subject that cannot grow leaves what it leaves; if nothing, be the lesser error.
            share = min(share, max(0.9 - least_ours, 0.08)) if least_ours < 1 else least_ours / 3
            if theirs.max() > 1.1 * share and (ours + theirs).max() > 1:
                their_growth = min(theirs.max() / share * 1.1, their_room)
        if (ours + theirs).max() > 1:
            left = np.maximum(1 - theirs / their_growth, 0.2)
            our_growth = max(our_growth, MARGIN * (ours / left).max())
    return our_growth, their_growth


def _rounded(draws: float) -> int:
    """Up, to two digits."""
    unit = 10 ** max(0, int(math.log10(max(draws, 1))) - 1)
    return math.ceil(draws / unit) * unit
