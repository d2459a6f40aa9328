"""`kerncost export` and `import`: other tools read the files, and kerncost reads them back unchanged."""

import csv
import io
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SCORE, cli, cli_json, codes, invented, long_table, need, primary, run, values_in, write

import kerncost
from kerncost.analysis.analysis import Analysis
from kerncost.analysis.findings import dataset_of
from kerncost.model.findings import Caveat
from kerncost.model.runs import Config, Status
from kerncost.report import exports

NASTY = ["=cmd|'/c calc'!A0", "-2+3", "@SUM(1)", "'quoted", "../../up", "<b>*x*</b> | [a](b)", "# one; two"]


@pytest.fixture
def measured():
    workload = {"name": "my work", "command": "echo score: $N.$$", "metrics": SCORE}
    return run(workload, configs={"old": {"env.N": 100}, "new": {"env.N": 200}}, rounds=6)


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_an_export_is_judged_as_the_run_was(measured, kind):
    cli("export", "last", "--format", kind, "--out", "out")
    for again in (kerncost.compare("out"), kerncost.import_files("out")):
        assert again.findings.comparisons == measured.findings.comparisons
        assert "not_interleaved" not in codes(again.findings)


def test_an_import_is_judged_as_its_files_were():
    files = write("a.csv", "test,value\nx,1\nx,2\nx,\ny,7\n"), write("b.csv", "test,value\nx,4\nx,5\nx,7\n")
    direct, stored = (
        cli_json("compare", *files, "--unit", "ms"),
        cli_json("import", *files, "--unit", "ms", "--name", "n"),
    )
    assert stored == cli_json("show", "last")
    assert {key: stored[key] for key in direct} == direct | {"run": stored["run"]}
    assert [(summary.name, summary.state) for summary in kerncost.list_runs()] == [("n", "imported")]
    assert "7.00 ms" in cli("show", "--trials").stdout
    assert "no plan" in cli("show", "--plan", status=2).stderr


def test_a_failed_import_stores_nothing():
    cli("import", write("a", "1\n2\n"), write("b", "1\nx\n"), status=2)
    assert kerncost.list_runs() == []


def test_debians_ministat_reads_the_files(measured):
    need("ministat")
    files = [name for name in cli("export", "--format", "ministat", "--out", "m").stdout.split() if ".score." in name]
    assert files == ["m/my_work.score.old.txt", "m/my_work.score.new.txt"]
    rows = subprocess.run(["ministat", "-n", *files], capture_output=True, text=True, check=True).stdout.splitlines()
    assert [float(row.split()[5]) for row in rows[-2:]] == pytest.approx(primary(measured.findings).mean)
    assert "exists already" in cli("export", "--format", "ministat", "--out", "m", status=2).stderr


@pytest.mark.parametrize("as_files", [False, True])
def test_benchstat_reads_the_go_text(measured, as_files):
    need("benchstat")
    if as_files:
        files, options = cli("export", "--format", "go", "--out", "go").stdout.split(), []
    else:
        files, options = [write("all.txt", cli("export", "--format", "go").stdout)], ["-col", "config"]
    process = subprocess.run(
        ["benchstat", "-format", "csv", *options, *files], capture_output=True, text=True, check=True
    )
    row = next(row for row in csv.reader(io.StringIO(process.stdout)) if row[:1] == ["My_work"])
    assert (float(row[1]), float(row[3]), float(row[5].rstrip("%"))) == pytest.approx((0.1, 0.2, 100), rel=0.011)
    assert primary(kerncost.compare(*files).findings).change_percent == pytest.approx(
        primary(measured.findings).change_percent
    )


@pytest.fixture
def nasty():
    results = [{"command": name, "times": [1, 2 + index, -4]} for index, name in enumerate(NASTY)]
    return kerncost.import_files(write("in.json", json.dumps({"results": results})), name="# --- name")


def test_exported_csv_runs_no_formula_and_names_survive(nasty):
    text = cli("export").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert not [cell for row in rows for key, cell in row.items() if key != "value" and cell.startswith(tuple("=+-@"))]
    assert values_in(write("out.csv", text)) == values_in("in.json")


def test_exported_files_stay_in_their_folder(nasty):
    for kind in ("ministat", "go"):
        files = cli("export", "--format", kind, "--out", kind).stdout.splitlines()
        assert sorted(map(Path, files)) == sorted(Path(kind).iterdir())
        assert len(files) == len(NASTY)


def test_markdown_keeps_names_as_text_and_has_the_warnings(nasty):
    text = cli("export", "--format", "markdown").stdout
    assert r"&lt;b&gt;\*x\*&lt;/b&gt; \| \[a\](b)" in text
    assert "not known to be interleaved" in text


def test_plain_text_fits_a_commit_message(nasty):
    lines = cli("show", "--plain", "--table", "all").stdout.splitlines()
    assert [line for line in lines if len(line) > 72 or not line.isascii() or line.startswith(("#", "---"))] == []
    table = long_table({"before": [100, 101, 99], "after": [110, 111, 109]})
    assert cli("compare", table, "--plain", "--unit", "ms").stdout.splitlines()[:3] == [
        'config "after" against baseline "before":',
        "         baseline  change         verdict",
        "  value    100 ms  +10.0% +/-2.5  slower, by at most 13%",
    ]


NAMES = st.text(st.characters(categories=["L", "N", "P", "S"], max_codepoint=0x24F), min_size=1, max_size=6)


