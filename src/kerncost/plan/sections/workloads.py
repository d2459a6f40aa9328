"""The workloads of a plan."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerncost.errors import suggestion
from kerncost.formats.text import printable
from kerncost.model.targets import Target
from kerncost.model.workloads import Metric
from kerncost.plan.mistakes import KeyMistakeError, blaming
from kerncost.plan.schema import BENCHMARK_KEYS, COMMAND_KEYS, PROBE_KEYS, PlanTable, WorkloadTable
from kerncost.plan.sections.benchmarks import BenchmarkChoice, benchmark_of
from kerncost.plan.sections.definitions import built_in, uses_of
from kerncost.plan.sections.targets import absolute
from kerncost.workloads.benchmarks import Benchmark
from kerncost.workloads.commands import DEFAULT_TIMEOUT, Command, CommandLine, metrics_with_timings
from kerncost.workloads.probes import Probe, Turns, catalogue, format_parameters

PROBE_TIMEOUT = 120.0
# At quick size, an area has no more cards than this.
QUICK_CARDS = 512

AnyWorkload = Probe | Command | Benchmark


def lines_of(workload: AnyWorkload) -> list[str]:
    """The shell text that a workload runs. A probe has none."""
    if isinstance(workload, Command):
        lines = (line for line in (workload.command, workload.prepare) if line)
        return [line if isinstance(line, str) else shlex.join(line) for line in lines]
    if isinstance(workload, Benchmark):
        return [workload.preface, *workload.steps.values()]
    return []


def _thresholds(table: WorkloadTable, plan: PlanTable, key: str) -> dict[str, Any]:
    margin = table.margin or plan.margin
    precision = None if plan.stop.rounds else plan.stop.precision or margin / 2
    if precision and precision > margin / 2:
        owner = f"{key}.margin" if table.margin else "the margin"
        raise KeyMistakeError(
            "stop.precision",
            f"{precision:g}% is more than half of {owner}, {margin:g}%, so a change of zero could seldom "
            f'be called equivalent. Lower it to "{margin / 2:g}%", or set margin = "{2 * precision:g}%".',
        )
    return {"margin_percent": margin, "precision_percent": precision}


@dataclass(frozen=True)
class _Place:
    folder: Path
    target: Target
    # True if the configs cannot be alive together in one kernel.
    apart: bool

    def path(self, given: str) -> str:
        if self.target.kind == "ssh" and not given.startswith("/"):
            raise ValueError(f"{given!r} is a path on {self.target.host}, so it must start with /.")
        return absolute(self.folder, given)

    def cwd(self, given: str | None) -> str:
        if self.target.kind == "ssh":
            return given or "."
        guest, on = self.target.guest, self.target.on
        if guest and not given:
            is_shared = any(self.folder.is_relative_to(share) for share in guest.share) and not (on and on.host)
            return str(self.folder) if is_shared else "/tmp"
        return absolute(self.folder, given or ".")


def _probe(table: WorkloadTable, use: str, key: str, apart: bool, quick: bool, thresholds: dict[str, Any]) -> Probe:
    kind = catalogue()[use]
    with blaming(f"{key}.params"):
        parameters = kind.parameters(table.params)
    if quick and "area" in parameters:
        parameters["area"] = min(parameters["area"], QUICK_CARDS * parameters["card"])
    chosen = format_parameters({name: parameters[name] for name in table.params})
    _check_turns(table, key, apart)
    turns: Turns = table.turns or ("blocks" if apart else kind.turns(parameters))
    return Probe(
        name=table.name or (f"{use}({chosen})" if chosen else use),
        group=table.group or kind.group,
        metrics=kind.metrics,
        definition={"probe": kind.code, "version": kind.version, "params": parameters, "turns": turns},
        kind=kind,
        parameters=parameters,
        turns=turns,
        timeout=table.timeout or PROBE_TIMEOUT,
        **thresholds,
    )


def _command(table: WorkloadTable, line: CommandLine, cwd: str, thresholds: dict[str, Any]) -> Command:
    own = [(Metric(name, each.unit, each.better), each.primary) for name, each in table.metrics.items()]
    return Command(
        name=table.name or " ".join(printable(line if isinstance(line, str) else shlex.join(line)).split()),
        group=table.group or ("test" if table.expect else "command"),
        metrics=() if table.expect else metrics_with_timings(own),
        is_expected_to_fail=table.expect == "fail",
        definition=table.model_dump(include=COMMAND_KEYS, exclude_defaults=True) | {"cwd": cwd},
        command=line,
        cwd=cwd,
        timeout=table.timeout or DEFAULT_TIMEOUT,
        prepare=table.prepare,
        warmup=table.warmup,
        prime=table.prime,
        in_slices=table.turns == "slices",
        patterns={name: re.compile(metric.pattern, re.MULTILINE) for name, metric in table.metrics.items()},
        **thresholds,
    )


def _check_turns(table: WorkloadTable, key: str, apart: bool) -> None:
    if table.turns == "blocks" and table.command:
        raise KeyMistakeError(f"{key}.turns", 'a command takes "slices", or without this key whole runs.')
    if table.turns == "slices" and apart:
        raise KeyMistakeError(f"{key}.turns", "slices take configs that differ only in per-process settings.")
    for other in sorted(table.model_fields_set & {"metrics", "prepare", "expect"}) if table.turns else ():
        raise KeyMistakeError(f"{key}.{other}", "in slices, the configs' commands are alive together and only timed.")


def _refuse_strays(table: WorkloadTable, key: str, own: set[str], what: str) -> None:
    kinds = {"probes": PROBE_KEYS, "benchmarks": BENCHMARK_KEYS, "commands": COMMAND_KEYS}
    for stray in sorted(table.model_fields_set & (PROBE_KEYS | BENCHMARK_KEYS | COMMAND_KEYS) - own):
        owners = " and ".join(kind for kind, keys in kinds.items() if stray in keys)
        raise KeyMistakeError(f"{key}.{stray}", f"this key is for {owners}, and {what}.")


def _workload(table: WorkloadTable, plan: PlanTable, key: str, place: _Place) -> AnyWorkload:
    thresholds, quick = _thresholds(table, plan, key), (table.size or plan.size) == "quick"
    if table.use is None:
        if table.command is None:
            raise KeyMistakeError(key, 'a workload needs use = "PROBE" or command = "...".')
        _refuse_strays(table, key, COMMAND_KEYS, "this workload is a command")
        if table.expect and table.metrics:
            raise KeyMistakeError(f"{key}.expect", "this makes a pass/fail test, which has no metrics.")
        # With programs to build, it starts in each config's own build.
        is_in_build = plan.source and not plan.source.kernel and not plan.source.preset
        _check_turns(table, key, place.apart and not (is_in_build and not place.target.guest))
        return _command(table, table.command, table.cwd or "." if is_in_build else place.cwd(table.cwd), thresholds)
    definitions = built_in() | plan.benchmarks
    if table.use in (uses := uses_of(definitions)):
        _refuse_strays(table, key, BENCHMARK_KEYS, "`use` names a benchmark")
        name, case = uses[table.use]
        return benchmark_of(
            table, BenchmarkChoice(name, definitions[name], case, quick, place.folder, place.path), key, thresholds
        )
    if table.use not in catalogue():
        advice = suggestion(table.use, [*catalogue(), *uses])
        raise KeyMistakeError(
            f"{key}.use", f"no probe or benchmark is named {table.use!r}. {advice} See `kerncost workloads`."
        )
    _refuse_strays(table, key, PROBE_KEYS, "`use` names a probe")
    return _probe(table, table.use, key, place.apart, quick, thresholds)


def workloads_of(plan: PlanTable, folder: Path, target: Target, apart: bool) -> tuple[AnyWorkload, ...]:
    workloads: dict[str, AnyWorkload] = {}
    for number, table in enumerate(plan.workloads, 1):
        key = f"workloads[{number}]"
        workload = _workload(table, plan, key, _Place(folder, target, apart))
        if workload.name in workloads:
            raise KeyMistakeError(f"{key}.name", f"{workload.name!r} is taken. Give this one its own name.")
        workloads[workload.name] = workload
    return tuple(workloads.values())
