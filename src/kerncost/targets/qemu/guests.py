"""Booting guests, several at a time, and telling what became of one."""

import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from kerncost.errors import InputError, PlanError, TargetError
from kerncost.formats.quantities import count_of, format_duration, parse_indexes
from kerncost.model.runs import Status
from kerncost.model.targets import CustomSetting, Guest, Target
from kerncost.settings import cmdline, runtime
from kerncost.settings.host import RefusedError, text_of
from kerncost.settings.levels import Settings
from kerncost.settings.system import System
from kerncost.targets.connection.agent import Agent, AgentLostError
from kerncost.targets.connection.local import LocalTransport
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.connection.pipes import Pipe
from kerncost.targets.failures import ConfigFailure, as_log, diagnosis
from kerncost.targets.inspection.settling import await_final_clock
from kerncost.targets.kernels import Kernel, find_kernel
from kerncost.targets.qemu.command import BOARDS, QemuCommand, accelerator, default_cmdline
from kerncost.targets.qemu.emulator import find_emulator
from kerncost.targets.qemu.guest_files import GuestFiles
from kerncost.temporary import TemporaryFolder

_CPU = "/sys/devices/system/cpu"


class NoGuestError(TargetError):
    """The kernel does not boot, whatever the settings."""


@dataclass(frozen=True)
class GuestNeeds:
    """What the workloads and settings will run in a guest."""

    command_lines: Sequence[str]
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
class _Kit:
    kernel: Kernel
    furniture: GuestFiles
    initramfs: Path


class RunningGuest:
    agent: Agent

    def __init__(self, pipe: Pipe, kit: _Kit, target: Target, system: System, settings: Settings) -> None:
        self._pipe, self._kit, self._target, self._system, self._settings = pipe, kit, target, system, settings
        self.state: dict[str, str] = {}
        self.failure: ConfigFailure | None = None

    def console(self) -> str:
        return self._pipe.text()

    def explain(self, loss: AgentLostError, *, booting: bool = False) -> ConfigFailure:
        waited = self._target.boot_timeout if booting else self._target.silence
        hang = f"no answer in {format_duration(waited)}" if loss.silent else None
        mishap = diagnosis(self.console(), booting=booting, hang=hang, otherwise="QEMU ended")
        # A guest that spins would take the others' CPU.
        self._pipe.hang_up()
        return mishap

    def problem(self) -> str | None:
        return self._system.verify(self.agent, self._settings, whole=False)[1]

    def _bring_up(self) -> str | None:
        self.agent = self._pipe.await_agent(self._target.boot_timeout)
        self.agent.keep_in_touch(self._target.silence, both_ways=False)
        self._kit.furniture.install(self.agent)
        # Otherwise that can wait until something is timed, by when it has mostly happened.
        if "clocksource" in self._settings or not self._settings:
            await_final_clock(self.agent)
        if refusal := runtime.apply(self.agent, self._system, self._settings, lambda line, lasting: None):
            return refusal
        self.state, problem = self._system.verify(self.agent, self._settings)
        if "kernel" in self._settings:
            self.state["kernel"] = self._kit.kernel.digest
            return self._kit.kernel.why_not_running(self.agent) or problem
        return problem

    def come_up(self) -> None:
        try:
            problem = self._bring_up()
        except AgentLostError as loss:
            self.failure = self.explain(loss, booting=True)
            return
        except RefusedError as refusal:
            problem = str(refusal)
        if problem:
            self.failure = ConfigFailure(Status.NORUN, problem, as_log(self.console()))
            self._pipe.hang_up()


