"""A program on the controller whose input and output lead to something on a target."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Self, cast

from kerncost.errors import TargetError
from kerncost.formats.text import printable
from kerncost.secrecy import environment_for_others
from kerncost.targets.connection.agent import PATIENCE_SECONDS, Agent

_KEPT = 1 << 16


class Pipe:
    """What the program writes to standard error is kept; so is its output, if it is only a `log`."""

    def __init__(self, arguments: Sequence[str], first_input: str = "", *, log: bool = False, cwd: str | None = None):
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.agent: Agent | None = None
        try:
            # In a session of its own it outlives a Ctrl-C or kill, sees its input close, and cleans up.
            self._process = subprocess.Popen(
                arguments,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self._errors if log else subprocess.PIPE,
                stderr=self._errors,
                cwd=cwd,
                env=environment_for_others(),
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise TargetError(f"cannot start {arguments[0]}: {error.strerror}") from None
        self._input = cast(IO[bytes], self._process.stdin)
        with suppress(BrokenPipeError):
            self._input.write(os.fsencode(first_input))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def position(self) -> int:
        return os.fstat(self._errors.fileno()).st_size

    def text(self, since: int = 0) -> str:
        """The end of what was kept."""
        start = max(self.position - _KEPT, since)
        return printable(os.pread(self._errors.fileno(), _KEPT, start).decode(errors="replace"))

    def _await_exit(self) -> int:
        try:
            return self._process.wait(self.agent.seconds_to_end if self.agent else PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(PermissionError):
                self._process.kill()
            return self._process.wait()

    def _last_words(self) -> str:
        code = self._await_exit()
        ending = f"killed by signal {-code}" if code < 0 else f"exit status {code}"
        return "\n".join(self.text().strip().splitlines()[-10:]) or ending

    def await_agent(self, seconds: float = PATIENCE_SECONDS) -> Agent:
        output = cast(IO[bytes], self._process.stdout)
        self.agent = Agent(self._input.fileno(), output.fileno(), self._last_words, seconds)
        return self.agent

    def hang_up(self) -> int:
        """Ends the program. What it has written can still be read."""
        if self.agent:
            self.agent.stop_sending()
        for end in (self._input, self._process.stdout):
            if end:
                end.close()
        return self._await_exit()

    def close(self) -> None:
        self.hang_up()
        self._errors.close()
