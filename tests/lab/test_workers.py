"""Workers: which jobs they take, and how they cope with cancellations, broken machines and each other."""

import asyncio
import os
import signal
from pathlib import Path

import psycopg
import pytest
from servers import PASSWORD, execute, sshd
from support import cli, cli_json, eventually, invented, is_alive, number_in, write, write_plan
from workers import jobs, submit, wait_for_job, worker_config

import kerncost
from kerncost.errors import SupersededError
from kerncost.lab.attempts import Attempt, AttemptResult, AttemptStore
from kerncost.lab.procrastinate_app import create_app
from kerncost.store.store import Store

pytestmark = pytest.mark.usefixtures("postgres")
TRUE = {"command": "true"}
# The first trial to get here waits for ever.
STUCK = "if ! test -e pid; then echo $$ > pid; exec sleep 600; fi"


@pytest.mark.slow
def test_jobs_are_cancelled_and_retried_and_go_on_with_their_trials(workers):
    plan = write_plan({"command": f"echo >> count; test $(wc -l < count) -lt 3 && exit; {STUCK}"})
    (running,) = submit(plan)
    (waiting,) = submit(plan)
    worker = workers.start(worker_config({"local": {}}))
    trial = number_in("pid")
    assert [job["state"] for job in cli_json("queue")["jobs"]] == ["running", "waiting"]
    assert "only one that failed" in cli("queue", "retry", running, status=2).stderr
    cli("queue", "cancel", waiting, running)
    run = wait_for_job(running, "cancelled").run
    assert not is_alive(trial)
    assert (jobs()[waiting].state, jobs()[waiting].run) == ("cancelled", None)
    first_round = kerncost.load_run(run).trials
    cli("queue", "retry", running)
    assert wait_for_job(running, "done").run == run
    assert kerncost.load_run(run).trials[:2] == first_round[:2]
    assert "has ended already" in cli("queue", "cancel", running, status=2).stderr
    assert "there is no job 9" in cli("queue", "cancel", 9, status=2).stderr
    worker.terminate()
    assert worker.wait() == 0
    assert PASSWORD not in workers.log.read_text()


def test_a_worker_serves_its_own_targets_within_their_allow(workers, ssh_machines):
    switch = {"custom": {"x": {"set": "touch set", "check": "echo 0", "undo": "true"}}}
    greedy = write_plan(TRUE, configs={"a": {}, "b": {"custom.x": "1"}}, target={"allow": ["runtime"]}, **switch)
    (refused,) = submit(greedy, "--target", "lab1")
    elsewhere = {"kind": "ssh", "host": "elsewhere.invalid", "reset": "touch reset"}
    redirected, foreign = submit(write_plan(TRUE, target=elsewhere), "--target", "lab1", "--target", "lab2")
    workers.drain(worker_config(ssh_machines("lab1")))
    assert [jobs()[job].state for job in (refused, redirected, foreign)] == ["failed", "done", "waiting"]
    assert 'The worker does not allow "runtime" on lab1' in jobs()[refused].note
    assert not Path("lab1/set").exists()
    assert kerncost.load_run().run.plan["targets"]["lab1"].keys() == {"kind", "host", "ssh_config", "allow"}


@pytest.mark.slow
def test_a_machine_that_keeps_failing_is_set_aside_until_it_is_put_back(workers):
    with sshd("lab1", "lab1") as table:
        config = worker_config({"lab1": table})
    (job,) = submit(write_plan(TRUE), "--target", "lab1")
    workers.start(config)
    assert "Connection refused" in eventually(lambda: cli_json("queue")["set_aside"], pause=0.2)["lab1"]
    assert "kerncost queue retry --machine lab1" in cli("queue").stdout
    assert "Did you mean 'lab1'" in cli("queue", "retry", "--machine", "lab", status=2).stderr
    for key in Path("lab1").glob("*key"):
        key.unlink()
    with sshd("lab1", "lab1"):
        eventually(lambda: "is set aside" in jobs()[job].note)
        assert kerncost.list_runs() == []
        cli("queue", "retry", "--machine", "lab1")
        wait_for_job(job, "done")


@pytest.mark.slow
def test_a_machine_that_may_be_rebooting_is_waited_for(workers):
    with sshd("lab1", "lab1") as table:
        config = worker_config({"lab1": table | {"allow": ["reboot"]}})
    (job,) = submit(write_plan(TRUE, target={"allow": ["reboot"]}), "--target", "lab1")
    workers.start(config)
    eventually(lambda: workers.log.read_text().count("started") > 1)
    for key in Path("lab1").glob("*key"):
        key.unlink()
    with sshd("lab1", "lab1"):
        wait_for_job(job, "done")
    assert workers.log.read_text().count("started") == 2


