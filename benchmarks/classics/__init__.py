"""Classic posteriors, each with a model, a right sampler and one fault. See README.md."""

from benchmarks.classics.classic import Classic

NAMES = (
    "schools",
    "schools_vague",
    "dyes",
    "horseshoe",
    "spike_slab",
    "ssvs",
    "local_level",
    "dp_mixture",
)
CLASSICS = {name: Classic(name) for name in NAMES}
