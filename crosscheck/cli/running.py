"""``crosscheck run``: from arguments to a saved report, or to one that can be resumed."""

import argparse
import contextlib
import dataclasses
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosscheck import catalog
from crosscheck.backends import BACKENDS
from crosscheck.cli import EXIT_STATUS, output, targets
from crosscheck.cli.options import check_options, command_line, data_options
from crosscheck.errors import InputError
from crosscheck.options import resolve
from crosscheck.pickling import users_files
from crosscheck.reporting.wording import printable
from crosscheck.results import CheckResult, SubjectResult
from crosscheck.runner.cluster import connect
from crosscheck.runner.journal import Journal
from crosscheck.runner.scheduling import Placement, place
from crosscheck.runner.workers import import_for_good
from crosscheck.settings import DEFAULT_ALPHA
from crosscheck.versions import library_versions, own_source_digest, source_digest

if TYPE_CHECKING:
    from crosscheck.runner.plan import Plan
    from crosscheck.runner.subject_run import SubjectRun
    from crosscheck.runner.work import Scheduler


@dataclass(frozen=True)
class Request:
    """All that decides a run's findings."""

    targets: list[str]
    options: dict[str, Any]
    data: dict[str, Any]
    folder: str  # that relative paths start from

    @property
    def command(self) -> str:
        options = command_line(self.options | self.data)
        return shlex.join(["crosscheck", "run", *self.targets, *options])


def run_command(args: argparse.Namespace) -> int:
    """Starts or resumes a run, and returns its exit status."""
    options = check_options(args, "replicates", "max_draws", "chains")
    request = Request(list(dict.fromkeys(args.targets)), options, data_options(args), os.getcwd())
    resolve(options)
    if args.resume:
        request = _resumed(request, args)
    else:
        output.check_output(args.out)
    builtin = [targets.is_builtin(target) for target in request.targets]
    if request.data and not (builtin and all(builtin)):
        raise InputError("--data, --season, --prior and --column need a built-in problem, by name")
    # A scheduler's SIGTERM saves what is done, as Ctrl-C does.
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with connect(args.scheduler) if args.scheduler else contextlib.nullcontext() as client:
            placement = place(args.jobs, client, args.timeout, isolated=True)
            if placement.workers is not None and (any(builtin) or not builtin):
                placement.workers.preload(BACKENDS["pymc", "Model"])  # while it loads here too
            return _Command(request, args.resume or args.out, bool(args.resume)).run(placement)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _resumed(asked: Request, args: argparse.Namespace) -> Request:
    args.resume = str(Path(args.resume).absolute())
    try:
        stored = Request(**Journal(Path(args.resume)).request())
    except TypeError:
        raise InputError(f"the record of the run in {args.resume} is damaged") from None
    before = {"seed": 0, "profile": "quick"} | stored.options | stored.data
    changed = [k for k, value in (asked.options | asked.data).items() if before.get(k) != value]
    if changed or asked.targets not in ([], stored.targets):
        raise InputError(f"cannot resume with other settings: the run was `{stored.command}`")
    if args.out and Path(args.out).absolute() != Path(args.resume):
        raise InputError("a resumed run is saved in its own folder: leave out --out")
    with contextlib.suppress(OSError):
        os.chdir(stored.folder)
    return stored


