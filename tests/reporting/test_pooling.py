from dataclasses import replace

import numpy as np
import pytest
from reporting import made_up_runs as made_up
from scipy import integrate, stats

from crosscheck.reporting import pooling


def pools(subjects):
    return pooling.pool_runs(made_up.run(subject) for subject in subjects)


def test_the_evidence_is_the_mixture_that_it_claims_to_be():
    ratios = np.array([1.0, -0.4, 2.2, 9.0])
    total = np.minimum(stats.norm.ppf(stats.t.cdf(ratios, 50)), 3).sum()

    def weighted_bet(bet):
        exponent = bet * total - 4 * (abs(bet) * pooling.ALLOWED_DRIFT + bet**2 / 2)
        return np.exp(exponent) * stats.norm.pdf(bet, scale=pooling.MIXTURE_PRECISION**-0.5)

    expected = integrate.quad(weighted_bet, -10, 10, points=[0])[0]
    assert np.exp(pooling.log_evidence(ratios)[-1]) == pytest.approx(expected)


@pytest.mark.parametrize("drift", [0, pooling.ALLOWED_DRIFT])
def test_looking_every_night_keeps_the_false_alarm_rate(drift):
    ratios = drift + np.random.default_rng(0).standard_t(100, (500, 3, 200))
    flagged = pooling.log_evidence(ratios).max(axis=(1, 2)) >= pooling.log_threshold(3, 0.05)
    assert flagged.mean() < 0.05


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bias_that_no_night_fails_is_flagged_and_measured(sign):
    subjects = [made_up.night(seed, sign * 2.0) for seed in range(25)]
    [pool] = pools(subjects)
    assert {subject.verdict for subject in subjects} == {"pass"}
    assert pool.flagged
    pooled = pool.strongest.pooled
    assert (pooled.quantity, pooled.statistic) == ("mu", "mean")
    assert pooled.error == pytest.approx(made_up.ERROR / 5)
    assert pooled.difference == pytest.approx(sign * 2 * made_up.ERROR, abs=3 * pooled.error)


def test_neither_right_nights_nor_one_wild_night_are_flagged():
    assert not pools(made_up.night(seed) for seed in range(25))[0].flagged
    assert not pools([made_up.night(0, 1000)])[0].flagged


def test_a_repeated_seed_or_repeated_draws_count_once():
    same_seed = [replace(made_up.night(seed, 2), seed=0) for seed in range(5)]
    same_draws = [replace(made_up.night(0, 2), seed=seed) for seed in range(5)]
    for subjects in (same_seed, same_draws):
        assert pools(subjects)[0].strongest.runs == [0]


def test_versions_are_pooled_apart_and_unknown_ones_not_at_all():
    found = pools(made_up.night(i, fingerprint=f) for i, f in enumerate(["a", "b", "a", "", ""]))
    assert [(pool.fingerprint, pool.seeds) for pool in found] == [("a", {0, 2}), ("b", {1})]


@pytest.mark.parametrize(
    ("check", "fresh", "pooled"),
    [
        ("exact", False, True),
        ("agreement", True, True),
        ("agreement", False, False),
        ("published", True, False),
    ],
)
def test_only_errors_that_are_new_each_night_are_pooled(check, fresh, pooled):
    subject = made_up.night(0, check=check, reference_fresh=fresh)
    expected = {(check, q, s) for q in ("mu", "tau") for s in ("mean", "sd")} if pooled else set()
    assert set(pooling.poolable(subject)) == expected


def test_an_inconclusive_check_is_not_pooled():
    subject = made_up.night(0)
    subject.checks[0].verdict = "inconclusive"
    assert not pools([subject])
