"""A parsed table as columns of cells, and the roles that --column gives them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from kerncost.errors import suggestion
from kerncost.formats import units
from kerncost.formats.readers.numbers import is_missing, is_number, parse_cell
from kerncost.formats.readers.result_file import ResultFile

# A numeric column with more different values than this is not taken for a list of kinds.
MOST_LEVELS = 20
_CELLS_TO_JUDGE_BY = 1000
_NAME_AND_BRACKETS = re.compile(r"(.*?)\s*[(\[\uff08]([^()\[\]]+)[)\]\uff09]")


def rough_value(cell: str) -> float | None:
    """Returns a cell's number with whichever decimal mark fits, and a size in bytes; None if it is not a number.

    This is good enough for telling what a column is, but not for reading its values.
    """
    parsed = parse_cell(cell, ".") or parse_cell(cell, ",")
    if not parsed:
        return None
    value, unit = parsed
    return value * units.factor(unit, "B") if units.kind(unit) == "size" else value


@dataclass(eq=False)
class ParsedColumn:
    """One column of a table: its title, its cells as text, and the role that it has been given.

    Its levels are its different cells, as in the levels of a factor.
    """

    index: int
    title: str
    cells: list[str]
    # From a row of units under the titles.
    unit_below: str = ""
    # Such as "value" or "config"; None until it is known.
    role: str | None = None

    @cached_property
    def name_and_brackets(self) -> tuple[str, str]:
        """The two parts of a title such as "time (ms)", whether or not the second is a known unit."""
        match = _NAME_AND_BRACKETS.fullmatch(self.title)
        return (match[1], match[2]) if match else (self.title, "")

    @cached_property
    def name_and_unit(self) -> tuple[str, str]:
        """The name and the unit in a title such as "time (ms)", "time_ms" or "ms". The unit may be empty."""
        if self.unit_below:
            return self.title, units.spelling(self.unit_below)
        match = _NAME_AND_BRACKETS.fullmatch(self.title) or re.fullmatch(r"(.*)_([a-z]+)", self.title)
        if match and units.is_known(match[2]):
            return match[1], units.spelling(match[2])
        is_unit = len(self.title) > 1 and self.title.lower() != "min" and units.is_known(self.title)
        return self.title, units.spelling(self.title) if is_unit else ""

    @property
    def name(self) -> str:
        """The title without its unit, or "column N" if there is no title."""
        return self.name_and_unit[0] or f"column {self.index + 1}"

    @property
    def key(self) -> str:
        """The name in lower case, for looking it up among the known titles."""
        return self.name_and_unit[0].casefold().rstrip(".:")

    @property
    def full_title(self) -> str:
        """The title, with the unit from the row below it in brackets."""
        return f"{self.title} ({self.unit_below})" if self.unit_below else self.title

    @property
    def label(self) -> str:
        """The column's name in messages: its quoted title, or its number."""
        return repr(self.title) if self.title else str(self.index + 1)

    def option(self, role: str) -> str:
        """Returns the --column option that gives the column this role."""
        is_one_word = re.fullmatch(r"[\w./-]+", self.title)
        return f"--column {role}={self.title if is_one_word else self.index + 1}"

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of times that each cell occurs, in the order of first appearance."""
        return Counter(self.cells)

    @property
    def levels(self) -> Iterator[str]:
        """The different cells that are not missing, in the order of first appearance."""
        return (cell for cell in self.counts if not is_missing(cell))

    @cached_property
    def is_numeric(self) -> bool:
        """True if at least half of the cells are numbers.

        So one mistyped number is an error, and does not turn a column into names.
        """
        given = list(islice((cell for cell in self.cells if not is_missing(cell)), _CELLS_TO_JUDGE_BY))
        return 2 * sum(map(is_number, given)) >= len(given)

    @cached_property
    def numbers(self) -> list[float]:
        """The numbers among its first levels."""
        values = map(rough_value, islice(self.levels, _CELLS_TO_JUDGE_BY))
        return [value for value in values if value is not None]

    @cached_property
    def is_whole(self) -> bool:
        """True if it has numbers, and all are whole and not negative."""
        return bool(self.numbers) and all(value >= 0 and value.is_integer() for value in self.numbers)

    @property
    def counts_rows(self) -> bool:
        """True if its cells number the rows, from 0 or from 1."""
        return len(self.cells) > 2 and any(
            all(cell == str(number) for number, cell in enumerate(self.cells, start)) for start in (0, 1)
        )

    @property
    def is_measurement(self) -> bool:
        """True if it holds numbers that do not sort the rows into kinds."""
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
    """A table's columns, without its header, remarks and summary rows."""

    columns: list[ParsedColumn]
    # The line that each row starts on.
    lines: list[int]
    delimiter: str

    def with_role(self, *roles: str | None) -> list[ParsedColumn]:
        """Returns the columns that have one of these roles. None stands for no role yet."""
        return [column for column in self.columns if column.role in roles]

    @property
    def unassigned(self) -> list[ParsedColumn]:
        """The columns that have no role yet."""
        return self.with_role(None)

    @property
    def is_export(self) -> bool:
        """True if kerncost wrote it. Nobody typed such a table, so every spelling is meant."""
        return any(column.key == "interleaved" for column in self.columns)


def apply_options(file: ResultFile, columns: list[ParsedColumn], roles: Sequence[str]) -> None:
    """Gives columns the roles that --column names."""
    for role, name in file.options.columns:
        if role not in roles:
            raise file.error(None, f"--column: no role is named {role!r}. {suggestion(role, roles)}")
        matches = (
            [column for column in columns if name == column.full_title]
            or [column for column in columns if name.casefold() in (column.full_title.casefold(), column.key)]
            or [column for column in columns if name == str(column.index + 1)]
        )
        if not matches:
            titles = [column.title or str(column.index + 1) for column in columns]
            raise file.error(None, f"it has no column {name!r}. {suggestion(name, titles)}")
        matches[0].role = role
