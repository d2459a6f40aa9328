"""Gives each column of a table of configs its role."""

import re
from dataclasses import dataclass
from typing import Literal

from kerncost.errors import InputError
from kerncost.formats.readers.reading import Reading, some_of
from kerncost.formats.readers.tables import parameters
from kerncost.formats.readers.tables.columns import MOST_LEVELS, Column, ParsedTable, apply_options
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

# What tells several value columns apart.
ValuesAre = Literal["configs", "metrics", "repeats"]

# The roles whose cells decide which series a value joins. A parameter is a part of the workload's name.
LABEL_ROLES = ("config", "workload", "parameter", "metric", "target", "group")
# Taken for the value if no column is named `value`.
_LIKELY_VALUES = ("mean", "average", "avg", "result", "score")
_REPEAT = re.compile(r"(run|round|repeat|rep|trial|sample|iteration)[ _#-]*\d+")


def _without_derived(columns: list[Column]) -> list[Column]:
    """The configs of a wide table, without columns such as their ratio."""
    measured = [column for column in columns if not names_derived_figure(column.title)]
    if len(measured) < 2:
        return columns
    # A config may be named "delta" too.
    return [
        column
        for column in columns
        if not names_derived_figure(column.title) or any(parameters.resembles(column, other) for other in measured)
    ]


