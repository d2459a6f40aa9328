"""Comparing and importing results from anywhere."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Literal, TypedDict, Unpack

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.assembly import Choices, assemble
from kerncost.analysis.compare.losses import DEFAULT_BINS, Scale
from kerncost.analysis.compare.sources import ResultSource
from kerncost.analysis.importing import as_run
from kerncost.api.results import Analysed, Result
from kerncost.api.runs import load_run
from kerncost.errors import InputError, suggestion
from kerncost.formats.quantities import parse_percent
from kerncost.formats.readers.files import read_file
from kerncost.formats.readers.reading import ReadOptions, Role
from kerncost.formats.text import printable
from kerncost.model.findings import POSTHOC_METHODS, Dataset
from kerncost.model.runs import Run
from kerncost.model.workloads import Better
from kerncost.store.store import Location, Store

# Only these are cut from a file's name, since "11.1-pti" and "real.2" have no extension.
_EXTENSION = re.compile(r"(?<=.)\.(txt|csv|tsv|json|xml|log|out|data?|bench)$", re.IGNORECASE)


class Options(TypedDict, total=False):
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
    sources_as: Role | None
    paired: bool
    margin: str | None


def _split(argument: str) -> tuple[str | None, str]:
    """LABEL=FILE, unless a file has just that name. A label may hold = itself, as in pti=on=on.txt."""
    cuts = [] if os.path.lexists(argument) else [match.start() for match in re.finditer("(?<=.)=(?=.)", argument)]
    cut = next((cut for cut in cuts if os.path.lexists(argument[cut + 1 :])), cuts[-1] if cuts else None)
    return (None, argument) if cut is None else (argument[:cut], argument[cut + 1 :])


def _labels(paths: Sequence[str]) -> list[str]:
    """The shortest names that tell the files apart."""
    paths = ["stdin" if path == "-" else printable(path) for path in paths]
    names = [PurePath(path).name for path in paths]
    for labels in (
        [_EXTENSION.sub("", name) for name in names],
        names,
        [_EXTENSION.sub("", path) for path in paths],
        paths,
    ):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path} #{number}" for number, path in enumerate(paths, 1)]


def _file_source(path: str, label: str, options: Options) -> ResultSource:
    columns = [
        (role, str(name))
        for role, names in options.get("columns", {}).items()
        for name in ([names] if isinstance(names, str | int) else names)
    ]
    reading = read_file(
        path,
        ReadOptions(
            options.get("format"), columns, options.get("wide", False), options.get("decimal"), options.get("encoding")
        ),
    )
    facts = {
        name: getattr(reading, name) for name in ("settings", "caveats", "baseline", "default", "adaptive", "complete")
    }
    return ResultSource(
        label=label, series=reading.series, usual_role=reading.role, definitions=reading.definitions, **facts
    )


def _run_source(result: Result, among_others: bool) -> ResultSource:
    dataset = result.analysis.dataset
    if among_others:
        caveats = (replace(each, message=f"run {result.run.short_id}: {each.message}") for each in dataset.caveats)
        dataset = replace(dataset, caveats=tuple(caveats))
    facts = {
        name: getattr(dataset, name) for name in ("series", "caveats", "baseline", "default", "adaptive", "complete")
    }
    return ResultSource(
        label=result.run.short_id,
        is_run=True,
        settings={config.name: config.settings for config in dataset.configs},
        definitions={workload.name: workload.definition for workload in result.run.workloads},
        **facts,
    )


def _stored(name: str, store: Location) -> Result | None:
    """A file goes before a run of the same name."""
    if os.path.lexists(name) or not re.fullmatch(r"last|[0-9a-fA-F][0-9a-fA-F-]{3,35}", name):
        return None
    try:
        return load_run(name, store=store)
    except InputError as error:
        raise InputError(f"there is no file {name}, and {error}") from None


def _choices(options: Options, labels: Mapping[str, str]) -> Choices:
    try:
        margin = parse_percent(options["margin"]) if options.get("margin") else None
    except ValueError as error:
        raise InputError(f"margin: {error}") from None
    baseline = options.get("baseline")
    return Choices(
        # A file's path will do for its label.
        baseline=baseline and labels.get(baseline, baseline),
        default=options.get("default"),
        sources_as=options.get("sources_as"),
        paired=options.get("paired", False),
        margin_percent=margin,
        unit=options.get("unit"),
        better=options.get("better"),
        metric=options.get("metric"),
    )


def _dataset(
    arguments: Sequence[str | os.PathLike[str]], store: Location, options: Options
) -> tuple[Dataset, list[Run]]:
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"unknown option {unknown[0]!r}. {suggestion(unknown[0], sorted(Options.__optional_keys__))}")
    parts = [_split(each) if isinstance(each, str) else (None, os.fspath(each)) for each in arguments]
    paths = [path for _, path in parts]
    if not paths or paths.count("-") > 1:
        raise InputError("standard input can be read only once" if paths else "name at least one file or run")
    sources, runs = [], []
    for (given, path), label in zip(parts, _labels(paths), strict=True):
        stored = _stored(path, store)
        source = _run_source(stored, len(parts) > 1) if stored else _file_source(path, label, options)
        if stored and stored.run in runs:
            raise InputError(f"run {stored.run.short_id} is named twice")
        runs += [stored.run] if stored else []
        sources.append(replace(source, label=printable(given), labelled=True) if given else source)
    if len(runs) == len(sources) and len({machine.id for run in runs for machine in run.machines.values()}) == 1:
        # Runs on one machine are a before and an after, not machines side by side.
        sources = [replace(source, usual_role="configs") for source in sources]
    labels = {path: source.label for path, source in zip(paths, sources, strict=True)}
    return assemble(sources, _choices(options, labels)), runs


def compare(
    *sources: str | os.PathLike[str],
    posthoc: str | None = None,
    loss_scale: Scale = "time",
    bins: Sequence[float] = DEFAULT_BINS,
    store: Location = None,
    **options: Unpack[Options],
) -> Analysed:
    """Analyses files and stored runs. The arguments are those of `kerncost compare`."""
    if posthoc is not None and posthoc not in POSTHOC_METHODS:
        raise InputError(f"no post-hoc test is named {posthoc!r}. {suggestion(posthoc, POSTHOC_METHODS)}")
    if not bins or list(bins) != sorted(set(bins)) or not all(0 < edge < float("inf") for edge in bins):
        raise InputError("the bins' edges must be percentages above zero, in rising order")
    dataset, runs = _dataset(sources, store, options)
    return Analysed(
        Analysis(dataset, posthoc, loss_scale, tuple(bins)), runs[0] if runs and len(sources) == 1 else None
    )


def import_files(
    *files: str | os.PathLike[str], name: str | None = None, store: Location = None, **options: Unpack[Options]
) -> Result:
    """Stores the values of these files as one run."""
    dataset, _ = _dataset(files, store, options)
    names = [printable(os.fspath(file)) for file in files]
    run, trials = as_run(dataset, printable(name or _labels(names)[0]), names)
    with Store(store) as opened:
        opened.add_run(run, trials)
    return load_run(run.id, store=store)
