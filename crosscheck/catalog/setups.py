"""Joins a built-in model to its data, priors and sampler."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crosscheck.catalog import Entry
from crosscheck.catalog.datasets import Dataset
from crosscheck.catalog.definition import Definition
from crosscheck.errors import InputError
from reference_samplers.driver import Sampler


@dataclass(frozen=True)
class Setup:
    """A built-in problem with its data read and its priors chosen."""

    name: str
    entry: Entry
    definition: Definition
    dataset: Dataset
    sampler: Sampler
    as_shipped: bool  # whether the data and priors are those that published tables are for

    @property
    def priors(self) -> Any:
        """The sampler's named tuple."""
        return self.sampler.priors

    def for_calibration(self) -> Setup:
        """The same under priors that data can be simulated from."""
        sampler = _sampler(
            self.name, self.entry, self.definition, self.definition.calibration_priors
        )
        dataset = self.definition.calibration_data(self.dataset, sampler.priors)
        return dataclasses.replace(self, dataset=dataset, sampler=sampler, as_shipped=False)


def set_up(
    name: str,
    entry: Entry,
    path: str | Path | None,
    priors: Mapping[str, float],
    columns: Mapping[str, str] | None,
    season: str | None,
) -> Setup:
    """Reads the data and makes the sampler. Raises `InputError` if either is refused."""
    definition = pkgutil.resolve_name(f"{__package__}.{entry.module}:DEFINITION")
    sampler = _sampler(name, entry, definition, priors)
    dataset = definition.load(path, columns=columns, season=season)
    return Setup(name, entry, definition, dataset, sampler, not (path or priors or columns))


def _sampler(
    name: str, entry: Entry, definition: Definition, priors: Mapping[str, float]
) -> Sampler:
    make = pkgutil.resolve_name(definition.sampler)
    defaults = make().priors
    for prior in priors:
        if prior not in defaults._fields:
            raise InputError(f"{name} has no prior {prior!r}: it has {', '.join(defaults._fields)}")
    try:
        chosen = {prior: float(value) for prior, value in {**entry.priors, **priors}.items()}
        return make(defaults._replace(**chosen), entry.scheme)
    except ValueError as error:
        raise InputError(str(error)) from None
