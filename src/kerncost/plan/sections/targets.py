"""The target of a plan."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kerncost.errors import suggestion
from kerncost.model.targets import Guest, Target
from kerncost.plan.mistakes import KeyMistakeError
from kerncost.plan.schema import PlanTable, TargetTable
from kerncost.settings.levels import PACKAGE_SEPARATOR, kernel_files
from kerncost.workloads.commands import arguments_of

_REAL = {"kind", "allow", "despite", "loader", "boot_timeout", "silence", "settle", "max_boots", "address", "scratch"}
_GUEST = {
    "kernel",
    "accel",
    "cpu",
    "cpus",
    "threads",
    "memory",
    "cmdline",
    "share",
    "programs",
    "modules",
    "image",
    "agent",
}
_KEYS = {
    "local": _REAL | {"enter"},
    "ssh": _REAL | {"host", "ssh_config", "reset", "console"},
    # A guest needs no consent, but a plan that gives it is not wrong.
    "qemu": _GUEST | {"kind", "allow", "on", "boot_timeout", "silence", "scratch"},
}
_GUEST_DEFAULTS = {"boot_timeout": 120.0, "silence": 60.0, "scratch": "/tmp"}
_KERNELS_OWN = ("/proc", "/sys", "/dev")


def absolute(folder: Path, path: str) -> str:
    return os.path.abspath(folder / os.path.expanduser(path))


def kernel_path(folder: Path, name: str) -> str:
    if name == "host":
        return name
    return PACKAGE_SEPARATOR.join(absolute(folder, file) for file in kernel_files(name, folder))


def _guest(table: TargetTable, key: str, folder: Path, is_remote: bool) -> Guest:
    def where_qemu_runs(name: str, path: str) -> str:
        if is_remote and not os.path.isabs(path):
            raise KeyMistakeError(
                f"{key}.{name}", f"this is a path on the other machine, so {path!r} must start with /."
            )
        return absolute(folder, path)

    if table.cpus % table.threads:
        raise KeyMistakeError(
            f"{key}.cpus", f"{table.cpus} CPUs cannot be split into cores of {table.threads} threads."
        )
    if table.programs and (table.image or table.agent):
        raise KeyMistakeError(f"{key}.programs", "a guest with an `image` or an `agent` runs none of this machine's.")
    shares = sorted({where_qemu_runs("share", path) for path in table.share})
    for path in shares:
        if path == "/" or any(Path(path).is_relative_to(own) for own in _KERNELS_OWN):
            raise KeyMistakeError(f"{key}.share", f'{path} is the guest\'s own. For the programs, share "/usr".')
    fields: dict[str, Any] = table.model_dump(include=_GUEST) | {
        "kernel": kernel_path(folder, table.kernel),
        "share": shares,
        "programs": [absolute(folder, name) if "/" in name else name for name in table.programs],
        "image": table.image and where_qemu_runs("image", table.image),
        "agent": table.agent and absolute(folder, table.agent),
    }
    return Guest(**fields)


def _target(name: str | None, table: TargetTable, key: str, folder: Path, on: Target | None = None) -> Target:
    for stray in sorted(table.model_fields_set - _KEYS[table.kind]):
        kinds = " or ".join(f'"{kind}"' for kind, keys in _KEYS.items() if stray in keys)
        raise KeyMistakeError(f"{key}.{stray}", f'this key is for kind = {kinds}, and this target is "{table.kind}".')
    if table.kind == "ssh" and not table.host:
        raise KeyMistakeError(f"{key}.host", "this key is required: any name that `ssh` takes.")
    is_guest = table.kind == "qemu"
    fields: dict[str, Any] = dict(_GUEST_DEFAULTS if is_guest else {})
    fields |= table.model_dump(include=_REAL | {"host", "enter"}, exclude_none=True)
    fields |= {part: arguments_of(line) for part in ("reset", "console") if (line := getattr(table, part))}
    return Target(
        **fields,
        name=name or table.host or table.kind,
        is_remote=table.kind == "ssh",
        folder=str(folder),
        ssh_config=table.ssh_config and absolute(folder, table.ssh_config),
        guest=_guest(table, key, folder, bool(on and on.kind == "ssh")) if is_guest else None,
        on=on,
    )


def _roles(plan: PlanTable) -> dict[str, str]:
    """The targets that are the other end of a workload, each with a key that names it."""
    ends = {
        name: f"workloads[{number}].{role}"
        for number, table in enumerate(plan.workloads, 1)
        for role, name in (("client", table.client), ("server", table.server))
        if name is not None
    }
    for name, key in ends.items():
        if name not in plan.targets:
            advice = suggestion(name, plan.targets) if plan.targets else "Write it as [targets.NAME]."
            raise KeyMistakeError(key, f"no target is named {name!r}. {advice}")
    return ends


def peers_of(plan: PlanTable, folder: Path, measured: Target) -> dict[str, Target]:
    peers = {name: _target(name, plan.targets[name], f"targets.{name}", folder) for name in _roles(plan)}
    for name, key in _roles(plan).items():
        if peers[name].guest or measured.guest:
            raise KeyMistakeError(key, "a guest has no network, so both ends are real machines.")
    for table in plan.workloads:
        if table.client != table.server and not (server := peers.get(table.server or "", measured)).address:
            raise KeyMistakeError(
                f"targets.{server.name}.address", "this key is required: where the client finds the server."
            )
        if table.client and table.client == table.server:
            raise KeyMistakeError("workloads", f"with both ends on {table.client}, {measured.name} would have no part.")
    return peers


def measured_in(plan: PlanTable) -> list[str]:
    """The names under [targets] that are neither a guest's machine nor the other end of a workload."""
    helpers = {table.on for table in plan.targets.values()} | _roles(plan).keys()
    return [name for name in plan.targets if name not in helpers]


