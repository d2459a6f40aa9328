"""Reads the output of fs_mark, which times the creation of files."""

import re
from statistics import harmonic_mean

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_HEADER = re.compile(r"FSUse%\s+Count\s+Size\s+Files/sec")

recognises = _HEADER.search


def read(file: ResultFile) -> None:
    """Reads each run as one value: the rate over all its rows."""
    runs: list[tuple[ProgramRun, list[float]]] = []
    threads = ""
    for line_number, line in file.stripped_lines():
        fields = line.split()
        if _HEADER.match(line):
            runs.append((ProgramRun(line_number, "fs_mark", {"threads": threads}), []))
        elif match := re.match(r"#\s*Version \S+ (\d+) thread", line):
            threads = match[1]
        elif runs and fields and fields[0].isdigit():
            if len(fields) < 5:
                raise file.error(line_number, "a row has five columns or more")
            run, rates = runs[-1]
            run.parameters["size"] = fields[2]
            rates.append(abs(file.parse_number(fields[3], line_number)))
    for run, rates in runs:
        if rates:
            # The rows of a run follow each other on one file system, each with the same number of files.
            run.figures[Metric("rate", "files/s", "higher", primary=True)] = harmonic_mean(rates)
    add_runs(file, [run for run, _ in runs])
