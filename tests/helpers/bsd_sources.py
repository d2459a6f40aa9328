"""Source trees of the BSDs, cut down to what kerncost relies on. Their Makefiles are for BSD make."""

# As in the top Makefile of FreeBSD and in Makefile.inc1 of DragonFly, TARGET names the machine to build for.
_CHECK_TARGET = """TARGET ?= {machine}
.if ${{TARGET}} != {machine}
.error Unknown target ${{TARGET}}
.endif
"""
# A kernel's objects go to sys/NAME under the prefix and the source's own path.
_KERNEL = """KERNCONF ?= {default}
OBJECTS = ${{MAKEOBJDIRPREFIX}}${{.CURDIR}}/{between}sys/${{KERNCONF}}
{goals}:
\tmkdir -p ${{OBJECTS}}
\techo ${{.TARGET}} ${{KERNCONF}} > ${{OBJECTS}}/kernel
"""
_PROGRAM = "obj:\n\tmkdir -p ${MAKEOBJDIRPREFIX}${.CURDIR}\nall:\n\techo sh > ${MAKEOBJDIRPREFIX}${.CURDIR}/sh\n"
FREEBSD = {
    "Makefile": _CHECK_TARGET.format(machine="amd64")
    + _KERNEL.format(default="GENERIC", between="amd64.amd64/", goals="buildworld buildkernel"),
    "bin/sh/Makefile": _PROGRAM,
}
DRAGONFLY = {
    "Makefile": _CHECK_TARGET.format(machine="x86_64")
    + _KERNEL.format(default="X86_64_GENERIC", between="", goals="buildkernel nativekernel"),
    "bin/sh/Makefile": _PROGRAM,
}

# The link follows SYSTEM_LD in sys/arch/amd64/conf/Makefile.amd64, and the version sys/conf/newvers.sh.
# The "kernel" is an ELF header, its version, the linker's script, two gaps, and the objects in their order.
_OPENBSD_MAKEFILE = r"""SORTR = sort -r
OBJS = d a c b e f g
all: ${OBJS} ld.script
${OBJS}:
	touch $@
ld.script:
	printf '\t.text : AT (x)\n\t{\n' > $@
gap.o:
	(jot -r 1 0 12287; jot -r 1 0 4095) > $@
vers.o:
	sh $S/conf/newvers.sh > $@
bsd: ${OBJS} ld.script gap.o vers.o
	echo ${OBJS} | tr " " "\n" | ${SORTR} > lorder
	test -s lorder
	printf '\177ELF%14s>%45s' '' '' | cat - vers.o ld.script gap.o lorder > $@
"""
_NEWVERS = """[ -e version ] || echo 0 > version
folder=${{PWD%/obj}}; number=$(cat version); echo $((number + 1)) > version
printf 'OpenBSD {release} (%s) #%s: %s\\n    root@lab1:%s\\n' "${{folder##*/}}" $number "$(date)" "$PWD"
"""


def openbsd(release):
    """Returns the texts of OpenBSD's files under src/sys."""
    return {
        "arch/amd64/conf/Makefile.amd64": _OPENBSD_MAKEFILE,
        "arch/amd64/conf/GENERIC.MP": "option MULTIPROCESSOR\n",
        "arch/amd64/conf/RAMDISK": "option SMALL_KERNEL\n",
        "conf/newvers.sh": _NEWVERS.format(release=release),
    }
