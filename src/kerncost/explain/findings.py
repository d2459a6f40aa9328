"""Computes an explanation from a stored profile: the functions and the counts that changed for the same work."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, fmean
from typing import Literal

import numpy as np

from kerncost.analysis.verdicts import blank_comparison, fill_comparison
from kerncost.explain.touched import is_touched
from kerncost.formats import units
from kerncost.model.findings import Caveat, Comparison, Interval, Series
from kerncost.model.profiles import KERNEL_SUFFIX, UNKNOWN, ComparisonProfile, TrialProfile, WorkUnit
from kerncost.model.workloads import Metric
from kerncost.records import json_keys
from kerncost.stats.intervals import Values, alpha_per_comparison, paired_estimate

# A function with less of the CPU time is not tested, so that the intervals of the others need not allow for it.
_LEAST_SHARE = 0.002
# With more of the time in code without symbols, that is worth a warning.
_MOST_UNKNOWN_SHARE = 0.05
# If the profiler slows the baseline by a larger factor, that is worth a warning.
_MOST_OVERHEAD = 1.5
# A workload runs for a fixed time if that time moves by less than this share of what its metric moves.
_FIXED_TIME_SHARE = 0.2
# A percentile of latencies does not say how much work was done.
_PERCENTILE = re.compile(r"(?<![a-z])p\d|percentile|max|\d+th", re.IGNORECASE)


@json_keys("name change interval space object before after share_percent touched")
@dataclass(frozen=True, kw_only=True)
class FunctionChange:
    """The change of the CPU time in one function itself, in seconds for the same work."""

    name: str
    change: float
    interval: Interval
    space: Literal["kernel", "user"]
    # The program, library or module that has it.
    object: str | None
    before: float
    after: float
    # Its part of the change in all CPU time; None unless that change is certain.
    share_percent: float | None
    # None if the configs have the same source.
    touched: bool | None

    @property
    def frame(self) -> str:
        """Its name in a stack."""
        return self.name + KERNEL_SUFFIX if self.space == "kernel" else self.name


@json_keys(
    "run target workload baseline config unit scaled_by event rounds measured profiled cpu functions",
    "accounted_percent accounted_interval_percent counts touched warnings",
)
@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Why one workload differs between two configs. Times and counts are for one `unit` of work."""

    run: str
    target: str
    workload: str
    baseline: str
    config: str
    unit: WorkUnit
    # For a workload that runs for a fixed time: the metric that tells how much work it did.
    scaled_by: str | None
    event: str | None
    rounds: int
    # The primary metric: in the run's timed trials, and under the profiler.
    measured: Comparison
    profiled: Comparison
    # All CPU time of the workload's processes.
    cpu: Comparison
    # Those whose interval excludes zero, the largest rise first.
    functions: Sequence[FunctionChange]
    # Their part of the change in `cpu`; None unless that change is certain.
    accounted_percent: float | None
    accounted_interval_percent: Interval | None
    counts: Sequence[Comparison]
    touched: Sequence[str] | None
    warnings: Sequence[Caveat]
    # By stack, the seconds under the baseline and under the config.
    stacks: Mapping[str, tuple[float, float]] = field(repr=False)


def _runs_for_fixed_time(profile: ComparisonProfile, metric: Metric) -> bool:
    """True if the workload takes as long under both configs, and only does more or less work in that time."""
    is_speed = units.is_rate(metric.unit) or (units.is_time(metric.unit) and not _PERCENTILE.search(metric.name))
    sides = profile.before.trials, profile.after.trials
    if profile.unit != "run" or not is_speed or not all(trial.real and trial.value > 0 for trial in sides[0]):
        return False
    if not all(trial.real and trial.value > 0 for trial in sides[1]):
        return False

    def movement(value_of: Callable[[TrialProfile], float]) -> float:
        return fmean(abs(math.log(value_of(after) / value_of(before))) for before, after in zip(*sides, strict=True))

    return movement(lambda trial: trial.real or 0) < _FIXED_TIME_SHARE * movement(lambda trial: trial.value)


