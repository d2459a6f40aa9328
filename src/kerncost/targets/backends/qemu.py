"""The target `kind = "qemu"`."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import ClassVar

from kerncost.model.runs import Config
from kerncost.model.targets import Guest, Machine, Target
from kerncost.records import keys_of
from kerncost.settings import levels
from kerncost.settings.system import SystemSettings
from kerncost.targets.backends.base import ActiveSystems, TargetBackend, default_states, transport_for
from kerncost.targets.backends.setup import RunningSystem, RunSetup
from kerncost.targets.connection.agent import Agent, AgentLostError
from kerncost.targets.connection.transport import Transport
from kerncost.targets.failures import ConfigFailure
from kerncost.targets.inspection.inspector import MEMORY_SHARE, MachineInspector
from kerncost.targets.machine import preflight
from kerncost.targets.qemu.guest_files import GUEST_BUILD_FOLDER
from kerncost.targets.qemu.guests import BootSpec, GuestLauncher, GuestNeeds, RunningGuest

# What QEMU takes beyond the guest's own memory.
_QEMU_MEMORY = 200 << 20


class QemuBackend(TargetBackend):
    """Runs trials in guests that it boots for each round. The real machine is their host."""

    kind = "qemu"
    # A guest needs no consent, but a plan that gives it is not wrong.
    keys = frozenset({*keys_of(Guest), "allow", "on", "boot_timeout", "silence", "scratch"})
    defaults: ClassVar[Mapping[str, object]] = {"boot_timeout": 120.0, "silence": 60.0, "scratch": "/tmp"}
    is_guest = True

    def __init__(self, target: Target, setup: RunSetup) -> None:
        super().__init__(target, setup)
        assert target.guest
        self._guest = target.guest
        # None until the default guest is booted.
        self._launcher: GuestLauncher | None = None
        # The guests that are up, by config; and what stops them.
        self._running: dict[str, RunningSystem | ConfigFailure] = {}
        self._running_stack = ExitStack()
        self._has_lost_a_guest = False

    @classmethod
    def new_transport(cls, target: Target) -> Transport:
        return transport_for(target.real)

    def machine_settings(self, config: Config) -> dict[str, str]:
        return self.setup.locate(levels.for_host(config.settings))

    def guest_settings(self, config: Config) -> dict[str, str]:
        return self.system_settings(config)

    @property
    def system(self) -> SystemSettings:
        return self._launcher.system if self._launcher else self.machine.system

    def why_not_applicable(self, config: Config) -> str | None:
        if self._launcher:
            baseline = self.guest_settings(self.setup.baseline)
            if reason := self.system.why_not_applicable(self.guest_settings(config), baseline):
                return reason
        reason = super().why_not_applicable(config)
        return f"{reason} on the host" if reason else None

    @contextmanager
    def default_system(self, *, may_build: bool) -> Iterator[tuple[RunningSystem, Machine]]:
        setup, connection = self.setup, self.machine.connection
        kernel = None
        if setup.builds and setup.builds.builds_kernels:
            if not may_build:
                # No guest can boot yet, so the host stands in.
                yield RunningSystem(connection.agent), self.describe_real_machine()
                return
            kernel = setup.builds.default_kernel()
        host = MachineInspector(connection.agent).machine()
        all_settings = [self.guest_settings(config) for config in setup.configs]
        needs = GuestNeeds(setup.command_lines, setup.needs_libc, setup.customs)
        self._launcher = launcher = GuestLauncher(self.target, self._guest, connection, needs, all_settings, kernel)
        preflight.require_valid_settings(launcher.system, all_settings)
        setup.report_step("booting the default guest", "routine")
        with launcher.default() as guest:
            yield RunningSystem(guest.agent), self._describe_guest(guest.agent, launcher, host)

    def _describe_guest(self, agent: Agent, launcher: GuestLauncher, host: Machine) -> Machine:
        """Returns the description of the default guest. Its id covers the host and the virtual hardware."""
        command, uses_kvm = launcher.command, launcher.command.accel == "kvm"
        state = {
            **MachineInspector(agent).machine().state,
            **default_states(launcher.system),
            "hostname": f"guest on {host.state['hostname']}",
            "guest_cpu": command.cpu,
            "hypervisor": "KVM" if uses_kvm else "QEMU emulation",
            **{f"host.{fact}": host.state.get(fact, "") for fact in ("cpu", "kernel", "microcode", "hypervisor")},
            **default_states(self.machine.system, levels.HOST_PREFIX),
        }
        identity = "\n".join([host.id, command.accel, command.cpu, state["cpu_count"], str(self._guest.memory)])
        return self.description(hashlib.sha256(identity.encode()).hexdigest()[:16], state, ["KVM"] if uses_kvm else [])

    def _configs_by_guest(self, configs: Sequence[Config]) -> list[Sequence[Config]]:
        """Returns the configs of each guest. Those that differ only per process share one, and take turns in it."""
        if levels.need_separate_systems(config.settings for config in self.setup.configs):
            return [[config] for config in configs]
        return [configs]

    def batches(self, configs: Sequence[Config]) -> list[Sequence[Config]]:
        """Splits the configs so that the guests of each batch fit into the host's memory."""
        by_guest = self._configs_by_guest(configs)
        with self.machine.recovering_from_loss():
            room = MEMORY_SHARE * MachineInspector(self.machine.connection.agent).available_memory()
        at_once = max(int(room // (self._guest.memory + _QEMU_MEMORY)), 1)
        return [
            [config for guest_configs in by_guest[first : first + at_once] for config in guest_configs]
            for first in range(0, len(by_guest), at_once)
        ]

    @contextmanager
    def activate(self, configs: Sequence[Config]) -> Iterator[ActiveSystems]:
        with self.machine.switched(self.machine_settings(configs[0])) as host_state:
            try:
                if not self._are_up(configs):
                    with self.machine.recovering_from_loss():
                        self._boot_guests(configs, host_state)
                yield self._running
            finally:
                if not self.setup.keeps_boots:
                    self.stop_systems()

    def _are_up(self, configs: Sequence[Config]) -> bool:
        """True if the guests of just these configs have been kept from the last round, and are well."""
        are_well = all(isinstance(system, RunningSystem) for system in self._running.values())
        return are_well and not self._has_lost_a_guest and self._running.keys() == {config.name for config in configs}

    def _boot_guests(self, configs: Sequence[Config], host_state: Mapping[str, str]) -> None:
        assert self._launcher
        self.stop_systems()
        by_guest = self._configs_by_guest(configs)
        self.setup.report_step(f"booting {len(by_guest)} guests" if len(by_guest) > 1 else "booting a guest", "routine")
        specs = [self._boot_spec(guest_configs[0]) for guest_configs in by_guest]
        guests = self._running_stack.enter_context(self._launcher.booted(specs))
        for guest, guest_configs in zip(guests, by_guest, strict=True):
            system = guest.failure or self._running_system(guest, guest_configs[0], host_state)
            self._running |= {config.name: system for config in guest_configs}

    def _boot_spec(self, config: Config) -> BootSpec:
        if not (builds := self.setup.builds):
            return BootSpec(self.guest_settings(config))
        return BootSpec(self.guest_settings(config), builds.kernel_of(config), builds.programs_of(config))

    def _running_system(
        self, guest: RunningGuest, config: Config, host_state: Mapping[str, str]
    ) -> RunningSystem | ConfigFailure:
        def find_problem() -> str | None:
            on_host = self.machine.find_problem(self.machine_settings(config))
            return guest.problem() or (f"on the host, {on_host}" if on_host else None)

        def explain_loss(loss: AgentLostError) -> ConfigFailure:
            self._has_lost_a_guest = True
            return guest.explain(loss)

        if self.guest_settings(config).get("smt"):
            try:
                # The CPUs that are online may have changed.
                guest.agent.greet()
            except AgentLostError as loss:
                return guest.explain(loss, booting=True)
        has_programs = self.setup.builds and not self.setup.builds.builds_kernels
        return RunningSystem(
            guest.agent,
            state=guest.state | {levels.HOST_PREFIX + name: value for name, value in host_state.items()},
            find_problem=find_problem,
            console=guest.console,
            explain_loss=explain_loss,
            build_folders={config.name: GUEST_BUILD_FOLDER for config in self.setup.configs} if has_programs else {},
        )

    def stop_systems(self) -> None:
        self._running_stack.close()
        self._running, self._has_lost_a_guest = {}, False

    def close(self) -> None:
        try:
            self.stop_systems()
            if self._launcher:
                self._launcher.close()
        finally:
            super().close()
