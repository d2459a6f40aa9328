"""Compares the results in files and stored runs."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Literal, TypedDict, Unpack

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.assembly import AssemblyChoices, assemble_dataset
from kerncost.analysis.compare.losses import DEFAULT_BINS, Scale
from kerncost.analysis.compare.sources import ResultSource
from kerncost.api.results import Analysed, Result
from kerncost.errors import InputError, suggestion
from kerncost.formats.quantities import parse_percent
from kerncost.formats.readers.files import read_file
from kerncost.formats.readers.result_file import FileRole, ReadOptions
from kerncost.formats.text import printable
from kerncost.model.choices import POSTHOC_METHODS
from kerncost.model.findings import Dataset
from kerncost.model.runs import Run
from kerncost.model.workloads import Better
from kerncost.store.location import Location

# Only these are cut from a file's name, since "11.1-pti" and "real.2" have no extension.
_EXTENSION = re.compile(r"(?<=.)\.(txt|csv|tsv|json|xml|log|out|data?|bench)$", re.IGNORECASE)
_INNER_EQUALS_SIGN = re.compile("(?<=.)=(?=.)")
_RUN_NAME = re.compile(r"last|[0-9a-fA-F][0-9a-fA-F-]{3,35}")


class SourceOptions(TypedDict, total=False):
    """How to read and combine files and runs. Each key is a flag that `kerncost compare --help` explains."""

    format: str | None
    # For each role, the name or number of a table's column, or of several.
    columns: Mapping[str, str | Sequence[str]]
    wide: bool
    decimal: Literal[".", ","] | None
    encoding: str | None
    unit: str | None
    better: Better | None
    metric: str | None
    baseline: str | None
    default: str | None
    sources_as: FileRole | None
    paired: bool
    margin: str | None


def _split_label(argument: str | os.PathLike[str]) -> tuple[str | None, str]:
    """Splits LABEL=FILE into its label and path. A path object, or the name of an existing file, has no label.

    A label may itself hold "=", as in pti=on=on.txt. The split is at the first "=" that leaves an existing file.
    """
    if not isinstance(argument, str) or os.path.lexists(argument):
        return None, os.fspath(argument)
    splits = [(argument[: sign.start()], argument[sign.end() :]) for sign in _INNER_EQUALS_SIGN.finditer(argument)]
    for label, path in splits:
        if os.path.lexists(path):
            return label, path
    return splits[-1] if splits else (None, argument)


def default_labels(paths: Sequence[str]) -> list[str]:
    """Returns the shortest names that tell the files apart."""
    paths = ["stdin" if path == "-" else printable(path) for path in paths]
    names = [PurePath(path).name for path in paths]
    short_names = [_EXTENSION.sub("", name) for name in names]
    short_paths = [_EXTENSION.sub("", path) for path in paths]
    for labels in (short_names, names, short_paths, paths):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path} #{number}" for number, path in enumerate(paths, 1)]


def _read_options(options: SourceOptions) -> ReadOptions:
    """Returns the options that concern the reading of one file."""
    columns = []
    for role, names in options.get("columns", {}).items():
        if isinstance(names, str | int):
            names = [names]
        columns += [(role, str(name)) for name in names]
    return ReadOptions(
        format=options.get("format"),
        columns=columns,
        wide=options.get("wide", False),
        decimal=options.get("decimal"),
        encoding=options.get("encoding"),
    )


def _source_from_file(path: str, label: str, options: SourceOptions) -> ResultSource:
    reading = read_file(path, _read_options(options))
    return ResultSource(
        label=label,
        series=reading.series,
        usual_role=reading.role,
        settings=reading.settings,
        definitions=reading.definitions,
        caveats=reading.caveats,
        baseline=reading.baseline,
        default=reading.default,
        stopping=reading.stopping,
        complete=reading.complete,
    )


def _source_from_run(result: Result, *, is_only_source: bool) -> ResultSource:
    """Returns a stored run as a source. Among other sources, its warnings say which run they are about."""
    dataset = result.analysis.dataset
    short_id = result.run.short_id
    caveats = dataset.caveats
    if not is_only_source:
        caveats = tuple(replace(caveat, message=f"run {short_id}: {caveat.message}") for caveat in caveats)
    return ResultSource(
        label=short_id,
        is_run=True,
        series=dataset.series,
        settings={config.name: config.settings for config in dataset.configs},
        definitions={workload.name: workload.definition for workload in result.run.workloads},
        caveats=caveats,
        baseline=dataset.baseline,
        default=dataset.default,
        stopping=dataset.stopping,
        complete=dataset.complete,
        kernels=dataset.kernels,
    )


def _load_if_run(name: str, store: Location) -> Result | None:
    """Returns the stored run of this name; None if a file has the name, or it cannot be a run's."""
    if os.path.lexists(name) or name == "-":
        return None
    # Imported here, since comparing files needs no store, and SQLAlchemy is slow to import.
    from kerncost.api.listing import is_label
    from kerncost.api.stored_runs import load_run

    if not _RUN_NAME.fullmatch(name) and not is_label(name, store):
        return None
    try:
        return load_run(name, store=store)
    except InputError as error:
        raise InputError(f"there is no file {name}, and {error}") from None


