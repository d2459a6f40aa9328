"""Repeats a run's comparisons under the profiler, and stores their profiles with the run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from kerncost.errors import InputError, TargetError
from kerncost.experiment.run import runner
from kerncost.experiment.run.progress import OnProgress
from kerncost.experiment.run.session import TargetSession
from kerncost.experiment.trials.executor import WorkloadTrials
from kerncost.explain.perf import event_for
from kerncost.explain.plans import options_added_for_perf, plan_to_profile
from kerncost.explain.touched import functions_touched
from kerncost.explain.trials import ConfigRecord, ProfiledTrials, Sampling
from kerncost.model.findings import Caveat, Comparison
from kerncost.model.inputs import BOOT_OWNER, InputHistory, describe_input_changes
from kerncost.model.profiles import ComparisonProfile, ConfigProfile
from kerncost.model.runs import Run, Trial
from kerncost.plan.resolve import Plan, resolve_stored
from kerncost.source.diffs import config_diff
from kerncost.store.store import Store
from kerncost.temporary import TemporaryFolder
from kerncost.workloads.observations import Observation

# Beyond this, more rounds hardly narrow t, and each costs a start of perf. Longer rounds gather the samples.
_ROUNDS = 16
# Fewer give no interval that could name a function.
_FEWEST_ROUNDS = 3
# The time for profiling, in times the run's own. The rest of three times is left for starting and ending.
_BUDGET_FACTOR = 2.0
# The share of that time in which workloads are repeated. Starting perf and reading its samples take the rest.
_SAMPLING_SHARE = 0.5
_SAMPLES_PER_TRIAL = 2000
# Each sample takes some microseconds, and far more under emulation. Odd values keep out of step with the kernel's tick.
_SHORTEST_PERIOD, _SHORTEST_EMULATED_PERIOD, _LONGEST_PERIOD = 211e-6, 1009e-6, 10.007e-3


class ProfileError(TargetError):
    """A comparison has no profile, since its trials failed. The machine itself is in order."""


def _busy_cpus(trials: Sequence[Trial], workload: str) -> float:
    """Returns how many CPUs a workload has kept busy in the run, but at least one."""
    values = [trial.values for trial in trials if trial.workload == workload and trial.values.get("real")]
    return max(fmean((value["user"] + value["sys"]) / value["real"] for value in values), 1) if values else 1


def _config_profile(record: ConfigRecord, other: ConfigRecord) -> ConfigProfile:
    """Returns a config's profile from those rounds that the other config has too."""
    rounds = {trial.round for trial in other.trials}
    trials = [trial for trial in record.trials if trial.round in rounds]
    stacks: dict[str, float] = defaultdict(float)
    for trial in trials:
        for stack, seconds in record.stacks[trial.round].items():
            stacks[stack] += seconds
    counted_rounds = {trial.round for trial in other.system_calls}
    system_calls = [trial for trial in record.system_calls if trial.round in counted_rounds]
    return ConfigProfile(trials, system_calls, {stack: float(f"{seconds:.6g}") for stack, seconds in stacks.items()})


def _access_caveats(trials: ProfiledTrials, has_system_calls: bool) -> Iterator[Caveat]:
    """Says what could not be looked at, and what that would take."""
    only_sides = "so the time is only split into user space and kernel"
    if not trials.access:
        need = "It takes Linux with CONFIG_PERF_EVENTS, and root or a kernel.perf_event_paranoid of 2 or less"
        yield Caveat("no_permission", f"perf_event_open is missing or not allowed, {only_sides}. {need}")
        return
    if trials.why_no_perf:
        message = f"perf could not be used ({trials.why_no_perf}), {only_sides}"
        if trials.why_no_perf.startswith("perf is not installed"):
            message += ". Debian has it in the package linux-perf, and others in perf or linux-tools"
        yield Caveat("no_perf", message)
    if not trials.access.sees_kernel:
        need = "That takes root, or a kernel.perf_event_paranoid of 1 or less"
        yield Caveat("no_permission", f"the kernel's functions, switches and system calls were not seen. {need}")
    elif not has_system_calls:
        need = "That takes root, and tracefs mounted at /sys/kernel/tracing with CONFIG_FTRACE_SYSCALLS"
        yield Caveat("no_system_calls", f"system calls were not counted. {need}")


