"""The tables of a result, their headlines and their conclusion."""

import csv
import io
from dataclasses import replace
from itertools import product

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import analyse, invented, long_table, primary

import kerncost
from kerncost.analysis.analysis import Analysis
from kerncost.analysis.findings import dataset_of
from kerncost.model.findings import Dataset, Evidence
from kerncost.model.runs import Config, StopReason, Trial
from kerncost.plan.builtin import DEFAULT_PROBES
from kerncost.report.model.changes import ChangeTableBuilder
from kerncost.report.model.diagnostics import evidence_tables
from kerncost.report.model.labels import ResultLabels
from kerncost.report.render.csv import csv_rows, csv_text
from kerncost.report.render.drawings import interval_picture
from kerncost.report.results import RENDERERS, result_lines
from kerncost.report.wording import change_with_interval, quantity


def lines_of(run, trials, style="terminal", width=80, **options):
    analysis = Analysis(dataset_of(run, trials))
    return [
        click.unstyle(line) for line in result_lines(analysis, run, style=style, width=width, measured=True, **options)
    ]


def test_the_screen():
    assert lines_of(*invented([1000, 1010, 990, 1005], [2200, 2230, 2190, 2215], name="getppid")) == [
        "Run 0123abcd (invented): 4 rounds in 4 s, as planned",
        "Some CPU",
        'config "b" against baseline "a"',
        "        baseline change                 verdict",
        "getppid  1.00 µs +120.6% ±0.9 ···│····● slower, by at most 122%",
        "The ± are joint 95% confidence intervals (n = 4). Equivalent means surely within",
        "±1%. In the picture, │ is zero and the dots step by ×3 from 1%.",
        "",
        'Result: getppid is slower under config "b" than under baseline "a": +120.6%',
        "±0.9.",
    ]


def test_a_run_without_a_plan_leaves_two_lines_of_a_screen_for_its_footer():
    run, _ = invented([1] * 3, [1] * 3)
    configs = [Config("unmitigated"), Config("ssbd", {"process.ssbd": "on"})]
    configs.append(Config("indirect_branch", {"process.indirect_branch": "on"}))
    workloads = [replace(run.workloads[0], name=probe) for probe in DEFAULT_PROBES]
    run = replace(run, baseline="unmitigated", configs=tuple(configs), workloads=tuple(workloads))
    trials = []
    for (noise, probe), (place, config), number in product(enumerate(DEFAULT_PROBES), enumerate(configs), (1, 2, 3)):
        time = 1000 + 0.3 * number + place * (20 * noise + (noise**2 + 0.01) * number)
        trials.append(Trial(target="local", workload=probe, config=config.name, round=number, values={"time": time}))
    lines = lines_of(run, trials, width=100)
    assert all(word in " ".join(lines[-2:]) for word in ("equivalent", "slower", "inconclusive", "--budget"))
    assert "ssbd against unmitigated" in lines
    assert len(lines) <= 22


@pytest.mark.parametrize(
    ("config", "baseline", "headline"),
    [
        (Config("on"), Config("off"), 'config "on" against baseline "off"'),
        (
            Config("on", {"pti": "on", "smt": "on"}),
            Config("off", {"pti": "off", "smt": "on"}),
            'config "on" (pti=on) against baseline "off" (pti=off)',
        ),
        (Config("ssbd", {"process.ssbd": "on"}), Config("unmitigated"), "ssbd against unmitigated"),
        (Config("pti=on,pcid=on", {"pti": "on"}), Config("pti=off,pcid=on", {"pti": "off"}), "pti=on against pti=off"),
        (Config("0123abcd", {"revision": "0123abcd" * 5}), Config("base"), "0123abcd against base"),
        (Config("patched", {"patches": "/home/somebody/" * 3}), Config("base"), "patched (patches=…) against base"),
        (Config("cloud", {"env.API_TOKEN": "hunter2"}), Config("base"), "cloud (env.API_TOKEN=…) against base"),
        (Config("safe", dict.fromkeys("wxyz", "1")), Config("fast"), "safe (w=1, x=1 and 2 more) against fast"),
    ],
)
def test_a_headline_has_the_settings_that_the_names_do_not_tell(config, baseline, headline):
    labels = ResultLabels(Dataset(series=(), configs=(baseline, config), baseline=baseline.name))
    assert labels.contrast(config.name) == headline


