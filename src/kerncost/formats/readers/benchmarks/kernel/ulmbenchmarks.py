"""Reads the output of Martin Cracauer's ulmbenchmarks."""

import re
from collections import Counter

from kerncost.formats.readers.benchmarks.runs import number_if_repeated
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_START = re.compile(r"^[ \t]*+\S++[ \t]+[num]?sec/call\b", re.MULTILINE)
_RESULT = re.compile(r"(\S+) ([num]?)sec/call (\S+) user (\S+) sys(?: (\S+) hpf (\S+) spf)?: (\S+)")
_NANOSECONDS = {"n": 1, "u": 1e3, "m": 1e6, "": 1e9}
_SECTIONS = {"no touch by default": " (untouched)", "with touch by default": " (touched)"}
# The program's labels suggest hard and soft faults, but hold them the other way round.
_SECONDARY_METRICS = (
    Metric("user", "ns", "lower"),
    Metric("sys", "ns", "lower"),
    Metric("minor_faults", "faults", "lower"),
    Metric("major_faults", "faults", "lower"),
)

recognises = _START.search


def read(file: ResultFile) -> None:
    """Reads each test as a workload. A new run starts where the first test comes again."""
    section = ""
    first_test = None
    seen: Counter[str] = Counter()
    for line_number, line in file.single_spaced_lines():
        section = _SECTIONS.get(line, section)
        if not _START.match(line):
            continue
        if not (match := _RESULT.fullmatch(line)):
            raise file.error(line_number, "a result needs the form: TIME nsec/call USER user SYS sys: NAME")
        wall, prefix, *others, name = match.groups()
        first_test = first_test or name
        if name == first_test:
            section = ""
            seen.clear()
        # A test that comes twice in one run meets the area in another state, so it is no repeat.
        workload = number_if_repeated(name + section, seen)
        nanoseconds = file.parse_number(wall, line_number) * _NANOSECONDS[prefix]
        file.add_values(workload, Metric("time", "ns", "lower", primary=True), [nanoseconds])
        for metric, text in zip(_SECONDARY_METRICS, others, strict=True):
            if text:
                file.add_number(workload, metric, text, line_number)
