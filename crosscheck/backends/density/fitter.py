"""One reference chain for a density: slice sampling, or nutpie's NUTS where a gradient pays."""

import itertools
import time
from collections.abc import Callable

import numpy as np

from crosscheck.backends.density.calls import Calls, quietly
from crosscheck.backends.density.differences import require_right_gradient
from crosscheck.backends.density.slice_sampler import SliceSampler, effort_for
from crosscheck.backends.nuts import run_nutpie
from crosscheck.draws import Arrays
from crosscheck.target import ReferenceChain, Tuning

LEAST_NUTS_CALLS = 3  # a draw, of the density and the gradient together
MOST_TRIED_WITHOUT_NUTS = 12  # elements; the slice sampler's warm-up grows with their square
RUNAWAY = 1e150  # whose square would overflow
GRADIENT_TESTS = 3  # draws of a chain; near the start, a large term can hide a missing one


class DensityFitter:
    """Keeps nothing from one chain to the next."""

    label = "the reference"
    only_nuts = False

    def __init__(self, calls: Calls, data: Arrays, differentiable: list[str]) -> None:
        self._calls, self._data, self._differentiable = calls, data, differentiable

    @quietly()
    def sample(
        self,
        tuning: Tuning,
        draws: int,
        rng: np.random.Generator,
        starts: Callable[[], Arrays],
        observed: Arrays | None,
    ) -> ReferenceChain:
        calls, space, data = self._calls, self._calls.space, self._data | (observed or {})

        def start() -> np.ndarray:
            return space.join({name: value[None] for name, value in starts().items()})[0]

        began, first, gradients = time.process_time(), start(), 0.0
        slicer = SliceSampler(lambda x: calls.log_density(x, data), space.discrete, first, rng)
        if tuning.method != "nuts" or len(first) <= MOST_TRIED_WITHOUT_NUTS:
            slicer.warm_up(tuning.warmup)
        if tuning.method != "nuts" or slicer.calls < LEAST_NUTS_CALLS:
            points, divergences = slicer.draw(draws, effort_for(tuning))
        else:
            tries = itertools.chain([first], (start() for _ in itertools.count()))
            points, divergences, gradients = _nuts(calls, data, tuning, draws, rng, tries.__next__)
        seconds = time.process_time() - began
        if not (np.abs(points) < RUNAWAY).all():
            raise OverflowError("a chain ran off to infinity, as under an improper posterior")
        if self._differentiable and not observed:
            tested = points[:: -(-draws // GRADIENT_TESTS)]
            require_right_gradient(calls, self._differentiable, tested, data)
        return ReferenceChain(space.split(points), divergences, gradients, seconds)


def _nuts(
    calls: Calls,
    data: Arrays,
    tuning: Tuning,
    draws: int,
    rng: np.random.Generator,
    start: Callable[[], np.ndarray],
) -> tuple[np.ndarray, int, float]:
    """The draws, their divergences, and the gradients that one took."""
    from nutpie.compiled_pyfunc import from_pyfunc

    size = len(calls.space.labels)

    @np.errstate(all="ignore")  # nutpie calls from a thread of its own
    def density_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        return float(calls.log_density(point, data)), calls.gradient(point, data)

    model = from_pyfunc(
        size,
        lambda: density_and_gradient,
        lambda *_: lambda point: {"point": point.copy()},
        [np.dtype(float)],
        [(size,)],
        ["point"],
        make_initial_point_fn=lambda _: start(),
    )
    values, divergences, gradients = run_nutpie(model, tuning, draws, rng)
    return np.asarray(values["point"].flatten()).reshape(draws, size), divergences, gradients
