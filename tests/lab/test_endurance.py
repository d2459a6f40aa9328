"""Many jobs, while workers are killed and the database restarts."""

import random
import signal
from collections import Counter
from itertools import groupby
from pathlib import Path

from servers import Postgres, execute
from support import SCORE, eventually, write_plan
from workers import jobs, submit, worker_config

import kerncost

# The agent is the parent of each command, and each attempt at a job has its own.
NOTE = 'echo "$PPID $JOB" >> journal; echo score: $(wc -l < journal); sleep 0.02'
ROUNDS = 3


def test_sixty_jobs_on_six_machines_outlast_dead_workers_and_a_restart(workers, ssh_machines, monkeypatch):
    server = workers.enter_context(Postgres())
    rng = random.Random(1)
    monkeypatch.setenv("KERNCOST_STORE", store := server.new_database())
    config = worker_config(machines := ssh_machines(*(f"lab{number}" for number in range(6))))
    for number in range(10):
        configs = {name: {"env.JOB": f"{number}"} for name in "ab"}
        plan = write_plan({"name": "note", "command": NOTE, "metrics": SCORE}, configs=configs, rounds=ROUNDS)
        submit(plan, *(f"--target={name}" for name in machines))
    processes = [workers.start(config) for _ in range(3)]
    seen = set()

    def count_done_jobs():
        return sum(job.state == "done" for job in jobs().values())

    def busy_workers():
        pids = {job.worker.rpartition(":")[2] for job in jobs().values() if job.state == "running" and job.worker}
        return [process for process in processes if str(process.pid) in pids]

    for count, fault in ((3, "kill"), (12, signal.SIGINT), (21, "kill"), (30, signal.SIGQUIT), (39, "kill")):
        eventually(lambda count=count: count_done_jobs() >= count, 120, 0.2)
        seen |= set(execute(store, "SELECT trial_id, metric_id, value FROM samples"))
        if fault == "kill":
            processes.remove(victim := rng.choice(eventually(busy_workers, pause=0.1)))
            victim.kill()
            processes.append(workers.start_and_wait(config))
        else:
            server.stop(fault)
            server.start()
    eventually(lambda: not {"waiting", "running"} & {job.state for job in jobs().values()}, 120, 0.5)

    assert Counter(job.state for job in jobs().values()) == {"done": 60}
    assert [process.poll() for process in processes] == [None] * 3
    assert "its worker fell silent" in workers.log.read_text()
    assert seen <= set(execute(store, "SELECT trial_id, metric_id, value FROM samples"))
    assert [run.state for run in kerncost.list_runs()] == ["finished"] * 60
    journals = {name: Path(name, "journal").read_text().splitlines() for name in machines}
    stored = Counter()
    for job in jobs().values():
        result = kerncost.load_run(job.run)
        counted = [(sample.round, sample.config) for sample in result.samples if sample.metric == "score"]
        assert sorted(counted) == [(number + 1, name) for number in range(ROUNDS) for name in "ab"]
        # A score is the number of its line in the machine's journal.
        lines = [int(trial.values["score"]) for trial in result.trials if trial.values]
        assert {journals[job.target][line - 1].split()[1] for line in lines} == {str((job.id - 1) // 6)}
        stored.update((job.target, line) for line in lines)
    assert max(stored.values()) == 1
    for journal in journals.values():
        turns = [attempt for attempt, _ in groupby(journal)]
        assert len(turns) == len(set(turns))
