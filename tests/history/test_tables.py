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
        table("{r},{v}\nbroken {r},\n", "revision,value\n"),
        table("{v}\n"),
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
    assert [each.code for each in kerncost.changes(write("history.csv", text)).warnings] == [code]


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
        ('{"series": []}', "this is no table"),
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
