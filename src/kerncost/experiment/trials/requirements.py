"""What the benchmarks of a plan need of each machine: checked before the first trial, and never installed."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kerncost.experiment.run.leftovers import remove_abandoned_scratch
from kerncost.experiment.trials.benchmark_steps import BenchmarkHost
from kerncost.experiment.trials.benchmarks import RunMachines
from kerncost.experiment.trials.executor import TrialExecutor
from kerncost.formats.quantities import format_size
from kerncost.settings.host import Host
from kerncost.targets.connection.transport import PRINT_ROOT_TOOL
from kerncost.targets.machine.hazards import free_bytes
from kerncost.workloads.benchmarks import Benchmark, package_of

_INSTALL = {
    "apt-get": "apt-get install --no-install-recommends",
    "dnf": "dnf install",
    "zypper": "zypper install",
    "pacman": "pacman -S",
    "pkg_add": "pkg_add",
    "pkg": "pkg install",
}


@dataclass
class UnmetRequirements:
    # Lines for the user. With any, the run cannot start.
    problems: list[str] = field(default_factory=list)
    # By name, why an optional workload is left out.
    skipped: dict[str, str] = field(default_factory=dict)


def _test(need: str) -> str:
    if "/" in need:
        # Only * is left for the shell to expand.
        return f'{{ set -- {"*".join(map(shlex.quote, need.split("*")))}; [ -e "$1" ]; }}'
    return " || ".join(f"command -v {shlex.quote(name)}" for name in need.split("|"))


def _missing(host: Host, benchmark: Benchmark, needs: Sequence[str]) -> list[str]:
    if not needs:
        return []
    tests = (f"{{ {_test(need)}; }} >/dev/null || echo missing {number}" for number, need in enumerate(needs))
    ok, text = host.shell("\n".join([benchmark.search_path, *tests]))
    return [need for number, need in enumerate(needs) if not ok or f"missing {number}" in text.splitlines()]


def _advice(place: BenchmarkHost, lacking: dict[str, Benchmark]) -> Iterator[str]:
    agent, name = place.executor.agent, place.target.name
    yield f"{name} lacks {', '.join(need.replace('|', ' or ') for need in lacking)}."
    if place.target.guest:
        yield 'A guest has what this machine has, and all of it only with share = ["/usr"].'
        return
    manager = next((each for each in _INSTALL if agent.shell(f"command -v {each}").ok), "")
    packages = {need: each.packages.get(need) or package_of(need, manager) for need, each in lacking.items()}
    if manager and (names := sorted(set(filter(None, packages.values())))):
        sudo = f"{agent.shell(PRINT_ROOT_TOOL).text} " if agent.hello.number("uid") else ""
        yield f"To install that{' there' * (place.target.kind == 'ssh')}: {sudo}{_INSTALL[manager]} {shlex.join(names)}"
    for need in (need for need, package in packages.items() if manager and not package):
        yield f"No package has {need}. optional = true leaves {lacking[need].name} out."


def _rounded_up(size: int) -> str:
    return format_size(-(-size >> 20) << 20)


def _lack_of_room(place: BenchmarkHost, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    name, folders = place.target.name, {each.name: place.scratch_for(each) for each in benchmarks}
    for folder in set(folders.values()):
        there = [each for each in benchmarks if folders[each.name] == folder]
        if folder is None:
            yield f"{there[0].name} asks for tmpfs, and {name} has none at /dev/shm or /tmp without noexec."
            continue
        # What a set-up makes stays for the whole run; all else goes after its trial.
        needed = sum(each.setup_disk for each in there) + max(each.disk for each in there)
        if (free := free_bytes(place.executor.agent, folder)) is not None and free < needed:
            sizes = f"{_rounded_up(free)} free, and {_rounded_up(needed)} are needed"
            yield f"{folder} on {name} has {sizes}. The target's `scratch` names another folder."
    available = place.executor.inspector.available_memory()
    for each in benchmarks:
        if (needed := each.memory + (each.disk + each.setup_disk) * (each.tmpfs and not place.is_peer)) > available:
            yield f"{each.name} needs {_rounded_up(needed)} of memory, and {name} has {_rounded_up(available)}."


def unmet_requirements(benchmarks: Sequence[Benchmark], cast: RunMachines, bench: TrialExecutor) -> UnmetRequirements:
    found = UnmetRequirements()
    lacking: dict[str | None, dict[str, Benchmark]] = {role: {} for role in (None, *cast.peers)}
    for each in benchmarks:
        system = cast.place(each.server, bench).executor.agent.os
        wrong_system = f"it runs on {' and '.join(each.systems)}, not {system}" * (
            system not in (each.systems or [system])
        )
        ends = ((each.server, each.needs), (each.client, each.client_needs))
        missing = [
            (role, need)
            for role, needs in ends
            for need in _missing(cast.place(role, bench).executor.agent, each, needs)
        ]
        if each.optional and (wrong_system or missing):
            found.skipped[each.name] = wrong_system or f"{missing[0][1]} is not installed"
        elif wrong_system:
            found.problems.append(f"{each.name}: {wrong_system}.")
        else:
            for role, need in missing:
                lacking[role].setdefault(need, each)
    for role, needs in lacking.items():
        place = cast.place(role, bench)
        found.problems += _advice(place, needs) if needs else ()
        if hosted := [each for each in benchmarks if each.server == role and each.name not in found.skipped]:
            if cast.run:
                # What a killed run has left may be all that takes the room.
                for folder in filter(None, {place.scratch_for(benchmark) for benchmark in hosted}):
                    remove_abandoned_scratch(place.executor.agent, folder)
            found.problems += _lack_of_room(place, hosted)
    return found
