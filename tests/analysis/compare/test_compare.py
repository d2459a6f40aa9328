"""From files to findings."""

import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import SCORE, cli, cli_json, codes, long_table, primary, run, values_in, write

import kerncost
from kerncost import InputError
from kerncost.model.choices import POSTHOC_METHODS
from kerncost.report.results import result_lines

RNG = np.random.default_rng(9)
EVEN = np.linspace(-1, 1, 8)[[3, 6, 0, 5, 2, 7, 4, 1]]


@pytest.mark.parametrize(
    ("groups", "test", "posthoc", "why"),
    [
        ((10 + EVEN, 12 + EVEN, 10.1 + EVEN), "anova", "tukey", "sizes are equal"),
        ((10 + EVEN, 12 + EVEN * 9, 10.1 + EVEN), "welch", "games-howell", "variances differ"),
        ((10 + EVEN, 12 + EVEN[:6], 10.1 + EVEN), "welch", "games-howell", "sizes differ"),
        ([base + 9.0 ** (3 * EVEN) for base in (0, 5, 9)], "kruskal", "dscf", "not normal"),
        (([1], [2], [3]), None, None, "single value"),
        (([1, 1], [2, 2], [2, 2]), None, None, "do not vary"),
    ],
)
def test_the_choice_of_test_is_explained(groups, test, posthoc, why):
    table = long_table(dict(zip("abc", groups, strict=True)))
    (found,) = cli_json("compare", table)["anova"]
    assert (found["test"], found["posthoc"]) == (test, posthoc)
    assert why in found["why"]
    assert why in cli("compare", table, "--table", "tests").stdout


VALUES = (
    st.sampled_from([0, 1, -1, 2.5, 1e-90, 1e90]) | st.integers(-3, 3) | st.floats(-1e6, 1e6).map(lambda x: round(x, 6))
)


@settings(max_examples=120)
@given(
    st.lists(st.lists(VALUES, min_size=1, max_size=4), min_size=2, max_size=4),
    st.sampled_from([None, *POSTHOC_METHODS]),
    st.sampled_from(["lower", "higher", None]),
)
@example([[1e-90, 1e-90], [1e90, 1e90]], None, "higher")
@example([[0, 0, 0], [0, 0, 0]], "dscf", "lower")
def test_awkward_data_get_an_answer_or_a_statement_never_nan(groups, posthoc, better):
    names = ["a=0,b=0", "a=0,b=1", "a=1,b=0", "a=1,b=1"]
    result = kerncost.compare(
        long_table({f'"{name}"': values for name, values in zip(names, groups, strict=False)}),
        posthoc=posthoc,
        better=better,
    )
    json.dumps(result.to_json(), allow_nan=False)
    text = " ".join(result_lines(result.analysis, None, style="terminal", width=80, wanted=["all"])).lower()
    assert "nan" not in text
    assert "inf" not in text


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([1e-9, 0.3, 7e12]), st.sampled_from(POSTHOC_METHODS))
def test_results_depend_on_neither_unit_nor_order(seed, scale, posthoc):
    rng = np.random.default_rng(seed)
    groups = {name: rng.normal(mean, 1, 5) for name, mean in zip("abc", (20, 21, 23), strict=True)}
    shuffled = {name: rng.permutation(groups[name]) * scale for name in "cab"}
    first, second = (
        kerncost.compare(long_table(table), baseline="a", posthoc=posthoc).to_json() for table in (groups, shuffled)
    )
    assert first["anova"][0]["groups"] == second["anova"][0]["groups"]
    for key in ("F", "p", "levene_p"):
        assert first["anova"][0][key] == pytest.approx(second["anova"][0][key])
    assert first["comparisons"][0]["interval_percent"] == pytest.approx(second["comparisons"][1]["interval_percent"])


def test_files_warn_of_drift_unless_they_are_said_to_be_paired():
    drift = RNG.normal(100, 10, 8)
    table = long_table({"a": drift, "b": drift + 3 + EVEN / 10})
    unpaired, paired = (kerncost.compare(table, paired=flag).findings for flag in (False, True))
    assert (primary(unpaired).method, primary(unpaired).verdict) == ("welch-fieller", "inconclusive")
    assert (primary(paired).method, primary(paired).verdict) == ("paired-fieller", "different")
    assert "not_interleaved" in codes(unpaired) - codes(paired)
    with pytest.raises(InputError, match="as many values"):
        kerncost.compare(long_table({"a": [1, 2], "b": [1, 2, 3]}), paired=True)


