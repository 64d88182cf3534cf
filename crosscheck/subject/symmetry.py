"""Finds what carries a mixture's labels, by permuting components and asking the model."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import InputError
from crosscheck.names import did_you_mean
from crosscheck.subject.components import reordered
from crosscheck.subject.kernel import with_deterministics
from crosscheck.subject.quantities import joined, length_of, typed
from crosscheck.subject.subject import Subject
from crosscheck.target import Target

POINTS = 4
LEAST_GAP = 1.8  # exchangeable effects with one mode have about 1.3
MOST_TRIED = 1_024  # ways to permute, for one number of components
TOLERANCE = 1e-7  # relative


@dataclass(frozen=True)
class Relabelling:
    """What moves when the components are permuted."""

    count: int
    axes: Mapping[str, int]  # variable -> how many of its leading axes run over the components
    allocations: Mapping[str, int]  # variable whose values are labels -> the first label

    @property
    def orders(self) -> list[np.ndarray]:
        """A cycle and a swap, of which every permutation is made."""
        return [np.roll(np.arange(self.count), 1), np.r_[1, 0, 2 : self.count]]

    def __call__(self, points: Arrays) -> Arrays:
        """The batch in one of `orders`, and then in the other."""
        return joined([self._permuted(points, order) for order in self.orders])

    def _permuted(self, points: Arrays, order: np.ndarray) -> Arrays:
        moved = {name: reordered(points[name], order[None], n) for name, n in self.axes.items()}
        for name, first in self.allocations.items():
            moved[name] = np.argsort(order)[points[name] - first] + first
        return points | moved


def label_free_line(subject: Subject, draws: Arrays) -> str:
    """The options to paste if the model's labels can switch and are being judged; or else "".

    `draws` are of every free variable, on the natural scale and with no chain axis.
    """
    if subject.components is not None or not subject.has_model:
        return ""
    target = subject.target
    free = typed(subject, {name: draws[name] for name in target.free})
    rows = np.linspace(0, length_of(free) - 1, POINTS).astype(int)
    # There and back, in case rounding has taken them off a simplex.
    points = target.constrain(target.unconstrain({name: x[rows] for name, x in free.items()}))
    everything, lines = with_deterministics(target, free), []
    for relabelling in _symmetries(target, points, _guesses(target, points)):
        axes = _moved_with(subject, relabelling, points)
        keys = [n for n in axes if axes[n] == 1 and not subject.variables[n].discrete]
        keys = [name for name in keys if _gaps(everything[name]).max() > LEAST_GAP]
        if keys and not axes.keys().isdisjoint(subject.judged):
            key = max(keys, key=lambda name: _gaps(everything[name]).min())
            words = [f'"{n}"' for n in dict.fromkeys([key, *axes]) if axes[n] == 1]
            if squares := [f'"{name}"' for name in axes if axes[name] == 2]:
                words.append(f"transitions=[{', '.join(squares)}]")
            lines.append((-_gaps(everything[key]).min(), len(axes), ", ".join(words)))
    return f"**cc.label_free({min(lines)[2]})" if lines else ""


def without_labels(subject: Subject, draws: Arrays, chosen: bool) -> Subject:
    """Judging its `components` and nothing else that carries a label, unless that was `chosen`.

    `draws` are some of the subject's own.
    """
    if subject.components is None:
        return subject
    axes = subject.components.axes
    count = _number_of_components(subject, axes)
    if subject.has_model:
        labelled = _labelled_in_model(subject, Relabelling(count, axes, {}), draws)
    else:  # a single whole number is more likely a count than a label
        labelled = {name for name, x in draws.items() if x.ndim > 1 and _first_labels(x, count)}
    kept = {*axes, *(name for name in subject.judged if chosen or name not in labelled)}
    return subject.sharing(
        subject.shared,
        tuple(name for name in subject.variables if name in kept),
        tuple(name for name in subject.implied if name not in labelled | kept),
    )


def _number_of_components(subject: Subject, axes: Mapping[str, int]) -> int:
    for name in axes:
        if name not in subject.variables:
            hint = did_you_mean(name, subject.variables)
            raise InputError(f"label_free names {name!r}, which is unknown: {hint}")
        follows = subject.has_model and subject.target.is_determined(name, subject.shared)
        if name not in subject.shared and not follows:
            raise InputError(f"label_free names {name!r}, which the subject does not give")
    first = next(iter(axes))
    count = (*subject.variables[first].shape, 1)[0]
    if count < 2:
        raise InputError(f"label_free: {first!r} needs an axis of components, of length 2 or more")
    for name, leading in axes.items():
        if (shape := subject.variables[name].shape)[:leading] != (count,) * leading:
            raise InputError(
                f"label_free: {name!r} has shape {shape}, which does not start with "
                f"{(count,) * leading}, for the components of {first!r}"
            )
    return count


def _labelled_in_model(subject: Subject, named: Relabelling, draws: Arrays) -> set[str]:
    target, count = subject.target, named.count
    points = target.constrain(target.near_start(POINTS, np.random.default_rng(0)))
    discrete = [name for name in target.free if target.variables[name].discrete]
    for name in (name for name in discrete if name in draws):  # a start's are all alike
        points[name] = np.resize(np.nan_to_num(draws[name]), points[name].shape).astype(int)
    # A named Deterministic, such as an sd, takes the variances behind it along.
    axes = {
        name: named.axes.get(name, 1)
        for name in target.free
        if target.variables[name].shape[:1] == (count,)
        and not all(target.is_determined(n, set(target.free) - {name}) for n in named.axes)
    }
    firsts = {n: _first_labels(points[n], count) for n in discrete if n not in axes}
    guesses = itertools.chain(
        (Relabelling(count, axes, each) for each in _choices(firsts)),
        # One that was not named would be judged by label, and could fail a right sampler.
        (each for each in _guesses(target, points) if each.axes.items() >= axes.items()),
    )
    # Where the prior tells the components apart, whatever could be a label is taken for one.
    cautious = Relabelling(count, axes, {name: each[0] for name, each in firsts.items() if each})
    relabelling = next(_symmetries(target, points, guesses), cautious)
    before, after = _before_and_after(target, relabelling, points)
    changed = {name for name in before if not _same(before[name], after[name]).all()}
    return changed | {*axes, *relabelling.allocations}


def _guesses(target: Target, points: Arrays) -> Iterator[Relabelling]:
    shapes = {name: x.shape[1:] for name, x in points.items()}
    discrete = [name for name in points if target.variables[name].discrete]
    counts = {shape[0] for name, shape in shapes.items() if shape and name not in discrete}
    for count in sorted(counts - {0, 1}):
        leading = {n: [k for k in (1, 2) if x[:k] == (count,) * k] for n, x in shapes.items()}
        firsts = {name: _first_labels(points[name], count) for name in discrete}
        guesses = (
            Relabelling(count, axes, allocations)
            for axes in _choices(leading)
            if axes
            for allocations in _choices({n: x for n, x in firsts.items() if n not in axes})
        )
        yield from itertools.islice(guesses, MOST_TRIED)


def _choices(options: Mapping[str, Sequence[int]]) -> Iterator[dict[str, int]]:
    """Each way to give some of the names one of their options, the fewest names first."""
    names = [name for name in options if options[name]]
    for size in range(len(names) + 1):
        for some in itertools.combinations(names, size):
            for picked in itertools.product(*(options[name] for name in some)):
                yield dict(zip(some, picked, strict=True))


def _first_labels(values: np.ndarray, count: int) -> list[int]:
    """Of 0 and 1, those from which these values could be numbering the components."""
    return [first for first in (0, 1) if np.isin(values, first + np.arange(count)).all()]


def _symmetries(
    target: Target, points: Arrays, guesses: Iterator[Relabelling]
) -> Iterator[Relabelling]:
    """The guesses that leave the density as it is."""
    before = np.tile(target.log_density(target.unconstrain(points)), 2)
    if not (known := np.isfinite(before)).any():
        return
    for guess in itertools.islice(guesses, 4 * MOST_TRIED):
        after = before * np.nan
        with contextlib.suppress(IndexError, ValueError), np.errstate(all="ignore"):
            after = target.log_density(target.unconstrain(guess(points)))  # labels may not fit
        if _same(before, after)[known].all():
            yield guess


def _moved_with(subject: Subject, relabelling: Relabelling, points: Arrays) -> dict[str, int]:
    """The subject's variables that have the components on their leading axes, and on how many."""
    before, after = _before_and_after(subject.target, relabelling, points)
    order = np.repeat(relabelling.orders, length_of(points), axis=0)
    return {
        name: axes
        for name in subject.returned
        for axes in (2, 1)
        if before[name].shape[1 : 1 + axes] == (relabelling.count,) * axes
        and not _same(before[name], after[name]).all()
        and _same(reordered(before[name], order, axes), after[name]).all()
    }


def _before_and_after(
    target: Target, relabelling: Relabelling, points: Arrays
) -> tuple[Arrays, Arrays]:
    """Of every variable, row for row."""
    return (
        with_deterministics(target, joined([points, points])),
        with_deterministics(target, relabelling(points)),
    )


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.isclose(a, b, TOLERANCE, 1e-12, equal_nan=True)


def _gaps(values: np.ndarray) -> np.ndarray:
    """Between neighbouring components, each in sds of itself."""
    gaps = np.diff(np.sort(values.reshape(*values.shape[:2], -1)[..., 0], axis=1), axis=1)
    return gaps.mean(axis=0) / (gaps.std(axis=0) + 1e-300)
