"""The output of other programs, from samples written for these tests and from the programs themselves."""

import subprocess

import pytest
from samples import GO, LEBENCH, OPENBSD, SAMPLES, SYSCALLS, ULM, hyperfine, phoronix
from support import cli, codes, need, primary, values_in, write

import kerncost
from kerncost import InputError
from kerncost.formats.readers.registry import READERS


def assert_holds(content, expected, **options):
    actual = values_in(write("t", content), **options)
    for key, values in expected.items():
        assert actual[key] == pytest.approx(values)


def test_every_reader_has_a_sample():
    assert SAMPLES.keys() == READERS.keys()


@pytest.mark.parametrize("name", SAMPLES)
def test_recognised_by_content_however_it_was_saved(name):
    text, expected = SAMPLES[name]
    assert_holds(text, expected)
    assert_holds(text, expected, format=name)
    assert_holds(text.replace("\n", "\r\n").encode("utf-16"), expected)


@pytest.mark.parametrize("name", ["go", "syscall_timing", "ulmbenchmarks", "time"])
@pytest.mark.parametrize("stamp", ["2026-01-02T03:04:05.678Z ", "[   12.345678] ", "[03:04:05] \x1b[1m"])
def test_logged_with_time_stamps_and_colours(name, stamp):
    text, expected = SAMPLES[name]
    assert_holds("".join(f"{stamp}{line}\n" for line in text.splitlines()), expected)


@pytest.mark.parametrize(
    "text",
    [
        "real 3723.50\nuser 2.25\nsys 0.50\n",
        "\nreal\t62m3,500s\nuser\t0m2,250s\nsys\t0m0,500s\n",
        "1h2m3.50s real\t\t2.25s user\t\t0.50s sys\n",
        "2.25user 0.50system 1:02:03.50elapsed 0%CPU (0avgtext+0avgdata 1664maxresident)k\n",
        "make  2.25s user 0.50s system 0% cpu 1:02:03.50 total\n",
        "\tUser time (seconds): 2.25\n\tSystem time (seconds): 0.50\n"
        "\tElapsed (wall clock) time (h:mm:ss or m:ss): 62:03.50\n",
    ],
)
def test_every_kind_of_time(text):
    assert {key[1]: values for key, values in values_in(write("t", text)).items()} == {
        "real": [3723.5],
        "user": [2.25],
        "sys": [0.5],
    }


def test_the_real_bash_and_hyperfine():
    need("hyperfine")
    subprocess.run("for i in 1 2 3; do time sleep 0.01; done 2> times", shell=True, executable="bash", check=True)
    assert [value >= 0.01 for value in values_in("times")["result", "real", "times"]] == [True] * 3
    for name in ("old.json", "new.json"):
        subprocess.run(
            ["hyperfine", "-N", "-r3", "--export-json", name, "true", "echo"], check=True, capture_output=True
        )
    comparisons = [
        comparison for comparison in kerncost.compare("old.json", "new.json").findings.comparisons if comparison.primary
    ]
    assert [(comparison.workload, comparison.config, comparison.n) for comparison in comparisons] == [
        ("true", "new", (3, 3)),
        ("echo", "new", (3, 3)),
    ]


def test_directions():
    all_series = kerncost.compare(write("t", GO)).analysis.dataset.series
    assert [(series.metric.unit, series.metric.better, series.metric.primary) for series in all_series] == [
        ("ns", "lower", True),
        ("MB/s", "higher", False),
        ("B", "lower", False),
        ("hits", "higher", False),
    ]
    comparison = primary(kerncost.compare(write("t", OPENBSD)).findings)
    assert (comparison.target, comparison.unit, comparison.better, comparison.baseline) == (
        "ot12",
        "bit/s",
        "higher",
        "2018-10-13T00:00:00Z",
    )


def test_go_keys_tell_configs_and_packages_apart():
    text = "".join(
        f"note: {note}\npkg: {pkg}\nBenchmarkX 1 {n} ns/op\n" for n, (note, pkg) in enumerate(["ap", "aq", "bp", "bq"])
    )
    assert values_in(write("t", text)) == {
        ("p X", "time", "a"): [0],
        ("q X", "time", "a"): [1],
        ("p X", "time", "b"): [2],
        ("q X", "time", "b"): [3],
    }


