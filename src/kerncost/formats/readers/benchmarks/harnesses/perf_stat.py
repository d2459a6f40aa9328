"""Reads `perf stat`: its text, its CSV (-x) and its JSON (-j)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs, number_if_repeated
from kerncost.formats.readers.result_file import ResultFile, format_first_few
from kerncost.model.workloads import Metric

_HEADER = re.compile(r"Performance counter stats for (.*?)(?: \((\d+) runs\))?:$")
_INTERVAL_HEADER = re.compile(r"^[ \t]*+# +time .*\bcounts +(?:unit +)?events", re.MULTILINE)
_NO_COUNT = "<not (?:supported|counted)>"
_CORE = r"[SN]\d+(?:-[A-Z0-9]+)*"
_TEXT_COUNT = re.compile(
    rf"(?:(?P<time>\d+\.\d{{9}}) +)?(?:(?P<scope>CPU\d+|{_CORE} +\d+|\S+-\d+) +)?"
    rf"(?P<value>{_NO_COUNT}|\d+(?:[.,'\u2019\u202f\u2009 ]\d+)*+) +"
    r"(?:(?P<unit>msec|[mun]s|Joules|[KMG]i?B|Bytes|C|V|W|rpm|mWatts) +)?(?P<event>[A-Za-z][^#]*)"
)
_CSV_COUNT = re.compile(
    r"^(?=[^\n]*?(?P<mark>[,;\t|]) *(?:\d+(?P=mark) *\d{1,3}[.,]\d\d)(?:(?P=mark)|$))[ \t]*+"
    r"(?:(?P<time>\d+\.\d{9}|summary)(?P=mark))?"
    rf"(?:(?P<scope>CPU\d+|{_CORE}(?P=mark)\d+|[^\s,;|]+-\d+)(?P=mark))?"
    rf"(?P<value>{_NO_COUNT}|\d+(?:[.,]\d+)?)(?P=mark)(?P<unit>[A-Za-z]*)(?P=mark)"
    r"(?P<event>[A-Za-z][\w.:=-]*(?:/[^/\n]*/\w*)?(?:(?P=mark)[A-Za-z/][\w./@-]*)?)(?P=mark)"
    r"(?:(?P<spread>\d+[.,]\d+%)(?P=mark))?\d+(?P=mark)\d{1,3}[.,]\d\d(?:(?P=mark)|$)",
    re.MULTILINE,
)
_LIKE_CSV = re.compile(r"[^,;|]+(?:[,;|][^,;|]*){4}")
_JSON_FIELD = re.compile(r'"([\w-]+)" *: *"?((?<=")[^"]*|[^",}]*)')
_SECONDS = re.compile(r"(\d+[.,]\d+)(?: \+- \S+)? seconds (time elapsed|user|sys)")
_TABLE_ROW = re.compile(r"(\d+[.,]\d+) \([+-]\d+[.,]\d+\) #")
_SIGNAL = re.compile(r"\S+: (?:Segmentation fault|Killed|Aborted|Terminated|Bus error|Illegal instruction)$")
# The first of these that a run has stands for it; failing that, its first event does.
_PRIMARY = ("elapsed", "duration_time", "task-clock")


@dataclass(frozen=True)
class _PerfCount:
    """The count of one event, on one line."""

    event: str
    unit: str
    # None if the event was not counted.
    value: float | None
    # The CPU, core or thread.
    scope: str = ""
    # The end of the interval, with -I.
    seconds: float | None = None


@dataclass
class _PerfReport:
    """The counts that perf printed for one run."""

    line: int
    command: str = ""
    has_header: bool = False
    # True with -r, which prints the means of several runs.
    is_mean: bool = False
    failure: str | None = None
    counts: list[_PerfCount] = field(default_factory=list)
    # With --table, the elapsed time of every repeat.
    times: list[float] = field(default_factory=list)


def recognises(text: str) -> bool:
    """True if the text has a header of perf stat, its JSON key, or a row of its CSV with no header above it."""
    if "Performance counter stats for" in text or '"counter-value"' in text or _INTERVAL_HEADER.search(text):
        return True
    if not (count := _CSV_COUNT.search(text)):
        return False
    # perf writes no header, so a file that has one is the user's own table.
    above = text[: count.start()].rstrip().rpartition("\n")[2]
    return above.count(count["mark"]) < 4 or any(map(str.isdigit, above))


def _parse_value(file: ResultFile, text: str, line_number: int) -> float | None:
    """Parses a count in any locale; None if the event was not counted.

    perf groups by thousands, and never prints a count with three decimals.
    """
    if text.startswith("<"):
        return None
    fraction = re.search(r"[.,](\d{1,2}|\d{4,})$", text)
    whole = re.sub(r"\D", "", text[: fraction.start()] if fraction else text)
    return file.parse_number(f"{whole}.{fraction[1] if fraction else 0}", line_number)


def _split_count_line(line: str, is_text: bool) -> dict[str, str] | None:
    """Returns the parts of a line by the names of the patterns' groups, or None if it holds no count."""
    if line.startswith("{") and line.endswith("}"):
        fields = dict(_JSON_FIELD.findall(line))
        if "counter-value" not in fields or "event" not in fields:
            return None
        scope = " ".join(fields.get(key, "") for key in ("cpu", "core", "cache", "die", "socket", "node", "thread"))
        named = {"value": fields["counter-value"], "time": fields.get("interval", ""), "scope": scope}
        return fields | named | {"spread": fields.get("variance", "")}
    match = _CSV_COUNT.match(line)
    if not match and is_text:
        match = _TEXT_COUNT.match(line)
    return match.groupdict("") if match else None


