"""What a study needs of a classic. Its module is imported on first use."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.random import Generator

type Arrays = dict[str, np.ndarray]
type Sampler = Callable[[Arrays, int, Generator], Arrays]


@dataclass(frozen=True)
class Classic:
    """A module here that has `DATA`, `model`, `FAULT`, `SCHEME` and perhaps `OPTIONS`."""

    name: str

    @property
    def _module(self) -> ModuleType:
        return importlib.import_module(f"benchmarks.classics.{self.name}")

    @property
    def data(self) -> Arrays:
        return self._module.DATA

    @property
    def fault(self) -> str:
        return self._module.FAULT

    @property
    def options(self) -> dict[str, Any]:
        """Options that every check of this model needs."""
        return dict(getattr(self._module, "OPTIONS", {}))

    def model(self) -> Any:
        return self._module.model()

    def sampler(self, faulty: bool = False) -> Sampler:
        return partial(sample, self.name, "SCHEME", faulty)

    def kernel(self, faulty: bool = False) -> dict[str, Any] | None:
        """For ``cc.check_kernel(model=classic.model(), **kernel)``. JAGS has none."""
        return self._module.SCHEME.kernel(faulty)


def sample(
    module: str, scheme: str, faulty: bool, data: Arrays, draws: int, rng: Generator
) -> Arrays:
    """Finds the scheme by name, so that a worker imports it and loads its cached machine code."""
    found = getattr(importlib.import_module(f"benchmarks.classics.{module}"), scheme)
    return found.sample(data, draws, rng, faulty)
