"""The cells of a report's tables. A cell holds values, so that a renderer never has to read words back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kerncost.analysis.analysis import Summary
from kerncost.model.findings import Caveat, Comparison, Interval, Verdict
from kerncost.report import wording
from kerncost.report.model.warnings import WarningMark

# The parts of a cell that get a column each, by what follows the column's title. The main part has "".
Fields = dict[str, str | float | None]


def _with_bounds(value: float | None, interval: Interval | None, ending: str = "") -> Fields:
    low, high = interval or (None, None)
    return {ending: value, f"low {ending}".strip(): low, f"high {ending}".strip(): high}


@dataclass(frozen=True)
class ValueCell(ABC):
    """A cell that is more than text. A renderer can print any of them with `cell_text`, or treat some specially."""

    marks: Sequence[WarningMark] = field(default=(), kw_only=True)

    @abstractmethod
    def in_words(self) -> str:
        """Returns the value as plain text, without the marks."""

    @abstractmethod
    def fields(self) -> Fields:
        """Returns the value for a spreadsheet: unrounded, with its unit and its bounds apart."""


Cell = str | ValueCell


def cell_text(cell: Cell) -> str:
    """Returns a cell as plain text, followed by the letters of its marks."""
    if isinstance(cell, str):
        return cell
    letters = "".join(mark.letter for mark in cell.marks)
    return f"{cell.in_words()} {letters}" if letters else cell.in_words()


@dataclass(frozen=True)
class NumberCell(ValueCell):
    """A number without a unit, and the pattern for `str.format` that shows it."""

    value: float | None
    pattern: str = "{:,}"

    def in_words(self) -> str:
        return "-" if self.value is None else self.pattern.format(self.value)

    def fields(self) -> Fields:
        return {"percent" if "%" in self.pattern else "": self.value}


@dataclass(frozen=True)
class QuantityCell(ValueCell):
    """A value with a unit. The fields are the arguments of `wording.quantity`."""

    value: float
    unit: str
    like: float | None = None
    significant: int = 3
    bare: bool = False

    def in_words(self) -> str:
        return wording.quantity(self.value, self.unit, self.like, self.significant, bare=self.bare)

    def fields(self) -> Fields:
        return {"": self.value, "unit": self.unit}


@dataclass(frozen=True)
class DifferenceCell(ValueCell):
    """A change in a unit, with its interval."""

    change: float
    interval: Interval
    unit: str

    def in_words(self) -> str:
        return wording.difference_with_interval(self.change, self.interval, self.unit)

    def fields(self) -> Fields:
        return _with_bounds(self.change, self.interval) | {"unit": self.unit}


@dataclass(frozen=True)
class MeanCell(ValueCell):
    """A mean with its interval, if it has one."""

    mean: float
    interval: Interval | None
    unit: str

    def in_words(self) -> str:
        return wording.mean_with_interval(self.mean, self.interval, self.unit)

    def fields(self) -> Fields:
        return _with_bounds(self.mean, self.interval) | {"unit": self.unit}


@dataclass(frozen=True)
class PValueCell(ValueCell):
    """The p-value of a test."""

    p: float | None

    def in_words(self) -> str:
        return wording.p_value(self.p)

    def fields(self) -> Fields:
        return {"": self.p}


@dataclass(frozen=True)
class DeviationCell(ValueCell):
    """A standard deviation, in percent of the mean."""

    percent: float
    is_unstable: bool = False

    def in_words(self) -> str:
        text = f"{wording.format_number(self.percent, 2)}%"
        return f"{text} unstable" if self.is_unstable else text

    def fields(self) -> Fields:
        return {"percent": self.percent, "unstable": int(self.is_unstable)}


@dataclass(frozen=True)
class LabelCell(ValueCell):
    """The name of the comparison that a row is about."""

    label: str
    comparison: Comparison

    def in_words(self) -> str:
        return self.label

    def fields(self) -> Fields:
        return {"": self.label}


@dataclass(frozen=True)
class ChangeCell(ValueCell):
    """The size of a change, with its interval."""

    comparison: Comparison

    def in_words(self) -> str:
        return wording.change_with_interval(self.comparison)

    def fields(self) -> Fields:
        change = self.comparison
        in_percent = _with_bounds(change.change_percent, change.interval_percent, "percent")
        return _with_bounds(change.change, change.interval) | {"unit": change.unit} | in_percent


@dataclass(frozen=True)
class VerdictCell(ValueCell):
    """The verdict of a comparison, and the warnings that a format with enough room shows beside it."""

    comparison: Comparison
    warnings: Sequence[Caveat] = ()

    @property
    def messages(self) -> list[str]:
        """The messages of the warnings, without repeats."""
        return list(dict.fromkeys(warning.message for warning in self.warnings))

    def in_words(self) -> str:
        return wording.verdict_in_words(self.comparison)

    def fields(self) -> Fields:
        return {"": self.comparison.verdict or self.comparison.status}


@dataclass(frozen=True)
class AnswerCell(ValueCell):
    """A verdict, as the answer to "does it differ?"."""

    verdict: Verdict | None

    def in_words(self) -> str:
        answers = {Verdict.DIFFERENT: "yes", Verdict.EQUIVALENT: "no", Verdict.INCONCLUSIVE: "unclear", None: "-"}
        return answers[self.verdict]

    def fields(self) -> Fields:
        return {"": self.verdict}


@dataclass(frozen=True)
class LossCell(ValueCell):
    """A loss in percent. It is in brackets unless a difference was shown, so that nobody takes it for a finding."""

    percent: float | None
    is_different: bool
    # True for the config that the system has when nobody sets anything.
    is_default: bool = False

    def in_words(self) -> str:
        text = "-"
        if self.percent is not None:
            text = f"{self.percent:+z,.1f}%" if self.is_different else f"({self.percent:+z,.1f}%)"
        return f"default: {text}" if self.is_default else text

    def fields(self) -> Fields:
        return {"percent": self.percent, "different": int(self.is_different)}


@dataclass(frozen=True)
class CostCell(ValueCell):
    """An item of a bill, in percent or in the metric's unit. It is in brackets unless it was shown not to be zero."""

    cost: Comparison
    in_percent: bool = True

    def in_words(self) -> str:
        if self.cost.status != "measured":
            return wording.status_in_words(self.cost.status) if self.in_percent else ""
        text = wording.change_with_interval(self.cost) if self.in_percent else wording.absolute_change(self.cost)
        return text if self.cost.verdict is Verdict.DIFFERENT or not text else f"[{text}]"

    def fields(self) -> Fields:
        cost = self.cost
        if not self.in_percent:
            return _with_bounds(cost.change, cost.interval) | {"unit": cost.unit}
        in_percent = _with_bounds(cost.change_percent, cost.interval_percent, "percent")
        return in_percent | {"verdict": cost.verdict or cost.status}


