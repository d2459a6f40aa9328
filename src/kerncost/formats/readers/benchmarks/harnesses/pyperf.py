"""The JSON of pyperf and pyperformance. A process is one value: the mean of its own, without warm-ups."""

import re
from statistics import fmean

from kerncost.formats.readers.json_text import Document, Number, documents, looks_like_json
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_METRICS = {
    "second": Metric("time", "s", "lower", primary=True),
    "byte": Metric("memory", "B", "lower", primary=True),
}
_COUNT = Metric("value", "", None, primary=True)


class _Metadata(Document):
    name: str | None = None
    unit: str | None = None


class _Process(Document):
    # One that only calibrates has none.
    values: list[Number] | None = None


class _Benchmark(Document):
    runs: list[_Process]
    metadata: _Metadata | None = None


class _Suite(Document):
    benchmarks: list[_Benchmark]
    # What all benchmarks have in common.
    metadata: _Metadata | None = None


def recognises(text: str) -> bool:
    return looks_like_json(text) and '"benchmarks"' in text and bool(re.search(r'"runs"\s*:\s*\[', text))


def read(reading: Reading) -> None:
    for suite in documents(reading, _Suite, "pyperf's JSON"):
        for benchmark in suite.benchmarks:
            own, common = benchmark.metadata or _Metadata(), suite.metadata or _Metadata()
            name = own.name or common.name
            if not name:
                raise reading.refusal(None, "a benchmark has no name in its metadata")
            means = [
                fmean(reading.checked(value, None, f"{name}: ") for value in process.values)
                for process in benchmark.runs
                if process.values
            ]
            if not means:
                reading.note_failure(f"{name} has no values")
            reading.add(name, _METRICS.get(own.unit or common.unit or "second", _COUNT), means)
