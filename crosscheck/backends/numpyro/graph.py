"""What a traced computation depends on, read from its jaxpr without compiling it."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from jax.interpreters.partial_eval import dce_jaxpr_consts


class Graph:
    """A function from named inputs to groups of arrays, traced once."""

    def __init__(self, function: Callable[[Any], Mapping[Any, Any]], inputs: Mapping[str, Any]):
        self._traced, outputs = jax.make_jaxpr(function, return_shape=True)(dict(inputs))
        self._inputs = sorted(inputs)  # as JAX flattens a dict
        self._groups = [key for key in sorted(outputs) for _ in jax.tree.leaves(outputs[key])]

    def part(self, wanted: Callable[[Any], bool] = lambda key: True) -> Part:
        """All that the outputs with these keys need, and nothing else."""
        jaxpr, consts, inputs = dce_jaxpr_consts(
            self._traced.jaxpr, [wanted(key) for key in self._groups]
        )
        return Part(
            jaxpr,
            [value for value, used in zip(self._traced.consts, consts, strict=True) if used],
            {name for name, used in zip(self._inputs, inputs, strict=True) if used},
        )

    def __getitem__(self, key: Any) -> Part:
        return self.part(lambda other: other == key)

    @property
    def outputs(self) -> list[Any]:
        """The keys of the groups that hold an array."""
        return list(dict.fromkeys(self._groups))


@dataclass(frozen=True)
class Part:
    """A jaxpr with no dead code, the arrays that it closes over, and the inputs that it reads."""

    jaxpr: Any
    closure: list[Any]
    inputs: set[str]

    @cached_property
    def equations(self) -> list[Any]:
        """Those of loops and inner functions too."""
        return [equation for jaxpr, _ in self._jaxprs for equation in jaxpr.eqns]

    @cached_property
    def constants(self) -> list[np.ndarray]:
        """Arrays that were closed over, and numbers written in the code."""
        found = []
        for jaxpr, closure in self._jaxprs:
            atoms = [*(atom for equation in jaxpr.eqns for atom in equation.invars), *jaxpr.outvars]
            found += [*closure, *(atom.val for atom in atoms if isinstance(atom, Literal))]
        return [np.asarray(jax.random.key_data(x) if _is_key(x) else x) for x in found]

    @property
    def primitives(self) -> set[str]:
        """The names of its operations."""
        return {equation.primitive.name for equation in self.equations}

    @property
    def width(self) -> int:
        """The size of the largest array that it computes."""
        results = (var.aval for equation in self.equations for var in equation.outvars)
        return max((getattr(result, "size", 1) for result in results), default=1)

    @property
    def digest(self) -> str:
        """Of all that it computes. JAX's own printout depends on what the process has cached."""
        outlines = [repr(_outline(jaxpr)) for jaxpr, _ in self._jaxprs]
        return _digest([*map(_without_addresses, outlines), *(x.tobytes() for x in self.constants)])

    @property
    def inventory(self) -> str:
        """A digest of its operations and constants, whatever their order and wiring."""
        names = [equation.primitive.name.encode() for equation in self.equations]
        return _digest(sorted([*names, *(x.tobytes() for x in self.constants)]))

    @cached_property
    def _jaxprs(self) -> list[tuple[Any, list[Any]]]:
        return list(_nested(self.jaxpr, self.closure))


def _nested(jaxpr: Any, closure: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
    yield jaxpr, closure
    for equation in jaxpr.eqns:
        for parameter in equation.params.values():
            for inner in _jaxprs_in(parameter):
                yield from _nested(getattr(inner, "jaxpr", inner), getattr(inner, "consts", []))


def _jaxprs_in(parameter: Any) -> list[Any]:
    members = parameter if isinstance(parameter, tuple) else [parameter]
    return [member for member in members if hasattr(member, "eqns")]


def _outline(jaxpr: Any) -> list[Any]:
    """Its operations and their wiring, without constants or inner jaxprs."""
    numbers: dict[Any, int] = {}

    def named(atoms: list[Any]) -> list[Any]:
        return [
            (None if isinstance(x, Literal) else numbers.setdefault(x, len(numbers)), str(x.aval))
            for x in atoms
        ]

    outline: list[Any] = [named([*jaxpr.constvars, *jaxpr.invars])]
    for equation in jaxpr.eqns:
        settings = {key: len(_jaxprs_in(x)) or x for key, x in sorted(equation.params.items())}
        outline += [equation.primitive.name, settings, named([*equation.invars, *equation.outvars])]
    return [*outline, named(jaxpr.outvars)]


def _is_key(value: Any) -> bool:
    return isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def _without_addresses(text: str) -> bytes:
    return re.sub(r" at 0x[0-9a-f]+", "", text).encode()


def _digest(pieces: list[bytes]) -> str:
    return hashlib.blake2b(b"\0".join(pieces), digest_size=16).hexdigest()
