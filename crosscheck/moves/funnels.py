"""Finds a posterior's funnels from its density alone, and straightens them.

A scale is an element on which the gradient in others depends exponentially, as log(tau) is for
effects that are N(mu, tau). Those changes of the gradient span the contrasts that it governs, such
as theta - mu. Given the scales, each contrast is taken for normal with the sum of two precisions,
the prior's and the data's, and is standardised by that. This is partial non-centring
(Papaspiliopoulos, Roberts & Sköld 2007), with a weight that follows the scale.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from crosscheck.moves.centring import WarpedSurface, find_centring
from crosscheck.moves.geometry import Chained, Pullback, Warp, least_squares, moments, spread_of
from crosscheck.moves.surface import Points, Surface

PROBES, MOST_FITTED = 24, 1_500  # draws
LEAST_EFFECT = 0.5  # on a log precision, of one posterior sd in the scale
NEGLIGIBLE = 1e-4  # well above the error of a gradient by differences
MOST_SPLIT = 3  # scales of one contrast that may each belong to either precision
# Of the two precisions, at the scales' centre
LOG_RATIOS = np.r_[-40, -20, -13, -9:9.1:1.5, 13, 20, 40][:, None]
EVIDENCE_OF_OFFSET = 30  # in deviance, that a neck closes on some other value than zero
MOST_WORK = 1_000_000  # elements of gradients, in looking for scales


@dataclass(frozen=True)
class Funnel(Warp):
    """Arrays of contrasts are (contrast, ...)."""

    scales: np.ndarray  # their rows
    contrasts: np.ndarray  # (contrast, element)
    directions: np.ndarray  # (element, contrast): each changes one contrast, and no scale
    slopes: np.ndarray  # (2, contrast, scale) of the two log precisions
    offsets: np.ndarray  # (2, contrast, 1)
    means: np.ndarray  # (3, contrast, 1): the weights of `_mean_terms`

    def forward(self, x: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y, (mean, sd, _) = self.contrasts @ x, self._conditional(x)
        return x + self.directions @ ((y - mean) / sd - y), np.log(sd).sum(axis=0)

    def back(self, w: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray, Pullback]:
        u, (mean, sd, (first, second, mixed)) = self.contrasts @ w, self._conditional(w)

        def pull(gradient: np.ndarray) -> np.ndarray:
            along = self.directions.T @ gradient
            by_sd = (along * sd * u + 1) / -2
            slope = (self.means[0] - self.means[1]) * mixed + self.means[2] * (second - first) / 2
            by_mean = along * mixed * slope
            gradient = gradient + self.contrasts.T @ ((sd - 1) * along)
            gradient[self.scales] += self.slopes[0].T @ (first * by_sd + by_mean)
            gradient[self.scales] += self.slopes[1].T @ (second * by_sd - by_mean)
            return gradient

        return w + self.directions @ (mean + sd * u - u), np.log(sd).sum(axis=0), pull

    def _conditional(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        precision, terms = _mean_terms(*np.exp(self.slopes @ x[self.scales] + self.offsets))
        mean = self.means[0] * terms[0] + self.means[1] * terms[1] + self.means[2] * terms[2]
        return mean, 1 / np.sqrt(precision), terms


def _mean_terms(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The precision; each part's share of it; and the term that a non-centred model needs."""
    precision = first + second
    shares = [first / precision, second / precision]
    return precision, [*shares, np.sqrt(shares[0] * shares[1])]


def find_funnels(surface: Surface, draws: Points, rng: np.random.Generator) -> list[Warp]:
    """Ways to straighten them: in the model as it is written, and in its centred form."""
    size = len(draws.continuous)
    cost = size**2 * (1 if surface.has_gradient else 2 * size)
    if size < 2 or cost * (1 if surface.target.batched else 100) > MOST_WORK:
        return []
    found: list[Warp | None] = [_funnel(surface, draws, rng)]
    if centring := find_centring(surface, draws, rng):
        warped = WarpedSurface(surface, centring)
        centred = warped.at(centring.forward(draws.continuous, draws.discrete)[0], draws.discrete)
        funnel = _funnel(warped, centred, rng)
        found.append(funnel and Chained(centring, funnel))
    return list(filter(None, found))


