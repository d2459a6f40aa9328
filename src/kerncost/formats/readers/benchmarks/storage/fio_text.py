"""Reads fio's normal output, which is text."""

import re
from dataclasses import dataclass, field

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import ProgramRun
from kerncost.formats.readers.benchmarks.storage.fio_jobs import DIRECTIONS, FioJob, FioTransfer, runs_of_jobs
from kerncost.formats.readers.result_file import ResultFile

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
class _FioTextReport:
    """The statistics of all jobs at one moment."""

    line: int
    # How many jobs fio said it would start.
    started: int = 0
    reported: int = 0
    first_pid: str = ""
    jobs: list[FioJob] = field(default_factory=list)
    has_ended: bool = False


def _parse_options(text: str) -> dict[str, str]:
    """Parses text such as "rw=read, bs=(R) 4096B-4096B, (W) 4096B-4096B, ioengine=null, iodepth=1"."""
    options = dict(re.findall(r"(\w+)=([^,\s]+)", text))
    if ranges := re.findall(r"([\d.]+\w*)-([\d.]+\w*)", text):
        options["bs"] = ",".join(dict.fromkeys(low if low == high else f"{low}-{high}" for low, high in ranges))
    return options


def _read_statistics(file: ResultFile, job: FioJob, line_number: int, line: str) -> None:
    """Adds a line's IOPS and bandwidth, or its latency, to the job."""
    if match := _TRANSFER.match(line) or _TRANSFER_OF_FIO_2.match(line):
        # In fio 2, KB means 1024 bytes.
        unit = match["unit"] if match.re is _TRANSFER else re.sub("(?<=[KMGT])B", "iB", match["unit"])
        job.transfers[match["direction"]] = FioTransfer(
            file.parse_number(match["iops"], line_number) * _SCALES[match["scale"]],
            file.parse_number(match["bandwidth"], line_number) * units.factor(units.spelling(unit), "B/s"),
        )
    elif re.match(rf"{_DIRECTION}(IOPS|io)=", line):
        raise file.error(line_number, "this line needs the IOPS and the bandwidth")
    elif (match := _LATENCY.match(line)) and job.transfers:
        nanoseconds = file.parse_number(match[2], line_number) * units.factor(units.spelling(match[1]), "ns")
        list(job.transfers.values())[-1].latency_ns = nanoseconds


def _report_for(reports: list[_FioTextReport], line_number: int, pid: str) -> _FioTextReport:
    """Returns the report that a job's statistics belong to, and starts one if need be."""
    if not reports or (reports[-1].has_ended and reports[-1].first_pid != pid):
        reports.append(_FioTextReport(line_number))
    elif reports[-1].has_ended:
        # The same process again: the report before was one of --status-interval.
        reports[-1] = _FioTextReport(reports[-1].line, reports[-1].started)
    reports[-1].first_pid = reports[-1].first_pid or pid
    return reports[-1]


def _parse_reports(file: ResultFile) -> list[_FioTextReport]:
    """Returns the last report of each run."""
    reports: list[_FioTextReport] = []
    options: dict[tuple[str, str], dict[str, str]] = {}
    for line_number, line in file.stripped_lines():
        if match := _OPTIONS.match(line):
            options[match[1], match[2]] = _parse_options(match[3])
        elif match := re.match(r"Starting (\d{1,9}) (?:process|thread)\w*(?: and (\d{1,9}))?", line):
            reports.append(_FioTextReport(line_number, started=int(match[1]) + int(match[2] or 0)))
        elif match := _JOB.match(line):
            name, group, count, error, pid = match.groups()
            report = _report_for(reports, line_number, pid)
            report.reported += int(count)
            report.jobs.append(FioJob(name, int(group), int(error), options.get((name, group), {})))
            # The text does not state the option numjobs, so the first of a job's clones counts them.
            first = next(job for job in report.jobs if (job.name, job.group) == (name, int(group)))
            first.options = first.options | {"numjobs": str(int(first.options.get("numjobs", 0)) + int(count))}
        elif line.startswith("Run status group") and reports:
            reports[-1].has_ended = True
        elif reports and reports[-1].jobs and not reports[-1].has_ended:
            _read_statistics(file, reports[-1].jobs[-1], line_number, line)
    return reports


def runs_in(file: ResultFile) -> list[ProgramRun]:
    """Returns the runs in fio's text, including those that failed or are cut short."""
    runs = []
    for report in _parse_reports(file):
        if not report.has_ended and report.reported < report.started:
            runs.append(ProgramRun(report.line, failure=f"it reports only {report.reported} of {report.started} jobs"))
            continue
        if not report.has_ended:
            file.record_failure(f"the run from line {report.line} is cut short: it has no `Run status`")
        runs += runs_of_jobs(report.jobs, report.line) or [ProgramRun(report.line)]
    file.warn("rounded", "fio's text has three or four digits; --output-format=json has all")
    return runs
