"""Each of our moves keeps a distribution, on models with no data, whose draws are exact."""

import dataclasses

import numpy as np
import pymc as pm
import pytest
from scipy import signal
from scipy.sparse import eye_array

from crosscheck.backends import as_target
from crosscheck.moves.chromatic import Together
from crosscheck.moves.continuous import Autoregressive, Hamiltonian, Walk
from crosscheck.moves.funnels import find_funnels
from crosscheck.moves.geometry import Chained, Geometry, Warp
from crosscheck.moves.kernel import Kernel
from crosscheck.moves.marginal import Redraw
from crosscheck.moves.scouts import from_prior
from crosscheck.moves.surface import Surface
from crosscheck.posterior.planning import walk_growth
from crosscheck.stats.memory import Memory, Paths
from crosscheck.stats.tally import Tally

pytestmark = pytest.mark.pymc
MOST_T = 4.5


def centred():
    pm.Normal("theta", pm.Normal("mu"), pm.HalfCauchy("tau", 1), shape=4)


def non_centred():
    pm.Normal("y", pm.Normal("z", shape=3) * pm.LogNormal("tau", 0, 1.5), 0.3)


def allocations():
    z = pm.Categorical("z", pm.Dirichlet("w", np.ones(3)), shape=8)
    pm.Normal("y", pm.Normal("mu", shape=3)[z], 1)


def spike():
    pm.Normal("beta", 0, pm.math.switch(pm.Bernoulli("gamma", 0.3, shape=2), 2, 0.02))


def counts():
    pm.Binomial("seen", pm.Poisson("n", pm.Gamma("rate", 8, 0.5), shape=6), 0.5)
    pm.Multinomial("parts", 12, [0.2, 0.3, 0.5])


def exact(build, count=12_000):
    with pm.Model() as model:
        build()
    surface = Surface(as_target(model))
    (points,) = from_prior(surface, count + 3_000, np.random.default_rng(0))
    return surface, points[:3_000], points[3_000:]


def largest_t(move, surface, points):
    """Of the drift in bounded functions, with the share of points that moved."""
    rng, moved = np.random.default_rng(1), points
    with np.errstate(all="ignore"):
        for _ in range(3):
            moved = move(surface, moved, rng)
    before, after = (np.vstack([p.continuous, p.discrete, p.density]) for p in (points, moved))
    centre = np.median(before, axis=1, keepdims=True)
    scale = np.abs(before - centre).mean(axis=1, keepdims=True)
    before, after = (np.tanh((x - centre) / scale) for x in (before, after))
    change = np.r_[after - before, after**2 - before**2]
    t = change.mean(axis=1) / (change.std(axis=1) + 1e-12) * np.sqrt(len(points))
    return np.abs(t).max(), change.any(axis=0).mean()


@pytest.mark.parametrize(
    ("build", "kinds"),
    [
        (centred, {"Hamiltonian"}),
        (non_centred, {"Hamiltonian"}),
        (allocations, {"Together", "Collapsed"}),
        (spike, {"Relabel"}),
        (counts, {"Together", "Shift"}),
    ],
)
def test_each_fitted_move_keeps_the_distribution(build, kinds):
    surface, fitted, points = exact(build)
    moves = {id(m): m for m in Kernel.fitted(surface, fitted, np.random.default_rng(0)).moves}
    assert kinds <= {type(move).__name__ for move in moves.values()}
    results = [largest_t(move, surface, points) for move in moves.values()]
    assert max(t for t, _ in results) < MOST_T
    assert max(share for _, share in results) > 0.5


@pytest.mark.parametrize("build", [centred, non_centred])
def test_moves_keep_it_in_every_geometry_even_when_fitted_to_wrong_draws(build):
    surface, fitted, points = exact(build)
    wrong, rng = fitted[fitted.continuous[-1] > -0.5], np.random.default_rng(0)
    with np.errstate(all="ignore"):
        warps = find_funnels(surface, wrong, rng)
    assert isinstance(warps[-1], Chained) or build is centred
    for warp in (Warp(), *warps):
        geometry = Geometry.fitted(warp, wrong)
        moves = [kind(geometry, 0.5) for kind in (Hamiltonian, Autoregressive, Walk)]
        for move in filter(None, [*moves, Redraw.fitted(geometry, wrong)]):
            t, share = largest_t(move, surface, points)
            assert t < MOST_T and share > 0.05


def test_a_move_that_lacks_its_ratio_is_seen():
    class Uncorrected(Autoregressive):
        def propose(self, *arguments):
            return super().propose(*arguments)[0], 0

    surface, fitted, points = exact(centred)
    assert largest_t(Uncorrected(Geometry.fitted(Warp(), fitted), 0.3), surface, points)[0] > 10


def test_elements_whose_terms_were_missed_go_one_by_one():
    surface, fitted, points = exact(allocations)
    moves = Kernel.fitted(surface, fitted, np.random.default_rng(0)).moves
    move = next(move for move in moves if isinstance(move, Together))
    blind = dataclasses.replace(move, touches=eye_array(*move.touches.shape, format="csr"))
    t, share = largest_t(blind, surface, points)
    assert t < MOST_T and share > 0.5


def test_an_index_out_of_range_has_no_density_and_costs_no_call(monkeypatch):
    surface, _, points = exact(allocations, 4)
    labels, calls, density = points.discrete.copy(), [], surface.target.log_density
    labels[0] = [0, 2, 3, -4]
    monkeypatch.setattr(surface.target, "log_density", lambda x: calls.append(1) or density(x))
    found = surface.at(points.continuous, labels).density
    assert np.isfinite(found).tolist() == [True, True, False, False]
    assert len(calls) == 1


def chains(correlation, steps=12):
    """(chain, step, column), stationary."""
    noise = np.random.default_rng(0).normal(size=(1_024, steps, len(correlation)))
    noise[:, 1:] *= np.sqrt(1 - np.square(correlation))
    columns = [signal.lfilter([1], [1, -r], noise[..., i]) for i, r in enumerate(correlation)]
    return np.stack(columns, axis=-1)


def test_memory_bounds_what_an_average_keeps_of_its_start():
    for r in (0.3, 0.7, 0.95):
        steps, share = np.arange(1, 13), Memory.of(Paths.of(chains([0, r]))).share
        assert share > np.mean(r**steps)
        assert share == pytest.approx(np.mean(r ** np.abs(steps - steps[:, None])), abs=0.06)


def test_a_slow_direction_is_found_though_every_column_forgets():
    rotation = np.linalg.qr(np.c_[np.ones(16), np.random.default_rng(0).normal(size=(16, 15))])[0]
    paths = Paths.of(chains([0.97] + [0] * 15) @ rotation.T)
    assert paths.shares.max() < 0.2
    assert Memory.of(paths).share > 0.6


def test_a_walk_is_as_long_as_is_needed_and_never_chases_a_sliver():
    def growth(ours):
        return walk_growth((np.array([ours]), np.array([1.0])), 0, False)

    assert growth(0.45) == pytest.approx(2, rel=0.05)
    assert max(map(growth, np.linspace(0.1, 3, 300))) < 13


def test_legs_of_a_walk_add_up_to_the_whole():
    values = chains([0.5, 0.9], steps=36)
    first, second = values[:, :12], values[:, 12:]
    joined, whole = Paths.of(first).continued(Paths.of(second), 2 / 3), Paths.of(values)
    np.testing.assert_allclose(joined.shares, whole.shares)
    one, two, both = (Tally.of(x.reshape(2, -1, 2), 64, None) for x in (first, second, values))
    np.testing.assert_allclose(one.continued(two).means, both.means, atol=1e-10)
