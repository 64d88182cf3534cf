"""The array-only layer, against known values and by simulation."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from crosscheck.stats.betting import BETS, PairedSums
from crosscheck.stats.contrast import Contrast, Evidence
from crosscheck.stats.convergence import diagnose
from crosscheck.stats.estimates import MEAN, SD, estimate
from crosscheck.stats.ranks import Uniformity, histogram, rank_among, serial_correlations
from crosscheck.stats.tails import choose_measures, pareto_shape
from crosscheck.stats.tally import Grid, Tally, batch_means, merged, product_means

seeded = settings(derandomize=True, max_examples=20, deadline=None, database=None)


def estimates_of(draws, grid):
    return estimate(Tally.of(draws, 64, grid), grid)


def contrast_of(ours, theirs):
    grid = Grid.from_pilot(theirs.reshape(-1, theirs.shape[-1]))
    first, second = estimates_of(ours, grid), estimates_of(theirs, grid)
    return Contrast.between(first, second, choose_measures(grid, second, theirs).usable)


def slow_chains(rng, correlation, shape):
    noise = rng.normal(size=shape) * np.sqrt(1 - correlation**2)
    noise[:, 0] = rng.normal(size=noise[:, 0].shape)
    return signal.lfilter([1], [1, -correlation], noise, axis=1)


def varied(seed):
    rng, shape = np.random.default_rng(seed), (4, 1_024)
    columns = [rng.normal(size=shape), rng.gamma(1, size=shape), rng.poisson(1, shape)]
    return np.stack([*columns, rng.standard_cauchy(shape)], axis=-1)


def test_batches_give_the_moments_of_the_whole():
    draws = varied(0)[:, :1_000, :3] + 1e6  # in batches of 15 and of 16
    grid = Grid.from_pilot(varied(1)[0, :, :3])
    found, flat = estimates_of(draws, grid), draws.reshape(-1, 3)
    np.testing.assert_allclose(grid.centre + grid.scale * found.value[MEAN], flat.mean(axis=0))
    np.testing.assert_allclose(grid.scale * np.exp(found.value[SD]), flat.std(axis=0), rtol=1e-6)
    np.testing.assert_allclose(found.kurtosis, stats.kurtosis(flat, fisher=False), rtol=1e-5)


def test_a_batch_may_be_tallied_in_parts():
    draws, grid = varied(0)[0], Grid.from_pilot(varied(1)[0])
    whole = merged(batch_means(draws, 32, grid), np.full((4, 8), 32))
    np.testing.assert_allclose(whole, batch_means(draws, 4, grid))


def test_products_are_tallied_like_any_other_column():
    draws, pairs = varied(0)[0], np.array([[0, 0, 3], [1, 2, 1]])
    expected = batch_means(draws[:, pairs[0]] * draws[:, pairs[1]], 4, None)
    np.testing.assert_allclose(product_means(draws, pairs, 4), expected)


def test_serial_correlations_are_those_of_ranks_and_of_folded_ranks():
    draws = varied(0)[:, :63]
    ranks = stats.rankdata(draws, axis=1) - 32
    for found, series in zip(
        np.split(serial_correlations(draws), 2), (ranks, abs(ranks)), strict=True
    ):
        series = series - series.mean(axis=1, keepdims=True)
        for lag in (1, 2):
            lagged = (series[:, lag:] * series[:, :-lag]).sum(axis=1)
            np.testing.assert_allclose(found[lag - 1], lagged / (series**2).sum(axis=1), atol=1e-12)


@pytest.mark.parametrize("correlation", [-0.7, 0.0, 0.9, 0.99])
def test_errors_follow_the_autocorrelation(correlation):
    draws = slow_chains(np.random.default_rng(0), correlation, (4, 8_192, 100))
    tau = estimates_of(draws, Grid.from_pilot(draws[0])).tau[MEAN].mean()
    assert 0.95 < tau / ((1 + correlation) / (1 - correlation)) < 1.6


@pytest.mark.parametrize("shape", [stats.norm(), stats.gamma(0.3), stats.t(3), stats.poisson(0.05)])
@pytest.mark.parametrize("correlation", [0.8, -0.7])
def test_p_values_of_equal_distributions_are_not_too_small(shape, correlation):
    rng = np.random.default_rng(1)
    ours = shape.ppf(stats.norm.cdf(slow_chains(rng, correlation, (4, 1_024, 100))))
    contrast = contrast_of(ours, shape.rvs((4, 4_096, 100), random_state=rng))
    assert (contrast.p_value[contrast.tested] < 0.01).mean() < 0.02


@seeded
@given(st.integers(0, 999), st.integers(-30, 30), st.integers(-1_000, 1_000))
def test_units_do_not_matter(seed, exponent, offset):
    ours, theirs = varied(seed), varied(seed + 1)
    moved = contrast_of((ours + offset) * 2.0**exponent, (theirs + offset) * 2.0**exponent)
    np.testing.assert_allclose(moved.t, contrast_of(ours, theirs).t, atol=1e-5)


@seeded
@given(st.integers(0, 999), st.permutations(range(4)), st.permutations(range(4)))
def test_the_order_of_chains_and_of_parameters_does_not_matter(seed, chains, columns):
    ours, theirs = varied(seed), varied(seed + 1)
    shuffled = contrast_of(ours[chains][..., columns], theirs[chains[::-1]][..., columns])
    np.testing.assert_allclose(shuffled.t, contrast_of(ours, theirs).t[:, columns], atol=1e-8)


@pytest.mark.parametrize(("law", "shape"), [(stats.expon(), 0), (stats.pareto(3), 1 / 3)])
def test_the_tails_shape_is_estimated(law, shape):
    draws = law.rvs((20_000, 30), random_state=np.random.default_rng(0))
    assert pareto_shape(draws).mean() == pytest.approx(shape, abs=0.04)


def test_only_a_repeated_difference_in_one_direction_convicts():
    def convicted(*rounds):
        evidence, ones = Evidence(1e-3, 8, independent=True), np.ones((1, 2))
        for t in rounds:
            evidence.update(Contrast(np.array([t]), ones / 2, ones / 2, 200 * ones, ones > 0))
        return evidence.failed

    assert convicted([6, 0], [6, 0])
    assert not convicted([60, 0])
    assert not convicted([6, 0], [-6, 0])
    assert not convicted([6, 0], [0, 6])
    assert not convicted([6, 0], [3, 0])


@pytest.mark.parametrize("length", [1_024, 333])
def test_diagnostics_equal_arvizs(length):
    slow = slow_chains(np.random.default_rng(0), 0.9, (4, 1_024, 1))
    draws = np.concatenate([varied(0), slow * [[[1]], [[1]], [[1]], [[3]]]], axis=2)[:, :length]
    found, values = diagnose(draws), np.moveaxis(draws, -1, 0)
    np.testing.assert_allclose(found.r_hat, array_stats.rhat(values))
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(values, method="bulk"))
    np.testing.assert_allclose(found.ess_tail, array_stats.ess(values, method="tail", prob=0.05))


def test_chains_with_more_batches_are_joined_to_those_with_fewer():
    draws = varied(0)[..., :3]
    joined = Tally.joined([Tally.of(draws[:1], 16, None), Tally.of(draws[1:2], 4, None)])
    np.testing.assert_allclose(joined.means, [batch_means(chain, 4, None) for chain in draws[:2]])


def test_tiny_and_constant_chains_get_no_free_ess():
    slow = slow_chains(np.random.default_rng(0), 0.99, (4, 1_000, 1))
    found = diagnose(np.concatenate([slow, 1e-18 * slow, 0 * slow], axis=2))
    assert found.ess_bulk[0] == pytest.approx(found.ess_bulk[1])
    assert found.ess_tail[0] == pytest.approx(found.ess_tail[1])
    assert not found.converged.any()


def test_discrete_ranks_are_rejected_no_more_often_than_alpha():
    rng = np.random.default_rng(0)
    values = rng.poisson(0.7, (200, 16, 1_000))
    counts = histogram(rank_among(values[:, 0], values[:, 1:], rng), 16)
    assert 0 < sum(Uniformity(row[None]).rejected(0.05).item() for row in counts) <= 50


@pytest.mark.parametrize("value", [0.0, 0.3, np.inf, -np.inf, np.nan])
def test_ties_are_broken_evenly_whatever_the_value(value):
    draws = np.tile([value, value * (1 + 1e-15), value * (1 - 1e-15)], (400, 1))[..., None]
    ranks = rank_among(np.full((400, 1), value), draws, np.random.default_rng(0))
    assert histogram(ranks, 4).min() > 70


def test_the_band_and_the_verdict_agree():
    for excess in range(120):
        counts = np.full((1, 4), 250) + np.array([excess, 0, 0, -excess])
        test = Uniformity(counts, unranked=7)
        low, high = np.array(test.band(test.edges, 0.01))
        outside = ((test.cumulative < low) | (test.cumulative > high)).any()
        assert outside == test.rejected(0.01).item()
    assert outside


def test_the_bets_never_gain_on_average_however_skewed_the_differences():
    for low, high in [(-2, 2), (-2, 0.01), (-0.01, 2), (-0.3, 0.1)]:
        weights = np.array([high, -low]) / (high - low)
        evidence = [np.exp(PairedSums.of(np.array([[d]])).log_evidence) for d in (low, high)]
        assert weights @ evidence <= 1
    assert np.abs(BETS).max() < 0.5


def test_the_stated_drift_is_detected():
    rng, threshold = np.random.default_rng(0), np.log(1e4)
    drift = PairedSums.of(rng.normal(0, 0.3, (5_000, 1))).detectable_drift(threshold)
    runs = 0.3 * rng.normal(drift, 1, (400, 5_000, 1))
    assert 0.91 < np.mean([PairedSums.of(run).log_evidence > threshold for run in runs]) < 0.99
