"""Boot loaders as other distributions set them up."""

import shutil

import pytest
from scripted_linux import TARGET, boot_default
from support import GETPPID, PTI, cli, run, write_plan

HEADER = 'if [ "${next_entry}" ]; then :; fi\nsource ${prefix}/custom.cfg\n'
# The shape that Ubuntu's 10_linux gives an entry under GRUB_FORCE_PARTUUID.
UBUNTU = """menuentry 'Ubuntu' --class ubuntu {
	recordfail
	if [ "${initrdfail}" = 1 ]; then
		echo	'Trying with an initrd.'
		linux	/boot/vmlinuz-6.1 root=PARTUUID=26f22d2b ro
		initrd	/boot/initrd.img-6.1
	else
		echo	'Trying without an initrd.'
		linux	/boot/vmlinuz-6.1 root=PARTUUID=26f22d2b ro panic=-1
	fi
	initrdfail
}"""
ARCH = """menuentry 'Arch Linux' {
	linux	/vmlinuz-linux root=/dev/sda3
	initrd	/intel-ucode.img /initramfs-linux.img
}"""
KEXEC = """for word; do case $word in --command-line=*) echo "${word#*=}" > /kernel/kexec-loaded;; esac; done
case $* in -e) mv /kernel/kexec-loaded /kernel/kexec-next; shutdown -r now;;
*-l*) echo "$*" > /kernel/last-kexec;; esac"""
LOADER_VARIABLE = "sys/firmware/efi/efivars/{}-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def switch_pti(host, **keys):
    before = host.files()
    assert run(GETPPID, configs=PTI, target=TARGET | keys, rounds=1).findings.complete
    assert host.files() == before


def refusal(**keys):
    return cli("run", write_plan(GETPPID, configs=PTI, target=TARGET | keys), status=2).stderr


@pytest.mark.parametrize(("flags", "has_initrd"), [("ro", True), ("ro panic=-1", False)])
def test_of_ubuntus_two_ways_to_boot_the_one_that_worked_is_copied(linux, flags, has_initrd):
    linux.put({"/boot/grub2/grub.cfg": HEADER + UBUNTU, "/kernel/default-cmdline": f"BOOT_IMAGE=/vmlinuz-6.1 {flags}"})
    boot_default(linux)
    switch_pti(linux)
    entry = linux.text("/kernel/last-entry")
    assert "initrdfail" not in entry
    assert ("initrd\t/boot/initrd.img-6.1" in entry) == has_initrd


def test_a_leftover_initrdfail_is_refused(linux):
    linux.put({"/boot/grub2/grubenv": "initrdfail=1\nprev_entry=0"})
    assert "unset initrdfail" in refusal()


def test_rhel_8_has_its_menu_on_the_efi_partition(linux):
    shutil.move(linux.root / "boot/grub2", linux.root / "redhat")
    (linux.root / "boot/efi/EFI").mkdir(parents=True)
    shutil.move(linux.root / "redhat", linux.root / "boot/efi/EFI")
    (linux.root / "boot/grub2").mkdir()
    (linux.root / "boot/grub2/grubenv").symlink_to("../efi/EFI/redhat/grubenv")
    linux.put({"/sys/firmware/efi/fw_platform_size": "64", "/kernel/menu-folder": "/boot/efi/EFI/redhat"})
    switch_pti(linux)


def test_suse_keeps_the_next_entry_in_a_raw_block_on_btrfs(linux):
    menu = linux.text("/boot/grub2/grub.cfg") + '\nload_env -f "${env_block}"'
    linux.put({"/boot/grub2/grub.cfg": menu, "/boot/grub2/grubenv": "env_block=512+1", "/kernel/fs": "btrfs"})
    linux.put({"/kernel/raw-block": "next_entry=rescue"})
    assert "already chosen the next boot's entry: rescue" in refusal()
    linux.put({"/kernel/raw-block": ""})
    switch_pti(linux)
    assert linux.text("/kernel/raw-block") == ""


@pytest.fixture
def arch(linux):
    files = ("vmlinuz-linux", "intel-ucode.img", "initramfs-linux.img", "initramfs-linux-fallback.img")
    linux.put({f"/boot/{name}": "" for name in files} | {"/proc/sys/kernel/kexec_load_disabled": "0"})
    linux.put({"/boot/grub2/grub.cfg": HEADER + ARCH, "/kernel/default-cmdline": "BOOT_IMAGE=/vmlinuz-linux ro"})
    linux.program({"kexec": KEXEC})
    boot_default(linux)
    return linux


def test_kexec_takes_the_initrd_of_the_running_entry(arch):
    switch_pti(arch, loader="kexec")
    assert arch.text("/kernel/last-kexec").endswith("--initrd=/boot/initramfs-linux.img")


def test_kexec_is_refused_where_the_initrd_is_not_known(arch):
    (arch.root / "boot/grub2/grub.cfg").unlink()
    assert "cannot tell which initrd" in refusal(loader="kexec")


@pytest.mark.parametrize("name", ["Arch.conf", "arch+3.conf", "Arch+2-1.conf"])
def test_systemd_boot_names_an_entry_in_lower_case_and_without_its_counter(linux, name):
    for variable, value in (("LoaderInfo", "systemd-boot 257"), ("LoaderEntrySelected", "arch.conf")):
        (path := linux.root / LOADER_VARIABLE.format(variable)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\6\0\0\0" + f"{value}\0".encode("utf-16-le"))
    linux.program({"bootctl": "echo /boot"})
    # Another hazard, so that the run stops once all are known.
    linux.put({f"/boot/loader/entries/{name}": "linux /vmlinuz-linux", "/kernel/free": "12"})
    assert refusal().splitlines()[1:] == ["error:   /boot is full: it has 12KiB free, and 1MiB are needed"]
