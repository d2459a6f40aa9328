"""Reads what the other cells of a row say about its values."""

import unicodedata

from kerncost.formats import units
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.columns import ParsedColumn, ParsedTable
from kerncost.formats.readers.tables.parameters import parameter_label
from kerncost.model.workloads import Better

_DIRECTIONS: dict[str, Better | None] = {
    **dict.fromkeys(["higher", "high", "more", "hib", "higher is better"], "higher"),
    **dict.fromkeys(["lower", "low", "less", "lib", "lower is better"], "lower"),
    "": None,
}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class RowLabels:
    """Reads the names, unit, direction and round of a table's rows, once its columns have their roles."""

    def __init__(self, file: ResultFile, table: ParsedTable) -> None:
        self._file = file
        self._lines = table.lines
        self._is_export = table.is_export
        self._columns = {column.role: table.with_role(column.role) for column in table.columns}
        # Both by column: the first spelling of each folded name, and the name that each cell stands for.
        self._first_spellings: dict[tuple[int, str], str] = {}
        self._names: dict[tuple[int, str], str] = {}
        self._round_numbers: dict[str, int] = {}

    def name(self, column: ParsedColumn, row: int) -> str:
        """Returns the name in a cell, as the column first spelt it. Case and blanks do not make another name."""
        if not (text := column.cells[row]):
            raise self._file.error(self._lines[row], f"column {column.label} is empty. Fill it in on every row.")
        if self._is_export:
            return text
        if (column.index, text) not in self._names:
            # A guessed letter may be any other, so it is not compared with its look-alikes.
            if self._file.guessed_encoding:
                plain = text.encode().lower().decode()
            else:
                plain = unicodedata.normalize("NFKC", text).casefold()
            key = (column.index, " ".join(plain.split()).removesuffix("."))
            self._names[column.index, text] = first = self._first_spellings.setdefault(key, text)
            if first != text:
                self._file.warn("spelling", f"line {self._lines[row]}: {text!r} is taken for {first!r}")
        return self._names[column.index, text]

    def text(self, role: str, row: int) -> str:
        """Returns a row's cells in the columns of one role, joined into a name; "" if no column has the role."""
        if role not in self._columns:
            return ""
        columns = self._columns[role]
        if role == "config" and len(columns) > 1:
            # As in "pti=on,smt=off".
            settings = ["_".join(column.title.split()) or f"column{column.index + 1}" for column in columns]
            return ",".join(f"{key}={self.name(column, row)}" for key, column in zip(settings, columns, strict=True))
        if role == "parameter":
            return " ".join(parameter_label(column, self.name(column, row)) for column in columns)
        if role in ("config", "workload", "metric", "target"):
            return " ".join(self.name(column, row) for column in columns)
        return " ".join(column.cells[row] for column in columns)

    def workload(self, row: int) -> str:
        """Returns a row's workload with its parameters, as in "select threads=8"."""
        return f"{self.text('workload', row)} {self.text('parameter', row)}".strip()

    def unit(self, row: int) -> str:
        """Returns the unit that a row names, or "" if it names none."""
        return units.spelling(self.text("unit", row))

    def better(self, row: int) -> Better | None:
        """Returns which way a row says is better, or None."""
        if (word := self.text("better", row).lower()) not in _DIRECTIONS:
            raise self._file.error(self._lines[row], f"{word[:40]!r} is neither higher nor lower")
        return _DIRECTIONS[word]

    def boolean(self, role: str, row: int, default: bool) -> bool:
        """Returns a row's true or false in the column of this role; `default` if there is no such column."""
        if (word := self.text(role, row).lower()) not in _BOOLEANS:
            raise self._file.error(self._lines[row], f"{word[:40]!r} is neither true nor false")
        return _BOOLEANS[word] if role in self._columns else default

    def round(self, row: int) -> int | None:
        """Returns a row's round, or None. Labels that are not numbers are numbered apart from those that are."""
        if not (label := self.text("round", row)):
            return None
        if label.isascii() and label.isdigit() and len(label) < 9:
            return int(label)
        return self._round_numbers.setdefault(label, 10**9 + len(self._round_numbers))

    def margin(self, row: int) -> float | None:
        """Returns a row's margin in percent, or None."""
        text = self.text("margin", row)
        return abs(self._file.parse_number(text.replace(",", "."), self._lines[row])) if text else None
