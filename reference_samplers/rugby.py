"""Crossed attack and defence effects for match scores. `rugby_model` defines the model."""

from reference_samplers import rugby_tuned, rugby_walk
from reference_samplers.driver import Sampler
from reference_samplers.inputs import checked_priors, choose
from reference_samplers.rugby_model import MODEL, Priors, variances

__all__ = ["Priors", "sampler"]


def sampler(priors: Priors = Priors(), scheme: str = "tuned") -> Sampler:  # noqa: B008
    """Samples `mu`, `home`, `att`, `deff`, `sd_att` and `sd_def`, by scheme "tuned" or "walk".

    The data are {"home_score", "away_score", "home_team", "away_team"}, with teams numbered from
    0, and optionally "n_teams".
    """
    priors = checked_priors(priors, Priors, signed=("mu_mean", "home_mean"))
    walk = {
        "fixed": rugby_walk.fixed,
        "attack": rugby_walk.attack,
        "defence": rugby_walk.defence,
        "variances": variances,
    }
    tuned = {
        "fixed": rugby_tuned.fixed,
        "attack": rugby_tuned.attack,
        "defence": rugby_tuned.defence,
        "variances": variances,
        "joint": rugby_tuned.joint,
        "scales": rugby_tuned.scales,
    }
    schemes = {
        "tuned": Sampler(
            MODEL, priors, tuned, ("variances", "joint"), warmup=80, occasional=("joint", "scales")
        ),
        "walk": Sampler(MODEL, priors, walk, ("fixed", "variances"), warmup=500),
    }
    return choose("scheme", scheme, schemes)