def _parse_count(file: ResultFile, fields: dict[str, str], line_number: int) -> _PerfCount:
    # After the event may come a cgroup, and in brackets an old unit, the spread or the share of time counted.
    event = " ".join(re.split(r" [(\[]", fields["event"])[0].split())
    unit = "ms" if "(msec)" in fields["event"] else units.spelling(fields.get("unit", ""))
    seconds = file.parse_number(fields["time"], line_number) if fields["time"] not in ("", "summary") else None
    return _PerfCount(event, unit, _parse_value(file, fields["value"], line_number), fields["scope"], seconds)


def _starts_a_run(report: _PerfReport, count: _PerfCount) -> bool:
    """True if the count belongs to a new run.

    Without a header, a run starts where the time goes back or the first count comes again.
    """
    if report.has_header or not report.counts:
        return False
    first = report.counts[0]
    last = report.counts[-1]
    is_first = (count.event, count.scope) == (first.event, first.scope)
    if count.seconds is None or last.seconds is None:
        return is_first or count.seconds != last.seconds
    return count.seconds < last.seconds or (count.seconds == last.seconds and is_first)


class _PerfParser:
    """Sorts perf's lines into a report for each run."""

    def __init__(self, file: ResultFile) -> None:
        self._file = file
        self.reports: list[_PerfReport] = []
        # The command's own output may stand outside the text of a report, and look like counts.
        self._in_text = False
        self._signal: str | None = None

    def _start_report(self, line_number: int, *, replaces_intervals: bool) -> _PerfReport:
        """Starts a new report. With `replaces_intervals`, it replaces a report of intervals, which it sums up."""
        if replaces_intervals and self.reports and any(count.seconds for count in self.reports[-1].counts[:1]):
            self.reports.pop()
        self.reports.append(_PerfReport(line_number, failure=self._signal))
        self._signal = None
        return self.reports[-1]

    def _add_count(self, fields: dict[str, str], line_number: int) -> None:
        """Adds a count to the current report, or to a new one if that has ended."""
        count = _parse_count(self._file, fields, line_number)
        if self._in_text and count.seconds is None and not (self.reports and self.reports[-1].has_header):
            return
        ended = bool(self.reports) and self.reports[-1].has_header and (count.seconds or not self._in_text)
        if not self.reports or ended or _starts_a_run(self.reports[-1], count):
            self._start_report(line_number, replaces_intervals=count.seconds is None)
        self.reports[-1].counts.append(count)
        self.reports[-1].is_mean |= bool(fields.get("spread"))

    def read_line(self, line_number: int, line: str) -> None:
        """Reads the next line of the file."""
        if header := _HEADER.match(line):
            report = self._start_report(line_number, replaces_intervals=True)
            report.command = re.sub(r"^'(.*)'$", r"\1", header[1])
            report.is_mean = bool(header[2])
            report.has_header = self._in_text = True
        elif _INTERVAL_HEADER.match(line):
            self._in_text = True
        elif _SIGNAL.match(line):
            self._signal = line
        elif (match := _SECONDS.match(line)) and self.reports:
            seconds = self._file.parse_number(match[1].replace(",", "."), line_number)
            self.reports[-1].counts.append(_PerfCount(match[2].removeprefix("time "), "s", seconds))
            self._in_text = False
        elif (match := _TABLE_ROW.match(line)) and self.reports:
            self.reports[-1].times.append(self._file.parse_number(match[1].replace(",", "."), line_number))
        elif fields := _split_count_line(line, self._in_text):
            self._add_count(fields, line_number)
        elif not self._in_text and _LIKE_CSV.match(line):
            self._file.warn("ignored", f"line {line_number} is not a count as perf writes it")


