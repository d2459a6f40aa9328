"""Tables of comparisons and of raw values, in no particular style."""

from collections.abc import Callable
from dataclasses import replace

from kerncost.analysis.analysis import Analysis, Summary
from kerncost.analysis.compare.losses import bin_names, loss_percent
from kerncost.model.findings import Comparison, Series, Verdict
from kerncost.report.comparisons import Marks, geometric_mean, labeller, margin_note, sections, shown
from kerncost.report.styles import TextTable
from kerncost.report.wording import figure, quantity, verdict_in_words

_MOST_REPEATS_SHOWN = 15
_ANSWERS = {Verdict.DIFFERENT: "yes", Verdict.EQUIVALENT: "no", Verdict.INCONCLUSIVE: "unclear"}


def subject(analysis: Analysis) -> Callable[[str, str, str], str]:
    """Names a primary measurement, from its target, workload and metric, in as few words as will do."""
    firsts = [members[0] for members in analysis.primary_measurements]
    label, several_targets = (
        labeller((each.workload, each.metric.name) for each in firsts),
        len({each.target for each in firsts}) > 1,
    )
    return lambda target, workload, metric: label(workload, metric) + f" on {target}" * several_targets


def loss_meaning(analysis: Analysis) -> str:
    if not any(each.metric.better for each in analysis.dataset.series):
        return "Loss: the rise of the value, since no direction is known."
    if analysis.scale == "time":
        return "Loss: the extra time for the same work; a rate that halves loses 100%."
    return "Loss: the change of the raw value; a rate that halves loses 50%."


def with_notes(tables: list[TextTable], notes: list[str]) -> list[TextTable]:
    return [*tables[:-1], *(replace(last, notes=[*last.notes, *notes]) for last in tables[-1:])]


def changes(analysis: Analysis, details: bool) -> list[TextTable]:
    comparisons, marks, tables = shown(analysis.findings, details), Marks(analysis.findings), []
    label = labeller((each.workload, each.metric) for each in comparisons)
    for title, members in sections(comparisons).items():
        rows = [
            [
                label(each.workload, each.metric),
                *((quantity(each.mean[0], each.unit), marks.change(each)) if each.mean else ("", "")),
                verdict_in_words(each),
            ]
            for each in members
        ]
        if mean := geometric_mean(members, analysis.losses):
            rows.append(["geometric mean", "", *mean])
        tables.append(TextTable(title, ["", "baseline", "change", "verdict"], rows, right=[1]))
    sizes = sorted({size for each in comparisons if each.primary for size in each.n or ()})
    n = f"n = {sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1) + ". " if sizes else ""
    method = f"{n}The ± are {analysis.findings.confidence:.0%} intervals that hold together. {margin_note(comparisons)}"
    return with_notes(tables, [method, *marks.legend()])


def _side_by_side(analysis: Analysis, title: str, cell: Callable[[Comparison], str]) -> list[TextTable]:
    """One table for each config, with the targets across."""
    comparisons = [each for each in analysis.findings.comparisons if each.primary]
    label, tables = labeller((each.workload, each.metric) for each in comparisons), []
    for config in dict.fromkeys(each.config for each in comparisons):
        found = {
            (label(each.workload, each.metric), each.target): each for each in comparisons if each.config == config
        }
        names, targets = (list(dict.fromkeys(key[part] for key in found)) for part in (0, 1))
        rows = [
            [name, *(cell(found[name, target]) if (name, target) in found else "" for target in targets)]
            for name in names
        ]
        heading = title.format(config=config, baseline=analysis.dataset.baseline)
        tables.append(TextTable(heading, ["", *targets], rows, right=range(1, len(targets) + 1)))
    return tables


def loss_cell(comparison: Comparison, analysis: Analysis, marks: Marks) -> str:
    """In brackets unless a difference was shown, so that no bare number is read as a finding."""
    if (loss := loss_percent(comparison, analysis.scale)) is None:
        return "-"
    text = f"{loss:+z,.1f}%" if comparison.verdict is Verdict.DIFFERENT else f"({loss:+z,.1f}%)"
    return f"{text} {marks.of(comparison)}".strip()


def loss_notes(analysis: Analysis, marks: Marks) -> list[str]:
    return [f"{loss_meaning(analysis)} In brackets: no difference beyond the margin was shown.", *marks.legend()]