@pytest.mark.parametrize("style", ["terminal", "markdown", "plain", "html"])
@pytest.mark.parametrize(
    ("stop_reason", "advice"),
    [
        (StopReason.ROUNDS, "about 3,500 more rounds (59 min)"),
        (StopReason.BUDGET, "kerncost resume 0123abcd --budget 2h"),
        (StopReason.BOOTS, "run again with a larger max_boots"),
        (None, "kerncost resume 0123abcd"),
    ],
)
def test_an_inconclusive_result_says_what_to_do_next(style, stop_reason, advice):
    run, trials = invented([100, 110, 90], [108, 95, 99])
    text = " ".join(lines_of(replace(run, stop_reason=stop_reason), trials, style))
    assert "Result: work may or may not differ" in text
    assert advice in text


def test_a_settled_result_gives_no_advice():
    text = " ".join(lines_of(*invented([1000, 1001, 999], [1001, 1000, 1000])))
    assert "Result: work is equivalent" in text
    assert "resume" not in text


def test_every_format_shows_the_same_table_and_keeps_a_name_as_text():
    run, trials = invented([100, 101, 99], [110, 111.5, 109], name="=<b>*x*|")
    group = ChangeTableBuilder(Analysis(dataset_of(run, trials))).by_config()
    texts = {style: "\n".join(renderer(100).tables(group)) for style, renderer in RENDERERS.items() if style != "csv"}
    assert all("+10.2%" in text.replace("\\", "") and "slower" in text for text in texts.values())
    assert r"| =&lt;b&gt;\*x\*\| | 100 ns |" in texts["markdown"]
    (row,) = csv.DictReader(io.StringIO(csv_text(csv_rows(group.tables[0]))))
    assert (row["workload"], row["verdict"], float(row["baseline_mean"])) == ("'=<b>*x*|", "different", 100)


@pytest.mark.parametrize("is_test", [False, True])
@pytest.mark.parametrize(("targets", "names"), [("x", ["work, a"]), ("xy", ["work on x, a", "work on y, a"])])
def test_the_evidence_names_the_target_if_there_are_several(targets, names, is_test):
    run, _ = invented([1], [1])
    run = replace(run, machines=dict.fromkeys(targets, run.machines["local"]))
    values = {"time": 1.0}
    if is_test:
        run = replace(run, workloads=(replace(run.workloads[0], metrics=()),))
        values = {}
    trials = [Trial(target=target, workload="work", config="a", round=1, values=values) for target in targets]
    evidence = tuple(Evidence(target, "work", "a", {"system_calls": 5.0}) for target in targets)
    (table,) = evidence_tables(Analysis(replace(dataset_of(run, trials), evidence=evidence))).tables
    assert [row[0] for row in table.rows] == names


def test_git_drops_no_line_of_ministats_table(scratch):
    """The symbol of the fifth data set is #."""
    result = kerncost.compare(long_table({name: [1, 2, 4] for name in "abcde"}))
    lines = result_lines(result.analysis, None, style="plain", width=72, wanted=["ministat"])
    assert " # e" in lines
    assert not [line for line in lines if line.startswith("#")]


@pytest.mark.parametrize(
    ("other", "picture"),
    [([100.1, 99.9, 100], "···●·····"), ([96, 104, 100], "·──●──···"), ([50, 51, 52], "●··│·····")],
)
def test_pictures(other, picture):
    assert interval_picture(primary(analyse(*invented([100] * 3, other)))) == picture


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.00123, "s", "1.23 ms"),
        (0.5, "ns", "0.500 ns"),
        (3172.4, "s", "3,172 s"),
        (2.5e9, "B/s", "2.50 GB/s"),
        (0, "", "0"),
    ],
)
def test_quantities(value, unit, text):
    assert quantity(value, unit) == text


VALUES = st.floats(-1e15, 1e15).map(lambda value: round(value, 12))


@given(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=12))
def test_any_values_can_be_shown_and_the_interval_is_never_rounded_inwards(pairs):
    run, trials = invented(*zip(*pairs, strict=True))
    findings = analyse(run, trials)
    analysis = Analysis(dataset_of(run, trials))
    assert "nan" not in "".join(result_lines(analysis, run, style="terminal", width=80, wanted=["all"], details=True))
    bounds = primary(findings).interval_percent
    if bounds and "±" in change_with_interval(primary(findings)):
        shown = float(change_with_interval(primary(findings)).partition("±")[2].replace(",", ""))
        assert shown >= (bounds[1] - bounds[0]) / 2 * (1 - 1e-9) - 1e-6


def test_a_plus_or_minus_never_reaches_across_zero_if_the_interval_does_not():
    comparison = replace(primary(analyse(*invented([100, 101, 99], [110, 111, 109]))), change_percent=41.0)
    assert change_with_interval(replace(comparison, interval_percent=(5.5, 89.5))) == "+41% (+5 to +90)"
    assert change_with_interval(replace(comparison, interval_percent=(10.0, 79.5))) == "+41% ±39"
