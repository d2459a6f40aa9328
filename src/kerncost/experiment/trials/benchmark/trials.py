"""Runs the trials of a benchmark: one after another, each with fresh folders and a fresh server."""

import hashlib
import random
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from posixpath import join
from weakref import WeakSet

from kerncost.errors import TargetError
from kerncost.experiment.trials.benchmark.servers import BenchmarkServer, running_server
from kerncost.experiment.trials.benchmark.steps import BenchmarkHost, StepRunner
from kerncost.experiment.trials.endings import require_settings_kept, timings_of
from kerncost.experiment.trials.executor import ActiveConfig, TrialExecutor, WorkloadTrials
from kerncost.experiment.trials.outcome import TrialError, TrialOutcome
from kerncost.experiment.trials.outside_work import OutsideWork
from kerncost.formats.wire import Message
from kerncost.model.runs import Status
from kerncost.model.targets import Target
from kerncost.model.workloads import CPU_PER_REQUEST, SERVER_CPU
from kerncost.plan.sections.benchmarks import CPUS_PLACEHOLDER
from kerncost.settings.host import RefusedError
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.activity import forwarded_packets
from kerncost.workloads.benchmarks import P99_PATTERN, Benchmark
from kerncost.workloads.commands import match_metrics

# Proves that the target routed the traffic. Opening and closing a connection takes fewer, and any test many more.
MIN_FORWARDED_PACKETS = 20
_LOOPBACK = "127.0.0.1"
# PostgreSQL, for one, refuses clients for a moment after it has begun to listen.
_SECONDS_UNTIL_SERVING = 2.0


@dataclass(frozen=True)
class RunMachines:
    """The machines of a run: the target under test, and its peers by name."""

    # Empty if the machines are only being checked.
    run_id: str
    target: Target
    peers: Mapping[str, BenchmarkHost]
    # The number of CPUs that the target has in its default boot, so that every config does the same work.
    cpus: str

    def host_for(self, peer: str | None, executor: TrialExecutor) -> BenchmarkHost:
        """Returns the peer of that name; or for None the target under test, with the given executor."""
        if peer:
            return self.peers[peer]
        return BenchmarkHost(self.target, executor, is_peer=False)


@dataclass(frozen=True)
class _BenchmarkTrial:
    """One trial of a benchmark, with the runners of its steps. Without a server, the two are one object."""

    outcome: TrialOutcome
    # The executor of the target under test, which may be the server, the client, both, or a router between them.
    executor: TrialExecutor
    # Runs `setup`, `prepare`, `server` and `cleanup`.
    server_side: StepRunner
    # Runs `ready`, `warm`, `command` and `latency`.
    client_side: StepRunner
    logs: list[str]

    @property
    def sides(self) -> list[StepRunner]:
        """The distinct runners."""
        return list(dict.fromkeys([self.server_side, self.client_side]))