class GuestLauncher:
    """The guests of one run, on the machine that `link` leads to."""

    def __init__(
        self,
        target: Target,
        guest: Guest,
        link: MachineConnection,
        needs: GuestNeeds,
        all_settings: Sequence[Settings],
        built: Kernel | None,
    ) -> None:
        """`built` takes the place of the guest's own kernel."""
        self._target, self._guest, self._link, self._needs = target, guest, link, needs
        named = (each["kernel"] for each in all_settings if "kernel" in each)
        kernels = {guest.kernel: built} if built else {name: find_kernel(name) for name in {guest.kernel, *named}}
        self.architecture = self._architecture(kernels)
        self._all_settings = all_settings
        accel = accelerator(link.agent, guest, self.architecture)
        emulator = find_emulator(link, guest, self.architecture)
        self.command = QemuCommand(guest, self.architecture, accel, self._format(), emulator)
        self._scratch = TemporaryFolder()
        try:
            self._kits = {name: self._kit(kernel, None) for name, kernel in kernels.items()}
        except BaseException:
            self.close()
            raise
        # Until the default guest has been seen.
        self.system = System("Linux", self.architecture, {}, needs.customs)

    def _kit(self, kernel: Kernel, programs: Path | None) -> _Kit:
        try:
            needs, is_local = self._needs, self._link.target.kind == "local"
            has_9p = self.command.emulator.has_9p
            furniture = GuestFiles(self._guest, kernel, needs.command_lines, needs.libc, is_local, has_9p)
            if programs:
                furniture.add_build(programs)
            with tempfile.NamedTemporaryFile(dir=self._scratch.name, prefix="initramfs-", delete=False) as file:
                furniture.archive.write(cast(BinaryIO, file))
        except OSError as error:
            raise InputError(f"cannot put the guest together: {error.filename}: {error.strerror}") from None
        return _Kit(kernel, furniture, Path(file.name))

    def _discard(self, kit: _Kit) -> None:
        kit.initramfs.unlink(missing_ok=True)
        # A machine that is lost is tidied at the end of the run.
        with suppress(TargetError):
            self._link.transport.discard(kit.initramfs)
            self._link.transport.discard(kit.kernel.image)

    def _architecture(self, kernels: Mapping[str, Kernel]) -> str:
        architecture, own = kernels[self._guest.kernel].architecture, LocalTransport().identity
        for kernel in kernels.values():
            if kernel.architecture not in BOARDS or kernel.architecture != architecture:
                raise InputError(f"{kernel.image} is no Linux kernel for {architecture or 'x86-64 or arm64'}")
        if (own.os, own.architecture) != ("Linux", architecture) and not self._guest.agent:
            raise InputError(
                f"this guest needs a static build of kerncost's agent for Linux on {architecture}: see `agent`"
            )
        return str(architecture)

    def _format(self) -> str:
        if not self._guest.image:
            return ""
        image = shlex.quote(self._guest.image)
        ok, start = self._link.agent.shell(f"[ -r {image} ] && dd if={image} bs=3 count=1 2>/dev/null")
        if not ok:
            raise InputError(f"the image {self._guest.image} cannot be read on {self._link.label}")
        return "qcow2" if start == "QFI" else "raw"

    def close(self) -> None:
        self._scratch.cleanup()

    def _start(self, fittings: BootSpec, stack: ExitStack) -> RunningGuest:
        settings, access = fittings.settings, self._link.transport
        kit = self._kits[self._guest.kernel if fittings.kernel else settings.get("kernel", self._guest.kernel)]
        if fittings.kernel or fittings.programs:
            kit = self._kit(fittings.kernel or kit.kernel, fittings.programs)
            stack.callback(self._discard, kit)
        request = self.system.boot_request(settings)
        flags = cmdline.composed(default_cmdline(self._guest, self.architecture), request.dropped, request.flags)
        files = access.place(kit.kernel.image), access.place(kit.initramfs)
        tether = [access.agent_path, "tether", self._link.agent.hello.text("pid")]
        pipe = stack.enter_context(
            access.spawn([*tether, *self.command.arguments(*files, flags, kit.furniture.shares)])
        )
        return RunningGuest(pipe, kit, self._target, self.system, settings)

    @contextmanager
    def booted(self, all_fittings: Sequence[BootSpec]) -> Iterator[list[RunningGuest]]:
        """All are up, or have a mishap, before any is used."""
        at_once = max(len(self._link.agent.hello.numbers("cpus")) // self._guest.cpus, 1)
        with ExitStack() as stack:
            guests: list[RunningGuest] = []
            for first in range(0, len(all_fittings), at_once):
                guests += [self._start(fittings, stack) for fittings in all_fittings[first : first + at_once]]
                for guest in guests[first:]:
                    guest.come_up()
            yield guests

    def _require_threads(self, agent: Agent) -> None:
        """QEMU starts a guest whose CPU model cannot have threads, and gives it cores instead."""
        threads, siblings = self._guest.threads, text_of(agent, f"{_CPU}/cpu0/topology/thread_siblings_list")
        is_switched_off = text_of(agent, f"{_CPU}/smt/control") in ("off", "forceoff")
        if siblings and not is_switched_off and (found := len(parse_indexes(siblings))) != threads:
            raise InputError(
                f"the guest is to have {count_of(threads, 'thread')} in each core, but with the CPU {self.command.cpu} "
                f"its kernel finds {found}. An AMD model needs topoext, which only KVM offers, or a newer kernel"
            )

    def _require_valid_settings(self) -> None:
        """Some settings take a kernel that is new enough, which is known only once it runs."""
        for settings in self._all_settings:
            for name, value in settings.items():
                if mistake := self.system.mistake(name, value, settings):
                    raise PlanError(f"{name}: {mistake}.")

    @contextmanager
    def default(self) -> Iterator[RunningGuest]:
        """The guest with no settings, against which the others are judged."""
        with self.booted([BootSpec({})]) as (guest,):
            if guest.failure:
                raise NoGuestError(f"the guest does not come up even with no settings: {guest.failure.reason}")
            self.system = System.of(guest.agent, self.system.customs)
            self._require_threads(guest.agent)
            self._require_valid_settings()
            yield guest
