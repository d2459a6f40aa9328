"""Finds the rows that sum up other rows, such as a sheet's totals and averages."""

import math
from dataclasses import replace

from kerncost.formats.readers.numbers import is_missing
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.columns import ParsedColumn, ParsedTable, rough_value
from kerncost.formats.readers.tables.titles import ROLE_BY_TITLE, letters_of, names_parameter, names_revision

_TOTALS_TEXT = (
    "total totals grandtotal subtotal overall average averages avg geomean geometricmean harmonicmean arithmeticmean "
    "stddev stdev standarddeviation variance summe gesamt mittelwert durchschnitt celkem průměr součet moyenne promedio"
)
_TOTALS = frozenset(_TOTALS_TEXT.split())
# A workload or a config may have such a name too.
_STATISTICS = frozenset(["sum", "mean", "median", "min", "max", "minimum", "maximum", "sd", "std"])
_SUMMARY_WORDS = _TOTALS | _STATISTICS
_LONGEST_LABEL = 60
# A row is more likely a sum than a coincidence if it equals the sum of so many.
_FEWEST_SUMMED = 3


def _summary_word(column: ParsedColumn, cell: str) -> str | None:
    """Returns the word in a label such as "Std. dev." or "Mean (ms)"; None if the label has no such word.

    Returns "subtotal" for a sheet's label such as "off Average".
    """
    if len(cell) > _LONGEST_LABEL or (" " not in cell and cell[-1:].isdigit()):
        return None
    label = cell.partition("(")[0]
    if (word := letters_of(label)) in _SUMMARY_WORDS and not any(map(str.isdigit, label)):
        return word
    for first, _, second in (cell.partition(" "), cell.rpartition(" ")):
        for word, rest in ((first, second), (second, first)):
            if rest and rest in column.counts and word.casefold().rstrip(":") in _SUMMARY_WORDS:
                return "subtotal"
    return None


def _rows_labelled(column: ParsedColumn, labels: set[str]) -> set[int]:
    """Returns the indexes of the rows that have one of the labels in this column."""
    if not labels:
        return set()
    return {row for row, cell in enumerate(column.cells) if cell in labels}


def _find_summary_rows(column: ParsedColumn, holds_revisions: bool) -> tuple[set[int], set[int]]:
    """Returns the rows that this column surely marks as summaries, and those that it may mark so."""
    role = ROLE_BY_TITLE.get(column.key)
    words = {cell: word for cell in column.counts if (word := _summary_word(column, cell))}
    if not words or len(words) == len(column.counts) or role in ("unit", "metric"):
        return set(), set()
    others = {cell: count for cell, count in column.counts.items() if cell not in words}
    without_words = ParsedColumn(column.index, column.title, [cell for cell in others if not is_missing(cell)])
    rarest = min(others.values())
    last_other = next(row for row in reversed(range(len(column.cells))) if column.cells[row] in others)
    closing_labels = set(column.cells[last_other + 1 :])

    def is_summary(cell: str) -> bool:
        count = column.counts[cell]
        word = words[cell]
        if word in ("min", "max") and role != "round" and (names_parameter(column.title) or count == rarest > 1):
            # As in 1, 2, 4 and max threads.
            return False
        if holds_revisions or role in ("round", "ignore") or without_words.is_numeric or word == "subtotal":
            return True
        return count < rarest or (count == 1 and (word in _TOTALS or cell in closing_labels))

    sure = {cell for cell in words if is_summary(cell)}
    return _rows_labelled(column, sure), _rows_labelled(column, words.keys() - sure)


def _is_sum_of_the_rest(column: ParsedColumn) -> bool:
    """True if the column's last cell is the sum of the cells above it."""
    last = rough_value(column.cells[-1])
    first = rough_value(column.cells[0])
    # Most columns are ruled out here, before all their cells are parsed.
    if not last or not first or last < 2 * first:
        return False
    values = [value for cell in column.cells[:-1] if (value := rough_value(cell)) is not None]
    return len(values) >= _FEWEST_SUMMED and math.isclose(sum(values), last, rel_tol=1e-4)


def without_summaries(file: ResultFile, table: ParsedTable, *, is_history: bool) -> ParsedTable:
    """Returns the table without its summary rows, wherever they stand, and warns of them."""
    summaries: set[int] = set()
    doubtful: set[int] = set()
    # Every name in an export is meant, so there only the round can mark a summary.
    columns = [column for column in table.columns if column.key == "round"] if table.is_export else table.columns
    for column in columns:
        sure, possible = _find_summary_rows(column, holds_revisions=is_history and names_revision(column.title))
        summaries |= sure
        doubtful |= possible
    # A total may have no label at all.
    if all(column.is_numeric and _is_sum_of_the_rest(column) for column in table.columns if column.cells[-1]):
        summaries.add(len(table.lines) - 1)
    doubtful_lines = [table.lines[row] for row in sorted(doubtful - summaries)]
    file.warn_of_lines("doubtful", doubtful_lines, "is read as a measurement. If it sums up others, delete it")
    if not summaries:
        return table
    file.warn_of_lines("ignored", [table.lines[row] for row in sorted(summaries)], "is taken for a summary")
    kept = [row for row in range(len(table.lines)) if row not in summaries]
    shortened = [replace(column, cells=[column.cells[row] for row in kept]) for column in table.columns]
    return ParsedTable(shortened, [table.lines[row] for row in kept], table.delimiter)
