"""From a plan's document to a plan in which every choice is made."""

import copy
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kerncost.errors import PlanError
from kerncost.formats.text import printable
from kerncost.model.runs import Config
from kerncost.model.targets import CustomSetting, Target
from kerncost.plan.mistakes import KeyMistakeError, explain
from kerncost.plan.schema import BenchmarkTable, PlanTable, SourceTable
from kerncost.plan.sections.configs import baseline_of, configs_of
from kerncost.plan.sections.definitions import users_definitions, uses_of
from kerncost.plan.sections.source import source_of, with_dates_as_text
from kerncost.plan.sections.targets import absolute, check_side_by_side, kernel_path, measured_in, peers_of, target_of
from kerncost.plan.sections.workloads import AnyWorkload, workloads_of
from kerncost.settings import levels
from kerncost.workloads.probes import Probe


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    target: Target
    # Relative paths start here.
    folder: Path
    customs: Mapping[str, CustomSetting]
    source: SourceTable | None
    configs: tuple[Config, ...]
    baseline: str
    workloads: tuple[AnyWorkload, ...]
    # The other ends of its network tests.
    peers: Mapping[str, Target]
    evidence: bool
    profile: str | None
    # Patterns of the variables and the files whose changes do not make a build, a point or a trial out of date.
    ignored_changes: tuple[str, ...] = ()
    seed: int
    budget_seconds: float
    rounds: int | None
    # Resolving this document again gives the same plan, from any folder.
    document: Mapping[str, Any]
    text: str
    # With several targets, a plan for each. This one's `target` is then the first.
    parts: tuple["Plan", ...] = ()

    @property
    def by_target(self) -> tuple["Plan", ...]:
        return self.parts or (self,)

    def alone(self, doing: str) -> "Plan":
        if self.parts:
            names = ", ".join(each.target.name for each in self.parts)
            raise PlanError(f"{doing} takes a plan with one target, and {self.name} has several: {names}.")
        return self

    @property
    def baseline_config(self) -> Config:
        return next(config for config in self.configs if config.name == self.baseline)

    @cached_property
    def tests(self) -> set[str]:
        return {each.name for each in self.workloads if not each.metrics}

    @property
    def fewest_configs(self) -> int:
        """With fewer left, a round is not worth running."""
        return min(len(self.configs), 2)

    @property
    def profile_folder(self) -> str:
        """On the target."""
        return {"local": str(self.folder), "ssh": ".", "qemu": "/tmp"}[self.target.kind]

    def located(self, settings: levels.Settings) -> dict[str, str]:
        """With a kernel's path made absolute."""
        return {
            name: kernel_path(self.folder, value) if name == "kernel" else value for name, value in settings.items()
        }


def _check_system_settings(configs: tuple[Config, ...], target: Target, table: PlanTable) -> None:
    for config in configs:
        for name in config.settings:
            bare = levels.bare(name)
            if bare != name and not target.on:
                problem = (
                    "this is for the machine that a guest runs on. Name that as a target, and give the guest `on`."
                )
                raise KeyMistakeError(name, problem)
            if name.startswith(levels.BOTH) and {bare, levels.HOST + bare} & config.settings.keys():
                raise KeyMistakeError(name, f"config {config.name!r} sets {bare} twice.")
            if bare.startswith("custom.") and bare.removeprefix("custom.") not in table.custom:
                raise KeyMistakeError(name, f"the plan has no [{bare}] with set, check and undo.")


def _check_planted_costs(configs: tuple[Config, ...], workloads: tuple[AnyWorkload, ...]) -> None:
    for config in configs:
        if "planted.cost" in config.settings and not all(isinstance(each, Probe) for each in workloads):
            raise KeyMistakeError("planted.cost", "a cost can be planted only in probes, not in commands.")
        if "planted.every" in config.settings and "planted.cost" not in config.settings:
            raise KeyMistakeError("planted.every", f"config {config.name!r} has no planted.cost to spread.")


def _with_definitions(document: Mapping[str, Any], table: PlanTable, folder: Path) -> Mapping[str, Any]:
    """With the user's benchmarks that it uses written into it, so that a stored plan is whole."""
    found = users_definitions(Path(absolute(folder, table.benchmark_folder)) if table.benchmark_folder else None)
    uses = uses_of({name: BenchmarkTable.model_validate(each) for name, each in found.items()})
    used = {uses[each.use][0]: found[uses[each.use][0]] for each in table.workloads if each.use in uses}
    rest = {key: value for key, value in document.items() if key != "benchmark_folder"}
    return rest | ({"benchmarks": used | document.get("benchmarks", {})} if used else {})


def _ignored_changes(table: PlanTable, folder: Path) -> tuple[str, ...]:
    """Each pattern as it is written, for a variable, and as a path from the plan's folder."""
    patterns = [pattern.removeprefix("$") for pattern in table.ignore_changes]
    return (*patterns, *(absolute(folder, pattern) for pattern in patterns))


def _parts(document: Mapping[str, Any], table: PlanTable, text: str) -> tuple[Plan, ...]:
    if len(measured := measured_in(table)) < 2:
        return ()
    tables = document["targets"]
    own = ({each: tables[each] for each in (name, table.targets[name].on) if each} for name in measured)
    parts = tuple(_resolve({**document, "targets": each}, "", Path(), text) for each in own)
    check_side_by_side([each.target for each in parts])
    return parts


def _resolve(document: Mapping[str, Any], default_name: str, folder: Path, text: str) -> Plan:
    document = with_dates_as_text(document) if "source" in document else document
    table = PlanTable.model_validate(document)
    folder = Path(absolute(folder, table.folder or "."))
    document = _with_definitions(document, table, folder)
    table = PlanTable.model_validate(document)
    configs = configs_of(table)
    target = target_of(table, folder)
    _check_system_settings(configs, target, table)
    source = source_of(table, folder, configs, target)
    workloads = workloads_of(table, folder, target, levels.are_apart(config.settings for config in configs))
    _check_planted_costs(configs, workloads)
    name, baseline = table.name or default_name, baseline_of(table, configs)
    seed = secrets.randbits(32) if table.seed is None else table.seed
    resolved: dict[str, Any] = {"schema": 1, "name": name, "baseline": baseline, "seed": seed}
    resolved |= copy.deepcopy(dict(document)) | {"folder": str(folder)}
    return Plan(
        name=name,
        target=target,
        folder=folder,
        peers=peers_of(table, folder, target),
        evidence=table.evidence,
        profile=table.profile,
        ignored_changes=_ignored_changes(table, folder),
        customs={name: CustomSetting(**each.model_dump()) for name, each in table.custom.items()},
        source=source,
        configs=configs,
        baseline=baseline,
        workloads=workloads,
        seed=seed,
        budget_seconds=table.stop.budget,
        rounds=table.stop.rounds,
        document=resolved,
        text=text,
        parts=_parts(resolved, table, text),
    )


def resolve(document: Mapping[str, Any], *, source: str, folder: Path, text: str = "") -> Plan:
    """`source` names the plan in errors; relative paths start in `folder`."""
    try:
        return _resolve(document, printable(Path(source).stem), folder, text)
    except ValidationError as invalid:
        problems = explain(invalid)
    except KeyMistakeError as mistake:
        problems = [str(mistake)]
    raise PlanError("\n".join(f"{source}: {problem}" for problem in problems))
