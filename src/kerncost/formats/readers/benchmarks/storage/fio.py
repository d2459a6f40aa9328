"""Reads fio's JSON, and hands its text to `fio_text`."""

import re

from pydantic import Field

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.benchmarks.storage import fio_text
from kerncost.formats.readers.benchmarks.storage.fio_jobs import DIRECTIONS, FioJob, FioTransfer, runs_of_jobs
from kerncost.formats.readers.json_documents import JsonModel, Number, parse_documents
from kerncost.formats.readers.result_file import ResultFile

# Options that may differ between repeats of one measurement.
_INCIDENTAL_OPTIONS = re.compile(r"name|description|stonewall|wait_for\w*|new_group|randseed|runtime|write_\w+log")
# Without time stamps, a runtime that grew by less is taken for that of another run.
_LEAST_INTERVAL_MS = 100


class _FioJsonLatency(JsonModel):
    """The statistics of a latency."""

    mean: Number


class _FioJsonDirection(JsonModel):
    """A job's I/O in one direction, such as reading. `bw` is in KiB/s, and `runtime` in milliseconds."""

    io_bytes: Number
    bw: Number
    iops: Number
    runtime: Number = 0
    bw_bytes: Number | None = None
    # In microseconds before fio 3.
    clat: _FioJsonLatency | None = None
    clat_ns: _FioJsonLatency | None = None

    @property
    def transfer(self) -> FioTransfer:
        """The same I/O in the units that `fio_jobs` takes."""
        latency_ns = None
        if self.clat_ns:
            latency_ns = self.clat_ns.mean
        elif self.clat:
            latency_ns = self.clat.mean * 1000
        return FioTransfer(self.iops, self.bw_bytes or self.bw * 1024, latency_ns)


class _FioJsonJob(JsonModel):
    """One job of a report."""

    jobname: str
    error: int
    groupid: int = 0
    # Seconds since fio started, rounded up.
    elapsed: Number = 0
    options: dict[str, object] = Field({}, alias="job options")
    read: _FioJsonDirection | None = None
    write: _FioJsonDirection | None = None
    trim: _FioJsonDirection | None = None
    mixed: _FioJsonDirection | None = None

    @property
    def directions(self) -> dict[str, _FioJsonDirection]:
        """The directions in which the job moved data, by name."""
        return {name: direction for name in DIRECTIONS if (direction := getattr(self, name)) and direction.io_bytes}


class _FioJsonReport(JsonModel):
    """One JSON document: the statistics of all jobs at one moment."""

    jobs: list[_FioJsonJob]
    timestamp: Number | None = None
    timestamp_ms: Number | None = None
    options: dict[str, object] = Field({}, alias="global options")

    @property
    def written_ms(self) -> float | None:
        """The Unix time in milliseconds at which fio wrote the report; None if it does not say."""
        if self.timestamp_ms:
            return self.timestamp_ms
        return self.timestamp * 1000 if self.timestamp else None

    @property
    def total_bytes(self) -> float:
        """The I/O of all jobs in all directions."""
        return sum(direction.io_bytes for job in self.jobs for direction in job.directions.values())

    @property
    def runtimes_ms(self) -> list[float]:
        """The runtime of every job in every direction."""
        return [direction.runtime for job in self.jobs for direction in job.directions.values()]


def recognises(text: str) -> bool:
    """True if the text has fio's JSON key, or the first line of a job's statistics."""
    return '"fio version"' in text or bool(fio_text.recognises(text))


def _is_snapshot_of(file: ResultFile, earlier: _FioJsonReport, later: _FioJsonReport) -> bool:
    """True if the earlier report is a snapshot of the later one's run, as --status-interval writes them."""
    if earlier.options != later.options or {job.jobname for job in earlier.jobs} - {job.jobname for job in later.jobs}:
        return False
    grown_bytes = later.total_bytes - earlier.total_bytes
    grown_ms = sum(later.runtimes_ms) - sum(earlier.runtimes_ms)
    if grown_bytes < 0 or grown_ms < 0:
        return False
    if earlier.written_ms and later.written_ms and earlier.written_ms != later.written_ms:
        least_age_ms = max([0, *later.runtimes_ms, *(1000 * (job.elapsed - 1) for job in later.jobs)])
        # A run that had begun before the earlier report was written cannot have followed it.
        return 0 < later.written_ms - earlier.written_ms < least_age_ms
    if is_snapshot := grown_bytes > 0 and grown_ms >= _LEAST_INTERVAL_MS:
        file.warn("ignored", "a report with less I/O and runtime than the next is taken for a snapshot of its run")
    return is_snapshot


def _runs_in_json(file: ResultFile) -> list[ProgramRun]:
    """Returns the runs of every report that is not a snapshot."""
    reports: list[_FioJsonReport] = []
    for report in parse_documents(file, _FioJsonReport, "fio's JSON", among_text=True):
        if reports and _is_snapshot_of(file, reports[-1], report):
            reports.pop()
        reports.append(report)
    runs = []
    for report in reports:
        jobs = []
        for job in report.jobs:
            given = report.options | job.options
            options = {key: str(value) for key, value in given.items() if not _INCIDENTAL_OPTIONS.fullmatch(key)}
            transfers = {name: direction.transfer for name, direction in job.directions.items()}
            jobs.append(FioJob(job.jobname, job.groupid, job.error, options, transfers))
        runs += runs_of_jobs(jobs)
    return runs


def read(file: ResultFile) -> None:
    """Reads each job and direction as a workload, with IOPS as its primary metric."""
    for line_number, line in file.stripped_lines():
        if "fio: terminating on signal" in line:
            file.record_failure(f"line {line_number}: fio was stopped before the end of its run")
    # With --output-format=normal,json a file has each run in both forms.
    is_text = '"fio version"' not in file.text and not file.text.lstrip().startswith("{")
    add_runs(file, fio_text.runs_in(file) if is_text else _runs_in_json(file))
