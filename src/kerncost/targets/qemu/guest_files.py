"""What a guest has besides its kernel: the agent, programs, shared folders and a disk."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kerncost.errors import InputError
from kerncost.model.targets import Guest
from kerncost.secrecy import environment_for_others
from kerncost.settings.host import RefusedError, text_of
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.local import agent_program
from kerncost.targets.kernels import Kernel
from kerncost.targets.qemu.cpio import CpioArchive

HOME = "/.kerncost"
BUILD = f"{HOME}/build"
# Programs are found only here unless the plan names them, so nothing comes from a home folder unasked.
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SHARING = ("virtio_pci", "9pnet_virtio", "9p")
_DISK = ("virtio_pci", "virtio_blk", "crc32c_generic", "ext4")
_SHARE_OPTIONS = "trans=virtio,version=9p2000.L,cache=loose,msize=262144"
_NEW_ROOT = "/.root"
_ETC = {
    "passwd": "root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "group": "root:x:0:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost\n::1 localhost\n",
}


def _needed_by(program: Path) -> Iterator[Path]:
    """A script's interpreter, or a program's libraries."""
    with program.open("rb") as file:
        start = file.readline(256)
    if start.startswith(b"#!"):
        for word in os.fsdecode(start[2:]).split()[:2]:
            if found := shutil.which(word, path=_SYSTEM_PATH):
                yield from (Path(found), *_needed_by(Path(found)))
    elif shutil.which("ldd"):
        listing = subprocess.run(
            ["ldd", program], capture_output=True, text=True, errors="replace", env=environment_for_others()
        ).stdout
        yield from map(Path, re.findall(r"(/.*?) \(0x", listing))


def _fits(folders: Iterable[str], room: int) -> bool:
    for parent, _, names in (step for folder in folders for step in os.walk(folder)):
        if (room := room - sum(os.lstat(os.path.join(parent, name)).st_size + 4096 for name in names)) < 0:
            return False
    return True


class GuestFiles:
    """A guest's initramfs, and the steps that set it up after the boot."""

    def __init__(
        self, guest: Guest, kernel: Kernel, command_lines: Sequence[str], libc: bool, is_local: bool, qemu_has_9p: bool
    ) -> None:
        """`command_lines` are what the guest will run, and `is_local` whether QEMU runs on the controller."""
        self._guest, self.archive = guest, CpioArchive()
        if kernel.why_without_modules and (guest.modules or guest.share or guest.image):
            raise InputError(kernel.why_without_modules)
        for name in (name for name in guest.modules if not kernel.offers(name)):
            raise InputError(f"{kernel.image} has no module named {name}")
        for folder in (folder for folder in guest.share if is_local and not os.path.isdir(folder)):
            raise InputError(f"{folder} cannot be shared: it is no folder")
        # Without 9p the guest gets copies, which live in its memory.
        has_9p = qemu_has_9p and kernel.offers("9p")
        copies = is_local and not guest.image and not has_9p and _fits(guest.share, guest.memory // 4)
        self.shares: Sequence[str] = () if copies else guest.share
        if self.shares and not qemu_has_9p:
            raise InputError(
                "this QEMU is built without 9p. Shared folders are then copied, which takes a guest on the controller, "
                "no `image`, and room in a quarter of its memory. Use another QEMU, or name single `programs`."
            )
        if self.shares and kernel.modules and not kernel.offers("9p"):
            raise InputError(
                f"{kernel.image.name} has no 9p, and the shared folders cannot be copied into a quarter of the "
                "guest's memory. Use a kernel with 9p, such as Debian's generic one; or name single `programs`."
            )
        self._modules = kernel.loadable([*_SHARING * bool(self.shares), *_DISK * bool(guest.image), *guest.modules])
        for name, content in self._modules.items():
            self.archive.add(f"{HOME}/{name}.ko", content)
        self.archive.add("/tmp", b"", stat.S_IFDIR | 0o1777)
        self._add_agent(libc)
        if not guest.image and not guest.agent:
            self._add_programs(command_lines)
        for folder in guest.share if copies else ():
            self.archive.copy_tree(Path(folder))

    def add_build(self, folder: Path) -> None:
        """Programs that were built for this guest, with the system's libraries that they need."""
        if not _fits([str(folder)], self._guest.memory // 4):
            raise InputError("the build does not fit into a quarter of the guest's memory. Name its `outputs`.")
        self.archive.copy_tree(folder, BUILD)
        programs = (path for path in folder.rglob("*") if path.is_file() and os.access(path, os.X_OK))
        for needed in (needed for program in programs for needed in _needed_by(program) if not self._guest.image):
            if not needed.resolve().is_relative_to(folder.resolve()):
                self.archive.copy(needed)

    def _copy_needs(self, program: Path) -> None:
        for needed in _needed_by(program):
            self.archive.copy(needed)

    def _add_agent(self, libc: bool) -> None:
        agent = Path(self._guest.agent or agent_program())
        self.archive.add_link("/init", f"{HOME}/kerncost-agent")
        for suffix in ("", "-libc")[: 1 + libc]:
            if (program := agent.with_name(agent.name + suffix)).exists() or not suffix:
                self.archive.add(f"{HOME}/kerncost-agent{suffix}", program)
                self._copy_needs(program)

    def _add_programs(self, command_lines: Sequence[str]) -> None:
        words = {word for line in command_lines for word in re.findall(r"[\w.+/-]+", line)}
        for word in sorted(words | ({"/bin/sh"} if command_lines else set())):
            found = shutil.which(word, path=_SYSTEM_PATH)
            if found and os.path.dirname(found) in _SYSTEM_PATH.split(":"):
                self.archive.copy(Path(found))
                self._copy_needs(Path(found))
        for name in self._guest.programs:
            if not (found := shutil.which(name)):
                raise InputError(f"the guest is to have the program {name}, which this machine does not have")
            self.archive.add_link(
                f"{HOME}/bin/{os.path.basename(name)}", str(self.archive.copy(Path(found).absolute()))
            )
            self._copy_needs(Path(found))
        for name, text in _ETC.items():
            self.archive.add(f"/etc/{name}", text.encode(), stat.S_IFREG | 0o644)
        if command_lines or self._guest.programs:
            self.archive.copy(Path("/etc/ld.so.cache"))
        if "/usr" in self._guest.share:
            self.archive.copy_tree(Path("/etc/alternatives"))
            for top in ("bin", "sbin", "lib", "lib64"):
                self.archive.copy(Path("/", top))

    def _mount_disk(self, agent: Agent) -> None:
        kinds = [line.strip() for line in text_of(agent, "/proc/filesystems").splitlines() if "nodev" not in line]
        for device in (name for name in agent.names_in("/sys/class/block") if name.startswith("vda")):
            for kind in kinds:
                with suppress(RefusedError):
                    agent.furnish("mount", _NEW_ROOT, source=f"/dev/{device}", type=kind)
                    if {"usr", "bin"} & set(agent.names_in(_NEW_ROOT)):
                        return
                    agent.furnish("unmount", _NEW_ROOT)
        known = ", ".join(kinds) or "none"
        raise RefusedError(
            f"the image has no root file system of a kind that the kernel reads ({known}); see `modules`"
        )

    def install(self, agent: Agent) -> None:
        """In a guest that has just come up."""
        for name in self._modules:
            agent.furnish("module", f"{HOME}/{name}.ko")
        root = _NEW_ROOT if self._guest.image else ""
        if root:
            self._mount_disk(agent)
            for folder in ("/proc", "/sys", "/dev", HOME):
                agent.furnish("bind", root + folder, source=folder)
        for number, folder in enumerate(self.shares):
            try:
                agent.furnish("share", root + folder, source=f"share{number}", type="9p", options=_SHARE_OPTIONS)
            except RefusedError as error:
                raise RefusedError(f"{error}. Sharing takes a kernel with 9p over virtio") from None
        if root:
            agent.furnish("root", root)
