"""The live connection to a real machine: an agent for the workloads, one with root's rights, and the locks."""

import secrets
import shlex
from contextlib import ExitStack, suppress

from kerncost.errors import InputError, StoreError, TargetError
from kerncost.model.targets import Target
from kerncost.settings.host import read_host_file, run_shell_checked
from kerncost.targets.connection.agent import Agent, AgentLostError
from kerncost.targets.connection.boot_commands import boot_commands_of
from kerncost.targets.connection.interruption import require_lease
from kerncost.targets.connection.transport import Transport


class BusyError(InputError):
    """Another run is using the machine."""


class MachineConnection:
    """The agents on one real machine. After a reboot, it is opened again and has new ones."""

    # Runs the workloads, as the user who logs in.
    agent: Agent
    # Has root's rights. In a connection that is not `as_root`, it is the same as `agent`.
    root: Agent

    def __init__(self, target: Target, transport: Transport, *, as_root: bool) -> None:
        self.target, self.transport, self._as_root = target, transport, as_root
        # The folder on the machine with the enrolment marker, the locks and the journal.
        self.folder = transport.identity.state_folder
        self.boot_commands = boot_commands_of(transport.identity.os)
        # What messages call the machine.
        self.label = (target.host or target.name) if transport.is_remote else "this machine"
        # A run that changes only its own processes on the controller is a command like any other.
        self._is_exclusive = as_root or transport.is_remote
        self._pipes = ExitStack()

    def _start_agent(self, *, as_root: bool) -> Agent:
        pipe = self._pipes.enter_context(self.transport.spawn([self.transport.agent_path, "serve"], as_root=as_root))
        agent = pipe.await_agent()
        if self._is_exclusive:
            agent.start_heartbeats(self.target.silence, both_ways=True)
        return agent

    def start_root_agent(self) -> Agent:
        """Returns an agent with root's rights, through sudo or doas if need be."""
        identity = self.transport.identity
        try:
            return self.agent if identity.is_root else self._start_agent(as_root=True)
        except AgentLostError as error:
            cause = str(error).removeprefix("the agent has ended: ")
            if identity.root_tool == "doas":
                rule = f"`permit nopass {identity.user}` to /etc/doas.conf"
            else:
                rule = f"`{identity.user} ALL=(ALL) NOPASSWD: ALL` to sudoers"
            raise TargetError(
                f"this takes root on {self.label}, or {identity.root_tool} without a password: {cause}\n"
                f"Log in as root, or add {rule}."
            ) from None

    def _take_locks(self) -> None:
        shared_lock = f"{self.transport.identity.state_override or '/tmp/kerncost'}.lock"
        # The guard goes by root's own lock, so that no other user can keep it from restoring the machine.
        has_root_lock = not self._as_root or self.root.lock(f"{self.folder}/lock", 0o600)
        if not (has_root_lock and self.agent.lock(shared_lock, 0o444)):
            raise BusyError(
                f"another kerncost is using {self.label}, and a machine takes one run at a time. "
                "If that one was cut off, its hold ends when its `silence` has passed."
            )

    def open_read_only(self) -> None:
        """Starts one agent, with neither root's rights nor locks."""
        self.close()
        self.agent = self.root = self._start_agent(as_root=False)

    def open(self) -> None:
        """Starts the agents and locks the machine. Raises BusyError if another run has it."""
        try:
            require_lease()
            self.open_read_only()
            if self._as_root:
                self.root = self.start_root_agent()
                run_shell_checked(self.root, f"umask 022; mkdir -p {shlex.quote(self.folder)}")
            if self._is_exclusive:
                self._take_locks()
            if self._as_root and not self.boot_id():
                self.root.save(self.boot_commands.boot_id_file, secrets.token_hex(16))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Ends the agents, which releases the locks."""
        self._pipes.close()

    def remove_uploads(self) -> None:
        """Removes the files that were copied to the machine, if it can be reached."""
        # The files may be those of another attempt at the job by now.
        with suppress(TargetError, StoreError):
            require_lease()
            self.transport.tidy()

    def boot_id(self) -> str:
        """Returns a text that differs from each boot to the next."""
        return read_host_file(self.root, self.boot_commands.boot_id_file)

    def test_boot_token(self) -> str:
        """Returns the token of the test boot that the machine is in; empty in a default boot."""
        return run_shell_checked(self.root, self.boot_commands.print_token)
