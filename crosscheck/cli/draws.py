"""``crosscheck draws`` and ``crosscheck compare``, for samplers in any language."""

import argparse
import shlex
from typing import TYPE_CHECKING, Any

from crosscheck.cli.options import add_check_options, check_options
from crosscheck.errors import InputError

if TYPE_CHECKING:
    from crosscheck.reporting.report import Report

FILES = "a file, a folder or a quoted glob"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("draws", help="check files of draws against a PyMC model")
    parser.add_argument("files", nargs="+", metavar="FILE", help=FILES)
    parser.add_argument(
        "--model",
        required=True,
        metavar="FILE.py:NAME",
        help="a PyMC model, a function that returns one, or a built-in problem",
    )
    parser.add_argument("--reference", metavar="FILE", help="draws to use in place of PyMC's fit")
    add_check_options(parser)
    parser.set_defaults(handler=run_draws)

    parser = subparsers.add_parser("compare", help="check that two sets of draws agree")
    parser.add_argument("a", metavar="A", help=FILES)
    parser.add_argument("b", metavar="B", help=FILES)
    add_check_options(parser)
    parser.set_defaults(handler=run_compare)


def run_draws(args: argparse.Namespace) -> int:
    import crosscheck
    from crosscheck.cli.output import check_output

    check_output(args.out)
    draws = crosscheck.read_draws(args.files)
    options = check_options(args, "jobs", "reference")
    report = crosscheck.check_draws(draws, _load_model(args.model), **options)
    reference = ["--reference", args.reference] if args.reference else []
    return _deliver(report, args, ["draws", *args.files, "--model", args.model, *reference])


def run_compare(args: argparse.Namespace) -> int:
    import crosscheck
    from crosscheck.cli.output import check_output

    check_output(args.out)
    report = crosscheck.compare(args.a, args.b, **check_options(args, "jobs"))
    return _deliver(report, args, ["compare", args.a, args.b])


def _load_model(target: str) -> Any:
    import pymc as pm

    import crosscheck
    from crosscheck.cli import targets

    found = (
        crosscheck.builtin(target) if targets.is_builtin(target) else targets.load_object(target)
    )
    if callable(found) and not isinstance(found, pm.Model):
        found = targets.called(found, target)
    if isinstance(found, crosscheck.Problem):
        return found.model
    members = [found] if isinstance(found, pm.Model) else getattr(found, "__dict__", {}).values()
    models = {each for each in members if isinstance(each, pm.Model)}
    if len(models) != 1:
        raise InputError(f"{target} holds {len(models)} PyMC models: name one as FILE.py:NAME")
    return models.pop()


def _deliver(report: "Report", args: argparse.Namespace, words: list[str]) -> int:
    from crosscheck.cli import output
    from crosscheck.cli.options import command_line

    report.run.command = shlex.join(["crosscheck", *words, *command_line(check_options(args))])
    return output.deliver(report, output.output_folder(args.out))
