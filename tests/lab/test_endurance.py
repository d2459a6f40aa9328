import random
import signal
from collections import Counter
from itertools import groupby
from pathlib import Path

from crew import jobs, submit, worker_config
from servers import Postgres, execute
from support import SCORE, eventually, write_plan

import kerncost

# The agent is the parent of each command, and each attempt at a job has its own.
NOTE = 'echo "$PPID $JOB" >> journal; echo score: $(wc -l < journal); sleep 0.02'
ROUNDS = 3


def test_sixty_jobs_on_six_machines_outlast_dead_workers_and_a_restart(crew, rack, monkeypatch):
    server, rng = crew.enter_context(Postgres()), random.Random(1)
    monkeypatch.setenv("KERNCOST_STORE", store := server.new_database())
    config = worker_config(machines := rack(*(f"lab{number}" for number in range(6))))
    for number in range(10):
        configs = {name: {"env.JOB": f"{number}"} for name in "ab"}
        plan = write_plan({"name": "note", "command": NOTE, "metrics": SCORE}, configs=configs, rounds=ROUNDS)
        submit(plan, *(f"--target={name}" for name in machines))
    workers, seen = [crew.start(config) for _ in range(3)], set()

    def done():
        return sum(each.state == "done" for each in jobs().values())

    def busy():
        pids = {each.worker.rpartition(":")[2] for each in jobs().values() if each.state == "running" and each.worker}
        return [each for each in workers if str(each.pid) in pids]

    for count, fault in ((3, "kill"), (12, signal.SIGINT), (21, "kill"), (30, signal.SIGQUIT), (39, "kill")):
        eventually(lambda count=count: done() >= count, 120, 0.2)
        seen |= set(execute(store, "SELECT trial_id, metric_id, value FROM samples"))
        if fault == "kill":
            workers.remove(victim := rng.choice(eventually(busy, pause=0.1)))
            victim.kill()
            workers.append(crew.serving(config))
        else:
            server.stop(fault)
            server.start()
    eventually(lambda: not {"waiting", "running"} & {each.state for each in jobs().values()}, 120, 0.5)

    assert Counter(each.state for each in jobs().values()) == {"done": 60}
    assert [each.poll() for each in workers] == [None] * 3
    assert "its worker fell silent" in crew.log.read_text()
    assert seen <= set(execute(store, "SELECT trial_id, metric_id, value FROM samples"))
    assert [each.state for each in kerncost.list_runs()] == ["finished"] * 60
    journals = {name: Path(name, "journal").read_text().splitlines() for name in machines}
    stored = Counter()
    for job in jobs().values():
        result = kerncost.load_run(job.run)
        counted = [(each.round, each.config) for each in result.samples if each.metric == "score"]
        assert sorted(counted) == [(number + 1, name) for number in range(ROUNDS) for name in "ab"]
        # A score is the number of its line in the machine's journal.
        lines = [int(each.values["score"]) for each in result.trials if each.values]
        assert {journals[job.target][each - 1].split()[1] for each in lines} == {str((job.id - 1) // 6)}
        stored.update((job.target, each) for each in lines)
    assert max(stored.values()) == 1
    for journal in journals.values():
        turns = [attempt for attempt, _ in groupby(journal)]
        assert len(turns) == len(set(turns))
