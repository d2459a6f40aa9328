"""Where the steps of a benchmark run: on the target under test, or on a peer."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from kerncost.errors import TargetError
from kerncost.experiment.trials.executor import TrialExecutor, require_success
from kerncost.experiment.trials.output import whole_output
from kerncost.formats.wire import Fields, Message
from kerncost.model.runs import Status
from kerncost.model.targets import Target
from kerncost.settings.host import Host, text_of
from kerncost.settings.levels import Settings
from kerncost.targets.connection.agent import AgentLostError, output_of
from kerncost.workloads.benchmarks import Benchmark, Step

# PostgreSQL refuses to run under an id that no user has.
_USUAL_NOBODY, _NOBODY_BY_SYSTEM = 65534, {"OpenBSD": 32767}
_USUAL_TMPFS = ("/dev/shm", "/tmp", "/var/run/shm")


def tmpfs_of(host: Host) -> str | None:
    """One that anyone may write to, and from which a build may run its own tools."""
    table = text_of(host, "/proc/mounts") if host.os == "Linux" else host.shell("mount").text
    lines = {place: line for line in table.splitlines() for place in _USUAL_TMPFS if f" {place} " in line}
    usable = (place for place in _USUAL_TMPFS if re.search(r"\b(tmpfs|mfs)\b(?!.*noexec)", lines.get(place, "")))
    return next(usable, None)


@dataclass(frozen=True)
class BenchmarkHost:
    target: Target
    executor: TrialExecutor
    is_peer: bool

    def scratch_for(self, benchmark: Benchmark) -> str | None:
        return tmpfs_of(self.executor.agent) if benchmark.tmpfs and not self.is_peer else self.target.scratch

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """The loss of a peer is no failure of the machine under test."""
        try:
            yield
        except AgentLostError as error:
            if not self.is_peer:
                raise
            raise TargetError(f"{self.target.name}: {error}") from None


class StepRunner:
    """One end of a benchmark during one trial: a folder, a user, and the settings of its processes."""

    def __init__(
        self, place: BenchmarkHost, benchmark: Benchmark, folder: str, settings: Settings, *, as_nobody: bool
    ) -> None:
        self.place, self.agent, self.folder, self._benchmark = place, place.executor.agent, folder, benchmark
        nobody = _NOBODY_BY_SYSTEM.get(self.agent.os, _USUAL_NOBODY)
        self._user = nobody if as_nobody and self.agent.hello.number("uid") == 0 else None
        self.settings = {
            name: value for name, value in settings.items() if name.startswith("env.") or not place.is_peer
        }
        self.variables: Mapping[str, str] = {}
        # Of the newest process.
        self.state: dict[str, str] = {}
        self.log = ""

    def furnish(self, folder: str) -> None:
        with self.place.blamed():
            self.agent.make_scratch(folder, self._user)
            for name, text in self._benchmark.files.items():
                self.agent.save(f"{folder}/{name}", text)

    def clear(self) -> None:
        with self.place.blamed():
            self.agent.remove_scratch(self.folder)

    def start(self, step: Step, more: Fields = (), *, folder: str | None = None, first: str = "") -> int:
        folder = folder or self.folder
        variables = {**self.variables, "HOME": folder, "TMPDIR": folder, "AGENT": self.agent.hello.text("program")}
        # A config's env.NAME goes before a parameter, so that any parameter can be a factor.
        own = {name: value for name, value in variables.items() if f"env.{name}" not in self.settings}
        script = "\n".join(["set -e", first, self._benchmark.script(step)])
        fields = [("cwd", folder), *(("arg", word) for word in ("/bin/sh", "-c", script)), *more]
        fields += [("env", f"{name}={value}") for name, value in (own | {"LC_ALL": "C"}).items()]
        if self._user:
            fields.append(("user", self._user))
        with self.place.blamed():
            child, state = self.place.executor.start(self.settings, fields)
        self.state = {name: value for name, value in state.items() if name.removeprefix("env.") not in (*own, "LC_ALL")}
        return child

    def finish(self, step: Step, child: int) -> Message:
        """Lets a step run to its end. TrialError unless it succeeds."""
        with self.place.blamed():
            ending = self.agent.run(child, self._benchmark.timeout)
        self.log = output_of(ending)
        where = f"{step}: " * (step != "command") + f"on {self.place.target.name}: " * self.place.is_peer
        on_error = Status.NOEXIT if step in ("command", "latency") else Status.NORUN
        require_success(ending, self._benchmark.timeout, where, on_error)
        return ending

    def output(self, ending: Message) -> str:
        """All that the step has printed, if it was started with `spool`. ValueError if a part is lost."""
        with self.place.blamed(), whole_output(self.agent, ending) as output:
            return output.text()

    @property
    def spool(self) -> Fields:
        """The fields for `start` that keep all of a long output."""
        return [("spool", self.place.target.scratch)]

    def run(self, step: Step, folder: str | None = None) -> None:
        if step in self._benchmark.steps:
            self.finish(step, self.start(step, folder=folder))
