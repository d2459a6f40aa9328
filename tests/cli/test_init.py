"""`kerncost init` on machines that lack what its templates ask for."""

import shutil
from types import SimpleNamespace

import pytest
from support import cli, cli_json, debian_kernel, need_switch

import kerncost
from kerncost.experiment.checks import templates
from kerncost.experiment.checks.survey import Switch
from kerncost.plan.builtin import read_template

SETTINGS = ["process.ssbd", "process.indirect_branch"]


def cannot_switch(monkeypatch, stuck):
    switches = [Switch(setting, "", "off", "no microcode" if setting in stuck else None) for setting in SETTINGS]
    monkeypatch.setattr(templates, "survey", lambda: SimpleNamespace(switches=switches))


def settings_in(plan):
    return {setting for config in plan.configs for setting in config.settings}


@pytest.mark.parametrize("study", ["mitigations", "command"])
def test_a_setting_that_cannot_be_switched_is_left_out(study, monkeypatch):
    need_switch("process.indirect_branch")
    cannot_switch(monkeypatch, ["process.ssbd"])
    assert "process.ssbd cannot be switched here, and is left out: no microcode." in cli("init", study).stderr
    assert settings_in(kerncost.load_plan("kerncost.toml")) == {"process.indirect_branch"}
    cli("run", "--dry-run", "kerncost.toml")


@pytest.mark.parametrize("study", ["mitigations", "command"])
def test_with_nothing_to_switch_the_machine_is_compared_with_itself(study, monkeypatch):
    cannot_switch(monkeypatch, SETTINGS)
    assert "compares this machine with itself" in cli("init", study).stderr
    plan = kerncost.load_plan("kerncost.toml")
    assert (plan.name, plan.configs[1].name, settings_in(plan)) == ("noise", "itself", set())
    assert cli_json("run", "kerncost.toml", "--rounds", 2)["complete"]


@pytest.mark.parametrize("study", ["mitigations", "ssh", "suite-guest"])
def test_a_template_that_fits_is_written_as_it_is(study, monkeypatch):
    cannot_switch(monkeypatch, [])
    result = cli("init", study, "--out", "-")
    assert (result.stdout, result.stderr) == (read_template(study), "")


@pytest.fixture
def no_kernel_in_boot(monkeypatch):
    monkeypatch.setattr("platform.release", lambda: "0.0.0-not-installed")
    monkeypatch.setattr(templates, "KERNEL_PATTERNS", templates.KERNEL_PATTERNS[2:])


@pytest.mark.usefixtures("no_kernel_in_boot")
def test_a_guest_gets_another_kernel_if_the_running_one_cannot_be_read(scratch):
    assert "the plan cannot run yet: this machine's kernel is not at" in cli("init", "qemu", "--out", "-").stderr
    shutil.copy(debian_kernel("cloud"), package := scratch / "linux-image-6.1.0-cloud_amd64.deb")
    (scratch / "linux-image-damaged.deb").write_text("no package")
    assert f"the guests boot {package}" in cli("init", "qemu").stderr
    assert kerncost.load_plan("kerncost.toml").target.guest.kernel == str(package)


@pytest.mark.slow
@pytest.mark.usefixtures("no_kernel_in_boot")
def test_that_guest_boots(scratch):
    shutil.copy(debian_kernel("cloud"), "linux-image-6.1.0-cloud_amd64.deb")
    cli("init", "qemu")
    plan = scratch / "kerncost.toml"
    plan.write_text(plan.read_text().replace("# accel =", "accel ="))
    assert [check["status"] for check in cli_json("status", plan)["configs"]] == ["untried", "untried"]


def test_a_missing_qemu_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "The plan's guests take QEMU." in cli("init", "source").stderr
