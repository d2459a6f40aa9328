"""Tables as CSV, whose numbers are those of the JSON."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import cli, cli_json, long_table

from kerncost.model.choices import TABLES

VALUES = st.lists(st.integers(1, 10**6).map(lambda number: number / 1000), min_size=3, max_size=6, unique=True)


def rows_of(*arguments):
    """Returns the rows of a command's CSV. A cell without quotes is a number."""
    return list(csv.DictReader(io.StringIO(cli(*arguments, "--csv").stdout), quoting=csv.QUOTE_NONNUMERIC))


def cells(row, *columns):
    return [None if row[column] == "" else row[column] for column in columns]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(VALUES, min_size=2, max_size=3))
def test_each_number_is_that_of_the_json(groups):
    table = long_table({f"c{number}": values for number, values in enumerate(groups)})
    document = cli_json("compare", table)
    rows = rows_of("compare", table, "--table", "changes")
    for row, comparison in zip(rows, document["comparisons"], strict=True):
        assert cells(row, "baseline_mean", "mean") == comparison["mean"]
        assert cells(row, "low", "high") == comparison["interval"]
        assert cells(row, "low_percent", "high_percent") == (comparison["interval_percent"] or [None, None])
        for key in ("config", "change", "change_percent", "p_adjusted", "verdict"):
            assert cells(row, key) == [comparison[key]]
    in_json = {*numbers_in(document), *(100 * series["relative_deviation"] for series in document["series"])}
    for name in ("boxes", "tests", "repeats", "metrics", "machines", "significance"):
        for row in rows_of("compare", table, "--table", name):
            assert {
                column: cell for column, cell in row.items() if isinstance(cell, float) and cell not in in_json
            } == {}


def numbers_in(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)
    elif isinstance(value, int | float):
        yield float(value)


def test_no_cell_is_a_number_in_words():
    table = long_table({f'"a={a},b={b}"': [10 + a + 2 * b + n / 9 for n in range(5)] for a in (1, 2) for b in (1, 2)})
    for name in set(TABLES) - {"all", "method", "ministat", "counts"}:
        for row in rows_of("compare", table, "--table", name):
            texts = {
                cell for column, cell in row.items() if isinstance(cell, str) and column not in ("table", "warnings")
            }
            assert not [text for text in texts if "±" in text or text.rstrip("%)]").lstrip("+-([")[:1].isdigit()], name


def test_the_analysis_of_variance_has_its_sums_of_squares():
    table = long_table({"a": [1, 2, 3], "b": [4, 5, 6], "c": [7, 8, 9]})
    rows = [row for row in rows_of("compare", table, "--table", "tests") if row.get("sum of squares") != ""]
    assert [cells(row, "df", "sum of squares", "mean square") for row in rows] == [
        [2, pytest.approx(54), pytest.approx(27)],
        [6, pytest.approx(6), pytest.approx(1)],
        [8, pytest.approx(60), None],
    ]


def test_a_name_is_no_formula():
    rows = rows_of("compare", long_table({"=1+1": [1, 2], "@x": [3, 4]}), "--table", "changes")
    assert {(row["baseline"], row["config"]) for row in rows} == {("'=1+1", "'@x")}


def test_the_test_of_the_letters_can_be_chosen_for_a_stored_run():
    cli("import", long_table({"a": [1, 2, 3], "b": [4, 5, 6], "c": [7, 8, 9]}))
    assert cli_json("show", "--posthoc", "scheffe")["anova"][0]["posthoc"] == "scheffe"
    cli("report", "last", "--out", "page.html", "--posthoc", "scheffe")
    assert "Scheff" in Path("page.html").read_text()
