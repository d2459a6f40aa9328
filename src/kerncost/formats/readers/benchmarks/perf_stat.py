"""`perf stat`: its text, its CSV (-x) and its JSON (-j). The counts of a run's intervals and CPUs are added up."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.reading import Reading, some_of
from kerncost.model.workloads import Metric

_HEADER = re.compile(r"Performance counter stats for (.*?)(?: \((\d+) runs\))?:$")
_INTERVAL_HEADER = re.compile(r"^[ \t]*+# +time .*\bcounts +(?:unit +)?events", re.MULTILINE)
_NO_COUNT = "<not (?:supported|counted)>"
_CORE = r"[SN]\d+(?:-[A-Z0-9]+)*"
_TEXT_COUNT = re.compile(
    rf"(?:(?P<time>\d+\.\d{{9}}) +)?(?:(?P<place>CPU\d+|{_CORE} +\d+|\S+-\d+) +)?"
    rf"(?P<value>{_NO_COUNT}|\d+(?:[.,'\u2019\u202f\u2009 ]\d+)*+) +"
    r"(?:(?P<unit>msec|[mun]s|Joules|[KMG]i?B|Bytes|C|V|W|rpm|mWatts) +)?(?P<event>[A-Za-z][^#]*)"
)
_CSV_COUNT = re.compile(
    r"^(?=[^\n]*?(?P<mark>[,;\t|]) *(?:\d+(?P=mark) *\d{1,3}[.,]\d\d)(?:(?P=mark)|$))[ \t]*+"
    r"(?:(?P<time>\d+\.\d{9}|summary)(?P=mark))?"
    rf"(?:(?P<place>CPU\d+|{_CORE}(?P=mark)\d+|[^\s,;|]+-\d+)(?P=mark))?"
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
class _Count:
    event: str
    unit: str
    # None if the event was not counted.
    value: float | None
    # The CPU, core or thread.
    place: str = ""
    # The end of the interval, with -I.
    seconds: float | None = None


@dataclass
class _Report:
    line: int
    command: str = ""
    has_header: bool = False
    is_mean: bool = False
    failure: str | None = None
    counts: list[_Count] = field(default_factory=list)
    # With --table, the elapsed time of every repeat.
    times: list[float] = field(default_factory=list)


def recognises(text: str) -> bool:
    if "Performance counter stats for" in text or '"counter-value"' in text or _INTERVAL_HEADER.search(text):
        return True
    if not (count := _CSV_COUNT.search(text)):
        return False
    # perf writes no header, so a file that has one is the user's own table.
    above = text[: count.start()].rstrip().rpartition("\n")[2]
    return above.count(count["mark"]) < 4 or any(map(str.isdigit, above))


def _value(reading: Reading, text: str, line: int) -> float | None:
    """In any locale: perf groups by thousands, and never prints a count with three decimals."""
    if text.startswith("<"):
        return None
    fraction = re.search(r"[.,](\d{1,2}|\d{4,})$", text)
    whole = re.sub(r"\D", "", text[: fraction.start()] if fraction else text)
    return reading.number(f"{whole}.{fraction[1] if fraction else 0}", line)


def _fields_of(line: str, is_text: bool) -> dict[str, str] | None:
    """The parts of a line that holds a count, by the names of the patterns' groups."""
    if line.startswith("{") and line.endswith("}"):
        fields = dict(_JSON_FIELD.findall(line))
        if "counter-value" not in fields or "event" not in fields:
            return None
        place = " ".join(fields.get(key, "") for key in ("cpu", "core", "cache", "die", "socket", "node", "thread"))
        named = {"value": fields["counter-value"], "time": fields.get("interval", ""), "place": place}
        return fields | named | {"spread": fields.get("variance", "")}
    match = _CSV_COUNT.match(line) or (_TEXT_COUNT.match(line) if is_text else None)
    return match.groupdict("") if match else None


def _count_of(reading: Reading, fields: dict[str, str], line: int) -> _Count:
    # After the event may come a cgroup, and in brackets an old unit, the spread or the share of time counted.
    event = " ".join(re.split(r" [(\[]", fields["event"])[0].split())
    unit = "ms" if "(msec)" in fields["event"] else units.spelling(fields.get("unit", ""))
    seconds = reading.number(fields["time"], line) if fields["time"] not in ("", "summary") else None
    return _Count(event, unit, _value(reading, fields["value"], line), fields["place"], seconds)


def _starts_a_run(report: _Report, count: _Count) -> bool:
    """Without a header, a run starts where the time goes back or the first count comes again."""
    if report.has_header or not report.counts:
        return False
    first, last = report.counts[0], report.counts[-1]
    is_first = (count.event, count.place) == (first.event, first.place)
    if count.seconds is None or last.seconds is None:
        return is_first or count.seconds != last.seconds
    return count.seconds < last.seconds or (count.seconds == last.seconds and is_first)


