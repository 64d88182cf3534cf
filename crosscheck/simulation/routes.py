"""The ways in which `invariance` moves its starts, and the changes that each makes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crosscheck.draws import Arrays
from crosscheck.simulation.latents import LeadIn, LeadIns
from crosscheck.simulation.starts import Starts
from crosscheck.simulation.test_functions import TestFunctions, moved
from crosscheck.subject.code import seed_global_generators
from crosscheck.subject.kernel import Constants
from crosscheck.subject.quantities import length_of
from crosscheck.subject.subject import Subject

SWEEP, CARRIED, REDRAWN = "the whole sweep", "several sweeps", "sweeps with the data redrawn"
WHOLE = (SWEEP, CARRIED, REDRAWN)
CARRIED_STEPS, SIDE_STEPS = 4, 2
# From the posterior a start costs more than a sweep, and a slow kernel needs several to drift far.
POSTERIOR_STEPS = 8


@dataclass(frozen=True)
class Route:
    """One way of moving the replicates."""

    label: str
    blocks: tuple[str, ...]  # of one step
    steps: int
    lead_in: LeadIn  # draws the latent entries, at the start and after each change of data
    decides: bool = True
    whole_budget: bool = False

    @property
    def calls(self) -> int:
        starts = self.steps if self.label == REDRAWN else 1
        return starts * len(self.lead_in.steps) + self.steps * len(self.blocks)

    @property
    def involved(self) -> set[str]:
        return {*self.lead_in.steps, *self.blocks}


def find_routes(
    subject: Subject, starts: Starts, lead_ins: LeadIns, standalone: Collection[str], steps: int
) -> list[Route]:
    """Those of the whole sweep, then one for each block."""
    blocks, side_steps, routes = tuple(subject.code.blocks), max(steps, SIDE_STEPS), []
    if lead_in := lead_ins.sweep:
        routes.append(Route(SWEEP, blocks, steps, lead_in, whole_budget=True))
    if lead_in and not lead_ins.burn_in:  # a burn-in shows all that these would
        # Only a later sweep can be misled by what an earlier one left in the state.
        private = subject.code.init is not None
        carried = steps - 1 + (CARRIED_STEPS if starts.exact else POSTERIOR_STEPS)
        routes.append(Route(CARRIED, blocks, carried, lead_in, whole_budget=private))
        target = subject.target
        fixed = subject.missing or subject.code.simulator or target.obstacle_to_new_data
        if starts.exact and target.observed and not fixed:
            routes.append(Route(REDRAWN, blocks, side_steps, lead_in))
    for block, lead_in in lead_ins.blocks.items() if len(blocks) > 1 else ():
        decides = lead_in.conditional and {block, *lead_in.moves} <= set(standalone)
        routes.append(Route(block, (block,), side_steps, lead_in, decides))
    return routes


def differences(
    subject: Subject,
    functions: TestFunctions,
    routes: Sequence[Route],
    constants: Constants,
    starts: Starts,
) -> Iterator[np.ndarray]:
    """For each route, g(end) - g(start) as (start, function)."""
    params, data = starts.draw(subject, subject.rng("invariance", "simulate", starts.first))
    start = functions(subject, params, data)
    for route in routes:
        rng = subject.rng("invariance", route.label, starts.first)
        seed_global_generators(rng)
        if route.label == REDRAWN:
            end = functions(subject, *_with_redraws(subject, route, params, data, rng, constants))
        else:
            blocks = route.lead_in.steps + route.blocks * route.steps
            end = functions(subject, moved(subject, blocks, params, data, rng, constants), data)
        yield end - start


def _with_redraws(
    subject: Subject,
    route: Route,
    params: Arrays,
    data: Arrays,
    rng: np.random.Generator,
    constants: Constants,
) -> tuple[Arrays, Arrays]:
    target, blocks = subject.target, route.lead_in.steps + route.blocks
    params = moved(subject, blocks, params, data, rng, constants)
    for _ in range(route.steps - 1):
        try:
            observed = target.simulate_data({n: params[n] for n in target.free}, rng)
        except ValueError, AssertionError:
            break  # the kernel left the support, which the differences so far will show
        data = target.data_with(observed, length_of(params))
        params = moved(subject, blocks, params, data, rng, constants)
    return params, data
