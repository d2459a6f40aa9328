"""What a run gives to a backend, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from kerncost.model.runs import Config
from kerncost.model.steps import ReportStep
from kerncost.model.targets import CustomSetting
from kerncost.settings.levels import Settings
from kerncost.targets.connection.agent import Agent, AgentLostError
from kerncost.targets.failures import ConfigFailure
from kerncost.targets.kernels import Kernel


class ConfigBuilds(Protocol):
    """The builds of a run's configs, as far as a backend needs them."""

    # True if kernels are built, and False if programs are.
    builds_kernels: bool

    def kernel_setting(self, config: Config) -> dict[str, str]:
        """Returns the setting `kernel` that stands for the config's build; nothing if programs are built."""

    def default_kernel(self) -> Kernel | None:
        """Builds the kernel that a guest with no config boots."""

    def kernel_of(self, config: Config) -> Kernel | None:
        """Returns the kernel that was built for the config in this round."""

    def programs_of(self, config: Config) -> Path | None:
        """Returns the controller's folder with the programs that were built for the config in this round."""

    def deploy(self, configs: Sequence[Config]) -> dict[str, str]:
        """Copies the configs' programs to the real machine, and returns their folders there by config."""


@dataclass(frozen=True, kw_only=True)
class RunSetup:
    """What a backend has to know about a plan."""

    configs: Sequence[Config]
    baseline: Config
    customs: Mapping[str, CustomSetting]
    # Returns the same settings with the path of a kernel made absolute.
    locate: Callable[[Settings], dict[str, str]]
    # All the shell text that the run will execute on the target, so that a guest can be given the programs in it.
    command_lines: Sequence[str]
    needs_libc: bool
    builds: ConfigBuilds | None
    # True if a boot lasts from one round to the next.
    keeps_boots: bool
    report_step: ReportStep


@dataclass(frozen=True, eq=False)
class RunningSystem:
    """A booted system on which trials can start: a real machine, or a guest."""

    agent: Agent
    # The system-wide settings, as they were read back.
    state: Mapping[str, str] = field(default_factory=dict)
    # Returns which of those settings is no longer in force, if any.
    find_problem: Callable[[], str | None] = lambda: None
    # Returns what its console has shown.
    console: Callable[[], str] = str
    # Returns what became of the system after its agent was lost. Without this, the loss ends the run.
    explain_loss: Callable[[AgentLostError], ConfigFailure] | None = None
    # The agent with root's rights, if that is another.
    root: Agent | None = None
    # By config, the folder of the programs that were built for it.
    build_folders: Mapping[str, str] = field(default_factory=dict)
    # True if it is still in the state in which the run found the target.
    is_unchanged: bool = False
