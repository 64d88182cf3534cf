"""``crosscheck run``: its arguments."""

import argparse
from typing import Any

from crosscheck.cli.options import add_check_options, add_data_options


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("run", help="check samplers and write a report")
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a built-in problem, file.py, file.py:name or module:name; default: the built-in set",
    )
    add_check_options(parser)
    add_data_options(parser)
    add = parser.add_argument_group("budgets and workers").add_argument
    add("--replicates", type=int, metavar="N", help="simulated data sets for each check")
    add("--max-draws", type=int, metavar="N", help="the most draws in one round of chains")
    add("--chains", type=int, metavar="N", help="default: 4")
    add("--timeout", type=float, metavar="SECONDS", help="for one task; default: 3600")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster to run the tasks on")
    add("--resume", metavar="RUN", help="go on with the unfinished run in this folder")
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> int:
    from crosscheck.cli.output import check_replaceable
    from crosscheck.cli.running import run_command

    check_replaceable(args.out, args.force)
    return run_command(args)