class _Explainer:
    """Makes the parts of one explanation."""

    def __init__(self, profile: ComparisonProfile, measured: Comparison, family_size: int) -> None:
        self._profile, self._measured, self._family_size = profile, measured, family_size
        self._metric = Metric(measured.metric, measured.unit, measured.better, primary=True)
        self._sides = profile.before.trials, profile.after.trials
        self._has_fixed_time = _runs_for_fixed_time(profile, self._metric)
        self._usual_value = fmean(trial.value for trial in profile.before.trials)

    def _work(self, trial: TrialProfile) -> float:
        """Returns the work that a trial has done. With a fixed time, 1 is what a run of the baseline does."""
        if not self._has_fixed_time:
            return trial.work
        ratio = trial.value / self._usual_value
        return trial.work * ratio if units.is_rate(self._metric.unit) else trial.work / ratio

    def _per_work(self, trials: Sequence[TrialProfile], value_of: Callable[[TrialProfile], float]) -> Values:
        return np.array([value_of(trial) / self._work(trial) for trial in trials])

    def _function_seconds(self, trials: Sequence[TrialProfile], frame: str) -> Values:
        return self._per_work(trials, lambda trial: trial.functions.get(frame, 0))

    def _alpha(self, tests: int) -> float:
        return alpha_per_comparison(tests * self._family_size, adaptive=False)

    def _compare(self, metric: Metric, before: Values, after: Values, tests: int = 1) -> Comparison:
        profile, alpha = self._profile, self._alpha(tests)
        series = Series(
            target=profile.target,
            workload=profile.workload,
            metric=metric,
            values=(),
            margin_percent=self._measured.margin_percent,
        )
        blank = blank_comparison(series, baseline=profile.baseline, config=profile.config)
        return fill_comparison(blank, paired_estimate(before, after, alpha), alpha)

    def _seconds_by_frame(self) -> dict[str, float]:
        """Returns the CPU time in each function, under both configs together."""
        seconds: dict[str, float] = defaultdict(float)
        for trial in (*self._sides[0], *self._sides[1]):
            for frame, frame_seconds in trial.functions.items():
                seconds[frame] += frame_seconds
        return seconds

    def _counting_error(self, frame: str) -> float:
        """Returns the standard error of a function's change if its samples are only as exact as any count is."""
        variance = 0.0
        for trial in (*self._sides[0], *self._sides[1]):
            if trial.samples:
                seconds_per_sample = trial.cpu_seconds / trial.samples
                variance += trial.functions.get(frame, 0) * seconds_per_sample / self._work(trial) ** 2
        return math.sqrt(variance) / len(self._sides[0])

    def _functions(self, cpu: Comparison) -> Iterator[FunctionChange]:
        """Yields the functions that have changed."""
        seconds = self._seconds_by_frame()
        total = sum(seconds.values())
        frames = [frame for frame in seconds if seconds[frame] > _LEAST_SHARE * total]
        alpha = self._alpha(len(frames))
        touched = None if self._profile.touched is None else set(self._profile.touched)
        for frame in frames:
            before, after = (self._function_seconds(trials, frame) for trials in self._sides)
            estimate = paired_estimate(before, after, alpha)
            assert estimate.interval
            # A few samples a trial can come out alike by chance, and then seem to have no noise.
            least_error = -NormalDist().inv_cdf(alpha / 2) * self._counting_error(frame)
            error = max(estimate.interval[1] - estimate.change, least_error)
            if abs(estimate.change) > error:
                yield FunctionChange(
                    name=frame.removesuffix(KERNEL_SUFFIX),
                    change=estimate.change,
                    interval=(estimate.change - error, estimate.change + error),
                    space="kernel" if frame.endswith(KERNEL_SUFFIX) else "user",
                    object=self._profile.objects.get(frame),
                    before=estimate.mean[0],
                    after=estimate.mean[1],
                    share_percent=100 * estimate.change / cpu.change if has_moved(cpu) and cpu.change else None,
                    touched=None if touched is None else is_touched(frame, touched),
                )

    def _accounted(self, functions: Sequence[FunctionChange]) -> tuple[float | None, Interval | None]:
        """Returns the functions' part of the change in all CPU time, with its interval."""
        if not functions or functions[0].share_percent is None:
            return None, None
        frames = [function.frame for function in functions]

        def changes(value_of: Callable[[TrialProfile], float]) -> Values:
            return self._per_work(self._sides[1], value_of) - self._per_work(self._sides[0], value_of)

        whole = changes(lambda trial: trial.cpu_seconds)
        named = changes(lambda trial: sum(trial.functions.get(frame, 0) for frame in frames))
        sign = math.copysign(1, whole.mean())
        estimate = paired_estimate(sign * whole, sign * named, self._alpha(1))
        bounds = estimate.interval_percent
        return 100 + (estimate.change_percent or 0), bounds and (100 + bounds[0], 100 + bounds[1])

    def _counts(self) -> list[Comparison]:
        """Compares each event that was counted in two rounds or more, and happened at all."""
        pairs: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for sides in (self._sides, (self._profile.before.system_calls, self._profile.after.system_calls)):
            for before, after in zip(*sides, strict=True):
                for name in (name for name in before.counts if name in after.counts):
                    pairs[name].append(
                        (before.counts[name] / self._work(before), after.counts[name] / self._work(after))
                    )
        values = {name: np.array(rows) for name, rows in pairs.items() if len(rows) > 1 and np.any(rows)}
        return [
            self._compare(Metric(name, "", better=None), rows[:, 0], rows[:, 1], len(values))
            for name, rows in values.items()
        ]

    def _stacks(self) -> dict[str, tuple[float, float]]:
        before, after = self._profile.before, self._profile.after
        work_before, work_after = (sum(map(self._work, trials)) for trials in self._sides)
        return {
            stack: (before.stacks.get(stack, 0) / work_before, after.stacks.get(stack, 0) / work_after)
            for stack in sorted(before.stacks.keys() | after.stacks.keys())
        }

    def _symbol_caveats(self) -> Iterator[Caveat]:
        seconds = self._seconds_by_frame()
        if not seconds:
            yield Caveat("no_samples", "perf took no sample of the workload's processes on this machine")
        total = sum(seconds.values()) or 1
        for frame in sorted(seconds):
            share = seconds[frame] / total
            if share < _MOST_UNKNOWN_SHARE or not frame.startswith("[unknown"):
                continue
            if frame == UNKNOWN + KERNEL_SUFFIX:
                place, need = "the kernel", "That takes CONFIG_KALLSYMS, and root or a kernel.kptr_restrict of 0"
            else:
                place = "code of no file" if frame == UNKNOWN else frame.removeprefix("[unknown in ")[:-1]
                need = "Leave the program unstripped, or install its debug symbols"
            yield Caveat("no_symbols", f"{share:.0%} of the time is in {place}, without symbols. {need}")

    def _overhead_caveats(self) -> Iterator[Caveat]:
        timed, profiled = (self._measured.mean or (0, 0))[0], self._usual_value
        if not (timed > 0 and profiled > 0 and self._metric.better):
            return
        if (factor := profiled / timed if self._metric.better == "lower" else timed / profiled) > _MOST_OVERHEAD:
            message = (
                f"{self._profile.workload} ran {factor:.1f} times slower under the profiler than in the run. The times "
                "include the profiler's own, which is largest at context switches, so rely on their changes"
            )
            yield Caveat("profiler_overhead", message)

    def explanation(self, run_id: str) -> Explanation:
        profile = self._profile
        cpu_seconds = [self._per_work(trials, lambda trial: trial.cpu_seconds) for trials in self._sides]
        cpu = self._compare(Metric("cpu", "s"), cpu_seconds[0], cpu_seconds[1])
        values = [np.array([trial.value for trial in trials]) for trials in self._sides]
        functions = sorted(self._functions(cpu), key=lambda function: -function.change)
        accounted, accounted_interval = self._accounted(functions)
        return Explanation(
            run=run_id,
            target=profile.target,
            workload=profile.workload,
            baseline=profile.baseline,
            config=profile.config,
            unit=profile.unit,
            scaled_by=self._metric.name if self._has_fixed_time else None,
            event=profile.event,
            rounds=len(profile.before.trials),
            measured=self._measured,
            profiled=self._compare(self._metric, values[0], values[1]),
            cpu=cpu,
            functions=functions,
            accounted_percent=accounted,
            accounted_interval_percent=accounted_interval,
            counts=self._counts(),
            touched=profile.touched,
            warnings=[*profile.warnings, *self._symbol_caveats(), *self._overhead_caveats()],
            stacks=self._stacks(),
        )


def has_moved(comparison: Comparison) -> bool:
    """True if a comparison's interval excludes zero, even by less than the margin."""
    low, high = comparison.interval or (0, 0)
    return low > 0 or high < 0


def explanations_of(
    run_id: str, profiles: Sequence[ComparisonProfile], comparisons: Sequence[Comparison]
) -> list[Explanation]:
    """Returns the explanation of each comparison that has a profile. Intervals hold together over all `profiles`."""
    by_names = {(profile.target, profile.workload, profile.baseline, profile.config): profile for profile in profiles}
    explanations = []
    for comparison in comparisons:
        if profile := by_names.get((comparison.target, comparison.workload, comparison.baseline, comparison.config)):
            explanations.append(_Explainer(profile, comparison, len(profiles)).explanation(run_id))
    return explanations
