"""What must stop a Linux machine's first reboot."""

import json

import pytest
from scripted import image_for
from scripted_linux import TARGET
from support import GETPPID, PTI, cli, run, write_plan

EFI = "/sys/firmware/efi/efivars"
SECURE_BOOT = f"{EFI}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
# systemd 257, as in a Debian 13 guest.
LOGINCTL = """case $1:$2 in
list-sessions:*) printf '%s\\n' '1 1000 operator - 612 user    - no -' '2 1001 nightly  - 620 manager - no -' \\
'3 1002 gone     - 700 user    - no -';;
*:1) printf 'Name=operator\\nClass=user\\nState=active\\n';;
*:2) printf 'Name=nightly\\nClass=manager\\nState=active\\n';;
*:3) printf 'Name=gone\\nClass=user\\nState=closing\\n';;
esac"""


def refusal(host, configs=PTI, **keys):
    before = host.files()
    errors = cli("run", write_plan(GETPPID, configs=configs, target=TARGET | keys), status=2).stderr
    assert (host.boots, host.files()) == (0, before)
    return errors


def with_kexec(host):
    host.program({"kexec": "true"})
    host.put({"/boot/vmlinuz-6.1": "", "/proc/sys/kernel/kexec_load_disabled": "0"})


@pytest.mark.parametrize("loader", ["grub", "kexec"])
def test_an_encrypted_boot_folder_is_a_hazard_even_with_a_key_file(linux, loader):
    with_kexec(linux)
    linux.put({"/sys/block/dm-0/dm/uuid": "CRYPT-LUKS1-0123-root", "/sys/block/dm-0/dm/name": "root"})
    linux.put({"/etc/crypttab": "root UUID=0 /etc/key luks", "/kernel/block-types": "lvm\ncrypt\npart\ndisk"})
    linux.put({"/kernel/layers": "cryptodisk\nluks\ngcry_rijndael"})
    errors = refusal(linux, loader=loader)
    assert '/boot is encrypted, so the boot loader will ask for a passphrase (despite = ["encrypted_disk"]' in errors
    assert "kexec" not in errors


def test_guests_are_found_by_any_of_their_names(linux):
    names = ["VBoxHeadless", "cloud-hyperviso", "crosvm", "firecracker", "kvm", "systemd-nspawn"]
    linux.put({"/kernel/ps": "\n".join([*names, "kworker/R-kvm-irqfd-cleanup", "kvm-irqfd-clean"])})
    assert f"it runs guests or containers: {', '.join(names)} (" in refusal(linux)


def test_a_guest_is_found_by_its_kvm_descriptor(linux):
    linux.put({"/proc/812/comm": "my-vmm", "/proc/812/fd/0": ""})
    (linux.root / "proc/812/fd/9").symlink_to("anon_inode:kvm-vm")
    assert "it runs guests or containers: my-vmm (" in refusal(linux)


def test_logins_are_found_without_utmp(linux):
    linux.program({"loginctl": LOGINCTL})
    assert "others are logged in: operator (" in refusal(linux)


def test_a_program_that_blocks_shutdowns_is_a_hazard(linux):
    inhibitors = [
        ["shutdown:sleep", "APT", "APT is installing or removing packages", "block", 0, 901],
        ["shutdown", "Unattended Upgrades Shutdown", "Stop ongoing upgrades", "delay", 0, 502],
        ["handle-power-key", "operator", "GNOME handling keypresses", "block", 1000, 1200],
    ]
    # `busctl --json=short` of systemd 257.
    linux.program({"busctl": f"echo '{json.dumps({'type': 'a(ssssuu)', 'data': [inhibitors]})}'"})
    assert 'shut down: APT (APT is installing or removing packages) (despite = ["inhibitors"]' in refusal(linux)


def new_kernel():
    return {"a": {}, "b": {"kernel": image_for("aarch64", "Linux version 6.9 #1 SMP")}}


def test_secure_boot_is_a_hazard_only_for_another_kernel(linux):
    (linux.root / EFI[1:]).mkdir(parents=True)
    (linux.root / SECURE_BOOT[1:]).write_bytes(b"\6\0\0\0\1")
    errors = refusal(linux, new_kernel(), allow=["reboot", "install"])
    assert "Secure Boot is on" in errors
    assert 'despite = ["secure_boot"]' in errors
    assert run(GETPPID, configs=PTI, target=TARGET, rounds=1).findings.complete


def test_lockdown_is_a_hazard_for_another_kernel_by_kexec(linux):
    with_kexec(linux)
    linux.put({"/sys/kernel/security/lockdown": "none [integrity] confidentiality"})
    assert "locked down (integrity)" in refusal(linux, new_kernel(), allow=["reboot", "install"], loader="kexec")


def test_a_home_that_allows_no_programs_is_named(linux):
    linux.sh("rm -r /root/.cache")
    linux.program({"chmod": ""})
    errors = cli("status", "plan.toml", status=3).stderr
    assert "noexec" in errors
    assert "XDG_CACHE_HOME" in errors
