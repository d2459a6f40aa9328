"""pgbench."""

import re

from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_IDENTITY = {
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
    return "scaling factor:" in text or bool(re.search(r"^progress: \S+ s, \S+ tps", text, re.MULTILINE))


def read(reading: Reading) -> None:
    identity: dict[str, str] = {}
    has_result, unfinished = False, None
    for number, line in reading.stripped_lines():
        key, _, value = line.partition(": ")
        if key in _IDENTITY:
            unfinished = unfinished or number
            identity[key] = _IDENTITY[key].format(re.sub(r"^<builtin: (.*)>$", r"\1", value))
        elif _FAILURE.match(line):
            reading.note_failure(f"line {number}: {line[:100]}")
        for pattern, metric in _FIGURES.items():
            if match := pattern.match(line):
                reading.add(" ".join(["pgbench", *identity.values()]), metric, [reading.number(match[1], number)])
                if metric.primary:
                    has_result, unfinished = True, None
    if not has_result:
        raise reading.refusal(None, "it has no final tps line. The progress lines of one run are no repeats")
    if unfinished:
        reading.note_failure(f"the run from line {unfinished} has no result")
