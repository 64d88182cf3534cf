"""A generator whose every draw is a monotone function of standard normals that we choose.

Each method inverts its distribution function, so independent normals give the right law. A vector
with a constraint takes as many normals as it has dimensions.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from crosscheck.balance.errors import Unauditable

Take = Callable[[tuple[int, ...]], Any]  # the next normals, in this shape
# A normal of BEYOND + r stands for a uniform of exp(r), and its negative for an exponential of -r.
# No generator gives those, but they shut an accept step that is certain, and so show its ratio.
BEYOND = 100.0
FARTHEST = 37.5  # beyond this a normal's tail underflows
_BELOW_ONE = 1 - 2.0**-53


def _shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    if size is not None:
        return tuple(size) if np.ndim(size) else (int(size),)
    if all(isinstance(each, float | int) for each in parameters):
        return ()
    return np.broadcast(*parameters, 0).shape


def _uniform(z: Any) -> Any:
    if isinstance(z, float) and abs(z) < BEYOND:
        return min(0.5 * math.erfc(-z / math.sqrt(2)), _BELOW_ONE)
    past = np.exp(np.maximum(np.abs(z) - BEYOND, 0))
    inside = np.minimum(special.ndtr(z), _BELOW_ONE)
    return np.where(np.abs(z) < BEYOND, inside, np.where(z > 0, past, 1 - past))[()]


def _exponential(z: Any) -> Any:
    if isinstance(z, float):
        return z + BEYOND if z <= -BEYOND else -float(special.log_ndtr(-z))
    return np.where(z <= -BEYOND, z + BEYOND, -special.log_ndtr(-z))


def _by_tail(z: Any, lower: Callable[..., Any], upper: Callable[..., Any], *parameters: Any) -> Any:
    """A quantile from whichever tail is nearer, which keeps its digits."""
    tail = special.ndtr(-np.minimum(np.abs(z), FARTHEST))
    if isinstance(z, float):
        return (lower if z < 0 else upper)(*parameters, tail)
    values, below = np.empty(z.shape), z < 0
    for side, inverse in ((below, lower), (~below, upper)):
        own = (np.broadcast_to(each, z.shape)[side] for each in parameters)
        values[side] = inverse(*own, tail[side])
    return values


def _require(valid: Any, message: str) -> None:
    if not (valid if isinstance(valid, bool | np.bool_) else valid.all()):
        raise ValueError(message)


def _typed(values: Any, dtype: Any, out: np.ndarray | None) -> Any:
    if out is not None:
        out[...] = values
        return out
    return values if dtype is np.float64 else np.asarray(values, dtype)[()]


def _size(size: Any, out: np.ndarray | None) -> Any:
    return size if out is None else out.shape


def _counts(values: Any) -> Any:
    return np.asarray(values).astype(np.int64) if np.ndim(values) else int(values)


def _through(family: Any, counts: bool = False) -> Callable[..., Any]:
    """The quantile function, on the scale of normals, of one of SciPy's distributions."""

    def quantile(z: Any, *parameters: Any) -> Any:
        values = _by_tail(
            np.clip(z, -8, 8) if counts else z,
            lambda *given: family.ppf(given[-1], *given[:-1]),
            lambda *given: family.isf(given[-1], *given[:-1]),
            *parameters,
        )
        _require(~np.isnan(values), f"invalid parameters of {family.name}")
        return _counts(values) if counts else values

    return quantile


