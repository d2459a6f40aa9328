"""A stand-in lab machine: the image of scripts/lab-image under emulation, reached through a port on loopback."""

import subprocess
import sys
from pathlib import Path

from support import GETPPID, ROOT, cli, eventually, free_port, missing, need, write, write_plan

SPECTRE_V2 = "/sys/devices/system/cpu/vulnerabilities/spectre_v2"
IS_PROTECTED = f"grep -q ^Mitigation {SPECTRE_V2} && ! grep -q kerncost /proc/cmdline && echo protected"
# Emulated page table isolation makes a boot several times slower, so only one kind has a CPU that needs it.
CPUS = {"own": "Nehalem", "trixie": "qemu64", "hardened": "qemu64"}
# Each one's code, and the variables that it starts with.
FIRMWARE = {"uefi": ("OVMF_CODE_4M.fd", "OVMF_VARS_4M.fd"), "secure": ("OVMF_CODE_4M.secboot.fd", "OVMF_VARS_4M.ms.fd")}
BOOT_SECONDS = 300
RESET = """import socket, sys, time
monitor = socket.socket(socket.AF_UNIX)
monitor.connect(sys.argv[1])
monitor.send(b"system_reset\\n")
time.sleep(1)"""
BOOT_FILES = "/boot /etc /efi"


class LabMachine:
    def __init__(self, folder, kind, firmware):
        self.folder, port, image = folder, free_port(), ROOT / "build" / f"lab-{kind}"
        if not (image / "ready").exists():
            missing(f"`make build/lab-{kind}/ready` has not built the machine's disk")
        flash = []
        if firmware in FIRMWARE:
            code, variables = (Path("/usr/share/OVMF", name) for name in FIRMWARE[firmware])
            write(folder / "variables.fd", variables.read_bytes())
            flash = (
                ["-M", "q35,smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on"]
                if firmware == "secure"
                else ["-M", "q35"]
            )
            flash += ["-drive", f"if=pflash,format=raw,readonly=on,file={code}"]
            flash += ["-drive", "if=pflash,format=raw,file=variables.fd"]
        write(folder / "known_hosts", f"[127.0.0.1]:{port} {(image / 'host-key.pub').read_text()}")
        write(
            folder / "ssh_config",
            f"HostName 127.0.0.1\nPort {port}\nIdentityFile {image}/key\nUserKnownHostsFile {folder}/known_hosts\n",
        )
        options = (
            f"-accel tcg -cpu {CPUS[kind]} -m 1536 -nodefaults -display none -serial file:console "
            f"-monitor unix:monitor,server,nowait -drive file={image}/disk.raw,format=raw,if=none,id=disk,snapshot=on "
            "-device nvme,drive=disk,serial=lab "
            f"-netdev user,id=n,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22 -device virtio-net-pci,netdev=n,romfile="
        )
        self._qemu = subprocess.Popen([need("qemu-system-x86_64"), *options.split(), *flash], cwd=folder)

    def stop(self):
        self._qemu.kill()
        self._qemu.wait()

    def attempt(self, line, data=b""):
        """None while the machine is down."""
        options = [
            "-F",
            self.folder / "ssh_config",
            "-o",
            "BatchMode=yes",
            "-o",
            "ConnectTimeout=40",
            "-o",
            "ServerAliveInterval=10",
        ]
        done = subprocess.run(["ssh", *options, "root@lab", line], input=data, capture_output=True)
        return None if done.returncode == 255 else (done.stdout + done.stderr).decode()

    def sh(self, line, data=b""):
        return eventually(lambda: (text := self.attempt(line, data)) is not None and [text], BOOT_SECONDS, 2)[0]

    def state(self, folders=f"{BOOT_FILES} /lib/modules/"):
        """What a run must leave as it was."""
        files = f"find {folders} -type f -exec md5sum {{}} + ; find {folders} ! -type f"
        return sorted(self.sh(f"{files}; cat /proc/cmdline /sys/devices/system/cpu/vulnerabilities/*").splitlines())

    def await_default(self, seconds):
        """Waits until the machine is protected, and no run has anything left on it."""
        is_restored = f"[ ! -e /var/lib/kerncost/rescue ] && {IS_PROTECTED}"
        eventually(lambda: self.attempt(is_restored) == "protected\n", seconds, 5)

    def target(self, **keys):
        return {
            "kind": "ssh",
            "host": "tester@lab",
            "ssh_config": f"{self.folder}/ssh_config",
            "allow": ["reboot", "runtime"],
            "reset": [sys.executable, "-c", RESET, f"{self.folder}/monitor"],
            "console": f"tail -n 0 -f {self.folder}/console",
            "boot_timeout": BOOT_SECONDS,
            "settle": 0,
        } | keys

    def enroll(self):
        cli("enroll", write_plan(GETPPID, target=self.target()))
