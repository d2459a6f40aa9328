"""What kerncost needs of a way to a real machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kerncost.settings.host import Output
from kerncost.targets.connection.pipes import Pipe

# OpenBSD has doas, and no sudo unless someone installs it.
PRINT_ROOT_TOOL = "if command -v sudo >/dev/null || ! command -v doas >/dev/null; then echo sudo; else echo doas; fi"


@dataclass(frozen=True)
class Identity:
    os: str
    architecture: str
    is_root: bool
    user: str
    # $KERNCOST_STATE on the machine: another place for the marker, the locks and the journal.
    state_override: str = ""
    # The program that runs a command as root.
    root_tool: str = "sudo"

    @property
    def state_folder(self) -> str:
        return self.state_override or ("/var/lib/kerncost" if self.os == "Linux" else "/var/db/kerncost")


class Transport(Protocol):
    is_remote: bool

    @property
    def identity(self) -> Identity: ...
    @property
    def agent_path(self) -> str:
        """On the machine, where the agent is put if need be."""

    def peek(self, line: str) -> Output:
        """Runs a line of shell without the agent."""

    def spawn(self, arguments: Sequence[str], *, as_root: bool = False) -> Pipe: ...

    def place(self, file: Path) -> str:
        """The path on the machine of a file of the controller's, until `tidy`."""

    def discard(self, file: Path) -> None:
        """Removes what `place` has copied of this file."""

    def fetch(self, path: str, file: Path) -> None:
        """Copies a file of the machine's to the controller."""

    def tidy(self) -> None: ...
