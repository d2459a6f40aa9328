"""What the cells of a row say about its values."""

import unicodedata

from kerncost.formats import units
from kerncost.formats.readers.reading import Reading
from kerncost.formats.readers.tables.columns import Column, ParsedTable
from kerncost.formats.readers.tables.parameters import parameter_label
from kerncost.model.workloads import Better

_DIRECTIONS: dict[str, Better | None] = {
    **dict.fromkeys(["higher", "high", "more", "hib", "higher is better"], "higher"),
    **dict.fromkeys(["lower", "low", "less", "lib", "lower is better"], "lower"),
    "": None,
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class Labels:
    """Reads the names, unit, direction and round of a table's rows, once its columns have their roles."""

    def __init__(self, reading: Reading, table: ParsedTable) -> None:
        self._reading, self._lines, self._is_export = reading, table.lines, table.is_export
        self._columns = {column.role: table.having(column.role) for column in table.columns}
        self._spellings: dict[tuple[int, str], str] = {}
        self._meanings: dict[tuple[int, str], str] = {}
        self._round_numbers: dict[str, int] = {}

    def name(self, column: Column, row: int) -> str:
        """A cell that names something, in its first spelling."""
        if not (text := column.cells[row]):
            raise self._reading.refusal(self._lines[row], f"column {column.label} is empty. Fill it in on every row.")
        if self._is_export:
            return text
        if (column.index, text) not in self._meanings:
            # A guessed letter may be any other, so it is not compared with its look-alikes.
            plain = text.encode().lower().decode() if self._reading.guessed_encoding else _folded(text)
            key = (column.index, " ".join(plain.split()).removesuffix("."))
            self._meanings[column.index, text] = first = self._spellings.setdefault(key, text)
            if first != text:
                self._reading.note("spelling", f"line {self._lines[row]}: {text!r} is taken for {first!r}")
        return self._meanings[column.index, text]

    def text(self, role: str, row: int) -> str:
        if role not in self._columns:
            return ""
        columns = self._columns[role]
        if role == "config" and len(columns) > 1:
            return ",".join(
                f"{'_'.join(column.title.split()) or f'column{column.index + 1}'}={self.name(column, row)}"
                for column in columns
            )
        if role == "parameter":
            return " ".join(parameter_label(column, self.name(column, row)) for column in columns)
        if role in ("config", "workload", "metric", "target"):
            return " ".join(self.name(column, row) for column in columns)
        return " ".join(column.cells[row] for column in columns)

    def workload(self, row: int) -> str:
        """With its parameters, as in "select threads=8"."""
        return f"{self.text('workload', row)} {self.text('parameter', row)}".strip()

    def unit(self, row: int) -> str:
        return units.spelling(self.text("unit", row))

    def better(self, row: int) -> Better | None:
        if (word := self.text("better", row).lower()) not in _DIRECTIONS:
            raise self._reading.refusal(self._lines[row], f"{word[:40]!r} is neither higher nor lower")
        return _DIRECTIONS[word]

    def truth(self, role: str, row: int, default: bool) -> bool:
        if (word := self.text(role, row).lower()) not in _TRUTHS:
            raise self._reading.refusal(self._lines[row], f"{word[:40]!r} is neither true nor false")
        return _TRUTHS[word] if role in self._columns else default

    def round(self, row: int) -> int | None:
        if not (label := self.text("round", row)):
            return None
        if label.isascii() and label.isdigit() and len(label) < 9:
            return int(label)
        return self._round_numbers.setdefault(label, 10**9 + len(self._round_numbers))

    def margin(self, row: int) -> float | None:
        text = self.text("margin", row)
        return abs(self._reading.number(text.replace(",", "."), self._lines[row])) if text else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
