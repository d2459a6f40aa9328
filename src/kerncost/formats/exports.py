"""Writes a run's raw values for other tools: as CSV, as ministat's files, and in Go's benchmark format."""

import csv
import io
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from kerncost.formats import export_notes, units
from kerncost.formats.text import printable
from kerncost.model.findings import Caveat, Dataset, Series
from kerncost.model.workloads import DEFAULT_MARGIN_PERCENT, Metric

Key = TypeVar("Key", bound=Hashable)

GO_TITLE = "# Go benchmark text, exported by kerncost\n"
_CSV_HEADER = (
    "target,group,workload,metric,unit,better,primary,margin_percent,config,interleaved,round,value,warnings,notes"
)
# ministat reads lines in pieces of about a kilobyte, and would take the second piece for data.
_LONGEST_MINISTAT_COMMENT = 200
_LONGEST_MINISTAT_NOTE = 900
_LONGEST_FILE_PART = 50


def spreadsheet_text(cell: str) -> str:
    """Returns text for a CSV cell. A leading apostrophe keeps a spreadsheet from running it as a formula."""
    cell = " ".join(printable(cell).split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "'")) else cell


def _is_about(caveat: Caveat, series: Series) -> bool:
    """True if the warning applies to the series."""
    names = {
        "target": series.target,
        "workload": series.workload,
        "metric": series.metric.name,
        "config": series.config,
    }
    return caveat.about.items() <= names.items()


def _warning_comments(caveats: Iterable[Caveat]) -> list[str]:
    return [f"# warning: {' '.join(printable(caveat.text).split())}" for caveat in caveats]


def _measured_series(dataset: Dataset) -> list[Series]:
    return [series for series in dataset.series if not series.gap]


def _csv_rows(series: Series, warnings: Sequence[Caveat]) -> Iterable[list[object]]:
    """Returns a row for each value of a series, with all columns but the notes."""
    metric = series.metric
    names = (series.target, series.group, series.workload, metric.name, metric.unit, metric.better or "")
    labels = [
        *map(spreadsheet_text, names),
        str(metric.primary).lower(),
        series.margin_percent,
        spreadsheet_text(series.config),
        str(bool(series.interleaving)).lower(),
    ]
    codes = dict.fromkeys(caveat.code for caveat in warnings if _is_about(caveat, series))
    codes_cell = spreadsheet_text(" ".join(codes))
    rounds = series.rounds or range(1, len(series.values) + 1)
    return ([*labels, number, value, codes_cell] for number, value in zip(rounds, series.values, strict=True))


def as_csv(dataset: Dataset, warnings: Sequence[Caveat]) -> str:
    """Returns CSV with a row for each value.

    The notes are spread over the last column, since a spreadsheet's cell is small.
    """
    output = io.StringIO()
    # All text is quoted, so that a semicolon in a name cannot start a cell of its own either.
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    rows = [row for series in _measured_series(dataset) for row in _csv_rows(series, warnings)]
    notes = export_notes.notes_of(dataset, [series for series in dataset.series if series.gap])
    for index, row in enumerate(rows):
        row_notes = notes[index :: len(rows)]
        writer.writerow([*row, export_notes.as_text(row_notes) if row_notes else ""])
    return f"{_CSV_HEADER}\n{output.getvalue()}"


def _unique_names(keys: Iterable[Key], name_of: Callable[[Key], str]) -> dict[Key, str]:
    """Returns a name for each key, numbered where two would be the same on a file system that ignores case."""
    names: dict[Key, str] = {}
    taken: set[str] = set()
    for key in dict.fromkeys(keys):
        name = name_of(key)
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{name_of(key)}_{number}"
        names[key] = name
        taken.add(name.lower())
    return names


def _file_name(parts: Iterable[str]) -> str:
    """Joins the parts with dots, in characters that are safe in a file's name."""
    safe = (re.sub(r"[^A-Za-z0-9_=+,.-]+", "_", part).strip("_.-")[:_LONGEST_FILE_PART] or "_" for part in parts)
    return ".".join(safe)


def _without_config_names(dataset: Dataset, caveats: Iterable[Caveat]) -> Dataset:
    """Returns the dataset for the notes in one config's file.

    That file names no configs, so each warning says in words what it is about.
    """
    in_words = tuple(Caveat(caveat.code, caveat.text) for caveat in caveats)
    return replace(dataset, baseline="", default=None, caveats=in_words)


def _ministat_comments(dataset: Dataset, series: Series, title: str, warnings: Sequence[Caveat]) -> list[str]:
    """Returns the comment lines above a series' values: its title, its warnings and the run's notes."""
    direction = f", {series.metric.better} is better" if series.metric.better else ""
    heading = " ".join(printable(f"# {title}: {series.metric.unit or 'no unit'}{direction}").split())
    comments = [heading, *_warning_comments(caveat for caveat in warnings if _is_about(caveat, series))]
    # A config whose trials all failed has no file, so the others tell of it.
    caveats = (caveat for caveat in dataset.caveats if caveat.about.get("metric") in (None, series.metric.name))
    notes = export_notes.notes_of(_without_config_names(dataset, caveats), [])
    return [
        *(comment[:_LONGEST_MINISTAT_COMMENT] for comment in comments),
        *(export_notes.as_comment(note, _LONGEST_MINISTAT_NOTE) for note in notes),
    ]