def test_lebench_files_of_one_kernel_are_repeats():
    files = [write(f"{n}.csv", f"Test Name:,{kernel},\nx kbest:,{n},\n") for n, kernel in enumerate("aabb")]
    assert values_in(*files) == {("x", "kbest", "a"): [0, 1], ("x", "kbest", "b"): [2, 3]}


def test_failed_runs_give_no_number_and_exit_with_3():
    result = kerncost.compare(
        write("t", hyperfine(("a", [1, 2, 0.01], [0, 0, 1]), ("b", [3, 4], [0, 0]), ("c", [1], [None])))
    )
    assert [(comparison.status, comparison.mean) for comparison in result.findings.comparisons] == [
        ("measured", (1.5, 3.5)),
        ("failed", None),
    ]
    assert "failed_in_source" in codes(result.findings)
    write("off.xml", phoronix(("ci", 2, "1:3")))
    write("on.xml", phoronix(("ci", "", ""), scale=""))
    assert "failed: it has no value" in cli("compare", "off.xml", "on.xml", status=3).stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GO.replace("  3 hits", " 3"), "line 5: a result needs"),
        (GO.replace("12.5", "NaN"), "line 5: 'NaN' is not a number"),
        (GO + "Unit hits better=lower\n", "line 8: hits already has better=higher"),
        (SYSCALLS[:-3], "line 3: periteration is not"),
        (ULM.replace("6.5 sys", ""), "line 1: a result needs"),
        (LEBENCH.replace("0.004,", ""), "line 4: it has 1 values for 2 runs"),
        (OPENBSD.replace(" ot12\n", "\n", 1), "line 2: a row needs 8 fields"),
        ("real 1\nuser 1\nsys 1\nreal 2\n", "line 4: a run is incomplete"),
        ("real 1\nuser 1.2.3\nsys 1\n", "line 2: '1.2.3' is not a time"),
        ("Command exited with non-zero status 2\nreal 1\n", "line 1: the timed command failed"),
        (phoronix(("a", 1, "1::3")), "line 3: '' is not a number"),
        (phoronix(("a", 1, "1"))[:-9], "line 4: this is not valid XML"),
        ('<!DOCTYPE x [<!ENTITY e "1">]><PhoronixTestSuite>&e;</PhoronixTestSuite>', "line 1: XML with a DOCTYPE"),
        ("<a>" * 100, "nested deeper than the limit"),
        ("\n\n<!DOCTYPE x><PhoronixTestSuite/>", "line 3: XML with a DOCTYPE"),
        ("\n\n" + "<b>" * 100, "line 3: it is nested deeper"),
        ("<html></html>", "not <PhoronixTestSuite>"),
        ("[" * 100_000, "nested deeper than the limit"),
        ('{"results": [\n{"command": "a", "times": [1,', "line 2: this is not valid JSON"),
        ('{"results": [{"command": "a", "times": [1, NaN]}]}', "results[0].times[1]"),
        ('{"results": [{"command": "a", "times": [true]}]}', "results[0].times[0]"),
        ('{"results": [], "results": []}', "twice"),
        ('{"results": []}', "it holds no results"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_is_broken_is_refused_with_its_place(content, message):
    with pytest.raises(InputError, match=r"^t: ") as caught:
        kerncost.compare(write("t", content))
    assert message in str(caught.value)


@pytest.mark.parametrize("comment", ["# on lab1\n", "// on lab1\n\n// again\n", "/* on\nlab1 */ "])
def test_json_below_a_comment_is_refused_as_that(comment):
    path = write("t", comment + '{"results": [{"command": "a", "times": [1, 2, 3]}]}\n')
    with pytest.raises(InputError, match="not valid JSON, since it starts with a comment"):
        kerncost.compare(path)
    assert "this is not a table" in cli("changes", path, status=2).stderr
