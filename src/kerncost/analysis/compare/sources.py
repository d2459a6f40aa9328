"""The files and runs that `compare` is given, and the warnings about comparing them with each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kerncost.errors import InputError
from kerncost.formats.readers.reading import Role, some_of
from kerncost.formats.text import printable
from kerncost.model.findings import NOT_COMPARED, UNLIKE_SOURCES, Caveat, Series


@dataclass(frozen=True, kw_only=True)
class ResultSource:
    """One file or run."""

    label: str
    series: Sequence[Series]
    # True if the user gave the label. Sources with the same one are repeats, and are pooled.
    labelled: bool = False
    # What it stands for if other sources have the same configs.
    usual_role: Role = "machines"
    settings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    caveats: Sequence[Caveat] = ()
    baseline: str | None = None
    default: str | None = None
    adaptive: bool = False
    complete: bool = True
    is_run: bool = False
    # What each workload is, by its name, as far as the source tells.
    definitions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def configs(self) -> set[str]:
        return {series.config for series in self.series}


def left_apart(sources: Sequence[ResultSource], role: Role | None) -> list[Caveat]:
    """Says why the sources are not compared with each other, if they are not. Stored runs are then refused."""
    if len(sources) < 2 or any(len(source.configs) == 1 for source in sources):
        return []
    names = f"{sources[0].label} and {sources[1].label}" if len(sources) == 2 else "the sources"
    if role == "machines":
        message = (
            f"{names} have the same configs, so they are shown side by side as machines, and not compared with each "
            "other. To compare them, give --sources-as configs"
        )
        return [Caveat(NOT_COMPARED, message)]
    measured = [{(series.target, series.workload) for series in source.series} for source in sources]
    if role or sum(map(len, measured)) > len(set[tuple[str, str]]().union(*measured)):
        return []
    if all(source.is_run for source in sources):
        workloads = "; ".join(f"{source.label} has {some_of(list(source.definitions))}" for source in sources)
        raise InputError(
            f"the runs have no workload and target in common, so they cannot be compared: {workloads}. "
            "To compare two commands, give both the same `name` in their plans."
        )
    return [Caveat(NOT_COMPARED, f"{names} have no workload in common, so each is compared only within itself")]


def _flattened(definition: Mapping[str, Any]) -> dict[str, Any]:
    """With each parameter as a key of its own. Two checkouts of a program are alike wherever they lie."""
    flat = {key: value for key, value in definition.items() if key != "cwd"}
    if isinstance(flat.get("params"), Mapping):
        flat |= {f"params.{name.lower()}": value for name, value in flat.pop("params").items()}
    return flat


def _differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    keys = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    return "; ".join(f"{key} is {first.get(key, 'unset')} against {second.get(key, 'unset')}" for key in keys)


def unlike_workloads(sources: Sequence[ResultSource]) -> Iterator[Caveat]:
    firsts: dict[str, ResultSource] = {}
    for source in sources:
        for name, definition in source.definitions.items():
            if "imported" in definition:
                continue
            first = firsts.setdefault(name, source)
            if differences := _differences(_flattened(first.definitions[name]), _flattened(definition)):
                message = f"{name} is not the same work in {first.label} and {source.label}: {differences[:300]}"
                yield Caveat(UNLIKE_SOURCES, printable(message))


def unlike_configs(sources: Sequence[ResultSource]) -> Iterator[Caveat]:
    """Of sources with several configs. A source's only config is what is being compared."""
    firsts: dict[str, ResultSource] = {}
    for source in sources:
        for name, settings in source.settings.items() if len(source.settings) > 1 else ():
            first = firsts.setdefault(name, source)
            if differences := _differences(first.settings[name], settings):
                message = f"{name} is not the same config in {first.label} and {source.label}: {differences[:300]}"
                yield Caveat(UNLIKE_SOURCES, printable(message))
