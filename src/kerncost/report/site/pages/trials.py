"""The trials of a run, with their repeats and logs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kerncost.analysis.analysis import Summary
from kerncost.analysis.diagnostics.trials import Inspected, Inspection, Subject
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Caveat
from kerncost.model.runs import EVIDENCE_ROUND, LogKind, Status, Trial
from kerncost.report.history import outline
from kerncost.report.site import paths
from kerncost.report.site.blocks import (
    OUTLINE_POINTS,
    OUTLINE_TOP,
    Block,
    Chart,
    Content,
    Grid,
    Page,
    Prose,
    Sheet,
    Span,
    warnings,
)
from kerncost.report.site.charts import runs
from kerncost.report.site.charts.specs import brief
from kerncost.report.site.pages.machines import MachinePage
from kerncost.report.wording import figure, fitting_unit, quantity

TRIALS_ON_A_PAGE = 2000
_SUMMARY_NOTE = (
    "The deviation's divisor is n. Unstable: 2.5% or more. An outlier is 10% or more off the mean, and is kept."
)
_SHEET_HEADER = [
    "trial",
    "round",
    "target",
    "workload",
    "config",
    "status",
    "counted",
    "outlier",
    "started",
    "metric",
    "value",
    "unit",
    "reason",
]


def status_span(status: Status, link: str | None = None, hint: str = "") -> Span:
    return Span(str(status), link, "status failed" if status.failed else "status", hint)


@dataclass(frozen=True)
class _Part:
    """The trials on one page."""

    path: str
    title: str
    trials: Sequence[Inspected]
    # The pages of its workload.
    siblings: Sequence[str]


class TrialPages:
    def __init__(
        self, inspection: Inspection, logs: Mapping[tuple[LogKind, str], str], trail: Sequence[Span], *, together: bool
    ) -> None:
        """Each workload has its own page, unless they go `together`."""
        self._inspection, self._run, self._together = inspection, inspection.run, together
        folder = paths.run_folder(self._run.id)
        self._trail = [*trail, Span(f"Run {self._run.short_id}", paths.run_page(self._run.id))]
        self.machine = MachinePage(inspection, logs, self._trail)
        self._has_targets = len(self._run.machines) > 1
        groups: dict[str, list[Inspected]] = {}
        places = {workload.name: place for place, workload in enumerate(self._run.workloads)}
        for each in sorted(inspection.trials, key=lambda each: places[each.trial.workload]):
            title = "Trials" if together else f"Trials of {self.name(each.trial.target, each.trial.workload)}"
            groups.setdefault(title, []).append(each)
        self._parts: list[_Part] = []
        for title, own in groups.items():
            starts = range(0, len(own), TRIALS_ON_A_PAGE)
            pages = [f"{folder}/trials-{len(self._parts) + n}.html" for n in range(1, len(starts) + 1)]
            self._parts += (
                _Part(path, title, own[at : at + TRIALS_ON_A_PAGE], pages)
                for path, at in zip(pages, starts, strict=True)
            )
        self._links: dict[tuple[str, str], str] = {}
        self._failures: set[tuple[str, str]] = set()
        for part in self._parts:
            self._find_links(part)

    def _find_links(self, part: _Part) -> None:
        for each in part.trials:
            key, is_failure = (each.trial.target, each.trial.workload), each.counts and each.trial.status.failed
            if key not in self._links or (is_failure and key not in self._failures):
                self._links[key] = part.path + f"#trial-{each.number}" * (self._together or is_failure)
                self._failures |= {key} if is_failure else set()

    def link(self, target: str, workload: str) -> str:
        """To its first trial that failed, if any did."""
        return self._links.get((target, workload), paths.run_page(self._run.id))

    def name(self, target: str, workload: str) -> str:
        return workload + f" on {target}" * self._has_targets

    def _summary_row(self, subject: Subject, summary: Summary) -> list[Content]:
        target, workload, config = subject
        factor, unit = fitting_unit(self._inspection.metrics[workload].unit, max(-summary.minimum, summary.maximum))
        numbers = [figure(each * factor, 4) + unit for each in (summary.mean, summary.minimum, summary.maximum)]
        relative = "" if summary.relative_deviation is None else f"{100 * summary.relative_deviation:.2f}%"
        marks = ["unstable"] * summary.unstable + [count_of(len(summary.outliers), "outlier")] * bool(summary.outliers)
        return [
            Span(self.name(target, workload), self.link(target, workload)),
            config,
            str(summary.n),
            *numbers,
            figure(summary.deviation * factor, 2) + unit,
            relative,
            Span(", ".join(marks), tone="flag") if marks else "",
        ]

    def summary(self, only: Trial | None = None) -> list[Block]:
        """Of all workloads, or of that trial's."""
        run = self._run
        where = [(only.target, only.workload)] if only else [(t, w.name) for w in run.workloads for t in run.machines]
        subjects = [(*each, config.name) for each in where for config in run.configs]
        found = [(each, self._inspection.summaries[each]) for each in subjects if each in self._inspection.summaries]
        header = ["workload", "config", "n", "mean", "least", "most", "deviation", "relative", "marks"]
        sheet: list[Sequence[str | float | None]] = [[*header[:-1], "unstable", "outliers", "unit"]]
        sheet += (
            [
                self.name(target, workload),
                config,
                each.n,
                each.mean,
                each.minimum,
                each.maximum,
                each.deviation,
                each.relative_deviation,
                int(each.unstable),
                len(each.outliers),
                self._inspection.metrics[workload].unit,
            ]
            for (target, workload, config), each in found
        )
        rows = [self._summary_row(*each) for each in found]
        return [Grid("Repeats", header, rows, range(2, 8), [_SUMMARY_NOTE], sheet=Sheet(sheet))] if rows else []

    def _chart(self, part: _Part) -> list[Block]:
        shown = [each for each in part.trials if each.counts and each.value is not None]
        shown = [each for each in shown if each.off_percent is not None] if self._together else shown
        if len(shown) < 2:
            return []
        if self._together:
            title, values = (
                "% off the mean of its workload and config",
                [round(each.off_percent or 0, 3) for each in shown],
            )
        else:
            metric = self._inspection.metrics[shown[0].trial.workload]
            factor, unit = fitting_unit(metric.unit, max(abs(each.value or 0) for each in shown))
            title, values = (
                metric.name + f" ({unit.strip()})" * bool(unit),
                [brief((each.value or 0) * factor) for each in shown],
            )
        series = {config.name: place for place, config in enumerate(self._run.configs)}
        points: dict[str, Sequence[float]] = {
            "trial": [each.number for each in shown],
            "series": [series[each.trial.config] for each in shown],
            "value": values,
            "outlier": [int(each.is_outlier) for each in shown],
        }
        order = "the order of the files" if self._run.imported else "time order"
        return [
            Chart(
                f"Values in {order}",
                runs.timeline(list(series), title, points, part.path),
                "A ring marks an outlier: 10% or more off the mean of its config.",
            )
        ]

    def _value(self, each: Inspected) -> Content:
        return (
            ""
            if each.value is None
            else quantity(each.value, self._inspection.metrics[each.trial.workload].unit, None, 4)
        )

    def _remarks(self, each: Inspected) -> list[str | Span]:
        trial, remarks = each.trial, list[str | Span]()
        if each.is_outlier:
            remarks.append(Span(f"outlier, {each.off_percent:+.0f}%", tone="flag"))
        if not each.counts:
            why = "evidence" if trial.round == EVIDENCE_ROUND else "round not finished"
            remarks.append(Span(f"{why}; not counted", tone="flag"))
        return [*remarks, trial.reason] if trial.reason else remarks

    def _more(self, each: Inspected) -> list[str | Span]:
        trial, spans = each.trial, self.machine.links_of(each)
        metric = self._inspection.metrics.get(trial.workload)
        if metric and len(repeats := trial.repeats.get(metric.name, ())) > 1:
            heights = outline(repeats, repeats, OUTLINE_POINTS, OUTLINE_TOP)
            listed = f"In time order, in {metric.unit or 'no unit'}:\n" + " ".join(f"{value:.6g}" for value in repeats)
            spans.append(Span(count_of(len(repeats), "repeat"), fold=listed, outline=heights))
        return [*spans, Span("log", fold=trial.log)] if trial.log else spans

    def _sheet(self, trials: Sequence[Inspected]) -> Sheet:
        units = {(own.name, metric.name): metric.unit for own in self._run.workloads for metric in own.metrics}
        rows: list[Sequence[str | float | None]] = [_SHEET_HEADER]
        for each in trials:
            trial = each.trial
            start = (
                each.number,
                trial.round,
                trial.target,
                trial.workload,
                trial.config,
                trial.status,
                int(each.counts),
                int(each.is_outlier),
                trial.started.isoformat() if trial.started else "",
            )
            values: list[tuple[str, float | None, str]] = [
                (name, value, units[trial.workload, name]) for name, value in trial.values.items()
            ]
            rows += ((*start, *own, trial.reason) for own in values or [("", None, "")])
        return Sheet(rows)

    def _grid(self, trials: Sequence[Inspected]) -> Grid:
        statuses = {status: status_span(status) for status in Status}
        rows: list[list[Content]] = [
            [
                str(each.number),
                str(each.trial.round),
                *[each.trial.workload] * self._together,
                each.trial.config,
                statuses[each.trial.status],
                self._value(each),
                each.trial.started.isoformat(" ", "seconds")[:19] if each.trial.started else "",
                self._remarks(each),
                self._more(each),
            ]
            for each in trials
        ]
        header = [
            "trial",
            "round",
            *["workload"] * self._together,
            "config",
            "status",
            "value",
            "started (UTC)",
            "remarks",
            "behind it",
        ]
        anchors = [f"trial-{each.number}" for each in trials]
        return Grid(
            "Trials",
            header,
            rows,
            (0, 1, 4 + self._together),
            anchors=anchors,
            sheet=self._sheet(trials),
            tone="trials",
        )

    def _page(self, part: _Part, caveats: Sequence[Caveat]) -> Page:
        first, blocks = part.trials[0].trial, list[Block]()
        about = {"target": first.target, "workload": first.workload}
        own = (
            each
            for each in caveats
            if self._together or all(each.about.get(key, value) == value for key, value in about.items())
        )
        blocks += warnings(each.text for each in own)
        if len(part.siblings) > 1:
            blocks.append(Prose(paths.pager(part.siblings, part.siblings.index(part.path))))
        blocks += self._chart(part)
        if not self._together:
            blocks += self.summary(first)
        return Page(part.path, part.title, [*blocks, self._grid(part.trials)], self._trail)

    def pages(self, caveats: Sequence[Caveat]) -> Iterator[Page]:
        yield from (self._page(part, caveats) for part in self._parts)
        if not self._run.imported:
            yield self.machine.page()
