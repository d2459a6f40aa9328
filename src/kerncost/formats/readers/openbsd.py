"""The test.data of Alexander Bluhm's OpenBSD performance tests. Each checkout is a config."""

import re
from datetime import UTC, datetime

from kerncost.formats import units
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Better, Metric

_HEADER = re.compile(r"^#[ \t]*test\s+subtest\s+run\s+checkout\s+repeat\s+value\s+unit\b", re.MULTILINE | re.IGNORECASE)
# What a sender reports includes data that never arrived.
_SECONDARY = {"sender", "send", "user", "sys"}


def recognises(text: str) -> bool:
    return bool(_HEADER.search(text))


def _direction(unit: str) -> Better | None:
    """All rates that these tests report are throughputs."""
    if units.kind(unit) == "time":
        return "lower"
    return "higher" if unit.lower().endswith(("/s", "/sec")) else units.direction(unit)


def read(reading: Reading) -> None:
    rows, widths = [], (7, 8)
    subtests: dict[str, set[str]] = {}
    for number, line in reading.lines():
        fields = line.split()
        if _HEADER.match(line):
            widths = (8, 8) if "host" in line.lower() else (7, 7)
        elif fields and not line.startswith("#"):
            if len(fields) not in widths:
                raise reading.refusal(number, f"a row needs {widths[1]} fields, and this has {len(fields)}")
            test, subtest, _, checkout, _, value, unit, *host = fields
            if not re.fullmatch(r"[0-9]{1,10}", checkout):
                raise reading.refusal(number, f"the checkout {checkout[:40]!r} is not a Unix time")
            rows.append(
                (int(checkout), test, subtest, reading.number(value, number), units.spelling(unit), "".join(host))
            )
            subtests.setdefault(test, set()).add(subtest)
    for moment, test, subtest, measured, unit, machine in sorted(rows, key=lambda row: row[0]):
        metric = Metric(subtest, unit, _direction(unit), subtest not in _SECONDARY or subtests[test] <= _SECONDARY)
        config = f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"
        reading.add(test, metric, [measured], config=config, target=machine)
