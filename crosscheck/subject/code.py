"""Calls the user's code: with its own copy of the data, seeded, and with its errors kept."""

import contextlib
import functools
import inspect
import random
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.errors import Breakdown, InputError, SubjectFault
from crosscheck.problem import Batched, Problem, Quantity, Sampler, Step

WHOLE_SWEEP = "step"  # the one block of a kernel given as a single function


@dataclass(frozen=True)
class Code:
    """Every function that a Problem holds."""

    sampler: Sampler | None = None
    blocks: dict[str, Step] = field(default_factory=dict)
    init: Step | None = None
    quantities: dict[str, Quantity] = field(default_factory=dict)
    simulator: Callable[..., Any] | None = None
    augment: Callable[..., Arrays] | None = None

    @classmethod
    def of(cls, problem: Problem, inherited_quantities: Any = None) -> Code:
        """Refuses a function whose signature does not fit its role."""
        kernel = problem.kernel
        blocks = {} if kernel is None else {WHOLE_SWEEP: kernel}
        code = cls(
            problem.sampler,
            dict(kernel) if isinstance(kernel, Mapping) else blocks,  # type: ignore[arg-type]
            problem.init,
            named_quantities(problem.quantities or inherited_quantities),
            problem.simulator,
            problem.augment,
        )
        _check_signature("the sampler", code.sampler, "data, draws, rng")
        for name, step in code.blocks.items():
            role = "the kernel" if name == WHOLE_SWEEP else f"block {name!r}"
            _check_signature(role, step, "state, data, rng")
        _check_signature("init", code.init, "params, data, rng")
        _check_signature("the simulator", code.simulator, "rng")
        _check_signature("augment", code.augment, "data, new_data")
        return code

    @property
    def batched(self) -> bool:
        return self.init is None and all(isinstance(s, Batched) for s in self.blocks.values())

    @property
    def is_ours(self) -> bool:
        """Whether it is all built in."""
        functions = [self.sampler, self.init, self.simulator, self.augment]
        return all(map(_is_ours, [*functions, *self.blocks.values(), *self.quantities.values()]))


def _is_ours(function: Any) -> bool:
    if isinstance(function, Batched):
        return _is_ours(function.step)
    if isinstance(function, functools.partial):
        held = filter(callable, [*function.args, *function.keywords.values()])
        return all(map(_is_ours, [function.func, *held]))
    module = str(getattr(function, "__module__", ""))
    return function is None or module.startswith(("crosscheck.catalog.", "reference_samplers."))


@dataclass
class Case:
    """A call that raised, with all that is needed to make it again."""

    data: Arrays
    entropy: int
    draws: int = 0
    state: Arrays = field(default_factory=dict)  # where a kernel started
    blocks: list[str] = field(default_factory=list)  # the steps that it took, in order
    generator: Mapping[str, Any] | None = None  # the generator's state, if it had been used
    batched: bool = False
    calibration: bool = False
    constants: list[str] = field(default_factory=list)  # private entries that `init` built...
    elsewhere: Arrays = field(default_factory=dict)  # ...at this point
    bare: bool = False  # the state was what `init` returned, and nothing was supplied to it


def named_quantities(quantities: Any) -> dict[str, Quantity]:
    """The `quantities` option as a dict; a list's functions go by their own names."""
    if quantities is None:
        return {}
    if not isinstance(quantities, Mapping):
        functions = [quantities] if callable(quantities) else list(quantities)
        names = [getattr(function, "__name__", "<") for function in functions]
        quantities = {
            name if name.isidentifier() and names.count(name) == 1 else f"quantity_{place}": each
            for place, (name, each) in enumerate(zip(names, functions, strict=True))
        }
    for name, function in quantities.items():
        _check_signature(f"quantity {name!r}", function, "params, data")
    return dict(quantities)


def signature_of(function: Any) -> inspect.Signature:
    """Even if its annotations name what is imported only under ``TYPE_CHECKING``."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _check_signature(role: str, function: Any, wanted: str) -> None:
    if function is None:
        return
    if not callable(function):
        raise InputError(f"{role} must be a function of ({wanted}), not {type(function).__name__}")
    try:
        signature = signature_of(function)
    except ValueError:
        return  # compiled code may have none to read
    names = wanted.split(", ")
    given = list(signature.parameters)[: len(names)]
    misplaced = [name for name in given if name in names and given.index(name) != names.index(name)]
    with contextlib.suppress(TypeError):
        signature.bind(*names)
        if not misplaced:
            return
    raise InputError(f"{role} has the signature {signature}, but is called with ({wanted})")


def seed_global_generators(rng: np.random.Generator) -> None:
    """So that code which ignores `rng` for ``np.random`` or ``random`` repeats too."""
    from crosscheck.subject.numba_state import seed_numba  # slow to import

    words = rng.bit_generator.seed_seq.generate_state(12)[8:]  # type: ignore[attr-defined]
    np.random.seed(words)
    random.seed(words.tobytes())
    seed_numba(int(words[0]))


@contextlib.contextmanager
def global_generators_kept() -> Iterator[None]:
    """Afterwards the caller's own streams go on as if nothing had run."""
    from crosscheck.subject.numba_state import numba_generators_kept

    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    try:
        with numba_generators_kept():
            yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def own_copy(data: Mapping[str, Any]) -> Arrays:
    """For code that may write into it."""
    return {name: np.array(value, order="C") for name, value in data.items()}


def entropy_of(rng: np.random.Generator) -> int:
    """The seed that makes this generator again."""
    return int(rng.bit_generator.seed_seq.entropy)  # type: ignore[attr-defined]


def fault_from(error: BaseException, role: str, case: Case) -> SubjectFault:
    """The failure for an error in the user's code, with the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    place = f"{Path(theirs[-1].filename).name}:{theirs[-1].lineno}"
    message = " ".join(str(error).split())[:300]
    reason = f"{role} raised {type(error).__name__}: {message} (at {place})"
    if isinstance(error, KeyError):
        reason += f". `data` has the keys {', '.join(map(repr, case.data))}"
    numerical = isinstance(error, ArithmeticError | ValueError | AssertionError | RuntimeWarning)
    return (Breakdown if numerical else SubjectFault)(reason, case=case)
