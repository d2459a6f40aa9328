"""The sections of a run's page that show its findings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kerncost.analysis.analysis import Analysis, Summary
from kerncost.analysis.compare.losses import loss_percent
from kerncost.model.findings import Caveat, Comparison, Series, Verdict
from kerncost.report import beside, bill, significance_tests, tables, variance
from kerncost.report.comparisons import labeller, margin_note, sections
from kerncost.report.site.blocks import Block, Chart, Content, Grid, Prose, Sheet, Span, grids, section
from kerncost.report.site.charts import runs
from kerncost.report.styles import TextTable
from kerncost.report.wording import change_with_interval, quantity, verdict_in_words, verdict_word

# Up to this many comparisons share one plot.
_FEW = 16
# Fewer losses make no histogram.
_FEWEST_LOSSES = 5
_PARTS = {"alone": "{} alone", "left_out": "{} left out", "interactions": "interactions", "total": "all on"}
_BOX_NOTE = (
    "A box is the middle half, with the median as a bar and the mean "
    "as a diamond; the line spans all values. Of more than "
    f"{runs.MOST_POINTS_IN_A_BOX} points, an even share is drawn. Configs that share a letter were not told apart."
)
_SHEET_KEYS = (
    "target",
    "workload",
    "metric",
    "unit",
    "better",
    "baseline",
    "config",
    "status",
    "verdict",
    "change",
    "change_percent",
)


def _caption(comparison: Comparison) -> str:
    return (
        f"{change_with_interval(comparison)}  {verdict_word(comparison)}"
        if comparison.mean
        else verdict_word(comparison)
    )


def _loss(comparison: Comparison | None, analysis: Analysis) -> runs.Loss:
    if not comparison:
        return runs.Loss()
    return runs.Loss(loss_percent(comparison, analysis.scale) or 0, comparison.verdict is Verdict.DIFFERENT)


def _heat_maps(maps: Sequence[tuple[TextTable, Sequence[Sequence[runs.Loss]]]]) -> Iterator[Block]:
    for table, losses in maps:
        cells = [list(zip(own, row[1:], strict=True)) for own, row in zip(losses, table.rows, strict=True)]
        yield Chart(table.title, runs.heat_map([row[0] for row in table.rows], table.header[1:], cells))
    for table, _ in maps:
        yield from (
            Prose(f"{table.title}: " * (len(maps) > 1 and not note.startswith(("Loss", "Marks"))) + note, "note")
            for note in table.notes
        )
    yield from grids((replace(table, notes=()) for table, _ in maps), is_folded=True)


class FindingsSections:
    def __init__(self, analysis: Analysis, link: Callable[[str, str], str]) -> None:
        """`link` leads from a target and a workload to the trials."""
        self._analysis, self._link, self._name = analysis, link, tables.subject(analysis)
        self._primary = [each for each in analysis.findings.comparisons if each.primary]
        self._by_subject = {(each.target, each.workload, each.metric, each.config): each for each in self._primary}
        self._caveats: dict[str | None, list[Caveat]] = {}
        for caveat in analysis.findings.warnings:
            if caveat.about.keys() - {"target"}:
                self._caveats.setdefault(caveat.about.get("workload"), []).append(caveat)
        self._placed: set[int] = set()

    def _warnings(self, comparison: Comparison) -> list[str]:
        # A failure of the baseline concerns every config that is compared with it.
        sides = (comparison, replace(comparison, config=comparison.baseline))
        near = self._caveats.get(comparison.workload, []) + self._caveats.get(None, [])
        found = [each for each in near if any(map(each.concerns, sides))]
        self._placed.update(map(id, found))
        return list(dict.fromkeys(each.message for each in found))

    def other_warnings(self) -> list[str]:
        """Those that `blocks` has put beside no number."""
        return [each.text for each in self._analysis.findings.warnings if id(each) not in self._placed]

    def _grid(self, title: str, comparisons: Sequence[Comparison], label: Callable[[Comparison], str]) -> Grid:
        rows: list[list[Content]] = []
        sheet: list[Sequence[str | float | None]] = [
            [*_SHEET_KEYS, "low_percent", "high_percent", "baseline_mean", "mean", "warnings"]
        ]
        for each in comparisons:
            notes, link = self._warnings(each), self._link(each.target, each.workload)
            means = (
                [quantity(mean, each.unit, max(map(abs, each.mean or ())), 4) for mean in each.mean]
                if each.mean
                else ["", ""]
            )
            verdict = Span(verdict_in_words(each), tone=f"line {runs.kind_of(each)}")
            change = change_with_interval(each) if each.mean else ""
            rows.append(
                [
                    Span(label(each), link),
                    *means,
                    change,
                    [verdict, *(Span(text, tone="line remark") for text in notes)],
                ]
            )
            pairs = (*(each.interval_percent or (None, None)), *(each.mean or (None, None)))
            sheet.append([*(getattr(each, key) for key in _SHEET_KEYS), *pairs, "; ".join(notes)])
        return Grid(
            title, ["", "baseline", "mean", "change", "verdict and warnings"], rows, (1, 2, 3), sheet=Sheet(sheet)
        )

    def _with_config(self, each: Comparison) -> str:
        return f"{self._name(each.target, each.workload, each.metric)}, {each.config}"

    def _changes(self) -> Iterator[Block]:
        groups, plain = sections(self._primary), labeller((each.workload, each.metric) for each in self._primary)
        label: Callable[[Comparison], str] = lambda each: plain(each.workload, each.metric)  # noqa: E731
        if len(groups) > 1 and (len(self._primary) <= _FEW or len(self._primary) == len(groups)):
            groups, label = {f"Against {self._analysis.dataset.baseline}": self._primary}, self._with_config
        for title, members in groups.items():
            estimates = [
                runs.ChartEstimate(
                    label(each),
                    each,
                    _caption(each) + " (see warning)" * bool(self._warnings(each)),
                    self._link(each.target, each.workload),
                )
                for each in members
            ]
            if any(each.change_percent is not None for each in members):
                yield Chart(title, runs.forest(estimates, "change in %"))
            yield self._grid(title, members, label)
        if groups:
            level = f"{self._analysis.findings.confidence:.0%}"
            yield Prose(
                f"The lines and the ± are {level} intervals that hold together. "
                f"{margin_note(self._primary)} That margin is shaded. A dashed line has no bounds in percent.",
                "note",
            )

    def _bills(self) -> Iterator[Block]:
        for each, table in zip(self._analysis.bills, bill.bills(self._analysis), strict=True):
            link = self._link(each.target, each.workload)
            estimates = [
                runs.ChartEstimate(_PARTS[item.part].format(item.group), item.cost, bill.item_in_words(item), link)
                for item in each.items
            ]
            yield Chart(
                self._name(each.target, each.workload, each.metric),
                runs.forest(estimates, "% of all off", as_bars=True),
            )
            yield from grids([table])

    def _matrices(self) -> Iterator[Block]:
        analysis, maps = self._analysis, []
        for matrix, table in zip(analysis.matrices, significance_tests.matrices(analysis), strict=True):
            subject = (matrix.target, matrix.workload, matrix.metric)
            rows = significance_tests.matrix_rows(matrix, analysis).values()
            maps.append(
                (table, [[_loss(self._by_subject.get((*subject, each)), analysis) for each in row] for row in rows])
            )
        return _heat_maps(maps)

    def _machines(self) -> Iterator[Block]:
        if len({each.target for each in self._primary}) < 2:
            return
        analysis, label = self._analysis, labeller((each.workload, each.metric) for each in self._primary)
        found = {(each.config, label(each.workload, each.metric), each.target): each for each in self._primary}
        configs, maps = dict.fromkeys(each.config for each in self._primary), []
        for config, table in zip(configs, tables.machines(analysis), strict=True):
            keys = [[(config, row[0], target) for target in table.header[1:]] for row in table.rows]
            maps.append((table, [[_loss(found.get(key), analysis) for key in row] for row in keys]))
        yield from _heat_maps(maps)
        yield from grids(tables.significance(analysis), is_folded=True)

    def _boxes(self) -> Iterator[Block]:
        members: dict[tuple[str, str, str], list[tuple[Series, Summary]]] = {}
        for series, summary in self._analysis.summaries:
            if summary and series.metric.primary:
                members.setdefault((series.target, series.workload, series.metric.name), []).append((series, summary))
        if not (members := {key: own for key, own in members.items() if any(each.n > 1 for _, each in own)}):
            return
        yield Prose(_BOX_NOTE, "note")
        tests = {(each.target, each.workload, each.metric): each for each in self._analysis.anova}
        for key, own in members.items():
            found, link = tests.get(key), self._link(*key[:2])
            note: list[str | Span] = [significance_tests.choice_in_words(found)] if found else []
            yield Chart(
                self._name(*key), runs.boxes(own, (found and found.groups) or {}, link), [*note, Span("Trials", link)]
            )
        every = significance_tests.tests(self._analysis)
        rows = [[table.title.removeprefix("Tests of "), *row] for table in every for row in table.rows]
        yield from [Grid("All tests", ["", "test", "statistic", "df", "p"], rows, (2, 4), is_folded=True)] * bool(rows)

    def _cpu_times(self) -> Iterator[Block]:
        means: dict[tuple[str, str], dict[str, dict[str, float]]] = {}
        units: dict[tuple[str, str], set[str]] = {}
        for series, summary in self._analysis.summaries:
            if summary and (
                part := {"real": "wall", "time": "wall", "user": "user", "sys": "sys"}.get(series.metric.name)
            ):
                means.setdefault((series.target, series.workload), {}).setdefault(series.config, {})[part] = (
                    summary.mean
                )
                units.setdefault((series.target, series.workload), set()).add(series.metric.unit)
        rows = []
        for (target, workload), configs in means.items():
            whole, (unit, *unlike) = (
                configs.get(self._analysis.dataset.baseline, {}).get("wall", 0),
                units[target, workload],
            )
            for config, own in configs.items() if whole > 0 and not unlike else ():
                if len(own) == 3:
                    label = f"{workload}{f' on {target}' * (len({key[0] for key in means}) > 1)}, {config}"
                    wall, user, system = (own[part] for part in ("wall", "user", "sys"))
                    caption = (
                        f"{quantity(wall, unit)}; user {quantity(user, unit, wall)}, sys {quantity(system, unit, wall)}"
                    )
                    rows.append((label, 100 * wall / whole, 100 * user / whole, 100 * system / whole, caption))
        if rows:
            yield Chart(
                "Mean wall, user and system time",
                runs.cpu_times(rows),
                "The table of the other metrics has the intervals.",
            )

    def _other_metrics(self) -> Iterator[Block]:
        others = [
            each for each in self._analysis.findings.comparisons if not each.primary and each.mean and any(each.mean)
        ]
        if others:
            grid = self._grid(
                "Changes of the other metrics",
                others,
                lambda each: (
                    f"{self._name(each.target, each.workload, each.metric).removesuffix(f' {each.metric}')} "
                    f"{each.metric}, {each.config}"
                ),
            )
            yield replace(
                grid,
                is_folded=True,
                notes=["These set no verdict, and do not count among the intervals that hold together."],
            )
            yield from grids(beside.metrics(self._analysis), is_folded=True)

    def _losses(self) -> Iterator[Block]:
        if not (found := [each for each in self._analysis.losses if each.n >= _FEWEST_LOSSES]):
            return
        most, has_targets = max(max(each.counts.values()) for each in found), len({each.target for each in found}) > 1
        for each in found:
            note = f"Geometric mean: {each.geometric_mean_percent:+z,.1f}% in time, over {each.n} metrics."
            yield Chart(each.config + f" on {each.target}" * has_targets, runs.histogram(each.counts, most), note)
        counts, *by_group = tables.counts(self._analysis)
        yield from (*grids([counts]), *grids(by_group, is_folded=True))

    def blocks(self) -> list[Block]:
        analysis = self._analysis
        return [
            *section("The bill", self._bills()),
            *section("Machines side by side", self._machines()),
            *section("Changes", self._changes()),
            *section("Loss matrix", self._matrices()),
            *section("Values", self._boxes()),
            *section("Other metrics", [*self._cpu_times(), *self._other_metrics()]),
            *section("Losses", self._losses()),
            *section("Evidence", grids(beside.evidence(analysis))),
            *section("Variance", grids(variance.variances(analysis))),
        ]
