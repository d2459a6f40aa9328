"""The programs of the scripted BSD hosts. Each prints what the real one does; where that is from is noted beside it.

They are scripts for Debian's own shell and tools, which a host has under /gnu. Their state is in /kernel.
"""

_PLAIN_TOOLS = ("cat", "chmod", "date", "echo", "env", "id", "nm", "printf", "sleep", "test", "tr", "true", "wc")
# Debian's programs that stand in as they are, by their names on a BSD. A host has no others.
BORROWED = {"sh": "mksh", "awk": "original-awk", "make": "bmake"} | {
    name: name for name in (*_PLAIN_TOOLS, "iperf3", "fs_mark")
}
# Those that get only the options which the manuals of all three BSDs have. A colon follows one that takes a value.
OPTIONS = {
    "cmp": "ls",
    "cp": "fHiLPpR",
    "cut": "b:c:d:f:ns",
    "du": "acHhkLPsx",
    "grep": "abcEe:Ff:HhIiLlnoqRsvwx",
    "head": "n:",
    "ln": "fLnPs",
    "ls": "1AadiLlnRrSt",
    "mkdir": "m:p",
    "mv": "fi",
    "readlink": "fn",
    "rm": "dfiRr",
    "rmdir": "p",
    "sed": "Ee:f:n",
    "sort": "bcdfk:mno:rt:u",
    "tail": "c:fn:",
    "tar": "C:cf:hmptvxz",
    "touch": "acd:mr:t:",
    "xargs": "0I:n:rt",
}
# A BSD's getopt stops at the first operand, and so does GNU's with POSIXLY_CORRECT.
CHECK_OPTIONS = """while getopts '{options}' option 2>/dev/null; do
[ "$option" != '?' ] || {{ echo "{name}: unknown option in: $*" >&2; exit 2; }}; done
POSIXLY_CORRECT=1 exec /gnu/bin/{name} "$@" """

COMMON = {
    # A BSD's find needs a path first, and has none of these.
    "find": """case "-$1 $* " in --* | *' -printf '* | *' -regextype '* | *' -readable '* | *' -executable '*)
echo "find: unknown option in: $*" >&2; exit 1;; esac; exec /gnu/bin/find "$@" """,
    "uname": """read os machine release version < /kernel/uname
case $1 in -s) echo $os;; -m) echo $machine;; -sm) echo $os $machine;; -r) echo $release;; -n) echo scripted;;
*) exit 1;; esac""",
    # The agent is compiled once for all the tests, with the code for this BSD and none of that for Linux.
    "cc": """read os rest < /kernel/uname; for output; do :; done
[ "$1" != --version ] || exec echo 'clang version 16.0.6'
[ -e /compiled/$os ] || gcc -U__linux__ -D__${os}__ -I/kernel/include "$@" -O0 /kernel/libc.c -o /compiled/$os || exit
cp /compiled/$os $output""",
    "sync": "",
    "dmesg": "cat /kernel/dmesg",
    "who": "cat /kernel/who",
    # ps(1): with `=` after each keyword there is no heading.
    "ps": """case $* in 'ax -o comm=') cat /kernel/ps;; '-o stat= -p '*) kill -0 $4 2>/dev/null && echo S;;
'-axS -o pid= -o ppid= -o time= -o comm=') echo '    1     0   0:00.02 init';; *) exit 1;; esac""",
    # protopr and inetprint in usr.bin/netstat/inet.c: a dot comes before the port.
    "netstat": """[ "$*" = -an ] || exit 1
echo 'Active Internet connections (including servers)'
echo 'Proto   Recv-Q Send-Q  Local Address          Foreign Address        (state)'
ss -Hlntu4 | while read -r protocol state received sent own rest; do
[ $state = LISTEN ] || state=; address=${own%:*}; [ $address != 0.0.0.0 ] || address='*'
printf '%-7.7s %6d %6d  %-22s %-22s %s\\n' $protocol 0 0 "$address.${own##*:}" '*.*' $state; done""",
}

# prtstat in bin/df/df.c. The unit is 512 bytes without -k. Only FreeBSD's is asked for -T, and OpenBSD's has none.
_DF = """unit=512-blocks; scale=2; type=; avail=Avail
while getopts {options} option; do
case $option in k) unit=1K-blocks; scale=1;; T) type=$(cat /kernel/fs);; P) avail={posix_avail};; *) exit 1;; esac; done
shift $((OPTIND - 1)); [ -e "$1" ] || {{ echo "df: $1: No such file or directory" >&2; exit 1; }}
[ $avail$scale != Available1 ] || unit=1024-blocks
device=$(cat /kernel/device); free=$(cat /kernel/free); place=/
case $1 in /tmp* | /var/tmp* | /home*) device=/dev/sd0k; free=90000000; place=/$(echo $1 | cut -d / -f 2);; esac
printf '%-18s%s %10s %8s %9s Capacity  Mounted on\\n' Filesystem "${{type:+  Type}}" $unit Used $avail
printf '%-18s%s %10d %8d %9d %5d%%    %s\\n' $device "${{type:+  $type }}" $(((free + 4812340) * scale)) \\
	$((4812340 * scale)) $((free * scale)) $((481234000 / (free + 4812340))) $place"""
