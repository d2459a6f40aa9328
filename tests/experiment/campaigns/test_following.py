"""Sweeps and bisections that follow several configs, their costs, and secondary metrics."""

from pathlib import Path

import numpy as np
import pytest
from guarded_program import CONFIGS, guarded, repository
from simulation import TIME
from sources import WORKLOAD, GitRepository, history, source_plan, work
from support import SCORE, cli, cli_json, need_switch, write

import kerncost
from kerncost.analysis.history.costs import percent_of_baseline
from kerncost.analysis.history.tracks import TrackPoint
from kerncost.model.campaigns import Measurement, Point
from kerncost.model.following import Subject
from kerncost.plan.following import for_sweep, with_followed_configs
from kerncost.plan.variants import load_for_history, with_revisions

ONE_LINK = {"between": "reboot"}
OFF, ON, COST = Subject("work", None, "off"), Subject("work", None, "on"), Subject("work", None, "on", "off")


def plan_of(repo, workload=WORKLOAD, configs=CONFIGS, source=ONE_LINK, **follow):
    return source_plan(repo, workload, configs=configs, source=source | {"follow": follow or {"configs": "all"}})


def sweep(repo, plan, **options):
    return kerncost.sweep(plan, **{"start": repo.revisions[0], "step": 1, "rounds": 2} | options)


def tracks(result):
    return {track.subject: track for track in result.series}


def found(repo, result):
    return [(change.subject, repo.revisions.index(change.revision)) for change in result.changes]


@pytest.mark.slow
def test_each_config_and_its_cost_have_their_own_changes():
    # First the guard gets dearer, and then everything by a half.
    repo = repository(9, guarded(1000, 1100), {3: guarded(1000, 1300), 7: guarded(1500, 1950)})
    result = sweep(repo, plan_of(repo), step=4, refine=True)
    assert found(repo, result) == [(OFF, 7), (ON, 3), (ON, 7), (COST, 3)]
    assert all(len(change.commits) == 1 for change in result.changes)
    cost = result.changes[-1]
    assert (cost.before, cost.after, cost.change) == pytest.approx((10, 30, 20), abs=0.5)
    assert cost.change_percent is None
    levels = [tracks(result)[subject].points[-1].value for subject in (OFF, ON, COST)]
    assert levels == pytest.approx([1500, 1950, 30], rel=0.02)

    document = cli_json("changes", "--config", "on")
    assert [(series["config"], series["cost_against"]) for series in document["series"]] == [
        ("on", None),
        ("on", "off"),
    ]
    assert document["series"][1]["metric"]["unit"] == "% of the baseline"
    text = cli("changes").stdout
    assert "work, cost of on against off (" in text
    assert "points worse" in text
    assert "work under on at" in cli("changes", "--fail-if-worse", 10, status=1).stderr

    cli("sweep", "plan.toml", "--refine")
    assert kerncost.list_runs("last") == []


@pytest.mark.slow
def test_intervals_hold_the_cost_under_the_luck_of_layouts():
    repo = repository(2, guarded(1000, 1100), {1: guarded(1000, 1300)})
    result = sweep(repo, plan_of(repo, source={}), rounds=5)
    (change,) = tracks(result)[COST].changes
    assert change.status == "confirmed"
    assert 19.7 < change.interval[0] < change.interval[1] < 20.1
    low, high = cli_json("show")["series"][2]["points"][0]["interval"]
    assert 9.8 < low < high < 10.1


def test_a_cost_that_rises_because_the_baseline_gains_trips_no_gate():
    repo = repository(2, guarded(1000, 1100), {1: guarded(800, 1100)})
    assert found(repo, sweep(repo, plan_of(repo))) == [(OFF, 1), (COST, 1)]
    assert cli_json("changes", "--fail-if-worse", 5)["gate"] == "passed"


@pytest.mark.slow
def test_a_confirmation_runs_only_the_configs_that_it_is_about():
    repo = repository(2, guarded(1000, 1000), {1: guarded(1000, 1300)})
    result = sweep(repo, plan_of(repo, configs=CONFIGS | {"same": CONFIGS["off"]}))
    assert found(repo, result) == [(ON, 1), (COST, 1)]
    configs = kerncost.load_run(result.changes[0].run).run.configs
    assert [config.name.split()[1] for config in configs] == ["off", "off", "on", "on"]


