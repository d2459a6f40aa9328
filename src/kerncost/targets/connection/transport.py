"""The interface through which kerncost reaches a real machine. A new kind of target implements `Transport`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kerncost.settings.host import ShellResult
from kerncost.targets.connection.pipes import Pipe

# OpenBSD has doas, and no sudo unless someone installs it.
PRINT_ROOT_TOOL = "if command -v sudo >/dev/null || ! command -v doas >/dev/null; then echo sudo; else echo doas; fi"


@dataclass(frozen=True)
class Identity:
    """A machine's operating system, and the user as whom kerncost logs in there."""

    # As `uname -s` prints it.
    os: str
    # As `canonical_architecture` spells it, such as x86_64 or aarch64.
    architecture: str
    is_root: bool
    user: str
    # $KERNCOST_STATE on the machine: another place for the marker, the locks and the journal.
    state_override: str = ""
    # The program that runs a command as root.
    root_tool: str = "sudo"

    @property
    def state_folder(self) -> str:
        """The folder on the machine that holds the enrolment marker, the locks and the journal."""
        if self.state_override:
            return self.state_override
        return "/var/lib/kerncost" if self.os == "Linux" else "/var/db/kerncost"

    @property
    def root_prefix(self) -> list[str]:
        """The words that make a command run as root, without asking for a password."""
        return [] if self.is_root else [self.root_tool, "-n"]


class Transport(Protocol):
    """A way to start programs on a machine, and to copy files to and from it.

    All else goes through the agent, which is started with `spawn`. One transport serves a whole run, across reboots,
    so it must not rely on a connection that stays open. Any member raises TargetError if the machine is out of reach.
    """

    # False for the controller's own machine: it has the controller's files, and its reboot ends the controller.
    is_remote: bool

    @property
    def identity(self) -> Identity:
        """The machine's system and user. It is read often, so only the first use should ask the machine."""

    @property
    def agent_path(self) -> str:
        """The path on the machine of an agent that runs there. The first use installs one if there is none."""

    def peek(self, line: str) -> ShellResult:
        """Runs a command in /bin/sh as the login user, and returns whether it succeeded and its stripped output.

        It uses no agent and takes no lock, so it serves to look at a machine that must stay untouched, and to poll
        one that is rebooting. Decorate it with `@recorded("peek")`, so that `rehearse --record` includes it.
        """

    def spawn(self, arguments: Sequence[str], *, as_root: bool = False) -> Pipe:
        """Starts a program on the machine, and returns a pipe to its input and output, which the caller closes.

        The pipe must pass bytes unchanged, and the program's input must end when the pipe is closed or the
        controller dies. With `as_root` the program runs as root, or fails; it never asks for a password.
        """

    def place(self, file: Path) -> str:
        """Makes a file of the controller's available on the machine, and returns its path there.

        The path stays valid across reboots, until `discard` or `tidy`. Placing a file again returns the same path.
        """

    def discard(self, file: Path) -> None:
        """Removes the copy that `place` has made of this file, if it made one. The original always stays."""

    def fetch(self, path: str, file: Path) -> None:
        """Copies the file at `path` on the machine to `file` on the controller."""

    def tidy(self) -> None:
        """Removes all the copies that `place` has made."""

    def remove_abandoned_uploads(self, shell: Callable[[str], ShellResult]) -> None:
        """Removes the copies that killed controllers have left. `shell` runs commands through the caller's agent."""
