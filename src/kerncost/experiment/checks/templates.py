"""Fits the text of a template to this machine, so that the plan which `kerncost init` writes can run here."""

import platform
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tomli_w

from kerncost.errors import InputError
from kerncost.experiment.checks.survey import survey
from kerncost.settings.definitions import canonical_architecture
from kerncost.targets.backends import BACKENDS
from kerncost.targets.kernels import HOST_KERNEL, find_kernel

# Where a kernel may be found, in this order: installed images, then packages in the current folder.
KERNEL_PATTERNS = ("/boot/vmlinuz-*", "/lib/modules/*/vmlinuz", "linux-image-*.deb", "kernel-core-*.rpm")
_PROCESS_SETTING = re.compile(r"^(process\.\w+) = .*\n", re.MULTILINE)
_NOTHING_TO_SWITCH = "Nothing else can be switched per process, so the plan compares this machine with itself."


class FittedPlan(NamedTuple):
    """The text of a plan that was fitted to this machine."""

    text: str
    # What was changed, and what the user still has to do.
    warnings: list[str]


def _with_switchable_settings(text: str) -> FittedPlan:
    """Comments out the per-process mitigations that this machine cannot switch."""
    warnings = []
    for switch in survey().switches:
        if switch.obstacle:
            line = re.compile(rf"^{re.escape(switch.setting)} = .*", re.MULTILINE)
            text = line.sub(r"# \g<0>  # cannot be switched on the machine where this was written", text)
            warnings.append(f"{switch.setting} cannot be switched here, and is left out: {switch.obstacle}.")
    if not _PROCESS_SETTING.search(text):
        # Under its old name, a config would claim that a mitigation costs nothing.
        text = text.replace("[configs.hardened]\n", "[configs.itself]\n")
        text = text.replace("[factors]\n", '[configs."this machine"]\n[configs.itself]\n\n# [factors]\n')
        text = re.sub(r"^name = .*", 'name = "noise"', text, count=1, flags=re.MULTILINE)
        warnings.append(f"{_NOTHING_TO_SWITCH} To switch mitigations at boot, see `kerncost init ssh`.")
    return FittedPlan(text, warnings)


def _other_kernels() -> Iterator[Path]:
    """Yields the kernels that this user can read, the newest of each place first."""
    for pattern in map(Path, KERNEL_PATTERNS):
        paths = [path for path in Path(pattern.anchor).glob(str(pattern).lstrip("/")) if path.is_file()]
        for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
            with suppress(InputError):
                if find_kernel(str(path.absolute())).release:
                    yield path.absolute()


def _with_a_readable_kernel(text: str) -> FittedPlan:
    """Gives the guests another kernel, if the running one cannot be read."""
    try:
        find_kernel(HOST_KERNEL)
    except InputError as error:
        if not (other := next(_other_kernels(), None)):
            advice = "Or put a package into this folder, as `apt-get download` does, and write the plan again."
            return FittedPlan(text, [f"the plan cannot run yet: {error} {advice}"])
        line = tomli_w.dumps({"kernel": str(other)}).strip()
        text = text.replace(f'kernel = "{HOST_KERNEL}"', line)
        return FittedPlan(text, [f"the running kernel's image cannot be read, so the guests boot {other}."])
    return FittedPlan(text, [])


def for_this_machine(text: str) -> FittedPlan:
    """Returns a template fitted to this machine. One for other machines stays as it is."""
    target = tomllib.loads(text).get("target", {})
    if _PROCESS_SETTING.search(text):
        return _with_switchable_settings(text)
    if not BACKENDS[target.get("kind", "local")].is_guest:
        return FittedPlan(text, [])
    fitted = _with_a_readable_kernel(text) if target.get("kernel") == HOST_KERNEL else FittedPlan(text, [])
    if not shutil.which(program := f"qemu-system-{canonical_architecture(platform.machine())}"):
        fitted.warnings.append(f"{program} is not on PATH. The plan's guests take QEMU.")
    return fitted
