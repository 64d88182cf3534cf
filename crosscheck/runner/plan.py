"""Turns what the user gave into a subject that is ready to be checked, or says what is wrong."""

import contextlib
import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crosscheck.backends import as_target
from crosscheck.checks import CHECKS
from crosscheck.context import Given
from crosscheck.declaration import Check
from crosscheck.draws import Arrays, Draws
from crosscheck.errors import InputError, Unrecoverable
from crosscheck.options import resolve
from crosscheck.pickling import Pickled
from crosscheck.problem import Components, Problem
from crosscheck.runner.behaviour import Behaviour
from crosscheck.settings import Settings
from crosscheck.subject.answers import read_exact, read_published
from crosscheck.subject.code import Code, named_quantities
from crosscheck.subject.misspelling import misspellings, refuse_misspelt
from crosscheck.subject.preflight import FIRST_CALL_DRAWS, choose_variables
from crosscheck.subject.quantities import joint_quantities
from crosscheck.subject.recovery import Recovery, find_recovery, may_recover
from crosscheck.subject.subject import Subject
from crosscheck.subject.symmetry import without_labels
from crosscheck.target import TASK_LOCK, Target, Variable
from crosscheck.versions import source_digest

LEAST_DRAWS = 8
SUPPORT_DRAWS = 20_000  # that are looked at together


@dataclass
class Plan:
    """All that is settled about a subject before its first call."""

    subject: Subject
    settings: Settings
    given: Given = field(default_factory=Given)
    calibration: Subject | None = None
    description: str = ""
    locator: str = ""  # where `crosscheck replay` can load the problem from
    reference_label: str = "the reference"
    unshared: list[str] = field(default_factory=list)  # in `draws` only, where there is no model
    reference_slips: dict[str, str] = field(default_factory=dict)  # variable -> its name there?
    note_behaviour: Callable[[Behaviour], None] | None = None  # where it is found out

    @property
    def checks(self) -> list[Check]:
        """The selected ones, in order."""
        return [CHECKS[name] for name in self.settings.checks]

    @property
    def subjects(self) -> list[Subject]:
        """On the observed data, and then under the `calibration` prior if there is one."""
        return [self.subject, *filter(None, [self.calibration])]

    @property
    def fingerprint(self) -> str:
        """Of the models, the data and the files that the subject's code is in."""
        digest = hashlib.blake2b(digest_size=16)
        for subject in self.subjects:
            digest.update((subject.target.key if subject.has_model else "").encode())
            folders = {Path(file).parent for file in subject.pickled_code.source_files}
            files = {Path(file) for file in subject.pickled_code.source_files}
            # Compiled code hides its helpers, so a package counts whole.
            files |= {f for d in folders if (d / "__init__.py").exists() for f in d.glob("*.py")}
            digest.update(source_digest(filter(Path.is_file, files)).encode())
        for draws in filter(None, [self.given.draws, self.given.reference]):
            for values in draws.values():
                digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()


def plan_problem(
    problem: Problem, options: Mapping[str, Any], reference: Any = None, locator: str = ""
) -> Plan:
    """`options` override the Problem's own."""
    if not isinstance(problem, Problem):
        raise InputError(f"expected a crosscheck.Problem, not {type(problem).__name__}")
    profile = options.get("profile") or problem.options.get("profile") or "quick"
    settings = resolve(
        problem.options,
        problem.profiles.get(profile, {}),
        options,
        default_checks=[
            name
            for name, check in CHECKS.items()
            if check.default or getattr(problem, check.default_with, None) is not None
        ],
    )
    name = problem.name or _name_of(problem.sampler or problem.kernel)
    subject = _labelled(_subject(name, settings, problem, None), problem.components)
    plan = Plan(subject, settings, description=problem.description, locator=locator)
    declaring = problem
    if problem.calibration is not None:
        if not isinstance(problem.calibration, Problem):
            raise InputError("calibration must be a crosscheck.Problem")
        plan.calibration = _labelled(
            _subject(name, settings, problem.calibration, problem.quantities),
            problem.calibration.components or problem.components,
        )
        declaring = problem.calibration
    blocks = list(plan.subjects[-1].code.blocks)
    plan.given = Given(
        standalone=_blocks("standalone", declaring.standalone or problem.standalone, blocks),
        reversible=_blocks("reversible", declaring.reversible or problem.reversible, blocks),
    )
    _add_answers(plan, reference, problem.exact, problem.published)
    plan.locator = locator or _importable_name(problem)
    return plan


def plan_draws(draws: Any, model: Any, options: Mapping[str, Any], name: str, **known: Any) -> Plan:
    """`known` may hold `reference`, `quantities`, `components`, `exact` and `published`. With no
    model, the reference's variables take the place of its."""
    from crosscheck.files import as_draws, as_pair  # with pandas, which no worker needs

    settings, pickled = resolve(options), None
    if model is None:
        given, other = as_pair(draws, known["reference"])
        known["reference"] = other
        variables = {
            name: dataclasses.replace(
                _variable_like(values, other.axes.get(name)), dims=other.dims.get(name, ())
            )
            for name, values in other.items()
        }
    else:
        target = as_target(model)
        variables, pickled = target.variables, target.pickled()
        given = as_draws(draws, variables)
    code = Pickled.of(Code(quantities=named_quantities(known.get("quantities"))))
    subject = Subject(name, settings.seed, pickled, variables, code)
    subject = _labelled(subject, known.get("components"))
    aligned = _aligned(given, subject, "the draws")
    plan = Plan(subject, settings, Given(aligned))
    if model is None:
        plan.unshared = list(_unknown(given, aligned))
    if settings.variables is None:
        refuse_misspelt(_slips(given, aligned, subject), name if model is None else "the subject")
    with TASK_LOCK:
        subject = choose_variables(subject, list(aligned), settings.variables)
        opening = {name: values[0, :FIRST_CALL_DRAWS] for name, values in aligned.items()}
        plan.subject = without_labels(subject, opening, settings.variables is not None)
    _add_answers(plan, known.get("reference"), known.get("exact"), known.get("published"))
    if model is not None:
        completed, recovery = _recovered(aligned, plan.subject)
        plan.subject = plan.subject.recovering(recovery)
        plan.given = dataclasses.replace(plan.given, draws=completed)
    return plan


