"""stress-ng's metrics, as text or as YAML."""

import re

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Better, Metric

_RATE, _BY_CPU = Metric("rate", "ops/s", "higher", primary=True), Metric("rate by CPU time", "ops/s", "higher")
_LINE = re.compile(r"stress-ng: (\w+): +\[\d+\] +(.*)")
_ROW = re.compile(r"([\w-]+) +\d+(?: +\d+\.\d+){3} +(\S+) +(\S+)")
_EXTRA = re.compile(r"([\w-]+) +(\d+\.\d+) ([^\d\s].*?)(?: \((?:average|\w+ mean)[^()]*\))?")
_FAILURE = re.compile(r"(failed|metrics untrustworthy): 0*[1-9]|unsuccessful run")
_YAML_KEYS = {"bogo-ops-per-second-real-time": _RATE, "bogo-ops-per-second-usr-sys-time": _BY_CPU}


def recognises(text: str) -> bool:
    return bool(_LINE.search(text)) or "bogo-ops-per-second-real-time:" in text


def _direction(description: str) -> Better | None:
    if re.match(r"(nano|micro|milli)?sec(ond)?s? ", description):
        return "lower"
    # A stressor's rates count its work, unless they count what went wrong.
    if re.search(r"error|fail|drop|miss|lost|retr[yi]|time.?out", description, re.IGNORECASE):
        return None
    return "higher" if re.search(r"(/|per )sec", description) else None


def _read_text(reading: Reading) -> None:
    runs: list[Run] = []
    latest: dict[str, Run] = {}
    instances: dict[str, str] = {}
    for number, line in reading.stripped_lines():
        if not (match := _LINE.match(line)):
            continue
        level, message = match.groups()
        if level in ("fail", "error") or _FAILURE.match(message):
            reading.note_failure(f"line {number}: {message[:100]}")
        elif message.startswith("dispatching hogs:"):
            instances = {stressor: count for count, stressor in re.findall(r"(?<!\d)(\d+) ([\w-]+)", message)}
        elif row := _ROW.match(message):
            figures = {_RATE: reading.number(row[2], number), _BY_CPU: reading.number(row[3], number)}
            latest[row[1]] = Run(number, row[1], {"instances": instances.get(row[1], "")}, figures)
            runs.append(latest[row[1]])
        elif extra := _EXTRA.fullmatch(message):
            metric, value = Metric(extra[3], "", _direction(extra[3])), reading.number(extra[2], number)
            if extra[1] in latest:
                latest[extra[1]].figures[metric] = value
            else:
                reading.add(extra[1], metric, [value])
        elif re.match(r"[\w-]+ +\d+ +\d+\.\d+", message):
            raise reading.refusal(number, "this row of the metrics is cut short")
    add_runs(reading, runs)


def _read_yaml(reading: Reading) -> None:
    stressor = ""
    for number, line in reading.stripped_lines():
        key, _, value = line.partition(": ")
        if key == "- stressor":
            stressor = value
        elif key in _YAML_KEYS:
            reading.add(stressor, _YAML_KEYS[key], [reading.number(value, number)])


def read(reading: Reading) -> None:
    _read_text(reading)
    # A log that has both holds each run twice.
    if not reading.series:
        _read_yaml(reading)
