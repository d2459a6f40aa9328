"""Scripted FreeBSD, DragonFly and OpenBSD hosts.

Their shell is a ksh, their awk Kernighan's and their make BSD's. They have no /proc, and no program that a BSD lacks.
"""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import bsd_libc
import bsd_programs
import bsd_sources
from scripted import UNAME, Host, require_namespaces
from support import eventually, need, write

TARGET = {"kind": "ssh", "host": "bsd", "allow": ["runtime", "reboot"], "settle": 0}
_SSH = """#!/bin/sh
for word; do host=$command; command=$word; done
root='{folder}'/${{host:-bsd}}
[ ! -e "$root/kernel/down" ] || {{ echo "ssh: connect to host $host port 22: Connection refused" >&2; exit 255; }}
exec unshare --map-root-user --mount sh -ec '
mount --rbind /usr "$1/gnu"; mount -o remount,bind,ro "$1/gnu"; mount --bind "$2" "$1/compiled"
for name in null zero urandom; do mount --bind /dev/$name "$1/dev/$name"; done
exec env -i HOME=/root PATH=/sbin:/bin:/usr/sbin:/usr/bin /usr/sbin/chroot "$1" /bin/sh -c "$3"
' - "$root" '{compiled}' "$command"
"""
_FOLDERS = ("gnu", "compiled", "tmp", "root", "home", "boot", "var/run", "var/tmp", "usr/bin", "kernel/sysctl")
_ELF_HEADER = b"\x7fELF" + bytes(14) + b"\x3e" + bytes(45)
# kern.version, from each sys/conf/newvers.sh.
_VERSIONS = {
    "FreeBSD": "FreeBSD {} #{}: Mon Mar 13 10:00:00 UTC 2023\n    root@lab1:/usr/obj/usr/src/amd64.amd64/sys/GENERIC\n",
    "DragonFly": "DragonFly {} #{}: Mon Apr 16 10:00:00 UTC 2018\n    root@lab1:/usr/obj/usr/src/sys/X86_64_GENERIC\n",
    "OpenBSD": "OpenBSD {} (GENERIC.MP) #{}: Mon Sep 15 10:00:00 UTC 2025\n"
    "    root@lab1:/usr/src/sys/arch/amd64/compile/GENERIC.MP\n",
}
# sys/kern/kern_tc.c in both systems.
_CHOOSE_CLOCK = """kern.timecounter.hardware=*)
	grep -Eq "(^| )$value\\(" kern.timecounter.choice || refusal='Invalid argument';;"""
# sys/x86/x86/cpu_machdep.c, on a CPU with IBRS and no SSBD; writes succeed all the same.
_FREEBSD_WRITES = f"""case $name=$value in
hw.ibrs_disable=*) echo $((1 - value)) > hw.ibrs_active;;
hw.mds_disable=0) echo inactive > hw.mds_disable_state;;
hw.mds_disable=*) echo VERW > hw.mds_disable_state;;
{_CHOOSE_CLOCK}
esac"""
_FREEBSD_SYSCTLS = {
    "vm.pmap.pti": "1",
    "vm.pmap.pcid_enabled": "1",
    "hw.ibrs_disable": "1",
    "hw.ibrs_active": "0",
    "hw.spec_store_bypass_disable": "0",
    "hw.spec_store_bypass_disable_active": "0",
    "hw.mds_disable": "3",
    "hw.mds_disable_state": "VERW",
    "kern.timecounter.hardware": "TSC-low",
    "kern.timecounter.choice": "ACPI-fast(900) HPET(950) i8254(0) TSC-low(1000) dummy(-1000000)",
}
# sysctl_spectre_mitigation in sys/platform/pc64/x86_64/vm_machdep.c, which drops the words that the CPU lacks.
_DRAGONFLY_WRITES = """support=$(cat machdep.spectre_support); asked=" $(echo $value | tr a-z, 'A-Z ') "; value=
[ "$support" != NONE ] || refusal='read only'
for word in $asked; do
	case $word in NONE | IBRS | IBRS_AUTO | STIBP | STIBP_AUTO | IBPB) ;; *) refusal='No such file or directory';; esac
done
for word in $support; do case $asked in *" $word "*) value="${value:+$value }$word";; esac; done; : ${value:=NONE}"""


