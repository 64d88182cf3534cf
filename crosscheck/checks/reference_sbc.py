"""Calibration of PyMC's own fit, which tests the reference and the simulator against each other."""

import dataclasses
from functools import partial

import numpy as np

from crosscheck.adapters.code import Code
from crosscheck.adapters.fitting import Tuning, fit
from crosscheck.adapters.model import Model
from crosscheck.adapters.parcel import Parcel
from crosscheck.checks.context import Context
from crosscheck.checks.reference import first_tuning
from crosscheck.checks.sbc import calibrate
from crosscheck.draws import Arrays
from crosscheck.errors import NotApplicable, WorkLost
from crosscheck.results import CheckResult

WARMUP = 300


def refit(
    model: Model, tuning: Tuning, data: Arrays, draws: int, rng: np.random.Generator
) -> Arrays:
    """PyMC as a sampler: compiled once, then given each data set."""
    observed = {name: data[name] for name in model.observed}
    return fit(model, tuning, draws, int(rng.integers(2**63)), observed=observed).draws


def calibrate_reference(context: Context) -> CheckResult:
    trial, settings, free = context.trial, context.settings, tuple(context.trial.target.free)
    seed = int(trial.rng("reference_sbc", "scout").integers(2**63))
    # Handing the scout its own data makes it compile the form of the model that the refits use.
    observed = {name: trial.target.data[name] for name in trial.target.observed}
    try:
        tuning, _ = context.one("PyMC's fit", partial(first_tuning, trial, seed, None, observed))
        if tuning.method != "nuts" or trial.code.simulator is not None:
            raise NotApplicable("only NUTS can be refitted quickly, and only to new observations")
        sampler = partial(refit, trial.target, dataclasses.replace(tuning, warmup=WARMUP))
        trial = dataclasses.replace(
            trial, parcel=Parcel.of(Code(sampler)), shared=free, judged=free
        )
        alpha = settings.alpha_for("sbc")
        result, _ = calibrate(
            dataclasses.replace(context, trial=trial, saved=lambda *_: ""),
            "reference_sbc",
            settings.reference_replicates,
            alpha,
        )
    except WorkLost as lost:
        raise WorkLost(f"in PyMC's fit, {lost.reason}") from None
    result.sweeps = 0
    result.reason = result.reason.replace("the sampler", "PyMC's own fit")
    if result.verdict == "fail":  # a bad reference never fails the subject
        result.withhold(
            f"PyMC's own fit is not calibrated: {result.reason.partition('. Usual')[0]}"
        )
    return result
