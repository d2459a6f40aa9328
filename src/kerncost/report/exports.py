"""What `export` writes, by format."""

import json
from dataclasses import replace

from kerncost.analysis.analysis import Analysis
from kerncost.formats import exports
from kerncost.model.findings import Dataset
from kerncost.model.runs import Run
from kerncost.report.json_documents import result_document
from kerncost.report.results import result_lines
from kerncost.report.styles import Style

_STYLES: dict[str, Style] = {"markdown": "markdown", "plain": "plain"}


def _in_export_order(dataset: Dataset) -> Dataset:
    """The baseline first and primary metrics first, which is what other tools go by."""
    order = {config.name: place for place, config in enumerate(dataset.configs)} | {dataset.baseline: -1}
    usable = (series for series in dataset.series if len(series.values) or series.gap)
    ordered = sorted(usable, key=lambda series: (order[series.config], series.target, not series.metric.primary))
    return replace(dataset, series=tuple(ordered))


def text(analysis: Analysis, run: Run, kind: str) -> str:
    if kind == "json":
        return json.dumps(result_document(analysis, run, all_values=True), indent=2) + "\n"
    if kind in _STYLES:
        return "\n".join([*result_lines(analysis, run, style=_STYLES[kind], width=100, measured=True), ""])
    write = exports.as_csv if kind == "csv" else exports.as_go_text
    return write(_in_export_order(analysis.dataset), analysis.findings.warnings)


def files(analysis: Analysis, kind: str) -> dict[str, str]:
    write = exports.as_ministat_files if kind == "ministat" else exports.as_go_files
    return write(_in_export_order(analysis.dataset), analysis.findings.warnings)
