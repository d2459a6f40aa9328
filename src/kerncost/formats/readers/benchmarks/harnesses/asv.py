"""Reads a result file of airspeed velocity (asv)."""

import math
import re
from itertools import product
from typing import Any, Literal

from kerncost.formats.readers.json_documents import (
    JsonModel,
    NumberOrNaN,
    looks_like_json,
    parse_documents,
    validate_document,
)
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.findings import Gap
from kerncost.model.workloads import Metric

# The file has no units, but the start of a function's name says what asv measures.
_METRICS = {
    r"time_|timeraw_|Time[A-Z_]|Timeraw[A-Z_]": Metric("time", "s", "lower", primary=True),
    r"mem_|peakmem_|Mem[A-Z_]|PeakMem[A-Z_]": Metric("memory", "B", "lower", primary=True),
}
_TRACKED = Metric("value", "", None, primary=True)


class _AsvFile(JsonModel):
    """The results of all benchmarks at one commit."""

    version: Literal[2]
    result_columns: list[str]
    # For each benchmark, the cells of those columns.
    results: dict[str, list[Any]]


class _AsvBenchmark(JsonModel):
    """The results of one function. `result` and `samples` have an entry for each combination of parameters."""

    result: list[NumberOrNaN | None] | None
    params: list[list[str]] | None = None
    samples: list[list[NumberOrNaN] | None] | None = None


def recognises(text: str) -> bool:
    """True if the text is JSON with asv's keys."""
    return looks_like_json(text) and '"commit_hash"' in text and '"results"' in text


def _read_benchmark(file: ResultFile, function: str, benchmark: _AsvBenchmark) -> None:
    """Reads each combination of one function's parameters as a workload."""
    short_name = function.rpartition(".")[2]
    metric = next((metric for start, metric in _METRICS.items() if re.match(start, short_name)), _TRACKED)
    if benchmark.result is None:
        file.record_failure(f"{function} failed")
        return
    parameters = benchmark.params or []
    samples = benchmark.samples or [None] * len(benchmark.result)
    if not math.prod(map(len, parameters)) == len(benchmark.result) == len(samples):
        raise file.error(None, f"{function} does not have one result for each combination of its parameters")
    for arguments, result, repeats in zip(product(*parameters), benchmark.result, samples, strict=True):
        name = f"{function}({', '.join(arguments)})" if arguments else function
        if result is None:
            file.record_failure(f"{name} failed")
            file.add_values(name, metric, [], gap=Gap("failed", "asv recorded a failure"))
        elif math.isnan(result):
            file.warn("missing_values", f"{name} was skipped")
        else:
            file.add_values(name, metric, [file.check_range(value, None, f"{name}: ") for value in repeats or [result]])


def read(file: ResultFile) -> None:
    """Reads asv's samples as the values. Without --record-samples there is only their median."""
    description = "a result file of asv 0.5 or later"
    for document in parse_documents(file, _AsvFile, description):
        for function, cells in document.results.items():
            # Empty cells at the end are left out.
            columns = {"result": None} | dict(zip(document.result_columns, cells, strict=False))
            benchmark = validate_document(file, _AsvBenchmark, columns, f"{description}: {function}")
            _read_benchmark(file, function, benchmark)
