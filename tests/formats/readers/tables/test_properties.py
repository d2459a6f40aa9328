"""Nothing that is done to a table or a run changes its result in silence."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import codes, invented, write

import kerncost
from kerncost import InputError
from kerncost.analysis.analysis import Analysis
from kerncost.analysis.findings import dataset_of
from kerncost.model.runs import Status
from kerncost.report import exports

LABELS = {
    "test": ["read", "write"],
    "threads": ["1", "4", "16"],
    "bs": ["4k", "64k"],
    "host": ["lab1", "lab2"],
    "fanout": ["2", "8", "32"],
    "disk": ["ssd", "hdd"],
}
SUMMARY_WORDS = ["Total", "Sum", "Mean", "average", "Median", "max", "Std. dev.", "GEOMEAN", "Total:"]
KEYS = {"long": ("config", ["off", "on"]), "history": ("kernel", [f"6.{minor}" for minor in range(7, 14)])}


@st.composite
def tables(draw):
    """A shape, a table with its header first, and the sets of values that are repeats of one another."""
    shape = draw(st.sampled_from(["long", "wide", "history"]))
    titles = draw(st.lists(st.sampled_from(list(LABELS)), max_size=2, unique=True))
    labels = {title: LABELS[title] for title in titles} | dict([KEYS[shape]] if shape in KEYS else [])
    repeats = draw(st.integers(1, 3))
    has_rounds = draw(st.booleans())
    value_titles = ["off", "on"] if shape == "wide" else [draw(st.sampled_from(["value", "tps", "time (ms)"]))]
    noise = random.Random(draw(st.integers(0, 99)))
    keys = [[]]
    for levels in labels.values():
        keys = [[*key, level] for key in keys for level in levels]
    rows = [[*labels, "run", *value_titles]]
    samples = set()
    for key in keys:
        size = noise.uniform(100, 900)
        columns = [[round(size * noise.gauss(1, 0.01), 4) for _ in range(repeats)] for _ in value_titles]
        samples |= set(map(tuple, columns))
        rows += [[*key, run + 1, *(column[run] for column in columns)] for run in range(repeats)]
    if not has_rounds:
        rows = [row[: len(labels)] + row[len(labels) + 1 :] for row in rows]
    return shape, rows, samples


def outcome(shape, rows):
    """The samples that kerncost finds, its changes, and its warnings. None if it refuses the table."""
    file = write("t.csv", "".join(",".join(map(str, row)) + "\n" for row in rows))
    try:
        if shape == "history":
            result = kerncost.changes(file)
            samples = {tuple(point.repeats) for track in result.series for point in track.points}
            return samples, {tuple(point.value for point in track.points) for track in result.series}, codes(result)
        result = kerncost.compare(file, baseline="off")
    except InputError:
        return None
    samples = {tuple(series.values) for series in result.analysis.dataset.series}
    changes = {(found.mean, found.interval) for found in result.findings.comparisons}
    return samples, changes, codes(result.findings) & {"ignored", "doubtful", "missing_values"}


@given(tables(), st.randoms(use_true_random=False))
def test_the_order_of_columns_changes_nothing(table, generator):
    shape, rows, samples = table
    order = generator.sample(range(len(rows[0])), len(rows[0]))
    before, after = outcome(shape, rows), outcome(shape, [[row[index] for index in order] for row in rows])
    if {"fanout", "disk"}.isdisjoint(rows[0]):
        assert before
        assert after
    for found in filter(None, (before, after)):
        assert found[0] == samples
    assert not before or not after or before[1] == after[1]


@given(tables(), st.sampled_from(SUMMARY_WORDS), st.booleans(), st.data())
def test_a_summary_row_changes_nothing_in_silence(table, word, keeps_other_labels, data):
    shape, rows, _ = table
    summary = [cell * 3 if isinstance(cell, float) else cell for cell in rows[-1]]
    if not keeps_other_labels:
        summary = [cell if isinstance(cell, float) else "" for cell in summary]
    label_places = [index for index, cell in enumerate(rows[-1]) if not isinstance(cell, float)]
    summary[data.draw(st.sampled_from(label_places or [0]))] = word
    place = data.draw(st.integers(1, len(rows)))
    before, after = outcome(shape, rows), outcome(shape, [*rows[:place], summary, *rows[place:]])
    if before and after:
        assert after[2] & {"ignored", "doubtful"}
        assert after[:2] == before[:2] or "doubtful" in after[2]


VALUES = st.floats(1, 1000)


@given(
    st.lists(st.tuples(VALUES, VALUES), min_size=2, max_size=8),
    st.sets(st.tuples(st.sampled_from("ab"), st.integers(1, 8)), max_size=4),
    st.sampled_from([Status.NOEXIT, Status.NOTERM, Status.SKIP]),
    st.sampled_from([None, 1]),
    st.booleans(),
    st.sampled_from(["csv", "json", "go"]),
)
def test_an_export_gives_the_result_of_its_run(pairs, failures, status, precision, interrupted, kind):
    run, trials = invented(*zip(*pairs, strict=True), precision=precision)
    run = replace(run, stop_reason=None) if interrupted else run
    failed = {"status": status, "reason": "why", "values": {}}
    trials = [replace(trial, **failed) if (trial.config, trial.round) in failures else trial for trial in trials]
    analysis = Analysis(dataset_of(run, trials))
    file = write("out", exports.text(analysis, run, kind))
    if kind == "csv" and all(series.gap for series in analysis.dataset.series):
        with pytest.raises(InputError, match="no numbers"):
            kerncost.compare(file)
        return
    original, again = analysis.findings, kerncost.compare(file).findings
    assert again.complete == original.complete
    assert {caveat.code for caveat in analysis.dataset.caveats} <= codes(again)
    if kind == "go":
        # Go's format has no rounds.
        assert again.comparisons[0].status == original.comparisons[0].status or "not_interleaved" in codes(again)
        assert again.comparisons[0].status != "measured" or "not_interleaved" in codes(again)
    else:
        assert again.comparisons == original.comparisons
        assert codes(again) == codes(original)
