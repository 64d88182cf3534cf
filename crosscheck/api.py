"""The public calls. docs/library.md describes their options."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from crosscheck.errors import InputError
from crosscheck.options import resolve
from crosscheck.problem import Problem, Sampler, Step
from crosscheck.reporting.report import Report
from crosscheck.results import SubjectResult
from crosscheck.runner.plan import Plan, plan_draws, plan_problem
from crosscheck.runner.runs import Run
from crosscheck.runner.scheduling import place
from crosscheck.runner.work import Scheduler
from crosscheck.seeds import stream
from crosscheck.simulation.calibration import rank_kept_fits
from crosscheck.simulation.fits import Fits
from crosscheck.subject.cases import load_case, run_case
from crosscheck.subject.code import WHOLE_SWEEP, Code, global_generators_kept, named_quantities

_PLACEMENT = ("jobs", "executor", "timeout")
_KNOWN = ("reference", "quantities", "components", "exact", "published")
_OF_A_PROBLEM = (*_KNOWN[1:], "calibration", "simulator", "augment", "name", "description")
_OF_A_KERNEL = ("init", "reversible", "standalone")


def check(problem: Problem, **options: Any) -> Report:
    """Checks a Problem. Its fields may be overridden by options of the same names."""
    fields = _take(options, *_OF_A_PROBLEM, *_OF_A_KERNEL)
    if fields and isinstance(problem, Problem):
        problem = Problem(**(vars(problem) | fields))
    reference = options.pop("reference", None)
    return _run(options, lambda: plan_problem(problem, options, reference))


def check_sampler(sampler: Sampler, model: Any, **options: Any) -> Report:
    """Checks ``sampler(data, draws, rng) -> {name: array (draws, ...)}`` against a model."""
    return check(Problem(model, sampler), **options)


def check_kernel(step: Step | Mapping[str, Step], model: Any, **options: Any) -> Report:
    """Checks ``step(state, data, rng) -> state``, or a dict of such blocks applied in order."""
    return check(Problem(model, kernel=step), **options)


def check_draws(draws: Any, model: Any, **options: Any) -> Report:
    """Checks draws, from files or in memory, against a model."""
    if model is None:
        raise InputError("check_draws needs a model; `compare` needs none")
    known, name = _take(options, *_KNOWN), options.pop("name", None) or _name(draws, "draws")
    return _run(options, lambda: plan_draws(draws, model, options, name, **known))


def compare(a: Any, b: Any, **options: Any) -> Report:
    """Checks that two sets of draws come from one distribution. Differences are a minus b."""
    known = _take(options, "quantities", "components")
    name = options.pop("name", None) or _name(a, "a")
    options.setdefault("checks", ["sanity", "convergence", "agreement"])
    options.setdefault("jobs", 1)  # nothing here is worth a worker's start

    def plan() -> Plan:
        made = plan_draws(a, None, options, name, reference=b, **known)
        made.reference_label = _name(b, "b")
        return made

    return _run(options, plan)


@global_generators_kept()
def check_fits(
    fits: Fits | Report, quantities: Any, *, alpha: float = 0.001, seed: int = 0
) -> Report:
    """Ranks new quantities over the fits of a check that was run with ``keep_fits=True``."""
    fits = fits.fits if isinstance(fits, Report) else fits
    if not isinstance(fits, Fits):
        raise InputError(
            "there are no kept fits: run a check that includes sbc with keep_fits=True"
        )
    if not (named := named_quantities(quantities)):
        raise InputError("check_fits needs at least one quantity")
    settings, run = resolve({"alpha": alpha, "seed": seed}), Run(Scheduler(place(1)))
    result = rank_kept_fits(fits, named, alpha, stream(seed, "kept fits"))
    return run.report([SubjectResult("kept fits", [result], seed=seed, alpha=alpha)], settings)


@global_generators_kept()
def replay(path: str | Path, subject: Problem | Sampler | Mapping[str, Step] | None = None) -> Any:
    """Makes a saved failing call again, in this process, and returns what the code returns.

    `subject` is the Problem, sampler or kernel as it is now. Without it, the copy in the case runs.
    """
    saved = load_case(path)
    if subject is None:
        code = saved.saved_code()
    elif isinstance(subject, Problem):
        code = Code.of(
            subject.calibration if saved.case.calibration and subject.calibration else subject
        )
    elif isinstance(subject, Mapping):
        code = Code(blocks=dict(subject))
    else:
        code = Code(subject, {WHOLE_SWEEP: subject})  # type: ignore[dict-item]
    return run_case(saved.case, code)


@global_generators_kept()
def _run(options: dict[str, Any], make_plan: Callable[[], Plan]) -> Report:
    placement = _take(options, *_PLACEMENT)
    plan = make_plan()
    run = Run(Scheduler(place(**placement)))
    run.check([plan])
    (subject,) = run.subjects
    report = run.report([subject.result], plan.settings)
    report.fits = subject.fits
    return report


def _take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def _name(source: Any, otherwise: str) -> str:
    return Path(source).name or otherwise if isinstance(source, str | Path) else otherwise
