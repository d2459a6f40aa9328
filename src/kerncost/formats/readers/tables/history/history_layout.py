"""Gives each column of a table along a history its role: the revision, values, or the name of a series."""

import re
from collections.abc import Sequence

from kerncost.errors import InputError
from kerncost.formats.readers.result_file import ResultFile, format_first_few
from kerncost.formats.readers.tables import parameters
from kerncost.formats.readers.tables.columns import ParsedColumn, ParsedTable, apply_options
from kerncost.formats.readers.tables.history.revisions import have_an_order
from kerncost.formats.readers.tables.parameters import RowGroups
from kerncost.formats.readers.tables.titles import ROLE_BY_TITLE, names_date, names_parameter, names_revision

# The rows are split into a series for each level of a column with one of these roles.
SERIES_ROLES = ("workload", "config", "metric", "target", "group")
HISTORY_ROLES = ("value", "revision", *SERIES_ROLES, "unit", "better", "round", "ignore")
# The titles of numbers that describe a value, and are not a series themselves.
_STATISTIC_TITLE = re.compile(
    r"(min|max)(imum)?|std(dev)?|sd|dev(iation)?|err(or)?|n|count|run|repeat|round|trial|sample|index"
)
# A label that changes between revisions splits the table only if its levels have so many revisions on average.
_FEWEST_REVISIONS = 3


def parse_column_options(options: Sequence[str]) -> list[tuple[str, str]]:
    """Returns a role and a column for each --column, which is ROLE=NAME or the bare NAME of a column of values."""
    pairs = []
    for option in options:
        role, _, name = option.partition("=")
        pairs.append((role, name) if name and role in HISTORY_ROLES else ("value", option))
    return pairs


def _could_hold_revisions(column: ParsedColumn) -> bool:
    """True if the column holds names, or numbers that stand in some order."""
    return not column.is_numeric or have_an_order(list(column.levels))


def _revision_column(file: ResultFile, table: ParsedTable) -> ParsedColumn | None:
    """Returns the first column, unless the titles show that another holds the revisions; None for bare values."""
    unassigned = [column for column in table.unassigned if any(column.cells) or column.title]
    if len(unassigned) + len(table.with_role("value")) < 2 or not unassigned:
        return None
    first, *others = unassigned
    titled = [column for column in others if names_revision(column.title) and _could_hold_revisions(column)]
    titled = titled or [column for column in others if column.key == "config" and table.is_export]
    has_role = first.key in ROLE_BY_TITLE or names_parameter(first.name)
    if names_revision(first.title) and (len(first.counts) > 1 or not titled):
        return first
    if titled:
        best = max(titled, key=lambda column: len(column.counts))
        is_first = not has_role and _could_hold_revisions(first) and len(first.counts) >= len(best.counts)
        has_other_values = table.with_role("value") or any(column.is_numeric for column in others if column is not best)
        return first if is_first and has_other_values else best
    texts = [column for column in others if not column.is_numeric]
    if first.is_numeric and len(texts) == len(others) and not table.with_role("value"):
        raise file.error(
            None,
            f"only the first column has numbers. Put the revision first, or name it: {texts[0].option('revision')}",
        )
    # With a value column first, a column of numbers after it is no more likely the revision than another value.
    return first if first is table.columns[0] or _could_hold_revisions(first) else None


def _apply_titles(table: ParsedTable) -> None:
    """Assigns the roles that need no look at the other columns.

    Above numbers, "kernel" or "loop" may head a measurement.
    """
    for column in table.unassigned:
        role = ROLE_BY_TITLE.get(column.key)
        is_counter = role == "round" and (not column.is_numeric or (column.is_whole and min(column.numbers) <= 1))
        if not any(column.cells) and not column.title:
            column.role = "ignore"
        elif role in ("unit", "better", "ignore") and not column.numbers:
            column.role = role
        elif (is_counter or parameters.is_repeat_number(column)) and not _are_only_values(table, [column]):
            column.role = "round"
        elif table.is_export and role in ("primary", "margin", "interleaved"):
            column.role = "ignore"


