"""LEBench's CSV: one column for each run, named by its kernel."""

import re

from kerncost.formats.readers.grid import rows_of
from kerncost.formats.readers.numbers import read_numbers
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_LABEL = re.compile(r"(.+?) ((?:child )?(?:kbest|average)):?", re.IGNORECASE)
_TITLE = "os benchmark experiment"


def recognises(text: str) -> bool:
    return bool(re.search(r'^[ \t"]*+Test Name:', text, re.MULTILINE | re.IGNORECASE)) and "kbest" in text.lower()


def read(reading: Reading) -> None:
    reading.role = "repeats"
    rows, delimiter = rows_of(reading)
    kernels: list[str] = []
    places, cells = [], []
    for line, (label, *values) in rows:
        if label.lower().startswith("test name"):
            kernels = values
        elif kernels and label.lower() != _TITLE:
            if not (match := _LABEL.fullmatch(" ".join(label.split()))):
                raise reading.refusal(line, f"{label[:40]!r} is not a test's name followed by kbest: or average:")
            if len(values) != len(kernels):
                raise reading.refusal(line, f"it has {len(values)} values for {len(kernels)} runs")
            metric = Metric(match[2].lower(), "s", "lower", primary=match[2].lower() == "average")
            places += [(match[1], metric, kernel) for kernel in kernels]
            cells += [(line, value) for value in values]
    found = zip(places, read_numbers(reading, cells, delimiter), strict=True)
    for (workload, metric, kernel), (value, _) in sorted(found, key=lambda each: not each[0][1].primary):
        reading.add(workload, metric, [value], config=kernel)