class Script(np.random.Generator):
    """`take(shape)` gives the normals of a call. `order(shape)` gives those that only shuffle."""

    # The signatures are NumPy's, whose overloads are not worth repeating.
    # mypy: disable-error-code="override"

    def __init__(self, take: Take, order: Take) -> None:
        super().__init__(np.random.PCG64(0))
        self._take, self._order = take, order

    def _normals(self, size: Any, *parameters: Any) -> Any:
        return self._take(_shape(size, *parameters))

    def _drawn(self, quantile: Callable[..., Any], size: Any, *parameters: Any) -> Any:
        return quantile(self._normals(size, *parameters), *parameters)

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        values = _uniform(self._normals(_size(size, out)))
        if dtype is not np.float64 and np.dtype(dtype) == np.float32:
            values = np.where(
                values < 1, np.minimum(values, 1 - 2.0**-24), np.minimum(values, 1e38)
            )
        return _typed(values, dtype, out)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * _uniform(self._normals(size, low, high))

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        return _typed(self._normals(_size(size, out)), dtype, out)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if not isinstance(scale, float):
            scale = np.asarray(scale, float)
        _require(np.logical_not(scale < 0), "scale < 0")
        return scale * self._normals(size, loc, scale) + loc

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def standard_exponential(
        self, size: Any = None, dtype: Any = np.float64, method: str = "zig", out: Any = None
    ) -> Any:
        return _typed(_exponential(self._normals(_size(size, out))), dtype, out)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        _require(np.greater_equal(scale, 0), "scale < 0")
        return np.multiply(scale, _exponential(self._normals(size, scale)))

    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Any = np.float64, out: Any = None
    ) -> Any:
        return _typed(self.gamma(shape, 1.0, _size(size, out)), dtype, out)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        _require(np.minimum(shape, scale) >= 0, "shape or scale < 0")
        z = self._normals(size, shape, scale)
        return np.multiply(scale, _by_tail(z, special.gammaincinv, special.gammainccinv, shape))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self.gamma(np.divide(df, 2), 2.0, size)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        _require(np.minimum(a, b) > 0, "a or b <= 0")
        return _by_tail(self._normals(size, a, b), special.betaincinv, special.betainccinv, a, b)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        z = self._normals(size, df)
        return -np.sign(z) * special.stdtrit(df, special.ndtr(-np.abs(z)))

    def standard_cauchy(self, size: Any = None) -> Any:
        return self.standard_t(1.0, size)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        z = self._normals(size, loc, scale)
        return loc - np.sign(z) * scale * (math.log(2) + special.log_ndtr(-np.abs(z)))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        z = self._normals(size, loc, scale)
        return loc + np.multiply(scale, special.log_ndtr(z) - special.log_ndtr(-z))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        z = np.minimum(self._normals(size, loc, scale), FARTHEST)
        return loc - np.multiply(scale, np.log(-special.log_ndtr(z)))

    def weibull(self, a: Any, size: Any = None) -> Any:
        return _exponential(self._normals(size, a)) ** np.divide(1, a)

    def pareto(self, a: Any, size: Any = None) -> Any:
        return np.expm1(np.divide(_exponential(self._normals(size, a)), a))

    def power(self, a: Any, size: Any = None) -> Any:
        return np.exp(special.log_ndtr(self._normals(size, a)) / a)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return np.sqrt(2 * _exponential(self._normals(size, scale))) * scale

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        width = np.subtract(right, left)
        peak = np.subtract(mode, left) / width
        return self._drawn(_through(stats.triang), size, peak, left, width)

    def wald(self, mean: Any, scale: Any, size: Any = None) -> Any:
        return self._drawn(_through(stats.invgauss), size, np.divide(mean, scale), 0.0, scale)

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        turn = _through(stats.vonmises_line)(self._normals(size, mu, kappa), kappa)
        return (turn + mu + np.pi) % (2 * np.pi) - np.pi

    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Any:
        return self._drawn(_through(stats.f), size, dfnum, dfden)

    def noncentral_chisquare(self, df: Any, nonc: Any, size: Any = None) -> Any:
        return self._drawn(_through(stats.ncx2), size, df, nonc)

    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
        return self._drawn(_through(stats.ncf), size, dfnum, dfden, nonc)

    def multivariate_normal(
        self, mean: Any, cov: Any, size: Any = None, *_: Any, **__: Any
    ) -> np.ndarray:
        """By a square root that is smooth in `cov`, and has as many columns as its rank."""
        mean, cov = np.asarray(mean, float), np.asarray(cov, float)
        scales = np.sqrt(np.abs(np.diag(cov)))
        scales[scales == 0] = 1
        correlation = cov / np.outer(scales, scales)
        if np.abs(correlation - correlation.T).max() > 1e-6:
            raise Unauditable("it draws a normal vector whose covariance is not symmetric")
        values, vectors = np.linalg.eigh(correlation)
        if values[0] < -1e-8:
            raise Unauditable("it draws a normal vector whose covariance has a negative eigenvalue")
        kept = values > 1e-15 * len(values) * values[-1]
        if kept.all():
            root = np.linalg.cholesky(cov)
        else:
            root = scales[:, None] * vectors[:, kept] * np.sqrt(values[kept])
        return mean + self._take((*_shape(size), root.shape[1])) @ root.T

    def dirichlet(self, alpha: Any, size: Any = None) -> np.ndarray:
        """By breaking a stick."""
        alpha = np.asarray(alpha, float)
        later = np.cumsum(alpha[::-1])[-2::-1]
        z = self._take((*_shape(size), len(later)))
        inverses = special.betaincinv, special.betainccinv
        taken, left = (
            _by_tail(z, *inverses, alpha[:-1], later),
            _by_tail(-z, *inverses, later, alpha[:-1]),
        )
        whole = np.ones((*z.shape[:-1], 1))
        return np.concatenate([taken, whole], -1) * np.concatenate([whole, left], -1).cumprod(-1)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        count = np.asarray(high, float) - np.asarray(low, float) + endpoint
        _require(count > 0, "low >= high")
        if np.max(count, initial=0) > 2**30:
            raise Unauditable("it seeds a generator of its own")
        share = special.ndtr(self._normals(size, low, high))
        return (low + np.minimum(np.floor(share * count), count - 1)).astype(dtype)[()]

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        z = self._normals(size, n, p)
        _require(np.greater_equal(p, 0) & np.less_equal(p, 1), "p < 0, p > 1 or p is NaN")
        if np.all(np.equal(n, 1)):  # far quicker than SciPy
            return _counts(special.ndtr(np.maximum(-z, -FARTHEST)) < p)
        return _through(stats.binom, True)(z, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._drawn(_through(stats.poisson, True), size, lam)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._drawn(_through(stats.nbinom, True), size, n, p)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self._drawn(_through(stats.geom, True), size, p)

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        total = np.add(ngood, nbad)
        return self._drawn(_through(stats.hypergeom, True), size, total, ngood, nsample)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> np.ndarray:
        """By a binomial for each category but the last."""
        pvals = np.asarray(pvals, float)
        shape = _shape(size, n, pvals[..., 0])
        counts, left = np.zeros((*shape, pvals.shape[-1]), np.int64), np.broadcast_to(n, shape)
        unspent = np.ones(pvals.shape[:-1])
        for category in range(pvals.shape[-1] - 1):
            share = np.clip(pvals[..., category] / np.maximum(unspent, 1e-300), 0, 1)
            counts[..., category] = self.binomial(left, share, shape)
            left, unspent = left - counts[..., category], unspent - pvals[..., category]
        counts[..., -1] = left
        return counts

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        options = np.asarray(a)
        count = options.shape[axis] if options.ndim else int(options)
        weights = np.ones(count) / count if p is None else np.array(p, float)
        valid = weights.shape == (count,) and abs(weights.sum() - 1) < 1e-3
        _require(valid and weights.min() >= 0, "p must be probabilities, one for each option")
        shares = np.minimum(special.ndtr(self._normals(size)), _BELOW_ONE)
        if replace:
            sums = weights.cumsum()
            picked = np.searchsorted(sums / sums[-1], shares, side="right")
        else:
            picked = np.empty(np.shape(shares), np.int64)
            for place, share in np.ndenumerate(shares):
                sums = weights.cumsum()
                picked[place] = np.searchsorted(sums / sums[-1], share, side="right")
                weights[picked[place]] = 0
        return np.take(options, picked, axis) if options.ndim else _counts(picked)

    def permutation(self, x: Any, axis: int = 0) -> np.ndarray:
        values = np.asarray(x) if np.ndim(x) else np.arange(x)
        return values.take(self._order((values.shape[axis],)).argsort(), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
        else:
            x[:] = [x[index] for index in self.permutation(len(x))]

    def spawn(self, n_children: int) -> list[Any]:
        """Its draws are independent, so it can stand for its own children."""
        return [self] * n_children
