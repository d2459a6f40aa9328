"""Warnings about what kerncost cannot hold still on a BSD."""

import re
from collections.abc import Iterator, Mapping, Sequence

from kerncost.model.findings import Caveat
from kerncost.model.runs import Run, Status, Trial
from kerncost.settings.levels import EVIDENCE

_UNPINNED = "this system cannot pin the probes, so configs may have run on different CPUs, which can pass for a cost"


def _release_in(uname: str) -> str:
    """Such as 14.1, of a text that starts with 14.1-RELEASE-p3."""
    found = re.match(r"\d+\.\d+", uname)
    return found[0] if found else ""


def _other_releases(machine: Mapping[str, str], trials: Sequence[Trial]) -> Iterator[tuple[str, str]]:
    """Each config whose kernel is not of the installed release, with that of its kernel."""
    installed = _release_in(machine.get("kernel", ""))
    # Linux keeps its interface to programs.
    if not installed or machine.get("os", "Linux") == "Linux":
        return
    # Of a kernel that was built, `build` is the key of the build.
    ran = {trial.config: _release_in(trial.state.get(EVIDENCE + "uname") or trial.build or "") for trial in trials}
    yield from ((config, release) for config, release in ran.items() if release not in ("", installed))


def portability_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    for target, machine in run.machines.items():
        own = [trial for trial in trials if trial.target == target]
        probes = (trial for trial in own if trial.calls and trial.status is Status.PASS)
        if any(trial.state.get("process.cpus") == "any" for trial in probes):
            yield Caveat("unpinned", _UNPINNED, {"target": target})
        for config, release in _other_releases(machine.state, own):
            message = (
                f"the kernel of {config} is of release {release}, and the machine's programs and modules are of "
                f"{_release_in(machine.state['kernel'])}; they may fail, or work in another way"
            )
            yield Caveat("other_release", message, {"target": target, "config": config})