@pytest.mark.slow
def test_a_loss_of_a_rate_is_a_positive_cost_and_can_be_bisected():
    repo = repository(4, guarded(1000, 900), {2: guarded(1000, 700)})
    rate = WORKLOAD | {"metrics": {"score": SCORE["score"] | {"unit": "1/s", "better": "higher"}}}
    change = sweep(repo, plan := plan_of(repo, rate), step=3).changes[-1]
    assert (change.subject, change.better) == (COST, "lower")
    assert (change.before, change.after) == pytest.approx((10, 30), abs=0.5)
    good = repo.revisions[0]
    blame = kerncost.bisect(plan, good=good, config="on", cost=True)
    assert (blame.culprit, blame.subject) == (repo.revisions[2], COST)
    assert blame.culprits[0].comparison.change == pytest.approx(change.change)
    assert "cost of on against off between the ends: +19." in cli("show").stdout
    assert kerncost.bisect(plan, good=good, config="on").culprit == repo.revisions[2]
    assert kerncost.bisect(plan, good=good).status == "no_difference"


def test_a_metric_that_is_followed_later_uses_the_stored_points():
    repo = repository(3, guarded(1000, 1000), {2: guarded(1000, 1000, faults=7)})
    workload = WORKLOAD | {"metrics": SCORE | {"faults": {"pattern": r"faults: (\S+)", "better": "lower"}}}
    base = {"off": CONFIGS["off"]}
    first = sweep(repo, source_plan(repo, workload, configs=base, source=ONE_LINK))
    assert (list(tracks(first)), first.changes) == ([Subject("work")], [])
    (unfollowed,) = kerncost.changes(metric="faults").series
    assert [point.value for point in unfollowed.points] == [0, 0, 7]
    assert [change.status for change in unfollowed.changes] == ["unconfirmed"]

    second = sweep(repo, plan := plan_of(repo, workload, base, metrics=["faults"]))
    assert second.campaign.history == first.campaign.history
    assert found(repo, second) == [(Subject("work", "faults"), 2)]
    assert len(kerncost.list_runs("last")) == 1
    assert any("faults of the reference build is missing or can be zero" in warning.text for warning in second.warnings)
    assert "faults of work at" in cli("changes", "--fail-if-worse", 5, status=1).stderr
    assert kerncost.bisect(plan, good=repo.revisions[0], metric="faults").culprit == repo.revisions[2]
    assert "Did you mean 'faults'" in cli("changes", "--metric", "fault", status=2).stderr
    assert "no sweep has followed a config named 'on'" in cli("changes", "--config", "on", status=2).stderr


def test_without_follow_a_plan_sweeps_its_baseline_and_other_configs_start_a_history():
    repo = repository(1, guarded(1000, 1100), {})
    alone = sweep(repo, source_plan(repo, configs={"off": CONFIGS["off"]}, source=ONE_LINK))
    result = cli("sweep", source_plan(repo, configs=CONFIGS, source=ONE_LINK))
    assert "following only the baseline, off" in result.stderr
    assert (kerncost.load_campaign().campaign.history, kerncost.list_runs("last")) == (alone.campaign.history, [])
    both = sweep(repo, plan_of(repo))
    edited = sweep(repo, plan_of(repo, configs=CONFIGS | {"on": {"env.GUARD": "2"}}))
    assert len({result.campaign.history for result in (alone, both, edited)}) == 3


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.slow
def test_a_config_that_fails_costs_the_others_nothing_and_is_retried(paired):
    repo = repository(2, guarded(1000, 1100), {})
    broken = Path(write("broken", "")).absolute()
    workload = WORKLOAD | {"command": f'[ "$GUARD" = 1 -a -e {broken} ] && exit 1; ./program'}
    plan = source_plan(
        repo, workload, configs=CONFIGS, source=ONE_LINK | {"follow": {"configs": ["on"]}}, ignore_changes=["broken"]
    )
    result = sweep(repo, plan, paired=paired, rounds=3)
    counts = [([point.n for point in track.points], len(track.failures)) for track in result.series]
    assert counts == [([3, 3], 0), ([], 2), ([], 2)]
    assert [gap.split(" has ")[0] for gap in result.campaign.gaps] == ["work under on"]
    broken.unlink()
    assert not sweep(repo, plan, paired=paired).complete
    result = sweep(repo, plan, paired=paired, retry=True)
    assert result.complete
    assert [point.value for point in tracks(result)[COST].points] == pytest.approx([10, 10], abs=0.2)


