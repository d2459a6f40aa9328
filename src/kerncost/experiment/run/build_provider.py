"""The builds of a run's configs, round by round."""

import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

from kerncost.errors import InputError, TargetError
from kerncost.experiment.trials.executor import TrialOutcome
from kerncost.model.campaigns import REFERENCE
from kerncost.model.history import BEHIND_BASELINE, BUILD_CONTENTS, LINK_SECONDS, MOVED_BY_CONFIG, MOVED_BY_LAYOUT
from kerncost.model.inputs import CHANGED_IN_BUILD, Inputs
from kerncost.model.runs import Config, Status
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.source import FRESH_LAYOUTS, LAYOUTS
from kerncost.settings import levels
from kerncost.source.builds import Builder, CachedBuild, Layout
from kerncost.source.pinned import PinnedSource, Variant, digest
from kerncost.source.trees import BuildError, BuildHost, send
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.local import LocalTransport, local_agent
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.failures import ConfigFailure
from kerncost.targets.kernels import BUILT, Kernel, find_kernel

# Linked in one go. Between batches the other variants take the build folder, and what differs is compiled again.
LAYOUTS_AT_ONCE = 10


class NoReferenceError(TargetError):
    """The build that the others are judged by cannot be made, or does not run."""


@dataclass(frozen=True)
class ConfigBuild:
    built: CachedBuild
    # None for programs.
    kernel: Kernel | None
    # For the trials' state.
    facts: Mapping[str, str]


