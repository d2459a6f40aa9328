"""Chooses the comparisons that `explain` profiles."""

from collections.abc import Sequence
from dataclasses import replace

from kerncost.analysis.findings import compare_primary_metrics, dataset_of
from kerncost.errors import InputError, suggestion
from kerncost.model.campaigns import Point
from kerncost.model.findings import Comparison, Verdict
from kerncost.model.history import short_revision
from kerncost.model.runs import Run, Trial


def _earlier_configs(run: Run, point: Point | None) -> dict[str, str]:
    """Returns by each config at a point's later revision the same config at its earlier one; none for other runs."""
    if not (point and point.before):
        return {}
    before, after = short_revision(point.before), short_revision(point.revision)
    names = [config.name for config in run.configs]
    earlier = {name: before + name.removeprefix(after) for name in names if name.partition(" ")[0] == after}
    return {name: twin for name, twin in earlier.items() if twin in names}


def measured_comparisons(run: Run, trials: Sequence[Trial], point: Point | None) -> list[Comparison]:
    """Returns the comparisons of a run's primary metrics that have values.

    If the run is a campaign's `point` of two revisions, those are compared with each other, and not with its reference.
    """
    dataset = dataset_of(run, trials)
    comparisons = list(compare_primary_metrics(dataset).comparisons)
    if earlier := _earlier_configs(run, point):
        comparisons = [
            comparison
            for config, baseline in earlier.items()
            for comparison in compare_primary_metrics(replace(dataset, baseline=baseline)).comparisons
            if comparison.config == config
        ]
    return [comparison for comparison in comparisons if comparison.mean]


def choose_comparisons(
    comparisons: Sequence[Comparison], workloads: Sequence[str], configs: Sequence[str]
) -> list[Comparison]:
    """Returns those comparisons of the named workloads and configs, or of all, that differ; if none does, all those."""
    for kind, wanted, known in (
        ("workload", workloads, [comparison.workload for comparison in comparisons]),
        ("config", configs, [comparison.config for comparison in comparisons]),
    ):
        for name in wanted:
            if name not in known:
                advice = suggestion(name, list(dict.fromkeys(known)))
                raise InputError(f"no {kind} named {name!r} was compared with the baseline. {advice}")
    named = [
        comparison
        for comparison in comparisons
        if (not workloads or comparison.workload in workloads) and (not configs or comparison.config in configs)
    ]
    return [comparison for comparison in named if comparison.verdict is Verdict.DIFFERENT] or named