def _total_counts(report: _PerfReport) -> dict[Metric, float]:
    """Returns each event's total over the intervals and CPUs; nothing if the report is cut short."""
    totals: dict[Metric, float] = {}
    seen: dict[tuple[str, float | None], Counter[str]] = defaultdict(Counter)
    for count in report.counts:
        # An event that is in several groups is counted once for each.
        name = number_if_repeated(count.event, seen[count.scope, count.seconds])
        if count.value is not None:
            metric = Metric(name, count.unit, "lower")
            totals[metric] = totals.get(metric, 0) + count.value
    names = [metric.name for metric in totals]
    if not names or (report.has_header and "elapsed" not in names):
        return {}
    primary = next((name for wanted in _PRIMARY for name in names if name.partition(":")[0] == wanted), names[0])
    return {replace(metric, primary=metric.name == primary): total for metric, total in totals.items()}


def _runs_of_report(report: _PerfReport) -> Iterator[ProgramRun]:
    """Yields the report's run, or with --table a run for each repeat."""
    figures = _total_counts(report)
    elapsed = Metric("elapsed", "s", "lower", primary=True)
    if report.times and elapsed in figures:
        # The counts are means, so they go with only one of the repeats.
        repeats = [figures | {elapsed: report.times[0]}, *({elapsed: time} for time in report.times[1:])]
    else:
        repeats = [figures]
    for repeat in repeats:
        yield ProgramRun(report.line, figures=repeat, failure=report.failure, config=report.command)


def _mark_if_cut_short(file: ResultFile, reports: list[_PerfReport]) -> None:
    """Marks the last report as failed if it is cut short.

    CSV and intervals have no last line, but each run and interval has the same counts.
    """
    if not reports or reports[-1].has_header:
        return
    last = reports[-1]
    sizes = list(Counter(count.seconds for count in last.counts).values())
    events = [count.event for count in last.counts]
    before = [count.event for count in reports[-2].counts] if len(reports) > 1 and len(sizes) == 1 else []
    last_line = file.text.rpartition("\n")[2].strip()
    has_short_interval = sizes[-1] < sizes[0]
    has_fewer_events = len(events) < len(before) and events == before[: len(events)]
    ends_within_count = re.match(r"[\d<{]|CPU\d|S\d", last_line) and not _split_count_line(last_line, is_text=True)
    if has_short_interval or has_fewer_events or ends_within_count:
        last.failure = "its counts are cut short"


def read(file: ResultFile) -> None:
    """Reads each command as a config, and each event as a metric. A run's intervals and CPUs are added up."""
    file.role = "configs"
    parser = _PerfParser(file)
    for line_number, line in file.stripped_lines():
        parser.read_line(line_number, line)
    reports = parser.reports
    _mark_if_cut_short(file, reports)
    counts = [count for report in reports for count in report.counts]
    counted = {count.event for count in counts if count.value is not None}
    if uncounted := list(dict.fromkeys(count.event for count in counts if count.event not in counted)):
        if not counted:
            raise file.error(None, f"perf could count none of its events: {format_first_few(uncounted)}")
        file.warn("missing_values", f"perf could not count {format_first_few(uncounted)}")
    if any(report.is_mean and not report.times for report in reports):
        file.warn("rounded", "perf stat -r prints only the mean, which counts as one value. Add --table for all")
    add_runs(file, [run for report in reports for run in _runs_of_report(report)])
