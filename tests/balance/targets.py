"""Small densities, written apart from the kernels that are tested on them."""

import numpy as np
from scipy import special, stats

import crosscheck as cc

Y = np.array([0.3, 1.9, 0.8, -0.4, 1.1, 2.3])
RHO = 0.8
WEIGHTS = np.array([0.1, 0.25, 0.05, 0.4, 0.2])


def normal(size=(), mean=0.0, sd=1.0):
    start = {"x": np.full(size, mean + 0.1 * sd)}
    return cc.Density(lambda p, d: -np.sum(((p["x"] - mean) / sd) ** 2) / 2, start)


def student(size=()):
    return cc.Density(
        lambda p, d: -3 * np.log(5 + np.square(p["x"])).sum(), {"x": np.full(size, 0.1)}
    )


def gamma():
    """Of shape 3 and rate 2."""
    return cc.Density(
        lambda p, d: 2 * np.log(p["x"]) - 2 * p["x"], {"x": 1.0}, bounds={"x": (0, None)}
    )


def beta():
    return cc.Density(
        lambda p, d: 2 * np.log(p["x"]) + 4 * np.log1p(-p["x"]), {"x": 0.4}, bounds={"x": (0, 1)}
    )


def circle(concentration=0.0):
    return cc.Density(
        lambda p, d: concentration * np.cos(2 * np.pi * p["x"]), {"x": 0.4}, bounds={"x": (0, 1)}
    )


def gaussian(covariance):
    law = stats.multivariate_normal(
        cov=stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
    )
    return cc.Density(lambda p, d: law.logpdf(p["x"]), {"x": np.zeros(len(covariance))})


def pair():
    """Two standard normals, of correlation RHO."""

    def log_density(p, data):
        return -(p["a"] ** 2) / 2 - (p["b"] - RHO * p["a"]) ** 2 / (2 * (1 - RHO**2))

    return cc.Density(log_density, {"a": 0.1, "b": -0.2})


def autoregression(size):
    def log_density(p, data):
        x = p["x"]
        return -(x[0] ** 2 + np.sum((x[1:] - 0.5 * x[:-1]) ** 2)) / 2

    return cc.Density(log_density, {"x": np.zeros(size)})


def mean_and_precision():
    """mu ~ N(0, 2), tau ~ Gamma(1.5, 1), y ~ N(mu, 1 / tau)"""

    def log_density(p, data):
        mu, tau = p["mu"], p["tau"]
        likelihood = (np.log(tau) - tau * (data["y"] - mu) ** 2).sum() / 2
        return -(mu**2) / 8 + 0.5 * np.log(tau) - tau + likelihood

    return cc.Density(log_density, {"mu": 0.0, "tau": 1.0}, {"y": Y}, {"tau": (0, None)})


def hierarchy():
    """s ~ Exponential(1), theta ~ N(0, s), y ~ N(theta, 1)"""

    def log_density(p, data):
        s, theta = p["s"], p["theta"]
        return -s - (np.log(s) + (theta / s) ** 2 / 2 + (data["y"] - theta) ** 2 / 2).sum()

    return cc.Density(log_density, {"s": 1.0, "theta": Y / 2}, {"y": Y}, {"s": (0, None)})


def categories():
    return cc.Density(lambda p, d: np.log(WEIGHTS[p["k"]]), {"k": 1}, bounds={"k": (0, 4)})


def poisson(mean=2.5):
    def log_density(p, data):
        return p["k"] * np.log(mean) - special.gammaln(p["k"] + 1)

    return cc.Density(log_density, {"k": 2}, bounds={"k": (0, None)})


def spins(size):
    """A chain of zeros and ones, in which neighbours like to agree."""

    def log_density(p, data):
        return 0.7 * np.sum(p["k"][1:] == p["k"][:-1]) + 0.2 * p["k"].sum()

    return cc.Density(log_density, {"k": np.zeros(size, int)}, bounds={"k": (0, 1)})
