"""How often right files of draws fail, and how often well-mixed ones are judged.

    python benchmarks/draws_files.py [--seeds 14] [--jobs 2]

Each kind of chain in right_files.py, at each size and level, goes through `check_draws` against
PyMC and through `compare` against 4 x 5,000 independent draws, on either side. Then well-mixed
files are shifted by 0.1 sd or narrowed by 7%.
"""

import study
from right_files import KINDS, MEAN, SD, independent, model

import crosscheck as cc
from crosscheck.faults.study import Row, cost, markdown, rate, summarised
from crosscheck.seeds import stream

ALPHAS = (0.05, 0.01, 0.001)
SIZES = {"4 x 1,000": (4, 1_000), "4 x 2,500": (4, 2_500), "4 x 10,000": (4, 10_000)}
SIZES |= {"1 x 10,000": (1, 10_000)}
CALLS = ("check_draws", "compare")
ERRORS = {"none": (0, 1), "shift": (0.1, 1), "narrow": (0, 0.93)}


def check_file(kind: str, size: str, call: str, alpha: float, error: str, seed: int) -> Row:
    rng, (name, chains) = stream(seed, kind, size, call, alpha, error), KINDS[kind]
    draws = chains(rng, SIZES[size])
    if error != "none":
        shift, stretch = ERRORS[error]
        x = draws["x"][..., 1]
        draws["x"][..., 1] = MEAN[1] + shift * SD[1] + stretch * (x - MEAN[1])
    if call == "check_draws":
        return summarised(cc.check_draws(draws, model(name), alpha=alpha, seed=seed, jobs=1))
    sides = [draws, independent(name, rng, (4, 5_000))]
    return summarised(cc.compare(*sides[:: 1 if seed % 2 else -1], alpha=alpha))


def main() -> None:
    args = study.parser(__doc__, seeds=14).parse_args()
    kinds = study.chosen(args, list(KINDS))
    plants = [(kind, alpha, "none") for kind in kinds for alpha in ALPHAS]
    plants += [("well-mixed", ALPHAS[-1], error) for error in ERRORS if error != "none"]
    cases = [
        {"kind": kind, "size": size, "call": call, "alpha": alpha, "error": error, "seed": seed}
        for seed in range(args.seeds)
        for kind, alpha, error in plants
        for size in SIZES
        for call in CALLS
    ]
    rows = study.run(args, "draws_files", check_file, cases)
    right = study.where(rows, error="none")
    groups = {kind: study.where(right, kind=kind) for kind in kinds}
    groups |= {size: study.where(right, size=size) for size in SIZES}
    groups |= {call: study.where(right, call=call) for call in CALLS} | {"all": right}
    lines = [
        [name, *(rate(study.verdicts(study.where(runs, alpha=alpha), "fail")) for alpha in ALPHAS)]
        for name, runs in groups.items()
    ]
    print(markdown(["right files", *(f"failed at {alpha}" for alpha in ALPHAS)], lines))
    mixed = [r for r in rows if r["kind"] in ("well-mixed", "4 digits", "6 digits")]
    lines = []
    for error in ERRORS:
        for size in SIZES:
            runs = study.where(mixed, size=size, error=error, alpha=ALPHAS[-1])
            verdicts = (study.verdicts(runs, each) for each in ("pass", "inconclusive", "fail"))
            lines.append([error, size, *map(rate, verdicts)])
    print(markdown(["error", "well-mixed files", "passed", "inconclusive", "failed"], lines))
    print(cost(rows))
    alarms = study.where(right, verdict="fail")
    study.print_reasons(alarms, "kind", "size", "call", "alpha", "seed")


if __name__ == "__main__":
    main()
