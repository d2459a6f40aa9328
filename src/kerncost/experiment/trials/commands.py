"""Trials of a command, each a fresh process: one after another, or in slices."""

import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from posixpath import join

from kerncost.experiment.trials.executor import ActiveConfig, TrialError, TrialExecutor, TrialOutcome, require_success
from kerncost.experiment.trials.output import CommandOutput, whole_output
from kerncost.experiment.trials.outside_work import OutsideWork
from kerncost.formats.tap import read_tap
from kerncost.formats.text import printable
from kerncost.formats.wire import Message
from kerncost.model.runs import Status
from kerncost.settings import process
from kerncost.settings.host import RefusedError
from kerncost.targets.connection.agent import output_of
from kerncost.workloads.commands import TIMINGS, Command, CommandLine, arguments_of, matched_values

# A shell's ways of saying that a program is not executable, or not found.
_SHELL_COULD_NOT_RUN = ("126", "127")
_KSELFTEST_SKIP = "4"
_SKIP_MESSAGE_BYTES = 4096
# Turns of 1 ms gave no narrower intervals, and disturb the caches more.
TURN_MS = 4


class CommandTrials:
    """With `outside_work`, the first trials also look for a server that does the command's work."""

    def __init__(self, command: Command, scratch: str, outside_work: OutsideWork | None = None) -> None:
        self._command, self._scratch, self._outside_work = command, scratch, outside_work
        # Every boot and every build starts with cold caches.
        self._primed: set[tuple[str | None, str | None]] = set()

    def _trial(self, bench: TrialExecutor, outcome: TrialOutcome) -> "_Trial":
        return _Trial(bench, self._command, outcome, self._scratch)

    def _prime(self, outcome: TrialOutcome, bench: TrialExecutor) -> None:
        if self._command.prime and (place := (bench.boot, bench.builds.get(outcome.config.name))) not in self._primed:
            self._primed.add(place)
            # Whatever goes wrong here goes wrong in the trial too, and is reported there.
            with bench.guarding([outcome]), bench.ending_daemons([]), suppress(TrialError):
                self._trial(bench, TrialOutcome(outcome.config)).run_untimed("priming: ")

    def run(self, seats: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        for config, bench in seats:
            trial = self._trial(bench, outcome := TrialOutcome(config))
            self._prime(outcome, bench)
            with bench.watching([outcome]), bench.ending_daemons([outcome]), _failing(outcome):
                if outcome.passing:
                    trial.warm_up()
                    trial.record(trial.run_timed(self._outside_work))
            if self._command.is_expected_to_fail and outcome.passing:
                outcome.fail(Status.XPASS, "it passed, and is expected to fail")
            # A panic is no failure that anyone expects.
            elif self._command.is_expected_to_fail and trial.has_failed_by_itself and not bench.loss:
                outcome.status = Status.XFAIL
            yield [outcome]


class SlicedTrials(CommandTrials):
    """The configs' commands are alive together on one CPU, and the agent stops all but one."""

    def run(self, seats: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        for bench in dict.fromkeys(bench for _, bench in seats):
            outcomes = [TrialOutcome(config) for config, own in seats if own is bench]
            for outcome in outcomes:
                self._prime(outcome, bench)
            with bench.watching(outcomes), bench.ending_daemons(outcomes):
                self._run_together([self._trial(bench, outcome) for outcome in outcomes], bench, rng)
            yield outcomes

    def _run_together(self, trials: Sequence["_Trial"], bench: TrialExecutor, rng: random.Random) -> None:
        waiting: dict[int, _Trial] = {}
        for trial in (each for each in trials if each.outcome.passing):
            with _failing(trial.outcome):
                trial.warm_up()
                waiting[trial.start(self._command.command)] = trial
        with bench.timing(next(iter(waiting), None)):
            cpu = bench.inspector.probe_cpu
            taken = bench.agent.slice(list(waiting), self._command.timeout, TURN_MS, rng.getrandbits(31), cpu)
        for (child, trial), nanoseconds in zip(waiting.items(), taken, strict=True):
            with _failing(trial.outcome):
                trial.record(trial.checked(bench.agent.run(child, 0), self._command.command))
                trial.outcome.values["real"] = nanoseconds / 1e9


@contextmanager
def _failing(outcome: TrialOutcome) -> Iterator[None]:
    try:
        yield
    except TrialError as error:
        outcome.fail(error.status, str(error))


class _Trial:
    """One command under one config: its untimed runs, its timed run, and the values that this gives."""

    def __init__(self, bench: TrialExecutor, command: Command, outcome: TrialOutcome, scratch: str) -> None:
        self._bench, self._command, self.outcome, self._scratch = bench, command, outcome, scratch
        self._settings = dict(outcome.config.settings)
        if command.in_slices and bench.inspector.probe_cpu is not None:
            self._settings.setdefault("process.cpus", str(bench.inspector.probe_cpu))
        self._has_failed_in_tap = False

    @property
    def has_failed_by_itself(self) -> bool:
        """True if the command ran, and then said that it failed."""
        return self._has_failed_in_tap or self.outcome.status is Status.NOEXIT

    def warm_up(self) -> None:
        for _ in range(self._command.warmup):
            self.run_untimed("warm-up: ")

    def record(self, ending: Message) -> None:
        outcome = self.outcome
        state_after = outcome.state | process.state_from_proc_status(ending.text("proc_status"))
        if problem := process.why_not_in_force(self._settings, state_after):
            raise TrialError(Status.FAIL, f"the command changed its own settings: {problem}")
        if not self._command.metrics:
            return
        with self._output(ending) as output:
            outcome.values = matched_values(self._command.patterns, output.pieces_from_the_end())
        outcome.values |= {metric: ending.number(key) / 1e9 for metric, key in TIMINGS.items()}

    @contextmanager
    def _output(self, ending: Message) -> Iterator[CommandOutput]:
        try:
            with whole_output(self._bench.agent, ending) as output:
                yield output
        except (ValueError, RefusedError) as error:
            raise TrialError(Status.FAIL, str(error)) from None

    def start(self, line: CommandLine, *, is_read: bool = False) -> int:
        """With `is_read`, the agent keeps all of a long output."""
        cwd = join(self._bench.builds.get(self.outcome.config.name, ""), self._command.cwd)
        fields = [("cwd", cwd), *(("arg", argument) for argument in arguments_of(line))]
        if is_read:
            fields.append(("spool", self._scratch))
        self.outcome.process, self.outcome.state = self._bench.start(self._settings, fields)
        return self.outcome.process

    def _execute(self, line: CommandLine, stage: str, on_error: Status) -> None:
        self.checked(self._bench.agent.run(self.start(line), self._command.timeout), line, stage, on_error)

    def _prepare(self) -> None:
        if self._command.prepare:
            self._execute(self._command.prepare, "prepare: ", Status.NORUN)

    def run_untimed(self, stage: str) -> None:
        self._prepare()
        self._execute(self._command.command, stage, Status.NOEXIT)

    def run_timed(self, outside_work: OutsideWork | None) -> Message:
        self._prepare()
        agent, is_test = self._bench.agent, not self._command.metrics
        child = self.start(self._command.command, is_read=is_test or bool(self._command.patterns))
        with self._bench.timing(child), outside_work.watching(agent, self.outcome) if outside_work else nullcontext():
            ending = agent.run(child, self._command.timeout)
        if is_test and not ending.number("timed_out"):
            self._judge_test(ending)
        return self.checked(ending, self._command.command)

    def _judge_test(self, ending: Message) -> None:
        """Raises TrialError where a test's output says more than its exit status."""
        self.outcome.log, exit_status = output_of(ending), ending.text("exit")
        if exit_status not in ("0", _KSELFTEST_SKIP):
            return
        # TAP is declared near the start, which the log has.
        if read_tap(printable(self.outcome.log)) is None:
            # Other programs, such as pytest, exit with 4 for an error.
            skips = re.findall(r"(?im)^.*\bskip.*$", printable(self.outcome.log[-_SKIP_MESSAGE_BYTES:]))
            if exit_status == _KSELFTEST_SKIP and skips:
                raise TrialError(Status.SKIP, skips[-1].strip()[:200])
            return
        with self._output(ending) as output:
            report = read_tap(printable(output.text()))
        assert report
        if not report.failed and (report.skip or exit_status == _KSELFTEST_SKIP):
            raise TrialError(Status.SKIP, (report.skip or "exit status 4, which is kselftest's skip")[:200])
        if report.failure:
            self._has_failed_in_tap = True
            raise TrialError(Status.FAIL, report.failure[:300])

    def checked(self, ending: Message, line: CommandLine, stage: str = "", on_error: Status = Status.NOEXIT) -> Message:
        self.outcome.log = output_of(ending)
        not_found = isinstance(line, str) and ending.text("exit") in _SHELL_COULD_NOT_RUN
        require_success(ending, self._command.timeout, stage, Status.NORUN if not_found else on_error)
        return ending