def test_pairing_goes_by_round_not_by_row():
    table = write("t.csv", "round,config,value\n1,a,10\n2,a,20\n3,a,30\n3,b,31\n1,b,11\n")
    assert primary(kerncost.compare(table, paired=True).findings).interval == (1, 1)


TWO_MACHINES = """\
host,group,workload,unit,config,value
x,io,read,MB/s,off,100
x,io,read,MB/s,on,50
x,io,write,s,off,10
x,io,write,s,on,20
x,cpu,sort,s,off,10
x,cpu,sort,s,on,9
y,io,read,MB/s,off,100
y,io,read,MB/s,on,100
y,io,write,s,off,10
y,io,write,s,on,10.5
"""


def test_times_and_rates_are_counted_on_one_scale():
    table = write("t.csv", TWO_MACHINES)
    x, y = cli_json("compare", table, "--bins", "5,60")["losses"]
    assert (x["counts"], y["counts"]) == (
        {"gain": 1, "0-5": 0, "5-60": 0, "over 60": 2},
        {"gain": 0, "0-5": 2, "5-60": 0, "over 60": 0},
    )
    assert x["most_frequent"] == {"io": ["over 60"], "cpu": ["gain"]}
    assert x["geometric_mean_percent"] == pytest.approx(100 * ((2 * 2 * 0.9) ** (1 / 3) - 1))
    assert cli_json("compare", table, "--bins", "5,60", "--loss-scale", "raw")["losses"][0]["counts"]["5-60"] == 1
    assert cli("compare", table, "--table", "machines").stdout.splitlines()[:6] == [
        'Loss under config "on" against baseline "off"',
        "                                 x        y",
        "read                     (+100.0%)  (+0.0%)",
        "write                    (+100.0%)  (+5.0%)",
        "sort                      (-10.0%)",
        "geometric mean, in time     +53.3%    +2.5%",
    ]


def test_the_significance_table_follows_the_verdicts():
    shifts = {"far": (10, 1), "same": (0, 0.1), "noisy": (0, 20)}
    rows = [
        f"{name},{config},{100 + (shift if config == 'on' else 0) + value * noise}"
        for name, (shift, noise) in shifts.items()
        for config in ("off", "on")
        for value in EVEN
    ]
    lines = cli(
        "compare", write("t.csv", "\n".join(["test,config,value", *rows])), "--table", "significance"
    ).stdout.splitlines()
    assert [line.split() for line in lines[2:5]] == [["far", "yes"], ["same", "no"], ["noisy", "unclear"]]


@pytest.mark.parametrize("unit", ["s", "req/s"])
def test_only_the_factors_that_interact_are_named(unit):
    rng, rows = np.random.default_rng(10), [f"a,b,c,value ({unit})"]
    for a, b, c in np.ndindex(2, 2, 2):
        times = 100 + 10 * a + 20 * b + 50 * c - 8 * a * b + rng.normal(0, 0.3, 5)
        rows += [f"{a},{b},{c},{time if unit == 's' else 1e4 / time}" for time in times]
    table = write("t.csv", "\n".join(rows))
    (named,) = (
        effect for effect in cli_json("compare", table)["matrices"][0]["effects"] if (effect["p_adjusted"] or 1) < 0.05
    )
    assert (named["factors"], round(named["loss_percent"]), round(named["expected_percent"])) == (["a", "b"], 22, 30)
    text = cli("compare", table).stdout
    assert "Interaction a × b (p <0.0001): a=1,b=1,c=0 loses" in text
    assert "\nc=1 a=1 " in text


