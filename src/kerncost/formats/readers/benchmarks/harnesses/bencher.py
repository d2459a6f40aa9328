"""Bencher Metric Format: JSON with a value for each benchmark and measure."""

import re
from dataclasses import replace

from pydantic import RootModel

from kerncost.formats.readers.json_text import Document, Number, documents
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_START = re.compile(r'\s*(?:\{\s*"[^"\n]*"\s*:\s*){2}\{\s*"(?:lower_|upper_)?value"\s*:')
# The file has no units. These are the measures that Bencher has built in.
_MEASURES = {
    "latency": Metric("latency", "ns", "lower"),
    "throughput": Metric("throughput", "ops/s", "higher"),
    "build-time": Metric("build-time", "s", "lower"),
    "file-size": Metric("file-size", "B", "lower"),
}

recognises = _START.match


class _Measure(Document):
    value: Number


class _Results(RootModel[dict[str, dict[str, _Measure]]]):
    pass


def read(reading: Reading) -> None:
    for results in documents(reading, _Results, "Bencher's JSON"):
        for benchmark, measures in results.root.items():
            for index, (name, measure) in enumerate(measures.items()):
                metric = replace(_MEASURES.get(name, Metric(name, "", None)), primary=index == 0)
                reading.add(benchmark, metric, [reading.checked(measure.value, None, f"{benchmark}: ")])