class _Command:
    def __init__(self, request: Request, out: str | None, resuming: bool) -> None:
        self.request, self.resuming, self.checked = request, resuming, False
        self.sources: dict[str, tuple[str, Any]] = {}  # subject -> its target, and Setup or Problem
        for target in request.targets or catalog.DEFAULT_SET:
            self._add(target)
        # Read now, since a file that is edited later in the run is not what is being checked.
        self.code = source_digest(users_files())
        self.folder = output.output_folder(out)
        self.made_folder = not (out and self.folder.exists())
        self.journal = Journal(self.folder)
        self.results: dict[str, SubjectResult] = {}
        self.settings = resolve(request.options)

    def _add(self, target: str) -> None:
        found: dict[str, Any]
        if targets.is_builtin(target):
            found = {target: catalog.configure(target, **self.request.data)}
            for note in found[target].dataset.notes if self.request.data else []:
                print(printable(note))
        else:
            problems = targets.load_problems(target)
            found = {problem.name: problem for problem in problems}
            if len(found) < len(problems):
                raise InputError(f"two problems in {target} have the same name")
        for name, source in found.items():
            if name in self.sources:
                raise InputError(f"two problems are called {name!r}: give one another `name`")
            self.sources[name] = targets.absolute(target), source

    def run(self, placement: Placement) -> int:
        if not self.resuming:
            self.journal.begin(dataclasses.asdict(self.request))
        try:
            return self._check_and_save(placement)
        except InputError:
            if self.checked:  # only the saving failed
                self._say_how_to_go_on()
            elif not self.resuming:
                self.journal.discard()
                if self.made_folder:
                    shutil.rmtree(self.folder / "cases", ignore_errors=True)
                    # Unless the user's code wrote there, or the parent holds other runs.
                    with contextlib.suppress(OSError):
                        self.folder.rmdir()
                        if self.folder.parent == Path(output.ROOT):
                            self.folder.parent.rmdir()
            raise
        except BaseException:
            self._say_how_to_go_on()
            raise

    def _say_how_to_go_on(self) -> None:
        command = shlex.join(["crosscheck", "run", "--resume", str(self.folder)])
        print(f"To go on: {printable(command)}", file=sys.stderr)

    def _check_and_save(self, placement: Placement) -> int:
        run = None
        try:
            import_for_good("crosscheck.runner.runs")
            from crosscheck.runner.runs import Run
            from crosscheck.runner.work import Scheduler

            run = Run(Scheduler(placement), announce=True)
            # A resumed run must be refused before any work; a new one overlaps the two.
            plans = self._plans(run.scheduler)
            run.check(list(plans) if self.resuming else plans, self._finished)
        except KeyboardInterrupt:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second must not cut the saving short
            # A resumed run that has not begun again would only hide the report that it has.
            if run is None or (self.resuming and not run.subjects):
                raise
        finally:
            if placement.workers is not None:
                placement.workers.close()

        self.checked = True
        self.results |= {subject.result.name: subject.result for subject in run.subjects}
        never = CheckResult("run", "inconclusive", "interrupted before it began")
        results = [self.results.get(name) or SubjectResult(name, [never]) for name in self.sources]
        report = run.report(results, self.settings, self.request.command)
        if not run.scheduler.stopped.is_set():
            status = output.deliver(report, self.folder)
        else:
            report.save(self.folder, plots=False)
            print(f"{report}\nInterrupted. What finished is in {self.folder}")
            status = EXIT_STATUS[report.verdict]
        if run.scheduler.stopped.is_set() or any(subject.lost for subject in run.subjects):
            self._say_how_to_go_on()
        else:
            self.journal.discard()
        return status

    def _plans(self, scheduler: Scheduler) -> Iterator[Plan]:
        from crosscheck.catalog.setups import Setup
        from crosscheck.runner.plan import plan_problem
        from crosscheck.runner.reproducibility import require_as_before

        for position, (name, (target, source)) in enumerate(self.sources.items()):
            problem, options = source, dict(self.request.options)
            if isinstance(problem, Setup):
                from crosscheck.catalog.problems import problem_for  # which loads PyMC

                problem = problem_for(problem)
                options["alpha"] = options.get("alpha", DEFAULT_ALPHA) / len(catalog.DEFAULT_SET)
                target = "" if self.request.data else target
            plan = plan_problem(problem, options, locator=target)
            self.settings = self.settings if position else plan.settings
            identity = {
                "code": self.code if not isinstance(source, Setup) else "",
                "code, model or data": plan.fingerprint,
                "settings": repr(plan.settings),
                "installed libraries": repr((library_versions(), own_source_digest())),
            }
            result = self.journal.enter(name, identity)
            if (before := self.journal.behaviour(name)) is not None:
                require_as_before(plan, scheduler, before)
            if result is None:
                plan.note_behaviour = partial(self.journal.note_behaviour, name)
                yield plan
            else:
                self.results[name] = result

    def _finished(self, subject: SubjectRun) -> None:
        for case in subject.cases:
            with contextlib.suppress(OSError):
                (self.folder / "cases").mkdir(exist_ok=True)
                shutil.copy(case, self.folder / "cases")
        if not subject.lost:
            self.journal.finish(subject.result)
