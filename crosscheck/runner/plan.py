"""Turns what the user gave into a subject that is ready to be checked, or says what is wrong."""

import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crosscheck.adapters.behaviour import Behaviour
from crosscheck.adapters.code import Code, named_quantities
from crosscheck.adapters.misspelling import misspellings, refuse_misspelt
from crosscheck.adapters.model import PYTENSOR_LOCK, Model, Variable, describe
from crosscheck.adapters.parcel import Parcel
from crosscheck.adapters.preflight import PROBE_DRAWS, choose_variables
from crosscheck.adapters.trial import Trial
from crosscheck.checks.exact import read_exact
from crosscheck.checks.published import Printed, read_published
from crosscheck.draws import Arrays, Draws
from crosscheck.errors import InputError
from crosscheck.files import align, as_draws, as_pair
from crosscheck.problem import Exact, Problem
from crosscheck.settings import DEFAULT_CHECKS, Settings, resolve

LEAST_DRAWS = 8


@dataclass
class Plan:
    trial: Trial
    settings: Settings
    calibration: Trial | None = None
    description: str = ""
    target: str = ""  # where `crosscheck replay` can load the problem from
    draws: Draws | None = None  # in place of a sampler
    reference: Draws | None = None  # in place of PyMC's fit
    reference_label: str = "the reference"
    unshared: list[str] = field(default_factory=list)  # in `draws` only, where there is no model
    reference_slips: dict[str, str] = field(default_factory=dict)  # variable -> its name there?
    exact: dict[str, Exact] | None = None
    published: dict[str, Printed] | None = None
    standalone: list[str] = field(default_factory=list)
    reversible: list[str] = field(default_factory=list)
    note_behaviour: Callable[[Behaviour], None] | None = None  # where it is found out

    @property
    def trials(self) -> list[Trial]:
        return [self.trial, *filter(None, [self.calibration])]

    @property
    def fingerprint(self) -> str:
        """Of the models, the data and the files that the subject's code is in."""
        digest = hashlib.blake2b(digest_size=16)
        for trial in self.trials:
            digest.update((trial.model.key if trial.model else "").encode())
            folders = {Path(file).parent for file in trial.parcel.source_files}
            files = {Path(file) for file in trial.parcel.source_files}
            # Compiled code hides its helpers, so a package counts whole.
            files |= {f for d in folders if (d / "__init__.py").exists() for f in d.glob("*.py")}
            for file in sorted(filter(Path.is_file, files)):
                digest.update(file.read_bytes())
        for draws in filter(None, [self.draws, self.reference]):
            for values in draws.values():
                digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()


def plan_problem(
    problem: Problem, options: Mapping[str, Any], reference: Any = None, target: str = ""
) -> Plan:
    if not isinstance(problem, Problem):
        raise InputError(f"expected a crosscheck.Problem, not {type(problem).__name__}")
    profile = options.get("profile") or problem.options.get("profile") or "quick"
    settings = resolve(
        problem.options,
        problem.profiles.get(profile, {}),
        options,
        default_checks=[*DEFAULT_CHECKS, *["posterior_sbc"] * (problem.augment is not None)],
    )
    name = problem.name or _name_of(problem.sampler or problem.kernel)
    trial = _trial(name, settings, problem, None)
    plan = Plan(trial, settings, description=problem.description, target=target)
    declaring = problem
    if problem.calibration is not None:
        if not isinstance(problem.calibration, Problem):
            raise InputError("calibration must be a crosscheck.Problem")
        plan.calibration = _trial(name, settings, problem.calibration, problem.quantities)
        declaring = problem.calibration
    blocks = list(plan.trials[-1].code.blocks)
    plan.standalone = _blocks("standalone", declaring.standalone or problem.standalone, blocks)
    plan.reversible = _blocks("reversible", declaring.reversible or problem.reversible, blocks)
    _add_answers(plan, reference, problem.exact, problem.published)
    plan.target = target or _importable_name(problem)
    return plan


def plan_draws(
    draws: Any, user_model: Any, options: Mapping[str, Any], name: str, **known: Any
) -> Plan:
    """`known` may hold `reference`, `quantities`, `exact` and `published`. With no model, the
    reference's variables take the place of its."""
    settings, model = resolve(options), None
    if user_model is None:
        given, other = as_pair(draws, known["reference"])
        known["reference"] = other
        variables = {
            name: dataclasses.replace(
                _variable_like(values, other.axes.get(name)), dims=other.dims.get(name, ())
            )
            for name, values in other.items()
        }
    else:
        variables = (model := describe(user_model)).variables
        given = as_draws(draws, variables)
    code = Parcel.of(Code(quantities=named_quantities(known.get("quantities"))))
    trial = Trial(name, settings.seed, model, variables, code)
    plan = Plan(trial, settings, draws=_aligned(given, trial, "the draws"))
    assert plan.draws is not None
    if model is None:
        plan.unshared = list(_unknown(given, plan.draws))
    if settings.variables is None:
        refuse_misspelt(_slips(given, plan.draws, trial), name if model is None else "the subject")
    with PYTENSOR_LOCK:
        plan.trial = choose_variables(trial, list(plan.draws), settings.variables)
    _add_answers(plan, known.get("reference"), known.get("exact"), known.get("published"))
    return plan


