"""What the benchmarks share: fresh processes, clocks and Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float  # of the process and its workers
    megabytes: float  # the peak of the largest of them
    status: int
    output: str


def in_fresh_process(*arguments: object, **environment: str) -> Usage:
    """Runs Python in an empty folder. A child inherits our peak memory, so call it while light."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            stdout=output,
            env=os.environ | environment,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Usage(wall, usage.ru_utime + usage.ru_stime, peak, process.returncode, output.read())


def first_seen(line: str, texts: dict[str, str], **environment: str) -> dict[str, float]:
    """The wall seconds after which a command of ours prints each of the named texts."""
    command, seen = [sys.executable, "-u", "-m", "crosscheck", *line.split()], {}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=os.environ | environment, **options) as run:
            for printed in run.stdout:
                now = time.perf_counter() - began
                seen = {name: now for name, text in texts.items() if text in printed} | seen
    return {name: seen[name] for name in texts}


def cpu_timed(function, *arguments, **options):
    began = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - began


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|", flush=True)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def shown(value: object) -> str:
    """Measurements get three digits, which is already more than repeats."""
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
