"""Measures each fault from long runs of the right sampler and the faulty one.

python -m benchmarks.classics.sizes [NAME ...] [--draws N]

Prints the rows of the table in README.md, which defines the size.
"""

import argparse
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from benchmarks.classics import CLASSICS
from benchmarks.classics.classic import Arrays, Classic
from crosscheck.settings import SD_RESOLUTION

CHAINS = 20
KEPT = 10_000  # draws a chain, after thinning
MOST_KURTOSIS = 20  # beyond it a quantity has no usable moments


class Size(NamedTuple):
    size: float
    error: float
    where: str


def judged(classic: Classic, chain: Arrays) -> Iterator[tuple[str, np.ndarray]]:
    """Each scalar that a check judges. A mixture's components are sorted, and its labels go."""
    if components := classic.options.get("components"):
        order = chain[components.names[0]].argsort(axis=1)
        chain = {name: values for name, values in chain.items() if values.ndim == 1} | {
            name: np.take_along_axis(chain[name], order, axis=1) for name in components.names
        }
    for name, values in chain.items():
        for index in np.ndindex(values.shape[1:]):
            yield name + (str(list(index)) if index else ""), values[:, *index].astype(float)


def long_run(classic: Classic, faulty: bool, draws: int) -> Arrays:
    """{scalar: (chain, draw)}"""
    sampler, length, chains = classic.sampler(faulty), draws // CHAINS, []
    for rng in np.random.default_rng([0, faulty]).spawn(CHAINS):
        chain = sampler(classic.data, length, rng)
        thinned = {name: values[:: max(1, length // KEPT)] for name, values in chain.items()}
        chains.append(dict(judged(classic, thinned)))
    return {name: np.array([chain[name] for chain in chains]) for name in chains[0]}


def normal_scores(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Ties share their middle rank."""
    knots = np.quantile(reference, np.linspace(0, 1, 2_001)[1:-1])
    ranks = np.searchsorted(knots, values, "left") + np.searchsorted(knots, values, "right")
    return ndtri((ranks + 1) / (2 * len(knots) + 2))


def differences(name: str, right: np.ndarray, wrong: np.ndarray) -> Iterator[Size]:
    """Of the mean and the sd, with standard errors from the spread between chains."""
    if right.std() == 0:
        return
    discrete = (right == right.round()).all()
    if not discrete and np.mean((right - right.mean()) ** 4) > MOST_KURTOSIS * right.var() ** 2:
        right, wrong = normal_scores(right, right), normal_scores(wrong, right)
        name = f"{name}, scores"
    sd = right.std()
    error = np.sqrt((right.mean(1).var(ddof=1) + wrong.mean(1).var(ddof=1)) / CHAINS)
    yield Size(abs(wrong.mean() - right.mean()) / sd, error / sd, f"mean of {name}")
    if not (discrete and np.ptp(right) == 1):  # an indicator's mean sets its sd
        error = np.sqrt((right.std(1).var(ddof=1) + wrong.std(1).var(ddof=1)) / CHAINS)
        unit = sd * SD_RESOLUTION
        yield Size(abs(wrong.std() - sd) / unit, error / unit, f"sd of {name}")


def largest(right: Arrays, wrong: Arrays) -> Size:
    return max(size for name in right for size in differences(name, right[name], wrong[name]))


def microseconds(classic: Classic, draws: int = 20_000) -> float:
    """For a draw, on the clock, since JAGS is another process."""
    began = time.perf_counter()
    classic.sampler()(classic.data, draws, np.random.default_rng(0))
    return 1e6 * (time.perf_counter() - began) / draws


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", choices=list(CLASSICS))
    parser.add_argument("--draws", type=int, default=400_000, help="of each sampler")
    args = parser.parse_args()
    for name in args.names or CLASSICS:
        classic = CLASSICS[name]
        right, wrong = (long_run(classic, faulty, args.draws) for faulty in (False, True))
        size, error, where = largest(right, wrong)
        print(
            f"| `{name}` | {len(right)} | {classic.fault} | {size:.3f} ± {error:.3f} | {where} "
            f"| {microseconds(classic):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
