"""iperf3, as JSON or as text. The rate is what arrived."""

import re

from pydantic import BaseModel

from kerncost.formats import units
from kerncost.formats.readers.json_text import Number, documents
from kerncost.formats.readers.reading import Reading
from kerncost.model import Metric

RATE = Metric("rate", "bit/s", "higher", primary=True)
_SENT, _JITTER, _LOST = Metric("sent", "bit/s", "higher"), Metric("jitter", "ms"), Metric("lost", "%")
_RETRANSMITS = Metric("retransmits", "segments")
_TOTAL = re.compile(
    r"^[ \t]*+\[ *(SUM|\d+)\](\[\S+\])? +[\d.]+-[\d.]+ +sec +\S+ \S+ +"
    r"(\S+) ([KMG]?(?:bits|Bytes))/sec(.*) (sender|receiver)[ \t]*$",
    re.MULTILINE,
)
_DATAGRAMS = re.compile(r"(\S+) ms +(\d{1,18})/(\d{1,18})(?!\d)")


class _Sum(BaseModel):
    bits_per_second: Number
    retransmits: int | None = None
    jitter_ms: Number | None = None
    lost_percent: Number | None = None


class _End(BaseModel):
    sum: _Sum | None = None
    sum_sent: _Sum | None = None
    sum_received: _Sum | None = None


class _Report(BaseModel):
    end: _End = _End()
    error: str | None = None


def _is_json(text: str) -> bool:
    return bool(re.search(r'"version":\s*"iperf|"connected":\s*\[', text))


def recognises(text: str) -> bool:
    return _is_json(text) or bool(_TOTAL.search(text))


def _read_report(reading: Reading, report: _Report) -> None:
    end, received = report.end, report.end.sum_received or report.end.sum
    if report.error or not received:
        reading.note_failure(f"a run failed: {report.error or 'it has no totals'}")
        return
    if not end.sum_received and received.lost_percent:
        reading.note(
            "doubtful", "this iperf3 gives for UDP the rate that was sent; `lost` says how much did not arrive"
        )
    sent, datagrams = end.sum_sent or end.sum, end.sum or received
    figures = {
        RATE: received.bits_per_second,
        _SENT: sent.bits_per_second if sent else None,
        _RETRANSMITS: sent.retransmits if sent else None,
        _JITTER: datagrams.jitter_ms,
        _LOST: datagrams.lost_percent,
    }
    for metric, value in figures.items():
        if value is not None:
            reading.add("iperf3 udp" if end.sum else "iperf3 tcp", metric, [reading.checked(value, None)])


def _read_total(reading: Reading, number: int, match: re.Match[str]) -> None:
    _, direction, figure, unit, rest, side = match.groups()
    datagrams = _DATAGRAMS.search(rest)
    name = f"iperf3 {'udp' if datagrams else 'tcp'} {direction or ''}"
    # Its bytes come in powers of 1024, and its bits in powers of 1000.
    size = units.factor(units.spelling(re.sub("(?<=.)Bytes", "iB", unit) + "/s"), "bit/s")
    reading.add(name, RATE if side == "receiver" else _SENT, [reading.number(figure, number) * size])
    if datagrams and side == "receiver":
        reading.add(name, _JITTER, [reading.number(datagrams[1], number)])
        reading.add(name, _LOST, [100 * int(datagrams[2]) / max(int(datagrams[3]), 1)])


def _read_text(reading: Reading) -> None:
    blocks: list[list[tuple[int, re.Match[str]]]] = [[]]
    for number, line in reading.stripped_lines():
        if match := _TOTAL.match(line):
            blocks[-1].append((number, match))
        elif line:
            blocks += [[]] * bool(blocks[-1])
            if line.startswith("iperf3: error"):
                reading.note_failure(f"line {number}: {line[:100]}")
    for block in blocks:
        # With several streams, each has totals of its own before their sum.
        for number, match in [each for each in block if each[1][1] == "SUM"] or block:
            _read_total(reading, number, match)


def read(reading: Reading) -> None:
    if not _is_json(reading.text):
        _read_text(reading)
        return
    for report in documents(reading, _Report, "iperf3's JSON", among_text=True):
        _read_report(reading, report)
