"""Whole processes, as a user waits for them. Each part returns whether all ended as expected."""

import tempfile
from pathlib import Path

from measuring import Usage, first_seen, heading, in_fresh_process, row

HARNESS = Path(__file__).absolute().with_name("harness.py")
COLUMNS = ("Wall s", "CPU s", "Peak MB a process", "Outcome")
OUTCOMES = {0: "pass", 1: "fail", 3: "inconclusive"}
MOMENTS = {"it says that it fails": "the other checks go on", "it prints all findings": "FAIL: 1"}


def command(line: str, **environment: str) -> Usage:
    return in_fresh_process("-m", "crosscheck", *line.split(), **environment)


def empty_caches(folder: str) -> dict[str, str]:
    """Ours, numba's and PyTensor's, as on a first run after installing."""
    return {
        "CROSSCHECK_CACHE_DIR": f"{folder}/crosscheck",
        "NUMBA_CACHE_DIR": f"{folder}/numba",
        "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor",
    }


def report(label: str, usage: Usage, expected: int = 0, outcome: str = "") -> bool:
    if usage.status != expected:
        outcome = f"**exit status {usage.status}, not {expected}**"
    row(label, usage.wall, usage.cpu, usage.megabytes, outcome or OUTCOMES[usage.status])
    return usage.status == expected


def case(label: str, name: str, size: int, **environment: str) -> bool:
    usage = in_fresh_process(HARNESS, name, "--size", size, **environment)
    return report(label, usage, outcome=usage.output.strip())


def commands(smoke: bool) -> bool:
    heading("Commands", "Command", *COLUMNS)
    fine = []
    for line in ("--help", "list"):
        middle = sorted((command(line) for _ in range(5)), key=lambda usage: usage.wall)[2]
        fine.append(report(f"`{line}`, median of 5", middle, outcome="done"))
    with tempfile.TemporaryDirectory() as folder:
        caches, line = empty_caches(folder), "run normal-known" if smoke else "run"
        fine += [
            report(f"`{line}`, {state}", command(line, **caches)) for state in ("cold", "warm")
        ]
        for state in [] if smoke else ["first", "warm"]:
            line = "run rugby-uncorrected"
            fine.append(report(f"`{line}`, {state}", command(line, **caches), expected=1))
        if not smoke:
            for moment, seconds in first_seen(line, MOMENTS, **caches).items():
                row(f"`{line}`, warm, until {moment}", seconds, "", "", "fail")
        line = f"sample {'normal-known' if smoke else 'rugby'}"
        fine.append(report(f"`{line}`, warm", command(line, **caches), outcome="done"))
    with tempfile.TemporaryDirectory() as folder:
        label = "`check_sampler`, plain Python at 20 µs a sweep, cold"
        fine.append(case(label, "plain", 10, **empty_caches(folder)))
    return all(fine)


def cores(smoke: bool) -> bool:
    return two_against_one("run normal-known" if smoke else "run pumps-gibbs --profile nightly")


def nightly(smoke: bool) -> bool:
    return two_against_one("run normal-known" if smoke else "run --profile nightly")


def two_against_one(line: str) -> bool:
    """Each run fits its own references; a short one first fills the caches of compiled code."""
    command(f"{line} --resolution 0.5 --replicates 10")
    heading(f"Two cores against one: `{line}`", "Jobs", *COLUMNS)
    usages = []
    for jobs in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            usages.append(command(f"{line} --jobs {jobs}", CROSSCHECK_CACHE_DIR=folder))
    fine = [report(str(jobs), usage) for jobs, usage in enumerate(usages, 1)]
    print(f"\nTwo are {usages[0].wall / usages[1].wall:.2f} times as fast.", flush=True)
    return all(fine)


def memory(smoke: bool) -> bool:
    heading("Memory, with `jobs=1`", "Work", *COLUMNS)
    cases = [
        ("`sbc` and `invariance`, {:,} replicates", "replicates", 1_000),
        ("`sbc` and `invariance`, {:,} replicates", "replicates", 20_000),
        ("`check_sampler`, {:,} parameters", "wide", 2_000),
        ("`check_draws`, {:,} draws of 16", "long", 10_000_000),
    ]
    sized = [(label, name, size // 100 if smoke else size) for label, name, size in cases]
    fine = [case(label.format(size), name, size) for label, name, size in sized]
    return all(fine)
