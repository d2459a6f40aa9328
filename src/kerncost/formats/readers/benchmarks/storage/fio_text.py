"""fio's normal output."""

import re
from dataclasses import dataclass, field

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import Run
from kerncost.formats.readers.benchmarks.storage.fio_jobs import DIRECTIONS, Job, Transfer, runs_of
from kerncost.formats.readers.reading import Reading

_JOB = re.compile(r"^(.{1,200}): \(groupid=(\d{1,9}), jobs=(\d{1,9})\): err= *(-?\d{1,9}).*?pid=(\d+)", re.MULTILINE)
_OPTIONS = re.compile(r"(.{1,200}): \(g=(\d{1,9})\): (rw=.*)")
_DIRECTION = rf"(?P<direction>{'|'.join(DIRECTIONS)}) ?: "
_IOPS = r"(?P<iops>[\d.]+)(?P<scale>[kKM]?)"
_BANDWIDTH = r"(?P<bandwidth>[\d.]+) ?(?P<unit>[kKMGT]?i?B/s)"
_TRANSFER = re.compile(rf"{_DIRECTION}IOPS={_IOPS}, BW={_BANDWIDTH}")
_TRANSFER_OF_FIO_2 = re.compile(rf"{_DIRECTION}io=[^,]+, bw={_BANDWIDTH}, iops={_IOPS} ?,")
_LATENCY = re.compile(r"clat \(([num]sec)\): .*avg= *([\d.]+),")
_SCALES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6}

recognises = _JOB.search


@dataclass
class _Report:
    """The statistics of all jobs at one moment."""

    line: int
    # How many jobs fio said it would start.
    started: int = 0
    reported: int = 0
    first_pid: str = ""
    jobs: list[Job] = field(default_factory=list)
    has_ended: bool = False


def _options(text: str) -> dict[str, str]:
    """From "rw=read, bs=(R) 4096B-4096B, (W) 4096B-4096B, (T) 4096B-4096B, ioengine=null, iodepth=1"."""
    options = dict(re.findall(r"(\w+)=([^,\s]+)", text))
    if ranges := re.findall(r"([\d.]+\w*)-([\d.]+\w*)", text):
        options["bs"] = ",".join(dict.fromkeys(low if low == high else f"{low}-{high}" for low, high in ranges))
    return options


def _read_statistics(reading: Reading, job: Job, number: int, line: str) -> None:
    if match := _TRANSFER.match(line) or _TRANSFER_OF_FIO_2.match(line):
        # In fio 2, KB means 1024 bytes.
        unit = match["unit"] if match.re is _TRANSFER else re.sub("(?<=[KMGT])B", "iB", match["unit"])
        job.transfers[match["direction"]] = Transfer(
            reading.number(match["iops"], number) * _SCALES[match["scale"]],
            reading.number(match["bandwidth"], number) * units.factor(units.spelling(unit), "B/s"),
        )
    elif re.match(rf"{_DIRECTION}(IOPS|io)=", line):
        raise reading.refusal(number, "this line needs the IOPS and the bandwidth")
    elif (match := _LATENCY.match(line)) and job.transfers:
        nanoseconds = reading.number(match[2], number) * units.factor(units.spelling(match[1]), "ns")
        list(job.transfers.values())[-1].latency_ns = nanoseconds


def _report_for(reports: list[_Report], number: int, pid: str) -> _Report:
    """The report that a job's statistics belong to."""
    if not reports or (reports[-1].has_ended and reports[-1].first_pid != pid):
        reports.append(_Report(number))
    elif reports[-1].has_ended:
        # The same process again: the report before was one of --status-interval.
        reports[-1] = _Report(reports[-1].line, reports[-1].started)
    reports[-1].first_pid = reports[-1].first_pid or pid
    return reports[-1]


def _reports(reading: Reading) -> list[_Report]:
    reports: list[_Report] = []
    options: dict[tuple[str, str], dict[str, str]] = {}
    for number, line in reading.stripped_lines():
        if match := _OPTIONS.match(line):
            options[match[1], match[2]] = _options(match[3])
        elif match := re.match(r"Starting (\d{1,9}) (?:process|thread)\w*(?: and (\d{1,9}))?", line):
            reports.append(_Report(number, started=int(match[1]) + int(match[2] or 0)))
        elif match := _JOB.match(line):
            report = _report_for(reports, number, match[5])
            report.reported += int(match[3])
            report.jobs.append(Job(match[1], int(match[2]), int(match[4]), options.get((match[1], match[2]), {})))
            _count_clones(report.jobs, int(match[3]))
        elif line.startswith("Run status group") and reports:
            reports[-1].has_ended = True
        elif reports and reports[-1].jobs and not reports[-1].has_ended:
            _read_statistics(reading, reports[-1].jobs[-1], number, line)
    return reports


def _count_clones(jobs: list[Job], added: int) -> None:
    """Gives the first job of the last one's name and group the option numjobs, which the text does not state."""
    first = next(job for job in jobs if (job.name, job.group) == (jobs[-1].name, jobs[-1].group))
    first.options = first.options | {"numjobs": str(int(first.options.get("numjobs", 0)) + added)}


def runs_in(reading: Reading) -> list[Run]:
    runs = []
    for report in _reports(reading):
        if not report.has_ended and report.reported < report.started:
            runs.append(Run(report.line, failure=f"it reports only {report.reported} of {report.started} jobs"))
            continue
        if not report.has_ended:
            reading.note_failure(f"the run from line {report.line} is cut short: it has no `Run status`")
        runs += runs_of(report.jobs, report.line) or [Run(report.line)]
    reading.note("rounded", "fio's text has three or four digits; --output-format=json has all")
    return runs
