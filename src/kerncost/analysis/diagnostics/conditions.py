"""Warnings about the conditions under which a run was measured: its progress, its machines and its builds."""

from collections.abc import Iterator, Sequence
from statistics import median, median_low

from kerncost.analysis.diagnostics.read_back import read_back_caveats, state_change_caveats
from kerncost.analysis.diagnostics.validity import validity_caveats
from kerncost.analysis.goals import Goals
from kerncost.analysis.grouping import group_by
from kerncost.analysis.samples import subject_of
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Caveat, Comparison
from kerncost.model.runs import OTHER_LOAD, Run, Status, StopReason, Trial
from kerncost.settings import levels

# A probe never sleeps. With less of a CPU than this, something else was running there.
FULL_CPU_SHARE = 0.85
# A machine is busy if other programs use this many CPUs, and this share of all.
_BUSY_CPUS, _BUSY_SHARE = 0.3, 0.1
# In seconds. A shell takes about a millisecond to start.
_SHORTEST_IN_SHELL = 0.01
EMULATION_MESSAGE = "the CPU is emulated, so these costs say little about hardware. Use KVM or a real machine for that"
QUICK_MESSAGE = "this is at the quick size, which is for trying a plan. The full size can give other results"
ONE_LAYOUT_MESSAGE = (
    "each build has one layout, so the luck of its link can pass for a cost; `relink` or a preset draws new ones"
)


def precision_caveats(run: Run, comparisons: Sequence[Comparison]) -> Iterator[Caveat]:
    """Yields a warning if a run that ran out of time or boots has intervals that are wider than its goal."""
    goals = Goals(run.workloads, run.stop_choices)
    measured = [comparison for comparison in comparisons if comparison.primary and comparison.status == "measured"]
    too_wide = [comparison for comparison in goals.unmet(measured) if not goals.is_precise(comparison)]
    if too_wide and not goals.are_gates_decided(measured):
        limit = "max_boots" if run.stop_reason is StopReason.BOOTS else "--budget"
        message = (
            f"the budget ran out with {len(too_wide)} of {len(measured)} intervals wider than the goal. "
            f"They still hold; for narrower ones, raise {limit}"
        )
        yield Caveat("precision_not_reached", message)


def _extension_caveats(run: Run) -> Iterator[Caveat]:
    """Warns of a run that went on after its result was known, unless its intervals hold whenever one stops."""
    choices = run.stop_choices
    if choices.extended_after and not choices.gate_limits:
        message = (
            f"the run had finished after {count_of(choices.extended_after[0], 'round')}, and was then given more time. "
            "Going on until a change shows up makes false alarms likelier, so confirm a borderline one in a new run"
        )
        yield Caveat("extended", message)


def _failure_caveats(trials: Sequence[Trial]) -> Iterator[Caveat]:
    failures = group_by((trial for trial in trials if trial.status.failed), subject_of)
    for (target, workload, config), failed in failures.items():
        message = f"{count_of(len(failed), 'trial')} of {config} failed ({failed[-1].status}: {failed[-1].reason})"
        if any(trial.status is Status.NOTERM for trial in failed):
            message += "; timed-out trials were the slowest, and no mean includes them. Raise `timeout` to measure them"
        yield Caveat("failed_trials", message, {"target": target, "workload": workload, "config": config})


def _was_busy_after_boot(trial: Trial) -> bool:
    """True if the machine, or the host of a guest, did not become quiet in time."""
    fact = f"{levels.EVIDENCE_PREFIX}quiet"
    return bool(trial.state.get(fact) or trial.state.get(levels.HOST_PREFIX + fact))


def _cpu_share(trial: Trial, elapsed_metric: str) -> float:
    """Returns the trial's CPU time as a share of the time that passed."""
    return (trial.values["user"] + trial.values["sys"]) / trial.values[elapsed_metric]


