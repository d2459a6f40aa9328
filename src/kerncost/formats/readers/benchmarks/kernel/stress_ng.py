"""Reads stress-ng's metrics, as text or as YAML."""

import re

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Better, Metric

_RATE = Metric("rate", "ops/s", "higher", primary=True)
_RATE_BY_CPU_TIME = Metric("rate by CPU time", "ops/s", "higher")
_LINE = re.compile(r"stress-ng: (\w+): +\[\d+\] +(.*)")
_ROW = re.compile(r"([\w-]+) +\d+(?: +\d+\.\d+){3} +(\S+) +(\S+)")
_EXTRA = re.compile(r"([\w-]+) +(\d+\.\d+) ([^\d\s].*?)(?: \((?:average|\w+ mean)[^()]*\))?")
_FAILURE = re.compile(r"(failed|metrics untrustworthy): 0*[1-9]|unsuccessful run")
_YAML_KEYS = {"bogo-ops-per-second-real-time": _RATE, "bogo-ops-per-second-usr-sys-time": _RATE_BY_CPU_TIME}


def recognises(text: str) -> bool:
    """True if the text has a line of stress-ng's log, or a key of its YAML."""
    return bool(_LINE.search(text)) or "bogo-ops-per-second-real-time:" in text


def _direction(description: str) -> Better | None:
    """Returns which way is better for one of a stressor's extra metrics, or None if its words leave doubt."""
    if re.match(r"(nano|micro|milli)?sec(ond)?s? ", description):
        return "lower"
    # A stressor's rates count its work, unless they count what went wrong.
    if re.search(r"error|fail|drop|miss|lost|retr[yi]|time.?out", description, re.IGNORECASE):
        return None
    return "higher" if re.search(r"(/|per )sec", description) else None


def _read_text(file: ResultFile) -> None:
    runs: list[ProgramRun] = []
    latest: dict[str, ProgramRun] = {}
    instances: dict[str, str] = {}
    for line_number, line in file.stripped_lines():
        if not (match := _LINE.match(line)):
            continue
        level, message = match.groups()
        if level in ("fail", "error") or _FAILURE.match(message):
            file.record_error_line(line_number, message)
        elif message.startswith("dispatching hogs:"):
            instances = {stressor: count for count, stressor in re.findall(r"(?<!\d)(\d+) ([\w-]+)", message)}
        elif row := _ROW.match(message):
            figures = {
                _RATE: file.parse_number(row[2], line_number),
                _RATE_BY_CPU_TIME: file.parse_number(row[3], line_number),
            }
            latest[row[1]] = ProgramRun(line_number, row[1], {"instances": instances.get(row[1], "")}, figures)
            runs.append(latest[row[1]])
        elif extra := _EXTRA.fullmatch(message):
            metric = Metric(extra[3], "", _direction(extra[3]))
            value = file.parse_number(extra[2], line_number)
            if extra[1] in latest:
                latest[extra[1]].figures[metric] = value
            else:
                file.add_values(extra[1], metric, [value])
        elif re.match(r"[\w-]+ +\d+ +\d+\.\d+", message):
            raise file.error(line_number, "this row of the metrics is cut short")
    add_runs(file, runs)


def _read_yaml(file: ResultFile) -> None:
    stressor = ""
    for line_number, line in file.stripped_lines():
        key, _, value = line.partition(": ")
        if key == "- stressor":
            stressor = value
        elif key in _YAML_KEYS:
            file.add_number(stressor, _YAML_KEYS[key], value, line_number)


def read(file: ResultFile) -> None:
    """Reads each stressor as a workload."""
    _read_text(file)
    # A log that has both holds each run twice.
    if not file.series:
        _read_yaml(file)
