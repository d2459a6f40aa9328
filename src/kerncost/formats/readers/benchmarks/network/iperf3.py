"""Reads iperf3's JSON, its stream of JSON events, and its text."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.json_documents import JsonModel, Number, parse_documents
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.text import strip_log_decoration
from kerncost.model.workloads import Metric

_RATE = Metric("rate", "bit/s", "higher", primary=True)
_SENT = Metric("sent", "bit/s", "higher")
_JITTER = Metric("jitter", "ms", "lower")
_LOST = Metric("lost", "%", "lower")
_RETRANSMITS = Metric("retransmits", "segments", "lower")
# What -T puts before every line.
_TITLE = r"(?:(?P<title>[^\s\[][^\n:]{0,80}):  )?"
_TOTAL = re.compile(
    rf"^[ \t]*+{_TITLE}\[ *(?P<stream>SUM|\d+)\](?P<direction>\[\S+\])? +[\d.]+-[\d.]+ +sec +\S+ \S+ +"
    r"(?P<rate>\S+) (?P<unit>[KMG]?(?:bits|Bytes))/sec(?P<rest>.*) (?P<side>sender|receiver)[ \t]*$",
    re.MULTILINE,
)
_START = re.compile(rf"{_TITLE}(?:Connecting to host (?P<host>[^,]+),|Accepted connection from)")
_GREETING = re.compile(r"Connecting to host \S+, port \d|Server listening on \d")
_JSON_KEY = re.compile(r'"version":\s*"iperf|"connected":\s*\[')
_DATAGRAMS = re.compile(r"(\S+) ms +(\d{1,18})/(\d{1,18})(?!\d)")


class _IperfSum(JsonModel):
    """The totals of all streams, on one side of one direction."""

    bits_per_second: Number
    retransmits: int | None = None
    jitter_ms: Number | None = None
    lost_percent: Number | None = None


class _IperfEnd(JsonModel):
    """The totals at the end of a run. Only UDP has `sum`."""

    sum: _IperfSum | None = None
    sum_sent: _IperfSum | None = None
    sum_received: _IperfSum | None = None
    sum_bidir_reverse: _IperfSum | None = None
    sum_sent_bidir_reverse: _IperfSum | None = None
    sum_received_bidir_reverse: _IperfSum | None = None


class _IperfOptions(JsonModel):
    """The options of a run that make it another workload."""

    reverse: int = 0
    num_streams: int = 1
    blksize: int = 0
    target_bitrate: int = 0


class _IperfPeer(JsonModel):
    """The other end of the connection."""

    host: str = ""


class _IperfStart(JsonModel):
    """The options and peers at the start of a run."""

    test_start: _IperfOptions | None = None
    connecting_to: _IperfPeer | None = None
    # Only the server has this.
    accepted_connection: _IperfPeer | None = None


class _IperfEventData(_IperfStart, _IperfEnd):
    """The start or the end of a run, as --json-stream writes it."""


class _IperfReport(JsonModel):
    """A whole run, or one event of --json-stream."""

    start: _IperfStart | None = None
    end: _IperfEnd | None = None
    error: str | None = None
    title: str | None = None
    event: str | None = None
    data: _IperfEventData | str | None = None


def recognises(text: str) -> bool:
    """True if the text has iperf3's JSON keys, a line of totals, or the first line of a client or server."""
    return bool(_JSON_KEY.search(text) or _TOTAL.search(text) or _GREETING.search(text))


def _without_unknowns(run: ProgramRun, is_server: bool) -> ProgramRun:
    """Returns the run without the figures that iperf3 did not know, for which it writes zero.

    A server knows only its own side of a transfer.
    """
    figures = dict(run.figures)
    if not figures.get(_SENT):
        figures.pop(_SENT, None)
        figures.pop(_RETRANSMITS, None)
    if not figures.get(_RATE) and (is_server or _RATE not in figures):
        figures = {metric: figures[metric] for metric in (_SENT, _RETRANSMITS) if metric in figures}
        # A client prints both sides, so there a lone sender means that the text is cut short.
        if is_server and _SENT in figures:
            figures[replace(_SENT, primary=True)] = figures.pop(_SENT)
    elif not figures[_RATE] and _LOST not in figures:
        return replace(run, failure="the receiver reported nothing")
    return replace(run, figures=figures)


