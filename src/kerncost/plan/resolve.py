"""Turns the TOML tables of a plan into a `Plan`, and checks what spans several of them."""

import copy
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kerncost.errors import PlanError, suggestion
from kerncost.formats.text import printable
from kerncost.model.runs import Config
from kerncost.model.targets import CustomSetting, Target
from kerncost.plan.mistakes import PlanKeyError, errors_in_file
from kerncost.plan.schema import PlanTable, SourceTable
from kerncost.plan.sections.attribution import ShareDesign
from kerncost.plan.sections.configs import check_against, resolve_baseline, resolve_configs, resolve_shares
from kerncost.plan.sections.definitions import benchmark_cases, benchmark_tables, read_user_benchmarks
from kerncost.plan.sections.observations import check_settings_reach_services
from kerncost.plan.sections.source import resolve_source, with_dates_as_text
from kerncost.plan.sections.targets import (
    absolute,
    check_targets_can_run_together,
    kernel_path,
    measured_target_names,
    resolve_first_target,
    resolve_peers,
    tables_of_target,
)
from kerncost.plan.sections.workloads import AnyWorkload, resolve_workloads
from kerncost.settings import levels
from kerncost.workloads.observations import Observation
from kerncost.workloads.probes import Probe


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A checked plan in which every choice is made: defaults, seed, absolute paths."""

    name: str
    # The target on which the workloads run. With several, it is the first; see `parts`.
    target: Target
    # Relative paths start here.
    folder: Path
    customs: Mapping[str, CustomSetting]
    source: SourceTable | None
    configs: tuple[Config, ...]
    baseline: str
    # Only for a bill of shares, in which a round has some of the configs.
    shares: ShareDesign | None = None
    workloads: tuple[AnyWorkload, ...]
    # The machines at the other end of its network tests.
    peers: Mapping[str, Target]
    evidence: bool
    profile: str | None
    # Patterns of the variables and the files whose changes do not make a build, a point or a trial out of date.
    ignored_changes: tuple[str, ...] = ()
    seed: int
    budget_seconds: float
    rounds: int | None
    # The TOML tables, as they are stored. Resolving them again gives the same plan, from any folder.
    document: Mapping[str, Any]
    # The file as its author wrote it.
    text: str
    # With several targets, a plan for each; else empty.
    parts: tuple["Plan", ...] = ()

    @property
    def by_target(self) -> tuple["Plan", ...]:
        """One plan for each target."""
        return self.parts or (self,)

    def require_one_target(self, activity: str) -> "Plan":
        """Returns this plan, or raises PlanError if it has several targets. `activity` is, say, "a sweep"."""
        if self.parts:
            names = ", ".join(part.target.name for part in self.parts)
            raise PlanError(f"{activity} takes a plan with one target, and {self.name} has several: {names}.")
        return self

    def with_document(self, document: Mapping[str, Any]) -> "Plan":
        """Returns the plan that an edited copy of this one's document gives."""
        return resolve(document, source=self.name, folder=self.folder, text=self.text)

    @property
    def baseline_config(self) -> Config:
        """The config that the others are compared with."""
        return next(config for config in self.configs if config.name == self.baseline)

    @cached_property
    def tests(self) -> set[str]:
        """The names of the workloads that only pass or fail."""
        return {workload.name for workload in self.workloads if not workload.metrics}

    @property
    def fewest_configs(self) -> int:
        """How many configs must be left for a round to be worth running."""
        # At one revision of a sweep, each config is a point of its own series.
        revisions = {config.settings.get("revision") for config in self.configs}
        if self.source and self.source.follow.configs and len(revisions) == 1 and None not in revisions:
            return 1
        return min(len(self.configs), 2)

    @property
    def profile_folder(self) -> str:
        """The folder on the target in which the `profile` command runs."""
        if self.target.guest:
            return "/tmp"
        return "." if self.target.is_remote else str(self.folder)

    def with_absolute_kernel(self, settings: levels.Settings) -> dict[str, str]:
        """Returns the same settings, with the path of a kernel made absolute."""
        return {
            name: kernel_path(self.folder, value) if name == "kernel" else value for name, value in settings.items()
        }


def _check_system_settings(configs: tuple[Config, ...], target: Target, table: PlanTable) -> None:
    """Refuses settings for a host that the plan does not have, and custom ones that it does not define."""
    for config in configs:
        for name in config.settings:
            bare = levels.without_prefix(name)
            if bare != name and not target.on:
                raise PlanKeyError(
                    name,
                    "this is for the machine that a guest runs on. Name that as a target, and give the guest `on`.",
                )
            if name.startswith(levels.BOTH_PREFIX) and {bare, levels.HOST_PREFIX + bare} & config.settings.keys():
                raise PlanKeyError(name, f"config {config.name!r} sets {bare} twice.")
            if bare.startswith("custom.") and bare.removeprefix("custom.") not in table.custom:
                raise PlanKeyError(name, f"the plan has no [{bare}] with set, check and undo.")


