"""Says what is wrong with an accept step, by testing the usual slips against its measured errors.

Each slip predicts the error of every transition, up to at most one factor. One is named only if it
leaves next to nothing unexplained.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from crosscheck.balance.conditionals import figures
from crosscheck.balance.errors import TooCostly, Unauditable
from crosscheck.balance.gates import CEILING, exact_level
from crosscheck.balance.moves import Move, Transition
from crosscheck.balance.pieces import Mismatch
from crosscheck.balance.readings import TOLERANCE
from crosscheck.balance.scene import Scene
from crosscheck.balance.space import Space, Vector

TRANSITIONS = 6
UNEXPLAINED = 0.03  # the share of the error that a named slip may leave
TAKES_ALL = (
    "it takes every proposal, so its accept step is missing, always passes, or does not restore "
    "the state"
)
NOT_RECIPROCAL = (
    "its ratios there and back are not reciprocal, so it does not judge the state that it "
    "returns, as when effects are recentred after the accept step"
)


@dataclass(frozen=True)
class Slip:
    """If `scaled`, the error is some multiple of `error`, and `text` takes the factor."""

    text: str
    error: Vector
    scaled: bool = False


def explain_move(move: Move, mismatch: Mismatch, scene: Scene) -> tuple[str, dict[str, Any] | None]:
    space = move.bench.space
    move.thorough = False
    found = list(_transitions(move, mismatch, scene))
    if not found:
        raise Unauditable
    required = np.array([each.required for each, _ in found])
    used = required + [each.error for each, _ in found]
    size, faults = np.abs(used - required).max(), []
    if (ratios := _whole_ratios(move, found)) is not None:
        # What is the same in both directions is a fault apart from any in the odd part.
        faults.append(NOT_RECIPROCAL)
        used = (ratios[0] - ratios[1]) / 2
    moved = np.any([space.differ(each.x, each.y) for each, _ in found], axis=0)
    label = space.label(np.flatnonzero(moved))
    if len(found) >= 3:
        slips = _slips([each for each, _ in found], space, move.part.gated)
        faults[:0] = filter(None, [_fitting(slips, used - required)])
    plot = {"kind": "ratio", "label": label, "model": required.tolist(), "block": used.tolist()}
    opening = f"moves {label} with a log ratio that is off by up to {size:.2g}"
    return ": ".join([opening, *filter(None, ["; and ".join(faults)])]), plot


def _transitions(
    move: Move, mismatch: Mismatch, scene: Scene
) -> Iterator[tuple[Transition, Vector]]:
    count, tape = 0, mismatch.tapes[0]
    for x in [mismatch.x, *scene.points[::-1], *scene.points]:
        try:
            if found := move.transition(x, tape, UNEXPLAINED / 6):
                count += 1
                yield found, tape
        except TooCostly:
            return
        except Unauditable:
            pass
        if count == TRANSITIONS:
            return
        tape = move.bench.tape(1 + count % 2)


def _whole_ratios(move: Move, found: list[tuple[Transition, Vector]]) -> np.ndarray | None:
    """The log ratios there and back, if they can be read and are not each other's negative."""
    if not move.part.gated or move.bench.space.is_coarse:
        return None
    ratios: list[float] = []
    with contextlib.suppress(Unauditable):
        for each, tape in found:
            for way in (each.there, each.back):
                guess = -ratios[-1] if len(ratios) % 2 else each.required + each.error
                probe = exact_level(partial(move.opens, way), guess, TOLERANCE / 100, CEILING)
                ratios.append(move.run(probe, each.x, tape).middle)
            if len(ratios) == 4 and np.abs(np.add(ratios[::2], ratios[1::2])).max() < TOLERANCE:
                return None
        table = np.reshape(ratios, (-1, 2)).T
        # A ratio that the code caps at 1, or a rule such as Barker's, cannot be read.
        readable = (np.abs(table) > TOLERANCE).all() and table.max() > 0
        sums = np.abs(table.sum(axis=0))
        return table if readable and np.median(sums) > 10 * TOLERANCE else None
    return None


def _fitting(slips: Iterator[Slip], error: Vector) -> str:
    for slip in slips:
        if not (np.isfinite(slip.error).all() and slip.error.any()):
            continue
        factor = slip.error @ error / (slip.error @ slip.error) if slip.scaled else 1.0
        if np.linalg.norm(error - factor * slip.error) < UNEXPLAINED * np.linalg.norm(error):
            return slip.text.format(factor=figures(1 + factor, 1)[0]) if slip.scaled else slip.text
    return ""


def _slips(found: list[Transition], space: Space, gated: bool) -> Iterator[Slip]:
    """The more particular first. Terms are on the natural scale, on which people write them."""
    starts, ends = (np.array([getattr(each, end) for each in found]) for end in "xy")
    before, after = space.natural(starts), space.natural(ends)
    required = np.array([each.required for each in found])
    volume = np.array([_log_volume(space, each) for each in found])
    target = np.array([each.log_target for each in found]) - volume
    hastings = required - target
    logs = {
        name: np.log(after[name] / before[name]).reshape(len(found), -1)
        for name in before
        if (before[name] != after[name]).any() and (before[name] > 0).all()
    }
    if not gated:
        yield Slip(TAKES_ALL, -required)
    for name, log in logs.items():
        logit = log + np.log((1 - after[name]) / (1 - before[name])).reshape(log.shape)
        yield Slip(f"it lacks the Jacobian of log {name}", -log.sum(axis=1))
        yield Slip(f"it lacks the Jacobian of logit {name}", -logit.sum(axis=1))
    yield Slip("the ratio lacks the proposal's reverse density", -hastings)
    yield Slip("the ratio of the proposal's densities is upside down", -2 * hastings)
    yield Slip("the ratio of the proposal's densities counts twice", hastings)
    for name, log in logs.items():
        for power in (-2, -1.5, -0.5, 0.5, 1, 1.5, 2):
            yield Slip(f"its density has an extra factor of {name} ** {power}", power * log.sum(1))
    yield Slip("the log ratio is {factor} times what it should be", required, scaled=True)
    yield Slip(
        "its Hastings term or Jacobian is {factor} times what it should be", hastings, scaled=True
    )
    yield Slip("the log density in it is {factor} times the model's", target, scaled=True)
    if space.target.factorises and not space.latents:
        observed = space.observed(len(found))
        old, new = (
            sum(
                x.reshape(len(found), -1).sum(1)
                for x in space.target.log_likelihood(p, observed).values()
            )
            for p in (before, after)
        )
        likelihood = np.zeros(len(found)) + new - old
        yield Slip(
            "the log likelihood in it is {factor} times the model's", likelihood, scaled=True
        )
        yield Slip(
            "the log prior in it is {factor} times the model's", target - likelihood, scaled=True
        )


def _log_volume(space: Space, found: Transition) -> float:
    """The change in the log Jacobian of the transforms, where each acts on one element."""
    moved, slopes = space.differ(found.x, found.y) & ~space.discrete, []
    for point in (found.x, found.y):
        behind, ahead = (space.natural((point + sign * 1e-4 * moved)[None]) for sign in (-1, 1))
        changes = [
            np.abs(ahead[name] - behind[name]).ravel()[moved[place]]
            for name, place in space.places.items()
            if ahead[name].size == place.stop - place.start
        ]
        slopes.append(np.log(np.concatenate([[1.0], *changes])).sum())
    return float(slopes[1] - slopes[0])
