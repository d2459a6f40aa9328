"""The queue, with a machine that really reboots."""

from support import GETPPID, PTI, eventually, passed, write_plan
from workers import WorkerProcesses, jobs, submit, worker_config

import kerncost


def test_a_dead_workers_machine_is_rebooted_into_its_default_and_the_job_goes_on(lab, postgres):
    lab.enroll()
    waiting = {"command": "if ! grep -qw pti /proc/cpuinfo && mkdir /var/tmp/worker; then sleep 3000; fi"}
    plan = write_plan(GETPPID, waiting, configs=PTI, target={"allow": ["reboot"]}, rounds=1)
    config = worker_config({"lab1": lab.target()})
    (job,) = submit(plan, "--target", "lab1")
    with WorkerProcesses() as workers:
        first = workers.start(config)
        eventually(lambda: lab.attempt("ls -d /var/tmp/worker") == "/var/tmp/worker\n", 900, 5)
        first.kill()
        workers.start(config)
        eventually(lambda: jobs()[job].state in ("done", "failed"), 1500, 5)
        assert jobs()[job].state == "done", workers.log.read_text()
    result = kerncost.load_run()
    assert result.findings.complete
    assert [passed(result, name)[-1].state["evidence.pti"] for name in PTI] == ["no", "yes"]
