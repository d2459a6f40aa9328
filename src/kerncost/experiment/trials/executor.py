"""A target made ready for trials: it starts processes under a config, and verifies them."""

import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime

from kerncost.formats.quantities import format_duration
from kerncost.formats.text import printable
from kerncost.formats.wire import Fields, Message
from kerncost.model.runs import Config, Status
from kerncost.settings import process
from kerncost.settings.host import text_of
from kerncost.settings.levels import Settings
from kerncost.targets.connection.agent import Agent, AgentLostError, output_of
from kerncost.targets.connection.boot_commands import boot_commands_of
from kerncost.targets.failures import ConfigFailure, as_log, last_lines
from kerncost.targets.inspection.inspector import MachineInspector
from kerncost.targets.inspection.settling import await_final_clock

# For a new process to apply its settings.
START_SECONDS = 60.0
# The rest is left to the machine's other users.
MEMORY_SHARE = 0.8


class TrialError(Exception):
    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class TrialOutcome:
    """A trial in the making."""

    config: Config
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    status: Status = Status.PASS
    reason: str | None = None
    values: dict[str, float] = field(default_factory=dict)
    repeats: dict[str, tuple[float, ...]] = field(default_factory=dict)
    calls: int | None = None
    state: dict[str, str] = field(default_factory=dict)
    build: str | None = None
    layout: str | None = None
    boot: str | None = None
    process: int | None = None
    log: str = ""

    @property
    def passing(self) -> bool:
        return self.status is Status.PASS

    def fail(self, status: Status, reason: str) -> None:
        """Keeps the first failure. A failed trial never gives a number."""
        if self.passing:
            self.status, self.reason, self.values, self.repeats = status, reason, {}, {}

    def fail_with(self, mishap: ConfigFailure) -> "TrialOutcome":
        if self.passing:
            self.fail(mishap.status, mishap.reason)
            self.log += mishap.log
        return self


def timed_out(seconds: float) -> str:
    return f"still running after {format_duration(seconds)}"


def how_it_ended(ending: Message) -> str:
    """The exit status or signal, with the last line of output, which usually has the cause."""
    if "signal" in ending:
        number = ending.number("signal")
        how = f"killed by signal {number} ({signal.strsignal(number)})"
    else:
        how = f"exit status {ending.text('exit') or 'unknown'}"
    last_line = printable(output_of(ending)[-1000:]).strip().rpartition("\n")[2]
    return f"{how}: {last_line[:200]}" if last_line else how


def require_success(ending: Message, seconds: float, where: str, on_error: Status) -> None:
    if ending.number("timed_out"):
        raise TrialError(Status.NOTERM, where + timed_out(seconds))
    if (reply := ending.replies()[0]).verb == "error":
        raise TrialError(Status.NORUN, where + reply.text("message"))
    if ending.text("exit") != "0":
        raise TrialError(on_error, where + how_it_ended(ending))


@dataclass(frozen=True)
class Surroundings:
    """The system around a bench, where a run has changed or booted it."""

    state: Mapping[str, str] = field(default_factory=dict)
    # What of the system's settings is no longer in force.
    problem: Callable[[], str | None] = lambda: None
    console: Callable[[], str] = str
    # What became of a machine that was lost. Without this, the loss ends the run.
    explain: Callable[[AgentLostError], ConfigFailure] | None = None
    # The agent with the most rights, if that is another.
    root: Agent | None = None
    # By config, the folder of the programs that were built for it.
    builds: Mapping[str, str] = field(default_factory=dict)


# Looks on during the timed part of a trial. It gets the id of the main process, if that is on this machine.
Watcher = Callable[[int | None], AbstractContextManager[None]]


