import functools
import pickle
from pathlib import Path

import numba
import numpy as np
import pytest
from samplers import observed

from reference_samplers import driver, epil, normal, pumps, rugby
from reference_samplers.inputs import Fields
from reference_samplers.normal.tuned import conjugate

SEASON, MOTHS, PUMPS = observed.season_2014(), observed.moths(), observed.pump_failures()


def sample(sampler, data, draws=200, seed=0):
    return sampler.sample(data, draws, np.random.default_rng(seed))


def replicated(data, size):
    return {name: np.broadcast_to(values, (size, *values.shape)) for name, values in data.items()}


def test_a_seed_fixes_the_draws_across_pickling_and_batches(monkeypatch):
    first = sample(rugby.sampler(), SEASON)
    monkeypatch.setattr(driver, "_NUMBERS_PER_CALL", 500)
    np.testing.assert_equal(
        sample(pickle.loads(pickle.dumps(rugby.sampler())), SEASON).draws, first.draws
    )
    assert (sample(rugby.sampler(), SEASON, seed=1).draws["mu"] != first.draws["mu"]).all()


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, float])
def test_number_types_change_nothing_and_compile_nothing(dtype):
    expected = sample(rugby.sampler(), SEASON).draws
    compiled = len(driver._sweep.signatures), driver._compiled_block.cache_info().misses
    data = {name: values.astype(dtype) for name, values in SEASON.items()}
    for values in data.values():
        values.flags.writeable = False
    np.testing.assert_equal(sample(rugby.sampler(rugby.Priors(0, 10)), data).draws, expected)
    assert (len(driver._sweep.signatures), driver._compiled_block.cache_info().misses) == compiled


def test_step_many_leaves_its_inputs_and_other_variables_alone():
    sampler = rugby.sampler()
    states = sample(sampler, SEASON, 5).draws
    saved = {name: values.copy() for name, values in states.items()}
    moved = sampler.step_many("variances", states, replicated(SEASON, 5), np.random.default_rng(0))
    np.testing.assert_equal(states, saved)
    assert {name for name in moved if (moved[name] != saved[name]).any()} == {"sd_att", "sd_def"}


@functools.wraps(conjugate)
def disguised(state, data, priors, rng):
    state[0] = 7.0
    return 0.25


def failing(state, data, priors, rng):
    raise ArithmeticError("from a block")


def test_a_replacement_runs_even_under_the_name_of_a_cached_block():
    sampler = normal.known_sampler()
    sample(sampler, MOTHS)
    chain = sample(sampler.replace(mu=numba.njit(disguised)), MOTHS)
    assert set(chain.draws["mu"]) == {7.0}
    assert chain.acceptance == {"mu": 0.25}
    assert sample(sampler, MOTHS).draws["mu"].min() > 15


def test_a_simple_block_is_kept_on_disk_and_a_replacement_is_not():
    sampler = pumps.sampler(scheme="gibbs").replace(beta=named_beta)
    sample(sampler, PUMPS)
    folder = Path(numba.config.CACHE_DIR or Path(driver.__file__).with_name("__pycache__"))
    assert list(folder.glob("*.gibbs.walk_alpha-*.compiled"))
    assert not list(folder.glob("*named_beta*"))


def flat_beta(state: Unimported, data, priors, rng):  # noqa: F821
    state[pumps.BETA] = state[pumps.THETA + 1]
    return 1.0


def named_beta(state: pumps.State, data, priors, rng):
    return pumps.State(state.alpha, state.theta[1], state.theta), 1.0


def quoted_beta(state: "pumps.State", data: Unimported, priors, rng):  # noqa: F821, UP037
    return pumps.State(state.alpha, state.theta[1], state.theta), 1.0


@pytest.mark.parametrize("block", [flat_beta, named_beta, quoted_beta])
def test_a_replacement_takes_a_flat_or_a_named_state(block):
    draws = sample(pumps.sampler(scheme="gibbs").replace(beta=block), PUMPS).draws
    np.testing.assert_equal(draws["beta"], draws["theta"][:, 1])


