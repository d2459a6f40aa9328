"""Which machine a job is for, and what that machine is to the worker that takes it."""

import os
import socket
from collections.abc import Mapping, Sequence
from typing import Any

from kerncost.errors import PlanError, suggestion
from kerncost.lab.config import Schedule, WorkerConfig
from kerncost.model.targets import Target
from kerncost.plan.resolve import Plan
from kerncost.plan.variants import load_for_history

Document = Mapping[str, Any]
# What a plan may choose for a worker's guest, where the worker leaves it open.
_OPEN_KEYS = {"kernel", "cpu", "cpus", "threads", "memory", "cmdline", "programs", "modules"}


def _sent_to(plan: Plan, name: str) -> Document:
    """With a name for its machine. Of a guest on another target, that is the other."""
    old = (plan.target.on or plan.target).name
    tables = dict(plan.document.get("targets") or {old: plan.document.get("target", {})})
    if name != old and name in tables:
        raise PlanError(f"{name} has another part in this plan, so it cannot also be the machine under test")
    tables[name] = tables.pop(old)
    if plan.target.on:
        tables[plan.target.name] = {**tables[plan.target.name], "on": name}
    return {key: value for key, value in plan.document.items() if key != "target"} | {"targets": tables}


def routes(plan: Plan, names: Sequence[str]) -> dict[str, Document]:
    """By target, the plan of one job. Without names, the targets are the plan's own."""
    own = {(each.target.on or each.target).name: each for each in plan.by_target}
    for name in (each for each in names if plan.parts and each not in own):
        raise PlanError(f"the plan {plan.name!r} has several targets, and none is {name!r}. {suggestion(name, own)}")
    return {name: _sent_to(own.get(name, plan), name) for name in names or own}


def scheduled(schedule: Schedule, config: WorkerConfig) -> tuple[dict[str, Document], str]:
    """Its routes, and its plan's text. The file is read each night."""
    plan = load_for_history(config.folder / os.path.expanduser(schedule.plan), {})
    return routes(plan, schedule.targets), plan.text


def _as_served(name: str, asked: Document, config: WorkerConfig) -> dict[str, Any]:
    if name not in config.targets:
        raise PlanError(f"the worker serves no target named {name!r}. {suggestion(name, config.targets)}")
    own = config.targets[name]
    if asked.get("kind", kind := own.get("kind", "local")) != kind:
        raise PlanError(f'the plan wants kind = "{asked["kind"]}" for {name}, and the worker has "{kind}"')
    chosen = {key: value for key, value in asked.items() if key in _OPEN_KEYS}
    return {**chosen, **own, "allow": [word for word in asked.get("allow", []) if word in own.get("allow", [])]}


def bound(document: Document, config: WorkerConfig) -> Document:
    """The worker says what each machine is. A change to it takes the consent of both the plan and the worker."""
    tables: dict[str, Any] = {}
    for name, asked in document["targets"].items():
        is_own_guest = "on" in asked and asked["on"] != config.targets.get(name, {}).get("on")
        tables[name] = asked if is_own_guest else _as_served(name, asked, config)
        if (on := tables[name].get("on")) and on not in document["targets"]:
            tables[on] = _as_served(on, {"allow": asked.get("allow", [])}, config)
    folder = document["folder"] if os.path.isdir(document["folder"]) else str(config.folder)
    return {**document, "targets": tables, "folder": folder}


def withheld(document: Document, config: WorkerConfig) -> str:
    """In words, what the plan allows and the worker does not."""
    return "".join(
        f'\nThe worker does not allow "{word}" on {name}.'
        for name, asked in document["targets"].items()
        for word in asked.get("allow", [])
        if name in config.targets and word not in config.targets[name].get("allow", [])
    )


def machines_of(plan: Plan) -> dict[str, Target]:
    """The real ones, with that under test first. All that runs on the worker's own goes by its host name."""
    real = (each.real for each in (plan.target, *plan.peers.values()))
    return {each.name if each.kind == "ssh" else socket.gethostname(): each for each in real}
