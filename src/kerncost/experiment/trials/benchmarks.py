"""Trials of a benchmark: one after another, each with fresh folders and a fresh server."""

import hashlib
import random
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from weakref import WeakSet

from kerncost.errors import TargetError
from kerncost.experiment.trials.benchmark_steps import BenchmarkHost, StepRunner
from kerncost.experiment.trials.executor import ActiveConfig, TrialError, TrialExecutor, TrialOutcome
from kerncost.experiment.trials.outside_work import OutsideWork
from kerncost.experiment.trials.servers import BenchmarkServer, serving
from kerncost.model.runs import Status
from kerncost.model.targets import Target
from kerncost.plan.sections.benchmarks import CPUS
from kerncost.settings import process
from kerncost.settings.host import RefusedError
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.activity import forwarded_packets
from kerncost.workloads.benchmarks import CPU_PER_REQUEST, P99_PATTERN, Benchmark
from kerncost.workloads.commands import TIMINGS, matched_values

# A connection's start and end take fewer, and any test takes many more.
FEWEST_FORWARDED = 20
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class RunMachines:
    """The machines of a run."""

    run: str
    target: Target
    peers: Mapping[str, BenchmarkHost]
    # Of the target under test in its default boot, so that every config does the same work.
    cpus: str

    def place(self, role: str | None, bench: TrialExecutor) -> BenchmarkHost:
        return self.peers[role] if role else BenchmarkHost(self.target, bench, False)


class BenchmarkTrials:
    def __init__(self, benchmark: Benchmark, cast: RunMachines, outside_work: OutsideWork | None = None) -> None:
        self._benchmark, self._cast, self._outside_work = benchmark, cast, outside_work
        # Set-up lasts as long as the agent that made its folder.
        self._set_up: WeakSet[Agent] = WeakSet()
        self._secret = secrets.token_hex(16)

    def run(self, seats: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        for config, bench in seats:
            outcome, logs = TrialOutcome(config), list[str]()
            with bench.watching([outcome]):
                try:
                    if outcome.passing:
                        self._try(outcome, bench, logs)
                except (TrialError, RefusedError) as error:
                    outcome.fail(error.status if isinstance(error, TrialError) else Status.NORUN, str(error))
                outcome.log = "".join([*logs, outcome.log]).replace(self._secret, "[secret]")
            yield [outcome]

    def _folder(self, place: BenchmarkHost, purpose: str) -> str:
        name = hashlib.sha256(self._benchmark.name.encode()).hexdigest()[:8]
        return f"{place.scratch_for(self._benchmark)}/kerncost-{self._cast.run[:8]}-{name}-{purpose}"

    def _sites(self, outcome: TrialOutcome, bench: TrialExecutor) -> tuple[StepRunner, StepRunner]:
        """The server's and the client's; one and the same if there is no server."""
        benchmark, settings = self._benchmark, outcome.config.settings
        place = self._cast.place(benchmark.server, bench)
        home = client = StepRunner(
            place, benchmark, self._folder(place, "trial"), settings, as_nobody=benchmark.unprivileged
        )
        if "server" in benchmark.steps:
            other = self._cast.place(benchmark.client, bench)
            client = StepRunner(other, benchmark, self._folder(other, "client"), settings, as_nobody=False)
        variables = {name: self._cast.cpus if value == CPUS else value for name, value in benchmark.variables.items()}
        variables |= {"CPUS": self._cast.cpus, "KEPT": self._folder(place, "kept"), "SECRET": self._secret}
        if "server" in benchmark.steps:
            address = place.target.address if benchmark.client != benchmark.server else None
            with place.blamed():
                port = home.agent.free_port(address := address or _LOOPBACK)
            endpoint = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
            variables |= {"ADDRESS": address, "PORT": str(port), "ENDPOINT": endpoint}
        home.variables = client.variables = variables
        return home, client

    def _try(self, outcome: TrialOutcome, bench: TrialExecutor, logs: list[str]) -> None:
        home, client = self._sites(outcome, bench)
        with ExitStack() as stack:
            for site in {home, client}:
                site.furnish(site.folder)
                stack.callback(_clear, site)
            try:
                if "setup" in self._benchmark.steps and home.agent not in self._set_up:
                    home.furnish(home.variables["KEPT"])
                    home.run("setup", home.variables["KEPT"])
                    self._set_up.add(home.agent)
                for site in {home.agent: home, client.agent: client}.values():
                    with site.place.blamed():
                        site.agent.begin_trial()
                    stack.callback(_end_daemons, site, outcome)
                home.run("prepare")
                with serving(home, client, self._benchmark, logs) as server:
                    client.run("warm")
                    values = self._measure(outcome, bench, client, server, logs)
            except TrialError:
                logs[:0] = [site.log for site in {home, client} if site.log not in logs]
                with suppress(TrialError):
                    home.run("cleanup")
                raise
            home.run("cleanup")
        if outcome.passing:
            outcome.values = values

    def _measure(
        self,
        outcome: TrialOutcome,
        bench: TrialExecutor,
        client: StepRunner,
        server: BenchmarkServer | None,
        logs: list[str],
    ) -> dict[str, float]:
        benchmark = self._benchmark
        forwards, has_cost = bool(benchmark.client and benchmark.server), CPU_PER_REQUEST in benchmark.metrics
        packets = forwarded_packets(bench.agent) if forwards else 0
        used = server.cpu_seconds() if server and has_cost else 0
        is_read = benchmark.parser or benchmark.patterns or benchmark.failure
        child = client.start("command", client.spool if is_read else ())
        local = server if server and not benchmark.server else None
        outcome.process = local.process if local else None if benchmark.client else child
        outcome.state = local.state if local else {} if benchmark.client else client.state
        outside_work = self._outside_work if not server else None
        with (
            bench.timing(outcome.process),
            outside_work.watching(bench.agent, outcome) if outside_work else nullcontext(),
        ):
            ending = client.finish("command", child)
        logs.append(client.log)
        used = server.cpu_seconds() - used if server and has_cost else 0
        state_after = client.state | process.state_from_proc_status(ending.text("proc_status"))
        if problem := process.why_not_in_force(client.settings, state_after):
            raise TrialError(Status.FAIL, f"the command changed its own settings: {problem}")
        if forwards and (count := forwarded_packets(bench.agent) - packets) < FEWEST_FORWARDED:
            name = self._cast.target.name
            raise TrialError(Status.FAIL, f"the traffic did not pass through {name}, which forwarded {count} packets")
        try:
            report = server.report() if server and benchmark.server_reports else ""
            values, requests = benchmark.values_in(f"{client.output(ending) if is_read else ''}\n{report}")
            if has_cost and not requests:
                raise ValueError("the output does not say how many requests were made")
            if "latency" in benchmark.steps:
                client.run("latency")
                logs.append(client.log)
                values |= matched_values(P99_PATTERN, [client.log])
        except ValueError as error:
            raise TrialError(Status.FAIL, str(error)) from None
        values |= {CPU_PER_REQUEST.name: 1e6 * used / requests} if has_cost and requests else {}
        return values | {metric: ending.number(key) / 1e9 for metric, key in TIMINGS.items()}


def _end_daemons(site: StepRunner, outcome: TrialOutcome) -> None:
    # If the agent cannot be reached, it ends them as it ends itself.
    with suppress(TargetError):
        site.place.executor.end_daemons([outcome])


def _clear(site: StepRunner) -> None:
    # If the agent cannot be reached, it removes the folder as it ends.
    with suppress(TargetError):
        site.clear()