def _funnel(surface: Surface, draws: Points, rng: np.random.Generator) -> Funnel | None:
    """None if no element is a scale."""
    x, spread = draws.continuous, spread_of(draws.continuous)
    governs, exponents = _scales(surface, draws[rng.choice(len(draws), PROBES)], spread)
    scales = np.flatnonzero(governs.any(axis=1))
    governs[:, scales] = False
    scales = scales[governs[scales].any(axis=1)]
    if not len(scales) or (covariance := moments(x)[1]).shape[1] == 1:
        return None
    spans = [_contrasts(surface, draws, j, governs[j], covariance, spread, rng) for j in scales]
    contrasts = _without_repeats(spans, spread)
    if not len(contrasts):
        return None
    members = np.array([_outside(contrasts * spread, span * spread)[1] < 0.01 for span in spans]).T
    fitted = x[:, :: -(-len(draws) // MOST_FITTED)]
    parts = [
        _fit(contrast @ fitted, fitted[scales], exponents[scales] * member)
        for contrast, member in zip(contrasts, members, strict=True)
    ]
    slopes, offsets, means = (np.stack(each, axis=1) for each in zip(*parts, strict=True))
    leaning = covariance @ contrasts.T
    leaning[scales] = 0
    directions = leaning @ np.linalg.inv(contrasts @ leaning)
    return Funnel(scales, contrasts, directions, slopes, offsets[..., None], means[..., None])


def _scales(surface: Surface, probes: Points, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each element (a row) governs each other one, and the exponent with which it does."""
    size, steps = len(spread), np.minimum(spread, 1)
    here = surface.any_gradient(probes.continuous, probes.discrete, spread)
    rates, scatter = np.zeros((2, size, size))
    for rows in np.array_split(np.arange(size), -(-size // 32)):
        shifts = np.diag(steps)[:, rows, None] * np.array([-1, 1])[:, None, None, None]
        shifted = np.moveaxis(probes.continuous[:, None] + shifts, 0, 1).reshape(size, -1)
        there = surface.any_gradient(shifted, np.tile(probes.discrete, 2 * len(rows)), spread)
        behind, ahead = there.reshape(size, 2, len(rows), -1).transpose(1, 2, 0, 3)
        before, after = here - behind, ahead - here  # (shifted, element, probe)
        felt = np.abs(before) * spread[:, None] > NEGLIGIBLE
        growth = np.nan_to_num(np.log(after / before) * felt) / steps[rows, None, None]
        low, rates[rows], high = np.quantile(growth, [0.25, 0.5, 0.75], axis=-1)
        scatter[rows] = np.nan_to_num((high - low) / np.abs(rates[rows]), nan=np.inf)
    # An effect moves its scale's gradient too, but at no steady rate. Under a log link both do.
    governs = (scatter < 0.5) & (2 * scatter + 0.01 < scatter.T)
    governs &= np.abs(rates) * spread[:, None] > LEAST_EFFECT
    pairs = zip(rates, governs, strict=True)
    return governs, np.array([np.median(rate[own]) if own.any() else 0 for rate, own in pairs])


def _contrasts(
    surface: Surface,
    draws: Points,
    scale: np.integer,
    governed: np.ndarray,
    covariance: np.ndarray,
    spread: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Those that the scale governs: of unit variance, and uncorrelated in prior and posterior."""
    probes = draws[rng.choice(len(draws), min(len(draws), 4 * governed.sum() + 8), replace=False)]
    shifted = probes.continuous.copy()
    shifted[scale] += min(spread[scale], 1)
    before, after = (
        surface.any_gradient(x, probes.discrete, spread) for x in (probes.continuous, shifted)
    )
    root = np.linalg.cholesky(covariance[np.ix_(governed, governed)])
    changes = root.T @ (after - before)[governed]
    changes = np.nan_to_num(changes / np.linalg.norm(changes, axis=0))
    axes, sizes, _ = np.linalg.svd(changes, full_matrices=False)
    axes = axes[:, sizes > NEGLIGIBLE * sizes[0]]
    contrasts = np.zeros((axes.shape[1], len(governed)))
    contrasts[:, governed] = np.linalg.solve(root.T, axes).T
    return contrasts


def _without_repeats(spans: list[np.ndarray], spread: np.ndarray) -> np.ndarray:
    """A basis of them all. Local scales go first, as a global one governs their contrasts too."""
    kept = np.empty((0, len(spread)))
    for span in sorted(filter(len, spans), key=len):
        rest = _outside(span * spread, kept * spread)[0]
        mixtures, sizes, _ = np.linalg.svd(rest, full_matrices=False)
        new = sizes > 0.01
        kept = np.vstack([kept, span if new.all() else mixtures[:, new].T @ span])
    return kept


def _outside(rows: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of each row that lies outside a span, and that part's relative length."""
    basis = np.linalg.qr(span.T)[0]
    rest = rows - rows @ basis @ basis.T
    return rest, np.linalg.norm(rest, axis=1) / np.linalg.norm(rows, axis=1)


def _fit(y: np.ndarray, scales: np.ndarray, exponents: np.ndarray) -> tuple[np.ndarray, ...]:
    """One contrast's slopes, offsets and means, by maximum likelihood over a grid."""
    centre, own = np.median(scales, axis=1), np.flatnonzero(exponents)
    movable = own[1:] if len(own) <= MOST_SPLIT else own[:0]
    fits = []
    for moved in itertools.product((False, True), repeat=len(movable)):
        slopes = np.array([exponents, np.zeros_like(exponents)])
        slopes[:, movable[list(moved)]] = slopes[::-1, movable[list(moved)]]
        first, second = np.exp(np.clip(slopes @ (scales - centre[:, None]), -200, 200))
        precision, terms = _mean_terms(first * np.exp(LOG_RATIOS), second)
        root = np.sqrt(precision)
        design = np.stack(terms, axis=1) * root[:, None]
        # A neck nearly always closes on zero. Draws that lack the neck could not place it so well.
        for free, cost in ((slice(1, 3), 0), (slice(0, 3), EVIDENCE_OF_OFFSET / len(y))):
            means = np.zeros((len(LOG_RATIOS), 3))
            means[:, free], variance = least_squares(design[:, free], y * root)
            deviance = np.log(variance) - np.log(precision).mean(axis=1) + cost
            best = np.nan_to_num(deviance, nan=np.inf).argmin()
            offsets = np.r_[LOG_RATIOS[best], 0] - slopes @ centre - np.log(variance[best])
            fits.append((deviance[best], slopes, offsets, means[best]))
    return min(fits, key=lambda fit: fit[0])[1:]
