"""Splits a plan into one job for each target, and gives a job's targets the definitions that its worker has."""

import os
import socket
from collections.abc import Mapping, Sequence
from typing import Any

from kerncost.errors import PlanError, suggestion
from kerncost.lab.config import Schedule, WorkerConfig
from kerncost.model.targets import Target
from kerncost.plan.resolve import Plan, resolve
from kerncost.plan.variants import load_for_history

# A plan, or one of its tables, as it is read from TOML.
Document = Mapping[str, Any]
# What a plan may choose for a worker's guest, where the worker leaves it open.
_KEYS_OPEN_TO_PLANS = {"kernel", "cpu", "cpus", "threads", "memory", "cmdline", "programs", "modules"}


def _machine_name(plan: Plan) -> str:
    """Returns the name of the plan's target; for a guest that runs on another target, the name of that one."""
    return (plan.target.on or plan.target).name


def _document_for_machine(plan: Plan, name: str) -> Document:
    """Returns the plan's document with its machine renamed, and always under [targets.NAME]."""
    old_name = _machine_name(plan)
    tables = dict(plan.document.get("targets") or {old_name: plan.document.get("target", {})})
    if name != old_name and name in tables:
        raise PlanError(f"{name} has another role in this plan, so it cannot also be the machine under test")
    tables[name] = tables.pop(old_name)
    if plan.target.on:
        tables[plan.target.name] = {**tables[plan.target.name], "on": name}
    return {key: value for key, value in plan.document.items() if key != "target"} | {"targets": tables}


def job_documents(plan: Plan, target_names: Sequence[str]) -> dict[str, Document]:
    """Returns the plan document of one job for each target. Without names, the targets are the plan's own.

    A plan with one target can go to any machine; one with several, only to those that it names.
    """
    parts = {_machine_name(part): part for part in plan.by_target}
    for name in target_names:
        if plan.parts and name not in parts:
            advice = suggestion(name, parts)
            raise PlanError(f"the plan {plan.name!r} has several targets, and none is {name!r}. {advice}")
    return {name: _document_for_machine(parts.get(name, plan), name) for name in target_names or parts}


def load_scheduled_plan(schedule: Schedule, config: WorkerConfig) -> tuple[dict[str, Document], str]:
    """Reads a schedule's plan. Returns the document of its job for each target, and the file's text."""
    plan = load_for_history(config.expand_path(schedule.plan), {})
    return job_documents(plan, schedule.targets), plan.text


def _worker_table(name: str, plan_table: Document, config: WorkerConfig) -> dict[str, Any]:
    """Returns the worker's table for a target, with the plan's choices for a guest and only what both `allow`."""
    if name not in config.targets:
        raise PlanError(f"the worker serves no target named {name!r}. {suggestion(name, config.targets)}")
    table = config.targets[name]
    kind = table.get("kind", "local")
    if plan_table.get("kind", kind) != kind:
        raise PlanError(f'the plan wants kind = "{plan_table["kind"]}" for {name}, but the worker has "{kind}"')
    choices = {key: value for key, value in plan_table.items() if key in _KEYS_OPEN_TO_PLANS}
    allowed = [permission for permission in plan_table.get("allow", []) if permission in table.get("allow", [])]
    return {**choices, **table, "allow": allowed}


def with_worker_targets(document: Document, config: WorkerConfig) -> Document:
    """Returns a job's plan document with the worker's definition of each target in place of the plan's."""
    tables: dict[str, Any] = {}
    for name, plan_table in document["targets"].items():
        # A plan may bring a guest of its own, to run on one of the worker's machines.
        is_plans_guest = "on" in plan_table and plan_table["on"] != config.targets.get(name, {}).get("on")
        tables[name] = plan_table if is_plans_guest else _worker_table(name, plan_table, config)
        host = tables[name].get("on")
        if host and host not in document["targets"]:
            tables[host] = _worker_table(host, {"allow": plan_table.get("allow", [])}, config)
    folder = document["folder"] if os.path.isdir(document["folder"]) else str(config.folder)
    return {**document, "targets": tables, "folder": folder}


def resolve_job(document: Document, config: WorkerConfig, *, source: str, text: str = "") -> Plan:
    """Returns the plan that this worker runs for a job's document. `source` names the plan in errors."""
    return resolve(with_worker_targets(document, config), source=source, folder=config.folder, text=text)


def denied_permissions(document: Document, config: WorkerConfig) -> list[str]:
    """Returns a sentence for each thing that the plan allows and the worker does not."""
    return [
        f'The worker does not allow "{permission}" on {name}.'
        for name, plan_table in document["targets"].items()
        for permission in plan_table.get("allow", [])
        if name in config.targets and permission not in config.targets[name].get("allow", [])
    ]


def real_machines(plan: Plan) -> dict[str, Target]:
    """Returns the real machines that a plan uses, by the names that reserve them. The one under test comes first.

    Every target on the worker's own machine goes by that machine's host name.
    """
    machines = (target.real for target in (plan.target, *plan.peers.values()))
    return {machine.name if machine.is_remote else socket.gethostname(): machine for machine in machines}
