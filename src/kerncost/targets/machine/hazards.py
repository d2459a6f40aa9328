"""What would strand a machine that is rebooted."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from kerncost.formats.quantities import format_size
from kerncost.settings.host import Host, text_of

# For an entry and its backups. A kernel that is installed needs room for itself on top.
ROOM_FOR_AN_ENTRY = 1 << 20
_ENCRYPTED = {
    # Swap has a one-time key, for which nobody is asked.
    "FreeBSD": "geli list | awk '/^Geom name:/ { name = $3 } /^Flags:/ && !/ONETIME/ { print name }' | grep .",
    "DragonFly": "dmsetup table | grep -w crypt",
    "OpenBSD": "bioctl softraid0 | grep -w CRYPTO",
}
_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
# shim sets this after `mokutil --disable-validation`.
_SHIM_INSECURE = "/sys/firmware/efi/efivars/MokSBStateRT-605dab50-e046-4300-abb6-3dd810dd8b23"


class Hazard(NamedTuple):
    # The word that overrules it in `despite`; none if nothing does.
    code: str
    text: str


def _locked_disks(host: Host) -> Iterator[str]:
    if host.os != "Linux":
        if (found := host.shell(f"{{ {_ENCRYPTED.get(host.os, 'false')}; }} 2>/dev/null")).ok:
            yield f"{found.text.splitlines()[0].strip()} may ask for a passphrase"
        return
    blocks = [f"/sys/block/{name}/dm" for name in host.names_in("/sys/block") if name.startswith("dm-")]
    facts = host.read([f"{block}/{name}" for block in blocks for name in ("uuid", "name")])
    rows = [line.split() for line in text_of(host, "/etc/crypttab").splitlines() if not line.lstrip().startswith("#")]
    table = {row[0]: [*row[2:], "", ""] for row in rows if row}
    for block in blocks:
        if re.match("CRYPT-(?!VERITY|INTEGRITY)", facts.get(f"{block}/uuid", "")):
            name = facts.get(f"{block}/name", block)
            key, options, *_ = table.get(name, ["", ""])
            if "tpm2" in options:
                yield f"{name} is sealed to the TPM, which may refuse another command line or kernel"
            elif key in ("", "none", "-") and not {"noauto", "nofail"} & set(options.split(",")):
                yield f"{name} will ask for its passphrase"


def free_bytes(host: Host, folder: str) -> int | None:
    ok, text = host.shell(f"df -Pk {shlex.quote(folder)} 2>/dev/null || df -k {shlex.quote(folder)}")
    match = re.search(r"(-?\d+)\s+\d+%", text) if ok else None
    return int(match[1]) * 1024 if match else None


def lack_of_room(host: Host, folder: str, needed: int) -> Iterator[Hazard]:
    free = free_bytes(host, folder)
    if free is not None and free < needed:
        sizes = f"{format_size(max(free, 0) >> 10 << 10)} free, and {format_size(-(-needed >> 20) << 20)} are needed"
        yield Hazard("", f"{folder} is full: it has {sizes}")


def is_on_encrypted_disk(host: Host, folder: str) -> bool:
    """True if any of the block devices under a folder of Linux is encrypted."""
    layers = host.shell(
        'lsblk -nsro TYPE "$(findmnt -nvo SOURCE -T "$FOLDER" | tail -n 1)" 2>/dev/null', {"FOLDER": folder}
    )
    return "crypt" in layers.text.split()


def encrypted_disks(host: Host, kernel_folder: str) -> Iterator[Hazard]:
    for text in _locked_disks(host):
        yield Hazard("encrypted_disk", f"the encrypted disk {text}")
    # A key file does not help the loader, since that is inside the initrd. And every run ends with a real reboot.
    if host.os == "Linux" and is_on_encrypted_disk(host, kernel_folder):
        yield Hazard("encrypted_disk", f"{kernel_folder} is encrypted, so the boot loader will ask for a passphrase")


def signature_checks(host: Host, *, by_kexec: bool) -> Iterator[Hazard]:
    """What would refuse a kernel that is not signed with a key which the machine trusts."""
    advice = "so a kernel boots only if it is signed with a key that this machine trusts"
    if by_kexec:
        if mode := re.search(r"\[(integrity|confidentiality)\]", text_of(host, "/sys/kernel/security/lockdown")):
            yield Hazard("secure_boot", f"the running kernel is locked down ({mode[1]}), {advice}")
    # An EFI variable reads as four bytes of attributes, then its value.
    elif text_of(host, _SECURE_BOOT).endswith("\x01") and not text_of(host, _SHIM_INSECURE).endswith("\x01"):
        yield Hazard("secure_boot", f"Secure Boot is on, {advice}")
