"""A scripted Linux server: arm64, with Red Hat's GRUB and entry files.

Each program prints what the real one does. Where that is from is noted beside it.
"""

CPU = "/sys/devices/system/cpu"
TARGET = {"kind": "ssh", "host": "linux", "allow": ["runtime", "reboot"], "settle": 0, "boot_timeout": 60}
DEFAULT = 'BOOT_IMAGE=(hd0,gpt2)/vmlinuz-6.1 root=/dev/sda3 kpti=1 "dyndbg=file a.c +p" -- single'
# Reads the entry as GRUB would, with the shell's own quoting, which is GRUB's. As in the header that grub2-mkconfig
# writes, the menu empties next_entry, in the raw block if there is one, and reads custom.cfg from its own folder.
ON_BOOT = """flags=$(cat /kernel/default-cmdline); menu=$(cat /kernel/menu-folder)
[ -e /kernel/raw-block ] && variables=/kernel/raw-block || variables=$(readlink -f /boot/grub2/grubenv)
if grep -q next_entry=kerncost $variables && [ -e $menu/custom.cfg ]; then
	cp $menu/custom.cfg /kernel/last-entry
	eval "set -- $(grep '^[[:space:]]*linux' $menu/custom.cfg)"; shift; flags="BOOT_IMAGE=$*"
fi
sed -i 's/^next_entry=.*/next_entry=/' $variables
if [ -e /kernel/kexec-next ]; then flags=$(cat /kernel/kexec-next); rm /kernel/kexec-next; fi
echo "$flags" > /proc/cmdline; wc -l < boots > /proc/sys/kernel/random/boot_id
echo 'Linux version 6.1' > /dev/kmsg
case $flags in *kpti=0*) ;; *) echo 'CPU features: detected: Kernel page table isolation (KPTI)' >> /dev/kmsg;; esac
for job in /etc/cron.d/kerncost-*; do
	[ ! -e $job ] || setsid -f sh -c "$(sed -n 's/^@reboot root //p' $job)" >/dev/null 2>&1
done"""
PROGRAMS = {
    # util/grub-editenv.c. SUSE's version keeps next_entry in the block that env_block names, and lists both.
    "grub2-editenv": """[ -e /kernel/raw-block ] && store=/kernel/raw-block || store=$(readlink -f "$1")
case $2 in
list) cat "$1" /kernel/raw-block 2>/dev/null | grep -v '^#';;
set) sed -i "/^${3%%=*}=/d" $store; echo "$3" >> $store;;
unset) sed -i "/^$3=/d" $store;;
esac; true""",
    # As on Debian 12, where the layers come one to a line.
    "grub2-probe": "[ $2 = fs ] && cat /kernel/fs || cat /kernel/layers",
    # `df -Pk` of coreutils 9.1.
    "df": """echo 'Filesystem     1024-blocks     Used Available Capacity Mounted on'
echo "/dev/sda2         20466256  4812340 $(cat /kernel/free)      26% /" """,
    # util-linux 2.38: the source of a mount; and the types of a device and those under it, one to a line.
    "findmnt": "echo /dev/sda2",
    "lsblk": "cat /kernel/block-types",
    "pidof": "echo 412",
}


def set_up(host):
    """Makes a scripted host into this server, and boots it."""
    host.set_uname("Linux aarch64 6.1 #1 SMP")
    host.put(
        {
            "/kernel/default-cmdline": DEFAULT,
            "/kernel/on-boot": ON_BOOT,
            "/kernel/menu-folder": "/boot/grub2",
            "/kernel/fs": "xfs",
            "/kernel/layers": "",
            "/kernel/block-types": "part\ndisk",
            "/kernel/free": "9000000",
            "/proc/sys/kernel/random/boot_id": "0",
            "/proc/stat": "cpu 1 0 0 99 0 0 0",
            "/boot/grub2/grub.cfg": 'if [ "${next_entry}" ]; then :; fi\nblscfg\nsource ${prefix}/custom.cfg',
            "/boot/grub2/grubenv": "# GRUB Environment Block\nsaved_entry=x-6.1",
            "/boot/loader/entries/x-6.1.conf": "title X\nlinux /vmlinuz-6.1\ninitrd /initramfs-6.1.img $tuned_initrd",
            "/boot/loader/entries/x-6.2.conf": "title X\nlinux /vmlinuz-6.2",
            "/etc/cron.d/other": "",
            f"{CPU}/vulnerabilities/meltdown": "Not affected",
            f"{CPU}/vulnerabilities/spectre_v2": "Mitigation: CSV2, BHB",
            f"{CPU}/vulnerabilities/spec_store_bypass": "Not affected",
            f"{CPU}/cpufreq/boost": "1",
            f"{CPU}/cpufreq/policy0/scaling_governor": "schedutil",
            f"{CPU}/cpufreq/policy4/scaling_governor": "ondemand",
            "/proc/sys/vm/dirty_bytes": "0",
            "/proc/sys/vm/dirty_ratio": "20",
        }
    )
    host.program(PROGRAMS)
    boot_default(host)


def boot_default(host):
    """Boots the host into its default, and resets its count of boots."""
    host.sh("shutdown -r now; : > /kernel/boots; echo first > /proc/sys/kernel/random/boot_id")


def is_in_test_boot(host):
    """True if the host's command line has kerncost's token."""
    return "kerncost.boot" in host.text("/proc/cmdline")
