"""What a guest has besides its kernel: the agent, programs, shared folders and a disk."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kerncost.errors import InputError
from kerncost.model.targets import Guest
from kerncost.processes import run_program
from kerncost.settings.host import RefusedError, read_host_file
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.local import agent_program
from kerncost.targets.kernels import Kernel
from kerncost.targets.qemu.cpio import CpioArchive

# The folder in a guest for the agent, the modules and the plan's programs.
_HOME = "/.kerncost"
# Where a guest has the programs that were built for it.
GUEST_BUILD_FOLDER = f"{_HOME}/build"
# Programs are found only here unless the plan names them, so nothing comes from a home folder unasked.
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SHARE_MODULES = ("virtio_pci", "9pnet_virtio", "9p")
_DISK_MODULES = ("virtio_pci", "virtio_blk", "crc32c_generic", "ext4")
_SHARE_OPTIONS = "trans=virtio,version=9p2000.L,cache=loose,msize=262144"
_DISK_MOUNT_POINT = "/.root"
_ETC_FILES = {
    "passwd": "root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "group": "root:x:0:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost\n::1 localhost\n",
}


def _dependencies(program: Path) -> Iterator[Path]:
    """Yields the files that a program needs to run: a script's interpreter, or a binary's libraries."""
    with program.open("rb") as file:
        first_line = file.readline(256)
    if first_line.startswith(b"#!"):
        # Two words, as in: /usr/bin/env python3.
        for word in os.fsdecode(first_line[2:]).split()[:2]:
            if interpreter := shutil.which(word, path=_SYSTEM_PATH):
                yield Path(interpreter)
                yield from _dependencies(Path(interpreter))
    elif shutil.which("ldd"):
        listing = run_program(["ldd", program]).stdout.decode(errors="replace")
        yield from map(Path, re.findall(r"(/.*?) \(0x", listing))


def _fits_in_memory(folders: Iterable[str], guest: Guest) -> bool:
    """True if copies of the folders take no more than a quarter of the guest's memory."""
    size = 0
    for folder in folders:
        for parent, _, names in os.walk(folder):
            # Each file may waste up to a page.
            size += sum(os.lstat(os.path.join(parent, name)).st_size + 4096 for name in names)
            if size > guest.memory // 4:
                return False
    return True


def _require_modules(guest: Guest, kernel: Kernel) -> None:
    if kernel.why_without_modules and (guest.modules or guest.share or guest.image):
        raise InputError(kernel.why_without_modules)
    for name in guest.modules:
        if not kernel.has_module(name):
            raise InputError(f"{kernel.image} has no module named {name}")


def _must_copy_shares(guest: Guest, kernel: Kernel, is_local: bool, qemu_has_9p: bool) -> bool:
    """True if the guest gets copies of its shared folders, for lack of 9p. Raises InputError if neither way works."""
    if not guest.share:
        return False
    if is_local:
        for folder in guest.share:
            if not os.path.isdir(folder):
                raise InputError(f"{folder} cannot be shared: it is no folder")
    if qemu_has_9p and kernel.has_module("9p"):
        return False
    if is_local and not guest.image and _fits_in_memory(guest.share, guest):
        return True
    if not qemu_has_9p:
        raise InputError(
            "this QEMU is built without 9p. Shared folders are then copied, which takes a guest on the controller, "
            "no `image`, and room in a quarter of its memory. Use another QEMU, or name single `programs`."
        )
    if kernel.modules:
        raise InputError(
            f"{kernel.image.name} has no 9p, and the shared folders cannot be copied into a quarter of the "
            "guest's memory. Use a kernel with 9p, such as Debian's generic one; or name single `programs`."
        )
    # A bare image does not tell what is built in, so 9p is worth a try.
    return False


