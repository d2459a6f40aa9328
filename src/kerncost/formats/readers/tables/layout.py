"""Gives each column of a table of configs its role: value, config, workload, round and so on."""

import re
from typing import Literal

from kerncost.errors import InputError
from kerncost.formats.readers.result_file import ResultFile, format_first_few
from kerncost.formats.readers.tables import parameters
from kerncost.formats.readers.tables.columns import MOST_LEVELS, ParsedColumn, ParsedTable, apply_options
from kerncost.formats.readers.tables.parameters import RowGroups
from kerncost.formats.readers.tables.titles import (
    ROLE_BY_TITLE,
    ROLES,
    names_date,
    names_derived_figure,
    names_parameter,
    names_revision,
    names_size,
)

# What several columns of values stand for.
ValueColumnKind = Literal["configs", "metrics", "repeats"]

# The roles whose cells decide which series a value joins. A parameter is a part of the workload's name.
LABEL_ROLES = ("config", "workload", "parameter", "metric", "target", "group")
# Taken for the value if no column is named `value`.
_LIKELY_VALUES = ("mean", "average", "avg", "result", "score")
_REPEAT = re.compile(r"(run|round|repeat|rep|trial|sample|iteration)[ _#-]*\d+")


def _without_derived(columns: list[ParsedColumn]) -> list[ParsedColumn]:
    """Returns the columns of a wide table that are configs, without those such as their ratio."""
    measured = [column for column in columns if not names_derived_figure(column.title)]
    if len(measured) < 2:
        return columns
    # A config may be named "delta" too.
    return [column for column in columns if column in measured or parameters.resembles_another(column, measured)]


def _row_groups(table: ParsedTable, without: ParsedColumn | None = None) -> RowGroups:
    """Returns the rows, grouped by the columns of labels and of text, except `without`."""
    labels = table.with_role(*LABEL_ROLES) + [column for column in table.unassigned if not column.is_numeric]
    return RowGroups([column for column in labels if column is not without], len(table.lines))


def _unknown_role_error(file: ResultFile, column: ParsedColumn, verb: str = "tells") -> InputError:
    roles = "workload, config, target, round, value or ignore"
    return file.error(None, f"column {column.label} {verb} rows apart. Say how with {column.option('ROLE')}: {roles}.")


def _apply_titles(table: ParsedTable) -> None:
    """Assigns the roles that titles imply, and finds a column that numbers the repeats."""
    columns = table.columns
    taken = {column.role for column in columns} - {"ignore"}
    for column in table.unassigned:
        role = ROLE_BY_TITLE.get(column.key)
        # In "base,test" and "cpu,memory" these words head measurements.
        is_measurement = role in ("workload", "target", "metric", "group") and column.is_measurement
        if role not in taken and not is_measurement:
            column.role = role
        if not column.role and not column.title and not any(column.cells):
            column.role = "ignore"
    for column in table.unassigned:
        is_index = not column.title and any(other.title for other in columns) and column.counts_rows
        if is_index or (parameters.is_repeat_number(column) and len(table.unassigned) > 1):
            column.role = "ignore" if table.with_role("round") else "round"


def _are_only_values(table: ParsedTable, columns: list[ParsedColumn]) -> bool:
    """True if no values would be left without these columns."""
    others = (column for column in table.unassigned if column not in columns)
    return not table.with_role("value") and not any(column.is_numeric for column in others)


def _find_named_parameters(table: ParsedTable) -> None:
    """Gives the role "parameter" to columns with titles such as "threads", if their values agree."""
    titled = [column for column in table.unassigned if names_parameter(column.name) or names_size(column.name)]
    named = [column for column in titled if parameters.is_named_parameter(column, _row_groups(table, without=column))]
    if _are_only_values(table, named):
        # As in "tasks,processes,threads": only the first may be a parameter.
        named = [column for column in named[:-1] if parameters.looks_chosen(column)][:1]
    configs = table.with_role("config")
    for column in named:
        # One that has a single level under each config only describes the configs.
        if configs and not RowGroups(configs, len(table.lines)).are_split_by(column):
            column.role = "unused"
        else:
            column.role = "parameter"


def _set_aside_dates_and_constants(table: ParsedTable) -> None:
    """Marks as unused the numbers that only say when or how all rows were measured."""
    dates = [column for column in table.unassigned if names_date(column.title) and column.is_measurement]
    named = [column for column in table.unassigned if names_parameter(column.name)]
    unused = dates + [column for column in named if len(column.counts) == 1 and column.is_whole]
    if not _are_only_values(table, unused):
        for column in unused:
            column.role = "unused"


def _find_unnamed_parameters(table: ParsedTable) -> list[ParsedColumn]:
    """Returns the columns of numbers that tell rows apart, though their titles do not say how."""
    groups = _row_groups(table)
    numeric = [column for column in table.unassigned if column.is_numeric]
    if not groups.has_repeats or len(numeric) + len(table.with_role("value")) < 2:
        return []

    climbing = [column for column in [*numeric, *table.with_role("value")] if parameters.climbs(column)]

    def tells_rows_apart(column: ParsedColumn) -> bool:
        if groups.are_crossed_with(column):
            return True
        moves_the_rest = column.is_whole and parameters.climbs(column) and len(climbing) > 1
        if not (moves_the_rest or parameters.looks_chosen(column)) or not groups.are_split_by(column):
            return False
        return bool(table.with_role("value")) or not parameters.resembles_another(column, numeric)

    candidates = [column for column in numeric if tells_rows_apart(column)]
    return [] if _are_only_values(table, candidates) else candidates


