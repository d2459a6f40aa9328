"""Reads the output of ApacheBench (ab)."""

import re

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_RATE = Metric("rate", "requests/s", "higher", primary=True)
_FIGURES = {
    re.compile(r"Requests per second:\s+(\S+) \["): _RATE,
    re.compile(r"Time per request:\s+(\S+) \[ms\] \(mean\)"): Metric("latency", "ms", "lower"),
    re.compile(r"99%\s+(\S+)$"): Metric("p99", "ms", "lower"),
    re.compile(r"Complete requests:\s+(\S+)$"): Metric("requests", "requests", None),
}
# Any of these starts a run if the lines before it were cut away.
_EARLY_LINES = ("Server Software:", "Server Hostname:", "Complete requests:", "Keep-Alive", "Requests per second:")
_FAILURES = re.compile(r"(Failed requests|Non-2xx responses|Write errors):\s+0*([1-9]\d*)")


def recognises(text: str) -> bool:
    """True if the text has ab's banner, or two lines of its report."""
    return "This is ApacheBench" in text or ("Concurrency Level:" in text and "Requests per second:" in text)


def read(file: ResultFile) -> None:
    """Reads the rate and latencies of each run. Its path and concurrency name the workload."""
    runs: list[ProgramRun] = []
    path = concurrency = ""
    for line_number, line in file.stripped_lines():
        is_open = bool(runs) and not runs[-1].has_result
        if line.startswith("This is ApacheBench") or (not is_open and line.startswith(_EARLY_LINES)):
            runs.append(ProgramRun(line_number))
        if match := re.match(r"Document Path:\s+(.*)", line):
            path = match[1]
        elif match := re.match(r"Concurrency Level:\s+(\d+)", line):
            concurrency = match[1]
        elif line.startswith("Server Hostname:"):
            runs[-1].parameters["host"] = line.split()[-1]
        elif line.startswith("Keep-Alive requests:"):
            runs[-1].parameters["keep-alive"] = "yes"
        elif match := _FAILURES.match(line):
            file.record_failure(f"line {line_number}: {match[1]}: {match[2]}")
        elif re.match(r"Total of \d+ requests completed|apr_\w+:|Test aborted", line):
            file.record_failure(f"line {line_number}: ab gave up: {line[:100]}")
        for pattern, metric in _FIGURES.items():
            if runs and (match := pattern.match(line)):
                runs[-1].workload = f"ab {path} -c {concurrency}"
                runs[-1].figures[metric] = file.parse_number(match[1], line_number)
    add_runs(file, runs)
