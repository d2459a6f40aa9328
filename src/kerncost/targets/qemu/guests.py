"""Boots the guests of a run, several at a time, and explains why one was lost."""

import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from kerncost.errors import InputError, TargetError
from kerncost.formats.quantities import count_of, format_duration, parse_indexes
from kerncost.model.runs import Status
from kerncost.model.targets import CustomSetting, Guest, Target
from kerncost.settings import cmdline, runtime
from kerncost.settings.host import RefusedError, read_host_file
from kerncost.settings.levels import Settings
from kerncost.settings.system import SystemSettings
from kerncost.targets.connection.agent import Agent, AgentLostError
from kerncost.targets.connection.local import LocalTransport
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.failures import ConfigFailure, console_log, diagnose_failure
from kerncost.targets.inspection.settling import await_final_clock
from kerncost.targets.kernels import Kernel, find_kernel
from kerncost.targets.machine.preflight import require_valid_settings
from kerncost.targets.qemu.command import BOARDS, QemuCommand, choose_accelerator, default_cmdline
from kerncost.targets.qemu.emulator import find_emulator
from kerncost.targets.qemu.guest_files import GuestFiles
from kerncost.temporary import TemporaryFolder

_CPU = "/sys/devices/system/cpu"


class NoGuestError(TargetError):
    """The kernel does not boot, whatever the settings."""


@dataclass(frozen=True)
class GuestNeeds:
    """What the workloads and settings will run in a guest, which decides the programs that it gets."""

    command_lines: Sequence[str]
    # True if a probe needs the agent that is linked with libc.
    libc: bool
    customs: Mapping[str, CustomSetting]


@dataclass(frozen=True)
class BootSpec:
    """What one guest is booted with."""

    settings: Settings
    # What was built for it: a kernel, or a folder of programs.
    kernel: Kernel | None = None
    programs: Path | None = None


@dataclass(frozen=True)
class _BootFiles:
    """A kernel, and the initramfs that was written for it."""

    kernel: Kernel
    guest_files: GuestFiles
    initramfs: Path


class RunningGuest:
    """A guest whose QEMU has been started. After `await_ready` it has either an `agent` or a `failure`."""

    agent: Agent

    def __init__(
        self, pipe: Pipe, boot_files: _BootFiles, target: Target, system: SystemSettings, settings: Settings
    ) -> None:
        self._pipe = pipe
        self._boot_files = boot_files
        self._target = target
        self._system = system
        self._settings = settings
        # The settings and their evidence, as read back after the boot.
        self.state: dict[str, str] = {}
        self.failure: ConfigFailure | None = None

    def console(self) -> str:
        """Returns the end of what the guest's console has shown."""
        return self._pipe.log_tail()

    def explain(self, loss: AgentLostError, *, booting: bool = False) -> ConfigFailure:
        """Returns why the guest's agent was lost, and ends the guest."""
        waited = self._target.boot_timeout if booting else self._target.silence
        hang = f"no answer in {format_duration(waited)}" if loss.silent else None
        failure = diagnose_failure(self.console(), booting=booting, hang=hang, otherwise="QEMU ended")
        # A guest that spins would take the others' CPU.
        self._pipe.hang_up()
        return failure

    def problem(self) -> str | None:
        """Reads the settings back. Returns a message if one is no longer in force, and else None."""
        _, problem = self._system.verify(self.agent, self._settings, whole=False)
        return problem

    def _set_up(self) -> str | None:
        """Waits for the agent, then applies and verifies the settings. Returns a message if they are not in force."""
        self.agent = self._pipe.await_agent(self._target.boot_timeout)
        self.agent.start_heartbeats(self._target.silence, both_ways=False)
        self._boot_files.guest_files.set_up(self.agent)
        # For other settings this can wait until something is timed, by when it has mostly happened.
        if "clocksource" in self._settings or not self._settings:
            await_final_clock(self.agent)
        # A guest is thrown away, so nothing is journalled.
        if refusal := runtime.apply_settings(self.agent, self._system, self._settings, lambda line, lasting: None):
            return refusal
        self.state, problem = self._system.verify(self.agent, self._settings)
        if "kernel" in self._settings:
            self.state["kernel"] = self._boot_files.kernel.digest
            return self._boot_files.kernel.why_not_running(self.agent) or problem
        return problem

    def await_ready(self) -> None:
        """Waits until the guest is up with its settings in force. Otherwise sets `failure`, and ends the guest."""
        try:
            problem = self._set_up()
        except AgentLostError as loss:
            self.failure = self.explain(loss, booting=True)
            return
        except RefusedError as refusal:
            problem = str(refusal)
        if problem:
            self.failure = ConfigFailure(Status.NORUN, problem, console_log(self.console()))
            self._pipe.hang_up()