def test_units_are_converted_and_direction_is_kept():
    first, second = write("a.csv", "time (ms)\n1000\n1100\n"), write("b.csv", "time [s]\n2\n2.2\n")
    found = primary(kerncost.compare(first, second).findings)
    assert (found.unit, found.better, found.mean) == ("ms", "lower", pytest.approx((1050, 2100)))
    found = primary(
        kerncost.compare(write("a", "1 GB/s\n1000 MB/s\n"), write("b", "4000 Mbits/sec\n4 Gbps\n")).findings
    )
    assert (found.unit, found.better, found.change_percent) == ("GB/s", "higher", pytest.approx(-50))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("1 MB/s\n2 MB/s\n", "no workload and unit in common"),
        ("1\n2\n", "b has no unit"),
        ("value,unit,better\n1,s,higher\n", "disagree"),
    ],
)
def test_unlike_things_are_not_compared(second, message):
    with pytest.raises(InputError, match=message):
        kerncost.compare(write("a", "1 s\n2 s\n"), write("b", second))


def test_how_files_get_their_names():
    files = [write(name, "1\n2\n") for name in ("old/x.txt", "new/x.txt", "11.1-pti", "a=b")]
    assert [key[2] for key in values_in(*files)] == ["old/x", "new/x", "11.1-pti", "a=b"]
    assert values_in("pti=on=old/x.txt", "off=a=b", "pti=on=11.1-pti") == {
        ("result", "value", "pti=on"): [1, 2, 1, 2],
        ("result", "value", "off"): [1, 2],
    }
    assert kerncost.compare(*files, baseline="new/x.txt").analysis.dataset.baseline == "new/x"


def test_files_with_the_same_configs_are_never_pooled_unasked():
    files = [long_table({"off": [1, 2], "on": [3, 4]}, name) for name in ("x.csv", "y.csv")]

    def compared(role):
        found = kerncost.compare(*files, sources_as=role).findings.comparisons
        return [(comparison.target, comparison.workload, comparison.config, comparison.n) for comparison in found]

    assert compared(None) == [("x", "result", "on", (2, 2)), ("y", "result", "on", (2, 2))]
    assert compared("configs") == [("local", "off", "y", (2, 2)), ("local", "on", "y", (2, 2))]
    assert compared("repeats") == [("local", "result", "on", (4, 4))]


def test_a_workload_that_one_file_lacks_is_shown_as_missing():
    files = write("a.csv", "test,value\nx,1\ny,2\n"), write("b.csv", "test,value\nx,2\nz,2\n")
    assert [
        (comparison.workload, comparison.reason)
        for comparison in kerncost.compare(*files).findings.comparisons
        if not comparison.mean
    ] == [
        ("y", "it has no values"),
        ("z", "the baseline has no values"),
    ]


def test_a_gate_needs_a_direction():
    table = long_table({"a": 100 + EVEN, "b": 110 + EVEN})
    assert "--better" in cli("compare", table, "--fail-if-worse", 5, status=2).stderr
    cli("compare", table, "--fail-if-worse", 5, "--better", "lower", status=1)
    cli("compare", table, "--fail-if-worse", 5, "--better", "higher")


def test_stored_runs():
    workload = {"name": "w", "command": "echo score: $N.$$", "metrics": SCORE}
    first, _ = (run(workload, configs={"a": {"env.N": n}, "b": {"env.N": 2 * n}}, rounds=3) for n in (100, 300))
    assert kerncost.compare(first.run.id).findings == first.findings
    assert primary(kerncost.compare("last", baseline="b").findings).change_percent == pytest.approx(-50, abs=1)
    across = [
        comparison for comparison in kerncost.compare(first.run.id, "last").findings.comparisons if comparison.primary
    ]
    assert [
        (comparison.workload, comparison.method, round(comparison.change_percent, -1)) for comparison in across
    ] == [
        ("w, a", "welch-fieller", 200),
        ("w, b", "welch-fieller", 200),
    ]
    side_by_side = kerncost.compare(f"x={first.run.id}", "y=last", sources_as="machines").findings.comparisons
    assert [(comparison.target, comparison.method) for comparison in side_by_side if comparison.primary] == [
        ("x", "paired-fieller"),
        ("y", "paired-fieller"),
    ]


def test_a_factorial_run_marks_the_machines_default():
    configs = {f"{ssbd}{n}": {"process.ssbd": ssbd, "env.N": n} for ssbd in ("off", "on") for n in (1, 2)}
    assert run({"command": "true"}, configs=configs).analysis.dataset.default is None
    assert run({"command": "true"}, configs={"set": {"env.N": 1}, "plain": {}}).analysis.dataset.default == "plain"
