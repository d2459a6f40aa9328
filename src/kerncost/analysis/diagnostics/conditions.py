"""Warnings about the conditions under which a run was measured."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median

from kerncost.analysis.diagnostics.reach import reach_caveats
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Caveat, Comparison
from kerncost.model.runs import Run, Status, StopReason, Trial
from kerncost.settings import cmdline, levels
from kerncost.settings.definitions import everywhere

# A probe never sleeps. With less of a CPU than this, something else was running there.
FULL_CPU_SHARE = 0.85
EMULATION = "the CPU is emulated, so these costs say little about hardware"
ONE_LAYOUT = (
    "each build has one layout, so the luck of its link can pass for a cost; `relink` or a preset draws new ones"
)


def _failures(trials: Sequence[Trial]) -> Iterator[Caveat]:
    failed: dict[tuple[str, str, str], list[int]] = {}
    for number, trial in enumerate(trials):
        if trial.status.failed:
            failed.setdefault((trial.target, trial.workload, trial.config), []).append(number)
    for (target, workload, config), numbers in failed.items():
        last = trials[numbers[-1]]
        message = f"{count_of(len(numbers), 'trial')} of {config} failed ({last.status}: {last.reason})"
        if any(trials[number].status is Status.NOTERM for number in numbers):
            message += "; timed-out trials were the slowest, and no mean includes them"
        yield Caveat("failed_trials", message, {"target": target, "workload": workload, "config": config})


def _changes_between_trials(run: Run, usual: Mapping[str, str], trials: Sequence[Trial]) -> Iterator[str]:
    """Where configs change the system, each is held to its own first trial."""
    changes_system = any(not levels.is_per_process(name) for config in run.configs for name in config.settings)
    firsts: dict[str, Mapping[str, str]] = {}
    changed = {}
    for trial in (trial for trial in trials if trial.status is Status.PASS or not changes_system):
        before = firsts.setdefault(trial.config, trial.state) if changes_system else usual
        for fact, value in trial.state.items():
            if before.get(fact, value) != value and _is_setting(fact) and not levels.is_per_process(fact):
                changed[fact] = f"{fact} changed from {before[fact]} to {value} between trials"
    return iter(changed.values())


def _machine_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    for target, machine in run.machines.items():
        about, state = {"target": target}, machine.state
        own = [trial for trial in trials if trial.target == target]
        if machine.is_emulated:
            yield Caveat("emulation", EMULATION, about)
        if "untested" in state:
            message = f"kerncost's support for {state['untested']} has been tested only on scripted hosts"
            yield Caveat("untested_backend", message, about)
        if state.get("loader") == "kexec":
            yield Caveat("kexec", "kexec keeps microcode and some CPU state from the boot before", about)
        if any(trial.state.get(f"{level}{levels.EVIDENCE}quiet") for trial in own for level in ("", levels.HOST)):
            yield Caveat("not_quiet", "after some boots, the machine was still busy when `settle` had passed", about)
        for message in _changes_between_trials(run, state, own):
            yield Caveat("machine_changed", message, about)
        probes = [trial.values for trial in own if trial.calls and trial.values]
        shares = [(each["user"] + each["sys"]) / each["time"] for each in probes]
        if shares and median(shares) < FULL_CPU_SHARE:
            message = f"the probes got only {median(shares):.0%} of their CPU; something else was running there"
            yield Caveat("busy_cpu", message, about)


def _slicing_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """A wait goes on during the other configs' turns, where nobody counts it."""
    sliced = {each.name for each in run.workloads if "command" in each.definition and "turns" in each.definition}
    shares: dict[tuple[str, str, str], list[float]] = {}
    for trial in (each for each in trials if each.workload in sliced and each.values):
        share = (trial.values["user"] + trial.values["sys"]) / trial.values["real"]
        shares.setdefault((trial.target, trial.workload, trial.config), []).append(share)
    for (target, workload, config), own in shares.items():
        if not FULL_CPU_SHARE <= (share := median(own)) <= 1 / FULL_CPU_SHARE:
            message = (
                f"it computed for {share:.0%} of its turns. If it waits, or leaves its process group, "
                "slices give a wrong time: take `turns` out"
            )
            yield Caveat("unfit_for_slices", message, {"target": target, "workload": workload, "config": config})


def _is_setting(fact: str) -> bool:
    return not levels.bare(fact).startswith(levels.EVIDENCE)


