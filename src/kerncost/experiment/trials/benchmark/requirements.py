"""Checks that each machine has the programs, disk space and memory that a plan's benchmarks need.

This happens before the first trial. kerncost says how to install what is missing, and never installs it.
"""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kerncost.experiment.run.leftovers import remove_abandoned_scratch
from kerncost.experiment.trials.benchmark.steps import BenchmarkHost
from kerncost.experiment.trials.benchmark.trials import RunMachines
from kerncost.experiment.trials.executor import TrialExecutor
from kerncost.formats.quantities import format_size
from kerncost.settings.host import Host
from kerncost.targets.connection.transport import PRINT_ROOT_TOOL
from kerncost.targets.machine.hazards import free_bytes
from kerncost.workloads.benchmarks import Benchmark, package_providing

# By package manager, in the order in which they are looked for.
_INSTALL_COMMANDS = {
    "apt-get": "apt-get install --no-install-recommends",
    "dnf": "dnf install",
    "zypper": "zypper install",
    "pacman": "pacman -S",
    "pkg_add": "pkg_add",
    "pkg": "pkg install",
}
_MIB = 1 << 20


@dataclass
class UnmetRequirements:
    """What the machines of a run lack for its benchmarks."""

    # Lines for the user. With any, the run cannot start.
    problems: list[str] = field(default_factory=list)
    # By name, why an optional workload is left out.
    skipped: dict[str, str] = field(default_factory=dict)


def check_requirements(
    benchmarks: Sequence[Benchmark], machines: RunMachines, executor: TrialExecutor
) -> UnmetRequirements:
    """Checks the target under test, through `executor`, and its peers. Returns what they lack."""
    unmet = UnmetRequirements()
    # By peer, or None for the target: each missing need, with the first benchmark that has it.
    missing_by_machine: dict[str | None, dict[str, Benchmark]] = {peer: {} for peer in (None, *machines.peers)}
    for benchmark in benchmarks:
        wrong_system = _why_wrong_system(benchmark, machines.host_for(benchmark.server, executor))
        missing = [
            (peer, need)
            for peer, needs in ((benchmark.server, benchmark.needs), (benchmark.client, benchmark.client_needs))
            for need in _missing_needs(machines.host_for(peer, executor).executor.agent, benchmark, needs)
        ]
        if benchmark.optional and (wrong_system or missing):
            unmet.skipped[benchmark.name] = wrong_system or f"{missing[0][1]} is not installed"
        elif wrong_system:
            unmet.problems.append(f"{benchmark.name}: {wrong_system}.")
        else:
            for peer, need in missing:
                missing_by_machine[peer].setdefault(need, benchmark)
    runnable = [benchmark for benchmark in benchmarks if benchmark.name not in unmet.skipped]
    for peer, missing_needs in missing_by_machine.items():
        host = machines.host_for(peer, executor)
        if missing_needs:
            unmet.problems += _installation_advice(host, missing_needs)
        if hosted := [benchmark for benchmark in runnable if benchmark.server == peer]:
            if machines.run_id:
                _remove_leftovers(host, hosted)
            unmet.problems += _disk_problems(host, hosted)
            unmet.problems += _memory_problems(host, hosted)
    return unmet


def _why_wrong_system(benchmark: Benchmark, host: BenchmarkHost) -> str | None:
    system = host.executor.agent.os
    if benchmark.systems and system not in benchmark.systems:
        return f"it runs on {' and '.join(benchmark.systems)}, not {system}"
    return None


def _shell_test_for(need: str) -> str:
    """Returns shell text that succeeds if a need is met. A need is a path, which may have *, or programs split by |."""
    if "/" in need:
        # Only * is left for the shell to expand.
        pattern = "*".join(map(shlex.quote, need.split("*")))
        return f'{{ set -- {pattern}; [ -e "$1" ]; }}'
    return " || ".join(f"command -v {shlex.quote(program)}" for program in need.split("|"))


def _missing_needs(host: Host, benchmark: Benchmark, needs: Sequence[str]) -> list[str]:
    if not needs:
        return []
    tests = [f"{{ {_shell_test_for(need)}; }} >/dev/null || echo missing {index}" for index, need in enumerate(needs)]
    ok, output = host.shell("\n".join([benchmark.search_path, *tests]))
    return [need for index, need in enumerate(needs) if not ok or f"missing {index}" in output.splitlines()]


def _installation_advice(host: BenchmarkHost, missing: Mapping[str, Benchmark]) -> Iterator[str]:
    """Yields lines that say what a machine lacks, and how to get it."""
    agent = host.executor.agent
    yield f"{host.target.name} lacks {', '.join(need.replace('|', ' or ') for need in missing)}."
    if host.target.guest:
        yield 'A guest gets its programs from its host. Install them there, and give the guest share = ["/usr"].'
        return
    manager = next((name for name in _INSTALL_COMMANDS if agent.shell(f"command -v {name}").ok), None)
    if not manager:
        return
    packages = {
        need: benchmark.packages.get(need) or package_providing(need, manager) for need, benchmark in missing.items()
    }
    if names := sorted({package for package in packages.values() if package}):
        is_root = agent.hello.number("uid") == 0
        sudo = "" if is_root else f"{agent.shell(PRINT_ROOT_TOOL).text} "
        where = " there" if host.target.is_remote else ""
        yield f"To install that{where}: {sudo}{_INSTALL_COMMANDS[manager]} {shlex.join(names)}"
    for need, package in packages.items():
        if not package:
            workload = missing[need].name
            yield f"No package has {need}. Install it by hand, or set optional = true to leave {workload} out."


def _remove_leftovers(host: BenchmarkHost, benchmarks: Sequence[Benchmark]) -> None:
    """Removes the folders that killed runs have left, which may be all that fills the disk."""
    for folder in {host.scratch_for(benchmark) for benchmark in benchmarks}:
        if folder:
            remove_abandoned_scratch(host.executor.agent, folder)


def _in_whole_mib(size: int) -> str:
    return format_size(math.ceil(size / _MIB) * _MIB)


def _disk_problems(host: BenchmarkHost, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    """Yields a line for each scratch folder that is missing or too small."""
    name = host.target.name
    benchmarks_by_folder: dict[str | None, list[Benchmark]] = {}
    for benchmark in benchmarks:
        benchmarks_by_folder.setdefault(host.scratch_for(benchmark), []).append(benchmark)
    for folder, users in benchmarks_by_folder.items():
        if folder is None:
            yield f"{users[0].name} asks for tmpfs, and {name} has none at /dev/shm or /tmp without noexec."
            continue
        # What a set-up makes stays for the whole run; all else goes after its trial.
        needed = sum(benchmark.setup_disk for benchmark in users) + max(benchmark.disk for benchmark in users)
        free = free_bytes(host.executor.agent, folder)
        if free is not None and free < needed:
            sizes = f"{_in_whole_mib(free)} free, and {_in_whole_mib(needed)} are needed"
            yield f"{folder} on {name} has {sizes}. Make room, or name another folder in the target's `scratch`."


def _memory_problems(host: BenchmarkHost, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    """Yields a line for each benchmark that needs more memory than is available. Files in tmpfs count too."""
    available = host.executor.inspector.available_memory()
    for benchmark in benchmarks:
        needed = benchmark.memory
        if benchmark.tmpfs and not host.is_peer:
            needed += benchmark.disk + benchmark.setup_disk
        if needed > available:
            sizes = f"{_in_whole_mib(needed)} of memory, and {host.target.name} has {_in_whole_mib(available)}"
            yield f"{benchmark.name} needs {sizes}."
