"""Calibration of the model's own fitter, which tests it and the simulator against each other."""

import dataclasses
from functools import partial

import numpy as np

from crosscheck import needs
from crosscheck.context import Context
from crosscheck.declaration import StandaloneCheck
from crosscheck.diagnosis import without_causes
from crosscheck.draws import Arrays
from crosscheck.errors import NotApplicable, Unsound, WorkLost
from crosscheck.pickling import Pickled
from crosscheck.posterior.fitting import fit
from crosscheck.posterior.reference import first_tuning
from crosscheck.results import CheckResult
from crosscheck.simulation.calibration import calibrate
from crosscheck.subject.code import Code
from crosscheck.subject.subject import Subject
from crosscheck.target import Tuning

WARMUP = 300
ONLY_NUTS = "only NUTS can be refitted quickly, and only to new observations"
LEVEL = 0.1  # of alpha; it is no share, since this check never fails the subject


def _refit(
    subject: Subject, tuning: Tuning, data: Arrays, draws: int, rng: np.random.Generator
) -> Arrays:
    """The fitter as a sampler: compiled once, then given each data set."""
    observed = {name: data[name] for name in subject.target.observed}
    return fit(subject, tuning, draws, int(rng.integers(2**63)), observed=observed).draws


def _run(context: Context) -> CheckResult:
    subject, settings, free = context.subject, context.settings, tuple(context.subject.target.free)
    seed = int(subject.rng("reference_sbc", "scout").integers(2**63))
    # Handing the scout its own data makes it compile the form of the model that the refits use.
    observed = {name: subject.target.data[name] for name in subject.target.observed}
    fitter = subject.target.fitter.label
    try:
        tuning, _ = context.one(
            f"{fitter}'s fit", partial(first_tuning, subject, seed, None, observed)
        )
        if tuning.method != "nuts" or subject.code.simulator is not None:
            raise NotApplicable(ONLY_NUTS)
        bare = dataclasses.replace(subject, pickled_code=Pickled.of(Code()))
        sampler = partial(_refit, bare, dataclasses.replace(tuning, warmup=WARMUP))
        subject = dataclasses.replace(
            subject, pickled_code=Pickled.of(Code(sampler)), shared=free, judged=free
        )
        context = dataclasses.replace(
            context, subject=subject, alpha=settings.alpha * LEVEL, save_case=lambda _: ""
        )
        result, _ = calibrate(context, CHECK.name, settings.reference_replicates)
    except Unsound:
        raise NotApplicable(ONLY_NUTS) from None
    except WorkLost as lost:
        raise WorkLost(f"in {fitter}'s fit, {lost.reason}") from None
    result.sweeps = 0
    result.reason = result.reason.replace("the sampler", f"{fitter}'s own fit")
    if result.verdict == "fail":  # a bad reference never fails the subject
        result.withhold(f"{fitter}'s own fit is not calibrated: {without_causes(result.reason)}")
    return result


CHECK = StandaloneCheck("reference_sbc", 0, (needs.sampler, needs.prior_draws), _run, default=False)
