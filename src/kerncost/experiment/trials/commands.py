"""Runs the trials of a command, each in a fresh process: one after another, or together in time slices."""

import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from posixpath import join

from kerncost.experiment.trials.endings import require_settings_kept, require_success, timings_of
from kerncost.experiment.trials.executor import ActiveConfig, TrialExecutor, WorkloadTrials
from kerncost.experiment.trials.outcome import TrialError, TrialOutcome
from kerncost.experiment.trials.output import CommandOutput, open_output
from kerncost.experiment.trials.outside_work import OutsideWork
from kerncost.formats.tap import read_tap
from kerncost.formats.text import printable
from kerncost.formats.wire import Message
from kerncost.model.runs import Status
from kerncost.settings.host import RefusedError
from kerncost.targets.connection.agent import output_of
from kerncost.workloads.commands import Command, CommandLine, match_metrics, to_argv

# A shell's exit statuses for a program that is not executable, or not found.
_SHELL_COULD_NOT_RUN = ("126", "127")
_KSELFTEST_SKIP = "4"
# How much of the end of a test's output is searched for the reason of a skip.
_SKIP_MESSAGE_BYTES = 4096
# The length of a time slice. Slices of 1 ms gave no narrower intervals, and disturb the caches more.
TURN_MS = 4


class CommandTrials(WorkloadTrials):
    """Runs the trials of one command, one after another.

    Long output is spooled in the target's folder `scratch`. With `outside_work`, the first trials also look for a
    server that does the command's work.
    """

    def __init__(self, command: Command, scratch: str, outside_work: OutsideWork | None = None) -> None:
        self._command = command
        self._scratch = scratch
        self._outside_work = outside_work
        self._primed: set[tuple[str | None, ...]] = set()

    def run(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        """Runs the configs' trials in the given order, and yields each as it ends."""
        for config, executor in configs:
            outcome = TrialOutcome(config)
            trial = self._new_trial(executor, outcome)
            self._prime(executor, outcome)
            with executor.verifying_system([outcome]), executor.ending_daemons([outcome]), outcome.catching_errors():
                if outcome.passing:
                    trial.warm_up()
                    trial.record_values(trial.run_timed(self._outside_work))
            if self._command.is_expected_to_fail:
                if outcome.passing:
                    outcome.fail(Status.XPASS, "it passed, and is expected to fail")
                # A panic is no failure that anyone expects.
                elif trial.has_reported_failure and not executor.loss:
                    outcome.status = Status.XFAIL
            yield [outcome]

    def _new_trial(self, executor: TrialExecutor, outcome: TrialOutcome) -> "_CommandTrial":
        return _CommandTrial(executor, self._command.for_config(outcome.config.name), outcome, self._scratch)

    def _prime(self, executor: TrialExecutor, outcome: TrialOutcome) -> None:
        """Runs the command untimed for each boot and build, to fill their cold caches, as often as the plan asks."""
        config = outcome.config.name
        key = (executor.boot, executor.builds.get(config), config if config in self._command.under else None)
        if not self._command.prime or key in self._primed:
            return
        self._primed.add(key)
        # Whatever goes wrong here goes wrong in the trial too, and is reported there.
        with executor.catching_loss([outcome]), executor.ending_daemons([]), suppress(TrialError):
            for _ in range(self._command.prime):
                self._new_trial(executor, TrialOutcome(outcome.config)).run_untimed("priming: ")


class SlicedTrials(CommandTrials):
    """Runs the trials of one command together on one CPU. The agent stops all processes but one, slice by slice."""

    def run(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        """Runs together the trials of those configs that share a kernel, and yields each such group as it ends."""
        for executor in dict.fromkeys(executor for _, executor in configs):
            outcomes = [TrialOutcome(config) for config, its_executor in configs if its_executor is executor]
            for outcome in outcomes:
                self._prime(executor, outcome)
            with executor.verifying_system(outcomes), executor.ending_daemons(outcomes):
                self._run_together([self._new_trial(executor, outcome) for outcome in outcomes], executor, rng)
            yield outcomes

    def _run_together(self, trials: Sequence["_CommandTrial"], executor: TrialExecutor, rng: random.Random) -> None:
        command = self._command
        waiting: dict[int, _CommandTrial] = {}
        for trial in trials:
            if trial.outcome.passing:
                with trial.outcome.catching_errors():
                    trial.warm_up()
                    waiting[trial.start(trial.line)] = trial
        with executor.timed_section(list(waiting)):
            cpu = executor.inspector.probe_cpu
            durations = executor.agent.run_in_turns(list(waiting), command.timeout, TURN_MS, rng.getrandbits(31), cpu)
        for (child, trial), nanoseconds in zip(waiting.items(), durations, strict=True):
            with trial.outcome.catching_errors():
                ending = executor.agent.run(child, 0)
                trial.check_ending(ending, trial.line)
                trial.record_values(ending)
                trial.outcome.values["real"] = nanoseconds / 1e9


class _CommandTrial:
    """One trial of a command: its untimed runs, its timed run, and its values. A failure raises TrialError."""

    def __init__(self, executor: TrialExecutor, command: Command, outcome: TrialOutcome, scratch: str) -> None:
        self.outcome = outcome
        self._executor = executor
        self._command = command
        self.line = command.command
        self._scratch = scratch
        self._settings = outcome.config.settings
        if command.in_slices:
            self._settings = executor.with_probe_cpu(self._settings)
        self._has_failed_in_tap = False

    @property
    def has_reported_failure(self) -> bool:
        """True if the command ran, and then said that it failed: by its exit status, a signal or its TAP output."""
        return self._has_failed_in_tap or self.outcome.status is Status.NOEXIT

    def start(self, line: CommandLine, *, keep_all_output: bool = False) -> int:
        """Starts a process that waits to run the command line, and returns its id."""
        cwd = join(self._executor.builds.get(self.outcome.config.name, ""), self._command.cwd)
        fields = [("cwd", cwd), *(("arg", argument) for argument in to_argv(line))]
        if self._command.discards_output:
            fields.append(("discard", "1"))
        if keep_all_output:
            fields.append(("spool", self._scratch))
        self.outcome.process, self.outcome.state = self._executor.start(self._settings, fields)
        return self.outcome.process

    def warm_up(self) -> None:
        """Runs the command untimed as often as the plan's `warmup` says."""
        for _ in range(self._command.warmup):
            self.run_untimed("warm-up: ")

    def run_untimed(self, reason_prefix: str) -> None:
        """Runs `prepare` and the command, and keeps no values. The reason of a failure starts with the prefix."""
        self._prepare()
        self._execute(self._command.command, reason_prefix, Status.NOEXIT)

    def run_timed(self, outside_work: OutsideWork | None) -> Message:
        """Runs `prepare` and then the measured run of the command. Returns how that ended."""
        self._prepare()
        agent = self._executor.agent
        is_test = not self._command.metrics
        child = self.start(self._command.command, keep_all_output=is_test or bool(self._command.patterns))
        watching = outside_work.watching(agent, self.outcome) if outside_work else nullcontext()
        with self._executor.timed_section([child]), watching:
            ending = agent.run(child, self._command.timeout)
        if is_test and not ending.number("timed_out"):
            self._judge_test(ending)
        self.check_ending(ending, self._command.command)
        return ending

    def check_ending(
        self, ending: Message, line: CommandLine, reason_prefix: str = "", on_error: Status = Status.NOEXIT
    ) -> None:
        """Logs the output of a command line that has ended, and raises TrialError unless it succeeded."""
        self.outcome.log = output_of(ending)
        could_not_run = isinstance(line, str) and ending.text("exit") in _SHELL_COULD_NOT_RUN
        require_success(ending, self._command.timeout, reason_prefix, Status.NORUN if could_not_run else on_error)

    def record_values(self, ending: Message) -> None:
        """Stores the times of the measured run, and the values that the plan's patterns find in its output."""
        require_settings_kept("the command", self._settings, self.outcome.state, ending.text("proc_status"))
        if not self._command.metrics:
            return
        with self._open_output(ending) as output:
            self.outcome.values = match_metrics(self._command.patterns, output.pieces_from_the_end())
        self.outcome.values |= timings_of(ending)

    def _prepare(self) -> None:
        if self._command.prepare:
            self._execute(self._command.prepare, "prepare: ", Status.NORUN)

    def _execute(self, line: CommandLine, reason_prefix: str, on_error: Status) -> None:
        ending = self._executor.agent.run(self.start(line), self._command.timeout)
        self.check_ending(ending, line, reason_prefix, on_error)

    @contextmanager
    def _open_output(self, ending: Message) -> Iterator[CommandOutput]:
        """Gives the command's whole output. The trial fails if the block cannot read it, or finds no value in it."""
        try:
            with open_output(self._executor.agent, ending) as output:
                yield output
        except (ValueError, RefusedError) as error:
            raise TrialError(Status.FAIL, str(error)) from None

    def _judge_test(self, ending: Message) -> None:
        """Raises TrialError if a test's output shows a skip or a failure that its exit status alone does not."""
        self.outcome.log = output_of(ending)
        exit_status = ending.text("exit")
        if exit_status not in ("0", _KSELFTEST_SKIP):
            return
        # TAP is declared near the start, which the log has.
        if read_tap(printable(self.outcome.log)) is None:
            # Other programs, such as pytest, exit with 4 for an error.
            skips = re.findall(r"(?im)^.*\bskip.*$", printable(self.outcome.log[-_SKIP_MESSAGE_BYTES:]))
            if exit_status == _KSELFTEST_SKIP and skips:
                raise TrialError(Status.SKIP, skips[-1].strip()[:200])
            return
        with self._open_output(ending) as output:
            report = read_tap(printable(output.text()))
        assert report
        if not report.failed and (report.skip or exit_status == _KSELFTEST_SKIP):
            raise TrialError(Status.SKIP, (report.skip or "exit status 4, which is kselftest's skip")[:200])
        if report.failure:
            self._has_failed_in_tap = True
            raise TrialError(Status.FAIL, report.failure[:300])