@dataclass(frozen=True)
class AxisCell(ValueCell):
    """The range that the box plots of a column span."""

    low: QuantityCell
    high: QuantityCell

    def in_words(self) -> str:
        return f"{self.low.in_words()} to {self.high.in_words()}"

    def fields(self) -> Fields:
        return {}


@dataclass(frozen=True)
class BoxCell(ValueCell):
    """A box plot of one config's values. In words it is only their range."""

    summary: Summary
    axis: AxisCell

    def in_words(self) -> str:
        ends = self.summary.minimum, self.summary.maximum
        return " to ".join(wording.quantity(end, self.axis.low.unit) for end in ends)

    def fields(self) -> Fields:
        summary = self.summary
        numbers = (summary.minimum, summary.quartiles[0], summary.median, summary.quartiles[1], summary.maximum)
        return dict(zip(("least", "lower quartile", "median", "upper quartile", "most"), numbers, strict=True))


@dataclass(frozen=True)
class DisplayCell(ValueCell):
    """A text that is made of numbers, with those numbers for a spreadsheet. It has none if others have them."""

    text: str
    numbers: Mapping[str, str | float | None] = field(default_factory=dict)

    def in_words(self) -> str:
        return self.text

    def fields(self) -> Fields:
        return dict(self.numbers)
