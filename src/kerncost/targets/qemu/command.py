"""Builds the command line of QEMU, and that of the guest's kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerncost.errors import InputError
from kerncost.model.targets import Guest
from kerncost.settings.facts import read_facts
from kerncost.settings.host import Host
from kerncost.targets.qemu.emulator import Emulator

# With -no-reboot, a panic ends QEMU at once.
_COMMON_FLAGS = "panic=-1 oops=panic cryptomgr.notests"


@dataclass(frozen=True)
class Board:
    """The virtual hardware of an architecture's guests."""

    # The value of -M.
    machine: str
    # A model that has the flaws, so that there are mitigations to switch.
    emulated_cpu: str
    # The options that give the guest a serial port for the agent.
    agent_port: tuple[str, ...]
    kernel_flags: str


BOARDS = {
    # A busy host stalls a guest, which then distrusts its timers.
    "x86_64": Board(
        "pc", "Haswell", ("-serial", "chardev:agent"), "console=ttyS0 reboot=t no_timer_check tsc=nowatchdog"
    ),
    "aarch64": Board("virt,gic-version=max", "cortex-a72", ("-device", "pci-serial,chardev=agent"), "console=ttyAMA0"),
}


def default_cmdline(guest: Guest, architecture: str) -> str:
    """Returns the kernel's command line for a guest with no settings."""
    return f"{BOARDS[architecture].kernel_flags} {_COMMON_FLAGS} {guest.cmdline}"


def _why_no_kvm(host: Host, architecture: str) -> str | None:
    if host.os != "Linux" or host.architecture != architecture:
        return f"it is no Linux machine on {architecture}"
    if architecture == "x86_64" and read_facts(host, ["flag:vmx|svm"]).get("flag:vmx|svm") != "yes":
        return "its CPU shows neither vmx nor svm"
    return None if host.shell("[ -c /dev/kvm ] && (: <>/dev/kvm)").ok else "/dev/kvm cannot be opened"


def choose_accelerator(host: Host, guest: Guest, architecture: str) -> str:
    """Returns "kvm" where the plan and the host permit it, else "tcg". Raises InputError if the plan needs KVM."""
    if guest.accel == "tcg":
        return "tcg"
    obstacle = _why_no_kvm(host, architecture)
    if obstacle and guest.accel == "kvm":
        raise InputError(f'the machine that is to run the guest has no KVM: {obstacle}. To emulate, use accel = "tcg".')
    return "tcg" if obstacle else "kvm"


def _escape_commas(text: str) -> str:
    return text.replace(",", ",,")


@dataclass(frozen=True)
class QemuCommand:
    """The part of QEMU's command line that is the same for all guests of a run."""

    guest: Guest
    architecture: str
    # "kvm" or "tcg".
    accel: str
    # "raw" or "qcow2"; "" for a guest without a disk.
    image_format: str
    emulator: Emulator

    @property
    def cpu(self) -> str:
        """The guest's CPU model with its features, for -cpu."""
        default = "host" if self.accel == "kvm" else BOARDS[self.architecture].emulated_cpu
        cpu = self.guest.cpu or default
        if self.architecture != "x86_64" or cpu.split(",")[0] != "host":
            return cpu
        # Else QEMU hides what could not move to another machine, such as the invariant TSC.
        if "migratable" not in cpu:
            cpu += ",migratable=off"
        # An AMD CPU tells its threads from its cores only through this, which `host` leaves out.
        if self.emulator.is_on_amd and self.guest.threads > 1 and "topoext" not in cpu:
            cpu += ",topoext=on"
        return cpu

    def arguments(self, kernel: str, initramfs: str, flags: Sequence[str], shares: Sequence[str]) -> list[str]:
        """Returns the command that boots one guest. The agent is on its input and output, the console on its errors."""
        guest = self.guest
        board = BOARDS[self.architecture]
        cpu = self.cpu
        if self.architecture == "x86_64":
            # Else QEMU lists, on the console's channel, every feature that it does not emulate.
            cpu += ",check=off"
        words = [self.emulator.program, "-accel", self.accel, "-M", board.machine, "-cpu", cpu]
        words += ["-smp", f"{guest.cpus},sockets=1,threads={guest.threads}", "-m", f"{guest.memory >> 20}M"]
        words += ["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]
        words += ["-chardev", "file,id=console,path=/dev/stderr,append=on", "-serial", "chardev:console"]
        words += ["-chardev", "stdio,id=agent,signal=off", *board.agent_port]
        words += ["-kernel", kernel, "-initrd", initramfs, "-append", " ".join(flags)]
        for number, folder in enumerate(shares):
            options = f"path={_escape_commas(folder)},security_model=none,readonly=on,multidevs=remap"
            words += ["-fsdev", f"local,id=share{number},{options}"]
            words += ["-device", f"virtio-9p-pci,fsdev=share{number},mount_tag=share{number}"]
        if guest.image:
            image = _escape_commas(guest.image)
            words += ["-drive", f"file={image},format={self.image_format},if=virtio,snapshot=on"]
        return words
