"""A subject with its model: all that a task needs, in a form that picklable to a worker."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crosscheck.draws import Arrays, element_labels
from crosscheck.errors import Breakdown, InputError, SubjectFault
from crosscheck.labels import Label, as_label
from crosscheck.pickling import Pickled
from crosscheck.problem import Components
from crosscheck.seeds import stream
from crosscheck.stats.digits import Digits, read_digits
from crosscheck.subject.code import (
    Case,
    Code,
    entropy_of,
    fault_from,
    own_copy,
    seed_global_generators,
)
from crosscheck.subject.kernel import cold_start, row, run_chain, with_deterministics
from crosscheck.subject.recovery import Recovery
from crosscheck.target import Target, Variable


@dataclass(frozen=True, eq=False)
class Subject:
    """The code or draws under test, their model, and which variables are judged."""

    name: str
    seed: int
    pickled_target: Pickled[Target] | None  # None where two sets of draws are compared
    variables: dict[str, Variable]
    pickled_code: Pickled[Code]
    shared: tuple[str, ...] = ()  # the variables that the subject gives, then the recovered ones
    judged: tuple[str, ...] = ()  # those that are compared: shared ones, or what follows from them
    implied: tuple[str, ...] = ()  # other Deterministics: tested, but a pass need not resolve them
    starts: Arrays | None = (
        None  # for a kernel that breaks down from a cold start on the model's data
    )
    digits: tuple[tuple[str, Digits], ...] = ()  # of the variables that either side has rounded
    recovery: Recovery | None = None  # of the free variables that it does not give
    components: Components | None = None  # judged variables that are first put in order

    @property
    def code(self) -> Code:
        return self.pickled_code.load()

    @property
    def has_model(self) -> bool:
        return self.pickled_target is not None

    @property
    def target(self) -> Target:
        assert self.pickled_target is not None, "this check needs a model"
        return self.pickled_target.load()

    @property
    def picklable(self) -> bool:
        """Whether it can be sent to a worker."""
        return all(each.picklable for each in (self.pickled_code, self.pickled_target) if each)

    @property
    def missing(self) -> list[str]:
        """The model's free variables that the subject does not give."""
        return [name for name, v in self.variables.items() if v.free and name not in self.shared]

    @property
    def recovered(self) -> tuple[str, ...]:
        """The shared variables that are worked out from those that the subject gives."""
        return self.recovery.names if self.recovery else ()

    @property
    def returned(self) -> tuple[str, ...]:
        """The shared variables that the subject gives itself."""
        return tuple(name for name in self.shared if name not in self.recovered)

    @property
    def covered(self) -> tuple[str, ...]:
        """The judged variables, and the recovered ones if they follow from those."""
        follow = set(self.returned) <= set(self.judged)
        return self.judged + self.recovered if follow else self.judged

    @property
    def scored(self) -> tuple[str, ...]:
        """The covered variables whose scores are tested: not those that may carry a label."""
        if self.components is None:
            return self.covered
        return tuple(name for name in self.judged if name not in self.components.axes)

    @property
    def width(self) -> int:
        return max(1, sum(int(np.prod(self.variables[name].shape)) for name in self.shared))

    def rng(self, *path: object) -> np.random.Generator:
        """The stream for one purpose. It depends only on the seed, the name and `path`."""
        return stream(self.seed, self.name, *path)

    def labels(self, values: Mapping[str, np.ndarray]) -> list[Label]:
        """For each column of a batch of variables or quantities."""
        labels = []
        for name, batch in values.items():
            variable = self.variables.get(name)
            axes = variable.axes if variable and variable.shape == batch.shape[1:] else None
            kind, texts = as_label(name).kind, element_labels(name, batch.shape[1:], axes)
            labels += [Label(text, kind, name) for text in texts]
        return labels

    def sharing(
        self, shared: tuple[str, ...], judged: tuple[str, ...], implied: tuple[str, ...] = ()
    ) -> Subject:
        return dataclasses.replace(self, shared=shared, judged=judged, implied=implied)

    def recovering(self, recovery: Recovery | None) -> Subject:
        """Whose chains are completed in this way; or with None, left as they come."""
        if recovery is self.recovery:
            return self
        shared = self.returned + (recovery.names if recovery else ())
        return dataclasses.replace(self, shared=shared, recovery=recovery)

    def digits_of(self, draws: Arrays) -> dict[str, Digits]:
        """Of those of these (draw, ...) that were rounded."""
        continuous = {n for n, each in self.variables.items() if each.free and not each.discrete}
        return read_digits(draws, continuous)

    def with_digits_of(self, draws: Arrays) -> Subject:
        """Which also allows for the rounding of these (draw, ...)."""
        return dataclasses.replace(self, digits=self.digits + tuple(self.digits_of(draws).items()))

    def call(self, data: Arrays, draws: int, rng: np.random.Generator, given: Arrays) -> Any:
        """What the sampler returns for `given`, its own copy of `data`; or a kernel's chain."""
        code, case = self.code, self.with_start(Case(data, entropy_of(rng), draws))
        seed_global_generators(rng)
        try:
            if code.sampler is not None:
                return code.sampler(given, draws, rng)
            return run_chain(code, own_copy(case.state), given, self.returned, draws, rng)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise fault_from(
                error, "the sampler" if code.sampler else "the kernel", case
            ) from error

    def with_start(self, case: Case) -> Case:
        """The call of a chain, with the state from which a kernel starts it."""
        if self.code.sampler is None:
            case.state = self.start(case.data, stream(case.entropy, "start"))
        return case

    def start(self, data: Arrays, rng: np.random.Generator) -> Arrays:
        """Of a kernel's chain."""
        if self.starts is None or data is not self.target.data:
            return cold_start(self.target, data, rng)
        starts = with_deterministics(self.target, self.starts)
        return row(starts, int(rng.integers(len(next(iter(starts.values()))))))

    def sample(
        self, data: Arrays, draws: int, rng: np.random.Generator, borrow: bool = False
    ) -> tuple[Arrays, dict[str, float]]:
        """One chain of finite draws, and its acceptance rates if the sampler gives them.

        `borrow` saves a copy, but the sampler's next call may then write over the chain.
        A subject that recovers variables takes only the model's own data, and may raise
        Unrecoverable.
        """
        returned = self.call(data, draws, rng, own_copy(data))
        case, chain = Case(data, entropy_of(rng), draws), {}
        for name in self.returned:
            shape = (draws, *self.variables[name].shape)
            try:
                values = np.array(returned[name], dtype=float, copy=None if borrow else True)
            except TypeError, ValueError, LookupError:
                raise SubjectFault(f"no array of {name} came back", name, case) from None
            if values.shape != shape and {values.shape[1:], shape[1:]} != {(), (1,)}:
                reason = f"{name} came back with shape {values.shape}, not {shape}"
                raise SubjectFault(reason, name, case)
            chain[name] = values.reshape(shape)
        self.require_finite(chain, case)
        if self.recovery is not None:
            chain = self.recovery.complete(self.target, chain)
        rates = returned.get("acceptance") if "acceptance" not in self.variables else None
        rates = rates if isinstance(rates, Mapping) else {}
        return chain, {str(block): _mean(rate) for block, rate in rates.items()}

    def require_finite(self, chain: Arrays, case: Case | None = None) -> None:
        """Raises SubjectFault for a NaN or an infinity."""
        for name, values in chain.items():
            if not np.isfinite(values).all():
                bad = ~np.isfinite(values).reshape(len(values), -1)
                label = self.labels({name: values})[bad.any(axis=0).argmax()]
                count = bad.any(axis=1).sum()
                reason = f"{label} is NaN or infinite in {count:,} of {len(values):,} draws"
                raise Breakdown(reason, label, case)


def _mean(rate: Any) -> float:
    return float(rate if isinstance(rate, float) else np.mean(rate))
