"""How far a fault moves the posterior of the observed data, from long runs against its twin."""

from functools import cache

import numpy as np

from crosscheck.draws import element_labels
from crosscheck.faults.catalogue import FAULTS, planted
from crosscheck.faults.study import Row
from crosscheck.seeds import stream

CHAINS = 32
SUBTLE = 0.3  # posterior sds


def measure_size(fault: str, draws: int) -> Row:
    """The largest shift of a mean, in sds, and the largest relative change of an sd.

    Errors come from the spread between independent chains. The largest of many noisy values is
    biased upwards, so a size within three errors of zero is only a bound.
    """
    labels, wrong = _moments(fault, draws)
    _, right = _moments(FAULTS[fault].twin, draws)
    (mean, mean_error, sd, sd_error), (true_mean, true_mean_error, true_sd, true_sd_error) = (
        wrong,
        right,
    )
    measures = {
        "shift": ((mean - true_mean) / true_sd, np.hypot(mean_error, true_mean_error) / true_sd),
        "sd_change": (sd / true_sd - 1, np.hypot(sd_error, true_sd_error * sd / true_sd) / true_sd),
    }
    size: Row = {}
    for name, (values, errors) in measures.items():
        at = int(np.abs(values).argmax())
        size |= {name: values[at], f"{name}_error": errors[at], f"{name}_in": labels[at]}
    return size


def is_subtle(size: Row) -> bool:
    return bool(max(abs(size["shift"]), abs(size["sd_change"])) < SUBTLE)


@cache
def _moments(name: str, draws: int) -> tuple[list[str], tuple[np.ndarray, ...]]:
    problem = planted(name)
    assert problem.sampler is not None
    data, by_chain = problem.data, []
    for index in range(CHAINS):
        chain = problem.sampler(data, draws // CHAINS, stream(0, "size", name, index))
        values = np.column_stack(list(chain.values()))
        by_chain.append((values.mean(axis=0), values.var(axis=0)))
    labels = [label for n, x in chain.items() for label in element_labels(n, x.shape[1:], None)]
    means, within = np.moveaxis(np.array(by_chain), 1, 0)
    variances = within + np.square(means - means.mean(axis=0))
    sd = np.sqrt(variances.mean(axis=0))
    mean_error, variance_error = (x.std(axis=0, ddof=1) / CHAINS**0.5 for x in (means, variances))
    sd_error = np.divide(variance_error, 2 * sd, out=np.zeros_like(sd), where=sd > 0)
    return labels, (means.mean(axis=0), mean_error, sd, sd_error)
