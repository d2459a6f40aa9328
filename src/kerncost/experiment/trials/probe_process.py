"""Starts, questions and ends one process of a probe."""

from kerncost.experiment.trials.endings import describe_ending, describe_timeout
from kerncost.experiment.trials.executor import TrialExecutor
from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.formats.wire import Message, encode
from kerncost.model.runs import Status
from kerncost.settings import process
from kerncost.targets.connection.agent import output_of
from kerncost.workloads.probes import Probe


class ProbeProcess:
    """One live process of a probe, under one config. Whatever goes wrong fails its outcome and ends the process."""

    def __init__(self, executor: TrialExecutor, probe: Probe, outcome: TrialOutcome) -> None:
        self.executor = executor
        self.outcome = outcome
        # None while the process is not running.
        self.pid: int | None = None
        self._probe = probe
        self._settings = executor.with_probe_cpu(outcome.config.settings)

    def start(self, spare_mappings: int) -> None:
        """Starts the process and sets the probe up. `spare_mappings` is how many memory mappings it may create."""
        linkage = "libc" if self._probe.kind.group == "libc" else "static"
        with self.executor.catching_loss([self.outcome]), self.outcome.catching_errors():
            self.pid, state = self.executor.start(self._settings, [("probe", linkage)])
        if self.pid is None:
            return
        planted = {name: value for name, value in self._settings.items() if name.startswith("planted.")}
        self.outcome.process = self.pid
        self.outcome.state = state | planted
        parameters = [(name, int(value)) for name, value in self._probe.parameters.items()]
        setup = encode("setup", [("name", self._probe.kind.code), ("spare_mappings", spare_mappings), *parameters])
        if self.ask("go", "ready", Status.NORUN) and self.ask(setup, "ready", Status.NORUN):
            self._verify_settings(Status.NORUN)

    def _verify_settings(self, on_mismatch: Status) -> None:
        report = self.ask(encode("state", process.request_fields({}, self.executor.variables)), "state")
        if report and (problem := process.why_not_in_force(self._settings, process.state_from_report(report))):
            self.outcome.fail(on_mismatch, problem)
            self.end()

    def ask(self, request: str, expected_verb: str, on_exit: Status = Status.NOEXIT) -> Message | None:
        """Sends a request to the process, and returns its reply. Returns None if the trial has failed."""
        if self.pid is None:
            return None
        with self.executor.catching_loss([self.outcome]):
            (reply,) = self.executor.agent.ask_children([(self.pid, request)], self._probe.timeout)
            if self.check_reply(reply, expected_verb, on_exit):
                return reply
        return None

    def check_reply(self, reply: Message, expected_verb: str, on_exit: Status = Status.NOEXIT) -> bool:
        """True if the reply is the expected one. Else it ends the process; one that has died fails with `on_exit`."""
        if reply.verb == expected_verb:
            return True
        if ending := self.end():
            if reply.verb == "absent":
                system = self.executor.agent.os
                self.outcome.fail(Status.SKIP, f"{system} has nothing for the {self._probe.kind.code} probe to call")
            elif reply.verb == "late":
                self.outcome.fail(Status.NOTERM, describe_timeout(self._probe.timeout))
            else:
                self.outcome.fail(on_exit, reply.text("message") or describe_ending(ending))
        return False

    def end(self) -> Message | None:
        """Ends the process and logs its output. Returns how it ended, or None if it or its machine was gone before."""
        if self.pid is None:
            return None
        child = self.pid
        self.pid = None
        with self.executor.catching_loss([self.outcome]):
            ending = self.executor.agent.end(child)
            self.outcome.log = output_of(ending)
            return ending
        return None

    def finish(self) -> None:
        """Ends the process after its last turn. The trial fails if its settings have changed, or it exits badly."""
        self._verify_settings(Status.FAIL)
        ending = self.end()
        if ending and ending.text("exit") not in ("0", ""):
            self.outcome.fail(Status.NOEXIT, describe_ending(ending))
