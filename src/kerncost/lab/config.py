"""Reads worker.toml: the targets that a worker serves, its nightly schedules, and its own options."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from croniter import CroniterError, croniter
from pydantic import AfterValidator, BeforeValidator, Field

from kerncost.errors import InputError, PlanError, suggestion
from kerncost.plan.builtin import probe_tables
from kerncost.plan.load import read_document
from kerncost.plan.mistakes import PlanKeyError, errors_in_file
from kerncost.plan.resolve import resolve
from kerncost.plan.schema import TargetTable
from kerncost.plan.schema.values import AnyCommand, Duration, Name, Size, StrictTable
from kerncost.plan.sections.targets import absolute, kernel_path, tables_of_target
from kerncost.settings.validation import kernel_value
from kerncost.source.sweep_steps import parse_step

# A queue's name is made of a target's and a schedule's, and Procrastinate limits its length.
_LONGEST_NAME = 50


def _check_cron(line: str) -> str:
    try:
        croniter(line).get_next()
    except (CroniterError, ValueError):
        raise ValueError(f'{line!r} is not a crontab time that ever occurs. An example is "0 2 * * *".') from None
    return line


def _check_step(step: object) -> str | None:
    try:
        return parse_step(str(step))
    except InputError as error:
        raise ValueError(str(error).removeprefix("--step ")) from None


class Schedule(StrictTable):
    """A [schedules.NAME] table: a sweep that is repeated every night. docs/lab.md explains the keys."""

    plan: Name
    targets: list[Name] = Field(default_factory=list)
    cron: Annotated[str, AfterValidator(_check_cron)] = "0 2 * * *"
    fetch: bool = True
    start: Annotated[Name, BeforeValidator(str)] | None = Field(default=None, alias="from")
    step: Annotated[str, BeforeValidator(_check_step)] = "day"
    budget: Duration | None = None
    report: Name | None = None
    redact: bool = False
    explain: bool = False
    notify: AnyCommand | None = None


class WorkerOptions(StrictTable):
    """The [worker] table. Times are in seconds."""

    heartbeat: Annotated[Duration, Field(ge=0.1, le=3600)] = 10.0
    # Before a job is tried again.
    pause: Annotated[Duration, Field(le=86400)] = 60.0
    # The bytes of all logs in the store.
    log_limit: Size = 10 << 30


class _WorkerFile(StrictTable):
    """The tables of worker.toml, as they are written."""

    targets: dict[Name, TargetTable] = Field(min_length=1)
    schedules: dict[Name, Schedule] = Field(default_factory=dict)
    worker: WorkerOptions = WorkerOptions()


@dataclass(frozen=True)
class WorkerConfig:
    """A checked worker.toml."""

    # The file's own folder.
    folder: Path
    # The targets' tables as a plan would write them, but with absolute paths.
    targets: Mapping[str, Mapping[str, Any]]
    schedules: Mapping[str, Schedule]
    options: WorkerOptions

    def expand_path(self, path: str) -> Path:
        """Returns the place that a path in a schedule names."""
        return self.folder / os.path.expanduser(path)


def _with_absolute_paths(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Returns a target's table in a form that means the same in a plan from any folder."""
    result = dict(table)
    for key in table.keys() & {"ssh_config", "image", "agent"}:
        result[key] = absolute(folder, table[key])
    if "kernel" in table:
        result["kernel"] = kernel_path(folder, kernel_value(table["kernel"]))
    if "share" in table:
        result["share"] = [absolute(folder, path) for path in table["share"]]
    if "programs" in table:
        result["programs"] = [absolute(folder, name) if "/" in name else name for name in table["programs"]]
    for key in table.keys() & {"reset", "console"}:
        line = table[key] if isinstance(table[key], str) else f"exec {shlex.join(table[key])}"
        result[key] = f"cd {shlex.quote(str(folder))} || exit; {line}"
    return result


def _check_tables(path: Path, file: _WorkerFile, target_tables: Mapping[str, Any]) -> None:
    """Refuses the mistakes that the type of a single key cannot show. A target is checked as a plan's would be."""
    smallest_plan = {"configs": {"a": {}, "b": {}}, "workloads": probe_tables(["getppid"])}
    for name in file.targets:
        document = {**smallest_plan, "targets": tables_of_target(name, target_tables)}
        target = resolve(document, source=str(path), folder=path.parent).target
        if "reboot" in target.allow and not target.is_remote and not target.guest:
            raise PlanKeyError(f"targets.{name}.allow", "a worker cannot reboot its own machine.")
    for name, schedule in file.schedules.items():
        for target_name in schedule.targets:
            if target_name not in file.targets:
                advice = suggestion(target_name, file.targets)
                raise PlanKeyError(f"schedules.{name}.targets", f"no target is named {target_name!r}. {advice}")
    for name in (*file.targets, *file.schedules):
        if len(name) > _LONGEST_NAME:
            raise PlanError(f"{path}: {name!r} is too long to name a queue. Use at most {_LONGEST_NAME} characters.")


def load_config(path: Path) -> WorkerConfig:
    """Reads and checks a worker's configuration. Raises PlanError."""
    document, _ = read_document(path)
    with errors_in_file(path, _WorkerFile):
        file = _WorkerFile.model_validate(document)
        _check_tables(path, file, document["targets"])
    folder = path.absolute().parent
    targets = {name: _with_absolute_paths(table, folder) for name, table in document["targets"].items()}
    return WorkerConfig(folder, targets, file.schedules, file.worker)
