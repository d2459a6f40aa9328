"""The transport to the controller's own machine, and the agent program that is installed with kerncost."""

import os
import platform
import pwd
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kerncost.processes import run_program
from kerncost.settings.definitions import canonical_architecture
from kerncost.settings.host import ShellResult
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.connection.recording import recorded
from kerncost.targets.connection.transport import Identity

# It holds the agent's two builds, and a copy of its source for machines that must compile their own.
AGENT_FOLDER = Path(__file__).parents[2] / "bin"


def agent_program() -> Path:
    """Returns the path of the agent. KERNCOST_AGENT names another build, such as one with sanitizers."""
    return Path(os.environ.get("KERNCOST_AGENT") or AGENT_FOLDER / "kerncost-agent").absolute()


def ending_with_controller(arguments: Sequence[str]) -> list[str]:
    """Returns a command for this machine, wrapped so that it ends when the controller does."""
    return [str(agent_program()), "tether", str(os.getpid()), *arguments]


@contextmanager
def local_agent() -> Iterator[Agent]:
    """Runs an agent on the controller for the length of a `with` block."""
    with Pipe([str(agent_program()), "serve"]) as pipe:
        yield pipe.await_agent()


def _login_name() -> str:
    """Returns the name of the user who started kerncost, also under sudo; "" for a user without one."""
    with suppress(KeyError):
        return os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    return ""


class LocalTransport:
    """The `Transport` to the controller's own machine."""

    is_remote = False

    def __init__(self, enter: Sequence[str] = ()) -> None:
        """`enter` has words to put before every command, such as: ip netns exec left."""
        self._enter = enter
        self.agent_path = str(agent_program())
        self.identity = Identity(
            os=platform.system(),
            architecture=canonical_architecture(platform.machine()),
            is_root=os.geteuid() == 0,
            user=_login_name(),
            state_override=os.environ.get("KERNCOST_STATE", ""),
        )

    @recorded("peek")
    def peek(self, line: str) -> ShellResult:
        """Runs a shell command without the agent."""
        result = run_program([*self._enter, "/bin/sh", "-c", line])
        return ShellResult(result.returncode == 0, result.stdout.decode(errors="replace").strip())

    def spawn(self, arguments: Sequence[str], *, as_root: bool = False) -> Pipe:
        """Starts a program as a child process, through sudo if it needs root."""
        prefix = self.identity.root_prefix if as_root else []
        return Pipe([*prefix, *self._enter, *arguments])

    def place(self, file: Path) -> str:
        """Returns the file's own path, since it needs no copy."""
        return str(file.absolute())

    def discard(self, file: Path) -> None:
        """Does nothing, since `place` makes no copy."""

    def fetch(self, path: str, file: Path) -> None:
        """Copies the file at `path` to `file`."""
        shutil.copyfile(path, file)

    def tidy(self) -> None:
        """Does nothing, since `place` makes no copies."""

    def remove_abandoned_uploads(self, shell: Callable[[str], ShellResult]) -> None:
        """Does nothing, since `place` makes no copies."""