@settings(max_examples=40)
@given(
    st.dictionaries(NAMES, st.lists(st.floats(1e-90, 1e90), min_size=1, max_size=3), min_size=1, max_size=3),
    st.sampled_from(["csv", "json"]),
)
def test_round_trips_keep_every_name_and_digit(groups, kind):
    results = [{"command": name, "times": times} for name, times in groups.items()]
    cli("import", write("in.json", json.dumps({"results": results})))
    assert values_in(write("out", cli("export", "--format", kind).stdout)) == values_in("in.json")


KINDS = ["csv", "json", "go", "go files", "ministat files"]
OLD = [100.0, 101.5, 99.5, 100.5, 99.0, 101.0]
NEW = [100.5, 101.0, 99.0, 101.5, 99.5, 100.0]


def exported(run, dataset, kind):
    """The files of an export, with the baseline's first."""
    if kind.endswith(" files"):
        return [write(name, text) for name, text in exports.files(Analysis(dataset), kind.split()[0]).items()]
    return [write("out", exports.text(Analysis(dataset), run, kind))]


def with_failures(rounds, status=Status.NOEXIT):
    """A run in which these rounds of the config b gave no value."""
    run, trials = invented(OLD, NEW)
    failed = {"status": status, "reason": 'it said "no"; twice', "values": {}}
    trials = [replace(trial, **failed) if trial.config == "b" and trial.round in rounds else trial for trial in trials]
    return run, dataset_of(run, trials)


@pytest.mark.parametrize("kind", KINDS)
def test_an_export_keeps_failed_trials(kind):
    document = cli_json("compare", *exported(*with_failures([2, 5]), kind), status=3)
    (warning,) = (warning for warning in document["warnings"] if warning["code"] == "failed_trials")
    assert warning["message"].endswith("""2 trials of b failed (NOEXIT: it said "no"; twice)""")
    assert document["comparisons"][0]["n"][1] == 4


@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize(
    ("status", "shown", "exit_status"), [(Status.NOEXIT, "failed", 3), (Status.SKIP, "not_applicable", 0)]
)
def test_an_export_keeps_a_config_without_values(kind, status, shown, exit_status):
    files = exported(*with_failures(range(1, 7), status), kind)
    (comparison,) = cli_json("compare", *files, status=exit_status)["comparisons"]
    assert (comparison["config"], comparison["status"]) == ("b", shown)
    assert 'it said "no"' in comparison["reason"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_export_keeps_an_interruption_any_warning_and_the_stop_rule(kind):
    run, trials = invented(OLD, NEW, precision=1)
    dataset = dataset_of(replace(run, stop_reason=None), trials)
    novel = Caveat("novel", "é " * 900, {"workload": "work", "metric": "time", "config": "b"})
    files = exported(run, replace(dataset, caveats=(*dataset.caveats, novel)), kind)
    again = kerncost.compare(*files)
    assert {"unfinished", "novel"} <= codes(again.findings)
    assert again.analysis.dataset.adaptive
    assert not again.findings.complete


@pytest.mark.parametrize("kind", ["csv", "json", "go"])
def test_an_export_keeps_a_baseline_that_failed(kind):
    run, dataset = with_failures(range(1, 7))
    dataset = replace(dataset, baseline="b", configs=(Config("b"), Config("a")))
    (comparison,) = cli_json("compare", *exported(run, dataset, kind), status=3)["comparisons"]
    assert (comparison["baseline"], comparison["status"]) == ("b", "failed")


def test_other_programs_read_the_export_of_a_run_with_failures():
    need("benchstat")
    need("ministat")
    run, dataset = with_failures([2, 5])
    dataset = replace(dataset, caveats=(Caveat("long", "1 é " * 900),))
    rows = list(csv.reader(io.StringIO(exports.text(Analysis(dataset), run, "csv"))))
    assert rows[0][8:] == ["config", "interleaved", "round", "value", "warnings", "notes"]
    assert [float(row[11]) for row in rows[1:]] == [*OLD, 100.5, 99, 101.5, 100]
    summary = subprocess.check_output(["ministat", "-n", *exported(run, dataset, "ministat files")], text=True)
    assert [line.split()[1] for line in summary.splitlines()[-2:]] == ["6", "4"]
    for failed_rounds in ([2, 5], range(1, 7)):
        files = exported(*with_failures(failed_rounds), "go files")
        process = subprocess.run(["benchstat", *files], capture_output=True, text=True, check=True)
        assert ("Work" in process.stdout, process.stderr) == (True, "")


def test_an_export_without_notes_still_tells_of_failures():
    run, dataset = with_failures([2])
    rows = csv.reader(io.StringIO(exports.text(Analysis(dataset), run, "csv")))
    write("old.csv", "".join(",".join(row[:-1]) + "\n" for row in rows))
    lines = exports.text(Analysis(dataset), run, "go").splitlines(keepends=True)
    write("old.txt", "".join(line for line in lines[1:] if not line.startswith("# kerncost")))
    for file in ("old.csv", "old.txt"):
        assert "failed_trials" in {warning["code"] for warning in cli_json("compare", file, status=3)["warnings"]}


def test_damaged_notes_are_refused():
    text = Path(exported(*with_failures([2]), "csv")[0]).read_text().replace("complete", "compl")
    assert "line 2: the notes" in cli("compare", write("cut.csv", text), status=2).stderr


def test_a_summary_row_in_an_export_is_no_round():
    text = Path(exported(*with_failures([]), "csv")[0]).read_text()
    summary = text.splitlines()[-1].replace(",6,100.0,", ",Total,601.5,")
    assert values_in(write("summed.csv", f"{text}{summary}\n"))["work", "time", "b"] == NEW
