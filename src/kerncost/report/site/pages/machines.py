"""The page of a run's machines, of the states that its trials read back, and of the logs of its builds and boots."""

from collections.abc import Mapping, Sequence

from kerncost.analysis.diagnostics.trials import InspectedTrial, RunInspection
from kerncost.formats.quantities import count_of
from kerncost.model.runs import LogKind
from kerncost.report.site import paths
from kerncost.report.site.blocks import Content, Listing, Page, Span, TableBlock, section
from kerncost.report.views.runs import shown_state
from kerncost.settings.boot_secrets import without_boot_secrets

_LOG_TITLES = {"build": "The log of build", "console": "The console of boot"}
_STATES_NOTE = (
    "A state is all that a trial read back from the machine. Trials with the same state share its number. "
    "Facts that differ from the baseline's trial in the same round come first."
)


class MachinePage:
    """Makes the page, and the links from trials into it."""

    def __init__(
        self, inspection: RunInspection, logs: Mapping[tuple[LogKind, str], str], trail: Sequence[Span]
    ) -> None:
        """`logs` is by kind, and by the id of a build or a boot. `trail` has the pages above this one."""
        self._inspection = inspection
        self._logs = logs
        self._trail = trail
        self.path = f"{paths.run_folder(inspection.run.id)}/machine.html"
        self._log_links = {
            (kind, key): Span(kind, f"{self.path}#log-{number}") for number, (kind, key) in enumerate(logs, 1)
        }

    def links_for(self, inspected: InspectedTrial) -> list[str | Span]:
        """Returns links to a trial's state, to the log of its build, and to the console of its boot."""
        links: list[str | Span] = []
        state = self._inspection.states[inspected.state]
        if state.facts:
            label = f"state: {count_of(len(state.differences), 'difference')}" if state.differences else "state"
            links.append(Span(label, f"{self.path}#state-{inspected.state + 1}"))
        if build_log := self._log_links.get(("build", inspected.trial.build or "")):
            links.append(build_log)
        if console := self._log_links.get(("console", inspected.trial.boot or "")):
            links.append(console)
        return links

    def _states_table(self) -> TableBlock:
        rows: list[list[Content]] = []
        anchors = []
        for number, state in enumerate(self._inspection.states, 1):
            for index, fact in enumerate(dict.fromkeys([*state.differences, *state.facts])):
                in_baseline = (state.baseline or {}).get(fact, "unset") if fact in state.differences else ""
                value = Span(state.facts.get(fact, "unset"), tone="flag" if in_baseline else "")
                rows.append([str(number), state.config, fact, value, in_baseline])
                anchors.append(f"state-{number}" if index == 0 else "")
        header = ["state", "config", "fact", "read back", "in the baseline, if different"]
        return TableBlock("States", header, rows, right=(0,), notes=[_STATES_NOTE], anchors=anchors)

    def page(self) -> Page:
        """Returns the page."""
        machines = [
            TableBlock(f"Target {target} (machine {machine.id})", ["fact", "value"], list(shown_state(machine).items()))
            for target, machine in self._inspection.run.machines.items()
            if machine.state
        ]
        logs = [
            Listing(
                f"{_LOG_TITLES[kind]} {key}", without_boot_secrets(text) if kind == "console" else text, f"log-{number}"
            )
            for number, ((kind, key), text) in enumerate(self._logs.items(), 1)
        ]
        blocks = [
            *section("At the start of the run", machines),
            *section("During the trials", [self._states_table()]),
            *section("Logs of builds and boots", logs),
        ]
        return Page(self.path, "Machine, states and logs", blocks, self._trail)
