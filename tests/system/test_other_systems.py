"""The agent for systems other than the controller's, built with Zig's C compiler."""

import subprocess
import sys

import pytest
from support import GETPPID, PTI, ROOT, by_config, need, passed, run


def cross_compile(system):
    sources = sorted((ROOT / "agent").rglob("*.c"))
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread"]
    subprocess.run(
        [sys.executable, "-m", "ziglang", "cc", "-target", system, *flags, *sources, "-lm", "-o", "agent"], check=True
    )
    with open("agent", "rb") as file:
        return file.read()


@pytest.mark.parametrize("system", ["FreeBSD", "OpenBSD", "NetBSD"])
def test_the_agent_compiles_for(system):
    program = cross_compile(f"x86_64-{system.lower()}")
    assert program.startswith(b"\x7fELF")
    assert system.encode() in program


def test_an_arm64_guest():
    need("qemu-system-aarch64")
    cross_compile("aarch64-linux-musl")
    target = {"kind": "qemu", "kernel": str(ROOT / "build/kernels/arm64.deb"), "accel": "tcg", "agent": "agent"}
    configs = PTI | {"none": {"mitigations": "off"}}
    result = run(GETPPID, configs=configs, target=target, rounds=1)
    assert [trial.reason for trial in result.trials] == [None] * 3
    assert [passed(result, config)[0].state["evidence.pti"] for config in PTI] == ["no", "yes"]
    assert by_config(result)["on"].change > 0