class BuildProvider:
    def __init__(
        self, plan: Plan, origin: PinnedSource, link: Callable[[], MachineConnection], tell: Callable[[str], None]
    ) -> None:
        self._plan, self._origin, self._source, self._link = plan, origin, origin.source, link
        self._builder, self._stack = Builder(origin, self._workshop, tell, plan.ignored_changes), ExitStack()
        self._variants = {config.name: origin.variant(config.settings) for config in plan.configs}
        self._failures: dict[Variant, ConfigFailure] = {}
        self._deliveries: dict[str, ConfigBuild] = {}
        self._deployed: dict[str, tuple[Agent, CachedBuild]] = {}
        self._for_this_run: set[CachedBuild] = set()
        self.is_kernel = bool(self._source.kernel)

    def close(self) -> None:
        self._stack.close()
        self._builder.close()

    @cached_property
    def _controller(self) -> BuildHost:
        return BuildHost(self._stack.enter_context(local_agent()), LocalTransport())

    def _workshop(self) -> BuildHost:
        return (
            BuildHost(self._link().agent, self._link().transport) if self._source.on == "target" else self._controller
        )

    def inputs(self) -> Inputs:
        """Of all the configs' builds."""
        every = (self._builder.inputs.of(variant) for variant in self._variants.values())
        return {label: content for inputs in every for label, content in inputs.items()}

    def variables(self) -> dict[str, str]:
        """The environment that the builds depend on."""
        every = (self._builder.inputs.variables(variant) for variant in self._variants.values())
        return {name: value for variables in every for name, value in variables.items()}

    @cached_property
    def _commits_behind(self) -> dict[str, int]:
        """By config, the commits of the baseline that its branch lacks. A tag, an ancestor or a sweep is meant to."""
        repository, baseline = self._origin.repository, self._variants[self._plan.baseline].revision
        behind = {}
        for config in () if self._source.reference else self._plan.configs:
            revision = self._variants[config.name].revision
            if revision == baseline or repository.contains(baseline, revision):
                continue
            is_tag = config.settings.get("revision") in repository.tags().get(revision, ())
            if not is_tag and (count := repository.count_between(revision, baseline)):
                behind[config.name] = count
        return behind

    def kernel_setting(self, config: Config) -> dict[str, str]:
        return {"kernel": f"{BUILT}{self._variants[config.name]}"} if self.is_kernel else {}

    def _layout(self, variant: Variant, index: int, *, is_reference: bool) -> Layout:
        mode, given = self._source.between, self._source.layout_seed
        if mode not in FRESH_LAYOUTS:
            return Layout(mode) if mode in LAYOUTS else Layout()
        # The reference has the same layouts in every run, so it is linked once, and its luck never changes.
        seed = None if is_reference else self._plan.seed if given is None else given
        # Variants of one revision draw the same order, which takes most of the luck out of each pair.
        return Layout(mode, int(digest(seed, variant.revision, index), 16) % 2**30 + 1)

    def _is_reference(self, name: str) -> bool:
        return name == REFERENCE and bool(self._source.reference)

    def _built(self, variant: Variant, index: int, *, is_reference: bool) -> CachedBuild:
        built = self._builder.built(variant, self._layout(variant, index, is_reference=is_reference))
        if not built.folder.exists():
            # Later runs draw on the reference's layouts too.
            needed = math.inf if is_reference else (self._plan.rounds or math.inf) / self._source.boots
            end = max(math.ceil(min(index + LAYOUTS_AT_ONCE, needed)), index + 1)
            batch = dict.fromkeys(self._layout(variant, each, is_reference=is_reference) for each in range(index, end))
            if built.layout.seed and self._source.layout_seed is None and not is_reference:
                self._for_this_run |= {self._builder.built(variant, layout) for layout in batch}
            self._builder.build(variant, list(batch))
        return built

    def _kernel(self, built: CachedBuild) -> Kernel | None:
        try:
            return find_kernel(str(built.files / self._source.kernel)) if self._source.kernel else None
        except InputError as error:
            raise BuildError(f"the build gives no kernel: {error}") from None

    def default_kernel(self) -> Kernel | None:
        """Builds the reference, or else the baseline: a guest with no settings runs that."""
        variant, reference = self._variants[self._plan.baseline], self._source.reference
        if reference:
            variant = replace(variant, revision=self._origin.revision(reference))
        try:
            return self._kernel(self._built(variant, 0, is_reference=bool(reference)))
        except BuildError as error:
            raise NoReferenceError(f"{error}\nThe log: {self._builder.workspace.keep_log(error)}") from None

    def _delivery(self, config: Config, index: int) -> ConfigBuild:
        variant, before = self._variants[config.name], self._deliveries.get(config.name)
        built = self._built(variant, index, is_reference=self._is_reference(config.name))
        if before and before.built == built:
            return before
        facts = levels.for_build(config.settings) | {"revision": variant.revision, LINK_SECONDS: built.link_seconds}
        facts[BUILD_CONTENTS] = built.contents
        if config.name in self._commits_behind:
            facts[BEHIND_BASELINE] = str(self._commits_behind[config.name])
        baseline = self._deliveries.get(self._plan.baseline) if config.name != self._plan.baseline else None
        for fact, other in ((MOVED_BY_LAYOUT, before), (MOVED_BY_CONFIG, baseline)):
            facts |= {fact: moved} if other and (moved := built.moved_from(other.built)) else {}
        return ConfigBuild(built, self._kernel(built), facts)

    def prepare(self, configs: Sequence[Config], number: int) -> None:
        """Builds all that a round needs before any of it is timed."""
        for config in sorted(configs, key=lambda each: each.name != self._plan.baseline):
            if (variant := self._variants[config.name]) not in self._failures:
                try:
                    self._deliveries[config.name] = self._delivery(config, (number - 1) // self._source.boots)
                except BuildError as error:
                    self._failures[variant] = ConfigFailure(Status.NORUN, str(error), error.log)

    def failure(self, config: Config) -> ConfigFailure | None:
        return self._failures.get(self._variants[config.name])

    def delivery(self, config: Config) -> ConfigBuild:
        return self._deliveries[config.name]

    def deploy(self, configs: Sequence[Config], run_id: str) -> dict[str, str]:
        """Copies programs to the real machine. The paths are equally long, since that length can move a time."""
        folders, agent = {}, self._link().agent
        for config in () if self.is_kernel else configs:
            number, built = self._plan.configs.index(config), self.delivery(config).built
            folders[config.name] = folder = f"{self._plan.target.scratch}/kerncost-{run_id[:8]}-build-{number:03}"
            if self._deployed.get(config.name) != (agent, built):
                agent.make_scratch(folder)
                names = sorted(path.name for path in built.files.iterdir())
                send(BuildHost(agent, self._link().transport), built.files, names, folder, as_new=False)
                self._deployed[config.name] = agent, built
        return folders

    def label(self, outcome: TrialOutcome) -> None:
        """Writes into a trial which build it ran."""
        if self.failure(outcome.config) or not (delivery := self._deliveries.get(outcome.config.name)):
            return
        outcome.state |= {levels.EVIDENCE + "uname": outcome.build or "", **delivery.facts}
        if changed := self._builder.inputs.changed:
            outcome.state[CHANGED_IN_BUILD] = ", ".join(sorted(changed))
        if self.is_kernel and "kernel" in outcome.state:
            outcome.state[levels.EVIDENCE + "kernel"] = outcome.state.pop("kernel")
        outcome.build, outcome.layout = delivery.built.key, delivery.built.layout.name

    def discard_layouts(self) -> None:
        """Those that no other run would draw."""
        for built in self._for_this_run:
            shutil.rmtree(built.folder, ignore_errors=True)
