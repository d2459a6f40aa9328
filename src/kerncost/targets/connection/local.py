"""This machine as a target."""

import os
import platform
import pwd
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kerncost.secrecy import environment_for_others
from kerncost.settings.definitions import plain_architecture
from kerncost.settings.host import Output
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.connection.recording import recorded
from kerncost.targets.connection.transport import Identity

BUILT = Path(__file__).parents[2] / "bin"


def agent_program() -> Path:
    """KERNCOST_AGENT names another build, such as one with sanitizers."""
    return Path(os.environ.get("KERNCOST_AGENT") or BUILT / "kerncost-agent").absolute()


def tethered(arguments: Sequence[str]) -> list[str]:
    """A command on this machine that cannot outlive the controller."""
    return [str(agent_program()), "tether", str(os.getpid()), *arguments]


@contextmanager
def local_agent() -> Iterator[Agent]:
    with Pipe([str(agent_program()), "serve"]) as pipe:
        yield pipe.await_agent()


def _user() -> str:
    with suppress(KeyError):
        return os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    return ""


class LocalTransport:
    is_remote = False

    def __init__(self, enter: Sequence[str] = ()) -> None:
        self._enter = enter
        self.agent_path = str(agent_program())
        self.identity = Identity(
            platform.system(),
            plain_architecture(platform.machine()),
            os.geteuid() == 0,
            _user(),
            os.environ.get("KERNCOST_STATE", ""),
        )

    @recorded
    def peek(self, line: str) -> Output:
        done = subprocess.run(
            [*self._enter, "/bin/sh", "-c", line],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            env=environment_for_others(),
        )
        return Output(done.returncode == 0, done.stdout.decode(errors="replace").strip())

    def spawn(self, arguments: Sequence[str], *, as_root: bool = False) -> Pipe:
        return Pipe([*(["sudo", "-n"] if as_root and not self.identity.is_root else []), *self._enter, *arguments])

    def place(self, file: Path) -> str:
        return str(file.absolute())

    def discard(self, file: Path) -> None:
        """Nothing was copied."""

    def fetch(self, path: str, file: Path) -> None:
        shutil.copyfile(path, file)

    def tidy(self) -> None:
        """Nothing was copied."""
