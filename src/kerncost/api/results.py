"""What the API's functions return."""

from dataclasses import dataclass
from typing import Any

from kerncost.analysis.analysis import Analysis
from kerncost.model.findings import Findings
from kerncost.model.runs import Run, Trial
from kerncost.report.json_documents import result_document


@dataclass(frozen=True)
class Sample:
    """One value that counts. Where values were not measured in rounds, `round` is its place, from 1."""

    target: str
    workload: str
    metric: str
    unit: str
    config: str
    round: int
    value: float


@dataclass(frozen=True)
class Analysed:
    analysis: Analysis
    # The stored run behind it, if there is exactly one.
    run: Run | None

    @property
    def findings(self) -> Findings:
        return self.analysis.findings

    @property
    def samples(self) -> list[Sample]:
        return [
            Sample(each.target, each.workload, each.metric.name, each.metric.unit, each.config, number, value)
            for each in self.analysis.dataset.series
            for number, value in zip(each.rounds or range(1, len(each.values) + 1), each.values, strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints, as plain lists and dictionaries."""
        return result_document(self.analysis, self.run)


@dataclass(frozen=True)
class Result(Analysed):
    run: Run
    # Every stored trial, the failed and those of interrupted rounds too.
    trials: tuple[Trial, ...]
