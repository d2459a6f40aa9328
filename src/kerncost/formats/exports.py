"""Raw values for other tools: CSV, ministat's files, and Go's benchmark format."""

import csv
import io
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from kerncost.formats import units
from kerncost.formats.text import printable
from kerncost.model import Caveat, Series

Key = TypeVar("Key", bound=Hashable)

_CSV_HEADER = "target,group,workload,metric,unit,better,primary,margin_percent,config,interleaved,round,value,warnings"
_LONGEST_FILE_PART = 50


def spreadsheet_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    cell = " ".join(printable(cell).split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "'")) else cell


def _concerns(caveat: Caveat, series: Series) -> bool:
    names = {
        "target": series.target,
        "workload": series.workload,
        "metric": series.metric.name,
        "config": series.config,
    }
    return caveat.about.items() <= names.items()


def _comments(caveats: Iterable[Caveat]) -> list[str]:
    return [f"# warning: {' '.join(printable(caveat.text).split())}" for caveat in caveats]


def as_csv(series: Sequence[Series], caveats: Sequence[Caveat]) -> str:
    output = io.StringIO()
    # All text is quoted, so that a semicolon in a name cannot start a cell of its own either.
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for each in series:
        metric = each.metric
        names = map(
            spreadsheet_text, (each.target, each.group, each.workload, metric.name, metric.unit, metric.better or "")
        )
        start = [*names, str(metric.primary).lower(), each.margin_percent, spreadsheet_text(each.config)]
        codes = spreadsheet_text(" ".join(dict.fromkeys(caveat.code for caveat in caveats if _concerns(caveat, each))))
        for number, value in zip(each.rounds or range(1, len(each.values) + 1), each.values, strict=True):
            writer.writerow([*start, str(bool(each.interleaving)).lower(), number, value, codes])
    return f"{_CSV_HEADER}\n{output.getvalue()}"


def _distinct(keys: Iterable[Key], spell: Callable[[Key], str]) -> dict[Key, str]:
    """Spellings, numbered where two would be the same on a file system that ignores case."""
    spellings: dict[Key, str] = {}
    taken: set[str] = set()
    for key in dict.fromkeys(keys):
        name, number = spell(key), 1
        while name.lower() in taken:
            name = f"{spell(key)}_{(number := number + 1)}"
        spellings[key] = name
        taken.add(name.lower())
    return spellings


def _file_name(parts: Iterable[str]) -> str:
    safe = (re.sub(r"[^A-Za-z0-9_=+,.-]+", "_", part).strip("_.-")[:_LONGEST_FILE_PART] or "_" for part in parts)
    return ".".join(safe)


def as_ministat_files(series: Sequence[Series], caveats: Sequence[Caveat]) -> dict[str, str]:
    """One file for each series, by its name."""
    several_targets = len({each.target for each in series}) > 1
    keys = [(*[each.target] * several_targets, each.workload, each.metric.name, each.config) for each in series]
    names, files = _distinct(keys, _file_name), {}
    for key, each in zip(keys, series, strict=True):
        direction = f", {each.metric.better} is better" if each.metric.better else ""
        title = " ".join(printable(f"# {', '.join(key)}: {each.metric.unit or 'no unit'}{direction}").split())
        # ministat reads lines in pieces of about a kilobyte, and would take the second piece for data.
        comments = [line[:200] for line in (title, *_comments(one for one in caveats if _concerns(one, each)))]
        files[f"{names[key]}.txt"] = "\n".join([*comments, *map(repr, each.values), ""])
    return files


def _go_unit(key: tuple[str, str, bool, str | None]) -> str:
    metric, unit, primary, _ = key
    if metric.endswith(("/op", "/s")) and " " not in metric:
        return metric
    scale = "ns/op" if units.kind(unit) == "time" else unit.replace("-", "_")
    return re.sub(r"\s+", "_", printable(scale if primary and scale else f"{metric}-{scale or 'value'}"))


def _go_name(workload: str) -> str:
    name = re.sub(r"\s+", "_", printable(workload))
    return "Benchmark" + (name[0].upper() + name[1:] if name[:1].isalpha() else f"X{name}")


def as_go_text(series: Sequence[Series], caveats: Sequence[Caveat]) -> str:
    """`benchstat -col config` compares its configs."""
    keys = [(each.metric.name, each.metric.unit, each.metric.primary, each.metric.better) for each in series]
    directions: dict[str, set[str | None]] = {}
    for key in keys:
        directions.setdefault(_go_unit(key), set()).add(key[3])
    lines = _comments(caveats)
    lines += [
        f"Unit {unit} better={min(map(str, found))}"
        for unit, found in directions.items()
        if len(found) == 1 and None not in found
    ]
    names = _distinct((each.workload for each in series), _go_name)
    several_targets, place = len({each.target for each in series}) > 1, None
    taken: dict[tuple[str, str], str] = {}
    for key, each in zip(keys, series, strict=True):
        if place != (place := (each.target, each.config)):
            lines += ["", *[f"target: {printable(each.target)}"] * several_targets, f"config: {printable(each.config)}"]
        unit = _go_unit(key)
        if taken.setdefault((each.workload, unit), each.metric.name) != each.metric.name:
            unit = _go_unit((key[0], key[1], False, key[3]))
        factor = units.factor(each.metric.unit, "ns") if unit.endswith("ns/op") else 1
        lines += [f"{names[each.workload]} 1 {value * factor!r} {unit}" for value in each.values]
    return "\n".join([*lines, ""])


def as_go_files(series: Sequence[Series], caveats: Sequence[Caveat]) -> dict[str, str]:
    """One file for each config, as `benchstat old.txt new.txt` wants them."""
    names = _distinct((each.config for each in series), lambda config: _file_name([config]))
    texts = {config: as_go_text([each for each in series if each.config == config], caveats) for config in names}
    # With a config key, benchstat would keep the files apart instead of comparing them.
    return {f"{names[config]}.txt": re.sub(r"(?m)^config: .*\n", "", text) for config, text in texts.items()}
