"""report.html: one file, with its plots, styles and script inside."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from crosscheck.reporting import estimates, wording
from crosscheck.reporting.templating import render
from crosscheck.results import RunResult, SubjectResult

if TYPE_CHECKING:  # matplotlib is slow to import, and an interrupted run draws no plot
    from crosscheck.reporting.canvas import Canvas, Gallery


def report_page(run: RunResult, plots: bool = True) -> str:
    """The whole of report.html."""
    subjects = wording.failures_first(run)
    galleries: list[dict[str, Gallery]] = [{} for _ in subjects]
    if plots:
        from crosscheck.reporting.canvas import open_canvas

        with open_canvas() as canvas:
            galleries = [dict(_galleries(canvas, subject)) for subject in subjects]
    return render(
        "report.html", run=run, subjects=subjects, galleries=galleries, estimates=estimates
    )


def _galleries(canvas: Canvas, subject: SubjectResult) -> Iterator[tuple[str, Gallery]]:
    from crosscheck.reporting import plot_balance, plot_posterior, plot_simulation
    from crosscheck.reporting.canvas import Gallery

    plots: dict[str, Callable[[], Gallery]] = {
        "estimates": partial(plot_posterior.comparison, canvas, subject)
    }
    for check in subject.checks:
        if check.name in plot_simulation.CALIBRATIONS:
            plots[check.name] = partial(plot_simulation.calibration, canvas, check)
        elif check.name == "invariance":
            plots[check.name] = partial(plot_simulation.invariance, canvas, check)
        elif check.name == "balance":
            plots[check.name] = partial(plot_balance.balance, canvas, check)
    plots["draws"] = partial(plot_posterior.draws, canvas, subject)
    plots["predictive"] = partial(plot_posterior.predictive, canvas, subject)
    for name, plot in plots.items():
        try:
            gallery = plot()
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            # A faulty sampler can return numbers that no axis can hold. Its report matters most.
            yield name, Gallery(name.capitalize(), f"Could not be drawn: {error!r}", [])
        else:
            if gallery.panels:
                yield name, gallery
