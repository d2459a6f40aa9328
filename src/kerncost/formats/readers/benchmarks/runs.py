"""Collects the runs of a program that one file holds: which of them count, and which are repeats."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kerncost.errors import InputError
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric


@dataclass
class ProgramRun:
    """One execution of one workload, which gives one value of each metric."""

    # The number of the line on which it starts; None in JSON.
    line: int | None
    workload: str = ""
    # Runs of one workload are repeats only if these are equal.
    parameters: dict[str, str] = field(default_factory=dict)
    figures: dict[Metric, float] = field(default_factory=dict)
    # Why its figures cannot be used.
    failure: str | None = None
    config: str = ""

    @property
    def has_result(self) -> bool:
        """True if the run has a value for its primary metric."""
        return any(metric.primary for metric in self.figures)


def varying_keys(parameter_sets: Sequence[Mapping[str, str]]) -> list[str]:
    """Returns the parameters that are not the same in all sets."""
    keys = dict.fromkeys(key for parameters in parameter_sets for key in parameters)
    return [key for key in keys if len({parameters.get(key) for parameters in parameter_sets}) > 1]


def varying_keys_by_name(named_sets: Iterable[tuple[str, Mapping[str, str]]]) -> dict[str, list[str]]:
    """Returns for each name the parameters that are not the same in all the sets that have this name."""
    sets_by_name = defaultdict(list)
    for name, parameters in named_sets:
        sets_by_name[name].append(parameters)
    return {name: varying_keys(sets) for name, sets in sets_by_name.items()}


def with_parameters(name: str, parameters: Mapping[str, str], keys: Sequence[str]) -> str:
    """Returns the name, followed by key=value for those of the keys that are set."""
    return " ".join([name, *(f"{key}={parameters[key]}" for key in keys if parameters.get(key))])


def number_if_repeated(name: str, seen: Counter[str]) -> str:
    """Counts the name in `seen`, and returns it as it is the first time, and then as "name #2" and so on."""
    seen[name] += 1
    return name if seen[name] == 1 else f"{name} #{seen[name]}"


def add_runs(file: ResultFile, runs: Sequence[ProgramRun]) -> None:
    """Adds the runs that succeeded, and reports the others. Parameters that vary become part of the names."""
    usable = []
    failures = []
    for run in runs:
        subject = f"the run from line {run.line}" if run.line else "a run"
        if run.failure:
            failures.append(f"{subject} failed: {run.failure[:200]}")
        elif not run.has_result:
            failures.append(f"{subject} has no result")
        else:
            usable.append(run)
    if failures and not usable:
        # An error that the program printed says more than that a result is missing.
        errors = [caveat.message for caveat in file.caveats if caveat.code == "failed_in_source"]
        if errors:
            raise InputError(f"{errors[0]}; {failures[0]}")
        raise file.error(None, failures[0])
    for failure in failures:
        file.record_failure(failure)
    keys = varying_keys_by_name((run.workload, run.parameters) for run in usable)
    for run in usable:
        name = with_parameters(run.workload, run.parameters, keys[run.workload])
        if run.parameters:
            file.definitions[name] = {"params": run.parameters}
        for metric, value in sorted(run.figures.items(), key=lambda figure: not figure[0].primary):
            file.add_values(name, metric, [file.check_range(value, run.line)], config=run.config)
