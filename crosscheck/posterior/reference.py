"""The model's own fitter as a source of draws, tuned until it is sound or shown not to be."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from crosscheck.context import Context
from crosscheck.draws import Arrays
from crosscheck.errors import NotApplicable, Unsound
from crosscheck.posterior.fitting import fit
from crosscheck.posterior.free_draws import nearby, own_errors, require_no_underflow, shared_part
from crosscheck.posterior.layout import Layout
from crosscheck.posterior.population import Population
from crosscheck.posterior.sources import (
    BATCHES,
    KEPT_CHAINS,
    MOST_DIVERGENCES,
    SEPARATE_R_HAT,
    Request,
    diverged,
    kept_draws,
    require_sound,
)
from crosscheck.posterior.summaries import STARTS, Reduction, Summary, summarise
from crosscheck.seeds import stream
from crosscheck.settings import default_budget
from crosscheck.simulation.prior import require_usable_prior, simulate
from crosscheck.subject.kernel import row
from crosscheck.subject.quantities import as_matrix, joined, length_of, plausible
from crosscheck.subject.subject import Subject
from crosscheck.target import ReferenceChain, Target, Tuning

CHAINS = 8  # at least; two equal modes escape them once in 128
CHAIN_AT_TENTH_OF_SD, PILOT_CHAIN, SCOUT_CHAIN = 8_192, 1_024, 200
MOST_VALUES_A_CHAIN = 4_000_000
TARGET_ACCEPTS = (0.8, 0.95, 0.99)
COSTLY_GRADIENTS = 20  # a draw; above this low-rank adaptation is tried
CURABLE = 0.25  # times the squared share of steps refused: 1% of draws at first, then 0.06%
MOST_GRADIENTS = 5_000_000  # in a round at the default resolution, if another can judge
FAR_SDS = 10  # from the reference's draws, beyond which a draw may be of a wider mode
THINNING = 16  # for nearly independent draws


class Reference:
    """Chains have one length and are named by the model's seed alone, so subjects share them."""

    extendable = True

    def __init__(self, context: Context) -> None:
        self.context, self.subject = context, context.subject
        self.label = context.subject.target.fitter.label
        resolution = context.settings.resolution
        self.budget = default_budget(resolution)
        width = sum(int(np.prod(self.subject.variables[n].shape)) for n in self.subject.target.free)
        wanted = CHAIN_AT_TENTH_OF_SD * (0.1 / resolution) ** 2
        wanted /= 1 if self.subject.target.batched else 2  # more chains follow if they are needed
        longest = min(8 * CHAIN_AT_TENTH_OF_SD, MOST_VALUES_A_CHAIN // width)
        self._length = 2 ** int(np.log2(max(PILOT_CHAIN, min(wanted, longest))))
        # Long runs are seldom asked for twice, and would only push the rest out of the cache.
        self._cache = context.cache if resolution >= 0.02 else None
        self._tuning: Tuning | None = None
        self._spread_starts: Arrays | None = None
        self.visited: Arrays = {}  # some of the pilot's draws, sound or not
        self.population = Population(context)
        self.can_give_up: Callable[[], bool] = self.population.mixes  # whether another can judge
        self._gradients = 0.0  # a draw
        self._generation = 0
        self._chains: list[Summary] = []
        self._lengthened = False
        self.trouble: Unsound | None = None

    def pilot(self) -> Arrays:
        with self._own_errors():
            draws = self._tune()
        return self.context.one(f"{self.label}'s pilot", partial(shared_part, self.subject, draws))

    def begin(self, layout: Layout, request: Request) -> Callable[[], Summary]:
        if request.fresh:
            self._generation, self._chains = self._generation + 1, []
        if request.starts is not None:
            task = partial(_telling_starts, self.subject, request.starts, self.visited)
            request = dataclasses.replace(
                request, starts=self.context.one(f"{self.label}'s starts", task)
            )
        with self._own_errors():
            results = self._more_chains(layout, request)

        def wait() -> Summary:
            nonlocal results
            with self._own_errors():
                while True:
                    self._chains += results
                    summary = Summary.joined(self._chains)
                    try:
                        require_sound(summary, layout, self.label, most_r_hat=1.01)
                    except Unsound as trouble:
                        if not self._try_harder(summary, trouble):
                            raise
                        self._chains = []
                        results = self._more_chains(layout, request)
                    else:
                        return summary

        return wait

    def independent_draws(self, count: int, role: str) -> Arrays:
        """Of the free variables; by our own kernel, if the fitter is unsound but for its modes."""
        try:
            return self._fitters_draws(count, role)
        except Unsound as trouble:
            if trouble.multimodal:
                raise
        return self.population.independent_draws(count, role)

    def _fitters_draws(self, count: int, role: str) -> Arrays:
        with self._own_errors():
            if self.trouble is not None:
                raise self.trouble
            if self._tuning is None:
                self._tune()
            length = min(self._length, CHAIN_AT_TENTH_OF_SD)
            chains = range(-(-count * THINNING // length))
            self._require_affordable(count * THINNING)
            tasks = [partial(_thinned, self._fit(length, role, chain)) for chain in chains]
            parts = list(self._fitting(f"{self.label}'s draws", tasks))
        return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}

    def _tune(self) -> Arrays:
        """The pilot's draws of the free variables."""
        prepare = partial(first_tuning, self.subject, self._seed("scout"), self.context.cache)
        ((self._tuning, self._spread_starts),) = self._fitting(
            f"compiling {self.label}'s fit", [prepare]
        )
        while True:
            tasks = [self._fit(PILOT_CHAIN, "pilot", chain) for chain in range(CHAINS)]
            fits = list(self._fitting(f"{self.label}'s pilot", tasks))
            draws, total = joined([each.draws for each in fits]), CHAINS * PILOT_CHAIN
            self.visited = {name: values[::THINNING].copy() for name, values in draws.items()}
            self._gradients = float(np.mean([each.gradients for each in fits]))
            count = sum(each.divergences for each in fits)
            if not (count and self._raise_target(count / total)):
                break
        self.context.one(
            f"{self.label}'s pilot", partial(require_no_underflow, self.subject, draws, self.label)
        )
        if count > 6 * MOST_DIVERGENCES * total:  # too many for a longer fit to clear
            raise diverged(self.label, count, total)
        self._require_affordable(CHAINS * self._length)
        return draws

    def _require_affordable(self, draws: int) -> None:
        finer = max(1, (0.1 / self.context.settings.resolution) ** 2)
        if draws * self._gradients > MOST_GRADIENTS * finer and self.can_give_up():
            raise Unsound(
                f"{self.label} is slow here: it needs {draws:,} draws, at "
                f"{self._gradients:.0f} gradients each"
            )

    def _raise_target(self, diverging: float) -> bool:
        """Smaller steps cure a small share of divergences, but not a funnel."""
        assert self._tuning is not None
        if diverging > CURABLE * (1 - self._tuning.target_accept) ** 2 and self.can_give_up():
            return False
        higher = [target for target in TARGET_ACCEPTS if target > self._tuning.target_accept]
        if higher:
            self._tuning = dataclasses.replace(self._tuning, target_accept=higher[0], warmup=1_000)
        return bool(higher)

    def _try_harder(self, summary: Summary, trouble: Unsound) -> bool:
        assert self._tuning is not None
        if not trouble.multimodal:
            return self._raise_target(summary.divergences / summary.draws)
        if self._lengthened or self.can_give_up():
            return False
        self._tuning = dataclasses.replace(self._tuning, warmup=3_000)
        self._length *= 4 if summary.values.r_hat.max() < SEPARATE_R_HAT else 1
        self._lengthened = True
        return True

    def _more_chains(self, layout: Layout, request: Request) -> Iterator[Summary]:
        if self.trouble is not None:
            raise self.trouble
        wanted = max(CHAINS, 2 * -(-request.draws // (2 * self._length)))
        self._require_affordable(wanted * self._length)
        keep = kept_draws(layout.own, CHAINS)
        starts = -(-STARTS // wanted)
        batches = next((fewer for fewer in (4, 8) if fewer * wanted >= BATCHES), 16)
        tasks = [
            partial(
                _summarised,
                self.subject,
                layout,
                self._fit(self._length, self._generation, chain, request.starts),
                Reduction(batches, keep * (chain < KEPT_CHAINS), chain == 0, True, 1, starts),
            )
            for chain in range(len(self._chains), wanted)
        ]
        return self._fitting(f"{wanted * self._length:,} draws by {self.label}", tasks)

    def _fitting[T](self, label: str, tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
        return self.context.work.run(label, tasks, compiles=self.subject.target.key)

    def _fit(
        self, draws: int, role: object, chain: int, starts: Arrays | None = None
    ) -> Callable[[], ReferenceChain]:
        """Some chains start far apart, or from the subject's draws, to find other modes."""
        assert self._tuning is not None
        starts = starts or (self._spread_starts if chain < CHAINS else None)
        start = None
        if starts and chain % 2:
            start = row(starts, chain // 2 % length_of(starts))
        cache = self.context.cache if role == "pilot" else self._cache
        seed = self._seed(role, chain)
        return partial(fit, self.subject, self._tuning, draws, seed, start, cache)

    def _seed(self, *path: object) -> int:
        return int(stream(self.subject.seed, "reference", *path).integers(2**63))

    @contextlib.contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            with own_errors(self.label):
                yield
        except Unsound as trouble:
            self.trouble = trouble
            raise


def first_tuning(
    subject: Subject, seed: int, cache: Path | None, observed: Arrays | None = None
) -> tuple[Tuning, Arrays | None]:
    """The method, and starts drawn from the prior if it allows that, or else in other modes."""
    target, rng = subject.target, np.random.default_rng(seed)
    if len(target.differentiable) < len(target.free):
        _require_steps(target, "discrete variables or a density with no gradient")
    starts = None
    with contextlib.suppress(NotApplicable):
        require_usable_prior(subject)
        drawn = simulate(subject, CHAINS // 2, rng)[0]
        starts = (
            {name: drawn[name] for name in target.free} if set(target.free) <= set(drawn) else None
        )
    tuning = (
        Tuning()
        if len(target.differentiable) == len(target.free)
        else Tuning("steps", warmup=1_000)
    )
    scouts = [fit(subject, tuning, SCOUT_CHAIN, seed, None, cache, observed)]
    starts = starts or target.other_modes(scouts[0].draws, rng)
    if scouts[0].divergences and _has_walls(subject, scouts[0].draws, rng):
        _require_steps(target, "a density that drops to zero")
        return Tuning("slice"), starts
    if tuning.method == "nuts" and (
        scouts[0].gradients > COSTLY_GRADIENTS or scouts[0].divergences
    ):
        low_rank = Tuning(low_rank=True, warmup=1_000)
        scouts.append(fit(subject, low_rank, SCOUT_CHAIN, seed, None, cache, observed))
        if 2 * scouts[1].gradients < scouts[0].gradients:
            tuning = low_rank
    return tuning, starts


def _require_steps(target: Target, obstacle: str) -> None:
    if target.fitter.only_nuts:
        raise Unsound(f"{target.fitter.label}'s NUTS cannot fit {obstacle}")


def _has_walls(subject: Subject, draws: Arrays, rng: np.random.Generator) -> bool:
    """Whether the density drops to zero close by. NUTS would diverge at every such wall."""
    density = subject.target.log_density(nearby(subject, draws, rng))
    return bool(np.isneginf(density).mean() > 0.01)


def _telling_starts(subject: Subject, ours: Arrays, typical: Arrays) -> Arrays | None:
    """Those of the subject's draws that are likeliest to lie in a mode which the reference missed.

    From one whose density is far too low, a chain might not come back.
    """
    target, count = subject.target, length_of(ours)
    rows = np.arange(count) % length_of(typical)
    ours = {name: ours[name] if name in ours else values[rows] for name, values in typical.items()}
    free = [target.unconstrain(points) for points in (ours, typical)]
    densities, typical_densities = map(target.log_density, free)
    points, usual = (np.nan_to_num(as_matrix(x, length_of(x)), posinf=0, neginf=0) for x in free)
    z = (points - usual.mean(axis=0)) / np.maximum(usual.std(axis=0), 1e-9)
    # A mode may be as wide as its draws are far, and is then that much lower for the same mass.
    widths = np.log(np.maximum(np.abs(z) / FAR_SDS, 1)) * (usual.std(axis=0) > 0)
    likely = np.flatnonzero(
        plausible(densities + widths.sum(axis=1), typical_densities, subject.width)
    )
    if not len(likely):
        return None
    z = z[likely]
    distances = np.vecdot(z, z)
    chosen = [(z @ z.mean(axis=0)).argmax(), distances.argmax(), distances.argmin(), len(z) - 1]
    return {
        name: values[likely[chosen]].astype(typical[name].dtype) for name, values in ours.items()
    }


def _summarised(
    subject: Subject, layout: Layout, run_fit: Callable[[], ReferenceChain], how: Reduction
) -> Summary:
    fitted = run_fit()
    summary = summarise(subject, layout, shared_part(subject, fitted.draws), how)
    return dataclasses.replace(summary, seconds=fitted.seconds, divergences=fitted.divergences)


def _thinned(run_fit: Callable[[], ReferenceChain]) -> Arrays:
    return {name: values[::THINNING].copy() for name, values in run_fit().draws.items()}
