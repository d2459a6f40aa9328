import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import analyse, invented, primary

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.findings import dataset_of
from kerncost.report import comparisons
from kerncost.report.results import result_lines
from kerncost.report.wording import change_with_interval, quantity


def test_the_screen():
    run, trials = invented([1000, 1010, 990, 1005], [2200, 2230, 2190, 2215], name="getppid")
    analysis = Analysis(dataset_of(run, trials))
    assert [click.unstyle(line) for line in result_lines(analysis, run, style="terminal", width=80, measured=True)] == [
        "Run 0123abcd (invented): 4 rounds in 4 s, as planned",
        "Some CPU",
        "        baseline change ±95%            verdict",
        "b against a",
        "getppid  1.00 µs +120.6% ±0.9 ···│····● slower, by at most 122%",
        "",
        "Picture: │ is zero, dots step by ×3 from 1%. Equivalent: surely within ±1%.",
    ]


@pytest.mark.parametrize(
    ("other", "picture"),
    [([100.1, 99.9, 100], "···●·····"), ([96, 104, 100], "·──●──···"), ([50, 51, 52], "●··│·····")],
)
def test_pictures(other, picture):
    assert comparisons.picture(primary(analyse(*invented([100] * 3, other)))) == picture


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
