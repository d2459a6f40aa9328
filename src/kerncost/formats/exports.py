"""Raw values for other tools: CSV, ministat's files, and Go's benchmark format."""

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
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    cell = " ".join(printable(cell).split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "'")) else cell


def _concerns(caveat: Caveat, series: Series) -> bool:
    names = {
        "target": series.target,
        "workload": series.workload,
        "metric": series.metric.name,
        "config": series.config,
    }
    return caveat.about.items() <= names.items()


def _comments(caveats: Iterable[Caveat]) -> list[str]:
    return [f"# warning: {' '.join(printable(caveat.text).split())}" for caveat in caveats]


def _measured(dataset: Dataset) -> list[Series]:
    return [series for series in dataset.series if not series.gap]


def _csv_rows(series: Series, warnings: Sequence[Caveat]) -> Iterable[list[object]]:
    metric = series.metric
    names = (series.target, series.group, series.workload, metric.name, metric.unit, metric.better or "")
    start = [*map(spreadsheet_text, names), str(metric.primary).lower(), series.margin_percent]
    start += [spreadsheet_text(series.config), str(bool(series.interleaving)).lower()]
    codes = spreadsheet_text(" ".join(dict.fromkeys(caveat.code for caveat in warnings if _concerns(caveat, series))))
    rounds = series.rounds or range(1, len(series.values) + 1)
    return ([*start, number, value, codes] for number, value in zip(rounds, series.values, strict=True))


def as_csv(dataset: Dataset, warnings: Sequence[Caveat]) -> str:
    """A row for each value. The notes are spread over the last column, since a spreadsheet's cell is small."""
    output = io.StringIO()
    # All text is quoted, so that a semicolon in a name cannot start a cell of its own either.
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    rows = [row for series in _measured(dataset) for row in _csv_rows(series, warnings)]
    notes = export_notes.notes_of(dataset, [series for series in dataset.series if series.gap])
    for place, row in enumerate(rows):
        own_notes = notes[place :: len(rows)]
        writer.writerow([*row, export_notes.as_text(own_notes) if own_notes else ""])
    return f"{_CSV_HEADER}\n{output.getvalue()}"


def _distinct(keys: Iterable[Key], spell: Callable[[Key], str]) -> dict[Key, str]:
    """Spellings, numbered where two would be the same on a file system that ignores case."""
    spellings: dict[Key, str] = {}
    taken: set[str] = set()
    for key in dict.fromkeys(keys):
        name, number = spell(key), 1
        while name.lower() in taken:
            name = f"{spell(key)}_{(number := number + 1)}"
        spellings[key] = name
        taken.add(name.lower())
    return spellings


def _file_name(parts: Iterable[str]) -> str:
    safe = (re.sub(r"[^A-Za-z0-9_=+,.-]+", "_", part).strip("_.-")[:_LONGEST_FILE_PART] or "_" for part in parts)
    return ".".join(safe)


def _for_one_config(dataset: Dataset, caveats: Iterable[Caveat]) -> Dataset:
    """What the file of one config notes. It names no configs, so each warning says in words what it is about."""
    return replace(
        dataset, baseline="", default=None, caveats=tuple(Caveat(caveat.code, caveat.text) for caveat in caveats)
    )


def _ministat_comments(dataset: Dataset, series: Series, title: str, warnings: Sequence[Caveat]) -> list[str]:
    direction = f", {series.metric.better} is better" if series.metric.better else ""
    heading = " ".join(printable(f"# {title}: {series.metric.unit or 'no unit'}{direction}").split())
    comments = [heading, *_comments(caveat for caveat in warnings if _concerns(caveat, series))]
    # A config whose trials all failed has no file, so the others tell of it.
    caveats = (caveat for caveat in dataset.caveats if caveat.about.get("metric") in (None, series.metric.name))
    notes = export_notes.notes_of(_for_one_config(dataset, caveats), [])
    return [
        *(comment[:_LONGEST_MINISTAT_COMMENT] for comment in comments),
        *(export_notes.as_comment(note, _LONGEST_MINISTAT_NOTE) for note in notes),
    ]


