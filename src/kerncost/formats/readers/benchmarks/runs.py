"""The runs of a program that one file holds: which of them count, and which are repeats of each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kerncost.errors import InputError
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric


@dataclass
class Run:
    """One execution of one workload, which gives one value of each metric."""

    # Where it starts; None in JSON.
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
        return any(metric.primary for metric in self.figures)


def varying_keys(parameter_sets: Sequence[Mapping[str, str]]) -> list[str]:
    """The parameters that are not the same in all sets."""
    keys = dict.fromkeys(key for parameters in parameter_sets for key in parameters)
    return [key for key in keys if len({parameters.get(key) for parameters in parameter_sets}) > 1]


def with_parameters(name: str, parameters: Mapping[str, str], keys: Sequence[str]) -> str:
    """The name, followed by key=value for those of the keys that are set."""
    return " ".join([name, *(f"{key}={parameters[key]}" for key in keys if parameters.get(key))])


def _failure_of(run: Run) -> str | None:
    if run.failure:
        return f"failed: {run.failure[:200]}"
    return None if run.has_result else "has no result"


def add_runs(reading: Reading, runs: Sequence[Run]) -> None:
    """Adds the runs that succeeded, and reports the others. Parameters that vary become part of the names."""
    usable, failures = [], []
    for run in runs:
        if failure := _failure_of(run):
            failures.append(f"the run from line {run.line} {failure}" if run.line else f"a run {failure}")
        else:
            usable.append(run)
    if failures and not usable:
        # An error that the program printed says more than that a result is missing.
        errors = [caveat.message for caveat in reading.caveats if caveat.code == "failed_in_source"]
        raise InputError(f"{errors[0]}; {failures[0]}") if errors else reading.refusal(None, failures[0])
    for failure in failures:
        reading.note_failure(failure)
    parameter_sets = defaultdict(list)
    for run in usable:
        parameter_sets[run.workload].append(run.parameters)
    keys = {workload: varying_keys(sets) for workload, sets in parameter_sets.items()}
    for run in usable:
        name = with_parameters(run.workload, run.parameters, keys[run.workload])
        if run.parameters:
            reading.definitions[name] = {"params": run.parameters}
        for metric, value in sorted(run.figures.items(), key=lambda figure: not figure[0].primary):
            reading.add(name, metric, [reading.checked(value, run.line)], config=run.config)