class GuestFiles:
    """A guest's initramfs, and the steps that load its modules and mount its disk and shares after the boot."""

    def __init__(
        self, guest: Guest, kernel: Kernel, command_lines: Sequence[str], libc: bool, is_local: bool, qemu_has_9p: bool
    ) -> None:
        """Collects the files in `archive`.

        `command_lines` are what the guest will run, `libc` is whether it needs the agent that is linked with libc,
        and `is_local` whether QEMU runs on the controller.
        """
        self._guest = guest
        self.archive = CpioArchive()
        _require_modules(guest, kernel)
        copies_shares = _must_copy_shares(guest, kernel, is_local, qemu_has_9p)
        # The folders that QEMU shares over 9p.
        self.shares: Sequence[str] = () if copies_shares else guest.share
        self._module_names = self._add_modules(kernel)
        self.archive.add("/tmp", b"", stat.S_IFDIR | 0o1777)
        self._add_agent(libc)
        if not guest.image and not guest.agent:
            self._add_programs(command_lines)
            self._add_system_files(has_programs=bool(command_lines or guest.programs))
        if copies_shares:
            for folder in guest.share:
                self.archive.copy_tree(Path(folder))

    def _add_modules(self, kernel: Kernel) -> list[str]:
        """Adds the modules that the guest needs, and returns their names in the order to load them."""
        names: list[str] = []
        if self.shares:
            names += _SHARE_MODULES
        if self._guest.image:
            names += _DISK_MODULES
        modules = kernel.read_modules([*names, *self._guest.modules])
        for name, content in modules.items():
            self.archive.add(f"{_HOME}/{name}.ko", content)
        return list(modules)

    def _add_dependencies(self, program: Path) -> None:
        for dependency in _dependencies(program):
            self.archive.copy(dependency)

    def _add_agent(self, libc: bool) -> None:
        agent = Path(self._guest.agent or agent_program())
        self.archive.add_link("/init", f"{_HOME}/kerncost-agent")
        self.archive.add(f"{_HOME}/kerncost-agent", agent)
        self._add_dependencies(agent)
        libc_agent = agent.with_name(f"{agent.name}-libc")
        if libc and libc_agent.exists():
            self.archive.add(f"{_HOME}/kerncost-agent-libc", libc_agent)
            self._add_dependencies(libc_agent)

    def _add_programs(self, command_lines: Sequence[str]) -> None:
        """Adds the system's programs that the command lines mention, and those that the plan names."""
        words = {word for line in command_lines for word in re.findall(r"[\w.+/-]+", line)}
        if command_lines:
            words.add("/bin/sh")
        for word in sorted(words):
            program = shutil.which(word, path=_SYSTEM_PATH)
            if program and os.path.dirname(program) in _SYSTEM_PATH.split(":"):
                self.archive.copy(Path(program))
                self._add_dependencies(Path(program))
        for name in self._guest.programs:
            if not (program := shutil.which(name)):
                raise InputError(f"the guest is to have the program {name}, which this machine does not have")
            copy = self.archive.copy(Path(program).absolute())
            self.archive.add_link(f"{_HOME}/bin/{os.path.basename(name)}", str(copy))
            self._add_dependencies(Path(program))

    def _add_system_files(self, *, has_programs: bool) -> None:
        """Adds what programs expect in /etc, and the links that lead into a shared /usr."""
        for name, text in _ETC_FILES.items():
            self.archive.add(f"/etc/{name}", text.encode(), stat.S_IFREG | 0o644)
        if has_programs:
            self.archive.copy(Path("/etc/ld.so.cache"))
        if "/usr" in self._guest.share:
            self.archive.copy_tree(Path("/etc/alternatives"))
            for folder in ("/bin", "/sbin", "/lib", "/lib64"):
                self.archive.copy(Path(folder))

    def add_build(self, folder: Path) -> None:
        """Adds programs that were built for this guest, with the system's libraries that they need."""
        if not _fits_in_memory([str(folder)], self._guest):
            raise InputError("the build does not fit into a quarter of the guest's memory. Name its `outputs`.")
        self.archive.copy_tree(folder, GUEST_BUILD_FOLDER)
        if self._guest.image:
            # The disk has libraries of its own.
            return
        programs = (path for path in folder.rglob("*") if path.is_file() and os.access(path, os.X_OK))
        for program in programs:
            for dependency in _dependencies(program):
                if not dependency.resolve().is_relative_to(folder.resolve()):
                    self.archive.copy(dependency)

    def _mount_disk(self, agent: Agent) -> None:
        """Tries each partition with each kind of file system, until one looks like a root."""
        kinds = [
            line.strip() for line in read_host_file(agent, "/proc/filesystems").splitlines() if "nodev" not in line
        ]
        devices = [name for name in agent.list_folder("/sys/class/block") if name.startswith("vda")]
        for device in devices:
            for kind in kinds:
                with suppress(RefusedError):
                    agent.set_up_guest("mount", _DISK_MOUNT_POINT, source=f"/dev/{device}", type=kind)
                    if {"usr", "bin"} & set(agent.list_folder(_DISK_MOUNT_POINT)):
                        return
                    agent.set_up_guest("unmount", _DISK_MOUNT_POINT)
        raise RefusedError(
            f"the image has no root file system of a kind that the kernel reads ({', '.join(kinds) or 'none'}). "
            "Add its driver to the target's `modules`"
        )

    def set_up(self, agent: Agent) -> None:
        """Loads the modules in a guest that has just booted, mounts its shares, and makes its disk the root."""
        for name in self._module_names:
            agent.set_up_guest("module", f"{_HOME}/{name}.ko")
        root = _DISK_MOUNT_POINT if self._guest.image else ""
        if root:
            self._mount_disk(agent)
            for folder in ("/proc", "/sys", "/dev", _HOME):
                agent.set_up_guest("bind", root + folder, source=folder)
        for number, folder in enumerate(self.shares):
            try:
                agent.set_up_guest("share", root + folder, source=f"share{number}", type="9p", options=_SHARE_OPTIONS)
            except RefusedError as error:
                raise RefusedError(f"{error}. Sharing takes a kernel with 9p over virtio") from None
        if root:
            agent.set_up_guest("root", root)
