"""Classic posteriors, each with a model, a right sampler and one fault. See README.md."""

from benchmarks.classics.classic import Classic

NAMES = (
    "schools",
    "schools_vague",
    "dyes",
    "rats",
    "seeds",
    "blocker",
    "salm",
    "stacks",
    "disease_map",
    "horseshoe",
    "lasso",
    "ridge",
    "spike_slab",
    "ssvs",
    "local_level",
    "volatility",
    "hmm",
    "pmmh",
    "coal",
    "mixture",
    "allocations",
    "dp_mixture",
    "n_mixture",
    "rj_edge",
    "probit",
    "tobit",
    "log_density",
    "pumps",
    "surgical",
    "equiv",
    "hearts",
    "beetles",
)
CLASSICS = {name: Classic(name) for name in NAMES}