# sbin/sysctl/sysctl.c. The kernel's part is /kernel/on-write, which may change $value or set $refusal.
_SYSCTL = """cd /kernel/sysctl; [ "$1" != -n ] || {{ shift; [ -z "${{1##*=*}}" ] || only_read=1; }}
name=${{1%%=*}}; value=${{1#*=}}; refusal=
if [ "$1" = kern.cp_time ]; then echo >> ../ticks; printf '{cp_time}\\n' $(wc -l < ../ticks)00; exit; fi
[ -e "$name" ] || {{ echo "sysctl: {unknown}" >&2; exit {status}; }}
[ -z "$only_read" ] || exec cat "$name"
old=$(cat "$name"); . /kernel/on-write
[ -z "$refusal" ] || {{ echo "sysctl: $1: $refusal" >&2; exit {status}; }}
echo "$value" > "$name"; echo "$name: $old -> $value" """
_FREEBSD_SYSCTL = _SYSCTL.format(cp_time="210 0 95 3 %d", unknown="unknown oid '$name'", status=1)
# bin/kenv/kenv.c.
_KENV = """[ "$1" != -q ] || { shift; exec 2>/dev/null; }
cat "/kernel/env/$1" 2>/dev/null || { echo "kenv: unable to get $1" >&2; exit 1; }"""

FREEBSD = {
    "df": _DF.format(options="kPT", posix_avail="Avail"),
    "sysctl": _FREEBSD_SYSCTL,
    "kenv": _KENV,
    # prmount in sbin/mount/mount.c.
    "mount": 'echo "$(cat /kernel/device) on / ($(cat /kernel/fs), local)"; echo "devfs on /dev (devfs)"',
    "jls": "",
    # sbin/reboot/nextboot.sh, before and after it learnt of ZFS in release 13.
    "nextboot": """lines=; first='nextboot_enable="YES"\\n'; read os machine release rest < /kernel/uname.default
while getopts De:k: option; do case $option in
D) exec rm -f /boot/nextboot.conf;;
e) [ -n "${OPTARG#*=}" ] || exit 1; lines="$lines${OPTARG%%=*}=\\"${OPTARG#*=}\\"\\n";;
k) [ -d /boot/$OPTARG ] || { echo "Error: /boot/$OPTARG doesn't exist. Use -f to override."; exit 1; }
	lines="${lines}kernel=\\"$OPTARG\\"\\n";;
*) exit 1;; esac; done
if [ $(cat /kernel/fs) = zfs ] && [ ${release%%.*} -ge 13 ]; then
	zfsbootcfg -z zroot -n freebsd:nvstore -k nextboot_enable -v YES; first=
elif [ $(cat /kernel/fs) = zfs ]; then echo 'WARNING: loader(8) has only R/O support for ZFS' >&2; fi
printf "$first$lines" > /boot/nextboot.conf""",
    # sbin/zfsbootcfg/zfsbootcfg.c; -p goes through nvlist_print of libnvpair.
    "zfsbootcfg": """case $* in
'-z zroot -n freebsd:nvstore -k nextboot_enable -v '*) echo $8 > /kernel/pool-flag
	echo 'zfs bootenv is successfully written';;
'-z zroot -n freebsd:nvstore -p') printf 'nvlist version: 0\\n\\tnextboot_enable = %s\\n' $(cat /kernel/pool-flag);;
*) exit 1;; esac""",
}
DRAGONFLY = {
    "df": _DF.format(options="kP", posix_avail="Avail"),
    "sysctl": _FREEBSD_SYSCTL,
    "kenv": _KENV,
    # In FreeBSD's form, from which DragonFly's descends.
    "mount": 'echo "serno/WD1.s1d on / (hammer2, local)"; echo "tmpfs on /tmp (tmpfs, local)"',
}
OPENBSD = {
    "df": _DF.format(options="kP", posix_avail="Available"),
    # It only warns, and exits with 0.
    "sysctl": _SYSCTL.format(
        cp_time="210,0,95,1,3,%d", unknown="second level name ${name#*.} in $name is invalid", status=0
    ),
    # prmount in sbin/mount/mount.c.
    "mount": """echo "$(cat /kernel/device) on / type ffs (local)"
echo '/dev/sd0k on /tmp type ffs (local, nodev, nosuid)'""",
    "machine": "echo amd64",
    # bio_inq in sbin/bioctl/bioctl.c, which prints nothing without a volume.
    "bioctl": "cat /kernel/softraid",
    # main in usr.bin/tcpbench/tcpbench.c: a server takes no operand without -U. Debian's port does the rest.
    "tcpbench": """while getopts 46B:b:Dk:ln:p:Rr:S:sT:t:uV:v option; do
case $option in s) server=1;; '?') exit 1;; esac; done
[ $(($# - OPTIND + 1)) = $((1 - ${server:-0})) ] || { echo 'usage: tcpbench -l' >&2; exit 1; }
exec /gnu/bin/tcpbench "$@" """,
    # config(8) makes the Makefile from that of the architecture.
    "config": """while getopts b:s: option; do case $option in b) build=$OPTARG;; s) sys=$OPTARG;; *) exit 1;; esac
done; shift $((OPTIND - 1))
[ -e "$1" ] || { echo "config: cannot read $1: No such file or directory" >&2; exit 2; }
{ echo "S=$sys"; cat "$sys/arch/amd64/conf/Makefile.amd64"; } > "$build/Makefile" """,
}

