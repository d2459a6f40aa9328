"""Results in Python and in a notebook: data frames, charts, and how they show themselves."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sites import HOSTILE, Parsed
from sources import GitRepository, history, source_plan, work
from support import SCORE, SIDES, write, write_plan

import kerncost


@pytest.fixture
def result():
    workload = {"name": HOSTILE, "command": "echo score: 1$(echo $SIDE | tr ab 05).$(($$ % 9))", "metrics": SCORE}
    return kerncost.run_plan(Path(write_plan(workload, configs=SIDES, rounds=4)))


def test_data_frames_have_the_numbers_of_the_result(result):
    comparisons = result.to_dataframe()
    (row,) = comparisons[comparisons["primary"]].itertuples()
    (comparison,) = (found for found in result.findings.comparisons if found.primary)
    assert (row.change_percent, (row.low_percent, row.high_percent)) == (
        comparison.change_percent,
        tuple(comparison.interval_percent),
    )
    samples = result.to_dataframe("samples")
    means = samples[samples["metric"] == "score"].groupby("config")["value"].mean()
    assert list(means) == pytest.approx(comparison.mean)


def test_without_pandas_the_extra_is_named(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(kerncost.InputError, match=r"\[pandas\]"):
        result.to_dataframe()


def test_a_plot_names_its_quantity_and_is_saved_on_white(result):
    picture = ElementTree.fromstring(result.plot("boxes")._repr_svg_())
    assert "score (ms)" in "\n".join(picture.itertext())
    assert picture.find("{http://www.w3.org/2000/svg}rect").get("fill") in ("white", "#ffffff", "#fff")
    for name, start in (("chart.pdf", b"%PDF"), ("chart.png", b"\x89PNG")):
        result.plot().save(name)
        assert Path(name).read_bytes().startswith(start)
    with pytest.raises(kerncost.InputError, match=r"\.pdf"):
        result.plot().save("chart.gif")


def test_a_result_is_short_as_text_and_tables_in_a_notebook(result):
    repository = history(GitRepository(), 3, {2: work(1500)})
    plan, first = source_plan(repository), repository.revisions[0]
    for shown in (result, kerncost.sweep(plan, start=first, step=1, rounds=3), kerncost.bisect(plan, good=first)):
        assert len(repr(shown)) < 400
        page = Parsed(write("cell.html", shown._repr_html_()))
        assert "table" in page.tags
        assert not page.tags & {"img", "onerror", "script"}
    assert result.run.id[:8] in repr(result)
    assert max(len(repr(part)) for part in (result.run, result.analysis)) < 400


def test_dir_lists_the_public_names():
    assert {"run_plan", "compare", "triage", "Result"} <= set(kerncost.__all__) <= set(dir(kerncost))
    assert all(getattr(kerncost, name) is not None for name in kerncost.__all__)
