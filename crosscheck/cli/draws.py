"""``crosscheck draws`` and ``crosscheck compare``, for samplers in any language."""

import argparse
import shlex
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from crosscheck.cli.options import add_check_options, check_options
from crosscheck.errors import InputError

if TYPE_CHECKING:
    from crosscheck.problem import Problem
    from crosscheck.reporting.report import Report

FILES = "a file, a folder or a quoted glob"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("draws", help="check files of draws against a model")
    parser.add_argument("files", nargs="+", metavar="FILE", help=FILES)
    parser.add_argument(
        "--model",
        required=True,
        metavar="FILE.py:NAME",
        help="a model, a function that returns one, a Problem or a built-in problem",
    )
    parser.add_argument("--reference", metavar="FILE", help="draws to use in place of PyMC's fit")
    _add_options(parser)
    parser.set_defaults(handler=run_draws)

    parser = subparsers.add_parser("compare", help="check that two sets of draws agree")
    parser.add_argument("a", metavar="A", help=FILES)
    parser.add_argument("b", metavar="B", help=FILES)
    _add_options(parser)
    parser.set_defaults(handler=run_compare)


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label-free",
        metavar="NAME,...",
        help="a mixture's variables, to judge with their components in the order of the first",
    )
    add_check_options(parser)


def _label_free(args: argparse.Namespace) -> dict[str, Any]:
    from crosscheck import label_free

    return label_free(*map(str.strip, args.label_free.split(","))) if args.label_free else {}


def run_draws(args: argparse.Namespace) -> int:
    import crosscheck
    from crosscheck.files.sources import find_files

    _check_arguments(args)
    find_files(args.files)
    options = check_options(args, "jobs", "reference")
    problem = _load_problem(args.model)
    known = ("quantities", "components", "exact", "published")
    options |= {name: getattr(problem, name) for name in known} | _label_free(args)
    # The files are read with the model in hand, whose variables settle what a column is.
    name = Path(args.files[0]).name
    report = crosscheck.check_draws(args.files, problem.model, name=name, **options)
    reference = ["--reference", args.reference] if args.reference else []
    return _deliver(report, args, ["draws", *args.files, "--model", args.model, *reference])


def run_compare(args: argparse.Namespace) -> int:
    import crosscheck

    _check_arguments(args)
    report = crosscheck.compare(args.a, args.b, **check_options(args, "jobs"), **_label_free(args))
    return _deliver(report, args, ["compare", args.a, args.b])


def _check_arguments(args: argparse.Namespace) -> None:
    """Before the seconds that a model's library takes to load."""
    from crosscheck.cli.output import check_output, check_replaceable
    from crosscheck.options import resolve

    resolve(check_options(args))
    check_output(args.out)
    check_replaceable(args.out, args.force)


def _load_problem(target: str) -> Problem:
    """The model, with what its Problem knows of the answer if the target names one."""
    from crosscheck import Problem, builtin
    from crosscheck.backends import backend_of
    from crosscheck.cli import targets

    found = builtin(target) if targets.is_builtin(target) else targets.load_object(target)
    if callable(found) and not backend_of(found):
        found = targets.called(found, target)
    if isinstance(found, Problem):
        return found
    members = vars(found).values() if isinstance(found, ModuleType) else [found]
    members = [each.model if isinstance(each, Problem) else each for each in members]
    models = {id(each): each for each in members if backend_of(each)}
    if len(models) != 1:
        raise InputError(f"{target} holds {len(models)} models: name one as FILE.py:NAME")
    return Problem(models.popitem()[1])


def _deliver(report: Report, args: argparse.Namespace, words: list[str]) -> int:
    from crosscheck.cli import output
    from crosscheck.cli.options import command_line

    words += ["--label-free", args.label_free] if args.label_free else []
    report.run.command = shlex.join(["crosscheck", *words, *command_line(check_options(args))])
    return output.deliver(report, output.output_folder(args.out))
