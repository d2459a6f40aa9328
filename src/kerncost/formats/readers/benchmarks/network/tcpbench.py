"""Reads the output of OpenBSD's tcpbench."""

import re
from statistics import fmean

from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_TOTAL = re.compile(r"Conn: +(\d{1,9}) Mbps: *(\S+) Peak")
# From this many intervals on, the first and the last are left out, as on OpenBSD's performance pages.
_TRIMMED_FROM = 5

recognises = _TOTAL.search


def read(file: ResultFile) -> None:
    """Reads each run as one value: the mean of its intervals."""
    # For each run, the connections and the Mbit/s of its intervals.
    runs: list[list[tuple[int, float]]] = [[]]
    for line_number, line in file.stripped_lines():
        if line.startswith(("elapsed_ms", "---")) and runs[-1]:
            runs.append([])
        elif match := _TOTAL.match(line):
            runs[-1].append((int(match[1]), file.parse_number(match[2], line_number)))
    for intervals in filter(None, runs):
        kept = intervals[1:-1] if len(intervals) >= _TRIMMED_FROM else intervals
        name = f"tcpbench -n {max(connections for connections, _ in intervals)}"
        file.add_values(name, Metric("rate", "bit/s", "higher", primary=True), [1e6 * fmean(rate for _, rate in kept)])
