"""Tells a column of parameters, such as numbers of threads, from a column of measurements.

Rows with different parameters are no repeats. Where the title does not say what a column is, its values show whether
somebody chose them: they recur under every config, or they are round numbers in order.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from kerncost.formats import units
from kerncost.formats.readers.numbers import is_number
from kerncost.formats.readers.tables.columns import ParsedColumn, rough_value
from kerncost.formats.readers.tables.titles import names_parameter, names_repeat_number, names_revision, names_size

# Repeats of a measurement seldom lie so many times apart, and the ends of a parameter's range nearly always do.
_WIDE_RATIO = 2
# Less will do where every config or revision has exactly the same levels.
_RATIO_OF_EXACT_LEVELS = 1.25
_ROWS_TO_JUDGE_BY = 200
# Smaller sizes recur, and are powers of two, by chance.
_SMALLEST_BLOCK = 16


def _is_round(value: float) -> bool:
    """True if it is a number that people choose: 1, 2, 4, 10, 12, 16, 24, 25, 50, 96, 1000, 4096."""
    number = int(value)
    for prime in (2, 5):
        while number and number % prime == 0:
            number //= prime
    return number in (0, 1, 3)


def _is_sorted(values: Sequence[float]) -> bool:
    """True if the values ascend or descend."""
    return list(values) in (sorted(values), sorted(values, reverse=True))


def spans_widely(column: ParsedColumn, ratio: float = _WIDE_RATIO) -> bool:
    """True if the column's largest number is at least `ratio` times its smallest, and none is negative."""
    values = column.numbers
    return len(values) > 1 and min(values) >= 0 and max(values) >= ratio * min(values)


def has_equal_steps(column: ParsedColumn) -> bool:
    """True if the column's levels rise or fall by the same amount each time."""
    steps = {round(second - first, 9) for first, second in pairwise(column.numbers)}
    return len(column.numbers) > 2 and len(steps) == 1


def counts_from_one(column: ParsedColumn) -> bool:
    """True if the column's levels are 1, 2, 3 and so on, or start from 0."""
    values = sorted(column.numbers)
    return len(values) > 1 and any(values == list(range(start, start + len(values))) for start in (0, 1))


def is_repeat_number(column: ParsedColumn) -> bool:
    """True if the column's title and cells both show that it numbers the repeats."""
    return names_repeat_number(column.title) and counts_from_one(column)


def climbs(column: ParsedColumn) -> bool:
    """True if the column rises or falls through a wide range, as repeats do not."""
    fewest_levels = 3 if column.is_whole else 4
    is_balanced = len(set(column.counts.values())) == 1
    return len(column.numbers) >= fewest_levels and is_balanced and spans_widely(column) and _is_sorted(column.numbers)


def _resembles(column: ParsedColumn, other: ParsedColumn) -> bool:
    """True if two columns are of like size row by row, as two configs of one workload are."""
    rows = zip(column.cells[:_ROWS_TO_JUDGE_BY], other.cells, strict=False)
    pairs = ((rough_value(first), rough_value(second)) for first, second in rows)
    return all(1 / _WIDE_RATIO < first / second < _WIDE_RATIO for first, second in pairs if first and second)


def resembles_another(column: ParsedColumn, columns: Sequence[ParsedColumn]) -> bool:
    """True if the column is of like size to one of the others."""
    return any(_resembles(column, other) for other in columns if other is not column)


def looks_chosen(column: ParsedColumn) -> bool:
    """True if the column holds round numbers in order, or levels that all have the same number of repeats."""
    values = column.numbers
    repeats = set(column.counts.values())
    if len(values) < 2 or "" in column.counts:
        return False
    is_wide_and_whole = column.is_whole and spans_widely(column)
    if len(repeats) == 1 and min(repeats) > 1 and _recurs_regularly(column):
        return min(repeats) > 2 or len(values) > 2 or (is_wide_and_whole and min(values) > 0)
    if not is_wide_and_whole or len(values) < 3:
        return False
    if has_equal_steps(column):
        return len(values) > 3
    are_powers_of_two = all(int(value).bit_count() == 1 for value in values)
    return are_powers_of_two or (_is_sorted(values) and all(map(_is_round, values)))


