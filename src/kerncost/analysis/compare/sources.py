"""The files and runs that `compare` is given, and the warnings about comparing them with each other."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from kerncost.errors import InputError
from kerncost.formats.readers.result_file import FileRole, format_first_few
from kerncost.formats.text import printable
from kerncost.model.findings import NOT_COMPARED, UNLIKE_SOURCES, Caveat, Series
from kerncost.model.kernels import ConfigKernel
from kerncost.model.stopping import Stopping

# In characters.
_LONGEST_DIFFERENCES = 300


@dataclass(frozen=True, kw_only=True)
class ResultSource:
    """The values of one file or run. The fields from `caveats` to `complete` are those of a Dataset."""

    label: str
    series: Sequence[Series]
    # True if the user gave the label. Sources with the same one are repeats, and are pooled.
    labelled: bool = False
    # What it stands for if other sources have the same configs.
    usual_role: FileRole = "machines"
    # By config.
    settings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    caveats: Sequence[Caveat] = ()
    baseline: str | None = None
    default: str | None = None
    stopping: Stopping = Stopping.FIXED
    complete: bool = True
    is_run: bool = False
    kernels: Sequence[ConfigKernel] = ()
    # What each workload is, by its name, as far as the source tells.
    definitions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def configs(self) -> set[str]:
        """The names of its configs."""
        return {series.config for series in self.series}

    @property
    def targets(self) -> set[str]:
        """The names of its targets."""
        return {series.target for series in self.series}


def overlap(sets: Sequence[Set[Hashable]]) -> bool:
    """True if any two of the sets share a member."""
    return sum(map(len, sets)) > len(set[Hashable]().union(*sets))


def not_compared_caveats(sources: Sequence[ResultSource], role: FileRole | None) -> list[Caveat]:
    """Returns a warning if the sources are not compared with each other. Runs with nothing in common are refused."""
    if len(sources) < 2 or any(len(source.configs) == 1 for source in sources):
        return []
    names = f"{sources[0].label} and {sources[1].label}" if len(sources) == 2 else "the sources"
    if role == "machines":
        message = (
            f"{names} have the same configs, so they are shown side by side as machines, and not compared with each "
            "other. To compare them, give --sources-as configs"
        )
        return [Caveat(NOT_COMPARED, message)]
    if role or overlap([{(series.target, series.workload) for series in source.series} for source in sources]):
        return []
    if all(source.is_run for source in sources):
        workloads = "; ".join(f"{source.label} has {format_first_few(list(source.definitions))}" for source in sources)
        raise InputError(
            f"the runs have no workload and target in common, so they cannot be compared: {workloads}. "
            "To compare two commands, give both the same `name` in their plans."
        )
    message = (
        f"{names} have no workload in common, so each is compared only within itself. "
        "To compare them, give their workloads the same names"
    )
    return [Caveat(NOT_COMPARED, message)]


def _comparable_definition(definition: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a workload's definition with a key for each parameter. Its folder, which may be any, is left out."""
    flat = {key: value for key, value in definition.items() if key != "cwd"}
    if isinstance(flat.get("params"), Mapping):
        flat |= {f"params.{name.lower()}": value for name, value in flat.pop("params").items()}
    return flat


def _mismatch_caveats(noun: str, descriptions: Iterable[tuple[str, str, Mapping[str, Any]]]) -> Iterator[Caveat]:
    """Yields a warning wherever a source describes a name otherwise than the first source that has it.

    A description is the source's label, the name of a workload or config, and its keys.
    """
    firsts: dict[str, tuple[str, Mapping[str, Any]]] = {}
    for label, name, keys in descriptions:
        first_label, first_keys = firsts.setdefault(name, (label, keys))
        differences = "; ".join(
            f"{key} is {first_keys.get(key, 'unset')} against {keys.get(key, 'unset')}"
            for key in {**first_keys, **keys}
            if first_keys.get(key) != keys.get(key)
        )
        if differences:
            message = (
                f"{name} is not the same {noun} in {first_label} and {label}: {differences[:_LONGEST_DIFFERENCES]}. "
                "The results include that difference, so check that you meant it"
            )
            yield Caveat(UNLIKE_SOURCES, printable(message))


def unlike_source_caveats(sources: Sequence[ResultSource]) -> Iterator[Caveat]:
    """Yields a warning for each workload or config whose name means different things in two sources."""
    workloads = (
        (source.label, name, _comparable_definition(definition))
        for source in sources
        for name, definition in source.definitions.items()
        if "imported" not in definition
    )
    yield from _mismatch_caveats("work", workloads)
    # A source's only config is what is being compared, so it is meant to differ.
    with_several_configs = [source for source in sources if len(source.settings) > 1]
    configs = (
        (source.label, name, settings) for source in with_several_configs for name, settings in source.settings.items()
    )
    yield from _mismatch_caveats("config", configs)
