"""PostMark. It counts in whole seconds."""

import re

from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_TRANSACTIONS = re.compile(r"(?<!\d)(\d{1,12}) seconds of transactions \((\S+) per second\)")
_DATA = re.compile(r"\S+ \w+ (read|written) \((\S+) (|kilo|mega|giga)bytes per second\)")
_POWERS = {"": 0, "kilo": 1, "mega": 2, "giga": 3}
# Below this, a second more or less is over 1%.
_COARSE_SECONDS = 100

recognises = _TRANSACTIONS.search


def read(reading: Reading) -> None:
    shortest = _COARSE_SECONDS
    for number, line in reading.stripped_lines():
        if match := _TRANSACTIONS.match(line):
            reading.add("postmark", Metric("rate", "tps", "higher", primary=True), [reading.number(match[2], number)])
            shortest = min(shortest, int(match[1]))
        elif match := re.match(r"(\d+) seconds total", line):
            reading.add("postmark", Metric("time", "s", "lower"), [reading.number(match[1], number)])
        elif match := _DATA.match(line):
            rate = reading.number(match[2], number) * 1024 ** _POWERS[match[3]]
            reading.add("postmark", Metric(match[1], "B/s", "higher"), [rate])
        elif "Error:" in line:
            reading.note_failure(f"line {number}: {line[line.index('Error:') :][:100]}")
    if shortest < _COARSE_SECONDS:
        reading.note("rounded", f"PostMark counts whole seconds, and a run's transactions took only {shortest}")
