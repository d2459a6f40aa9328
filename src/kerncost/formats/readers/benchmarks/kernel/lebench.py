"""Reads LEBench's CSV, which has one column for each run, named by its kernel."""

import re

from kerncost.formats.readers.numbers import read_numbers
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.rows import read_rows
from kerncost.model.workloads import Metric

_LABEL = re.compile(r"(.+?) ((?:child )?(?:kbest|average)):?", re.IGNORECASE)
_TITLE = "os benchmark experiment"


def recognises(text: str) -> bool:
    """True if the text has LEBench's header and a kbest row."""
    return bool(re.search(r'^[ \t"]*+Test Name:', text, re.MULTILINE | re.IGNORECASE)) and "kbest" in text.lower()


def read(file: ResultFile) -> None:
    """Reads each test as a workload, and each kernel as a config."""
    file.role = "repeats"
    rows, delimiter = read_rows(file)
    kernels: list[str] = []
    # The workload, metric and kernel of each cell.
    labels = []
    cells = []
    for line_number, (label, *values) in rows:
        if label.lower().startswith("test name"):
            kernels = values
        elif kernels and label.lower() != _TITLE:
            if not (match := _LABEL.fullmatch(" ".join(label.split()))):
                raise file.error(line_number, f"{label[:40]!r} is not a test's name followed by kbest: or average:")
            if len(values) != len(kernels):
                raise file.error(line_number, f"it has {len(values)} values for {len(kernels)} runs")
            metric = Metric(match[2].lower(), "s", "lower", primary=match[2].lower() == "average")
            labels += [(match[1], metric, kernel) for kernel in kernels]
            cells += [(line_number, value) for value in values]
    numbers = read_numbers(file, cells, delimiter)
    # The primary metrics go first.
    for is_primary in (True, False):
        for (workload, metric, kernel), (value, _) in zip(labels, numbers, strict=True):
            if metric.primary == is_primary:
                file.add_values(workload, metric, [value], config=kernel)
