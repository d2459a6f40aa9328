"""The studies' own tables, computed again from their data. data/published/README.md credits them."""

import csv
import json
import re

import numpy as np
import pytest
from support import ROOT, cli, cli_json, long_table, write

import kerncost
from kerncost.stats import anova, posthoc
from kerncost.stats.student import Moments, pooled_test

DATA = ROOT / "tests/data/published"
# Each lacks one of a run of equal digits: they are 1.06512722244811 and 0.269886663342508.
DROPPED_DIGIT = {1.0651272244811, 0.26988663342504}


def cases(name):
    """Returns the cases in a file of data/published, as parameters of a test."""
    return [pytest.param(case, id=case["name"]) for case in json.loads((DATA / name).read_text())]


def as_sas_had_them(case):
    """Returns a case's values. SAS lacked one listed value of one set, a meltdown time near 77 s."""
    values = {config: list(listed) for config, listed in case["values"].items()}
    if case["name"] == "hackbench-i7-4790k-physical":
        values["meltdown"].remove("77.3")
    return values


def figures(groups, names):
    """Returns the statistics that the thesis prints for these groups."""
    classical, levene = anova.one_way(groups), anova.levene(groups)
    ranks = {f"{names[pair.first]} vs {names[pair.second]}": pair.statistic for pair in posthoc.dscf(groups)}
    statistics = {"F": classical.F, "p": classical.p, "levene_F": levene.F, "levene_p": levene.p}
    return statistics | {"H": anova.kruskal_wallis(groups).H} | ranks


@pytest.mark.parametrize("case", cases("anova.json"))
def test_havliks_analysis_of_variance(case):
    published = case["published"]
    values = as_sas_had_them(case)
    (found,) = cli_json("compare", long_table(values), "--posthoc", published["letters_method"] or "dscf")["anova"]
    found["H"] = found["kruskal"]["H"]
    found |= {" vs ".join(pair["configs"]): pair["statistic"] for pair in found["pairs"]}
    assert found["df"] == published["df"]
    assert published["letters"] in (None, found["groups"])
    assert published["p"] or found["p"] < 0.0001
    printed = {key: published[key] for key in ("F", "p", "levene_F", "levene_p") if published[key]}
    if "dscf" in published:
        printed |= {"H": published["kruskal_wallis"]["H"]} | {k: v["statistic"] for k, v in published["dscf"].items()}
        assert {" vs ".join(pair["configs"]): pair["different"] for pair in found["pairs"]} == {
            pair: test["p"] < 0.05 for pair, test in published["dscf"].items()
        }
    possible = [found]
    if not case["all_digits"]:
        # The thesis prints one decimal of values that SAS had with more. Try what they may have been.
        rng = np.random.default_rng(1)
        groups = [np.array(listed, dtype=float) for listed in values.values()]
        possible += [
            figures([group + rng.uniform(-0.05, 0.05, len(group)) for group in groups], list(values))
            for _ in range(200)
        ]
    for key, value in printed.items():
        # SAS prints an F to two decimals, but with six digits at most.
        last_digit = 0.0001
        if key.endswith("F"):
            last_digit = 0.1 if value >= 10000 else 0.01
        reached = [statistics[key] for statistics in possible]
        assert min(reached) - last_digit / 2 <= value <= max(reached) + last_digit / 2, key


def test_havliks_600_changes():
    comparisons = kerncost.compare(DATA / "means.csv", baseline="off").findings.comparisons
    by_key = {
        (
            comparison.target,
            comparison.workload,
            re.sub(r" \(.*", "", comparison.metric),
            comparison.unit,
            comparison.config,
        ): comparison
        for comparison in comparisons
    }
    rows = list(csv.DictReader((DATA / "means.csv").read_text().splitlines()))
    keys = [
        (f"{row['cpu']} {row['environment']}", row["benchmark"], row["metric"], row["unit"], row["config"])
        for row in rows
    ]
    steps = {key: 10.0 ** -len(row["mean"].partition(".")[2]) for key, row in zip(keys, rows, strict=True)}
    exact = 0
    for key, row in zip(keys, rows, strict=True):
        if row["config"] != "off":
            comparison = by_key.pop(key)
            gain = comparison.change_percent * (1 if comparison.better == "higher" else -1)
            error = abs(gain - float(row["published_change_percent"]))
            base, other = comparison.mean
            # Many of the printed means are cut off, so each may be a whole last digit too low.
            assert error <= 0.05 + 100 * max(steps[key], steps[*key[:4], "off"] * other / base) / base, key
            exact += error <= 0.05 + 1e-9
    assert (exact, by_key) == (553, {})


@pytest.mark.parametrize("case", cases("ministat.json"))
def test_freebsds_ministat_comparisons(case):
    sides = (case["baseline"], case["other"])
    published = case["published"]
    expected = [published[key] for key in ("difference", "plus_minus", "percent", "percent_plus_minus")]
    if sides[0]["values"]:
        output = cli(
            "ministat", "-Aq", *(write(f"{i}", "\n".join(side["values"])) for i, side in enumerate(sides))
        ).stdout
        for line, side in zip(output.splitlines(), sides, strict=False):
            assert [*map(float, line.split()[1:])] == [
                side[key] for key in ("n", "min", "max", "median", "avg", "stddev")
            ]
        found = [float(number) for pair in re.findall(r"\t(\S+?)%? \+/- ([^%\n]+)", output) for number in pair]
        assert found == (expected if published["different"] else [])
        return
    test = pooled_test(*(Moments(side["n"], side["avg"], side["stddev"] ** 2) for side in sides), 95)
    assert test.different == published["different"]
    if test.different:
        # Only summaries survive, and getppid's have whole means and deviations of two digits.
        slack = (1, 0.07, 1, 0.02) if "getppid" in case["name"] else (0.001, 0.0001, 0.00001, 0.00001)
        found = (test.difference, test.half_width, test.percent, test.percent_half_width)
        assert all(abs(a - b) <= most for a, b, most in zip(found, expected, slack, strict=True))


@pytest.mark.parametrize("case", cases("repeats.json"))
def test_bluhms_repeat_rows(case):
    (found,) = cli_json("compare", write("repeats", "\n".join(map(str, case["values"]))))["series"]
    published = case["published"]
    assert {key: found[key.replace("relative", "relative_deviation")] for key in published} == pytest.approx(
        published, rel=2e-7 if DROPPED_DIGIT & {*published.values()} else 1e-12
    )
    if "relative" in published:
        assert found["unstable"] == (published["relative"] >= 0.025)
    assert found["outliers"] == [
        i for i, value in enumerate(case["values"]) if abs(value / published["mean"] - 1) >= 0.1
    ]


def test_dillons_loss_matrix():
    """Matthew Dillon's 2018 losses for IBRS and IBPB on Haswell, as build times."""
    table = write("build.csv", "IBRS,IBPB,value\n0,0,100\n0,1,112\n1,0,112\n1,1,121\n2,0,158\n2,1,160\n")
    assert cli("compare", table, "--unit", "s", "--default", "IBRS=1,IBPB=0", "--table", "matrix").stdout.splitlines()[
        :6
    ] == [
        "Loss matrix of value",
        "                   IBPB=0    IBPB=1",
        "IBRS=0           baseline  (+12.0%)",
        "IBRS=1  default: (+12.0%)  (+21.0%)",
        "IBRS=2           (+58.0%)  (+60.0%)",
        "IBRS × IBPB: IBRS=2,IBPB=1 loses 60.0% where the parts add up to 70.0%; "
        "with no noise to judge by, this is untested.",
    ]
