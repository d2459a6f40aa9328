"""The base class of all backends, and the table of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import ClassVar

from kerncost.model.runs import Config
from kerncost.model.targets import Machine, Target
from kerncost.settings import levels
from kerncost.settings.definitions import Scope
from kerncost.settings.system import SystemSettings
from kerncost.targets.backends.setup import RunningSystem, RunSetup
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.connection.transport import Transport
from kerncost.targets.failures import ConfigFailure
from kerncost.targets.inspection.inspector import MachineInspector
from kerncost.targets.kernels import Kernel, find_kernel
from kerncost.targets.machine.boot_state import RoundAttempt
from kerncost.targets.machine.managed_machine import ManagedMachine

# By the name of a config: the system on which it is in force, or why there is none.
ActiveSystems = Mapping[str, RunningSystem | ConfigFailure]


class TargetBackend(ABC):
    """Puts a run's configs in force on one kind of target.

    Every target has a real machine: itself, or the one that runs it. For each round, the runner calls `boot` and then
    `activate`. The class attributes tell the reader of plans what the target's table may hold.
    """

    # The value of `kind` in a plan.
    kind: ClassVar[str]
    # Those keys of plan.schema.TargetTable that apply, besides `kind`.
    keys: ClassVar[frozenset[str]]
    # More keys, which take text. Their values are in `Target.options`.
    own_keys: ClassVar[frozenset[str]] = frozenset()
    # The keys that must be given, each with a few words on what it takes.
    required_keys: ClassVar[Mapping[str, str]] = {}
    # Fields of the Target that have another default for this kind.
    defaults: ClassVar[Mapping[str, object]] = {}
    # True for another machine than the controller.
    is_remote: ClassVar[bool] = False
    # True if the target runs on another one, which the plan may name with `on`.
    is_guest: ClassVar[bool] = False

    def __init__(self, target: Target, setup: RunSetup) -> None:
        self.target, self.setup = target, setup
        # Finding a package's kernel reads the whole package.
        self._find_kernel = cache(find_kernel)
        all_settings = [self.machine_settings(config) for config in setup.configs]
        transport = transport_for(target.real)
        self.machine = ManagedMachine(target.real, transport, all_settings, setup.customs, setup.report_step)

    @classmethod
    @abstractmethod
    def new_transport(cls, target: Target) -> Transport:
        """Returns the way to start programs on the target's real machine."""

    @abstractmethod
    def machine_settings(self, config: Config) -> dict[str, str]:
        """Returns the part of a config that changes the real machine."""

    def guest_settings(self, config: Config) -> dict[str, str]:
        """Returns the part of a config that a guest boots with."""
        return {}

    @abstractmethod
    def default_system(self, *, may_build: bool) -> AbstractContextManager[tuple[RunningSystem, Machine]]:
        """Gives the target with no settings, and its description. Without `may_build`, nothing is built for that."""

    @abstractmethod
    def activate(self, configs: Sequence[Config]) -> AbstractContextManager[ActiveSystems]:
        """Puts one of the `batches` in force, and undoes that at the end of the block.

        Raises ConfigFailureError if the real machine does not take their settings, or is lost.
        """

    def batches(self, configs: Sequence[Config]) -> list[Sequence[Config]]:
        """Splits configs that agree about the real machine into those that can be in force at the same time."""
        return [configs]

    def kernel_to_install(self, config: Config) -> Kernel | None:
        """Returns the kernel that was built for the real machine to boot with this config, if any."""
        return None

    def booted_kernel(self, config: Config) -> Kernel | None:
        """Returns the kernel on which a config's workloads run; None if that is the real machine's own."""
        if self.setup.builds and self.setup.builds.builds_kernels:
            return self.setup.builds.kernel_of(config)
        name = self.system_settings(config).get("kernel", self.target.guest.kernel if self.target.guest else None)
        return self._find_kernel(name) if name else None

    def stop_systems(self) -> None:  # noqa: B027
        """Ends whatever `activate` has kept running for the next round."""

    def close(self) -> None:
        """Releases the target, and restores the real machine if the run has not."""
        self.machine.close()

    @property
    def system(self) -> SystemSettings:
        """The system-wide settings of the system on which the workloads run."""
        return self.machine.system

    @property
    def scope(self) -> Scope:
        """What it takes to go from one config to the next on the real machine."""
        all_settings = [self.machine_settings(config) for config in self.setup.configs]
        # Identical configs are a control, which must pay for the same boots or switches.
        is_control = levels.are_identical(config.settings for config in self.setup.configs)
        for scope in ("boot", "runtime"):
            parts = [
                {name: value for name, value in settings.items() if self.machine.system.scope(name) == scope}
                for settings in all_settings
            ]
            if any(parts) and (is_control or not levels.are_identical(parts)):
                return scope
        return "process"

    def why_not_applicable(self, config: Config) -> str | None:
        """Returns why a config's system-wide settings cannot matter on this target, if they cannot."""
        baseline = self.machine_settings(self.setup.baseline)
        return self.machine.system.why_not_applicable(self.machine_settings(config), baseline)

    def boot(self, config: Config, attempt: RoundAttempt) -> None:
        """Reboots the real machine for this config, if the run takes reboots. Raises ConfigFailureError."""
        purpose = config.name if self.scope == "boot" else "the machine"
        if not self.machine.loader or (self.setup.keeps_boots and self.machine.is_booted_for(purpose)):
            return
        kernel = self.kernel_to_install(config)
        self.stop_systems()
        self.machine.boot(self.machine_settings(config), purpose, attempt, kernel)

    def system_settings(self, config: Config) -> dict[str, str]:
        """Returns a config's settings for the system on which the workloads run, with its built kernel."""
        settings = self.setup.locate(levels.for_system(config.settings))
        if self.setup.builds:
            settings |= self.setup.builds.kernel_setting(config)
        return settings

    def describe_real_machine(self) -> Machine:
        """Returns the real machine's id and state, with the defaults of its settings."""
        machine = MachineInspector(self.machine.connection.agent).machine()
        return self.description(machine.id, {**machine.state, **default_states(self.machine.system)})

    def description(self, machine_id: str, state: Mapping[str, str], untested: Sequence[str] = ()) -> Machine:
        """Returns a target's description, with how kerncost reaches and boots its real machine."""
        system, loader = self.machine.system, self.machine.loader
        # What has met only scripted hosts.
        untested_parts = []
        if (system.os, system.architecture) != ("Linux", "x86_64"):
            untested_parts.append(f"{system.os} on {system.architecture}")
        if loader and loader.untested:
            untested_parts.append(loader.untested)
        facts = {
            **state,
            "loader": loader.name if loader else "",
            "untested": ", ".join([*untested_parts, *untested]),
            "user": self.machine.connection.transport.identity.user,
        }
        return Machine(machine_id, {fact: value for fact, value in facts.items() if value})


def default_states(system: SystemSettings, prefix: str = "") -> dict[str, str]:
    """Returns the state of each setting in the system's default boot, as facts of a machine."""
    return {f"default.{prefix}{name}": state for name, state in system.states(system.default_facts).items()}


BACKENDS: dict[str, type[TargetBackend]] = {}


def register_backend(backend: type[TargetBackend]) -> None:
    """Lets plans name the backend's kind."""
    BACKENDS[backend.kind] = backend


def transport_for(target: Target) -> Transport:
    """Returns the way to start programs on a target's real machine."""
    return BACKENDS[target.kind].new_transport(target)


def new_connection(target: Target, *, as_root: bool) -> MachineConnection:
    """Returns a connection to a real machine, not yet open. Raises TargetError if the machine does not answer."""
    return MachineConnection(target, transport_for(target), as_root=as_root)
