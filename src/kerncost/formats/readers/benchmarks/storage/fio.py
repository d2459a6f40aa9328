"""fio's JSON, and the choice between it and fio's text."""

import re

from pydantic import Field

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.benchmarks.storage import fio_text
from kerncost.formats.readers.benchmarks.storage.fio_jobs import DIRECTIONS, Job, Transfer, runs_of
from kerncost.formats.readers.json_text import Document, Number, documents
from kerncost.formats.readers.reading import Reading

# Options that may differ between repeats of one measurement.
_INCIDENTAL = re.compile(r"name|description|stonewall|wait_for\w*|new_group|randseed|runtime|write_\w+log")
# Without time stamps, a runtime that grew by less is taken for that of another run.
_LEAST_INTERVAL_MS = 100


class _Latency(Document):
    mean: Number


class _Direction(Document):
    io_bytes: Number
    bw: Number
    iops: Number
    runtime: Number = 0
    bw_bytes: Number | None = None
    # In microseconds before fio 3.
    clat: _Latency | None = None
    clat_ns: _Latency | None = None

    @property
    def transfer(self) -> Transfer:
        latency_ns = self.clat_ns.mean if self.clat_ns else self.clat.mean * 1000 if self.clat else None
        return Transfer(self.iops, self.bw_bytes or self.bw * 1024, latency_ns)


class _Job(Document):
    jobname: str
    error: int
    groupid: int = 0
    # Seconds since fio started, rounded up.
    elapsed: Number = 0
    options: dict[str, object] = Field({}, alias="job options")
    read: _Direction | None = None
    write: _Direction | None = None
    trim: _Direction | None = None
    mixed: _Direction | None = None

    @property
    def directions(self) -> dict[str, _Direction]:
        return {name: part for name in DIRECTIONS if (part := getattr(self, name)) and part.io_bytes}


class _Report(Document):
    jobs: list[_Job]
    timestamp: Number | None = None
    timestamp_ms: Number | None = None
    options: dict[str, object] = Field({}, alias="global options")

    @property
    def written_ms(self) -> float | None:
        return self.timestamp_ms or (self.timestamp * 1000 if self.timestamp else None)

    @property
    def parts(self) -> list[_Direction]:
        return [part for job in self.jobs for part in job.directions.values()]

    @property
    def least_age_ms(self) -> float:
        """How long fio had run, at least, when it wrote this."""
        return max([0, *(part.runtime for part in self.parts), *(1000 * (job.elapsed - 1) for job in self.jobs)])


def recognises(text: str) -> bool:
    return '"fio version"' in text or bool(fio_text.recognises(text))


def _continues(reading: Reading, earlier: _Report, later: _Report) -> bool:
    """Whether the earlier report is a snapshot of the later one's run, as --status-interval writes them."""
    if earlier.options != later.options or {job.jobname for job in earlier.jobs} - {job.jobname for job in later.jobs}:
        return False
    grown_bytes = sum(part.io_bytes for part in later.parts) - sum(part.io_bytes for part in earlier.parts)
    grown_ms = sum(part.runtime for part in later.parts) - sum(part.runtime for part in earlier.parts)
    if grown_bytes < 0 or grown_ms < 0:
        return False
    if earlier.written_ms and later.written_ms and earlier.written_ms != later.written_ms:
        # A run that had begun before the earlier report was written cannot have followed it.
        return 0 < later.written_ms - earlier.written_ms < later.least_age_ms
    if is_snapshot := grown_bytes > 0 and grown_ms >= _LEAST_INTERVAL_MS:
        reading.note("ignored", "a report with less I/O and runtime than the next is taken for a snapshot of its run")
    return is_snapshot


def _runs_in_json(reading: Reading) -> list[Run]:
    reports: list[_Report] = []
    for report in documents(reading, _Report, "fio's JSON", among_text=True):
        if reports and _continues(reading, reports[-1], report):
            reports.pop()
        reports.append(report)
    runs = []
    for report in reports:
        jobs = []
        for job in report.jobs:
            given = report.options | job.options
            options = {key: str(value) for key, value in given.items() if not _INCIDENTAL.fullmatch(key)}
            transfers = {name: part.transfer for name, part in job.directions.items()}
            jobs.append(Job(job.jobname, job.groupid, job.error, options, transfers))
        runs += runs_of(jobs)
    return runs


def read(reading: Reading) -> None:
    for number, line in reading.stripped_lines():
        if "fio: terminating on signal" in line:
            reading.note_failure(f"line {number}: fio was stopped before the end of its run")
    # With --output-format=normal,json a file has each run in both forms.
    is_text = '"fio version"' not in reading.text and not reading.text.lstrip().startswith("{")
    add_runs(reading, fio_text.runs_in(reading) if is_text else _runs_in_json(reading))
