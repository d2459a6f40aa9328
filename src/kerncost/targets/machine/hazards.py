"""Finds what would keep a machine from coming back after a reboot: passphrases, signature checks, full disks."""

import math
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from kerncost.formats.quantities import format_size
from kerncost.settings.host import Host, read_host_file

_KIB = 1 << 10
_MIB = 1 << 20
_PRINT_ENCRYPTED_DISKS = {
    # Swap has a one-time key, for which nobody is asked.
    "FreeBSD": "geli list | awk '/^Geom name:/ { name = $3 } /^Flags:/ && !/ONETIME/ { print name }' | grep .",
    "DragonFly": "dmsetup table | grep -w crypt",
    "OpenBSD": "bioctl softraid0 | grep -w CRYPTO",
}
_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
# shim sets this after `mokutil --disable-validation`.
_SHIM_INSECURE = "/sys/firmware/efi/efivars/MokSBStateRT-605dab50-e046-4300-abb6-3dd810dd8b23"


class Hazard(NamedTuple):
    """A reason not to change or reboot a machine."""

    text: str
    # The word that overrules it in the target's `despite`; "" if nothing does.
    code: str = ""


def free_bytes(host: Host, folder: str) -> int | None:
    """Returns the free space in a folder's file system, or None if df does not tell."""
    ok, text = host.shell(f"df -Pk {shlex.quote(folder)} 2>/dev/null || df -k {shlex.quote(folder)}")
    match = re.search(r"(-?\d+)\s+\d+%", text) if ok else None
    return int(match[1]) * _KIB if match else None


def disk_space_hazards(host: Host, folder: str, needed: int) -> Iterator[Hazard]:
    """Yields a hazard if a folder has less than `needed` bytes free."""
    free = free_bytes(host, folder)
    if free is not None and free < needed:
        needed_size = format_size(math.ceil(needed / _MIB) * _MIB)
        yield Hazard(f"{folder} is full: it has {format_size(max(free, 0))} free, and {needed_size} are needed")


def _bsd_passphrase_prompts(host: Host) -> Iterator[str]:
    ok, disks = host.shell(f"{{ {_PRINT_ENCRYPTED_DISKS.get(host.os, 'false')}; }} 2>/dev/null")
    if ok:
        yield f"{disks.splitlines()[0].strip()} may ask for a passphrase"


def _read_crypttab(host: Host) -> dict[str, tuple[str, str]]:
    """Returns the key file and the options of each disk in /etc/crypttab, with "" for a missing one."""
    disks = {}
    for line in read_host_file(host, "/etc/crypttab").splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            name, _device, key_file, options, *_ = [*line.split(), "", "", ""]
            disks[name] = (key_file, options)
    return disks


def _linux_passphrase_prompts(host: Host) -> Iterator[str]:
    devices = [f"/sys/block/{name}/dm" for name in host.list_folder("/sys/block") if name.startswith("dm-")]
    facts = host.read([f"{device}/{name}" for device in devices for name in ("uuid", "name")])
    crypttab = _read_crypttab(host)
    for device in devices:
        if not re.match("CRYPT-(?!VERITY|INTEGRITY)", facts.get(f"{device}/uuid", "")):
            continue
        name = facts.get(f"{device}/name", device)
        key_file, options = crypttab.get(name, ("", ""))
        if "tpm2" in options:
            yield f"{name} is sealed to the TPM, which may refuse another command line or kernel"
        elif key_file in ("", "none", "-") and {"noauto", "nofail"}.isdisjoint(options.split(",")):
            yield f"{name} will ask for its passphrase"


def is_on_encrypted_disk(host: Host, folder: str) -> bool:
    """True if any of the block devices under a folder of a Linux machine is encrypted."""
    layers = host.shell(
        'lsblk -nsro TYPE "$(findmnt -nvo SOURCE -T "$FOLDER" | tail -n 1)" 2>/dev/null', {"FOLDER": folder}
    )
    return "crypt" in layers.text.split()


def encryption_hazards(host: Host, kernel_folder: str) -> Iterator[Hazard]:
    """Yields a hazard for each encrypted disk at which a boot may stop and wait for a passphrase."""
    prompts = _linux_passphrase_prompts(host) if host.os == "Linux" else _bsd_passphrase_prompts(host)
    for prompt in prompts:
        yield Hazard(f"the encrypted disk {prompt}", "encrypted_disk")
    # A key file does not help the loader, since that is inside the initrd. And every run ends with a real reboot.
    if host.os == "Linux" and is_on_encrypted_disk(host, kernel_folder):
        yield Hazard(f"{kernel_folder} is encrypted, so the boot loader will ask for a passphrase", "encrypted_disk")


def _is_efi_flag_set(host: Host, path: str) -> bool:
    # An EFI variable reads as four bytes of attributes, then its value.
    return read_host_file(host, path).endswith("\x01")


def signature_hazards(host: Host, *, by_kexec: bool) -> Iterator[Hazard]:
    """Yields a hazard if lockdown or Secure Boot would refuse a kernel that is not signed with a trusted key."""
    consequence = "so a kernel boots only if it is signed with a key that this machine trusts"
    if by_kexec:
        if mode := re.search(r"\[(integrity|confidentiality)\]", read_host_file(host, "/sys/kernel/security/lockdown")):
            yield Hazard(f"the running kernel is locked down ({mode[1]}), {consequence}", "secure_boot")
    elif _is_efi_flag_set(host, _SECURE_BOOT) and not _is_efi_flag_set(host, _SHIM_INSECURE):
        yield Hazard(f"Secure Boot is on, {consequence}", "secure_boot")