def _add_answers(plan: Plan, reference: Any, exact: Any, published: Any) -> None:
    if reference is not None:
        given = as_draws(reference, plan.trial.variables)
        plan.reference = _aligned(given, plan.trial, "the reference")
        plan.reference_slips = _slips(given, plan.reference, plan.trial)
    for draws in filter(None, [plan.draws, plan.reference]):
        flat = {name: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]) for name, x in draws.items()}
        plan.trial = plan.trial.with_digits_of(flat)
    if plan.reference is not None and (model := plan.trial.model) is not None:
        plan.reference = _with_deterministics(plan.reference, model)
    plan.exact = None if exact is None else read_exact(exact, plan.trial)
    plan.published = None if published is None else read_published(published, plan.trial)


def _aligned(draws: Draws, trial: Trial, role: str) -> Draws:
    shapes = {name: variable.shape for name, variable in trial.variables.items()}
    axes = {name: variable.axes for name, variable in trial.variables.items() if variable.axes}
    aligned = align(draws, shapes, axes, {n: v.dims for n, v in trial.variables.items()})
    if (length := next(iter(aligned.values())).shape[1]) < LEAST_DRAWS:
        raise InputError(f"{role}: a chain has {length} draws; arrays must be (chain, draw, ...)")
    return aligned


def _unknown(given: Draws, aligned: Draws) -> Arrays:
    """The variables that aligning left out, as the start of their first chain."""
    renamed = {name.casefold() for name in aligned if name not in given}
    return {
        name: values[0, :PROBE_DRAWS]
        for name, values in given.items()
        if name not in aligned and name.casefold() not in renamed
    }


def _slips(given: Draws, aligned: Draws, trial: Trial) -> dict[str, str]:
    expected = trial.model.free if trial.model else trial.variables
    missing = [name for name in expected if name not in aligned]
    return misspellings(missing, trial.variables, _unknown(given, aligned))


def _with_deterministics(draws: Draws, model: Model) -> Draws:
    chains, length = next(iter(draws.values())).shape[:2]
    with PYTENSOR_LOCK:
        absent = [
            n for n in model.variables if n not in draws and model.graphs.is_determined(n, draws)
        ]
        flat = {name: x.reshape(chains * length, *x.shape[2:]) for name, x in draws.items()}
        derived = model.graphs.derive(absent, flat) if absent else {}
    more = {name: x.reshape(chains, length, *x.shape[1:]) for name, x in derived.items()}
    return dataclasses.replace(draws, arrays=draws.arrays | more)


def _variable_like(values: np.ndarray, axes: Any) -> Variable:
    """Without a model, a variable counts as continuous if each of its elements has no atoms."""
    ordered = np.array(values.reshape(-1, values[0, 0].size), order="F")
    ordered.sort(axis=0)
    smooth = ((np.diff(ordered, axis=0) > 0).mean(axis=0) > 0.05) & (ordered != 0).all(axis=0)
    return Variable(
        values.shape[2:], axes, free=bool(smooth.all() and (ordered.round() != ordered).any())
    )


def _trial(name: str, settings: Settings, problem: Problem, quantities: Any) -> Trial:
    code = Code.of(problem, quantities)
    if code.sampler is None and not code.blocks:
        raise InputError("a Problem needs a sampler or a kernel")
    model = describe(problem.model)
    return Trial(name, settings.seed, model, model.variables, Parcel.of(code))


def _blocks(option: str, named: Sequence[str] | bool, blocks: list[str]) -> list[str]:
    if isinstance(named, bool):
        return blocks if named else []
    names = [named] if isinstance(named, str) else list(named)
    for name in names:
        if name not in blocks:
            raise InputError(
                f"{option} names {name!r}, but the blocks are {', '.join(blocks) or 'none'}"
            )
    return names


def _name_of(subject: Any) -> str:
    name = getattr(subject, "__name__", "")
    return name if name.isidentifier() else "kernel" if isinstance(subject, Mapping) else "sampler"


def _importable_name(problem: Problem) -> str:
    """``file.py:name`` for a plain sampler, so that a replay runs it as it now is."""
    sampler = problem.sampler
    if problem.kernel or problem.calibration or not inspect.isfunction(sampler):
        return ""
    file = Path(sampler.__code__.co_filename)
    at_top_level = sampler.__globals__.get(sampler.__name__) is sampler
    if at_top_level and sampler.__module__ != "__main__" and file.is_file():
        return f"{file.absolute()}:{sampler.__name__}"
    return ""
