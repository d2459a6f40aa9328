"""A table as columns of cells, and the roles that options and titles give them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from kerncost.errors import suggestion
from kerncost.formats import units
from kerncost.formats.readers.numbers import is_missing, is_number, parse
from kerncost.formats.readers.reading import Reading

# A numeric column with more different values than this is not taken for a list of kinds.
MOST_LEVELS = 20
_CELLS_TO_JUDGE_BY = 1000
_NAME_AND_BRACKETS = re.compile(r"(.*?)\s*[(\[\uff08]([^()\[\]]+)[)\]\uff09]")


def rough_value(cell: str) -> float | None:
    """A cell's number with whichever decimal mark fits, in the base unit. Good for telling what a column is."""
    found = parse(cell, ".") or parse(cell, ",")
    if not found:
        return None
    value, unit = found
    return value * units.factor(unit, "B") if units.kind(unit) == "size" else value


@dataclass(eq=False)
class Column:
    index: int
    title: str
    cells: list[str]
    # From a row of units under the titles.
    unit_below: str = ""
    role: str | None = None

    @cached_property
    def name_and_brackets(self) -> tuple[str, str]:
        """A title such as "time (ms)" in two parts, whether or not the second is a known unit."""
        match = _NAME_AND_BRACKETS.fullmatch(self.title)
        return (match[1], match[2]) if match else (self.title, "")

    @cached_property
    def name_and_unit(self) -> tuple[str, str]:
        """From a title such as "time (ms)", "time_ms" or "ms"."""
        if self.unit_below:
            return self.title, units.spelling(self.unit_below)
        match = _NAME_AND_BRACKETS.fullmatch(self.title) or re.fullmatch(r"(.*)_([a-z]+)", self.title)
        if match and units.is_known(match[2]):
            return match[1], units.spelling(match[2])
        is_unit = len(self.title) > 1 and self.title.lower() != "min" and units.is_known(self.title)
        return self.title, units.spelling(self.title) if is_unit else ""

    @property
    def name(self) -> str:
        return self.name_and_unit[0] or f"column {self.index + 1}"

    @property
    def key(self) -> str:
        return self.name_and_unit[0].casefold().rstrip(".:")

    @property
    def full_title(self) -> str:
        return f"{self.title} ({self.unit_below})" if self.unit_below else self.title

    @property
    def label(self) -> str:
        """How a message names it."""
        return repr(self.title) if self.title else str(self.index + 1)

    def option(self, role: str) -> str:
        """The option that gives it this role."""
        is_one_word = re.fullmatch(r"[\w./-]+", self.title)
        return f"--column {role}={self.title if is_one_word else self.index + 1}"

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each cell occurs, in the order of first appearance."""
        return Counter(self.cells)

    @property
    def levels(self) -> Iterator[str]:
        """The different cells that are not missing, in the order of first appearance."""
        return (cell for cell in self.counts if not is_missing(cell))

    @cached_property
    def is_numeric(self) -> bool:
        """By the majority, so that one mistyped number is an error and does not turn a column into names."""
        given = list(islice((cell for cell in self.cells if not is_missing(cell)), _CELLS_TO_JUDGE_BY))
        return 2 * sum(map(is_number, given)) >= len(given)

    @cached_property
    def numbers(self) -> list[float]:
        """The numbers among its first levels."""
        values = map(rough_value, islice(self.levels, _CELLS_TO_JUDGE_BY))
        return [value for value in values if value is not None]

    @cached_property
    def is_whole(self) -> bool:
        return bool(self.numbers) and all(value >= 0 and value.is_integer() for value in self.numbers)

    @property
    def counts_rows(self) -> bool:
        return len(self.cells) > 2 and any(
            all(cell == str(number) for number, cell in enumerate(self.cells, start)) for start in (0, 1)
        )

    @property
    def is_measurement(self) -> bool:
        return any(self.cells) and self.is_numeric and not self.has_levels

    @property
    def has_levels(self) -> bool:
        """True if it sorts the rows into kinds, so that ignoring it would pool unlike things."""
        counts = self.counts
        if not self.is_numeric:
            return len(counts) > 1
        return 1 < len(counts) <= MOST_LEVELS and min(counts.values()) > 1 and all(map(str.isdigit, counts))


@dataclass(frozen=True)
class ParsedTable:
    columns: list[Column]
    # The line that each row starts on.
    lines: list[int]
    delimiter: str

    def having(self, *roles: str | None) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    @property
    def is_export(self) -> bool:
        """True if kerncost wrote it. Nobody typed such a table, so every spelling is meant."""
        return any(column.key == "interleaved" for column in self.columns)


def apply_options(reading: Reading, columns: list[Column], roles: Sequence[str]) -> list[Column]:
    """Gives columns the roles that --column names. Returns these columns, in the order of the options."""
    named = []
    for role, name in reading.options.columns:
        if role not in roles:
            raise reading.refusal(None, f"--column: no role is named {role!r}. {suggestion(role, roles)}")
        matches = (
            [column for column in columns if name == column.full_title]
            or [column for column in columns if name.casefold() in (column.full_title.casefold(), column.key)]
            or [column for column in columns if name == str(column.index + 1)]
        )
        if not matches:
            titles = [column.title or str(column.index + 1) for column in columns]
            raise reading.refusal(None, f"it has no column {name!r}. {suggestion(name, titles)}")
        matches[0].role = role
        named.append(matches[0])
    return named