@dataclass
class _Layout:
    """The steps from titles and cells to roles."""

    reading: Reading
    table: ParsedTable

    def _free(self) -> list[Column]:
        return self.table.having(None)

    def _groups(self, without: Column | None = None) -> RowGroups:
        labels = [*self.table.having(*LABEL_ROLES), *(column for column in self._free() if not column.is_numeric)]
        return RowGroups([column for column in labels if column is not without], len(self.table.lines))

    def _unknown_role(self, column: Column, verb: str = "tells") -> InputError:
        roles = "workload, config, target, round, value or ignore"
        return self.reading.refusal(
            None, f"column {column.label} {verb} rows apart. Say how with {column.option('ROLE')}: {roles}."
        )

    def apply_titles(self) -> None:
        columns = self.table.columns
        taken = {column.role for column in columns} - {"ignore"}
        for column in self._free():
            role = ROLE_BY_TITLE.get(column.key)
            # In "base,test" and "cpu,memory" these words head measurements.
            is_measurement = role in ("workload", "target", "metric", "group") and column.is_measurement
            if role not in taken and not is_measurement:
                column.role = role
            if not column.role and not column.title and not any(column.cells):
                column.role = "ignore"
        for column in self._free():
            is_index = not column.title and any(other.title for other in columns) and column.counts_rows
            if is_index or (parameters.is_repeat_number(column) and len(self._free()) > 1):
                column.role = "ignore" if self.table.having("round") else "round"

    def _needs_for_values(self, columns: list[Column]) -> bool:
        """Whether no values would be left without these columns."""
        others = (column for column in self._free() if column not in columns)
        return not self.table.having("value") and not any(column.is_numeric for column in others)

    def find_named_parameters(self) -> None:
        titled = [column for column in self._free() if names_parameter(column.name) or names_size(column.name)]
        named = [column for column in titled if parameters.is_named_parameter(column, self._groups(column))]
        if self._needs_for_values(named):
            # As in "tasks,processes,threads": only the first may be a parameter.
            named = [column for column in named[:-1] if parameters.looks_chosen(column)][:1]
        configs = self.table.having("config")
        for column in named:
            # One that has a single level under each config only describes the configs.
            if configs and not RowGroups(configs, len(self.table.lines)).are_split_by(column):
                column.role = "unused"
            else:
                column.role = "parameter"

    def set_aside_circumstances(self) -> None:
        """Numbers that say when or how all rows were measured are no values."""
        dates = [column for column in self._free() if names_date(column.title) and column.is_measurement]
        named = [column for column in self._free() if names_parameter(column.name)]
        unused = dates + [column for column in named if len(column.counts) == 1 and column.is_whole]
        if not self._needs_for_values(unused):
            for column in unused:
                column.role = "unused"

    def find_unnamed_parameters(self) -> list[Column]:
        """The columns of numbers that tell rows apart, though their titles do not say how."""
        groups = self._groups()
        numeric = [column for column in self._free() if column.is_numeric]
        if not groups.has_repeats or len(numeric) + len(self.table.having("value")) < 2:
            return []

        climbing = [column for column in [*numeric, *self.table.having("value")] if parameters.climbs(column)]

        def tells_rows_apart(column: Column) -> bool:
            if groups.are_crossed_with(column):
                return True
            moves_the_rest = column.is_whole and parameters.climbs(column) and len(climbing) > 1
            if not (moves_the_rest or parameters.looks_chosen(column)) or not groups.are_split_by(column):
                return False
            others = (other for other in numeric if other is not column)
            return bool(self.table.having("value")) or not any(parameters.resembles(column, other) for other in others)

        found = [column for column in numeric if tells_rows_apart(column)]
        return [] if self._needs_for_values(found) else found

    def choose_values(self, suspects: list[Column]) -> ValuesAre:
        """Marks the value columns, where none is named."""
        reading, free = self.reading, self._free()
        numeric = [column for column in free if column.is_numeric]
        has_config = bool(self.table.having("config"))
        has_labels = has_config or len(numeric) < len(free)
        if not numeric:
            raise reading.refusal(None, "no column holds numbers. Name one with --column value=NAME.")
        if len(numeric) > 1 and not any(column.title for column in numeric) and not reading.options.wide:
            fixes = "--column value=N to read one, or --wide to take each for a config"
            raise reading.refusal(None, f"it has {len(numeric)} columns of numbers and no header. Use {fixes}.")
        numeric = [column for column in numeric if column not in suspects]
        repeats = [column for column in numeric if _REPEAT.fullmatch(column.key)]
        has_parameters = bool(self.table.having("parameter"))
        likely = [column for column in numeric if column.key in _LIKELY_VALUES and (has_labels or has_parameters)][:1]
        values_are: ValuesAre = "metrics"
        if repeats and (has_labels or has_parameters) and not reading.options.wide:
            chosen, values_are = repeats, "repeats"
        elif reading.options.wide or not (likely or has_config or len(numeric) == 1):
            chosen, values_are = _without_derived(numeric), "configs"
        else:
            chosen = likely or [column for column in numeric[:-1] if not column.has_levels] + numeric[-1:]
        for column in chosen:
            column.role = "value"
        return values_are

    def check_values(self, values_are: ValuesAre) -> None:
        """Refuses or warns of a value column that may be a parameter after all."""
        values = self.table.having("value")
        if len(values) < 2 or values_are == "repeats":
            return
        if values_are == "configs" and len(values) > 2:
            for column in values:
                is_named = column.is_whole and (names_parameter(column.name) or names_size(column.name))
                if is_named and not any(parameters.resembles(column, other) for other in values if other is not column):
                    raise self._unknown_role(column, "may tell")
        climbing = [column for column in values if column.counts_rows or parameters.climbs(column)]
        if climbing and len(self._groups()) == 1:
            column = min(climbing, key=lambda column: max(column.numbers))
            self.reading.note(
                "doubtful",
                f"column {column.label} is in order, as repeats are not. If it only counts the rows, say so with "
                f"{column.option('round')}; if it is a parameter, with {column.option('workload')}",
            )

    def _guess_configs(self, suspects: list[Column]) -> None:
        """Without a column of configs, whatever else sorts the rows into kinds names them."""
        values = self.table.having("value")
        are_values_sure = bool(self.reading.options.columns) or values[0].key in ("value", *_LIKELY_VALUES)

        def names_configs(column: Column) -> bool:
            if column not in suspects:
                return column.has_levels or not column.is_numeric
            # Else it might as well be the first config of a wide table.
            return min(column.counts.values()) > 1 and (are_values_sure or names_revision(column.title))

        guessed = list(filter(names_configs, self._free())) or self.table.having("group")
        if not guessed and len(self.table.having(*LABEL_ROLES)) == 1:
            guessed = [column for column in self.table.having("parameter") if column.has_levels]
        for column in guessed:
            column.role, self.reading.role = "config", "configs"

    def place_the_rest(self, values_are: ValuesAre, suspects: list[Column]) -> None:
        for column in suspects:
            is_counter = parameters.has_equal_steps(column) and not column.has_levels
            # A long count, or a time of day, beside values that are known to be such.
            if is_counter and values_are != "configs" and (len(column.counts) > MOST_LEVELS or len(self._groups()) < 2):
                column.role = "ignore"
                self.reading.note(
                    "doubtful",
                    f"column {column.label} is taken to count repeats. If it is a parameter, say so with "
                    f"{column.option('workload')}",
                )
        if values_are == "configs":
            texts = [column for column in self._free() if not column.is_numeric]
            if texts and not self.table.having("workload"):
                max(texts, key=lambda column: column.has_levels).role = "workload"
        elif not self.table.having("config"):
            self._guess_configs(suspects)
        for column in self._free():
            if column.has_levels or column in suspects:
                raise self._unknown_role(column)
        if unused := [column.label for column in self.table.having(None, "unused")]:
            self.reading.note("ignored", f"column {some_of(unused)} is not used")


def assign_roles(reading: Reading, table: ParsedTable) -> ValuesAre:
    """Sets the role of every column that is used. Returns what tells the value columns apart."""
    apply_options(reading, table.columns, ROLES)
    layout = _Layout(reading, table)
    layout.apply_titles()
    layout.set_aside_circumstances()
    layout.find_named_parameters()
    suspects = layout.find_unnamed_parameters()
    values_are: ValuesAre = "configs" if reading.options.wide else "metrics"
    if not table.having("value"):
        values_are = layout.choose_values(suspects)
        layout.place_the_rest(values_are, suspects)
        layout.check_values(values_are)
    else:
        layout.place_the_rest(values_are, suspects)
    if values_are == "configs" and (configs := table.having("config")):
        raise reading.refusal(None, f"with --wide each column is a config, but {configs[0].label} names configs too")
    return values_are
