"""The interface through which settings and boot loaders use a machine. The agent implements it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from kerncost.errors import TargetError


class RefusedError(TargetError):
    """The machine answered, but could not do what was asked."""


class ShellResult(NamedTuple):
    """Whether a shell command succeeded, and what it printed."""

    ok: bool
    text: str


class Host(Protocol):
    """A running machine whose files can be read and written, and on which shell commands can run."""

    @property
    def os(self) -> str:
        """The operating system as uname names it, such as "Linux"."""

    @property
    def architecture(self) -> str:
        """The CPU architecture, such as "x86_64"."""

    def uname(self) -> tuple[str, str]:
        """Returns the running kernel's release and version."""

    def read(self, paths: Sequence[str]) -> dict[str, str]:
        """Returns the stripped text of each file, by path. Files that cannot be read are left out."""

    def list_folder(self, folder: str) -> list[str]:
        """Returns the names in a folder, except hidden ones; none if it cannot be read."""

    def write(self, path: str, text: str) -> None:
        """Writes into a file that already exists, such as one in sysfs."""

    def save(self, path: str, text: str, mode: int = 0o644) -> None:
        """Creates or replaces a file atomically. The file is on the disk when this returns."""

    def shell(self, line: str, variables: Mapping[str, str] | None = None, seconds: float = ...) -> ShellResult:
        """Runs a shell command with these extra environment variables, for at most `seconds`."""


def read_host_file(host: Host, path: str) -> str:
    """Returns a file's stripped text, or "" if it cannot be read."""
    return host.read([path]).get(path, "")


def run_shell_checked(host: Host, line: str, variables: Mapping[str, str] | None = None) -> str:
    """Runs a shell command and returns its output. Raises RefusedError if it fails."""
    ok, output = host.shell(line, variables)
    if not ok:
        raise RefusedError(f"`{line}` failed: {output[-500:]}" if output else f"`{line}` failed")
    return output
