"""Reads hyperfine's --export-json, and its text."""

import re
from collections import Counter

from pydantic import Field

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import (
    ProgramRun,
    add_runs,
    number_if_repeated,
    varying_keys,
    varying_keys_by_name,
    with_parameters,
)
from kerncost.formats.readers.json_documents import JsonModel, Number, looks_like_json, parse_documents
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.findings import Gap
from kerncost.model.workloads import Metric

_REAL = Metric("real", "s", "lower", primary=True)
_USER = Metric("user", "s", "lower")
_SYSTEM = Metric("sys", "s", "lower")
_COMMAND = re.compile(r"Benchmark #?(\d{1,9}): (.*)")
# A console may have replaced the signs in the brackets.
_TIME_LINE = re.compile(r"^[ \t]*+Time \((?:mean|abs) [^)\n]{1,12}\):", re.MULTILINE)
_TIME = r" +(\S+) (s|ms|ns|\S{1,2}s)\b"
_TIMES = {_REAL: rf"\):{_TIME}", _USER: rf"User:{_TIME}", _SYSTEM: rf"System:{_TIME}"}


class _HyperfineResult(JsonModel):
    """The runs of one command."""

    command: str
    times: list[Number] = Field(min_length=1)
    exit_codes: list[int | None] | None = None
    user: Number | None = None
    system: Number | None = None
    memory_usage_byte: list[Number] | None = None
    parameters: dict[str, str] = Field(default_factory=dict)


class _HyperfineExport(JsonModel):
    """The JSON of one call of hyperfine."""

    results: list[_HyperfineResult]


def recognises(text: str) -> bool:
    """True if the text has hyperfine's JSON keys, its line of times, or its error for the first command."""
    if looks_like_json(text):
        return bool(re.search(r'"results"\s*:\s*\[\s*\]', text)) or ('"results"' in text and '"command"' in text)
    return bool(_TIME_LINE.search(text) or re.search(r"^Benchmark 1: .*\nError: ", text, re.MULTILINE))


def _read_result(file: ResultFile, result: _HyperfineResult, name: str) -> None:
    """Reads the runs of one command that succeeded, as the config `name`. If half of them failed, it gets no values."""
    codes = result.exit_codes or [0] * len(result.times)
    if len(codes) != len(result.times):
        raise file.error(None, f"{name} has {len(result.times)} times and {len(codes)} exit codes")

    def add(metric: Metric, values: list[float]) -> None:
        file.add_values("", metric, [file.check_range(value, None, f"{name}: ") for value in values], config=name)

    if failures := sum(code != 0 for code in codes):
        file.record_failure(f"{failures} of {len(codes)} runs of {name} failed, and are left out")
    if 2 * failures >= len(codes):
        file.add_values("", _REAL, [], config=name, gap=Gap("failed", f"{failures} of {len(codes)} runs failed"))
        return
    add(_REAL, [time for time, code in zip(result.times, codes, strict=True) if code == 0])
    if not failures:
        # hyperfine keeps only the means of these.
        add(_USER, [] if result.user is None else [result.user])
        add(_SYSTEM, [] if result.system is None else [result.system])
        add(Metric("memory", "B", "lower"), result.memory_usage_byte or [])


def _read_json(file: ResultFile) -> None:
    exports = parse_documents(file, _HyperfineExport, "hyperfine's JSON")
    results = [result for export in exports for result in export.results]
    scanned = varying_keys([result.parameters for result in results])
    ambiguous = varying_keys_by_name((result.command, result.parameters) for result in results)
    for export in exports:
        # A command that one call of hyperfine timed twice had another --prepare, so it is not a repeat.
        seen: Counter[str] = Counter()
        for result in export.results:
            # Files are matched by name, so the name must show every parameter that the command does not.
            hidden = [key for key in scanned if result.parameters.get(key, "") not in result.command]
            keys = [key for key in scanned if key in hidden or key in ambiguous[result.command]]
            name = number_if_repeated(with_parameters(result.command, result.parameters, keys), seen)
            file.settings[name] = result.parameters
            _read_result(file, result, name)


def _read_text(file: ResultFile) -> None:
    runs: list[ProgramRun] = []
    seen: Counter[str] = Counter()
    for line_number, line in file.stripped_lines():
        if match := _COMMAND.match(line):
            if match[1] == "1":
                seen.clear()
            runs.append(ProgramRun(line_number, config=number_if_repeated(match[2], seen)))
        elif _TIME_LINE.match(line):
            if not runs or runs[-1].figures:
                raise file.error(line_number, "this time has no line `Benchmark N: COMMAND` before it")
            for metric, pattern in _TIMES.items():
                if match := re.search(pattern, line):
                    unit = match[2] if match[2] in units.SECONDS else "µs"
                    runs[-1].figures[metric] = file.parse_number(match[1], line_number) * units.SECONDS[unit]
        elif runs and re.match(r"Error: |Warning: Ignoring non-zero exit code", line):
            runs[-1].failure = f"{runs[-1].config} did not exit with 0"
    add_runs(file, runs)
    file.warn("rounded", "hyperfine's text has only the mean, which counts as one value. --export-json has all")


def read(file: ResultFile) -> None:
    """Reads each command as a config."""
    file.role = "configs"
    if looks_like_json(file.text):
        _read_json(file)
    else:
        _read_text(file)