def _recurs_regularly(column: ParsedColumn) -> bool:
    """True if the column's levels stand in blocks of one length, as the loops of a script leave them."""
    cells = column.cells
    block = next(row for row, cell in enumerate(cells) if cell != cells[0])
    levels = list(column.counts)
    return all(cell == levels[row // block % len(levels)] for row, cell in enumerate(cells))


class RowGroups:
    """A table's rows, grouped by the columns that are known to label them, such as config or revision."""

    def __init__(self, labels: Sequence[ParsedColumn], row_count: int) -> None:
        self._labels = labels
        self._row_count = row_count

    @cached_property
    def _groups(self) -> list[list[int]]:
        """The indexes of the rows in each group."""
        if not self._labels:
            return [list(range(self._row_count))]
        groups: dict[tuple[str, ...], list[int]] = {}
        for row, key in enumerate(zip(*(column.cells for column in self._labels), strict=True)):
            groups.setdefault(key, []).append(row)
        return list(groups.values())

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def has_repeats(self) -> bool:
        """True if some rows have the same labels, and so would be pooled."""
        return len(self._groups) < self._row_count

    def are_split_by(self, column: ParsedColumn) -> bool:
        """True if the column differs between rows that have the same labels."""
        cells = column.cells
        return any(cells[row] != cells[group[0]] for group in self._groups for row in group)

    def are_crossed_with(self, column: ParsedColumn) -> bool:
        """True if the groups go through the same levels of the column, as in an experiment with two factors."""
        if len(self._groups) < 2 or len(column.counts) == self._row_count or not self.has_repeats:
            return False
        counts = [Counter(column.cells[row] for row in group) for group in self._groups]
        if not (varying := [count for count in counts if len(count) > 1]):
            return False
        usual_levels, groups_with_usual_levels = Counter(map(frozenset, varying)).most_common(1)[0]
        # On average, each level is in one and a half groups or more.
        if 2 * groups_with_usual_levels < len(varying) or 2 * sum(map(len, counts)) < 3 * len(column.counts):
            return False
        if not column.is_numeric or not all(map(is_number, column.levels)):
            return True
        # Coarse measurements, such as 10 and 11 ms, recur too, but not equally often.
        if all(count == counts[0] for count in counts):
            is_balanced = len(set(counts[0].values())) == 1
            is_spread = spans_widely(column, _RATIO_OF_EXACT_LEVELS) or names_revision(column.title)
            return is_spread and (is_balanced or (column.is_whole and spans_widely(column)))
        is_usual = groups_with_usual_levels > 1 or (
            len(counts) == 2 and all(count.keys() <= usual_levels for count in counts)
        )
        is_wide = column.is_whole and spans_widely(column) and min(column.numbers) > 0
        repeats = [number for count in counts for number in count.values()]
        # The levels must be repeated equally often, but for a few runs that failed.
        return is_usual and is_wide and 4 * repeats.count(max(repeats)) >= 3 * len(repeats)


def is_named_parameter(column: ParsedColumn, groups: RowGroups) -> bool:
    """True if the column's title names a parameter, and its values are not a measurement of that name."""
    is_size = names_size(column.name)
    if not (is_size or names_parameter(column.name)) or len(column.counts) < 2:
        return False
    if not all(map(is_number, column.levels)):
        # Such as 512, 4k and 64k.
        return not is_size or groups.are_split_by(column)
    if is_size and max(column.numbers, default=0) < _SMALLEST_BLOCK:
        return False
    if groups.are_crossed_with(column):
        return True
    if not column.is_whole:
        return False
    if len(groups) == 1:
        return spans_widely(column) or has_equal_steps(column) or looks_chosen(column)
    if is_size:
        are_powers_of_two = all(value >= _SMALLEST_BLOCK and int(value).bit_count() == 1 for value in column.numbers)
        return are_powers_of_two and groups.are_split_by(column)
    levels_recur = 2 * len(column.counts) <= len(column.cells)
    return spans_widely(column) and (levels_recur or has_equal_steps(column) or all(map(_is_round, column.numbers)))


def parameter_label(column: ParsedColumn, cell: str) -> str:
    """Returns one level as it appears in a name, such as "threads=8", since a bare number would say nothing."""
    if not (column.is_numeric or names_parameter(column.name) or names_size(column.name)):
        return cell
    unit = column.name_and_unit[1]
    if not cell[-1:].isdigit() or not units.is_known(unit):
        unit = ""
    return f"{'_'.join(column.name.split())}={cell}{unit}"
