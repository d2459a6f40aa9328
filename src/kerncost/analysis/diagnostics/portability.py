"""Warnings about what kerncost cannot hold still on a BSD."""

import re
from collections.abc import Iterator, Mapping, Sequence

from kerncost.model.findings import Caveat
from kerncost.model.runs import Run, Status, Trial
from kerncost.settings.levels import EVIDENCE_PREFIX


def _release_in(version: str) -> str:
    """Returns the release that a version starts with, such as 14.1 for 14.1-RELEASE-p3; empty if there is none."""
    match = re.match(r"\d+\.\d+", version)
    return match[0] if match else ""


def _other_release_caveats(target: str, state: Mapping[str, str], trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns of each config whose kernel is not of the release that the machine has installed."""
    installed = _release_in(state.get("kernel", ""))
    # Linux keeps its interface to programs.
    if not installed or state.get("os", "Linux") == "Linux":
        return
    # For a kernel that kerncost built, `build` is the key of the build and not a version.
    releases = {
        trial.config: _release_in(trial.state.get(EVIDENCE_PREFIX + "uname") or trial.build or "") for trial in trials
    }
    for config, release in releases.items():
        if release not in ("", installed):
            message = (
                f"the kernel of {config} is of release {release}, and the machine's programs and modules are of "
                f"{installed}; they may fail, or work in another way. Use a machine of that release to be sure"
            )
            yield Caveat("other_release", message, {"target": target, "config": config})


def portability_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Yields a warning where probes could not be pinned, or where a kernel does not match its machine's programs."""
    for target, machine in run.machines.items():
        target_trials = [trial for trial in trials if trial.target == target]
        probe_trials = (trial for trial in target_trials if trial.calls and trial.status is Status.PASS)
        if any(trial.state.get("process.cpus") == "any" for trial in probe_trials):
            message = (
                "this system cannot pin the probes, so configs may have run on different CPUs, which can pass for a "
                "cost. Repeat the run before you trust a small difference"
            )
            yield Caveat("unpinned", message, {"target": target})
        yield from _other_release_caveats(target, machine.state, target_trials)
