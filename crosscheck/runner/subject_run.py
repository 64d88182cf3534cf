"""Runs one subject's checks in order, and turns whatever stops a check into a finding."""

import contextlib
import hashlib
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Never

from crosscheck import needs
from crosscheck.cache import cache_folder
from crosscheck.checks import CHECKS, balance, sanity
from crosscheck.context import Context
from crosscheck.declaration import ChainCheck, Check, StandaloneCheck
from crosscheck.diagnosis import without_causes
from crosscheck.errors import (
    Breakdown,
    NotApplicable,
    SubjectFault,
    Unrecoverable,
    Unsound,
    WorkLost,
)
from crosscheck.posterior.reference import Reference
from crosscheck.results import CheckResult, Finding, SubjectResult
from crosscheck.runner.chain_checks import run_chain_checks
from crosscheck.runner.coverage import Coverage
from crosscheck.runner.plan import Plan
from crosscheck.runner.reproducibility import hold_workers_to_original
from crosscheck.runner.speculation import Speculation
from crosscheck.runner.work import Scheduler, SubjectWork
from crosscheck.simulation.fits import Fits
from crosscheck.simulation.starts import warm_starts
from crosscheck.subject.cases import save_case
from crosscheck.subject.code import Case
from crosscheck.subject.preflight import preflight
from crosscheck.subject.subject import Subject

GATE = sanity.CHECK  # fails for any fault met on the observed data, and then no other check runs


