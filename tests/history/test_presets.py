"""The BSD presets, with stand-ins for the tools of their systems. The Linux preset runs in `make test-lab`."""

import os
from contextlib import closing
from pathlib import Path

import pytest
from sources import GitRepository, source_plan
from support import GETPPID, write

import kerncost
from kerncost.source.builds import Builder, Layout
from kerncost.source.origin import Origin
from kerncost.source.trees import Workshop
from kerncost.targets.local import LocalAccess, local_agent

# Its "kernel" is the linker's script, two gaps, and the objects in their order.
MAKEFILE = """all:
ld.script:
\tprintf '\\t.text : AT (x)\\n\\t{\\n' > $@
bsd:
\t(cat ld.script; jot -r 1 0 12287; jot -r 1 0 4095; echo d a c b e f g | tr ' ' '\\n' | ${SORTR}) > $@
"""


@pytest.fixture
def build(scratch, monkeypatch):
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")

    def kernels(preset, tools, *layouts):
        for name, script in tools.items():
            Path(write(f"bin/{name}", f"#!/bin/sh\n{script}\n")).chmod(0o755)
        repository = GitRepository()
        repository.commit({"sys/conf/Makefile": MAKEFILE})
        source = {"preset": preset} | dict.fromkeys(("build", "relink", "outputs", "symbols"))
        plan = kerncost.load_plan(source_plan(repository, GETPPID, source=source, configs={"base": {}}))
        variant = (origin := Origin(plan)).variant({})
        with local_agent() as agent, closing(Builder(origin, lambda: Workshop(agent, LocalAccess()), print)) as builder:
            builder.build(variant, layouts)
            return [(builder.built(variant, each).files / plan.source.kernel).read_text() for each in layouts]

    return kernels


def test_openbsd_links_each_kind_of_layout(build):
    tools = {
        "machine": "echo amd64",
        "config": '[ "$5" = "$4/arch/amd64/conf/GENERIC.MP" ] && cp "$4/conf/Makefile" "$2"',
    }
    layouts = [Layout("sort"), Layout("align"), Layout("gap", 1), Layout("reorder", 1), Layout("reorder", 2)]
    kernels = build("openbsd", tools, *layouts)
    assert ["SUBALIGN(4096)" in each for each in kernels] == [False, True, False, False, False]
    gaps, orders = zip(*((tuple(each.split()[-9:-7]), "".join(each.split()[-7:])) for each in kernels), strict=True)
    assert gaps[0] == gaps[1] == ("0", "0")
    assert len({gaps[0], gaps[2], gaps[4]}) == 3
    assert orders[:3] == ("abcdefg",) * 3
    assert len({orders[0], *orders[3:]}) == 3


@pytest.mark.parametrize(
    ("preset", "name", "goal"), [("freebsd", "GENERIC", "buildkernel"), ("dragonfly", "X86_64_GENERIC", "nativekernel")]
)
def test_the_other_bsds_build_outside_the_systems_own_folders(build, preset, name, goal):
    make = f'folder="$MAKEOBJDIRPREFIX$PWD/sys/{name}"; mkdir -p "$folder"; echo "$*" > "$folder/kernel"'
    (kernel,) = build(preset, {"make": make}, Layout())
    assert kernel.endswith(f"KERNCONF={name} {goal}\n")
