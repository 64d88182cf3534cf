"""Plots of the blocks that `balance` found wrong."""

from typing import Any

import numpy as np

from crosscheck.reporting.canvas import EXACT, LINE, SUBJECT, Canvas, Gallery, Panel
from crosscheck.results import CheckResult


def balance(canvas: Canvas, check: CheckResult) -> Gallery:
    """Each block beside the model, and their difference, which may be too small to see there."""
    panels = []
    for block, plot in check.details.get("plots", {}).items():
        draw = _ratios if plot["kind"] == "ratio" else _densities
        panels += draw(canvas, f"{block}: {plot['label']}", plot)
    caption = "What each faulty block does at one state or a few, over what the model asks of it."
    return Gallery("Balance", caption, panels, [("subject", "block"), ("exact", "model")])


def _densities(canvas: Canvas, title: str, plot: dict[str, Any]) -> list[Panel]:
    values, block, model = (np.array(plot[key], float) for key in ("values", "block", "model"))
    discrete = plot["kind"] == "mass"
    axes = canvas.start(whole_x=discrete)
    axes.plot(values, model, "s" if discrete else "-", color=EXACT, linewidth=3, markersize=7)
    axes.plot(values, block, "o" if discrete else "-", color=SUBJECT)
    both = canvas.finish(title, f"{plot['kind']} of the draw, and the conditional")
    both.starts_row = True
    axes = canvas.start(whole_x=discrete)
    axes.axhline(0, color=LINE, linewidth=1)
    shown = (block > 0) & (model > 0)
    axes.plot(values[shown], np.log(block[shown] / model[shown]), "o-", color=SUBJECT)
    return [both, canvas.finish(title, "log of the first over the second")]


def _ratios(canvas: Canvas, title: str, plot: dict[str, Any]) -> list[Panel]:
    block, model = np.array(plot["block"], float), np.array(plot["model"], float)
    axes = canvas.start()
    axes.plot(np.sort(model), np.sort(model), color=EXACT)
    axes.plot(model, block, "o", color=SUBJECT)
    both = canvas.finish(title, "log ratio that it uses, by the one that balance needs")
    both.starts_row = True
    axes = canvas.start()
    axes.axhline(0, color=LINE, linewidth=1)
    axes.plot(model, block - model, "o", color=SUBJECT)
    return [both, canvas.finish(title, "the first less the second")]