class TrialExecutor:
    def __init__(self, agent: Agent, configs: Sequence[Config] = (), around: Surroundings | None = None) -> None:
        self.agent, self._around = agent, around or Surroundings()
        self.inspector = MachineInspector(agent)
        self.boot = text_of(agent, boot_commands_of(agent.os).boot_id_file) or None
        self.inherited_state = process.state_from(agent.hello)
        self.variables = process.variables_in(config.settings for config in configs)
        self.root, self.builds = self._around.root or agent, self._around.builds
        self.console = self._around.console
        self._watcher: Watcher | None = None
        self._has_final_clock = False
        self.loss: ConfigFailure | None = None
        self._usual_state: Mapping[str, str] | None = None

    def expect_state(self, state: Mapping[str, str]) -> None:
        """Trials record where the machine departs from this state."""
        self._usual_state = state

    def start(self, settings: Settings, fields: Fields) -> tuple[int, dict[str, str]]:
        """A waiting process in which the settings are in force, and its state. Else TrialError."""
        child, report = self.agent.start([*process.request_fields(settings, self.variables), *fields], START_SECONDS)
        if report.verb == "state":
            state = process.state_from(report)
            problem = process.why_not_in_force(settings, state, report.texts("refused"))
            if not problem:
                return child, state
        else:
            problem = report.text("message") or "the new process did not answer"
        self.agent.end(child)
        raise TrialError(Status.NORUN, problem)

    def timing(self, process: int | None) -> AbstractContextManager[None]:
        """Around the timed part of a trial."""
        if not self._has_final_clock:
            await_final_clock(self.agent)
            self._has_final_clock = True
        return self._watcher(process) if self._watcher else nullcontext()

    @contextmanager
    def ending_daemons(self, outcomes: Sequence[TrialOutcome]) -> Iterator[None]:
        """Ends what these trials leave running outside their process groups, or it would serve the next config."""
        self.agent.begin_trial()
        yield
        self.end_daemons(outcomes)

    def end_daemons(self, outcomes: Sequence[TrialOutcome]) -> None:
        ended, survivors = self.agent.end_trial()
        for outcome in outcomes:
            if ended:
                outcome.log += f"\n[kerncost ended what was left running: {', '.join(dict.fromkeys(ended))}]\n"
            if survivors:
                outcome.fail(Status.FAIL, f"it left {survivors[0]} running, which kerncost could not end")

    @contextmanager
    def watched_by(self, watcher: Watcher) -> Iterator[None]:
        self._watcher = watcher
        try:
            yield
        finally:
            self._watcher = None

    @contextmanager
    def guarding(self, outcomes: Sequence[TrialOutcome]) -> Iterator[None]:
        """If a guest or a test boot is lost in here, that fails these trials and not the run."""
        try:
            yield
        except AgentLostError as error:
            if not self._around.explain:
                raise
            self.loss = self.loss or self._around.explain(error)
            for outcome in outcomes:
                outcome.fail_with(self.loss)

    def _look(self, outcomes: Sequence[TrialOutcome], on_problem: Status) -> dict[str, str]:
        with self.guarding(outcomes):
            if problem := self._around.problem():
                for outcome in outcomes:
                    outcome.fail(on_problem, problem)
            return self.inspector.live_state()
        return {}

    @contextmanager
    def watching(self, outcomes: Sequence[TrialOutcome]) -> Iterator[None]:
        """Fails the trials unless the system's settings hold, and its state is the same after them as before."""
        before = self._look(outcomes, Status.NORUN)
        with self.guarding(outcomes):
            yield
        after = self._look(outcomes, Status.FAIL)
        usual = before if self._usual_state is None else self._usual_state
        recorded = {fact: value for fact, value in before.items() if fact == "clocksource" or value != usual.get(fact)}
        for outcome in outcomes:
            outcome.state |= recorded | dict(self._around.state)
            outcome.boot, outcome.build = self.boot, " ".join(self.agent.uname())
            for fact in sorted(before.keys() | after.keys()):
                if before.get(fact) != after.get(fact):
                    change = f"from {before.get(fact, 'nothing')} to {after.get(fact, 'nothing')}"
                    outcome.fail(Status.FAIL, f"{fact} changed {change} during the trial")
            if outcome.status.failed and not self.loss and (console := self.console()):
                outcome.log += as_log(console)
                outcome.reason = f"{outcome.reason}{last_lines(console) * (outcome.status is Status.NOTERM)}"


# A config, and where it is in force.
ActiveConfig = tuple[Config, TrialExecutor]
