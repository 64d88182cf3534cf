"""What ``crosscheck sample`` prints for every model, and the normal model's predictions."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Console
from rich.text import Text

from crosscheck.catalog.predictive import new_observations
from crosscheck.draws import Draws, element_labels
from crosscheck.names import listing
from crosscheck.reporting.terminal import plain, table
from crosscheck.stats.convergence import MAX_DRAWS, MAX_R_HAT, MIN_ESS, diagnose

if TYPE_CHECKING:
    from crosscheck.catalog.setups import Setup

_ESTIMATES = ("mean", "sd", "2.5%", "97.5%")
_MOST_ROWS = 200  # of one variable
_UNLIMITED = 100_000


def print_table(console: Console, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """At its natural width, since a number folded over two lines reads as another number."""
    grid = table(*headers)
    for column in grid.columns[1:]:
        column.justify = "right"
    for row in rows:
        grid.add_row(*map(plain, row))
    grid.width = console.measure(grid, options=console.options.update_width(_UNLIMITED)).maximum
    console.print(grid, crop=False)


def heading(console: Console, title: str, explanation: str) -> None:
    console.print(plain(f"\n{title}", "bold"))
    console.print(plain(explanation))


def estimates(values: np.ndarray) -> list[str]:
    """Mean, sd and 95% interval, with the digits that the spread calls for at any magnitude."""
    low, high = np.quantile(values, [0.025, 0.975])
    numbers = [values.mean(), values.std(), low, high]
    decimals = 3 - math.floor(math.log10(high - low)) if 0 < high - low < math.inf else 3
    if -6 <= decimals <= 7:
        return [f"{number:.{max(decimals, 0)}f}" for number in numbers]
    digits = [
        decimals + math.floor(math.log10(abs(x))) if 0 < abs(x) < math.inf else 0 for x in numbers
    ]
    return [f"{x:.{min(max(n, 1), 15)}e}" for x, n in zip(numbers, digits, strict=True)]


def print_summary(console: Console, draws: Draws) -> list[str]:
    """Returns the quantities that have not converged, whether or not their rows are shown."""
    rows, unconverged = [], []
    for name, values in draws.items():
        labels = element_labels(name, values.shape[2:], draws.axes.get(name))
        flat = values.reshape(*values.shape[:2], -1)
        found = diagnose(flat)
        unconverged += [labels[i] for i in np.flatnonzero(~found.converged)]
        for i, label in enumerate(labels[:_MOST_ROWS]):
            mixing = [
                f"{found.ess_bulk[i]:.0f}",
                f"{found.ess_tail[i]:.0f}",
                f"{found.r_hat[i]:.3f}",
            ]
            rows.append([label, *estimates(flat[..., i]), *mixing])
        if len(labels) > _MOST_ROWS:
            rows.append([f"({len(labels) - _MOST_ROWS:,} more)"])
    print_table(console, ["", *_ESTIMATES, "bulk ESS", "tail ESS", "R-hat"], rows)
    if flat[..., 0].size > MAX_DRAWS:
        console.print(plain(f"ESS and R-hat are those of {MAX_DRAWS:,} thinned draws at most."))
    return unconverged


def convergence_verdict(unconverged: list[str]) -> Text:
    rule = f"R-hat at most {MAX_R_HAT} and ESS at least {MIN_ESS}"
    if not unconverged:
        return plain(f"Converged: every parameter has {rule}.", "green")
    return plain(
        f"The chains did not converge: {listing(unconverged, 5)} did not reach {rule}. "
        "Do not rely on these figures; raise --draws.",
        "bold yellow",
    )


def print_predictive(console: Console, draws: Draws, setup: Setup, seed: int) -> None:
    priors, y = setup.priors, setup.dataset.data["y"]
    sigma = getattr(priors, "sigma", None)
    new = new_observations(draws, sigma, np.random.default_rng(seed))
    heading(console, "Posterior predictive", "One further observation.")
    print_table(console, ["", *_ESTIMATES], [["y", *estimates(new)]])
    # The default priors describe moths, and would quietly distort data in other units.
    spread = sigma or abs(priors.sigma_loc) + priors.sigma_scale
    if (
        abs(y.mean() - priors.mu_mean) > 3 * math.hypot(priors.mu_sd, spread)
        or y.std() > 3 * spread
    ):
        warning = (
            f"The data (mean {y.mean():.6g}, sd {y.std():.3g}) lie far from what the priors "
            "expect, so the priors distort this fit. Set them with --prior."
        )
        console.print(plain(warning, "yellow"), soft_wrap=True)
