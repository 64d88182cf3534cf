"""The options of a check, their defaults by profile, and the division of alpha."""

import difflib
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from crosscheck.errors import InputError

# Each check's share of alpha, fixed whatever is selected. The others raise no random alarms.
ALPHA_SHARES = {
    "sanity": 0.0,
    "convergence": 0.0,
    "agreement": 0.3,
    "exact": 0.1,
    "published": 0.05,
    "score": 0.15,
    "sbc": 0.1,
    "posterior_sbc": 0.05,
    "reference_sbc": 0.0,
    "invariance": 0.15,
    "two_sample": 0.05,
    "rank": 0.05,
}
CHECKS = tuple(ALPHA_SHARES)
DEFAULT_CHECKS = (*CHECKS[: CHECKS.index("sbc") + 1], "invariance")
PROFILES: dict[str, dict[str, Any]] = {
    "quick": {"resolution": 0.1, "sbc_replicates": 200, "kernel_replicates": 40_000},
    "nightly": {"resolution": 0.02, "sbc_replicates": 1_000, "kernel_replicates": 400_000},
}
DEFAULT_ALPHA, MOST_ALPHA = 0.001, 0.5
SD_RESOLUTION = 0.7  # relative change in an sd, for each posterior sd of resolution in a mean
DRAWS_AT_TENTH_OF_SD = 4_000_000  # the default budget; it grows as 1 / resolution**2
DRAWS_LIMIT = 10**10
REPLICATES_LIMIT = 10**9


@dataclass(frozen=True)
class Settings:
    seed: int
    alpha: float
    profile: str
    resolution: float
    exact_resolution: float
    checks: tuple[str, ...]
    variables: tuple[str, ...] | None
    chains: int
    max_draws: int
    sbc_replicates: int
    reference_replicates: int
    kernel_replicates: int
    steps: int | None  # None leaves it to each check
    keep_fits: bool

    def alpha_for(self, check: str) -> float:
        return self.alpha * ALPHA_SHARES[check]


OPTIONS = (*(field.name for field in fields(Settings)), "replicates")


def default_budget(resolution: float) -> int:
    return min(DRAWS_LIMIT, round(DRAWS_AT_TENTH_OF_SD * max(1, (0.1 / resolution) ** 2)))


def resolve(*layers: Mapping[str, Any], default_checks: Sequence[str] = DEFAULT_CHECKS) -> Settings:
    """Later layers of options override earlier ones; ``None`` leaves an option as it was."""
    given: dict[str, Any] = {}
    for layer in layers:
        for name in layer:
            _choose("option", name, OPTIONS)
        chosen = {name: value for name, value in layer.items() if value is not None}
        if "replicates" in chosen:
            _whole("replicates", chosen["replicates"], 10, REPLICATES_LIMIT)
            given |= dict.fromkeys(("sbc_replicates", "kernel_replicates"), chosen["replicates"])
            given["reference_replicates"] = chosen["replicates"]
        if "resolution" in chosen:
            given.pop("exact_resolution", None)
        given |= chosen
    profile = _choose("profile", given.get("profile", "quick"), tuple(PROFILES))
    given = PROFILES[profile] | given

    def whole(name: str, default: int, least: int, most: int) -> int:
        return _whole(name, given.get(name, default), least, most)

    resolution = _fraction("resolution", given["resolution"], 1)
    exact_resolution = _fraction("exact_resolution", given.get("exact_resolution", resolution), 1)
    checks = [_choose("check", name, CHECKS) for name in _names(given, "checks") or default_checks]
    if _names(given, "checks") == ():
        raise InputError("checks is empty: name at least one")
    chains = whole("chains", 4, 1, 1_000)
    budget = default_budget(min(resolution, exact_resolution))
    return Settings(
        seed=whole("seed", 0, 0, 2**128),
        alpha=_fraction("alpha", given.get("alpha", DEFAULT_ALPHA), MOST_ALPHA),
        profile=profile,
        resolution=resolution,
        exact_resolution=exact_resolution,
        checks=tuple(name for name in CHECKS if name in checks),
        variables=_names(given, "variables"),
        chains=chains,
        max_draws=whole("max_draws", budget, 16 * chains, DRAWS_LIMIT),
        sbc_replicates=whole("sbc_replicates", 0, 10, REPLICATES_LIMIT),
        reference_replicates=whole("reference_replicates", 1_000, 10, REPLICATES_LIMIT),
        kernel_replicates=whole("kernel_replicates", 0, 10, REPLICATES_LIMIT),
        steps=whole("steps", 1, 1, 10_000) if "steps" in given else None,
        keep_fits=bool(given.get("keep_fits", False)),
    )


def _names(given: Mapping[str, Any], option: str) -> tuple[str, ...] | None:
    value = given.get(option)
    if value is None or isinstance(value, str):
        return None if value is None else (value,)
    if not hasattr(value, "__iter__") or not all(isinstance(name, str) for name in value):
        raise InputError(f"{option} must be a list of names, not {value!r}")
    return tuple(value)


def _choose(kind: str, name: Any, known: Sequence[str]) -> str:
    if name not in known:
        close = difflib.get_close_matches(str(name), known, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
        raise InputError(f"unknown {kind} {name!r}: {hint}")
    return str(name)


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not (isinstance(value, numbers.Real) and least <= float(value) <= most and value % 1 == 0):
        raise InputError(f"{name} must be a whole number from {least} to {most:.3g}, not {value!r}")
    return int(value)  # type: ignore[call-overload]


def _fraction(name: str, value: Any, most: float) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) <= most):
        raise InputError(f"{name} must be above 0 and at most {most}, not {value!r}")
    return float(value)
