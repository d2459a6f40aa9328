"""The live connection to a real machine: an agent for the workloads, one with root's rights, and the locks."""

import secrets
import shlex
from contextlib import ExitStack, suppress

from kerncost.errors import InputError, StoreError, TargetError
from kerncost.model.targets import Target
from kerncost.settings.host import must, text_of
from kerncost.targets.connection.agent import Agent, AgentLostError
from kerncost.targets.connection.boot_commands import boot_commands_of
from kerncost.targets.connection.interruption import require_permit
from kerncost.targets.connection.local import LocalTransport
from kerncost.targets.connection.ssh import SshTransport
from kerncost.targets.connection.transport import Transport


class BusyError(InputError):
    """Another run has the machine."""


class MachineConnection:
    """Workloads run as the user who logs in. Without `as_root`, `root` is only that user's agent."""

    agent: Agent
    root: Agent

    def __init__(self, target: Target, *, as_root: bool) -> None:
        self.target, self._as_root = target, as_root
        self.transport: Transport = SshTransport(target) if target.kind == "ssh" else LocalTransport(target.enter)
        self.folder = self.transport.identity.state_folder
        self.boot_commands = boot_commands_of(self.transport.identity.os)
        self.label = target.host or "this machine"
        self._pipes = ExitStack()

    def _agent(self, *, as_root: bool) -> Agent:
        agent = self._pipes.enter_context(self.transport.spawn([self.transport.agent_path, "serve"], as_root=as_root))
        started = agent.await_agent()
        if self.target.kind == "ssh" or self._as_root:
            started.keep_in_touch(self.target.silence, both_ways=True)
        return started

    def _lock(self) -> None:
        shared = f"{self.transport.identity.state_override or '/tmp/kerncost'}.lock"
        # The guard goes by root's own lock, so that no other user can keep it from restoring the machine.
        if (self._as_root and not self.root.lock(f"{self.folder}/lock", 0o600)) or not self.agent.lock(shared, 0o444):
            raise BusyError(
                f"another kerncost is using {self.label}, and a machine takes one run at a time. "
                "If that one was cut off, its hold ends when its `silence` has passed."
            )

    def open_to_look(self) -> None:
        self.close()
        self.agent = self.root = self._agent(as_root=False)

    def start_root_agent(self) -> Agent:
        try:
            return self.agent if self.transport.identity.is_root else self._agent(as_root=True)
        except AgentLostError as error:
            cause = str(error).removeprefix("the agent has ended: ")
            tool, user = self.transport.identity.root_tool, self.transport.identity.user
            if tool == "doas":
                rule = f"`permit nopass {user}` to /etc/doas.conf"
            else:
                rule = f"`{user} ALL=(ALL) NOPASSWD: ALL` to sudoers"
            raise TargetError(
                f"this takes root on {self.label}, or {tool} without a password: {cause}\n"
                f"Log in as root, or add {rule}."
            ) from None

    def open(self) -> None:
        try:
            require_permit()
            self.open_to_look()
            if self._as_root:
                self.root = self.start_root_agent()
                must(self.root, f"umask 022; mkdir -p {shlex.quote(self.folder)}")
            # A run that changes only its own processes on the controller is a command like any other.
            if self._as_root or self.target.kind == "ssh":
                self._lock()
            if self._as_root and not self.boot_id():
                self.root.save(self.boot_commands.boot_id_file, secrets.token_hex(16))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._pipes.close()

    def tidy(self) -> None:
        # The files may be those of another attempt at the job by now.
        with suppress(TargetError, StoreError):
            require_permit()
            self.transport.tidy()

    def boot_id(self) -> str:
        return text_of(self.root, self.boot_commands.boot_id_file)

    def token(self) -> str:
        """Of the test boot that the machine is in, if any."""
        return must(self.root, self.boot_commands.print_token)