def test_a_frozen_worker_is_superseded_and_the_machine_is_restored_before_the_run_goes_on(
    workers, ssh_machines, scratch
):
    if os.geteuid():
        pytest.skip("changing a machine takes root")
    config = worker_config({"lab1": ssh_machines("lab1")["lab1"] | {"allow": ["runtime"], "silence": 3}})
    cli("enroll", config)
    shield = write(scratch / "shield", "up\n")
    custom = {"set": f"echo $VALUE >> {shield}", "check": f"tail -n1 {shield}", "undo": f"echo $OLD >> {shield}"}
    keys = {"configs": {"up": {}, "down": {"custom.shield": "down"}}, "custom": {"shield": custom}}
    command = {"command": f"cd {scratch}; tail -n1 shield | grep down || exit 0; {STUCK}"}
    (job,) = submit(write_plan(command, target={"allow": ["runtime"]}, **keys), "--target", "lab1")
    first = workers.start(config)
    number_in("pid")
    frozen = [first.pid, *descendants(first.pid)]
    workers.callback(lambda: [os.kill(pid, signal.SIGCONT) for pid in frozen if is_alive(pid)])
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    second = workers.start(config)
    finished_job = wait_for_job(job, "done")
    before = shield.read_text(), kerncost.load_run().trials
    for pid in frozen:
        os.kill(pid, signal.SIGCONT)
    eventually(lambda: "has passed to another worker" in workers.log.read_text())
    assert (shield.read_text(), kerncost.load_run().trials, jobs()[job]) == (*before, finished_job)
    assert finished_job.worker.endswith(f":{second.pid}")
    assert shield.read_text().split() == ["up", *["down", "up"] * 3]
    assert kerncost.load_run().findings.complete
    assert first.poll() is None
    assert "may NOT" not in workers.log.read_text()


def descendants(pid):
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return [descendant for child in children for descendant in (child, *descendants(child))]


def test_a_job_has_its_peers_to_itself_and_a_superseded_attempt_stores_nothing(postgres):
    one, two = submit(write_plan(TRUE), "--target", "lab1", "--target", "lab2")
    execute(postgres, "UPDATE procrastinate_jobs SET status = 'doing'")
    with Store() as store:
        first, second = (AttemptStore(store, Attempt(job, 0, {}), "worker") for job in (one, two))
        assert first.reserve_machines(["lab1", "client"]) is None
        assert second.reserve_machines(["lab2", "client"]) == AttemptResult("wait", f"job {one} is using client")
        assert first.record_result(AttemptResult("interrupted"), 0) == "waiting"
        assert second.reserve_machines(["lab2", "client"]) == AttemptResult("wait", f"job {one} is using client")
        execute(postgres, "UPDATE procrastinate_jobs SET status = 'doing'")
        with Store(None, Attempt(one, 0, {}).fence) as fenced, pytest.raises(SupersededError):
            fenced.add_run(invented([1], [1])[0])
        assert AttemptStore(store, Attempt(one, 1, {}), "worker").record_result(AttemptResult("done"), 0) == "done"
        assert second.reserve_machines(["lab2", "client"]) is None
        assert store.runs() == []


def test_a_workers_polling_locks_no_row_in_case_it_freezes(postgres, monkeypatch):
    (job,) = submit(write_plan(TRUE), "--target", "lab1")
    execute(postgres, "UPDATE procrastinate_jobs SET status = 'doing'")
    monkeypatch.setenv("PGOPTIONS", "-c lock_timeout=1s")

    async def has_autocommit(app):
        async with app.open_async(), app.connector.pool.connection() as connection:
            return connection.autocommit

    with Store() as store, psycopg.connect(postgres) as other:
        other.execute("SELECT FROM procrastinate_jobs FOR UPDATE")
        assert not AttemptStore(store, Attempt(job, 0, {}), "worker").is_cancelled()
        with pytest.raises(SupersededError):
            AttemptStore(store, Attempt(job, 1, {}), "worker").is_cancelled()
        assert asyncio.run(has_autocommit(create_app(store.location)[0]))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"targets": {}}, "targets"),
        ({"targets": {"a": {"kind": "shh"}}}, "Did you mean 'ssh'"),
        ({"targets": {"a": {"allow": ["reboot"]}}}, "cannot reboot its own machine"),
        ({"schedules": {"n": {"plan": "p.toml", "cron": "nightly"}}}, "not a crontab time"),
        ({"schedules": {"n": {"plan": "p.toml", "targets": ["lab"]}}}, "Did you mean 'lab1'"),
        ({"schedules": {"n": {"plan": "p.toml", "notfy": "mail"}}}, "Did you mean 'notify'"),
        ({"schedules": {"n": {"plan": "p.toml"}}}, "p.toml"),
    ],
)
def test_a_mistake_in_a_workers_configuration(tables, message):
    assert message in cli("worker", worker_config(**{"targets": {"lab1": {}}} | tables), status=2).stderr


def test_the_queue_needs_postgresql():
    assert "lives in PostgreSQL" in cli("submit", write_plan(TRUE), "--store", "mine.sqlite", status=2).stderr


def test_a_role_that_can_only_read_sees_the_results_and_submits_nothing(postgres):
    cli("run", plan := write_plan(TRUE))
    submit(plan)
    execute(
        postgres, "CREATE ROLE reader LOGIN PASSWORD 'looking'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"
    )
    store = f"--store=postgresql://reader:looking@{postgres.partition('@')[2]}"
    assert (cli_json("show", store), cli_json("queue", store)) == (cli_json("show"), cli_json("queue"))
    assert "permission denied" in cli("submit", plan, store, status=2).stderr
