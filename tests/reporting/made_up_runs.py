"""Results shaped like the harness's, built from random numbers."""

import numpy as np
from scipy import stats

from crosscheck.results import CheckResult, Estimate, Finding, RunResult, Side, SubjectResult

LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
STATISTICS = ("mean", "sd", "2.5%", "25%", "50%", "75%", "97.5%")
ERROR = 0.015
AWKWARD = '=cmd|"><script>x</script> [bold]a[/b] [l](u) *b* _c_ `d` &amp; \x1b[31m\x00\udcff'
AWKWARD_AS_SHOWN = AWKWARD.encode("unicode_escape").decode()


def comparison(name, quantities, rng, shift=0.0):
    """Quantity i has mean i and sd 1. The subject's first quantity is moved by `shift`."""
    findings = []
    for i, quantity in enumerate(quantities):
        values = [i, 1, *(i + stats.norm.ppf(LEVELS))]
        for statistic, value in zip(STATISTICS, map(float, values), strict=True):
            gap = rng.normal(shift * (i == 0 and statistic != "sd"), ERROR)
            p_value = float(2 * stats.norm.sf(abs(gap) / ERROR))
            verdict = "fail" if p_value < 1e-7 else "pass"
            findings.append(
                Finding(quantity, verdict, "", statistic, value + gap, value, gap, ERROR, p_value)
            )
    if any(finding.verdict == "fail" for finding in findings):
        reason = f"The mean of {quantities[0]} is too high."
        return CheckResult(name, "fail", reason, findings=findings)
    precision = "sees a shift of 0.09 sd"
    return CheckResult(name, "pass", "No difference.", precision, 0.09, 8000, findings)


