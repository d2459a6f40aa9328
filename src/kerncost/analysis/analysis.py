"""Everything that can be said of a dataset. Each part is worked out when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kerncost.analysis.compare.bill import Bill, bills_of
from kerncost.analysis.compare.contrasts import measurements
from kerncost.analysis.compare.factors import LossMatrix, loss_matrix, with_adjusted_p
from kerncost.analysis.compare.losses import DEFAULT_BINS, LossSummary, Scale, loss_percent, loss_summaries
from kerncost.analysis.findings import judge
from kerncost.model.findings import Dataset, Findings, Series
from kerncost.stats.summary import Summary, summarise

if TYPE_CHECKING:
    from kerncost.analysis.compare.groups import GroupTests

__all__ = ["Analysis", "Summary"]


@dataclass(frozen=True)
class Analysis:
    dataset: Dataset
    posthoc: str | None = None
    scale: Scale = "time"
    bins: tuple[float, ...] = DEFAULT_BINS

    @cached_property
    def findings(self) -> Findings:
        return judge(self.dataset)

    @cached_property
    def primary_measurements(self) -> list[list[Series]]:
        return measurements(each for each in self.dataset.series if each.metric.primary)

    @cached_property
    def summaries(self) -> list[tuple[Series, Summary | None]]:
        return [
            (each, summarise(np.asarray(each.values, dtype=np.float64)) if len(each.values) and not each.gap else None)
            for each in self.dataset.series
        ]

    @cached_property
    def anova(self) -> "list[GroupTests]":
        # Late, because SciPy's statistics take a second to import.
        from kerncost.analysis.compare.groups import group_tests

        return [tests for members in self.primary_measurements if (tests := group_tests(members, self.posthoc))]

    @cached_property
    def bills(self) -> list[Bill]:
        return bills_of(self.dataset)

    @cached_property
    def losses(self) -> list[LossSummary]:
        groups = {each.workload: each.group or each.workload for each in self.dataset.series}
        return loss_summaries(self.findings.comparisons, groups, self.scale, self.bins)

    @cached_property
    def matrices(self) -> list[LossMatrix]:
        losses: dict[tuple[str, str, str], dict[str, float | None]] = {}
        for each in self.findings.comparisons:
            losses.setdefault((each.target, each.workload, each.metric), {})[each.config] = loss_percent(
                each, self.scale
            )
        dataset, matrices = self.dataset, []
        for members in self.primary_measurements:
            own = losses.get((members[0].target, members[0].workload, members[0].metric.name), {})
            matrices.append(loss_matrix(members, dataset.configs, dataset.baseline, own, dataset.default))
        return with_adjusted_p([matrix for matrix in matrices if matrix])
