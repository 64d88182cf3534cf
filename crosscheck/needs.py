"""What a check can declare that it needs. Each says why it is lacking, or gives "" if it is not.

The first reason among a check's needs is its reason for being skipped.
"""

from collections.abc import Callable
from functools import partial

from crosscheck.context import Context
from crosscheck.errors import NotApplicable
from crosscheck.simulation.prior import require_usable_prior
from crosscheck.subject.subject import Subject

Need = Callable[[Context], str]


def model(context: Context) -> str:
    return "" if context.subject.has_model else "there is no model"


def every_free_variable(context: Context) -> str:
    missing = context.subject.missing
    return f"it needs every free variable, and {missing[0]} is missing" if missing else ""


def gradient(context: Context) -> str:
    """In at least one judged variable."""
    found = context.one("gradient", partial(_has_gradient, context.subject))
    unlabelled = " without a label" if context.subject.components else ""
    return "" if found else f"no judged variable{unlabelled} has a gradient"


def exact_values(context: Context) -> str:
    return "no exact values were given" if context.given.exact is None else ""


def published_table(context: Context) -> str:
    return "no published table was given" if context.given.published is None else ""


def sampler(context: Context) -> str:
    """Or a kernel, which can be run as one."""
    rerun = context.given.draws is None
    return "" if rerun else "it needs a sampler that can be run again, not draws"


def kernel(context: Context) -> str:
    return "" if context.subject.code.blocks else "it needs a kernel: see `check_kernel`"


def blocks(context: Context) -> str:
    """As `kernel`, but the check stays with the Problem's own model and data."""
    return kernel(context)


def reversible_blocks(context: Context) -> str:
    return "" if context.given.reversible else "no block is declared `reversible`"


def prior_draws(context: Context) -> str:
    """Of parameters and data. A check with this need runs on the Problem's `calibration`."""
    subject = context.subject
    try:
        context.one("prior predictive", partial(require_usable_prior, subject))
    except NotApplicable as obstacle:
        return str(obstacle)
    has_data = subject.target.observed or (subject.code.simulator and subject.target.data)
    return "" if has_data else "the model has no observed variable"


def augment(context: Context) -> str:
    given = context.subject.code.augment is not None
    return "" if given else "it needs `augment`, to join new data to the observed data"


def new_data(context: Context) -> str:
    """Drawn given any parameters."""
    target = context.subject.target
    if not target.observed:
        return "the model has no observed variable"
    return target.obstacle_to_new_data and (
        f"no data can be simulated: {target.obstacle_to_new_data}"
    )


def posterior_draws(context: Context) -> str:
    """By the fitter or our own kernel. A check with this need waits for the checks before it."""
    trouble = context.fitted().trouble
    return trouble.reason if trouble and trouble.multimodal else ""


def _has_gradient(subject: Subject) -> bool:
    return any(name in subject.scored for name in subject.target.differentiable)
