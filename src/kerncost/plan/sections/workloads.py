"""Makes a plan's workloads from its [[workloads]] tables: each is a probe, a command, a benchmark or `observe`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerncost.errors import suggestion
from kerncost.formats.text import printable
from kerncost.model.targets import Target
from kerncost.plan.mistakes import PlanKeyError, errors_at_key
from kerncost.plan.schema import PlanTable, WorkloadTable
from kerncost.plan.schema.workloads import (
    BENCHMARK_KEYS,
    COMMAND_KEYS,
    OBSERVATION_KEYS,
    PROBE_KEYS,
    compiled_patterns,
    declared_metrics,
)
from kerncost.plan.sections.benchmarks import BenchmarkChoice, resolve_benchmark
from kerncost.plan.sections.definitions import benchmark_cases, built_in_benchmarks
from kerncost.plan.sections.observations import resolve_observation
from kerncost.plan.sections.own_servers import resolve_own_server
from kerncost.plan.sections.targets import absolute
from kerncost.workloads.benchmarks import Benchmark
from kerncost.workloads.commands import DEFAULT_TIMEOUT, Command, CommandLine, as_shell_text, metrics_with_timings
from kerncost.workloads.observations import OBSERVE, Observation
from kerncost.workloads.probes import Probe, ProbeKind, Turns, format_parameters, probe_kinds

PROBE_TIMEOUT = 120.0
# At quick size, a probe's area has no more cards than this.
QUICK_CARDS = 512
_KEYS_BY_KIND = {
    "probes": PROBE_KEYS,
    "benchmarks": BENCHMARK_KEYS,
    "commands": COMMAND_KEYS,
    "observe": OBSERVATION_KEYS,
}

AnyWorkload = Probe | Command | Benchmark | Observation


def shell_lines_of(workload: AnyWorkload) -> list[str]:
    """Returns the shell text that a workload runs. A probe has none."""
    if isinstance(workload, Command):
        return [as_shell_text(line) for line in workload.lines]
    if isinstance(workload, Benchmark):
        return [workload.preface, *workload.steps.values()]
    if isinstance(workload, Observation) and workload.counter:
        return [workload.counter]
    return []


@dataclass(frozen=True)
class _WorkloadResolver:
    """Turns one [[workloads]] table into a workload. `key` names that table in messages."""

    table: WorkloadTable
    key: str
    plan: PlanTable
    plan_folder: Path
    target: Target
    # True if the configs cannot run side by side in one kernel.
    has_separate_systems: bool

    def to_workload(self) -> AnyWorkload:
        """Returns the workload that the table describes."""
        thresholds = self._thresholds()
        use = self.table.use
        if use is None:
            if self.table.command is None:
                raise PlanKeyError(self.key, 'a workload needs use = "PROBE" or command = "...".')
            self._allow_only_keys_of("commands", "this workload is a command")
            return self._command(self.table.command, thresholds)
        # The catalogue is slow to read, and none of its benchmarks has the name of a probe.
        definitions = self.plan.benchmarks if use in probe_kinds() else built_in_benchmarks() | self.plan.benchmarks
        cases = benchmark_cases(definitions)
        if use in cases:
            self._allow_only_keys_of("benchmarks", "`use` names a benchmark")
            name, case = cases[use]
            definition = definitions[name]
            choice = BenchmarkChoice(name, definition, case, self._is_quick, self.plan_folder, self._path_on_target)
            return resolve_benchmark(self.table, choice, self.key, thresholds)
        if use in probe_kinds():
            self._allow_only_keys_of("probes", "`use` names a probe")
            return self._probe(probe_kinds()[use], thresholds)
        if use == OBSERVE:
            self._allow_only_keys_of(OBSERVE, "this workload watches a running service")
            return resolve_observation(self.table, self.key, self.target, self._working_folder(), thresholds)
        advice = suggestion(use, [*probe_kinds(), *cases, OBSERVE])
        problem = f"no probe or benchmark is named {use!r}. {advice} See `kerncost workloads`."
        raise PlanKeyError(f"{self.key}.use", problem)

    @property
    def _is_quick(self) -> bool:
        return (self.table.size or self.plan.size) == "quick"

    def _thresholds(self) -> dict[str, Any]:
        """Returns the workload's margin and the precision to stop at, as arguments for `Workload`."""
        margin = self.table.margin or self.plan.margin
        precision = None if self.plan.stop.rounds else (self.plan.stop.precision or margin / 2)
        if precision and precision > margin / 2:
            margin_name = f"{self.key}.margin" if self.table.margin else "the margin"
            raise PlanKeyError(
                "stop.precision",
                f"{precision:g}% is more than half of {margin_name}, {margin:g}%, so a change of zero could seldom "
                f'be called equivalent. Lower it to "{margin / 2:g}%", or set margin = "{2 * precision:g}%".',
            )
        return {"margin_percent": margin, "precision_percent": precision}

    def _allow_only_keys_of(self, kind: str, reason: str) -> None:
        """Refuses a key that belongs only to other kinds of workload. `reason` says why the table is of this kind."""
        foreign_keys = (PROBE_KEYS | BENCHMARK_KEYS | COMMAND_KEYS) - _KEYS_BY_KIND[kind]
        if misplaced := min(self.table.model_fields_set & foreign_keys, default=None):
            owners = " and ".join([owner for owner, keys in _KEYS_BY_KIND.items() if misplaced in keys][:2])
            raise PlanKeyError(f"{self.key}.{misplaced}", f"this key is for {owners}, and {reason}.")

    def _check_turns(self, can_run_side_by_side: bool) -> None:
        """Refuses a value of `turns` that does not go with the workload or the configs."""
        turns = self.table.turns
        if turns == "blocks" and self.table.command:
            problem = 'a command accepts only "slices". Without this key, its runs follow one another whole.'
            raise PlanKeyError(f"{self.key}.turns", problem)
        if turns == "slices" and not can_run_side_by_side:
            problem = "slices need configs that differ only in per-process settings. Remove this key."
            raise PlanKeyError(f"{self.key}.turns", problem)
        if turns and (conflicting := self.table.model_fields_set & {"metrics", "prepare", "expect"}):
            raise PlanKeyError(
                f"{self.key}.{min(conflicting)}",
                "in slices, the configs' commands run side by side and are only timed. Remove this key or `turns`.",
            )

    def _path_on_target(self, path: str) -> str:
        if self.target.is_remote and not path.startswith("/"):
            raise ValueError(f"{path!r} is a path on {self.target.host or self.target.name}, so it must start with /.")
        return absolute(self.plan_folder, path)

    def _working_folder(self) -> str:
        """Returns the folder on the target in which a command starts."""
        cwd = self.table.cwd
        if self.target.is_remote:
            return cwd or "."
        if self.target.guest and not cwd:
            is_shared = any(self.plan_folder.is_relative_to(share) for share in self.target.guest.share)
            return str(self.plan_folder) if is_shared and not self.target.real.is_remote else "/tmp"
        return absolute(self.plan_folder, cwd or ".")

    def _probe(self, kind: ProbeKind, thresholds: dict[str, Any]) -> Probe:
        table = self.table
        with errors_at_key(f"{self.key}.params"):
            parameters = kind.parameters(table.params)
        if self._is_quick and "area" in parameters:
            parameters["area"] = min(parameters["area"], QUICK_CARDS * parameters["card"])
        self._check_turns(can_run_side_by_side=not self.has_separate_systems)
        default_turns: Turns = "blocks" if self.has_separate_systems else kind.turns(parameters)
        turns = table.turns or default_turns
        chosen = format_parameters({name: parameters[name] for name in table.params})
        return Probe(
            name=table.name or (f"{kind.name}({chosen})" if chosen else kind.name),
            group=table.group or kind.group,
            metrics=kind.metrics,
            definition={"probe": kind.code, "version": kind.version, "params": parameters, "turns": turns},
            kind=kind,
            parameters=parameters,
            turns=turns,
            blocks_by=None if table.turns or self.has_separate_systems else kind.blocks_by,
            timeout=table.timeout or PROBE_TIMEOUT,
            **thresholds,
        )

    def _command(self, command: CommandLine, thresholds: dict[str, Any]) -> Command | Benchmark:
        table = self.table
        if table.expect and table.metrics:
            raise PlanKeyError(f"{self.key}.expect", "this makes a pass/fail test, which has no metrics.")
        source = self.plan.source
        # Where the plan builds programs and no kernel, a command starts in its config's own build.
        starts_in_build = source is not None and not source.kernel and not source.preset
        builds_share_a_kernel = starts_in_build and not self.target.guest
        cwd = (table.cwd or ".") if starts_in_build else self._working_folder()
        name = table.name or " ".join(printable(as_shell_text(command)).split())
        if table.discard_output and (table.metrics or table.expect):
            raise PlanKeyError(f"{self.key}.discard_output", "metrics and tests are read from the output.")
        if table.server is not None and (keys := {"under", "discard_output"} & table.model_fields_set):
            raise PlanKeyError(f"{self.key}.{min(keys)}", "this is not for a command with a `server`.")
        if table.server is not None:
            return resolve_own_server(table, self.key, name, cwd, thresholds)
        if table.ready:
            raise PlanKeyError(f"{self.key}.ready", "this tells when a `server` is up, and the workload has none.")
        self._check_turns(can_run_side_by_side=builds_share_a_kernel or not self.has_separate_systems)
        return Command(
            name=name,
            group=table.group or ("test" if table.expect else "command"),
            metrics=() if table.expect else metrics_with_timings(declared_metrics(table.metrics)),
            is_expected_to_fail=table.expect == "fail",
            definition=table.model_dump(include=COMMAND_KEYS, exclude_defaults=True) | {"cwd": cwd},
            command=command,
            cwd=cwd,
            timeout=table.timeout or DEFAULT_TIMEOUT,
            prepare=table.prepare,
            warmup=table.warmup,
            prime=int(table.prime),
            discards_output=table.discard_output,
            under={name: (other.command, other.prepare) for name, other in table.under.items()},
            in_slices=table.turns == "slices",
            patterns=compiled_patterns(table.metrics),
            **thresholds,
        )


def resolve_workloads(
    plan: PlanTable, folder: Path, target: Target, has_separate_systems: bool
) -> tuple[AnyWorkload, ...]:
    """Returns the plan's workloads. `has_separate_systems` says that its configs cannot run side by side."""
    workloads: dict[str, AnyWorkload] = {}
    for number, table in enumerate(plan.workloads, 1):
        key = f"workloads[{number}]"
        workload = _WorkloadResolver(table, key, plan, folder, target, has_separate_systems).to_workload()
        if workload.name in workloads:
            raise PlanKeyError(f"{key}.name", f"{workload.name!r} is taken. Give this one its own name.")
        workloads[workload.name] = workload
    return tuple(workloads.values())
