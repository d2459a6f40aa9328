"""A file that is being read: its text, and what has been found in it so far."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from kerncost.errors import InputError
from kerncost.formats import units
from kerncost.formats.text import printable, printable_name, without_escapes
from kerncost.model.findings import Caveat, Gap, Series
from kerncost.model.workloads import Metric

# What a file stands for when it is given beside others that have the same configs.
Role = Literal["configs", "machines", "repeats"]
# Adds a value, with its round if it has one, to a series.
Appender = Callable[[float, int | None], None]

# Squares of anything larger or smaller would leave the range of a float.
LARGEST_VALUE = 1e100
SMALLEST_VALUE = 1e-100
MOST_SERIES = 200_000
MOST_NESTING = 32
LONGEST_LINE = 1 << 20
_LONGEST_NAME = 500
_TIME_STAMP = re.compile(
    r"^(?:\[ *\d+\.\d+\]|\[?(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} +\d\d? )?"
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?:?)[ \t]",
    re.MULTILINE,
)
# Latin-1 has control characters where other code pages have letters.
_GUESSED_LETTER = re.compile(r"[^\0-\x7f]|<U\+00[89][0-9A-F]>")
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    # Pairs of a role and a column's name or number.
    columns: Sequence[tuple[str, str]] = ()
    wide: bool = False
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None


def as_logged(text: str) -> str:
    """A program's output without what a terminal, a logger or a web page added."""
    return _TIME_STAMP.sub("", without_escapes(text).replace("\N{NO-BREAK SPACE}", " "))


def in_range(value: float) -> bool:
    return value == 0 or SMALLEST_VALUE <= abs(value) <= LARGEST_VALUE


_name = lru_cache(maxsize=4096)(printable_name)


def some_of(lines: Sequence[object]) -> str:
    return ", ".join(map(str, lines[:5])) + (f" and {len(lines) - 5:,} more" if len(lines) > 5 else "")


@dataclass
class _Collected:
    series: Series
    values: "array[float]" = field(default_factory=lambda: array("d"))
    rounds: list[int] = field(default_factory=list)


@dataclass
class Reading:
    source: str
    text: str
    options: ReadOptions = field(default_factory=ReadOptions)
    role: Role = "machines"
    interleaved: bool = False
    adaptive: bool = False
    complete: bool = True
    caveats: list[Caveat] = field(default_factory=list)
    settings: dict[str, dict[str, str]] = field(default_factory=dict)
    # What the file tells of how each workload was run, such as its parameters.
    definitions: dict[str, dict[str, Any]] = field(default_factory=dict)
    baseline: str | None = None
    default: str | None = None
    # The code page that was assumed for a file that is not Unicode.
    guessed_encoding: str | None = None
    _collected: dict[tuple[str, ...], _Collected] = field(default_factory=dict)

    def refusal(self, line: int | None, cause: str) -> InputError:
        return InputError(printable(f"{self.source}: {f'line {line}: ' if line else ''}{cause}"))

    def note(self, code: str, message: str) -> None:
        self.caveats.append(Caveat(code, printable(f"{self.source}: {message}")))

    def note_failure(self, message: str) -> None:
        self.note("failed_in_source", message)
        self.complete = False

    def check_names(self, names: Iterable[str]) -> None:
        """Refuses names that only guessed letters tell apart, since nobody could say which is which."""
        if not self.guessed_encoding:
            return
        by_known_letters: dict[str, str] = {}
        for name in names:
            other = by_known_letters.setdefault(_GUESSED_LETTER.sub("\0", name), name)
            if other != name:
                raise self.refusal(
                    None,
                    f"it is not UTF-8, and {other!r} and {name!r} differ only in letters that depend on its encoding, "
                    f"here taken for {self.guessed_encoding}. Name it, as in --encoding windows-1250.",
                )

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(as_logged(self.text).split("\n"), 1)

    def stripped_lines(self) -> Iterator[tuple[int, str]]:
        return ((number, line.strip()) for number, line in self.lines())

    def number(self, text: object, line: int | None, where: str = "") -> float:
        """A number as a program prints it."""
        value = float(text) if _DECIMAL.fullmatch(text := str(text).strip()) else math.nan
        if math.isnan(value):
            raise self.refusal(line, f"{where}{text[:40]!r} is not a number")
        return self.checked(value, line, where)

    def checked(self, value: float, line: int | None, where: str = "") -> float:
        if not in_range(value):
            raise self.refusal(line, f"{where}{value:g} is outside the range {SMALLEST_VALUE:g} to {LARGEST_VALUE:g}")
        return value

    def _collection(self, workload: str, metric: Metric, config: str, target: str, group: str) -> _Collected:
        key = (_name(target), _name(group), _name(workload), _name(metric.name), _name(config), units.kind(metric.unit))
        if key not in self._collected:
            if len(self._collected) >= MOST_SERIES:
                raise self.refusal(None, f"it has more than the limit of {MOST_SERIES:,} series of values")
            if len(longest := max(key, key=len)) > _LONGEST_NAME:
                raise self.refusal(None, f"the name {longest[:40]!r}... is longer than {_LONGEST_NAME} characters")
            metric = replace(metric, name=key[3], unit=_name(metric.unit))
            series = Series(target=key[0], group=key[1], workload=key[2], metric=metric, config=key[4], values=())
            self._collected[key] = _Collected(series)
        return self._collected[key]

    def add(
        self,
        workload: str,
        metric: Metric,
        values: Sequence[float],
        *,
        config: str = "",
        target: str = "",
        group: str = "",
        rounds: Sequence[int] = (),
        gap: Gap | None = None,
        margin_percent: float | None = None,
    ) -> None:
        """Adds values to a series, in the unit that it had first. A gap holds only if no value ever comes."""
        collected = self._collection(workload, metric, config, target, group)
        factor = units.factor(metric.unit, collected.series.metric.unit)
        collected.values.extend(values if factor == 1 else [value * factor for value in values])
        collected.rounds += rounds
        if gap:
            collected.series = replace(collected.series, gap=replace(gap, reason=_name(gap.reason)))
        if margin_percent:
            collected.series = replace(collected.series, margin_percent=margin_percent)

    def appender(
        self, workload: str, metric: Metric, *, config: str, target: str, group: str, margin_percent: float | None
    ) -> Appender:
        """A quicker way than `add` for values that come one at a time."""
        collected = self._collection(workload, metric, config, target, group)
        factor = units.factor(metric.unit, collected.series.metric.unit)
        if margin_percent:
            collected.series = replace(collected.series, margin_percent=margin_percent)

        def append(value: float, round_number: int | None) -> None:
            collected.values.append(value * factor)
            if round_number is not None:
                collected.rounds.append(round_number)

        return append

    @property
    def is_empty(self) -> bool:
        return not any(collected.values or collected.series.gap for collected in self._collected.values())

    @property
    def series(self) -> list[Series]:
        return [
            replace(
                collected.series,
                values=collected.values,
                gap=None if collected.values else collected.series.gap,
                rounds=collected.rounds if len(collected.rounds) == len(collected.values) else None,
                interleaving=self.source if self.interleaved else None,
            )
            for collected in self._collected.values()
            if collected.values or collected.series.gap
        ]
