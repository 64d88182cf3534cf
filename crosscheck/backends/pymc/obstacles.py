"""Reasons, visible in a model's graph, why data simulated from it would be no fair test."""

import pymc as pm
from pymc.variational.minibatch_rv import MinibatchRandomVariable, get_scaling
from pytensor.graph.traversal import ancestors

from crosscheck.backends.data_dependence.constants import computed_from_data, unexplained_constant
from crosscheck.backends.data_dependence.standardised import doubt_about_standardising
from crosscheck.backends.pymc.constants import in_density, in_deterministics, sources
from crosscheck.backends.pymc.evaluator.program import Program
from crosscheck.backends.pymc.graphs import ModelGraphs
from crosscheck.backends.pymc.pseudo_data import possible_pseudo_observation, pseudo_observation
from crosscheck.backends.pymc.restrictions import is_constraint


def obstacle_in_prior(graphs: ModelGraphs) -> str:
    """Those that do not arise where the parameters come from the posterior."""
    model: pm.Model = graphs.model
    for potential in model.potentials:
        if not is_constraint(potential, model):
            return f"simulation would ignore the Potential {potential.name!r}"
    for rv in model.free_RVs:
        if getattr(rv.owner.op, "name", "") in ("flat", "half_flat"):
            return f"the prior of {rv.name!r} is improper"
        if set(ancestors([rv])).union(rv.owner.outputs).intersection(model.observed_RVs):
            return f"the prior of {rv.name!r} depends on observed data"
    return ""


def obstacle_to_new_data(graphs: ModelGraphs) -> str:
    """Those that arise wherever the parameters come from."""
    model: pm.Model = graphs.model
    inputs = set(sources([*model.basic_RVs, *model.potentials]))
    for rv in model.observed_RVs:
        for var in set(ancestors([model.rvs_to_values[rv]])).intersection(model.data_vars):
            if var not in graphs.copies:
                return f"{rv.name!r} observes a function of {var.name!r}, which cannot be redrawn"
            if var in inputs:
                return f"{var.name!r}, which {rv.name!r} observes, is also an input of the model"
        if isinstance(rv.owner.op, MinibatchRandomVariable):
            scaling = get_scaling(rv.owner.inputs[1:], graphs.observed[rv.name].shape)
            if (power := Program({}, {"": scaling}, 1)(1, {})[""].item()) != 1:
                return f"`total_size` raises the likelihood of {rv.name!r} to the power {power:.4g}"
    return pseudo_observation(model, graphs.observed) or computed_from_data(
        list(in_density(model)), graphs.observed
    )


def doubt_about_simulation(graphs: ModelGraphs) -> str:
    """What might be so, though the graph cannot tell, and would make simulation no fair test."""
    model, observed = graphs.model, graphs.observed
    if name := possible_pseudo_observation(model, observed):
        return (
            f"{name!r} only adds a term to the density, as a soft constraint does; if it holds "
            "data, give a `simulator` for a verdict"
        )
    deterministics = in_deterministics(model, graphs.copies)
    if constant := unexplained_constant(list(in_density(model)), deterministics, observed):
        return (
            f"the sampler computes {constant} from the data; if it does not, hold that constant "
            "in a `pm.Data` for a verdict"
        )
    return doubt_about_standardising(observed)