def as_ministat_files(dataset: Dataset, warnings: Sequence[Caveat]) -> dict[str, str]:
    """One file for each series, by its name."""
    measured = _measured(dataset)
    keys = [(series.target, series.workload, series.metric.name, series.config) for series in measured]
    parts = slice(None) if len({series.target for series in measured}) > 1 else slice(1, None)
    names, files = _distinct(keys, lambda key: _file_name(key[parts])), {}
    for key, series in zip(keys, measured, strict=True):
        comments = _ministat_comments(dataset, series, ", ".join(key[parts]), warnings)
        files[f"{names[key]}.txt"] = "\n".join([*comments, *map(repr, series.values), ""])
    return files


def _go_unit(metric: Metric) -> str:
    if metric.name.endswith(("/op", "/s")) and " " not in metric.name:
        return metric.name
    scale = "ns/op" if units.kind(metric.unit) == "time" else metric.unit.replace("-", "_")
    return re.sub(r"\s+", "_", printable(scale if metric.primary and scale else f"{metric.name}-{scale or 'value'}"))


def _go_name(workload: str) -> str:
    """A benchmark's name, without the word Benchmark."""
    name = re.sub(r"\s+", "_", printable(workload))
    return name[0].upper() + name[1:] if name[:1].isalpha() else f"X{name}"


def _in_go_terms(dataset: Dataset) -> Dataset:
    """The dataset as Go's format spells it: a metric's name is its unit, and times are in nanoseconds."""
    names = _distinct((series.workload for series in dataset.series), _go_name)
    several_targets = len({series.target for series in dataset.series}) > 1
    metric_of_unit: dict[tuple[str, str], str] = {}

    def translated(series: Series) -> Series:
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

    def translated_caveat(caveat: Caveat) -> Caveat:
        about = {key: name for key, name in caveat.about.items() if key != "target" or several_targets}
        if "workload" in about:
            about["workload"] = names.get(about["workload"], about["workload"])
        metric = about.pop("metric", None)
        subject = ", ".join(filter(None, [metric, about.get("config")]))
        return Caveat(caveat.code, f"{subject}: {caveat.message}" if metric else caveat.message, about)

    return replace(
        dataset, series=tuple(map(translated, dataset.series)), caveats=tuple(map(translated_caveat, dataset.caveats))
    )


def _go_unit_lines(all_series: Iterable[Series]) -> list[str]:
    directions: dict[str, set[str | None]] = {}
    for series in all_series:
        directions.setdefault(series.metric.name, set()).add(series.metric.better)
    return [f"Unit {unit} better={found.pop()}" for unit, found in directions.items() if len(found) == 1 and all(found)]


def _go_text(dataset: Dataset, warnings: Sequence[Caveat]) -> str:
    noted = [series for series in dataset.series if series.gap or series.margin_percent != DEFAULT_MARGIN_PERCENT]
    notes = export_notes.notes_of(dataset, noted)
    lines = [*_comments(warnings), *map(export_notes.as_comment, notes), *_go_unit_lines(dataset.series)]
    place = None
    for series in _measured(dataset):
        if place != (series.target, series.config):
            place = (series.target, series.config)
            lines.append("")
            lines += [
                f"{key}: {printable(name)}" for key, name in zip(("target", "config"), place, strict=True) if name
            ]
        lines += [f"Benchmark{series.workload} 1 {value!r} {series.metric.name}" for value in series.values]
    return GO_TITLE + "\n".join([*lines, ""])


def as_go_text(dataset: Dataset, warnings: Sequence[Caveat]) -> str:
    """`benchstat -col config` compares its configs."""
    return _go_text(_in_go_terms(dataset), warnings)


def as_go_files(dataset: Dataset, warnings: Sequence[Caveat]) -> dict[str, str]:
    """One file for each config, as `benchstat old.txt new.txt` wants them."""
    dataset = _in_go_terms(dataset)
    names = _distinct((series.config for series in dataset.series), lambda config: _file_name([config]))
    common, files = _for_one_config(dataset, dataset.caveats), {}
    for config, name in names.items():
        # With a config key, benchstat would keep the files apart instead of comparing them.
        own = tuple(replace(series, config="") for series in dataset.series if series.config == config)
        files[f"{name}.txt"] = _go_text(replace(common, series=own), warnings)
    return files
