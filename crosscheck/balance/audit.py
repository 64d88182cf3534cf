"""Audits a kernel: a first look, then many more states, then other data sets."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from crosscheck.balance.block import noting
from crosscheck.balance.conviction import Inquiry
from crosscheck.balance.errors import TooCostly, Unauditable, Unsettled
from crosscheck.balance.explanations import explain
from crosscheck.balance.program import Meter
from crosscheck.balance.scene import Scene
from crosscheck.balance.sweep import Sweep
from crosscheck.draws import Arrays
from crosscheck.subject.subject import Subject

FIRST_STATES, MORE_STATES, GAP, STATES_ELSEWHERE = 3, 24, 8, 3
ALLOWANCE, LIMIT = 3_000, 20_000  # calls of a block: for further states, and in all
TO_CONVICT, TO_EXPLAIN = 10_000, 4_000


@dataclass
class BlockResult:
    """`error` is the largest, in the log of the balance condition."""

    verdict: Literal["balanced", "wrong", "not auditable"]
    reason: str = ""
    error: float = 0.0
    states: int = 0
    partners: list[str] = field(default_factory=list)  # the blocks that draw its latents
    plot: dict[str, Any] | None = None


@dataclass
class Audit:
    """What has been found of each block so far. `alpha` bounds the chance of any false alarm."""

    subject: Subject
    standalone: Collection[str]
    alpha: float
    results: dict[str, BlockResult] = field(default_factory=dict)
    data_sets: int = 0
    unsettled: bool = False  # whether it needs starts from the posterior
    meters: dict[str, Meter] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.meters = {name: Meter(limit=LIMIT) for name in self.subject.code.blocks}

    @property
    def failed(self) -> bool:
        return any(result.verdict == "wrong" for result in self.results.values())

    @property
    def affordable(self) -> list[str]:
        """The blocks that are worth trying on other data."""
        return [
            name
            for name, result in self.results.items()
            if result.verdict == "balanced" and self.meters[name].calls < ALLOWANCE
        ]

    def on_observed_data(self, rng: np.random.Generator) -> None:
        data = self.subject.target.data
        with np.errstate(all="ignore"):
            try:
                start, cold = self.subject.start(data, rng), self.subject.starts is None
                scene = Scene(self.subject, data, start, self.meters, rng, cold)
                sweep = Sweep(scene, list(self.meters), self.standalone)
                sweep.examine(scene.points[::-5][:FIRST_STATES], ALLOWANCE)
                if not (wrong := self._convicted(sweep)):
                    sweep.examine(scene.further_points(MORE_STATES, GAP), ALLOWANCE)
                    sweep.finish()
                    wrong = self._convicted(sweep)
            except Unauditable as obstacle:
                self.results = {n: BlockResult("not auditable", str(obstacle)) for n in self.meters}
                self.unsettled = isinstance(obstacle, Unsettled)
                return
        self.results, self.data_sets = dict(_results(sweep, wrong)), 1

    def on_simulated_data(self, data: Arrays, truth: Arrays, rng: np.random.Generator) -> None:
        """Only a fault counts here: the model's wilder data may well defeat the audit."""
        with np.errstate(all="ignore"):
            try:
                scene = Scene(self.subject, data, truth, self.meters, rng, cold=False)
                sweep = Sweep(scene, self.affordable, self.standalone)
                sweep.examine(scene.points[::-5][:STATES_ELSEWHERE], 1.3 * ALLOWANCE)
                wrong = self._convicted(sweep)
            except Unauditable:
                return
        self.data_sets += 1
        for name, result in _results(sweep, wrong):
            if result.verdict == "wrong":
                self.results[name] = result
            elif name in sweep.audits:
                self.results[name].states += min(p.states for p in sweep.audits[name].pieces)

    def _convicted(self, sweep: Sweep) -> dict[str, BlockResult]:
        wrong: dict[str, BlockResult] = {}
        pieces, tried = sweep.pieces(), set[str]()
        suspects = [(name, p) for name, p in pieces if p and p.mismatch and not p.obstacle]
        for name, piece in suspects:
            if name in wrong or name in sweep.obstacles or not (mismatch := piece.mismatch):
                continue
            meter = self.meters[name]
            if name not in tried:
                meter.limit = meter.calls + TO_CONVICT
            tried.add(name)
            try:
                with noting(piece):
                    # A piece is tried once on each data set, of which there are at most four.
                    level = self.alpha / (4 * len(suspects))
                    Inquiry(sweep, name, piece, mismatch).convict(level)
                    meter.limit = meter.calls + TO_EXPLAIN
                    reason, plot = explain(piece, piece.mismatch or mismatch, sweep.scene)
                    partners = sweep.partners[name]
                    wrong[name] = BlockResult(
                        "wrong", reason, abs(mismatch.error), 1, partners, plot
                    )
            except TooCostly as obstacle:
                piece.obstacle = f"it does not balance, but {obstacle}"
        for name in tried:  # others may yet need its draws
            self.meters[name].limit = self.meters[name].calls + LIMIT / 2
        return wrong


def _results(sweep: Sweep, wrong: dict[str, BlockResult]) -> Iterator[tuple[str, BlockResult]]:
    results = dict(wrong)
    for name, audit in sweep.audits.items():
        obstacles = [sweep.obstacles.get(name), *(piece.obstacle for piece in audit.pieces)]
        states = min(piece.states for piece in audit.pieces)
        lone = len(audit.pieces) == 1 and audit.pieces[0].open and not audit.pieces[0].unfinished
        if not (audit.finished or (wrong and lone)):
            obstacles.append("the audit stopped at a fault in another block")
        if obstacle := next(filter(None, obstacles), ""):
            results.setdefault(name, BlockResult("not auditable", obstacle))
        worst = max(piece.worst for piece in audit.pieces)
        results.setdefault(name, BlockResult("balanced", "", worst, states, sweep.partners[name]))
    for drawer in sweep.latents:
        users = [
            results[name]
            for name, used in sweep.partners.items()
            if drawer in used and name in results
        ]
        if drawer in sweep.obstacles:
            continue
        if all(user.verdict == "balanced" for user in users) and len(users) == sum(
            drawer in used for used in sweep.partners.values()
        ):
            error = max((user.error for user in users), default=0.0)
            states = min((user.states for user in users), default=0)
            results[drawer] = BlockResult("balanced", "", error, states)
        else:
            reason = "its draw of a latent is judged with the blocks that use it"
            results[drawer] = BlockResult("not auditable", reason)
    for name in sweep.scene.steps:
        yield name, results.get(name) or BlockResult("not auditable", sweep.obstacles.get(name, ""))