def calibration(quantities, rng, skew=0.0, name="sbc", replicates=1000, bins=20):
    edges = np.arange(1, bins) / bins
    levels = np.arange(1, bins // 2) * 2 / bins
    band = [stats.binom.ppf(p, replicates, edges) for p in (1e-7, 1 - 1e-7)]
    central = [stats.binom.ppf(p, replicates, levels) for p in (1e-7, 1 - 1e-7)]
    histograms, recovery, findings = {}, {}, []
    for i, quantity in enumerate(quantities):
        ranks = stats.norm.cdf(rng.normal(-skew * (i == 0), 1, replicates))
        counts = np.histogram(ranks, bins, (0, 1))[0]
        cumulative = counts.cumsum()[:-1]
        outside = ((cumulative < band[0]) | (cumulative > band[1])).any()
        findings.append(Finding(quantity, "fail" if outside else "pass"))
        histograms[quantity] = counts.tolist()
        truths = rng.normal(size=100)
        recovery[quantity] = [truths.tolist(), rng.normal(0.8 * truths, 0.4).tolist()]
    details = {
        "replicates": replicates,
        "unmixed": 0,
        "histograms": histograms,
        "ecdf_band": [limits.tolist() for limits in band],
        "coverage_levels": levels.tolist(),
        "coverage_band": [limits.tolist() for limits in central],
        "contraction": dict.fromkeys(quantities, 0.8),
        "recovery": recovery,
    }
    failed = any(finding.verdict == "fail" for finding in findings)
    verdict, reason = ("fail", "Ranks lean low.") if failed else ("pass", "Ranks are uniform.")
    return CheckResult(name, verdict, reason, findings=findings, details=details)


def invariance(rng, faulty):
    replicates = np.arange(1, 41) * 250
    paths = [
        {
            "label": label,
            "replicates": replicates.tolist(),
            "log_evidence": rng.normal(0.5 if faulty and i < 2 else -0.05, 0.2, 40)
            .cumsum()
            .tolist(),
            "log_threshold": 10.0,
            "decides": i == 0,
        }
        for i, label in enumerate(["whole sweep", "intercept", "effects"])
    ]
    details = {"paths": paths, "blamed": ["intercept"] if faulty else []}
    verdict, reason = ("fail", "Block intercept drifts.") if faulty else ("pass", "No drift.")
    return CheckResult("invariance", verdict, reason, details=details)


def side(label, quantities, rng, shift=0.0):
    result = Side(label)
    for i, quantity in enumerate(quantities):
        mean = i + shift * (i == 0)
        quantiles = (mean + stats.norm.ppf(LEVELS)).tolist()
        result.estimates[quantity] = Estimate(mean, 1.0, quantiles)
        if label == "exact":
            continue
        result.draws, result.ess_per_second = 8000, 5000.0
        result.estimates[quantity] = Estimate(mean, 1.0, quantiles, 0.01, 1.001, 7000.0, 6000.0)
        if i < 3:
            result.traces[quantity] = rng.normal(mean, 1, (4, 150)).tolist()
            result.autocorrelation[quantity] = (0.6 ** np.arange(30)).tolist()
    return result


def subject(name="model", size=3, shift=0.0, seed=0, quantities=None):
    rng = np.random.default_rng(seed)
    quantities = quantities or ["mu", *(f"b[{i}]" for i in range(1, size))]
    return SubjectResult(
        name,
        [
            CheckResult("sanity", "pass", "Finite, moving and repeatable."),
            comparison("agreement", quantities, rng, shift),
            comparison("exact", quantities, rng, shift),
            CheckResult("published", "skipped", "No published table was given."),
            calibration(quantities[:70], rng, 3 * shift),
            invariance(rng, faulty=shift != 0),
        ],
        description="A made-up model.",
        seed=seed,
        alpha=0.001,
        fingerprint="abc",
        reference_fresh=True,
        repeat=f"crosscheck run {name} --seed {seed}",
        sides={
            "subject": side("sampler", quantities, rng, shift),
            "reference": side("PyMC", quantities, rng),
            "exact": side("exact", quantities, rng),
        },
        acceptance={"intercept": 0.44, "effects": 0.25},
        predictive={
            "y": {
                "observed": rng.poisson(9, 30).tolist(),
                "replicated": rng.poisson(9, (8, 30)).tolist(),
            }
        },
    )


def run(*subjects, seed=0, day=1, **fields):
    defaults = {
        "command": f"crosscheck run --seed {seed}",
        "started": f"2026-03-{day:02}T02:00:00+00:00",
        "seconds": 41.5,
        "commit": f"{day:07}abcdef",
        "versions": {"crosscheck": "0.1.0", "pymc": "5.28.5"},
        "settings": {"alpha": 0.001},
    }
    return RunResult(list(subjects), seed=seed, **(defaults | fields))


def awkward_run():
    """A failing run in which every piece of text that a user supplies looks like markup."""
    result = subject(AWKWARD, shift=0.2, quantities=[AWKWARD, "<i>$\\x$", "均值"])
    result.description = result.repeat = result.sides["reference"].label = AWKWARD
    result.acceptance = {AWKWARD: 0.5}
    result.predictive = {AWKWARD: result.predictive["y"]}
    result.checks[-1].details["paths"][0]["label"] = AWKWARD
    result.checks[-1].details["blamed"] = [AWKWARD]
    for check in result.checks:
        check.reason = check.precision = AWKWARD
    texts = {"versions": {AWKWARD: AWKWARD}, "settings": {AWKWARD: [AWKWARD]}, "commit": AWKWARD}
    return run(result, command=AWKWARD + "\n```\n# more", **texts)


def night(seed, errors=0.0, check="exact", fingerprint="abc", **fields):
    """A subject with one check, whose `mu` is off by so many standard errors."""
    result = comparison(check, ["mu", "tau"], np.random.default_rng(seed), errors * ERROR)
    sides = {"subject": Side("sampler", ess_per_second=5000.0 + seed)}
    return SubjectResult(
        "model", [result], seed=seed, fingerprint=fingerprint, sides=sides, **fields
    )
