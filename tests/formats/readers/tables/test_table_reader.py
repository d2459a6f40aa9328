"""Tables as people save them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli_json, codes, values_in, write

import kerncost
from kerncost import InputError
from kerncost.formats.readers import files, registry
from kerncost.formats.readers.result_file import ReadOptions

EXPECTED = {"off": [1234.5, 999.75, 1250.0], "auto": [1334.5, 1440.25]}
LONG = "config,value\noff,1234.5\noff,999.75\noff,1250\nauto,1334.5\nauto,1440.25\n"
WIDE = "off,auto\n1234.5,1334.5\n999.75,1440.25\n1250,\n"
CZECH = WIDE.replace(",", ";").replace(".", ",")


def by_config(content, **options):
    return {config: values for (_, _, config), values in values_in(write("t.csv", content), **options).items()}


SAME = {
    "long": LONG,
    "wide": WIDE,
    "ragged": WIDE.replace(",\n", "\n"),
    "bom and crlf": ("\ufeff" + LONG).replace("\n", "\r\n"),
    "old mac": LONG.replace("\n", "\r"),
    "utf-16 tabs": LONG.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": LONG.encode("utf-16-be"),
    "decimal commas": CZECH,
    "separator hint": "sep=;\n" + CZECH,
    "grouped by points": CZECH.replace("1234", "1.234").replace("1250", "1.250"),
    "grouped by spaces": CZECH.replace("1234", "1\u00a0234").replace("1250", "1 250"),
    "grouped by commas": WIDE.replace("1234.5", '"1,234.5"').replace("1250", '"1,250"'),
    "blanks": WIDE.replace(",", "   "),
    "blanks and decimal commas": CZECH.replace(";", " "),
    "titles": "Results, as of May;\nTable 3\n\n" + LONG,
    "title with a number": "Runs,3\n" + LONG,
    "title of two cells": "Host,lab1\n" + LONG.replace("value", "ms"),
    "title in a code page": ("Havlík;\n" + CZECH).encode("cp1250"),
    "empty rows and columns": "".join(f",{line},,\n,,,,\n" for line in LONG.splitlines()),
    "letter case": LONG.replace("config,value", "CONFIG, Value ").replace("off,999", "Off ,999"),
    "other names": LONG.replace("config,value", "Nastavení,Čas"),
    "no header": LONG.partition("\n")[2],
    "index": "#;off;auto\n1;1234,5;1334,5\n2;999,75;1440,25\n3;1250;\nMean;1161,4;1387,4\n",
    "unnamed index": ",off,auto\n0,1234.5,1334.5\n1,999.75,1440.25\n2,1250,\n",
    "transposed": "config,run 1,run 2,run 3\noff,1234.5,999.75,1250\nauto,1334.5,1440.25\n",
    "joined": LONG.replace("auto,1334", "config,value\nauto,1334"),
    "units row": WIDE.replace("\n", "\nms,ms\n", 1),
    "markdown": "```\n| off | auto |\n|---|--:|\n| 1234.5 | 1334.5 |\n| 999.75 | 1440.25 |\n| 1250 | |\n```\n",
    "comments": "# by hand\n" + LONG + "Source: my notes\n",
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table(name):
    assert by_config(SAME[name]) == EXPECTED
    assert kerncost.compare("t.csv").analysis.dataset.baseline == "off"


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("1.5 # one\n\n# c\n2e3\t\n-.5\n", [1.5, 2000, -0.5]),
        ("seconds\n1,5\n2,5\n", [1.5, 2.5]),
        ("1,05\n2,5\n", [1.05, 2.5]),
        ("1,234.5\n999.5\n", [1234.5, 999.5]),
        ("1.234\n2.345\n", [1.234, 2.345]),
        ("1 ms\n2500us\n\u22121 ms\n", [1, 2.5, -1]),
        ("# big\n" + "1.5\n" * 30000, [1.5] * 30000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_one_column(content, values):
    assert by_config(content) == {"t": values}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG.replace("999.75", "9x9"), "line 3: '9x9' is not a number"),
        (WIDE.replace("999.75", "#DIV/0!"), "line 3: '#DIV/0!' is not a number"),
        (LONG.replace("999.75", "inf"), "line 3: 'inf' is not a number"),
        (LONG.replace("999.75", "1e999"), "line 3: inf is outside the range"),
        (LONG.replace("999.75", "999,75"), "line 3: it has 3 cells, and the header has 2"),
        (LONG.replace("999.75", '"999,75"'), "line 3: '999,75' is not a number with the decimal point that line 2 has"),
        (LONG.replace("off,999", ",999"), "line 3: column 'config' is empty"),
        (LONG.replace("off,999", '"off,999'), "line 3: the quotes"),
        ("a;b\n1.234;2.345\n", "line 2: '1.234' could be 1.234 or 1234"),
        ('a,b\n"1,234",950\n', "line 2: '1,234' could be 1234 or 1.234"),
        ("a;b\n1,234;950\n", "could be"),
        ("1,5\n2,5\n", "could be one value or several"),
        ("1 5\n7 6\n", "2 columns of numbers and no header"),
        ("12x\n1\n2\n", "line 1: '12x' is not a number"),
        ("1\n2\n" * 20000 + "1-2\n", "line 40001: '1-2' is not a number"),
        ("a,A\n1,2\n", "two columns are named 'a'"),
        ("config,disk,value\na,ssd,1\na,hdd,2\n", "column 'disk' tells rows apart"),
        ("config,fanout,value\na,1,1\nb,1,2\na,8,5\nb,8,7\n", "column 'fanout' tells rows apart"),
        ("value,unit\n1 s,MB/s\n", "line 2: the value is in s"),
        ("value,better\n1,up\n", "line 2: 'up' is neither"),
        ("config,value\n", "no numbers"),
        ("\n \n", "empty"),
        (b"PK\x03\x04rest", "Save the table as CSV"),
        (b"1\n2\x003\n4\n5\n6\n", "line 2: this is not text"),
        ("1\n" + "2" * (2 << 20), "line 2: it is longer than 1 MiB"),
        ("a," * 3000 + "\n" + "1," * 3000, "limit of 2,000 columns"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_what_is_ambiguous_or_broken_is_refused(content, message):
    with pytest.raises(InputError, match=r"^t\.csv: ") as caught:
        by_config(content)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\n1.234;2.345\n", {"decimal": ","}, {"a": [1234], "b": [2345]}),
        ("1,5\n2,5\n", {"decimal": ","}, {"t": [1.5, 2.5]}),
        ("1,5\n7,6\n", {"wide": True}, {"column 1": [1, 7], "column 2": [5, 6]}),
        ("1 5\n7 6\n", {"columns": {"value": "2"}}, {"t": [5, 6]}),
        ("x,y,z\n1,5,9\n2,6,9\n", {"columns": {"config": "X", "value": "y"}}, {"1": [5], "2": [6]}),
        ("config,disk,value\na,ssd,1\na,hdd,2\n", {"columns": {"ignore": "disk"}}, {"a": [1, 2]}),
        ("test,5.4,5.10\nx,1,2\n", {}, {"5.4": [1], "5.10": [2]}),
        ("a,b\n1,4\n2,5\n3,6\n", {}, {"a": [1, 2, 3], "b": [4, 5, 6]}),
        ("base,test\n1.5,2.5\n", {}, {"base": [1.5], "test": [2.5]}),
    ],
)
def test_options_settle_it(content, options, expected):
    assert by_config(content, **options) == expected


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (LONG.replace("999.75", ""), "missing_values"),
        (WIDE.replace("1234.5", "n/a"), "missing_values"),
        (LONG + "Total,9999\n", "ignored"),
        (LONG + "#off,9999\n", "ignored"),
        ("config,value,stddev\na,1,0.1\nb,2,0.3\n", "ignored"),
        (SAME["letter case"], "spelling"),
    ],
)
def test_nothing_is_skipped_in_silence_or_read_as_zero(content, code):
    result = kerncost.compare(write("t.csv", content))
    assert code in codes(result.findings)
    assert not {0, 9999} & {sample.value for sample in result.samples}
    assert result.analysis.dataset.baseline in ("off", "a")


def test_several_columns_beside_a_config_are_metrics():
    comparisons = cli_json("compare", "--metric", "sys", input="config,real (s),sys (s)\na,1.5,0.5\nb,2.5,0.75\n")[
        "comparisons"
    ]
    assert [(comparison["metric"], comparison["primary"], comparison["change"]) for comparison in comparisons] == [
        ("real", False, 1),
        ("sys", True, 0.25),
    ]


def test_a_file_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "SIZE_LIMIT", 1 << 20)
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        by_config("1\n" * 600_000)


@given(
    st.lists(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=4), min_size=2, max_size=3),
    st.sampled_from(",;\t"),
    st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_any_locale_and_shape_gives_the_same_values(cents, delimiter, marks, encoding, wide):
    groups = {name: [cent / 100 for cent in values] for name, values in zip(("off", "on é", "x"), cents, strict=False)}
    cells = {
        name: [f"{v:,.2f}".translate({46: marks[0], 44: marks[1]}) for v in values] for name, values in groups.items()
    }
    if wide:
        rows = [list(cells), *([column[i] if i < len(column) else "" for column in cells.values()] for i in range(4))]
    else:
        rows = [["config", "value"], *([name, cell] for name, column in cells.items() for cell in column)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    assert by_config(text.getvalue().encode(encoding)) == groups


PIECES = st.sampled_from(
    [
        *'\n\n\n,,;\t|"#- ',
        "1",
        "2.5",
        "3,5",
        "a",
        "config",
        "value",
        "run",
        "ms",
        "(s)",
        "total",
        "real",
        "{",
        "<",
        "BenchmarkX",
        "Test Name:",
        "kbest:",
        "nsec/call",
    ]
)


@settings(max_examples=1500)
@given(st.lists(PIECES, max_size=14).map("".join), st.sampled_from([None, None, None, *registry.READERS]))
def test_any_text_is_read_or_refused(text, name):
    try:
        found = bool(files.read_data(text.encode(), "t", ReadOptions(name)).series)
    except InputError as error:
        found = str(error).startswith("t: ")
    assert found
