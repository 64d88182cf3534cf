"""Calibration fits that no slowness of mixing explains: frozen ones, and those far astray.

A fit that does not mix has no rank, and counts in the sampler's favour. These must not.
"""

from dataclasses import dataclass

import numpy as np

from crosscheck.adapters import quantities
from crosscheck.adapters.code import Case
from crosscheck.adapters.kernel import advance, with_deterministics
from crosscheck.adapters.simulation import simulate
from crosscheck.adapters.trial import Trial
from crosscheck.draws import Arrays

# A right walk freezes on a rare data set whose posterior is far narrower than its step.
MOST_FROZEN = 0.01
SWEEPS_FROM_TRUTH = 500
FAR_BELOW = 50  # the truth's log-likelihood
PRIOR_DRAWS, WORST = 40, 0.1


@dataclass(frozen=True)
class LostFit:
    replicate: int
    frozen: str  # the label of an element that never moved; "" for a fit that is astray
    case: Case


def frozen_label(trial: Trial, truth: Arrays, draws: Arrays, data: Arrays, chains: int) -> str:
    """Of one fit. A kernel's cold start was our choice, so it must stay at the truth too."""
    still = {
        name: (np.count_nonzero(np.diff(x, axis=0), axis=0) < chains) & (x[-1] != truth[name])
        for name, x in draws.items()
        if trial.variables[name].free and not trial.variables[name].discrete
    }
    if trial.code.sampler is None and any(map(np.any, still.values())):
        start, given = ({n: np.asarray(x)[None] for n, x in d.items()} for d in (truth, data))
        start = with_deterministics(trial.target, start, quantities.observed_like(trial, given))
        steps = list(trial.code.blocks) * SWEEPS_FROM_TRUTH
        ends = advance(trial.code, steps, start, given, trial.rng("frozen"), list(still))
        still = {name: x & (ends[name][0] == truth[name]) for name, x in still.items()}
    for name, elements in still.items():
        if elements.any():
            return trial.labels({name: draws[name]})[elements.argmax()]
    return ""


def is_astray(trial: Trial, likelihoods: np.ndarray, data: Arrays) -> bool:
    """Whether every draw fits the data far worse than the truth, and than most of the prior.

    `likelihoods` are the truth's, then the draws'. A chain in a minor mode is above the prior.
    """
    best = np.nan_to_num(likelihoods[1:], nan=-np.inf).max()
    if trial.code.sampler is None or not best < likelihoods[0] - FAR_BELOW:
        return False
    params = simulate(trial, PRIOR_DRAWS, trial.rng("astray"))[0]
    repeated = {name: np.broadcast_to(x, (PRIOR_DRAWS, *x.shape)) for name, x in data.items()}
    prior = quantities.total(quantities.pointwise_likelihood(trial, params, repeated))
    return bool((prior <= best).mean() < WORST)


def against_a_pass(lost: list[LostFit], replicates: int) -> tuple[str, Case | None]:
    """What these fits show, or "", and the call that made one."""
    astray = [fit for fit in lost if not fit.frozen]
    if not astray and len(lost) <= MOST_FROZEN * replicates:
        return "", None
    symptom = "its draws fit the data worse than draws from the prior do"
    first = (astray or lost)[0]
    return (
        f"the sampler is lost on {len(lost):,} of {replicates:,} simulated data sets: on number "
        f"{first.replicate}, {f'{first.frozen} never moves' if first.frozen else symptom}. Usual "
        "causes: a log ratio that is NaN, or a start or a step that suits only the observed data",
        first.case,
    )
