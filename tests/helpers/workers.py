"""Starts `kerncost worker` processes for the tests, and looks at their queue."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import tomli_w
from support import KERNCOST, cli_json, eventually, write

from kerncost.lab.queue import open_queue

QUICK_OPTIONS = {"heartbeat": 0.3, "pause": 0.1}


def worker_config(targets, name="worker.toml", **tables):
    """Writes a worker's configuration, and returns the file's name."""
    return write(name, tomli_w.dumps({"targets": targets, "worker": QUICK_OPTIONS} | tables))


def jobs():
    """Returns all jobs of the test's store, by id."""
    with open_queue(None) as queue:
        return {job.id: job for job in queue.list_jobs(include_old=True)}


def submit(*arguments):
    """Runs `kerncost submit`, and returns the new jobs' ids."""
    return [job["id"] for job in cli_json("submit", *arguments)["jobs"]]


def wait_for_job(job_id, state):
    """Waits until a job is in this state, and returns it."""
    eventually(lambda: jobs()[job_id].state == state, pause=0.2)
    return jobs()[job_id]


class WorkerProcesses(ExitStack):
    """The workers of one test. They share a log, and are killed at the end of the `with` block."""

    log = Path("workers.log")

    def start(self, *arguments):
        """Starts a worker, and returns its process."""
        with self.log.open("a") as log:
            process = self.enter_context(subprocess.Popen([*KERNCOST, "worker", *arguments], stderr=log))
        self.callback(process.kill)
        return process

    def start_and_wait(self, *arguments):
        """Starts a worker, and returns its process once it serves the queue."""
        process = self.start(*arguments)
        eventually(lambda: f":{process.pid} serves" in self.log.read_text())
        return process

    def drain(self, *arguments):
        """Runs a worker until no job is left."""
        assert self.start("--drain", *arguments).wait(120) == 0, self.log.read_text()