def _are_only_values(table: ParsedTable, columns: list[ParsedColumn]) -> bool:
    """True if no values would be left without these columns."""
    others = (column for column in table.unassigned if column not in columns)
    return not table.with_role("value") and not any(column.numbers and column.is_numeric for column in others)


def _unknown_role_error(file: ResultFile, column: ParsedColumn) -> InputError:
    return file.error(
        None,
        f"column {column.label} tells rows of one revision apart. Say how with {column.option('ROLE')}: "
        "workload for a series of each, round for repeats, revision, value or ignore.",
    )


def _is_named_label(column: ParsedColumn, revisions: RowGroups) -> bool:
    """True if the column's title and cells show that each of its levels is a series."""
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


def _find_series_labels(file: ResultFile, table: ParsedTable) -> None:
    """Gives the role "workload" to the columns that split the table into series.

    Raises InputError for a column that tells rows of one revision apart in an unknown way.
    """

    def groups() -> RowGroups:
        return RowGroups(table.with_role("revision", *SERIES_ROLES), len(table.lines))

    revisions = RowGroups(table.with_role("revision"), len(table.lines))
    for column in table.unassigned:
        if _is_named_label(column, revisions) and not (column.is_numeric and _are_only_values(table, [column])):
            column.role = "workload"
    for column in table.unassigned:
        if not column.is_numeric and groups().are_split_by(column):
            is_crossed = groups().are_crossed_with(column) or revisions.are_crossed_with(column)
            if not is_crossed or names_revision(column.title):
                raise _unknown_role_error(file, column)
            column.role = "workload"
    labelled = groups()
    numeric = [column for column in table.unassigned if column.is_numeric]
    crossed = [column for column in numeric if labelled.are_crossed_with(column)]
    if crossed and not _are_only_values(table, crossed):
        raise _unknown_role_error(file, crossed[0])
    for column in numeric:
        has_few_levels = column.has_levels and parameters.spans_widely(column) and min(column.numbers) > 0
        if has_few_levels and not _are_only_values(table, [column]) and labelled.are_split_by(column):
            file.warn(
                "doubtful",
                f"rows that differ in column {column.label} are taken for repeats. If it is a parameter, say so with "
                f"{column.option('workload')}",
            )


def _choose_values(file: ResultFile, table: ParsedTable) -> None:
    """Gives the role "value" to the remaining columns of numbers, and warns of the columns that are left out."""
    unassigned = table.unassigned
    numeric = [column for column in unassigned if column.is_numeric and column.numbers]
    descriptive = [
        column for column in numeric if _STATISTIC_TITLE.fullmatch(column.title.lower()) or names_date(column.title)
    ]
    measured = [column for column in numeric if column not in descriptive]
    for column in measured or numeric or unassigned[:1]:
        column.role = "value"
    if left_out := [column.title or str(column.index + 1) for column in table.unassigned]:
        file.warn("ignored", f"column {format_first_few(left_out)} is left out; --column names the values")


def find_revisions(file: ResultFile, table: ParsedTable) -> list[ParsedColumn]:
    """Applies --column, and marks and returns the columns that name the revision."""
    apply_options(file, table.columns, HISTORY_ROLES)
    if not table.with_role("revision") and (column := _revision_column(file, table)):
        column.role = "revision"
    return table.with_role("revision")


def assign_history_roles(file: ResultFile, table: ParsedTable) -> None:
    """Sets the role of every other column that is used. `find_revisions` must have run first."""
    _apply_titles(table)
    if table.with_role("revision"):
        _find_series_labels(file, table)
    if not table.with_role("value"):
        _choose_values(file, table)
    elif varying := [column.label for column in table.unassigned if not column.is_numeric and column.has_levels]:
        file.warn("ignored", f"column {format_first_few(varying)} is not used")
