"""Targets: the machines and guests on which trials run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kerncost.records import json_keys


@json_keys("set check undo")
@dataclass(frozen=True)
class CustomSetting:
    """A setting that the user has defined, as three commands for the target's shell."""

    set: str
    check: str
    undo: str


@json_keys("kernel accel cpu cpus threads memory cmdline share programs modules image agent")
@dataclass(frozen=True, kw_only=True)
class Guest:
    """A QEMU guest as a plan describes it. `share` and `image` are paths on the machine that runs it."""

    kernel: str = "host"
    accel: Literal["auto", "kvm", "tcg"] = "auto"
    cpu: str | None = None
    cpus: int = 1
    threads: int = 1
    memory: int = 512 << 20
    cmdline: str = ""
    share: Sequence[str] = ()
    programs: Sequence[str] = ()
    modules: Sequence[str] = ()
    image: str | None = None
    agent: str | None = None


@dataclass(frozen=True, kw_only=True)
class Target:
    """A machine or a guest as a plan describes it. Times are in seconds; docs/machines.md explains the fields."""

    name: str = "local"
    # The name of its backend, in targets/backends.
    kind: str = "local"
    # True if it is another machine than the controller, and so has other files and survives the controller.
    is_remote: bool = False
    allow: Sequence[str] = ()
    despite: Sequence[str] = ()
    host: str = ""
    ssh_config: str | None = None
    loader: str = "auto"
    reset: Sequence[str] = ()
    console: Sequence[str] = ()
    # Where `reset` and `console` run.
    folder: str = "."
    boot_timeout: float = 600.0
    silence: float = 120.0
    settle: float = 120.0
    max_boots: int | None = None
    # Words before every program that is started on a local target, such as: ip netns exec left.
    enter: Sequence[str] = ()
    # Where other targets reach a server on this one.
    address: str | None = None
    scratch: str = "/var/tmp"
    # The values of its backend's `own_keys`.
    options: Mapping[str, str] = field(default_factory=dict)
    guest: Guest | None = None
    # The real machine that a guest runs on, if the plan names one.
    on: "Target | None" = None

    @property
    def real(self) -> "Target":
        """The real machine: this target, or for a guest the machine that runs it."""
        return (self.on or Target()) if self.guest else self

    @property
    def machine_name(self) -> str:
        """The name of the real machine, which two targets on one machine share; empty for the controller."""
        return (self.real.host or self.real.name) if self.real.is_remote else ""


@json_keys("id state")
@dataclass(frozen=True)
class Machine:
    """A target as it was found: an id that stays across runs, and facts such as its CPU and kernel."""

    id: str
    state: Mapping[str, str]

    @property
    def is_emulated(self) -> bool:
        return "emulation" in self.state.get("hypervisor", "")
