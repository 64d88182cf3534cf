"""Words and a plot for a piece that has been found wrong."""

import contextlib
from typing import Any

from crosscheck.balance.conditionals import explain_draw
from crosscheck.balance.draws import Draw
from crosscheck.balance.errors import Unauditable, numerically
from crosscheck.balance.pieces import Mismatch, Piece
from crosscheck.balance.ratios import explain_move
from crosscheck.balance.scene import Scene


def explain(piece: Piece, mismatch: Mismatch, scene: Scene) -> tuple[str, dict[str, Any] | None]:
    """A clause that follows the block's name, and what the plot needs."""
    with contextlib.suppress(Unauditable), numerically():
        if isinstance(piece.step, Draw):
            return explain_draw(piece.step, mismatch)
        return explain_move(piece.step, mismatch, scene)
    return f"breaks detailed balance by {abs(mismatch.error):.2g} in the log", None
