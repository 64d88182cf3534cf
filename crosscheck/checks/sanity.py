"""What any right sampler does with certainty, so that these tests raise no random alarms."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from crosscheck.context import Context
from crosscheck.declaration import StandaloneCheck
from crosscheck.draws import Arrays
from crosscheck.errors import Breakdown, SubjectFault
from crosscheck.results import CheckResult
from crosscheck.stats.repeats import repeats_itself, share_a_stream
from crosscheck.subject.quantities import joint_quantities, last_digit, length_of
from crosscheck.subject.subject import Subject

DRAWS, CHAINS = 1_000, 3
LONE_PEAK, MOST_NEIGHBOURS = 3.0, 200  # in log density; for each variable
MOST_COMPARED = 8  # variables, in the search for repeated draws
MOST_SUPPORT_DRAWS = 20_000  # the checks of the posterior look at the rest


def _run(context: Context) -> CheckResult:
    if (draws := context.given.draws) is None:
        return _of_sampler(context)
    names = [name for name in draws if name in context.subject.shared]
    return _of_draws(
        context, [{name: draws[name][chain] for name in names} for chain in range(length_of(draws))]
    )


def _of_sampler(context: Context) -> CheckResult:
    subject, draws = context.subject, min(DRAWS, context.settings.max_draws)
    tasks = [partial(_checked_chain, subject, draws, chain) for chain in range(CHAINS)]
    chains = list(context.work.run("sanity", tasks))
    _require_sane(context, chains)
    reason = "finite, in the support, moves, repeats under one seed and differs between seeds"
    return CheckResult(CHECK.name, "pass", reason, sweeps=(CHAINS + 1) * draws)


def _of_draws(context: Context, chains: Sequence[Arrays]) -> CheckResult:
    subject = context.subject
    stride = -(-length_of(chains[0]) * len(chains) // MOST_SUPPORT_DRAWS)
    for chain in chains:
        subject.require_finite(chain)
    thinned = {n: np.concatenate([chain[n][::stride] for chain in chains]) for n in chains[0]}
    context.one("sanity", partial(_require_support, subject, thinned))
    _require_sane(context, chains)
    support = " in the support," if subject.has_model else ""
    return CheckResult(
        CHECK.name, "pass", f"finite,{support} moves, and no two chains are the same"
    )


def _checked_chain(subject: Subject, draws: int, index: int) -> Arrays:
    chain, _ = subject.sample(subject.target.data, draws, subject.rng("sanity", index))
    _require_filled(subject, chain)
    _require_support(subject, chain)
    if index == 0:
        again, _ = subject.sample(subject.target.data, draws, subject.rng("sanity", index))
        for name, values in chain.items():
            # Not to the bit: a BLAS may sum in another order from one call to the next.
            if not (
                np.abs(values - again[name]) <= 1e-6 * values.std(axis=0) + 1e-13 * np.abs(values)
            ).all():
                raise SubjectFault(
                    f"{name} differs between two runs with one seed: draw every random number from "
                    "`rng`, keep nothing between calls, and fill every row of the output",
                    name,
                )
    return chain


def _require_support(subject: Subject, chain: Arrays) -> None:
    if subject.has_model:
        subject.target.require_described(chain)
    for name, values in chain.items():
        if subject.variables[name].discrete and (values != np.round(values)).any():
            raise SubjectFault(f"{name} is discrete, but some of its draws are fractions", name)
    joint_quantities(subject, chain)


def _continuous(subject: Subject, chain: Arrays) -> Arrays:
    """Variables that cannot have atoms, unlike a Deterministic."""
    variables = subject.variables
    return {n: x for n, x in chain.items() if variables[n].free and not variables[n].discrete}


def _require_filled(subject: Subject, chain: Arrays) -> None:
    for name, values in _continuous(subject, chain).items():
        if values[-1].any():
            continue
        magnitudes = np.abs(values).reshape(len(values), -1).max(axis=1, initial=0)
        used = np.flatnonzero(magnitudes)
        if len(used) < 3:
            continue
        # A zero that is rounding, or underflow, comes with others and with values close to it.
        if len(used) == used[-1] - used[0] + 1 and magnitudes[used].min() > 1e-30:
            rows = len(values) - 1 - used[-1]
            reason = f"{name} ends in {rows:,} rows of exactly zero: the output was not filled"
            raise SubjectFault(reason, name)


def _is_lone_peak(subject: Subject, point: Arrays, steps: Arrays) -> bool:
    """Whether a state is so much likelier than those a step away that right draws stay at it."""
    neighbours = [point]
    for name, step in steps.items():
        for index in np.flatnonzero(step)[:MOST_NEIGHBOURS]:
            move = step * (np.arange(step.size) == index).reshape(step.shape)
            neighbours += [point | {name: point[name] + sign * move} for sign in (1, -1)]
    batch = {name: np.array([each[name] for each in neighbours]) for name in point}
    try:
        density = subject.target.log_density(subject.target.unconstrain(batch))
    except IndexError:
        return True  # a neighbour beyond the last class; `agreement` will judge
    return not (density[1:] > density[0] - LONE_PEAK).any()


def _rightly_still(context: Context, chains: Sequence[Arrays], still: Arrays) -> bool:
    """Whether whole numbers, or the last digit, are too coarse for these elements to move."""
    subject = context.subject
    if not subject.has_model or subject.missing:
        return False
    point, steps = {name: chains[0][name][0] for name in subject.target.free}, {}
    for name in point.keys() & still.keys():
        elements = still[name].reshape(np.shape(point[name]))
        unit = 1 if subject.variables[name].discrete else last_digit(subject, name, point[name])
        steps[name] = np.asarray(unit * elements)
        agree = all(((chain[name][0] == point[name]) | ~elements).all() for chain in chains)
        if not agree or ((steps[name] == 0) & elements).any():
            return False
    return context.one("sanity", partial(_is_lone_peak, subject, point, steps))


def _still(chains: Sequence[np.ndarray]) -> np.ndarray:
    """The elements that move in no chain. Most show at a glance that they do."""
    still = np.all([chain[0] == chain[-1] for chain in chains], axis=0)
    if still.any():
        still &= np.all([np.ptp(chain, axis=0) == 0 for chain in chains], axis=0)
    return still.ravel()


def _require_sane(context: Context, chains: Sequence[Arrays]) -> None:
    subject = context.subject
    for chain in chains:
        _require_filled(subject, chain)
    still = {name: _still([chain[name] for chain in chains]) for name in chains[0]}
    continuous = _continuous(subject, chains[0])
    everything = all(elements.all() for elements in still.values())
    if everything and _rightly_still(context, chains, still):
        return
    for name, elements in still.items():
        # A matrix, such as a Cholesky factor, may have elements that are fixed by its form.
        frozen = name in continuous and (all if chains[0][name].ndim > 2 else any)(elements)
        if everything or (frozen and not _rightly_still(context, chains, {name: elements})):
            label = subject.labels({name: chains[0][name]})[elements.argmax()]
            raise Breakdown(
                f"{label} never moves in {length_of(chains[0]):,} draws. Usual causes: every "
                "proposal is rejected, ties are rejected, or the update is never stored.",
                label,
            )
    _require_independent(subject, chains)


def _require_independent(subject: Subject, chains: Sequence[Arrays]) -> None:
    continuous = _continuous(subject, chains[0])
    # By their second halves: chains with one seed meet even if they start apart.
    half = length_of(chains[0]) // 2
    for first, second in itertools.combinations(chains[:16], 2):
        same = [n for n in first if np.array_equal(first[n][-1], second[n][-1])]
        same = [n for n in same if np.array_equal(first[n][half:], second[n][half:])]
        varied = [n for n in same if len(np.unique(first[n][half:], axis=0)) > 1]
        changes = sum(np.count_nonzero(np.diff(first[n][half:], axis=0)) for n in varied)
        if any(name in continuous for name in varied) or changes > 40:
            raise SubjectFault(
                f"{varied[0]} has the same draws in chains with different seeds. Usual causes: a "
                "fixed seed in the sampler, or one seed for all chains.",
                varied[0],
            )
    for name in [name for name, values in chains[0].items() if values[0].size][:MOST_COMPARED]:
        series = [chain[name].reshape(length_of(chain), -1)[:, -1] for chain in chains[:16]]
        if share_a_stream(series):
            raise SubjectFault(
                f"{name} makes the same moves in two chains, some draws apart. Usual causes: a "
                "fixed seed in the sampler, one seed for all chains, or a chain saved twice.",
                name,
            )
        if name in continuous and any(map(repeats_itself, series)):
            raise SubjectFault(
                f"{name} runs through the same draws again within a chain. Usual causes: a "
                "generator seeded inside the loop, or a run that was appended to itself.",
                name,
            )


CHECK = StandaloneCheck("sanity", 0, (), _run)