def machines(analysis: Analysis) -> list[TextTable]:
    marks = Marks(analysis.findings)
    tables = _side_by_side(
        analysis, "Loss under {config} against {baseline}", lambda each: loss_cell(each, analysis, marks)
    )
    means = {(each.config, each.target): each.geometric_mean_percent for each in analysis.losses}
    configs = dict.fromkeys(each.config for each in analysis.losses)
    for index, (config, table) in enumerate(zip(configs, tables, strict=True)):
        if len(table.rows) > 1:
            row = ["-" if (mean := means[config, target]) is None else f"{mean:+z,.1f}%" for target in table.header[1:]]
            tables[index] = replace(table, rows=[*table.rows, ["geometric mean, in time", *row]])
    return with_notes(tables, loss_notes(analysis, marks))


def significance(analysis: Analysis) -> list[TextTable]:
    marks = Marks(analysis.findings)

    def answer(each: Comparison) -> str:
        return f"{_ANSWERS[each.verdict]} {marks.of(each)}".strip() if each.verdict else "-"

    tables = _side_by_side(analysis, "Does {config} differ from {baseline}?", answer)
    return with_notes(tables, ["No: surely within the margin. Unclear: the data allow both.", *marks.legend()])


def counts(analysis: Analysis) -> list[TextTable]:
    losses, names = analysis.losses, bin_names(analysis.bins)
    several_targets = len({each.target for each in losses}) > 1
    labels = [each.config + f" on {each.target}" * several_targets for each in losses]
    rows = [[label, *(str(each.counts[name]) for name in names)] for label, each in zip(labels, losses, strict=True)]
    note = f"{loss_meaning(analysis)} These count estimates, whatever their verdict."
    tables = (
        [TextTable("Losses per interval, in percent", ["", *names], rows, range(1, len(names) + 1), [note])]
        if rows
        else []
    )
    for config in dict.fromkeys(each.config for each in losses):
        columns = [each for each in losses if each.config == config]
        groups = dict.fromkeys(group for each in columns for group in each.most_frequent)
        rows = [[group, *(", ".join(each.most_frequent.get(group, [])) for each in columns)] for group in groups]
        tables.append(
            TextTable(f"Most frequent interval under {config}", ["group", *(each.target for each in columns)], rows)
        )
    return tables


def status(analysis: Analysis, *, only_tests: bool) -> list[TextTable]:
    tallies = [each for each in analysis.dataset.tallies if each.is_test or not only_tests]
    several_targets = len({each.target for each in tallies}) > 1
    rows = [
        [
            each.workload + f" on {each.target}" * several_targets,
            each.config,
            ", ".join(f"{count} {status}" for status, count in each.counts.items()),
            each.reason or "",
        ]
        for each in sorted(tallies, key=lambda each: -each.status.severity)
    ]
    return [TextTable("Tests" if only_tests else "Status", ["", "config", "trials", "reason"], rows)] if rows else []


def _repeat_row(series: Series, summary: Summary | None) -> list[str]:
    if summary is None:
        return [
            series.config,
            f"{series.gap.status.replace('_', ' ')}: {series.gap.reason}" if series.gap else "no values",
        ]
    unit, size = series.metric.unit, max(abs(summary.minimum), abs(summary.maximum))

    def number(value: float, significant: int = 4) -> str:
        return quantity(value, unit, size, significant).partition(" ")[0]

    values = [
        number(value) + "!" * (place in summary.outliers)
        for place, value in enumerate(series.values[:_MOST_REPEATS_SHOWN])
    ]
    relative = "-" if summary.relative_deviation is None else f"{figure(100 * summary.relative_deviation, 2)}%"
    return [
        series.config,
        f"{summary.n:,}",
        quantity(summary.mean, unit, size, 4),
        number(summary.minimum),
        number(summary.maximum),
        number(summary.deviation, 3),
        relative + " unstable" * summary.unstable,
        " ".join(values) + " …" * (summary.n > len(values)),
    ]


def repeats(analysis: Analysis, details: bool) -> list[TextTable]:
    has_primary = any(series.metric.primary for series, _ in analysis.summaries)
    listed = [each for each in analysis.summaries if details or each[0].metric.primary or not has_primary]
    label = labeller((series.workload, series.metric.name) for series, _ in listed)
    several_targets = len({series.target for series, _ in listed}) > 1
    rows: dict[str, list[list[str]]] = {}
    for series, summary in listed:
        title = label(series.workload, series.metric.name) + f" on {series.target}" * several_targets
        rows.setdefault(title, []).append(_repeat_row(series, summary))
    header = ["", "n", "mean", "least", "most", "deviation", "relative", "values"]
    note = "The deviation's divisor is n. Unstable: 2.5% or more. An ! marks a value 10% or more off the mean."
    if len(analysis.dataset.configs) == 1:
        merged = [[title, *found[0][1:]] for title, found in rows.items()]
        return [TextTable(analysis.dataset.baseline, header, merged, range(1, 6), [note])]
    return with_notes([TextTable(title, header, found, range(1, 6)) for title, found in rows.items()], [note])
