"""A worker's configuration: the targets that it serves, and its schedules."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from croniter import CroniterError, croniter
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from kerncost.errors import InputError, PlanError, suggestion
from kerncost.plan.builtin import probe_tables
from kerncost.plan.load import read_document
from kerncost.plan.mistakes import explain
from kerncost.plan.resolve import resolve
from kerncost.plan.schema import Duration, Line, Name, Size, StrictTable, TargetTable
from kerncost.plan.sections.targets import absolute, kernel_path
from kerncost.settings.catalogue import kernel_value
from kerncost.source.steps import checked_step


def _check_cron(line: str) -> str:
    try:
        croniter(line).get_next()
    except (CroniterError, ValueError):
        raise ValueError(f'{line!r} is no line of a crontab that ever comes true, such as "0 2 * * *".') from None
    return line


def _check_step(step: object) -> str | None:
    try:
        return checked_step(str(step))
    except InputError as error:
        raise ValueError(str(error).removeprefix("--step ")) from None


class Schedule(StrictTable):
    plan: Name
    targets: list[Name] = Field(default_factory=list)
    cron: Annotated[str, AfterValidator(_check_cron)] = "0 2 * * *"
    fetch: bool = True
    start: Annotated[Name, BeforeValidator(str)] | None = Field(default=None, alias="from")
    step: Annotated[str, BeforeValidator(_check_step)] = "day"
    budget: Duration | None = None
    report: Name | None = None
    redact: bool = False
    notify: Line | None = None


class WorkerOptions(StrictTable):
    heartbeat: Annotated[Duration, Field(ge=0.1, le=3600)] = 10.0
    pause: Annotated[Duration, Field(le=86400)] = 60.0
    log_limit: Size = 10 << 30


class _File(StrictTable):
    targets: dict[Name, TargetTable] = Field(min_length=1)
    schedules: dict[Name, Schedule] = Field(default_factory=dict)
    worker: WorkerOptions = WorkerOptions()


@dataclass(frozen=True)
class WorkerConfig:
    folder: Path
    # As a plan would write them, but meaning the same from any folder.
    targets: Mapping[str, Mapping[str, Any]]
    schedules: Mapping[str, Schedule]
    habits: WorkerOptions


def _anchored(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    own = dict(table)
    own |= {key: absolute(folder, table[key]) for key in table.keys() & {"ssh_config", "image", "agent"}}
    own |= {"kernel": kernel_path(folder, kernel_value(table["kernel"]))} if "kernel" in table else {}
    own |= {"share": [absolute(folder, each) for each in table["share"]]} if "share" in table else {}
    if "programs" in table:
        own["programs"] = [absolute(folder, each) if "/" in each else each for each in table["programs"]]
    for key in table.keys() & {"reset", "console"}:
        line = table[key] if isinstance(table[key], str) else f"exec {shlex.join(table[key])}"
        own[key] = f"cd {shlex.quote(str(folder))} || exit; {line}"
    return own


def _table_holding(location: Any) -> type[StrictTable]:
    tables: dict[str, type[StrictTable]] = {"targets": TargetTable, "schedules": Schedule, "worker": WorkerOptions}
    return tables[location[0]] if len(location) > 1 else _File


def _check(path: Path, file: _File, tables: Mapping[str, Any]) -> None:
    for name, table in file.targets.items():
        own = {each: tables[each] for each in (name, table.on) if each and each in tables}
        document = {"targets": own, "configs": {"a": {}, "b": {}}, "workloads": probe_tables(["getppid"])}
        resolve(document, source=str(path), folder=path.parent)
        if table.kind == "local" and "reboot" in table.allow:
            raise PlanError(f"{path}: targets.{name}.allow: a worker cannot reboot its own machine.")
    for name, schedule in file.schedules.items():
        for target in (each for each in schedule.targets if each not in tables):
            raise PlanError(f"{path}: schedules.{name}.targets: none is named {target!r}. {suggestion(target, tables)}")
    for name in (each for each in (*file.targets, *file.schedules) if len(each) > 50):
        raise PlanError(f"{path}: {name!r} is longer than 50 characters, which is too long to name a queue.")


def load_config(path: Path) -> WorkerConfig:
    document, _ = read_document(path)
    try:
        file = _File.model_validate(document)
    except ValidationError as invalid:
        raise PlanError("\n".join(f"{path}: {each}" for each in explain(invalid, holder=_table_holding))) from None
    _check(path, file, document["targets"])
    folder = path.absolute().parent
    targets = {name: _anchored(table, folder) for name, table in document["targets"].items()}
    return WorkerConfig(folder, targets, file.schedules, file.worker)
