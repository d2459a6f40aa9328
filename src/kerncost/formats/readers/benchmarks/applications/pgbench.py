"""Reads the output of pgbench, PostgreSQL's benchmark."""

import re

from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

# The options that the report states, and how each appears in the workload's name.
_OPTIONS = {
    "transaction type": "{}",
    "scaling factor": "-s {}",
    "query mode": "-M {}",
    "number of clients": "-c {}",
    "number of threads": "-j {}",
}
_FIGURES = {
    # Old versions print a second rate, which includes connecting.
    re.compile(r"tps = (\S+) \((?:excluding|without|including recon)"): Metric("rate", "tps", "higher", primary=True),
    re.compile(r"latency average ?[:=] (\S+) ms"): Metric("latency", "ms", "lower"),
    re.compile(r"number of transactions actually processed: (\d+)"): Metric("requests", "transactions", None),
}
_FAILURE = re.compile(r"number of failed transactions: 0*[1-9]|(pgbench: )?(error|fatal): |client \d+ .*aborted", re.I)


def recognises(text: str) -> bool:
    """True if the text has a line of pgbench's report, or of its progress."""
    return "scaling factor:" in text or bool(re.search(r"^progress: \S+ s, \S+ tps", text, re.MULTILINE))


def read(file: ResultFile) -> None:
    """Reads the final rate and latency of each run. Its options name the workload."""
    options: dict[str, str] = {}
    has_result = False
    unfinished_from = None
    for line_number, line in file.stripped_lines():
        key, _, value = line.partition(": ")
        if key in _OPTIONS:
            unfinished_from = unfinished_from or line_number
            options[key] = _OPTIONS[key].format(re.sub(r"^<builtin: (.*)>$", r"\1", value))
        elif _FAILURE.match(line):
            file.record_error_line(line_number, line)
        for pattern, metric in _FIGURES.items():
            if match := pattern.match(line):
                file.add_number(" ".join(["pgbench", *options.values()]), metric, match[1], line_number)
                if metric.primary:
                    has_result = True
                    unfinished_from = None
    if not has_result:
        raise file.error(None, "it has no final tps line. Save pgbench's standard output, not just its progress.")
    if unfinished_from:
        file.record_failure(f"the run from line {unfinished_from} has no result")
