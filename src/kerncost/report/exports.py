"""What `kerncost export` writes, in each format."""

import json
from dataclasses import replace

from kerncost.analysis.analysis import Analysis
from kerncost.formats import exports
from kerncost.model.findings import Dataset
from kerncost.model.runs import Run
from kerncost.report.render.json_results import result_document
from kerncost.report.results import RENDERERS, result_lines

# A file has no terminal to take its width from.
_WIDTH = 100


def _in_export_order(dataset: Dataset) -> Dataset:
    """Returns the dataset with the baseline first and primary metrics first, which is what other tools go by."""
    order = {config.name: place for place, config in enumerate(dataset.configs)} | {dataset.baseline: -1}
    usable = (series for series in dataset.series if len(series.values) or series.gap)
    ordered = sorted(usable, key=lambda series: (order[series.config], series.target, not series.metric.primary))
    return replace(dataset, series=tuple(ordered))


def text(analysis: Analysis, run: Run, kind: str) -> str:
    """Returns a run as one file of this format: json, csv, go, or a style of RENDERERS."""
    if kind == "json":
        return json.dumps(result_document(analysis, run, all_values=True), indent=2) + "\n"
    # The format csv has the raw values, and not the tables.
    if kind in RENDERERS and kind != "csv":
        return "\n".join([*result_lines(analysis, run, style=kind, width=_WIDTH, measured=True), ""])
    write = exports.as_csv if kind == "csv" else exports.as_go_text
    return write(_in_export_order(analysis.dataset), analysis.findings.warnings)


def files(analysis: Analysis, kind: str) -> dict[str, str]:
    """Returns a run as several files, for ministat or for benchstat: each text by its file's name."""
    write = exports.as_ministat_files if kind == "ministat" else exports.as_go_files
    return write(_in_export_order(analysis.dataset), analysis.findings.warnings)