def _add_answers(plan: Plan, reference: Any, exact: Any, published: Any) -> None:
    if reference is not None:
        from crosscheck.files import as_draws

        given = as_draws(reference, plan.subject.variables)
        reference = _aligned(given, plan.subject, "the reference")
        plan.reference_slips = _slips(given, reference, plan.subject)
    for draws in filter(None, [plan.given.draws, reference]):
        plan.subject = plan.subject.with_digits_of(_flat(draws))
    if reference is not None and plan.subject.has_model:
        reference = _recovered(reference, plan.subject)[0]
        reference = _with_deterministics(reference, plan.subject.target)
    plan.given = dataclasses.replace(
        plan.given,
        reference=reference,
        exact=None if exact is None else read_exact(exact, plan.subject),
        published=None if published is None else read_published(published, plan.subject),
    )


def _aligned(draws: Draws, subject: Subject, role: str) -> Draws:
    from crosscheck.files import align

    shapes = {name: variable.shape for name, variable in subject.variables.items()}
    axes = {name: variable.axes for name, variable in subject.variables.items() if variable.axes}
    aligned = align(draws, shapes, axes, {n: v.dims for n, v in subject.variables.items()})
    if (length := next(iter(aligned.values())).shape[1]) < LEAST_DRAWS:
        raise InputError(f"{role}: a chain has {length} draws; arrays must be (chain, draw, ...)")
    return aligned


def _unknown(given: Draws, aligned: Draws) -> Arrays:
    """The variables that aligning left out, as the start of their first chain."""
    renamed = {name.casefold() for name in aligned if name not in given}
    return {
        name: values[0, :FIRST_CALL_DRAWS]
        for name, values in given.items()
        if name not in aligned and name.casefold() not in renamed
    }


def _slips(given: Draws, aligned: Draws, subject: Subject) -> dict[str, str]:
    expected = subject.target.free if subject.has_model else subject.variables
    missing = [name for name in expected if name not in aligned]
    return misspellings(missing, subject.variables, _unknown(given, aligned))


def _recovered(draws: Draws, subject: Subject) -> tuple[Draws, Recovery | None]:
    """With the free variables that they lack, if all of the draws pin those down."""
    with TASK_LOCK, contextlib.suppress(Unrecoverable):
        if not may_recover(target := subject.target, draws):
            return draws, None
        flat = {name: np.asarray(values, float) for name, values in _flat(draws).items()}
        count = len(next(iter(flat.values())))
        pilot = {name: x[:: -(-count // FIRST_CALL_DRAWS)] for name, x in flat.items()}
        if recovery := find_recovery(target, pilot, subject.digits_of(flat)):
            whole = recovery.complete(target, flat)
            # Now, since a reference's draws that lie outside the support later are an InputError.
            holder = subject.sharing(tuple(flat), ()).recovering(recovery)
            for first in range(0, count, SUPPORT_DRAWS):
                joint_quantities(holder, {n: x[first:][:SUPPORT_DRAWS] for n, x in whole.items()})
            return _extended(draws, {name: whole[name] for name in recovery.names}), recovery
    return draws, None


def _flat(draws: Draws) -> Arrays:
    return {name: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]) for name, x in draws.items()}


def _with_deterministics(draws: Draws, target: Target) -> Draws:
    with TASK_LOCK:
        absent = [n for n in target.variables if n not in draws and target.is_determined(n, draws)]
        return _extended(draws, target.derive(absent, _flat(draws)) if absent else {})


def _extended(draws: Draws, flat: Arrays) -> Draws:
    chains, length = next(iter(draws.values())).shape[:2]
    more = {name: x.reshape(chains, length, *x.shape[1:]) for name, x in flat.items()}
    return dataclasses.replace(draws, arrays=draws.arrays | more)


def _variable_like(values: np.ndarray, axes: Any) -> Variable:
    """Without a model, a variable counts as continuous if each of its elements has no atoms."""
    ordered = np.array(values.reshape(-1, values[0, 0].size), order="F")
    ordered.sort(axis=0)
    smooth = ((np.diff(ordered, axis=0) > 0).mean(axis=0) > 0.05) & (ordered != 0).all(axis=0)
    return Variable(
        values.shape[2:], axes, free=bool(smooth.all() and (ordered.round() != ordered).any())
    )


def _subject(name: str, settings: Settings, problem: Problem, quantities: Any) -> Subject:
    code = Code.of(problem, quantities)
    if code.sampler is None and not code.blocks:
        raise InputError("a Problem needs a sampler or a kernel")
    target = as_target(problem.model)
    return Subject(name, settings.seed, target.pickled(), target.variables, Pickled.of(code))


def _labelled(subject: Subject, components: Any) -> Subject:
    if not isinstance(components, Components | None):
        raise InputError('components comes from label_free: pass **cc.label_free("mu", "w")')
    return dataclasses.replace(subject, components=components)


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


def _name_of(code: Any) -> str:
    name = getattr(code, "__name__", "")
    return name if name.isidentifier() else "kernel" if isinstance(code, Mapping) else "sampler"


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