def _choose_values(file: ResultFile, table: ParsedTable, unnamed_parameters: list[ParsedColumn]) -> ValueColumnKind:
    """Marks the columns of values in a table that names none, and returns what they stand for."""
    numeric = [column for column in table.unassigned if column.is_numeric]
    has_config = bool(table.with_role("config"))
    rows_are_labelled = has_config or len(numeric) < len(table.unassigned) or bool(table.with_role("parameter"))
    if not numeric:
        raise file.error(None, "no column holds numbers. Name one with --column value=NAME.")
    if len(numeric) > 1 and not any(column.title for column in numeric) and not file.options.wide:
        fixes = "--column value=N to read one, or --wide to take each for a config"
        raise file.error(None, f"it has {len(numeric)} columns of numbers and no header. Use {fixes}.")
    numeric = [column for column in numeric if column not in unnamed_parameters]
    repeats = [column for column in numeric if _REPEAT.fullmatch(column.key)]
    likely = [column for column in numeric if column.key in _LIKELY_VALUES and rows_are_labelled][:1]
    values_are: ValueColumnKind = "metrics"
    if repeats and rows_are_labelled and not file.options.wide:
        chosen = repeats
        values_are = "repeats"
    elif file.options.wide or not (likely or has_config or len(numeric) == 1):
        chosen = _without_derived(numeric)
        values_are = "configs"
    else:
        chosen = likely or [column for column in numeric[:-1] if not column.has_levels] + numeric[-1:]
    for column in chosen:
        column.role = "value"
    return values_are


def _check_values(file: ResultFile, table: ParsedTable, values_are: ValueColumnKind) -> None:
    """Refuses or warns of a value column that may be a parameter after all."""
    values = table.with_role("value")
    if len(values) < 2 or values_are == "repeats":
        return
    if values_are == "configs" and len(values) > 2:
        for column in values:
            is_named = column.is_whole and (names_parameter(column.name) or names_size(column.name))
            if is_named and not parameters.resembles_another(column, values):
                raise _unknown_role_error(file, column, "may tell")
    climbing = [column for column in values if column.counts_rows or parameters.climbs(column)]
    if climbing and len(_row_groups(table)) == 1:
        column = min(climbing, key=lambda column: max(column.numbers))
        file.warn(
            "doubtful",
            f"column {column.label} is in order, as repeats are not. If it only counts the rows, say so with "
            f"{column.option('round')}; if it is a parameter, with {column.option('workload')}",
        )


def _guess_configs(file: ResultFile, table: ParsedTable, unnamed_parameters: list[ParsedColumn]) -> None:
    """Gives the role "config" to whatever sorts the rows into kinds, in a table that has no such column."""
    values = table.with_role("value")
    are_values_sure = bool(file.options.columns) or values[0].key in ("value", *_LIKELY_VALUES)

    def names_configs(column: ParsedColumn) -> bool:
        if column not in unnamed_parameters:
            return column.has_levels or not column.is_numeric
        # Else it might as well be the first config of a wide table.
        return min(column.counts.values()) > 1 and (are_values_sure or names_revision(column.title))

    guessed = list(filter(names_configs, table.unassigned)) or table.with_role("group")
    if not guessed and len(table.with_role(*LABEL_ROLES)) == 1:
        guessed = [column for column in table.with_role("parameter") if column.has_levels]
    for column in guessed:
        column.role = "config"
        file.role = "configs"


def _assign_remaining(
    file: ResultFile, table: ParsedTable, values_are: ValueColumnKind, unnamed_parameters: list[ParsedColumn]
) -> None:
    """Assigns the columns that are left, or warns that they are unused.

    Raises InputError for one that tells rows apart in an unknown way, since ignoring it would pool unlike things.
    """
    for column in unnamed_parameters:
        is_counter = parameters.has_equal_steps(column) and not column.has_levels
        # A long count, or a time of day, beside values that are known to be such.
        if is_counter and values_are != "configs" and (len(column.counts) > MOST_LEVELS or len(_row_groups(table)) < 2):
            column.role = "ignore"
            file.warn(
                "doubtful",
                f"column {column.label} is taken to count repeats. If it is a parameter, say so with "
                f"{column.option('workload')}",
            )
    if values_are == "configs":
        texts = [column for column in table.unassigned if not column.is_numeric]
        if texts and not table.with_role("workload"):
            max(texts, key=lambda column: column.has_levels).role = "workload"
    elif not table.with_role("config"):
        _guess_configs(file, table, unnamed_parameters)
    for column in table.unassigned:
        if column.has_levels or column in unnamed_parameters:
            raise _unknown_role_error(file, column)
    if unused := [column.label for column in table.with_role(None, "unused")]:
        file.warn("ignored", f"column {format_first_few(unused)} is not used")


def assign_roles(file: ResultFile, table: ParsedTable) -> ValueColumnKind:
    """Sets the role of every column that is used, and returns what the columns of values stand for."""
    apply_options(file, table.columns, ROLES)
    _apply_titles(table)
    _set_aside_dates_and_constants(table)
    _find_named_parameters(table)
    unnamed_parameters = _find_unnamed_parameters(table)
    values_are: ValueColumnKind = "configs" if file.options.wide else "metrics"
    if not table.with_role("value"):
        values_are = _choose_values(file, table, unnamed_parameters)
        _assign_remaining(file, table, values_are, unnamed_parameters)
        _check_values(file, table, values_are)
    else:
        _assign_remaining(file, table, values_are, unnamed_parameters)
    if values_are == "configs" and (configs := table.with_role("config")):
        raise file.error(None, f"with --wide each column is a config, but {configs[0].label} names configs too")
    return values_are