def _check_planted_costs(configs: tuple[Config, ...], workloads: tuple[AnyWorkload, ...]) -> None:
    for config in configs:
        if "planted.cost" in config.settings and not all(isinstance(workload, Probe) for workload in workloads):
            raise PlanKeyError("planted.cost", "a cost can be planted only in probes, not in commands.")
        if "planted.every" in config.settings and "planted.cost" not in config.settings:
            raise PlanKeyError("planted.every", f"config {config.name!r} has no planted.cost to spread.")


def _check_commands_by_config(configs: tuple[Config, ...], table: PlanTable) -> None:
    names = [config.name for config in configs]
    for number, workload in enumerate(table.workloads, 1):
        for name in workload.under:
            if name not in names:
                raise PlanKeyError(
                    f"workloads[{number}].under", f"no config is named {name!r}. {suggestion(name, names)}"
                )


def _with_definitions(document: Mapping[str, Any], table: PlanTable, folder: Path) -> Mapping[str, Any]:
    """Returns the document with the user's benchmarks that it uses written into it, so that a stored plan is whole."""
    definitions = read_user_benchmarks(
        Path(absolute(folder, table.benchmark_folder)) if table.benchmark_folder else None
    )
    uses = benchmark_cases(benchmark_tables(definitions))
    used_names = [uses[workload.use][0] for workload in table.workloads if workload.use in uses]
    whole = {key: value for key, value in document.items() if key != "benchmark_folder"}
    if used_names:
        whole["benchmarks"] = {name: definitions[name] for name in used_names} | document.get("benchmarks", {})
    return whole


def _ignored_changes(table: PlanTable, folder: Path) -> tuple[str, ...]:
    """Returns each pattern twice: as it is written, for a variable; and as a path from the plan's folder."""
    patterns = [pattern.removeprefix("$") for pattern in table.ignore_changes]
    return (*patterns, *(absolute(folder, pattern) for pattern in patterns))


def _plans_by_target(document: Mapping[str, Any], table: PlanTable, text: str) -> tuple[Plan, ...]:
    """Returns a plan for each target under test; none if there is only one."""
    if len(names := measured_target_names(table)) < 2:
        return ()
    parts = []
    for name in names:
        parts.append(_resolve({**document, "targets": tables_of_target(name, document["targets"])}, "", Path(), text))
    check_targets_can_run_together([part.target for part in parts])
    return tuple(parts)


def _resolve(document: Mapping[str, Any], default_name: str, folder: Path, text: str) -> Plan:
    document = with_dates_as_text(document) if "source" in document else document
    table = PlanTable.model_validate(document)
    folder = Path(absolute(folder, table.folder or "."))
    document = _with_definitions(document, table, folder)
    table = PlanTable.model_validate(document)
    seed = secrets.randbits(32) if table.seed is None else table.seed
    shares = resolve_shares(table, seed)
    configs = resolve_configs(table, shares)
    target = resolve_first_target(table, folder)
    _check_system_settings(configs, target, table)
    source = resolve_source(table, folder, configs, target)
    workloads = resolve_workloads(
        table, folder, target, levels.need_separate_systems(config.settings for config in configs)
    )
    if any(isinstance(workload, Observation) for workload in workloads):
        check_settings_reach_services(configs)
    _check_planted_costs(configs, workloads)
    _check_commands_by_config(configs, table)
    if table.stop.gate and (len(configs) < 2 or not any(workload.metrics for workload in workloads)):
        raise PlanKeyError("stop.gate", "a gate needs two configs and a metric to compare.")
    name = table.name or default_name
    baseline = resolve_baseline(table, configs)
    check_against(table, baseline)
    resolved: dict[str, Any] = {"schema": 1, "name": name, "baseline": baseline, "seed": seed}
    resolved |= copy.deepcopy(dict(document)) | {"folder": str(folder)}
    return Plan(
        name=name,
        target=target,
        folder=folder,
        peers=resolve_peers(table, folder, target),
        evidence=table.evidence,
        profile=table.profile,
        ignored_changes=_ignored_changes(table, folder),
        customs={name: CustomSetting(**custom.model_dump()) for name, custom in table.custom.items()},
        source=source,
        configs=configs,
        baseline=baseline,
        shares=shares,
        workloads=workloads,
        seed=seed,
        budget_seconds=table.stop.budget,
        rounds=table.stop.rounds,
        document=resolved,
        text=text,
        parts=_plans_by_target(resolved, table, text),
    )


def resolve(document: Mapping[str, Any], *, source: str, folder: Path, text: str = "") -> Plan:
    """Returns the plan of these tables, or raises PlanError. `source` names it in errors; paths start in `folder`."""
    with errors_in_file(source, PlanTable):
        return _resolve(document, printable(Path(source).stem), folder, text)


def resolve_stored(document: Mapping[str, Any], name: str, text: str = "") -> Plan:
    """Returns the plan of a stored document, which names its own folder."""
    return resolve(document, source=name, folder=Path(), text=text)
