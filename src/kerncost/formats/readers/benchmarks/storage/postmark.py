"""Reads the output of PostMark, the mail server benchmark."""

import re

from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_TRANSACTIONS = re.compile(r"(?<!\d)(\d{1,12}) seconds of transactions \((\S+) per second\)")
_DATA = re.compile(r"\S+ \w+ (read|written) \((\S+) (|kilo|mega|giga)bytes per second\)")
_POWERS = {"": 0, "kilo": 1, "mega": 2, "giga": 3}
# Below this, a second more or less is over 1%.
_COARSE_SECONDS = 100

recognises = _TRANSACTIONS.search


def read(file: ResultFile) -> None:
    """Reads the rates and the time of each run. Warns if a run is too short for PostMark's whole seconds."""
    shortest = _COARSE_SECONDS
    for line_number, line in file.stripped_lines():
        if match := _TRANSACTIONS.match(line):
            file.add_number("postmark", Metric("rate", "tps", "higher", primary=True), match[2], line_number)
            shortest = min(shortest, int(match[1]))
        elif match := re.match(r"(\d+) seconds total", line):
            file.add_number("postmark", Metric("time", "s", "lower"), match[1], line_number)
        elif match := _DATA.match(line):
            rate = file.parse_number(match[2], line_number) * 1024 ** _POWERS[match[3]]
            file.add_values("postmark", Metric(match[1], "B/s", "higher"), [rate])
        elif "Error:" in line:
            file.record_error_line(line_number, line[line.index("Error:") :])
    if shortest < _COARSE_SECONDS:
        file.warn("rounded", f"PostMark counts whole seconds, and a run's transactions took only {shortest}")
