"""Each block ends as balanced, wrong or not auditable. Its study runs more seeds."""

import numpy as np
import pytest
from balance import kernels, targets
from balance.auditing import audited, verdicts
from balance.awkward import AWKWARD
from balance.kernels import HIDDEN, LARGE, SLIGHTLY_WRONG, USUAL
from scipy import stats

import crosscheck as cc

SLOW = {"rare branch", "surrogate steps", "one walk of a scan"}  # left to the study


def quick(group):
    return [name for name in group if name not in SLOW]


def reasons(kernel):
    return " ".join(r.reason for r in audited(**kernel).results.values() if r.verdict == "wrong")


@pytest.mark.parametrize("name", USUAL)
def test_usual_kernels_balance(name):
    for result in audited(**USUAL[name]()).results.values():
        assert result.verdict == "balanced", result.reason
        assert result.error <= 1e-5
        assert result.states >= 10


@pytest.mark.parametrize("name", quick(AWKWARD))
def test_a_right_kernel_is_never_wrong(name):
    for result in audited(**AWKWARD[name](), seed=1).results.values():
        assert result.verdict != "wrong", result.reason
        assert result.verdict == "balanced" or result.reason


@pytest.mark.parametrize("name", SLIGHTLY_WRONG)
def test_an_error_of_one_in_ten_thousand_shows(name):
    audit = audited(**SLIGHTLY_WRONG[name]())
    assert audit.failed
    assert max(meter.calls for meter in audit.meters.values()) <= 2_000


@pytest.mark.parametrize("name", quick(HIDDEN))
def test_a_wrong_kernel_is_never_balanced(name):
    assert verdicts(audited(**HIDDEN[name]())) != {"balanced"}


@pytest.mark.parametrize("name", ["independent draws", "elementwise walk", "mala", "gibbs scan"])
def test_a_large_block_takes_few_calls_an_element(name):
    audit = audited(**LARGE[name](60))
    assert verdicts(audit) == {"balanced"}
    assert audit.meters["step"].calls < 1_200 + 4 * 60


def test_a_draw_is_named_with_its_parameters():
    found = reasons(kernels.conjugate(shape=4 / 4.5))
    assert found.startswith("draws tau from Gamma(shape 4, rate ")
    assert found.endswith("the model's conditional has shape 4.5")


@pytest.mark.parametrize(
    ("kernel", "ending"),
    [
        (kernels.log_walk(jacobians=0), "it lacks the Jacobian of log x"),
        (kernels.scaled_walk(hastings=0), "the ratio lacks the proposal's reverse density"),
        (kernels.scaled_walk(hastings=-1), "densities is upside down"),
        (kernels.walk(power=1.004), "the log ratio is 1.004 times what it should be"),
    ],
)
def test_a_slip_in_a_ratio_is_named(kernel, ending):
    assert reasons(kernel).endswith(ending)


def test_no_slip_is_named_where_none_fits():
    step = kernels.metropolis(
        lambda x: kernels.log_student(x) + np.sin(x) / 10, lambda x, rng: x + rng.normal()
    )
    found = reasons(kernels.case(targets.student(), step))
    assert found.startswith("moves x with a log ratio that is off by")
    assert ":" not in found


def test_a_wrong_latent_is_blamed_with_its_user():
    results = audited(**kernels.latent_scale(shape=2.5)).results
    assert (results["x"].verdict, results["x"].partners) == ("wrong", ["w"])
    assert results["w"].verdict != "balanced"


def test_a_block_declared_to_stand_alone_has_no_redraw_for_an_excuse():
    kernel = USUAL["collapsed draw"]()
    assert audited(**AWKWARD["overwritten"](), standalone=["guess"]).failed
    assert audited(**kernel, standalone=["a"]).failed
    assert not audited(**kernel).failed


def test_a_wishart_draw_by_scipy():
    scale = np.array([[1.0, 0.3], [0.3, 0.5]])

    def log_density(p, data):
        a, b, c = p["w"]
        if min(a, a * c - b**2) <= 0:
            return -np.inf
        return np.log(a * c - b**2) - np.trace(np.linalg.solve(scale, [[a, b], [b, c]])) / 2

    def kernel(freedom):
        def draw(old, rng):
            return stats.wishart.rvs(freedom, scale, random_state=rng)[np.triu_indices(2)]

        return kernels.drawn(cc.Density(log_density, {"w": np.array([5, 1.5, 2.5])}), draw, "w")

    assert verdicts(audited(**kernel(5))) == {"balanced"}
    assert audited(**kernel(5.01)).failed
