"""What a build reads besides its source: its environment, its compiler, and the outside files that it names."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from kerncost.errors import InputError
from kerncost.model.inputs import Inputs
from kerncost.source.pinned import PinnedSource, Variant, digest
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.named_files import NamedFiles, input_variables, named_files, variable_inputs

# A make that has started kerncost must not steer the build.
OF_AN_OUTER_MAKE = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
_PRINT_TOOLS = (
    'uname -sm; for tool in "${CC:-cc}" "${CXX:-c++}" "${LD:-ld}" "${CROSS_COMPILE:-}gcc" clang rustc make; '
    "do $tool --version | sed 1q; done 2>/dev/null"
)
# Variables whose values name programs or files of a build.
_NAMES_FILES = re.compile(r"(HOST)?(CC|CXX|LD|AS|AR)|.*FLAGS|KCONFIG_ALLCONFIG")


class BuildInputs:
    """Reads the inputs of each variant once, and checks after each step of a build that they have stayed."""

    def __init__(self, origin: PinnedSource, agent: Callable[[], Agent], home: Path, ignored: Sequence[str]) -> None:
        self._origin, self._agent, self._ignored = origin, agent, ignored
        # The outside files that builds write, each with the digest that the last build left it with.
        self._outputs_file = home / "outputs.json"
        self._at_first: dict[str, NamedFiles] = {}
        # Files that were taken for inputs, and changed during a build.
        self.changed: set[str] = set()

    @cached_property
    def _environment(self) -> dict[str, str]:
        environment = self._agent().environment()
        dropped = OF_AN_OUTER_MAKE if environment.get("MAKELEVEL") else ()
        return {name: value for name, value in environment.items() if name not in dropped}

    @cached_property
    def _tools(self) -> str:
        return digest(self._agent().shell(_PRINT_TOOLS).text)

    def _text(self, variant: Variant) -> str:
        """All the shell text of the user's that the variant's build runs."""
        source, quirks = self._origin.source, self._origin.quirks_at(variant.revision)
        lines = [f"{name}={value}" for name, value in variant.options_of("build").items()]
        lines += [value for name, value in sorted(self._environment.items()) if _NAMES_FILES.fullmatch(name)]
        lines += [line for quirk in quirks for line in (quirk.command, quirk.prepare) if line]
        return "\n".join([*lines, source.build or "", source.relink or ""])

    def _read(self, text: str) -> NamedFiles:
        return named_files(self._agent(), text, self._environment, None, self._ignored)

    def _outputs(self) -> dict[str, str]:
        try:
            outputs: dict[str, str] = json.loads(self._outputs_file.read_text())
        except (OSError, ValueError):
            return {}
        return outputs

    def _files(self, variant: Variant) -> NamedFiles:
        if (text := self._text(variant)) not in self._at_first:
            files, outputs = self._read(text), self._outputs()
            # An output that someone else has changed is an input again.
            own = {label for label, content in files.inputs.items() if outputs.get(label) == content}
            files.paths = {label: path for label, path in files.paths.items() if label not in own}
            self._at_first[text] = files
        return self._at_first[text]

    def variables(self, variant: Variant) -> dict[str, str]:
        """The variables that can shape the build, with their values."""
        return input_variables(self._environment, self._files(variant).variables, self._ignored)

    def of(self, variant: Variant) -> Inputs:
        return {"the compiler": self._tools, **variable_inputs(self.variables(variant)), **self._files(variant).inputs}

    def check_after_step(self, variant: Variant) -> None:
        """Notes the outside files that the step has written. A script that has changed is an error."""
        before, now = self._files(variant), self._read(self._text(variant))
        written = {label: content for label, content in now.inputs.items() if before.inputs.get(label) != content}
        if scripts := sorted(written.keys() & before.scripts & before.paths.keys()):
            raise InputError(
                f"{scripts[0]} changed while kerncost was building with it, so that build is not kept. "
                "If the build itself writes it, list it in the plan's ignore_changes."
            )
        self.changed |= written.keys() & before.paths.keys()
        if written:
            self._outputs_file.write_text(json.dumps(self._outputs() | written))
