"""Gives each column of a table along a history its role: the revision, values, or the name of a series."""

import re
from collections.abc import Sequence

from kerncost.errors import InputError
from kerncost.formats.readers.reading import Reading, some_of
from kerncost.formats.readers.tables import parameters
from kerncost.formats.readers.tables.columns import Column, ParsedTable, apply_options
from kerncost.formats.readers.tables.parameters import RowGroups
from kerncost.formats.readers.tables.revisions import have_an_order
from kerncost.formats.readers.tables.titles import ROLE_BY_TITLE, names_date, names_parameter, names_revision

# The rows are split into a series for each level of a column with one of these roles.
SERIES_ROLES = ("workload", "config", "metric", "target", "group")
HISTORY_ROLES = ("value", "revision", *SERIES_ROLES, "unit", "better", "round", "ignore")
# What stands beside a value, and is no series of its own.
_BESIDE = re.compile(r"(min|max)(imum)?|std(dev)?|sd|dev(iation)?|err(or)?|n|count|run|repeat|round|trial|sample|index")
# A label that changes between revisions splits the table only if its levels have so many revisions on average.
_FEWEST_REVISIONS = 3


def column_options(given: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs of a role and a column, from ROLE=NAME or from the bare NAME of a column of values."""
    parts = [(text, *text.partition("=")) for text in given]
    return [(role, name) if name and role in HISTORY_ROLES else ("value", text) for text, role, _, name in parts]


def _could_hold_revisions(column: Column) -> bool:
    return not column.is_numeric or have_an_order(list(column.levels))


def _revision_column(reading: Reading, table: ParsedTable) -> Column | None:
    """The first column, unless the titles show that another holds the revisions. None for a file of bare values."""
    free = [column for column in table.having(None) if any(column.cells) or column.title]
    if len(free) + len(table.having("value")) < 2 or not free:
        return None
    first, *others = free
    titled = [column for column in others if names_revision(column.title) and _could_hold_revisions(column)]
    titled = titled or [column for column in others if column.key == "config" and table.is_export]
    has_role = first.key in ROLE_BY_TITLE or names_parameter(first.name)
    if names_revision(first.title) and (len(first.counts) > 1 or not titled):
        return first
    if titled:
        best = max(titled, key=lambda column: len(column.counts))
        is_first = not has_role and _could_hold_revisions(first) and len(first.counts) >= len(best.counts)
        has_other_values = table.having("value") or any(column.is_numeric for column in others if column is not best)
        return first if is_first and has_other_values else best
    texts = [column for column in others if not column.is_numeric]
    if first.is_numeric and len(texts) == len(others) and not table.having("value"):
        raise reading.refusal(
            None,
            f"only the first column has numbers. Put the revision first, or name it: {texts[0].option('revision')}",
        )
    # With a value column first, a column of numbers after it is no more likely the revision than another value.
    return first if first is table.columns[0] or _could_hold_revisions(first) else None


def _apply_titles(table: ParsedTable) -> None:
    """The roles that need no look at the other columns. Above numbers, "kernel" or "loop" may head a measurement."""
    for column in table.having(None):
        role = ROLE_BY_TITLE.get(column.key)
        is_counter = role == "round" and (not column.is_numeric or (column.is_whole and min(column.numbers) <= 1))
        if not any(column.cells) and not column.title:
            column.role = "ignore"
        elif role in ("unit", "better", "ignore") and not column.numbers:
            column.role = role
        elif (is_counter or parameters.is_repeat_number(column)) and not _are_all_values(table, [column]):
            column.role = "round"
        elif table.is_export and role in ("primary", "margin", "interleaved"):
            column.role = "ignore"


def _are_all_values(table: ParsedTable, columns: list[Column]) -> bool:
    """Whether no values would be left without these columns."""
    others = (column for column in table.having(None) if column not in columns)
    return not table.having("value") and not any(column.numbers and column.is_numeric for column in others)


def _unknown_role(reading: Reading, column: Column) -> InputError:
    return reading.refusal(
        None,
        f"column {column.label} tells rows of one revision apart. Say how with {column.option('ROLE')}: "
        "workload for a series of each, round for repeats, revision, value or ignore.",
    )


def _is_named_label(column: Column, revisions: RowGroups) -> bool:
    """Whether its title and cells show that each of its levels is a series."""
    if len(column.counts) < 2:
        return False
    has_role = ROLE_BY_TITLE.get(column.key) in SERIES_ROLES and not names_revision(column.title)
    is_label = has_role and (not column.is_numeric or revisions.are_crossed_with(column))
    if names_revision(column.title) and not names_date(column.title):
        # Such as two kernels that are measured every night.
        return revisions.are_crossed_with(column) and _could_hold_revisions(column)
    if not (is_label or parameters.is_named_parameter(column, revisions)):
        return False
    return revisions.are_split_by(column) or len(column.counts) * _FEWEST_REVISIONS <= len(revisions)


def _find_series_labels(reading: Reading, table: ParsedTable) -> None:
    def groups() -> RowGroups:
        return RowGroups(table.having("revision", *SERIES_ROLES), len(table.lines))

    revisions = RowGroups(table.having("revision"), len(table.lines))
    named = [column for column in table.having(None) if _is_named_label(column, revisions)]
    for column in named:
        if not (column.is_numeric and _are_all_values(table, [column])):
            column.role = "workload"
    for column in table.having(None):
        if not column.is_numeric and groups().are_split_by(column):
            is_crossed = groups().are_crossed_with(column) or revisions.are_crossed_with(column)
            if not is_crossed or names_revision(column.title):
                raise _unknown_role(reading, column)
            column.role = "workload"
    labelled = groups()
    numeric = [column for column in table.having(None) if column.is_numeric]
    crossed = [column for column in numeric if labelled.are_crossed_with(column)]
    if crossed and not _are_all_values(table, crossed):
        raise _unknown_role(reading, crossed[0])
    for column in numeric:
        has_few_levels = column.has_levels and parameters.spans_widely(column) and min(column.numbers) > 0
        if has_few_levels and not _are_all_values(table, [column]) and labelled.are_split_by(column):
            reading.note(
                "doubtful",
                f"rows that differ in column {column.label} are taken for repeats. If it is a parameter, say so with "
                f"{column.option('workload')}",
            )


def _choose_values(reading: Reading, table: ParsedTable) -> None:
    free = table.having(None)
    numeric = [column for column in free if column.is_numeric and column.numbers]
    beside = [column for column in numeric if _BESIDE.fullmatch(column.title.lower()) or names_date(column.title)]
    chosen = [column for column in numeric if column not in beside] or numeric or free[:1]
    for column in chosen:
        column.role = "value"
    if left_out := [column.title or str(column.index + 1) for column in table.having(None)]:
        reading.note("ignored", f"column {some_of(left_out)} is left out; --column names the values")


def find_revisions(reading: Reading, table: ParsedTable) -> list[Column]:
    """Applies --column, and marks and returns the columns that name the revision."""
    apply_options(reading, table.columns, HISTORY_ROLES)
    if not table.having("revision") and (column := _revision_column(reading, table)):
        column.role = "revision"
    return table.having("revision")


def assign_history_roles(reading: Reading, table: ParsedTable) -> None:
    """Sets the role of every column that is used, once `find_revisions` has."""
    _apply_titles(table)
    if table.having("revision"):
        _find_series_labels(reading, table)
    if not table.having("value"):
        _choose_values(reading, table)
    elif varying := [column.label for column in table.having(None) if not column.is_numeric and column.has_levels]:
        reading.note("ignored", f"column {some_of(varying)} is not used")
