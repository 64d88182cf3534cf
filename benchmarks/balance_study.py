"""What `balance` finds, what it leaves alone, and what that costs.

    python benchmarks/balance_study.py PART ... [--seeds 100] [--only NAME ...]

awkward    right moves that a naive test would blame; none may be called wrong
slight     errors of 1e-4, and the calls of the block that it takes to show them
hidden     faults that leave most moves right; none may be called balanced
large      blocks of 1,000 elements
classics   the share of the classic kernels' blocks that is audited, and the faults found
catalogue  the planted faults of kernels, by `balance` alone
sweeps     those under 0.3 sd, against the two-sample test at its best number of steps
"""

import math
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import study
from kernel_gaps import POWER, STEPS, predict

import crosscheck as cc
from crosscheck.faults.catalogue import FAULTS, planted
from crosscheck.faults.sizes import is_subtle, measure_size
from crosscheck.faults.study import Row, markdown

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("tests", "")]
from balance import awkward, kernels  # noqa: E402, I001
from balance.auditing import audited  # noqa: E402
from benchmarks.classics import CLASSICS  # noqa: E402

SIZE, MOST_CALLS = 1_000, 2_000
IN_KERNELS = [name for name, fault in FAULTS.items() if fault.change]
GROUPS = {
    "awkward": awkward.AWKWARD,
    "slight": kernels.SLIGHTLY_WRONG,
    "hidden": kernels.HIDDEN,
    "large": {name: lambda make=make: make(SIZE) for name, make in kernels.LARGE.items()},
}


def audit_one(group: str, kernel: str, seed: int) -> Row:
    began, audit = time.process_time(), audited(**GROUPS[group][kernel](), seed=seed)
    found = {result.verdict for result in audit.results.values()}
    return {
        "verdict": next(v for v in ("wrong", "not auditable", "balanced") if v in found),
        "calls": max(meter.calls for meter in audit.meters.values()),
        "cpu": time.process_time() - began,
    }


def balance_of(report: cc.Report) -> Row:
    check = next(each for each in report.run.subjects[0].checks if each.name == "balance")
    blocks = [block["verdict"] for block in check.details.get("blocks", {}).values()]
    return {"verdict": check.verdict, "sweeps": check.sweeps, "blocks": blocks}


def check_classic(classic: str, faulty: bool, seed: int) -> Row:
    case = CLASSICS[classic]
    options = case.options | {"checks": ["balance"], "seed": seed, "jobs": 1}
    return balance_of(cc.check_kernel(model=case.model(), **case.kernel(faulty), **options))


def check_fault(fault: str, seed: int) -> Row:
    return balance_of(cc.check(planted(fault), checks=["balance"], seed=seed, jobs=1))


def kernels_table(args, group: str) -> str:
    names = study.chosen(args, list(GROUPS[group]))
    cases = [{"group": group, "kernel": n, "seed": s} for s in range(args.seeds) for n in names]
    rows, lines = study.run(args, f"balance_{group}", audit_one, cases), []
    for name in names:
        runs = study.where(rows, kernel=name)
        counts, calls = Counter(run["verdict"] for run in runs), [run["calls"] for run in runs]
        quick = sum(run["verdict"] == "wrong" and run["calls"] <= MOST_CALLS for run in runs)
        verdicts = [counts[verdict] for verdict in ("balanced", "not auditable", "wrong")]
        cpu = statistics.mean(run["cpu"] for run in runs)
        lines.append(
            [name, *verdicts, quick, statistics.median_low(calls), max(calls), f"{cpu:.1f}"]
        )
    header = [group, "balanced", "not auditable", "wrong", f"within {MOST_CALLS:,} calls"]
    return markdown([*header, "median calls", "most", "CPU s"], lines)


def classics_table(args) -> str:
    names = study.chosen(args, [name for name, case in CLASSICS.items() if case.kernel()])
    cases = [
        {"classic": name, "faulty": faulty, "seed": seed}
        for seed in range(args.seeds)
        for name in names
        for faulty in (False, True)
    ]
    rows, lines = study.run(args, "balance_classics", check_classic, cases), []
    for name in names:
        right, faulty = (study.where(rows, classic=name, faulty=each) for each in (False, True))
        blocks = [verdict for run in right for verdict in run["blocks"]]
        failures = [sum(study.verdicts(runs, "fail")) for runs in (right, faulty)]
        lines.append([name, len(blocks), blocks.count("balanced"), *failures])
    totals = ["all", *map(sum, list(zip(*lines, strict=True))[1:])]
    header = ["classic", "right blocks", "balanced", "right runs failed", "faulty runs failed"]
    return markdown(header, [*lines, totals])


def fault_runs(args, faults: list[str]) -> list[Row]:
    cases = [{"fault": fault, "seed": seed} for seed in range(args.seeds) for fault in faults]
    return study.run(args, "balance_catalogue", check_fault, cases)


def catalogue_table(args) -> str:
    faults = study.chosen(args, IN_KERNELS)
    rows = fault_runs(args, faults)
    lines = [
        [f, sum(study.verdicts(study.where(rows, fault=f), "fail")), args.seeds] for f in faults
    ]
    return markdown(
        ["fault", "failed", "runs"], [*lines, ["all", sum(study.verdicts(rows, "fail")), len(rows)]]
    )


def sweeps_table(args) -> str:
    cases = [{"fault": name, "draws": 320_000} for name in study.chosen(args, IN_KERNELS)]
    sizes = study.run(args, "efficiency_sizes", measure_size, cases)
    faults = [size["fault"] for size in sizes if is_subtle(size)]
    cases = [{"fault": fault, "sample": args.sample, "alpha": 0.001} for fault in faults]
    rows, lines, ratios = fault_runs(args, faults), [], []
    for gap in study.run(args, "efficiency_gaps", predict, cases):
        needs = {steps: gap["steps"][str(steps)]["published"] for steps in STEPS}
        theirs, clear = min((n["replicates"] * steps, n["clear"]) for steps, n in needs.items())
        runs = study.where(rows, fault=gap["fault"])
        spent = sorted(run["sweeps"] if run["verdict"] == "fail" else math.inf for run in runs)
        ours = spent[math.ceil(POWER * len(spent)) - 1]
        ratios.append(theirs / ours)
        lines.append(
            [gap["fault"], f"{'' if clear else '>'}{theirs:,.0f}", ours, f"{ratios[-1]:,.1f}"]
        )
    median = ["median, a miss as 0", "", "", f"{statistics.median(ratios):,.1f}"]
    return markdown(["fault", "two-sample", "balance", "ratio"], [*lines, median])


def main() -> None:
    tables = {"classics": classics_table, "catalogue": catalogue_table, "sweeps": sweeps_table}
    parser = study.parser(__doc__, seeds=100)
    parser.add_argument("parts", nargs="+", choices=[*GROUPS, *tables])
    parser.add_argument("--sample", type=int, default=100_000, help="replicates to predict from")
    args = parser.parse_args()
    for part in args.parts:
        print(tables[part](args) if part in tables else kernels_table(args, part), flush=True)


if __name__ == "__main__":
    main()
