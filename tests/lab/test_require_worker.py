"""`kerncost queue` warns when no worker is up, and fails with --require-worker."""

import json

import pytest
from servers import execute
from support import cli, cli_json, eventually
from workers import worker_config

pytestmark = pytest.mark.usefixtures("postgres")
WARNING = "no worker is up"


def start_worker(workers):
    worker = workers.start(worker_config({"local": {}}))
    eventually(lambda: cli_json("queue")["workers_up"] == 1, pause=0.1)
    return worker


def test_a_lab_is_told_when_its_last_worker_has_been_killed(workers, postgres):
    assert WARNING in cli("queue").stderr
    worker = start_worker(workers)
    assert cli("queue", "--require-worker", "--json").stderr == ""
    worker.kill()
    worker.wait()
    # Its last heartbeat may still be on the way.
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    eventually(lambda: execute(postgres, sessions) == [(1,)])
    execute(postgres, "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '2 minutes'")
    result = cli("queue", "list", "--require-worker", "--json", status=1)
    assert (WARNING in result.stderr, json.loads(result.stdout)["workers_up"]) == (True, 0)
    cli("queue", "--require-worker", "--silence", "1h")
    cli("queue", "--require-worker", "list", status=2)
    cli("queue", "--silence", "soon", status=2)


@pytest.mark.slow
def test_a_worker_that_was_stopped_is_down_at_once(workers):
    worker = start_worker(workers)
    worker.terminate()
    assert worker.wait() == 0
    assert WARNING in cli("queue", "--require-worker", "--silence", "1h", status=1).stderr
