"""A switch of the running system lasts for its `with` block, however that ends."""

from contextlib import suppress
from pathlib import Path

import pytest
from support import GETPPID, cli, make_plan, write_plan

from kerncost.experiment.run.session import TargetSession
from kerncost.model.steps import ignore_step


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
