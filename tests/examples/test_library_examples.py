"""The examples for other libraries pass at the default resolution, and fail with a slip planted."""

from pathlib import Path

import pytest

import crosscheck as cc

EXAMPLES = Path(__file__).parents[2] / "examples"
OF_DRAWS = {"sanity", "convergence", "agreement", "drift", "score"}
# example: (the libraries it needs, the checks that simulate, a right piece of it, and a slip)
CASES = {
    "numpyro_hmc_gibbs": (["numpyro"], {"sbc"}, "effects @ effects / 2", "effects @ effects"),
    "blackjax_kernel": (["numpyro", "blackjax"], {"sbc", "invariance"}, "+ jacobian ", ""),
    # Bambi's priors are scaled by the data, so none can be simulated.
    "bambi_model": (["bambi"], set(), "len(y) - 1", "len(y) + 1"),
}
each_example = pytest.mark.parametrize(
    "example",
    ["numpyro_hmc_gibbs", "blackjax_kernel", pytest.param("bambi_model", marks=pytest.mark.pymc)],
)


def checked(example, with_slip):
    libraries, _, right, slip = CASES[example]
    for library in libraries:
        pytest.importorskip(library)
    path = EXAMPLES / f"{example}.py"
    source, names = path.read_text(), {"__name__": example}
    assert source.count(right) == 1
    exec(compile(source.replace(right, slip) if with_slip else source, path, "exec"), names)
    return names["check"](jobs=1) if "check" in names else cc.check(names["problem"], jobs=1)


@each_example
def test_passes(example):
    report = checked(example, with_slip=False)
    assert report.verdict == "pass", report
    assert report.run.settings["resolution"] == 0.1
    passed = {check.name for check in report.run.subjects[0].checks if check.verdict == "pass"}
    assert passed == OF_DRAWS | CASES[example][1]


@each_example
def test_fails_with_a_slip(example):
    report = checked(example, with_slip=True)
    assert report.verdict == "fail", report
    failed = {check.name for check in report.run.subjects[0].checks if check.verdict == "fail"}
    assert "sanity" not in failed  # as it would be for a crash
