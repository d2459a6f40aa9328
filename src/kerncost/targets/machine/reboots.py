"""Rebooting a real machine and getting it back, with the plan's `reset` and `console` commands."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from kerncost.errors import RebootingError, TargetError
from kerncost.formats.quantities import format_duration
from kerncost.formats.text import printable
from kerncost.secrecy import environment_for_others
from kerncost.targets.connection.agent import AgentLostError
from kerncost.targets.connection.boot_commands import RebootCommand
from kerncost.targets.connection.interruption import heed_halt, require_permit
from kerncost.targets.connection.local import tethered
from kerncost.targets.connection.machine_connection import BusyError, MachineConnection
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.failures import last_lines

POLL_SECONDS = 2.0
RESET_SECONDS = 300.0


class Reboots:
    def __init__(self, link: MachineConnection, tell: Callable[[str], None]) -> None:
        self._link, self._target, self._tell = link, link.target, tell
        self._console: Pipe | None = None
        self._last_error = ""
        # The boot whose end is being waited for.
        self._awaited: str | None = None
        # True once the controller's own machine is going down.
        self.leaving = False

    def listen(self) -> None:
        """Starts the console's log anew. Many console commands end when the machine loses power."""
        self.close()
        if self._target.console:
            self._console = Pipe(tethered(self._target.console), log=True, cwd=self._target.folder)

    def console(self) -> str:
        return self._console.text() if self._console else ""

    def close(self) -> None:
        if self._console:
            self._console.close()
            self._console = None

    def _is_back(self, old_boot: str | None) -> bool:
        try:
            boot = self._link.transport.peek(f"cat {self._link.boot_commands.boot_id_file} 2>/dev/null || true")
            if not boot.ok or boot.text == old_boot:
                self._last_error = "it has not gone down"
                return False
            self._link.open()
        except (TargetError, BusyError) as error:
            self._last_error = str(error)
            return False
        return True

    def await_answer(self, seconds: float) -> bool:
        """True once the machine lets us log in."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(TargetError):
                return self._link.transport.peek("true").ok
            time.sleep(1)
        return False

    def await_boot(self, old_boot: str | None, seconds: float) -> bool:
        """True once the link is open to another boot than the old one, or with None to any."""
        self._link.close()
        deadline = time.monotonic() + seconds
        while not self._is_back(old_boot):
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
            heed_halt()
        return True

    def reset(self, old_boot: str | None) -> None:
        """For a machine that does not come back by itself. TargetError if this does not help either."""
        lost = f"{self._link.label} has not come back in {format_duration(self._target.boot_timeout)}"
        if not self._target.reset:
            raise TargetError(
                f"{lost} ({self._last_error}){last_lines(self.console())}\nReset it by hand; "
                "with a `reset` command in the plan, kerncost would. It restores itself when it boots."
            )
        if problem := self.run_reset_command():
            raise TargetError(f"{lost}, and `reset` failed: {problem}")
        if not self.await_boot(old_boot, self._target.boot_timeout):
            raise TargetError(f"{lost}, nor after `reset` ({self._last_error}){last_lines(self.console())}")

    def run_reset_command(self) -> str | None:
        """Runs the plan's `reset`. Returns why it failed, if it did."""
        require_permit()
        self._tell(f"resetting {self._link.label}")
        try:
            done = subprocess.run(
                self._target.reset,
                cwd=self._target.folder,
                env=environment_for_others(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=RESET_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        if done.returncode:
            return printable(done.stdout.decode(errors="replace")).strip()[-300:] or f"exit status {done.returncode}"
        self.listen()
        return None

    def reboot(self, command: RebootCommand | None = None) -> str | None:
        """Comes back with the link open to a new boot. If that took a reset, returns what the console had shown."""
        command = command or self._link.boot_commands.reboot
        # No program may keep a machine in a test boot, where its mitigations may be off.
        insists = self._link.token() or "inhibitors" in self._target.despite
        line = command.ignoring_inhibitors if insists else command.polite
        old_boot = self._link.boot_id()
        self.listen()
        self.leaving = self._target.kind == "local"
        # On the controller's own machine, the shutdown's SIGTERM comes as a KeyboardInterrupt.
        with suppress(AgentLostError, KeyboardInterrupt) if self.leaving else suppress(AgentLostError):
            # The pause lets a `shutdown` that forks get away before its process group is ended.
            ok, text = self._link.root.shell(f"sync; {{ {line}; }} && {{ sleep 1; :; }}")
            # A command that the shutdown itself killed has said nothing.
            if not ok and text and not text.startswith(("Terminated", "Killed", "Hangup")):
                self.leaving = False
                advice = (
                    "\n`systemd-inhibit --list` there shows if a program blocks shutdowns." if "denied" in text else ""
                )
                raise TargetError(f"{self._link.label} refuses to reboot: {text[-300:]}{advice}")
        if self.leaving:
            raise RebootingError("this machine is rebooting")
        self._awaited = old_boot
        is_back = self.await_boot(old_boot, self._target.boot_timeout)
        self._awaited, console = None, self.console()
        if is_back:
            return None
        self.reset(old_boot)
        return console

    def reconnect(self) -> bool:
        """After an interruption, which may have come in the middle of a reboot."""
        return self.await_boot(self._awaited, self._target.boot_timeout if self._awaited else 0)
