"""Why a right sampler might fail a check on simulated data too. Each gives "" if it could not."""

from functools import partial

from crosscheck.context import Context
from crosscheck.diagnosis import without_causes
from crosscheck.names import listing
from crosscheck.results import CheckResult
from crosscheck.simulation.prior import simulator_drift

POINTS_A_SWEEP = 12  # one Metropolis step shows less of a slip than a sweep that mixes well


def several_modes(_: CheckResult, context: Context) -> str:
    """Ranks cannot tell a chain that stays in one mode from a wrong one."""
    trouble = context.fitted().trouble
    if trouble is not None and trouble.multimodal:
        return "the ranks are not uniform, but the posterior may have several modes"
    return ""


def doubtful_simulation(failure: CheckResult, context: Context) -> str:
    """The model may not be what the sampler takes it for on other data."""
    subject = context.subject
    doubt = subject.target.doubt_about_simulation
    if doubt and subject.code.simulator is None and _on_simulated_data_alone(failure, context):
        return f"on simulated data, {without_causes(failure.reason)}. That is no fault if {doubt}"
    return ""


def wrong_simulator(failure: CheckResult, context: Context) -> str:
    """A right kernel changes the law of starts that do not follow the density."""
    if not _on_simulated_data_alone(failure, context):
        return ""
    sweeps = failure.details.get("sweeps_to_fail") or failure.sweeps
    points = POINTS_A_SWEEP * min(max(sweeps, 1_000), context.settings.kernel_replicates)
    if names := context.one("simulator", partial(simulator_drift, context.subject, points)):
        return (
            f"on simulated data, {without_causes(failure.reason)}. But the simulator's draws of "
            f"{listing(names)} do not follow the model's density, so a right kernel would fail "
            "too: mend one of the two"
        )
    return ""


def _on_simulated_data_alone(failure: CheckResult, context: Context) -> bool:
    return not context.suspected and failure.details.get("starts") != "posterior"
