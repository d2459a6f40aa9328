"""Plans with several targets."""

import signal
from pathlib import Path

import pytest
from servers import sshd
from support import SCORE, SIDES, cli, eventually, is_alive, make_plan, number_in, run, spawn, write, write_plan

import kerncost


@pytest.fixture
def pair():
    with sshd("one", "one") as one, sshd("two", "two") as two:
        yield {"one": one, "two": two}


def test_targets_run_side_by_side_and_are_never_pooled(pair):
    write("one/a", "10"), write("one/b", "11"), write("two/a", "100"), write("two/b", "90")
    # Neither machine gets past this until both are at it.
    meet = "touch here; until test -e ../one/here -a -e ../two/here; do sleep 0.05; done"
    workload = {"command": f"{meet}; echo score: $(cat $SIDE)", "metrics": SCORE, "timeout": "1m", "name": "w"}
    result = run(workload, configs=SIDES, targets=pair, rounds=3)
    found = {row.target: (tuple(row.n), tuple(row.mean)) for row in result.findings.comparisons if row.primary}
    assert found == {"one": ((3, 3), (10, 11)), "two": ((3, 3), (100, 90))}
    assert result.findings.family_size == 2
    assert 'w under config "b" (env.SIDE=b) on one' in cli("show", "--fail-if-worse", 1, status=1).stderr
    assert "Target two" in cli("run", "--dry-run", write_plan(workload, targets=pair)).stdout
    cli("report", "--out", "site")
    assert any(
        "w score on one under config &#34;b&#34; (env.SIDE=b), +10.0%" in page.read_text()
        for page in Path("site").rglob("*.html")
    )


def test_ctrl_c_ends_the_trials_on_all_and_the_run_resumes(pair):
    plan = write_plan({"command": "test -e pid || { echo $$ > pid; exec sleep 600; }"}, targets=pair)
    with spawn("run", plan) as controller:
        trials = [number_in(f"{name}/pid") for name in pair]
        controller.send_signal(signal.SIGINT)
        assert controller.wait() == 3
    eventually(lambda: not any(map(is_alive, trials)))
    result = kerncost.resume_run()
    assert sorted(sample.target for sample in result.samples if sample.metric == "real") == ["one"] * 4 + ["two"] * 4


def test_nothing_runs_if_one_target_is_out_of_reach(pair):
    write("two/known_hosts", "")
    assert "two: " in cli("run", write_plan({"command": "touch ran"}, targets=pair), status=3).stderr
    assert not Path("one/ran").exists()


def test_two_targets_on_one_machine_are_refused():
    with pytest.raises(kerncost.PlanError, match="on the same machine as a"):
        make_plan({"command": "true"}, targets={name: {"kind": "ssh", "host": "lab1"} for name in "ab"})
