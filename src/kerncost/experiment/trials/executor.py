"""Starts the processes of trials on a target, and checks that the config's settings are in force around them."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, Protocol

from kerncost.experiment.trials.outcome import TrialError, TrialOutcome
from kerncost.formats.wire import Fields
from kerncost.model.runs import Config, Status
from kerncost.settings import process
from kerncost.settings.host import read_host_file
from kerncost.settings.levels import EVIDENCE_PREFIX, Settings
from kerncost.targets.backends.setup import RunningSystem
from kerncost.targets.connection.agent import AgentLostError
from kerncost.targets.connection.boot_commands import boot_commands_of
from kerncost.targets.failures import ConfigFailure, console_ending, console_log
from kerncost.targets.inspection.inspector import MachineInspector
from kerncost.targets.inspection.settling import await_final_clock

# How long a new process may take to apply its settings.
START_SECONDS = 60.0


# A counter or a profiler that is active during the timed part of a trial.
# It is called with the ids of the measured processes on its machine. A trial's main process comes before its client.
Observer = Callable[[Sequence[int]], AbstractContextManager[None]]


class TrialExecutor:
    """Starts and checks the processes of trials, in one boot of one machine or guest."""

    def __init__(
        self, system: RunningSystem, configs: Sequence[Config] = (), expected_state: Mapping[str, str] | None = None
    ) -> None:
        """With `expected_state`, trials record each fact in which the machine differs from it."""
        self.agent = agent = system.agent
        self._system = system
        self.inspector = MachineInspector(agent)
        # The kernel's id for this boot.
        self.boot = read_host_file(agent, boot_commands_of(agent.os).boot_id_file) or None
        # The per-process state of a process that is given no settings.
        self.inherited_state = process.state_from_report(agent.hello)
        # The environment variables that any config sets. Every process reports their values.
        self.variables = process.variable_names(config.settings for config in configs)
        self.root = self._system.root or agent
        self.builds = self._system.build_folders
        self.console = self._system.console
        # What happened to the machine, once it has been lost.
        self.loss: ConfigFailure | None = None
        self._flaw_evidence: dict[str, str] = {}
        self._observer: Observer | None = None
        self._has_final_clock = False
        self._expected_state = expected_state

    def record_flaws(self) -> None:
        """Reads what the kernel says of each CPU flaw, and makes every trial record that."""
        self._flaw_evidence = {EVIDENCE_PREFIX + fact: text for fact, text in self.inspector.flaw_statuses().items()}

    def with_probe_cpu(self, settings: Settings) -> Settings:
        """Returns the settings with the process pinned to the CPU for probes, unless they choose CPUs themselves."""
        pinned = dict(settings)
        if self.inspector.probe_cpu is not None:
            pinned.setdefault("process.cpus", str(self.inspector.probe_cpu))
        return pinned

    def start(self, settings: Settings, fields: Fields) -> tuple[int, dict[str, str]]:
        """Starts a process that applies the settings and then waits. Returns its id and the state that it read back.

        `fields` tell the agent what the process will run. Raises TrialError if a setting did not take effect.
        """
        child, report = self.agent.start([*process.request_fields(settings, self.variables), *fields], START_SECONDS)
        if report.verb == "state":
            state = process.state_from_report(report)
            problem = process.why_not_in_force(settings, state, report.texts("refused"))
            if not problem:
                return child, state
        else:
            problem = report.text("message") or "the new process did not answer"
        self.agent.end(child)
        raise TrialError(Status.NORUN, problem)

    def timed_section(self, processes: Sequence[int]) -> AbstractContextManager[None]:
        """Returns the context for the timed part of a trial. The first call waits for the final clocksource."""
        if not self._has_final_clock:
            await_final_clock(self.agent)
            self._has_final_clock = True
        return self._observer(processes) if self._observer else nullcontext()

    @contextmanager
    def observed_by(self, observer: Observer) -> Iterator[None]:
        """Makes the observer active in every timed section of the block."""
        self._observer = observer
        try:
            yield
        finally:
            self._observer = None

    @contextmanager
    def ending_daemons(self, outcomes: Sequence[TrialOutcome]) -> Iterator[None]:
        """Ends what the block leaves running outside its process groups, which would else serve the next config."""
        self.agent.begin_trial()
        yield
        self.end_daemons(outcomes)

    def end_daemons(self, outcomes: Sequence[TrialOutcome]) -> None:
        """Ends the processes that were started since `Agent.begin_trial`. The trials fail if one survives."""
        ended, survivors = self.agent.end_trial()
        for outcome in outcomes:
            if ended:
                outcome.log += f"\n[kerncost ended what was left running: {', '.join(dict.fromkeys(ended))}]\n"
            if survivors:
                outcome.fail(Status.FAIL, f"it left {survivors[0]} running, which kerncost could not end")

    @contextmanager
    def catching_loss(self, outcomes: Sequence[TrialOutcome]) -> Iterator[None]:
        """Catches the loss of a guest or a test boot in the block, so that it fails these trials and not the run."""
        try:
            yield
        except AgentLostError as error:
            if not self._system.explain_loss:
                raise
            self.loss = self.loss or self._system.explain_loss(error)
            for outcome in outcomes:
                outcome.fail_with(self.loss)

    @contextmanager
    def verifying_system(self, outcomes: Sequence[TrialOutcome]) -> Iterator[None]:
        """Fails the trials unless the system's settings hold and its state is the same before and after the block.

        It also catches the loss of the machine, and records the state, the boot and the kernel in each outcome.
        """
        before = self._check_system(outcomes, Status.NORUN)
        with self.catching_loss(outcomes):
            yield
        after = self._check_system(outcomes, Status.FAIL)
        expected = before if self._expected_state is None else self._expected_state
        notable = {
            fact: value for fact, value in before.items() if fact == "clocksource" or value != expected.get(fact)
        }
        state_change = _describe_first_change(before, after)
        for outcome in outcomes:
            outcome.state |= notable | self._flaw_evidence | dict(self._system.state)
            outcome.boot = self.boot
            outcome.build = " ".join(self.agent.uname())
            if state_change:
                outcome.fail(Status.FAIL, state_change)
            if outcome.status.failed and not self.loss:
                self._attach_console(outcome)

    def _check_system(self, outcomes: Sequence[TrialOutcome], on_problem: Status) -> dict[str, str]:
        """Fails the trials if a system setting is not in force. Returns the machine's state, or {} if it is lost."""
        with self.catching_loss(outcomes):
            if problem := self._system.find_problem():
                for outcome in outcomes:
                    outcome.fail(on_problem, problem)
            return self.inspector.live_state()
        return {}

    def _attach_console(self, outcome: TrialOutcome) -> None:
        """Adds the console's text to a failed trial's log. After a hang, its last lines go into the reason too."""
        if console := self.console():
            outcome.log += console_log(console)
            if outcome.status is Status.NOTERM:
                outcome.reason = f"{outcome.reason}{console_ending(console)}"


def _describe_first_change(before: Mapping[str, str], after: Mapping[str, str]) -> str | None:
    for fact in sorted(before.keys() | after.keys()):
        if before.get(fact) != after.get(fact):
            change = f"from {before.get(fact, 'nothing')} to {after.get(fact, 'nothing')}"
            return f"{fact} changed {change} during the trial"
    return None


class ActiveConfig(NamedTuple):
    """A config whose system settings are in force, with the executor for the system in which they are."""

    config: Config
    executor: TrialExecutor


class WorkloadTrials(Protocol):
    """Runs the trials of one workload, round after round. Probes, commands and benchmarks each implement it."""

    def run(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        """Runs one trial of each config for round `number`. Trials that end together are yielded together."""
