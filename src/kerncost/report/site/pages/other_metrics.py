"""The pages with the values of a workload's other metrics. The pages of its trials show only the first primary one."""

from collections.abc import Iterator, Sequence

from kerncost.analysis.diagnostics.trials import InspectedTrial, RunInspection
from kerncost.analysis.grouping import group_by
from kerncost.model.runs import Run
from kerncost.model.workloads import Metric
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Chart, Content, Page, Span, TableBlock
from kerncost.report.site.charts.runs import trial_timeline
from kerncost.report.site.charts.specs import Spec, rounded, title_with_unit
from kerncost.report.site.palette import SERIES
from kerncost.report.wording import fitting_unit, quantity

# The CSV has them all.
_MOST_ROWS = 500


def timeline_of(run: Run, points: Sequence[tuple[InspectedTrial, float, bool]], axis_title: str, page: str) -> Spec:
    """Returns a chart of trials, each with its value and whether that is an outlier. A point leads to its row."""
    series = {config.name: index for index, config in enumerate(run.configs)}
    names = list(series)
    if run.is_for_shares and len(names) > len(SERIES):
        # There are not enough colours, and each half has few points.
        names[2:] = ["a half"]
        series = {config: min(index, 2) for config, index in series.items()}
    columns: dict[str, Sequence[float]] = {
        "trial": [inspected.number for inspected, _, _ in points],
        "series": [series[inspected.trial.config] for inspected, _, _ in points],
        "value": [value for _, value, _ in points],
        "outlier": [int(is_outlier) for _, _, is_outlier in points],
    }
    return trial_timeline(names, axis_title, columns, page)


class OtherMetricPages:
    """Makes a page for each other metric that is linked to."""

    def __init__(self, inspection: RunInspection, trail: Sequence[Span]) -> None:
        self._inspection, self._run, self._trail = inspection, inspection.run, trail
        self._metrics = {
            (workload.name, metric.name): metric for workload in self._run.workloads for metric in workload.metrics
        }
        self._paths: dict[tuple[str, str, Metric], str] = {}

    def link(self, target: str, workload: str, metric_name: str) -> str | None:
        """Returns the path of a metric's page; None for the metric that the pages of the trials have."""
        metric = self._metrics.get((workload, metric_name))
        if metric is None or metric == self._inspection.metrics[workload]:
            return None
        path = paths.metric_page(self._run.id, len(self._paths) + 1)
        return self._paths.setdefault((target, workload, metric), path)

    def _blocks(self, trials: Sequence[InspectedTrial], metric: Metric, path: str) -> Iterator[Block]:
        values = [inspected.trial.values[metric.name] for inspected in trials]
        if len(values) > 1:
            factor, unit = fitting_unit(metric.unit, max(map(abs, values)))
            points = [
                (inspected, rounded(value * factor), False) for inspected, value in zip(trials, values, strict=True)
            ]
            yield Chart("Values in order", timeline_of(self._run, points, title_with_unit(metric.name, unit), path))
        records = [
            (inspected.number, inspected.trial.round, inspected.trial.config, value)
            for inspected, value in zip(trials, values, strict=True)
        ]
        rows: list[list[Content]] = [
            [str(number), str(round_number), config, quantity(value, metric.unit, significant=4)]
            for number, round_number, config, value in records[:_MOST_ROWS]
        ]
        header = ["trial", "round", "config", metric.name]
        yield TableBlock(
            "Values",
            header,
            rows,
            right=(0, 1, 3),
            notes=[f"The CSV has all {len(records):,} values."] if len(records) > len(rows) else [],
            anchors=[f"trial-{record[0]}" for record in records[:_MOST_ROWS]],
            csv=[[*header, "unit"], *((*record, metric.unit) for record in records)],
        )

    def pages(self) -> Iterator[Page]:
        """Yields the page of each metric whose `link` was asked for."""
        counted = group_by(
            (inspected for inspected in self._inspection.trials if inspected.counts) if self._paths else (),
            lambda inspected: (inspected.trial.target, inspected.trial.workload),
        )
        for (target, workload, metric), path in self._paths.items():
            trials = [
                inspected for inspected in counted.get((target, workload), ()) if metric.name in inspected.trial.values
            ]
            place = f" on {target}" if len(self._run.machines) > 1 else ""
            yield Page(
                path, f"{metric.name} of {workload}{place}", list(self._blocks(trials, metric, path)), self._trail
            )
