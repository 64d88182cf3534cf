"""The built-in problems. Listing them imports nothing heavy; PyMC loads only in `builtin`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosscheck.names import choose

if TYPE_CHECKING:
    from crosscheck.catalog.setups import Setup
    from crosscheck.problem import Problem


@dataclass(frozen=True)
class Entry:
    """A built-in problem: a model, one of its schemes, and any priors but the default."""

    module: str  # of this package; it holds the model's DEFINITION
    description: str
    scheme: str = "tuned"
    priors: Mapping[str, float] = field(default_factory=dict)
    default: bool = True  # whether `crosscheck run` checks it unasked


CATALOG = {
    "normal-known": Entry("normal_known", "Moth wing lengths, known sigma: normal-normal"),
    "normal": Entry("normal", "Moth wing lengths, sigma ~ N(1.33, 2) cut at 0"),
    "normal-halfnormal": Entry(
        "normal",
        "Moth wing lengths, sigma ~ HalfNormal(10)",
        priors={"sigma_loc": 0.0, "sigma_scale": 10.0},
    ),
    "pumps": Entry("pumps", "Pump failures: gamma-Poisson hierarchy"),
    "epil": Entry("epil", "Seizure counts: Poisson regression with an effect a patient"),
    "rugby": Entry("rugby", "Six Nations scores: crossed attack and defence effects"),
    "normal-walk": Entry("normal", "normal, by a random walk with unit steps", "walk"),
    "pumps-gibbs": Entry("pumps", "pumps, by conjugate Gibbs and a Metropolis step", "gibbs"),
    "epil-walk": Entry("epil", "epil, by four-block Metropolis-within-Gibbs", "walk"),
    "rugby-walk": Entry("rugby", "rugby, by four-block Metropolis-within-Gibbs", "walk"),
    "rugby-uncorrected": Entry(
        "rugby",
        "rugby-walk with no Hastings term and a wrong recentring: it must fail",
        "uncorrected",
        default=False,
    ),
}
DEFAULT_SET = [name for name, entry in CATALOG.items() if entry.default]


def entry_for(name: str) -> Entry:
    """Raises `InputError` for an unknown name."""
    return CATALOG[choose("problem", name, CATALOG)]


def configure(
    name: str,
    data: str | Path | None = None,
    priors: Mapping[str, float] | None = None,
    columns: Mapping[str, str] | None = None,
    season: str | int | None = None,
) -> Setup:
    """A built-in problem's data and sampler, without its PyMC model."""
    entry = entry_for(name)
    from crosscheck.catalog.setups import set_up

    return set_up(name, entry, data, priors or {}, columns, None if season is None else str(season))


def builtin(name: str, **changes: Any) -> Problem:
    """A built-in Problem. `changes` are `data`, `priors`, `columns` and `season`."""
    setup = configure(name, **changes)
    from crosscheck.catalog.problems import problem_for

    return problem_for(setup)
