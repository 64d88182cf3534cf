"""Says what a wrong draw draws from, and what the model's conditional is.

In an exponential family the log density is linear in a few statistics, so least squares on a few
outcomes gives the parameters. A family is named only if it fits to within rounding.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from crosscheck.balance.draws import Draw, OutOfRange
from crosscheck.balance.pieces import Mismatch
from crosscheck.balance.readings import TOLERANCE
from crosscheck.balance.space import Vector

SCAN = np.linspace(-3.5, 3.5, 21)  # of a site's normal
MOST_TRIED = 12  # elements of a vector


@dataclass(frozen=True)
class Family:
    """`statistics` are of the drawn value, and `parameters` takes their coefficients."""

    name: str
    statistics: Callable[[Vector], Sequence[Vector]]
    parameters: Callable[..., dict[str, float]]
    of: str = "{}"  # the function of the value that has this law


def _normal(linear: float, square: float) -> dict[str, float]:
    return {"mean": -linear / (2 * square), "sd": np.sqrt(-0.5 / square)}


CONTINUOUS = (
    Family("Normal", lambda x: (x, x**2), _normal),
    Family("Gamma", lambda x: (np.log(x), x), lambda a, b: {"shape": a + 1, "rate": -b}),
    Family(
        "InverseGamma", lambda x: (np.log(x), 1 / x), lambda a, b: {"shape": -a - 1, "scale": -b}
    ),
    Family(
        "InverseGamma",
        lambda x: (np.log(x), x**-2),
        lambda a, b: {"shape": -(a + 1) / 2, "scale": -b},
        "{} squared",
    ),
    Family("Beta", lambda x: (np.log(x), np.log1p(-x)), lambda a, b: {"a": a + 1, "b": b + 1}),
    Family(
        "Normal", lambda x: (np.log(x), np.log(x) ** 2), lambda a, b: _normal(a + 1, b), "log {}"
    ),
)


def figures(first: float, second: float) -> tuple[str, str]:
    """With enough digits to tell them apart."""
    share = abs(first - second) / max(abs(first), abs(second), 1e-300)
    digits = int(np.clip(2 - math.floor(math.log10(max(share, 1e-12))), 3, 10))
    return f"{first:.{digits}g}", f"{second:.{digits}g}"


def explain_draw(draw: Draw, mismatch: Mismatch) -> tuple[str, dict[str, Any] | None]:
    draw, tape = _narrowed(draw, mismatch), mismatch.tapes[0]
    space, coordinates = draw.bench.space, draw.part.coordinates
    label, outcomes = space.label(coordinates), {}
    draw.state_after(mismatch.x, tape)
    sites = draw.part.sites[draw.bench.program.used()[draw.part.sites]]
    site = max(sites[-MOST_TRIED:], key=lambda site: _error_along(draw, mismatch, site))
    for z in SCAN:
        try:
            outcome = draw.outcome(mismatch.x, np.where(np.arange(len(tape)) == site, z, tape))
        except OutOfRange:
            continue
        outcomes[outcome.y[coordinates].tobytes()] = outcome
    points = np.array([outcome.y for outcome in outcomes.values()])
    own = np.array([outcome.log_density for outcome in outcomes.values()])
    model = np.array([draw.log_target(y) for y in points])
    vague = (
        f"draws {label} from another distribution than the model's conditional: their log "
        f"densities differ by {max(np.ptp(own - model), abs(mismatch.error)):.2g}"
    )
    if len(points) < 2 or not np.isfinite(model).all():
        return vague, None
    shown = coordinates[np.argmax(np.ptp(points, axis=0)[coordinates] / space.spread[coordinates])]
    discrete, values = bool(space.discrete[shown]), points[:, shown]
    if len(coordinates) == 1 and not discrete:
        values, slopes = _natural(draw, points, shown)
        own, model = own - np.log(slopes), model - np.log(slopes)
    order = np.argsort(values)
    values, own, model = values[order], own[order], model[order]
    plot = {
        "kind": "mass" if discrete else "density",
        "label": space.label(np.array([shown])) + ", unconstrained" * (len(coordinates) > 1),
        "values": values.tolist(),
        "block": _normalised(values, own, discrete).tolist(),
        "model": _normalised(values, model, discrete).tolist(),
    }
    if len(coordinates) > 1:
        return vague, plot
    exact = (_in_chances if discrete else _in_parameters)(label, values, own, model)
    return exact or vague, plot


def _narrowed(draw: Draw, mismatch: Mismatch) -> Draw:
    """One element that is wrong, if the elements are drawn independently."""
    bench, x, (first, second) = draw.bench, mismatch.x, mismatch.tapes
    atoms, y = bench.within(draw.part), draw.state_after(x, first)

    def mixed(some: Sequence[Any]) -> Vector:
        tape = first.copy()
        for atom in some:
            tape[atom.sites] = second[atom.sites]
        return tape

    def error(some: Sequence[Any]) -> float:
        return abs(draw.error(x, (first, mixed(some))))

    while len(atoms) > 1:
        atoms = max(atoms[: len(atoms) // 2], atoms[len(atoms) // 2 :], key=error)
    changed = np.flatnonzero(bench.space.differ(y, draw.state_after(x, mixed(atoms))))
    if not np.isin(changed, atoms[0].coordinates).all():
        return draw
    return Draw(bench, atoms[0], draw.log_target, draw.step)


def _error_along(draw: Draw, mismatch: Mismatch, site: int) -> float:
    if len(draw.part.sites) == 1:
        return 0.0
    first, other = mismatch.tapes[0], mismatch.tapes[0].copy()
    other[site] = -2.5 * np.sign(first[site])
    return abs(draw.error(mismatch.x, (first, other)))


def _natural(draw: Draw, points: np.ndarray, coordinate: int) -> tuple[Vector, Vector]:
    """The element's own values, and their slopes in the coordinate."""
    space = draw.bench.space
    name, step = space.names[coordinate], np.zeros(points.shape[1])
    step[coordinate] = 1e-4 * np.ptp(points[:, coordinate]).clip(max=1)
    behind, here, ahead = (
        space.natural(points + sign * step)[name].reshape(len(points), -1) for sign in (-1, 0, 1)
    )
    if (ahead != behind).any(axis=0).sum() != 1:  # a constraint ties it to others
        return points[:, coordinate], np.ones(len(points))
    element = (ahead != behind).any(axis=0).argmax()
    if (here[:, element] == points[:, coordinate]).all():
        return points[:, coordinate], np.ones(len(points))
    return here[:, element], np.abs(ahead - behind)[:, element]