def _assembly_choices(options: SourceOptions, labels_by_path: Mapping[str, str]) -> AssemblyChoices:
    """Returns the options that concern how the sources are combined."""
    try:
        margin_percent = parse_percent(options["margin"]) if options.get("margin") else None
    except ValueError as error:
        raise InputError(f"margin: {error}") from None
    baseline = options.get("baseline")
    if baseline:
        # A file's path will do for its label.
        baseline = labels_by_path.get(baseline, baseline)
    return AssemblyChoices(
        baseline=baseline,
        default=options.get("default"),
        sources_as=options.get("sources_as"),
        paired=options.get("paired", False),
        margin_percent=margin_percent,
        unit=options.get("unit"),
        better=options.get("better"),
        metric=options.get("metric"),
    )


def load_dataset(
    arguments: Sequence[str | os.PathLike[str]], store: Location, options: SourceOptions
) -> tuple[Dataset, list[Run]]:
    """Reads the files and runs. Returns their values as one dataset, and the stored runs among them."""
    known_options = SourceOptions.__optional_keys__
    if unknown := sorted(options.keys() - known_options):
        raise TypeError(f"unknown option {unknown[0]!r}. {suggestion(unknown[0], sorted(known_options))}")
    if not arguments:
        raise InputError("name at least one file or run")
    given_labels, paths = zip(*map(_split_label, arguments), strict=True)
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once")

    sources = []
    runs = []
    for path, given_label, default_label in zip(paths, given_labels, default_labels(paths), strict=True):
        if result := _load_if_run(path, store):
            if result.run in runs:
                raise InputError(f"run {result.run.short_id} is named twice")
            runs.append(result.run)
            source = _source_from_run(result, is_only_source=len(paths) == 1)
        else:
            source = _source_from_file(path, default_label, options)
        if given_label:
            source = replace(source, label=printable(given_label), labelled=True)
        sources.append(source)

    machine_ids = {machine.id for run in runs for machine in run.machines.values()}
    if len(runs) == len(sources) and len(machine_ids) == 1:
        # Runs on one machine are a before and an after, not machines side by side.
        sources = [replace(source, usual_role="configs") for source in sources]
    labels_by_path = {path: source.label for path, source in zip(paths, sources, strict=True)}
    return assemble_dataset(sources, _assembly_choices(options, labels_by_path)), runs


def compare(
    *sources: str | os.PathLike[str],
    posthoc: str | None = None,
    loss_scale: Scale = "time",
    bins: Sequence[float] = DEFAULT_BINS,
    store: Location = None,
    **options: Unpack[SourceOptions],
) -> Analysed:
    """Analyses files and stored runs together, and stores nothing. The arguments are those of `kerncost compare`."""
    if posthoc is not None and posthoc not in POSTHOC_METHODS:
        raise InputError(f"no post-hoc test is named {posthoc!r}. {suggestion(posthoc, POSTHOC_METHODS)}")
    if not bins or list(bins) != sorted(set(bins)) or not all(0 < edge < math.inf for edge in bins):
        raise InputError("the bins' edges must be percentages above zero, in rising order")
    dataset, runs = load_dataset(sources, store, options)
    only_run = runs[0] if runs and len(sources) == 1 else None
    return Analysed(Analysis(dataset, posthoc, loss_scale, tuple(bins)), only_run)
