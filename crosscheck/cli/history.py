"""``crosscheck history``: what all the runs in a folder say together."""

import argparse
from pathlib import Path

from crosscheck.cli.options import add_force_option
from crosscheck.names import counted

RUNS_SHOWN = 10


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "history",
        help="summarise past runs and look for a bias too small for any one of them",
        description="Write FOLDER/index.html. Exit with 1 if pooling the runs shows a bias "
        "in a sampler of the latest run.",
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("reports"),
        metavar="FOLDER",
        help="the folder that holds a folder for each run (default: reports)",
    )
    add_force_option(parser)
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> int:
    from rich.console import Console

    from crosscheck.reporting import storage, wording
    from crosscheck.reporting.history import read_history
    from crosscheck.reporting.history_page import history_page, is_history_page
    from crosscheck.reporting.ownership import refuse_foreign
    from crosscheck.reporting.terminal import plain, table, verdict_text

    history = read_history(args.folder)
    if not args.force:
        refuse_foreign(args.folder, {"index.html": is_history_page})
    storage.write_files(args.folder, {"index.html": history_page(history)}, keep_earlier=False)

    rows = table("run", "commit", "verdict", "samplers")
    for entry in history.finished[-RUNS_SHOWN:]:
        name, commit = plain(entry.folder.name), plain(entry.commit)
        tally = wording.tally(entry.run) if entry.run else ""
        rows.add_row(name, commit, verdict_text(entry.verdict), plain(tally))
    lines = [plain(f"{e} is {e.verdict}: {e.problem}", "yellow") for e in history.unreadable]
    lines += [plain(failure) for failure in history.failures]
    lines += [plain(f"BIAS in {history.describe_bias(p)}", "bold red") for p in history.flagged]
    if not history.flagged:
        longest = max((len(pool.seeds) for pool in history.pools), default=0)
        found = f"Pooling up to {longest} independent runs of each sampler finds no bias."
        unpooled = "Nothing to pool: that takes runs of an unchanged sampler with different seeds."
        lines.append(plain(found if longest > 1 else unpooled))
    finished = counted(len(history.finished), "finished run")
    lines.append(plain(f"{finished} in {args.folder / 'index.html'}"))
    console = Console()
    console.print(rows, "")
    for line in lines:
        console.print(line, soft_wrap=True)
    return 1 if history.biased else 0