class SubjectRun:
    """After `run`, `result` holds what was found, even if the run was cut short."""

    def __init__(self, plan: Plan, scheduler: Scheduler, announce: bool = False) -> None:
        """`announce` says at once, on stderr, that the subject has failed."""
        self.plan, self._announce = plan, announce
        stays = not all(subject.picklable for subject in plan.subjects)
        self.work = SubjectWork(scheduler, plan.subject.name, in_process=stays)
        self.context = Context(
            plan.subject,
            plan.given,
            plan.settings,
            self.work,
            self._fitted,
            partial(self._saved, GATE),
            partial(setattr, self, "fits"),
            cache_folder() / "references",
        )
        self.result = SubjectResult(
            plan.subject.name,
            [],
            plan.description,
            plan.settings.seed,
            plan.settings.alpha,
            reference_fresh=plan.given.reference is None and plan.given.draws is None,
        )
        self.fits: Fits | None = None
        self.cases: list[str] = []
        self.lost = False  # whether a second try might end otherwise
        self._results: dict[str, CheckResult] = {}
        self._reference: Reference | None = None
        self._calibration: Subject | None = None
        self._early: dict[StandaloneCheck, Speculation[CheckResult]] = {}
        self._coverage = Coverage(plan)

    def run(self) -> None:
        began = time.perf_counter()
        try:
            self._run_checks()
        except WorkLost as lost:
            self._record_loss(lost)
        except KeyboardInterrupt:
            self._record_loss(WorkLost("interrupted"))
            raise
        finally:
            self.work.abandon()
            while self._early:
                self._early.popitem()[1].drop()
            order = (*CHECKS, "run")
            self.result.checks = sorted(self._results.values(), key=lambda c: order.index(c.name))
            self.result.unjudged = list(self._coverage.unjudged)
            self.result.seconds = time.perf_counter() - began

    def _run_checks(self) -> None:
        with self._guarded(GATE):
            hold_workers_to_original(self.plan, self.work)
            try:
                self._open()
            except Breakdown as fault:
                self._open_warm(fault)
        halted = any(result.verdict == "inconclusive" for result in self._results.values())
        of_chains = [check for check in self.plan.checks if isinstance(check, ChainCheck)]
        for check in self.plan.checks:
            if check.name not in self._results and not (halted or GATE.name in self._failed):
                self._announce_failure()
                self._start_early()
                if isinstance(check, StandaloneCheck):
                    with self._guarded(check):
                        self._take_turn(check)
                else:
                    with self._guarded(GATE):
                        self._judge_chains(of_chains)
            if check.name not in self._results:
                self._add(CheckResult(check.name, "skipped", "the draws are not fit to be judged"))
        resolving = [check for check in of_chains if check.resolves]
        ran = [
            result
            for result in self._results.values()
            if result.name == balance.CHECK.name and result.resolution
        ]
        ran += filter(None, (self._results.get(check.name) for check in (*resolving, GATE)))
        self._coverage.annotate(ran)

    def _announce_failure(self) -> None:
        """No later check can change that verdict, and they may take most of the time."""
        if self._announce and self._failed and self.plan.given.draws is None:
            self._announce = False
            failed = ", ".join(self._failed)
            self.work.scheduler.say(f"{self.result.name} fails ({failed}); the other checks go on")

    def _start_early(self) -> None:
        """Gives later checks to idle workers. One that asks for the fit waits for its turn."""
        for turn, check in enumerate(self.plan.checks if self.work.has_spare_workers else (), 1):
            if not isinstance(check, StandaloneCheck):
                continue
            if check.name not in self._results and check not in self._early:
                run = partial(self._run_one, check, bool(self._failed))
                self._early[check] = Speculation(self.work, turn, run)

    def _take_turn(self, check: StandaloneCheck) -> None:
        suspected = bool(self._failed)
        result = None
        if check in self._early:
            with contextlib.suppress(_TooEarly):
                result = self._early[check].result()
        result = result or self._run_one(check, suspected, self.work)
        for excuse in check.excuses:
            if result.verdict == "fail" and (
                doubt := excuse(result, self._context_for(check, suspected, self.work))
            ):
                result.withhold(doubt)
        self._add(result)

    def _run_one(self, check: StandaloneCheck, suspected: bool, work: SubjectWork) -> CheckResult:
        return check.run(check.prepared(self._context_for(check, suspected, work)))

    def _context_for(self, check: Check, suspected: bool, work: SubjectWork) -> Context:
        save = partial(self._saved, check)
        context = replace(self.context, work=work, save_case=save, suspected=suspected)
        if work is not self.work:
            context = replace(context, fitted=_too_early)
        if needs.every_free_variable not in check.needs:  # it sees what the subject gives
            context = replace(context, subject=context.subject.recovering(None))
        if self.plan.calibration is None or not _simulates(check):
            return context
        # Checks that start together each do this: it is short, and none waits for another.
        if self._calibration is None:
            self._calibration = _first_call(self.plan.calibration, context)[0].recovering(None)
        return replace(context, subject=self._calibration, calibrating=True)

    def _judge_chains(self, checks: list[ChainCheck]) -> None:
        subject = self._coverage.within_reference(self.context.subject)
        context = replace(self.context, subject=subject)
        label, audit = self.plan.reference_label, self._results.get(balance.CHECK.name)
        try:
            for result in run_chain_checks(
                checks, context, self._fitted, label, self.result, audit
            ):
                self._add(result)
        except Unrecoverable:  # longer chains went deeper than the first call's
            self.work.abandon()
            subject = self._coverage.without_recovery(self.context.subject)
            self.context, self._reference = replace(self.context, subject=subject), None
            self._judge_chains(checks)

    @property
    def _failed(self) -> list[str]:
        return [name for name, result in self._results.items() if result.verdict == "fail"]

    def _add(self, result: CheckResult) -> None:
        sound = not self._failed
        for finding in result.findings:  # users get plain text, which anything can store
            finding.quantity = str(finding.quantity)
        self._results[result.name] = result
        if sound and self._failed:
            for check in [check for check in self._early if check.locates]:
                self._early.pop(check).drop()  # it must begin again, now to locate a fault

    @contextlib.contextmanager
    def _guarded(self, check: Check) -> Iterator[None]:
        try:
            yield
        except NotApplicable as obstacle:
            self._add(CheckResult(check.name, "skipped", str(obstacle)))
        except Unsound as trouble:
            self._add(CheckResult(check.name, "skipped", trouble.reason))
        except SubjectFault as fault:
            reason = fault.reason + self._saved(check, fault.case)
            findings = [Finding(fault.quantity, "fail", fault.reason)] if fault.quantity else []
            result = CheckResult(check.name, "fail", reason, findings=findings)
            # On simulated data there is no posterior from which to start its chains.
            cold = needs.prior_draws in check.needs and self.context.subject.starts is not None
            if cold and isinstance(fault, Breakdown):
                result.withhold(f"from our own start, {reason}. Give it a better one in `init`")
            self._add(result)
        finally:
            self.work.abandon()

    def _saved(self, check: Check, case: object) -> str:
        if not isinstance(case, Case):
            return ""
        case.calibration = _simulates(check) and bool(self.plan.calibration)
        subject = self.plan.subjects[-1 if case.calibration else 0]
        path = save_case(case, subject.name, self.plan.locator, subject.pickled_code)
        self.cases.append(str(path))
        return f". The data set is saved: crosscheck replay {path}"

    def _record_loss(self, lost: WorkLost) -> None:
        self.lost = not lost.crashed
        unfinished = [name for name in self.plan.settings.checks if name not in self._results]
        reason = f"{lost.reason}; not finished: {', '.join(unfinished) or 'the summary'}"
        self._add(CheckResult("run", "fail" if lost.crashed else "inconclusive", reason))

    def _prepare(self) -> None:
        plan = self.plan
        if plan.given.draws is not None:
            self._coverage.begin(plan.subject, plan.given.draws.notes)
            return
        subject, hints, first_draws = _first_call(self.context.subject, self.context)
        self.context = replace(self.context, subject=subject)
        if subject.picklable:  # what the code does, too: its files miss a closure's values
            digest = hashlib.blake2b(plan.fingerprint.encode() + first_draws, digest_size=16)
            self.result.fingerprint = digest.hexdigest()
        self._coverage.begin(subject, hints)

    def _open(self) -> None:
        self._prepare()
        if GATE in self.plan.checks:
            self._add(self._run_one(GATE, False, self.work))

    def _open_warm(self, fault: Breakdown) -> None:
        """A kernel's cold start was our choice, and under a vague prior may lie far out."""
        if self.plan.given.draws is not None or self.plan.subject.code.sampler is not None:
            raise fault
        self.work.abandon()
        cold = without_causes(fault.reason)
        try:
            starts = warm_starts(self.context)
        except Unsound as trouble:
            reason = (
                f"from our own start, {cold}. A right kernel might do so too, and there is no "
                f"better start ({trouble.reason}). Give it one in `init`"
            )
            self._add(
                CheckResult(GATE.name, "inconclusive", reason + self._saved(GATE, fault.case))
            )
            return
        self.context = replace(self.context, subject=replace(self.plan.subject, starts=starts))
        self._open()
        if GATE.name in self._results:
            self._results[
                GATE.name
            ].reason += f". Its chains start from the posterior, since from our own start {cold}"

    def _fitted(self) -> Reference:
        self._reference = self._reference or Reference(self.context)
        return self._reference


class _TooEarly(Exception):
    """The checks before this one may yet tune the fit, or find it unsound."""


def _too_early() -> Never:
    raise _TooEarly


def _simulates(check: Check) -> bool:
    """Whether it draws from the prior where it can, and so runs on the Problem's `calibration`."""
    return needs.prior_draws in check.needs or needs.kernel in check.needs


def _first_call(subject: Subject, context: Context) -> tuple[Subject, list[str], bytes]:
    task = partial(preflight, subject, context.settings.variables)
    settled, hints, first_draws = context.one("first call", task)
    return replace(subject, **settled), hints, first_draws
