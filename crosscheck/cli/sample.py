"""``crosscheck sample``: fit a built-in model, to its own data or the user's."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from crosscheck.cli.options import add_data_options, add_force_option, data_options
from crosscheck.errors import InputError

if TYPE_CHECKING:
    from crosscheck.catalog.setups import Setup
    from crosscheck.draws import Draws

MAX_CHAINS = 1_000
MAX_VALUES = 100_000_000  # chains x draws x parameters: 0.8 GB in memory, 2 GB as CSV
NOT_CONVERGED = 3


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "sample",
        help="fit a built-in model, and summarise or save its draws",
        description="Fit a built-in model with its sampler. Exits 3 if the chains do not converge.",
    )
    parser.add_argument("problem", metavar="PROBLEM", help="a name from 'crosscheck list'")
    add_data_options(parser)
    parser.add_argument("--chains", type=int, default=4, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--draws", type=int, default=5000, metavar="N", help="in each chain (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the draws as .csv or .nc")
    add_force_option(parser)
    matches = parser.add_argument_group("for match results")
    matches.add_argument(
        "--fixture",
        nargs=2,
        action="append",
        metavar=("HOME", "AWAY"),
        help="forecast this match; may be repeated",
    )
    matches.add_argument(
        "--points",
        nargs=2,
        type=int,
        metavar=("WIN", "DRAW"),
        help="league points (default: 2 1; for football give 3 1)",
    )
    matches.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="plot attack and defence as .png, .svg or .pdf (default: NAME-teams.png beside --out)",
    )
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> int:
    _check_numbers(args)

    from rich.console import Console

    from crosscheck.catalog import configure
    from crosscheck.catalog.fixtures import find_fixture
    from crosscheck.catalog.matches import Matches
    from crosscheck.cli.sample_outputs import check_outputs
    from crosscheck.reporting.terminal import plain

    setup = configure(args.problem, **data_options(args))
    for option in ("fixture", "points", "plot"):
        if getattr(args, option) and not isinstance(setup.dataset, Matches):
            raise InputError(f"--{option} is only for match results, not {args.problem}")
    fixtures = [find_fixture(names, setup.dataset.coords["team"]) for names in args.fixture or []]
    plot = args.plot
    if isinstance(setup.dataset, Matches) and args.out and not plot:
        plot = args.out.parent / f"{args.out.stem}-teams.png"
    check_outputs(args.out, plot, args.data, args.force)

    console = Console()
    priors = ", ".join(f"{name}={value:.12g}" for name, value in setup.priors._asdict().items())
    for line in [*setup.dataset.notes, f"Priors (--prior NAME=VALUE): {priors}"]:
        console.print(plain(line), soft_wrap=True)
    draws = _sample(setup, args.chains, args.draws, args.seed)
    _save(draws, setup, args.out, plot, args.force)

    from crosscheck.cli import sample_matches, sample_summary

    console.print(plain(f"\n{args.chains} x {args.draws:,} draws, seed {args.seed}"))
    unconverged = sample_summary.print_summary(console, draws)
    if setup.definition.predicts_observation:
        sample_summary.print_predictive(console, draws, setup, args.seed)
    if isinstance(setup.dataset, Matches):
        teams = setup.dataset.coords["team"]
        sample_matches.print_teams(console, draws, teams)
        sample_matches.print_forecasts(
            console, draws, teams, fixtures + setup.dataset.unplayed, args.seed
        )
        sample_matches.print_places(console, draws, setup.dataset, args.points or (2, 1), args.seed)
    console.print()
    for path in filter(None, (args.out, plot)):
        console.print(plain(f"Saved {path}"), soft_wrap=True)
    console.print(sample_summary.convergence_verdict(unconverged), soft_wrap=True)
    return NOT_CONVERGED if unconverged else 0


def _save(draws: Draws, setup: Setup, out: Path | None, plot: Path | None, force: bool) -> None:
    from crosscheck.cli.sample_outputs import save_outputs
    from crosscheck.files.writing import write_scratch

    writers: dict[Path, Callable[[Path], None]] = {}
    if out:
        writers[out] = partial(write_scratch, draws, out)
    if plot:
        from crosscheck.cli.sample_matches import strongest_first
        from crosscheck.cli.team_plot import save_team_plot

        teams = setup.dataset.coords["team"]
        writers[plot] = partial(save_team_plot, draws, teams, strongest_first(draws))
    save_outputs(writers, force)


def _check_numbers(args: argparse.Namespace) -> None:
    if not 1 <= args.chains <= MAX_CHAINS:
        raise InputError(f"--chains must be from 1 to {MAX_CHAINS:,}")
    if args.draws < 1:
        raise InputError("--draws must be at least 1")
    if args.seed < 0:
        raise InputError("--seed must not be negative")
    if args.points and not 0 <= args.points[1] < args.points[0] <= 1000:
        raise InputError("--points needs a win worth more than a draw, both from 0 to 1,000")
    _check_size(args.chains, args.draws, 1)


def _check_size(chains: int, draws: int, parameters: int) -> None:
    if chains * draws * parameters > MAX_VALUES:
        raise InputError(
            f"--draws {draws:,} is too many: chains x draws x parameters comes to at least "
            f"{chains * draws * parameters:,}, and the limit is {MAX_VALUES:,}"
        )


def _sample(setup: Setup, chains: int, length: int, seed: int) -> Draws:
    import numpy as np

    from crosscheck.draws import Draws

    data = setup.dataset.data
    try:  # One draw shows whether the sampler takes these data, and how large a draw is.
        pilot = setup.sampler.sample(data, 1, np.random.default_rng(seed), warmup=0).draws
    except ValueError as error:
        raise InputError(str(error)) from None
    _check_size(chains, length, sum(values.size for values in pilot.values()))
    arrays = {name: np.empty((chains, length, *v.shape[1:])) for name, v in pilot.items()}
    for chain, rng in enumerate(np.random.default_rng(seed).spawn(chains)):
        for name, values in setup.sampler.sample(data, length, rng).draws.items():
            arrays[name][chain] = values
    return Draws(arrays, dict(setup.dataset.axes))
