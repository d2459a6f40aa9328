"""Columns that tell rows apart, rows of units and summary rows, in the tables that `compare` reads."""

import pytest
from support import codes, values_in, write

import kerncost
from kerncost import InputError


def means(content, **options):
    found = values_in(write("t.csv", content), **options)
    return {(workload, config): sum(values) / len(values) for (workload, _, config), values in found.items()}


def warnings(content, **options):
    return codes(kerncost.compare(write("t.csv", content), **options).findings) - {"not_interleaved", "granularity"}


def table(header, row, levels, repeats=1):
    """In each row, `off` is 100 times the level's place, and `on` a tenth more."""
    places = [(place, level) for place, level in enumerate(levels, 1) for _ in range(repeats)]
    rows = (row.format(level=level, off=100 * place + 0.5, on=110 * place + 0.5) for place, level in places)
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("{title},off,on", "{level},{off},{on}"),
        ("off,on,{title}", "{off},{on},{level}"),
        ("config,{title},value", "off,{level},{off}\non,{level},{on}"),
        ("{title},config,tps", "{level},off,{off}\n{level},on,{on}"),
        ("config,tps,{title}", "off,{off},{level}\non,{on},{level}"),
        ("pti,{title},tps", "off,{level},{off}\non,{level},{on}"),
    ],
)
@pytest.mark.parametrize(
    ("title", "levels"),
    [
        ("threads", [1, 2, 4, 8]),
        ("Clients", [16, 1]),
        ("nr_jobs", [7, 56, 14]),
        ("workers", [10, 12, 14]),
        ("block size", [512, 1024, "4k"]),
        ("bs", ["4k", "64k"]),
        ("size", [64, 1500, 9000]),
    ],
)
def test_each_level_of_a_parameter_is_a_workload(title, levels, header, row, repeats):
    expected = {
        (f"{title.replace(' ', '_')}={level}", config): step * place + 0.5
        for place, level in enumerate(levels, 1)
        for config, step in (("off", 100), ("on", 110))
    }
    assert means(table(header.format(title=title), row, levels, repeats)) == expected


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("fanout,off,on", "{level},{off},{on}"),
        ("off,fanout,on", "{off},{level},{on}"),
        ("config,fanout,value", "off,{level},{off}\non,{level},{on}"),
        ("config,time,fanout", "off,{off},{level}\non,{on},{level}"),
    ],
)
@pytest.mark.parametrize(
    ("levels", "repeats"), [([1, 2, 4], 1), ([1, 3, 7, 14], 1), ([1, 2, 3, 4, 5], 1), ([1, 16], 2), ([0.1, 0.5], 3)]
)
def test_a_parameter_with_an_unknown_title_is_refused_until_it_has_a_role(header, row, levels, repeats):
    content = table(header, row, levels, repeats)
    with pytest.raises(InputError, match=r"column 'fanout' tells rows apart\. Say how with --column ROLE=fanout"):
        means(content)
    assert means(content, columns={"workload": "fanout"})[str(levels[1]), "on"] == 220.5


def test_a_parameter_adds_to_the_name_of_its_workload():
    content = "test,threads,off,on\nread,1,10,11\nread,8,70,77\nwrite,1,5,6\nwrite,8,30,36\n"
    assert means(content)["write threads=8", "on"] == 36


