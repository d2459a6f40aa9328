"""Go's benchmark format (Go proposal 14313)."""

import re
from contextlib import suppress
from dataclasses import dataclass

from kerncost.formats import units
from kerncost.formats.export_notes import NOTE_PREFIX
from kerncost.formats.exports import GO_TITLE
from kerncost.formats.readers import export_notes
from kerncost.formats.readers.reading import Reading, some_of
from kerncost.model.workloads import Better, Metric

_CONFIGURATION = re.compile(r"([^\s:]+):(?:[ \t]+(.*))?")
_DIRECTIONS: dict[str, Better] = {"higher": "higher", "lower": "lower"}
_LOWER_BY_DEFAULT = ("B/op", "allocs/op")
# These say what was measured and where; any other key that varies tells configs apart.
_PLACES = ("pkg", "target")


@dataclass(frozen=True)
class _Result:
    name: str
    keys: dict[str, str]
    values: list[tuple[float, str]]


def recognises(text: str) -> bool:
    # A config whose trials all failed is exported as a file without results.
    if text.startswith(GO_TITLE):
        return True
    return bool(re.search(r"^Benchmark\S*[^\S\n]+\d+[^\S\n]+\S+[^\S\n]+[^\s\d]", text, re.MULTILINE))


def _value(reading: Reading, text: str, line: int) -> float:
    if "0x" in text.lower():
        with suppress(ValueError, OverflowError):
            return reading.checked(float.fromhex(text), line)
    return reading.number(text, line)


def _read_metadata(reading: Reading, fields: list[str], line: int, metadata: dict[tuple[str, str], str]) -> None:
    for key, _, value in (field.partition("=") for field in fields[2:]):
        if metadata.setdefault((fields[1], key), value) != value:
            raise reading.refusal(line, f"{fields[1]} already has {key}={metadata[fields[1], key]}")


def _scan(reading: Reading) -> tuple[list[_Result], dict[tuple[str, str], str]]:
    results, interrupted = [], []
    keys: dict[str, str] = {}
    metadata: dict[tuple[str, str], str] = {}
    for number, line in reading.lines():
        fields = line.split()
        if line.startswith(("# warning: ", NOTE_PREFIX)):
            continue
        if failure := re.search(r"--- FAIL: (Benchmark\S*)", line):
            reading.note_failure(f"line {number}: {failure[1]} failed")
        elif line.startswith("Benchmark") and len(fields) > 1 and not fields[1].isdigit():
            interrupted.append(number)
        elif line.startswith("Benchmark") and len(fields) > 1:
            if len(fields) < 4 or len(fields) % 2:
                raise reading.refusal(number, "a result needs an iteration count, then pairs of value and unit")
            values = [
                (_value(reading, text, number), unit) for text, unit in zip(fields[2::2], fields[3::2], strict=True)
            ]
            results.append(_Result(fields[0].removeprefix("Benchmark"), keys, values))
        elif line.startswith("Unit") and fields[0] == "Unit" and len(fields) > 2 and "=" in fields[2]:
            _read_metadata(reading, fields, number, metadata)
        elif (match := _CONFIGURATION.fullmatch(line.rstrip())) and match[1][0].islower() and match[1].islower():
            keys = keys | {match[1]: match[2] or ""}
    if interrupted:
        reading.note("ignored", f"no result follows the benchmark's name on line {some_of(interrupted)}")
    return results, metadata


def _metric(unit: str, metadata: dict[tuple[str, str], str], primary: bool) -> Metric:
    """The last word of a unit such as user-ns/op is its scale."""
    what, _, scale = unit.removesuffix("/op").rpartition("-")
    scale = units.spelling(scale) if units.is_known(scale) else unit
    name = "time" if units.kind(scale) == "time" and not what else unit
    better = _DIRECTIONS.get(metadata.get((unit, "better"), ""))
    return Metric(name, scale, better or ("lower" if unit in _LOWER_BY_DEFAULT else units.direction(scale)), primary)


def read(reading: Reading) -> None:
    results, metadata = _scan(reading)
    states = list({id(result.keys): result.keys for result in results}.values())
    keys = [key for key in dict.fromkeys(key for state in states for key in state) if key not in _PLACES]
    varying = [key for key in keys if key == "config" or len({state.get(key, "") for state in states}) > 1]
    first_units: dict[str, str] = {}
    exact: dict[tuple[str, str, str], set[float]] = {}
    for result in results:
        parts = {key: result.keys.get(key) or "unset" for key in varying}
        config = ",".join(f"{key}={value}" if len(parts) > 1 else value for key, value in parts.items())
        for value, unit in result.values:
            metric = _metric(unit, metadata, primary=first_units.setdefault(result.name, unit) == unit)
            target, package = result.keys.get("target", ""), result.keys.get("pkg", "")
            reading.add(result.name, metric, [value], config=config, target=target, group=package)
            if metadata.get((unit, "assume")) == "exact":
                exact.setdefault((result.name, unit, config), set()).add(value)
    export_notes.read_comments(reading, lambda noted: _metric(noted.name, metadata, noted.primary))
    for (name, unit, _), values in exact.items():
        if len(values) > 1:
            reading.note(
                "not_exact", f"{unit} is declared exact, yet {name} ranges from {min(values):g} to {max(values):g}"
            )
