"""Measures crosscheck beside its peers, and prints Markdown tables.

    python benchmarks/run.py [PART ...] [--smoke]

The peers are nutpie, the program `jags` (Linux) and simuk. A missing one is named and left out.
The part `nightly`, the whole nightly profile with one job and with two, runs only if it is named.
Run it on a quiet machine. It exits with 1 if a part broke or a peer fitted another posterior.
"""

import argparse
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import commands
import psutil

HERE = Path(__file__).absolute().parent
SCRIPTS = {
    "samplers": ["samplers.py"],
    **{part: ["harness.py", part] for part in ("sbc", "share", "tasks", "calls")},
}
PARTS = {
    "commands": commands.commands,
    "cores": commands.cores,
    "nightly": commands.nightly,
    "memory": commands.memory,
    **dict.fromkeys(SCRIPTS),
}


def hardware() -> str:
    details = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    processor = [*re.findall(r"model name\s*: (.*)", details), platform.machine()][0]
    names = ("mcmc-crosscheck", "numpy", "numba", "pymc", "nutpie", "arviz")
    return (
        f"{processor}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB, "
        f"load {psutil.getloadavg()[0]:.1f} at the start. {platform.system()}, Python "
        f"{platform.python_version()}, "
        + ", ".join(f"{name} {importlib.metadata.version(name)}" for name in names)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, to see that it runs")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"unknown part {unknown.pop()!r}")
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would hide the processor
        os.environ.pop(name, None)
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    os.environ["TQDM_DISABLE"] = "1"  # simuk's bars
    print(f"## Benchmarks\n\n{hardware()}.", flush=True)
    broken = False
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CROSSCHECK_CACHE_DIR"] = cache
        for part in args.parts or [part for part in PARTS if part != "nightly"]:
            began = time.perf_counter()
            if function := PARTS[part]:
                broken |= not function(args.smoke)
            else:
                script, *arguments = SCRIPTS[part] + ["--smoke"] * args.smoke
                broken |= subprocess.call([sys.executable, HERE / script, *arguments]) != 0
            print(f"[{part} took {time.perf_counter() - began:.0f} s]", file=sys.stderr)
    return int(broken)


if __name__ == "__main__":
    sys.exit(main())