def test_files_of_one_config_each_are_compared_level_by_level():
    files = write("off.csv", "threads,tps\n1,500\n4,1900\n"), write("on.csv", "threads,tps\n1,450\n4,1520\n")
    changes = {found.workload: found.change_percent for found in kerncost.compare(*files).findings.comparisons}
    assert changes == pytest.approx({"threads=1": -10, "threads=4": -20})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("processes,threads\n1000,900\n1010,910\n990,890\n", {"processes": 1000, "threads": 900}),
        ("fork,threads\n100,21\n102,19\n98,20\n", {"fork": 100, "threads": 20}),
        ("off,on\n106,166\n106,166\n106,166\n107,166\n107,166\n107,166\n", {"off": 106.5, "on": 166}),
        ("threads,value\n1,10\n1,12\n8,70\n8,72\n", {"1": 11, "8": 71}),
        ("version,time\n5.4,10\n5.4,11\n5.4,12\n5.10,20\n5.10,21\n5.10,22\n", {"5.4": 11, "5.10": 21}),
        ("attempt,off,on\n1,10,20\n2,12,22\n", {"off": 11, "on": 21}),
        ("alpha,gamma,delta\n10,11,12\n", {"alpha": 10, "gamma": 11, "delta": 12}),
    ],
)
def test_what_only_looks_like_a_parameter(content, expected):
    assert {config: mean for (_, config), mean in means(content).items()} == expected
    assert not warnings(content)


@pytest.mark.parametrize(
    "content",
    [
        "threads,off,on\n8,100,110\n8,100,110\n",
        "off,on,ratio\n100,110,1.1\n",
        "timestamp,off,on\n1700000000,99,109\n1700000071,101,111\n",
        "off,on,change %\n100,110,10\n",
    ],
)
def test_a_constant_parameter_a_ratio_or_a_date_is_no_config(content):
    assert means(content) == {("result", "off"): 100, ("result", "on"): 110}
    assert warnings(content) == {"ignored"}


def test_a_column_in_order_is_warned_of():
    assert warnings(table("load,off,on", "{level},{off},{on}", [0.1, 0.35, 0.7, 0.95])) == {"doubtful"}


@pytest.mark.parametrize("units", ["unit,ms", ",ms", "-,ms", "Einheit,[ms]", "config,(ms)", "0,ms"])
def test_a_row_of_units(units):
    result = kerncost.compare(write("t.csv", f"Runs of May\nconfig,time\n{units}\noff,99\noff,101\non,109\non,111\n"))
    (found,) = result.findings.comparisons
    assert (found.baseline, found.config, found.mean, found.unit) == ("off", "on", (100, 110), "ms")


@pytest.mark.parametrize(
    "content",
    [
        "config,value\nAverage,105\noff,99\noff,101\non,109\non,111\n",
        "config,value\noff,99\noff,101\nMean,100\non,109\non,111\n",
        "config,value\noff,99\noff,101\noff Total,200\non,109\non,111\non Total,220\nGrand Total,420\n",
        "value,config\n99,off\n101,off\n109,on\n111,on\n420,Sum\n",
        "config,run,value\noff,1,99\noff,2,101\noff,max,101\non,1,109\non,2,111\non,max,111\n",
        "off,on,run\n99,109,1\n101,111,2\n1.4,1.4,Std. dev.\n",
        "off,on,note\n99,109,\n101,111,\n200,220,total\n",
        "off,on\n99,109\n101,111\n100,110\n300,330\n",
    ],
)
def test_summary_rows_are_left_out_wherever_they_stand(content):
    assert means(content) == {("result", "off"): 100, ("result", "on"): 110}
    assert "ignored" in warnings(content)


def test_a_workload_may_be_named_like_a_summary():
    content = "test,off,on\nsum,10,11\nsort,20,22\n"
    assert means(content)["sum", "on"] == 11
    assert warnings(content) == {"doubtful"}


def test_a_size_beside_each_workload_is_no_config():
    with pytest.raises(InputError, match="column 'size' may tell rows apart"):
        means("test,size,off,on\nsmall,64,1.5,1.6\nlarge,4096,3.5,3.9\n")


@pytest.mark.parametrize("units", ["#,ops/s,ops/s", "-,cycles,cycles", "unit,ops,ops"])
def test_a_row_of_units_beside_a_parameter(units):
    result = kerncost.compare(write("t.csv", f"threads,off,on\n{units}\n1,50,45\n8,90,81\n"))
    found = {(found.workload, found.unit, round(found.change_percent)) for found in result.findings.comparisons}
    assert found == {(workload, units.rpartition(",")[2], -10) for workload in ("threads=1", "threads=8")}
