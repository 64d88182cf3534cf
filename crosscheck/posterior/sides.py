"""Summaries of the last round for a report's tables and plots. They decide nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.posterior.comparison import Round, natural_known_values, natural_values
from crosscheck.posterior.summaries import Summary
from crosscheck.results import CheckResult, Estimate, Side, finite
from crosscheck.stats.convergence import autocorrelation
from crosscheck.stats.estimates import MEAN, SD, STATISTICS, Estimates
from crosscheck.subject.quantities import length_of
from crosscheck.subject.subject import Subject

SHOWN, TRACE_CHAINS, TRACE_DRAWS, LAGS = 4, 4, 250, 40
REPLICATED, MOST_OBSERVATIONS = 8, 300
QUANTILE_ROWS = [STATISTICS.index(name) for name in ("2.5%", "25%", "50%", "75%", "97.5%")]


def describe_sides(
    round: Round, labels: tuple[str, str], exact: Estimates | None, results: list[CheckResult]
) -> dict[str, Side]:
    """Traces are kept of the quantities that are most discrepant in these `results`."""
    names = round.layout.labels[: round.layout.own]
    smallest_p: dict[str, float] = dict.fromkeys(names, 1.0)
    for finding in (f for r in results for f in r.findings):
        if finding.quantity in smallest_p and finding.p_value is not None:
            smallest_p[finding.quantity] = min(smallest_p[finding.quantity], finding.p_value)
    shown = sorted(range(len(names)), key=lambda column: smallest_p[names[column]])[:SHOWN]
    sides = {"subject": _side(labels[0], names, round.subject, shown)}
    diagnostics = round.subject.diagnostics
    for column, estimate in enumerate(sides["subject"].estimates.values()):
        estimate.r_hat = finite(diagnostics.r_hat[column])
        if (
            round.subject.diagnosed[..., 0].size > 0.9 * round.subject.draws
        ):  # else capped by thinning
            estimate.ess_bulk = finite(diagnostics.ess_bulk[column])
            estimate.ess_tail = finite(diagnostics.ess_tail[column])
    if round.reference is not None:
        sides["reference"] = _side(labels[1], names, round.reference, shown)
    if exact is not None:
        values = natural_known_values(round.layout.grid, exact)
        estimates = {str(name): _estimate(values[:, column]) for column, name in enumerate(names)}
        known = {name: e for name, e in estimates.items() if e.mean is not None or e.quantiles}
        sides["exact"] = Side("exact", known)
    return sides


def _estimate(values: np.ndarray) -> Estimate:
    quantiles = values[QUANTILE_ROWS]
    listed = quantiles.tolist() if np.isfinite(quantiles).all() else None
    return Estimate(finite(values[MEAN]), finite(values[SD]), listed)


def _side(label: str, names: Sequence[str], summary: Summary, shown: list[int]) -> Side:
    values, natural, count = summary.values, natural_values(summary), len(names)
    side = Side(label, draws=summary.draws)
    for column, name in enumerate(names):
        estimate = side.estimates[name] = _estimate(natural[:, column])
        estimate.mcse = finite(
            natural[SD, column] * np.sqrt(values.tau[MEAN, column] / values.draws)
        )
        estimate.r_hat, estimate.ess_bulk = finite(values.r_hat[column]), finite(values.ess[column])
    if summary.seconds > 0:
        side.ess_per_second = finite(values.ess[:count].min() / summary.seconds)
    stride = -(-summary.kept.shape[1] // TRACE_DRAWS)
    for column in shown:
        trace = np.nan_to_num(summary.kept[:TRACE_CHAINS, ::stride, column])
        digits = 4 - int(np.floor(np.log10(trace.std() or 1)))
        side.traces[names[column]] = trace.round(min(digits, 300)).tolist()
        lags = autocorrelation(np.nan_to_num(summary.opening[None, :, column]), LAGS)
        side.autocorrelation[names[column]] = lags.round(3).tolist()
    return side


def posterior_predictive(subject: Subject, points: Arrays) -> dict[str, dict[str, Any]]:
    """For a few observed variables: their values, and some data sets replicated at `points`."""
    target = subject.target
    if subject.missing or not target.observed:
        return {}
    params = {name: points[name][-min(REPLICATED, length_of(points)) :] for name in target.free}
    try:
        replicated = target.simulate_data(params, subject.rng("predictive"))
    except NotImplementedError, ValueError, AssertionError:
        return {}  # a distribution with no simulator, or draws too wild for it
    shown = {}
    for name, values in list(replicated.items())[:4]:
        observed = target.data[name].ravel()
        part = slice(None, None, -(-len(observed) // MOST_OBSERVATIONS) or 1)
        if np.isfinite(values).all():
            rows = values.reshape(len(values), -1)[:, part]
            shown[name] = {"observed": observed[part].tolist(), "replicated": rows.tolist()}
    return shown
