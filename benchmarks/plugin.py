"""What the pytest plugin adds to a run that does not use it.

    python benchmarks/plugin.py [--pairs 30] [--tests 100]

Runs with and without the plugin alternate, and each is timed by the CPU time of its process.
No other plugin is loaded, so that none has paid for an import already.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def milliseconds(folder: str, *options: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=30)
    parser.add_argument("--tests", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tests = (f"def test_{number}(): pass\n" for number in range(args.tests))
        Path(folder, "test_other.py").write_text("".join(tests))
        milliseconds(folder, "-p", "crosscheck")  # writes the bytecode
        pairs = [
            (milliseconds(folder, "-p", "crosscheck"), milliseconds(folder))
            for _ in range(args.pairs)
        ]
    added = [with_it - without for with_it, without in pairs]
    error = statistics.stdev(added) / len(added) ** 0.5
    print(f"Without the plugin: {statistics.mean(without for _, without in pairs):.0f} ms")
    print(f"Added: {statistics.mean(added):.0f} +/- {error:.0f} ms")


if __name__ == "__main__":
    main()