class _TargetProfiler:
    """The `Profiler` for the comparisons of one target."""

    def __init__(self, run: Run, trials: Sequence[Trial], budget_seconds: float, added_options: Sequence[str]) -> None:
        self._run, self._trials, self._budget = run, trials, budget_seconds
        self._by_workload: dict[str, ProfiledTrials] = {}
        self._caveats: list[Caveat] = []
        self._is_rebuilt = bool(added_options)
        if added_options:
            message = f"the profiled kernels were built again with what perf needs: {', '.join(added_options)}"
            self._caveats.append(Caveat("built_for_perf", message))

    def _check_target(self, session: TargetSession) -> None:
        machine, target = session.backend.machine, session.plan.target.name
        then, now = self._run.machines[target], session.description
        if reason := runner.why_another_machine(then, now):
            raise InputError(f"run {self._run.short_id} cannot be explained here: {reason}")
        if machine.is_controller and machine.loader:
            raise InputError("explain cannot reboot the machine that it runs on. Make the run from another, over SSH.")
        inputs = InputHistory(self._run, target, self._trials).latest()
        # A guest has been given perf.
        inputs.pop(BOOT_OWNER, None)
        if self._is_rebuilt:
            # The warning `built_for_perf` has said so.
            then = replace(then, state={**then.state, "kernel_build": now.state["kernel_build"]})
        if change := runner.first_changed_fact(then, now) or describe_input_changes(inputs, session.inputs.record):
            self._caveats.append(
                Caveat("changed_since", f"the profile may be of something else than the run: {change}")
            )

    def wrap(self, trials: Mapping[str, WorkloadTrials], session: TargetSession) -> dict[str, WorkloadTrials]:
        """Returns by workload what profiles its trials. Raises InputError if the target is not that of the run."""
        self._check_target(session)
        plan = session.plan
        seconds = _SAMPLING_SHARE * self._budget / _ROUNDS / len(plan.workloads)
        shortest = _SHORTEST_EMULATED_PERIOD if session.description.is_emulated else _SHORTEST_PERIOD
        for workload in plan.workloads:
            cpu_seconds = seconds / len(plan.configs) * _busy_cpus(self._trials, workload.name)
            period = min(max(cpu_seconds / _SAMPLES_PER_TRIAL, shortest), _LONGEST_PERIOD)
            sampling = Sampling(seconds, period, plan.target.scratch)
            self._by_workload[workload.name] = ProfiledTrials(trials[workload.name], workload, sampling)
        return dict(self._by_workload)

    def is_out_of_time(self, rounds: int, seconds: float) -> bool:
        """True if another round would pass the budget."""
        return rounds >= _FEWEST_ROUNDS and seconds + seconds / rounds > self._budget

    def profile_of(self, comparison: Comparison, touched: Sequence[str] | None) -> ComparisonProfile:
        """Returns what was gathered for one comparison. It has no trials if they all failed."""
        trials = self._by_workload[comparison.workload]
        before, after = trials.records[comparison.baseline], trials.records[comparison.config]
        sides = _config_profile(before, after), _config_profile(after, before)
        warnings = [*self._caveats, *_access_caveats(trials, bool(sides[0].system_calls))]
        if failure := before.last_failure or after.last_failure:
            warnings.append(Caveat("failed_trials", f"a trial failed under the profiler: {failure}"))
        functions = {function for side in sides for trial in side.trials for function in trial.functions}
        return ComparisonProfile(
            target=comparison.target,
            workload=comparison.workload,
            baseline=comparison.baseline,
            config=comparison.config,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            unit=trials.unit,
            event=event_for(trials.access) if trials.access and not trials.why_no_perf else None,
            before=sides[0],
            after=sides[1],
            objects={function: trials.objects[function] for function in sorted(functions & trials.objects.keys())},
            touched=touched,
            warnings=warnings,
        )


def _touched_by(plan: Plan, comparison: Comparison) -> list[str] | None:
    """Returns the functions that differ in the source of two configs; None if that is the same."""
    configs = {config.name: config for config in plan.configs}
    diff = config_diff(plan, configs[comparison.baseline], configs[comparison.config]) if plan.source else ""
    return functions_touched(diff) if diff else None


def _why_no_profile(scratch_store: Store, run_id: str, comparison: Comparison) -> str:
    _, trials = scratch_store.load(run_id, workload=comparison.workload)
    reason = next((trial.reason for trial in reversed(trials) if trial.reason), "no trial ran")
    return f"{comparison.workload} could not be profiled under {comparison.config}: {reason}"


def _profile_target(
    plan: Plan, comparisons: Sequence[Comparison], profiler: _TargetProfiler, on_progress: OnProgress
) -> Iterator[ComparisonProfile]:
    """Yields the comparisons' profiles, and then raises ProfileError if one has none."""
    for workload in plan.workloads:
        if isinstance(workload, Observation):
            raise InputError(f"{workload.name} observes a running service, which explain does not profile")
    touched = [_touched_by(plan, comparison) for comparison in comparisons]
    failures = []
    with TemporaryFolder() as folder, Store(Path(folder, "profiled.sqlite")) as scratch_store:
        run_id = runner.start(plan, scratch_store, on_progress, profiler=profiler)
        for comparison, functions in zip(comparisons, touched, strict=True):
            profile = profiler.profile_of(comparison, functions)
            if len(profile.before.trials) > 1:
                yield profile
            else:
                failures.append(_why_no_profile(scratch_store, run_id, comparison))
    if failures:
        raise ProfileError("\n".join(failures))


def profile_comparisons(
    run: Run,
    trials: Sequence[Trial],
    comparisons: Sequence[Comparison],
    store: Store,
    on_progress: OnProgress,
    *,
    budget_seconds: float | None = None,
    edit_plan: runner.EditPlan = dict,
) -> None:
    """Profiles some of a run's comparisons, one target after another, and stores the profiles with the run."""
    whole_plan = resolve_stored(edit_plan(store.with_stored_password(run.id, run.plan)), f"run {run.short_id}")
    targets = {comparison.target for comparison in comparisons}
    budget = (budget_seconds or _BUDGET_FACTOR * run.seconds) / len(targets)
    with store.claim(run.id):
        for part in whole_plan.by_target:
            if chosen := [comparison for comparison in comparisons if comparison.target == part.target.name]:
                profiles = _profile_target(
                    plan_to_profile(part, chosen, _ROUNDS),
                    chosen,
                    _TargetProfiler(run, trials, budget, list(options_added_for_perf(part))),
                    lambda progress: on_progress(replace(progress, run=progress.run and run.id)),
                )
                for profile in profiles:
                    store.add_profile(run.id, profile)
