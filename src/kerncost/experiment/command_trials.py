"""Trials of a command: one after another, each a fresh process."""

import random
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from posixpath import join

from kerncost.experiment.bench import Bench, Outcome, Seat, TrialError, how_it_ended, timed_out
from kerncost.formats.wire import Message
from kerncost.model import Status
from kerncost.settings import process
from kerncost.targets.agent import output_of
from kerncost.workloads.commands import TIMINGS, Command, CommandLine, arguments_of, matched_values

# A shell's ways of saying that a program is not executable, or not found.
_SHELL_COULD_NOT_RUN = ("126", "127")


class CommandTrials:
    def __init__(self, command: Command) -> None:
        self._command = command
        # Every boot and every build starts with cold caches.
        self._primed: set[tuple[str | None, str | None]] = set()

    def run(self, seats: Sequence[Seat], number: int, rng: random.Random) -> Iterator[list[Outcome]]:
        for config, bench in seats:
            outcome, trial = Outcome(config), _Trial(bench, self._command)
            if self._command.prime and (place := (bench.boot, bench.builds.get(config.name))) not in self._primed:
                self._primed.add(place)
                # Whatever goes wrong here goes wrong in the trial too, and is reported there.
                with bench.guarding([outcome]), suppress(TrialError):
                    trial.prepare_and_execute(Outcome(config), "priming: ")
            with bench.watching([outcome]):
                try:
                    if outcome.passing:
                        trial.measure(outcome)
                except TrialError as error:
                    outcome.fail(error.status, str(error))
            if self._command.is_expected_to_fail and outcome.passing:
                outcome.fail(Status.XPASS, "it passed, and is expected to fail")
            # A panic is no failure that anyone expects.
            elif self._command.is_expected_to_fail and outcome.status is Status.NOEXIT and not bench.loss:
                outcome.status = Status.XFAIL
            yield [outcome]


class _Trial:
    def __init__(self, bench: Bench, command: Command) -> None:
        self._bench, self._command = bench, command

    def measure(self, outcome: Outcome) -> None:
        for _ in range(self._command.warmup):
            self.prepare_and_execute(outcome, "warm-up: ")
        ending = self.prepare_and_execute(outcome)
        state_after = outcome.state | process.state_from_proc_status(ending.text("proc_status"))
        if problem := process.why_not_in_force(outcome.config.settings, state_after):
            raise TrialError(Status.FAIL, f"the command changed its own settings: {problem}")
        if not self._command.metrics:
            return
        try:
            outcome.values = matched_values(self._command.patterns, outcome.log)
        except ValueError as error:
            cut = ", of which only the start and the end were kept" if ending.number("output_dropped") else ""
            raise TrialError(Status.FAIL, f"{error}{cut}") from None
        outcome.values |= {metric: ending.number(key) / 1e9 for metric, key in TIMINGS.items()}

    def prepare_and_execute(self, outcome: Outcome, stage: str = "") -> Message:
        if self._command.prepare:
            self._execute(self._command.prepare, outcome, "prepare: ", Status.NORUN)
        return self._execute(self._command.command, outcome, stage, Status.NOEXIT)

    def _execute(self, line: CommandLine, outcome: Outcome, stage: str, on_error: Status) -> Message:
        cwd = join(self._bench.builds.get(outcome.config.name, ""), self._command.cwd)
        fields = [("cwd", cwd), *(("arg", argument) for argument in arguments_of(line))]
        outcome.process, outcome.state = self._bench.start(outcome.config.settings, fields)
        with nullcontext() if stage else self._bench.timing(outcome.process):
            ending = self._bench.agent.run(outcome.process, self._command.timeout)
        outcome.log = output_of(ending)
        if ending.number("timed_out"):
            raise TrialError(Status.NOTERM, stage + timed_out(self._command.timeout))
        if (reply := ending.replies()[0]).verb == "error":
            raise TrialError(Status.NORUN, stage + reply.text("message"))
        if ending.text("exit") != "0":
            not_found = isinstance(line, str) and ending.text("exit") in _SHELL_COULD_NOT_RUN
            raise TrialError(Status.NORUN if not_found else on_error, stage + how_it_ended(ending))
        return ending
