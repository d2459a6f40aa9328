"""The [target] and [targets.NAME] tables of a plan."""

# ruff: noqa: RUF012 - pydantic copies a mutable default for each table.
import ipaddress
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kerncost.formats.quantities import parse_duration, parse_size
from kerncost.model.targets import Guest
from kerncost.plan.schema.values import AnyCommand, Duration, Name, StrictTable, one_of
from kerncost.settings.cmdline import checked_cmdline
from kerncost.settings.validation import kernel_value
from kerncost.targets.backends import BACKENDS

# The alias of `options`. Messages leave it out of a path, as they do pydantic's own mark of that spelling.
_OPTIONS_ALIAS = "[key]"


def _backends_own_keys() -> set[str]:
    return {key for backend in BACKENDS.values() for key in backend.own_keys}


def _check_address(address: str) -> str:
    try:
        return str(ipaddress.ip_address(address))
    except ValueError:
        raise ValueError(f"{address!r} is not a numeric address, such as 10.0.0.2.") from None


def _check_scratch(path: str) -> str:
    if not re.fullmatch(r"(/[\w.+-]+)+/?", path, re.ASCII):
        raise ValueError(
            "this goes into servers' configuration, so it must be an absolute path of letters, digits and . + - _"
        )
    return path.rstrip("/")


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[\w\[][\w.@:%/\[\]+-]*", host):
        raise ValueError(f"{host!r} is not a name that ssh accepts, such as lab1 or root@lab1.")
    return host


def _check_memory(value: object) -> int:
    if (size := parse_size(value)) < 32 << 20:
        raise ValueError(f'{value!r} is less than 32 MiB. Give a unit, as in "512MiB".')
    return size


class TargetTable(StrictTable):
    """A machine or a guest, and how to reach it. The backend of its `kind` says which keys apply, and may add some."""

    kind: Annotated[str, one_of(BACKENDS, "{name} is not a valid value.")] = "local"
    # The values of the keys that a backend adds. A file has them beside the others.
    options: dict[str, Name] = Field(default={}, alias="[key]")
    allow: list[Literal["runtime", "reboot", "install", "edit_boot"]] = []
    despite: list[Literal["users", "guests", "inhibitors", "encrypted_disk", "secure_boot"]] = []
    loader: Literal["auto", "grub", "systemd-boot", "kexec"] = "auto"
    boot_timeout: Duration | None = None
    silence: Annotated[Duration, Field(ge=1, le=86400)] | None = None
    settle: Annotated[float, BeforeValidator(lambda time: 0.0 if time == 0 else parse_duration(time))] | None = None
    max_boots: int | None = Field(default=None, ge=2)
    host: Annotated[str, AfterValidator(_check_host)] | None = None
    ssh_config: Name | None = None
    reset: AnyCommand | None = None
    console: AnyCommand | None = None
    enter: list[Name] = []
    address: Annotated[str, AfterValidator(_check_address)] | None = None
    scratch: Annotated[str, AfterValidator(_check_scratch)] | None = None
    on: str | None = None
    kernel: Annotated[Name, BeforeValidator(kernel_value)] = "host"
    accel: Literal["auto", "kvm", "tcg"] = "auto"
    cpu: Name | None = None
    cpus: int = Field(default=1, ge=1, le=1024)
    threads: int = Field(default=1, ge=1)
    memory: Annotated[int, BeforeValidator(_check_memory)] = Guest.memory
    cmdline: Annotated[str, AfterValidator(checked_cmdline)] = ""
    share: list[Name] = []
    programs: list[Name] = []
    modules: list[Name] = []
    image: Name | None = None
    agent: Name | None = None

    @classmethod
    def known_keys(cls) -> list[str]:
        """Returns the keys that a file may give a target, including those that backends add."""
        return [key for key in super().known_keys() if key != _OPTIONS_ALIAS] + sorted(_backends_own_keys())

    @model_validator(mode="before")
    @classmethod
    def _collect_own_keys(cls, table: object) -> object:
        """Moves the keys that a backend has declared as its own into `options`."""
        if not isinstance(table, dict):
            return table
        if _OPTIONS_ALIAS in table:
            raise ValueError(f"unknown key {_OPTIONS_ALIAS!r}.")
        options = {key: table[key] for key in sorted(table.keys() & _backends_own_keys())}
        return {key: value for key, value in table.items() if key not in options} | {_OPTIONS_ALIAS: options}