# A boot. `load` is a system's loader, which sets $image, and `rc` its start-up scripts.
# Like a real one, it ends the shell that asked for it.
# An image is an ELF header and the kernel's version. One with the word PANICS after that never comes up.
BOOT = """: > /kernel/down; cd /kernel; echo >> boots; rm -f /var/db/kerncost/guard.lock
. ./on-boot
for attempt in 1 2 3; do
	rm -rf env; mkdir env; load
	! grep -aq PANICS $image || continue
	cp defaults/* sysctl; tail -c +65 $image | head -n 2 > sysctl/kern.version
	for name in $(ls env); do [ ! -e sysctl/$name ] || cp env/$name sysctl; done
	describe > uname; rm -rf /var/run/*; rc; break
done
[ "$*" != '-r now' ] || kill -KILL $PPID"""
# The boot steps that FreeBSD and DragonFly have in common.
_KERNEL_FOLDER_BOOT = """read_variables() {
	sed -n 's/^\\([a-z][^=]*\\)="\\(.*\\)"$/\\1 \\2/p' $1 | while read -r name value; do echo "$value" > env/$name; done
}
choose_folder() {
	folder=/boot/$(cat env/$1 2>/dev/null || echo kernel); image=$folder/kernel; echo $image > defaults/kern.bootfile
	# The driver of the root file system is a module, which the loader seeks in the kernel's own folder.
	[ -e $folder/root_driver.ko ] || { echo PANICS > no-root; image=no-root; }
}
describe() {
	# uname(3) turns the inner newline into a space.
	set -- $(cat sysctl/kern.version); echo "$1 $machine $2 $(tr '\\n' ' ' < sysctl/kern.version | cut -c 1-$length)"
}
rc() {
	cp dmesg /var/run/dmesg.boot; [ $machine != amd64 ] || nextboot -D
	run_as_rc /etc/rc.local; rm down
}
"""
# rc gives such a file to the system's shell. The new session keeps what it starts from ending with `shutdown`.
RUN_AS_RC = """run_as_rc() {
	[ ! -f $1 ] || PATH=/sbin:/bin:/usr/sbin:/usr/bin /gnu/bin/setsid --wait /bin/sh $1 </dev/null >/dev/null 2>&1
}
"""
LOADERS = {
    # checkNextboot in stand/lua/config.lua, and libexec/rc/rc.d/mountlate, which runs `nextboot -D`.
    # A loader from before release 13 does not know the pool's flag, and cannot write to a file on ZFS.
    "FreeBSD": _KERNEL_FOLDER_BOOT
    + """machine=amd64; length=64
load() {
	file=/boot/nextboot.conf; read_variables /boot/loader.conf
	if [ $(cat fs) = zfs ] && [ ! -e old-loader ]; then
		[ $(cat pool-flag) = NO ] || [ ! -e $file ] || { read_variables $file; echo NO > pool-flag; }
	elif [ -e $file ] && ! grep -q '^nextboot_enable="NO"' $file; then
		read_variables $file; [ $(cat fs) = zfs ] || sed -i '1s/.*/nextboot_enable="NO" /' $file
	fi
	choose_folder kernel
}""",
    # stand/boot/dloader/dloader.menu; and sys/sys/utsname.h for the length.
    "DragonFly": _KERNEL_FOLDER_BOOT
    + """machine=x86_64; length=31
load() { read_variables /boot/loader.conf; choose_folder default_kernel; }""",
    # boot in sys/stand/boot/boot.c, which from 6.6 clears the execute bits if it can write; lib/libc/gen/uname.c;
    # and etc/rc, in which the packages' daemons come between sshd and rc.local.
    "OpenBSD": """load() {
	image=/bsd; upgrading=; read os machine release rest < uname.default
	if [ -x /bsd.upgrade ] && [ $release != 6.4 ]; then image=/bsd.upgrade; upgrading=1; fi
	[ ! -e /etc/boot.conf ] || while read -r command first second; do case $command:$first in
		set:image) image=$second;; boot: | boot:-*) break;; boot:*) image=${first#*:}; break;;
	esac; done < /etc/boot.conf
	[ -z "$upgrading" ] || [ $release = 6.5 ] || [ -s softraid ] || [ -e old-loader ] || chmod a-x $image
}
describe() {
	sed -E '1!d; s/^OpenBSD ([0-9.]+)[^ ]* \\((.*)\\) (#[0-9]+):.*/OpenBSD amd64 \\1 \\2\\3/' sysctl/kern.version
}
rc() {
	rm -rf /tmp/*; run_as_rc /etc/rc.securelevel; rm down
	[ -e slow-daemons ] || run_as_rc /etc/rc.local
}""",
}
