"""Compiles the C agent into the package whenever a wheel is built."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-pthread"]


def compile_agents(root: Path, folder: Path) -> None:
    """Builds the agent twice: static, to run anywhere, and dynamic, to time the target's own libc."""
    compiler = shlex.split(os.environ.get("CC", "cc"))
    sources = sorted(str(path) for path in (root / "agent").rglob("*.c"))
    # For targets of another system or architecture, which compile their own.
    shutil.rmtree(folder / "source", ignore_errors=True)
    shutil.copytree(root / "agent", folder / "source")

    def link(name: str, *flags: str) -> bool:
        return subprocess.run([*compiler, *FLAGS, *flags, *sources, "-lm", "-o", folder / name]).returncode == 0

    try:
        if not link("kerncost-agent-libc"):
            sys.exit("kerncost's C agent did not compile. Are the C library's headers installed?")
    except FileNotFoundError:
        sys.exit(f"kerncost needs a C compiler, and {compiler[0]} was not found. Install gcc or set CC.")
    if sys.platform == "linux":
        if link("kerncost-agent", "-static"):
            return
        print("warning: no static C library (glibc-static?); the agent is linked dynamically", file=sys.stderr)
    if not link("kerncost-agent"):
        sys.exit("kerncost's C agent did not compile.")


class AgentBuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        compile_agents(Path(self.root), Path(self.root, "src", "kerncost", "bin"))
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
