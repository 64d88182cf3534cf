"""Whether errors of the promised size are caught.

    python benchmarks/power_targets.py {quick,nightly,rugby} [--seeds N] [--jobs 2]

quick    0.1 sd in a mean or 7% in an sd, on default settings with no exact values. Then an error of
         just the size that the right sampler's pass stated, for `agreement` alone to catch.
nightly  0.02 sd and 1.5% under the nightly profile, with the checks of the posterior only.
rugby    Each of the two faults of rugby-uncorrected alone, nightly, with `invariance` only.

Leaving checks out can only lower the power.
"""

import argparse
import math
import statistics

import study
from planted_errors import ALTERED, ERRORS, unaltered, with_error

from crosscheck.faults.catalogue import planted
from crosscheck.faults.study import Row, cost, markdown, outcome, rate
from crosscheck.settings import SD_RESOLUTION

SHARE_OF_SEEDS = {"200-parameter": 0.1}
NIGHTLY = {"mean up": 0.02, "mean down": 0.02}
NIGHTLY |= dict.fromkeys(("sd up", "sd down"), 0.015 / SD_RESOLUTION)
NIGHTLY_SHAPES = ("modrak", "gumbel", "gumbel", "modrak")
RUGBY = ("rugby-no-hastings", "rugby-recentring")


def check_quick(shape: str, error: str, size: str, seed: int) -> Row:
    if size == "target":
        return outcome(with_error(shape, error, 0.1), seed=seed)
    right = unaltered(shape, seed)
    if size == "none":
        return dict(right)
    if right["verdict"] != "pass":
        return {"verdict": "not planted", "checks": {}}
    stated = right["checks"]["agreement"]
    by_iqr = "stands in for the mean" in stated["reason"]
    problem = with_error(shape, error, stated["resolution"], by_iqr)
    # Under the same name it gets the same random streams: the claim was made of that very run.
    result = outcome(problem, seed=seed, checks=["agreement"], name=shape)
    return result | {"stated": stated["resolution"]}


def check_nightly(shape: str, error: str, seed: int) -> Row:
    checks = ["sanity", "convergence", "agreement", "score"]
    problem = with_error(shape, error, NIGHTLY[error])
    return outcome(problem, seed=seed, profile="nightly", checks=checks)


def check_rugby(fault: str, seed: int) -> Row:
    return outcome(planted(fault), seed=seed, profile="nightly", checks=["invariance"])


def shares(rows: list[Row]) -> list[str]:
    return [rate(study.verdicts(rows, verdict)) for verdict in ("fail", "inconclusive", "pass")]


def quick(args: argparse.Namespace) -> list[Row]:
    shapes = study.chosen(args, list(ALTERED))
    plants = [("none", "none"), *((e, size) for size in ("target", "stated") for e in ERRORS)]
    cases = [
        {"shape": shape, "error": error, "size": size, "seed": seed}
        for seed in range(args.seeds)
        for shape in shapes
        for error, size in plants
        if seed < math.ceil(args.seeds * SHARE_OF_SEEDS.get(shape, 1))
    ]
    rows = study.run(args, "power_targets", check_quick, cases)
    made, lines = [row for row in rows if row["verdict"] != "not planted"], []
    for size in ("none", "target", "stated"):
        sized = study.where(made, size=size)
        groups = {shape: study.where(sized, shape=shape) for shape in shapes}
        groups |= {error: study.where(sized, error=error) for error in ERRORS} | {"all": sized}
        for name, runs in groups.items():
            stated = [run["stated"] for run in runs if "stated" in run]
            label = f"stated (median {statistics.median(stated):.3f})" if stated else size
            lines += [[label, name, *shares(runs)]] if runs else []
    print(markdown(["error", "runs", "failed", "inconclusive", "passed"], lines))
    odd = [r for r in made if r["verdict"] != ("pass" if r["size"] == "none" else "fail")]
    study.print_reasons(odd, "shape", "error", "size", "seed")
    return rows


def nightly(args: argparse.Namespace) -> list[Row]:
    faults = list(zip(NIGHTLY_SHAPES, NIGHTLY, strict=True))
    cases = [
        {"shape": shape, "error": error, "seed": seed}
        for seed in range(args.seeds)
        for shape, error in faults
        if shape in study.chosen(args, NIGHTLY_SHAPES)
    ]
    rows = study.run(args, "power_targets_nightly", check_nightly, cases)
    lines = [[shape, error, *shares(study.where(rows, error=error))] for shape, error in faults]
    print(markdown(["sampler", "error", "failed", "inconclusive", "passed"], lines))
    return rows


def rugby(args: argparse.Namespace) -> list[Row]:
    faults = study.chosen(args, RUGBY)
    cases = [{"fault": fault, "seed": seed} for seed in range(args.seeds) for fault in faults]
    rows, lines = study.run(args, "power_targets_rugby", check_rugby, cases), []
    for fault in faults:
        results = [row["checks"]["invariance"] for row in study.where(rows, fault=fault)]
        sweeps = statistics.median(result["sweeps"] for result in results)
        lines.append([fault, rate(study.verdicts(results, "fail")), f"{sweeps:,.0f}"])
    print(markdown(["fault", "failed by invariance", "median sweeps"], lines))
    return rows


def main() -> None:
    parts = {"quick": quick, "nightly": nightly, "rugby": rugby}
    parser = study.parser(__doc__, seeds=20)
    parser.add_argument("part", choices=parts)
    args = parser.parse_args()
    print(cost(parts[args.part](args)))


if __name__ == "__main__":
    main()
