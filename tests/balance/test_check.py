"""`balance` as a check: its verdicts, its route to a pass, and its reports."""

import numpy as np
import pytest
import toys
from balance import kernels

import crosscheck as cc
from crosscheck.checks import DEFAULT_CHECKS

ALONE = {"checks": ["balance"], "jobs": 1}
WITH_CHAINS = {"checks": ["balance", "convergence"], "jobs": 1, "resolution": 0.3}


def normal_draw(prior_mean=0.0, copied=False):
    def step(state, data, rng):
        mean, sd = toys.posterior({"y": toys.Y} if copied else data)
        return {"mu": rng.normal(mean + prior_mean * sd**2, sd)}

    return step


def test_it_runs_first_and_sees_what_the_default_checks_cannot():
    options = {"checks": [*DEFAULT_CHECKS, "balance"], "resolution": 0.5, "replicates": 64}
    report = cc.check_kernel(normal_draw(1e-3), toys.normal_model(), jobs=1, **options)
    verdicts = {check.name: check.verdict for check in report.run.subjects[0].checks}
    assert list(verdicts)[:2] == ["sanity", "balance"]
    assert [name for name, verdict in verdicts.items() if verdict == "fail"] == ["balance"]


def test_a_fault_that_only_other_data_show():
    report = cc.check_kernel(normal_draw(copied=True), toys.normal_model(), **ALONE)
    assert report.verdict == "fail"
    assert toys.result(report, "balance").reason.endswith("The observed data do not show it")


def test_each_block_has_a_finding():
    kernel = kernels.conjugate()
    kernel["step"]["again"] = lambda state, data, rng: kernel["step"]["mu"](state, data, np.random)
    findings = toys.result(cc.check_kernel(**kernel, **ALONE), "balance").findings
    assert [(f.quantity, f.verdict) for f in findings] == [
        ("mu", "pass"),
        ("tau", "pass"),
        ("again", "skipped"),
    ]


def test_balance_alone_is_no_pass():
    report = cc.check_kernel(normal_draw(), toys.normal_model(), **ALONE)
    assert toys.result(report, "balance").verdict == "pass"
    assert report.verdict == "inconclusive"


def test_balanced_blocks_and_chains_that_mix_pass():
    report = cc.check_kernel(normal_draw(), toys.normal_model(), **WITH_CHAINS)
    assert report.verdict == "pass"
    assert "passed by balance" in str(report)


def test_it_passes_chains_too_short_for_agreement_only_if_they_are_the_kernels():
    options = {"checks": ["balance", "convergence", "agreement"], "jobs": 1, "max_draws": 4_096}
    model = toys.normal_model()
    options["reference"] = toys.draws_of(toys.normal_sampler(), model)
    assert cc.check_kernel(normal_draw(), model, **options).verdict == "pass"
    both = cc.Problem(model, toys.normal_sampler(), kernel=normal_draw())
    assert cc.check(both, **options).verdict == "inconclusive"


def test_a_balanced_kernel_that_skips_states_does_not_pass():
    report = cc.check_kernel(**kernels.on_counts(lambda k, r: k + r.choice([-2, 2])), **WITH_CHAINS)
    assert toys.result(report, "balance").verdict == "pass"
    assert report.verdict == "fail"


def test_a_chain_that_is_slow_to_arrive_is_audited_in_the_posterior():
    model = cc.Density(lambda p, d: -((p["x"] - 300) ** 2) / 2, {"x": 0.0})
    step = kernels.metropolis(lambda x: -((x - 300) ** 2) / 2, lambda x, r: x + r.normal(0, 0.5))
    reference = {"x": np.random.default_rng(0).normal(300, 1, (2, 500))}
    report = cc.check_kernel(step, model, reference=reference, **ALONE)
    assert toys.result(report, "balance").reason == "every block balances"


@pytest.mark.parametrize(
    "kernel", [kernels.conjugate(shape=0.9), kernels.log_walk(0), kernels.spin_scan(2, field=0.3)]
)
def test_the_page_plots_a_fault_and_keeps_names_as_text(kernel, tmp_path):
    blocks = kernel["step"] if isinstance(kernel["step"], dict) else {"step": kernel["step"]}
    named = {f"<script>{name}": step for name, step in blocks.items()}
    cc.check_kernel(named, kernel["model"], **ALONE).save(tmp_path / "report")
    page = (tmp_path / "report" / "report.html").read_text()
    assert page.count('aria-label="&lt;script&gt;') == 2
    assert not any(name in page for name in named)


@pytest.mark.pymc
def test_both_faults_of_the_uncorrected_rugby_walk_are_named():
    result = toys.result(cc.check(cc.builtin("rugby-uncorrected"), **ALONE), "balance")
    assert result.details["blamed"] == ["attack", "defence"]
    assert "lacks the proposal's reverse density" in result.reason
    assert "recentred" in result.reason


@pytest.mark.pymc
@pytest.mark.parametrize("name", ["normal-walk", "pumps-gibbs", "epil-walk", "rugby-walk"])
def test_each_simple_scheme_balances(name):
    result = toys.result(cc.check(cc.builtin(name), **ALONE), "balance")
    assert result.reason == "every block balances"