class BenchmarkTrials(WorkloadTrials):
    """Runs the trials of one benchmark. With `outside_work`, the first ones look for a server that does its work."""

    def __init__(self, benchmark: Benchmark, machines: RunMachines, outside_work: OutsideWork | None = None) -> None:
        self._benchmark = benchmark
        self._machines = machines
        self._outside_work = outside_work
        # What `setup` makes lasts as long as the agent that made its folder.
        self._agents_set_up: WeakSet[Agent] = WeakSet()
        # The password of the benchmark's server, which no log may show.
        self._secret = secrets.token_hex(16)

    def run(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        """Runs the configs' trials in the given order, and yields each as it ends."""
        for config, executor in configs:
            outcome = TrialOutcome(config)
            logs: list[str] = []
            with executor.verifying_system([outcome]):
                try:
                    if outcome.passing:
                        self._run_steps(self._new_trial(outcome, executor, logs))
                except TrialError as error:
                    outcome.fail(error.status, str(error))
                except RefusedError as error:
                    outcome.fail(Status.NORUN, str(error))
                outcome.log = "".join([*logs, outcome.log]).replace(self._secret, "[secret]")
            yield [outcome]

    def _folder_on(self, host: BenchmarkHost, purpose: str) -> str:
        name = hashlib.sha256(self._benchmark.name.encode()).hexdigest()[:8]
        return f"{host.scratch_for(self._benchmark)}/kerncost-{self._machines.run_id[:8]}-{name}-{purpose}"

    def _new_trial(self, outcome: TrialOutcome, executor: TrialExecutor, logs: list[str]) -> _BenchmarkTrial:
        """Returns a trial whose runners have their machines, their folders' names and their environment."""
        benchmark = self._benchmark
        settings = outcome.config.settings
        server_host = self._machines.host_for(benchmark.server, executor)
        folder = self._folder_on(server_host, "trial")
        server_side = StepRunner(server_host, benchmark, folder, settings, as_nobody=benchmark.unprivileged)
        client_side = server_side
        if "server" in benchmark.steps:
            client_host = self._machines.host_for(benchmark.client, executor)
            folder = self._folder_on(client_host, "client")
            if benchmark.own_server:
                # The question is what the server pays. Its load is to stay the same.
                settings = {name: value for name, value in settings.items() if not name.startswith("process.")}
            client_side = StepRunner(client_host, benchmark, folder, settings, as_nobody=False)
        if benchmark.own_server:
            server_side.cwd = client_side.cwd = join(
                executor.builds.get(outcome.config.name, ""), benchmark.own_server.cwd
            )
        server_side.variables = client_side.variables = self._step_variables(server_host)
        return _BenchmarkTrial(outcome, executor, server_side, client_side, logs)

    def _step_variables(self, server_host: BenchmarkHost) -> dict[str, str]:
        """Returns the environment of one trial's steps. For a server, this chooses a free port."""
        benchmark = self._benchmark
        cpus = self._machines.cpus
        variables = {name: cpus if value == CPUS_PLACEHOLDER else value for name, value in benchmark.variables.items()}
        variables |= {"CPUS": cpus, "KEPT": self._folder_on(server_host, "kept"), "SECRET": self._secret}
        if "server" in benchmark.steps:
            address = _LOOPBACK
            if benchmark.client != benchmark.server and server_host.target.address:
                address = server_host.target.address
            with server_host.naming_lost_peer():
                port = server_host.executor.agent.free_port(address)
            endpoint = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
            variables |= {"ADDRESS": address, "PORT": str(port), "ENDPOINT": endpoint}
        return variables

    def _run_steps(self, trial: _BenchmarkTrial) -> None:
        """Runs all steps of a trial and stores its values. Whatever happens, its folders and daemons are removed."""
        server_side = trial.server_side
        with ExitStack() as stack:
            for side in trial.sides:
                side.create_folder(side.folder)
                stack.callback(_remove_folder, side)
            try:
                self._set_up_once(server_side)
                one_side_per_agent = {side.agent: side for side in trial.sides}.values()
                for side in one_side_per_agent:
                    with side.host.naming_lost_peer():
                        side.agent.begin_trial()
                    stack.callback(_end_daemons, side, trial.outcome)
                server_side.run("prepare")
                with running_server(server_side, trial.client_side, self._benchmark, trial.logs) as server:
                    self._warm(trial.client_side)
                    values = self._measure(trial, server)
            except TrialError:
                trial.logs[:0] = [side.log for side in trial.sides if side.log not in trial.logs]
                with suppress(TrialError):
                    server_side.run("cleanup")
                raise
            server_side.run("cleanup")
        if trial.outcome.passing:
            trial.outcome.values = values

    def _warm(self, client_side: StepRunner) -> None:
        """Runs the step `warm`. A server of the user's own may listen before it serves, so that is tried again."""
        may_be_early = self._benchmark.own_server and "ready" not in self._benchmark.steps
        deadline = time.monotonic() + _SECONDS_UNTIL_SERVING
        while may_be_early and time.monotonic() < deadline:
            try:
                return client_side.run("warm")
            except TrialError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)
        return client_side.run("warm")

    def _set_up_once(self, server_side: StepRunner) -> None:
        """Runs `setup` in the folder $KEPT, unless an earlier trial has done so through the same agent."""
        if "setup" in self._benchmark.steps and server_side.agent not in self._agents_set_up:
            server_side.create_folder(server_side.variables["KEPT"])
            server_side.run("setup", server_side.variables["KEPT"])
            self._agents_set_up.add(server_side.agent)

    @property
    def _parses_output(self) -> bool:
        return bool(self._benchmark.parser or self._benchmark.patterns or self._benchmark.failure)

    def _measure(self, trial: _BenchmarkTrial, server: BenchmarkServer | None) -> dict[str, float]:
        """Runs and checks the timed `command`, then `latency`, and returns the trial's values."""
        benchmark = self._benchmark
        client_side = trial.client_side
        target_is_router = bool(benchmark.client and benchmark.server)
        packets_before = forwarded_packets(trial.executor.agent) if target_is_router else 0
        cpu_before = self._server_cpu_seconds(server)
        ending = self._run_timed_command(trial, server)
        server_cpu_seconds = self._server_cpu_seconds(server) - cpu_before
        require_settings_kept("the command", client_side.settings, client_side.state, ending.text("proc_status"))
        if target_is_router:
            self._require_forwarding(forwarded_packets(trial.executor.agent) - packets_before)
        try:
            report = server.await_report() if server and benchmark.server_reports else ""
            output = client_side.read_output(ending) if self._parses_output else ""
            values, requests = benchmark.parse_output(f"{output}\n{report}")
            if CPU_PER_REQUEST in benchmark.metrics and not requests:
                raise ValueError("the output does not say how many requests were made")
            if "latency" in benchmark.steps:
                client_side.run("latency")
                trial.logs.append(client_side.log)
                values |= match_metrics(P99_PATTERN, [client_side.log])
        except ValueError as error:
            raise TrialError(Status.FAIL, str(error)) from None
        trial.outcome.work = requests
        if CPU_PER_REQUEST in benchmark.metrics and requests:
            values[CPU_PER_REQUEST.name] = 1e6 * server_cpu_seconds / requests
        if SERVER_CPU in benchmark.metrics:
            values[SERVER_CPU.name] = server_cpu_seconds
        return values | timings_of(ending)

    def _server_cpu_seconds(self, server: BenchmarkServer | None) -> float:
        """Returns the server's CPU time so far, or 0 if no metric needs it."""
        if server and {CPU_PER_REQUEST, SERVER_CPU} & set(self._benchmark.metrics):
            return server.cpu_seconds()
        return 0

    def _run_timed_command(self, trial: _BenchmarkTrial, server: BenchmarkServer | None) -> Message:
        """Runs the step `command`, and returns how it ended."""
        outcome = trial.outcome
        client_side = trial.client_side
        child = client_side.start("command", client_side.spool_fields if self._parses_output else ())
        # The outcome describes the process on the target under test: the server if it is there, else the client.
        if server and not self._benchmark.server:
            outcome.process = server.pid
            outcome.state = server.state
        elif not self._benchmark.client:
            outcome.process = child
            outcome.state = client_side.state
        outside_work = None if server else self._outside_work
        watching = outside_work.watching(trial.executor.agent, outcome) if outside_work else nullcontext()
        processes = [outcome.process] if outcome.process else []
        # With a server of the user's own, the question is what that pays.
        if child not in processes and not (self._benchmark.client or self._benchmark.own_server):
            processes.append(child)
        with trial.executor.timed_section(processes), watching:
            ending = client_side.finish("command", child)
        trial.logs.append(client_side.log)
        return ending

    def _require_forwarding(self, packets: int) -> None:
        if packets < MIN_FORWARDED_PACKETS:
            name = self._machines.target.name
            raise TrialError(Status.FAIL, f"the traffic did not pass through {name}, which forwarded {packets} packets")


def _end_daemons(side: StepRunner, outcome: TrialOutcome) -> None:
    # If the agent cannot be reached, it ends them as it ends itself.
    with suppress(TargetError):
        side.host.executor.end_daemons([outcome])


def _remove_folder(side: StepRunner) -> None:
    # If the agent cannot be reached, it removes the folder as it ends.
    with suppress(TargetError):
        side.remove_folder()