def target_of(plan: PlanTable, folder: Path) -> Target:
    """The one on which the workloads run, or the first of them."""
    if plan.target and plan.targets:
        raise KeyMistakeError("targets", "a plan has [target] or [targets.NAME], not both.")
    if not plan.targets and not _roles(plan):
        if plan.target and plan.target.on:
            raise KeyMistakeError("target.on", "a guest on another target takes two [targets.NAME] tables.")
        return _target(None, plan.target or TargetTable(), "target", folder)
    for name, table in plan.targets.items():
        if table.on and (table.on not in plan.targets or plan.targets[table.on].kind == "qemu"):
            real = [each for each, other in plan.targets.items() if other.kind != "qemu"]
            advice = suggestion(table.on, real) if real else "Add one."
            raise KeyMistakeError(f"targets.{name}.on", f"no local or ssh target is named {table.on!r}. {advice}")
    if not (measured := measured_in(plan)):
        raise KeyMistakeError(
            "targets", "the target under test has no role: leave its name out of `client` and `server`."
        )
    if len(measured) > 1 and _roles(plan):
        raise KeyMistakeError(
            "targets", f"the other end of a network test serves one target at a time, not {' and '.join(measured)}."
        )
    table = plan.targets[measured[0]]
    on = _target(table.on, plan.targets[table.on], f"targets.{table.on}", folder) if table.on else None
    return _target(measured[0], table, f"targets.{measured[0]}", folder, on)


def check_side_by_side(targets: Sequence[Target]) -> None:
    first_on: dict[str, str] = {}
    for target in targets:
        real, key = target.real, f"targets.{target.name}"
        if real.kind == "local" and "reboot" in real.allow:
            raise KeyMistakeError(key, "a run that may reboot its own machine can have no other target.")
        if (real.host or target.on) and (other := first_on.setdefault(real.host, target.name)) != target.name:
            raise KeyMistakeError(key, f"this is on the same machine as {other}, and that takes one at a time.")
