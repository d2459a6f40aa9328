"""A result file of airspeed velocity (asv). The values are its samples, or without --record-samples their median."""

import math
import re
from itertools import product
from typing import Any, Literal

from kerncost.formats.readers.json_text import Document, NumberOrNaN, documents, looks_like_json, validated
from kerncost.formats.readers.reading import Reading
from kerncost.model.findings import Gap
from kerncost.model.workloads import Metric

# The file has no units, but the start of a function's name says what asv measures.
_METRICS = {
    r"time_|timeraw_|Time[A-Z_]|Timeraw[A-Z_]": Metric("time", "s", "lower", primary=True),
    r"mem_|peakmem_|Mem[A-Z_]|PeakMem[A-Z_]": Metric("memory", "B", "lower", primary=True),
}
_TRACKED = Metric("value", "", None, primary=True)


class _Results(Document):
    version: Literal[2]
    result_columns: list[str]
    # For each benchmark, the cells of those columns.
    results: dict[str, list[Any]]


class _Benchmark(Document):
    """`result` and `samples` have an entry for each combination of parameters."""

    result: list[NumberOrNaN | None] | None
    params: list[list[str]] | None = None
    samples: list[list[NumberOrNaN] | None] | None = None


def recognises(text: str) -> bool:
    return looks_like_json(text) and '"commit_hash"' in text and '"results"' in text


def _read_benchmark(reading: Reading, function: str, benchmark: _Benchmark) -> None:
    own_name = function.rpartition(".")[2]
    metric = next((metric for start, metric in _METRICS.items() if re.match(start, own_name)), _TRACKED)
    if benchmark.result is None:
        reading.note_failure(f"{function} failed")
        return
    parameters = benchmark.params or []
    samples = benchmark.samples or [None] * len(benchmark.result)
    if not math.prod(map(len, parameters)) == len(benchmark.result) == len(samples):
        raise reading.refusal(None, f"{function} has not one result for each combination of its parameters")
    for arguments, result, own_samples in zip(product(*parameters), benchmark.result, samples, strict=True):
        name = f"{function}({', '.join(arguments)})" if arguments else function
        if result is None:
            reading.note_failure(f"{name} failed")
            reading.add(name, metric, [], gap=Gap("failed", "asv recorded a failure"))
        elif math.isnan(result):
            reading.note("missing_values", f"{name} was skipped")
        else:
            reading.add(name, metric, [reading.checked(value, None, f"{name}: ") for value in own_samples or [result]])


def read(reading: Reading) -> None:
    what = "a result file of asv 0.5 or later"
    for results in documents(reading, _Results, what):
        for function, cells in results.results.items():
            # Empty cells at the end are left out.
            named = {"result": None} | dict(zip(results.result_columns, cells, strict=False))
            _read_benchmark(reading, function, validated(reading, _Benchmark, named, f"{what}: {function}"))