def _common_architecture(guest: Guest, kernels: Mapping[str, Kernel]) -> str:
    """Returns the architecture of all the kernels. Raises InputError if they differ, or no agent runs on it."""
    architecture = kernels[guest.kernel].architecture
    for kernel in kernels.values():
        if kernel.architecture not in BOARDS or kernel.architecture != architecture:
            raise InputError(f"{kernel.image} is no Linux kernel for {architecture or 'x86-64 or arm64'}")
    controller = LocalTransport().identity
    if (controller.os, controller.architecture) != ("Linux", architecture) and not guest.agent:
        raise InputError(
            f"this guest needs a static build of kerncost's agent for Linux on {architecture}. "
            "Name one with the target's `agent`."
        )
    return str(architecture)


def _image_format(connection: MachineConnection, guest: Guest) -> str:
    """Returns "qcow2" or "raw" for the guest's disk image, or "" if it has none."""
    if not guest.image:
        return ""
    image = shlex.quote(guest.image)
    ok, magic = connection.agent.shell(f"[ -r {image} ] && dd if={image} bs=3 count=1 2>/dev/null")
    if not ok:
        raise InputError(f"the image {guest.image} cannot be read on {connection.label}")
    return "qcow2" if magic == "QFI" else "raw"


class GuestLauncher:
    """Boots the guests of one run on a real machine. The run boots its `default` guest first, and calls `close`."""

    def __init__(
        self,
        target: Target,
        guest: Guest,
        connection: MachineConnection,
        needs: GuestNeeds,
        all_settings: Sequence[Settings],
        built: Kernel | None,
    ) -> None:
        """Finds QEMU and the kernels, and writes an initramfs for each. `built` replaces the guest's own kernel."""
        self._target = target
        self._guest = guest
        self._connection = connection
        self._needs = needs
        self._all_settings = all_settings
        if built:
            kernels = {guest.kernel: built}
        else:
            names = {guest.kernel, *(settings["kernel"] for settings in all_settings if "kernel" in settings)}
            kernels = {name: find_kernel(name) for name in names}
        self.architecture = _common_architecture(guest, kernels)
        accel = choose_accelerator(connection.agent, guest, self.architecture)
        emulator = find_emulator(connection, guest, self.architecture)
        self.command = QemuCommand(guest, self.architecture, accel, _image_format(connection, guest), emulator)
        self._scratch = TemporaryFolder()
        try:
            self._boot_files = {name: self._write_boot_files(kernel, None) for name, kernel in kernels.items()}
        except BaseException:
            self.close()
            raise
        # `default` replaces this with what a running guest shows.
        self.system = SystemSettings("Linux", self.architecture, {}, needs.customs)

    def close(self) -> None:
        """Removes the initramfs files from the controller."""
        self._scratch.cleanup()

    def _write_boot_files(self, kernel: Kernel, programs: Path | None) -> _BootFiles:
        try:
            guest_files = GuestFiles(
                self._guest,
                kernel,
                self._needs.command_lines,
                self._needs.libc,
                is_local=not self._connection.transport.is_remote,
                qemu_has_9p=self.command.emulator.has_9p,
            )
            if programs:
                guest_files.add_build(programs)
            with tempfile.NamedTemporaryFile(dir=self._scratch.name, prefix="initramfs-", delete=False) as file:
                guest_files.archive.write(cast(BinaryIO, file))
        except OSError as error:
            raise InputError(f"cannot put the guest together: {error.filename}: {error.strerror}") from None
        return _BootFiles(kernel, guest_files, Path(file.name))

    def _discard(self, boot_files: _BootFiles) -> None:
        boot_files.initramfs.unlink(missing_ok=True)
        # A machine that is lost is tidied at the end of the run.
        with suppress(TargetError):
            self._connection.transport.discard(boot_files.initramfs)
            self._connection.transport.discard(boot_files.kernel.image)

    def _boot_files_for(self, spec: BootSpec, stack: ExitStack) -> _BootFiles:
        """Returns the files for one guest. Those with a build in them are new, and last until the stack closes."""
        if spec.kernel:
            boot_files = self._write_boot_files(spec.kernel, spec.programs)
        else:
            shared_files = self._boot_files[spec.settings.get("kernel", self._guest.kernel)]
            if not spec.programs:
                return shared_files
            boot_files = self._write_boot_files(shared_files.kernel, spec.programs)
        stack.callback(self._discard, boot_files)
        return boot_files

    def _start(self, spec: BootSpec, stack: ExitStack) -> RunningGuest:
        """Starts one guest's QEMU, which ends when the stack closes."""
        transport = self._connection.transport
        boot_files = self._boot_files_for(spec, stack)
        request = self.system.boot_request(spec.settings)
        flags = cmdline.compose(default_cmdline(self._guest, self.architecture), request.dropped, request.flags)
        kernel = transport.place(boot_files.kernel.image)
        initramfs = transport.place(boot_files.initramfs)
        qemu = self.command.arguments(kernel, initramfs, flags, boot_files.guest_files.shares)
        # The tether ends QEMU when the machine's agent ends, so a killed controller leaves no guest.
        tether = [transport.agent_path, "tether", self._connection.agent.hello.text("pid")]
        pipe = stack.enter_context(transport.spawn([*tether, *qemu]))
        return RunningGuest(pipe, boot_files, self._target, self.system, spec.settings)

    @contextmanager
    def booted(self, specs: Sequence[BootSpec]) -> Iterator[list[RunningGuest]]:
        """Runs a guest for each spec during a `with` block, which begins when each one is ready or has failed."""
        at_once = max(len(self._connection.agent.hello.numbers("cpus")) // self._guest.cpus, 1)
        with ExitStack() as stack:
            guests: list[RunningGuest] = []
            for first in range(0, len(specs), at_once):
                batch = [self._start(spec, stack) for spec in specs[first : first + at_once]]
                for guest in batch:
                    guest.await_ready()
                guests += batch
            yield guests

    def _require_threads(self, agent: Agent) -> None:
        """Raises InputError if the guest got cores for threads, as QEMU gives a CPU model that cannot have threads."""
        siblings = read_host_file(agent, f"{_CPU}/cpu0/topology/thread_siblings_list")
        is_switched_off = read_host_file(agent, f"{_CPU}/smt/control") in ("off", "forceoff")
        if siblings and not is_switched_off and (threads := len(parse_indexes(siblings))) != self._guest.threads:
            raise InputError(
                f"the guest is to have {count_of(self._guest.threads, 'thread')} in each core, "
                f"but with the CPU {self.command.cpu} its kernel finds {threads}. "
                "An AMD model needs topoext, which only KVM offers, or a newer kernel"
            )

    @contextmanager
    def default(self) -> Iterator[RunningGuest]:
        """Runs the guest with no settings during a `with` block, and reads `system` from it.

        Raises NoGuestError if it does not come up, and PlanError for a setting that its kernel does not have.
        """
        with self.booted([BootSpec({})]) as (guest,):
            if guest.failure:
                raise NoGuestError(f"the guest does not come up even with no settings: {guest.failure.reason}")
            self.system = SystemSettings.from_host(guest.agent, self.system.customs)
            self._require_threads(guest.agent)
            # Some settings take a kernel that is new enough, which is known only once it runs.
            require_valid_settings(self.system, self._all_settings)
            yield guest