def _json_figures(
    file: ResultFile, udp: _IperfSum | None, sent: _IperfSum | None, received: _IperfSum | None
) -> dict[Metric, float]:
    """Returns the figures of one direction."""
    if not received and udp and udp.lost_percent:
        file.warn("doubtful", "this iperf3 gives for UDP the rate that was sent; `lost` says how much did not arrive")
    sent = sent or udp
    received = received or udp
    if not received:
        return {}
    figures = {
        _RATE: received.bits_per_second,
        _SENT: sent.bits_per_second if sent else None,
        _RETRANSMITS: sent.retransmits if sent else None,
        _JITTER: (udp or received).jitter_ms,
        _LOST: (udp or received).lost_percent,
    }
    return {metric: value for metric, value in figures.items() if value is not None}


def _runs_of_report(file: ResultFile, report: _IperfReport) -> list[ProgramRun]:
    """Returns a run for each direction of a JSON report."""
    start = report.start or _IperfStart()
    end = report.end or _IperfEnd()
    if report.error:
        return [ProgramRun(None, failure=report.error)]
    options = start.test_start or _IperfOptions()
    parameters = {
        "reverse": str(options.reverse),
        "streams": str(options.num_streams),
        "length": str(options.blksize),
        "bitrate": str(options.target_bitrate),
        "host": start.connecting_to.host if start.connecting_to else "",
        "title": report.title or "",
    }
    forward = _json_figures(file, end.sum, end.sum_sent, end.sum_received)
    back = _json_figures(file, end.sum_bidir_reverse, end.sum_sent_bidir_reverse, end.sum_received_bidir_reverse)
    name = "iperf3 udp" if end.sum else "iperf3 tcp"
    # Named as the client's text names them: what it transmits, and what it receives.
    directions = {f"{name} [TX-C]": forward, f"{name} [RX-C]": back} if back else {name: forward}
    return [
        _without_unknowns(ProgramRun(None, workload, parameters, figures), start.accepted_connection is not None)
        for workload, figures in directions.items()
    ]


def _join_events(parts: list[_IperfReport]) -> list[_IperfReport]:
    """Returns one report for each run, joining the events of those that were streamed."""
    reports: list[_IperfReport] = []
    for part in parts:
        is_open = bool(reports) and reports[-1].event == "start"
        if part.event == "start" and isinstance(part.data, _IperfEventData):
            reports.append(_IperfReport(event="start", start=part.data))
        elif part.event == "end" and isinstance(part.data, _IperfEventData):
            begun = reports.pop() if is_open else _IperfReport()
            reports.append(_IperfReport(event="end", start=begun.start, error=begun.error, end=part.data))
        elif part.event == "error":
            if is_open:
                reports.pop()
            reports.append(_IperfReport(event="start", error=str(part.data)))
        elif part.event is None:
            # --json-stream-full-output writes the run once more.
            streamed = reports[-1].end if reports and reports[-1].event == "end" else None
            if not (streamed and part.end and streamed.sum_sent == part.end.sum_sent):
                reports.append(part)
    return reports


