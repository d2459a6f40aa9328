"""iperf3, as JSON, as a stream of JSON events or as text. The rate is what arrived."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.json_text import Document, Number, documents
from kerncost.formats.readers.reading import Reading, as_logged
from kerncost.model.workloads import Metric

RATE = Metric("rate", "bit/s", "higher", primary=True)
_SENT = Metric("sent", "bit/s", "higher")
_JITTER, _LOST = Metric("jitter", "ms", "lower"), Metric("lost", "%", "lower")
_RETRANSMITS = Metric("retransmits", "segments", "lower")
# What -T puts before every line.
_TITLE = r"(?:(?P<title>[^\s\[][^\n:]{0,80}):  )?"
_TOTAL = re.compile(
    rf"^[ \t]*+{_TITLE}\[ *(?P<stream>SUM|\d+)\](?P<direction>\[\S+\])? +[\d.]+-[\d.]+ +sec +\S+ \S+ +"
    r"(?P<rate>\S+) (?P<unit>[KMG]?(?:bits|Bytes))/sec(?P<rest>.*) (?P<side>sender|receiver)[ \t]*$",
    re.MULTILINE,
)
_START = re.compile(rf"{_TITLE}(?:Connecting to host (?P<host>[^,]+),|Accepted connection from)")
_DATAGRAMS = re.compile(r"(\S+) ms +(\d{1,18})/(\d{1,18})(?!\d)")


class _Sum(Document):
    bits_per_second: Number
    retransmits: int | None = None
    jitter_ms: Number | None = None
    lost_percent: Number | None = None


class _End(Document):
    sum: _Sum | None = None
    sum_sent: _Sum | None = None
    sum_received: _Sum | None = None
    sum_bidir_reverse: _Sum | None = None
    sum_sent_bidir_reverse: _Sum | None = None
    sum_received_bidir_reverse: _Sum | None = None


class _Options(Document):
    reverse: int = 0
    num_streams: int = 1
    blksize: int = 0
    target_bitrate: int = 0


class _Peer(Document):
    host: str = ""


class _Start(Document):
    test_start: _Options | None = None
    connecting_to: _Peer | None = None
    # Only the server has this.
    accepted_connection: _Peer | None = None


class _EventData(_Start, _End):
    """The start or the end of a run, as --json-stream writes it."""


class _Report(Document):
    """A whole run, or one event of --json-stream."""

    start: _Start | None = None
    end: _End | None = None
    error: str | None = None
    title: str | None = None
    event: str | None = None
    data: _EventData | str | None = None


def _is_json(text: str) -> bool:
    return bool(re.search(r'"version":\s*"iperf|"connected":\s*\[', text))


def recognises(text: str) -> bool:
    return _is_json(text) or bool(
        _TOTAL.search(text) or re.search(r"Connecting to host \S+, port \d|Server listening on \d", text)
    )


def _without_unknowns(run: Run, is_server: bool) -> Run:
    """A server knows only its own side of a transfer, and iperf3 writes zero for what it does not know."""
    figures = dict(run.figures)
    if not figures.get(_SENT):
        figures.pop(_SENT, None)
        figures.pop(_RETRANSMITS, None)
    if not figures.get(RATE) and (is_server or RATE not in figures):
        figures = {metric: figures[metric] for metric in (_SENT, _RETRANSMITS) if metric in figures}
        # A client prints both sides, so there a lone sender means that the text is cut short.
        if is_server and _SENT in figures:
            figures[replace(_SENT, primary=True)] = figures.pop(_SENT)
    elif not figures[RATE] and _LOST not in figures:
        return replace(run, failure="the receiver reported nothing")
    return replace(run, figures=figures)


def _json_figures(reading: Reading, udp: _Sum | None, sent: _Sum | None, received: _Sum | None) -> dict[Metric, float]:
    if not received and udp and udp.lost_percent:
        reading.note(
            "doubtful", "this iperf3 gives for UDP the rate that was sent; `lost` says how much did not arrive"
        )
    sent, received = sent or udp, received or udp
    if not received:
        return {}
    figures = {
        RATE: received.bits_per_second,
        _SENT: sent.bits_per_second if sent else None,
        _RETRANSMITS: sent.retransmits if sent else None,
        _JITTER: (udp or received).jitter_ms,
        _LOST: (udp or received).lost_percent,
    }
    return {metric: value for metric, value in figures.items() if value is not None}


def _runs_of_report(reading: Reading, report: _Report) -> list[Run]:
    start, end = report.start or _Start(), report.end or _End()
    if report.error:
        return [Run(None, failure=report.error)]
    options = start.test_start or _Options()
    parameters = {
        "reverse": str(options.reverse),
        "streams": str(options.num_streams),
        "length": str(options.blksize),
        "bitrate": str(options.target_bitrate),
        "host": start.connecting_to.host if start.connecting_to else "",
        "title": report.title or "",
    }
    forward = _json_figures(reading, end.sum, end.sum_sent, end.sum_received)
    back = _json_figures(reading, end.sum_bidir_reverse, end.sum_sent_bidir_reverse, end.sum_received_bidir_reverse)
    name = "iperf3 udp" if end.sum else "iperf3 tcp"
    # Named as the client's text names them: what it transmits, and what it receives.
    directions = {f"{name} [TX-C]": forward, f"{name} [RX-C]": back} if back else {name: forward}
    return [
        _without_unknowns(Run(None, workload, parameters, figures), start.accepted_connection is not None)
        for workload, figures in directions.items()
    ]


def _whole_reports(parts: list[_Report]) -> list[_Report]:
    """Joins the events of each streamed run."""
    reports: list[_Report] = []
    for part in parts:
        is_open = bool(reports) and reports[-1].event == "start"
        if part.event == "start" and isinstance(part.data, _EventData):
            reports.append(_Report(event="start", start=part.data))
        elif part.event == "end" and isinstance(part.data, _EventData):
            begun = reports.pop() if is_open else _Report()
            reports.append(_Report(event="end", start=begun.start, error=begun.error, end=part.data))
        elif part.event == "error":
            if is_open:
                reports.pop()
            reports.append(_Report(event="start", error=str(part.data)))
        elif part.event is None:
            # --json-stream-full-output writes the run once more.
            streamed = reports[-1].end if reports and reports[-1].event == "end" else None
            if not (streamed and part.end and streamed.sum_sent == part.end.sum_sent):
                reports.append(part)
    return reports


def _with_both_directions(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object's members. In old versions, the two directions of --bidir have the same keys."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        members[f"{key}_bidir_reverse" if key.startswith("sum") and key in members else key] = value
    return members


@dataclass
class _Text:
    """What iperf3 printed about one run."""

    line: int
    is_server: bool = False
    parameters: dict[str, str] = field(default_factory=dict)
    totals: list[tuple[int, re.Match[str]]] = field(default_factory=list)
    connections: int = 0


def _text_figures(reading: Reading, number: int, total: re.Match[str]) -> dict[Metric, float]:
    # Its bytes come in powers of 1024, and its bits in powers of 1000.
    size = units.factor(units.spelling(re.sub("(?<=.)Bytes", "iB", total["unit"]) + "/s"), "bit/s")
    figures = {RATE if total["side"] == "receiver" else _SENT: reading.number(total["rate"], number) * size}
    if total["side"] == "receiver" and (datagrams := _DATAGRAMS.search(total["rest"])):
        figures[_JITTER] = reading.number(datagrams[1], number)
        figures[_LOST] = 100 * int(datagrams[2]) / max(int(datagrams[3]), 1)
    return figures


def _runs_of_text(reading: Reading, text: _Text) -> list[Run]:
    runs = []
    for direction in dict.fromkeys(total["direction"] for _, total in text.totals):
        totals = [(number, total) for number, total in text.totals if total["direction"] == direction]
        streams = {total["stream"] for _, total in totals} - {"SUM"}
        # With several streams, each has totals of its own before their sum.
        is_single = len(streams) == 1 and text.connections <= (2 if direction else 1)
        sums = [(number, total) for number, total in totals if total["stream"] == "SUM"]
        name = f"iperf3 {'udp' if _DATAGRAMS.search(totals[0][1]['rest']) else 'tcp'} {direction or ''}"
        parameters = {"reverse": "0", "streams": str(len(streams)), **text.parameters}
        own = [Run(text.line, name, parameters)]
        for number, total in sums or (totals if is_single else []):
            figures = _text_figures(reading, number, total)
            # The totals of several runs follow each other directly if the other lines were filtered out.
            if figures.keys() & own[-1].figures.keys():
                own.append(Run(number, name, parameters))
            own[-1].figures |= figures
        runs += own
    # Without a line that says who printed it, a lone sender is taken as it is.
    is_client = "host" in text.parameters
    return [_without_unknowns(run, text.is_server or not (is_client or RATE in run.figures)) for run in runs] or [
        Run(text.line)
    ]


def _texts(reading: Reading) -> list[_Text]:
    texts: list[_Text] = []
    in_server_output = after_totals = False
    for number, line in reading.stripped_lines():
        start, total = _START.match(line), _TOTAL.match(line)
        if line.endswith(("Server output:", "Server JSON output:", "iperf Done.")) or (start and start["host"]):
            in_server_output = line.endswith("output:")
        if in_server_output:
            continue
        if start:
            parameters = {key: value for key, value in start.groupdict().items() if value}
            texts.append(_Text(number, not start["host"], parameters))
        elif total:
            if not texts or (texts[-1].totals and not after_totals):
                texts.append(_Text(number))
            texts[-1].totals.append((number, total))
        elif texts and re.search(r"\] local .* connected to ", line):
            texts[-1].connections += 1
        elif "Reverse mode, remote host" in line and texts:
            texts[-1].parameters["reverse"] = "1"
        elif line.startswith(("iperf3: error", "iperf3: interrupt - the client", "iperf3: the client has")):
            reading.note_failure(f"line {number}: {line[:100]}")
        # Lines that start with a bracket, such as those on datagrams out of order, stand among the totals.
        after_totals = bool(total) or (after_totals and (not line or bool(re.match(r"\[ *(SUM|\d+)\]", line))))
    return texts


def read(reading: Reading) -> None:
    if _is_json(reading.text) and not (
        "Server JSON output:" in reading.text and _TOTAL.search(as_logged(reading.text))
    ):
        parts = documents(reading, _Report, "iperf3's JSON", among_text=True, members=_with_both_directions)
        runs = [run for report in _whole_reports(parts) for run in _runs_of_report(reading, report)]
    else:
        runs = [run for text in _texts(reading) for run in _runs_of_text(reading, text)]
    add_runs(reading, runs)
