"""Reads the test.data of Alexander Bluhm's OpenBSD performance tests."""

import re
from datetime import UTC, datetime

from kerncost.formats import units
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Better, Metric

_HEADER = re.compile(r"^#[ \t]*test\s+subtest\s+run\s+checkout\s+repeat\s+value\s+unit\b", re.MULTILINE | re.IGNORECASE)
# What a sender reports includes data that never arrived.
_SECONDARY = {"sender", "send", "user", "sys"}

recognises = _HEADER.search


def _direction(unit: str) -> Better | None:
    """Returns which way is better. All rates that these tests report are throughputs."""
    if units.kind(unit) == "time":
        return "lower"
    return "higher" if unit.lower().endswith(("/s", "/sec")) else units.direction(unit)


def read(file: ResultFile) -> None:
    """Reads each test as a workload, each subtest as a metric, and each checkout as a config, oldest first."""
    rows = []
    # The last field, the host, is optional until a header says whether it is there.
    widths = [7, 8]
    subtests: dict[str, set[str]] = {}
    for line_number, line in file.lines():
        fields = line.split()
        if _HEADER.match(line):
            widths = [8] if "host" in line.lower() else [7]
        elif fields and not line.startswith("#"):
            if len(fields) not in widths:
                raise file.error(line_number, f"a row needs {max(widths)} fields, and this has {len(fields)}")
            test, subtest, _, checkout, _, value_text, unit, *host = fields
            if not re.fullmatch(r"[0-9]{1,10}", checkout):
                raise file.error(line_number, f"the checkout {checkout[:40]!r} is not a Unix time")
            value = file.parse_number(value_text, line_number)
            rows.append((int(checkout), test, subtest, value, units.spelling(unit), "".join(host)))
            subtests.setdefault(test, set()).add(subtest)
    for checkout_time, test, subtest, value, unit, target in sorted(rows, key=lambda row: row[0]):
        is_primary = subtest not in _SECONDARY or subtests[test] <= _SECONDARY
        config = f"{datetime.fromtimestamp(checkout_time, UTC):%Y-%m-%dT%H:%M:%SZ}"
        metric = Metric(subtest, unit, _direction(unit), is_primary)
        file.add_values(test, metric, [value], config=config, target=target)
