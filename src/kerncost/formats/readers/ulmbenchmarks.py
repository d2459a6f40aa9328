"""Martin Cracauer's ulmbenchmarks."""

import re
from collections import Counter

from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_START = re.compile(r"^[ \t]*+\S++[ \t]+[num]?sec/call\b", re.MULTILINE)
_RESULT = re.compile(r"(\S+) ([num]?)sec/call (\S+) user (\S+) sys(?: (\S+) hpf (\S+) spf)?: (\S+)")
_NANOSECONDS = {"n": 1, "u": 1e3, "m": 1e6, "": 1e9}
_SECTIONS = {"no touch by default": " (untouched)", "with touch by default": " (touched)"}
# The program's labels suggest hard and soft faults, but hold them the other way round.
_OTHERS = (
    Metric("user", "ns", "lower"),
    Metric("sys", "ns", "lower"),
    Metric("minor_faults", "faults", "lower"),
    Metric("major_faults", "faults", "lower"),
)


def recognises(text: str) -> bool:
    return bool(_START.search(text))


def read(reading: Reading) -> None:
    section, first = "", None
    seen: Counter[str] = Counter()
    for number, written in reading.lines():
        line = " ".join(written.split())
        section = _SECTIONS.get(line, section)
        if not _START.match(line):
            continue
        if not (match := _RESULT.fullmatch(line)):
            raise reading.refusal(number, "a result needs the form: TIME nsec/call USER user SYS sys: NAME")
        wall, prefix, *others, name = match.groups()
        if name == (first := first or name):
            section, seen = "", Counter()
        # A test that comes twice in one run meets the area in another state, so it is no repeat.
        seen[name := name + section] += 1
        workload = name + (f" #{seen[name]}" if seen[name] > 1 else "")
        reading.add(
            workload, Metric("time", "ns", "lower", primary=True), [reading.number(wall, number) * _NANOSECONDS[prefix]]
        )
        for metric, text in zip(_OTHERS, others, strict=True):
            if text:
                reading.add(workload, metric, [reading.number(text, number)])
