"""`kerncost changes FILE`."""

import json

import pytest
from support import ROOT, cli, cli_json, write

import kerncost

CORPUS = ROOT.parent / "shared/data/formats/changepoints"
VALUES = [100, 101, 99, 100, 101, 99, 100, 100, 120, 121, 119, 120, 121, 119]
in_corpus = pytest.mark.skipif(not CORPUS.exists(), reason="the sample files are not here")


def table(row, header=""):
    return header + "".join(row.format(r=500 + index, v=value) for index, value in enumerate(VALUES))


def places(file):
    return [change.index for change in kerncost.changes(file).changes]


@pytest.mark.parametrize(
    "text",
    [
        table("{r},{v}\n", "revision,value\n"),
        table("{r},{v}\n"),
        table("{r},{v}.5\n{r},{v}.0\n"),
        table("{r};{v},5\r\n", "\ufeffRevision;Zeit (ms)\r\n"),
        table("{r}\t{v} ms\n"),
        table("{r} {v} 0 999\n", "#index median minimum maximum\n"),
        table('"v{r}, final",{v}\n', "revision,value\n"),
        table("| {r} | {v} |\n", "| rev | time |\n|---|---|\n"),
        table("{r},2024-01-01,{v}\n", "revision,date,value\n"),
        table("{r},45{v},{v}\n", "revision,date,value\n"),
        table("{r},{v}\nbroken {r},\n", "revision,value\n"),
        table("{v}\n"),
        table("r{r},{v}\n", "Nightly\n"),
        table("rev{r},{v},7\n"),
        table("{r},{v}\n", "Runs,14\nrev,time\n"),
        table("{r},{v}\n", "revision,value\n" + "".join(f"{number},n/a\n" for number in range(60))),
        table("{r},,{v}\n", "Nightly results\n\nrevision,,time\n,,ms\n"),
        table("{r},{v}\n", "revision,value\n") * 2,
        table("{r},{v}\n").encode("utf-16"),
    ],
)
def test_a_table_is_read_however_it_was_saved(text):
    (change,) = cli_json("changes", write("history.csv", text))["changes"]
    assert change["index"] == 8
    assert change["change"] == pytest.approx(20)
    assert change["interval_percent"][0] < 20 < change["interval_percent"][1]


def test_each_column_is_a_series_and_a_gate_needs_a_direction():
    write("history.csv", table("{r},{v},7\n", "revision,time (ms),size\n"))
    assert [len(track.changes) for track in kerncost.changes("history.csv").series] == [1, 0]
    assert "507..508" in cli("changes", "history.csv").stdout
    assert "--better" in cli("changes", "history.csv", "--fail-if-worse", 5, status=2).stderr
    cli("changes", "history.csv", "--fail-if-worse", 5, "--column", 2, status=1)
    cli("changes", "history.csv", "--fail-if-worse", 5, "--better", "higher")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("a,1\nb,2\n", "too_few_points"),
        (table("{r},{v}\n") + "999,500\n", "last_point"),
        ("".join(reversed(table("{r},{v}\n").splitlines(keepends=True))), "order"),
    ],
)
def test_what_may_mislead_is_warned_of(text, code):
    assert [warning.code for warning in kerncost.changes(write("history.csv", text)).warnings] == [code]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no values"),
        ("revision,value\n", "holds no values"),
        ("revision,value\na,1\nb,fast\n", "line 3: 'fast' is not a number"),
        ("revision,value\na,1\nb,1,5\n", "line 3: it has 3 cells"),
        ("revision,value\na,1\n,2\n", "line 3: the revision is missing"),
        ("revision,value\na,1 ms\nb,2 MB\n", "line 3: '2 MB' cannot be converted"),
        ("revision,log,value\na,one,1\na,two,9\nb,three,1\nb,four,9\n", "column 'log' tells rows"),
        ('{"series": []}', "this is not a table"),
    ],
)
def test_a_bad_table_is_refused(text, message):
    assert message in cli("changes", write("history.csv", text), status=2).stderr


@in_corpus
@pytest.mark.parametrize("name", ["forwarding-2017.data", "forwarding-2017-samples.csv"])
def test_the_labels_of_netbenches(name):
    found = places(CORPUS / "netbenches" / name)
    assert all(any(abs(label - index) <= 1 for index in found) for label in (3, 13, 41, 56))
    assert len(found) <= 6


@in_corpus
def test_tigerbeetle_and_a_series_without_a_change():
    assert {15, 71} <= set(places(CORPUS / "otava/tigerbeetle.txt"))
    values = json.loads((CORPUS / "tcpd/quality_control_5.json").read_text())["series"][0]["raw"]
    assert places(write("flat.txt", "\n".join(map(str, values)))) == []


def two_series(header, row, levels, repeats=1):
    """The first level stays at 5,000, and the second goes from 100 to 120 at the ninth revision."""
    rows = [
        row.format(r=f"6.{index}", level=level, run=run + 1, v=(value if place else 4900 + VALUES[index % 8]) + run / 4)
        for index, value in enumerate(VALUES)
        for place, level in enumerate(levels)
        for run in range(repeats)
    ]
    return write("history.csv", "\n".join([header, *rows]))