def _is_expected(fact: str, settings: Sequence[Mapping[str, str]]) -> bool:
    """True if one of the configs asks for a change in it."""
    level, name = levels.HOST * fact.startswith(levels.HOST), levels.bare(fact)
    every = [definition for named in everywhere().values() for definition in named]
    asked: set[str] = set()
    asks_for_nosmt = False
    for config in settings:
        own = levels.for_host(config)
        if not level:
            own = levels.for_process(config) | levels.for_build(config) | levels.for_system(config)
        own |= cmdline.promised(own.get("cmdline", ""), every)[0]
        asked |= own.keys()
        asks_for_nosmt |= any(",nosmt" in own.get(setting, "") for setting in ("mitigations", "cmdline"))
    covered = {other for definition in every if definition.name in asked for other in definition.covers}
    is_mitigation = any(definition.exposes for definition in everywhere().get(name, []))
    return (
        name in (*asked, "mitigations", levels.UNVERIFIED)
        or (name in covered and levels.is_per_process(name))
        or (is_mitigation and "mitigations" in asked)
        or (name in ("smt", "process.cpus") and asks_for_nosmt)
    )


def _state_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    settings = {config.name: config.settings for config in run.configs}
    passed = {(each.target, each.config, each.workload): each for each in trials if each.status is Status.PASS}
    states: dict[tuple[str, str], list[tuple[Trial, Trial]]] = {}
    for (target, config, workload), trial in passed.items():
        if baseline := passed.get((target, run.baseline, workload)):
            states.setdefault((target, config), []).append((baseline, trial))
    for (target, config), pairs in states.items():
        about = {"target": target, "config": config}
        differences = {
            name: f"{name} is {other.state.get(name, 'unset')}, against {base.state.get(name, 'unset')}"
            for base, other in pairs
            for name in base.state.keys() | other.state.keys()
            if base.state.get(name) != other.state.get(name) and _is_setting(name)
        }
        # Attack vectors that change no mitigation on this CPU differ in name only.
        is_same = all(levels.bare(name) == "mitigations" for name in differences)
        if is_same and settings[config] != settings[run.baseline]:
            message = f"{config} reads back the same as {run.baseline}, so it shows only noise"
            yield Caveat("same_state", message, about)
        for name in sorted(
            name for name in differences if not _is_expected(name, [settings[config], settings[run.baseline]])
        ):
            yield Caveat("side_effect", f"under {config}, unasked, {differences[name]} in the baseline", about)
        for blind in (value for name, value in pairs[0][1].state.items() if levels.bare(name) == levels.UNVERIFIED):
            message = f"under {config}, the kernel was given {blind}, but kerncost cannot read back any effect"
            yield Caveat("unverified", message, about if config != run.baseline else {"target": target})


def _progress_caveats(run: Run, comparisons: Callable[[], Sequence[Comparison]]) -> Iterator[Caveat]:
    if run.stop_reason is None:
        yield Caveat("unfinished", f"the run has not finished; this is from {count_of(len(run.rounds), 'round')}")
    elif run.stop_reason in (StopReason.BUDGET, StopReason.BOOTS):
        goals = {workload.name: workload.precision_percent or 0 for workload in run.workloads}
        measured = [each for each in comparisons() if each.primary and each.status == "measured"]
        wide = [
            each
            for each in measured
            if not each.interval_percent
            or each.interval_percent[1] - each.interval_percent[0] > 2 * goals[each.workload]
        ]
        if wide:
            message = f"the budget ran out with {len(wide)} of {len(measured)} intervals wider than the goal"
            yield Caveat("precision_not_reached", message)


def _build_caveats(run: Run, trials: Sequence[Trial]) -> Iterator[Caveat]:
    passed = [trial for trial in trials if trial.status is Status.PASS]
    if "source" not in run.plan or len({trial.build for trial in passed}) < 2:
        return
    if all(trial.layout in (None, "sort", "align") for trial in passed):
        yield Caveat("one_layout", ONE_LAYOUT)
    if run.plan["source"].get("between") == "keep" and any(levels.EVIDENCE + "kernel" in each.state for each in passed):
        yield Caveat(
            "one_boot", 'with between = "keep", rounds share their boots, and the intervals hold for those only'
        )


def condition_caveats(
    run: Run, trials: Sequence[Trial], comparisons: Callable[[], Sequence[Comparison]]
) -> list[Caveat]:
    return [
        *_progress_caveats(run, comparisons),
        *_failures(trials),
        *_machine_caveats(run, trials),
        *_slicing_caveats(run, trials),
        *_state_caveats(run, trials),
        *_build_caveats(run, trials),
        *reach_caveats(run, trials),
    ]
