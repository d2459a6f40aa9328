"""What results offer a notebook: data frames, charts that show themselves, and HTML."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerncost.analysis.analysis import Analysis
from kerncost.errors import InputError
from kerncost.records import as_dict, keys_of
from kerncost.report.site.charts import pictures
from kerncost.report.site.output.folder import write_file
from kerncost.report.site.pages.findings import FindingsSections

if TYPE_CHECKING:
    import pandas

# The keys whose value is a pair, with the two columns that they become.
_PAIRS = {
    "n": ("baseline_n", "n"),
    "mean": ("baseline_mean", "mean"),
    "interval": ("low", "high"),
    "interval_percent": ("low_percent", "high_percent"),
    "typical_interval_percent": ("typical_low_percent", "typical_high_percent"),
}


def data_frame(rows: Iterable[Sequence[object]], columns: Sequence[str]) -> "pandas.DataFrame":
    """Returns the rows as a data frame. Raises InputError without pandas."""
    try:
        import pandas
    except ImportError:
        raise InputError(
            "a data frame needs kerncost's extra `pandas`. Install it from kerncost's folder: pip install '.[pandas]'"
        ) from None
    return pandas.DataFrame(list(rows), columns=list(columns))


def frame_of_records(records: Iterable[object], record_class: type, without: Sequence[str] = ()) -> "pandas.DataFrame":
    """Returns a data frame with a column for each JSON key of the records, and two for each pair."""
    keys = [key for key in keys_of(record_class) if key not in without]

    def row_of(values: Mapping[str, Any]) -> list[object]:
        row: list[object] = []
        for key in keys:
            value = values[key]
            if key in _PAIRS:
                row += value or (float("nan"),) * 2
            else:
                row.append(str(value) if isinstance(value, str) else value)
        return row

    columns = [column for key in keys for column in _PAIRS.get(key, (key,))]
    return data_frame((row_of(as_dict(record)) for record in records), columns)


@dataclass(frozen=True)
class Plot:
    """A chart. A notebook shows it, and `save` writes it."""

    title: str
    # In Vega-Lite.
    spec: dict[str, Any] = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the chart as SVG, PNG or PDF, as the ending of the file's name says."""
        kind = Path(path).suffix.lower().removeprefix(".")
        if kind not in pictures.PICTURE_KINDS:
            raise InputError(f"{os.fspath(path)}: the name of a chart's file must end in .svg, .png or .pdf")
        write_file(Path(path), pictures.picture_file(self.spec, self.title, kind))

    def _repr_svg_(self) -> str:
        return pictures.picture_file(self.spec, self.title, "svg").decode()


def plot_of(analysis: Analysis, kind: str | None, workload: str | None) -> Plot:
    """Returns the chart of the changes, or the box plot of one workload."""
    sections = FindingsSections(analysis, lambda *_: "")
    if kind not in (None, "changes", "boxes"):
        raise InputError(f'there is no plot {kind!r}. Choose "changes" or "boxes".')
    chart = None if kind == "boxes" else sections.chart_of_all_changes(workload)
    if not chart and kind != "changes":
        boxes = sections.box_charts(workload)
        if len(boxes) > 1:
            raise InputError(f"a box plot shows one workload. Name it, as in workload={boxes[0].title!r}.")
        chart = next(iter(boxes), None)
    if not chart:
        raise InputError(f"there are no values of {workload!r} to plot" if workload else "there is nothing to plot")
    return Plot(chart.title, pictures.without_links(chart.spec))
