"""What a slow part of a chain's autocorrelation may add to the error of its mean.

A part with 5% of the variance and a memory of 300 draws hardly shows between neighbouring batches,
yet it multiplies the mean's variance by 30. So batch means are modelled as noise plus an
Ornstein-Uhlenbeck part of unknown memory and size, and each such model is weighed by the cosine
transform of the chains (Whittle 1953; Müller 2014). The error is then a mixture over the models.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy  # its parts load on use, so never in a worker

# The variance of the mean that the slow part gives, over that which the noise gives
RATIOS = 2.0 ** np.arange(-1, 16)
# Before the other quantities have spoken. Set so that a part which the chains barely show, the
# worst case, convicts about as often as alpha allows.
NO_SLOW_PART = 0.85
POOLING_STEPS = 4


@dataclass(frozen=True)
class SlowParts:
    """Arrays are (model, statistic, quantity). The first model has no slow part."""

    weights: np.ndarray
    variances: np.ndarray  # of the mean
    dof: int  # given the model

    @classmethod
    def of(cls, series: np.ndarray) -> SlowParts:
        """`series` is (chain, batch, statistic, quantity)."""
        chains, batches, *shape = series.shape
        centred = np.nan_to_num(series - series.mean(axis=(0, 1)), posinf=0, neginf=0)
        waves = scipy.fft.dct(centred.reshape(chains, batches, -1), axis=1, norm="ortho")
        # One or two chains cannot tell a memory as long as they are from a shift.
        spectra = _spectra(batches, batches if chains > 2 else chains * batches / 8)
        counts = np.r_[chains - 1, np.full(batches - 1, chains)]
        dof = max(int(counts.sum()), 1)
        noise = (1 / spectra) @ np.einsum("cb...,cb...->b...", waves, waves) / dof
        varies = noise[0] > 1e-28
        logs = -dof / 2 * np.log(np.where(varies, noise, 1))
        logs -= varies * (np.log(spectra) @ counts)[:, None] / 2
        likelihoods = np.exp(logs - logs.max(axis=0)).reshape(-1, *shape)
        variances = noise * spectra[:, :1] / (chains * batches)
        return cls(_pooled(likelihoods), variances.reshape(-1, *shape), dof)

    def as_one(self) -> tuple[np.ndarray, np.ndarray]:
        """The variance and degrees of freedom of a t distribution much like the mixture."""
        logs = np.log(np.maximum(self.variances, 1e-300))
        centre = np.einsum("m...,m...->...", self.weights, logs)
        scatter = np.einsum("m...,m...->...", self.weights, (logs - centre) ** 2)
        return np.exp(centre), np.maximum(1 / (scatter / 2 + 1 / self.dof), 2)


@lru_cache(16)
def _spectra(batches: int, longest_memory: float) -> np.ndarray:
    """(model, cosine): the variance of each cosine's coefficient, where the noise gives 1."""
    cosines = scipy.fft.dct(np.eye(batches), axis=0, norm="ortho")
    spectra = [np.ones(batches)]
    for memory in longest_memory / 2.0 ** np.arange(max(np.log2(longest_memory), 0) + 1):
        correlations = scipy.linalg.toeplitz(np.exp(-np.arange(batches) / memory))
        shape = np.vecdot(cosines @ correlations, cosines)
        spectra += [1 + ratio * shape / shape[0] for ratio in RATIOS]
    return np.array(spectra)


def _pooled(likelihoods: np.ndarray) -> np.ndarray:
    """Weights under a prior learnt from the other quantities, by empirical Bayes.

    So a chance wave in one of a thousand quantities is not taken for a slow part, and a slow part
    that most of them show is expected in the rest.
    """
    models = len(likelihoods)
    base = np.r_[NO_SLOW_PART, np.full(models - 1, (1 - NO_SLOW_PART) / (models - 1))][:, None]
    prior = base
    for _ in range(POOLING_STEPS):
        weights = likelihoods * prior[:, None]
        weights /= weights.sum(axis=0)
        votes = weights.mean(axis=1)
        prior = base + np.maximum(votes.sum(axis=1, keepdims=True) - votes, 0)
    return weights
