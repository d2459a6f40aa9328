from pathlib import Path

import pytest
from support import GETPPID, PTI, cli, make_plan, write

import kerncost
from kerncost.plan.resolve import resolve
from kerncost.targets.backends import BACKENDS

METAL = {"kind": "ssh", "host": "lab1"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": {"kind": "ssh"}}, "target.host: this key is required"),
        ({"target": {"kind": "ssh", "host": "-oProxyCommand=x"}}, "not a name that ssh accepts"),
        ({"target": {"host": "lab1"}}, 'this key is for kind = "ssh", and this target is "local"'),
        ({"target": {"kind": "ssh", "[key]": {"host": "lab1"}}}, "target: unknown key"),
        ({"target": {"kind": "qemu", "pti": "on"}}, "this is a setting"),
        ({"target": {"kind": "qemu", "memory": 512}}, "Give a unit"),
        ({"target": {"kind": "qemu", "share": ["/"]}}, 'share "/usr"'),
        ({"target": {"kind": "qemu", "cpus": 3, "threads": 2}}, "cannot be split"),
        ({"target": METAL | {"loader": "systemd"}}, "Did you mean 'systemd-boot'"),
        ({"target": METAL | {"allow": ["rebot"]}}, "Did you mean 'reboot'"),
        ({"targets": {"metal": METAL, "g": {"kind": "qemu", "on": "metl"}}}, "Did you mean 'metal'"),
        ({"targets": {"m": METAL, "g": {"kind": "qemu", "on": "m", "share": ["data"]}}}, "must start with /"),
        ({"configs": {"a": {}, "b": {"host.pti": "off"}}}, "give the guest `on`"),
        ({"configs": {"a": {}, "b": {"custom.x": "1"}}}, r"no \[custom.x\]"),
        ({"custom": {"x": {"set": "a", "check": "b"}}}, "custom.x.undo: this key is required"),
    ],
)
def test_a_mistake_about_a_target(keys, message):
    with pytest.raises(kerncost.PlanError, match=message):
        make_plan(GETPPID, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": {"nicenes": "5"}}, "target.nicenes: unknown key. Did you mean 'niceness'?"),
        ({"targets": {"a": {"zzz": 1}}}, "image, agent, niceness."),
        ({"target": {"key": 1}}, "target.key: unknown key."),
        ({"niceness": "5"}, "niceness: this key belongs under [target]."),
    ],
)
def test_advice_about_a_key_knows_a_backends_own_keys(monkeypatch, keys, message):
    monkeypatch.setattr(BACKENDS["local"], "own_keys", frozenset({"niceness"}))
    with pytest.raises(kerncost.PlanError) as raised:
        make_plan(GETPPID, **keys)
    assert message in str(raised.value)
    assert "[key]" not in str(raised.value)


def test_configs_that_need_a_kernel_each_take_turns_in_blocks():
    assert make_plan(GETPPID, configs=PTI).workloads[0].turns == "blocks"
    together = {"a": {"pti": "off"}, "b": {"pti": "off", "process.ssbd": "on"}}
    assert make_plan(GETPPID, configs=together).workloads[0].turns == "slices"
    with pytest.raises(kerncost.PlanError, match="slices need configs"):
        make_plan(GETPPID | {"turns": "slices"}, configs=PTI)


def test_a_stored_plan_finds_its_files_from_any_folder(scratch):
    target = {"kind": "qemu", "kernel": "bzImage", "share": ["."]}
    plan = make_plan({"command": "make"}, configs={"a": {}, "b": {"kernel": "new"}}, target=target)
    again = resolve(plan.document, source="stored", folder=Path("/"))
    assert again.target.guest.kernel == f"{scratch}/bzImage"
    assert again.with_absolute_kernel(again.configs[1].settings) == {"kernel": f"{scratch}/new"}
    assert again.workloads[0].cwd == str(scratch)


@pytest.mark.parametrize(("name", "kind"), [("qemu", "qemu"), ("ssh", "ssh"), ("source", "qemu")])
def test_the_templates_load(name, kind):
    cli("init", name)
    assert kerncost.load_plan("kerncost.toml").target.kind == kind


def test_this_machine_is_not_changed_without_consent_and_a_marker():
    plan = "[factors]\nsysctl.'no.such' = [1, 2]\n[[workloads]]\nuse = 'getppid'\n"
    assert 'allow = ["runtime"]' in cli("run", write("a.toml", plan), status=2).stderr
    assert "not enrolled" in cli("run", write("b.toml", plan + "[target]\nallow = ['runtime']"), status=2).stderr
    assert "nothing to restore" in cli("restore").stdout
    assert not Path("state").exists()


def test_a_guest_needs_no_enrolling():
    assert "nothing to enroll" in cli("enroll", write("plan.toml", "[target]\nkind = 'qemu'"), status=2).stderr
