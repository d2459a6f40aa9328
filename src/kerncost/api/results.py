"""The results of runs and comparisons, as the API returns them."""

from dataclasses import astuple, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from kerncost.analysis.analysis import Analysis
from kerncost.errors import InputError
from kerncost.model.findings import Comparison, Findings
from kerncost.model.runs import Run, Trial
from kerncost.records import short_repr
from kerncost.report.model import conclusion
from kerncost.report.render.json_results import result_document

if TYPE_CHECKING:
    import pandas

    from kerncost.api.notebooks import Plot


@dataclass(frozen=True)
class Sample:
    """One value that is analysed. If the values were not measured in rounds, `round` is its position, from 1."""

    target: str
    workload: str
    metric: str
    unit: str
    config: str
    round: int
    value: float


@dataclass(frozen=True, repr=False)
class Analysed:
    """The analysis of any values: those of a run, of files, or of several runs."""

    analysis: Analysis
    # The stored run behind it, if there is exactly one.
    run: Run | None

    @property
    def findings(self) -> Findings:
        """The comparisons, with their intervals and verdicts, and the warnings."""
        return self.analysis.findings

    @property
    def samples(self) -> list[Sample]:
        """Every value that was analysed, as flat rows."""
        dataset = self.analysis.dataset
        return [
            Sample(series.target, series.workload, series.metric.name, series.metric.unit, series.config, number, value)
            for series in (*dataset.series, *(dataset.halves.series if dataset.halves else ()))
            for number, value in zip(series.rounds or range(1, len(series.values) + 1), series.values, strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints, as plain lists and dictionaries."""
        return result_document(self.analysis, self.run)

    # These import what they need when they are called, so that no command waits for it.

    def to_dataframe(self, rows: Literal["comparisons", "samples"] = "comparisons") -> "pandas.DataFrame":
        """Returns a pandas data frame with a row for each comparison, or for each value."""
        from kerncost.api.notebooks import data_frame, frame_of_records

        if rows == "samples":
            return data_frame(map(astuple, self.samples), [field.name for field in fields(Sample)])
        if rows != "comparisons":
            raise InputError(f'there are no rows {rows!r}. Choose "comparisons" or "samples".')
        return frame_of_records(self.findings.comparisons, Comparison)

    def plot(self, kind: Literal["changes", "boxes"] | None = None, *, workload: str | None = None) -> "Plot":
        """Returns a chart of the changes with their intervals, or one workload's box plot. One config has only that."""
        from kerncost.api.notebooks import plot_of

        return plot_of(self.analysis, kind, workload)

    def __repr__(self) -> str:
        name = f" {self.run.short_id} ({self.run.name})" if self.run else ""
        return short_repr(self, f"{name}: {conclusion.answer(self.analysis)}")

    def _repr_html_(self) -> str:
        from kerncost.report.results import result_lines

        return "\n".join(result_lines(self.analysis, self.run, style="html", width=0))


@dataclass(frozen=True, repr=False)
class Result(Analysed):
    """A stored run, with its trials and their analysis."""

    run: Run
    # Every stored trial, including the failed ones and those of interrupted rounds.
    trials: tuple[Trial, ...]
