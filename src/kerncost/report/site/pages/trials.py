"""The pages that list the trials of a run, with their values, repeats and logs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from kerncost.analysis.analysis import Summary
from kerncost.analysis.diagnostics.trials import InspectedTrial, RunInspection, TrialSubject
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Caveat
from kerncost.model.runs import LogKind, Status
from kerncost.report.render.csv import CsvRow
from kerncost.report.site import paths
from kerncost.report.site.blocks import (
    TREND_HEIGHT,
    TREND_POINTS,
    Block,
    Chart,
    Content,
    Page,
    Span,
    TableBlock,
    warnings,
)
from kerncost.report.site.charts.specs import rounded, title_with_unit
from kerncost.report.site.pages.machines import MachinePage
from kerncost.report.site.pages.other_metrics import OtherMetricPages, timeline_of
from kerncost.report.site.pages.paging import paginate
from kerncost.report.views.history import trend_heights
from kerncost.report.wording import fitting_unit, quantity

_TRIALS_ON_A_PAGE = 2000
_SUMMARY_HEADER = ("workload", "config", "n", "mean", "minimum", "maximum", "deviation", "in % of the mean", "remarks")
_SUMMARY_NOTE = (
    "The deviation is the standard deviation of the n values, with n as its divisor. Values are unstable if it is "
    "2.5% of their mean or more. An outlier is 10% or more away from the mean, and still counts."
)
_SUMMARY_CSV_HEADER = "workload,config,n,mean,least,most,deviation,relative,unstable,outliers,unit"
_TRIAL_CSV_HEADER = "trial,round,target,workload,config,status,counted,outlier,started,metric,value,unit,reason"


def status_span(status: Status, link: str | None = None, hint: str = "") -> Span:
    """Returns a status as a badge, which stands out if it is a failure."""
    return Span(str(status), link, "status failed" if status.failed else "status", hint)


def _remarks_cell(inspected: InspectedTrial) -> list[str | Span]:
    remarks: list[str | Span] = []
    if inspected.is_outlier:
        remarks.append(Span(f"outlier, {inspected.off_percent:+.0f}%", tone="flag"))
    if not inspected.counts:
        is_evidence = inspected.trial.purpose == "evidence"
        reason = "it only gathered evidence" if is_evidence else "its round did not finish"
        remarks.append(Span(f"not counted: {reason}", tone="flag"))
    if inspected.trial.reason:
        remarks.append(inspected.trial.reason)
    return remarks


@dataclass(frozen=True)
class _TrialListing:
    """The trials on one page."""

    path: str
    title: str
    trials: Sequence[InspectedTrial]
    # To the other pages with this title.
    page_links: Sequence[Block]


class TrialPages:
    """Makes the pages of one run's trials and its machine page, and the links into them."""

    def __init__(
        self,
        inspection: RunInspection,
        logs: Mapping[tuple[LogKind, str], str],
        trail: Sequence[Span],
        *,
        mix_workloads: bool,
    ) -> None:
        """`trail` has the pages above the run's. Every workload gets pages of its own, unless `mix_workloads`."""
        self._inspection = inspection
        self._run = inspection.run
        self._mix_workloads = mix_workloads
        self._trail = [*trail, Span(f"Run {self._run.short_id}", paths.run_page(self._run.id))]
        self.machine_page = MachinePage(inspection, logs, self._trail)
        self._listings = self._split_into_listings()
        self._links = self._find_links()
        self._other_metrics = OtherMetricPages(inspection, self._trail)

    def _split_into_listings(self) -> list[_TrialListing]:
        order = {workload.name: index for index, workload in enumerate(self._run.workloads)}
        trials_by_title: dict[str, list[InspectedTrial]] = {}
        for inspected in sorted(self._inspection.trials, key=lambda inspected: order[inspected.trial.workload]):
            trial = inspected.trial
            title = "Trials" if self._mix_workloads else f"Trials of {self._name(trial.target, trial.workload)}"
            trials_by_title.setdefault(title, []).append(inspected)
        listings: list[_TrialListing] = []
        for title, trials in trials_by_title.items():
            path_of = partial(paths.trials_page, self._run.id, len(listings))
            for path, links, page_trials in paginate(trials, _TRIALS_ON_A_PAGE, path_of):
                listings.append(_TrialListing(path, title, page_trials, links))
        return listings

    def _find_links(self) -> dict[tuple[str, str], str]:
        """Returns what `link` gives, by target and workload."""
        first_trials: dict[tuple[str, str], str] = {}
        first_failures: dict[tuple[str, str], str] = {}
        for listing in self._listings:
            for inspected in listing.trials:
                key = inspected.trial.target, inspected.trial.workload
                if key not in first_trials:
                    anchor = f"#trial-{inspected.number}" if self._mix_workloads else ""
                    first_trials[key] = listing.path + anchor
                if inspected.counts and inspected.trial.status.failed:
                    first_failures.setdefault(key, f"{listing.path}#trial-{inspected.number}")
        return first_trials | first_failures

    def link(self, target: str, workload: str, metric: str | None = None) -> str:
        """Returns the link to a workload's trials, or to the first that failed; or to the values of another metric."""
        if metric and (link := self._other_metrics.link(target, workload, metric)):
            return link
        return self._links.get((target, workload), paths.run_page(self._run.id))

    def _name(self, target: str, workload: str) -> str:
        return f"{workload} on {target}" if len(self._run.machines) > 1 else workload

    def workload_span(self, target: str, workload: str) -> Span:
        """Returns the name of a workload, with its target if the run has several, as a link to its trials."""
        return Span(self._name(target, workload), self.link(target, workload))

    def _summary_row(self, subject: TrialSubject, summary: Summary) -> list[Content]:
        target, workload, config = subject
        unit, size = self._inspection.metrics[workload].unit, max(-summary.minimum, summary.maximum)
        remarks = []
        if summary.unstable:
            remarks.append("unstable")
        if summary.outliers:
            remarks.append(count_of(len(summary.outliers), "outlier"))
        return [
            self.workload_span(target, workload),
            config,
            str(summary.n),
            *(quantity(value, unit, size, 4) for value in (summary.mean, summary.minimum, summary.maximum)),
            quantity(summary.deviation, unit, size, 2),
            "" if summary.relative_deviation is None else f"{100 * summary.relative_deviation:.2f}%",
            Span(", ".join(remarks), tone="flag") if remarks else "",
        ]

    def _summary_csv_row(self, subject: TrialSubject, summary: Summary) -> CsvRow:
        target, workload, config = subject
        spread = (summary.minimum, summary.maximum, summary.deviation, summary.relative_deviation)
        remarks = (int(summary.unstable), len(summary.outliers))
        unit = self._inspection.metrics[workload].unit
        return [self._name(target, workload), config, summary.n, summary.mean, *spread, *remarks, unit]

    def summary_table(self, only: tuple[str, str] | None = None) -> TableBlock:
        """Returns a table of every config's mean and spread, for all workloads or `only` one target and workload."""
        run = self._run
        wanted = [only] if only else [(target, workload.name) for workload in run.workloads for target in run.machines]
        subjects = [(target, workload, config.name) for target, workload in wanted for config in run.configs]
        rows = []
        csv_rows: list[CsvRow] = [_SUMMARY_CSV_HEADER.split(",")]
        for subject in subjects:
            if summary := self._inspection.summaries.get(subject):
                rows.append(self._summary_row(subject, summary))
                csv_rows.append(self._summary_csv_row(subject, summary))
        title = "Mean and spread of the repeats"
        return TableBlock(title, _SUMMARY_HEADER, rows, right=range(2, 8), notes=[_SUMMARY_NOTE], csv=csv_rows)

    def _chart(self, listing: _TrialListing) -> list[Block]:
        """Returns a chart of the values that count, if there are at least two."""
        drawn = [inspected for inspected in listing.trials if inspected.counts and inspected.value is not None]
        if self._mix_workloads:
            drawn = [inspected for inspected in drawn if inspected.off_percent is not None]
        if len(drawn) < 2:
            return []
        if self._mix_workloads:
            # Different workloads have no unit in common.
            axis_title = "% off the mean of its workload and config"
            values = [round(inspected.off_percent or 0, 3) for inspected in drawn]
        else:
            metric = self._inspection.metrics[drawn[0].trial.workload]
            values = [inspected.value or 0 for inspected in drawn]
            factor, unit = fitting_unit(metric.unit, max(map(abs, values)))
            axis_title = title_with_unit(metric.name, unit)
            values = [rounded(value * factor) for value in values]
        marked = [(inspected, value, inspected.is_outlier) for inspected, value in zip(drawn, values, strict=True)]
        title = "Values in the order of the files" if self._run.imported else "Values in time order"
        note = "A ring marks an outlier, which is 10% or more away from the mean of its config."
        return [Chart(title, timeline_of(self._run, marked, axis_title, listing.path), note)]

    def _details_cell(self, inspected: InspectedTrial) -> list[str | Span]:
        """Returns the links into the machine page, and a trial's repeats and log, which unfold."""
        trial = inspected.trial
        spans = self.machine_page.links_for(inspected)
        metric = self._inspection.metrics.get(trial.workload)
        if metric and len(repeats := trial.repeats.get(metric.name, ())) > 1:
            heights = trend_heights(repeats, TREND_POINTS, TREND_HEIGHT)
            heading = f"In time order, in {metric.unit}:" if metric.unit else "In time order:"
            values = " ".join(f"{value:.6g}" for value in repeats)
            spans.append(Span(count_of(len(repeats), "repeat"), fold=f"{heading}\n{values}", trend=heights))
        if trial.log:
            spans.append(Span("log", fold=trial.log))
        return spans

    def _trials_csv(self, trials: Sequence[InspectedTrial]) -> list[CsvRow]:
        """Returns a CSV row for every value of every trial, and one for a trial without values."""
        units = {
            (workload.name, metric.name): metric.unit for workload in self._run.workloads for metric in workload.metrics
        }
        rows: list[CsvRow] = [_TRIAL_CSV_HEADER.split(",")]
        for inspected in trials:
            trial = inspected.trial
            first_cells = (
                inspected.number,
                trial.round,
                trial.target,
                trial.workload,
                trial.config,
                trial.status,
                int(inspected.counts),
                int(inspected.is_outlier),
                trial.started.isoformat() if trial.started else "",
            )
            for metric, value in trial.values.items():
                rows.append((*first_cells, metric, value, units[trial.workload, metric], trial.reason))
            if not trial.values:
                rows.append((*first_cells, "", None, "", trial.reason))
        return rows

    def _trials_table(self, trials: Sequence[InspectedTrial]) -> TableBlock:
        header = ["trial", "round", "config", "status", "value", "started (UTC)", "remarks", "details"]
        if self._mix_workloads:
            header.insert(2, "workload")
        badges = {status: status_span(status) for status in Status}
        rows = []
        for inspected in trials:
            trial = inspected.trial
            value = ""
            if inspected.value is not None:
                value = quantity(inspected.value, self._inspection.metrics[trial.workload].unit, significant=4)
            started = trial.started.isoformat(" ", "seconds")[:19] if trial.started else ""
            row: list[Content] = [str(inspected.number), str(trial.round)]
            if self._mix_workloads:
                row.append(trial.workload)
            row += (trial.config, badges[trial.status], value, started)
            row += (_remarks_cell(inspected), self._details_cell(inspected))
            rows.append(row)
        right = (0, 1, header.index("value"))
        anchors = [f"trial-{inspected.number}" for inspected in trials]
        return TableBlock("Trials", header, rows, right, anchors=anchors, csv=self._trials_csv(trials), tone="trials")

    def _page(self, listing: _TrialListing, caveats: Sequence[Caveat]) -> Page:
        summary: list[Block] = []
        if not self._mix_workloads:
            target, workload = listing.trials[0].trial.target, listing.trials[0].trial.workload
            summary = [self.summary_table((target, workload))]
            caveats = [
                caveat
                for caveat in caveats
                if caveat.about.get("target", target) == target and caveat.about.get("workload", workload) == workload
            ]
        blocks = [
            *warnings(caveat.text for caveat in caveats),
            *listing.page_links,
            *self._chart(listing),
            *summary,
            self._trials_table(listing.trials),
        ]
        return Page(listing.path, listing.title, blocks, self._trail)

    def pages(self, caveats: Sequence[Caveat]) -> Iterator[Page]:
        """Yields the pages of the trials, with those `caveats` that concern them, and then the machine page."""
        for listing in self._listings:
            yield self._page(listing, caveats)
        yield from self._other_metrics.pages()
        if not self._run.imported:
            yield self.machine_page.page()
