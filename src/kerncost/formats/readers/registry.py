"""Lists the readers by name, and chooses the one for a file."""

import re
from collections.abc import Callable
from typing import Protocol

from kerncost.errors import InputError, suggestion
from kerncost.formats.readers import json_export, unknown
from kerncost.formats.readers.benchmarks import line_formats
from kerncost.formats.readers.benchmarks.applications import openssl, pgbench, redis
from kerncost.formats.readers.benchmarks.harnesses import (
    asv,
    bencher,
    gobench,
    google_benchmark,
    hyperfine,
    openbsd,
    perf_stat,
    phoronix,
    pyperf,
    time_output,
)
from kerncost.formats.readers.benchmarks.kernel import (
    hackbench,
    lebench,
    schbench,
    stress_ng,
    sysbench,
    syscall_timing,
    ulmbenchmarks,
    will_it_scale,
)
from kerncost.formats.readers.benchmarks.network import ab, iperf3, netperf, tcpbench, udpbench
from kerncost.formats.readers.benchmarks.storage import compilebench, fio, fs_mark, postmark
from kerncost.formats.readers.json_documents import looks_like_json
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables import table_reader
from kerncost.formats.text import strip_log_decoration

# How much of a file's start, and of its end, decides its format.
_SAMPLE_SIZE = 1 << 19
# The same for the many programs whose reports are short, since every large table is searched for them too.
_SHORT_SAMPLE_SIZE = 1 << 16


class FormatReader(Protocol):
    """A module or an object that reads one format."""

    @property
    def recognises(self) -> Callable[[str], object]:
        """A function whose result is true if a sample of a file's text is in this format."""

    @property
    def read(self) -> Callable[[ResultFile], None]:
        """A function that adds a file's values and warnings to it, or raises InputError."""


_TRIED_BEFORE_TIME: dict[str, FormatReader] = {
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
_TRIED_AFTER_TIME: dict[str, FormatReader] = {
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
READERS: dict[str, FormatReader] = {
    "json": json_export,
    "phoronix": phoronix,
    **_TRIED_BEFORE_TIME,
    "lebench": lebench,
    "openbsd": openbsd,
    "syscall_timing": syscall_timing,
    "ulmbenchmarks": ulmbenchmarks,
    "go": gobench,
    "time": time_output,
    **_TRIED_AFTER_TIME,
    "table": table_reader,
}
_ALIASES = {
    "plain": "table",
    "csv": "table",
    "tsv": "table",
    "ministat": "table",
    "gobench": "go",
    "pts": "phoronix",
}
_JSON_READERS = (json_export, hyperfine, fio, iperf3, google_benchmark, pyperf, asv, bencher)
# JSON and XML may stand on one line of any length.
WITH_LONG_LINES = (phoronix, *_JSON_READERS)


def _start_and_end(text: str, size: int) -> str:
    """Returns the first and the last `size` characters of a long text, and all of a short one."""
    return text if len(text) < 2 * size else text[:size] + "\n" + text[-size:]


def _matching_formats(file: ResultFile, sample: str) -> list[str]:
    """Returns the names of the readers that recognise the sample, in the order in which they are tried."""
    # Spares a long column of bare numbers every reader's search.
    if not re.search(r'[A-DF-Za-df-z"<]', sample):
        return []
    if looks_like_json(sample):
        # The strings in JSON may hold the output of any program.
        names = [name for name, reader in READERS.items() if reader in _JSON_READERS and reader.recognises(sample)]
        if names:
            return names[:1]
    short_sample = _start_and_end(sample, _SHORT_SAMPLE_SIZE)
    names = [
        name
        for name, reader in READERS.items()
        if reader is not table_reader and reader.recognises(short_sample if name in _TRIED_AFTER_TIME else sample)
    ]
    if names and (file.options.columns or file.options.wide) and unknown.looks_like_table(sample):
        # The user has said how to read a program's table.
        return [name for name in names if name not in _TRIED_AFTER_TIME]
    return names


def choose_reader(file: ResultFile) -> FormatReader:
    """Returns the reader that --format names, or else the first that recognises the text."""
    if name := file.options.format:
        if _ALIASES.get(name, name) not in READERS:
            raise InputError(f"no format is named {name!r}. {suggestion(name, [*READERS, *_ALIASES])}")
        return READERS[_ALIASES.get(name, name)]
    sample = strip_log_decoration(_start_and_end(file.text, _SAMPLE_SIZE))
    names = _matching_formats(file, sample)
    if not names:
        unknown.refuse_unless_table(file, sample)
        return table_reader
    if names[0] == "phoronix":
        unknown.refuse_other_xml(file)
    for other in names[1:]:
        if other in PROGRAM_READERS:
            file.warn("ignored", f"it is read as {names[0]}, but also has output of {other}. Use --format {other}")
    return READERS[names[0]]