@pytest.mark.slow
def test_a_sweep_of_configs_that_build_differently_is_resumed():
    repo = repository(2, work("1000 + EXTRA"), {1: work("1000 + 3 * EXTRA")})
    configs = {"off": {"build.CFLAGS": "-DEXTRA=0"}, "on": {"build.CFLAGS": "-DEXTRA=100"}}
    result = sweep(repo, plan_of(repo, configs=configs), budget="1ms")
    assert [len(track.points) for track in result.series] == [1, 1, 1]
    while not result.campaign.is_done:
        result = kerncost.resume_campaign()
    assert found(repo, result) == [(ON, 1), (COST, 1)]


@pytest.mark.slow
def test_a_mitigation_is_in_force_in_its_own_series_alone():
    need_switch("process.ssbd")
    # 52 is PR_GET_SPECULATION_CTRL, and the bit 4 is PR_SPEC_DISABLE.
    text = "#include <sys/prctl.h>\nlong work(void) {{ return prctl(52, 0, 0, 0, 0) & 4 ? {} : 1000; }}\n"
    repo = repository(2, {"work.c": text.format(1100)}, {1: {"work.c": text.format(1200)}})
    plan = source_plan(repo, factors={"process.ssbd": ["off", "on"]}, source=ONE_LINK | {"follow": {"configs": "all"}})
    cost = sweep(repo, plan).changes[-1]
    assert cost.subject == Subject("work", None, "process.ssbd=on", "process.ssbd=off")
    assert (cost.before, cost.after) == pytest.approx((10, 20), abs=0.3)


def test_a_probe_has_one_definition_in_every_run():
    repo = repository(1, guarded(1000, 1100), {})
    source = {"kernel": "program", "outputs": None}
    plan = for_sweep(load_for_history(Path(plan_of(repo, {"use": "getppid"}, source=source)), {}))
    alone = with_revisions(plan, {"a": "a"}, "a")
    runs = [alone, with_followed_configs(alone, plan)]
    assert len({run.workloads[0].fingerprint for run in runs}) == 1


@pytest.mark.parametrize(
    ("follow", "message"),
    [
        ({"configs": ["onn"]}, "Did you mean 'on'"),
        ({"configs": True}, 'a list of names, or "all"'),
        ({"configs": "all"}, "'old' has a revision of its own"),
        ({"metrics": "sis"}, "Did you mean 'sys'"),
        ({"metric": "sys"}, "Did you mean 'metrics'"),
    ],
)
def test_a_mistake_in_the_plan_is_named(follow, message):
    configs = CONFIGS | {"old": {"revision": "main"}}
    plan = source_plan(history(GitRepository(), 1, {}), configs=configs, source={"follow": follow})
    assert message in cli("sweep", plan, "--from", "HEAD", status=2).stderr
    assert kerncost.list_runs() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cost"], "--cost needs --config"),
        (["--cost", "--config", "off"], "--cost needs --config"),
        (["--config", "onn"], "Did you mean 'on'"),
        (["--metric", "sis"], "Did you mean 'sys'"),
    ],
)
def test_a_mistake_in_what_to_bisect_is_named(options, message):
    plan = plan_of(history(GitRepository(), 2, {}))
    assert message in cli("bisect", plan, "--good", "HEAD~", *options, status=2).stderr


def percents(off, on):
    values = {"r off": dict(enumerate(off)), "r on": dict(enumerate(on))}
    point = Point("", "sweep", "r")
    run = Measurement(run="", point=point, workload="w", definition="", metric=TIME, margin_percent=1, values=values)
    return percent_of_baseline(run, "on", "off")


def test_a_cost_is_the_ratio_of_the_means_and_its_interval_covers():
    rng, covered = np.random.default_rng(1), []
    for _ in range(2000):
        off, on = rng.normal([[100], [130]], [[10], [13]], (2, 5)) * rng.lognormal(0, 0.05, 5)
        repeats = list(percents(off, on).values["r"].values())
        assert np.mean(repeats) == pytest.approx(100 * on.mean() / off.mean())
        low, high = TrackPoint("r", np.mean(repeats), 5, repeats=repeats).interval
        covered.append(low < 130 < high)
    assert 0.935 < np.mean(covered) < 0.965


def test_a_baseline_that_may_be_zero_gives_no_cost():
    assert "cannot be told from zero" in percents([0, 0, 0.004], [1, 1, 1]).failure("r")
