"""A switch of the running system lasts for its `with` block, however that ends."""

from contextlib import suppress
from pathlib import Path

import pytest
import scripted_linux
from support import GETPPID, cli, make_plan, write_plan

from kerncost.errors import TargetError
from kerncost.experiment.run.session import TargetSession
from kerncost.model.steps import ignore_step
from kerncost.targets.connection.agent import AgentLostError


@pytest.mark.parametrize("error", [None, KeyboardInterrupt, ValueError])
def test_a_switch_is_undone_at_the_end_of_its_block(machine, scratch, error):
    flag = Path(scratch, "flag")
    custom = {"flag": {"set": f"echo $VALUE > {flag}", "check": f"cat {flag}", "undo": f"echo $OLD > {flag}"}}
    flag.write_text("off\n")
    keys = {
        "configs": {"a": {}, "b": {"custom.flag": "on"}},
        "custom": custom,
        "target": machine | {"allow": ["runtime"]},
    }
    cli("enroll", write_plan(GETPPID, **keys))
    plan = make_plan(GETPPID, **keys)
    with TargetSession(plan, None, ignore_step) as session:
        session.open("a run")
        session.backend.machine.begin("a run", "")
        with suppress(KeyboardInterrupt, ValueError), session.activate(plan.configs[1:]):
            assert flag.read_text() == "on\n"
            if error:
                raise error
        assert flag.read_text() == "off\n"


def test_a_machine_that_does_not_come_back_keeps_its_own_error(linux, monkeypatch):
    """The switch cannot be undone over the closed connection, and trying must not hide why the run ended."""
    target = scripted_linux.TARGET | {"boot_timeout": 1}
    plan = make_plan(GETPPID, configs={"a": {}, "b": {"pti": "off", "sysctl.vm.dirty_ratio": 30}}, target=target)
    with TargetSession(plan, None, ignore_step) as session:
        session.open("a run")
        machine = session.backend.machine
        machine.begin("a run", "")
        with monkeypatch.context() as patch:
            patch.setattr(machine.rebooter, "_try_to_connect", lambda _: False)
            with (
                pytest.raises(TargetError, match="has not come back"),
                machine.switched({"sysctl.vm.dirty_ratio": "30"}),
            ):
                machine.recover_from_loss(AgentLostError("it hangs"))
        assert linux.text("/proc/sys/vm/dirty_ratio") == "30"
    assert linux.text("/proc/sys/vm/dirty_ratio") == "20"
