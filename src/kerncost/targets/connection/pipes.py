"""Child processes of the controller, such as ssh or QEMU, whose input and output lead to a target."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from subprocess import TimeoutExpired
from typing import IO, Self, cast

from kerncost.errors import TargetError
from kerncost.formats.text import printable
from kerncost.processes import PIPE, start_program
from kerncost.targets.connection.agent import RESPONSE_SECONDS, Agent

_LOG_TAIL_BYTES = 1 << 16


class Pipe:
    """A running program with pipes to its input and output, and a log of what it writes to standard error."""

    def __init__(
        self, arguments: Sequence[str], first_input: str = "", *, log_output: bool = False, cwd: str | None = None
    ) -> None:
        """Starts the program and sends it `first_input`. With `log_output`, its output goes to the log too."""
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._agent: Agent | None = None
        output = self._log if log_output else PIPE
        try:
            # In a session of its own it outlives a Ctrl-C or kill, sees its input close, and cleans up.
            self._process = start_program(
                arguments, cwd=cwd, stdin=PIPE, stdout=output, stderr=self._log, new_session=True
            )
        except OSError as error:
            self._log.close()
            raise TargetError(f"cannot start {arguments[0]}: {error.strerror}") from None
        self._input = cast(IO[bytes], self._process.stdin)
        with suppress(BrokenPipeError):
            self._input.write(os.fsencode(first_input))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def log_tail(self) -> str:
        """Returns the end of the log, made safe to print."""
        descriptor = self._log.fileno()
        start = max(os.fstat(descriptor).st_size - _LOG_TAIL_BYTES, 0)
        return printable(os.pread(descriptor, _LOG_TAIL_BYTES, start).decode(errors="replace"))

    def _await_exit(self) -> int:
        """Returns the program's exit status, and kills it if it takes too long to end."""
        try:
            return self._process.wait(self._agent.seconds_to_exit if self._agent else RESPONSE_SECONDS)
        except TimeoutExpired:
            with suppress(PermissionError):
                self._process.kill()
            return self._process.wait()

    def _explain_exit(self) -> str:
        """Waits for the program to end. Returns the last lines of its log, or else its exit status."""
        code = self._await_exit()
        ending = f"killed by signal {-code}" if code < 0 else f"exit status {code}"
        return "\n".join(self.log_tail().strip().splitlines()[-10:]) or ending

    def await_agent(self, seconds: float = RESPONSE_SECONDS) -> Agent:
        """Waits for the greeting of the agent at the other end, and returns a client for it."""
        output = cast(IO[bytes], self._process.stdout)
        self._agent = Agent(self._input.fileno(), output.fileno(), self._explain_exit, seconds)
        return self._agent

    def hang_up(self) -> int:
        """Ends the program by closing its pipes, and returns its exit status. The log can still be read."""
        if self._agent:
            self._agent.stop_sending()
        self._input.close()
        if self._process.stdout:
            self._process.stdout.close()
        return self._await_exit()

    def close(self) -> None:
        """Ends the program, and discards its log."""
        self.hang_up()
        self._log.close()
