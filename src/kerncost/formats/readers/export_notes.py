"""Reads the notes that `export` writes beside a run's values, so that a file is judged as its run was."""

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from kerncost.formats.export_notes import NOTE_PREFIX
from kerncost.formats.readers.reading import Reading
from kerncost.formats.readers.tables.columns import ParsedTable
from kerncost.formats.text import printable, printable_name
from kerncost.model.findings import Caveat, Gap
from kerncost.model.workloads import Metric

_NOTE_COMMENT = re.compile(rf"^{NOTE_PREFIX}(\[.*)", re.MULTILINE)
# Version 0.1 wrote no notes, only the codes of warnings in CSV and their words in comments.
_OLD_COMMENTS = {
    "failed_trials": re.compile(r"^# warning: (.{0,600} trials? of .{0,600} failed \(.*)", re.MULTILINE),
    "unfinished": re.compile(r"^# warning: (the run has not finished.*)", re.MULTILINE),
}
_INCOMPLETE_CODES = ("failed_trials", "unfinished", "failed_in_source")
# The analysis finds these again in the values.
_RECOMPUTED_CODES = (
    "not_interleaved",
    "drift",
    "autocorrelation",
    "two_modes",
    "outliers",
    "uneven_cost",
    "granularity",
)


class _RunNote(BaseModel):
    complete: bool
    adaptive: bool
    baseline: str
    default: str | None


class _SeriesNote(BaseModel):
    target: str
    group: str
    workload: str
    metric: Metric
    config: str
    margin_percent: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    gap: Gap | None


class _Note(BaseModel):
    run: _RunNote | None = None
    warning: Caveat | None = None
    series: _SeriesNote | None = None


@cache
def _list_of_notes() -> TypeAdapter[list[_Note]]:
    return TypeAdapter(list[_Note])


def printable_caveat(caveat: Caveat) -> Caveat:
    """A warning from a file, made safe to print."""
    about = {key: printable_name(name) for key, name in caveat.about.items()}
    return Caveat(printable_name(caveat.code), printable(caveat.message), about)


def _parsed(reading: Reading, line: int, text: str) -> list[_Note]:
    try:
        return _list_of_notes().validate_json(text)
    except ValidationError:
        raise reading.refusal(
            line, "the notes that `kerncost export` wrote here are damaged. Export it again."
        ) from None


def _apply(reading: Reading, note: _Note, metric_as_read: Callable[[Metric], Metric] | None = None) -> None:
    if run := note.run:
        reading.complete &= run.complete
        reading.adaptive |= run.adaptive
        reading.baseline = printable_name(run.baseline) or reading.baseline
        reading.default = printable_name(run.default) if run.default else reading.default
    if note.warning:
        reading.caveats.append(printable_caveat(note.warning))
        reading.complete &= note.warning.code not in _INCOMPLETE_CODES
    if series := note.series:
        reading.add(
            series.workload,
            metric_as_read(series.metric) if metric_as_read else series.metric,
            [],
            config=series.config,
            target=series.target,
            group=series.group,
            gap=series.gap,
            margin_percent=series.margin_percent,
        )


def read_comments(reading: Reading, metric_as_read: Callable[[Metric], Metric] | None = None) -> None:
    """Applies the notes in a file's comments. `metric_as_read` gives a metric the name that the file's reader does."""
    text = reading.text
    if NOTE_PREFIX in text:
        line, position = 1, 0
        for match in _NOTE_COMMENT.finditer(text):
            line, position = line + text.count("\n", position, match.start()), match.start()
            for note in _parsed(reading, line, match[1]):
                _apply(reading, note, metric_as_read)
    elif "# warning: " in text:
        for code, pattern in _OLD_COMMENTS.items():
            for match in pattern.finditer(text):
                _apply(reading, _Note(warning=Caveat(code, match[1])))


def read_columns(reading: Reading, table: ParsedTable) -> None:
    """Applies the notes in an exported table. Where rows with notes were deleted, the codes of warnings still tell."""
    cells = {column.key: column.cells for column in table.columns}
    has_run_note = False
    for line, cell in zip(table.lines, cells.get("notes", ()), strict=False):
        for note in _parsed(reading, line, cell) if cell.startswith("[{") else ():
            _apply(reading, note)
            has_run_note |= note.run is not None
    codes = dict.fromkeys(code for cell in dict.fromkeys(cells.get("warnings", ())) for code in cell.split())
    known = {*_RECOMPUTED_CODES, *(caveat.code for caveat in reading.caveats)}
    for code in codes:
        if code not in known and (code in _INCOMPLETE_CODES or not has_run_note):
            message = f"{reading.source}: the exported run had the warning {code}"
            _apply(reading, _Note(warning=Caveat(code, message)))
