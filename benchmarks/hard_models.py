"""Verdicts on the classic posteriors, on default settings.

    python -m benchmarks.hard_models {classics,regions,precision} [--seeds N] [--jobs 2]

classics   Each right sampler and each faulty one. Costly models get fewer seeds.
regions    Samplers that leave out a funnel's neck, or the lighter of two modes.
precision  An error of just the size that `drift` stated, along its kernel's slowest direction.
"""

import argparse
import math
import statistics
import time
from typing import Any

import crosscheck as cc
from benchmarks import study
from benchmarks.classics import CLASSICS
from benchmarks.classics.classic import Sampler
from benchmarks.classics.special import FLOORED, TWO_MODES
from benchmarks.classics.tilts import slowest_tilt
from crosscheck.faults.study import Row, cost, markdown, rate, summarised

CHEAPEST = ("schools_vague", "lasso", "spike_slab", "ssvs", "coal", "rj_edge")
DEAREST = ("allocations", "hmm", "volatility", "n_mixture", "dp_mixture", "local_level")
SHARE_OF_SEEDS = dict.fromkeys(CLASSICS, 1 / 12) | dict.fromkeys(DEAREST, 1 / 36)
SHARE_OF_SEEDS |= dict.fromkeys(CHEAPEST, 1) | dict.fromkeys(("dyes", "equiv"), 1 / 2)
TILTED = ("schools", "schools_vague", "salm", "blocker", "horseshoe", "spike_slab", "ssvs", "coal")
VERDICTS = ("pass", "inconclusive", "fail")


def judge(sampler: Sampler, model: Any, **options: Any) -> Row:
    """With the CPU time that was not the sampler's."""
    own, began = [], time.process_time()

    def timed(*arguments: Any) -> Any:
        called = time.process_time()
        chain = sampler(*arguments)
        own.append(time.process_time() - called)
        return chain

    row = summarised(cc.check_sampler(timed, model, jobs=1, **options))
    return row | {"our_seconds": round(time.process_time() - began - sum(own), 2)}


def check_classic(name: str, faulty: bool, seed: int) -> Row:
    classic = (CLASSICS | TWO_MODES)[name]
    return judge(classic.sampler(faulty), classic.model(), name=name, seed=seed, **classic.options)


def check_region(name: str, faulty: bool, seed: int) -> Row:
    if name in FLOORED:
        return judge(FLOORED[name], CLASSICS[name].model(), name=name, seed=seed)
    return check_classic(name, faulty, seed)


def check_precision(name: str, seed: int) -> Row:
    model, options = CLASSICS[name].model(), {"checks": ["drift"], "name": name, "seed": seed}
    right = judge(CLASSICS[name].sampler(), model, **options)
    if right["verdict"] != "pass":
        return right | {"verdict": "not planted"}
    stated = right["checks"]["drift"]["resolution"]
    return judge(slowest_tilt(name).of_size(stated), model, **options) | {"stated": stated}


def counts(rows: list[Row]) -> str:
    return " / ".join(str(sum(study.verdicts(rows, verdict))) for verdict in VERDICTS)


def print_rates(label: str, rows: list[Row]) -> None:
    print(f"{label}: " + ", ".join(f"{v} {rate(study.verdicts(rows, v))}" for v in VERDICTS))


def print_both_ways(rows: list[Row], names: list[str]) -> None:
    lines = []
    for name in names:
        right, wrong = (study.where(rows, name=name, faulty=x) for x in (False, True))
        seconds = [row["our_seconds"] for row in right or wrong]
        routes = {n for row in right for n, check in row["checks"].items() if check["resolution"]}
        times = f"{statistics.median(seconds):.0f} ({max(seconds):.0f})"
        lines.append([name, counts(right), counts(wrong), ", ".join(sorted(routes)), times])
    order = " / ".join(VERDICTS)
    header = ["model", f"right: {order}", "faulty", "route", "our CPU s: median (most)"]
    print(markdown(header, lines))
    for faulty, expected in ((False, "pass"), (True, "fail")):
        runs = study.where(rows, faulty=faulty)
        print_rates("faulty" if faulty else "right", runs)
        study.print_reasons([r for r in runs if r["verdict"] != expected], "name", "seed")


def classics(args: argparse.Namespace) -> list[Row]:
    names = study.chosen(args, list(CLASSICS))
    cases = [
        {"name": name, "faulty": faulty, "seed": seed}
        for seed in range(args.seeds)
        for name in names
        for faulty in (False, True)
        if seed < math.ceil(args.seeds * SHARE_OF_SEEDS[name])
    ]
    rows = study.run(args, "classics", check_classic, cases)
    print_both_ways(rows, names)
    return rows


def regions(args: argparse.Namespace) -> list[Row]:
    names = study.chosen(args, [*FLOORED, *TWO_MODES])
    cases = [
        {"name": name, "faulty": faulty, "seed": seed}
        for seed in range(args.seeds)
        for name in names
        for faulty in (False, True)
        if faulty or name in TWO_MODES
    ]
    rows = study.run(args, "regions", check_region, cases)
    print_both_ways(rows, names)
    return rows


def precision(args: argparse.Namespace) -> list[Row]:
    names = study.chosen(args, TILTED)
    cases = [{"name": name, "seed": seed} for seed in range(args.seeds) for name in names]
    rows = study.run(args, "precision", check_precision, cases)
    planted = [row for row in rows if "stated" in row]
    print_rates(f"median size {statistics.median(r['stated'] for r in planted):.3f}", planted)
    for row in (row for row in rows if row["verdict"] != "fail"):
        print(f"- {row['name']}, seed {row['seed']}: {row['verdict']}")
    return rows


def main() -> None:
    parts = {"classics": classics, "regions": regions, "precision": precision}
    parser = study.parser(__doc__, seeds=36)
    parser.add_argument("part", choices=parts)
    args = parser.parse_args()
    print(cost(parts[args.part](args)))


if __name__ == "__main__":
    main()
