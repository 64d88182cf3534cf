"""Exact posteriors of the built-in models, from closed forms and SciPy's densities."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # its parts load on use, so never in a worker

from crosscheck.draws import Arrays
from crosscheck.problem import Exact

# Nodes are mode + width * sinh(t): dense at the mode, and reaching 1,500 widths from it.
_T = np.linspace(-8, 8, 641)
_COARSE = 4  # smooth mixtures need only every fourth node
_NEGLIGIBLE = 1e-13


def normal_known(data: Arrays, priors: Any) -> dict[str, Any]:
    return {"mu": scipy.stats.norm(*_mu_given_sigma(data["y"], priors.sigma, priors))}


def normal(data: Arrays, priors: Any) -> dict[str, Any]:
    """mu is integrated out in closed form, which leaves sigma for quadrature."""
    y = data["y"]
    squares = np.square(y - y.mean()).sum()

    def log_density(log_sigma: np.ndarray) -> np.ndarray:
        sigma = np.exp(log_sigma)
        of_mean = scipy.stats.norm.logpdf(
            y.mean(), priors.mu_mean, np.hypot(priors.mu_sd, sigma / y.size**0.5)
        )
        of_rest = -(y.size - 1) * log_sigma - squares / (2 * sigma**2)
        return (
            of_mean
            + of_rest
            + scipy.stats.norm.logpdf(sigma, priors.sigma_loc, priors.sigma_scale)
            + log_sigma
        )

    (log_sigma,), weights = _grid(log_density, [np.log(y.std() or priors.sigma_scale)])
    used = weights > _NEGLIGIBLE
    conditional = scipy.stats.norm(*_mu_given_sigma(y, np.exp(log_sigma[used]), priors))
    return {"mu": _mixture(conditional, weights[used]), "sigma": _marginal(log_sigma, weights)}


def pumps(data: Arrays, priors: Any) -> dict[str, Any]:
    """Each theta is integrated out, which makes its count negative binomial."""
    counts, hours = data["x"], data["t"]

    def log_density(log_alpha: np.ndarray, log_beta: np.ndarray) -> np.ndarray:
        alpha, beta = np.exp(log_alpha), np.exp(log_beta)
        total = priors.alpha_shape * log_alpha - priors.alpha_rate * alpha
        total = total + priors.beta_shape * log_beta - priors.beta_rate * beta
        for count, time in zip(counts, hours, strict=True):
            log_rate = np.logaddexp(log_beta, np.log(time))
            total += scipy.special.gammaln(alpha + count) - scipy.special.gammaln(alpha)
            total += alpha * (log_beta - log_rate) - count * log_rate
        return total

    (log_alpha, log_beta), weights = _grid(log_density, [0.0, 0.0])
    answers = {
        "alpha": _marginal(log_alpha, weights.sum(axis=1)),
        "beta": _marginal(log_beta, weights.sum(axis=0)),
    }
    coarse = weights[::_COARSE, ::_COARSE]
    rows, columns = np.nonzero(coarse > _NEGLIGIBLE)
    alpha, beta = np.exp(log_alpha[::_COARSE][rows]), np.exp(log_beta[::_COARSE][columns])
    for pump, (count, time) in enumerate(zip(counts, hours, strict=True)):
        conditional = scipy.stats.gamma(alpha + count, scale=1 / (beta + time))
        answers[f"theta[{pump}]"] = _mixture(conditional, coarse[rows, columns])
    return answers


def _mu_given_sigma(y: np.ndarray, sigma: Any, priors: Any) -> tuple[Any, Any]:
    precision = priors.mu_sd**-2 + y.size / sigma**2
    return y.mean() + (priors.mu_mean - y.mean()) / priors.mu_sd**2 / precision, precision**-0.5


def _grid(
    log_density: Callable[..., np.ndarray], guess: list[float]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each axis's nodes, and the weights of the trapezoidal rule in t."""
    with np.errstate(all="ignore"):
        mode = scipy.optimize.minimize(
            lambda x: -log_density(*x), guess, method="Powell", tol=1e-12
        ).x
        steps = np.geomspace(1e-8, 1, 80)
        axes = []
        for axis, centre in enumerate(mode):
            along = [x + steps * (other == axis) for other, x in enumerate(mode)]
            fallen = log_density(*mode) - log_density(*along) > 0.5
            axes.append(centre + steps[fallen.argmax() if fallen.any() else -1] * np.sinh(_T))
        values = np.nan_to_num(log_density(*np.ix_(*axes)), nan=-np.inf, posinf=-np.inf)
    weights = np.exp(values - values.max())
    for stretch in np.ix_(*[np.cosh(_T)] * len(axes)):
        weights *= stretch
    return axes, weights / weights.sum()


def _marginal(log_nodes: np.ndarray, weights: np.ndarray) -> Exact:
    values = np.exp(log_nodes, where=weights > 0, out=np.zeros_like(weights))
    mean, middle = weights @ values, len(_T) // 2
    width = (log_nodes[-1] - log_nodes[middle]) / np.sinh(_T[-1])
    integral = scipy.interpolate.CubicSpline(_T, weights).antiderivative()

    def cdf(x: np.ndarray) -> np.ndarray:
        t = np.arcsinh((np.log(np.maximum(x, 1e-300)) - log_nodes[middle]) / width)
        return np.clip(integral(np.clip(t, _T[0], _T[-1])) / integral(_T[-1]), 0, 1)

    return Exact(mean, np.sqrt(weights @ (values - mean) ** 2), cdf)


def _mixture(components: Any, weights: np.ndarray) -> Exact:
    weights = weights / weights.sum()
    mean = weights @ components.mean()
    variance = weights @ (components.var() + (components.mean() - mean) ** 2)
    return Exact(mean, np.sqrt(variance), lambda x: components.cdf(x[..., None]) @ weights)
