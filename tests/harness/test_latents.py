import json
import re

import numpy as np
import pymc as pm
import pytest
from augmented import (
    Kernel,
    accepts,
    batched,
    collapsed,
    half_cauchy,
    lifted,
    log_density,
    mixture,
    model_of,
    persistent_momentum,
    probit,
    pseudo_marginal,
    slice_sampler,
    starting,
    student,
    tuned_at_the_start,
    two_layers,
    unpacking,
    walked_weights,
)

import crosscheck as cc

pytestmark = pytest.mark.pymc

RIGHT = {
    "read before it is drawn": half_cauchy,
    "with no init": lambda: half_cauchy().without_init(),
    "drawn first": lambda: half_cauchy().ordered("xi", "tau", "mu").without_init(),
    "one function": lambda: half_cauchy().joined("mu", "tau", "xi"),
    "one block of two": lambda: half_cauchy().joined("tau", "xi"),
    "an init that ignores params": lambda: Kernel(
        model_of("scale"), half_cauchy().blocks, starting(mu=0.0, tau=1.0, xi=1.0)
    ),
    "batched": batched,
    "probit": probit,
    "probit as one function": lambda: probit().joined("z", "beta"),
    "student": student,
    "metropolis": walked_weights,
    "two layers": two_layers,
    "mixture": mixture,
    "collapsed": collapsed,
    "slice": slice_sampler,
    "momentum": persistent_momentum,
    "lifted": lifted,
    "pseudo-marginal": pseudo_marginal,
    "step size": tuned_at_the_start,
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_passes_whatever_init_gives(name):
    invariance = RIGHT[name]().check(standalone=True)
    assert (invariance.verdict, invariance.details["blamed"]) == ("pass", [])


def test_a_collapsed_draw_passes_though_it_looks_up_what_it_integrates_out():
    assert unpacking(collapsed()).check(replicates=8_000).verdict == "pass"


@pytest.mark.parametrize(
    ("kernel", "blamed"),
    [
        (half_cauchy("mu"), ["mu"]),
        (half_cauchy("tau"), ["tau", "xi"]),
        (half_cauchy("xi").without_init(), ["tau", "xi"]),
        (unpacking(half_cauchy("mu")), ["mu"]),
        (half_cauchy("mu").joined("tau", "xi"), ["mu"]),
        (half_cauchy("tau").joined("tau", "xi"), ["joined"]),
        (half_cauchy("xi").joined("mu", "tau", "xi"), []),
        (batched("xi"), ["tau", "xi"]),
        (probit("z"), ["beta", "z"]),
        (student("variance"), ["variance", "w"]),
        (walked_weights("w"), ["mu", "variance", "w"]),
        (mixture("z"), ["means", "z"]),
        (collapsed("mu"), ["effects", "mu"]),
        (slice_sampler("height"), ["height", "mu"]),
        (persistent_momentum("refresh"), ["leap", "refresh"]),
        (tuned_at_the_start("step"), []),
    ],
)
def test_a_fault_is_found_and_located(kernel, blamed):
    invariance = kernel.check()
    assert (invariance.verdict, invariance.details["blamed"]) == ("fail", blamed)
    assert ("look alike" in invariance.reason) == (len(blamed) > 1)


@pytest.mark.parametrize("check", ["two_sample", "rank"])
@pytest.mark.parametrize(("fault", "verdict"), [("", "pass"), ("tau", "fail")])
def test_the_other_tests_of_a_kernel_draw_the_latents_too(check, fault, verdict):
    kernel = Kernel(model_of("scale"), half_cauchy(fault).blocks, starting(xi=0.01))
    assert kernel.check(check, reversible=True, steps=1, replicates=4_000).verdict == verdict


def creeping(fault=""):
    """Right, but its latent moves too slowly to forget `init`."""

    def tau(s, d, rng):
        s = s | half_cauchy().blocks["tau"](s, d, rng)
        step, rate = 1e-3 * rng.normal(), 1 + s["tau"] ** -2.0
        taken = accepts(-step - rate / s["xi"] * np.expm1(-step), rng)
        return s | {"xi": s["xi"] * np.exp(step * taken)}

    blocks = {"mu": half_cauchy(fault).blocks["mu"], "tau": tau}
    return Kernel(model_of("scale"), blocks, starting(xi=0.01))


@pytest.mark.parametrize("check", ["invariance", "two_sample", "rank"])
def test_a_latent_that_cannot_be_drawn_fails_no_one(check):
    outcome = creeping().check(check, reversible=["tau"])
    assert outcome.verdict == "skipped"
    assert "block of its own" in outcome.reason


@pytest.mark.parametrize(("fault", "verdict"), [("", "skipped"), ("mu", "fail")])
def test_the_blocks_that_do_not_read_it_are_still_tested(fault, verdict):
    invariance = creeping(fault).check(standalone=True, replicates=16_000)
    assert (invariance.verdict, invariance.details["blamed"]) == (verdict, [fault] * bool(fault))


@pytest.mark.parametrize(("slip", "verdict"), [("", "pass"), ("kept", "fail"), ("-inf", "pass")])
def test_a_cache_that_is_written_wrongly_fails_and_one_that_starts_wrongly_does_not(slip, verdict):
    def step(s, d, rng):
        new = s["mu"] + rng.normal()
        if accepts((density := log_density(new, d)) - s["density"], rng):
            return {"mu": new, "density": density}
        return {"density": density} if slip == "kept" else {}

    def init(p, d, rng):
        return {"density": -np.inf if slip == "-inf" else log_density(p["mu"], d)}

    assert Kernel(model_of("mean"), step, init).check().verdict == verdict


@pytest.mark.parametrize("always_moves", [False, True])
def test_a_cache_that_one_function_leaves_stale_is_not_taken_for_a_latent(always_moves):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b"), 0.5, observed=1.0)

    def step(s, d, rng):
        a = rng.normal(0.8 * (d["y"] - s["fit"] + s["a"]), 0.2**0.5)
        moves = always_moves or rng.random() < 0.5
        b = 1.6 * (d["y"] - a) - s["b"] if moves else s["b"]  # reflected about its conditional mean
        return {"a": a, "b": b, "fit": a + s["b"]}

    invariance = Kernel(model, step, lambda p, d, rng: {"fit": p["a"] + p["b"]}).check()
    assert invariance.verdict == "fail"
    assert "under several sweeps" in invariance.reason


def tempering(power=0.75):
    """`init` starts the hot copy at mu, and a swap hands mu's value to it."""

    def walk(name, heat):
        def block(s, d, rng):
            new = s[name] + rng.normal() / heat**0.5
            taken = accepts(heat * (log_density(new, d) - log_density(s[name], d)), rng)
            return {name: new} if taken else {}

        return block

    def swap(s, d, rng):
        taken = accepts(power * (log_density(s["hot"], d) - log_density(s["mu"], d)), rng)
        return {"mu": s["hot"], "hot": s["mu"]} if taken else {}

    blocks = {"cold": walk("mu", 1), "hot": walk("hot", 0.25), "swap": swap}
    return Kernel(model_of("mean"), blocks, lambda p, d, rng: {"hot": p["mu"]})


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(("power", "verdict"), [(0.75, "pass"), (0.25, "fail")])
def test_a_tempered_copy_is_not_taken_for_a_cache(joined, power, verdict):
    kernel = tempering(power).joined("cold", "hot", "swap") if joined else tempering(power)
    assert kernel.check().verdict == verdict


def test_a_cache_that_lags_a_whole_step_fails():
    def step(s, d, rng):
        new = s["mu"] + rng.normal()
        taken = accepts(log_density(new, d) - s["density"], rng)
        return {"mu": new, "density": log_density(s["mu"], d)} if taken else {}

    kernel = Kernel(model_of("mean"), step, lambda p, d, rng: {"density": log_density(p["mu"], d)})
    assert kernel.check().verdict == "fail"


def test_labels_that_sometimes_match_init_are_not_taken_for_a_cache():
    def init(p, d, rng):
        return {"z": np.abs(d["y"][:, None] - p["means"]).argmin(1)}

    kernel = mixture().joined("means", "z")
    assert Kernel(kernel.model, kernel.blocks, init).check().verdict in ("pass", "skipped")


def test_the_lead_in_is_counted_in_the_sweeps():
    calls = []

    def counted(block):
        return lambda s, d, rng: calls.append(1) or block(s, d, rng)

    kernel = half_cauchy()
    blocks = {name: counted(block) for name, block in kernel.blocks.items()}
    sweeps = Kernel(kernel.model, blocks, kernel.init).check().sweeps
    assert 0 <= len(calls) / 3 - sweeps < 0.05 * sweeps  # the rest is the first call


def test_an_entry_that_no_block_can_draw_is_named():
    with pytest.raises(cc.InputError, match=r"state\['w'\].*`init`"):
        two_layers().without_init().check()


def test_a_key_that_the_data_lack_is_not_taken_for_a_latent():
    kernel = Kernel(model_of("mean"), lambda s, d, rng: {"mu": d["Y"]})
    assert "`data` has the keys 'y'" in kernel.check("sanity").reason


def saved_error(kernel):
    pattern = r"ZeroDivisionError: (.*) \(at .* replay (.*)"
    return re.search(pattern, kernel.check().reason).groups()


@pytest.mark.parametrize("init", [None, lambda p, d, rng: {"xi": 1.0, "size": p["tau"], "mu": 0.0}])
def test_a_case_with_private_entries_replays(init):
    def tau(s, d, rng):
        if d["y"].mean() < -4:
            raise ZeroDivisionError(f"{s['xi']:.6f} {s['mu']:.6f} {s.get('size', 0):.6f}")
        return half_cauchy().blocks["tau"](s, d, rng)

    kernel = Kernel(model_of("scale"), half_cauchy().blocks | {"tau": tau}, init)
    message, path = saved_error(kernel)
    with pytest.raises(ZeroDivisionError, match=message):
        cc.replay(path, cc.Problem(kernel.model, kernel=kernel.blocks, init=init))


def test_a_case_from_before_latents_were_drawn_replays_to_its_error(tmp_path):
    case = {"data": {}, "entropy": 1, "draws": 0, "state": {}, "blocks": ["tau"]}
    arrays = {"data/y": np.ones(8), "state/mu": 0.0, "state/tau": 1.0, "code": np.zeros(0, "u1")}
    facts = json.dumps({"case": case, "subject": "kernel", "target": ""})
    np.savez(tmp_path / "case.npz", facts=facts, **arrays)
    with pytest.raises(KeyError, match="xi"):
        cc.replay(tmp_path / "case.npz", half_cauchy().blocks)
