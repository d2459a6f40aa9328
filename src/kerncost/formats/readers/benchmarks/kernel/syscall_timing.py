"""Reads the output of FreeBSD's syscall_timing."""

import re

from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.findings import Caveat
from kerncost.model.workloads import Metric

_HEADER = re.compile(r"^[ \t]*test\s+loop\s+time\s+iterations\s+per-?iteration[ \t]*$", re.MULTILINE | re.IGNORECASE)
_ROW = re.compile(r"\s*[\w-]+\s+\d+\s+\d")
_ROUNDED = Caveat("rounded", "syscall_timing cuts times to whole nanoseconds; --metric unrounded divides them anew")

recognises = _HEADER.search


def read(file: ResultFile) -> None:
    """Reads each row as one repeat of its test, both as printed and without rounding."""
    in_table = False
    for line_number, line in file.lines():
        in_table = in_table or bool(_HEADER.match(line))
        # A transcript has prompts and other commands' output around the table.
        if not in_table or not _ROW.match(line):
            continue
        name, _, *fields = line.split()
        if len(fields) != 3:
            raise file.error(line_number, "a row needs five fields: test, loop, time, iterations, periteration")
        seconds, iterations, per_iteration = (file.parse_number(field, line_number) for field in fields)
        # Also catches a last line that was cut short.
        if iterations < 1 or abs(seconds / iterations - per_iteration) > 1.5e-9:
            raise file.error(line_number, "periteration is not time / iterations; the line is damaged")
        file.add_values(name, Metric("time", "ns", "lower", primary=True), [round(per_iteration * 1e9, 6)])
        file.add_values(name, Metric("unrounded", "ns", "lower"), [seconds / iterations * 1e9])
    file.caveats.append(_ROUNDED)