def as_ministat_files(dataset: Dataset, warnings: Sequence[Caveat]) -> dict[str, str]:
    """Returns the text of one file for each series, by file name."""
    measured = _measured_series(dataset)
    keys = [(series.target, series.workload, series.metric.name, series.config) for series in measured]
    several_targets = len({series.target for series in measured}) > 1
    # A lone target is left out of the names.
    shown = slice(None) if several_targets else slice(1, None)
    names = _unique_names(keys, lambda key: _file_name(key[shown]))
    files = {}
    for key, series in zip(keys, measured, strict=True):
        comments = _ministat_comments(dataset, series, ", ".join(key[shown]), warnings)
        files[f"{names[key]}.txt"] = "\n".join([*comments, *map(repr, series.values), ""])
    return files


def _go_unit(metric: Metric) -> str:
    """Returns the one word that names both a metric and its unit in Go's format, such as ns/op."""
    if metric.name.endswith(("/op", "/s")) and " " not in metric.name:
        return metric.name
    scale = "ns/op" if units.kind(metric.unit) == "time" else metric.unit.replace("-", "_")
    return re.sub(r"\s+", "_", printable(scale if metric.primary and scale else f"{metric.name}-{scale or 'value'}"))


def _go_name(workload: str) -> str:
    """Returns a workload's name in Go's format, without the leading word Benchmark."""
    name = re.sub(r"\s+", "_", printable(workload))
    return name[0].upper() + name[1:] if name[:1].isalpha() else f"X{name}"


def _in_go_terms(dataset: Dataset) -> Dataset:
    """Returns the dataset as Go's format spells it: a metric's name is its unit, and times are in nanoseconds."""
    names = _unique_names((series.workload for series in dataset.series), _go_name)
    several_targets = len({series.target for series in dataset.series}) > 1
    metric_of_unit: dict[tuple[str, str], str] = {}

    def translate_series(series: Series) -> Series:
        unit = _go_unit(series.metric)
        if metric_of_unit.setdefault((series.workload, unit), series.metric.name) != series.metric.name:
            unit = _go_unit(replace(series.metric, primary=False))
        factor = units.factor(series.metric.unit, "ns") if unit.endswith("ns/op") else 1
        return replace(
            series,
            target=series.target if several_targets else "",
            group="",
            workload=names[series.workload],
            metric=replace(series.metric, name=unit),
            values=[value * factor for value in series.values],
        )

    def translate_caveat(caveat: Caveat) -> Caveat:
        about = {key: name for key, name in caveat.about.items() if key != "target" or several_targets}
        if "workload" in about:
            about["workload"] = names.get(about["workload"], about["workload"])
        metric = about.pop("metric", None)
        subject = ", ".join(filter(None, [metric, about.get("config")]))
        return Caveat(caveat.code, f"{subject}: {caveat.message}" if metric else caveat.message, about)

    return replace(
        dataset,
        series=tuple(map(translate_series, dataset.series)),
        caveats=tuple(map(translate_caveat, dataset.caveats)),
    )


def _go_unit_lines(all_series: Iterable[Series]) -> list[str]:
    """Returns a line that says which way is better, for each unit whose series all agree on that."""
    by_unit: dict[str, set[str | None]] = {}
    for series in all_series:
        by_unit.setdefault(series.metric.name, set()).add(series.metric.better)
    return [
        f"Unit {unit} better={directions.pop()}"
        for unit, directions in by_unit.items()
        if len(directions) == 1 and None not in directions
    ]


def _go_text(dataset: Dataset, warnings: Sequence[Caveat]) -> str:
    """Returns a file in Go's format, for a dataset from `_in_go_terms`."""
    noted = [series for series in dataset.series if series.gap or series.margin_percent != DEFAULT_MARGIN_PERCENT]
    notes = export_notes.notes_of(dataset, noted)
    lines = [*_warning_comments(warnings), *map(export_notes.as_comment, notes), *_go_unit_lines(dataset.series)]
    previous_keys = None
    for series in _measured_series(dataset):
        keys = {"target": series.target, "config": series.config}
        if keys != previous_keys:
            lines.append("")
            lines += [f"{key}: {printable(name)}" for key, name in keys.items() if name]
            previous_keys = keys
        lines += [f"Benchmark{series.workload} 1 {value!r} {series.metric.name}" for value in series.values]
    return GO_TITLE + "\n".join([*lines, ""])


def as_go_text(dataset: Dataset, warnings: Sequence[Caveat]) -> str:
    """Returns all configs as one file in Go's format. `benchstat -col config` compares them."""
    return _go_text(_in_go_terms(dataset), warnings)


def as_go_files(dataset: Dataset, warnings: Sequence[Caveat]) -> dict[str, str]:
    """Returns the text of one file for each config, by file name, as `benchstat old.txt new.txt` wants them."""
    dataset = _in_go_terms(dataset)
    names = _unique_names((series.config for series in dataset.series), lambda config: _file_name([config]))
    common = _without_config_names(dataset, dataset.caveats)
    files = {}
    for config, name in names.items():
        # With a config key, benchstat would keep the files apart instead of comparing them.
        config_series = tuple(replace(series, config="") for series in dataset.series if series.config == config)
        files[f"{name}.txt"] = _go_text(replace(common, series=config_series), warnings)
    return files