@pytest.mark.parametrize(
    ("model", "scheme", "data"),
    [
        (normal, "walk", MOTHS),
        (pumps, "gibbs", PUMPS),
        (epil, "walk", observed.seizures()),
        (rugby, "walk", SEASON),
        (rugby, "uncorrected", SEASON),
    ],
)
def test_a_simple_block_is_pure_and_makes_the_same_move_in_plain_python(model, scheme, data):
    sampler = model.sampler(scheme=scheme)
    prepared = sampler.layout.prepare(sampler.layout.read(Fields(data))[0], 0, sampler.priors)
    states = sample(sampler, data, 5).draws
    for name, block in sampler.blocks.items():
        moved = sampler.step_many(name, states, replicated(data, 5), np.random.default_rng(1))
        rng = np.random.default_rng(1)
        for row in range(5):
            state = model.State(**{key: values[row].copy() for key, values in states.items()})
            new, _ = block(state, prepared, sampler.priors, rng)
            for key in states:
                np.testing.assert_allclose(getattr(new, key), moved[key][row], atol=1e-12)
                np.testing.assert_equal(getattr(state, key), states[key][row])


def test_an_error_in_a_block_reaches_the_caller():
    with pytest.raises(ArithmeticError, match="from a block"):
        sample(normal.known_sampler().replace(mu=failing), MOTHS)


def test_summary():
    chain = sample(pumps.sampler(), PUMPS)
    table, theta = chain.summary(), chain.draws["theta"][:, 9]
    assert list(table.index) == ["alpha", "beta", *(f"theta[{i}]" for i in range(10))]
    expected = [theta.mean(), theta.std(ddof=1), *np.quantile(theta, [0.025, 0.5, 0.975])]
    assert list(table.loc["theta[9]"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (normal, {}, "y is missing"),
        (normal, {"y": []}, "y is empty"),
        (normal, {"y": ["1"]}, "real numbers"),
        (normal, {"y": [1, np.nan]}, "finite"),
        (normal, {"y": [[1, 2]]}, "1 dimension"),
        (normal, {"y": [2, 2]}, "improper"),
        (pumps, {"x": [-1], "t": [1]}, "whole numbers"),
        (pumps, {"x": [0.5], "t": [1]}, "whole numbers"),
        (pumps, {"x": [np.inf], "t": [1]}, "whole numbers"),
        (pumps, {"x": [1], "t": [0]}, "positive"),
        (epil, {"y": [1, 2], "X": [[1]], "group": [0, 0]}, "equal numbers of rows"),
        (rugby, SEASON | {"away_team": SEASON["home_team"]}, "cannot play itself"),
        (rugby, SEASON | {"n_teams": 5}, "at least 6"),
    ],
)
def test_bad_data_are_refused(model, data, message):
    with pytest.raises(ValueError, match=message):
        sample(model.sampler(), data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: normal.sampler(normal.Priors(mu_sd=0)), "prior mu_sd"),
        (lambda: rugby.sampler(rugby.Priors(mu_mean=np.nan)), "prior mu_mean"),
        (lambda: rugby.sampler(rugby.Priors(var_scale=1e6)), "var_scale must be at most"),
        (lambda: pumps.sampler(normal.Priors()), "pumps.Priors"),
        (lambda: epil.sampler(scheme="gibbs"), "unknown scheme"),
        (lambda: rugby.sampler().replace(defense=failing), "unknown block"),
        (lambda: sample(normal.sampler(), MOTHS, draws=0), "draws must be"),
        (lambda: normal.sampler().sample(MOTHS, 1, 0), "Generator"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("pumps_in_state", "rows", "message"), [(9, 3, "shape"), (10, 2, "axis")])
def test_step_many_refuses_mismatched_shapes(pumps_in_state, rows, message):
    states = {"alpha": np.ones(3), "beta": np.ones(3), "theta": np.ones((3, pumps_in_state))}
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=message):
        pumps.sampler().step_many("collapsed", states, replicated(PUMPS, rows), rng)
