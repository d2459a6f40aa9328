"""What a guest costs. Each function yields figures for docs/benchmarks.md."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import FOLDER, Figure, run

from kerncost.model.targets import Guest
from kerncost.targets.kernels import find_kernel
from kerncost.targets.qemu.command import QemuCommand, default_cmdline
from kerncost.targets.qemu.cpio import CpioArchive
from kerncost.targets.qemu.emulator import Emulator

ROOT = Path(__file__).parent.parent
POWER_OFF = "#include <sys/reboot.h>\nint main(void) { return reboot(RB_AUTOBOOT); }"


def bare_boot(kernel: Path) -> list[str]:
    """Returns kerncost's QEMU command, with a first process that ends the guest at once."""
    subprocess.run(["cc", "-static", "-x", "c", "-", "-o", FOLDER / "init"], input=POWER_OFF.encode(), check=True)
    archive = CpioArchive()
    guest = Guest()
    archive.add("/init", FOLDER / "init")
    with (FOLDER / "initramfs").open("wb") as file:
        archive.write(file)
    flags = default_cmdline(guest, "x86_64").split()
    command = QemuCommand(guest, "x86_64", "tcg", "", Emulator("qemu-system-x86_64"))
    return command.arguments(str(kernel), str(FOLDER / "initramfs"), flags, [])


def guest_trial() -> Iterator[Figure]:
    """Times a trial in a guest against a bare boot of the same kernel."""
    subprocess.run([ROOT / "scripts/test-kernels", ROOT / "build/kernels", "cloud"], check=True)
    package = str(ROOT / "build/kernels/cloud.deb")
    command = bare_boot(find_kernel(package).image)
    target = {"kind": "qemu", "kernel": package, "accel": "tcg"}
    cpus = os.sched_getaffinity(0)
    # On one CPU, so that guests which boot side by side gain nothing.
    os.sched_setaffinity(0, {max(cpus)})
    bare, trials = [], []
    for _ in range(4):
        for _ in range(4):
            start = time.perf_counter()
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            bare.append(time.perf_counter() - start)
        result = run({"a": {"pti": "on"}, "b": {"pti": "on"}}, [{"use": "getppid"}], target=target, rounds=3)
        # The first round also calibrates.
        trials += [finished.seconds / 2 for finished in result.run.rounds[1:]]
    os.sched_setaffinity(0, cpus)
    ours, theirs = statistics.median(trials), statistics.median(bare)
    measured = f"{ours / theirs:.2f} ({ours:.2f} against {theirs:.2f} s)"
    yield Figure("a guest's trial of getppid over a bare boot", measured, "1.25", ours <= 1.25 * theirs)


BENCHMARKS = [guest_trial]
