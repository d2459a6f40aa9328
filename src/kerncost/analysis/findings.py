"""The two main steps: from a run's trials to a dataset, and from any dataset to comparisons and warnings."""

from collections.abc import Iterable
from dataclasses import replace

from kerncost.analysis.compare.bill import share_caveats, share_goals, with_halves_apart
from kerncost.analysis.compare.contrasts import Contrast, aligned_values, contrasts_in
from kerncost.analysis.diagnostics.conditions import condition_caveats, precision_caveats
from kerncost.analysis.diagnostics.halves import without_repeats
from kerncost.analysis.diagnostics.patterns import pattern_caveats
from kerncost.analysis.diagnostics.portability import portability_caveats
from kerncost.analysis.diagnostics.variance import variances_in
from kerncost.analysis.kernels.configs import kernels_in
from kerncost.analysis.samples import Samples, evidence_in, trials_that_count
from kerncost.analysis.verdicts import blank_comparison, downgrade_if_builds_identical, fill_comparison
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat, Comparison, Dataset, Findings
from kerncost.model.provenance import ImportInfo
from kerncost.model.runs import Run, StopReason, Trial
from kerncost.model.stopping import Stopping
from kerncost.settings.definitions import DEFAULT
from kerncost.settings.levels import with_state_names
from kerncost.stats import intervals
from kerncost.stats.stopping import alpha_after

_NOT_INTERLEAVED = Caveat(
    "not_interleaved",
    "these values are not known to be interleaved, so a drift of the machine can pass for a difference. "
    "If the configs did take turns, give --paired",
)


def estimate_contrast(contrast: Contrast, stopping: Stopping, family_size: int) -> Comparison:
    """Returns the change, the interval and the verdict of one contrast in a family of so many."""
    other = contrast.other
    blank = blank_comparison(other, baseline=contrast.baseline.config, config=other.config)
    if contrast.gap:
        return replace(blank, status=contrast.gap.status, reason=contrast.gap.reason)
    alpha = alpha_after(stopping, family_size, min(map(len, contrast.values)))
    estimator = intervals.paired_estimate if contrast.paired else intervals.welch_estimate
    return fill_comparison(blank, estimator(*contrast.values, alpha), alpha)


def _compare(contrast: Contrast, stopping: Stopping, family_size: int) -> Comparison:
    comparison = estimate_contrast(contrast, stopping, family_size)
    if contrast.gap:
        return comparison
    base_medians, other_medians = aligned_values([contrast.baseline, contrast.other], medians=True)
    typical = intervals.typical_percent(base_medians, other_medians, is_paired=contrast.paired)
    alpha = alpha_after(stopping, family_size, len(base_medians))
    interval = intervals.typical_interval(base_medians, other_medians, alpha) if contrast.paired else None
    return replace(comparison, typical_percent=typical, typical_interval_percent=interval)


def family_size_of(contrasts: Iterable[Contrast]) -> int:
    """Returns how many primary intervals there are. A single value gives none, so it cannot raise a false alarm."""
    measured = (contrast for contrast in contrasts if not contrast.gap)
    return sum(contrast.other.metric.primary and min(map(len, contrast.values)) > 1 for contrast in measured)


def compare_to_baseline(dataset: Dataset) -> Findings:
    """Compares every config with the baseline. The intervals of the primary metrics hold together."""
    contrasts = list(contrasts_in(dataset.series, dataset.baseline, dataset.against))
    family_size = family_size_of(contrasts)
    identical_builds = [caveat for caveat in dataset.caveats if caveat.code == IDENTICAL_BUILDS]
    comparisons = [
        downgrade_if_builds_identical(_compare(contrast, dataset.stopping, family_size), identical_builds)
        for contrast in contrasts
    ]
    caveats = list(dataset.caveats)
    if not all(contrast.paired for contrast in contrasts if not contrast.gap):
        caveats.append(_NOT_INTERLEAVED)
    for contrast, comparison in zip(contrasts, comparisons, strict=True):
        if not contrast.gap:
            caveats += pattern_caveats(comparison, *contrast.values, is_paired=contrast.paired)
    return Findings(
        configs=dataset.configs,
        comparisons=tuple(comparisons),
        family_size=family_size,
        warnings=tuple(caveats),
        complete=dataset.complete,
    )


def compare_primary_metrics(dataset: Dataset) -> Findings:
    """Compares every config with the baseline, on the primary metrics only."""
    return compare_to_baseline(
        replace(dataset, series=tuple(series for series in dataset.series if series.metric.primary))
    )


def _default_config(run: Run) -> str | None:
    """Returns the name of the config that sets exactly what the machines had anyway."""
    states = [machine.state for machine in run.machines.values()]
    for config in run.configs:
        settings = with_state_names(config.settings).items()
        if all(value in (state.get(f"default.{name}"), DEFAULT) for state in states for name, value in settings):
            return config.name
    return None


def dataset_of(run: Run, all_trials: Iterable[Trial]) -> Dataset:
    """Returns the values of a measured or imported run, with the warnings about how they were measured."""
    all_trials = list(all_trials)
    trials = trials_that_count(run, all_trials)
    samples = Samples(run, trials)
    dataset = Dataset(series=tuple(samples.series()), configs=run.configs, baseline=run.baseline, against=run.against)
    provenance = run.provenance
    if isinstance(provenance, ImportInfo):
        return replace(
            dataset,
            default=provenance.default,
            stopping=provenance.stopping,
            complete=provenance.complete,
            caveats=tuple(Caveat(**warning) for warning in provenance.warnings),
        )
    is_adaptive = any(workload.precision_percent for workload in run.workloads)
    dataset = replace(
        dataset,
        default=_default_config(run),
        evidence=tuple(evidence_in(all_trials)),
        variances=tuple(variances_in(run, trials)),
        tallies=tuple(samples.tallies()),
        kernels=tuple(kernels_in(run, all_trials)),
        groups=provenance.attribute,
        stopping=provenance.stop.stopping if is_adaptive else Stopping.FIXED,
        complete=run.stop_reason is not None and not any(trial.status.failed for trial in trials),
    )
    if provenance.shares:
        dataset = with_halves_apart(dataset)
    caveats = list(share_caveats(dataset))
    if run.stop_reason in (StopReason.BUDGET, StopReason.BOOTS):
        goals = share_goals(dataset) if run.stops_on_shares else compare_primary_metrics(dataset).comparisons
        caveats += precision_caveats(run, goals)
    caveats += without_repeats(condition_caveats(run, trials), dataset)
    caveats += portability_caveats(run, trials)
    return replace(dataset, caveats=tuple(caveats))