def _with_both_directions(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Returns a JSON object as a dict. In old versions, the two directions of --bidir have the same keys."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        members[f"{key}_bidir_reverse" if key.startswith("sum") and key in members else key] = value
    return members


@dataclass
class _IperfTextReport:
    """The lines of totals that iperf3 printed for one run."""

    line: int
    is_server: bool = False
    parameters: dict[str, str] = field(default_factory=dict)
    totals: list[tuple[int, re.Match[str]]] = field(default_factory=list)
    connections: int = 0


def _text_figures(file: ResultFile, line_number: int, total: re.Match[str]) -> dict[Metric, float]:
    """Returns the figures on one line of totals."""
    # Its bytes come in powers of 1024, and its bits in powers of 1000.
    size = units.factor(units.spelling(re.sub("(?<=.)Bytes", "iB", total["unit"]) + "/s"), "bit/s")
    figures = {_RATE if total["side"] == "receiver" else _SENT: file.parse_number(total["rate"], line_number) * size}
    if total["side"] == "receiver" and (datagrams := _DATAGRAMS.search(total["rest"])):
        figures[_JITTER] = file.parse_number(datagrams[1], line_number)
        figures[_LOST] = 100 * int(datagrams[2]) / max(int(datagrams[3]), 1)
    return figures


def _runs_of_text(file: ResultFile, report: _IperfTextReport) -> list[ProgramRun]:
    """Returns a run for each direction of a text report."""
    runs = []
    for direction in dict.fromkeys(total["direction"] for _, total in report.totals):
        totals = [(line_number, total) for line_number, total in report.totals if total["direction"] == direction]
        streams = {total["stream"] for _, total in totals} - {"SUM"}
        # With several streams, each has totals of its own before their sum.
        is_single = len(streams) == 1 and report.connections <= (2 if direction else 1)
        sums = [(line_number, total) for line_number, total in totals if total["stream"] == "SUM"]
        name = f"iperf3 {'udp' if _DATAGRAMS.search(totals[0][1]['rest']) else 'tcp'} {direction or ''}"
        parameters = {"reverse": "0", "streams": str(len(streams)), **report.parameters}
        direction_runs = [ProgramRun(report.line, name, parameters)]
        if is_single and not sums:
            sums = totals
        for line_number, total in sums:
            figures = _text_figures(file, line_number, total)
            # The totals of several runs follow each other directly if the other lines were filtered out.
            if figures.keys() & direction_runs[-1].figures.keys():
                direction_runs.append(ProgramRun(line_number, name, parameters))
            direction_runs[-1].figures |= figures
        runs += direction_runs
    if not runs:
        return [ProgramRun(report.line)]
    # Without a line that says who printed it, a lone sender is taken as it is.
    is_client = "host" in report.parameters
    return [_without_unknowns(run, report.is_server or not (is_client or _RATE in run.figures)) for run in runs]


def _parse_text(file: ResultFile) -> list[_IperfTextReport]:
    """Splits iperf3's text into a report for each run. The server's output within a client's is skipped."""
    reports: list[_IperfTextReport] = []
    in_server_output = after_totals = False
    for line_number, line in file.stripped_lines():
        start = _START.match(line)
        total = _TOTAL.match(line)
        if line.endswith(("Server output:", "Server JSON output:", "iperf Done.")) or (start and start["host"]):
            in_server_output = line.endswith("output:")
        if in_server_output:
            continue
        if start:
            parameters = {key: value for key, value in start.groupdict().items() if value}
            reports.append(_IperfTextReport(line_number, not start["host"], parameters))
        elif total:
            if not reports or (reports[-1].totals and not after_totals):
                reports.append(_IperfTextReport(line_number))
            reports[-1].totals.append((line_number, total))
        elif reports and re.search(r"\] local .* connected to ", line):
            reports[-1].connections += 1
        elif "Reverse mode, remote host" in line and reports:
            reports[-1].parameters["reverse"] = "1"
        elif line.startswith(("iperf3: error", "iperf3: interrupt - the client", "iperf3: the client has")):
            file.record_error_line(line_number, line)
        # Lines that start with a bracket, such as those on datagrams out of order, stand among the totals.
        is_among_totals = not line or bool(re.match(r"\[ *(SUM|\d+)\]", line))
        after_totals = bool(total) or (after_totals and is_among_totals)
    return reports


def read(file: ResultFile) -> None:
    """Reads each run and direction. The primary metric is the rate that arrived."""
    # With --get-server-output, a client's text may quote the server's JSON.
    quotes_server_json = "Server JSON output:" in file.text and _TOTAL.search(strip_log_decoration(file.text))
    if _JSON_KEY.search(file.text) and not quotes_server_json:
        parts = parse_documents(file, _IperfReport, "iperf3's JSON", among_text=True, make_object=_with_both_directions)
        runs = [run for report in _join_events(parts) for run in _runs_of_report(file, report)]
    else:
        runs = [run for report in _parse_text(file) for run in _runs_of_text(file, report)]
    add_runs(file, runs)