def changes_by_series(file, **options):
    found = kerncost.changes(file, **options).series
    return {track.workload: [(step.revision, round(step.change)) for step in track.changes] for track in found}


@pytest.mark.parametrize("repeats", [1, 2])
@pytest.mark.parametrize("columns", [[], ["tps"], ["value=tps"]])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("kernel,{title},run,tps", "{r},{level},{run},{v}"),
        ("kernel,tps,{title}", "{r},{v},{level}"),
        ("{title},tps,kernel", "{level},{v},{r}"),
    ],
)
@pytest.mark.parametrize(
    ("title", "levels", "names"),
    [
        ("test", ["read", "write"], ["read", "write"]),
        ("fs", ["xfs", "ext4"], ["xfs", "ext4"]),
        ("host", ["lab1", "lab2"], ["lab1", "lab2"]),
        ("clients", [16, 1], ["clients=16", "clients=1"]),
        ("bs", ["64k", "4k"], ["bs=64k", "bs=4k"]),
    ],
)
def test_each_level_of_a_label_is_a_series(title, levels, names, header, row, columns, repeats):
    file = two_series(header.format(title=title), row, levels, repeats)
    assert changes_by_series(file, columns=columns) == {names[0]: [], names[1]: [("6.8", 20)]}


@pytest.mark.parametrize("columns", [[], ["tps"]])
@pytest.mark.parametrize("repeats", [1, 2])
def test_numbers_with_an_unknown_title_need_a_role(columns, repeats):
    file = two_series("kernel,fanout,tps", "{r},{level},{v}", [16, 1], repeats)
    with pytest.raises(kerncost.InputError, match=r"column 'fanout' tells rows .* --column ROLE=fanout"):
        kerncost.changes(file, columns=columns)
    assert changes_by_series(file, columns=[*columns, "workload=fanout"]) == {
        "fanout=16": [],
        "fanout=1": [("6.8", 20)],
    }


def test_a_move_to_another_machine_is_no_change_of_the_code():
    rows = (f"r{index},{'old' if index < 8 else 'new'},{value}\n" for index, value in enumerate(VALUES))
    assert changes_by_series(write("history.csv", "revision,machine,time\n" + "".join(rows))) == {"old": [], "new": []}


def test_a_column_of_units_is_converted():
    rows = (f"r{index},{value},ms\nr{index},{value / 1000},s\n" for index, value in enumerate(VALUES))
    assert changes_by_series(write("history.csv", "revision,time,unit\n" + "".join(rows))) == {"time": [("r8", 20)]}


@pytest.mark.parametrize("units", ["-,ms", "unit,ms", ",(ms)", "id,ms", "revision,ms"])
@pytest.mark.parametrize("summary", ["", "Total,1519\n", "Mean,108.5\nStd. dev.,10\n", "Measured on lab 1\n"])
def test_rows_of_units_and_summaries_are_no_points(units, summary):
    (track,) = kerncost.changes(write("history.csv", table("r{r},{v}\n", f"revision,time\n{units}\n") + summary)).series
    assert ([point.value for point in track.points], track.metric.unit, track.failures) == (VALUES, "ms", [])


@pytest.mark.parametrize(
    "names",
    [
        [f"6.{minor}" for minor in range(14)],
        [f"r{number}" for number in range(1, 15)],
        [f"linux-5.15.{patch}" for patch in range(95, 109)],
        [f"v6.{minor}{candidate}" for minor in range(6, 13) for candidate in ("-rc1", "")],
    ],
)
def test_revisions_that_are_sorted_as_text_are_put_in_order(names):
    rows = [f"{name},{value}\n" for name, value in zip(names, VALUES, strict=True)]
    for order, warnings in ((names, []), (sorted(names), ["order"])):
        result = kerncost.changes(write("h.csv", "version,time\n" + "".join(rows[names.index(n)] for n in order)))
        assert [change.revision for change in result.changes] == [names[8]]
        assert [caveat.code for caveat in result.warnings] == warnings


def test_revisions_that_may_be_decimals_keep_their_order():
    result = kerncost.changes(write("h.csv", "version,time\n1.05,1\n1.1,1\n1.15,1\n1.2,1\n1.25,1\n1.3,1\n"))
    assert [point.revision for point in result.series[0].points][:3] == ["1.05", "1.1", "1.15"]
    assert [caveat.code for caveat in result.warnings] == ["order"]


@pytest.mark.parametrize(
    ("header", "row"), [("revision,time", "r{},1.5"), ("time,commit", "1.5,c{}"), ("time", "{}.5")]
)
def test_too_many_revisions_are_refused_before_the_rest_is_read(header, row):
    # The last line would be refused for its open quote.
    write("history.csv", "\n".join([header, *map(row.format, range(102_000)), '"']))
    assert "more than the limit of 100,000 revisions" in cli("changes", "history.csv", status=2).stderr


def test_kernels_that_are_measured_every_night_are_a_series_each():
    rows = (f"2024-03-{day + 10},6.1,70\n2024-03-{day + 10},6.6,{value}\n" for day, value in enumerate(VALUES))
    file = write("history.csv", "date,kernel,time\n" + "".join(rows))
    assert changes_by_series(file) == {"kernel=6.1": [], "kernel=6.6": [("2024-03-18", 20)]}
