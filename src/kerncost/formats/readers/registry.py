"""The readers by name, and the choice of one for a file."""

import re
from collections.abc import Callable
from typing import Protocol

from kerncost.errors import InputError, suggestion
from kerncost.formats.readers import (
    gobench,
    lebench,
    openbsd,
    own_json,
    phoronix,
    syscall_timing,
    table,
    time_output,
    ulmbenchmarks,
    unknown,
)
from kerncost.formats.readers.benchmarks import (
    hackbench,
    line_formats,
    openssl,
    perf_stat,
    pgbench,
    redis,
    schbench,
    stress_ng,
    sysbench,
    will_it_scale,
)
from kerncost.formats.readers.benchmarks.harnesses import asv, bencher, google_benchmark, hyperfine, pyperf
from kerncost.formats.readers.benchmarks.network import ab, iperf3, netperf, tcpbench, udpbench
from kerncost.formats.readers.benchmarks.storage import compilebench, fio, fs_mark, postmark
from kerncost.formats.readers.json_text import looks_like_json
from kerncost.formats.readers.reading import Reading, as_logged

# How much of a file's start, and of its end, decides its format.
_SAMPLE = 1 << 19
# The same for the many programs whose reports are short, since every large table is searched for them too.
_SHORT_SAMPLE = 1 << 16


class Reader(Protocol):
    @property
    def recognises(self) -> Callable[[str], object]: ...
    @property
    def read(self) -> Callable[[Reading], None]: ...


_TRIED_BEFORE_TIME: dict[str, Reader] = {
    "fio": fio,
    "iperf3": iperf3,
    "ab": ab,
    "pgbench": pgbench,
    "redis": redis,
    "stress-ng": stress_ng,
    "openssl": openssl,
    "hackbench": hackbench,
    "postmark": postmark,
    "fs_mark": fs_mark,
    "compilebench": compilebench,
    "tcpbench": tcpbench,
    "udpbench": udpbench,
}
# The output of one of these programs under `time` is read as that of `time`, with a warning.
_TRIED_AFTER_TIME: dict[str, Reader] = {
    "hyperfine": hyperfine,
    "google-benchmark": google_benchmark,
    "pyperf": pyperf,
    "asv": asv,
    "bencher": bencher,
    "sysbench": sysbench,
    "netperf": netperf,
    "schbench": schbench,
    "will-it-scale": will_it_scale,
    **line_formats.load(),
    # Last, since it may have run any of the others.
    "perf-stat": perf_stat,
}
# What a benchmark's definition may name as its `parser`.
PROGRAM_READERS = _TRIED_BEFORE_TIME | _TRIED_AFTER_TIME
# In the order in which they are tried; a table is anything else.
READERS: dict[str, Reader] = {
    "json": own_json,
    "phoronix": phoronix,
    **_TRIED_BEFORE_TIME,
    "lebench": lebench,
    "openbsd": openbsd,
    "syscall_timing": syscall_timing,
    "ulmbenchmarks": ulmbenchmarks,
    "go": gobench,
    "time": time_output,
    **_TRIED_AFTER_TIME,
    "table": table,
}
_OTHER_NAMES = {
    "plain": "table",
    "csv": "table",
    "tsv": "table",
    "ministat": "table",
    "gobench": "go",
    "pts": "phoronix",
}
_JSON_READERS = (own_json, hyperfine, fio, iperf3, google_benchmark, pyperf, asv, bencher)
# JSON and XML may stand on one line of any length.
WITH_LONG_LINES = (phoronix, *_JSON_READERS)


def _ends(text: str, size: int) -> str:
    return text if len(text) < 2 * size else text[:size] + "\n" + text[-size:]


def _recognised(reading: Reading, sample: str) -> list[str]:
    """The names of the readers that recognise the text, in the order in which they are tried."""
    # Spares a long column of bare numbers every reader's search.
    if not re.search(r'[A-DF-Za-df-z"<]', sample):
        return []
    if looks_like_json(sample):
        # The strings in JSON may hold the output of any program.
        names = [name for name, reader in READERS.items() if reader in _JSON_READERS and reader.recognises(sample)]
        if names:
            return names[:1]
    ends = _ends(sample, _SHORT_SAMPLE)
    names = [
        name
        for name, reader in READERS.items()
        if reader is not table and reader.recognises(ends if name in _TRIED_AFTER_TIME else sample)
    ]
    if names and (reading.options.columns or reading.options.wide) and unknown.looks_like_table(sample):
        # The user has said how to read a program's table.
        return [name for name in names if name not in _TRIED_AFTER_TIME]
    return names


def reader_of(reading: Reading) -> Reader:
    """The reader that --format names, or else the first that recognises the text."""
    if name := reading.options.format:
        if _OTHER_NAMES.get(name, name) not in READERS:
            raise InputError(f"no format is named {name!r}. {suggestion(name, [*READERS, *_OTHER_NAMES])}")
        return READERS[_OTHER_NAMES.get(name, name)]
    sample = as_logged(_ends(reading.text, _SAMPLE))
    names = _recognised(reading, sample)
    if not names:
        unknown.refuse_unless_table(reading, sample)
        return table
    if names[0] == "phoronix":
        unknown.refuse_other_xml(reading)
    for other in names[1:]:
        if other in PROGRAM_READERS:
            reading.note("ignored", f"it is read as {names[0]}, but also has output of {other}. Use --format {other}")
    return READERS[names[0]]
