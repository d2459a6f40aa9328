"""Trials of a command, each a fresh process: one after another, or in slices."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from posixpath import join

from kerncost.experiment.bench import Bench, Outcome, Seat, TrialError, require_success
from kerncost.formats.wire import Message
from kerncost.model import Status
from kerncost.settings import process
from kerncost.targets.agent import output_of
from kerncost.workloads.commands import TIMINGS, Command, CommandLine, arguments_of, matched_values

# A shell's ways of saying that a program is not executable, or not found.
_SHELL_COULD_NOT_RUN = ("126", "127")
# Turns of 1 ms gave no narrower intervals, and disturb the caches more.
TURN_MS = 4


class CommandTrials:
    def __init__(self, command: Command) -> None:
        self._command = command
        # Every boot and every build starts with cold caches.
        self._primed: set[tuple[str | None, str | None]] = set()

    def _prime(self, outcome: Outcome, bench: Bench) -> None:
        if self._command.prime and (place := (bench.boot, bench.builds.get(outcome.config.name))) not in self._primed:
            self._primed.add(place)
            # Whatever goes wrong here goes wrong in the trial too, and is reported there.
            with bench.guarding([outcome]), suppress(TrialError):
                _Trial(bench, self._command, Outcome(outcome.config)).prepare_and_execute("priming: ")

    def run(self, seats: Sequence[Seat], number: int, rng: random.Random) -> Iterator[list[Outcome]]:
        for config, bench in seats:
            trial = _Trial(bench, self._command, outcome := Outcome(config))
            self._prime(outcome, bench)
            with bench.watching([outcome]), _failing(outcome):
                if outcome.passing:
                    trial.warm_up()
                    trial.record(trial.prepare_and_execute())
            if self._command.is_expected_to_fail and outcome.passing:
                outcome.fail(Status.XPASS, "it passed, and is expected to fail")
            # A panic is no failure that anyone expects.
            elif self._command.is_expected_to_fail and outcome.status is Status.NOEXIT and not bench.loss:
                outcome.status = Status.XFAIL
            yield [outcome]


class SlicedTrials(CommandTrials):
    """The configs' commands are alive together on one CPU, and the agent stops all but one."""

    def run(self, seats: Sequence[Seat], number: int, rng: random.Random) -> Iterator[list[Outcome]]:
        for bench in dict.fromkeys(bench for _, bench in seats):
            outcomes = [Outcome(config) for config, own in seats if own is bench]
            for outcome in outcomes:
                self._prime(outcome, bench)
            with bench.watching(outcomes):
                self._run_together([_Trial(bench, self._command, each) for each in outcomes], bench, rng)
            yield outcomes

    def _run_together(self, trials: Sequence["_Trial"], bench: Bench, rng: random.Random) -> None:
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
def _failing(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except TrialError as error:
        outcome.fail(error.status, str(error))


class _Trial:
    def __init__(self, bench: Bench, command: Command, outcome: Outcome) -> None:
        self._bench, self._command, self.outcome = bench, command, outcome
        self._settings = dict(outcome.config.settings)
        if command.in_slices and bench.inspector.probe_cpu is not None:
            self._settings.setdefault("process.cpus", str(bench.inspector.probe_cpu))

    def warm_up(self) -> None:
        for _ in range(self._command.warmup):
            self.prepare_and_execute("warm-up: ")

    def record(self, ending: Message) -> None:
        outcome = self.outcome
        state_after = outcome.state | process.state_from_proc_status(ending.text("proc_status"))
        if problem := process.why_not_in_force(self._settings, state_after):
            raise TrialError(Status.FAIL, f"the command changed its own settings: {problem}")
        if not self._command.metrics:
            return
        try:
            outcome.values = matched_values(self._command.patterns, outcome.log)
        except ValueError as error:
            cut = ", of which only the start and the end were kept" if ending.number("output_dropped") else ""
            raise TrialError(Status.FAIL, f"{error}{cut}") from None
        outcome.values |= {metric: ending.number(key) / 1e9 for metric, key in TIMINGS.items()}

    def prepare_and_execute(self, stage: str = "") -> Message:
        if self._command.prepare:
            self._execute(self._command.prepare, "prepare: ", Status.NORUN)
        return self._execute(self._command.command, stage, Status.NOEXIT)

    def start(self, line: CommandLine) -> int:
        cwd = join(self._bench.builds.get(self.outcome.config.name, ""), self._command.cwd)
        fields = [("cwd", cwd), *(("arg", argument) for argument in arguments_of(line))]
        self.outcome.process, self.outcome.state = self._bench.start(self._settings, fields)
        return self.outcome.process

    def _execute(self, line: CommandLine, stage: str, on_error: Status) -> Message:
        child = self.start(line)
        with nullcontext() if stage else self._bench.timing(child):
            ending = self._bench.agent.run(child, self._command.timeout)
        return self.checked(ending, line, stage, on_error)

    def checked(self, ending: Message, line: CommandLine, stage: str = "", on_error: Status = Status.NOEXIT) -> Message:
        self.outcome.log = output_of(ending)
        not_found = isinstance(line, str) and ending.text("exit") in _SHELL_COULD_NOT_RUN
        require_success(ending, self._command.timeout, stage, Status.NORUN if not_found else on_error)
        return ending
