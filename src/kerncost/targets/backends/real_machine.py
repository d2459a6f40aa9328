"""The part that all backends for real machines share. They differ only in their transport."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from kerncost.model.runs import Config
from kerncost.model.targets import Machine
from kerncost.targets.backends.base import ActiveSystems, TargetBackend
from kerncost.targets.backends.setup import RunningSystem
from kerncost.targets.kernels import Kernel


class RealMachineBackend(TargetBackend):
    """Runs trials on the real machine itself. A subclass gives `kind` and `new_transport`."""

    keys = frozenset(
        {"allow", "despite", "loader", "boot_timeout", "silence", "settle", "max_boots", "address", "scratch"}
    )

    def machine_settings(self, config: Config) -> dict[str, str]:
        return self.system_settings(config)

    def kernel_to_install(self, config: Config) -> Kernel | None:
        return self.setup.builds.kernel_of(config) if self.setup.builds else None

    @contextmanager
    def default_system(self, *, may_build: bool) -> Iterator[tuple[RunningSystem, Machine]]:
        yield RunningSystem(self.machine.connection.agent), self.describe_real_machine()

    @contextmanager
    def activate(self, configs: Sequence[Config]) -> Iterator[ActiveSystems]:
        machine, settings = self.machine, self.machine_settings(configs[0])
        with machine.switched(settings) as state:
            with machine.recovering_from_loss():
                # The CPUs that are online may have changed.
                machine.connection.agent.greet()
                build_folders = self.setup.builds.deploy(configs) if self.setup.builds else {}
            system = RunningSystem(
                machine.connection.agent,
                state=state,
                find_problem=partial(machine.find_problem, settings),
                console=machine.console,
                explain_loss=machine.recover_from_loss,
                root=machine.connection.root,
                build_folders=build_folders,
                is_unchanged=not state,
            )
            yield {config.name: system for config in configs}