def _normalised(values: Vector, log_density: Vector, discrete: bool) -> Vector:
    density = np.exp(log_density - log_density.max())
    return density / (density.sum() if discrete else np.trapezoid(density, values))


def _fitted(family: Family, values: Vector, log_density: Vector) -> dict[str, float] | None:
    centre = values.mean() if family is CONTINUOUS[0] else 0.0
    statistics = np.array(family.statistics(values - centre)).T
    if len(values) < 6 or not np.isfinite(statistics).all():
        return None
    statistics, heights = statistics - statistics.mean(axis=0), log_density - log_density.mean()
    scales = np.abs(statistics).max(axis=0)
    coefficients = np.linalg.lstsq(statistics / scales, heights)[0] / scales
    if np.abs(statistics @ coefficients - heights).max() > TOLERANCE / 5:
        return None
    parameters = family.parameters(*coefficients)
    if "mean" in parameters:
        mean = parameters["mean"] + centre
        parameters["mean"] = mean if abs(mean) > 1e-7 * parameters["sd"] else 0.0
    return parameters


def _in_parameters(label: str, values: Vector, own: Vector, model: Vector) -> str:
    for family in CONTINUOUS:
        if (drawn := _fitted(family, values, own)) is None:
            continue
        wanted, subject = _fitted(family, values, model), family.of.format(label)
        if wanted is None:
            law = ", ".join(f"{name} {value:.4g}" for name, value in drawn.items())
            return (
                f"draws {subject} from {family.name}({law}); the model's conditional is not in "
                "that family"
            )
        scales = {name: drawn["sd"] if name == "mean" else abs(x) for name, x in drawn.items()}
        gaps = {name: abs(drawn[name] - wanted[name]) / scales[name] for name in drawn}
        wrong = [name for name in drawn if gaps[name] > max(gaps.values()) / 100]
        shown = {
            n: figures(x, wanted[n]) if n in wrong else (f"{x:.3g}", "") for n, x in drawn.items()
        }
        law = ", ".join(f"{name} {texts[0]}" for name, texts in shown.items())
        right = " and ".join(f"{name} {shown[name][1]}" for name in wrong)
        return f"draws {subject} from {family.name}({law}); the model's conditional has {right}"
    return ""


def _in_chances(label: str, values: Vector, own: Vector, model: Vector) -> str:
    """As the odds of the two values that show the fault most."""
    counts = [
        np.polyfit(values, h + special.gammaln(values + 1), 1, full=True) for h in (own, model)
    ]
    if len(values) > 4 and all(fit[1][0] < TOLERANCE**2 for fit in counts):
        drawn, wanted = figures(*(math.exp(fit[0][0]) for fit in counts))
        return (
            f"draws {label} from Poisson(mean {drawn}); the model's conditional has mean {wanted}"
        )
    high, low = (own - model).argmax(), (own - model).argmin()
    drawn, wanted = figures(np.exp(own[high] - own[low]), np.exp(model[high] - model[low]))
    return (
        f"draws {label} = {values[high]:.0f} against {values[low]:.0f} at odds of {drawn}; the "
        f"model's conditional has {wanted}"
    )
