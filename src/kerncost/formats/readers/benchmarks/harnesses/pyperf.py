"""Reads the JSON of pyperf and pyperformance."""

import re
from statistics import fmean

from kerncost.formats.readers.json_documents import JsonModel, Number, looks_like_json, parse_documents
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_METRICS = {
    "second": Metric("time", "s", "lower", primary=True),
    "byte": Metric("memory", "B", "lower", primary=True),
}
_COUNT = Metric("value", "", None, primary=True)


class _PyperfMetadata(JsonModel):
    """The name and unit of a benchmark."""

    name: str | None = None
    unit: str | None = None


class _PyperfProcess(JsonModel):
    """One worker process."""

    # One that only calibrates has none.
    values: list[Number] | None = None


class _PyperfBenchmark(JsonModel):
    """One benchmark, with the processes that ran it."""

    runs: list[_PyperfProcess]
    metadata: _PyperfMetadata | None = None


class _PyperfSuite(JsonModel):
    """One JSON document."""

    benchmarks: list[_PyperfBenchmark]
    # What all benchmarks have in common.
    metadata: _PyperfMetadata | None = None


def recognises(text: str) -> bool:
    """True if the text is JSON with pyperf's keys."""
    return looks_like_json(text) and '"benchmarks"' in text and bool(re.search(r'"runs"\s*:\s*\[', text))


def read(file: ResultFile) -> None:
    """Reads each process as one value: the mean of its values, without warm-ups."""
    for suite in parse_documents(file, _PyperfSuite, "pyperf's JSON"):
        for benchmark in suite.benchmarks:
            metadata = benchmark.metadata or _PyperfMetadata()
            common = suite.metadata or _PyperfMetadata()
            name = metadata.name or common.name
            if not name:
                raise file.error(None, "a benchmark has no name in its metadata")
            means = [
                fmean(file.check_range(value, None, f"{name}: ") for value in process.values)
                for process in benchmark.runs
                if process.values
            ]
            if not means:
                file.record_failure(f"{name} has no values")
            file.add_values(name, _METRICS.get(metadata.unit or common.unit or "second", _COUNT), means)
