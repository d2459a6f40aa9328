"""Workers for the tests."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import tomli_w
from support import KERNCOST, cli_json, eventually, write

from kerncost.lab.queue import queue_in

QUICK = {"heartbeat": 0.3, "pause": 0.1}


def worker_config(targets, name="worker.toml", **tables):
    return write(name, tomli_w.dumps({"targets": targets, "worker": QUICK} | tables))


def jobs():
    with queue_in(None) as queue:
        return {each.id: each for each in queue.entries(every=True)}


def submit(*arguments):
    return [each["id"] for each in cli_json("submit", *arguments)["jobs"]]


class Crew(ExitStack):
    log = Path("workers.log")

    def start(self, *arguments):
        with self.log.open("a") as log:
            process = self.enter_context(subprocess.Popen([*KERNCOST, "worker", *arguments], stderr=log))
        self.callback(process.kill)
        return process

    def serving(self, *arguments):
        process = self.start(*arguments)
        eventually(lambda: f":{process.pid} serves" in self.log.read_text())
        return process

    def drain(self, *arguments):
        assert self.start("--drain", *arguments).wait(120) == 0, self.log.read_text()

    def awaited(self, job, state):
        eventually(lambda: jobs()[job].state == state, pause=0.2)
        return jobs()[job]
