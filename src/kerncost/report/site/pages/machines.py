"""The machines of a run, the states that its trials read back, and the logs of builds and boots."""

from collections.abc import Mapping, Sequence

from kerncost.analysis.diagnostics.trials import Inspected, Inspection
from kerncost.formats.quantities import count_of
from kerncost.model.runs import LogKind
from kerncost.report.runs import shown_state
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Grid, Listing, Page, Span, section


class MachinePage:
    def __init__(self, inspection: Inspection, logs: Mapping[tuple[LogKind, str], str], trail: Sequence[Span]) -> None:
        self._inspection, self._run, self._logs, self._trail = inspection, inspection.run, logs, trail
        self.path = f"{paths.run_folder(self._run.id)}/machine.html"
        self._log_links = {key: Span(key[0], f"{self.path}#log-{n}") for n, key in enumerate(logs, 1)}

    def links_of(self, each: Inspected) -> list[str | Span]:
        """To a trial's state, build and boot."""
        trial, spans = each.trial, list[str | Span]()
        if (state := self._inspection.states[each.state]).facts:
            count = len(state.differences)
            label = f"state: {count_of(count, 'difference')}" if count else "state"
            spans.append(Span(label, f"{self.path}#state-{each.state + 1}"))
        keys: tuple[tuple[LogKind, str], ...] = (("build", trial.build or ""), ("console", trial.boot or ""))
        spans += (self._log_links[key] for key in keys if key in self._log_links)
        return spans

    def _states(self) -> list[Block]:
        rows: list[list[Content]] = []
        anchors = []
        for number, state in enumerate(self._inspection.states, 1):
            for place, name in enumerate(dict.fromkeys([*state.differences, *state.facts])):
                unlike = (state.baseline or {}).get(name, "unset") if name in state.differences else ""
                value = Span(state.facts.get(name, "unset"), tone="flag" if unlike else "")
                rows.append([str(number), state.config, name, value, unlike])
                anchors.append("" if place else f"state-{number}")
        note = (
            "Trials that read back the same share a number. What differs "
            "from the baseline's trial of the same round is first."
        )
        header = ["state", "config", "fact", "read back", "in the baseline, if unlike"]
        return [Grid("States", header, rows, (0,), [note], anchors)] if rows else []

    def page(self) -> Page:
        logs = (
            Listing(f"The {'log of build' if kind == 'build' else 'console of boot'} {key}", text, f"log-{number}")
            for number, ((kind, key), text) in enumerate(self._logs.items(), 1)
        )
        machines = (
            Grid(f"{target}, machine {machine.id}", ["fact", "value"], list(shown_state(machine).items()))
            for target, machine in self._run.machines.items()
            if machine.state
        )
        blocks = [
            *section("At the start", machines),
            *section("In the trials", self._states()),
            *section("Builds and boots", logs),
        ]
        return Page(self.path, "Machine, states and logs", blocks, self._trail)
