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
# What the template `upgrade` has in place of its two kernels.
_OLD_KERNEL, _NEW_KERNEL = "old-kernel.deb", "new-kernel.deb"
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


def _other_kernels() -> Iterator[tuple[Path, str]]:
    """Yields the path and release of each kernel for this machine that can be read, the newest of each place first."""
    for pattern in map(Path, KERNEL_PATTERNS):
        paths = [path for path in Path(pattern.anchor).glob(str(pattern).lstrip("/")) if path.is_file()]
        for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
            with suppress(InputError):
                kernel = find_kernel(str(path.absolute()))
                if kernel.release and kernel.architecture == canonical_architecture(platform.machine()):
                    yield path.absolute(), kernel.release


def _with_kernel(text: str, placeholder: str, path: Path) -> str:
    return text.replace(f'kernel = "{placeholder}"', tomli_w.dumps({"kernel": str(path)}).strip())


def _with_a_readable_kernel(text: str) -> FittedPlan:
    """Gives the guests another kernel, if the running one cannot be read."""
    try:
        find_kernel(HOST_KERNEL)
    except InputError as error:
        if not (other := next((path for path, _ in _other_kernels()), None)):
            advice = "Or put a package into this folder, as `apt-get download` does, and write the plan again."
            return FittedPlan(text, [f"the plan cannot run yet: {error} {advice}"])
        text = _with_kernel(text, HOST_KERNEL, other)
        return FittedPlan(text, [f"the running kernel's image cannot be read, so the guests boot {other}."])
    return FittedPlan(text, [])


def _version_order(release: str) -> tuple[list[int], bool, list[int]]:
    """Returns a key that puts 6.9 before 6.12, and a release candidate before its release."""
    version, _, rest = release.partition("-")
    numbers = [int(number) for number in re.findall(r"\d+", version.partition("+")[0])]
    return numbers, not rest.startswith("rc"), [int(number) for number in re.findall(r"\d+", release)]


def _with_two_kernels(text: str) -> FittedPlan:
    """Names the newest kernel at hand as the new one. The old one is the running kernel, or else the next newest."""
    paths = {release: path for path, release in reversed(list(_other_kernels()))}
    if len(paths) < 2:
        found = f"only {next(iter(paths))} was" if paths else "no kernel was"
        warning = (
            f"the plan cannot run yet: {found} found in /boot or in this folder. Name two kernels in place of "
            f"{_OLD_KERNEL} and {_NEW_KERNEL}. `apt-get download` fetches a package."
        )
        return FittedPlan(text, [warning])
    *older, new = sorted(paths, key=_version_order)
    old = platform.release() if platform.release() in older else older[-1]
    text = _with_kernel(_with_kernel(text, _OLD_KERNEL, paths[old]), _NEW_KERNEL, paths[new])
    return FittedPlan(text, [f"the plan compares {new} with {old}. Check that those are the kernels that you mean."])


def for_this_machine(text: str) -> FittedPlan:
    """Returns a template fitted to this machine. One for other machines stays as it is."""
    target = tomllib.loads(text).get("target", {})
    if _PROCESS_SETTING.search(text):
        return _with_switchable_settings(text)
    if not BACKENDS[target.get("kind", "local")].is_guest:
        return FittedPlan(text, [])
    fitted = FittedPlan(text, [])
    if target.get("kernel") == HOST_KERNEL:
        fitted = _with_a_readable_kernel(text)
    elif target.get("kernel") == _OLD_KERNEL:
        fitted = _with_two_kernels(text)
    if not shutil.which(program := f"qemu-system-{canonical_architecture(platform.machine())}"):
        fitted.warnings.append(f"{program} is not on PATH. The plan's guests take QEMU.")
    return fitted
