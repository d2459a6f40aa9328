"""Reads Go's benchmark format (Go proposal 14313)."""

import re
from contextlib import suppress
from dataclasses import dataclass

from kerncost.formats import units
from kerncost.formats.export_notes import NOTE_PREFIX
from kerncost.formats.exports import GO_TITLE
from kerncost.formats.readers import export_notes
from kerncost.formats.readers.result_file import ResultFile, format_first_few
from kerncost.model.workloads import Better, Metric

_CONFIGURATION = re.compile(r"([^\s:]+):(?:[ \t]+(.*))?")
_DIRECTIONS: dict[str, Better] = {"higher": "higher", "lower": "lower"}
_LOWER_BY_DEFAULT = ("B/op", "allocs/op")
# These say what was measured and where; any other key that varies tells configs apart.
_NON_CONFIG_KEYS = ("pkg", "target")

# The values of `Unit` lines, by unit and key.
_UnitMetadata = dict[tuple[str, str], str]


@dataclass(frozen=True)
class _GoResult:
    """One result line."""

    name: str
    # The `key: value` lines in force. Results share one dict until a key changes.
    keys: dict[str, str]
    # Pairs of a value and its unit.
    values: list[tuple[float, str]]


def recognises(text: str) -> bool:
    """True if the text has a result line, or is kerncost's export in this format."""
    # A config whose trials all failed is exported as a file without results.
    if text.startswith(GO_TITLE):
        return True
    return bool(re.search(r"^Benchmark\S*[^\S\n]+\d+[^\S\n]+\S+[^\S\n]+[^\s\d]", text, re.MULTILINE))


def _parse_value(file: ResultFile, text: str, line_number: int) -> float:
    """Parses a decimal or hexadecimal float."""
    if "0x" in text.lower():
        with suppress(ValueError, OverflowError):
            return file.check_range(float.fromhex(text), line_number)
    return file.parse_number(text, line_number)


def _read_unit_line(file: ResultFile, fields: list[str], line_number: int, metadata: _UnitMetadata) -> None:
    """Adds the pairs of a line such as "Unit hits better=higher" to `metadata`."""
    _, unit, *pairs = fields
    for key, _, value in (pair.partition("=") for pair in pairs):
        if metadata.setdefault((unit, key), value) != value:
            raise file.error(line_number, f"{unit} already has {key}={metadata[unit, key]}")


def _parse_lines(file: ResultFile) -> tuple[list[_GoResult], _UnitMetadata]:
    """Returns the file's results, and what its `Unit` lines say."""
    results = []
    interrupted = []
    keys: dict[str, str] = {}
    metadata: _UnitMetadata = {}
    for line_number, line in file.lines():
        fields = line.split()
        if line.startswith(("# warning: ", NOTE_PREFIX)):
            continue
        if failure := re.search(r"--- FAIL: (Benchmark\S*)", line):
            file.record_failure(f"line {line_number}: {failure[1]} failed")
        elif line.startswith("Benchmark") and len(fields) > 1 and not fields[1].isdigit():
            interrupted.append(line_number)
        elif line.startswith("Benchmark") and len(fields) > 1:
            if len(fields) < 4 or len(fields) % 2:
                raise file.error(line_number, "a result needs an iteration count, then pairs of value and unit")
            pairs = zip(fields[2::2], fields[3::2], strict=True)
            values = [(_parse_value(file, text, line_number), unit) for text, unit in pairs]
            results.append(_GoResult(fields[0].removeprefix("Benchmark"), keys, values))
        elif line.startswith("Unit") and fields[0] == "Unit" and len(fields) > 2 and "=" in fields[2]:
            _read_unit_line(file, fields, line_number, metadata)
        elif (match := _CONFIGURATION.fullmatch(line.rstrip())) and match[1][0].islower() and match[1].islower():
            keys = keys | {match[1]: match[2] or ""}
    if interrupted:
        file.warn("ignored", f"no result follows the benchmark's name on line {format_first_few(interrupted)}")
    return results, metadata


def _metric_of_unit(unit: str, metadata: _UnitMetadata, primary: bool) -> Metric:
    """Returns the metric that a unit stands for. The last word of a unit such as user-ns/op is its scale."""
    what, _, scale = unit.removesuffix("/op").rpartition("-")
    scale = units.spelling(scale) if units.is_known(scale) else unit
    name = "time" if units.kind(scale) == "time" and not what else unit
    better = _DIRECTIONS.get(metadata.get((unit, "better"), ""))
    if not better:
        better = "lower" if unit in _LOWER_BY_DEFAULT else units.direction(scale)
    return Metric(name, scale, better, primary)


def read(file: ResultFile) -> None:
    """Reads each result line as one repeat. The keys whose values vary name its config."""
    results, metadata = _parse_lines(file)
    key_sets = list({id(result.keys): result.keys for result in results}.values())
    keys = [key for key in dict.fromkeys(key for key_set in key_sets for key in key_set) if key not in _NON_CONFIG_KEYS]
    varying = [key for key in keys if key == "config" or len({key_set.get(key, "") for key_set in key_sets}) > 1]
    first_units: dict[str, str] = {}
    exact_values: dict[tuple[str, str, str], set[float]] = {}
    for result in results:
        parts = {key: result.keys.get(key) or "unset" for key in varying}
        config = ",".join(f"{key}={value}" if len(parts) > 1 else value for key, value in parts.items())
        target = result.keys.get("target", "")
        package = result.keys.get("pkg", "")
        for value, unit in result.values:
            metric = _metric_of_unit(unit, metadata, primary=first_units.setdefault(result.name, unit) == unit)
            file.add_values(result.name, metric, [value], config=config, target=target, group=package)
            if metadata.get((unit, "assume")) == "exact":
                exact_values.setdefault((result.name, unit, config), set()).add(value)
    export_notes.read_comments(file, lambda noted: _metric_of_unit(noted.name, metadata, noted.primary))
    for (name, unit, _), values in exact_values.items():
        if len(values) > 1:
            spread = f"from {min(values):g} to {max(values):g}"
            file.warn("not_exact", f"{unit} is declared exact, yet {name} ranges {spread}")
