"""``crosscheck diff``: what changed between two runs."""

import argparse
from pathlib import Path

from crosscheck.names import counted

MOVES_SHOWN = 30


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "diff",
        help="show what changed between two runs",
        description="Show changed verdicts, estimates that moved beyond their Monte Carlo error, "
        "and changed versions and settings.",
    )
    parser.add_argument("before", type=Path, metavar="RUN_A", help="a run's folder or report.json")
    parser.add_argument("after", type=Path, metavar="RUN_B", help="the run to compare with it")
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> int:
    from rich.console import Console

    from crosscheck.reporting import storage, wording
    from crosscheck.reporting.changes import compare_runs
    from crosscheck.reporting.terminal import plain, table

    changes = compare_runs(storage.load_run(args.before), storage.load_run(args.after))
    console = Console()
    for heading, changed in (("verdict", changes.verdicts), ("version or setting", changes.setup)):
        rows = table(f"changed {heading}", "A", "B")
        for change in changed:
            rows.add_row(plain(change.what), plain(change.before), plain(change.after))
        console.print(rows if changed else plain(f"No {heading} changed."))
        console.print()

    moved = changes.moved
    rows = table("sampler", "moved estimate", "A", "B", "errors apart")
    for move in moved[:MOVES_SHOWN]:
        values = (wording.number(v, 5) for v in (move.finding.reference, move.finding.estimate))
        cells = (move.subject, wording.title(move.finding), *values, f"{move.score:.1f}")
        rows.add_row(*map(plain, cells))
    if moved:
        console.print(rows, "")
    if changes.compared:
        text = (
            f"{len(moved)} of {counted(len(changes.compared), 'estimate')} moved beyond "
            f"Monte Carlo error ({changes.limit:.1f} standard errors, allowing for their number)."
        )
        if len(moved) > MOVES_SHOWN:
            text += f" The largest {MOVES_SHOWN} are shown."
    else:
        text = "The runs have no estimates in common."
    console.print(plain(text))
    if changes.left_out:
        names = ", ".join(changes.left_out[:5]) + ", ..." * (len(changes.left_out) > 5)
        console.print(plain(f"Not compared, for lack of a mean or sd in both runs: {names}"))
    if changes.unrepeated:
        text = f"Same seed, but different draws: {', '.join(changes.unrepeated)}."
        console.print(plain(f"{text} The code, data, settings or machine differ."))
    elif changes.compared and all(move.same_seed for move in changes.compared):
        console.print(plain("Same seed and identical estimates: a repeat, not a confirmation."))
    return 0
