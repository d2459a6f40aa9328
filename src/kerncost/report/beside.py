"""Tables that stand beside the verdicts: every metric's mean, ministat's view, and the evidence."""

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.ministat import data_sets_of
from kerncost.formats.text import printable
from kerncost.model.findings import CONFIDENCE, Series
from kerncost.report import ministat as ministat_text
from kerncost.report.styles import Style, TextTable, sentence
from kerncost.report.wording import quantity

_MINISTAT_WIDTH = 74
_EVIDENCE_NOTE = "Of the whole machine under test, during one run that was not timed. It has no interval."


def _subject(series: Series, analysis: Analysis) -> str:
    has_several = len({each.target for each in analysis.dataset.series}) > 1
    return series.workload + f" on {series.target}" * has_several


def metrics(analysis: Analysis) -> list[TextTable]:
    """Workloads with the same metrics share a table."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for series, summary in analysis.summaries:
        if summary:
            mean = quantity(summary.mean, series.metric.unit.removesuffix("faults"))
            rows.setdefault((_subject(series, analysis), series.config), {})[series.metric.name] = mean
    tables = []
    for names in dict.fromkeys(tuple(means) for means in rows.values()):
        own = [
            [f"{workload}, {config}", *means.values()]
            for (workload, config), means in rows.items()
            if tuple(means) == names
        ]
        tables.append(TextTable("Means", ["", *names], own, right=range(1, len(names) + 1)))
    return tables


def evidence(analysis: Analysis) -> list[TextTable]:
    if not (found := sorted(analysis.dataset.evidence, key=lambda each: each.workload)):
        return []
    names = list(dict.fromkeys(name for each in found for name in each.per_second))
    has_words = any(each.profile_trial or each.reason for each in found)
    rows = [
        [
            f"{each.workload}, {each.config}",
            *(quantity(each.per_second[name], "") if name in each.per_second else "" for name in names),
        ]
        + [each.reason or f"show --log {each.profile_trial}" * bool(each.profile_trial)] * has_words
        for each in found
    ]
    notes = [_EVIDENCE_NOTE] * bool(names)
    if names and "system_calls" not in names:
        notes.append("Counting system calls on Linux takes root and a mounted tracefs.")
    header = ["", *(name.replace("_", " ") for name in names), *["profile"] * has_words]
    return [TextTable("Evidence, per second", header, rows, right=range(1, len(names) + 1), notes=notes)]


def ministat(analysis: Analysis, style: Style, width: int) -> list[str]:
    lines = []
    for series, sets in data_sets_of(analysis.dataset):
        title = f"{_subject(series, analysis)}: {series.metric.name} in {series.metric.unit or 'no unit'}"
        plot = ministat_text.plot(sets, min(_MINISTAT_WIDTH, width - 2), True)
        text = [
            *ministat_text.legend(sets),
            *plot,
            ministat_text.HEADER,
            *ministat_text.summaries(sets, 100 * CONFIDENCE),
        ]
        # Indented, it is a block of code in Markdown.
        lines += [
            *sentence(title, style, width),
            *("    " * (style == "markdown") + printable(line) for line in text),
            "",
        ]
    note = (
        "ministat's tests ignore the pairing of rounds and the number of comparisons; --table changes has the verdicts."
    )
    return [
        *lines,
        *sentence(note if lines else "No ministat table: that takes three values of two configs.", style, width),
    ]
