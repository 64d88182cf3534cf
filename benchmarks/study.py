"""The command line that the long studies share."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from crosscheck.faults.study import Case, Row, run_study

RESULTS = Path(__file__).parent / "results"


def parser(description: str | None, seeds: int) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    made.add_argument("--seeds", type=int, default=seeds, help=f"default: {seeds}")
    made.add_argument("--only", nargs="+", metavar="NAME", help="study only these samplers")
    made.add_argument("--jobs", type=int, default=1)
    made.add_argument("--out", type=Path, default=RESULTS, help="runs found here are not repeated")
    return made


def chosen(args: argparse.Namespace, names: Sequence[str]) -> list[str]:
    if unknown := set(args.only or ()) - set(names):
        raise SystemExit(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    return args.only or list(names)


def run(
    args: argparse.Namespace, name: str, work: Callable[..., Row], cases: Sequence[Case]
) -> list[Row]:
    return run_study(args.out / f"{name}.jsonl", work, cases, args.jobs)


def where(rows: Sequence[Row], **values: object) -> list[Row]:
    return [row for row in rows if all(row[key] == value for key, value in values.items())]


def verdicts(rows: Sequence[Row], verdict: str) -> list[bool]:
    return [row["verdict"] == verdict for row in rows]


def print_reasons(rows: Sequence[Row], *labels: str) -> None:
    """Why each of these runs was no pass."""
    for row in rows:
        for name, check in row["checks"].items():
            if check["verdict"] == row["verdict"]:
                case = ", ".join(f"{label} {row[label]}" for label in labels)
                print(f"- {case}: {name} {row['verdict']}: {check['reason']}")
