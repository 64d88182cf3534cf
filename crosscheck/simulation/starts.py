"""Where the tests of a kernel start: at (theta, y) drawn from the model, if it can be simulated.

Otherwise theta comes from the posterior of the observed data, which a right kernel also leaves
unchanged. Those starts are drawn by MCMC, so they can only raise a suspicion: see confirmation.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crosscheck.context import Context
from crosscheck.draws import Arrays
from crosscheck.errors import NotApplicable, Unsound
from crosscheck.results import CheckResult
from crosscheck.simulation.prior import require_usable_prior, simulate
from crosscheck.stats.convergence import Diagnostics, diagnose
from crosscheck.subject.kernel import with_deterministics
from crosscheck.subject.quantities import as_matrix, length_of, off_support, typed
from crosscheck.subject.subject import Subject

COST = 5  # simulated starts that one from the posterior counts for, in `kernel_replicates`
FEWEST, WARM_STARTS = 64, 256
ENOUGH = 2_000  # effective draws in each half of a given reference
MOST_DIAGNOSED = 64  # elements
SUSPICION = 0.05  # the level of a test whose failure must be confirmed


@dataclass(frozen=True)
class Starts:
    """A run of them, small enough in its `parts` to be sent with a task."""

    count: int
    pool: Arrays | None = None  # the free variables, chain after chain; None to simulate
    obstacle: str = ""  # why they are not simulated
    first: int = 0  # its place among all of a check's starts, which names its random numbers

    @property
    def exact(self) -> bool:
        return self.pool is None

    def level(self, alpha: float) -> float:
        """At which to test on them."""
        return alpha if self.exact else max(alpha, SUSPICION)

    def resized(self, count: int) -> Starts:
        """Spread evenly over these."""
        return self._at(np.arange(count) * self.count // count, self.first)

    def parts(self, size: int, begin: int = 0, end: int | None = None) -> list[Starts]:
        end = self.count if end is None else end
        return [
            self._at(np.arange(first, min(first + size, end)), self.first + first)
            for first in range(begin, end, size)
        ]

    def draw(self, subject: Subject, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Parameters with their Deterministics, and whole data sets, a row a start."""
        if self.pool is None:
            return simulate(subject, self.count, rng)
        target = subject.target
        return with_deterministics(target, dict(self.pool)), target.data_with({}, self.count)

    def described(self, result: CheckResult) -> CheckResult:
        """The result, which now says where they came from."""
        result.details["starts"] = "prior" if self.exact else "posterior"
        if not self.exact:
            result.reason = (
                f"{result.reason.removesuffix('.')}. The starts are from the posterior of the "
                "observed data"
            )
            if result.verdict != "fail":
                result.reason += f", so a fault on other data would not show ({self.obstacle})"
        return result

    def _at(self, rows: np.ndarray, first: int) -> Starts:
        pool = self.pool and {name: values[rows] for name, values in self.pool.items()}
        return replace(self, count=len(rows), pool=pool, first=first)


def find_starts(context: Context) -> Starts:
    """As many as a test may use. Raises NotApplicable if there are none."""
    budget = context.settings.kernel_replicates
    try:
        context.one("prior predictive", partial(require_usable_prior, context.subject))
    except NotApplicable as error:
        if context.calibrating:
            raise
        obstacle = str(error)
    else:
        return Starts(budget)
    count = max(FEWEST, budget // COST)
    try:
        pool = _given(context, min(count, ENOUGH), count, half=0) or _fitted(
            context, count, "kernel starts"
        )
    except Unsound as trouble:
        raise NotApplicable(
            f"{obstacle}. Nor can it start from the posterior: {trouble.reason}"
        ) from trouble
    return Starts(length_of(pool), pool, obstacle)


def fresh_starts(context: Context, counts: Sequence[int], first: int) -> Iterator[Starts]:
    """A run for each count, while there are chains that no earlier starts came from.

    The fitter goes before a given reference, whose second half shares any error of its first.
    """
    for look, count in enumerate(counts):
        try:
            pool = _fitted(context, count, f"kernel starts, look {look}")
        except Unsound:
            break
        yield Starts(count, pool, first=first)
        first += count
    else:
        return
    if pool := _given(context, min(count, ENOUGH), sum(counts[look:]), half=1):
        spare = Starts(length_of(pool), pool, first=first)
        # Runs of like size, so that none is too short to be cut into batches.
        yield from spare.parts(-(-spare.count // (len(counts) - look)))


def warm_starts(context: Context) -> Arrays:
    """For a kernel's chains, which need not start exactly in the posterior. May raise Unsound."""
    subject, given = context.subject, context.given.reference
    if given is None or not given.keys() >= set(subject.target.free):
        return typed(subject, context.fitted().independent_draws(WARM_STARTS, "starts"))
    stride = -(-given[subject.target.free[0]].shape[1] // WARM_STARTS)
    return typed(subject, {name: given[name][0, ::stride] for name in subject.target.free})


def diagnosed(pool: Arrays, chains: int) -> Diagnostics:
    """Of some of its elements, with the pool cut into that many chains."""
    length = length_of(pool) // chains
    columns = as_matrix(pool, length_of(pool))[: chains * length]
    columns = columns[:, :: -(-columns.shape[1] // MOST_DIAGNOSED)]
    return diagnose(columns.reshape(chains, length, -1))


def _fitted(context: Context, count: int, role: str) -> Arrays:
    pool = typed(context.subject, context.fitted().independent_draws(count, role))
    if not context.one("starts", partial(_in_support, context.subject, pool)):
        raise Unsound("it runs past the range of floating point: give sound draws as `reference=`")
    return pool


def _given(context: Context, least: int, most: int, half: int) -> Arrays:
    """Of half a given reference, no more draws than are effective. Empty if it will not serve."""
    subject, reference = context.subject, context.given.reference
    if reference is None or not reference.keys() >= set(subject.target.free):
        return {}
    chains, length = reference[subject.target.free[0]].shape[:2]
    total = chains * length
    flat = {n: reference[n].reshape(total, *reference[n].shape[2:]) for n in subject.target.free}
    sizes = diagnosed(flat, chains).ess_bulk
    effective = int(np.nanmin(sizes, initial=total)) // 2
    if effective < least or np.isnan(sizes).all():
        return {}
    count = min(most, effective)
    rows = half * (total // 2) + np.arange(count) * (total // 2) // count
    pool = typed(subject, {name: values[rows] for name, values in flat.items()})
    return pool if context.one("starts", partial(_in_support, subject, pool)) else {}


def _in_support(subject: Subject, pool: Arrays) -> bool:
    """A right kernel may break down at a draw that rounding has put on a bound."""
    unconstrained = subject.target.unconstrain(pool)
    off = off_support(subject, pool, unconstrained).values()
    return bool(np.isfinite(subject.target.log_density(unconstrained)).all()) and not any(
        rows.any() for rows in off
    )
