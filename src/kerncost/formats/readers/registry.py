"""The readers by name, and the choice of one for a file."""

from collections.abc import Callable
from typing import Protocol

from kerncost.errors import InputError, suggestion
from kerncost.formats.readers import (
    gobench,
    hyperfine,
    lebench,
    openbsd,
    own_json,
    phoronix,
    syscall_timing,
    table,
    time_output,
    ulmbenchmarks,
)
from kerncost.formats.readers.benchmarks import (
    ab,
    compilebench,
    fio,
    fs_mark,
    hackbench,
    iperf3,
    openssl,
    pgbench,
    postmark,
    redis,
    stress_ng,
    tcpbench,
    udpbench,
)
from kerncost.formats.readers.reading import Reading, as_logged

# How much of a file's start, and of its end, decides its format.
_SAMPLE = 1 << 19


class Reader(Protocol):
    @property
    def recognises(self) -> Callable[[str], object]: ...
    @property
    def read(self) -> Callable[[Reading], None]: ...


PROGRAM_READERS: dict[str, Reader] = {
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
# In the order in which they are tried; a table is anything else.
READERS: dict[str, Reader] = {
    "json": own_json,
    "phoronix": phoronix,
    **PROGRAM_READERS,
    "hyperfine": hyperfine,
    "lebench": lebench,
    "openbsd": openbsd,
    "syscall_timing": syscall_timing,
    "ulmbenchmarks": ulmbenchmarks,
    "go": gobench,
    "time": time_output,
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
# JSON and XML may stand on one line of any length.
WITH_LONG_LINES = (own_json, hyperfine, phoronix, fio, iperf3)


def reader_of(reading: Reading) -> Reader:
    """The reader that --format names, or else the first that recognises the text."""
    if name := reading.options.format:
        if _OTHER_NAMES.get(name, name) not in READERS:
            raise InputError(f"no format is named {name!r}. {suggestion(name, [*READERS, *_OTHER_NAMES])}")
        return READERS[_OTHER_NAMES.get(name, name)]
    text = reading.text
    sample = as_logged(text if len(text) < 2 * _SAMPLE else text[:_SAMPLE] + "\n" + text[-_SAMPLE:])
    return next(reader for reader in READERS.values() if reader.recognises(sample))
