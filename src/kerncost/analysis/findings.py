"""Series in, comparisons and warnings out: the same for a run as for files."""

from collections.abc import Iterable
from dataclasses import replace

from kerncost.analysis.compare.contrasts import Contrast, aligned, contrasts_in
from kerncost.analysis.diagnostics.conditions import condition_caveats
from kerncost.analysis.diagnostics.patterns import pattern_caveats
from kerncost.analysis.diagnostics.portability import portability_caveats
from kerncost.analysis.diagnostics.variance import variances_in
from kerncost.analysis.samples import Samples, counted, evidence_in
from kerncost.analysis.verdicts import judged, unless_identical, unmeasured
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat, Comparison, Dataset, Findings
from kerncost.model.runs import Run, Trial
from kerncost.settings.definitions import DEFAULT
from kerncost.settings.levels import spelt_out
from kerncost.stats import intervals

_NOT_INTERLEAVED = Caveat(
    "not_interleaved",
    "these values are not known to be interleaved, so a drift of the machine can pass for a difference",
)


def _compare(contrast: Contrast, alpha: float) -> Comparison:
    other, baseline = contrast.other, contrast.baseline.config
    blank = unmeasured(
        other.target, other.workload, other.metric, other.margin_percent, baseline=baseline, config=other.config
    )
    if contrast.gap:
        return replace(blank, status=contrast.gap.status, reason=contrast.gap.reason)
    estimate = (intervals.paired if contrast.paired else intervals.welch)(*contrast.values, alpha)
    medians = aligned([contrast.baseline, other], medians=True)
    typical = intervals.typical_percent(medians[0], medians[1], paired=contrast.paired)
    return replace(judged(blank, estimate, alpha), typical_percent=typical)


def judge(dataset: Dataset) -> Findings:
    contrasts = list(contrasts_in(dataset.series, dataset.baseline))
    measured = [contrast for contrast in contrasts if not contrast.gap]
    # A single value gives no interval, so it cannot raise a false alarm either.
    family_size = sum(each.other.metric.primary and min(map(len, each.values)) > 1 for each in measured)
    alpha = intervals.alpha_per_comparison(family_size, adaptive=dataset.adaptive)
    identical = [caveat for caveat in dataset.caveats if caveat.code == IDENTICAL_BUILDS]
    comparisons = [unless_identical(_compare(contrast, alpha), identical) for contrast in contrasts]
    caveats = [*dataset.caveats, *([] if all(each.paired for each in measured) else [_NOT_INTERLEAVED])]
    for contrast, comparison in zip(contrasts, comparisons, strict=True):
        if not contrast.gap:
            caveats += pattern_caveats(comparison, *contrast.values, paired=contrast.paired)
    return Findings(
        configs=dataset.configs,
        comparisons=tuple(comparisons),
        family_size=family_size,
        warnings=tuple(caveats),
        complete=dataset.complete,
    )


def judge_primary(dataset: Dataset) -> Findings:
    return judge(replace(dataset, series=tuple(each for each in dataset.series if each.metric.primary)))


def _default_config(run: Run) -> str | None:
    """The config that sets exactly what the machine had anyway."""
    states = [machine.state for machine in run.machines.values()]
    for config in run.configs:
        settings = spelt_out(config.settings).items()
        if all(value in (state.get(f"default.{name}"), DEFAULT) for state in states for name, value in settings):
            return config.name
    return None


def dataset_of(run: Run, all_trials: Iterable[Trial]) -> Dataset:
    every = list(all_trials)
    trials = counted(run, every)
    samples = Samples(run, trials)
    dataset = Dataset(series=tuple(samples.series()), configs=run.configs, baseline=run.baseline)
    if run.imported:
        caveats = tuple(Caveat(**caveat) for caveat in run.plan["warnings"])
        return replace(dataset, caveats=caveats, **{key: run.plan[key] for key in ("default", "adaptive", "complete")})
    dataset = replace(
        dataset,
        default=_default_config(run),
        evidence=tuple(evidence_in(every)),
        variances=tuple(variances_in(run, trials)) if "source" in run.plan else (),
        tallies=tuple(samples.tallies()),
        groups=run.plan.get("attribute", {}),
        adaptive=any(workload.precision_percent for workload in run.workloads),
        complete=run.stop_reason is not None and not any(trial.status.failed for trial in trials),
    )
    conditions = condition_caveats(run, trials, lambda: judge_primary(dataset).comparisons)
    return replace(dataset, caveats=(*conditions, *portability_caveats(run, trials)))
