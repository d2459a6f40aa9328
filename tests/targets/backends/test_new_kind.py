"""A new kind of target takes one class and one registration, and no change to kerncost."""

from typing import ClassVar

import pytest
from support import GETPPID, SIDES, by_config, cli, cli_json, run, write_plan

import kerncost
from kerncost.targets.backends import BACKENDS, register_backend
from kerncost.targets.backends.real_machine import RealMachineBackend
from kerncost.targets.connection.local import LocalTransport

SCORE = {"score": {"pattern": r"score: (\S+)", "unit": "ms", "better": "lower"}}


class NiceBackend(RealMachineBackend):
    """This machine, with every program started under nice(1)."""

    kind = "nice"
    own_keys = frozenset({"niceness"})
    required_keys: ClassVar = {"niceness": "a number from 1 to 19, in quotes"}

    @classmethod
    def new_transport(cls, target):
        return LocalTransport(["nice", "-n", target.options["niceness"]])


@pytest.fixture(autouse=True)
def _registered():
    register_backend(NiceBackend)
    yield
    del BACKENDS["nice"]


def test_a_plan_runs_on_it():
    # Niceness ends at 19, whatever the tests were started with.
    workload = {"name": "w", "command": '[ $SIDE = a ] && echo score: 10 || echo "score: $(nice)"', "metrics": SCORE}
    result = run(workload, GETPPID, configs=SIDES, target={"kind": "nice", "niceness": "39"})
    assert result.findings.complete
    assert by_config(result, "w")["b"].mean == (10, 19)
    assert list(kerncost.load_run().run.machines) == ["nice"]


def test_the_other_commands_know_it():
    plan = write_plan(GETPPID, target={"kind": "nice", "niceness": "5"})
    assert [config["status"] for config in cli_json("status", plan)["configs"]] == ["ready", "ready"]
    assert cli_json("run", plan, "--dry-run")["trials_per_round"] == 2
    assert cli_json("rehearse", plan)["passed"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"kind": "nice"}, "target.niceness: this key is required: a number from 1 to 19"),
        ({"kind": "nice", "niceness": 5}, "target.niceness: expected text in quotes"),
        ({"kind": "nice", "niceness": "5", "host": "lab1"}, 'this key is for kind = "ssh", and this target is "nice"'),
        ({"niceness": "5"}, 'this key is for kind = "nice", and this target is "local"'),
        ({"kind": "nicer"}, "Did you mean 'nice'?"),
    ],
)
def test_its_keys_are_checked(target, message):
    assert message in cli("run", write_plan(GETPPID, target=target), status=2).stderr
