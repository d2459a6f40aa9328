"""A stored run, its trials and its machines, as lines for a terminal."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len

from kerncost.analysis.samples import trials_that_count
from kerncost.formats.quantities import count_of, format_duration
from kerncost.model.inputs import INPUT_RECORD
from kerncost.model.provenance import ImportInfo
from kerncost.model.runs import Run, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.model.workloads import Metric
from kerncost.report.layout import Row, bold, columns, shortened, with_blank_lines
from kerncost.report.wording import describe_machine, quantity
from kerncost.settings.boot_secrets import state_without_boot_secrets

# About what a trial's row needs beside its workload and config.
_OTHER_COLUMNS = 36
_LONGEST_WORKLOAD = 24
_ENDINGS = {
    StopReason.PRECISION: "precision reached",
    StopReason.GATE: "enough for the gate",
    StopReason.BUDGET: "budget spent",
    StopReason.ROUNDS: "as planned",
    StopReason.BOOTS: "max_boots reached",
    StopReason.NOTHING_LEFT: "nothing left to measure",
    None: "not finished",
}


def run_facts(run: Run, kernels: Mapping[str, str] | None = None) -> list[str]:
    """Returns how long a run took and why it stopped, and then a phrase for each machine; or an import's files.

    `kernels` names the kernels of each target that ran several. They stand in place of the machine's own.
    """
    if isinstance(run.provenance, ImportInfo):
        return [f"imported from {', '.join(run.provenance.sources)}"]
    facts = [f"{count_of(len(run.rounds), 'round')} in {format_duration(run.seconds)}, {_ENDINGS[run.stop_reason]}"]
    for target, machine in run.machines.items():
        description = describe_machine(machine.state)
        if kernels and target in kernels:
            hardware = describe_machine({**machine.state, "os": "", "kernel": ""})
            description = f"{hardware}; {kernels[target]}"
        facts.append(f"{target}: {description}" if len(run.machines) > 1 else description)
    return facts


def run_name(run: Run) -> str:
    """Returns a run's name, with its label and its size where those are worth saying."""
    parts = [run.name, f"labelled {run.label}" if run.label else "", "quick size" if run.is_quick else ""]
    return ", ".join(filter(None, parts))


def heading(run: Run, kernels: Mapping[str, str] | None = None) -> list[str]:
    """Returns the lines above a run's tables."""
    first, *machines = run_facts(run, kernels)
    return [f"Run {run.short_id} ({run_name(run)}): {first}", *machines]


def _trial_value(trial: Trial, metric: Metric | None, *, counts: bool) -> str:
    """Returns a trial's value of this metric, or the reason why it has none."""
    value = trial.reason or ""
    if metric and metric.name in trial.values:
        value = quantity(trial.values[metric.name], metric.unit)
    if counts:
        return value
    why = "evidence" if trial.purpose == "evidence" else "round not finished"
    return f"{value} ({why}; not counted)"


def trial_list(run: Run, trials: Sequence[Trial], width: int) -> list[str]:
    """Returns the table of `kerncost show --trials`. Numbers stand for config names that would split each row."""
    primary_metrics = {workload.name: workload.primary for workload in run.workloads if workload.metrics}
    counting = {id(trial) for trial in trials_that_count(run, trials)}
    workloads = {trial.workload: shortened(trial.workload, _LONGEST_WORKLOAD) for trial in trials}
    room = width - _OTHER_COLUMNS - max(map(cell_len, workloads.values()), default=0)
    config_numbers = {}
    if any(cell_len(config.name) > room for config in run.configs):
        config_numbers = {config.name: f"#{number}" for number, config in enumerate(run.configs, 1)}
    rows: list[Row] = [[bold(title) for title in ("trial", "round", "workload", "config", "status", "value")]]
    for number, trial in enumerate(trials, 1):
        config = config_numbers.get(trial.config, trial.config)
        if len(run.machines) > 1 and trial.target:
            config += f" on {trial.target}"
        value = _trial_value(trial, primary_metrics.get(trial.workload), counts=id(trial) in counting)
        rows.append([str(number), str(trial.round), workloads[trial.workload], config, trial.status, value])
    legend = columns([[short_name, name] for name, short_name in config_numbers.items()], width)
    return with_blank_lines([legend, columns(rows, width, right=[0, 1])])


def shown_state(machine: Machine) -> dict[str, str]:
    """Returns a machine's state without secrets, and without the digests of inputs, which tell a reader nothing."""
    return {fact: value for fact, value in state_without_boot_secrets(machine.state).items() if fact != INPUT_RECORD}


def machine_facts(run: Run, width: int) -> list[str]:
    """Returns the table of `kerncost show --machine`."""
    rows: list[Row] = []
    for target, machine in run.machines.items():
        rows += [[bold(f"{target} (machine {machine.id})")], *shown_state(machine).items()]
    return columns(rows, width)
