"""``crosscheck replay``: one saved failing call, made again in this process."""

import argparse
import sys
import traceback
from collections.abc import Mapping
from typing import Any

from crosscheck.errors import InputError


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("replay", help="run a saved failing case again, for a debugger")
    parser.add_argument("case", metavar="CASE", help="the file that the failure names, or its run")
    parser.add_argument(
        "target", nargs="?", metavar="TARGET", help="file.py:name of the code, if it has moved"
    )
    parser.add_argument("--pdb", action="store_true", help="open the debugger at the error")
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    import numpy as np

    from crosscheck.api import replay
    from crosscheck.subject.cases import load_case

    path = Path(args.case)
    if path.is_dir():
        cases = sorted(path.glob("cases/*.npz"))
        if len(cases) != 1:
            raise InputError(f"{path} holds {len(cases)} saved cases: name the file of one")
        path = cases[0]
    saved = load_case(path)
    subject = _load(args.target or saved.locator, saved.subject)
    if subject is None:
        saved.saved_code()  # a refusal comes before the promise
        print("Running the code as it was saved; name a TARGET to run it as it is now.")
    try:
        returned = replay(path, subject)
    except InputError:
        raise
    except Exception, SystemExit:
        traceback.print_exc()
        if args.pdb:
            import pdb

            pdb.post_mortem(sys.exc_info()[2])
        return 1
    if not isinstance(returned, Mapping):
        print(f"It returned {type(returned).__name__}, not a dict.")
        return 1
    arrays = {name: np.asarray(returned[name]) for name in returned}
    bad = [n for n, x in arrays.items() if x.dtype.kind == "f" and not np.isfinite(x).all()]
    print(f"It returned NaN or infinite values of {bad}." if bad else "It ran without an error.")
    return 1 if bad else 0


def _load(target: str, name: str) -> Any:
    from crosscheck.catalog import builtin
    from crosscheck.cli import targets
    from crosscheck.subject.code import signature_of

    if not target:
        return None
    if targets.is_builtin(target):
        return builtin(target)
    found = targets.load_object(target)
    is_step = callable(found) and len(signature_of(found).parameters) >= 3
    if is_step or (isinstance(found, dict) and all(map(callable, found.values()))):
        return found
    problems = targets.load_problems(target)
    variable = name.rpartition(":")[2]  # the file may have another name by now
    matching = [p for p in problems if p.name == name] or [
        p for p in problems if len(problems) == 1 or p.name.endswith(f":{variable}")
    ]
    if not matching:
        raise InputError(f"{target} has no problem called {name!r}")
    return matching[0]
