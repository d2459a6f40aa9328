"""A private instance of a benchmark's server, for one trial."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kerncost.errors import TargetError
from kerncost.experiment.trials.benchmark_steps import StepRunner
from kerncost.experiment.trials.executor import TrialError, how_it_ended, timed_out
from kerncost.model.runs import Status
from kerncost.settings import process
from kerncost.settings.host import text_of
from kerncost.targets.connection.agent import READ_LIMIT
from kerncost.targets.inspection.activity import cpu_seconds, is_listening
from kerncost.workloads.benchmarks import Benchmark

START_SECONDS = 120.0
_KEPT_LOG = 20_000
# To a file, since nobody reads a pipe while the client runs.
_REDIRECT = "exec >>server.log 2>&1\n"


class BenchmarkServer:
    def __init__(self, site: StepRunner, benchmark: Benchmark) -> None:
        self._site, self._agent, self._benchmark = site, site.agent, benchmark
        self.process = site.start("server", [("stop", benchmark.stop_signal)], first=_REDIRECT)
        self.state = site.state
        self._is_running = True

    def output(self) -> str:
        return text_of(self._agent, f"{self._site.folder}/server.log")

    def _has_ended(self) -> bool:
        if self._agent.os != "Linux":
            return self._agent.shell(f"ps -o stat= -p {self.process}").text[:1] in ("Z", "")
        return text_of(self._agent, f"/proc/{self.process}/stat").rpartition(") ")[2][:1] in ("Z", "")

    def _refuse_if_ended(self, status: Status, when: str) -> None:
        if self._has_ended():
            self._is_running, last_lines = False, self.output().splitlines()[-2:]
            ending = how_it_ended(self._agent.end(self.process))
            raise TrialError(status, ": ".join([f"the server ended {when}", ending, *last_lines])[:400])

    def _is_ready(self, client: StepRunner) -> bool:
        if is_listening(self._agent, int(client.variables["PORT"])):
            with suppress(TrialError):
                client.run("ready")
                return True
        return False

    def come_up(self, client: StepRunner) -> None:
        with self._site.place.blamed():
            self._agent.ask([(self.process, "go")], START_SECONDS)
            seconds = min(START_SECONDS, self._benchmark.timeout)
            deadline = time.monotonic() + seconds
            while not self._is_ready(client):
                self._refuse_if_ended(Status.NORUN, "as it started")
                if time.monotonic() > deadline:
                    raise TrialError(Status.NORUN, f"the server is not ready, and {timed_out(seconds)}")
                time.sleep(0.02)

    def cpu_seconds(self) -> float:
        with self._site.place.blamed():
            return cpu_seconds(self._agent, self.process)

    def report(self) -> str:
        """Of a server that ends by itself, with the result."""
        with self._site.place.blamed():
            self._is_running = False
            ending = self._agent.run(self.process, self._benchmark.timeout)
            if ending.number("timed_out") or ending.text("exit") != "0":
                raise TrialError(Status.NOEXIT, f"the server gave no report: {how_it_ended(ending)}")
            log = f"{self._site.folder}/server.log"
            if any(status.size > READ_LIMIT for status in self._agent.files([log]).values()):
                raise TrialError(Status.FAIL, f"the server's report is longer than the limit of {READ_LIMIT >> 20} MiB")
            return self.output()

    def check(self) -> None:
        """That it has lasted, and has kept its settings."""
        if not self._is_running:
            return
        with self._site.place.blamed():
            self._refuse_if_ended(Status.NOEXIT, "during the trial")
            now = process.state_from_proc_status(text_of(self._agent, f"/proc/{self.process}/status"))
        if problem := process.why_not_in_force(self._site.settings, self.state | now):
            raise TrialError(Status.FAIL, f"the server changed its own settings: {problem}")

    def stop(self) -> str:
        """Its log."""
        with self._site.place.blamed():
            if self._is_running:
                self._agent.end(self.process)
            return self.output()[-_KEPT_LOG:]


@contextmanager
def serving(
    site: StepRunner, client: StepRunner, benchmark: Benchmark, logs: list[str]
) -> Iterator[BenchmarkServer | None]:
    if "server" not in benchmark.steps:
        yield None
        return
    server = BenchmarkServer(site, benchmark)
    try:
        server.come_up(client)
        yield server
        server.check()
    finally:
        # If the agent cannot be reached, it ends the server as it ends itself.
        with suppress(TargetError):
            logs.append(f"[the server's log]\n{server.stop()}\n")
