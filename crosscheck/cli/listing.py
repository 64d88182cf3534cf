"""``crosscheck list``."""

import argparse
from typing import Any

from crosscheck.catalog import CATALOG


def add_parser(subparsers: Any) -> None:
    subparsers.add_parser("list", help="list the built-in problems").set_defaults(handler=run)


def run(args: argparse.Namespace) -> int:
    width = max(map(len, CATALOG))
    for name, entry in CATALOG.items():
        print(f"{name:{width}}  {entry.description}{'' if entry.default else ' (only by name)'}")
    return 0