class BsdHost(Host):
    """A scripted host of one BSD, with that system's programs, sysctls and boot loader."""

    def __init__(self, root, system, release, programs, sysctls):
        self.root = root
        self.system = system
        self.release = release
        for folder in _FOLDERS:
            (root / folder).mkdir(parents=True)
        for name in ("lib", "lib64", "include", "share", "libexec"):
            (root / "usr" / name).symlink_to(f"/gnu/{name}")
        for name in ("bin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        for name, debian_name in bsd_programs.BORROWED.items():
            (root / "usr/bin" / name).symlink_to(f"/gnu/bin/{debian_name}")
        checked = {
            name: bsd_programs.CHECK_OPTIONS.format(name=name, options=options)
            for name, options in bsd_programs.OPTIONS.items()
        }
        self.program(checked | bsd_programs.COMMON | programs | {"shutdown": bsd_programs.BOOT})
        self.put({f"/kernel/{name}": "" for name in ("on-write", "boots", "dmesg", "who", "ps", "softraid")})
        self.put({f"/kernel/include/{name}": text for name, text in bsd_libc.HEADERS[system].items()})
        self.put({f"/kernel/defaults/{name}": value for name, value in sysctls.items()})
        self.put(
            {
                **dict.fromkeys(("/dev/null", "/dev/zero", "/dev/urandom"), ""),
                "/etc/passwd": "root:x:0:0::/root:/bin/sh",
                "/etc/rc.local": "echo mine >/dev/null; exit",
                "/var/db/kerncost/enrolled": "scripted ",
                "/kernel/libc.c": UNAME + bsd_libc.ENDS_WITH_ITS_BOOT,
                "/kernel/on-boot": bsd_programs.RUN_AS_RC + bsd_programs.LOADERS[system],
                "/kernel/uname.default": f"{system} amd64 {release} default",
                "/kernel/defaults/hw.model": "Intel(R) Xeon(R) CPU E5-2620 v3 @ 2.40GHz",
                "/kernel/defaults/hw.ncpu": "2",
                "/kernel/free": "9000000",
            }
        )

    def program(self, scripts):
        """Installs shell scripts on the host as programs, given their texts by name."""
        for name, text in scripts.items():
            self.put({f"/usr/bin/{name}": f"#!/gnu/bin/dash\nPATH=/gnu/bin:/usr/bin\n{text}"})
            (self.root / "usr/bin" / name).chmod(0o755)

    def version(self, number, release=None):
        """Returns the kern.version of the build with this number."""
        return _VERSIONS[self.system].format(release or self.release, number)

    def image(self, number, release=None, *, panics=False):
        """Writes a kernel with this build number on the controller, and returns its path."""
        # OpenBSD's newvers.sh also puts in the short form that uname gives.
        short_form = f"GENERIC.MP#{number}\n" if self.system == "OpenBSD" else ""
        text = self.version(number, release) + short_form + ("PANICS\n" if panics else "")
        return str(Path(write(f"kernel-{number}", _ELF_HEADER + text.encode())).absolute())

    def install_default(self, path, number=0):
        """Puts a kernel with this build number at a path on the host."""
        (self.root / path[1:]).parent.mkdir(exist_ok=True)
        shutil.copy(self.image(number), self.root / path[1:])

    def switch_on(self):
        """Boots the host for the first time, which does not count as a boot."""
        self.sh("shutdown && : > /kernel/boots")

    def sh(self, line):
        """Runs a shell command on the host, and returns its output."""
        return super().sh(line, self.root.name)

    def files(self):
        """Returns all that a run must leave as it was, including OpenBSD's kernels and their modes."""
        kernels = {path: (path.read_bytes(), path.stat().st_mode) for path in self.root.glob("bsd*")}
        return super().files() | kernels

    def await_rescue(self):
        """Waits until no run's journal is left on the host."""
        eventually(lambda: not (self.root / "var/db/kerncost/rescue").exists())


class BsdHostFactory:
    """Makes enrolled hosts, which `ssh` reaches by their names."""

    def __init__(self, folder):
        self._folder = folder
        self.hosts = []

    def _make_host(self, name, system, release, programs, sysctls, files, sources):
        host = BsdHost(self._folder / name, system, release, programs, sysctls)
        host.put(files | {f"/usr/src/{path}": text for path, text in sources.items()})
        host.install_default("/bsd" if system == "OpenBSD" else "/boot/kernel/kernel")
        host.switch_on()
        self.hosts.append(host)
        return host

    def freebsd(self, release="14.1-RELEASE", fs="ufs", name="bsd"):
        """Returns a new FreeBSD host whose /boot is on the file system `fs`."""
        files = {
            "/kernel/fs": fs,
            "/kernel/device": "zroot/ROOT/default" if fs == "zfs" else "/dev/ada0p2",
            "/kernel/pool-flag": "NO",
            "/kernel/on-write": _FREEBSD_WRITES,
            # printcpuinfo in sys/x86/x86/identcpu.c.
            "/kernel/dmesg": "  Features2=0x7ffefbff<SSE3,PCLMULQDQ,PDCM,PCID,DCA,SSE4.1>",
            "/boot/loader.conf": 'root_driver_load="YES"',
            "/boot/kernel/root_driver.ko": "a module",
        }
        return self._make_host(
            name, "FreeBSD", release, bsd_programs.FREEBSD, _FREEBSD_SYSCTLS, files, bsd_sources.FREEBSD
        )

    def dragonfly(self, spectre_support="IBRS STIBP IBPB", name="bsd"):
        """Returns a new DragonFly host whose CPU has these Spectre controls."""
        sysctls = {
            "machdep.meltdown_mitigation": "1",
            "machdep.spectre_mitigation": "NONE",
            "machdep.spectre_support": spectre_support,
            "machdep.mds_mitigation": "MDS_NOT_REQUIRED",
            "machdep.mds_support": "MDS_NOT_REQUIRED",
        }
        files = {
            "/kernel/device": "serno/WD1.s1d",
            "/kernel/on-write": _DRAGONFLY_WRITES,
            "/boot/loader.conf": 'vfs.root.mountfrom="hammer2:serno/WD1.s1d"',
            "/boot/kernel/root_driver.ko": "a module",
        }
        programs, sources = bsd_programs.DRAGONFLY, bsd_sources.DRAGONFLY
        return self._make_host(name, "DragonFly", "6.4-RELEASE", programs, sysctls, files, sources)

    def openbsd(self, release="7.6", name="bsd"):
        """Returns a new OpenBSD host."""
        sysctls = {
            "hw.smt": "0",
            "kern.timecounter.hardware": "tsc",
            "kern.timecounter.choice": "i8254(0) acpihpet0(1000) tsc(2000) acpitimer0(1000)",
        }
        files = {
            "/kernel/device": "/dev/sd0a",
            "/kernel/on-write": f"case $name=$value in {_CHOOSE_CLOCK} esac",
            # cpu_topology in sys/arch/amd64/amd64/identcpu.c.
            "/kernel/dmesg": "cpu1: smt 1, core 0, package 0",
        }
        sources = {f"sys/{path}": text for path, text in bsd_sources.openbsd(release).items()}
        return self._make_host(name, "OpenBSD", release, bsd_programs.OPENBSD, sysctls, files, sources)


@contextmanager
def scripted_bsds(scratch, tmp_path_factory, monkeypatch):
    """Yields a factory of hosts, with an `ssh` on PATH that reaches them. Afterwards it waits for their guards."""
    (compiled := tmp_path_factory.getbasetemp() / "bsd-agents").mkdir(exist_ok=True)
    require_namespaces()
    for program in ("mksh", "original-awk", "bmake"):
        need(program)
    Path(write("bin/ssh", _SSH.format(folder=scratch / "hosts", compiled=compiled))).chmod(0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    bsds = BsdHostFactory(scratch / "hosts")
    yield bsds
    for host in bsds.hosts:
        host.await_rescue()
