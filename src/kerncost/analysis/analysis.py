"""`Analysis`, through which the reports reach everything that can be said of a dataset."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kerncost.analysis.compare.bill import Bill, bills_of
from kerncost.analysis.compare.contrasts import MetricKey, group_by_metric, metric_key
from kerncost.analysis.compare.factors import LossMatrix, loss_matrix, with_adjusted_p
from kerncost.analysis.compare.losses import DEFAULT_BINS, LossSummary, Scale, loss_percent, loss_summaries
from kerncost.analysis.compare.means import MeanEstimate, means_of
from kerncost.analysis.compare.scaling import Scaling, scalings_of
from kerncost.analysis.findings import compare_to_baseline
from kerncost.analysis.kernels.differences import kernel_changes
from kerncost.model.findings import Dataset, Findings, Series
from kerncost.model.kernels import KernelChange
from kerncost.stats.summary import Summary, summarise

if TYPE_CHECKING:
    from kerncost.analysis.compare.groups import GroupTests

# Reports may not import kerncost.stats, so they get Summary from here.
__all__ = ["Analysis", "Summary"]


def _summary_of(series: Series) -> Summary | None:
    if series.gap or not len(series.values):
        return None
    return summarise(np.asarray(series.values, dtype=np.float64))


@dataclass(frozen=True)
class Analysis:
    """All the findings, tests and summaries of a dataset. Each is computed when it is first asked for."""

    dataset: Dataset
    # The test of pairs that the user asked for; None chooses one from the data.
    posthoc: str | None = None
    # The scale of losses, and the upper edges of the bins in which they are counted.
    scale: Scale = "time"
    bins: tuple[float, ...] = DEFAULT_BINS

    def __repr__(self) -> str:
        return f"<Analysis of {len(self.dataset.series)} series>"

    @cached_property
    def findings(self) -> Findings:
        """The comparison of every config with the baseline, and the warnings."""
        return compare_to_baseline(self.dataset)

    @cached_property
    def primary_measurements(self) -> list[list[Series]]:
        """For each primary metric of a workload on a target, its series under all configs."""
        return group_by_metric(series for series in self.dataset.series if series.metric.primary)

    @cached_property
    def summaries(self) -> list[tuple[Series, Summary | None]]:
        """Every series with its descriptive statistics; None where it has no usable values."""
        return [(series, _summary_of(series)) for series in self.dataset.series]

    @cached_property
    def means(self) -> Sequence[MeanEstimate]:
        """The mean of each primary metric under each config, with its interval."""
        return means_of(self.dataset)

    @cached_property
    def anova(self) -> "list[GroupTests]":
        """For each primary metric, the tests of all its configs at once."""
        # Imported here, since `run` and `show` print none of these tests unless they are asked to.
        from kerncost.analysis.compare.groups import group_tests

        return [tests for members in self.primary_measurements if (tests := group_tests(members, self.posthoc))]

    @cached_property
    def bills(self) -> list[Bill]:
        """For each primary metric, what each group of mitigations costs. Only `attribute` runs have them."""
        return bills_of(self.dataset)

    @cached_property
    def kernel_changes(self) -> list[KernelChange]:
        """For each config on another kernel than the baseline's, what differs between the two."""
        return kernel_changes(self.dataset)

    @cached_property
    def losses(self) -> list[LossSummary]:
        """For each config on each target, its losses over all workloads."""
        group_of_workload = {series.workload: series.group or series.workload for series in self.dataset.series}
        return loss_summaries(self.findings.comparisons, group_of_workload, self.scale, self.bins)

    @cached_property
    def matrices(self) -> list[LossMatrix]:
        """For each primary metric whose configs form a grid of factors, the loss in each cell."""
        losses: dict[MetricKey, dict[str, float | None]] = defaultdict(dict)
        for comparison in self.findings.comparisons:
            key = (comparison.target, comparison.workload, comparison.metric)
            losses[key][comparison.config] = loss_percent(comparison, self.scale)
        matrices = (
            loss_matrix(self.dataset, members, losses[metric_key(members[0])]) for members in self.primary_measurements
        )
        return with_adjusted_p([matrix for matrix in matrices if matrix])

    @cached_property
    def scalings(self) -> list[Scaling]:
        """For each primary metric, its curves over each factor whose levels are numbers."""
        return scalings_of(self.dataset, self.primary_measurements, self.findings.family_size)
