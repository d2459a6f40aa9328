"""What a sweep says of its ends, its tags, and what it could not measure."""

import numpy as np
import pytest
from simulation import TIME, flat
from sources import GitRepository, source_plan
from support import SCORE, cli, cli_json, write

import kerncost
from kerncost.analysis.history.sweeps import SweepAnalysis
from kerncost.analysis.history.tracks import track_from_table
from kerncost.model.campaigns import REFERENCE, Campaign, Measurement, Point, SweepSpec
from kerncost.model.history import Commit, CommitLine

WORKLOAD = {"name": "work", "command": "echo score: $(cat built)", "metrics": SCORE}
COPY = {"build": "cp cost built", "outputs": ["built"], "relink": None, "symbols": None}


def repository(costs):
    repo = GitRepository()
    for cost in costs:
        repo.commit({"cost": f"{cost}\n"})
    return repo


def arguments(repo, *options):
    plan = source_plan(repo, WORKLOAD, source=COPY)
    return "sweep", plan, "--from", repo.revisions[0], "--rounds", 2, *options


def test_a_gradual_drift_is_a_finding_and_trips_the_gate():
    document = cli_json(*arguments(repository(np.arange(100, 108, 0.8)), "--fail-if-worse", 5), status=1)
    (drift,) = document["changes"]
    assert (drift["kind"], drift["status"], drift["change_percent"]) == ("drift", "confirmed", pytest.approx(7.2))
    assert (document["gate"], document["complete"]) == ("tripped", True)
    text = cli("changes").stdout
    assert ("A drift that no single step explains" in text, "no change" in text) == (True, False)
    assert "drift" in kerncost.write_report("site", "last").page.read_text()


def test_steps_that_each_pass_the_gate_trip_it_together():
    document = cli_json(*arguments(repository([100, 104, 108]), "--fail-if-worse", 5), status=1)
    assert [change["kind"] for change in document["changes"]] == ["step", "step"]
    assert "between the ends" in document["gates"][0]["reasons"][0]
    assert cli_json("changes", "--fail-if-worse", 10)["gate"] == "passed"


def test_a_sweep_without_a_value_at_its_tip_is_incomplete():
    repo = repository([100, 100.1])
    repo.git("rm", "-q", "cost")
    repo.commit({"note": "no cost"})
    document = cli_json(*arguments(repo, "--fail-if-worse", 5), status=3)
    assert (document["complete"], document["gate"]) == (False, "undecided")
    assert "not_measured" in [warning["code"] for warning in document["warnings"]]
    assert cli_json("changes", "--fail-if-worse", 5)["gate"] == "undecided"
    repo.commit({"cost": "100.2\n"})
    assert cli_json(*arguments(repo, "--fail-if-worse", 5))["gate"] == "passed"


def test_a_gate_on_one_point_is_refused():
    assert "nothing to judge" in cli(*arguments(repository([100]), "--fail-if-worse", 5), status=2).stderr


def test_every_tag_is_measured_or_named():
    repo = repository([100])
    repo.git("tag", "v1")
    for branch, cost in (("v2", 150), ("v1.1", 170)):
        repo.git("checkout", "-qB", "work", "v1")
        repo.commit({"cost": f"{cost}\n"})
        repo.git("tag", "-a", branch, "-m", branch)
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "merge", "v2")
    repo.commit({"cost": "100\n"})
    repo.git("tag", "v3")
    document = cli_json(*arguments(repo, "--step", "tag"))
    points = [(point["tag"], point["value"]) for point in document["series"][0]["points"]]
    assert points == [("v1", 100), ("merge of v2", 150), ("v3", 100)]
    (left_out,) = (warning for warning in document["warnings"] if warning["code"] == "tags_left_out")
    assert left_out["message"].endswith(": v1.1")
    assert "v1..merge of v2" in cli("show").stdout
    later = cli_json("sweep", "plan.toml", "--from", "v2", "--step", "tag")
    assert later["series"][0]["ends"]["previous_tag"] == "merge of v2"


def test_a_slope_in_a_table_is_never_no_change():
    values = 100 + np.arange(40) / 4 + np.random.default_rng(1).normal(0, 1, 40)
    write("history.csv", "revision,time (ms)\n" + "".join(f"r{at},{value}\n" for at, value in enumerate(values)))
    document = cli_json("changes", "history.csv", "--fail-if-worse", 5, status=1)
    low, high = document["series"][0]["ends"]["interval_percent"]
    assert 5 < low < 9.75 < high


@pytest.mark.parametrize("kind", ["normal", "spiky", "autocorrelated"])
@pytest.mark.parametrize("count", [10, 150])
def test_a_flat_table_seldom_shows_a_drift(kind, count):
    rng = np.random.default_rng(1)
    tables = ({f"r{at}": [value] for at, value in enumerate(flat(rng, kind, count))} for _ in range(200))
    assert sum(bool(track_from_table("", "w", TIME, table).drift) for table in tables) <= 4


@pytest.mark.parametrize("luck", [0, 0.01])
def test_a_flat_sweep_seldom_runs_its_ends_against_each_other(luck):
    rng, revisions = np.random.default_rng(1), [f"c{number}" for number in range(20)]
    line = CommitLine([Commit(revision, [], 0, "", "") for revision in revisions])
    spec = SweepSpec(
        anchor="c0", reference="c0", start="c0", end="c19", step="1", stops=revisions, rounds=5, recipe="", quirks=""
    )
    request = spec.to_stored()
    campaign = Campaign(
        id="", kind="sweep", name="", started=None, history="", machine="", plan={}, plan_text="", request=request
    )

    def measured(revision):
        levels = {REFERENCE: 100, revision: rng.normal(100, 100 * luck)}
        values = {side: dict(enumerate(rng.normal(level, 2, 5))) for side, level in levels.items()}
        known = {"run": "", "workload": "w", "definition": "", "metric": TIME, "margin_percent": 1}
        return Measurement(**known, point=Point("", "sweep", revision), values=values)

    courses = (SweepAnalysis([campaign], line, [measured(revision) for revision in revisions]) for _ in range(100))
    assert sum(bool(course.ends_request()) for course in courses) <= 5
