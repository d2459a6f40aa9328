"""One live process of a probe, under one config."""

from kerncost.experiment.trials.executor import TrialError, TrialExecutor, TrialOutcome, how_it_ended, timed_out
from kerncost.formats.wire import Message, encode
from kerncost.model.runs import Status
from kerncost.settings import process
from kerncost.targets.connection.agent import output_of
from kerncost.workloads.probes import Probe


class ProbeProcess:
    """Whatever goes wrong is recorded in the outcome, and ends the process."""

    def __init__(self, bench: TrialExecutor, probe: Probe, outcome: TrialOutcome) -> None:
        self.executor, self._probe, self.outcome = bench, probe, outcome
        self.id: int | None = None
        self._settings = dict(outcome.config.settings)
        if bench.inspector.probe_cpu is not None:
            self._settings.setdefault("process.cpus", str(bench.inspector.probe_cpu))

    def start(self, spare_mappings: int) -> None:
        linkage = "libc" if self._probe.kind.group == "libc" else "static"
        with self.executor.guarding([self.outcome]):
            try:
                self.id, state = self.executor.start(self._settings, [("probe", linkage)])
            except TrialError as error:
                self.outcome.fail(error.status, str(error))
        if self.id is None:
            return
        planted = {name: value for name, value in self._settings.items() if name.startswith("planted.")}
        self.outcome.process, self.outcome.state = self.id, state | planted
        parameters = [(name, int(value)) for name, value in self._probe.parameters.items()]
        setup = encode("setup", [("name", self._probe.kind.code), ("spare_mappings", spare_mappings), *parameters])
        if self.ask("go", "ready", Status.NORUN) and self.ask(setup, "ready", Status.NORUN):
            self.verify(Status.NORUN)

    def verify(self, on_mismatch: Status) -> None:
        report = self.ask(encode("state", process.request_fields({}, self.executor.variables)), "state")
        if report and (problem := process.why_not_in_force(self._settings, process.state_from(report))):
            self.outcome.fail(on_mismatch, problem)
            self.end()

    def ask(self, line: str, expected: str, if_gone: Status = Status.NOEXIT) -> Message | None:
        if self.id is None:
            return None
        with self.executor.guarding([self.outcome]):
            (reply,) = self.executor.agent.ask([(self.id, line)], self._probe.timeout)
            return reply if self.accepts(reply, expected, if_gone) else None
        return None

    def accepts(self, reply: Message, expected: str, if_gone: Status = Status.NOEXIT) -> bool:
        if reply.verb == expected:
            return True
        if ending := self.end():
            if reply.verb == "absent":
                system = self.executor.agent.os
                self.outcome.fail(Status.SKIP, f"{system} has nothing for the {self._probe.kind.code} probe to call")
            elif reply.verb == "late":
                self.outcome.fail(Status.NOTERM, timed_out(self._probe.timeout))
            else:
                self.outcome.fail(if_gone, reply.text("message") or how_it_ended(ending))
        return False

    def end(self) -> Message | None:
        if self.id is None:
            return None
        child, self.id = self.id, None
        with self.executor.guarding([self.outcome]):
            ending = self.executor.agent.end(child)
            self.outcome.log = output_of(ending)
            return ending
        return None

    def finish(self) -> None:
        self.verify(Status.FAIL)
        ending = self.end()
        if ending and ending.text("exit") not in ("0", ""):
            self.outcome.fail(Status.NOEXIT, how_it_ended(ending))
