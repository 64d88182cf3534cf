"""The cost of a report's page, and the false alarms and power of pooling runs.

python benchmarks/report.py page reports/RUN
python benchmarks/report.py pooling
"""

import argparse
import sys
import tempfile
import time

import numpy as np

from crosscheck.reporting.report import Report

MAX_SECONDS, MAX_MEGABYTES = 10, 5
NIGHTS, HISTORIES, BATCHES = 365, 4000, 100


def page(args: argparse.Namespace) -> int:
    report = Report.load(args.run)
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        path = report.save(folder) / "report.html"
        seconds = time.process_time() - start
        megabytes = path.stat().st_size / 1e6
        panels = path.read_text(encoding="utf-8").count("<svg")
    print(
        f"{len(report.run.subjects)} subjects, {panels} panels: {megabytes:.2f} MB "
        f"in {seconds:.1f} CPU seconds, imports included"
    )
    return int(seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES)


def skewed_sd_ratios(rng: np.random.Generator, draws: int, runs: int) -> np.ndarray:
    """The log sd of an exponential posterior, over its error from batch means."""
    ratios = []
    for _ in range(runs // 500):
        sample = rng.standard_exponential((500, draws))
        squares = (sample - sample.mean(axis=1, keepdims=True)) ** 2
        batches = squares.reshape(500, BATCHES, -1).mean(axis=2)
        variance = batches.mean(axis=1)
        ratios.append(np.log(variance) * variance / batches.std(axis=1, ddof=1) * BATCHES**0.5)
    return np.concatenate(ratios)


def pooling(args: argparse.Namespace) -> int:
    from crosscheck.reporting.pooling import ALPHA, log_evidence, log_threshold

    rng = np.random.default_rng(args.seed)
    shape = (HISTORIES, NIGHTS)
    nulls = {
        "100 degrees of freedom": rng.standard_t(100, shape),
        "20 degrees of freedom": rng.standard_t(20, shape),
        "true errors 20% above those stated": 1.2 * rng.standard_t(100, shape),
        "sd of an exponential, 2,000 draws": rng.choice(skewed_sd_ratios(rng, 2000, 40_000), shape),
    }
    print(f"False alarms in {HISTORIES:,} histories of one comparison, seen on {NIGHTS} nights")
    for name, ratios in nulls.items():
        peaks = log_evidence(ratios).max(axis=1)
        counts = [f"{(peaks >= log_threshold(1, a)).sum()} at alpha {a}" for a in (0.05, ALPHA)]
        print(f"  {name} (mean z {ratios.mean():+.2f}): {', '.join(counts)}")
    print("Nights until a bias is flagged in half, and in 95%, of 1,000 histories")
    for bias in (0.5, 1, 2, 3):
        evidence = log_evidence(bias + rng.standard_t(100, (1000, 2 * NIGHTS)))
        for streams in (4, 264):
            nights = 1 + (np.maximum.accumulate(evidence, axis=1) < log_threshold(streams)).sum(1)
            half, most = np.quantile(nights, [0.5, 0.95])
            print(f"  {bias} errors, among {streams} comparisons: {half:.0f}, {most:.0f}")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("page", help="fail above 10 s or 5 MB")
    command.add_argument("run", help="the folder of a finished run, or its report.json")
    command.set_defaults(handler=page)
    command = commands.add_parser("pooling", help="simulate histories")
    command.add_argument("--seed", type=int, default=0)
    command.set_defaults(handler=pooling)
    args = parser.parse_args()
    return args.handler(args)


if __name__ == "__main__":
    sys.exit(main())
