"""Rebooting a real machine and getting it back, with the plan's `reset` and `console` commands."""

import time
from contextlib import suppress
from subprocess import TimeoutExpired

from kerncost.errors import RebootingError, TargetError
from kerncost.formats.quantities import format_duration
from kerncost.formats.text import printable
from kerncost.model.steps import ReportStep
from kerncost.processes import STDOUT, run_program
from kerncost.targets.connection.agent import AgentLostError
from kerncost.targets.connection.boot_commands import RebootCommand
from kerncost.targets.connection.interruption import raise_if_interrupted, require_lease
from kerncost.targets.connection.local import ending_with_controller
from kerncost.targets.connection.machine_connection import BusyError, MachineConnection
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.failures import console_ending

# The pause between two looks at a machine that is awaited.
POLL_SECONDS = 2.0
_RESET_SECONDS = 300.0


class Rebooter:
    """Reboots one machine, logs its console, waits for it, and resets it if it does not come back."""

    def __init__(self, connection: MachineConnection, report_step: ReportStep) -> None:
        self._connection = connection
        self._target = connection.target
        self._report_step = report_step
        self._console_pipe: Pipe | None = None
        self._why_not_back = ""
        # While a reboot is under way, the id of the boot that it ends.
        self._ending_boot: str | None = None
        # True once the controller's own machine is going down.
        self.is_controller_rebooting = False

    def _restart_console(self) -> None:
        """Starts the `console` command with an empty log. Many such commands end when the machine loses power."""
        self.close()
        if self._target.console:
            command = ending_with_controller(self._target.console)
            self._console_pipe = Pipe(command, log_output=True, cwd=self._target.folder)

    def console(self) -> str:
        """Returns what the console has shown since the latest reboot or reset; "" if the plan has no `console`."""
        return self._console_pipe.log_tail() if self._console_pipe else ""

    def close(self) -> None:
        """Ends the `console` command."""
        if self._console_pipe:
            self._console_pipe.close()
            self._console_pipe = None

    def _try_to_connect(self, old_boot: str | None) -> bool:
        """Opens the connection if the machine is up in another boot than `old_boot`. Returns whether it did."""
        try:
            boot_id_file = self._connection.boot_commands.boot_id_file
            ok, boot_id = self._connection.transport.peek(f"cat {boot_id_file} 2>/dev/null || true")
            if not ok or boot_id == old_boot:
                self._why_not_back = "it has not gone down"
                return False
            self._connection.open()
        except (TargetError, BusyError) as error:
            self._why_not_back = str(error)
            return False
        return True

    def await_login(self, seconds: float) -> bool:
        """Waits until the machine accepts a login. Returns False if it does not in time."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(TargetError):
                return self._connection.transport.peek("true").ok
            time.sleep(1)
        return False

    def await_boot(self, old_boot: str | None, seconds: float) -> bool:
        """Reopens the connection to a boot other than `old_boot`; with None, to any. Returns False on a timeout."""
        self._connection.close()
        deadline = time.monotonic() + seconds
        while not self._try_to_connect(old_boot):
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
            raise_if_interrupted()
        return True

    def reset(self, old_boot: str | None) -> None:
        """Resets a machine that has not come back by itself, and reconnects. Raises TargetError if that fails."""
        problem = f"{self._connection.label} has not come back in {format_duration(self._target.boot_timeout)}"
        if not self._target.reset:
            raise TargetError(
                f"{problem} ({self._why_not_back}){console_ending(self.console())}\nReset it by hand; it restores "
                "itself when it boots. With a `reset` command in the plan, kerncost would reset it for you."
            )
        if reset_error := self.run_reset_command():
            raise TargetError(f"{problem}, and `reset` failed: {reset_error}")
        if not self.await_boot(old_boot, self._target.boot_timeout):
            raise TargetError(f"{problem}, nor after `reset` ({self._why_not_back}){console_ending(self.console())}")

    def run_reset_command(self) -> str | None:
        """Runs the plan's `reset`. Returns why it failed, or None if it succeeded."""
        require_lease()
        self._report_step(f"resetting {self._connection.label}")
        try:
            result = run_program(self._target.reset, cwd=self._target.folder, stderr=STDOUT, timeout=_RESET_SECONDS)
        except (OSError, TimeoutExpired) as error:
            return str(error)
        if result.returncode:
            output = printable(result.stdout.decode(errors="replace")).strip()
            return output[-300:] or f"exit status {result.returncode}"
        self._restart_console()
        return None

    def _send_reboot_command(self, line: str) -> None:
        """Runs a command that reboots the machine. Raises TargetError if the machine refuses."""
        signs_of_shutdown: list[type[BaseException]] = [AgentLostError]
        if self.is_controller_rebooting:
            # The shutdown sends this process SIGTERM.
            signs_of_shutdown.append(KeyboardInterrupt)
        with suppress(*signs_of_shutdown):
            # The pause lets a `shutdown` that forks get away before its process group is ended.
            ok, text = self._connection.root.shell(f"sync; {{ {line}; }} && {{ sleep 1; :; }}")
            # A command that the shutdown itself killed fails too, but prints no more than the signal's name.
            if ok or not text or text.startswith(("Terminated", "Killed", "Hangup")):
                return
            self.is_controller_rebooting = False
            message = f"{self._connection.label} refuses to reboot: {text[-300:]}"
            if "denied" in text:
                message += "\n`systemd-inhibit --list` there shows if a program blocks shutdowns."
            raise TargetError(message)

    def reboot(self, command: RebootCommand | None = None) -> str | None:
        """Reboots the machine, and reconnects. Raises RebootingError instead if it is the controller's own.

        Returns None if it came back by itself. If it needed a reset, returns what the console had shown until then.
        """
        command = command or self._connection.boot_commands.reboot
        # No program may keep a machine in a test boot, where its mitigations may be off.
        if self._connection.test_boot_token() or "inhibitors" in self._target.despite:
            line = command.ignoring_inhibitors
        else:
            line = command.respecting_inhibitors
        old_boot = self._connection.boot_id()
        self._restart_console()
        self.is_controller_rebooting = not self._connection.transport.is_remote
        self._send_reboot_command(line)
        if self.is_controller_rebooting:
            raise RebootingError("this machine is rebooting")
        self._ending_boot = old_boot
        is_back = self.await_boot(old_boot, self._target.boot_timeout)
        self._ending_boot = None
        if is_back:
            return None
        console = self.console()
        self.reset(old_boot)
        return console

    def reconnect(self) -> bool:
        """Reopens the connection after an interruption, and waits if that came during a reboot. True on success."""
        return self.await_boot(self._ending_boot, self._target.boot_timeout if self._ending_boot else 0)