def _load_caveats(target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns if other programs kept a good part of the real machine busy, in half of the readings or more."""
    readings = [trial.state[OTHER_LOAD].split(" ", 4) for trial in trials if OTHER_LOAD in trial.state]
    busy = [
        (float(used), total, program)
        for used, _, total, _, program in readings
        if float(used) >= max(_BUSY_CPUS, _BUSY_SHARE * int(total))
    ]
    if busy and 2 * len(busy) >= len(readings):
        used, total, program = median_low(busy)
        message = (
            f"other programs kept {used:g} of the machine's {total} CPUs busy, most of all `{program}`. "
            "That adds noise, and can change what is measured. Stop them, unless they are part of the workload"
        )
        yield Caveat("busy_machine", message, {"target": target})


def _shell_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns where commands are compared that are so short that the start of their shell is a good part of them."""
    for workload in run.workloads:
        in_shell = [
            name
            for name, lines in workload.definition.get("under", {}).items()
            if isinstance(lines.get("command"), str)
        ]
        own = (
            trial for trial in trials if trial.workload == workload.name and trial.config in in_shell and trial.values
        )
        for config, members in group_by(own, lambda trial: trial.config).items():
            if (seconds := median(trial.values["real"] for trial in members)) < _SHORTEST_IN_SHELL:
                message = (
                    f"{config} takes only {1000 * seconds:.1f} ms, and the start of its shell is a good part of that. "
                    "To leave the shell out, give --no-shell; or in a plan, write the command as a list"
                )
                yield Caveat("short_for_shell", message, {"workload": workload.name} if len(run.workloads) > 1 else {})


def _machine_caveats(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Yields the warnings about one machine, from the trials that ran on it."""
    machine = run.machines[target]
    about = {"target": target}
    if machine.is_emulated:
        yield Caveat("emulation", EMULATION_MESSAGE, about)
    if "untested" in machine.state:
        message = (
            f"kerncost's support for {machine.state['untested']} has been tested only on scripted hosts, "
            "never on a real one. Check a surprising result by other means"
        )
        yield Caveat("untested_backend", message, about)
    if machine.state.get("loader") == "kexec":
        message = (
            "kexec keeps microcode and some CPU state from the boot before, so one config may affect the next. "
            "For full reboots, choose another `loader`"
        )
        yield Caveat("kexec", message, about)
    if any(map(_was_busy_after_boot, trials)):
        message = (
            "after some boots, the machine was still busy when `settle` had passed, which adds noise. "
            "Raise `settle`, or stop what runs at boot"
        )
        yield Caveat("not_quiet", message, about)
    yield from state_change_caveats(run, target, trials)
    probe_shares = [_cpu_share(trial, "time") for trial in trials if trial.calls and trial.values]
    if probe_shares and median(probe_shares) < FULL_CPU_SHARE:
        message = (
            f"the probes got only {median(probe_shares):.0%} of their CPU; something else was running there, "
            "and its time counts as theirs. Stop it, or choose another CPU with `process.cpus`"
        )
        yield Caveat("busy_cpu", message, about)
    else:
        yield from _load_caveats(target, trials)


def _slicing_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns of a command in slices that waits: its wait goes on during the other configs' turns, uncounted."""
    sliced = {workload.name for workload in run.workloads if workload.definition.keys() >= {"command", "turns"}}
    by_subject = group_by((trial for trial in trials if trial.workload in sliced and trial.values), subject_of)
    for (target, workload, config), members in by_subject.items():
        share = median(_cpu_share(trial, "real") for trial in members)
        if not FULL_CPU_SHARE <= share <= 1 / FULL_CPU_SHARE:
            message = (
                f"it computed for {share:.0%} of its turns. If it waits, or leaves its process group, "
                "slices give a wrong time: take `turns` out"
            )
            yield Caveat("unfit_for_slices", message, {"target": target, "workload": workload, "config": config})


def _build_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns where different builds were compared on one link or one boot a side."""
    passed = [trial for trial in trials if trial.status is Status.PASS]
    if not run.builds or len({trial.build for trial in passed}) < 2:
        return
    if all(trial.layout in (None, "sort", "align") for trial in passed):
        yield Caveat("one_layout", ONE_LAYOUT_MESSAGE)
    if run.builds.between == "keep" and any(levels.EVIDENCE_PREFIX + "kernel" in trial.state for trial in passed):
        message = (
            'with between = "keep", rounds share their boots, and the intervals hold for those only. '
            'For a new boot in each round, use between = "reboot"'
        )
        yield Caveat("one_boot", message)


def condition_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Yields the warnings that follow from a run's trials alone. `trials` are those that count, in order."""
    if run.stop_reason is None:
        message = (
            f"the run has not finished; this is from {count_of(len(run.rounds), 'round')}. "
            "If it was interrupted, `kerncost resume` continues it"
        )
        yield Caveat("unfinished", message)
    if run.is_quick:
        yield Caveat("quick_size", QUICK_MESSAGE)
    yield from _extension_caveats(run)
    yield from _failure_caveats(trials)
    by_target = group_by(trials, lambda trial: trial.target)
    for target in run.machines:
        yield from _machine_caveats(run, target, by_target[target])
    yield from _slicing_caveats(run, trials)
    yield from _shell_caveats(run, trials)
    yield from read_back_caveats(run, trials)
    yield from _build_caveats(run, trials)
    for target in run.machines:
        yield from validity_caveats(run, target, by_target[target])