class _Parser:
    """Sorts lines into reports."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.reports: list[_Report] = []
        # The command's own output may stand outside the text of a report, and look like counts.
        self._in_text = False
        self._signal: str | None = None

    def _start(self, line: int, *, replaces_intervals: bool) -> _Report:
        if replaces_intervals and self.reports and any(count.seconds for count in self.reports[-1].counts[:1]):
            self.reports.pop()
        self.reports.append(_Report(line, failure=self._signal))
        self._signal = None
        return self.reports[-1]

    def _add_count(self, fields: dict[str, str], number: int) -> None:
        count = _count_of(self._reading, fields, number)
        if self._in_text and count.seconds is None and not (self.reports and self.reports[-1].has_header):
            return
        ended = bool(self.reports) and self.reports[-1].has_header and (count.seconds or not self._in_text)
        if not self.reports or ended or _starts_a_run(self.reports[-1], count):
            self._start(number, replaces_intervals=count.seconds is None)
        self.reports[-1].counts.append(count)
        self.reports[-1].is_mean |= bool(fields.get("spread"))

    def read_line(self, number: int, line: str) -> None:
        if header := _HEADER.match(line):
            report = self._start(number, replaces_intervals=True)
            report.command, report.is_mean = re.sub(r"^'(.*)'$", r"\1", header[1]), bool(header[2])
            report.has_header = self._in_text = True
        elif _INTERVAL_HEADER.match(line):
            self._in_text = True
        elif _SIGNAL.match(line):
            self._signal = line
        elif (match := _SECONDS.match(line)) and self.reports:
            seconds = self._reading.number(match[1].replace(",", "."), number)
            self.reports[-1].counts.append(_Count(match[2].removeprefix("time "), "s", seconds))
            self._in_text = False
        elif (match := _TABLE_ROW.match(line)) and self.reports:
            self.reports[-1].times.append(self._reading.number(match[1].replace(",", "."), number))
        elif fields := _fields_of(line, self._in_text):
            self._add_count(fields, number)
        elif not self._in_text and _LIKE_CSV.match(line):
            self._reading.note("ignored", f"line {number} is not a count as perf writes it")


def _figures(report: _Report) -> dict[Metric, float]:
    totals: dict[Metric, float] = {}
    seen: Counter[tuple[str, str, float | None]] = Counter()
    for count in report.counts:
        # An event that is in several groups is counted once for each.
        seen[key := (count.event, count.place, count.seconds)] += 1
        if count.value is not None:
            metric = Metric(count.event if seen[key] == 1 else f"{count.event} #{seen[key]}", count.unit, "lower")
            totals[metric] = totals.get(metric, 0) + count.value
    names = [metric.name for metric in totals]
    if not names or (report.has_header and "elapsed" not in names):
        return {}
    primary = next((name for wanted in _PRIMARY for name in names if name.partition(":")[0] == wanted), names[0])
    return {replace(metric, primary=metric.name == primary): total for metric, total in totals.items()}


def _runs_of(report: _Report) -> Iterator[Run]:
    figures = _figures(report)
    elapsed = Metric("elapsed", "s", "lower", primary=True)
    if report.times and elapsed in figures:
        # The counts are means, so they go with only one of the repeats.
        repeats = [figures | {elapsed: report.times[0]}, *({elapsed: time} for time in report.times[1:])]
    else:
        repeats = [figures]
    for repeat in repeats:
        yield Run(report.line, figures=repeat, failure=report.failure, config=report.command)


def _mark_if_cut_short(reading: Reading, reports: list[_Report]) -> None:
    """CSV and intervals have no last line, but each run and interval has the same counts."""
    if not reports or reports[-1].has_header:
        return
    last = reports[-1]
    sizes = list(Counter(count.seconds for count in last.counts).values())
    events = [count.event for count in last.counts]
    before = [count.event for count in reports[-2].counts] if len(reports) > 1 and len(sizes) == 1 else []
    unended = reading.text.rpartition("\n")[2].strip()
    if (
        sizes[-1] < sizes[0]
        or (len(events) < len(before) and events == before[: len(events)])
        or (re.match(r"[\d<{]|CPU\d|S\d", unended) and not _fields_of(unended, is_text=True))
    ):
        last.failure = "its counts are cut short"


def read(reading: Reading) -> None:
    reading.role = "configs"
    parser = _Parser(reading)
    for number, line in reading.stripped_lines():
        parser.read_line(number, line)
    reports = parser.reports
    _mark_if_cut_short(reading, reports)
    counts = [count for report in reports for count in report.counts]
    counted = {count.event for count in counts if count.value is not None}
    if uncounted := list(dict.fromkeys(count.event for count in counts if count.event not in counted)):
        if not counted:
            raise reading.refusal(None, f"perf could count none of its events: {some_of(uncounted)}")
        reading.note("missing_values", f"perf could not count {some_of(uncounted)}")
    if any(report.is_mean and not report.times for report in reports):
        reading.note("rounded", "perf stat -r prints only the mean, which counts as one value. Add --table for all")
    add_runs(reading, [run for report in reports for run in _runs_of(report)])
