"""Tracks what a build reads besides its source: its environment, its compiler, and outside files that it names."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from kerncost.errors import InputError
from kerncost.model.inputs import Inputs
from kerncost.source.pinned import PinnedSource, Variant, digest
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.named_files import NamedFiles, find_named_files, input_variables, variable_inputs

# These are set by a make that has started kerncost, which must not steer the build.
OUTER_MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
_PRINT_TOOL_VERSIONS = (
    'uname -sm; for tool in "${CC:-cc}" "${CXX:-c++}" "${LD:-ld}" "${CROSS_COMPILE:-}gcc" clang rustc make; '
    "do $tool --version | sed 1q; done 2>/dev/null"
)
# The variables whose values name programs or files of a build.
_VARIABLES_WITH_PATHS = re.compile(r"(HOST)?(CC|CXX|LD|AS|AR)|.*FLAGS|KCONFIG_ALLCONFIG")


class BuildInputs:
    """Reads the inputs of each variant's build once, and checks after each step of the build that they are the same.

    `get_agent` returns the build host's agent. `ignored` is the plan's `ignore_changes`.
    """

    def __init__(
        self, source: PinnedSource, get_agent: Callable[[], Agent], workspace_path: Path, ignored: Sequence[str]
    ) -> None:
        self._source = source
        self._get_agent = get_agent
        self._ignored = ignored
        # Lists the outside files that builds write, each with the digest that the last build left it with.
        self._outputs_file = workspace_path / "outputs.json"
        self._files_by_shell_text: dict[str, NamedFiles] = {}
        # Files that were taken for inputs, and changed during a build.
        self.changed: set[str] = set()

    def digests(self, variant: Variant) -> Inputs:
        """Returns a digest for each input of the variant's build: the compiler, variables and files."""
        return {
            "the compiler": self._tools_digest,
            **variable_inputs(self.variables(variant)),
            **self._initial_files(variant).inputs,
        }

    def variables(self, variant: Variant) -> dict[str, str]:
        """Returns the environment variables that can shape the variant's build, with their values."""
        return input_variables(self._environment, self._initial_files(variant).variables, self._ignored)

    def check_after_step(self, variant: Variant) -> None:
        """Notes the outside files that a step has written. Raises InputError if one is a script of the build."""
        before = self._initial_files(variant)
        after = self._read_named_files(self._shell_text(variant))
        written = {label: content for label, content in after.inputs.items() if before.inputs.get(label) != content}
        changed_inputs = written.keys() & before.paths.keys()
        if scripts := changed_inputs & before.scripts:
            raise InputError(
                f"{min(scripts)} changed while kerncost was building with it, so that build is not kept. "
                "If the build itself writes it, list it in the plan's ignore_changes."
            )
        self.changed |= changed_inputs
        if written:
            self._outputs_file.write_text(json.dumps(self._known_outputs() | written))

    @cached_property
    def _environment(self) -> dict[str, str]:
        """The build host's environment, as a build gets it."""
        environment = self._get_agent().environment()
        dropped = OUTER_MAKE_VARIABLES if environment.get("MAKELEVEL") else ()
        return {name: value for name, value in environment.items() if name not in dropped}

    @cached_property
    def _tools_digest(self) -> str:
        return digest(self._get_agent().shell(_PRINT_TOOL_VERSIONS).text)

    def _shell_text(self, variant: Variant) -> str:
        """Returns all of the user's shell text that the variant's build runs. It is searched for names of files."""
        table = self._source.table
        lines = [f"{name}={value}" for name, value in variant.options_of("build").items()]
        lines += [value for name, value in sorted(self._environment.items()) if _VARIABLES_WITH_PATHS.fullmatch(name)]
        for quirk in self._source.quirks_at(variant.revision):
            lines += [line for line in (quirk.command, quirk.prepare) if line]
        return "\n".join([*lines, table.build or "", table.relink or ""])

    def _read_named_files(self, shell_text: str) -> NamedFiles:
        return find_named_files(self._get_agent(), shell_text, self._environment, None, self._ignored)

    def _known_outputs(self) -> dict[str, str]:
        try:
            outputs: dict[str, str] = json.loads(self._outputs_file.read_text())
        except (OSError, ValueError):
            return {}
        return outputs

    def _initial_files(self, variant: Variant) -> NamedFiles:
        """Returns the files that the build names, as they were first seen, without those that earlier builds wrote."""
        shell_text = self._shell_text(variant)
        if shell_text not in self._files_by_shell_text:
            files = self._read_named_files(shell_text)
            known_outputs = self._known_outputs()
            # An output that someone else has changed is an input again.
            outputs = {label for label, content in files.inputs.items() if known_outputs.get(label) == content}
            files.paths = {label: path for label, path in files.paths.items() if label not in outputs}
            self._files_by_shell_text[shell_text] = files
        return self._files_by_shell_text[shell_text]
