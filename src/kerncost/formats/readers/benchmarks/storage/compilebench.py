"""Reads the output of Compile Bench."""

import re

from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_PHASE = re.compile(r"^[ \t]*+([a-z][a-z ]{0,40}) total runs \d+ avg (\S+)(?: (\S+))?", re.MULTILINE)
_METRICS = {
    "MB/s": Metric("rate", "MB/s", "higher", primary=True),
    "seconds": Metric("time", "s", "lower", primary=True),
}

recognises = _PHASE.search


def read(file: ResultFile) -> None:
    """Reads each phase, such as "initial create", as a workload."""
    for line_number, line in file.stripped_lines():
        if match := _PHASE.match(line):
            if match[3] not in _METRICS:
                raise file.error(line_number, "the figure is in neither MB/s nor seconds")
            # The program misspells it.
            file.add_number(match[1].replace("intial", "initial"), _METRICS[match[3]], match[2], line_number)
