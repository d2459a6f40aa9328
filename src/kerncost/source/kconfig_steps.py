"""Finds the steps in which Linux's Kconfig lets one configuration become another. Kconfig itself judges each.

Options are by their names with CONFIG_, as `parse_kconfig` gives them. One whose dependencies are not met is absent.
"""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from kerncost.errors import InputError
from kerncost.formats.kconfig import NOT_SET, parse_kconfig
from kerncost.formats.quantities import count_of
from kerncost.formats.text import printable
from kerncost.model.steps import ReportStep
from kerncost.source.kconfig_file import kconfig_text
from kerncost.source.pinned import PinnedSource, Variant, is_file
from kerncost.source.workspace import SUPPORT_FOLDER, BuildError, Workspace
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.local import local_agent

Options = Mapping[str, str]
# Returns what Kconfig makes of the options that are asked for.
Resolve = Callable[[Options], Options]

# Kconfig runs once or twice for each.
MOST_OPTIONS = 5000


def differing_options(first: Options, second: Options) -> list[str]:
    """Returns the options whose values differ, those that `second` turns off last."""
    names = [name for name in {**second, **first} if first.get(name, NOT_SET) != second.get(name, NOT_SET)]
    turned_off = {name for name in names if second.get(name, NOT_SET) == NOT_SET}
    # A .config lists an option before those that depend on it, which are best turned on after it and off before it.
    # And a kernel with the features of both configurations is likelier to boot than one with neither's.
    off_in_order = [name for name in reversed(list(first)) if name in turned_off]
    return [name for name in names if name not in turned_off] + off_in_order


def _with_option_moved(current: Options, goal: Options, name: str, resolve: Resolve) -> Options:
    """Returns the configuration in which one more option has the goal's value, and all else stays if it can."""
    # An option that appears with it stays off, so that it gets a step of its own. A number or a text cannot be off.
    if_new = {option: NOT_SET if value in ("y", "m") else value for option, value in goal.items()}
    request = {option: value for option, value in {**if_new, **current}.items() if option != name}
    # Of the members of a choice, the last one that is set holds.
    return resolve(request | {name: goal.get(name, NOT_SET)})


def walk(start: Options, goal: Options, resolve: Resolve) -> Iterator[Options]:
    """Yields valid configurations that lead from `start` to `goal`, which is the last. Each changes little.

    An option that cannot move yet is tried again after the others. A detour, which gives some option a value that the
    goal does not have, is taken only if there is no other step. What cannot move alone at all moves in the last step.
    """
    current, moved, allows_detour = start, set[str](), False
    while waiting := [name for name in differing_options(current, goal) if name not in moved]:
        before = current
        for name in waiting:
            wanted = goal.get(name, NOT_SET)
            if name not in current or current[name] == wanted:
                continue
            result = _with_option_moved(current, goal, name, resolve)
            changed = differing_options(current, result)
            is_detour = any(result.get(option, NOT_SET) != goal.get(option, NOT_SET) for option in changed)
            if result.get(name, NOT_SET) == wanted and (allows_detour or not is_detour):
                yield (current := result)
                moved.add(name)
                if is_detour:
                    break
        if current is before and allows_detour:
            break
        allows_detour = current is before
    if differing_options(current, goal):
        yield goal


class Kconfig:
    """Runs Kconfig on the controller, in a checked-out tree, as the Linux preset does before a build."""

    def __init__(self, source: PinnedSource, variant: Variant, tree: Path, agent: Agent) -> None:
        self._source, self._variant, self._tree, self._agent = source, variant, tree, agent

    def _run(self, command: str) -> Options:
        """Runs a command of the preset, and returns the .config that it leaves. Raises BuildError."""
        table, variant = self._source.table, self._variant
        parts = [
            str(self._tree / SUPPORT_FOLDER / f"config.{index}") if is_file(part) else part
            for index, part in enumerate(table.config)
        ]
        options = "\n".join(f"{name}={value}" for name, value in variant.options_of("kconfig").items())
        variables = {"LAYOUT": table.between, "CONFIG": "\n".join(parts), "KCONFIG": options}
        lines = ["set -e", f"cd {shlex.quote(str(self._tree))}", f". {SUPPORT_FOLDER}/step.sh"]
        lines += [quirk.prepare for quirk in self._source.quirks_at(variant.revision) if quirk.prepare]
        script = "\n".join([*lines, f". {SUPPORT_FOLDER}/preset.sh", command])
        ok, log = self._agent.shell(script, variables | variant.options_of("build"), table.timeout)
        if not ok:
            raise BuildError(printable("\n".join(log.splitlines()[-5:])), log)
        return parse_kconfig((self._tree / ".config").read_text("utf-8", "replace"))

    def configure(self) -> Options:
        """Returns the configuration with which the variant would be built."""
        return self._run("configure")

    def resolve(self, request: Options) -> Options:
        """Returns what Kconfig makes of the options that are asked for."""
        (self._tree / ".config").write_text(kconfig_text(request), "utf-8")
        return self._run("kernel_make -s olddefconfig")


@contextmanager
def open_kconfig(source: PinnedSource, variant: Variant, report_step: ReportStep) -> Iterator[Kconfig]:
    """Checks a variant out, and gives its Kconfig for the block. Raises InputError if that fails."""
    workspace = Workspace(source, report_step)
    try:
        with workspace.locked(), local_agent() as agent:
            yield Kconfig(source, variant, workspace.check_out(variant), agent)
    except BuildError as error:
        raise InputError(f"{variant} cannot be configured:\n{error}") from None


def configurations_between(
    source: PinnedSource, first: Variant, last: Variant, report_step: ReportStep
) -> Sequence[Options]:
    """Returns the configuration of `first`, and then one for each step to that of `last`.

    The two variants must differ only in their Kconfig options.
    """
    report_step("configuring both kernels")
    with open_kconfig(source, first, report_step) as kconfig:
        start = kconfig.configure()
    with open_kconfig(source, last, report_step) as kconfig:
        goal = kconfig.configure()
        if (count := len(differing_options(start, goal))) > MOST_OPTIONS:
            raise InputError(f"the configs differ in {count:,} Kconfig options, and the limit is {MOST_OPTIONS:,}")
        report_step(f"asking Kconfig which of {count_of(count, 'option')} move together")
        configurations = [start]
        for configuration in walk(start, goal, kconfig.resolve):
            configurations.append(configuration)
            left = len(differing_options(configuration, goal))
            report_step(f"asking Kconfig which options move together: {left} of {count} left", "routine")
    return configurations
